//! Runs commands, and measures their time and memory.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::inputs::write;

const AGENT: &str = env!("CARGO_BIN_EXE_agent");
const GIT_CONFIG: &str = "[user]\nname = b\nemail = b@example.invalid\n[gc]\nauto = 0\n";
/// git reads this address from the bench's own directory.
pub const REMOTE: &str = "https://example.invalid";

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// The peak resident memory of `agent` or `cp`.
    pub megabytes: f64,
}

impl Cost {
    /// The median time, and the most memory.
    pub fn of_rounds(rounds: impl IntoIterator<Item = Cost>) -> Cost {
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

/// A temporary directory in which commands are timed.
pub struct Bench {
    root: tempfile::TempDir,
    /// The home of `agent`, below the root.
    pub home: String,
    /// Where commands run, below the root.
    pub folder: &'static str,
}

impl Bench {
    pub fn new() -> Bench {
        let root = tempfile::tempdir().expect("a temporary directory");
        // A project's lock names no local path, so a URL stands for the root.
        let local = format!("file://{}/", root.path().display());
        write(
            &root.path().join(".gitconfig"),
            &format!("{GIT_CONFIG}[url \"{local}\"]\ninsteadOf = {REMOTE}/\n"),
        );
        Bench {
            root,
            home: "home".into(),
            folder: ".",
        }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    /// Runs commands one after another, and returns what they took together.
    pub fn time(&self, lines: &[&str]) -> Cost {
        let started = Instant::now();
        for line in lines {
            let output = self.command(line).output().expect("git and GNU time exist");
            // git reports a conflict on the neighbouring edits.
            assert!(
                output.status.success() || line.contains("merge-file"),
                "{line}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        let seconds = started.elapsed().as_secs_f64();
        let peak = fs::read_to_string(self.path("peak")).unwrap_or_default();
        let kibibytes = peak
            .split(' ')
            .next()
            .and_then(|it| it.parse().ok())
            .unwrap_or(f64::NAN);
        Cost {
            seconds,
            megabytes: kibibytes * 1024.0 / 1e6,
        }
    }

    /// The seconds of processor time that the last `agent` took, with the processes that it started.
    pub fn processor_time(&self) -> f64 {
        let noted = fs::read_to_string(self.path("peak")).expect("GNU time has written it");
        let times = noted.split_whitespace().skip(1);
        times.map(|it| it.parse().unwrap_or(f64::NAN)).sum()
    }

    /// What a command prints.
    pub fn output(&self, line: &str) -> String {
        let output = self.command(line).output().expect("the program exists");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = match words.next().unwrap_or_default() {
            "agent" => self.noting_peak(AGENT),
            "cp" => self.noting_peak("cp"),
            program => Command::new(program),
        };
        command
            .args(words)
            .current_dir(self.path(self.folder))
            .env("HOME", self.root.path())
            .env("AGENT_BUNDLES_HOME", self.path(&self.home))
            .env_remove("AGENT_BUNDLES_CACHE")
            .stdin(Stdio::null());
        command
    }

    fn noting_peak(&self, program: &str) -> Command {
        let mut time = Command::new("time");
        time.args(["-f", "%M %U %S", "-o"]);
        time.arg(self.path("peak")).arg(program);
        time
    }

    pub fn write_sides(&self, text: impl Fn(usize, usize) -> String) {
        for (name, live, target) in [("installed", 1, 1), ("live", 2, 1), ("target", 1, 2)] {
            write(&self.path(&format!("{name}.yaml")), &text(live, target));
        }
    }

    pub fn check_merged(&self, wanted: &str) {
        assert!(
            fs::read_to_string(self.path("merged.yaml")).is_ok_and(|merged| merged == wanted),
            "the merge is wrong"
        );
    }
}

pub const MERGE: &str = "agent merge installed.yaml live.yaml target.yaml -o merged.yaml";
pub const FLUSH: &str = "sync -f .";
