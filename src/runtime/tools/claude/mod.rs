//! Claude Code's plugins, and which of them it loads.
//!
//! It knows a plugin as `NAME@MARKET`, and one in a skills folder as `NAME@skills-dir`. The first shuts the second
//! out for as long as `enabledPlugins` has its key, even with the value `false`. Its updates never add that key.

mod dependencies;
mod take_over;

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

pub use take_over::is_taken_over;

use super::rows::CLAUDE_SETTINGS;
use super::{TOOLS, Tool, ToolRuntime};
use crate::bundle::{PluginDependency, PluginManifest, items_of, plugin};
use crate::error::Result;
use crate::runtime::SettingsFile;
use crate::runtime::paths::{entries, folder_in_variable};
use crate::store::{Homes, Store};

pub static CLAUDE: &Tool = &TOOLS[0];

/// What stands for the marketplace in the id of a plugin in a skills folder.
const IN_SKILLS: &str = "skills-dir";
const SWITCHES: &str = "enabledPlugins";

/// Claude Code's folders and settings.
pub struct ClaudeCode<'a> {
    store: &'a Store,
    plugins: PathBuf,
    user_settings: PathBuf,
}

/// A plugin that Claude Code knows of.
pub struct ClaudePlugin {
    pub name: String,
    marketplace: String,
    folder: PathBuf,
    pub manifest: PluginManifest,
    version: Option<String>,
    is_for_user: bool,
    /// Whether it is turned on. `None` for one in the cache that no settings here name.
    pub is_on: Option<bool>,
}

impl ClaudePlugin {
    fn id(&self) -> String {
        format!("{}@{}", self.name, self.marketplace)
    }

    /// Whether Claude Code takes it for `dependency`, whatever its version.
    pub fn serves_as(&self, dependency: &PluginDependency) -> bool {
        self.name == dependency.name
            && dependency
                .marketplace
                .iter()
                .all(|it| *it == self.marketplace)
    }
}

/// The folder with Claude Code's cache of plugins, its records of them and their data.
pub fn claude_plugins_folder() -> Result<PathBuf> {
    let usual = || Ok(CLAUDE.config_folder()?.join("plugins"));
    folder_in_variable("CLAUDE_CODE_PLUGIN_CACHE_DIR").map_or_else(usual, Ok)
}

fn how_to_turn_on(id: &str) -> String {
    format!("it is turned off; to turn it on: claude plugin enable {id}")
}

/// The id that a plugin, given by its name or any id, has in a skills folder.
fn in_skills(id: &str) -> String {
    format!("{}@{IN_SKILLS}", id.split('@').next().unwrap_or(id))
}

