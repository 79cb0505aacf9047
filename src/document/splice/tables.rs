//! Writes TOML's tables. The planned tree is flattened into headers and statements, which then
//! return to the places that they have in live, since a file may interleave its tables.

use super::comments;
use super::indent::Indent;
use super::parts::{Parts, left_behind, place_of};
use super::splicer::{Context, Spelling, Splicer};
use crate::document::planned::PlannedEntry;
use crate::document::tree::{Entry, Style};
use crate::tree::Side;

/// The place in live that a text has or follows; none for one that precedes all of live's.
type Place = Option<usize>;

/// A header, and the statements below it.
#[derive(Default)]
struct Section {
    place: Place,
    header: String,
    statements: Vec<(Place, String)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Header {
    /// `[name]`
    Table,
    /// `[[name]]`
    ArrayItem,
}

impl Header {
    fn of(entry: &Entry<'_>) -> Option<Header> {
        if entry.node.style != Style::Table {
            None
        } else if entry.label().starts_with("[[") {
            Some(Header::ArrayItem)
        } else {
            Some(Header::Table)
        }
    }
}

/// Where a table's statements go.
#[derive(Clone, Copy)]
struct Destination {
    section: usize,
    /// How many keys of the path stand in front of each statement's own.
    dots: usize,
}

struct Writer<'a> {
    splicer: &'a Splicer<'a>,
    sections: Vec<Section>,
    /// The keys from the root to the table being written.
    path: Vec<String>,
    /// Whether the plan moves anything, so that live's places no longer hold.
    is_reordered: bool,
}

impl Splicer<'_> {
    pub fn tables(&self, root: &Parts<'_, '_>) -> String {
        let mut writer = Writer {
            splicer: self,
            sections: vec![Section::default()],
            path: Vec::new(),
            is_reordered: self.spelling == Spelling::Safest,
        };
        writer.table(
            root,
            Destination {
                section: 0,
                dots: 0,
            },
        );
        writer.finish()
    }
}

