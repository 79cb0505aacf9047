//! Passes a plugin from Claude Code's cache to us and back, with its switch, its options and its data.

use std::path::Path;

use serde_json::Value;

use super::dependencies::dependencies_of;
use super::{CLAUDE, ClaudeCode, ClaudePlugin, IN_SKILLS, SWITCHES, in_skills};
use crate::bundle::{items_of, plugin};
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::runtime::SettingsFile;
use crate::store::{Homes, durable};
use crate::wording::{PROGRAM, listed};

/// Whether a plugin in the user's skills folder has taken the place of the cached plugin `id`.
pub fn is_taken_over(id: &str) -> bool {
    let read = || -> Result<bool> {
        let own = CLAUDE.config_folder()?;
        let switches =
            SettingsFile::read(&own.join("settings.json"), &Limits::default())?.get(&[SWITCHES])?;
        let name = id.split('@').next().unwrap_or(id);
        let has_ours = !switches[in_skills(id)].is_null()
            || own
                .join("skills")
                .join(name)
                .join(plugin::MANIFEST)
                .is_file();
        Ok(has_ours && switches[id].is_null())
    };
    read().unwrap_or(false)
}

impl ClaudeCode<'_> {
    /// The id of the cached plugin at `folder`. Fails if taking it over would change what runs.
    pub fn id_to_take_over(&self, folder: &Path) -> Result<String> {
        let (all, real) = (self.plugins()?, Homes::resolved(folder));
        let is_it = |it: &&ClaudePlugin| it.is_for_user && Homes::resolved(&it.folder) == real;
        let Some(cached) = all
            .iter()
            .filter(|it| it.marketplace != IN_SKILLS)
            .find(is_it)
        else {
            let error = Error::invalid(
                "Claude Code has this copy for some projects only, whose own settings choose it; nothing was changed",
            );
            return Err(error.with_hint(format!(
                "it stays tracked, and `{PROGRAM} upgrade` carries your edits to each new folder"
            )));
        };
        let needs_cached = |other: &&ClaudePlugin| {
            let needed = dependencies_of(&other.id(), &other.manifest);
            let mut from_markets = needed.iter().filter(|it| it.marketplace.is_some());
            other.is_on == Some(true) && from_markets.any(|it| cached.serves_as(it))
        };
        let dependents = Vec::from_iter(all.iter().filter(needs_cached).map(|it| it.name.as_str()));
        if dependents.is_empty() {
            return Ok(cached.id());
        }
        let (name, all) = (&cached.name, dependents.join(" "));
        let message = format!(
            "without its own copy of `{name}`, Claude Code would turn off {}; nothing was changed",
            listed(&dependents)
        );
        Err(Error::invalid(message).with_hint(format!(
            "take them over together: {PROGRAM} install {all} {name} --for claude"
        )))
    }

    /// A warning for each project that has the cached plugin `id` for itself. We leave its own settings alone.
    pub fn project_warnings(&self, id: &str) -> Result<Vec<String>> {
        let installs = self.installs()?.remove(id).unwrap_or_default();
        let warning = |install: &Value| {
            let scope = install["scope"].as_str().filter(|it| *it != "user")?;
            let project = install["projectPath"].as_str()?;
            Some(format!(
                "in {project}, Claude Code goes on running its own copy, without your edits; to end that, run there: claude plugin uninstall {id} --scope {scope}"
            ))
        };
        Ok(items_of(&installs).iter().filter_map(warning).collect())
    }

    /// Whether the user's settings still name the cached plugin `id`.
    pub fn has_switch(&self, id: &str) -> Result<bool> {
        Ok(self
            .read_map(&self.user_settings, SWITCHES)?
            .contains_key(id))
    }

    /// Gives the switch, options and data of the cached plugin `id` to the one in the skills folder.
    pub fn take_over(&self, id: &str) -> Result<bool> {
        Ok(self.has_switch(id)? && self.rename(id, &in_skills(id))?)
    }

    /// Undoes [`Self::take_over`], and makes room at `folder` if Claude Code has fetched that release again.
    pub fn hand_back(&self, id: &str, folder: &Path) -> Result<()> {
        self.check_dependencies_are_back(id)?;
        if folder.exists() {
            durable::rename(folder, &folder.with_file_name(durable::unique_name()))?;
        }
        self.rename(&in_skills(id), id).map(drop)
    }

    /// Fails if the plugin runs now, and as `id` in the cache would need one that we have taken from there.
    pub fn check_dependencies_are_back(&self, id: &str) -> Result<()> {
        let (all, installs) = (self.plugins()?, self.installs()?);
        let Some(ours) = all
            .iter()
            .find(|it| it.id() == in_skills(id) && it.is_on == Some(true))
        else {
            return Ok(());
        };
        let needed = dependencies_of(id, &ours.manifest).into_iter();
        let mut needed =
            needed.filter_map(|it| Some((format!("{}@{}", it.name, it.marketplace?), it.name)));
        let Some((_, other)) =
            needed.find(|(id, _)| installs.contains_key(id) && is_taken_over(id))
        else {
            return Ok(());
        };
        let name = &ours.name;
        let message = format!(
            "without its own copy of `{other}`, Claude Code would turn off `{name}`, so that was not given back"
        );
        Err(Error::invalid(message).with_hint(format!(
            "give back `{other}` first: {PROGRAM} rollback {other}, then {PROGRAM} rollback {name}"
        )))
    }

    /// Gives a plugin another id. The settings are written last, because they say whether this has been done.
    fn rename(&self, from: &str, to: &str) -> Result<bool> {
        let name_of = |id: &str| {
            id.replace(
                |letter: char| !letter.is_ascii_alphanumeric() && letter != '_',
                "-",
            )
        };
        let [old, new] = [from, to].map(|id| self.plugins.join("data").join(name_of(id)));
        if old.is_dir() && !old.is_symlink() {
            if new.is_symlink() {
                durable::remove(&new)?;
            }
            if !new.exists() || durable::remove_if_empty(&new) {
                durable::rename(&old, &new)?;
            }
        }
        // The data may hold its own old path, as a Python environment does.
        if to == in_skills(to) && new.is_dir() && old.symlink_metadata().is_err() {
            durable::create_link(name_of(to).as_bytes(), &old)?;
        }
        SettingsFile::edit(self.store, &self.user_settings, |settings| {
            settings.rename(&["pluginConfigs", from], to)?;
            settings.rename(&[SWITCHES, from], to)
        })
    }
}
