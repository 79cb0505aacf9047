//! Plugins and extensions of coding agents: skills, commands, hooks and servers in one folder.

use std::path::Path;

use super::skill;
use super::traits::{KindTraits, NameSource};
use crate::bundle::finding::{Finding, ParsedFile, Severity};
use crate::document::Node;
use crate::tree::Listing;

/// Where Claude Code looks for a plugin's manifest.
pub const MANIFEST: &str = ".claude-plugin/plugin.json";
pub const GEMINI_MANIFEST: &str = "gemini-extension.json";
pub const CURSOR_MANIFEST: &str = ".cursor-plugin/plugin.json";

/// Where Claude Code looks for the list of a repository's plugins.
pub const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

/// Where a repository lists its plugins: for Claude Code, Codex, Copilot and Cursor.
pub const MARKETPLACES: [&str; 4] = [
    MARKETPLACE,
    ".agents/plugins/marketplace.json",
    ".github/plugin/marketplace.json",
    ".cursor-plugin/marketplace.json",
];

/// A plugin with no manifest has at least one of these folders.
pub const LAYOUT_FOLDERS: [&str; 3] = ["commands", "agents", "hooks"];

/// The fields of a manifest whose values may be paths of the plugin's parts.
pub const PART_FIELDS: [&str; 8] = [
    "commands",
    "agents",
    "skills",
    "hooks",
    "mcpServers",
    "lspServers",
    "outputStyles",
    "contextFileName",
];

/// Those of them that name programs or servers, which no skill brings by itself.
pub const PROGRAM_FIELDS: [&str; 3] = ["hooks", "mcpServers", "lspServers"];

pub static TRAITS: KindTraits = KindTraits {
    name: "plugin",
    manifests: &[
        MANIFEST,
        "plugin.json",
        GEMINI_MANIFEST,
        "apm.yml",
        ".codex-plugin/plugin.json",
        CURSOR_MANIFEST,
        ".github/plugin/plugin.json",
    ],
    may_hold_skills: true,
    is_recognised_by_layout: has_plugin_layout,
    naming: NameSource::Scalar("name"),
    version: Some("version"),
    description: Some("description"),
    check,
    refusals,
    ..KindTraits::PLAIN
};

/// Whether a folder has the marketplace of any tool.
pub fn has_marketplace(folder: &Path) -> bool {
    MARKETPLACES.iter().any(|file| folder.join(file).is_file())
}

/// `skills/` and `.mcp.json` prove nothing: a repository of separate skills has them too.
fn has_plugin_layout(folder: &Path) -> bool {
    folder.join("hooks/hooks.json").is_file()
        || holds_markdown(&folder.join("commands"))
        || holds_markdown(&folder.join("agents"))
}

fn holds_markdown(folder: &Path) -> bool {
    let entries = crate::platform::read_folder(folder)
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .any(|name| name.ends_with(".md") && !name.eq_ignore_ascii_case("README.md"))
}

/// We read JSON with comments and trailing commas, and the tools do not.
fn refusals(file: &ParsedFile<'_>) -> Vec<Finding> {
    let json = file.bytes.strip_prefix("\u{feff}".as_bytes());
    match serde_json::from_slice::<serde::de::IgnoredAny>(json.unwrap_or(file.bytes)) {
        Err(error) if file.path.ends_with(".json") => {
            vec![Finding::new(Severity::Error, file.path, error)]
        }
        _ => Vec::new(),
    }
}

fn check(file: &ParsedFile<'_>) -> Vec<Finding> {
    if file.is_manifest || TRAITS.manifests.contains(&file.path) {
        return check_parts(file);
    }
    match file.path.split('/').collect::<Vec<_>>()[..] {
        ["skills", folder, name] if skill::TRAITS.manifests.contains(&name) => {
            skill::check_inside_plugin(file, folder)
        }
        _ => Vec::new(),
    }
}

fn check_parts(manifest: &ParsedFile<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for field in PART_FIELDS {
        let Some(value) = manifest.document.data().get(field) else {
            continue;
        };
        for item in std::iter::once(value).chain(value.items()) {
            if let Some(fault) = fault_of_part(item, manifest.listing) {
                findings.push(manifest.error(item, format!("`{field}` names {fault}")));
            }
        }
    }
    findings
}

/// What is wrong with a part that is named by its path. One that is written out in place is sound.
fn fault_of_part(item: &Node<'_>, listing: &Listing) -> Option<String> {
    let written = item.as_str()?;
    if written.contains("://") || written.contains(['*', '$']) {
        return None;
    }
    if written.starts_with('/') || written.split('/').any(|step| step == "..") {
        return Some(format!("{written}, which is outside the bundle"));
    }
    let mut path = String::new();
    for step in written.split('/').filter(|step| !matches!(*step, "" | ".")) {
        if !path.is_empty() {
            path.push('/');
        }
        path.push_str(step);
        // What lies beyond a link is not listed.
        if listing.get(&path).is_some_and(|state| state.is_link()) {
            return None;
        }
    }
    if path.is_empty() || listing.has(&path) {
        return None;
    }
    Some(format!("{written}, which is not in the bundle"))
}
