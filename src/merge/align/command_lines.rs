//! Tells the lists that are command lines, whose words only make sense together.

use super::rows::EntryLists;
use crate::document::NodeEntry;
use crate::merge::model::Address;

/// The last word of a key that holds one.
const KEY_ENDINGS: [&str; 7] = [
    "args",
    "argv",
    "arguments",
    "cmd",
    "command",
    "entrypoint",
    "exec",
];

/// First words that are never an item of an ordinary list.
const LAUNCHERS: [&str; 9] = [
    "CMD",
    "CMD-SHELL",
    "npx",
    "uvx",
    "bunx",
    "sudo",
    "exec",
    "echo",
    "sleep",
];

/// First words that could also name a language or a tool among others.
const PROGRAMS: &str = "bash bun cargo curl deno docker dotnet env go java make node npm perl php pip \
    pipx pnpm poetry python python3 ruby sh uv wget yarn zsh";

/// Second words that show a program is being run.
const SUBCOMMANDS: [&str; 7] = ["run", "exec", "start", "serve", "test", "build", "install"];

/// Whether a list reads as a command line on any side, or its key says that it is one.
pub fn is_command_line(address: &Address, all: EntryLists<'_>) -> bool {
    let key = address.steps.last().map_or("", |step| &step.name);
    names_a_command(key) || all.into_array().into_iter().any(reads_as_command)
}

fn names_a_command(key: &str) -> bool {
    let lower_case = key.to_ascii_lowercase();
    KEY_ENDINGS.iter().any(|ending| {
        let Some(start) = lower_case.strip_suffix(ending) else {
            return false;
        };
        let is_camel_case = key[start.len()..].starts_with(char::is_uppercase);
        start.is_empty() || start.ends_with(['_', '-', '.']) || is_camel_case
    })
}

fn reads_as_command(items: &[NodeEntry<'_>]) -> bool {
    let words: Vec<&str> = items.iter().filter_map(|item| item.node.as_str()).collect();
    if words.iter().any(|word| is_flag(word)) {
        return true;
    }
    let [first, second, ..] = words[..] else {
        return false;
    };
    let program = first.rsplit('/').next().unwrap_or(first);
    let is_program = PROGRAMS.split_whitespace().any(|name| name == program);
    let has_operand = SUBCOMMANDS.contains(&second) || second.contains(['.', '/', '=']);
    let is_script = first.ends_with(".sh") || first.contains("/bin/");
    LAUNCHERS.contains(&first)
        || (is_program && has_operand)
        || (is_script && !second.contains(['.', '/']))
}

fn is_flag(word: &str) -> bool {
    let name = word.strip_prefix("--").or_else(|| word.strip_prefix('-'));
    word == "--" || name.is_some_and(|name| name.starts_with(|it: char| it.is_ascii_alphabetic()))
}
