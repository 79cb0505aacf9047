//! Decides which pieces of a text are hidden, by what the bundle ships and by what was hidden before.

use std::collections::HashSet;

use crate::document::hash_of;
use crate::redact::{MASK, is_placeholder, mask_spans, range_of, secret_spans};
use crate::tree::Digest;

/// A shorter value is not remembered: it would turn up in too many harmless places.
const SHORTEST_REMEMBERED: usize = 6;

/// Masks the values of one change, or one file.
pub(super) struct Masker<'m> {
    /// The digests of the lines and values that have been hidden, and that the bundle did not ship.
    remembered: &'m mut HashSet<Digest>,
    /// The hashes of the bundle's own lines and values.
    shipped: HashSet<u64>,
    /// Whether a person must read the change before it goes live.
    pub is_risky: bool,
}

impl<'m> Masker<'m> {
    pub fn new(remembered: &'m mut HashSet<Digest>) -> Self {
        Masker {
            remembered,
            shipped: HashSet::new(),
            is_risky: false,
        }
    }

    /// Takes a text or a value to be the bundle's own.
    pub fn add_shipped(&mut self, text: &str) {
        let pieces = secret_spans(text).into_iter().chain([text]);
        let lines = pieces.flat_map(str::lines);
        self.shipped.extend(lines.map(|line| hash_of(line.trim())));
    }

    /// The lines of a text that the bundle did not ship, trimmed.
    pub fn own_lines<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let lines = text.lines().map(str::trim);
        let own = lines.filter(|line| !line.is_empty() && !self.shipped.contains(&hash_of(line)));
        own.collect()
    }

    /// Notes that a value is hidden here, so that it is hidden anywhere.
    pub fn remember(&mut self, secret: &str) {
        for line in self.own_lines(secret) {
            if line.len() >= SHORTEST_REMEMBERED && line != MASK {
                self.remembered.insert(Digest::of(line));
            }
        }
    }

    pub fn remembers(&self, value: &str) -> bool {
        value.len() >= SHORTEST_REMEMBERED
            && !self.remembered.is_empty()
            && self.remembered.contains(&Digest::of(value))
            && !self.shipped.contains(&hash_of(value))
    }

    /// Whether a value is shown although its name is a secret's. A bundle chooses its names, and could otherwise hide a
    /// command from the person who approves it.
    pub fn must_be_read(&self, value: &str) -> bool {
        self.is_risky && value.lines().any(may_be_code) && self.own_lines(value).is_empty()
    }

    /// Masks what looks like a secret, and what has been one.
    pub fn by_look(&mut self, text: &str) -> String {
        let mut hidden = secret_spans(text);
        for secret in hidden.iter_mut().filter(|it| self.must_be_read(it)) {
            // In `TOKEN=value command`, the value is still no part of the command.
            let word = secret.split_whitespace().next().unwrap_or_default();
            let is_assigned = text[..range_of(text, secret).start].ends_with('=');
            *secret = if is_assigned && !may_be_code(word) {
                word
            } else {
                ""
            };
        }
        hidden.iter().for_each(|secret| self.remember(secret));
        if !self.remembered.is_empty() {
            for line in self.own_lines(text) {
                hidden.extend(possible_values(line).filter(|value| self.remembers(value)));
            }
        }
        mask_spans(text, hidden, MASK)
    }

    /// Remembers each line that the bundle did not ship, and gives what to hide. Of a `NAME=value` line the name stays.
    pub fn hide_own_lines<'t>(&mut self, text: &'t str) -> Vec<&'t str> {
        let mut hidden = Vec::from_iter(self.own_lines(text).into_iter().map(assigned_value));
        hidden.retain(|value| !is_placeholder(unquoted(value)));
        hidden.iter().for_each(|it| self.remember(unquoted(it)));
        hidden
    }
}

/// Whether a line is more than the one word that a key is, or that follows the scheme of an `Authorization` header.
fn may_be_code(line: &str) -> bool {
    let line = line.trim();
    let word = line.strip_prefix("Bearer ").or(line.strip_prefix("Basic "));
    let word = word.unwrap_or(line);
    word.starts_with("./") || word.contains([' ', '\t', '$', '`', ';', '|', '&', '<', '>', '('])
}

/// The pieces of a line that could be a whole value. A word in lower case alone is taken for prose.
fn possible_values(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(|letter: char| letter.is_whitespace() || "\"'`".contains(letter));
    let words = words.map(|word| word.trim_matches([',', '.', ';', '(', ')', '[', ']']));
    let values = words.flat_map(|word| [word, word.split_once('=').map_or("", |it| it.1)]);
    let unusual = values.filter(|value| !value.chars().all(char::is_lowercase));
    unusual.chain([line, unquoted(assigned_value(line))])
}

/// The value of a line `NAME=value`, or the whole of any other line.
fn assigned_value(line: &str) -> &str {
    let is_name = |name: &str| {
        let mut letters = name.trim_start_matches("export ").trim_end().chars();
        letters.all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == '_')
    };
    match line.split_once('=') {
        // Base32 is in capitals too, and ends in `=`.
        Some((name, value)) if is_name(name) && value.contains(|it| it != '=') => value.trim(),
        _ => line,
    }
}

fn unquoted(value: &str) -> &str {
    value.trim_matches(['"', '\''])
}
