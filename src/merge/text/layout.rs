//! Takes a formatter's work out of a Markdown body before a merge, and puts it back afterwards.
//!
//! Two passages that parse alike have one meaning, whatever their bullets, numbers, emphasis marks, escapes, wrapping
//! and padding. Each function here returns a text with the meanings of the one that it was given.

use std::collections::{HashMap, HashSet};

use pulldown_cmark::{Event, Options, Parser};

use super::diff::{self, EditKind};
use super::passages::{Passage, split_as_parsed};
use super::units::{UnitRole, cells, fence, indent, is_table_rule, list_marker, without_marker};
use super::{TextGenre, merge};
use crate::document::lines;
use crate::tree::Sides;

/// A body's passages, each with its meaning.
struct ParsedBody<'t> {
    passages: Vec<Passage<'t>>,
    meanings: Vec<String>,
    tail: &'t str,
}

impl<'t> ParsedBody<'t> {
    fn of(text: &'t str) -> Self {
        let (passages, tail) = split_as_parsed(text);
        let mut meanings = Vec::with_capacity(passages.len());
        // The indentation of each list item that the next passage may be under.
        let mut open: Vec<usize> = Vec::new();
        for passage in &passages {
            let own = indent(passage.text);
            open.retain(|above| above + 1 < own);
            meanings.push(format!(
                "{} {}",
                open.len(),
                meaning(passage.text, passage.role)
            ));
            if passage.role == UnitRole::Item {
                open.push(own);
            }
        }
        ParsedBody {
            passages,
            meanings,
            tail,
        }
    }

    /// Gives, for each passage, the one of `model` that has its meaning and its place. With `likewise`, one that was
    /// reworded counts too.
    fn counterparts(&self, model: &ParsedBody<'_>, likewise: bool) -> Vec<Option<usize>> {
        let [old, new] =
            [model, self].map(|it| Vec::from_iter(it.meanings.iter().map(String::as_str)));
        let mut found = Vec::with_capacity(new.len());
        let mut copied = 0;
        for hunk in lines::hunks(&old, &new) {
            found.extend((copied..hunk.old.start).map(Some));
            found.resize(hunk.new.end, None);
            copied = hunk.old.end;
            if likewise {
                let edits = diff::refine(&hunk.old, &hunk.new, &old, &new).into_iter();
                for edit in edits.filter(|edit| edit.kind == EditKind::Rewording) {
                    found[edit.new.start] = Some(edit.old.start);
                }
            }
        }
        found.extend((copied..old.len()).map(Some));
        found
    }

    /// The body with other gaps and spellings. Indentation says which item a passage is under, so where a mix of two
    /// habits would change that, each passage keeps its own.
    fn respelled(&self, spellings: &[(&str, String)], tail: &str) -> Option<String> {
        [true, false].into_iter().find_map(|may_indent| {
            let mut text = String::new();
            for (own, (gap, spelling)) in self.passages.iter().zip(spellings) {
                let fits = may_indent || indent(spelling) == indent(own.text);
                text += gap;
                text += if fits { spelling } else { own.text };
            }
            text += tail;
            (ParsedBody::of(&text).meanings == self.meanings).then_some(text)
        })
    }
}

/// Whether the passage at `at` follows the counterpart of the one that its own counterpart follows.
fn has_same_neighbour(counterparts: &[Option<usize>], at: usize) -> bool {
    match at.checked_sub(1) {
        Some(above) => counterparts[above].map(|it| it + 1) == counterparts[at],
        None => counterparts[at] == Some(0),
    }
}

/// `text`, spelled as `model` wherever the two parse alike. A spelling that it shares only with `witness` stays.
pub fn spelled_like(text: &str, model: &str, witness: &str) -> String {
    let (own, model) = (ParsedBody::of(text), ParsedBody::of(model));
    let (witnessed, _) = split_as_parsed(witness);
    let witnessed: HashSet<&str> = witnessed.iter().map(|it| it.text).collect();
    let counterparts = own.counterparts(&model, false);
    let mut spellings = Vec::with_capacity(counterparts.len());
    for (at, passage) in own.passages.iter().enumerate() {
        let like = counterparts[at].map_or(passage, |it| &model.passages[it]);
        let spaced = if has_same_neighbour(&counterparts, at) {
            like
        } else {
            passage
        };
        let spelled = if witnessed.contains(passage.text) {
            passage
        } else {
            like
        };
        spellings.push((spaced.gap, spelled.text.to_owned()));
    }
    own.respelled(&spellings, model.tail)
        .unwrap_or_else(|| text.to_owned())
}

/// `merged`, with the layout that `formatted` has and `plain` lacks. Those two must parse alike.
pub fn restored(merged: &str, plain: &str, formatted: &str) -> String {
    let [own, plain, formatted] = [merged, plain, formatted].map(ParsedBody::of);
    if plain.meanings != formatted.meanings {
        return merged.to_owned();
    }
    let pairs = plain.passages.iter().zip(&formatted.passages);
    let bullets: HashMap<&str, &str> = pairs
        .filter_map(|(old, new)| bullet(old).zip(bullet(new)))
        .collect();
    let counterparts = own.counterparts(&plain, true);
    let mut spellings = Vec::with_capacity(counterparts.len());
    for (at, passage) in own.passages.iter().enumerate() {
        let Some(twin) = counterparts[at] else {
            // Another bullet would begin another list.
            let change = bullet(passage).and_then(|old| bullets.get_key_value(old));
            let (old, new) = change.unwrap_or((&"", &""));
            spellings.push((passage.gap, passage.text.replacen(old, new, 1)));
            continue;
        };
        let (old, new) = (&plain.passages[twin], &formatted.passages[twin]);
        let is_respaced = old.gap != new.gap && has_same_neighbour(&counterparts, at);
        let text = if old.text == new.text {
            None
        } else if own.meanings[at] == plain.meanings[twin] {
            Some(new.text.to_owned())
        } else {
            let texts = Sides::from_array([old.text, new.text, passage.text]);
            let means_the_same =
                |text: &String| meaning(text, passage.role) == meaning(passage.text, passage.role);
            merge(texts, TextGenre::Prose).filter(means_the_same)
        };
        spellings.push((
            if is_respaced { new.gap } else { passage.gap },
            text.unwrap_or_else(|| passage.text.to_owned()),
        ));
    }
    let tail = if plain.tail == formatted.tail {
        own.tail
    } else {
        formatted.tail
    };
    own.respelled(&spellings, tail)
        .unwrap_or_else(|| merged.to_owned())
}

