//! Writes a planned value as text, from the bytes that the documents already have, and checks the result.
//!
//! Entries that stay are copied. Comments and spacing go through the three-way rule like values. Only what moves
//! between documents is re-indented, and only what no document spells is written afresh.

mod anchors;
mod banners;
mod block;
mod block_scalar;
mod dotted;
mod flow;
mod habits;
mod sections;
mod spell;
mod tables;
mod trivia;

use std::collections::HashSet;

use super::planned::{PlannedEntry, PlannedValue};
use super::tree::{Collection, Entry, Node, Style};
use super::{Document, Format, Syntax, lines};
use crate::tree::{Side, Sides};
use banners::Banners;
pub use block_scalar::merge_block_scalars;
use habits::Habits;

/// Text that was parsed again and found to be the planned value.
pub struct Spliced {
    pub body: String,
    /// The text ends in a block scalar that it did not end in before, whose value includes the final newline.
    pub needs_final_newline: bool,
}

/// Writes `root`. Nothing is returned unless the text parses to exactly the planned value.
pub fn splice(documents: Sides<Option<&Document<'_>>>, root: &PlannedEntry<'_>) -> Option<Spliced> {
    let host = documents.live?;
    let planned = root.hash()?;
    let (banners, mut aliased) = (Banners::of(root), HashSet::new());
    anchors::aliased(root, &mut aliased);
    let checked = |mut body: String| loop {
        let parsed = Document::parse(host.format, &body, host.nesting)
            .ok()
            .filter(|it| it.root.node.hash == planned)?;
        let twins = anchors::new_twins(
            &parsed.root.node,
            documents.present().map(|document| &document.root.node),
        );
        if twins.is_empty() {
            let [before, after] = [host, &parsed].map(|document| {
                document
                    .root
                    .node
                    .final_block_scalar()
                    .map(|node| node.hash)
            });
            return Some(Spliced {
                body,
                needs_final_newline: after.is_some() && after != before,
            });
        }
        body = anchors::without(&body, twins, &aliased)?;
    };
    let habits = documents.each(Habits::of);
    let (banners, aliased) = (&banners, &aliased);
    let written = |plainly| {
        Splicer {
            format: host.format,
            syntax: host.syntax,
            habits,
            banners,
            aliased,
            plainly,
        }
        .file(root)
    };
    let by_lines =
        || lines::merge(documents.map(|document| document.map_or("", |document| document.text)));
    checked(written(false))
        .or_else(|| checked(by_lines()?))
        .or_else(|| checked(written(true)))
}

struct Splicer<'h> {
    format: Format,
    syntax: Syntax,
    habits: Sides<Option<Habits<'h>>>,
    banners: &'h Banners<'h>,
    /// The anchors that the plan's aliases refer to.
    aliased: &'h HashSet<&'h str>,
    /// The second attempt: new values are spelled the safest way, whatever that does to their looks.
    plainly: bool,
}

/// The entries of a planned map or list, and the side whose brackets and indentation hold them.
struct Parts<'s, 't> {
    side: Side,
    frame: &'t Node<'t>,
    collections: Sides<Option<&'t Collection<'t>>>,
    planned_entries: PlannedEntries<'s, 't>,
}

enum PlannedEntries<'s, 't> {
    Planned(&'s [PlannedEntry<'t>]),
    Copied(Vec<PlannedEntry<'t>>),
}

impl<'t> Parts<'_, 't> {
    fn planned_entries(&self) -> &[PlannedEntry<'t>] {
        match &self.planned_entries {
            PlannedEntries::Planned(planned_entries) => planned_entries,
            PlannedEntries::Copied(planned_entries) => planned_entries,
        }
    }

    fn kept(&self) -> impl Iterator<Item = &PlannedEntry<'t>> {
        self.planned_entries()
            .iter()
            .filter(|planned| planned.value.is_some())
    }

    fn is_empty(&self) -> bool {
        self.kept().next().is_none()
    }

    /// Whether the plan has live's entries in another order.
    fn is_reordered(&self) -> bool {
        !self
            .kept()
            .filter_map(|planned| planned.entries.live)
            .map(std::ptr::from_ref)
            .is_sorted()
    }
}

/// Orders the entries of one TOML file as they are written.
fn place_of(entry: &Entry<'_>) -> usize {
    entry.label.as_ptr().addr()
}

/// How a collection is laid out, apart from what is in it.
#[derive(PartialEq)]
struct Shape {
    style: Style,
    first_breaks: bool,
    step: usize,
    close_breaks: bool,
    trailing_comma: bool,
}

impl Shape {
    fn of(node: &Node<'_>) -> Option<Shape> {
        let collection = node.collection()?;
        let first = collection.first_written()?;
        Some(Shape {
            style: node.style,
            first_breaks: first.before.breaks,
            step: first.indent.saturating_sub(collection.margin),
            close_breaks: collection.close.breaks,
            trailing_comma: collection.trailing_comma,
        })
    }
}

