//! Adds to a plugin's own manifest what its marketplace's entry adds, as Claude Code does when it reads both.

use serde_json::{Map, Value};

use crate::bundle::plugin::{MANIFEST, PART_FIELDS};
use crate::bundle::{PluginManifest, items_of, part_paths};
use crate::document::DataValue;
use crate::error::Result;
use crate::limits::Limits;
use crate::merge::{Address, AddressStep, MergeOptions, edit};
use crate::tree::Listing;

/// In a manifest these fields replace a usual folder, which in an entry they add to.
const USUAL_FOLDERS: [(&str, &str); 3] = [
    ("commands", "commands"),
    ("agents", "agents"),
    ("outputStyles", "output-styles"),
];

/// Claude Code loads this file anyway, and refuses a manifest that names it.
const USUAL_HOOKS: &str = "./hooks/hooks.json";

/// Whether this field of an entry changes how its plugin runs.
pub(super) fn is_carried(field: &str) -> bool {
    PART_FIELDS.contains(&field) || matches!(field, "dependencies" | "defaultEnabled")
}

/// The manifest with the entry's fields in it, and every other byte as it was. `None` if it has them all.
pub(super) fn add(
    entry: &Map<String, Value>,
    manifest: Vec<u8>,
    files: &Listing,
    limits: &Limits,
) -> Result<Option<String>> {
    let own = PluginManifest::parse(MANIFEST, &manifest, limits)?.0;
    let mut bytes = manifest.clone();
    for (field, added) in entry.iter().filter(|(field, _)| is_carried(field)) {
        let value = combined(field, &own[field], added, files);
        if items_of(&value) != items_of(&own[field]) {
            let address = Address {
                steps: vec![AddressStep::named(field)],
                ..Address::of_file(MANIFEST)
            };
            let value = DataValue::from_argument(&value.to_string());
            bytes = edit::set(&address, &bytes, &value, &MergeOptions::default())?;
        }
    }
    Ok((bytes != manifest).then(|| String::from_utf8_lossy(&bytes).into_owned()))
}

fn combined(field: &str, own: &Value, added: &Value, files: &Listing) -> Value {
    let mut items = items_of(own).to_vec();
    match (own, added) {
        (_, Value::Bool(_)) | (Value::Null, Value::Object(_)) => return added.clone(),
        // Two sets of hooks may name one event, and then both run.
        (Value::Object(own), Value::Object(added)) if field != "hooks" => {
            return Value::Object(own.clone().into_iter().chain(added.clone()).collect());
        }
        (Value::Null, _) => {
            let usual = USUAL_FOLDERS.iter().filter(|(of, _)| *of == field);
            items.extend(
                usual
                    .flat_map(|(_, folder)| part_paths(field, folder, files))
                    .map(Value::from),
            );
        }
        _ => {}
    }
    for item in items_of(added) {
        if !items.contains(item) && item != USUAL_HOOKS {
            items.push(item.clone());
        }
    }
    items.into()
}
