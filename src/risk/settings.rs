//! Lists changes to a hook or server as the settings that go and come, however their list items were paired.

use super::diff::{ScalarField, keys_of, scalars, without};
use crate::merge::Change;

/// One setting's value, before or after.
pub struct SettingValue {
    /// Its keys, such as `SessionStart.matcher`.
    pub name: String,
    pub value: String,
    pub is_new: bool,
}

/// The settings in which these changes to fields differ, with the values of each name together and the old first.
pub fn differing_settings(changes: &[&Change]) -> Vec<SettingValue> {
    let mut old = Vec::new();
    let mut new = Vec::new();
    for change in changes
        .iter()
        .filter(|change| !change.address.steps.is_empty())
    {
        let keys = keys_of(&change.address);
        old.extend(scalars(&keys, change.values().installed));
        new.extend(scalars(&keys, change.values().target));
    }
    let lost = without(&old, &new)
        .into_iter()
        .map(|field| setting(&field, false));
    let gained = without(&new, &old)
        .into_iter()
        .map(|field| setting(&field, true));
    let mut settings: Vec<SettingValue> = lost.chain(gained).collect();
    settings
        .sort_by_cached_key(|setting| (!setting.name.ends_with("command"), setting.name.clone()));
    settings
}

/// Names a value by its keys, without the outermost and each `hooks`, which only repeat the hazard.
fn setting(field: &ScalarField<'_>, is_new: bool) -> SettingValue {
    let mut keys: Vec<&str> = field
        .keys
        .iter()
        .skip(1)
        .copied()
        .filter(|key| *key != "hooks")
        .collect();
    if keys.is_empty() {
        keys.push(field.key());
    }
    SettingValue {
        name: keys.join("."),
        value: field.text.to_owned(),
        is_new,
    }
}
