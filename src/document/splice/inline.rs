//! Writes values that stand within a line: scalars, and the bracketed collections of JSON, YAML and
//! TOML.

use super::indent::spaced;
use super::parts::{PlannedParts, label_of};
use super::splicer::{Splicer, YamlContext};
use crate::document::data::DataValue;
use crate::document::format::Syntax;
use crate::document::planned::PlannedEntry;
use crate::document::spans::indent_of;
use crate::document::tree::{Node, NodeEntry, NodeStyle};
use crate::tree::Side;

impl Splicer<'_> {
    /// A value with its anchor and tag, for an entry whose line is indented by `indent`.
    pub fn inline(
        &self,
        planned: &PlannedEntry<'_>,
        indent: usize,
        context: YamlContext,
    ) -> String {
        if let Some(node) = planned.leaf() {
            let text = match planned.source() {
                Some((side, entry)) => self.taken(side, entry, indent, context),
                None => {
                    let like_old = match node.as_str() {
                        Some(text) => self.respell(planned, text),
                        None => self.spread(node, indent),
                    };
                    like_old.unwrap_or_else(|| self.spell(node, context))
                }
            };
            return spaced(&self.aliased.props(planned, node), &text);
        }
        let Some(parts) = PlannedParts::within_line(planned) else {
            return String::new();
        };
        let text = self.rebuilt(&parts, indent);
        spaced(&self.aliased.props(planned, parts.model), &text)
    }

    fn taken(
        &self,
        side: Side,
        entry: &NodeEntry<'_>,
        indent: usize,
        context: YamlContext,
    ) -> String {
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
    fn is_usable(&self, side: Side, entry: &NodeEntry<'_>, context: YamlContext) -> bool {
        let node = &entry.node;
        let was_in_flow = matches!(entry.within(), NodeStyle::Flow | NodeStyle::Loose);
        match (node.style, context) {
            (NodeStyle::Flow, _) => !self.squeezes(side),
            (NodeStyle::Quoted, _) | (NodeStyle::Plain, YamlContext::Block) => true,
            (NodeStyle::Plain, _) if node.raw.is_empty() => was_in_flow && side == Side::Live,
            (NodeStyle::Plain, _) => was_in_flow || self.is_portable(node, context),
            (NodeStyle::Loose, YamlContext::Block) if self.is_yaml() => false,
            (NodeStyle::Loose, _) => !node.raw.is_empty(),
            _ => false,
        }
    }

    /// A JSON collection with an entry a line, if the file is written that way.
    fn spread(&self, node: &Node<'_>, indent: usize) -> Option<String> {
        if self.syntax != Syntax::Json || !node.is_collection() {
            return None;
        }
        let unit = self.preferred(|style| style.unit)?;
        let pretty = serde_json::to_string_pretty(&DataValue::from(node)).ok()?;
        let mut lines = pretty.lines();
        let mut spread = lines.next()?.to_owned();
        for line in lines {
            let level = indent_of(line) / 2;
            let margin = self.indent(indent + level * unit).text();
            spread.extend(["\n", &margin, line.trim_start()]);
        }
        Some(spread)
    }

    fn rebuilt(&self, parts: &PlannedParts<'_, '_>, indent: usize) -> String {
        if let Some(model) = parts.model.collection()
            && parts.model.style == NodeStyle::Flow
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
            let value = self.inline(child, indent, YamlContext::Flow);
            (child.key, label_of(child), value)
        });
        self.bracketed(parts.model.kind(), entries)
    }

    /// The map in YAML's `[key: value]`, which needs no braces for as long as it has that one key.
    fn bare_pair(&self, map: &PlannedParts<'_, '_>, indent: usize) -> Option<String> {
        let [only] = map.children() else {
            return None;
        };
        let entry = only.entries[map.side]?;
        if entry.within() != NodeStyle::Loose || only.value.is_none() {
            return None;
        }
        let value = self.inline(only, indent, YamlContext::Flow);
        let gap = if entry.node.raw.is_empty() && !value.is_empty() {
            ": "
        } else {
            entry.layout().gap
        };
        Some(format!("{}{gap}{value}", entry.label()))
    }
}
