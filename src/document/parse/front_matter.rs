//! Parses a Markdown file into the tree: YAML or TOML front matter, and the sections of the body.

use super::{stream, toml, yaml};
use crate::document::error::ParseFault;
use crate::document::format::Syntax;
use crate::document::layout::LayoutPool;
use crate::document::markdown::sections;
use crate::document::spans::{end_of, is_blank, offset, slice};
use crate::document::tree::{EntryDraft, Node, NodeEntry, NodeStyle};

/// The syntax of the front matter that a file opens, and the line that opens it.
fn opening_fence(text: &str) -> Option<(Syntax, &str)> {
    let line = text.split_inclusive('\n').next()?;
    match line.trim_end() {
        "---" => Some((Syntax::Yaml, line)),
        "+++" => Some((Syntax::Toml, line)),
        _ => None,
    }
}

/// The line that closes a file's front matter.
fn closing_fence(text: &str) -> Option<&str> {
    let fences: &[&str] = match opening_fence(text)? {
        (Syntax::Toml, _) => &["+++"],
        _ => &["---", "..."],
    };
    let mut lines = text.split_inclusive('\n').skip(1);
    lines.find(|line| fences.contains(&line.trim_end()))
}

/// A Markdown file's front matter with its fences, which may be nothing, and the text below it.
pub fn split_front_matter(text: &str) -> (&str, &str) {
    text.split_at(closing_fence(text).map_or(0, |closing| end_of(text, closing)))
}

/// Whether a field follows the opening line, which could otherwise be a horizontal rule above ordinary text.
fn has_field_below(text: &str, syntax: Syntax) -> bool {
    let mut lines = text.lines().skip(1);
    let first = lines.find(|line| !is_blank(line) && !line.starts_with("# "));
    let separator = if syntax == Syntax::Toml { '=' } else { ':' };
    let Some((key, value)) = first.and_then(|line| line.split_once(separator)) else {
        return false;
    };
    let is_word = key
        .trim_end()
        .chars()
        .all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '-'));
    is_word && !value.starts_with("//")
}

/// The syntax of a file's front matter; YAML if it has none yet.
pub fn syntax(text: &str) -> Syntax {
    match opening_fence(text) {
        Some((Syntax::Toml, _)) if closing_fence(text).is_some() => Syntax::Toml,
        _ => Syntax::Yaml,
    }
}

pub fn parse_markdown(text: &str, nesting: usize) -> Result<Node<'_>, ParseFault> {
    let Some((syntax, opening)) = opening_fence(text) else {
        return Ok(parse_prose(text));
    };
    let Some(closing) = closing_fence(text) else {
        if has_field_below(text, syntax) {
            let message = format!("this `{}` is never closed", opening.trim_end());
            return Err(ParseFault::new(0, message));
        }
        return Ok(parse_prose(text));
    };
    let fields = slice(text, opening.len(), offset(text, closing));
    let parsed = match syntax {
        Syntax::Toml => toml::parse(fields, nesting),
        _ => yaml::parse_leniently(fields, nesting),
    };
    let body_start = end_of(text, closing);
    let mut front = EntryDraft::of(parsed.map_err(|fault| fault.after(opening.len()))?);
    front.label = opening;
    front.whole = slice(text, 0, body_start);
    front.layout.trail = closing;
    Ok(file(text, front, sections(text, body_start, body_start)))
}

/// Reads any front matter as part of the text before the first heading.
pub fn parse_prose(text: &str) -> Node<'_> {
    let headings_from = split_front_matter(text).0.len();
    let front = EntryDraft::of(stream::of_nothing(""));
    file(text, front, sections(text, 0, headings_from))
}

fn file<'a>(text: &'a str, mut front: EntryDraft<'a>, body: Node<'a>) -> Node<'a> {
    front.key = "front".into();
    let front = front.finish(&mut LayoutPool::default());
    Node::map(
        vec![front, NodeEntry::keyed("body", body)],
        NodeStyle::Markdown,
        text,
    )
}
