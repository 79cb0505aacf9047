//! Rules for `runs-code`: hooks, servers, commands and scripts.

use super::diff::{DiffScope, RuleInput, ScalarField, is_one_of};
use super::file::{FilePair, extension, file_name};
use super::harmless::takes_its_settings_along;
use crate::merge::Hazard;

/// Settings that describe a hook or server, and do not decide what it runs.
const LABELS: &[&str] = &[
    "description",
    "statusmessage",
    "timeout",
    "timeoutsec",
    "version",
    "id",
    "name",
];
const SERVER_KEYS: &[&str] = &["mcpservers", "lspservers", "contextservers"];
const SERVER_FILES: &[&str] = &[".mcp.json", "mcp.json", ".lsp.json"];
/// Keys that show a program or an endpoint, below a key as general as `servers`.
const LAUNCH_KEYS: &[&str] = &["command", "args", "env", "url"];
/// Keys whose value is run, wherever they are.
const COMMAND_KEYS: &[&str] = &[
    "apikeyhelper",
    "awsauthrefresh",
    "awscredentialexport",
    "otelheadershelper",
    "headershelper",
];
/// Places whose value is run: Claude Code's status lines and monitors, npm's install scripts, and an AWARE agent's program.
const COMMAND_PLACES: &[&[&str]] = &[
    &["statusLine", "command"],
    &["subagentStatusLine", "command"],
    &["monitors", "command"],
    &["experimental", "monitors"],
    &["experimental", "monitors", "command"],
    &["scripts", "preinstall"],
    &["scripts", "install"],
    &["scripts", "postinstall"],
    &["scripts", "prepare"],
    &["transport", "cli", "binary"],
];
const SCRIPT_ENDINGS: &[&str] = &[
    "sh", "bash", "zsh", "fish", "ps1", "psm1", "cmd", "bat", "py", "js", "mjs", "cjs", "ts",
    "mts", "cts", "tsx", "jsx", "rb", "pl", "php", "lua", "exe", "dll", "so", "dylib", "wasm",
    "jar",
];
const TEST_FOLDERS: &[&str] = &["test", "tests", "__tests__"];

/// The keys at or below which anything that runs could be.
pub fn rule_keys() -> Vec<&'static str> {
    let mut keys = [&["hooks", "mcp", "servers"], SERVER_KEYS, COMMAND_KEYS].concat();
    keys.extend(COMMAND_PLACES.iter().map(|place| place[0]));
    keys
}

/// Whether a file's name, or the manifest that names it, says that its fields run whatever their keys are.
pub fn runs_by_name(file: &FilePair<'_>) -> bool {
    SERVER_FILES.contains(&file.name())
        || ["hooks.json", "monitors.json"].contains(&file.name())
        || file.references.hazard_of(file.path).is_some()
}

/// The hazard of a field that decides what runs. `named_as` is the kind of setting that names its file, if any does.
pub fn hazard_of_setting(
    path: &str,
    named_as: Option<Hazard>,
    field: &ScalarField<'_>,
) -> Option<Hazard> {
    let name = file_name(path);
    let is_server_file = SERVER_FILES.contains(&name) || named_as == Some(Hazard::Server);
    if is_command(name, field) {
        Some(Hazard::Command)
    } else if field.text.is_empty() || is_one_of(field.key(), LABELS) {
        None
    } else if is_hook_setting(field) || (name == "hooks.json" && field.keys == ["modules"]) {
        Some(Hazard::Hook)
    } else {
        (is_server_file || is_server_setting(field)).then_some(Hazard::Server)
    }
}

fn has_setting(file: &FilePair<'_>, fields: &[ScalarField<'_>], hazard: Hazard) -> bool {
    let named_as = file.references.hazard_of(file.path);
    let mut fields = fields.iter();
    fields.any(|field| hazard_of_setting(file.path, named_as, field) == Some(hazard))
}

/// Marks a hook that comes, changes or goes. One that goes may have been a guard.
pub fn changes_hook(RuleInput { file, diff, .. }: &RuleInput<'_>) -> Option<Hazard> {
    let loses = !takes_its_settings_along(file) && has_setting(file, &diff.lost, Hazard::Hook);
    (loses || has_setting(file, &diff.gained, Hazard::Hook)).then_some(Hazard::Hook)
}

/// Marks an MCP or LSP server that is added, or is started differently, as without its `--read-only`.
pub fn changes_server(RuleInput { file, diff, .. }: &RuleInput<'_>) -> Option<Hazard> {
    let loses = matches!(diff.keys.last(), Some(&("args" | "env")))
        && has_setting(file, &diff.lost, Hazard::Server);
    (loses || has_setting(file, &diff.gained, Hazard::Server)).then_some(Hazard::Server)
}

/// Marks a new value of any other setting that is run.
pub fn changes_command(RuleInput { file, diff, .. }: &RuleInput<'_>) -> Option<Hazard> {
    has_setting(file, &diff.gained, Hazard::Command).then_some(Hazard::Command)
}

fn is_hook_setting(field: &ScalarField<'_>) -> bool {
    let below = match field.keys.as_slice() {
        ["hooks", below @ ..]
        | ["agents", _, "hooks", below @ ..]
        | ["plugins", "hooks", below @ ..] => below,
        _ => return false,
    };
    match below {
        // An Amplifier hook is a module: its source has a rule of its own, and its config is data.
        ["source", ..] => false,
        ["config", ..] => is_one_of(field.key(), &["command", "script"]),
        _ => true,
    }
}

fn is_server_setting(field: &ScalarField<'_>) -> bool {
    match field.keys.as_slice() {
        keys if keys.iter().any(|key| is_one_of(key, SERVER_KEYS)) => true,
        ["dependencies", "mcp", ..] => true,
        ["mcp", below @ ..] | ["tools", "config", "servers", below @ ..] => {
            below.iter().any(|key| is_one_of(key, LAUNCH_KEYS))
        }
        _ => false,
    }
}

fn is_command(file_name: &str, field: &ScalarField<'_>) -> bool {
    match (file_name, field.keys.as_slice()) {
        ("apm.yml", ["scripts", ..]) | ("monitors.json", ["command"]) => true,
        (_, keys) => COMMAND_PLACES.contains(&keys) || is_one_of(field.key(), COMMAND_KEYS),
    }
}

/// Marks a script or program that is added or changed, and a file that becomes executable.
pub fn changes_script(RuleInput { file, diff, .. }: &RuleInput<'_>) -> Option<Hazard> {
    if diff.scope == DiffScope::ExecutableBit {
        file.new.is_executable.then_some(Hazard::ExecutableBit)
    } else if !is_script(file) {
        None
    } else if file.is_below(TEST_FOLDERS) {
        Some(Hazard::TestScript)
    } else if file.is_below(&["hooks"]) {
        Some(Hazard::HookScript)
    } else {
        Some(Hazard::Script)
    }
}

/// Whether the target's copy of a file is a script or program.
pub fn is_script(file: &FilePair<'_>) -> bool {
    // Some disks mark every file executable, so the bit does not make a script of a document.
    (file.new.exists() && is_one_of(extension(file.path), SCRIPT_ENDINGS))
        || file.new.text.starts_with("#!")
        || (file.new.is_executable && file.format().is_none())
}
