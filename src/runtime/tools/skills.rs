//! Whether a tool loads a skill that is in its folder: it may be malformed, turned off or shadowed.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::ToolRuntime;
use super::plugins::{shadowed_by, turned_off_in};
use super::row::{NamesakeRule, SwitchShape};
use super::skill_header::SkillHeader;
use crate::bundle::SKILL_MANIFEST;
use crate::error::Result;
use crate::runtime::{SettingsFile, paths};
use crate::store::Homes;

/// How many folders deep a search goes. Links are followed, and may form a loop.
pub(super) const DEEPEST: usize = 6;

/// Each of a tool's settings files with what it says on skills, the most particular first.
pub(super) type SkillSettings = Vec<(PathBuf, Value)>;

/// The skill at `path`, or else those up to `depth` folders below it.
pub(super) fn skills_at(path: &Path, depth: usize) -> Vec<PathBuf> {
    if path.join(SKILL_MANIFEST).is_file() {
        return vec![path.to_owned()];
    }
    if depth == 0 || path.ends_with("node_modules") {
        return Vec::new();
    }
    let below = paths::visible_entries(path);
    below.flat_map(|it| skills_at(&it, depth - 1)).collect()
}

impl ToolRuntime<'_> {
    /// Why the tool does not run the lone skill that it finds at `entry`, if it does not.
    pub(super) fn skill_obstacle(&self, entry: &Path) -> Result<Option<String>> {
        Ok(self.check_skill(entry, "", &self.skill_settings()?, |_| None))
    }

    /// Why the tool does not run the skill at `entry`, before whose name it puts `prefix`.
    ///
    /// `rival` finds a skill of a given name outside the skills folders.
    pub(super) fn check_skill(
        &self,
        entry: &Path,
        prefix: &str,
        settings: &SkillSettings,
        rival: impl Fn(&str) -> Option<PathBuf>,
    ) -> Option<String> {
        let (skills, limits) = (&self.tool.skills, &self.store.config.limits);
        let Some(header) = SkillHeader::read(entry, limits) else {
            return Some(format!("{} has no {SKILL_MANIFEST}", entry.display()));
        };
        if let Some(fault) = header.first_fault(skills.skips) {
            return Some(format!("its {SKILL_MANIFEST} {fault}"));
        }
        let folder_name = entry.file_name().unwrap_or_default().to_string_lossy();
        let name = match skills.namesakes {
            NamesakeRule::FirstByFolder => &folder_name,
            _ => header.name().unwrap_or(&folder_name),
        };
        if let Some(file) = self.switch_that_is_off(&format!("{prefix}{name}"), entry, settings) {
            return Some(turned_off_in(file));
        }
        let other = self.namesake(name, entry).or_else(|| rival(name))?;
        Some(shadowed_by(&other, name))
    }

    /// Another skill called `name` that the tool may load in place of the one at `entry`.
    fn namesake(&self, name: &str, entry: &Path) -> Option<PathBuf> {
        let rule = self.tool.skills.namesakes;
        let is_other = |path: &PathBuf| {
            path.join(SKILL_MANIFEST).is_file() && Homes::resolved(path) != Homes::resolved(entry)
        };
        for folder in self.skill_folders() {
            let is_here = entry.starts_with(&folder);
            let mut others = match rule {
                NamesakeRule::Both => return None,
                NamesakeRule::FirstByFolder => vec![folder.join(name)],
                _ => self.skills_called(name, &folder),
            };
            if is_here && rule == NamesakeRule::FirstByNameAndPath {
                others.retain(|it| it.as_path() < entry);
            }
            let other = others.into_iter().find(is_other);
            if other.is_some() || (is_here && rule != NamesakeRule::AnyByName) {
                return other;
            }
        }
        None
    }

    /// The skills that the tool finds in `folder`, and whose front matter has this name.
    pub(super) fn skills_called(&self, name: &str, folder: &Path) -> Vec<PathBuf> {
        let (sort, depth) = match self.tool.skills.searches_below {
            true => ("skills at any depth", DEEPEST),
            false => ("skills", 0),
        };
        let search = |entry: &Path| self.with_names(skills_at(entry, depth));
        self.store.names_in_tools.called(name, folder, sort, search)
    }

    /// Each of `skills` that has a name in its front matter, with that name.
    pub(super) fn with_names(&self, skills: Vec<PathBuf>) -> Vec<(String, PathBuf)> {
        let named = skills.into_iter().filter_map(|skill| {
            let header = SkillHeader::read(&skill, &self.store.config.limits)?;
            Some((header.name()?.to_owned(), skill))
        });
        named.collect()
    }

    pub(super) fn skill_settings(&self) -> Result<SkillSettings> {
        let Some(switch) = &self.tool.skills.switch else {
            return Ok(Vec::new());
        };
        let read = |file: PathBuf| {
            let setting = SettingsFile::read(&file, &self.store.config.limits)?.get(switch.keys)?;
            Ok((file, setting))
        };
        self.locate_all(switch.files)
            .into_iter()
            .rev()
            .map(read)
            .collect()
    }

    /// The most particular settings file that names the skill, if that file turns it off.
    fn switch_that_is_off<'s>(
        &self,
        name: &str,
        entry: &Path,
        settings: &'s SkillSettings,
    ) -> Option<&'s Path> {
        let shape = &self.tool.skills.switch.as_ref()?.shape;
        let is_this = |item: &&Value| {
            let path = item["path"]
                .as_str()
                .map(|it| Homes::resolved(Path::new(it)));
            let ours = [entry, &entry.join(SKILL_MANIFEST)].map(Homes::resolved);
            item["name"] == name || path.is_some_and(|path| ours.contains(&path))
        };
        let (file, is_off) = settings.iter().find_map(|(file, setting)| {
            let mut items = setting.as_array().into_iter().flatten();
            let is_off = match shape {
                SwitchShape::ListOfNames => items.any(|it| it == name).then_some(true),
                SwitchShape::ListOfNamesInAnyCase => items
                    .filter_map(Value::as_str)
                    .any(|it| it.to_lowercase() == name.to_lowercase())
                    .then_some(true),
                SwitchShape::Permissions => permission(setting, name).map(|it| it == "deny"),
                SwitchShape::MapByName => setting
                    .get(name)
                    .map(|it| it == "off" || it["enabled"] == false),
                SwitchShape::ListOfEntries => items.rfind(is_this).map(|it| it["enabled"] == false),
            };
            Some((file, is_off?))
        })?;
        is_off.then_some(file)
    }
}

/// What a setting of the shape [`SwitchShape::Permissions`] says of `name`.
fn permission<'s>(setting: &'s Value, name: &str) -> Option<&'s str> {
    let Some(rules) = setting.as_object() else {
        return setting.as_str();
    };
    let fits = |pattern: &str| match pattern.contains(['*', '?']) {
        true => globset::Glob::new(pattern).is_ok_and(|it| it.compile_matcher().is_match(name)),
        false => pattern == name,
    };
    rules.iter().rfind(|(pattern, _)| fits(pattern))?.1.as_str()
}
