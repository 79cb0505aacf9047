//! What a marketplace's entry says of its plugin, which stands in for a manifest that the plugin lacks.

use serde_json::{Map, Value};

use super::entry_parts::{self, is_carried};
use crate::bundle::plugin::{PART_FIELDS, PROGRAM_FIELDS};
use crate::bundle::{BundleKind, items_of};
use crate::error::Result;
use crate::limits::Limits;
use crate::source::join_inside;
use crate::tree::Listing;

/// The fields of an entry that say nothing of the plugin itself.
const MARKETPLACE_FIELDS: [&str; 4] = ["source", "strict", "category", "tags"];

/// A plugin as its entry describes it.
#[derive(Clone, Debug)]
pub struct PluginDefinition {
    fields: Map<String, Value>,
    /// With `"strict": false`, the entry has the last word on the plugin's parts.
    is_strict: bool,
    /// The plugin's folder is the marketplace's own, which other entries may share.
    shares_folder: bool,
}

impl PluginDefinition {
    /// `path` is the plugin's folder, if that is in the marketplace's own repository.
    pub(super) fn of(entry: &Map<String, Value>, path: Option<&str>) -> PluginDefinition {
        let mut fields = entry.clone();
        fields.retain(|key, _| !MARKETPLACE_FIELDS.contains(&key.as_str()));
        PluginDefinition {
            fields,
            is_strict: entry.get("strict") != Some(&Value::Bool(false)),
            shares_folder: path.is_some_and(str::is_empty),
        }
    }

    /// A plugin that has only a name.
    pub fn named(name: &str) -> PluginDefinition {
        let fields = Map::from_iter([("name".to_owned(), name.into())]);
        PluginDefinition::of(&fields, None)
    }

    /// Each definition from which this `plugin.json` may have been made.
    pub fn behind(manifest: &[u8]) -> Vec<PluginDefinition> {
        let Ok(Value::Object(fields)) = serde_json::from_slice(manifest) else {
            return Vec::new();
        };
        let forms = [(false, false), (false, true), (true, false)];
        let definitions = forms.map(|(is_strict, shares_folder)| PluginDefinition {
            fields: fields.clone(),
            is_strict,
            shares_folder,
        });
        definitions.into()
    }

    /// The `plugin.json` that a plugin with these files gets, unless it stays as it is. `own` is the one that it has.
    ///
    /// A tool that loads a plugin from a folder does not read its marketplace, so the manifest must say it all.
    pub fn manifest_for(
        &self,
        files: &Listing,
        own: Option<Vec<u8>>,
        limits: &Limits,
    ) -> Result<Option<String>> {
        let has_manifest_of = |kind: BundleKind| {
            kind.traits()
                .manifests
                .iter()
                .any(|it| files.get(it).is_some())
        };
        let adds = self.fields.keys().any(|field| is_carried(field));
        Ok(match own {
            // A folder that has been emptied is half deployed, and must not pass for a plugin with no parts.
            _ if files.files().is_empty() => None,
            _ if self.selection().is_some() || self.replaces_manifest() => Some(self.manifest()),
            Some(own) if adds => entry_parts::add(&self.fields, own, files, limits)?,
            Some(_) => None,
            None if has_manifest_of(BundleKind::Skill) => None,
            None => (adds || !has_manifest_of(BundleKind::Plugin)).then(|| self.manifest()),
        })
    }

    /// Whether the entry is the manifest even if the plugin's folder has one.
    fn replaces_manifest(&self) -> bool {
        !self.is_strict
            && PART_FIELDS
                .iter()
                .any(|field| self.fields.contains_key(*field))
    }

    /// The entry as a `plugin.json`.
    pub fn manifest(&self) -> String {
        format!("{:#}\n", Value::Object(self.fields.clone()))
    }

    /// The folders that its `skills` names.
    pub(super) fn skill_paths(&self) -> Vec<String> {
        let written = self.fields.get("skills").map_or(&[][..], items_of);
        let paths = written.iter().filter_map(Value::as_str);
        paths.filter_map(|path| join_inside("", path)).collect()
    }

    /// Whether it names servers or hooks.
    pub(super) fn has_programs(&self) -> bool {
        let named = PROGRAM_FIELDS.iter().filter_map(|it| self.fields.get(*it));
        let mut items = named.flat_map(items_of);
        items.any(|it| it.is_string() || it.as_object().is_some_and(|it| !it.is_empty()))
    }

    /// The parts that it names, as one text.
    pub(super) fn parts(&self) -> String {
        format!("{:?}", PART_FIELDS.map(|field| self.fields.get(field)))
    }

    /// The paths that make up the plugin, if it is only some of the skills of a shared folder.
    ///
    /// A runtime loads every skill in a plugin's folder, so the others must be left out. Hooks and
    /// servers may need any file, so a plugin that names those gets them all.
    pub fn selection(&self) -> Option<Vec<String>> {
        let has_other_parts = PART_FIELDS
            .iter()
            .any(|field| *field != "skills" && self.fields.contains_key(*field));
        if !self.shares_folder || has_other_parts {
            return None;
        }
        let paths = self.skill_paths();
        if paths.is_empty() || paths.iter().any(String::is_empty) {
            return None;
        }
        Some(paths)
    }
}
