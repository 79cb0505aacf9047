//! Writes values that stand within a line: scalars, and the bracketed collections of JSON, YAML and TOML.

use super::dotted::{self, Item};
use super::habits::is_bare_separator;
use super::{Parts, Shape, Splicer, parts_if_rebuilt, source, trivia};
use crate::document::layout::indent_of;
use crate::document::planned::PlannedEntry;
use crate::document::tree::{Collection, Entry, Node, Spacing, Style};
use crate::document::{Data, Syntax};
use crate::tree::{Side, Sides};

impl Splicer<'_> {
    /// A value with its anchor and tag, for an entry whose line is indented by `indent`.
    pub(super) fn inline(
        &self,
        planned: &PlannedEntry<'_>,
        indent: usize,
        in_flow: bool,
    ) -> String {
        let (node, text) = match (planned.leaf(), source(planned), parts_if_rebuilt(planned)) {
            (Some(node), Some((side, entry)), _) => {
                (node, self.taken(side, entry, indent, in_flow))
            }
            (Some(node), None, _) => (node, self.new_value(planned, node, indent, in_flow)),
            (None, _, Some(parts)) => (parts.frame, self.rebuilt(&parts, indent)),
            (None, _, None) => return String::new(),
        };
        trivia::spaced(&self.props(planned, node), &text)
    }

    fn taken(&self, side: Side, entry: &Entry<'_>, indent: usize, in_flow: bool) -> String {
        let node = &entry.node;
        if self.spreads(side)
            && let Some(spread) = self.spread(node, indent)
        {
            return spread;
        }
        let was_in_flow = matches!(entry.within, Style::Flow | Style::Loose);
        let is_usable = match node.style {
            _ if self.plainly && side != Side::Live => false,
            Style::Flow => !self.squeezes(side),
            Style::Plain if node.raw.is_empty() => !in_flow || (was_in_flow && side == Side::Live),
            Style::Plain => !in_flow || was_in_flow || self.is_portable(node, true),
            Style::Quoted => true,
            Style::Loose => !node.raw.is_empty() && (in_flow || !self.is_yaml()),
            _ => false,
        };
        if is_usable {
            self.moved(side, node.raw, entry.indent, indent)
                .into_owned()
        } else {
            self.spell(node, in_flow)
        }
    }

    fn new_value(
        &self,
        planned: &PlannedEntry<'_>,
        node: &Node<'_>,
        indent: usize,
        in_flow: bool,
    ) -> String {
        let respelled = || self.respell(planned, node.as_str()?);
        self.spread(node, indent)
            .or_else(respelled)
            .unwrap_or_else(|| self.spell(node, in_flow))
    }

    /// A JSON collection with an entry a line, if the file is written that way.
    fn spread(&self, node: &Node<'_>, indent: usize) -> Option<String> {
        let unit = self
            .habit(|habits| habits.unit)
            .filter(|_| self.syntax == Syntax::Json && node.collection().is_some())?;
        let pretty = serde_json::to_string_pretty(&Data::from(node)).unwrap_or_default();
        let reindented = pretty
            .lines()
            .map(|line| self.margin(indent + indent_of(line) / 2 * unit) + line.trim_start());
        Some(
            reindented
                .collect::<Vec<_>>()
                .join("\n")
                .trim_start()
                .to_owned(),
        )
    }

    fn rebuilt(&self, parts: &Parts<'_, '_>, indent: usize) -> String {
        match parts.collections[parts.side] {
            Some(frame) if parts.frame.style == Style::Flow && !self.squeezes(parts.side) => {
                Brackets {
                    splicer: self,
                    parts,
                    frame,
                    indent,
                    out: String::new(),
                    trail: "",
                }
                .write()
            }
            _ if self.is_yaml()
                && let Some(pair) = self.bare_pair(parts, indent) =>
            {
                pair
            }
            _ => {
                let entries = parts.kept().map(|planned| {
                    (
                        planned.key,
                        label_of(planned),
                        self.inline(planned, indent, true),
                    )
                });
                self.bracketed(parts.frame.is_map(), entries)
            }
        }
    }

    /// The map in YAML's `[key: value]`, which needs no braces for as long as it has that one key.
    fn bare_pair(&self, map: &Parts<'_, '_>, indent: usize) -> Option<String> {
        let [planned] = map.planned_entries() else {
            return None;
        };
        let entry = planned.entries[map.side]
            .filter(|entry| entry.within == Style::Loose && planned.value.is_some())?;
        let value = self.inline(planned, indent, true);
        let gap = if entry.node.raw.is_empty() && !value.is_empty() {
            ": "
        } else {
            entry.gap
        };
        Some(format!("{}{gap}{value}", entry.label))
    }
}

