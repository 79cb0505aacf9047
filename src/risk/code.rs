//! Rules for `runs-code`: hooks, servers, commands and scripts.

use super::edit::{EditExtent, EditInFile, Leaf, is_one_of};
use super::file::FilePair;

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
/// Below a key as general as `servers`, only these show that it is a program or an endpoint.
const LAUNCH_KEYS: &[&str] = &["command", "args", "env", "url"];
/// Keys whose value is run, wherever they are.
const COMMAND_KEYS: &[&str] = &[
    "apikeyhelper",
    "awsauthrefresh",
    "awscredentialexport",
    "otelheadershelper",
    "headershelper",
];
/// Places whose value is run: Claude Code's status line, npm's install scripts, and an AWARE agent's program.
const COMMAND_PLACES: &[&[&str]] = &[
    &["statusLine", "command"],
    &["scripts", "preinstall"],
    &["scripts", "install"],
    &["scripts", "postinstall"],
    &["scripts", "prepare"],
    &["transport", "cli", "binary"],
];
const SCRIPT_ENDINGS: &[&str] = &[
    "sh", "bash", "zsh", "fish", "ps1", "psm1", "cmd", "bat", "py", "js", "mjs", "cjs", "ts",
    "mts", "rb", "pl", "php", "lua", "exe", "dll", "so", "dylib", "wasm", "jar",
];
const TEST_FOLDERS: &[&str] = &["test", "tests", "__tests__"];

/// The keys at or below which anything that runs could be.
pub fn telling_keys() -> Vec<&'static str> {
    let mut keys = [&["hooks", "mcp", "servers"], SERVER_KEYS, COMMAND_KEYS].concat();
    keys.extend(COMMAND_PLACES.iter().map(|place| place[0]));
    keys
}

/// Whether all of a file describes servers.
pub fn is_server_file(file: &FilePair<'_>) -> bool {
    SERVER_FILES.contains(&file.name())
}

/// A hook is added, or what it runs or when.
pub fn changes_hook(subject: &EditInFile<'_>) -> bool {
    changes_definition(subject, is_hook_setting)
}

/// An MCP or LSP server is added, or how it is started.
pub fn changes_server(subject: &EditInFile<'_>) -> bool {
    changes_definition(subject, is_server_setting)
}

/// Removing a whole hook or server runs nothing new, but removing one of its settings can: a matcher, or `--read-only`.
fn changes_definition(
    subject: &EditInFile<'_>,
    is_setting: fn(&FilePair<'_>, &Leaf<'_>) -> bool,
) -> bool {
    let edit = subject.edit;
    if edit
        .gained
        .iter()
        .any(|leaf| is_setting(subject.file, leaf))
    {
        return true;
    }
    let loses_setting = edit.lost.iter().any(|leaf| is_setting(subject.file, leaf));
    loses_setting
        && edit
            .keys
            .last()
            .is_some_and(|key| is_one_of(key, &["matcher", "if", "args", "env"]))
}

/// A hook or a hook's script goes. That is no risk by itself.
pub fn removes_hook(subject: &EditInFile<'_>) -> bool {
    let file = subject.file;
    let loses_setting = subject
        .edit
        .lost
        .iter()
        .any(|leaf| is_hook_setting(file, leaf));
    subject.edit.removes && (loses_setting || (is_among_hooks(file) && file.format().is_none()))
}

fn is_hook_setting(_: &FilePair<'_>, leaf: &Leaf<'_>) -> bool {
    let below = match leaf.keys.as_slice() {
        ["hooks", below @ ..]
        | ["agents", _, "hooks", below @ ..]
        | ["plugins", "hooks", below @ ..] => below,
        _ => return false,
    };
    match below {
        // An Amplifier hook is a module: its source has a rule of its own, and its config is data.
        ["source", ..] => false,
        ["config", ..] => is_one_of(leaf.key(), &["command", "script"]),
        _ => !leaf.text.is_empty() && !is_one_of(leaf.key(), LABELS),
    }
}

fn is_server_setting(file: &FilePair<'_>, leaf: &Leaf<'_>) -> bool {
    if leaf.text.is_empty() || is_one_of(leaf.key(), LABELS) {
        return false;
    }
    if is_server_file(file) || leaf.keys.iter().any(|key| is_one_of(key, SERVER_KEYS)) {
        return true;
    }
    match leaf.keys.as_slice() {
        ["dependencies", "mcp", ..] => true,
        ["mcp", below @ ..] | ["tools", "config", "servers", below @ ..] => {
            below.iter().any(|key| is_one_of(key, LAUNCH_KEYS))
        }
        _ => false,
    }
}

