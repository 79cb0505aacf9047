//! A team's project and its clones, and the repository of skills that it takes its agents from.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::{Run, World};

pub const LOCK: &str = "agent-bundles.lock";
pub const PDF: &str = "agents/pdf/SKILL.md";

pub fn skill(name: &str, usage: &str, limit: &str) -> String {
    format!(
        "---\nname: {name}\ndescription: Does things.\n---\n## Use\n\n{usage}\n\n## Limit\n\n{limit}\n"
    )
}

/// The address of one skill in the upstream repository.
pub fn source(name: &str) -> String {
    format!("git+https://example.com/skills#subdirectory={name}")
}

impl World {
    /// A world in which git reaches `remotes/NAME` as `https://example.com/NAME`.
    pub fn with_remotes() -> World {
        let world = World::new();
        let remotes = world.path("remotes/").display().to_string();
        world.write(
            "user/.gitconfig",
            format!("[url \"file://{remotes}\"]\ninsteadOf = https://example.com/\n"),
        );
        world
    }

    /// Publishes a release of a skill, and returns its commit.
    pub fn release_skill(&self, name: &str, usage: &str, limit: &str) -> String {
        let path = format!("{name}/SKILL.md");
        self.commit("remotes/skills", &[(&path, &skill(name, usage, limit))])
    }
}

/// A working tree, and the home of the machine that it is on.
pub struct Checkout<'w> {
    pub world: &'w World,
    pub folder: String,
    pub home: String,
}

impl<'w> Checkout<'w> {
    /// The folder `name`, with a home of its own.
    pub fn at(world: &'w World, name: &str) -> Checkout<'w> {
        Checkout {
            world,
            folder: name.to_owned(),
            home: format!("{name}-home"),
        }
    }

    /// A new repository that is a project with no agents.
    pub fn init(world: &'w World, name: &str) -> Checkout<'w> {
        world.git(".", &format!("init -q -b main {name}"));
        let checkout = Checkout::at(world, name);
        checkout.ok("init");
        checkout
    }

    /// A project that has committed the skill `pdf`, with its limit changed from ten to twenty.
    pub fn with_edited_skill(world: &'w World) -> Checkout<'w> {
        world.release_skill("pdf", "Old way.", "Ten.");
        let lead = Checkout::init(world, "lead");
        lead.ok(&format!("install {}", source("pdf")));
        lead.replace(PDF, "Ten.", "Twenty.");
        lead.commit();
        lead
    }

    /// A fresh clone on another machine.
    pub fn clone_as(&self, name: &str) -> Checkout<'w> {
        self.world
            .git(".", &format!("clone -q {} {name}", self.folder));
        Checkout::at(self.world, name)
    }

    /// Another folder on the same machine.
    pub fn beside(&self, folder: &str) -> Checkout<'w> {
        Checkout {
            home: self.home.clone(),
            ..Checkout::at(self.world, folder)
        }
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.world.command(line);
        command
            .current_dir(self.world.path(&self.folder))
            .env("AGENT_BUNDLES_HOME", self.world.path(&self.home));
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
        let run = self.run(&format!("{line} --format json")).exits(code);
        run.json()["agents"][0].take()
    }

    /// An agent's drift, with its remote asked.
    #[track_caller]
    pub fn drift(&self, slug: &str) -> Value {
        self.agent(&format!("status {slug} --refresh"), 0)["drift"].take()
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        self.world.git(&self.folder, line)
    }

    pub fn commit(&self) -> String {
        self.world.commit(&self.folder, &[])
    }

    pub fn pull(&self, other: &Checkout<'_>) {
        self.git(&format!("pull -q --no-rebase ../{} main", other.folder));
    }

    /// Merges a branch in git, and says whether that left no conflict.
    pub fn merges_cleanly(&self, branch: &str) -> bool {
        let mut git = self.world.program("git");
        git.args(["-C", &self.folder, "-c", "user.name=Test"])
            .args(["-c", "user.email=test@example.invalid", "merge", branch]);
        Run::of(&mut git).code == Some(0)
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        assert_eq!(self.git("status --porcelain --ignored"), "");
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        self.world.read(&format!("{}/{path}", self.folder))
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        self.world
            .write(&format!("{}/{path}", self.folder), content);
    }

    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "no `{old}` in:\n{text}");
        self.write(path, text.replace(old, new));
    }

    pub fn remove_folder(&self, path: &str) {
        fs::remove_dir_all(self.world.path(&self.folder).join(path)).unwrap();
    }
}
