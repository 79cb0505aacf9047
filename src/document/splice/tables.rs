//! Writes TOML's tables. The planned tree is flattened into headers and statements, which then return to the places
//! that they have in live, since a file may interleave its tables.

use super::{Parts, Splicer, left_behind, parts, place_of, trivia};
use crate::document::planned::PlannedEntry;
use crate::document::tree::{Entry, Style};
use crate::tree::Side;

/// Text, and the place in live that it has or follows.
struct Placed<T> {
    place: usize,
    item: T,
}

#[derive(Default)]
struct Section {
    header: String,
    statements: Vec<Placed<String>>,
}

struct Writer<'a> {
    splicer: &'a Splicer<'a>,
    sections: Vec<Placed<Section>>,
    /// The keys from the root to the table being written.
    path: Vec<String>,
    /// Whether the plan moves anything, so that live's places no longer hold.
    reordered: bool,
}

impl Splicer<'_> {
    pub(super) fn tables(&self, root: &Parts<'_, '_>) -> String {
        let sections = vec![Placed {
            place: 0,
            item: Section::default(),
        }];
        let mut writer = Writer {
            splicer: self,
            sections,
            path: Vec::new(),
            reordered: self.plainly,
        };
        writer.table(root, 0, 0);
        if !writer.reordered {
            writer.sections.sort_by_key(|section| section.place);
            writer
                .sections
                .iter_mut()
                .for_each(|section| section.item.statements.sort_by_key(|line| line.place));
        }
        let texts = writer.sections.into_iter().flat_map(|Placed { item, .. }| {
            std::iter::once(item.header).chain(item.statements.into_iter().map(|line| line.item))
        });
        texts.collect()
    }
}

fn is_statement(entry: &Entry<'_>) -> bool {
    !matches!(entry.within, Style::Flow | Style::Loose) && !entry.gap.is_empty()
}

fn has_header(entry: &Entry<'_>) -> bool {
    entry.node.style == Style::Table
}

impl Writer<'_> {
    /// Writes a table's entries into `section`, with the last `dots` keys of the path in front of each.
    fn table(&mut self, table: &Parts<'_, '_>, section: usize, dots: usize) {
        self.reordered |= table.is_reordered();
        let neighbour = table
            .frame
            .entries()
            .iter()
            .find(|entry| is_statement(entry));
        for planned in table.planned_entries() {
            if planned.value.is_none() {
                self.gone(planned, section);
                continue;
            }
            self.path.push(self.splicer.spell_key(planned.key));
            match parts(planned).map(|parts| (parts.frame.style, parts)) {
                Some((Style::Table | Style::ImplicitTable, inner)) => {
                    self.section(planned, &inner, false)
                }
                Some((Style::DottedTable, inner)) if !inner.is_empty() => {
                    self.comments(planned, section, trivia::displaced(planned));
                    self.table(&inner, section, dots + 1);
                }
                Some((Style::TableArray, items))
                    if !items.is_empty() && items.kept().all(is_table) =>
                {
                    self.comments(planned, section, trivia::displaced(planned));
                    self.array(&items);
                }
                _ => self.statement(planned, table.side, neighbour, section, dots),
            }
            self.path.pop();
        }
    }

    fn array(&mut self, items: &Parts<'_, '_>) {
        self.reordered |= items.is_reordered();
        for item in items.planned_entries() {
            match parts(item) {
                Some(table) => self.section(item, &table, true),
                None => self.gone(item, self.sections.len() - 1),
            }
        }
    }

    fn section(&mut self, planned: &PlannedEntry<'_>, table: &Parts<'_, '_>, in_array: bool) {
        let headed = planned
            .entries
            .filter(|entry| has_header(entry) && entry.label.starts_with("[[") == in_array);
        let previous = self.sections.last().map_or(0, |section| section.place);
        let index = self.sections.len();
        self.sections.push(Placed {
            place: headed.live.map_or(previous, place_of),
            item: Section::default(),
        });
        self.table(table, index, 0);

        let has_sub_tables = self.sections.len() > index + 1;
        let first_place = self.sections.get(index + 1).map(|section| section.place);
        let section = &mut self.sections[index];
        if table.frame.style == Style::ImplicitTable
            && section.item.statements.is_empty()
            && has_sub_tables
        {
            section.item.header = trivia::displaced(planned);
            return;
        }
        if headed.live.is_none() {
            section.place = first_place.filter(|_| !in_array).unwrap_or(section.place);
        }
        let (open, close) = if in_array { ("[[", "]]") } else { ("[", "]") };
        let label = headed.each(|entry| entry.label).layout();
        let label = label.map_or_else(
            || format!("{open}{}{close}", self.path.join(".")),
            str::to_owned,
        );
        let space = headed
            .each(|entry| entry.before.space)
            .layout()
            .unwrap_or_default();
        let lead = self.splicer.banners.lead(planned, space.len(), ' ');
        let blank = if headed.present().count() == 0 && lead.is_empty() {
            "\n"
        } else {
            ""
        };
        section.item.header = format!("{blank}{lead}{space}{label}{}\n", trivia::trail(planned));
    }

    /// `neighbour` is a statement of the table on `side`, whose spacing a new one takes.
    fn statement(
        &mut self,
        planned: &PlannedEntry<'_>,
        side: Side,
        neighbour: Option<&Entry<'_>>,
        section: usize,
        dots: usize,
    ) {
        let own = planned.entries.filter(|entry| is_statement(entry));
        let label = own
            .filter(|entry| usize::from(entry.dots) == dots)
            .each(|entry| entry.label)
            .layout();
        let label = label.map_or_else(
            || self.path[self.path.len() - 1 - dots..].join("."),
            str::to_owned,
        );
        let neighbour = neighbour.filter(|_| own[side].is_none());
        let space = neighbour
            .map(|entry| entry.before.space)
            .or(own.each(|entry| entry.before.space).layout())
            .unwrap_or_default();
        let gap = own
            .each(|entry| entry.gap)
            .layout()
            .or(neighbour.map(|entry| entry.gap))
            .unwrap_or(" = ");
        let lead =
            self.splicer
                .banners
                .lead(planned, space.len(), space.chars().next().unwrap_or(' '));
        let value = self.splicer.inline(planned, space.len(), true);
        let text = format!(
            "{lead}{space}{label}{gap}{value}{}\n",
            trivia::trail(planned)
        );
        let text = text + &left_behind(planned, space.len());
        let is_in_place = own.live.filter(|entry| usize::from(entry.dots) == dots);
        self.push(section, is_in_place.map(place_of), text);
    }

    /// Keeps the operator's comments from an entry that goes.
    fn gone(&mut self, planned: &PlannedEntry<'_>, section: usize) {
        self.comments(
            planned,
            section,
            self.splicer.banners.remains(planned, 0, ' '),
        );
    }

    /// Writes comments where an entry of live stood.
    fn comments(&mut self, planned: &PlannedEntry<'_>, section: usize, comments: String) {
        if !comments.is_empty() {
            let statement = planned.entries.live.filter(|entry| is_statement(entry));
            let section = if statement.is_some() {
                section
            } else {
                self.sections.len() - 1
            };
            self.push(section, statement.map(place_of), comments);
        }
    }

    fn push(&mut self, section: usize, place: Option<usize>, text: String) {
        let statements = &mut self.sections[section].item.statements;
        let place = place
            .or(statements.last().map(|line| line.place))
            .unwrap_or(0);
        statements.push(Placed { place, item: text });
    }
}

fn is_table(planned: &PlannedEntry<'_>) -> bool {
    parts(planned).is_some_and(|parts| parts.frame.is_map())
}
