//! Writes a whole file: each of its documents, by the writer for its syntax.

use super::block_lines::YamlOutput;
use super::indent::{Indent, spaced};
use super::parts::PlannedParts;
use super::splicer::{Splicer, YamlContext};
use super::{comments, sections};
use crate::document::format::{FileFormat, Syntax};
use crate::document::planned::PlannedEntry;
use crate::document::tree::NodeStyle;

impl Splicer<'_> {
    pub fn file(&self, root: &PlannedEntry<'_>) -> String {
        if let Some(node) = root.leaf()
            && !node.raw.is_empty()
        {
            return node.raw.to_owned();
        }
        let Some(parts) = PlannedParts::of(root) else {
            return String::new();
        };
        match self.format {
            FileFormat::Markdown | FileFormat::Prose => self.markdown(&parts),
            FileFormat::Json
            | FileFormat::JsonLines
            | FileFormat::Yaml
            | FileFormat::Toml
            | FileFormat::Env
            | FileFormat::Ini => self.stream(&parts),
        }
    }

    /// Writes front matter between its fences, then the sections.
    fn markdown(&self, file: &PlannedParts<'_, '_>) -> String {
        let [front, body] = file.children() else {
            return String::new();
        };
        let fields = match front.leaf() {
            Some(node) => node.raw.to_owned(),
            None => PlannedParts::of(front).map_or_else(String::new, |parts| self.stream(&parts)),
        };
        let text = sections::write(body);
        let fences = front
            .entries
            .each(|entry| (entry.label(), entry.layout().trail));
        let (opening, closing) = fences.layout().unwrap_or_default();
        if !opening.is_empty() || fields.is_empty() {
            return format!("{opening}{fields}{closing}{text}");
        }
        // One side dropped the front matter, and with it the blank line below, but fields remain.
        let fence = if self.syntax == Syntax::Toml {
            "+++"
        } else {
            "---"
        };
        let mut bodies = body.entries.present();
        let was_spaced = bodies.any(|entry| entry.node.raw.starts_with('\n'));
        let blank = if was_spaced && !text.starts_with('\n') {
            "\n"
        } else {
            ""
        };
        format!("{fence}\n{fields}{fence}\n{blank}{text}")
    }

    /// Writes the documents of a file, or the fields of front matter.
    fn stream(&self, documents: &PlannedParts<'_, '_>) -> String {
        let mut out = YamlOutput::default();
        for (index, document) in documents.kept().enumerate() {
            let headers = document.entries.each(|entry| entry.layout().before.lines);
            let header = comments::verbatim(headers);
            if index > 0 && !header.lines().any(is_document_marker) {
                out.push("---\n");
            }
            out.push_comments(&header, 0);
            self.document(&mut out, document);
        }
        out.push_comments(&documents.footer(), 0);
        out.text
    }

    fn document(&self, out: &mut YamlOutput, document: &PlannedEntry<'_>) {
        let Some(root) = PlannedParts::of(document) else {
            return self.lone_value(out, document);
        };
        match self.syntax {
            Syntax::Json if root.model.style == NodeStyle::Records => {
                out.push(&self.records(&root))
            }
            Syntax::Yaml if root.model.style == NodeStyle::Block && !root.is_empty() => {
                if !out.text.is_empty() && !out.text.ends_with('\n') {
                    out.push("\n");
                }
                let first = root.model.entries().first();
                self.block_entries(out, &root, first.map_or(0, |it| it.layout().indent));
            }
            Syntax::Yaml if root.model.style == NodeStyle::Block && root.model.is_map() => {
                self.emptied_map(out, &root);
            }
            Syntax::Json | Syntax::Yaml => self.lone_value(out, document),
            Syntax::Toml => out.push(&self.tables(&root)),
            Syntax::Env | Syntax::Ini => out.push(&self.statements(&root)),
        }
    }

    /// Writes a document that is one scalar, or one pair of brackets.
    fn lone_value(&self, out: &mut YamlOutput, document: &PlannedEntry<'_>) {
        if let Some(node) = document.leaf()
            && node.style == NodeStyle::BlockScalar
        {
            return out.push(&spaced(node.props(), node.raw));
        }
        let indents = document.entries.each(|entry| entry.layout().indent);
        out.push(&self.inline(document, indents.layout().unwrap_or(0), YamlContext::Block));
        out.push(comments::trail(document));
        out.push("\n");
    }

    /// Writes a YAML map that is left with no keys, so that the file still loads as a map.
    fn emptied_map(&self, out: &mut YamlOutput, root: &PlannedParts<'_, '_>) {
        for child in root.children() {
            out.push(&comments::orphans(child, Indent::NONE));
        }
        if self.format == FileFormat::Yaml && !root.model.entries().is_empty() {
            out.push("{}\n");
        }
    }

    /// Writes the lines of a JSON Lines file.
    fn records(&self, records: &PlannedParts<'_, '_>) -> String {
        let mut out = String::new();
        for record in records.children() {
            if record.value.is_none() {
                out += &self.banners.remains(record, Indent::NONE);
                continue;
            }
            let spaces = record.entries.each(|entry| entry.layout().before.space);
            let space = spaces.layout().unwrap_or_default();
            let befores = record.entries.each(|entry| entry.layout().before.lines);
            out += &comments::verbatim(befores);
            out += space;
            out += &self.inline(record, space.len(), YamlContext::Block);
            out.extend([comments::trail(record), "\n"]);
        }
        out
    }
}

fn is_document_marker(line: &str) -> bool {
    line.starts_with("---") || line.starts_with("...")
}
