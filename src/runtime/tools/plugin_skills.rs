//! Whether a tool loads the skills inside a plugin. Each gets the checks of a lone skill.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::ToolRuntime;
use super::row::PluginSkillRule;
use super::skills::{DEEPEST, skills_at};
use crate::bundle::{PluginManifest, items_of, plugin};
use crate::error::Result;
use crate::store::Homes;

const USUAL_FOLDER: &str = "skills";

impl ToolRuntime<'_> {
    /// Why the tool passes over a skill of the plugin that it finds at `root`, if it does.
    pub(super) fn plugin_skills_obstacle(&self, root: &Path) -> Result<Option<String>> {
        let rule = self.tool.plugins.as_ref().map(|it| it.skills);
        if rule == Some(PluginSkillRule::Exempt) {
            return Ok(None);
        }
        let is_pooled = rule == Some(PluginSkillRule::Pooled);
        let mut manifest = self.plugin_manifest(root)?;
        if is_pooled && manifest.has_only_labels() {
            // The one that we add cannot say where the skills are.
            let mut others = plugin::TRAITS.manifests.to_vec();
            others.retain(|name| self.loading().is_none_or(|it| it.added_manifest != *name));
            manifest =
                PluginManifest::read(root, &others, &self.store.config.limits)?.unwrap_or(manifest);
        }
        let prefix = match (rule, manifest.text("name")) {
            (Some(PluginSkillRule::Prefixed), Some(name)) => format!("{name}:"),
            _ => String::new(),
        };
        let settings = self.skill_settings()?;
        let skills = self.published_skills(root, &manifest);
        Ok(skills.iter().find_map(|skill| {
            let path = skill.strip_prefix(root).ok()?;
            let rival = |name: &str| is_pooled.then(|| self.pooled_namesake(name, skill))?;
            let why = if is_pooled && !(path.starts_with(USUAL_FOLDER) && path.iter().count() <= 2)
            {
                format!("it looks for skills only directly in {USUAL_FOLDER}/")
            } else {
                self.check_skill(skill, &prefix, &settings, rival)?
            };
            Some(format!("{}: {why}", path.display()))
        }))
    }

    /// The skills at the paths that the manifest gives, or else those in the usual folder, in order.
    fn published_skills(&self, root: &Path, manifest: &PluginManifest) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(
            items_of(&manifest.0["skills"])
                .iter()
                .filter_map(Value::as_str),
        );
        paths.retain(|it| !it.starts_with('/') && !it.split('/').any(|step| step == ".."));
        if paths.is_empty() {
            paths.push(USUAL_FOLDER);
        }
        let depth = if self.tool.skills.searches_below {
            DEEPEST
        } else {
            1
        };
        let folders = paths
            .iter()
            .map(|it| PathBuf::from_iter(root.join(it).components()));
        let mut skills = Vec::from_iter(folders.flat_map(|it| skills_at(&it, depth)));
        skills.sort();
        skills
    }

    /// Another skill called `name` in any plugin that is on.
    fn pooled_namesake(&self, name: &str, skill: &Path) -> Option<PathBuf> {
        let folder = self.plugin_folder()?;
        let search = |root: &Path| self.with_names(skills_at(&root.join(USUAL_FOLDER), 1));
        let is_on = |other: &Path| {
            let root = other.ancestors().find(|it| it.parent() == Some(&folder))?;
            let off = self.extension_turned_off(&self.name_of_plugin(root)?, &folder);
            Some(off.ok()?.is_none())
        };
        let others = self
            .store
            .names_in_tools
            .called(name, &folder, "skills of plugins", search);
        others
            .into_iter()
            .find(|it| Homes::resolved(it) != Homes::resolved(skill) && is_on(it) == Some(true))
    }
}