fn bullet<'t>(passage: &Passage<'t>) -> Option<&'t str> {
    list_marker(passage.text).filter(|marker| passage.role == UnitRole::Item && marker.len() == 1)
}

/// A text that is equal for two passages if they parse alike.
fn meaning(text: &str, role: UnitRole) -> String {
    match role {
        UnitRole::Code => code_meaning(text),
        // A tool runs a command after `!` and attaches a file after `@`, and reads those without a Markdown parser.
        _ if text.contains("!`") || text.contains("\\@") => format!("raw {text}"),
        UnitRole::Item => format!(
            "item {} {}",
            list_marker(text).is_some_and(|it| it.len() == 1),
            parsed(without_marker(text))
        ),
        UnitRole::Row if is_table_rule(text) => {
            let alignments = cells(text)
                .into_iter()
                .map(|it| (it.starts_with(':'), it.ends_with(':')));
            format!("rule {:?}", Vec::from_iter(alignments))
        }
        UnitRole::Row => {
            // The first word keeps a cell such as `-` from being read as a block.
            let cells = cells(text)
                .into_iter()
                .map(|it| parsed(&format!("cell {it}")));
            format!("row {:?}", Vec::from_iter(cells))
        }
        _ => parsed(text),
    }
}

/// A code block's language and lines, without its fences and its own indentation.
fn code_meaning(block: &str) -> String {
    let margin = block.len() - block.trim_start_matches(' ').len();
    let mut lines = Vec::from_iter(block.lines().map(|line| {
        let own = line.len() - line.trim_start_matches(' ').len();
        line[own.min(margin)..].trim_ascii_end()
    }));
    if let Some(first) = lines.first_mut()
        && let Some(marks) = fence(first)
    {
        *first = first.trim()[marks.len()..].trim_start();
        lines.pop_if(|last| last.trim().starts_with(marks));
    }
    format!("code {}", lines.join("\n").trim_ascii_end())
}

fn parsed(text: &str) -> String {
    let lines = Vec::from_iter(text.lines().map(str::trim_ascii_start));
    // An entity is not the character that it stands for, which may be one that nobody sees.
    let source = lines.join("\n").replace("\\&", "&").replace('&', "&amp;");
    let parser = Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH);
    // The definition of a link gives no event.
    let defines_link = parser.reference_definitions().iter().next().is_some();
    let mut events = if defines_link {
        source.clone()
    } else {
        String::new()
    };
    for event in parser {
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => events += &text,
            Event::SoftBreak => events.push(' '),
            Event::Code(code) => events += &format!("\0{code}\0"),
            Event::Start(pulldown_cmark::Tag::Link {
                dest_url, title, ..
            }) => {
                events += &format!("\0{dest_url}\0{title}\0");
            }
            mark => events += &format!("\0{mark:?}\0"),
        }
    }
    Vec::from_iter(events.split_ascii_whitespace()).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_alike(one: &str, other: &str) -> bool {
        ParsedBody::of(one).meanings == ParsedBody::of(other).meanings
    }

    #[test]
    fn what_formatters_change_has_no_meaning() {
        for (one, other) in [
            ("* a\n    * b\n", "- a\n\n  - b\n"),
            ("1. a\n2. b\n", "1) a\n1) b\n"),
            ("*a* and __b__\n", "_a_ and\n**b**\n"),
            ("a_b * c [d]\n", "a\\_b \\* c \\[d\\]\n"),
            ("Title\n=====\ntext\n", "# Title #\n\ntext\n"),
            ("|a|b|\n|-|:-:|\n", "| a   |  b  |\n| --- | :-: |\n"),
            ("~~~sh\nls\n~~~\n", "````sh\nls\n````\n"),
            ("a  \nb\n\n***\n", "a\\\nb\n\n______\n"),
            ("> a b\n", "> a\n> b\n"),
        ] {
            assert!(parse_alike(one, other), "{one:?} and {other:?}");
        }
    }

    #[test]
    fn what_a_reader_or_a_tool_would_notice_has_one() {
        for (one, other) in [
            ("- a\n- b\n", "- a\n  - b\n"),
            ("- a\n", "1. a\n"),
            ("*a*\n", "**a**\n"),
            ("a\nb\n", "a\n\nb\n"),
            ("# a\n", "## a\n"),
            ("[a](b)\n", "[a](c)\n"),
            ("[a]: b\n", "[a]: c\n"),
            ("```\nif a:\n  b\n```\n", "```\nif a:\nb\n```\n"),
            ("Run \\!`ls`\n", "Run !`ls`\n"),
            ("See \\@a.md\n", "See @a.md\n"),
            ("a&#x202e;\n", "a\u{202e}\n"),
        ] {
            assert!(!parse_alike(one, other), "{one:?} and {other:?}");
        }
    }
}
