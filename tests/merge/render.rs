//! Writes one version of a generated document.

use crate::model::{
    Authors, Collection, Entry, Format, IndentStyle, Model, Shape, Value, Versions,
};

impl Model {
    pub fn name(&self) -> &'static str {
        match self.format {
            Format::Json => "a.json",
            Format::Yaml => "a.yaml",
            Format::Toml => "a.toml",
            Format::Markdown => "a.md",
        }
    }

    pub fn render(&self, shown: Authors) -> String {
        let writer = Writer {
            format: self.format,
            style: *self.indent_style.at(shown),
            shown,
        };
        let root = &self.documents[0];
        match self.format {
            Format::Json => writer.brackets(root, 0, false) + "\n",
            Format::Yaml => self
                .documents
                .iter()
                .map(|root| writer.block(root, 0))
                .collect::<Vec<_>>()
                .join("---\n"),
            Format::Toml => writer.table(root, ""),
            Format::Markdown => {
                format!(
                    "---\n{}---\n\n# Title\n{}",
                    writer.block(root, 0),
                    writer.body(&self.sections)
                )
            }
        }
    }
}

struct Writer {
    format: Format,
    style: IndentStyle,
    shown: Authors,
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).unwrap()
}

impl Writer {
    fn is_yaml(&self) -> bool {
        matches!(self.format, Format::Yaml | Format::Markdown)
    }

    fn margin(&self, width: usize) -> String {
        if self.style.tabs && !self.is_yaml() {
            "\t".repeat(width / self.style.indent)
        } else {
            " ".repeat(width)
        }
    }

    fn comment(&self, before: &str, comment: &Versions<Option<String>>, after: &str) -> String {
        let mark = if self.format == Format::Json {
            "//"
        } else {
            "#"
        };
        comment
            .at(self.shown)
            .as_ref()
            .map_or(String::new(), |words| {
                format!("{before}{mark} {words}{after}")
            })
    }

    fn above(&self, entry: &Entry, width: usize) -> String {
        "\n".repeat(entry.follows_blank_line.into())
            + &self.comment(&self.margin(width), &entry.above, "\n")
    }

    fn beside(&self, entry: &Entry) -> String {
        self.comment("  ", &entry.beside, "") + "\n"
    }

