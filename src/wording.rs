//! Small pieces of the messages that every layer writes.

use std::fmt;
use std::sync::OnceLock;

/// What the user types to run this program, for the commands in hints. It is `agent` until it is set.
pub static PROGRAM: ProgramName = ProgramName(OnceLock::new());

pub struct ProgramName(OnceLock<String>);

impl ProgramName {
    pub fn set(&self, name: String) {
        self.0.get_or_init(|| name);
    }
}

impl fmt::Display for ProgramName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.0.get().map_or("agent", String::as_str))
    }
}

/// A count with its noun: `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

/// Quotes an argument for a POSIX shell, if it needs that.
pub fn shell_word(word: &str) -> String {
    // shlex would also quote these, and most addresses and URLs have one.
    let is_bare = |letter: char| letter.is_alphanumeric() || "_-./:@+=,#".contains(letter);
    if word.chars().all(is_bare) && !word.starts_with('#') && !word.is_empty() {
        return word.to_owned();
    }
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.quote(word).unwrap_or_default().into_owned()
}

/// Names a few items, and counts the rest: `a, b, c and 4 more`.
pub fn listed(items: &[impl fmt::Display]) -> String {
    listed_up_to(8, items)
}

/// Like [`listed`], with at most `most` items named.
pub fn listed_up_to(most: usize, items: &[impl fmt::Display]) -> String {
    let named = items.iter().take(most);
    let named: Vec<String> = named.map(ToString::to_string).collect();
    match items.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

/// The command that brings back what a project has committed at `path`.
pub fn git_restore(path: &std::path::Path) -> String {
    format!("git restore {}", shell_word(&path.to_string_lossy()))
}
