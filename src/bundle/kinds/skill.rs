//! Skills, and the rules of the Agent Skills specification for their front matter.

use super::traits::{KindTraits, NameSource};
use crate::bundle::finding::{Finding, ParsedFile, Severity};
use crate::document::{Node, NodeEntry};
use crate::merge::policy::Handling;
use crate::tree::Slug;

/// The file that tools load a skill by.
pub const SKILL_MANIFEST: &str = "SKILL.md";

pub const LONGEST_NAME: usize = 64;
pub const LONGEST_DESCRIPTION: usize = 1024;
const LONGEST_COMPATIBILITY: usize = 500;
const SPECIFIED_FIELDS: [&str; 6] = [
    "name",
    "description",
    "license",
    "compatibility",
    "metadata",
    "allowed-tools",
];

pub static TRAITS: KindTraits = KindTraits {
    name: "skill",
    manifests: &[SKILL_MANIFEST, "skill.md"],
    may_hold_skills: true,
    naming: NameSource::FieldOrFolder("name"),
    description: Some("description"),
    check,
    // `gh skill` notes in the front matter where a skill came from, which is no edit of the operator's.
    rules: &[
        ("SKILL.md:metadata.github-repo", Handling::Ignore),
        ("SKILL.md:metadata.github-ref", Handling::Ignore),
        ("SKILL.md:metadata.github-path", Handling::Ignore),
        ("SKILL.md:metadata.github-tree-sha", Handling::Ignore),
        ("SKILL.md:metadata.github-pinned", Handling::Ignore),
        ("SKILL.md:metadata.local-path", Handling::Ignore),
    ],
    ..KindTraits::PLAIN
};

fn check(file: &ParsedFile<'_>) -> Vec<Finding> {
    if file.is_manifest {
        check_front_matter(file, file.bundle_folder)
    } else {
        Vec::new()
    }
}

/// Checks one of a plugin's skills. Plugin runtimes are lenient, so no fault here is an error.
pub fn check_inside_plugin(file: &ParsedFile<'_>, folder: &str) -> Vec<Finding> {
    let mut findings = check_front_matter(file, Some(folder));
    for finding in &mut findings {
        finding.severity = Severity::Warning;
    }
    findings
}

fn check_front_matter(file: &ParsedFile<'_>, folder: Option<&str>) -> Vec<Finding> {
    let data = file.document.data();
    let mut findings = Vec::new();
    for (field, longest) in [("name", LONGEST_NAME), ("description", LONGEST_DESCRIPTION)] {
        match data.get(field) {
            Some(value) => findings.extend(check_text(file, field, value, longest)),
            None => findings.push(file.missing(field)),
        }
    }
    if let Some(name) = data.get("name") {
        findings.extend(check_name(file, name, folder));
    }
    if let Some(value) = data.get("compatibility") {
        let longest = LONGEST_COMPATIBILITY;
        findings.extend(check_text(file, "compatibility", value, longest));
    }
    if let Some(metadata) = data.get("metadata") {
        findings.extend(check_metadata(file, metadata));
    }
    if data.is_map() {
        let entries = data.entries().iter();
        findings.extend(entries.flat_map(|entry| check_field(file, entry)));
    }
    findings
}

fn check_field(file: &ParsedFile<'_>, entry: &NodeEntry<'_>) -> Vec<Finding> {
    let key = entry.key();
    let mut findings = Vec::new();
    // Only a warning, because runtimes add fields of their own.
    if !SPECIFIED_FIELDS.contains(&key) {
        let message = format!("`{key}` is not a field of the Agent Skills specification");
        let position = file.document.position(entry.whole);
        findings.push(Finding::new(Severity::Warning, file.path, message).at(position));
    }
    if has_unquoted_colon(entry) {
        let message = format!("`{key}` holds a colon, so it is not YAML until it is quoted");
        findings.push(file.error(&entry.node, message));
    }
    findings
}

/// Our parser takes such a value as the rest of its line; stricter ones refuse the skill.
pub(super) fn has_unquoted_colon(entry: &NodeEntry<'_>) -> bool {
    let written = entry.node.raw;
    let first_line = entry.whole.lines().next().unwrap_or_default();
    let is_plain = entry.node.text() == Some(written) && first_line.contains(written);
    is_plain && (written.contains(": ") || written.ends_with(':'))
}

fn check_text(
    file: &ParsedFile<'_>,
    field: &str,
    value: &Node<'_>,
    longest: usize,
) -> Option<Finding> {
    if value.is_map() || value.is_list() {
        return Some(file.error(value, format!("`{field}` must be text")));
    }
    let message = match value.text().unwrap_or_default().trim().chars().count() {
        0 => format!("`{field}` is empty"),
        length if length > longest => {
            format!("`{field}` has {length} characters, and may have {longest}")
        }
        _ => return None,
    };
    Some(file.error(value, message))
}

fn check_name(file: &ParsedFile<'_>, node: &Node<'_>, folder: Option<&str>) -> Option<Finding> {
    let name = node.text().filter(|name| !name.trim().is_empty())?;
    if !Slug::is_spelled_as_one(name) {
        let rule =
            "`name` may hold only lower-case letters and digits, and single hyphens between them";
        return Some(file.error(node, rule));
    }
    // Only a warning, because an install names the folder after the skill.
    let folder = folder?;
    if Slug::new(folder).ok() == Slug::new(name).ok() {
        return None;
    }
    Some(file.warning(
        node,
        format!("`name` is `{name}`, but its folder is `{folder}`"),
    ))
}

fn check_metadata(file: &ParsedFile<'_>, metadata: &Node<'_>) -> Vec<Finding> {
    if metadata.is_null() {
        return Vec::new();
    }
    if !metadata.is_map() {
        return vec![file.error(metadata, "`metadata` must be a map")];
    }
    let mut findings = Vec::new();
    for entry in metadata.entries() {
        if entry.node.as_str().is_none() {
            let message = format!("`metadata.{}` should be a string", entry.key());
            findings.push(file.warning(&entry.node, message));
        }
    }
    findings
}
