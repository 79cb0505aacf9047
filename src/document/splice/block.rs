//! Writes YAML's block collections.

use super::block_lines::{OpenScalar, YamlOutput};
use super::block_scalar::BlockScalar;
use super::comments;
use super::indent::{Indent, shift, spaced};
use super::parts::{PlannedParts, label_of, left_behind};
use super::splicer::{SpellingMode, Splicer, YamlContext};
use crate::document::lines;
use crate::document::planned::PlannedEntry;
use crate::document::spans::is_blank;
use crate::document::tree::{Node, NodeCollection, NodeEntry, NodeKind, NodeStyle};
use crate::tree::Side;

/// The kind of thing that follows a key or dash, which decides the gap that suits it.
#[derive(Clone, Copy, PartialEq)]
enum ValueOpening {
    Nothing,
    Text,
    /// A collection whose first entry shares the dash's line.
    FirstEntry,
}

impl ValueOpening {
    fn of(node: &Node<'_>) -> ValueOpening {
        if !node.props().is_empty() {
            return ValueOpening::Text;
        }
        if node.style != NodeStyle::Block {
            return ValueOpening::text(node.raw);
        }
        match node.entries().first() {
            Some(first) if !first.layout().before.breaks => ValueOpening::FirstEntry,
            _ => ValueOpening::Nothing,
        }
    }

    fn text(text: &str) -> ValueOpening {
        if text.is_empty() {
            ValueOpening::Nothing
        } else {
            ValueOpening::Text
        }
    }
}

/// The position at which an entry is written.
#[derive(Clone, Copy)]
struct BlockSlot {
    /// Whether a map or a list holds it.
    holder: NodeKind,
    column: usize,
}

