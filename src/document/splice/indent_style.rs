//! Learns how a document is indented and spaced, so that text which moves into it can be formatted to match.

use std::collections::BTreeMap;

use crate::document::format::FileFormat;
use crate::document::parse::Document;
use crate::document::spans::is_blank;
use crate::document::tree::{Node, NodeCollection, NodeStyle};

/// The number of collections that are sampled to learn a document's style.
const SAMPLE: usize = 200;

/// The usual indentation and spacing of a document.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct IndentStyle<'a> {
    /// The usual step of indentation.
    pub unit: Option<usize>,
    /// The usual step from a YAML key to the dashes of its list.
    pub dash: Option<usize>,
    pub tabs: bool,
    /// JSON that has no line break within a value.
    pub one_line: bool,
    /// The first separator found between a key and its value in brackets.
    pub colon: Option<&'a str>,
    /// The first space found after a comma within a line.
    pub comma: Option<&'a str>,
}

impl<'a> IndentStyle<'a> {
    pub fn of(document: &Document<'a>) -> IndentStyle<'a> {
        let root = document.data();
        let mut survey = StyleSurvey::default();
        survey.visit(root);
        let one_line = match document.format {
            FileFormat::Json => !root.entries().is_empty() && !root.raw.contains('\n'),
            FileFormat::JsonLines => true,
            _ => false,
        };
        IndentStyle {
            unit: commonest(survey.units),
            dash: commonest(survey.dashes),
            one_line,
            ..survey.style
        }
    }
}

/// Whether a gap has nothing but spaces around its colon or equals sign.
pub fn is_bare_separator(gap: &str) -> bool {
    matches!(gap.trim_matches(' '), ":" | "=")
}

/// The number of times that each step of indentation was seen.
type StepCounts = BTreeMap<usize, usize>;

fn commonest(counts: StepCounts) -> Option<usize> {
    let (step, _) = counts.into_iter().max_by_key(|(_, count)| *count)?;
    Some(step)
}

#[derive(Default)]
struct StyleSurvey<'a> {
    style: IndentStyle<'a>,
    units: StepCounts,
    dashes: StepCounts,
    seen: usize,
}

impl<'a> StyleSurvey<'a> {
    fn visit(&mut self, node: &Node<'a>) {
        let Some(collection) = node.collection() else {
            return;
        };
        self.seen += usize::from(!collection.entries.is_empty());
        if node.style == NodeStyle::Flow {
            self.note_brackets(collection);
        }
        for entry in &collection.entries {
            if self.seen >= SAMPLE {
                return;
            }
            if node.is_map() && node.style == NodeStyle::Block {
                self.note_block_under_key(&entry.node);
            }
            self.visit(&entry.node);
        }
    }

    fn note_block_under_key(&mut self, node: &Node<'a>) {
        if node.style == NodeStyle::Block
            && let Some(step) = node.collection().and_then(NodeCollection::step)
        {
            let counts = if node.is_list() {
                &mut self.dashes
            } else {
                &mut self.units
            };
            *counts.entry(step).or_default() += 1;
        }
    }

    fn note_brackets(&mut self, collection: &NodeCollection<'a>) {
        let (Some(first), Some(step)) = (collection.first_written(), collection.step()) else {
            return;
        };
        let first = first.layout();
        if first.before.breaks {
            *self.units.entry(step).or_default() += 1;
            self.style.tabs |= first.before.space.starts_with('\t');
        }
        if is_bare_separator(first.gap) {
            self.style.colon.get_or_insert(first.gap);
        }
        if let Some(second) = collection.second_written() {
            let before = second.layout().before;
            if !before.breaks && is_blank(before.space) {
                self.style.comma.get_or_insert(before.space);
            }
        }
    }
}
