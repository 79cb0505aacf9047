//! Spells values afresh, for where no document's text can be used.

use std::collections::HashMap;
use std::fmt::Write;

use super::{Splicer, trivia};
use crate::document::planned::PlannedEntry;
use crate::document::tree::{Kind, Node, Style, Value};
use crate::document::{Syntax, is_unprintable, yaml};

/// A double-quoted string that JSON, YAML and TOML all read alike.
fn quoted(text: &str) -> String {
    format!("\"{}\"", escaped(text))
}

fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '"' | '\\' => out.extend(['\\', letter]),
            '\n' => out += "\\n",
            '\t' => out += "\\t",
            '\r' => out += "\\r",
            _ if is_unprintable(letter) => drop(write!(out, "\\u{:04x}", u32::from(letter))),
            _ => out.push(letter),
        }
    }
    out
}

/// Whether YAML 1.1 and 1.2 both read `text`, unquoted, as that string.
fn is_safe_plain(text: &str, in_flow: bool) -> bool {
    let is_safe = |letter: char| {
        letter.is_alphanumeric()
            || " _-./@+=()".contains(letter)
            || (!in_flow && ":,#".contains(letter))
    };
    text.starts_with(|first: char| first.is_alphabetic() || matches!(first, '/' | '_'))
        && text.chars().all(is_safe)
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && yaml::plain_kind(text) == Kind::String
        && !["y", "n", "yes", "no", "on", "off"]
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word))
}

/// Cuts a one-line double-quoted string at its `\n` escapes.
fn escaped_lines(raw: &str) -> Option<Vec<&str>> {
    let inner = raw
        .strip_prefix('"')?
        .strip_suffix('"')
        .filter(|inner| !inner.contains('\n') && !inner.starts_with('"'))?;
    let (mut lines, mut start, mut letters) = (Vec::new(), 0, inner.char_indices());
    while let Some((at, letter)) = letters.next() {
        if letter == '\\' && letters.next().is_some_and(|(_, escape)| escape == 'n') {
            lines.push(&inner[start..at]);
            start = at + 2;
        }
    }
    lines.push(&inner[start..]);
    Some(lines)
}

