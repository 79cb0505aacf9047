//! Writes TOML's tables. The planned tree is flattened into headers and statements, which then
//! return to the places that they have in live, since a file may interleave its tables.

use super::comments;
use super::indent::Indent;
use super::parts::{PlannedParts, left_behind, place_of};
use super::splicer::{SpellingMode, Splicer, YamlContext};
use crate::document::planned::PlannedEntry;
use crate::document::tree::{NodeEntry, NodeStyle};
use crate::tree::Side;

/// The place in live that a text has or follows; none for one that precedes all of live's.
type LiveOffset = Option<usize>;

/// A header, and the statements below it.
#[derive(Default)]
struct TomlSection {
    place: LiveOffset,
    header: String,
    statements: Vec<(LiveOffset, String)>,
}

#[derive(Clone, Copy, PartialEq)]
enum HeaderKind {
    /// `[name]`
    Table,
    /// `[[name]]`
    ArrayItem,
}

impl HeaderKind {
    fn of(entry: &NodeEntry<'_>) -> Option<HeaderKind> {
        if entry.node.style != NodeStyle::Table {
            None
        } else if entry.label().starts_with("[[") {
            Some(HeaderKind::ArrayItem)
        } else {
            Some(HeaderKind::Table)
        }
    }
}

/// The section that a table's statements are written to.
#[derive(Clone, Copy, Default)]
struct StatementSlot {
    section: usize,
    /// The number of the path's keys that stand in front of each statement's own.
    dots: usize,
}

struct TomlWriter<'a> {
    splicer: &'a Splicer<'a>,
    sections: Vec<TomlSection>,
    /// The keys from the root to the table being written.
    path: Vec<String>,
    /// Whether the plan moves anything, so that live's places no longer hold.
    is_reordered: bool,
}

impl Splicer<'_> {
    pub fn tables(&self, root: &PlannedParts<'_, '_>) -> String {
        let mut writer = TomlWriter {
            splicer: self,
            sections: vec![TomlSection::default()],
            path: Vec::new(),
            is_reordered: self.spelling == SpellingMode::Safest,
        };
        writer.table(root, StatementSlot::default());
        writer.finish()
    }
}

impl TomlWriter<'_> {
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

    fn table(&mut self, table: &PlannedParts<'_, '_>, to: StatementSlot) {
        self.is_reordered |= table.is_reordered();
        let neighbour = table.model.entries().iter().find(|it| is_statement(it));
        for child in table.children() {
            if child.value.is_none() {
                self.removed_entry(child, to.section);
                continue;
            }
            self.path.push(self.splicer.spell_key(child.key));
            match PlannedParts::of(child) {
                Some(inner)
                    if matches!(
                        inner.model.style,
                        NodeStyle::Table | NodeStyle::ImplicitTable
                    ) =>
                {
                    self.section(child, &inner, HeaderKind::Table);
                }
                Some(inner) if inner.model.style == NodeStyle::DottedTable && !inner.is_empty() => {
                    self.comments(child, to.section, comments::displaced(child));
                    let dots = to.dots + 1;
                    self.table(&inner, StatementSlot { dots, ..to });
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

    fn array(&mut self, items: &PlannedParts<'_, '_>) {
        self.is_reordered |= items.is_reordered();
        for item in items.children() {
            match PlannedParts::of(item) {
                Some(table) => self.section(item, &table, HeaderKind::ArrayItem),
                None => self.removed_entry(item, self.sections.len() - 1),
            }
        }
    }

    fn section(
        &mut self,
        planned: &PlannedEntry<'_>,
        table: &PlannedParts<'_, '_>,
        header: HeaderKind,
    ) {
        let in_live = planned
            .entries
            .live
            .filter(|it| HeaderKind::of(it) == Some(header));
        let previous = self.sections.last().and_then(|section| section.place);
        let section = self.sections.len();
        self.sections.push(TomlSection {
            place: in_live.map(place_of).or(previous),
            ..TomlSection::default()
        });
        self.table(table, StatementSlot { section, dots: 0 });

        if let Some(first_sub_table) = self.sections.get(section + 1).map(|it| it.place) {
            let own = &mut self.sections[section];
            if table.model.style == NodeStyle::ImplicitTable && own.statements.is_empty() {
                own.header = comments::displaced(planned);
                return;
            }
            if in_live.is_none() && header == HeaderKind::Table {
                own.place = first_sub_table;
            }
        }
        self.sections[section].header = self.header(planned, header);
    }

    /// A header's line, with the comments above it.
    fn header(&self, planned: &PlannedEntry<'_>, header: HeaderKind) -> String {
        let headed = planned
            .entries
            .filter(|it| HeaderKind::of(it) == Some(header));
        let label = match (headed.each(NodeEntry::label).layout(), header) {
            (Some(label), _) => label.to_owned(),
            (None, HeaderKind::Table) => format!("[{}]", self.path.join(".")),
            (None, HeaderKind::ArrayItem) => format!("[[{}]]", self.path.join(".")),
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

    /// Writes one statement. `neighbour` is a statement of the table on `side`, whose spacing a new one takes.
    fn statement(
        &mut self,
        planned: &PlannedEntry<'_>,
        side: Side,
        neighbour: Option<&NodeEntry<'_>>,
        to: StatementSlot,
    ) {
        let own = planned.entries.filter(|entry| is_statement(entry));
        let as_dotted = own.filter(|entry| entry.layout().dots == to.dots);
        let label = match as_dotted.each(NodeEntry::label).layout() {
            Some(label) => label.to_owned(),
            None => self.path[self.path.len() - 1 - to.dots..].join("."),
        };
        let layouts = own.each(NodeEntry::layout);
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
        let value = self.splicer.inline(planned, space.len(), YamlContext::Flow);
        let trail = comments::trail(planned);
        let below = left_behind(planned, space.len());
        let text = format!("{lead}{space}{label}{gap}{value}{trail}\n{below}");
        self.push(to.section, as_dotted.live.map(place_of), text);
    }

    /// Keeps the operator's comments from an entry that goes.
    fn removed_entry(&mut self, planned: &PlannedEntry<'_>, section: usize) {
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
    fn push(&mut self, section: usize, place: LiveOffset, text: String) {
        let statements = &mut self.sections[section].statements;
        let previous = statements.last().and_then(|(place, _)| *place);
        statements.push((place.or(previous), text));
    }
}

fn is_statement(entry: &NodeEntry<'_>) -> bool {
    !matches!(entry.within(), NodeStyle::Flow | NodeStyle::Loose) && !entry.layout().gap.is_empty()
}

/// Whether a list is written as `[[name]]` headers, and still can be.
fn is_table_array(items: &PlannedParts<'_, '_>) -> bool {
    items.model.style == NodeStyle::TableArray && !items.is_empty() && items.kept().all(is_table)
}

fn is_table(planned: &PlannedEntry<'_>) -> bool {
    PlannedParts::of(planned).is_some_and(|parts| parts.model.is_map())
}
