//! Times an `upgrade --all` in which no module has moved, against asking the same repositories one after another.
//!
//! Run it with `cargo bench --bench modules`. A `git` first on PATH logs and delays each call that reaches a remote.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

const REPOSITORIES: usize = 27;
const AGENTS: usize = 5;
const DELAY: Duration = Duration::from_millis(100);
const ROUNDS: usize = 5;
const GOAL: f64 = 0.2;

struct Bench {
    root: PathBuf,
}

impl Bench {
    fn write(&self, relative: &str, content: &str) {
        let path = self.root.join(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn run(&self, program: &str, line: &str) {
        let path = format!(
            "{}:{}",
            self.root.join("bin").display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new(program);
        command
            .args(line.split(' '))
            .current_dir(&self.root)
            .env_clear()
            .env("PATH", path);
        command
            .env("HOME", &self.root)
            .env("AGENT_BUNDLES_HOME", self.root.join("home"));
        command
            .env("GIT_ALLOW_PROTOCOL", "file")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        let output = command.output().unwrap();
        assert!(
            output.status.success(),
            "{program} {line}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }

    fn agent(&self, line: &str) {
        self.run(env!("CARGO_BIN_EXE_agent"), line);
    }

    fn url(&self, index: usize) -> String {
        format!("file://{}/modules/{index}", self.root.display())
    }

    fn install_agents(&self) {
        self.write(
            ".gitconfig",
            "[user]\nname = Bench\nemail = bench@example.invalid\n",
        );
        let mut tools = String::new();
        for index in 0..REPOSITORIES {
            self.write(
                &format!("modules/{index}/code.py"),
                &format!("VALUE = {index}\n"),
            );
            for line in ["init -q -b main", "add -A", "commit -q -m first"] {
                self.run("git", &format!("-C modules/{index} {line}"));
            }
            tools += &format!(
                "  - module: tool-{index}\n    source: git+{}@main\n",
                self.url(index)
            );
        }
        for index in 0..AGENTS {
            self.write(
                &format!("bundles/{index}/bundle.yaml"),
                &format!("bundle:\n  name: agent-{index}\ntools:\n{tools}"),
            );
            self.agent(&format!("install bundles/{index}"));
        }
    }

    fn delay_remotes(&self) {
        let (log, seconds) = (self.root.join("calls"), DELAY.as_secs_f64());
        let note = format!("echo $word >> '{}'; sleep {seconds}", log.display());
        let each = format!("for word; do case $word in ls-remote | fetch) {note};; esac; done");
        self.write(
            "bin/git",
            &format!("#!/bin/sh\nPATH=${{PATH#*:}}\n{each}\nexec git \"$@\"\n"),
        );
        fs::set_permissions(self.root.join("bin/git"), fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// How long `work` takes, and how often it calls `ls-remote` and `fetch`.
    fn measure(&self, work: impl FnOnce()) -> (Duration, [usize; 2]) {
        self.write("calls", "");
        let start = Instant::now();
        work();
        let (time, calls) = (
            start.elapsed(),
            fs::read_to_string(self.root.join("calls")).unwrap(),
        );
        (
            time,
            ["ls-remote", "fetch"].map(|word| calls.matches(word).count()),
        )
    }
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let bench = Bench {
        root: folder.path().canonicalize().unwrap(),
    };
    bench.install_agents();
    bench.delay_remotes();

    let ask = |index| bench.run("git", &format!("ls-remote {}", bench.url(index)));
    let round = |_| {
        (
            bench.measure(|| bench.agent("upgrade --all")),
            bench.measure(|| (0..REPOSITORIES).for_each(ask)),
        )
    };
    let (mut upgrades, mut serials): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
    for (_, calls) in upgrades.iter().chain(&serials) {
        assert_eq!(
            *calls,
            [REPOSITORIES, 0],
            "each repository is asked once, and nothing is downloaded"
        );
    }
    upgrades.sort();
    serials.sort();
    let ((upgrade, [asked, fetched]), (serial, _)) = (upgrades[ROUNDS / 2], serials[ROUNDS / 2]);
    let ratio = upgrade.div_duration_f64(serial);

    println!(
        "{REPOSITORIES} repositories, {AGENTS} agents, {DELAY:?} added to each remote call; median of {ROUNDS}"
    );
    println!(
        "upgrade --all, nothing moved  {:>6} ms",
        upgrade.as_millis()
    );
    println!("asking one after another      {:>6} ms", serial.as_millis());
    println!(
        "ratio                         {ratio:>6.3} (goal {GOAL}: {})",
        if ratio <= GOAL { "met" } else { "missed" }
    );
    println!("calls in one upgrade          {asked} ls-remote, {fetched} fetch");
}
