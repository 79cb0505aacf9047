//! Questions for a person at a terminal.

use std::io::{IsTerminal, Write};

use super::style::{BOLD, paint};
use crate::error::{Error, Result};

pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

pub fn show(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// None when the input has ended.
pub fn ask(question: &str) -> Option<String> {
    show(&format!("{} ", paint(BOLD, question)));
    let mut answer = String::new();
    std::io::stdin()
        .read_line(&mut answer)
        .ok()
        .filter(|length| *length > 0)
        .map(|_| answer.trim().to_owned())
}

pub fn confirm(question: &str) -> bool {
    ask(&format!("{question} [y/N]"))
        .is_some_and(|answer| matches!(answer.to_lowercase().as_str(), "y" | "yes"))
}

pub fn require_consent(question: &str) -> Result<()> {
    if confirm(question) {
        Ok(())
    } else {
        Err(Error::new("cancelled; nothing was changed"))
    }
}
