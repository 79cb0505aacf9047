//! Rules for `widens-access`: tools and permissions that are granted, and limits that are lifted.

use super::edit::{EditExtent, EditInFile, Leaf, is_one_of, leaves};
use super::file::FilePair;
use crate::document::DataValue;

/// Keys that list what an agent may use.
const GRANT_KEYS: &[&str] = &[
    "tools",
    "allowedtools",
    "enabledtools",
    "includetools",
    "allow",
    "alwaysallow",
    "autoapprove",
    "additionaldirectories",
    "allowedcommands",
    "alloweddomains",
    "allowedhosts",
    "allowedpaths",
    "allowedreadpaths",
    "allowedwritepaths",
    "allowedredirecturis",
    "permissions",
    "scopes",
];
/// Keys that list what it may not, or only after asking.
const DENIAL_KEYS: &[&str] = &[
    "deny",
    "ask",
    "deniedtools",
    "disallowedtools",
    "disabledtools",
    "excludetools",
    "blockedtools",
    "deniedcommands",
    "blockedcommands",
    "deniedpaths",
    "deniedreadpaths",
    "deniedwritepaths",
    "blockeddomains",
];
/// Settings, each with the values that spare an agent from asking.
const LAX_SETTINGS: &[(&[&str], &[&str])] = &[
    (
        &["permissionmode", "defaultmode"],
        &["bypassPermissions", "acceptEdits", "dontAsk", "auto"],
    ),
    (&["safetyprofile"], &["permissive", "unrestricted"]),
    (&["sandboxmode"], &["danger-full-access"]),
    (&["approvalpolicy"], &["never"]),
    (
        &[
            "enableallprojectmcpservers",
            "autoapprove",
            "allownetwork",
            "trust",
        ],
        &["true"],
    ),
    (
        &["requireapproval", "requireconfirmation", "sandbox"],
        &["false"],
    ),
];

#[derive(PartialEq)]
enum AccessList {
    Grants,
    Denials,
}

/// The keys at or below which access could be granted.
pub fn telling_keys() -> Vec<&'static str> {
    let mut keys = [GRANT_KEYS, &["toolpolicy", "requires"]].concat();
    for (settings, _) in LAX_SETTINGS {
        keys.extend_from_slice(settings);
    }
    keys
}

/// A list of grants gains an entry that the old list did not cover.
pub fn grants(subject: &EditInFile<'_>) -> bool {
    subject.edit.gained.iter().any(|leaf| {
        list_of(subject.file, leaf) == Some(AccessList::Grants)
            && !restricts_all_tools(subject, leaf)
            && has_uncovered(leaf.text, subject.totals.lost_at(&leaf.keys))
    })
}

/// A denial goes, a setting stops asking, or an agent loses the list that held it to some tools.
pub fn lifts_limit(subject: &EditInFile<'_>) -> bool {
    let edit = subject.edit;
    if edit.gained.iter().any(|leaf| is_lax(subject, leaf)) {
        return true;
    }
    if removes_holder(subject) {
        return false;
    }
    edit.lost.iter().any(|leaf| {
        let loses_denial = list_of(subject.file, leaf) == Some(AccessList::Denials)
            && has_uncovered(leaf.text, subject.totals.gained_at(&leaf.keys));
        loses_denial || inherits_all_tools(subject, leaf)
    })
}

/// Whether a whole subagent or tool goes, which takes its limits with it.
fn removes_holder(subject: &EditInFile<'_>) -> bool {
    let edit = subject.edit;
    if !edit.removes {
        return false;
    }
    match edit.keys.as_slice() {
        [] => edit.extent == EditExtent::Content && subject.file.is_markdown(),
        ["agents"] | ["agents", _] => true,
        ["tools"] => edit.lost.iter().any(|leaf| leaf.key() == "module"),
        _ => false,
    }
}

fn list_of(file: &FilePair<'_>, leaf: &Leaf<'_>) -> Option<AccessList> {
    match leaf.keys.as_slice() {
        [.., "tool_policy", "tools" | "categories"] if is_deny_policy(file, leaf) => {
            Some(AccessList::Denials)
        }
        [.., "tool_policy", "categories"] => Some(AccessList::Grants),
        // Amplifier's tools are modules, and AWARE lists what an agent may reach.
        ["tools", "module"] | ["agents", _, "tools", "module"] => Some(AccessList::Grants),
        ["requires", "network" | "filesystem" | "secrets", ..] => Some(AccessList::Grants),
        // AWARE describes each command's parameters, which have any name.
        ["commands", ..] => None,
        _ if matches!(leaf.text, "" | "false") => None,
        _ if is_one_of(leaf.key(), GRANT_KEYS) => Some(AccessList::Grants),
        _ if is_one_of(leaf.key(), DENIAL_KEYS) => Some(AccessList::Denials),
        _ => None,
    }
}

