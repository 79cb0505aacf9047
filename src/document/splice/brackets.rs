//! Writes a rebuilt collection between the brackets of its model, with that one's line breaks,
//! commas and comments.

use super::comments;
use super::dotted::{self, BracketItem};
use super::indent::shift;
use super::indent_style::is_bare_separator;
use super::parts::{PlannedParts, label_of};
use super::splicer::{Splicer, YamlContext};
use crate::document::format::Syntax;
use crate::document::layout::LeadingSpace;
use crate::document::planned::PlannedEntry;
use crate::document::spans::{indent_of, is_blank};
use crate::document::tree::{NodeCollection, NodeEntry, NodeStyle};
use crate::tree::{Side, Sides};

impl Splicer<'_> {
    /// The collection, for an entry whose line is indented by `indent`.
    pub fn brackets<'t>(
        &self,
        parts: &PlannedParts<'_, 't>,
        model: &'t NodeCollection<'t>,
        indent: usize,
    ) -> String {
        let mut brackets = BracketWriter {
            splicer: self,
            parts,
            model,
            indent,
            is_multiline: model.frame().close.breaks
                || model.entries.iter().any(NodeEntry::starts_a_line),
            out: String::new(),
            line_indent: indent,
            trail: "",
            orphans: String::new(),
            written: 0,
        };
        brackets.open();
        if parts.model.is_map() && self.syntax == Syntax::Toml {
            let items = dotted::flattened(parts);
            let count = items.iter().filter(|it| it.planned.value.is_some()).count();
            for item in &items {
                brackets.item(item, count);
            }
        } else {
            let count = parts.kept().count();
            for child in parts.children() {
                brackets.item(&BracketItem::plain(child), count);
            }
        }
        brackets.close()
    }
}

struct BracketWriter<'a, 't> {
    splicer: &'a Splicer<'a>,
    parts: &'a PlannedParts<'a, 't>,
    model: &'t NodeCollection<'t>,
    /// The indentation of the line with the opening bracket.
    indent: usize,
    /// Whether the model has several lines. The target's comments are left out of one that has not.
    is_multiline: bool,
    out: String,
    /// The indentation of the current line.
    line_indent: usize,
    /// The rest of the current line, held back until it is known whether a comma comes first.
    trail: &'t str,
    /// Comments that wait for the next entry, or for the closing bracket.
    orphans: String,
    /// The number of entries written so far.
    written: usize,
}

