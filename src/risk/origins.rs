//! The rule for `new-source`: a module, include or dependency from a place that the file did not name before.

use std::collections::HashSet;

use super::edit::{EditInFile, Leaf, leaves};

/// The lists in which a bundle names its modules.
const MODULE_PLACES: &[&str] = &["modules", "providers", "tools", "hooks", "session"];
/// The manifests whose `dependencies` are other bundles.
const DEPENDENT_MANIFESTS: &[&str] = &["apm.yml", "plugin.json"];

/// Starts a source, whatever its key.
pub const GIT_PREFIX: &str = "git+";

/// The keys at or below which a source could be.
pub fn telling_keys() -> Vec<&'static str> {
    [&["includes", "dependencies", "plugins"], MODULE_PLACES].concat()
}

/// A new ref or folder of a repository that was named already is no new source.
pub fn adds_dependency(subject: &EditInFile<'_>) -> bool {
    let gained = subject.edit.gained.iter();
    let sources: Vec<&Leaf<'_>> = gained.filter(|leaf| is_source(subject, leaf)).collect();
    if sources.is_empty() {
        return false;
    }
    // A place that was only mentioned, in a comment or a description, was never trusted.
    let old = leaves(&[], subject.file.old_fields());
    let known: HashSet<&str> = old
        .iter()
        .filter(|leaf| is_source(subject, leaf))
        .map(|leaf| place_of(leaf.text))
        .collect();
    sources
        .iter()
        .any(|leaf| !known.contains(place_of(leaf.text)))
}

fn is_source(subject: &EditInFile<'_>, leaf: &Leaf<'_>) -> bool {
    let keys = match leaf.keys.as_slice() {
        ["agents", _, inside @ ..] => inside,
        keys => keys,
    };
    match keys {
        ["includes"] | ["includes", "bundle"] => is_outside(leaf.text) || is_bare_name(leaf.text),
        ["dependencies"] | ["dependencies", "apm", ..] => {
            DEPENDENT_MANIFESTS.contains(&subject.file.name())
        }
        ["plugins", "source", "repo"] => true,
        ["plugins", "source", "url"] => is_outside(leaf.text),
        [place, .., "source"] => MODULE_PLACES.contains(place) && is_outside(leaf.text),
        _ => leaf.text.starts_with(GIT_PREFIX) && is_outside(leaf.text),
    }
}

fn is_outside(source: &str) -> bool {
    source.contains("://") || source.starts_with("git@") || source.starts_with(['/', '~'])
}

/// The name of a registered bundle, as against a path or `namespace:path`.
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
