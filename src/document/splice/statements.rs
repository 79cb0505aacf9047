//! Writes `.env` and INI files: a statement for each key, and a header for each INI section.

use super::comments;
use super::indent::Indent;
use super::parts::PlannedParts;
use super::spell::is_word;
use super::splicer::Splicer;
use crate::document::format::Syntax;
use crate::document::planned::PlannedEntry;
use crate::document::tree::{Node, NodeEntry, NodeStyle};

impl Splicer<'_> {
    /// Writes the top level of a file, or the inside of a section.
    pub fn statements(&self, table: &PlannedParts<'_, '_>) -> String {
        let mut out = String::new();
        // A key below a header would belong to that section, so the top level's keys come first.
        let (sections, keys): (Vec<_>, Vec<_>) =
            table.children().iter().partition(|it| is_section(it));
        let mut entries = table.collections.live.iter().flat_map(|live| &live.entries);
        let mut neighbour = entries.find(|entry| !entry.node.is_collection());
        for planned in keys {
            if let Some(node) = planned.leaf() {
                out += &self.statement(planned, node, neighbour);
                neighbour = planned.entries.live.or(neighbour);
            } else {
                out += &self.banners.remains(planned, Indent::NONE);
            }
        }
        for planned in sections {
            self.ini_section(&mut out, planned);
        }
        out
    }

    fn ini_section(&self, out: &mut String, planned: &PlannedEntry<'_>) {
        if planned.value.is_none() {
            *out += &self.banners.remains(planned, Indent::NONE);
            return;
        }
        let headers = planned.entries.filter(|entry| entry.node.is_map());
        if let Some(label) = headers.each(NodeEntry::label).layout() {
            let spaces = headers.each(|entry| entry.layout().before.space);
            let space = spaces.layout().unwrap_or_default();
            *out += &self.banners.lead(planned, Indent::like(space));
            out.extend([space, label, comments::trail(planned), "\n"]);
        } else {
            let blank = if out.is_empty() { "" } else { "\n" };
            out.extend([blank, "[", planned.key, "]\n"]);
        }
        if let Some(table) = PlannedParts::of(planned) {
            *out += &self.statements(&table);
            return;
        }
        for entry in planned.leaf().map(Node::entries).unwrap_or_default() {
            let new = PlannedEntry {
                key: entry.key(),
                ..PlannedEntry::new(Default::default(), None)
            };
            *out += &self.statement(&new, &entry.node, None);
        }
    }

    /// One key with its value. A key that live lacks is indented like its `neighbour` there, since
    /// in INI a deeper line would continue the value above it.
    fn statement(
        &self,
        planned: &PlannedEntry<'_>,
        node: &Node<'_>,
        neighbour: Option<&NodeEntry<'_>>,
    ) -> String {
        let own = planned.entries.filter(|entry| !entry.node.is_collection());
        let own_space = own.each(|entry| entry.layout().before.space).layout();
        let space = match neighbour {
            Some(neighbour) if own.live.is_none() && self.syntax == Syntax::Ini => {
                neighbour.layout().before.space
            }
            _ => own_space.unwrap_or_default(),
        };
        let label = match own.each(NodeEntry::label).layout() {
            Some(label) => label.to_owned(),
            None => format!("{}{}", prefix_of(neighbour), planned.key),
        };
        let value = if node.style == NodeStyle::Loose {
            self.new_text(node, own.live)
        } else {
            node.raw.to_owned()
        };
        let gap = self.gap(planned, node, neighbour);
        let trail = comments::trail(planned);
        // Only after a closing quote can a comment do without a space.
        let pad = if trail.starts_with('#') && node.style != NodeStyle::Quoted {
            " "
        } else {
            ""
        };
        let lead = self.banners.lead(planned, Indent::like(space));
        format!("{lead}{space}{label}{gap}{value}{pad}{trail}\n")
    }

    /// The separator as a side writes it before a value of this shape.
    fn gap<'g>(
        &'g self,
        planned: &PlannedEntry<'g>,
        node: &Node<'_>,
        neighbour: Option<&NodeEntry<'g>>,
    ) -> &'g str {
        let start = ValueStart::of(node);
        let alike = planned
            .entries
            .filter(|entry| !entry.node.is_collection() && ValueStart::of(&entry.node) == start);
        if let Some(gap) = alike.each(|entry| entry.layout().gap).layout() {
            return gap;
        }
        let usual = match neighbour {
            Some(entry) if ValueStart::of(&entry.node) == ValueStart::OnLine => entry.layout().gap,
            _ => self.separator(),
        };
        match start {
            ValueStart::Absent => "",
            ValueStart::OnLine => usual,
            ValueStart::EmptyLine => usual.trim_end(),
        }
    }

    fn new_text(&self, node: &Node<'_>, old: Option<&NodeEntry<'_>>) -> String {
        let text = node.text().unwrap_or_default();
        if self.syntax == Syntax::Env && !node.is_null() {
            env_string(text, old.map_or("", |old| old.node.raw))
        } else {
            text.to_owned()
        }
    }
}

/// The kind of text that follows a key on its own line.
#[derive(Clone, Copy, PartialEq)]
enum ValueStart {
    /// The key stands alone, without a separator.
    Absent,
    /// A separator alone.
    EmptyLine,
    OnLine,
}

impl ValueStart {
    fn of(node: &Node<'_>) -> ValueStart {
        match node.text() {
            None => ValueStart::Absent,
            Some(text) if text.is_empty() || text.starts_with('\n') => ValueStart::EmptyLine,
            Some(_) => ValueStart::OnLine,
        }
    }
}

fn is_section(planned: &PlannedEntry<'_>) -> bool {
    match planned.leaf() {
        Some(node) => node.is_map(),
        None => {
            let entry = planned.entries.live.or(planned.entries.target);
            entry.is_some_and(|entry| entry.node.is_map())
        }
    }
}

/// The text in front of a key, such as `export `.
fn prefix_of<'t>(entry: Option<&NodeEntry<'t>>) -> &'t str {
    let prefix = entry.and_then(|entry| entry.label().strip_suffix(entry.key()));
    prefix.unwrap_or_default()
}

/// `text` so that no reader fills anything in, in the quotes of the `old` value where they will do.
fn env_string(text: &str, old: &str) -> String {
    let is_bare = text.is_empty() || is_word(text, "_-./:@+,=%");
    if is_bare && !old.starts_with(['"', '\'']) {
        return text.to_owned();
    }
    let has_specials = text.contains(['"', '\\', '$', '`']);
    let keeps_lines = old.contains('\n');
    let fits_single = !text.contains(['\'', '\r']) && (keeps_lines || !text.contains('\n'));
    if fits_single && (has_specials || old.starts_with('\'')) {
        return format!("'{text}'");
    }
    let mut quoted = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' | '$' | '`' => quoted.extend(['\\', letter]),
            '\n' if !keeps_lines => quoted += "\\n",
            '\r' => quoted += "\\r",
            _ => quoted.push(letter),
        }
    }
    quoted + "\""
}