impl Splicer<'_> {
    pub(super) fn is_yaml(&self) -> bool {
        self.syntax == Syntax::Yaml
    }

    pub(super) fn spell_key(&self, key: &str) -> String {
        let is_bare = match self.syntax {
            Syntax::Json => false,
            Syntax::Toml => {
                !key.is_empty()
                    && key
                        .chars()
                        .all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
            }
            Syntax::Yaml => is_safe_plain(key, true),
        };
        if is_bare { key.to_owned() } else { quoted(key) }
    }

    pub(super) fn colon(&self) -> &str {
        match self.syntax {
            Syntax::Json => self.habit(|habits| habits.colon).unwrap_or(": "),
            Syntax::Toml => " = ",
            Syntax::Yaml => ": ",
        }
    }

    pub(super) fn comma_space(&self) -> &str {
        let is_minified = self.syntax == Syntax::Json && self.colon() == ":";
        self.habit(|habits| habits.comma)
            .unwrap_or(if is_minified { "" } else { " " })
    }

    /// Whether a scalar's own text means the same on one line, and between brackets if `in_flow`.
    pub(super) fn is_portable(&self, node: &Node<'_>, in_flow: bool) -> bool {
        match node.style {
            _ if node.raw.is_empty() => false,
            Style::Plain | Style::Quoted if !self.is_yaml() => true,
            Style::Quoted => !node.raw.contains('\n'),
            Style::Plain => {
                let breaks_flow =
                    node.raw.contains([',', '[', ']', '{', '}', '?']) || node.raw.contains(": ");
                !(node.raw.contains('\n') || in_flow && (breaks_flow || node.raw.ends_with(':')))
            }
            _ => false,
        }
    }

    /// A value on one line, without its own anchor and tag.
    pub(super) fn spell(&self, node: &Node<'_>, in_flow: bool) -> String {
        let inner = |node: &Node<'_>| trivia::spaced(node.props, &self.spell(node, true));
        match &node.value {
            Value::Scalar(..) if self.is_portable(node, in_flow) => node.raw.to_owned(),
            Value::Scalar(Kind::Null, _) => "null".to_owned(),
            Value::Scalar(Kind::String, text) if self.is_yaml() && is_safe_plain(text, in_flow) => {
                text.to_string()
            }
            Value::Scalar(Kind::String, text) => quoted(text),
            Value::Scalar(_, text) => text.to_string(),
            _ => self.bracketed(
                node.is_map(),
                node.entries()
                    .iter()
                    .map(|entry| (&*entry.key, entry.label, inner(&entry.node))),
            ),
        }
    }

    /// A map or list on one line, from each entry's key, its key as written, and its value.
    pub(super) fn bracketed<'k>(
        &self,
        is_map: bool,
        entries: impl Iterator<Item = (&'k str, &'k str, String)>,
    ) -> String {
        let entry = |(key, label, value): (&str, &str, String)| match is_map {
            true => format!("{}{}{value}", self.portable_label(key, label), self.colon()),
            false => value,
        };
        let joined = entries
            .map(entry)
            .collect::<Vec<_>>()
            .join(&format!(",{}", self.comma_space()));
        match (is_map, self.syntax) {
            (false, _) => format!("[{joined}]"),
            (true, Syntax::Toml) if !joined.is_empty() => format!("{{ {joined} }}"),
            (true, _) => format!("{{{joined}}}"),
        }
    }

    /// A key for use in another style of map. A simple one keeps its spelling, since YAML's `1` is not `"1"`.
    pub(super) fn portable_label(&self, key: &str, label: &str) -> String {
        let is_simple = label == key
            && !key.is_empty()
            && key
                .chars()
                .all(|letter| letter.is_alphanumeric() || "_-<".contains(letter));
        if is_simple {
            label.to_owned()
        } else {
            self.spell_key(key)
        }
    }

    /// A new string in the quoting of the one it replaces. Lines that a side already spells keep their escapes.
    pub(super) fn respell(&self, planned: &PlannedEntry<'_>, text: &str) -> Option<String> {
        let nodes = planned
            .entries
            .each(|entry| &entry.node)
            .filter(|node| node.as_str().is_some());
        let old = nodes
            .live
            .filter(|node| node.style == Style::Quoted && !self.plainly)?;
        let is_tame =
            !text.contains(|letter| is_unprintable(letter) && letter != '\n' && letter != '\t');
        let opening = |fence: &str| {
            format!(
                "{fence}{}",
                if old.raw[3..].starts_with('\n') || text.starts_with('\n') {
                    "\n"
                } else {
                    ""
                }
            )
        };
        if self.syntax == Syntax::Toml
            && old.raw.starts_with("'''")
            && is_tame
            && !text.contains("'''")
        {
            return Some(format!("{}{text}'''", opening("'''")));
        }
        if self.syntax == Syntax::Toml && old.raw.starts_with("\"\"\"") && is_tame {
            let body = text.replace('\\', "\\\\").replace("\"\"\"", "\"\"\\\"");
            return Some(format!("{}{body}\"\"\"", opening("\"\"\"")));
        }
        if old.raw.starts_with('\'') && is_tame && !text.contains(['\n', '\'']) {
            return Some(format!("'{text}'"));
        }
        let mut spellings = HashMap::new();
        for node in [nodes.target, nodes.live].into_iter().flatten() {
            let lines: Vec<&str> = node.text()?.split('\n').collect();
            let spelled = escaped_lines(node.raw).filter(|spelled| spelled.len() == lines.len());
            spellings.extend(lines.into_iter().zip(spelled.unwrap_or_default()));
        }
        let line = |line: &str| {
            spellings
                .get(line)
                .map_or_else(|| escaped(line), |spelled| (*spelled).to_owned())
        };
        Some(format!(
            "\"{}\"",
            text.split('\n').map(line).collect::<Vec<_>>().join("\\n")
        ))
    }
}
