//! A temporary directory with its own user home and agent home, and ways to act in it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

pub const BINARY: &str = env!("CARGO_BIN_EXE_agent");
pub const PROJECT: &str = env!("CARGO_MANIFEST_DIR");
/// The start of the address of a setting in [`manifest`].
pub const CONFIG: &str = "manifest.json:agent.agent_config.";
/// What AWARE needs in a manifest beside `agent`.
pub const AWARE_FIELDS: &str =
    "version: 1.0.0\ndescription: d\nstateful: false\nlicense: MIT\ntransport: {}\n";

pub struct World {
    pub root: PathBuf,
    _guard: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Run {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Run {
    fn from(output: std::process::Output) -> Run {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Run {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Run {
        command.output().expect("the command starts").into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Run {
        assert_eq!(
            self.code,
            Some(code),
            "\n--- stdout\n{}--- stderr\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Checks that standard error holds `words`.
    #[track_caller]
    pub fn says(self, words: &str) -> Run {
        assert!(
            self.stderr.contains(words),
            "no `{words}` in:\n{}",
            self.stderr
        );
        self
    }

    /// Checks that standard output holds `words`.
    #[track_caller]
    pub fn prints(self, words: &str) -> Run {
        assert!(
            self.stdout.contains(words),
            "no `{words}` in:\n{}",
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in:\n{}", self.stdout))
    }
}

impl World {
    pub fn new() -> World {
        let guard = tempfile::tempdir().unwrap();
        let root = guard.path().canonicalize().unwrap();
        fs::create_dir(root.join("user")).unwrap();
        World {
            root,
            _guard: guard,
        }
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn live(&self, slug: &str) -> PathBuf {
        self.path("home/agents").join(slug)
    }

    /// Any program, with nothing of the machine's environment but PATH. git may use file URLs only.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .stdin(Stdio::null())
            .env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
            .env("HOME", self.path("user"))
            .env("AGENT_BUNDLES_HOME", self.path("home"));
        command
            .env("GIT_ALLOW_PROTOCOL", "file")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    /// `agent` with the arguments of `line`, which is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Run {
        self.run(line).exits(0)
    }

    /// The first agent in a command's JSON output.
    #[track_caller]
    pub fn agent(&self, line: &str, code: i32) -> Value {
        self.run(&format!("{line} --format json"))
            .exits(code)
            .json()["agents"][0]
            .take()
    }

    pub fn drift(&self, slug: &str) -> String {
        let status = self.run(&format!("status {slug} --format json"));
        status.json()["agents"][0]["drift"]
            .as_str()
            .unwrap_or_else(|| panic!("{status:?}"))
            .to_owned()
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative))
            .unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    /// Ships the manifest of `bundles/t`.
    pub fn ship(&self, config: Value) {
        self.write("bundles/t/manifest.json", manifest("t", config));
    }

    /// Edits the live manifest of agent `t`.
    pub fn edit(&self, config: Value) {
        self.write("home/agents/t/manifest.json", manifest("t", config));
    }

    /// The live settings of agent `t`.
    pub fn config(&self) -> Value {
        serde_json::from_str::<Value>(&self.read("home/agents/t/manifest.json")).unwrap()["agent"]["agent_config"]
            .take()
    }

    /// Runs git in a folder of this world, with a fixed author and date, and returns what it printed.
    #[track_caller]
    pub fn git(&self, folder: &str, line: &str) -> String {
        let mut git = self.program("git");
        git.args([
            "-C",
            folder,
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.invalid",
        ])
        .args(line.split_whitespace());
        git.envs(
            ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2026-01-01T00:00:00Z")),
        );
        Run::of(&mut git).exits(0).stdout.trim().to_owned()
    }

    /// Commits files to the repository in `folder`, which is made if need be. Returns the commit.
    #[track_caller]
    pub fn commit(&self, folder: &str, files: &[(&str, &str)]) -> String {
        files
            .iter()
            .for_each(|(path, content)| self.write(&format!("{folder}/{path}"), content));
        if !self.path(folder).join(".git").exists() {
            self.git(folder, "init -q -b main");
        }
        self.git(folder, "add -A");
        self.git(folder, "commit -q --allow-empty -m change");
        self.git(folder, "rev-parse HEAD")
    }
}

/// A Data Machine manifest with these settings.
pub fn manifest(slug: &str, config: Value) -> String {
    let agent = json!({"slug": slug, "agent_config": config});
    let fields = json!({"schema_version": 1, "bundle_slug": slug, "bundle_version": "1", "agent": agent, "included": {}});
    serde_json::to_string_pretty(&fields).unwrap() + "\n"
}

/// Every file below `root` with its text; a link has `-> DESTINATION`.
pub fn tree(root: &Path) -> BTreeMap<String, String> {
    let files = walkdir::WalkDir::new(root)
        .into_iter()
        .flatten()
        .filter(|entry| !entry.file_type().is_dir());
    let content = |path: &Path| match path.read_link() {
        Ok(destination) => format!("-> {}", destination.display()),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned(),
    };
    files
        .map(|file| {
            (
                file.path()
                    .strip_prefix(root)
                    .unwrap()
                    .display()
                    .to_string(),
                content(file.path()),
            )
        })
        .collect()
}

/// The addresses of an agent's changes of one class, sorted.
pub fn addresses(agent: &Value, class: &str) -> Vec<String> {
    let changes = agent["changes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|change| change["class"] == class);
    let mut addresses: Vec<String> = changes
        .map(|change| change["address"].as_str().unwrap().to_owned())
        .collect();
    addresses.sort();
    addresses
}
