//! Codex and Copilot load a plugin only if their settings name it, as one of a marketplace of ours.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::ToolRuntime;
use super::plugins::turned_off_in;
use super::row::PluginForm;
use crate::bundle::items_of;
use crate::error::Result;
use crate::runtime::{RuntimeState, SettingsFile, links};

/// What the tools call our marketplace.
pub const OUR_MARKETPLACE: &str = "agent-bundles";
const COPILOT_MARKETPLACE: [&str; 2] = ["extraKnownMarketplaces", OUR_MARKETPLACE];

/// What makes a tool load one plugin from our folder.
pub(super) struct PluginRegistration<'r> {
    runtime: &'r ToolRuntime<'r>,
    name: &'r str,
    folder: PathBuf,
    settings: PathBuf,
    /// The keys of the setting that turns it on or off.
    switch: Vec<String>,
    /// Codex loads only from its cache, which it may empty. So the plugin stays in our folder, and the cache gets this link.
    cache_link: Option<PathBuf>,
}

impl ToolRuntime<'_> {
    /// The settings that make the tool load the plugin `name`. `None` if the tool needs only its folder.
    pub(super) fn registration<'r>(&'r self, name: &'r str) -> Option<PluginRegistration<'r>> {
        let (settings, switch) = self.plugin_switch(&format!("{name}@{OUR_MARKETPLACE}"))?;
        let cache_link = (self.loading()?.form == PluginForm::CodexCache)
            .then(|| settings.with_file_name("plugins/cache"))
            .map(|cache| cache.join(OUR_MARKETPLACE).join(name));
        Some(PluginRegistration {
            runtime: self,
            name,
            folder: self.plugin_folder()?,
            settings,
            switch,
            cache_link,
        })
    }

    /// The settings file, and the keys there, by which the plugin `id` is turned on or off.
    fn plugin_switch(&self, id: &str) -> Option<(PathBuf, Vec<String>)> {
        let (file, keys) = match self.tool.plugins.as_ref()?.form {
            PluginForm::CodexCache => ("config.toml", vec!["plugins", id, "enabled"]),
            PluginForm::CopilotMarketplace => ("settings.json", vec!["enabledPlugins", id]),
            _ => return None,
        };
        let file = self.tool.config_folder().ok()?.join(file);
        Some((file, keys.into_iter().map(str::to_owned).collect()))
    }

    pub(super) fn turned_off_plugin(&self, id: &str) -> Result<Option<String>> {
        let Some((file, keys)) = self.plugin_switch(id) else {
            return Ok(None);
        };
        let keys = Vec::from_iter(keys.iter().map(String::as_str));
        let is_off = SettingsFile::read(&file, &self.store.config.limits)?.get(&keys)? == false;
        Ok(is_off.then(|| turned_off_in(&file)))
    }

    /// The id of another marketplace's plugin called `name` that is on.
    ///
    /// Copilot then runs that one's skills, and Codex does not load one that a prompt names, since it has two.
    pub(super) fn rival_plugin(&self, name: &str) -> Result<Option<String>> {
        let Some((file, keys)) = self.plugin_switch(name) else {
            return Ok(None);
        };
        let all = SettingsFile::read(&file, &self.store.config.limits)?.get(&[&keys[0]])?;
        let is_rival = |(id, switch): &(&String, &Value)| {
            let is_namesake = |(it, market)| it == name && market != OUR_MARKETPLACE;
            id.rsplit_once('@').is_some_and(is_namesake)
                && **switch != false
                && switch["enabled"] != false
        };
        let rival = all.as_object().into_iter().flatten().find(is_rival);
        Ok(rival.map(|(id, _)| id.clone()))
    }
}

impl PluginRegistration<'_> {
    pub fn observe(&self, state: &mut RuntimeState) -> Result<()> {
        let mut is_named = !self.read(&self.settings, &self.switch())?.is_null();
        if let Some(link) = &self.cache_link {
            links::observe(
                std::slice::from_ref(link),
                &self.folder.join(self.name),
                state,
            );
        } else {
            is_named &= items_of(&self.read(&self.listing(), &["plugins"])?)
                .contains(&self.entry())
                && self.read(&self.settings, &COPILOT_MARKETPLACE)?["source"] == self.source();
        }
        if !is_named {
            state
                .lacking
                .push(format!("{} does not name it", self.settings.display()));
        }
        Ok(())
    }

    /// Adds what is missing, and says whether anything was. A plugin that the user has turned off stays off.
    pub fn add(&self, is_on: bool) -> Result<bool> {
        let has_changed = match &self.cache_link {
            Some(link) => links::restore(std::slice::from_ref(link), &self.folder.join(self.name))?,
            None => self.edit(&self.listing(), |listing| {
                let mut entries = items_of(&listing.get(&["plugins"])?).to_vec();
                if !entries.contains(&self.entry()) {
                    entries.push(self.entry());
                }
                listing.set(&["name"], &json!(OUR_MARKETPLACE))?;
                listing.set(&["owner"], &json!({"name": OUR_MARKETPLACE}))?;
                listing.set(&["plugins"], &entries.into())
            })?,
        };
        let has_set = self.edit(&self.settings, |settings| {
            if self.cache_link.is_none() {
                settings.set(
                    &[COPILOT_MARKETPLACE[0], OUR_MARKETPLACE, "source"],
                    &self.source(),
                )?;
            }
            match settings.get(&self.switch())? {
                Value::Null => settings.set(&self.switch(), &is_on.into()),
                _ => Ok(()),
            }
        })?;
        Ok(has_changed || has_set)
    }

    pub fn remove(&self) -> Result<()> {
        self.edit(&self.settings, |settings| {
            settings.remove(&self.switch())?;
            let switches = settings.get(&["enabledPlugins"])?;
            let mut ids = switches.as_object().into_iter().flatten();
            match ids.any(|(id, _)| id.rsplit('@').next() == Some(OUR_MARKETPLACE)) {
                true => Ok(()),
                false => settings.remove(&COPILOT_MARKETPLACE),
            }
        })?;
        if let Some(link) = &self.cache_link {
            return links::remove(std::slice::from_ref(link), &self.folder.join(self.name));
        }
        let unlisted = self.edit(&self.listing(), |listing| {
            let mut entries = items_of(&listing.get(&["plugins"])?).to_vec();
            entries.retain(|it| *it != self.entry());
            listing.set(&["plugins"], &entries.into())
        });
        unlisted.map(drop)
    }

    fn switch(&self) -> Vec<&str> {
        self.switch.iter().map(String::as_str).collect()
    }

    /// The marketplace that Copilot reads.
    fn listing(&self) -> PathBuf {
        self.folder.join("marketplace.json")
    }

    fn entry(&self) -> Value {
        json!({"name": self.name, "source": format!("./{}", self.name)})
    }

    fn source(&self) -> Value {
        json!({"source": "directory", "path": self.folder.to_string_lossy()})
    }

    fn read(&self, file: &Path, keys: &[&str]) -> Result<Value> {
        SettingsFile::read(file, &self.runtime.store.config.limits)?.get(keys)
    }

    fn edit(
        &self,
        file: &Path,
        change: impl FnOnce(&mut SettingsFile) -> Result<()>,
    ) -> Result<bool> {
        SettingsFile::edit(self.runtime.store, file, change)
    }
}
