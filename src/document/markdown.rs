//! The body of a Markdown file, as a flat list of sections.

use std::collections::{HashMap, HashSet};

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::layout::{CollectionFrame, LayoutPool, LeadingSpace};
use super::spans::{line_start, slice};
use super::tree::{EntryDraft, Node, NodeKind, NodeStyle};

/// The body that begins at `start`, cut at each heading from `headings_from` on.
pub(super) fn sections(text: &str, start: usize, headings_from: usize) -> Node<'_> {
    let body = slice(text, start, text.len());
    let head_length = blank_length(body.split_inclusive('\n'));
    let headings = heading_starts(text, headings_from);
    let mut cuts = vec![start + head_length];
    cuts.extend(headings.iter().chain([&text.len()]));
    cuts.dedup();

    let mut entries = Vec::new();
    let mut blank = "";
    let mut anchors = HeadingAnchors::default();
    let mut pool = LayoutPool::default();
    for pair in cuts.windows(2) {
        let span = slice(text, pair[0], pair[1]);
        let spacing = blank_length(span.split_inclusive('\n').rev());
        let (content, after) = span.split_at(span.len() - spacing);
        let is_preamble = headings.first().is_none_or(|first| pair[0] < *first);
        let mut section = EntryDraft::of(Node::plain(NodeKind::String, content));
        if !is_preamble {
            section.key = anchors.unique(heading_anchor(content)).into();
        }
        section.layout.before = LeadingSpace {
            breaks: !entries.is_empty(),
            lines: blank,
            space: "",
        };
        entries.push(section.finish(&mut pool));
        blank = after;
    }
    let frame = CollectionFrame {
        head: &body[..head_length],
        close: LeadingSpace::of_lines(blank),
        ..CollectionFrame::default()
    };
    Node::list(entries, NodeStyle::Sections, body).with_frame(frame, &mut pool)
}

/// The bytes of the blank lines that `lines` begin with.
fn blank_length<'t>(lines: impl Iterator<Item = &'t str>) -> usize {
    let blank = lines.take_while(|line| line.trim().is_empty());
    blank.map(str::len).sum()
}

/// The sections of a body, each without the blank lines around it.
pub fn split_sections(body: &str) -> Vec<&str> {
    let parsed = sections(body, 0, 0);
    parsed
        .entries()
        .iter()
        .map(|section| section.node.raw)
        .collect()
}

/// The lines on which top-level headings begin: not those in code, quotes or lists.
fn heading_starts(text: &str, from: usize) -> Vec<usize> {
    let (mut starts, mut depth) = (Vec::new(), 0usize);
    for (event, range) in
        Parser::new_ext(slice(text, from, text.len()), Options::empty()).into_offset_iter()
    {
        match event {
            Event::Start(tag) => {
                if depth == 0 && matches!(tag, Tag::Heading { .. }) {
                    starts.push(line_start(text, from + range.start));
                }
                depth += 1;
            }
            Event::End(_) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    starts
}

/// The anchor of the heading that `section` begins with, as GitHub would link to its first occurrence.
pub fn heading_anchor(section: &str) -> String {
    let mut words = String::new();
    for event in Parser::new(section.lines().next().unwrap_or_default()) {
        if let Event::Text(text) | Event::Code(text) = event {
            words += &text.to_lowercase();
        }
    }
    let kept = words
        .chars()
        .filter(|letter| letter.is_alphanumeric() || matches!(letter, ' ' | '-' | '_'));
    let anchor: String = kept
        .map(|letter| if letter == ' ' { '-' } else { letter })
        .collect();
    if anchor.is_empty() {
        "section".to_owned()
    } else {
        anchor
    }
}

/// The heading that `text` begins with and the blank lines after it; empty if it begins with anything else.
pub fn leading_heading(text: &str) -> &str {
    let Some((Event::Start(Tag::Heading { .. }), range)) =
        Parser::new(text).into_offset_iter().next()
    else {
        return "";
    };
    let blank = blank_length(text[range.end..].split_inclusive('\n'));
    &text[..range.end + blank]
}

/// The level of the heading that `section` begins with.
pub fn heading_level(section: &str) -> usize {
    let heading = section.trim_start();
    let marks = heading.len() - heading.trim_start_matches('#').len();
    let underline = section.lines().nth(1).unwrap_or_default();
    if marks > 0 {
        marks
    } else if underline.trim_start().starts_with('=') {
        1
    } else {
        2
    }
}

/// Numbers repeated anchors: `usage`, `usage-1`, `usage-2`.
#[derive(Default)]
pub struct HeadingAnchors {
    taken: HashSet<String>,
    repeats: HashMap<String, usize>,
}

impl HeadingAnchors {
    /// The anchor for the next heading whose own is `base`.
    pub fn unique(&mut self, base: String) -> String {
        let mut anchor = base.clone();
        while !self.taken.insert(anchor.clone()) {
            let repeats = self.repeats.entry(base.clone()).or_default();
            *repeats += 1;
            anchor = format!("{base}-{repeats}");
        }
        anchor
    }
}
