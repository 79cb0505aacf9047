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
        for (name, resolved) in [
            ("AGENT_BUNDLES_HOME", Some(&self.0.data)),
            ("AGENT_BUNDLES_CACHE", Some(&self.0.cache)),
            ("XDG_CONFIG_HOME", None),
            ("XDG_DATA_HOME", None),
            ("XDG_CACHE_HOME", None),
        ] {
            if let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) {
                let folder = portable_word(resolved.unwrap_or(&value.into()));
                words.push(format!("{name}={folder}"));
            }
        }
        if !words.is_empty() {
            words.insert(0, "env".to_owned());
        }
        words.push(portable_word(&self.program()));
        words.join(" ")
    }

    /// Dotfiles may take the hook to a machine that lacks the program, where it does nothing.
    pub fn hook_command(&self) -> String {
        let (program, command) = (portable_word(&self.program()), self.command());
        format!("test ! -x {program} || {command} {NOTICE_ARGUMENTS}")
    }

    /// Whether `setup` wrote this command, for whichever home. One that the user has added to is theirs.
    pub fn is_hook_command(command: &str) -> bool {
        let Some((start, end)) = command.split_once(NOTICE_ARGUMENTS) else {
            return false;
        };
        let tool = end.strip_prefix(" --for ").unwrap_or(end);
        start.starts_with("test ! -x ")
            && start
                .trim_end_matches([' ', '\'', '"'])
                .ends_with(PROGRAM_COPY)
            && tool.chars().all(|it| it.is_ascii_lowercase())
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

/// A path for a shell, from `$HOME` if it is below that, since each machine has its own.
fn portable_word(path: &Path) -> String {
    match std::env::home_dir().and_then(|home| path.strip_prefix(home).ok()) {
        Some(below) => format!("\"$HOME\"/{}", shell_word(&below.to_string_lossy())),
        None => shell_word(&path.to_string_lossy()),
    }
}
