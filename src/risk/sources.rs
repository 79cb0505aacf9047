//! The rule for modules, includes and dependencies that a file did not name before.

use std::collections::HashSet;

use super::diff::{RuleInput, ScalarField, scalars};
use crate::merge::Hazard;

/// The lists in which a bundle names its modules.
const MODULE_PLACES: &[&str] = &["modules", "providers", "tools", "hooks", "session"];
/// The manifests whose `dependencies` are other bundles.
const DEPENDENT_MANIFESTS: &[&str] = &["apm.yml", "plugin.json"];

/// The prefix that makes a value a source, whatever its key.
pub const GIT_PREFIX: &str = "git+";

/// The keys at or below which a source could be.
pub fn rule_keys() -> Vec<&'static str> {
    [&["includes", "dependencies", "plugins"], MODULE_PLACES].concat()
}

/// Marks a source that is new to its file. Another ref or folder of a known repository is no new place, but is other code.
pub fn adds_dependency(input: &RuleInput<'_>) -> Option<Hazard> {
    let sources_in = |fields: &[ScalarField<'_>]| -> HashSet<String> {
        let sources = fields.iter().filter(|field| is_source(input, field));
        sources.map(|field| field.text.to_owned()).collect()
    };
    let gained = sources_in(&input.diff.gained);
    if gained.is_empty() {
        return None;
    }
    // A place that was only mentioned, in a comment or a description, was never trusted.
    let old = sources_in(&scalars(&[], input.file.old().fields()));
    let known: HashSet<&str> = old.iter().map(|source| place_of(source)).collect();
    if gained.iter().any(|new| !known.contains(place_of(new))) {
        return Some(Hazard::Dependency);
    }
    (!gained.is_subset(&old)).then_some(Hazard::Module)
}

fn is_source(input: &RuleInput<'_>, field: &ScalarField<'_>) -> bool {
    let keys = match field.keys.as_slice() {
        ["agents", _, inside @ ..] => inside,
        keys => keys,
    };
    match keys {
        ["includes"] | ["includes", "bundle"] => is_outside(field.text) || is_bare_name(field.text),
        ["dependencies"] | ["dependencies", "apm", ..] => {
            DEPENDENT_MANIFESTS.contains(&input.file.name())
        }
        ["plugins", "source", "repo"] => true,
        ["plugins", "source", "url"] => is_outside(field.text),
        [place, .., "source"] => MODULE_PLACES.contains(place) && is_outside(field.text),
        _ => field.text.starts_with(GIT_PREFIX) && is_outside(field.text),
    }
}

fn is_outside(source: &str) -> bool {
    source.contains("://") || source.starts_with("git@") || source.starts_with(['/', '~'])
}

/// Whether an include is the name of a registered bundle, as against a path or `namespace:path`.
fn is_bare_name(include: &str) -> bool {
    !include.is_empty() && !include.contains([':', '/', '.'])
}

/// A source without its `git+`, ref, subdirectory and `.git`: the place that is trusted.
pub fn place_of(source: &str) -> &str {
    let address = source.split('#').next().unwrap_or(source);
    let address = address.strip_prefix("git+").unwrap_or(address);
    // An `@` before the path ends a user's name, and the first one in the path starts the ref.
    let host = address.find("://").map_or(0, |scheme| scheme + "://".len());
    let path = address[host..].find('/').map_or(host, |slash| host + slash);
    let end = address[path..]
        .find('@')
        .map_or(address.len(), |at| path + at);
    address[..end]
        .trim_end_matches('/')
        .trim_end_matches(".git")
}
