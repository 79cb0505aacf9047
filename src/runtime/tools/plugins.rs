//! Where a plugin goes for a tool, and whether the tool then loads it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::claude::ClaudeCode;
use super::row::{PluginForm, PluginLoading, Tool};
use super::{OUR_MARKETPLACE, TOOLS, ToolRuntime};
use crate::bundle::{
    BundleKind, PluginManifest, PluginPart, SKILL_MANIFEST, items_of, plugin, read_if_file,
};
use crate::config::RuntimeName;
use crate::error::{Error, Result};
use crate::runtime::{CopyRank, FilesToPlace, RuntimeSlot, SettingsFile};
use crate::store::{Homes, Record, Store};
use crate::tree::Listing;
use crate::wording::{listed, shell_word};

/// Codex takes this folder of a plugin before any that is named for a version.
const CODEX_VERSION: &str = "local";

/// The files that say what a plugin starts, and the words that show that it installs its own npm packages.
const STARTING_FILES: [&str; 2] = ["hooks/hooks.json", ".mcp.json"];
const INSTALLING_WORDS: [&str; 3] = ["npm install", "npm ci", "bun install"];

pub(super) fn manifest_fault_for_claude(manifest: &PluginManifest) -> Option<String> {
    const ENDINGS: [(&str, &str); 7] = [
        ("skills", ""),
        ("commands", ""),
        ("agents", ".md"),
        ("hooks", ".json"),
        ("mcpServers", ""),
        ("lspServers", ""),
        ("outputStyles", ""),
    ];
    if manifest.text("name").is_some_and(|it| it.contains(' ')) {
        return Some("`name` may hold no space".to_owned());
    }
    ENDINGS.iter().find_map(|&(field, ending)| {
        let is_sound = |path: &str| match field {
            "skills" if path == "." => true,
            "mcpServers" if path.contains("://") => true,
            _ => path.starts_with("./") && path.ends_with(ending),
        };
        let mut paths = items_of(&manifest.0[field])
            .iter()
            .filter_map(Value::as_str);
        let path = paths.find(|it| !is_sound(it))?;
        Some(format!(
            "`{field}` has \"{path}\", and must have paths like \"./NAME{ending}\""
        ))
    })
}

pub(super) fn manifest_fault_for_gemini(manifest: &PluginManifest) -> Option<String> {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || it == '-';
    (!manifest.text("name")?.chars().all(is_allowed))
        .then(|| "`name` may hold only letters, digits and `-`".to_owned())
}

impl PluginLoading {
    /// Says so if the tool refuses the whole plugin for this manifest.
    pub fn refusal(&self, manifest: &PluginManifest) -> Option<String> {
        (self.manifest_fault)(manifest).map(|fault| format!("it refuses the manifest: {fault}"))
    }
}

impl Tool {
    /// How it loads a whole plugin, if it does. Only Claude Code loads one in a project, or one that has a SKILL.md at its top.
    fn plugin_loading(&self, store: &Store, has_skill_manifest: bool) -> Option<&PluginLoading> {
        let is_whole = store.homes.project().is_none() && !has_skill_manifest;
        self.plugins
            .as_ref()
            .filter(|it| is_whole || it.form == PluginForm::AmongSkills)
    }
}

/// Whether each tool among these runtimes loads a whole plugin.
pub fn all_load_plugins(store: &Store, runtimes: &[RuntimeName]) -> bool {
    let mut tools = runtimes.iter().filter_map(|it| Tool::named(it.as_str()));
    tools.all(|tool| tool.plugin_loading(store, false).is_some())
}

/// The manifests that a plugin with these files lacks for its runtimes.
pub fn lacking_manifests(
    store: &Store,
    runtimes: &[RuntimeName],
    files: &Listing,
) -> Vec<&'static str> {
    let tools = runtimes
        .iter()
        .filter_map(|name| Tool::named(name.as_str()));
    let loadings = tools.filter_map(|tool| tool.plugin_loading(store, files.has(SKILL_MANIFEST)));
    let lacking = loadings.filter(|it| !it.manifests().iter().any(|name| files.has(name)));
    lacking.map(|it| it.added_manifest).collect()
}

