//! Rules for `widens-access`: tools and permissions that are granted, and limits that are lifted.

use super::diff::{RuleInput, ScalarField, is_one_of, scalars};
use super::file::FilePair;
use super::harmless::takes_its_settings_along;
use crate::document::DataValue;
use crate::merge::Hazard;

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

/// Settings, each with the value that holds an agent back.
const LIMIT_SWITCHES: &[(&[&str], &str)] = &[
    (&["disable-model-invocation"], "true"),
    (&["readonly"], "true"),
    (&["policy", "allow_implicit_invocation"], "false"),
];

#[derive(PartialEq)]
enum AccessList {
    Grants,
    Denials,
}

/// The keys at or below which access could be granted.
pub fn rule_keys() -> Vec<&'static str> {
    let mut keys = [GRANT_KEYS, &["toolpolicy", "requires"]].concat();
    for (settings, _) in LAX_SETTINGS {
        keys.extend_from_slice(settings);
    }
    keys
}

/// Marks a list of grants that gains an entry which the old list did not cover.
pub fn grants(input: &RuleInput<'_>) -> Option<Hazard> {
    let RuleInput { file, diff, totals } = input;
    let is_wider = |field: &ScalarField<'_>| {
        // A subagent with no `tools` has every tool, so its first list narrows.
        let is_first_list = || {
            is_subagent_tool(file, field) && file.old().exists() && !has_tools(file.old().fields())
        };
        list_of(file, field) == Some(AccessList::Grants)
            && !is_first_list()
            && has_uncovered(field.text, totals.lost_at(&field.keys))
    };
    diff.gained.iter().any(is_wider).then_some(Hazard::Grant)
}

/// Marks a setting that stops asking, and the loss of a denial, a limit, or the list that held an agent to some tools.
pub fn lifts_limit(input: &RuleInput<'_>) -> Option<Hazard> {
    let RuleInput { file, diff, totals } = input;
    let was_limit = |field: &ScalarField<'_>| {
        let loses_denial = list_of(file, field) == Some(AccessList::Denials)
            && has_uncovered(field.text, totals.gained_at(&field.keys));
        let gets_all_tools = is_subagent_tool(file, field) && !has_tools(file.new.fields());
        loses_denial || gets_all_tools || is_restrictive(field)
    };
    let is_lifted = diff.gained.iter().any(|field| is_lax(input, field))
        || (!removes_holder(input) && diff.lost.iter().any(was_limit));
    is_lifted.then_some(Hazard::LiftedLimit)
}

/// Whether these keys lead to a limit that is either on or off.
pub fn is_limit_switch(keys: &[&str]) -> bool {
    LIMIT_SWITCHES.iter().any(|(known, _)| *known == keys)
}

fn is_restrictive(field: &ScalarField<'_>) -> bool {
    match (field.keys.as_slice(), field.text) {
        // OpenCode's and Codex's limits on a subagent.
        (["permission", ..], "deny" | "ask") | (["sandbox_mode"], "read-only") => true,
        setting => LIMIT_SWITCHES.contains(&setting),
    }
}

/// Whether a whole subagent or tool goes, which takes its limits with it.
fn removes_holder(RuleInput { file, diff, .. }: &RuleInput<'_>) -> bool {
    match diff.keys.as_slice() {
        _ if diff.new.is_some() => false,
        [] => takes_its_settings_along(file),
        ["agents"] | ["agents", _] => true,
        ["tools"] => diff.lost.iter().any(|field| field.key() == "module"),
        _ => false,
    }
}

fn list_of(file: &FilePair<'_>, field: &ScalarField<'_>) -> Option<AccessList> {
    match field.keys.as_slice() {
        [.., "tool_policy", "tools" | "categories"] if is_deny_policy(file, field) => {
            Some(AccessList::Denials)
        }
        [.., "tool_policy", "categories"] => Some(AccessList::Grants),
        // Amplifier's tools are modules, and AWARE lists what an agent may reach.
        ["tools", "module"] | ["agents", _, "tools", "module"] => Some(AccessList::Grants),
        ["requires", "network" | "filesystem" | "secrets", ..] => Some(AccessList::Grants),
        // AWARE describes each command's parameters, which have any name.
        ["commands", ..] => None,
        _ if matches!(field.text, "" | "false") => None,
        _ if is_one_of(field.key(), GRANT_KEYS) => Some(AccessList::Grants),
        _ if is_one_of(field.key(), DENIAL_KEYS) => Some(AccessList::Denials),
        _ => None,
    }
}

/// Whether Data Machine's one list of tools denies them, which the `mode` beside it says.
fn is_deny_policy(file: &FilePair<'_>, field: &ScalarField<'_>) -> bool {
    let mut mode_keys = field.keys.clone();
    mode_keys.pop();
    mode_keys.push("mode");
    let fields = scalars(&[], file.new.fields().or_else(|| file.old().fields()));
    fields
        .iter()
        .any(|field| field.keys == mode_keys && field.text == "deny")
}

fn is_lax(input: &RuleInput<'_>, field: &ScalarField<'_>) -> bool {
    match field.keys.as_slice() {
        [.., "tool_policy", "mode"] => input.totals.lost_at(&field.keys).contains(&"allow"),
        ["commands", ..] => false,
        _ => LAX_SETTINGS
            .iter()
            .any(|(keys, values)| values.contains(&field.text) && is_one_of(field.key(), keys)),
    }
}

/// Whether a field is in a prompt's `tools`. A manifest may name any Markdown file as a subagent.
fn is_subagent_tool(file: &FilePair<'_>, field: &ScalarField<'_>) -> bool {
    file.is_markdown() && field.keys == ["tools"]
}

/// Whether front matter names any tool. An empty list may mean all of them.
fn has_tools(fields: Option<&DataValue>) -> bool {
    let mut fields = scalars(&[], fields).into_iter();
    fields.any(|field| {
        field.keys == ["tools"] && field.text != "false" && !entries(field.text).is_empty()
    })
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

/// Splits `Bash(git:*)` into `Bash` and `git:*`. A bare `Bash` allows any argument.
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