/// Another setting that is run gets a new value.
pub fn changes_command(subject: &EditInFile<'_>) -> bool {
    let is_apm = subject.file.name() == "apm.yml";
    subject.edit.gained.iter().any(|leaf| {
        is_one_of(leaf.key(), COMMAND_KEYS)
            || COMMAND_PLACES.contains(&leaf.keys.as_slice())
            || (is_apm && leaf.keys.first() == Some(&"scripts"))
    })
}

/// A prompt gains a command that runs when it is loaded.
pub fn adds_inline_command(subject: &EditInFile<'_>) -> bool {
    let file = subject.file;
    let marks: &[(&str, &str)] = if file.is_markdown() {
        &[("!`", "`"), ("```!\n", "```")]
    } else if file.path.ends_with(".toml") {
        &[("!{", "}")]
    } else {
        return false;
    };
    let texts = match subject.edit.extent {
        EditExtent::Content => vec![file.new_text.as_str()],
        EditExtent::Part => subject.edit.gained.iter().map(|leaf| leaf.text).collect(),
        EditExtent::ExecutableBit => return false,
    };
    let commands: Vec<&str> = texts
        .into_iter()
        .flat_map(|text| inline_commands(text, marks))
        .collect();
    if commands.is_empty() {
        return false;
    }
    let known = inline_commands(file.old_text(), marks);
    commands.iter().any(|command| !known.contains(command))
}

/// What stands between each pair of marks. An opening mark that ends a word, as in ``println!` ``, is none.
fn inline_commands<'t>(text: &'t str, marks: &[(&str, &str)]) -> Vec<&'t str> {
    let mut commands = Vec::new();
    for (open, close) in marks {
        for at in memchr::memmem::find_iter(text.as_bytes(), open) {
            let starts_word = text[..at]
                .chars()
                .next_back()
                .is_none_or(char::is_whitespace);
            let is_in_code_span = open.len() == 2 && is_in_code_span(&text[..at]);
            if starts_word && !is_in_code_span {
                commands.extend(
                    text[at + open.len()..]
                        .split_once(close)
                        .map(|(command, _)| command),
                );
            }
        }
    }
    commands
}

/// Whether a line has opened a code span and not closed it.
fn is_in_code_span(before: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    line.matches('`').count() % 2 == 1
}

/// A file gains the executable bit.
pub fn becomes_executable(subject: &EditInFile<'_>) -> bool {
    subject.edit.extent == EditExtent::ExecutableBit
        && subject.file.is_executable()
        && !subject.file.was_executable()
}

/// A script in a folder of hooks is added or changed.
pub fn changes_hook_script(subject: &EditInFile<'_>) -> bool {
    changes_any_script(subject) && is_among_hooks(subject.file) && !is_among_tests(subject.file)
}

/// A script among the bundle's tests is added or changed. An agent seldom runs these, but it can.
pub fn changes_test_script(subject: &EditInFile<'_>) -> bool {
    changes_any_script(subject) && is_among_tests(subject.file)
}

/// Any other script or program is added or changed.
pub fn changes_script(subject: &EditInFile<'_>) -> bool {
    changes_any_script(subject) && !is_among_hooks(subject.file) && !is_among_tests(subject.file)
}

fn changes_any_script(subject: &EditInFile<'_>) -> bool {
    subject.edit.extent == EditExtent::Content && !subject.edit.removes && is_script(subject.file)
}

fn is_script(file: &FilePair<'_>) -> bool {
    let ending = file
        .name()
        .rsplit_once('.')
        .map_or("", |(_, ending)| ending);
    // Some disks mark every file executable, so the bit does not make a script of a document.
    is_one_of(ending, SCRIPT_ENDINGS)
        || file.new_text.starts_with("#!")
        || (file.is_executable() && file.format().is_none())
}

fn is_among_hooks(file: &FilePair<'_>) -> bool {
    file.folders().any(|folder| folder == "hooks")
}

fn is_among_tests(file: &FilePair<'_>) -> bool {
    file.folders().any(|folder| TEST_FOLDERS.contains(&folder))
}
