//! Whether a tool loads a skill that is in its folder: it may be malformed, turned off or shadowed.

use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde_json::Value;

use super::ToolRuntime;
use super::plugins::{shadowed_by, turned_off_in};
use super::row::{FrontMatterFault, NamesakeRule, SwitchShape};
use crate::bundle::{SKILL_MANIFEST, read_if_file};
use crate::document::{DecodedText, split_front_matter};
use crate::error::Result;
use crate::limits::Limits;
use crate::process::locked;
use crate::runtime::{SettingsFile, paths};
use crate::store::Homes;

/// The front matter of a SKILL.md. It is read line by line, since most tools take one that is not valid YAML.
pub(super) struct SkillHeader(String);

impl SkillHeader {
    /// Returns `None` if the folder has no SKILL.md that can be read.
    pub fn read(folder: &Path, limits: &Limits) -> Option<SkillHeader> {
        let bytes = read_if_file(&folder.join(SKILL_MANIFEST), limits.parsed_bytes).ok()??;
        SkillHeader::of(&bytes)
    }

    pub fn of(manifest: &[u8]) -> Option<SkillHeader> {
        let text = DecodedText::decode(manifest)?;
        Some(SkillHeader(split_front_matter(&text.body).0.to_owned()))
    }

    fn field(&self, key: &str) -> Option<&str> {
        self.0.lines().find_map(|line| {
            let (written, value) = line.split_once(':')?;
            let value = value.split(" #").next()?;
            let [written, value] =
                [written, value].map(|it| it.trim_end().trim_matches(['"', '\'']));
            (written == key).then(|| value.trim_start_matches([' ', '\t', '"', '\'']))
        })
    }

    pub fn name(&self) -> Option<&str> {
        self.field("name").filter(|name| !name.is_empty())
    }

    /// The first of `faults` that the front matter has, in words.
    pub fn first_fault(&self, faults: &[FrontMatterFault]) -> Option<&'static str> {
        faults.iter().find_map(|it| self.describe(*it))
    }

    /// The fault in words, if the front matter has it.
    fn describe(&self, fault: FrontMatterFault) -> Option<&'static str> {
        match fault {
            FrontMatterFault::NoName => self.name().is_none().then_some("has no `name`"),
            FrontMatterFault::NoDescription => {
                let is_missing = self.field("description").is_none();
                is_missing.then_some("has no `description`")
            }
            FrontMatterFault::Invalid => {
                // Our own parser takes more than YAML does.
                let fields = self.0.trim_end().trim_end_matches('-');
                let parsed = serde_yaml::from_str::<IgnoredAny>(fields);
                (fields.is_empty() || parsed.is_err())
                    .then_some("has no front matter in valid YAML")
            }
        }
    }
}

impl ToolRuntime<'_> {
    /// Why the tool does not run the skill that it finds at `entry`, if it does not.
    pub(super) fn skill_obstacle(&self, entry: &Path) -> Result<Option<String>> {
        let (skills, limits) = (&self.tool.skills, &self.store.config.limits);
        let Some(header) = SkillHeader::read(entry, limits) else {
            return Ok(Some(format!("{} has no {SKILL_MANIFEST}", entry.display())));
        };
        if let Some(fault) = header.first_fault(skills.skips) {
            return Ok(Some(format!("its {SKILL_MANIFEST} {fault}")));
        }
        let folder_name = entry.file_name().unwrap_or_default().to_string_lossy();
        let name = match skills.namesakes {
            NamesakeRule::FirstByFolder => &folder_name,
            _ => header.name().unwrap_or(&folder_name),
        };
        if let Some(file) = self.switch_that_is_off(name, entry)? {
            return Ok(Some(turned_off_in(&file)));
        }
        Ok(self
            .namesake(name, entry)
            .map(|other| shadowed_by(&other, name)))
    }

    /// Another skill called `name` that the tool may load in place of the one at `entry`.
    fn namesake(&self, name: &str, entry: &Path) -> Option<PathBuf> {
        let rule = self.tool.skills.namesakes;
        let is_other = |path: &PathBuf| {
            path.join(SKILL_MANIFEST).is_file() && Homes::resolved(path) != Homes::resolved(entry)
        };
        for folder in self.skill_folders() {
            let other = match rule {
                NamesakeRule::Both => None,
                NamesakeRule::FirstByFolder => Some(folder.join(name)).filter(is_other),
                _ => self.skills_called(name, &folder).into_iter().find(is_other),
            };
            if other.is_some()
                || (rule != NamesakeRule::AnyByName && entry.parent() == Some(&folder))
            {
                return other;
            }
        }
        None
    }

    /// The skills directly in `folder` whose front matter has this name.
    pub(super) fn skills_called(&self, name: &str, folder: &Path) -> Vec<PathBuf> {
        self.entries_called(name, folder, SKILL_MANIFEST, |skill| {
            Some(
                SkillHeader::read(skill, &self.store.config.limits)?
                    .name()?
                    .to_owned(),
            )
        })
    }

    /// The entries of `folder` that are called `name`. `name_in` reads an entry's `manifest`, and its answer is kept for the run.
    pub(super) fn entries_called(
        &self,
        name: &str,
        folder: &Path,
        manifest: &str,
        name_in: impl Fn(&Path) -> Option<String>,
    ) -> Vec<PathBuf> {
        let mut found = Vec::from_iter(paths::visible_entries(folder));
        let mut known = locked(&self.store.manifest_names);
        found.retain(|path| match known.entry(path.join(manifest)) {
            Entry::Occupied(known) => known.get() == name,
            Entry::Vacant(unknown) => name_in(path).is_some_and(|it| unknown.insert(it) == name),
        });
        found.sort();
        found
    }

    /// The most particular settings file that names the skill, if that file turns it off.
    fn switch_that_is_off(&self, name: &str, entry: &Path) -> Result<Option<PathBuf>> {
        let Some(switch) = &self.tool.skills.switch else {
            return Ok(None);
        };
        let is_this = |item: &&Value| {
            let path = item["path"]
                .as_str()
                .map(|it| Homes::resolved(Path::new(it)));
            let ours = [entry, &entry.join(SKILL_MANIFEST)].map(Homes::resolved);
            item["name"] == name || path.is_some_and(|path| ours.contains(&path))
        };
        for file in self.locate_all(switch.files).into_iter().rev() {
            let setting = SettingsFile::read(&file, &self.store.config.limits)?.get(switch.keys)?;
            let mut items = setting.as_array().into_iter().flatten();
            let is_off = match switch.shape {
                SwitchShape::ListOfNames => items.any(|it| it == name).then_some(true),
                SwitchShape::MapByName => setting
                    .get(name)
                    .map(|it| it == "off" || it["enabled"] == false),
                SwitchShape::ListOfEntries => items.rfind(is_this).map(|it| it["enabled"] == false),
            };
            if let Some(is_off) = is_off {
                return Ok(is_off.then_some(file));
            }
        }
        Ok(None)
    }
}
