//! Questions for a person at a terminal.

use std::io::{IsTerminal, Write};

use crate::cli::text::style::{BOLD, paint};
use crate::error::{Error, Result};

/// Whether there is a person to ask.
pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Shows text beside a question, on standard error. The progress line makes way for it.
pub fn show(text: &str) {
    super::progress::stop();
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Asks a question and reads one line. Returns `None` when the input has ended.
pub fn ask(question: &str) -> Option<String> {
    show(&format!("{} ", paint(BOLD, question)));
    let mut answer = String::new();
    match std::io::stdin().read_line(&mut answer) {
        Ok(0) | Err(_) => None,
        Ok(_) => Some(answer.trim().to_owned()),
    }
}

/// Asks a question whose answer is no, unless it is yes.
pub fn confirm(question: &str) -> bool {
    ask(&format!("{question} [y/N]"))
        .is_some_and(|answer| matches!(answer.to_lowercase().as_str(), "y" | "yes"))
}

/// Like [`confirm`], but a no is an error.
pub fn require_consent(question: &str) -> Result<()> {
    if confirm(question) {
        Ok(())
    } else {
        Err(cancelled())
    }
}

/// The error for a person's no.
pub fn cancelled() -> Error {
    Error::new("cancelled; nothing was changed")
}

/// The places in `names` that an answer gives, by name or by number from 1. The error is a word that is neither.
pub fn chosen<'a>(answer: &'a str, names: &[&str]) -> Result<Vec<usize>, &'a str> {
    let words = answer.split([',', ' ']).filter(|word| !word.is_empty());
    let place = |word: &'a str| {
        let by_number = word
            .parse()
            .ok()
            .filter(|it| (1..=names.len()).contains(it));
        let by_name = || names.iter().position(|name| *name == word);
        by_number
            .map(|it: usize| it - 1)
            .or_else(by_name)
            .ok_or(word)
    };
    words.map(place).collect()
}
