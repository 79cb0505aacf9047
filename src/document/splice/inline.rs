//! Writes values that stand within a line: scalars, and the bracketed collections of JSON, YAML and
//! TOML.

use super::indent::spaced;
use super::parts::{Parts, label_of};
use super::splicer::{Context, Splicer};
use crate::document::data::Data;
use crate::document::format::Syntax;
use crate::document::planned::PlannedEntry;
use crate::document::spans::indent_of;
use crate::document::tree::{Entry, Node, Style};
use crate::tree::Side;

impl Splicer<'_> {
    /// A value with its anchor and tag, for an entry whose line is indented by `indent`.
    pub fn inline(&self, planned: &PlannedEntry<'_>, indent: usize, context: Context) -> String {
        if let Some(node) = planned.leaf() {
            let text = match planned.source() {
                Some((side, entry)) => self.taken(side, entry, indent, context),
                None => self.new_value(planned, node, indent, context),
            };
            return spaced(&self.aliased.props(planned, node), &text);
        }
        let Some(parts) = Parts::within_line(planned) else {
            return String::new();
        };
        let text = self.rebuilt(&parts, indent);
        spaced(&self.aliased.props(planned, parts.model), &text)
    }

    fn taken(&self, side: Side, entry: &Entry<'_>, indent: usize, context: Context) -> String {
        if self.spreads(side)
            && let Some(spread) = self.spread(&entry.node, indent)
        {
            return spread;
        }
        if self.trusts(side) && self.is_usable(side, entry, context) {
            let from = entry.layout().indent;
            self.moved(side, entry.node.raw, from, indent).into_owned()
        } else {
            self.spell(&entry.node, context)
        }
    }

    /// Whether the text that a value has on `side` can stand in `context`.
    fn is_usable(&self, side: Side, entry: &Entry<'_>, context: Context) -> bool {
        let node = &entry.node;
        let was_in_flow = matches!(entry.within(), Style::Flow | Style::Loose);
        match (node.style, context) {
            (Style::Flow, _) => !self.squeezes(side),
            (Style::Quoted, _) | (Style::Plain, Context::Block) => true,
            (Style::Plain, _) if node.raw.is_empty() => was_in_flow && side == Side::Live,
            (Style::Plain, _) => was_in_flow || self.is_portable(node, context),
            (Style::Loose, Context::Block) if self.is_yaml() => false,
            (Style::Loose, _) => !node.raw.is_empty(),
            _ => false,
        }
    }

    fn new_value(
        &self,
        planned: &PlannedEntry<'_>,
        node: &Node<'_>,
        indent: usize,
        context: Context,
    ) -> String {
        let like_old = match node.as_str() {
            Some(text) => self.respell(planned, text),
            None => self.spread(node, indent),
        };
        like_old.unwrap_or_else(|| self.spell(node, context))
    }

    /// A JSON collection with an entry a line, if the file is written that way.
    fn spread(&self, node: &Node<'_>, indent: usize) -> Option<String> {
        if self.syntax != Syntax::Json || !node.is_collection() {
            return None;
        }
        let unit = self.habit(|habits| habits.unit)?;
        let pretty = serde_json::to_string_pretty(&Data::from(node)).ok()?;
        let mut lines = pretty.lines();
        let mut spread = lines.next()?.to_owned();
        for line in lines {
            let level = indent_of(line) / 2;
            let margin = self.indent(indent + level * unit).text();
            spread.extend(["\n", &margin, line.trim_start()]);
        }
        Some(spread)
    }

    fn rebuilt(&self, parts: &Parts<'_, '_>, indent: usize) -> String {
        if let Some(model) = parts.model.collection()
            && parts.model.style == Style::Flow
            && !self.squeezes(parts.side)
        {
            return self.brackets(parts, model, indent);
        }
        if self.is_yaml()
            && let Some(pair) = self.bare_pair(parts, indent)
        {
            return pair;
        }
        let entries = parts.kept().map(|child| {
            let value = self.inline(child, indent, Context::Flow);
            (child.key, label_of(child), value)
        });
        self.bracketed(parts.model.kind(), entries)
    }

    /// The map in YAML's `[key: value]`, which needs no braces for as long as it has that one key.
    fn bare_pair(&self, map: &Parts<'_, '_>, indent: usize) -> Option<String> {
        let [only] = map.children() else {
            return None;
        };
        let entry = only.entries[map.side]?;
        if entry.within() != Style::Loose || only.value.is_none() {
            return None;
        }
        let value = self.inline(only, indent, Context::Flow);
        let gap = if entry.node.raw.is_empty() && !value.is_empty() {
            ": "
        } else {
            entry.layout().gap
        };
        Some(format!("{}{gap}{value}", entry.label()))
    }
}
