//! Finds the identity of a list item: the value that names it wherever it stands.

use std::borrow::Cow;

use crate::document::Node;
use crate::redact::mask_text;

const IDENTITY_KEYS: [&str; 7] = ["id", "module", "slug", "name", "bundle", "key", "path"];

/// The key that names an item: `preferred`, else the first usual key that it has.
pub fn identity_key<'k>(item: &Node<'_>, preferred: Option<&'k str>) -> Option<&'k str> {
    let mut keys = preferred.into_iter().chain(IDENTITY_KEYS);
    keys.find(|key| item.get(key).is_some_and(|value| value.text().is_some()))
}

/// The value of an item's [`identity_key`], or the `KEY` of a `KEY=value`.
///
/// A URL's secrets are no part of it, since addresses are printed and stored.
pub fn identity<'n>(item: &'n Node<'_>, preferred: Option<&str>) -> Option<Cow<'n, str>> {
    if let Some(variable) = assigned_variable(item) {
        return Some(variable.into());
    }
    let name = item.get(identity_key(item, preferred)?)?.text()?;
    if name.contains("://") {
        Some(mask_text(name))
    } else {
        Some(name.into())
    }
}

/// The `KEY` of a string `KEY=value`.
pub fn assigned_variable<'n>(item: &'n Node<'_>) -> Option<&'n str> {
    let (name, value) = item.as_str()?.split_once('=')?;
    // Base64 ends in `=`, and must not be printed as a name.
    let is_padding = value.bytes().all(|byte| byte == b'=') && name.contains(char::is_lowercase);
    (is_variable_name(name) && !is_padding).then_some(name)
}

/// Whether a text could name an environment variable or a label.
pub fn is_variable_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_.-/".contains(letter))
}
