//! Writes YAML's block collections.

use super::block_scalar::BlockScalar;
use super::flow::label_of;
use super::{Parts, Splicer, left_behind, parts, source, trivia};
use crate::document::planned::PlannedEntry;
use crate::document::tree::{Entry, Node, Style};
use crate::tree::{Side, Sides};

/// Output that knows when it ends in a block scalar, which would swallow the wrong lines after it.
#[derive(Default)]
pub struct Lines {
    pub text: String,
    open: Option<OpenScalar>,
}

#[derive(Clone, Copy)]
struct OpenScalar {
    indent: usize,
    keeps_blank_lines: bool,
    /// With neither text nor a stated indentation, no line of spaces alone can be part of it.
    is_void: bool,
}

impl OpenScalar {
    fn of(scalar: &BlockScalar, indent: usize) -> OpenScalar {
        let is_void = scalar.body.is_empty() && scalar.stated_step().is_none();
        OpenScalar {
            indent,
            keeps_blank_lines: scalar.header.contains('+'),
            is_void,
        }
    }

    /// A tab is no indentation, so a line that has one before the scalar's text begins is not one of its blank lines.
    fn is_ended_by_tab(self, line: &str) -> bool {
        let indent = if self.is_void {
            self.indent.min(1)
        } else {
            self.indent
        };
        line.bytes().take(indent).find(|byte| *byte != b' ') == Some(b'\t')
    }
}

impl Lines {
    pub fn push(&mut self, text: &str) {
        self.open = self.open.filter(|_| text.is_empty());
        self.text += text;
    }

    /// Adds comments and blank lines, adjusted so that none becomes part of a block scalar above.
    pub fn push_comments(&mut self, comments: &str, column: usize) {
        for line in comments.split_inclusive('\n') {
            match self.open {
                Some(open) if open.keeps_blank_lines && open.is_ended_by_tab(line) => {
                    self.push(line)
                }
                Some(open) if line.trim().is_empty() => {
                    self.text += if open.keeps_blank_lines {
                        ""
                    } else if line.trim_end_matches('\n').len() > open.indent && !open.is_void {
                        "\n"
                    } else {
                        line
                    };
                }
                Some(open) if line.len() - line.trim_start_matches(' ').len() >= open.indent => {
                    self.push(&(" ".repeat(column) + line.trim_start()))
                }
                _ => self.push(line),
            }
        }
    }
}

/// What follows a key or dash, which decides the gap that suits it.
#[derive(Clone, Copy, PartialEq)]
enum Follows {
    Nothing,
    Text,
    /// A collection whose first entry shares the dash's line.
    FirstEntry,
}

impl Follows {
    fn of(node: &Node<'_>) -> Follows {
        match node.entries().first() {
            _ if !node.props.is_empty() => Follows::Text,
            Some(first) if node.style == Style::Block && !first.before.breaks => {
                Follows::FirstEntry
            }
            _ if node.style == Style::Block || node.raw.is_empty() => Follows::Nothing,
            _ => Follows::Text,
        }
    }
}

