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

use super::tree::{Collection, Entry, Node, Style};
use super::weave::{Strand, Weave};
use super::{Document, Format, lines};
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
pub fn splice(documents: Sides<Option<&Document<'_>>>, root: &Strand<'_>) -> Option<Spliced> {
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
    strands: Strands<'s, 't>,
}

enum Strands<'s, 't> {
    Planned(&'s [Strand<'t>]),
    Copied(Vec<Strand<'t>>),
}

impl<'t> Parts<'_, 't> {
    fn strands(&self) -> &[Strand<'t>] {
        match &self.strands {
            Strands::Planned(strands) => strands,
            Strands::Copied(strands) => strands,
        }
    }

    fn kept(&self) -> impl Iterator<Item = &Strand<'t>> {
        self.strands()
            .iter()
            .filter(|strand| strand.weave.is_some())
    }

    fn is_empty(&self) -> bool {
        self.kept().next().is_none()
    }

    /// Whether the plan has live's entries in another order.
    fn is_reordered(&self) -> bool {
        !self
            .kept()
            .filter_map(|strand| strand.entries.live)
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
fn parts<'s, 't>(strand: &'s Strand<'t>) -> Option<Parts<'s, 't>> {
    match strand.weave.as_ref()? {
        Weave::New(_) => None,
        Weave::Take(side, node) => {
            let collection = node.collection()?;
            let strands = Strands::Copied(
                collection
                    .entries
                    .iter()
                    .map(|entry| Strand::only(*side, entry))
                    .collect(),
            );
            let collections = Sides::from_fn(|each| (each == *side).then_some(collection));
            Some(Parts {
                side: *side,
                frame: node,
                collections,
                strands,
            })
        }
        Weave::Rebuilt(strands) => {
            let nodes = strand
                .entries
                .each(|entry| &entry.node)
                .filter(|node| node.collection().is_some());
            let shapes = nodes.map(|node| Shape::of(node?));
            let ends_empty = strands.iter().all(|strand| strand.weave.is_none());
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
            let side = if is_cramped && trivia::has_own(strand) {
                Side::Live
            } else {
                side
            };
            let collections = nodes.map(|node| node?.collection());
            Some(Parts {
                side,
                frame: nodes[side]?,
                collections,
                strands: Strands::Planned(strands),
            })
        }
    }
}

/// A rebuilt collection for use within a line. Upstream's block or table cannot stand there, so live's brackets stay.
fn parts_if_rebuilt<'s, 't>(strand: &'s Strand<'t>) -> Option<Parts<'s, 't>> {
    let parts = strand.leaf().is_none().then(|| parts(strand)).flatten()?;
    Some(
        match strand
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
fn left_behind(strand: &Strand<'_>, indent: usize) -> String {
    let flattened = parts_if_rebuilt(strand)
        .filter(|parts| !matches!(parts.frame.style, Style::Flow | Style::Loose));
    flattened
        .map(|_| trivia::from_inside(strand, indent, ' '))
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
    fn file(&self, root: &Strand<'_>) -> String {
        match (self.format, root.leaf()) {
            (_, Some(node)) if !node.raw.is_empty() => node.raw.to_owned(),
            (Format::Markdown | Format::Prose, _) => self.markdown(root),
            _ => self.stream(root),
        }
    }

    /// Writes the documents of a file, or the fields of front matter.
    fn stream(&self, stream: &Strand<'_>) -> String {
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

    fn document(&self, out: &mut block::Lines, document: &Strand<'_>) {
        let indent = document
            .entries
            .each(|entry| entry.indent)
            .layout()
            .unwrap_or(0);
        match parts(document) {
            Some(root) if self.format == Format::Toml => out.push(&self.tables(&root)),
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
                root.strands()
                    .iter()
                    .for_each(|strand| out.push(&trivia::orphans(strand, 0, ' ')));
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
fn source<'t>(strand: &Strand<'t>) -> Option<(Side, &'t Entry<'t>)> {
    match strand.weave {
        Some(Weave::Take(side, _)) => Some((side, strand.entries[side]?)),
        _ => None,
    }
}