pub fn label_of<'t>(planned: &PlannedEntry<'t>) -> &'t str {
    planned
        .entries
        .each(|entry| entry.label)
        .layout()
        .unwrap_or_default()
}

/// Writes one rebuilt flow collection in the layout of its frame.
struct Brackets<'a, 't> {
    splicer: &'a Splicer<'a>,
    parts: &'a Parts<'a, 't>,
    frame: &'t Collection<'t>,
    indent: usize,
    out: String,
    /// The rest of the current line, held back until it is known whether a comma comes first.
    trail: &'t str,
}

impl<'t> Brackets<'_, 't> {
    fn write(mut self) -> String {
        let (splicer, parts, frame) = (self.splicer, self.parts, self.frame);
        let fill = splicer.fill();
        let is_map = parts.frame.is_map();
        // Upstream's comments are left out of a collection that is kept on one line.
        let is_roomy = frame.close.breaks || frame.entries.iter().any(Entry::starts_a_line);
        self.out.push(if is_map { '{' } else { '[' });
        if is_roomy {
            self.trail = trivia::rest_of_line(parts.collections.each(|collection| collection.head));
        }
        let may_have_dots = is_map && splicer.syntax == Syntax::Toml;
        let items = if may_have_dots {
            dotted::flattened(parts)
        } else {
            dotted::plain(parts)
        };
        let count = items
            .iter()
            .filter(|item| item.planned.value.is_some())
            .count();
        let (mut written, mut line_indent, mut orphans) = (0, self.indent, String::new());
        for item in &items {
            let planned = &*item.planned;
            let (side, spacing) = self.spacing(planned, written == 0);
            let space = self.space(side, spacing);
            line_indent = if spacing.breaks {
                indent_of(&space)
            } else {
                line_indent
            };
            orphans += &trivia::shift(&item.displaced, 0, line_indent, fill);
            if planned.value.is_none() {
                orphans += &splicer.banners.remains(planned, line_indent, fill);
                continue;
            }
            let lead = match is_roomy {
                true => splicer.banners.lead(planned, line_indent, fill),
                false => trivia::orphans(planned, line_indent, fill),
            };
            self.begin(
                spacing.breaks,
                &(std::mem::take(&mut orphans) + &lead),
                &space,
            );
            // A comment in front of an entry stays with it, even where the entry's spacing does not.
            let in_front = planned
                .entries
                .each(|entry| entry.before.space.trim_start())
                .layout();
            self.out += in_front
                .filter(|_| space.trim().is_empty())
                .unwrap_or_default();
            self.entry(item, is_map, line_indent);
            written += 1;
            let (pad, has_comma) = (
                planned.entries.each(|entry| entry.pad).layout(),
                written < count || frame.trailing_comma,
            );
            self.out += pad
                .filter(|pad| has_comma || !pad.trim().is_empty())
                .unwrap_or_default();
            self.out.extend(has_comma.then_some(','));
            self.trail = if is_roomy { trivia::trail(planned) } else { "" };
        }
        let inner = |collection: &Collection<'_>| {
            collection
                .entries
                .last()
                .map_or(collection.margin, |last| last.first_written().indent)
        };
        let feet = parts
            .collections
            .each(|collection| (collection.close.lines, inner(collection)));
        let foot = orphans
            + &if is_roomy {
                trivia::comments(feet, line_indent, fill)
            } else {
                "".into()
            };
        let is_emptied = count == 0 && !frame.entries.is_empty();
        if !is_emptied
            || [&foot, self.trail, frame.close.space]
                .iter()
                .any(|text| !text.trim().is_empty())
        {
            let space = self.space(parts.side, frame.close);
            self.begin(frame.close.breaks, &foot, &space);
        }
        self.out.push(if is_map { '}' } else { ']' });
        self.out
    }

    /// Ends the current line if need be, and writes what precedes an entry or the closing bracket.
    fn begin(&mut self, breaks: bool, lines: &str, space: &str) {
        let fits_in_line = !breaks
            && self.trail.trim().is_empty()
            && lines.lines().all(|line| line.trim().starts_with("/*"));
        if fits_in_line {
            let margin = &space[..indent_of(space)];
            lines
                .lines()
                .for_each(|line| self.out.extend([margin, line.trim()]));
        } else if breaks || !lines.is_empty() || !self.trail.trim().is_empty() {
            self.out.extend([self.trail, "\n", lines]);
            if !breaks {
                self.out += &self.splicer.margin(self.indent + 1);
            }
        }
        self.out += space;
    }

    /// Where an entry stands: as on a side that is laid out like the frame, else like its neighbours.
    fn spacing(&self, planned: &PlannedEntry<'t>, is_first: bool) -> (Side, Spacing<'t>) {
        let (parts, frame) = (self.parts, self.frame);
        let own = Sides::from_fn(|side| {
            let (entry, collection) = planned.entries[side].zip(parts.collections[side])?;
            let (entry, first) = (entry.first_written(), collection.first_written()?);
            let is_alike = side == parts.side
                || (self.is_like_frame(collection) && !self.splicer.squeezes(side));
            let same_place = std::ptr::eq(first, entry) == is_first
                || (first.before.breaks && entry.before.breaks);
            (is_alike && same_place).then_some(entry.before)
        });
        // A new entry on a shared line follows the frame's spacing, not upstream's.
        let is_new = planned.entries[parts.side].is_none();
        let chosen = own
            .each(|spacing| (spacing.breaks, spacing.space))
            .layout_side()
            .and_then(|side| Some((side, own[side]?)));
        if let Some(chosen) = chosen.filter(|(side, spacing)| {
            spacing.breaks || *side == parts.side || (!is_new && own[parts.side].is_some())
        }) {
            return chosen;
        }
        let neighbour = if is_first {
            frame.first_written()
        } else {
            frame.second_written()
        };
        let neighbour = neighbour
            .or(frame.first_written().filter(|only| only.before.breaks))
            .map(|entry| entry.before);
        let space = match neighbour {
            Some(spacing) => &spacing.space[..indent_of(spacing.space)],
            None if is_first || self.splicer.comma_space().is_empty() => "",
            None => " ",
        };
        (
            parts.side,
            Spacing {
                breaks: neighbour.is_some_and(|spacing| spacing.breaks),
                lines: "",
                space,
            },
        )
    }

    fn is_like_frame(&self, collection: &Collection<'_>) -> bool {
        let step = |collection: &Collection<'_>| {
            let first = collection.first_written()?;
            Some((
                first.within,
                first.before.breaks,
                first.indent.saturating_sub(collection.margin),
            ))
        };
        Shape::of(self.parts.frame).is_some() && step(collection) == step(self.frame)
    }

    fn space(&self, side: Side, spacing: Spacing<'_>) -> String {
        let from = self.parts.collections[side].map_or(0, |collection| collection.margin);
        let width = indent_of(spacing.space);
        match self.splicer.moved_width(side, width, from, self.indent) {
            moved if spacing.breaks && moved != width => {
                self.splicer.margin(moved) + &spacing.space[width..]
            }
            _ => spacing.space.to_owned(),
        }
    }

    fn entry(&mut self, item: &Item<'_, 't>, is_map: bool, indent: usize) {
        let (splicer, planned) = (self.splicer, &*item.planned);
        let value = splicer.inline(planned, indent, true);
        if is_map {
            let bracketed = planned
                .entries
                .filter(|entry| entry.within == Style::Flow && !entry.is_key_prefix());
            let as_dotted = bracketed.filter(|entry| usize::from(entry.dots) == item.parents.len());
            match as_dotted.each(|entry| entry.label).layout() {
                Some(label) => self.out += label,
                None => {
                    self.out
                        .extend(item.parents.iter().map(|key| splicer.spell_key(key) + "."));
                    self.out += &splicer.portable_label(planned.key, label_of(planned));
                }
            }
            let alike = bracketed.filter(|entry| {
                (entry.node.raw.is_empty() && entry.node.props.is_empty()) == value.is_empty()
            });
            let is_at_home = alike[self.parts.side].is_some();
            let neighbours = self
                .frame
                .first_written()
                .filter(|first| is_bare_separator(first.gap) && !first.node.raw.is_empty());
            // YAML needs the space after a plain key's colon, even where a quoted neighbour has none.
            let usual = neighbours
                .map(|first| first.gap)
                .filter(|_| !splicer.is_yaml())
                .unwrap_or(splicer.colon());
            self.out += alike
                .each(|entry| entry.gap)
                .layout()
                .filter(|_| is_at_home)
                .unwrap_or(usual);
        }
        self.out += &value;
    }
}
