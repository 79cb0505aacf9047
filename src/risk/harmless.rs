//! The allowlist: all that may change in a skill or plugin without a person's review.
//!
//! That is prose, pictures, the fields that only describe, and limits that get tighter. A rule that knows a danger
//! overrides this list, so prose with a new inline command is marked, and so is a list of tools that grows.

use super::access::is_limit_switch;
use super::diff::{DiffScope, RuleInput, scalars};
use super::file::{ContentType, FilePair, FileVersion, extension, file_name, is_below};
use super::front_matter;
use crate::document::{DataValue, FileFormat};
use crate::merge::Hazard;

/// Extensions of prose other than Markdown, and the names of prose that has none.
const PROSE_EXTENSIONS: &[&str] = &["txt", "rst", "adoc"];
const PROSE_NAMES: &[&str] = &[
    "license",
    "licence",
    "copying",
    "notice",
    "authors",
    "readme",
    "changelog",
];
/// Words in the path of a `.txt` file that pip or CMake carries out.
const BUILD_WORDS: &[&str] = &["requirements", "constraints", "cmakelists"];
/// The names and extensions of the other files that say what a build, a package manager or a shell runs.
const BUILD_NAMES: &str = "pyproject.toml setup.cfg uv.toml uv.lock package.json package-lock.json .npmrc composer.json \
    cargo.toml makefile dockerfile .envrc";
const BUILD_EXTENSIONS: &[&str] = &["pth", "mk"];

/// The files whose fields are known. In any other, a script may make a command of any field.
const SETTINGS_FILES: &[&str] = &[
    "plugin.json",
    "marketplace.json",
    "gemini-extension.json",
    "apm.yml",
    "package.json",
    "openai.yaml",
    "settings.json",
    "hooks.json",
    "monitors.json",
    "mcp.json",
    ".mcp.json",
    ".lsp.json",
];

/// Keys that describe a thing to people or to the model, or choose the model, at the top of a file or of its
/// [`DESCRIBED_PARTS`]. Each must hold text or a list of texts.
const DESCRIPTIVE_KEYS: &str = "$schema name displayName title description summary version author authors email url \
    homepage repository license keywords tags category date when_to_use argument-hint compatibility user-invocable \
    model effort color prompt developer_instructions";
const DESCRIBED_PARTS: &[&str] = &["author", "owner", "repository", "plugins"];
/// The same for the parts of a hook or server, where any key could also be the name of a variable or a header.
const DESCRIPTIVE_HOOK_KEYS: &[&str] = &["description", "statusMessage", "timeout"];

/// The hazard of a change that is not on the allowlist.
pub fn unlisted(input: &RuleInput<'_>) -> Option<Hazard> {
    let RuleInput { file, diff, .. } = input;
    let versions = [file.old(), &file.new];
    let is_settings = is_settings_file(file.path);
    // A manifest names its hooks and servers, and their fields are known all the same.
    let named_as = file.references.hazard_of(file.path);
    if named_as.is_some_and(|hazard| !is_settings || hazard == Hazard::Link) {
        return named_as;
    }
    if !versions.iter().all(|version| is_known_file(file, version)) {
        return Some(Hazard::File);
    }
    if file.new.is_executable && !file.references.all_executable {
        return Some(Hazard::ExecutableBit);
    }
    if diff.scope == DiffScope::ExecutableBit || takes_its_settings_along(file) {
        return None;
    }
    if changes_aliased_yaml(file) {
        return Some(Hazard::Setting);
    }
    let [old, new] = [diff.old, diff.new]
        .map(|value| value.and_then(|value| without_harmless(file, &mut diff.keys.clone(), value)));
    (old != new || shortens_timeout(input)).then_some(Hazard::Setting)
}

/// Whether the allowlist needs all of this file's fields to judge it.
pub fn needs_fields(file: &FilePair<'_>) -> bool {
    file.is_judged_by_allowlist() && (file.is_markdown() || is_settings_file(file.path))
}

/// Whether a file belongs to a build or lies in a tool's folder such as `.claude`, so that it is no free-form data.
pub fn configures_a_tool(path: &str) -> bool {
    let mut folders = path.rsplit('/').skip(1);
    folders.any(|folder| folder.starts_with('.')) || is_build_file(&path.to_lowercase())
}

fn is_build_file(path: &str) -> bool {
    BUILD_NAMES.split(' ').any(|name| name == file_name(path))
        || BUILD_EXTENSIONS.contains(&extension(path))
        || (extension(path) == "txt" && BUILD_WORDS.iter().any(|word| path.contains(word)))
}

/// Whether this is a manifest, a file of hooks or servers, or a command or subagent in TOML.
pub fn is_settings_file(path: &str) -> bool {
    SETTINGS_FILES.contains(&file_name(path))
        || (extension(path) == "toml" && is_below(path, &["commands", "agents"]))
}

