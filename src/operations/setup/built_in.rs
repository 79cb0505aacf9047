//! What `setup` keeps in the home for the user's tools: a copy of this program, and the source of our skill.
//!
//! A hook cannot name the program where it is, since `npx` and `uvx` run it from a cache that they clear.

use std::path::{Path, PathBuf};

use crate::bundle::read_if_file;
use crate::error::{IoContext, Result};
use crate::runtime::tools::NOTICE_ARGUMENTS;
use crate::store::Homes;
use crate::store::durable::{self, Privacy};
use crate::tree::{FileKind, parse_version};
use crate::wording::shell_word;

pub const SKILL_SLUG: &str = "agent-bundles";
const SKILL: &str = include_str!("../../../bundles/agent-bundles/SKILL.md");
/// Below the home.
pub const PROGRAM_COPY: &str = "built-in/bin/agent-bundles";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The built-in files of one home.
pub struct BuiltInFiles<'h>(pub &'h Homes);

impl BuiltInFiles<'_> {
    pub fn skill_source(&self) -> PathBuf {
        self.0.data.join("built-in").join(SKILL_SLUG)
    }

    fn program(&self) -> PathBuf {
        self.0.data.join(PROGRAM_COPY)
    }

    fn version_file(&self) -> PathBuf {
        self.program().with_file_name("version")
    }

    /// The command line that runs the copy on this home. A tool that is started from a desktop lacks the shell's variables.
    fn command(&self) -> String {
        let mut words = Vec::new();
        for (name, folder) in [
            ("AGENT_BUNDLES_HOME", &self.0.data),
            ("AGENT_BUNDLES_CACHE", &self.0.cache),
        ] {
            if std::env::var_os(name).is_some_and(|value| !value.is_empty()) {
                words.push(format!("{name}={}", folder.display()));
            }
        }
        if !words.is_empty() {
            words.insert(0, "env".to_owned());
        }
        words.push(self.program().display().to_string());
        Vec::from_iter(words.iter().map(|word| shell_word(word))).join(" ")
    }

    pub fn hook_command(&self) -> String {
        format!("{} {NOTICE_ARGUMENTS}", self.command())
    }

    /// Whether `setup` wrote this command, for whichever home.
    pub fn is_hook_command(command: &str) -> bool {
        command.contains(PROGRAM_COPY) && command.contains(NOTICE_ARGUMENTS)
    }

    /// Writes those files that are not as this program has them.
    pub fn write(&self) -> Result<()> {
        let own = std::env::current_exe().at("find", Path::new("this program"))?;
        let skill = self.skill_source();
        for (path, kind, bytes) in [
            (
                self.program(),
                FileKind::Executable,
                std::fs::read(&own).at("read", &own)?,
            ),
            (skill.join("SKILL.md"), FileKind::Plain, SKILL.into()),
            (
                skill.join("program.txt"),
                FileKind::Plain,
                (self.command() + "\n").into(),
            ),
            // The version goes last, so that the next run repeats one that is cut short.
            (self.version_file(), FileKind::Plain, VERSION.into()),
        ] {
            if !std::fs::read(&path).is_ok_and(|stored| stored == bytes) {
                durable::create_folders(path.parent().unwrap_or(&path), Privacy::Usual)?;
                durable::replace(&path, &bytes, Some(kind), None)?;
            }
        }
        Ok(())
    }

    /// Replaces the files of an older version, which could not read what this one stores.
    pub fn keep_current(&self) -> Result<()> {
        let stored = read_if_file(&self.version_file(), 100)?;
        match stored.map(|bytes| parse_version(&String::from_utf8_lossy(&bytes))) {
            Some(version) if version < parse_version(VERSION) => self.write(),
            _ => Ok(()),
        }
    }

    /// The skill's source stays, for a rollback of its removal.
    pub fn remove_program(&self) -> Result<()> {
        self.program().parent().map_or(Ok(()), durable::remove)
    }
}