impl Splicer<'_> {
    pub(super) fn block_entries(&self, out: &mut Lines, parts: &Parts<'_, '_>, column: usize) {
        for planned in parts.planned_entries() {
            if planned.value.is_none() {
                out.push_comments(&self.banners.remains(planned, column, ' '), column);
            } else {
                out.push_comments(&self.banners.lead(planned, column, ' '), column);
                self.block_entry(out, planned, parts.frame.is_map(), column);
            }
        }
    }

    fn block_entry(
        &self,
        out: &mut Lines,
        planned: &PlannedEntry<'_>,
        in_map: bool,
        column: usize,
    ) {
        if let Some((_, entry)) =
            source(planned).filter(|(side, entry)| self.is_copyable(planned, *side, entry))
        {
            out.push(&trivia::shift(
                &(" ".repeat(entry.indent) + entry.whole),
                entry.indent,
                column,
                ' ',
            ));
            out.open = open_scalar(entry).map(|open| OpenScalar {
                indent: (open.indent + column).saturating_sub(entry.indent),
                ..open
            });
            return;
        }
        let trail = trivia::trail(planned);
        let opening = |follows| self.opening(planned, in_map, column, follows);
        if let Some(parts) =
            parts(planned).filter(|parts| parts.frame.style == Style::Block && !parts.is_empty())
        {
            let props = self.props(planned, parts.frame);
            if Follows::of(parts.frame) == Follows::FirstEntry
                && props.is_empty()
                && trail.trim().is_empty()
            {
                return self.compact(out, &parts, &opening(Follows::FirstEntry), column);
            }
            let follows = if props.is_empty() {
                Follows::Nothing
            } else {
                Follows::Text
            };
            out.push(&format!("{}{props}{trail}\n", opening(follows)));
            self.block_entries(out, &parts, column + self.step(&parts, in_map));
        } else if let Some((node, scalar, indent)) = self.block_scalar(planned, column) {
            let header = trivia::spaced(&self.props(planned, node), &scalar.header);
            out.push(&format!("{}{header}{trail}\n", opening(Follows::Text)));
            out.push(&trivia::shift(&scalar.body, scalar.indent, indent, ' '));
            out.open = Some(OpenScalar::of(&scalar, indent));
        } else {
            let value = self.inline(planned, column, false);
            let follows = if value.is_empty() {
                Follows::Nothing
            } else {
                Follows::Text
            };
            out.push(&format!("{}{value}{trail}\n", opening(follows)));
            out.push(&left_behind(planned, column));
        }
    }

    /// Whether the entry's own text is already what the three-way rule gives.
    fn is_copyable(&self, planned: &PlannedEntry<'_>, side: Side, entry: &Entry<'_>) -> bool {
        let restyled = self.imposed(side, |habits| habits.unit).is_some()
            || self.imposed(side, |habits| habits.dash).is_some();
        let own = |entry: &Entry<'_>| {
            (
                entry.label.to_owned(),
                entry.gap.to_owned(),
                entry.node.anchor().to_owned(),
            )
        };
        let layouts = planned.entries.each(own);
        entry.within == Style::Block
            && !(side != Side::Live && (restyled || self.plainly))
            && trivia::trail(planned) == entry.trail
            && self.anchor(planned) == entry.node.anchor()
            && layouts
                .layout_side()
                .is_some_and(|chosen| layouts[chosen] == layouts[side])
            && (side == Side::Live
                || layouts.live.is_none()
                || layouts.live == layouts.installed
                || layouts.live == layouts[side])
    }

    /// An entry's line up to its value: indentation, key, and colon or dash.
    fn opening(
        &self,
        planned: &PlannedEntry<'_>,
        in_map: bool,
        column: usize,
        follows: Follows,
    ) -> String {
        let in_block = planned.entries.filter(|entry| entry.within == Style::Block);
        let label = match in_block.each(|entry| entry.label).layout() {
            Some(label) => label.to_owned(),
            None if in_map => self.portable_label(planned.key, label_of(planned)),
            None => String::new(),
        };
        let alike =
            in_block.filter(|entry| Follows::of(&entry.node) == follows && !entry.gap.is_empty());
        let gaps = alike.each(|entry| entry.gap);
        let gap = match gaps.layout_side().and_then(|side| alike[side]) {
            Some(entry) => match entry.gap.split_once('\n') {
                Some((first, rest)) => format!(
                    "{first}\n{}",
                    trivia::shift(rest, entry.indent, column, ' ')
                ),
                None => entry.gap.to_owned(),
            },
            None => {
                let mark = if !in_map {
                    "-".to_owned()
                } else if label.starts_with("? ") {
                    format!("\n{}:", " ".repeat(column))
                } else {
                    ":".to_owned()
                };
                mark + if follows == Follows::Nothing { "" } else { " " }
            }
        };
        format!("{}{label}{gap}", " ".repeat(column))
    }

    /// Writes `- key: value`, with the comments of the first entry above the dash.
    fn compact(&self, out: &mut Lines, parts: &Parts<'_, '_>, opening: &str, column: usize) {
        let inner = opening.rsplit('\n').next().unwrap_or_default().len();
        let mut nested = Lines::default();
        self.block_entries(&mut nested, parts, inner);
        let is_comment = |line: &&str| line.trim().is_empty() || line.trim_start().starts_with('#');
        let (comments, entries) = nested.text.split_at(
            nested
                .text
                .split_inclusive('\n')
                .take_while(is_comment)
                .map(str::len)
                .sum(),
        );
        out.push_comments(&trivia::shift(comments, inner, column, ' '), column);
        out.push(opening);
        out.push(entries.trim_start_matches(' '));
        out.open = nested.open;
    }

    /// How much deeper than their parent a collection's entries stand.
    fn step(&self, parts: &Parts<'_, '_>, under_key: bool) -> usize {
        let first = parts.collections[parts.side]
            .and_then(|frame| Some(frame.entries.first()?.indent.saturating_sub(frame.margin)));
        let is_list_under_key = under_key && parts.frame.is_list();
        let unit = self.imposed(parts.side, |habits| habits.unit);
        let imposed = match is_list_under_key {
            true if self.habits.live.is_some_and(|habits| habits.dash.is_some()) => {
                self.imposed(parts.side, |habits| habits.dash)
            }
            true => unit.filter(|_| first != Some(0)),
            false => unit,
        };
        imposed
            .or(first)
            .unwrap_or(2)
            .max(usize::from(!is_list_under_key))
    }

    /// The value as a block scalar, with the indentation that its lines get.
    fn block_scalar<'s>(
        &self,
        planned: &'s PlannedEntry<'_>,
        column: usize,
    ) -> Option<(&'s Node<'s>, BlockScalar, usize)> {
        let node = planned.leaf()?;
        let scalars: Sides<Option<(BlockScalar, usize)>> = planned.entries.map(|entry| {
            entry
                .and_then(|entry| Some((BlockScalar::of(&entry.node, entry.indent)?, entry.indent)))
        });
        let steps = scalars.as_ref().map(|scalar| {
            scalar
                .as_ref()
                .map(|(scalar, parent)| scalar.indent.saturating_sub(*parent))
        });
        let (scalar, own_step) = match source(planned) {
            Some((side, _)) if self.plainly && side != Side::Live => return None,
            Some((side, entry)) => (BlockScalar::of(node, entry.indent)?, steps[side]),
            None => {
                let was_quoted = planned
                    .entries
                    .live
                    .is_some_and(|entry| entry.node.style == Style::Quoted);
                let text = node.as_str().filter(|_| !was_quoted && !self.plainly)?;
                let merged = BlockScalar::merged(planned.entries)
                    .filter(|(_, read)| read == text)
                    .map(|(scalar, _)| scalar);
                (
                    merged
                        .or_else(|| BlockScalar::literal(text).filter(|_| text.contains('\n')))?,
                    None,
                )
            }
        };
        let step = match steps.live {
            _ if scalar.stated_step().is_some() => scalar.stated_step(),
            Some(_) => steps.layout(),
            None => self
                .imposed(Side::Target, |habits| habits.unit)
                .or(own_step),
        };
        Some((
            node,
            scalar,
            column
                + step
                    .or(self.habit(|habits| habits.unit))
                    .unwrap_or(2)
                    .max(1),
        ))
    }
}

/// The block scalar that an entry's text ends in.
fn open_scalar(entry: &Entry<'_>) -> Option<OpenScalar> {
    if entry.node.style == Style::Block {
        return open_scalar(entry.node.entries().last()?);
    }
    let scalar = BlockScalar::of(&entry.node, entry.indent)?;
    Some(OpenScalar::of(&scalar, scalar.indent))
}
