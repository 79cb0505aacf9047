//! Rules for what a tool carries out when it loads a prompt: inline commands, and files attached with `@`.

use std::collections::HashSet;

use super::diff::{DiffScope, RuleInput};
use super::file::extension;
use crate::document::FileFormat;
use crate::merge::Hazard;

/// Lists the pieces of a prompt that a tool acts on, given the prompt's path and its text.
type PromptScanner = for<'t> fn(&str, &'t str) -> Vec<&'t str>;

/// Marks a prompt that gains a command.
pub fn adds_inline_command(input: &RuleInput<'_>) -> Option<Hazard> {
    gains(input, inline_commands).then_some(Hazard::InlineCommand)
}

/// Marks a prompt that gains a file from outside the project, which Claude Code sends to the model without asking.
pub fn attaches_outside_file(input: &RuleInput<'_>) -> Option<Hazard> {
    gains(input, outside_attachments).then_some(Hazard::Grant)
}

fn gains(RuleInput { file, diff, .. }: &RuleInput<'_>, scan: PromptScanner) -> bool {
    if !matches!(file.format(), Some(FileFormat::Markdown | FileFormat::Toml)) {
        return false;
    }
    let found_in = |text| scan(file.path, text);
    // A TOML string can spell a mark with escapes, so its values are searched and not its text.
    let found: Vec<&str> = if diff.scope == DiffScope::Content && file.is_markdown() {
        found_in(&file.new.text)
    } else {
        let values = diff.gained.iter().map(|field| field.text);
        values.flat_map(found_in).collect()
    };
    if found.is_empty() {
        return false;
    }
    let known: HashSet<&str> = found_in(&file.old().text).into_iter().collect();
    found.iter().any(|piece| !known.contains(piece))
}

/// The commands of a prompt: `` !`…` `` and ` ```! ` blocks in Markdown, and Gemini's `!{…}` in TOML.
///
/// Claude Code finds them by pattern, so they run in comments and code blocks too. Only the `!` of a code span such as
/// `println!` is left out.
pub fn inline_commands<'t>(path: &str, text: &'t str) -> Vec<&'t str> {
    let is_toml = extension(path).eq_ignore_ascii_case("toml");
    let mut commands = Vec::new();
    let mut spans = CodeSpans::default();
    // A `!{` inside another is part of that command. Reading on from each would take quadratic time.
    let mut braces_end = 0;
    for at in memchr::memchr_iter(b'!', text.as_bytes()) {
        let (before, after) = (&text[..at], &text[at + 1..]);
        if is_toml && at >= braces_end && after.starts_with('{') {
            let command = within_braces(&after[1..]);
            braces_end = at + "!{".len() + command.len();
            commands.push(command);
        } else if before.ends_with("```") {
            commands.extend(after.split_once("```").map(|(command, _)| command));
        }
        let Some((command, _)) = after.strip_prefix('`').and_then(|it| it.split_once('`')) else {
            continue;
        };
        if !spans.is_open_after(before) {
            commands.push(command);
        } else if before.ends_with(is_space) {
            // Not every tool knows code spans. The mark stays on, so that leaving the span is a change too.
            commands.push(&text[at..at + "!`".len() + command.len()]);
        }
    }
    commands
}

/// Follows the backticks of a text from left to right, so that a line with many is read once.
#[derive(Default)]
struct CodeSpans {
    read: usize,
    is_open: bool,
    /// Whether the line has a run of backticks or a command, after which readers pair its backticks differently.
    is_ambiguous: bool,
}

impl CodeSpans {
    /// Whether `text`, which goes on from the last call's, certainly ends inside a code span.
    fn is_open_after(&mut self, text: &str) -> bool {
        for (at, byte) in text.bytes().enumerate().skip(self.read) {
            if byte == b'\n' {
                *self = CodeSpans::default();
            } else if byte == b'`' {
                let before = &text[..at];
                self.is_ambiguous |=
                    before.ends_with('`') || (!self.is_open && before.ends_with('!'));
                self.is_open = !self.is_open;
            }
        }
        self.read = text.len();
        self.is_open && !self.is_ambiguous
    }
}

/// The text up to the `}` that closes a brace which is already open.
fn within_braces(text: &str) -> &str {
    let mut depth = 1;
    let end = text.find(|letter| {
        depth += i64::from(letter == '{') - i64::from(letter == '}');
        depth == 0
    });
    &text[..end.unwrap_or(text.len())]
}

/// White space as JavaScript's patterns have it.
fn is_space(letter: char) -> bool {
    letter.is_whitespace() || letter == '\u{feff}'
}

fn outside_attachments<'t>(_: &str, text: &'t str) -> Vec<&'t str> {
    let marks = memchr::memchr_iter(b'@', text.as_bytes());
    let paths = marks
        .filter(|at| *at == 0 || text[..*at].ends_with(is_space))
        .filter_map(|at| match text[at + 1..].strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => text[at + 1..]
                .trim_start_matches('{')
                .split(is_space)
                .next(),
        });
    paths
        .filter(|path| path.starts_with(['~', '/']) || path.contains("../"))
        .collect()
}