impl<'t> BracketWriter<'_, 't> {
    fn open(&mut self) {
        self.out
            .push(if self.parts.model.is_map() { '{' } else { '[' });
        if self.is_multiline {
            let heads = self.parts.collections.each(|it| it.frame().head);
            self.trail = comments::rest_of_line(heads);
        }
    }

    /// Writes one of `count` entries that stay, or takes in the comments of one that goes.
    fn item(&mut self, item: &BracketItem<'_, 't>, count: usize) {
        let planned = &*item.planned;
        let (side, spacing) = self.spacing(planned);
        let space = self.space(side, spacing);
        if spacing.breaks {
            self.line_indent = indent_of(&space);
        }
        let indent = self.splicer.indent(self.line_indent);
        self.orphans += &shift(&item.displaced, 0, indent);
        if planned.value.is_none() {
            self.orphans += &self.splicer.banners.remains(planned, indent);
            return;
        }
        let mut lines = std::mem::take(&mut self.orphans);
        if self.is_multiline {
            lines += &self.splicer.banners.lead(planned, indent);
        } else {
            lines += &comments::orphans(planned, indent);
        }
        self.begin(LeadingSpace {
            breaks: spacing.breaks,
            lines: &lines,
            space: &space,
        });

        let layouts = planned.entries.each(NodeEntry::layout);
        // A comment in front of an entry stays with it, even where the entry's spacing does not.
        if is_blank(&space) {
            let in_front = layouts.each(|layout| layout.before.space.trim_start());
            self.out += in_front.layout().unwrap_or_default();
        }
        let value = self
            .splicer
            .inline(planned, self.line_indent, YamlContext::Flow);
        if self.parts.model.is_map() {
            self.key(item, &value);
        }
        self.out += &value;

        self.written += 1;
        let pad = layouts.each(|layout| layout.pad).layout().unwrap_or("");
        if self.written < count || self.model.frame().trailing_comma {
            self.out.extend([pad, ","]);
        } else if !is_blank(pad) {
            self.out += pad;
        }
        self.trail = if self.is_multiline {
            comments::trail(planned)
        } else {
            ""
        };
    }

    fn close(mut self) -> String {
        let mut footer = std::mem::take(&mut self.orphans);
        if self.is_multiline {
            let footers = self.parts.collections.each(footer_of);
            footer += &comments::merged(footers, self.splicer.indent(self.line_indent));
        }
        let close = self.model.frame().close;
        let is_emptied = self.written == 0 && !self.model.entries.is_empty();
        let has_comments = ![&footer, self.trail, close.space].into_iter().all(is_blank);
        if !is_emptied || has_comments {
            let space = self.space(self.parts.side, close);
            self.begin(LeadingSpace {
                breaks: close.breaks,
                lines: &footer,
                space: &space,
            });
        }
        self.out
            .push(if self.parts.model.is_map() { '}' } else { ']' });
        self.out
    }

    /// Ends the current line if need be, and writes what precedes an entry or the closing bracket.
    fn begin(&mut self, spacing: LeadingSpace<'_>) {
        let LeadingSpace {
            breaks,
            lines,
            space,
        } = spacing;
        let fits_in_line = !breaks
            && is_blank(self.trail)
            && lines.lines().all(|line| line.trim().starts_with("/*"));
        if fits_in_line {
            for line in lines.lines() {
                self.out.extend([&space[..indent_of(space)], line.trim()]);
            }
        } else {
            self.out.extend([self.trail, "\n", lines]);
            if !breaks {
                self.out += &self.splicer.indent(self.indent + 1).text();
            }
        }
        self.out += space;
    }

    /// Chooses the spacing of the next entry: as on a side that is laid out like the model, else like its neighbours.
    fn spacing(&self, planned: &PlannedEntry<'t>) -> (Side, LeadingSpace<'t>) {
        let model_side = self.parts.side;
        let own = Sides::from_fn(|side| self.own_spacing(planned, side));
        let chosen = own.each(|it| (it.breaks, it.space)).layout_side();
        // A new entry on a shared line follows the model's spacing, not the target's.
        if let Some(side) = chosen
            && let Some(spacing) = own[side]
            && (spacing.breaks || own[model_side].is_some())
        {
            return (side, spacing);
        }
        (model_side, self.neighbours_spacing())
    }

    /// The spacing that an entry has on one side, if that suits the place where it is written.
    fn own_spacing(&self, planned: &PlannedEntry<'t>, side: Side) -> Option<LeadingSpace<'t>> {
        let entry = planned.entries[side]?.first_written();
        let collection = self.parts.collections[side]?;
        let first = collection.first_written()?;
        let is_alike = side == self.parts.side
            || (opening_of(collection) == opening_of(self.model) && !self.splicer.squeezes(side));
        let before = entry.layout().before;
        let is_same_place = std::ptr::eq(first, entry) == (self.written == 0)
            || (first.layout().before.breaks && before.breaks);
        (is_alike && is_same_place).then_some(before)
    }

    fn neighbours_spacing(&self) -> LeadingSpace<'t> {
        let first = self.model.first_written().map(|it| it.layout().before);
        let second = self.model.second_written().map(|it| it.layout().before);
        let neighbour = if self.written == 0 {
            first
        } else {
            second.or(first.filter(|only| only.breaks))
        };
        let space = match neighbour {
            Some(spacing) => &spacing.space[..indent_of(spacing.space)],
            None if self.written == 0 || self.splicer.comma_space().is_empty() => "",
            None => " ",
        };
        LeadingSpace {
            breaks: neighbour.is_some_and(|spacing| spacing.breaks),
            lines: "",
            space,
        }
    }

    /// The space from `side`, re-indented if it begins a line.
    fn space(&self, side: Side, spacing: LeadingSpace<'_>) -> String {
        let from = self.parts.collections[side].map_or(0, |it| it.frame().margin);
        let width = indent_of(spacing.space);
        let moved = self.splicer.moved_width(side, width, from, self.indent);
        if spacing.breaks && moved != width {
            self.splicer.indent(moved).text() + &spacing.space[width..]
        } else {
            spacing.space.to_owned()
        }
    }

    /// Writes a key, and the gap that suits its value.
    fn key(&mut self, item: &BracketItem<'_, 't>, value: &str) {
        let planned = &*item.planned;
        let bracketed = planned
            .entries
            .filter(|entry| entry.within() == NodeStyle::Flow && !entry.is_key_prefix());
        let as_dotted = bracketed.filter(|entry| entry.layout().dots == item.parents.len());
        if let Some(label) = as_dotted.each(NodeEntry::label).layout() {
            self.out += label;
        } else {
            for parent in &item.parents {
                self.out.extend([&self.splicer.spell_key(parent), "."]);
            }
            self.out += &self.splicer.portable_label(planned.key, label_of(planned));
        }

        let alike = bracketed.filter(|entry| is_omitted(entry) == value.is_empty());
        let gaps = alike.each(|entry| entry.layout().gap);
        if gaps[self.parts.side].is_some() {
            self.out += gaps.layout().unwrap_or_default();
        } else {
            let gap = self.neighbours_gap();
            self.out += gap.unwrap_or(self.splicer.separator());
        }
    }

    fn neighbours_gap(&self) -> Option<&'t str> {
        let first = self.model.first_written()?;
        let gap = first.layout().gap;
        // YAML needs the space after a plain key's colon, even where a quoted neighbour has none.
        if self.splicer.is_yaml() || !is_bare_separator(gap) || first.node.raw.is_empty() {
            return None;
        }
        Some(gap)
    }
}

/// Whether nothing at all is written for the entry's value.
fn is_omitted(entry: &NodeEntry<'_>) -> bool {
    entry.node.raw.is_empty() && entry.node.props().is_empty()
}

/// The style of a collection's first entry, whether it starts a line, and its indentation.
fn opening_of(collection: &NodeCollection<'_>) -> Option<(NodeStyle, bool, usize)> {
    let first = collection.first_written()?;
    Some((
        first.within(),
        first.layout().before.breaks,
        collection.step()?,
    ))
}

/// The lines after a collection's last entry, with that entry's indentation.
fn footer_of<'t>(collection: &NodeCollection<'t>) -> (&'t str, usize) {
    let frame = collection.frame();
    let indent = match collection.entries.last() {
        Some(last) => last.first_written().layout().indent,
        None => frame.margin,
    };
    (frame.close.lines, indent)
}
