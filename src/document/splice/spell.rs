//! Spells values afresh, for where no document's text can be used.

use std::collections::HashMap;

use super::indent::spaced;
use super::splicer::{SpellingMode, Splicer, YamlContext};
use crate::document::format::Syntax;
use crate::document::parse::yaml::scalars;
use crate::document::planned::PlannedEntry;
use crate::document::text::{is_unprintable, needs_escapes};
use crate::document::tree::{Node, NodeKind, NodeStyle};

impl Splicer<'_> {
    pub fn spell_key(&self, key: &str) -> String {
        let is_bare = match self.syntax {
            Syntax::Json => false,
            Syntax::Yaml => is_safe_plain(key, YamlContext::Flow),
            Syntax::Toml => key.is_ascii() && is_word(key, "_-"),
            Syntax::Env | Syntax::Ini => true,
        };
        if is_bare { key.to_owned() } else { quoted(key) }
    }

    /// The separator between a new key and its value.
    pub fn separator(&self) -> &str {
        match self.syntax {
            Syntax::Json => self.preferred(|style| style.colon).unwrap_or(": "),
            Syntax::Yaml => ": ",
            Syntax::Toml | Syntax::Ini => " = ",
            Syntax::Env => "=",
        }
    }

    /// The space after a new comma within a line.
    pub fn comma_space(&self) -> &str {
        let is_minified = self.syntax == Syntax::Json && self.separator() == ":";
        let usual = if is_minified { "" } else { " " };
        self.preferred(|style| style.comma).unwrap_or(usual)
    }

    /// Whether a scalar's own text means the same on one line in `context`.
    pub fn is_portable(&self, node: &Node<'_>, context: YamlContext) -> bool {
        if node.raw.is_empty() || !matches!(node.style, NodeStyle::Plain | NodeStyle::Quoted) {
            return false;
        }
        if !self.is_yaml() || node.kind() == NodeKind::Template {
            return true;
        }
        let breaks_flow = node.style == NodeStyle::Plain
            && (node.raw.contains([',', '[', ']', '{', '}', '?'])
                || node.raw.contains(": ")
                || node.raw.ends_with(':'));
        !(node.raw.contains('\n') || (context == YamlContext::Flow && breaks_flow))
    }

    /// A value on one line, without its own anchor and tag.
    pub fn spell(&self, node: &Node<'_>, context: YamlContext) -> String {
        let text = node.text().unwrap_or_default();
        match node.kind() {
            NodeKind::Map | NodeKind::List => {
                let entries = node.entries().iter().map(|entry| {
                    let value = self.spell(&entry.node, YamlContext::Flow);
                    (
                        entry.key(),
                        entry.label(),
                        spaced(entry.node.props(), &value),
                    )
                });
                self.bracketed(node.kind(), entries)
            }
            _ if self.is_portable(node, context) => node.raw.to_owned(),
            NodeKind::Null => "null".to_owned(),
            NodeKind::String if self.is_yaml() && is_safe_plain(text, context) => text.to_owned(),
            NodeKind::String => quoted(text),
            _ => text.to_owned(),
        }
    }

    /// A map or list on one line, from each entry's key, its key as written, and its value.
    pub fn bracketed<'k>(
        &self,
        kind: NodeKind,
        entries: impl Iterator<Item = (&'k str, &'k str, String)>,
    ) -> String {
        let mut inside = String::new();
        for (index, (key, label, value)) in entries.enumerate() {
            if index > 0 {
                inside.extend([",", self.comma_space()]);
            }
            if kind == NodeKind::Map {
                inside.extend([&self.portable_label(key, label), self.separator()]);
            }
            inside += &value;
        }
        if kind == NodeKind::List {
            format!("[{inside}]")
        } else if self.syntax == Syntax::Toml && !inside.is_empty() {
            format!("{{ {inside} }}")
        } else {
            format!("{{{inside}}}")
        }
    }

    /// A key for use in another style of map. A simple one keeps its spelling, since YAML's `1` is
    /// not `"1"`.
    pub fn portable_label(&self, key: &str, label: &str) -> String {
        if label == key && is_word(key, "_-<") {
            label.to_owned()
        } else {
            self.spell_key(key)
        }
    }

    /// A new string in the quoting of the one that it replaces.
    pub fn respell(&self, planned: &PlannedEntry<'_>, text: &str) -> Option<String> {
        let nodes = planned.entries.each(|entry| &entry.node);
        let strings = nodes.filter(|node| node.kind() == NodeKind::String);
        let old = strings.live?;
        if old.style != NodeStyle::Quoted || self.spelling == SpellingMode::Safest {
            return None;
        }
        if !needs_escapes(text) {
            if self.syntax == Syntax::Toml
                && let Some(string) = toml_multi_line(old.raw, text)
            {
                return Some(string);
            }
            if old.raw.starts_with('\'') && !text.contains(['\n', '\'']) {
                return Some(format!("'{text}'"));
            }
        }
        let known = [strings.target, strings.live].into_iter().flatten();
        Some(quoted_like(known, text))
    }
}