/// Data Machine has one list of tools, and a mode beside it that says which kind it is.
fn is_deny_policy(file: &FilePair<'_>, leaf: &Leaf<'_>) -> bool {
    let mut mode_keys = leaf.keys.clone();
    mode_keys.pop();
    mode_keys.push("mode");
    let fields = leaves(&[], file.new_fields().or_else(|| file.old_fields()));
    fields
        .iter()
        .any(|field| field.keys == mode_keys && field.text == "deny")
}

fn is_lax(subject: &EditInFile<'_>, leaf: &Leaf<'_>) -> bool {
    match leaf.keys.as_slice() {
        [.., "tool_policy", "mode"] => subject.totals.lost_at(&leaf.keys).contains(&"allow"),
        ["commands", ..] => false,
        _ => LAX_SETTINGS
            .iter()
            .any(|(keys, values)| values.contains(&leaf.text) && is_one_of(leaf.key(), keys)),
    }
}

/// A subagent with no `tools` in its front matter has every tool, so its first list narrows.
fn restricts_all_tools(subject: &EditInFile<'_>, leaf: &Leaf<'_>) -> bool {
    let file = subject.file;
    is_subagent_tool(file, leaf) && file.old_state.is_some() && !has_tools(file.old_fields())
}

fn inherits_all_tools(subject: &EditInFile<'_>, leaf: &Leaf<'_>) -> bool {
    is_subagent_tool(subject.file, leaf) && !has_tools(subject.file.new_fields())
}

fn is_subagent_tool(file: &FilePair<'_>, leaf: &Leaf<'_>) -> bool {
    file.is_markdown() && leaf.keys == ["tools"] && file.folders().any(|folder| folder == "agents")
}

fn has_tools(fields: Option<&DataValue>) -> bool {
    match fields {
        Some(DataValue::Map(entries)) => entries.iter().any(|(key, _)| key == "tools"),
        Some(DataValue::List(parts)) => parts.iter().any(|part| has_tools(Some(part))),
        _ => false,
    }
}

/// Whether `list` has an entry that no entry of `others` covers.
fn has_uncovered(list: &str, others: &[&str]) -> bool {
    entries(list).into_iter().any(|entry| {
        let mut wider = others.iter().flat_map(|other| entries(other));
        !wider.any(|other| covers(other, entry))
    })
}

/// The names in a string such as `Read, Bash(git add:*) Grep`.
fn entries(list: &str) -> Vec<&str> {
    let mut depth = 0usize;
    let parts = list.split(|letter: char| {
        match letter {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (letter == ',' || letter.is_whitespace())
    });
    parts.filter(|part| !part.is_empty()).collect()
}

/// Whether everything that `narrow` names, `wide` names too.
fn covers(wide: &str, narrow: &str) -> bool {
    let (wide_tool, wide_pattern) = tool_and_pattern(wide);
    let (narrow_tool, narrow_pattern) = tool_and_pattern(narrow);
    pattern_covers(wide_tool, narrow_tool) && pattern_covers(wide_pattern, narrow_pattern)
}

/// `Bash(git:*)` is `Bash` and `git:*`; a bare `Bash` allows any argument.
fn tool_and_pattern(entry: &str) -> (&str, &str) {
    entry
        .strip_suffix(')')
        .and_then(|open| open.split_once('('))
        .unwrap_or((entry, "*"))
}

fn pattern_covers(wide: &str, narrow: &str) -> bool {
    if narrow.contains("..") {
        return wide == narrow || wide == "*";
    }
    if let Some(command) = wide.strip_suffix(":*") {
        return narrow
            .strip_prefix(command)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', ':']));
    }
    if wide.ends_with('*') {
        return narrow.starts_with(wide.trim_end_matches('*'));
    }
    // A folder covers what is in it, and an MCP server its tools.
    let rest = narrow.strip_prefix(wide.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/') || rest.starts_with("__"))
}
