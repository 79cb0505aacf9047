//! Times `agent` beside git and `cp` on a generated catalogue, as ratios of medians.
//!
//!     cargo bench --bench catalogue            the six comparisons, on 62,000 files
//!     cargo bench --bench catalogue -- scale   how time and memory grow when each kind of input grows tenfold
//!
//! Peak memory comes from GNU `time`, which must be on PATH.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const AGENT: &str = env!("CARGO_BIN_EXE_agent");
const WORDS: &str = "returns the element model curve with given index creates view when of every surface parameter drawing";

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    /// The peak resident memory of `agent` or `cp`.
    megabytes: f64,
}

impl Cost {
    /// The median time, and the most memory.
    fn of_rounds(rounds: impl IntoIterator<Item = Cost>) -> Cost {
        let mut rounds = Vec::from_iter(rounds);
        rounds.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
        Cost {
            megabytes: rounds
                .iter()
                .map(|round| round.megabytes)
                .fold(0.0, f64::max),
            ..rounds[rounds.len() / 2]
        }
    }
}

impl std::fmt::Display for Cost {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:7.3} s {:5.0} MB", self.seconds, self.megabytes)
    }
}

struct Bench {
    root: tempfile::TempDir,
    home: String,
}

impl Bench {
    fn new() -> Bench {
        Bench {
            root: tempfile::tempdir().expect("a temporary directory"),
            home: "home".into(),
        }
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    /// Runs commands one after another, and returns what they took together.
    fn time(&self, lines: &[&str]) -> Cost {
        let started = Instant::now();
        for line in lines {
            let mut words = line.split(' ');
            let program = words.next().unwrap_or_default();
            let mut command = Command::new(if matches!(program, "agent" | "cp") {
                "time"
            } else {
                program
            });
            match program {
                "agent" => command.args(["-f", "%M", "-o", "peak", AGENT]),
                "cp" => command.args(["-f", "%M", "-o", "peak", program]),
                "git" => command.args([
                    "-c",
                    "user.name=b",
                    "-c",
                    "user.email=b@example.invalid",
                    "-c",
                    "gc.auto=0",
                ]),
                _ => &mut command,
            };
            command
                .args(words)
                .current_dir(&self.root)
                .env("HOME", self.root.path())
                .env("AGENT_BUNDLES_HOME", self.path(&self.home));
            let output = command
                .env_remove("AGENT_BUNDLES_CACHE")
                .stdin(Stdio::null())
                .output()
                .expect("git and GNU time exist");
            // git reports a conflict on the neighbouring edits.
            assert!(
                output.status.success() || line.contains("merge-file"),
                "{line}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        let seconds = started.elapsed().as_secs_f64();
        let kibibytes = fs::read_to_string(self.path("peak"))
            .ok()
            .and_then(|peak| peak.trim().parse::<f64>().ok());
        Cost {
            seconds,
            megabytes: kibibytes.unwrap_or(f64::NAN) * 1024.0 / 1e6,
        }
    }

    fn write_sides(&self, text: impl Fn(usize, usize) -> String) {
        for (name, live, target) in [("installed", 1, 1), ("live", 2, 1), ("target", 1, 2)] {
            write(&self.path(&format!("{name}.yaml")), &text(live, target));
        }
    }

    fn check_merged(&self, wanted: &str) {
        assert!(
            fs::read_to_string(self.path("merged.yaml")).is_ok_and(|merged| merged == wanted),
            "the merge is wrong"
        );
    }
}

const MERGE: &str = "agent merge installed.yaml live.yaml target.yaml -o merged.yaml";
const FLUSH: &str = "sync -f .";

fn write(path: &Path, text: &str) {
    path.parent()
        .map(fs::create_dir_all)
        .transpose()
        .and_then(|_| fs::write(path, text))
        .expect("the file is written");
}

fn prose(seed: usize, words: usize) -> String {
    let states = std::iter::successors(Some(seed as u64), |state| {
        Some(
            state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1),
        )
    });
    let known: Vec<&str> = WORDS.split(' ').collect();
    states
        .skip(2)
        .take(words)
        .map(|state| known[(state >> 60) as usize])
        .collect::<Vec<_>>()
        .join(" ")
}

/// About 160 bytes a command.
fn manifest(slug: &str, commands: usize) -> String {
    let commands: String = (0..commands)
        .map(|n| {
            format!(
                "  command-{n}:\n    lifecycle: single\n    description: {}\n",
                prose(n, 16)
            )
        })
        .collect();
    format!("agent: {slug}\nversion: 1.0.0\ncommands:\n{commands}")
}

/// Bundles of very unequal sizes, with files of about `words` words.
fn generate(source: &Path, bundles: usize, files: usize, words: usize) {
    let weights: usize = (1..=bundles).map(|n| n * n).sum();
    for bundle in 1..=bundles {
        let (folder, count) = (
            source.join(format!("b{bundle}")),
            files * bundle * bundle / weights,
        );
        write(
            &folder.join("manifest.yaml"),
            &manifest(&format!("b{bundle}"), count),
        );
        for file in 0..count {
            write(
                &folder.join(format!("commands/command-{file}.md")),
                &format!(
                    "# Command {file}\n\n{}\n",
                    prose(bundle << 32 | file, words)
                ),
            );
        }
    }
}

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

fn compare() {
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

/// Times `work` at a tenth of `size` and at `size`.
fn growth<const N: usize>(
    input: &str,
    names: [&str; N],
    size: usize,
    work: impl Fn(&Bench, usize) -> [Cost; N],
) {
    let [small, large] = [size / 10, size].map(|size| work(&Bench::new(), size));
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

fn scale() {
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
}

fn main() {
    if std::env::args().any(|argument| argument == "scale") {
        scale()
    } else {
        compare()
    }
}