/// Whether `text` is not empty, and has only letters, digits and these marks.
pub fn is_word(text: &str, marks: &str) -> bool {
    let mut letters = text.chars();
    !text.is_empty() && letters.all(|letter| letter.is_alphanumeric() || marks.contains(letter))
}

/// Whether YAML 1.1 and 1.2 both read `text`, unquoted, as that string.
fn is_safe_plain(text: &str, context: YamlContext) -> bool {
    let marks = match context {
        YamlContext::Flow => " _-./@+=()",
        YamlContext::Block => " _-./@+=():,#",
    };
    // PyYAML reads these as strings, but other readers of YAML 1.1 do not.
    let may_be_boolean = ["y", "n"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word));
    text.starts_with(|first: char| first.is_alphabetic() || matches!(first, '/' | '_'))
        && is_word(text, marks)
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && scalars::is_plain_string(text)
        && !may_be_boolean
}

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
            _ if is_unprintable(letter) => out += &format!("\\u{:04x}", u32::from(letter)),
            _ => out.push(letter),
        }
    }
    out
}

/// `text` between the triple quotes that `old` has, if it has any and they can hold it.
fn toml_multi_line(old: &str, text: &str) -> Option<String> {
    let (fence, after_fence) = old.split_at_checked(3)?;
    let body = match fence {
        "'''" if !text.contains(fence) => text.to_owned(),
        "\"\"\"" => text.replace('\\', "\\\\").replace(fence, "\"\"\\\""),
        _ => return None,
    };
    // TOML drops a line feed right after the opening quotes.
    let starts_below = after_fence.starts_with('\n') || text.starts_with('\n');
    let feed = if starts_below { "\n" } else { "" };
    Some(format!("{fence}{feed}{body}{fence}"))
}

/// A double-quoted string in which each line that a `known` string has keeps its escapes.
fn quoted_like<'n>(known: impl Iterator<Item = &'n Node<'n>>, text: &str) -> String {
    let mut spellings = HashMap::new();
    for node in known {
        let lines: Vec<&str> = node.text().unwrap_or_default().split('\n').collect();
        if let Some(spelled) = escaped_lines(node.raw)
            && spelled.len() == lines.len()
        {
            spellings.extend(lines.into_iter().zip(spelled));
        }
    }
    let mut lines = Vec::new();
    for line in text.split('\n') {
        lines.push(match spellings.get(line) {
            Some(spelled) => (*spelled).to_owned(),
            None => escaped(line),
        });
    }
    format!("\"{}\"", lines.join("\\n"))
}

/// Cuts a one-line double-quoted string at its `\n` escapes.
fn escaped_lines(raw: &str) -> Option<Vec<&str>> {
    let inner = raw.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\n') || inner.starts_with('"') {
        return None;
    }
    let mut lines = Vec::new();
    let mut start = 0;
    let mut letters = inner.char_indices();
    while let Some((at, letter)) = letters.next() {
        if letter == '\\' && matches!(letters.next(), Some((_, 'n'))) {
            lines.push(&inner[start..at]);
            start = at + "\\n".len();
        }
    }
    lines.push(&inner[start..]);
    Some(lines)
}
