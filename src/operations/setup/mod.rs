//! `setup`: gives the user's tools the notice hook and our skill, and makes them the default for new skills.

mod built_in;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

pub use built_in::{BuiltInFiles, PROGRAM_COPY, SKILL_SLUG};

use super::running::RunMode;
use crate::config::RuntimeName;
use crate::error::{Error, Result};
use crate::runtime::SettingsFile;
use crate::runtime::tools::{TOOLS, Tool};
use crate::store::{Record, Store};
use crate::tree::Slug;

/// A change that `setup` makes to a settings file.
#[derive(Clone, Serialize, JsonSchema)]
pub struct SettingsChange {
    pub file: PathBuf,
    /// The tool whose hook it adds or removes. Without one, it sets `for:` in config.yaml.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<&'static str>,
}

/// The changes to settings files, and an error for each file that is left alone.
#[derive(Default)]
pub struct SettingsChanges {
    pub changes: Vec<SettingsChange>,
    pub failures: Vec<Error>,
}

impl SettingsChanges {
    /// Runs `change`, which says whether it has changed the file.
    fn edit(
        &mut self,
        store: &Store,
        planned: SettingsChange,
        mode: RunMode,
        change: impl Fn(&mut SettingsFile) -> Result<bool>,
    ) {
        let file = &planned.file;
        let read = SettingsFile::read(file, &store.config.limits);
        let changed = match read.and_then(|mut settings| change(&mut settings)) {
            Ok(true) if file.metadata().is_ok_and(|it| it.permissions().readonly()) => {
                Err(Error::new("the file is read-only"))
            }
            Ok(true) if mode == RunMode::Apply => {
                SettingsFile::edit(store, file, |settings| change(settings).map(drop))
            }
            forecast => forecast,
        };
        match changed {
            Ok(is_changed) => self.changes.extend(is_changed.then_some(planned)),
            Err(error) => {
                let error = error.leaving(&format!("{} is left as it is", file.display()));
                self.failures
                    .push(error.with_hint("correct that file, then run this again"));
            }
        }
    }
}

/// The tools that the user has.
pub fn found_tools() -> Vec<&'static Tool> {
    TOOLS.iter().filter(|tool| tool.is_present()).collect()
}

pub fn names_of(tools: &[&Tool]) -> Vec<RuntimeName> {
    tools.iter().flat_map(|tool| tool.name.parse()).collect()
}

/// Sets `for:` unless the user has, and gives each tool the hook.
pub fn add_settings(store: &Store, tools: &[&'static Tool], mode: RunMode) -> SettingsChanges {
    let command = BuiltInFiles(&store.homes).hook_command();
    let mut changes = put_hooks(store, tools, Some(&command), mode);
    let planned = SettingsChange {
        file: store.homes.config_file(),
        tool: None,
    };
    changes.edit(store, planned, mode, |config| {
        let is_unset = !tools.is_empty() && config.get(&["for"])?.is_null();
        if is_unset {
            config.set(&["for"], &json!(names_of(tools)))?;
        }
        Ok(is_unset)
    });
    changes
}

/// A warning for each tool whose settings keep it from running any hook.
pub fn hooks_switched_off(store: &Store, tools: &[&Tool]) -> Vec<String> {
    let warning = |tool: &&Tool| {
        let hook = tool.start_hook.as_ref()?;
        let file = hook.path(tool).ok()?;
        let key = hook.switched_off_by(&SettingsFile::read(&file, &store.config.limits).ok()?)?;
        Some(format!(
            "{} shows no notice, since `{key}` in {} turns its hooks off",
            tool.title,
            file.display()
        ))
    };
    tools.iter().filter_map(warning).collect()
}

/// Takes the hook out of every tool.
pub fn remove_hooks(store: &Store, mode: RunMode) -> SettingsChanges {
    put_hooks(store, &found_tools(), None, mode)
}

fn put_hooks(
    store: &Store,
    tools: &[&'static Tool],
    command: Option<&str>,
    mode: RunMode,
) -> SettingsChanges {
    let mut changes = SettingsChanges::default();
    for tool in tools {
        if let Some(hook) = &tool.start_hook
            && let Ok(file) = hook.path(tool)
        {
            let command = command.map(|command| match hook.refuses_other_keys {
                true => format!("{command} --for {}", tool.name),
                false => command.to_owned(),
            });
            let planned = SettingsChange {
                file,
                tool: Some(tool.name),
            };
            changes.edit(store, planned, mode, |settings| {
                hook.put(
                    tool,
                    settings,
                    command.as_deref(),
                    BuiltInFiles::is_hook_command,
                )
            });
        }
    }
    changes
}

/// The agent that `setup` has made of our skill. One of that name from another source is the user's.
pub fn installed_skill(store: &Store) -> Result<Option<Record>> {
    let source = BuiltInFiles(&store.homes).skill_source();
    let record = store.records.get(&Slug::new(SKILL_SLUG)?)?;
    Ok(record.filter(|it| it.origin().path() == Some(&source)))
}
