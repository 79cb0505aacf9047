//! How time and memory grow when each kind of input grows tenfold.

use crate::inputs::{generate, manifest, marketplace, skills, write};
use crate::timing::{Bench, Cost, FLUSH, MERGE, REMOTE};

/// Times `work` at a tenth of `size` and at `size`.
fn growth<const N: usize>(
    input: &str,
    names: [&str; N],
    size: usize,
    work: impl Fn(&mut Bench, usize) -> [Cost; N],
) {
    let [small, large] = [size / 10, size].map(|size| work(&mut Bench::new(), size));
    for ((name, small), large) in names.into_iter().zip(small).zip(large) {
        let (time, memory) = (
            large.seconds / small.seconds,
            large.megabytes / small.megabytes,
        );
        println!(
            "{input:23}{name:14}{large}   at a tenth {small}   time x{time:.1}, memory x{memory:.1}"
        );
    }
}

pub fn scale() {
    let merge = |bench: &Bench, text: &dyn Fn(usize, usize) -> String| {
        bench.write_sides(text);
        let time = Cost::of_rounds((0..3).map(|_| bench.time(&[MERGE])));
        bench.check_merged(&text(2, 2));
        [time]
    };
    growth("27 MB manifest", ["merge"], 170_000, |bench, size| {
        merge(bench, &|live, target| {
            format!("{}a: {live}\nb: {target}\n", manifest("big", size))
        })
    });
    growth("50,000 changed fields", ["merge"], 25_000, |bench, size| {
        merge(bench, &|live, target| {
            (0..size)
                .map(|n| format!("a{n}: {live}\nb{n}: {target}\n"))
                .collect()
        })
    });
    growth(
        "list of 100,000 items",
        ["merge"],
        100_000,
        |bench, size| {
            merge(bench, &|live, target| {
                (0..size)
                    .map(|n| format!("- id: i{n}\n  v: {}\n", [live, target, 1, 1, 1][n % 5]))
                    .collect()
            })
        },
    );
    let life = |bench: &Bench, bundles: usize, files: usize| {
        generate(&bench.path("source"), bundles, files, 40);
        bench.time(&["agent registry add source", FLUSH]);
        // How the disk itself scales, which bounds how an install can.
        let copy = bench.time(&["cp -r source copy", FLUSH]);
        let install = bench.time(&["agent install --all"]);
        bench.time(&["agent status"]);
        let status = Cost::of_rounds((0..3).map(|_| bench.time(&["agent status --exit-code"])));
        let upgrade = Cost::of_rounds((2..5).map(|version| {
            write(
                &bench.path("source/b1/manifest.yaml"),
                &format!("agent: b1\nversion: {version}.0.0\n"),
            );
            bench.time(&["agent upgrade --all"])
        }));
        [copy, install, status, upgrade]
    };
    let works = ["cp -r", "install --all", "status", "upgrade --all"];
    growth("5,000 agents", works, 5000, |bench, size| {
        life(bench, size, size * 2)
    });
    growth("600,000 files", works, 600_000, |bench, size| {
        life(bench, 68, size)
    });
    let works = ["install", "first status", "status", "upgrade --all"];
    growth("project of 500 agents", works, 500, project);
    let works = ["inspect", "install one", "status"];
    growth("3,000 plugins listed", works, 3000, market);
}

/// One member of a team installs skills from a repository, and another checks and upgrades them in a clone.
fn project(bench: &mut Bench, agents: usize) -> [Cost; 4] {
    let release = |bench: &Bench, number: usize| {
        skills(&bench.path("source"), agents, number);
        bench.time(&[
            "git -C ../source add -A",
            "git -C ../source commit -qm release",
        ]);
    };
    bench.time(&[
        "git init -qb main source",
        "git -C source config uploadpack.allowFilter true",
        "git init -qb main project",
    ]);
    bench.folder = "project";
    release(bench, 1);
    bench.time(&["agent init"]);
    let install = bench.time(&[&format!("agent install git+{REMOTE}/source --pick *")]);
    bench.time(&[
        "git add -A",
        "git commit -qm agents",
        "git clone -q . ../clone",
    ]);

    bench.folder = "clone";
    bench.home = "other-home".into();
    let first_status = bench.time(&["agent status --exit-code"]);
    let status = Cost::of_rounds((0..3).map(|_| bench.time(&["agent status --exit-code"])));
    release(bench, 2);
    let upgrade = bench.time(&["agent upgrade --all"]);
    [install, first_status, status, upgrade]
}

fn market(bench: &mut Bench, entries: usize) -> [Cost; 3] {
    marketplace(&bench.path("source"), entries);
    bench.time(&["agent registry add source", FLUSH]);
    let inspect = Cost::of_rounds((0..3).map(|_| bench.time(&["agent inspect ./source"])));
    let install = bench.time(&["agent install p7"]);
    let status = Cost::of_rounds((0..3).map(|_| bench.time(&["agent status --exit-code"])));
    [inspect, install, status]
}