/// Whether a prompt goes and none comes that could be the same one without its limits.
pub fn takes_its_settings_along(file: &FilePair<'_>) -> bool {
    file.is_markdown() && !file.new.exists() && !file.references.has_new_prompt
}

fn is_known_file(file: &FilePair<'_>, version: &FileVersion) -> bool {
    match version.content_type {
        ContentType::Absent | ContentType::Picture => true,
        ContentType::Link | ContentType::Opaque => false,
        ContentType::Text if version.text.starts_with("#!") => false,
        // Our parser allows comments. A tool that does not would drop the file, with the hooks that guard.
        ContentType::Text if is_settings_file(file.path) => {
            file.format() != Some(FileFormat::Json)
                || serde_json::from_str::<serde::de::IgnoredAny>(&version.text).is_ok()
        }
        ContentType::Text => file.is_markdown() || is_plain_prose(&file.path.to_lowercase()),
    }
}

fn is_plain_prose(path: &str) -> bool {
    PROSE_NAMES.contains(&file_name(path))
        || (PROSE_EXTENSIONS.contains(&extension(path)) && !is_build_file(path))
}

/// What is left of a value at `keys` without its harmless fields, with each map's keys sorted.
fn without_harmless<'a>(
    file: &FilePair<'_>,
    keys: &mut Vec<&'a str>,
    value: &'a DataValue,
) -> Option<DataValue> {
    match value {
        DataValue::Map(fields) if !fields.is_empty() || keys.is_empty() => {
            let mut left = Vec::new();
            for (key, field) in fields {
                keys.push(key);
                left.extend(without_harmless(file, keys, field).map(|field| (key.clone(), field)));
                keys.pop();
            }
            left.sort_by(|one, other| one.0.cmp(&other.0));
            (!left.is_empty()).then_some(DataValue::Map(left))
        }
        DataValue::List(items) if !items.is_empty() => {
            let left = items
                .iter()
                .filter_map(|item| without_harmless(file, keys, item));
            let left: Vec<DataValue> = left.collect();
            (!left.is_empty()).then_some(DataValue::List(left))
        }
        _ => (!is_harmless_field(file, keys, value)).then(|| value.clone()),
    }
}

fn is_harmless_field(file: &FilePair<'_>, keys: &[&str], value: &DataValue) -> bool {
    let is_descriptive = |key: &str| DESCRIPTIVE_KEYS.split(' ').any(|known| known == key);
    match keys {
        // The text of a section.
        [] => true,
        _ if is_limit_switch(keys) => matches!(value, DataValue::Bool(_)),
        // The rules in `access` mark each change to these lists that does not narrow. An empty `tools` may mean
        // none or all.
        ["tools"] => {
            file.is_markdown() && matches!(value, DataValue::String(tool) if !tool.is_empty())
        }
        ["allowed-tools" | "disallowed-tools" | "disallowedTools"] => file.is_markdown(),
        ["permissions", "allow" | "deny" | "ask"] => true,
        [key] => is_descriptive(key) || *key == "metadata",
        // The specification's `metadata` maps names to text. Some tools keep settings deeper inside, or there as JSON.
        ["metadata", _] => {
            !matches!(value, DataValue::String(text) if text.trim_start().starts_with('{'))
        }
        // How Codex shows a skill or plugin.
        ["interface", _] => true,
        [part, key] | ["plugins", part, key] if DESCRIBED_PARTS.contains(part) => {
            is_descriptive(key)
        }
        ["hooks", _, key] | ["hooks", _, "hooks", key] => DESCRIPTIVE_HOOK_KEYS.contains(key),
        ["mcpServers", _, "description"] => true,
        _ => false,
    }
}

/// Whether YAML with an alias changes. Any field may then be the value of another, as in `allowed-tools: *about`.
fn changes_aliased_yaml(file: &FilePair<'_>) -> bool {
    let [old, new] = [file.old(), &file.new].map(|version| match file.format() {
        Some(FileFormat::Markdown) => front_matter::span(&version.text),
        Some(FileFormat::Yaml) => &version.text,
        _ => "",
    });
    let is_alias = |text: &str| {
        text.strip_prefix('*')
            .is_some_and(|name| new.contains(&format!("&{name}")))
    };
    old != new
        && scalars(&[], file.new.fields())
            .iter()
            .any(|field| is_alias(field.text))
}

/// Whether a hook gets less time. One that runs out of time no longer blocks what it guards.
fn shortens_timeout(RuleInput { diff, .. }: &RuleInput<'_>) -> bool {
    let [gained, lost] = [&diff.gained, &diff.lost].map(|fields| {
        let timeouts = fields.iter().filter(|field| field.key() == "timeout");
        let seconds = timeouts.map(|field| field.text.parse::<u64>().unwrap_or(0));
        seconds.collect::<Vec<u64>>()
    });
    let longest_before = lost.iter().max().unwrap_or(&u64::MAX);
    gained.iter().any(|seconds| seconds < longest_before)
}