impl Writer<'_> {
    fn finish(mut self) -> String {
        if !self.is_reordered {
            self.sections.sort_by_key(|section| section.place);
            for section in &mut self.sections {
                section.statements.sort_by_key(|(place, _)| *place);
            }
        }
        let mut out = String::new();
        for section in self.sections {
            out += &section.header;
            out.extend(section.statements.into_iter().map(|(_, text)| text));
        }
        out
    }

    fn table(&mut self, table: &Parts<'_, '_>, to: Destination) {
        self.is_reordered |= table.is_reordered();
        let neighbour = table.model.entries().iter().find(|it| is_statement(it));
        for child in table.children() {
            if child.value.is_none() {
                self.gone(child, to.section);
                continue;
            }
            self.path.push(self.splicer.spell_key(child.key));
            match Parts::of(child) {
                Some(inner) if matches!(inner.model.style, Style::Table | Style::ImplicitTable) => {
                    self.section(child, &inner, Header::Table);
                }
                Some(inner) if inner.model.style == Style::DottedTable && !inner.is_empty() => {
                    self.comments(child, to.section, comments::displaced(child));
                    let dots = to.dots + 1;
                    self.table(&inner, Destination { dots, ..to });
                }
                Some(items) if is_table_array(&items) => {
                    self.comments(child, to.section, comments::displaced(child));
                    self.array(&items);
                }
                _ => self.statement(child, table.side, neighbour, to),
            }
            self.path.pop();
        }
    }

    fn array(&mut self, items: &Parts<'_, '_>) {
        self.is_reordered |= items.is_reordered();
        for item in items.children() {
            match Parts::of(item) {
                Some(table) => self.section(item, &table, Header::ArrayItem),
                None => self.gone(item, self.sections.len() - 1),
            }
        }
    }

    fn section(&mut self, planned: &PlannedEntry<'_>, table: &Parts<'_, '_>, header: Header) {
        let in_live = planned
            .entries
            .live
            .filter(|it| Header::of(it) == Some(header));
        let previous = self.sections.last().and_then(|section| section.place);
        let section = self.sections.len();
        self.sections.push(Section {
            place: in_live.map(place_of).or(previous),
            ..Section::default()
        });
        self.table(table, Destination { section, dots: 0 });

        if let Some(first_sub_table) = self.sections.get(section + 1).map(|it| it.place) {
            let own = &mut self.sections[section];
            if table.model.style == Style::ImplicitTable && own.statements.is_empty() {
                own.header = comments::displaced(planned);
                return;
            }
            if in_live.is_none() && header == Header::Table {
                own.place = first_sub_table;
            }
        }
        self.sections[section].header = self.header(planned, header);
    }

    /// A header's line, with the comments above it.
    fn header(&self, planned: &PlannedEntry<'_>, header: Header) -> String {
        let headed = planned.entries.filter(|it| Header::of(it) == Some(header));
        let label = match (headed.each(Entry::label).layout(), header) {
            (Some(label), _) => label.to_owned(),
            (None, Header::Table) => format!("[{}]", self.path.join(".")),
            (None, Header::ArrayItem) => format!("[[{}]]", self.path.join(".")),
        };
        let spaces = headed.each(|entry| entry.layout().before.space);
        let space = spaces.layout().unwrap_or_default();
        let mut lead = self
            .splicer
            .banners
            .lead(planned, Indent::spaces(space.len()));
        if lead.is_empty() && headed.present().count() == 0 {
            lead.push('\n');
        }
        format!("{lead}{space}{label}{}\n", comments::trail(planned))
    }

    /// `neighbour` is a statement of the table on `side`, whose spacing a new one takes.
    fn statement(
        &mut self,
        planned: &PlannedEntry<'_>,
        side: Side,
        neighbour: Option<&Entry<'_>>,
        to: Destination,
    ) {
        let own = planned.entries.filter(|entry| is_statement(entry));
        let as_dotted = own.filter(|entry| entry.layout().dots == to.dots);
        let label = match as_dotted.each(Entry::label).layout() {
            Some(label) => label.to_owned(),
            None => self.path[self.path.len() - 1 - to.dots..].join("."),
        };
        let layouts = own.each(Entry::layout);
        let mut space = layouts.each(|layout| layout.before.space).layout();
        let mut gap = layouts.each(|layout| layout.gap).layout();
        if own[side].is_none()
            && let Some(neighbour) = neighbour
        {
            space = Some(neighbour.layout().before.space);
            gap = gap.or(Some(neighbour.layout().gap));
        }
        let space = space.unwrap_or_default();
        let gap = gap.unwrap_or(self.splicer.separator());
        let lead = self.splicer.banners.lead(planned, Indent::like(space));
        let value = self.splicer.inline(planned, space.len(), Context::Flow);
        let trail = comments::trail(planned);
        let below = left_behind(planned, space.len());
        let text = format!("{lead}{space}{label}{gap}{value}{trail}\n{below}");
        self.push(to.section, as_dotted.live.map(place_of), text);
    }

    /// Keeps the operator's comments from an entry that goes.
    fn gone(&mut self, planned: &PlannedEntry<'_>, section: usize) {
        let remains = self.splicer.banners.remains(planned, Indent::NONE);
        self.comments(planned, section, remains);
    }

    /// Writes comments where an entry of live stood.
    fn comments(&mut self, planned: &PlannedEntry<'_>, section: usize, comments: String) {
        if comments.is_empty() {
            return;
        }
        match planned.entries.live {
            Some(live) if is_statement(live) => self.push(section, Some(place_of(live)), comments),
            _ => self.push(self.sections.len() - 1, None, comments),
        }
    }

    /// Adds a statement. One that live has no place for follows the previous one.
    fn push(&mut self, section: usize, place: Place, text: String) {
        let statements = &mut self.sections[section].statements;
        let previous = statements.last().and_then(|(place, _)| *place);
        statements.push((place.or(previous), text));
    }
}

fn is_statement(entry: &Entry<'_>) -> bool {
    !matches!(entry.within(), Style::Flow | Style::Loose) && !entry.layout().gap.is_empty()
}

/// Whether a list is written as `[[name]]` headers, and still can be.
fn is_table_array(items: &Parts<'_, '_>) -> bool {
    items.model.style == Style::TableArray && !items.is_empty() && items.kept().all(is_table)
}

fn is_table(planned: &PlannedEntry<'_>) -> bool {
    Parts::of(planned).is_some_and(|parts| parts.model.is_map())
}