impl Splicer<'_> {
    /// Writes the entries of a block map or list, each beginning at `column`.
    pub fn block_entries(&self, out: &mut YamlOutput, parts: &PlannedParts<'_, '_>, column: usize) {
        let holder = parts.model.kind();
        let indent = Indent::spaces(column);
        for child in parts.children() {
            if child.value.is_none() {
                out.push_comments(&self.banners.remains(child, indent), column);
            } else {
                out.push_comments(&self.banners.lead(child, indent), column);
                self.block_entry(out, child, BlockSlot { holder, column });
            }
        }
    }

    fn block_entry(&self, out: &mut YamlOutput, planned: &PlannedEntry<'_>, place: BlockSlot) {
        if let Some((side, entry)) = planned.source()
            && self.is_copyable(planned, side, entry)
        {
            return copy(out, entry, place.column);
        }
        if let Some(parts) = PlannedParts::of(planned)
            && parts.model.style == NodeStyle::Block
            && !parts.is_empty()
        {
            return self.nested_block(out, planned, &parts, place);
        }
        if let Some(node) = planned.leaf()
            && let Some(scalar) = self.as_block_scalar(planned, node)
        {
            let header = spaced(&self.aliased.props(planned, node), &scalar.header);
            out.push(&self.first_line(planned, place, &header));
            let indent = place.column + self.scalar_step(planned, &scalar);
            out.push(&shift(&scalar.body, scalar.indent, Indent::spaces(indent)));
            out.open = Some(OpenScalar::of(&scalar, indent));
            return;
        }
        let value = self.inline(planned, place.column, YamlContext::Block);
        out.push(&self.first_line(planned, place, &value));
        out.push(&left_behind(planned, place.column));
    }

    /// Whether the entry's own text is already what the three-way rule gives.
    fn is_copyable(&self, planned: &PlannedEntry<'_>, side: Side, entry: &NodeEntry<'_>) -> bool {
        let is_restyled = self.imposed(side, |style| style.unit).is_some()
            || self.imposed(side, |style| style.dash).is_some();
        let openings = planned
            .entries
            .each(|entry| (entry.label(), entry.layout().gap, entry.node.anchor()));
        entry.within() == NodeStyle::Block
            && self.trusts(side)
            && !is_restyled
            && comments::trail(planned) == entry.layout().trail
            && self.aliased.anchor(planned) == entry.node.anchor()
            && openings.layout() == openings[side]
    }

    fn nested_block(
        &self,
        out: &mut YamlOutput,
        planned: &PlannedEntry<'_>,
        parts: &PlannedParts<'_, '_>,
        place: BlockSlot,
    ) {
        let props = self.aliased.props(planned, parts.model);
        let shares_line = ValueOpening::of(parts.model) == ValueOpening::FirstEntry
            && props.is_empty()
            && is_blank(comments::trail(planned));
        if shares_line {
            let opening = self.opening(planned, place, ValueOpening::FirstEntry);
            self.compact(out, parts, &opening, place.column);
        } else {
            out.push(&self.first_line(planned, place, &props));
            self.block_entries(out, parts, place.column + self.step(parts, place.holder));
        }
    }

    /// An entry's first line, with `text` after the key or dash.
    fn first_line(&self, planned: &PlannedEntry<'_>, place: BlockSlot, text: &str) -> String {
        let opening = self.opening(planned, place, ValueOpening::text(text));
        format!("{opening}{text}{}\n", comments::trail(planned))
    }

    /// An entry's line up to its value: indentation, key, and colon or dash.
    fn opening(
        &self,
        planned: &PlannedEntry<'_>,
        place: BlockSlot,
        follows: ValueOpening,
    ) -> String {
        let indent = Indent::spaces(place.column);
        let in_block = planned
            .entries
            .filter(|entry| entry.within() == NodeStyle::Block);
        let label = match in_block.each(NodeEntry::label).layout() {
            Some(label) => label.to_owned(),
            None if place.holder == NodeKind::Map => {
                self.portable_label(planned.key, label_of(planned))
            }
            None => String::new(),
        };
        let alike = in_block.filter(|entry| {
            ValueOpening::of(&entry.node) == follows && !entry.layout().gap.is_empty()
        });
        let side = alike.each(|entry| entry.layout().gap).layout_side();
        let gap = match side.and_then(|side| alike[side]) {
            Some(entry) => moved_gap(entry, indent),
            None => new_gap(&label, place, follows),
        };
        [indent.text(), label, gap].concat()
    }

    /// Writes `- key: value`, with the comments of the first entry above the dash.
    fn compact(
        &self,
        out: &mut YamlOutput,
        parts: &PlannedParts<'_, '_>,
        opening: &str,
        column: usize,
    ) {
        let inner = opening.rsplit('\n').next().unwrap_or_default().len();
        let mut nested = YamlOutput::default();
        self.block_entries(&mut nested, parts, inner);
        let lines = nested.text.split_inclusive('\n');
        let above = lines.take_while(|line| is_blank(line) || line.trim_start().starts_with('#'));
        let (above, entries) = nested.text.split_at(above.map(str::len).sum());
        out.push_comments(&shift(above, inner, Indent::spaces(column)), column);
        out.push(opening);
        out.push(entries.trim_start_matches(' '));
        out.open = nested.open;
    }

    /// The indentation of a collection's entries, counted from their parent's.
    fn step(&self, parts: &PlannedParts<'_, '_>, holder: NodeKind) -> usize {
        let own = parts.model.collection().and_then(NodeCollection::step);
        let unit = self.imposed(parts.side, |style| style.unit);
        if holder == NodeKind::List || parts.model.is_map() {
            return unit.or(own).unwrap_or(2).max(1);
        }
        // The dashes of a list may stand right below its key.
        let imposed = if self.styles.live.is_some_and(|style| style.dash.is_some()) {
            self.imposed(parts.side, |style| style.dash)
        } else if own == Some(0) {
            None
        } else {
            unit
        };
        imposed.or(own).unwrap_or(2)
    }

    /// The value as a block scalar, if it is one on its side, or is new and best written as one.
    fn as_block_scalar(&self, planned: &PlannedEntry<'_>, node: &Node<'_>) -> Option<BlockScalar> {
        if let Some((side, entry)) = planned.source() {
            return if self.trusts(side) {
                BlockScalar::of(entry)
            } else {
                None
            };
        }
        let text = node.as_str()?;
        let old_style = planned.entries.live.map(|entry| entry.node.style);
        if old_style == Some(NodeStyle::Quoted) || self.spelling == SpellingMode::Safest {
            return None;
        }
        if let Some((merged, read)) = BlockScalar::merged(planned.entries, lines::merge)
            && read == text
        {
            return Some(merged);
        }
        match BlockScalar::refolded(planned.entries, text) {
            None if text.contains('\n') => BlockScalar::literal(text),
            refolded => refolded,
        }
    }

    /// The indentation of a block scalar's lines, counted from its key's.
    fn scalar_step(&self, planned: &PlannedEntry<'_>, scalar: &BlockScalar) -> usize {
        let steps = planned.entries.map(|entry| own_scalar_step(entry?));
        let step = if scalar.stated_step().is_some() {
            scalar.stated_step()
        } else if steps.live.is_some() {
            steps.layout()
        } else {
            let own = planned.source().and_then(|(side, _)| steps[side]);
            self.imposed(Side::Target, |style| style.unit).or(own)
        };
        let usual = self.preferred(|style| style.unit);
        step.or(usual).unwrap_or(2).max(1)
    }
}

/// Writes an entry's own text at `column`.
fn copy(out: &mut YamlOutput, entry: &NodeEntry<'_>, column: usize) {
    let from = entry.layout().indent;
    let lines = " ".repeat(from) + entry.whole;
    out.push(&shift(&lines, from, Indent::spaces(column)));
    let last = entry.final_block_scalar().and_then(BlockScalar::of);
    out.open = last.map(|scalar| {
        let indent = (scalar.indent + column).saturating_sub(from);
        OpenScalar::of(&scalar, indent)
    });
}

fn own_scalar_step(entry: &NodeEntry<'_>) -> Option<usize> {
    let scalar = BlockScalar::of(entry)?;
    Some(scalar.indent.saturating_sub(entry.layout().indent))
}

/// An entry's own gap, with any further lines of it re-indented.
fn moved_gap(entry: &NodeEntry<'_>, to: Indent) -> String {
    let layout = entry.layout();
    match layout.gap.split_once('\n') {
        Some((first, others)) => format!("{first}\n{}", shift(others, layout.indent, to)),
        None => layout.gap.to_owned(),
    }
}

fn new_gap(label: &str, place: BlockSlot, follows: ValueOpening) -> String {
    let space = if follows == ValueOpening::Nothing {
        ""
    } else {
        " "
    };
    if place.holder == NodeKind::List {
        format!("-{space}")
    } else if label.starts_with("? ") {
        format!("\n{}:{space}", " ".repeat(place.column))
    } else {
        format!(":{space}")
    }
}