/// Opens up a planned map or list; nothing for a scalar or a new value.
fn parts<'s, 't>(planned: &'s PlannedEntry<'t>) -> Option<Parts<'s, 't>> {
    match planned.value.as_ref()? {
        PlannedValue::New(_) => None,
        PlannedValue::Take(side, node) => {
            let collection = node.collection()?;
            let planned_entries = PlannedEntries::Copied(
                collection
                    .entries
                    .iter()
                    .map(|entry| PlannedEntry::only(*side, entry))
                    .collect(),
            );
            let collections = Sides::from_fn(|each| (each == *side).then_some(collection));
            Some(Parts {
                side: *side,
                frame: node,
                collections,
                planned_entries,
            })
        }
        PlannedValue::Rebuilt(planned_entries) => {
            let nodes = planned
                .entries
                .each(|entry| &entry.node)
                .filter(|node| node.collection().is_some());
            let shapes = nodes.map(|node| Shape::of(node?));
            let ends_empty = planned_entries
                .iter()
                .all(|planned| planned.value.is_none());
            let side = match shapes.layout_side() {
                _ if ends_empty && nodes.target.is_some() && shapes.target.is_none() => {
                    Side::Target
                }
                Some(side) => side,
                None => nodes.each(|_| ()).layout_side()?,
            };
            // Upstream's new layout is not taken if it may have no room for the operator's comments.
            let is_cramped =
                side == Side::Target && nodes.live.zip(nodes.target).is_some_and(lacks_room);
            let side = if is_cramped && trivia::has_own(planned) {
                Side::Live
            } else {
                side
            };
            let collections = nodes.map(|node| node?.collection());
            Some(Parts {
                side,
                frame: nodes[side]?,
                collections,
                planned_entries: PlannedEntries::Planned(planned_entries),
            })
        }
    }
}

/// A rebuilt collection for use within a line. Upstream's block or table cannot stand there, so live's brackets stay.
fn parts_if_rebuilt<'s, 't>(planned: &'s PlannedEntry<'t>) -> Option<Parts<'s, 't>> {
    let parts = planned.leaf().is_none().then(|| parts(planned)).flatten()?;
    Some(
        match planned
            .entries
            .live
            .filter(|live| live.node.style == Style::Flow && parts.frame.style != Style::Flow)
        {
            Some(live) => Parts {
                side: Side::Live,
                frame: &live.node,
                ..parts
            },
            None => parts,
        },
    )
}

/// The operator's comments inside a rebuilt block or table that is written on one line, as an emptied one is.
fn left_behind(planned: &PlannedEntry<'_>, indent: usize) -> String {
    let flattened = parts_if_rebuilt(planned)
        .filter(|parts| !matches!(parts.frame.style, Style::Flow | Style::Loose));
    flattened
        .map(|_| trivia::from_inside(planned, indent, ' '))
        .unwrap_or_default()
}

/// Whether a comment that has a place in the old layout could have none in the new.
fn lacks_room((old, new): (&Node<'_>, &Node<'_>)) -> bool {
    match (old.style, new.style) {
        (Style::Flow, Style::Flow) => !new.entries().iter().any(Entry::starts_a_line),
        (Style::Flow, _) => old
            .collection()
            .is_some_and(|old| !old.head.trim().is_empty() || old.close.lines.contains('#')),
        (_, new) => matches!(new, Style::Flow | Style::Loose),
    }
}

impl Splicer<'_> {
    fn file(&self, root: &PlannedEntry<'_>) -> String {
        match (self.format, root.leaf()) {
            (_, Some(node)) if !node.raw.is_empty() => node.raw.to_owned(),
            (Format::Markdown | Format::Prose, _) => self.markdown(root),
            (Format::Json | Format::Yaml | Format::Toml, _) => self.stream(root),
        }
    }

    /// Writes the documents of a file, or the fields of front matter.
    fn stream(&self, stream: &PlannedEntry<'_>) -> String {
        let mut out = block::Lines::default();
        let Some(documents) = parts(stream) else {
            return out.text;
        };
        for (index, document) in documents.kept().enumerate() {
            let header = trivia::verbatim(document.entries.each(|entry| entry.before.lines));
            if index > 0
                && !header
                    .lines()
                    .any(|line| line.starts_with("---") || line.starts_with("..."))
            {
                out.push("---\n");
            }
            out.push_comments(&header, 0);
            self.document(&mut out, document);
        }
        out.push_comments(
            &trivia::verbatim(
                documents
                    .collections
                    .each(|collection| collection.close.lines),
            ),
            0,
        );
        out.text
    }

    fn document(&self, out: &mut block::Lines, document: &PlannedEntry<'_>) {
        let indent = document
            .entries
            .each(|entry| entry.indent)
            .layout()
            .unwrap_or(0);
        match parts(document) {
            Some(root) if self.syntax == Syntax::Toml => out.push(&self.tables(&root)),
            Some(root) if root.frame.style == Style::Block && !root.is_empty() => {
                if !out.text.is_empty() && !out.text.ends_with('\n') {
                    out.push("\n");
                }
                self.block_entries(
                    out,
                    &root,
                    root.frame.entries().first().map_or(0, |first| first.indent),
                );
            }
            // A YAML file that was left with no keys must still load as a map; empty front matter already does.
            Some(root) if root.frame.style == Style::Block && root.frame.is_map() => {
                root.planned_entries()
                    .iter()
                    .for_each(|planned| out.push(&trivia::orphans(planned, 0, ' ')));
                if self.format == Format::Yaml && !root.frame.entries().is_empty() {
                    out.push("{}\n");
                }
            }
            _ => match document
                .leaf()
                .filter(|node| node.style == Style::BlockScalar)
            {
                Some(node) => out.push(&trivia::spaced(node.props, node.raw)),
                None => out.push(&format!(
                    "{}{}\n",
                    self.inline(document, indent, false),
                    trivia::trail(document)
                )),
            },
        }
    }
}

/// The entry that a taken value comes from.
fn source<'t>(planned: &PlannedEntry<'t>) -> Option<(Side, &'t Entry<'t>)> {
    match planned.value {
        Some(PlannedValue::Take(side, _)) => Some((side, planned.entries[side]?)),
        _ => None,
    }
}