    fn key(&self, entry: &Entry) -> String {
        let is_bare = self.is_yaml()
            || entry
                .key
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric());
        if is_bare && self.format != Format::Json {
            entry.key.clone()
        } else {
            quoted(&entry.key)
        }
    }

    fn anchor(&self, entry: &Entry, before: &str, after: &str) -> String {
        entry
            .anchor
            .as_ref()
            .filter(|_| self.is_yaml())
            .map_or(String::new(), |name| format!("{before}&{name}{after}"))
    }

    fn lines(&self, lines: &[Versions<Option<String>>], width: usize) -> String {
        let line = |line: &String| {
            format!(
                "{}{line}\n",
                " ".repeat(if line.is_empty() { 0 } else { width })
            )
        };
        lines
            .iter()
            .filter_map(|line| line.at(self.shown).as_ref())
            .map(line)
            .collect()
    }

    /// The string that a YAML block scalar holds.
    fn block_text(&self, lines: &[Versions<Option<String>>], header: &str) -> String {
        serde_yaml::from_str(&format!("{header}\n{}", self.lines(lines, 1))).unwrap()
    }

    fn inline(&self, value: &Value, width: usize, one_line: bool) -> String {
        match value {
            Value::Literal(text) => text.clone(),
            Value::Text { text, quotes } => match quotes.at(self.shown) {
                0 if self.is_yaml() && text.chars().all(char::is_alphanumeric) => text.clone(),
                1 if self.format != Format::Json && !text.contains('\'') => format!("'{text}'"),
                _ => quoted(text),
            },
            Value::Lines { lines, header } => match (self.format, *header) {
                (Format::Toml, "|") if !one_line => {
                    format!("\"\"\"\n{}\"\"\"", self.lines(lines, 0))
                }
                (Format::Toml, ">") if !one_line => format!("'''\n{}'''", self.lines(lines, 0)),
                _ if self.is_yaml() => quoted(&self.block_text(lines, header)),
                _ => quoted(&self.lines(lines, 0)),
            },
            Value::Collection(collection) => self.brackets(collection, width, one_line),
        }
    }

    fn brackets(&self, collection: &Collection, width: usize, one_line: bool) -> String {
        let is_toml_map = self.format == Format::Toml && collection.is_map;
        let one_line = one_line || *collection.shape.at(self.shown) == Shape::OneLine;
        let (open, close) = if collection.is_map {
            ("{", "}")
        } else {
            ("[", "]")
        };
        let (entries, inner) = (self.flattened(collection, ""), width + self.style.indent);
        let written = |(key, entry): &(String, &Entry)| {
            let label = if collection.is_map {
                key.clone() + if is_toml_map { " = " } else { ": " }
            } else {
                "".into()
            };
            label
                + &self.anchor(entry, "", " ")
                + &self.inline(entry.value.at(self.shown), inner, one_line)
        };
        if one_line || entries.is_empty() {
            return format!(
                "{open}{}{close}",
                entries.iter().map(written).collect::<Vec<_>>().join(", ")
            );
        }
        let mut out = format!("{open}\n");
        for (index, keyed @ (_, entry)) in entries.iter().enumerate() {
            let comma = if index + 1 < entries.len() || self.style.trailing_commas {
                ","
            } else {
                ""
            };
            out.extend([
                self.above(entry, inner),
                self.margin(inner),
                written(keyed),
                comma.into(),
                self.beside(entry),
            ]);
        }
        out + &self.margin(width) + close
    }

    /// The entries between one pair of brackets, each with its key after those in `dots`.
    fn flattened<'v>(&self, collection: &'v Collection, dots: &str) -> Vec<(String, &'v Entry)> {
        let may_have_dots = self.format == Format::Toml && collection.is_map;
        let flattened = collection
            .entries(self.shown)
            .into_iter()
            .flat_map(|entry| {
                let key = format!("{dots}{}", self.key(entry));
                match self.opened(entry).filter(|map| may_have_dots && map.is_map) {
                    Some(map) => self.flattened(map, &format!("{key}.")),
                    None => vec![(key, entry)],
                }
            });
        flattened.collect()
    }

    /// The value as a collection that has entries and no brackets.
    fn opened<'v>(&self, entry: &'v Entry) -> Option<&'v Collection> {
        let Value::Collection(collection) = entry.value.at(self.shown) else {
            return None;
        };
        let is_bare = matches!(
            collection.shape.at(self.shown),
            Shape::Block | Shape::Dotted
        );
        (is_bare && !collection.entries(self.shown).is_empty()).then_some(collection)
    }

    fn block(&self, collection: &Collection, width: usize) -> String {
        let mut out = String::new();
        for entry in collection.entries(self.shown) {
            let mark = if collection.is_map {
                self.key(entry) + ":"
            } else {
                "-".to_owned()
            };
            let opening = format!(
                "{}{mark}{}",
                self.margin(width),
                self.anchor(entry, " ", "")
            );
            out += &self.above(entry, width);
            out += &match (self.opened(entry), entry.value.at(self.shown)) {
                (Some(item), _) if !collection.is_map && entry.anchor.is_none() => {
                    self.compact(item, width)
                }
                (Some(inner), _) => {
                    let step = if inner.is_map || self.style.indents_dashes {
                        self.style.indent
                    } else {
                        0
                    };
                    opening + &self.beside(entry) + &self.block(inner, width + step)
                }
                (None, Value::Lines { lines, header }) => {
                    format!(
                        "{opening} {header}{}{}",
                        self.beside(entry),
                        self.lines(lines, width + self.style.indent)
                    )
                }
                (None, value) => format!(
                    "{opening} {}{}",
                    self.inline(value, width, false),
                    self.beside(entry)
                ),
            };
        }
        out
    }

    /// A list item whose first key shares the dash's line.
    fn compact(&self, item: &Collection, width: usize) -> String {
        let mut text = self.block(item, width + 2);
        let dash = self.above(item.entries(self.shown)[0], width + 2).len() + width;
        text.replace_range(dash..=dash, "-");
        text
    }

    fn table(&self, table: &Collection, path: &str) -> String {
        let (statements, sub_tables) = self.statements(table, path, "");
        statements + &sub_tables
    }

    /// A table's statements, each after the keys in `dots`, and its sub-tables.
    fn statements(&self, table: &Collection, path: &str, dots: &str) -> (String, String) {
        let (mut statements, mut sub_tables) = (String::new(), String::new());
        for entry in table.entries(self.shown) {
            let (key, value) = (self.key(entry), entry.value.at(self.shown));
            let inner_path = format!("{path}{key}.");
            let section = |entry: &Entry, table: &Collection, open: &str, close: &str| {
                let header = format!(
                    "{}{open}{path}{key}{close}{}",
                    self.above(entry, 0),
                    self.beside(entry)
                );
                header + &self.table(table, &inner_path)
            };
            let items = self
                .opened(entry)
                .map_or(Vec::new(), |list| list.entries(self.shown));
            match (value, self.opened(entry)) {
                (_, Some(map)) if map.is_map && *map.shape.at(self.shown) == Shape::Dotted => {
                    let inner = self.statements(map, &inner_path, &format!("{dots}{key}."));
                    (statements, sub_tables) = (statements + &inner.0, sub_tables + &inner.1);
                }
                (Value::Collection(map), _)
                    if map.is_map && *map.shape.at(self.shown) == Shape::Block =>
                {
                    sub_tables += &section(entry, map, "[", "]");
                }
                (_, Some(list))
                    if !list.is_map
                        && matches!(items[0].value.at(self.shown), Value::Collection(_)) =>
                {
                    for item in items {
                        let Value::Collection(map) = item.value.at(self.shown) else {
                            continue;
                        };
                        sub_tables += &section(item, map, "[[", "]]");
                    }
                }
                _ => {
                    let value = self.inline(value, 0, false);
                    statements += &format!(
                        "{}{dots}{key} = {value}{}",
                        self.above(entry, 0),
                        self.beside(entry)
                    );
                }
            }
        }
        (statements, sub_tables)
    }

    fn body(&self, sections: &Collection) -> String {
        let section = |entry: &Entry| match entry.value.at(self.shown) {
            Value::Lines { lines, header: ">" } => {
                format!(
                    "\n## {}\n\n```sh\n# run\n{}```\n",
                    entry.key,
                    self.lines(lines, 0)
                )
            }
            Value::Lines { lines, .. } => format!("\n## {}\n{}", entry.key, self.lines(lines, 0)),
            _ => unreachable!("a section holds lines"),
        };
        sections
            .entries(self.shown)
            .into_iter()
            .map(section)
            .collect()
    }
}
