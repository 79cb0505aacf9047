//! `agent` beside git and `cp`.

use std::path::Path;
use std::time::Duration;

use crate::inputs::{generate, manifest, write};
use crate::timing::{Bench, Cost, FLUSH, MERGE};

fn bytes_below(folder: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries
        .filter_map(|entry| entry.metadata().ok())
        .filter(|it| it.is_file())
        .map(|file| file.len())
        .sum()
}

fn report(work: &str, peer: &str, rounds: impl Iterator<Item = (Cost, Cost)>) {
    let (ours, theirs): (Vec<Cost>, Vec<Cost>) = rounds.unzip();
    let (ours, theirs) = (Cost::of_rounds(ours), Cost::of_rounds(theirs).seconds);
    println!(
        "{work:26}{ours}   {peer:26}{theirs:7.3} s   ratio {:.2}",
        ours.seconds / theirs
    );
}

pub fn compare() {
    let mut bench = Bench::new();
    generate(&bench.path("source"), 68, 62_000, 400);
    let installs = (0..3).map(|round| {
        bench.home = format!("home{round}");
        bench.time(&["agent registry add source", FLUSH]);
        let copy = bench.time(&[&format!("cp -r source copy{round}"), FLUSH]);
        (bench.time(&["agent install --all", FLUSH]), copy)
    });
    report("install --all, flushed", "cp -r, flushed", installs);
    let [bundles, stored] =
        ["source", "home0/state"].map(|folder| bytes_below(&bench.path(folder)) as f64 / 1e6);
    println!(
        "state/ takes {stored:.0} MB for {bundles:.0} MB of bundles, ratio {:.2}",
        stored / bundles
    );

    let release = ["git -C source add -A", "git -C source commit -qm release"];
    bench.time(&[
        "git -C source init -qb main",
        release[0],
        release[1],
        "git clone -q source clone",
        FLUSH,
    ]);
    // Neither tool trusts the stamp of a file that was written just now, and each first round fills its cache.
    std::thread::sleep(Duration::from_secs(2));
    let rounds = |round: &dyn Fn(usize) -> (Cost, Cost)| {
        (0..6).map(round).collect::<Vec<_>>().into_iter().skip(1)
    };
    let git_status = [
        "git -C source status --porcelain",
        "git -C clone status --porcelain",
    ];
    report(
        "status, nothing changed",
        "git status in both trees",
        rounds(&|_| {
            (
                bench.time(&["agent status --exit-code"]),
                bench.time(&git_status),
            )
        }),
    );
    let upgrade = |round| {
        write(
            &bench.path("source/b5/manifest.yaml"),
            &format!("{}round: {round}\n", manifest("b5", 20)),
        );
        (
            bench.time(&["agent upgrade --all"]),
            bench.time(&[release[0], release[1], "git -C clone pull -q --no-rebase"]),
        )
    };
    report(
        "upgrade --all, one field",
        "git add, commit and pull",
        rounds(&upgrade),
    );

    let big = manifest("big", 17_000);
    let text = |live, target| format!("{big}a: {live}\nb: {target}\n");
    bench.write_sides(text);
    report(
        "merge, 2.7 MB of YAML",
        "git merge-file",
        rounds(&|_| {
            (
                bench.time(&[MERGE]),
                bench.time(&["git merge-file -p live.yaml installed.yaml target.yaml"]),
            )
        }),
    );
    bench.check_merged(&text(2, 2));
    compare_fetches(&mut bench, &release);
}

/// Installs one small bundle from the repository in `source`, and upgrades it after a commit
/// elsewhere. `release` are the commands that make a commit there.
fn compare_fetches(bench: &mut Bench, release: &[&str]) {
    bench.time(&[
        "git -C source config uploadpack.allowFilter true",
        "git -C source repack -adq",
    ]);
    let url = format!("file://{}", bench.path("source").display());
    let mut fetches = Vec::new();
    let mut refetches = Vec::new();
    for round in 0..5 {
        bench.home = format!("remote{round}");
        let sparse = format!("sparse{round}");
        let install = bench.time(&[&format!("agent install git+{url}#subdirectory=b5")]);
        let clone = bench.time(&[
            &format!("git clone -q --depth 1 --filter=blob:none --sparse {url} {sparse}"),
            &format!("git -C {sparse} sparse-checkout set b5"),
        ]);
        fetches.push((install, clone));

        write(&bench.path("source/elsewhere.txt"), &round.to_string());
        bench.time(release);
        let upgrade = bench.time(&["agent upgrade --all"]);
        let pull = bench.time(&[&format!("git -C {sparse} pull -q")]);
        refetches.push((upgrade, pull));
    }
    report(
        "fetch one small bundle",
        "sparse git clone",
        fetches.into_iter(),
    );
    report(
        "refetch, commit elsewhere",
        "git pull there",
        refetches.into_iter(),
    );
    let [ours, theirs] =
        ["remote4/cache", "sparse4"].map(|folder| bytes_below(&bench.path(folder)) as f64 / 1e6);
    println!("the cache takes {ours:.1} MB, and the sparse clone {theirs:.1} MB");
}
