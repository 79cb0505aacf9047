//! How a document is indented and spaced, so that what moves into it can be made to look at home.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::Splicer;
use crate::document::layout::indent_of;
use crate::document::tree::{Node, Style};
use crate::document::{Document, Syntax};
use crate::tree::Side;

/// How many collections are looked at to learn a document's habits.
const SAMPLE: usize = 200;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Habits<'a> {
    /// The usual step of indentation.
    pub unit: Option<usize>,
    /// The usual step from a YAML key to the dashes of its list.
    pub dash: Option<usize>,
    pub tabs: bool,
    /// A JSON file that is all on one line.
    pub one_line: bool,
    /// What first stands between a key and its value in brackets.
    pub colon: Option<&'a str>,
    /// What first follows a comma within a line.
    pub comma: Option<&'a str>,
}

#[derive(Default)]
struct Survey<'a> {
    habits: Habits<'a>,
    units: BTreeMap<usize, usize>,
    dashes: BTreeMap<usize, usize>,
    seen: usize,
}

impl<'a> Survey<'a> {
    fn visit(&mut self, node: &Node<'a>, under_key: bool) {
        let Some((collection, first)) = node
            .collection()
            .and_then(|it| Some((it, it.first_written()?)))
        else {
            return;
        };
        self.seen += 1;
        let step = first.indent.saturating_sub(collection.margin);
        match node.style {
            Style::Block if under_key && node.is_list() => {
                *self.dashes.entry(step).or_default() += 1
            }
            Style::Block if under_key => *self.units.entry(step).or_default() += 1,
            Style::Flow => {
                if first.before.breaks {
                    *self.units.entry(step).or_default() += 1;
                    self.habits.tabs |= first.before.space.starts_with('\t');
                }
                let within_line = collection
                    .second_written()
                    .filter(|second| !second.before.breaks);
                let comma = within_line
                    .map(|second| second.before.space)
                    .filter(|space| space.trim().is_empty());
                self.habits.comma = self.habits.comma.or(comma);
                self.habits.colon = self
                    .habits
                    .colon
                    .or(Some(first.gap).filter(|gap| is_bare_separator(gap)));
            }
            _ => {}
        }
        for entry in &collection.entries {
            if self.seen < SAMPLE {
                self.visit(&entry.node, node.is_map() && node.style == Style::Block);
            }
        }
    }
}

pub fn is_bare_separator(gap: &str) -> bool {
    matches!(gap.trim_matches(' '), ":" | "=")
}

impl<'a> Habits<'a> {
    pub fn of(document: &Document<'a>) -> Habits<'a> {
        let mut survey = Survey::default();
        let root = document.data();
        survey.visit(root, false);
        let usual = |counts: BTreeMap<usize, usize>| {
            counts
                .into_iter()
                .max_by_key(|(_, count)| *count)
                .map(|(step, _)| step)
        };
        let one_line = document.syntax == Syntax::Json
            && !root.entries().is_empty()
            && !root.raw.contains('\n');
        Habits {
            unit: usual(survey.units),
            dash: usual(survey.dashes),
            one_line,
            ..survey.habits
        }
    }
}

impl<'h> Splicer<'h> {
    /// A habit of the file being written.
    pub(super) fn habit<T: PartialEq + Copy>(
        &self,
        read: impl Fn(Habits<'h>) -> Option<T>,
    ) -> Option<T> {
        self.habits.map(|habits| read(habits?)).layout()
    }

    /// Live's habit, where the operator or their host chose it and text from `side` has another.
    pub(super) fn imposed<T: PartialEq>(
        &self,
        side: Side,
        read: impl Fn(Habits<'h>) -> Option<T>,
    ) -> Option<T> {
        let habits = self.habits.map(|habits| read(habits?));
        let is_imposed = habits.live != habits.installed && habits.live != habits[side];
        habits.live.filter(|_| is_imposed)
    }

    /// Whether brackets from `side` are to be written again on one line, spaced as live spaces them.
    pub(super) fn squeezes(&self, side: Side) -> bool {
        self.imposed(side, |habits| {
            habits.one_line.then_some((habits.colon, habits.comma))
        })
        .is_some()
    }

    /// Whether `side` is on one line, and live was spread over many.
    pub(super) fn spreads(&self, side: Side) -> bool {
        self.imposed(side, |habits| Some(habits.one_line)) == Some(false)
            && self.habits[side].is_some_and(|habits| habits.one_line)
    }

    pub(super) fn fill(&self) -> char {
        if !self.is_yaml() && self.habit(|habits| habits.unit.map(|_| habits.tabs)) == Some(true) {
            '\t'
        } else {
            ' '
        }
    }

    pub(super) fn margin(&self, width: usize) -> String {
        std::iter::repeat_n(self.fill(), width).collect()
    }

    /// The width that `width` becomes when text from `side` moves from indentation `from` to `to`.
    pub(super) fn moved_width(&self, side: Side, width: usize, from: usize, to: usize) -> usize {
        let own_unit = self.habits[side]
            .and_then(|habits| habits.unit)
            .filter(|unit| *unit > 0);
        match (
            self.imposed(side, |habits| habits.unit),
            own_unit,
            width.checked_sub(from),
        ) {
            (Some(unit), Some(own), Some(extra)) => to + extra / own * unit + extra % own,
            _ => (width + to).saturating_sub(from),
        }
    }

    /// Re-indents the lines after the first of a bracketed value from `side`.
    pub(super) fn moved<'x>(
        &self,
        side: Side,
        text: &'x str,
        from: usize,
        to: usize,
    ) -> Cow<'x, str> {
        let restyled = self
            .imposed(side, |habits| Some((habits.unit?, habits.tabs)))
            .is_some();
        // Indentation inside a TOML multi-line string is part of its value.
        let is_rigid =
            self.syntax == Syntax::Toml && (text.contains("\"\"\"") || text.contains("'''"));
        if (from == to && !restyled) || is_rigid || !text.contains('\n') {
            return text.into();
        }
        let reindented =
            text.split_inclusive('\n')
                .enumerate()
                .map(|(index, line)| match indent_of(line) {
                    _ if index == 0 || line.trim().is_empty() => line.to_owned(),
                    width => self.margin(self.moved_width(side, width, from, to)) + &line[width..],
                });
        Cow::Owned(reindented.collect())
    }
}