impl<'a> ClaudeCode<'a> {
    pub fn new(store: &'a Store) -> Result<ClaudeCode<'a>> {
        Ok(ClaudeCode {
            store,
            plugins: claude_plugins_folder()?,
            user_settings: CLAUDE.config_folder()?.join("settings.json"),
        })
    }

    pub(super) fn cache(&self) -> PathBuf {
        self.plugins.join("cache")
    }

    fn read_map(&self, file: &Path, key: &str) -> Result<Map<String, Value>> {
        match SettingsFile::read(file, &self.store.config.limits)?.get(&[key])? {
            Value::Object(map) => Ok(map),
            _ => Ok(Map::new()),
        }
    }

    /// Whether each plugin is on, by its id.
    fn switches(&self) -> Result<Map<String, Value>> {
        self.switches_in(self.store.homes.project())
    }

    fn switches_in(&self, project: Option<&Path>) -> Result<Map<String, Value>> {
        let mut switches = Map::new();
        for file in CLAUDE.locate_all(CLAUDE_SETTINGS, project) {
            switches.extend(self.read_map(&file, SWITCHES)?);
        }
        Ok(switches)
    }

    fn installs(&self) -> Result<Map<String, Value>> {
        self.read_map(&self.plugins.join("installed_plugins.json"), "plugins")
    }

    /// The plugins in its skills folders and in its cache, less those there that we have taken over.
    pub fn plugins(&self) -> Result<Vec<ClaudePlugin>> {
        self.plugins_called(None)
    }

    /// Those of [`Self::plugins`] that have this name, if one is given. No other manifest is then read again.
    fn plugins_called(&self, only: Option<&str>) -> Result<Vec<ClaudePlugin>> {
        let switches = self.switches()?;
        let switch = |id: &str| switches.get(id).map(|it| *it != false);
        let manifest_in = |folder: &Path| {
            PluginManifest::read(folder, &[plugin::MANIFEST], &self.store.config.limits).ok()?
        };
        let mut all = Vec::new();
        let folders = CLAUDE.skill_folders(self.store.homes.project());
        let runtime = ToolRuntime::new(CLAUDE, self.store, None)?;
        let roots_in = |folder: &PathBuf| match only {
            Some(name) => runtime.plugins_called(name, folder),
            None => entries(folder).collect(),
        };
        for folder in folders.iter().flat_map(roots_in) {
            if let Some(manifest) = manifest_in(&folder)
                && let Some(name) = manifest.text("name")
            {
                all.push(ClaudePlugin {
                    name: name.to_owned(),
                    marketplace: IN_SKILLS.to_owned(),
                    folder,
                    version: manifest.text("version").map(str::to_owned),
                    is_for_user: true,
                    is_on: switch(&in_skills(name)).or(Some(!manifest.is_opt_in())),
                    manifest,
                });
            }
        }
        for (id, installs) in &self.installs()? {
            let (name, marketplace) = id.rsplit_once('@').unwrap_or((id, ""));
            if only.is_some_and(|it| it != name)
                || (switch(id).is_none() && all.iter().any(|it| it.id() == in_skills(id)))
            {
                continue;
            }
            for install in items_of(installs) {
                let folder = PathBuf::from(install["installPath"].as_str().unwrap_or_default());
                let manifest = manifest_in(&folder).unwrap_or_default();
                let version = install["resolvedVersion"]
                    .as_str()
                    .or(manifest.text("version"));
                all.push(ClaudePlugin {
                    name: name.to_owned(),
                    marketplace: marketplace.to_owned(),
                    version: version.map(str::to_owned),
                    is_for_user: install["scope"].as_str().is_none_or(|it| it == "user"),
                    is_on: switch(id),
                    folder,
                    manifest,
                });
            }
        }
        Ok(all)
    }

    /// The id of a marketplace's plugin that shuts out one called `name` in a skills folder.
    pub(super) fn rival(&self, name: &str) -> Result<Option<String>> {
        let switches = self.switches()?;
        let is_rival = |id: &&String| id.split('@').next() == Some(name) && **id != in_skills(id);
        for id in switches.keys().filter(is_rival) {
            if self.installs()?.contains_key(id) {
                return Ok(Some(id.clone()));
            }
        }
        Ok(None)
    }

    /// Why it does not run the plugin in a skills folder that has this manifest, if it does not.
    pub(super) fn obstacle(&self, name: &str, manifest: &PluginManifest) -> Result<Option<String>> {
        if let Some(id) = self.rival(name)? {
            return Ok(Some(format!(
                "it prefers its own copy; to remove that: claude plugin uninstall {id}"
            )));
        }
        let id = in_skills(name);
        if self
            .switches()?
            .get(&id)
            .map_or(manifest.is_opt_in(), |it| *it == false)
        {
            return Ok(Some(how_to_turn_on(&id)));
        }
        self.unmet_dependency(&id, manifest)
    }

    /// Why it does not run the plugin `id` at `folder` in its cache, if it does not.
    pub(super) fn cached_obstacle(
        &self,
        id: &str,
        folder: &Path,
        manifest: &PluginManifest,
    ) -> Result<Option<String>> {
        let is_on = |switches: Map<String, Value>| switches.get(id).is_some_and(|it| *it != false);
        let switches = self.switches()?;
        if switches.is_empty() && !self.user_settings.exists() {
            // A cache that came here without any settings is not judged.
            return Ok(None);
        }
        if is_on(switches) {
            return self.unmet_dependency(id, manifest);
        }
        // Other settings may turn it on: those of a project that has this copy, or an administrator's.
        for install in items_of(&self.installs()?.remove(id).unwrap_or_default()) {
            let path = |key: &str| install[key].as_str().map(Path::new);
            if path("installPath").map(Homes::resolved) == Some(Homes::resolved(folder))
                && (install["scope"] == "managed" || is_on(self.switches_in(path("projectPath"))?))
            {
                return Ok(None);
            }
        }
        Ok(Some(how_to_turn_on(id)))
    }
}
