//! The hook with which a tool shows our notice as a session starts.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::row::{Tool, ToolPath};
use crate::error::{Error, Result};
use crate::runtime::SettingsFile;

/// What the hook's command ends in, after the program.
pub const NOTICE_ARGUMENTS: &str = "status --format notice";

/// Where a tool's user lists the commands to run at the start of a session.
pub struct StartHook {
    pub(super) file: ToolPath,
    pub(super) shape: HookShape,
    /// The keys in that file, and their value, with which a user turns all hooks off.
    pub(super) off_switch: Option<(&'static [&'static str], bool)>,
    /// Whether the tool is known to load that file if it has comments.
    pub(super) takes_comments: bool,
    /// Whether the tool drops a hook's output that also has other tools' keys.
    pub refuses_other_keys: bool,
    /// What the user must still do before the tool runs a new hook.
    pub approval: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(super) enum HookShape {
    /// `SessionStart` is a list of matchers, each with a list of hooks.
    Grouped,
    /// `sessionStart` is a list of hooks in a file of version 1. Each has its command under this key.
    Flat(&'static str),
}

impl StartHook {
    pub fn path(&self, tool: &Tool) -> Result<PathBuf> {
        tool.locate(self.file, Path::new(""))
    }

    /// The setting that keeps every hook from running, if these settings have it.
    pub fn switched_off_by(&self, settings: &SettingsFile) -> Option<String> {
        let (keys, off) = self.off_switch?;
        (settings.get(keys).ok()? == off).then(|| keys.join("."))
    }

    /// Makes `command` our one hook in these settings, or with `None` leaves none. Says whether that changed them.
    ///
    /// `is_ours` tells a command that an earlier `setup` wrote.
    pub fn put(
        &self,
        tool: &Tool,
        settings: &mut SettingsFile,
        command: Option<&str>,
        is_ours: impl Fn(&str) -> bool,
    ) -> Result<bool> {
        let keys = match self.shape {
            HookShape::Grouped => ["hooks", "SessionStart"],
            HookShape::Flat(_) => ["hooks", "sessionStart"],
        };
        let entries = match (settings.get(&keys[..1])?, settings.get(&keys)?) {
            (Value::Null | Value::Object(_), Value::Null) => Vec::new(),
            (_, Value::Array(entries)) => entries,
            _ => return Err(Error::invalid(format!("{} is not a list", keys.join(".")))),
        };
        // A tool that cannot load its settings runs no hook from them.
        if command.is_some()
            && let Some(fault) = settings.json_fault(self.takes_comments)
        {
            let message = format!("{} cannot load its settings: {fault}", tool.title);
            return Err(Error::invalid(message));
        }
        let commands = Vec::from_iter(entries.iter().map(|entry| self.commands(entry)));
        // An entry that also has a command of the user's is theirs.
        let is_kept = |commands: &Vec<&str>| match commands[..] {
            [only] => Some(only) == command || !is_ours(only),
            _ => true,
        };
        let kept = Vec::from_iter(commands.iter().map(is_kept));
        let mut staying = commands.iter().filter(|it| is_kept(it)).flatten();
        let is_shown = staying.any(|command| command.contains(NOTICE_ARGUMENTS));
        let added = command.filter(|_| !is_shown).map(|it| self.entry(it));
        if added.is_none() && !kept.contains(&false) {
            return Ok(false);
        }
        let is_flat = matches!(self.shape, HookShape::Flat(_));
        if is_flat && added.is_some() && settings.get(&["version"])?.is_null() {
            settings.set(&["version"], &json!(1))?;
        }
        settings.change_list(&keys, &kept, added.as_ref())?;
        Ok(true)
    }

    fn commands<'v>(&self, entry: &'v Value) -> Vec<&'v str> {
        let text = |value: &'v Value| value.as_str().unwrap_or_default();
        match self.shape {
            HookShape::Flat(key) => vec![text(&entry[key])],
            HookShape::Grouped => {
                let hooks = entry["hooks"].as_array().into_iter().flatten();
                hooks.map(|hook| text(&hook["command"])).collect()
            }
        }
    }

    fn entry(&self, command: &str) -> Value {
        match self.shape {
            HookShape::Flat(key) => json!({"type": "command", key: command}),
            HookShape::Grouped => {
                json!({"matcher": "startup", "hooks": [{"type": "command", "command": command}]})
            }
        }
    }
}