/// The tool whose own plugin manager has installed `directory`, and so loads it from there.
pub fn manager_of(store: &Store, directory: &Path) -> Option<&'static Tool> {
    let real = Homes::resolved(directory);
    TOOLS.iter().find(|tool| {
        let folder = match tool.plugins.as_ref().map(|it| it.form) {
            Some(PluginForm::AmongSkills) => ClaudeCode::new(store).map(|it| it.cache()),
            Some(PluginForm::CodexCache) => tool.config_folder().map(|it| it.join("plugins/cache")),
            Some(PluginForm::CopilotMarketplace) => {
                tool.config_folder().map(|it| it.join("installed-plugins"))
            }
            _ => return false,
        };
        folder.is_ok_and(|it| it.is_dir() && real.starts_with(Homes::resolved(&it)))
    })
}

impl ToolRuntime<'_> {
    /// Whether the tool takes these files for a plugin, and not for one skill.
    pub(super) fn is_plugin(&self, kind: BundleKind, files: &Path) -> bool {
        kind == BundleKind::Plugin
            && (!files.join(SKILL_MANIFEST).is_file()
                || self.tool.plugin_loading(self.store, true).is_some())
    }

    pub(super) fn loading(&self) -> Option<&'static PluginLoading> {
        self.tool.plugin_loading(self.store, false)
    }

    /// The folder in which we place whole plugins.
    pub(super) fn plugin_folder(&self) -> Option<PathBuf> {
        match self.loading()? {
            loading if loading.form == PluginForm::AmongSkills => Some(self.skills.clone()),
            loading => self.tool.locate(loading.folder, Path::new("")).ok(),
        }
    }

    /// The name under which the tool finds a whole plugin at `path`, if it does.
    pub(super) fn plugin_name_at(&self, path: &Path) -> Option<String> {
        let named = match self.loading()?.form {
            PluginForm::CodexCache => path.parent()?,
            _ => path,
        };
        let is_inside = Homes::resolved(named.parent()?) == Homes::resolved(&self.plugin_folder()?);
        is_inside.then(|| Some(named.file_name()?.to_str()?.to_owned()))?
    }

    /// The name under which the agent is placed as a whole plugin, if it is.
    pub(super) fn plugin_name_of(&self, record: &Record) -> Option<String> {
        if record.identity().kind != BundleKind::Plugin {
            return None;
        }
        let live = record.live(&self.store.homes);
        let mut entries = record.placement.links.iter().chain([&live]);
        entries.find_map(|it| self.plugin_name_at(it))
    }

    /// The plugin's manifest, by preference the one that the tool reads.
    pub(super) fn plugin_manifest(&self, folder: &Path) -> Result<PluginManifest> {
        let mut names = self
            .loading()
            .map(PluginLoading::manifests)
            .unwrap_or_default();
        names.extend(plugin::TRAITS.manifests);
        Ok(PluginManifest::read(folder, &names, &self.store.config.limits)?.unwrap_or_default())
    }

    /// The place for the whole plugin, and then that for its skills alone. With neither, it is refused.
    pub(super) fn plugin_slots(&self, agent: FilesToPlace<'_>) -> Result<Vec<RuntimeSlot>> {
        let manifest = self.plugin_manifest(agent.files)?;
        let parts = manifest.parts(agent.files);
        let taking = |slot: RuntimeSlot, loaded: &[PluginPart]| {
            let (taken, left): (Vec<_>, Vec<_>) = parts.iter().partition(|it| loaded.contains(it));
            let [taken, left] = [taken, left]
                .map(|parts| Vec::from_iter(parts.iter().map(|it: &&PluginPart| it.name())));
            let caveat = (!left.is_empty()).then(|| {
                format!(
                    "{} gets its {}, but may not load its {}",
                    self.tool.title,
                    listed(&taken),
                    listed(&left)
                )
            });
            (!taken.is_empty()).then_some(RuntimeSlot {
                caveat,
                parts: taken.len(),
                ..slot
            })
        };
        let mut slots = Vec::new();
        if let Some((loading, folder)) = self.loading().zip(self.plugin_folder()) {
            let path = folder.join(agent.slug);
            let slot = match loading.form {
                PluginForm::CodexCache => {
                    RuntimeSlot::new(path.join(CODEX_VERSION), CopyRank::Required)
                }
                PluginForm::RealFolder => RuntimeSlot::new(path, CopyRank::Required),
                _ => RuntimeSlot::new(path, CopyRank::OfOneTool),
            };
            let is_made_for_it = loading
                .own_manifests
                .iter()
                .any(|it| agent.files.join(it).is_file());
            slots.extend(match is_made_for_it || agent.identity.manifest.is_none() {
                true => Some(RuntimeSlot {
                    parts: parts.len(),
                    ..slot
                }),
                false => taking(slot, loading.parts_of_others),
            });
        }
        if self.tool.skills.searches_below {
            slots.extend(taking(self.skill_slot(agent), &[PluginPart::Skills]));
        }
        if !slots.is_empty() {
            return Ok(slots);
        }
        Err(match &parts[..] {
            [] => Error::invalid("the plugin has nothing to load"),
            _ if self.loading().is_some() || self.tool.skills.searches_below => {
                let parts = Vec::from_iter(parts.iter().map(|it| it.name()));
                Error::invalid(format!(
                    "it would load nothing of a plugin with only {}",
                    listed(&parts)
                ))
            }
            _ if self.tool.plugins.is_some() => {
                Error::invalid("it loads no whole plugin from a project")
                    .with_hint("add --global; or --pick installs the skills inside a plugin")
            }
            _ => Error::invalid("it loads skills, and no whole plugin")
                .with_hint("--pick installs the skills inside a plugin"),
        })
    }

    /// Why the tool does not run the plugin that it finds under `name`, if it does not.
    pub(super) fn plugin_obstacle(&self, name: &str, live: &Path) -> Result<Option<String>> {
        let (Some(loading), Some(folder)) = (self.loading(), self.plugin_folder()) else {
            return Ok(None);
        };
        let limits = &self.store.config.limits;
        let Some(manifest) = PluginManifest::read(live, &loading.manifests(), limits)? else {
            return Ok(Some(format!("it has no {}", loading.added_manifest)));
        };
        let called = manifest.text("name").unwrap_or(name);
        let obstacle = match loading.form {
            PluginForm::AmongSkills => {
                let namesake =
                    self.plugin_namesake(called, &folder.join(name), &self.skill_folders());
                namesake.or(ClaudeCode::new(self.store)?.obstacle(called, &manifest)?)
            }
            PluginForm::GeminiExtension => {
                let namesake =
                    self.plugin_namesake(called, &folder.join(name), std::slice::from_ref(&folder));
                namesake.or(self.extension_turned_off(called, &folder)?)
            }
            PluginForm::CodexCache | PluginForm::CopilotMarketplace => {
                let rival = self.rival_plugin(called)?.map(|id| {
                    format!(
                        "it also has {id}, which can run in its place; remove that, or turn it off"
                    )
                });
                rival.or(self.turned_off_plugin(&format!("{name}@{OUR_MARKETPLACE}"))?)
            }
            PluginForm::RealFolder => None,
        };
        let root = match loading.form {
            PluginForm::CodexCache => live.to_owned(),
            _ => folder.join(name),
        };
        Ok(loading
            .refusal(&manifest)
            .or(obstacle)
            .or(self.lacking_packages(live, &manifest)?)
            .or(self.plugin_skills_obstacle(&root)?))
    }

    /// Names another plugin called `name` that comes no later in `folders` than the one at `entry`.
    fn plugin_namesake(&self, name: &str, entry: &Path, folders: &[PathBuf]) -> Option<String> {
        let last = folders.iter().position(|it| entry.parent() == Some(it))?;
        let mut all = folders[..=last]
            .iter()
            .flat_map(|it| self.plugins_called(name, it));
        let other = all.find(|it| Homes::resolved(it) != Homes::resolved(entry))?;
        Some(shadowed_by(&other, name))
    }

    /// The whole plugins in `folder` whose manifest has this name.
    pub(super) fn plugins_called(&self, name: &str, folder: &Path) -> Vec<PathBuf> {
        let sort = self.loading().map_or("", |it| it.added_manifest);
        let search = |root: &Path| {
            Vec::from_iter(
                self.name_of_plugin(root)
                    .map(|name| (name, root.to_owned())),
            )
        };
        self.store.names_in_tools.called(name, folder, sort, search)
    }

    pub(super) fn name_of_plugin(&self, root: &Path) -> Option<String> {
        let file = self.loading()?.added_manifest;
        let manifest = PluginManifest::read(root, &[file], &self.store.config.limits);
        Some(manifest.ok()??.text("name")?.to_owned())
    }

    /// Gemini CLI turns an extension off for a tree of folders, and the last rule that fits counts.
    pub(super) fn extension_turned_off(&self, name: &str, folder: &Path) -> Result<Option<String>> {
        let file = folder.join("extension-enablement.json");
        let rules =
            SettingsFile::read(&file, &self.store.config.limits)?.get(&[name, "overrides"])?;
        let mut rules = rules
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        let last = rules.rfind(|rule| folder.starts_with(rule.trim_matches(['!', '*'])));
        Ok(last
            .filter(|rule| rule.starts_with('!'))
            .map(|_| turned_off_in(&file)))
    }

    /// A plugin manager installs a plugin's npm packages. We run nothing that a bundle names.
    fn lacking_packages(&self, live: &Path, manifest: &PluginManifest) -> Result<Option<String>> {
        let limits = &self.store.config.limits;
        let package = SettingsFile::read(&live.join("package.json"), limits)?.get(&[])?;
        let names = package["dependencies"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name);
        let lacking =
            Vec::from_iter(names.filter(|name| !live.join("node_modules").join(name).exists()));
        if lacking.is_empty() || self.installs_packages(live, manifest, &package["scripts"])? {
            return Ok(None);
        }
        let command = match live.join("package-lock.json").is_file() {
            true => "ci",
            false => "install --no-package-lock",
        };
        let (lacking, folder) = (listed(&lacking), shell_word(&live.to_string_lossy()));
        Ok(Some(format!(
            "it lacks the npm packages {lacking}; to get them: npm {command} --ignore-scripts --prefix {folder}"
        )))
    }

    /// Whether a hook or server of the plugin installs packages, itself or through one of `scripts` that it names.
    fn installs_packages(
        &self,
        live: &Path,
        manifest: &PluginManifest,
        scripts: &Value,
    ) -> Result<bool> {
        let mut started = plugin::PROGRAM_FIELDS
            .map(|it| manifest.0[it].to_string())
            .concat();
        for file in STARTING_FILES {
            let bytes = read_if_file(&live.join(file), self.store.config.limits.parsed_bytes)?;
            started.push_str(&String::from_utf8_lossy(&bytes.unwrap_or_default()));
        }
        let words = started.split(|it: char| it.is_whitespace() || "\"';&".contains(it));
        // `npm start` runs `prestart` first.
        let named = words.flat_map(|word| [&scripts[word], &scripts[format!("pre{word}")]]);
        let mut texts = named.filter_map(Value::as_str).chain([started.as_str()]);
        Ok(texts.any(|text| INSTALLING_WORDS.iter().any(|it| text.contains(it))))
    }
}

pub(super) fn shadowed_by(other: &Path, name: &str) -> String {
    let other = other.display();
    format!("{other} is also called `{name}`, and can run in its place; remove or rename one")
}

pub(super) fn turned_off_in(file: &Path) -> String {
    format!("it is turned off in {}", file.display())
}
