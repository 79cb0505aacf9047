//! What a marketplace's entry says of its plugin, which stands in for a manifest that the plugin lacks.

use serde_json::{Map, Value};

use crate::bundle::plugin::PART_FIELDS;
use crate::source::join_inside;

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
        let definitions = [false, true].map(|shares_folder| PluginDefinition {
            fields: fields.clone(),
            is_strict: false,
            shares_folder,
        });
        definitions.into()
    }

    /// Whether the entry is the manifest even if the plugin's folder has one.
    pub fn replaces_manifest(&self) -> bool {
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
        let written = match self.fields.get("skills") {
            Some(Value::Array(items)) => items.as_slice(),
            one => one.map(std::slice::from_ref).unwrap_or_default(),
        };
        let paths = written.iter().filter_map(Value::as_str);
        paths.filter_map(|path| join_inside("", path)).collect()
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
