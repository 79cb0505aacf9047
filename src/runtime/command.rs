//! Runs the operator's own commands. They come from config.yaml alone, never from a bundle.

use std::process::Command;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::merge::redact::mask_text;
use crate::process;

/// Runs a program with no shell. Each of `values` fills its `{name}` in the words, and is also
/// in the environment as `AGENT_NAME`. `what` names the command in an error.
pub fn run(what: &str, words: &[String], values: &[(&str, &str)], limit: Duration) -> Result<()> {
    let mut words = words.iter().map(|word| filled(word, values));
    let program = words.next().unwrap_or_default();
    let mut command = Command::new(&program);
    command.args(words);
    for (name, value) in values {
        command.env(format!("AGENT_{}", name.to_uppercase()), value);
    }
    process::run(&mut command, limit, &[], None).map_err(|failure| {
        let failure = failure.to_string();
        Error::new(format!(
            "{what} (`{program}`) failed: {}",
            mask_text(&failure)
        ))
    })
}

/// Fills each `{name}` in one pass, so that a value which holds another name stays as it is.
fn filled(word: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = word.split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if let Some((name, rest)) = piece.split_once('}')
            && let Some((_, value)) = values.iter().find(|(known, _)| *known == name)
        {
            text.push_str(value);
            text.push_str(rest);
        } else {
            text.push('{');
            text.push_str(piece);
        }
    }
    text
}
