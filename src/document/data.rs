//! Owned values with no layout: what reports show, and what an operator types.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;

use super::tree::{Collection, Entry, Kind, Node, Style, Value};
use super::{Document, Format, Syntax, json};
use crate::limits::Limits;

/// A JSON-like value whose numbers keep their digits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Data {
    Null,
    Bool(bool),
    Number(String),
    String(String),
    List(Vec<Data>),
    Map(Vec<(String, Data)>),
}

impl Data {
    /// Reads what an operator typed: JSON, else a string.
    pub fn from_argument(text: &str) -> Data {
        let is_json = serde_json::from_str::<&RawValue>(text).is_ok();
        match is_json.then(|| Document::parse(Format::Json, text, Limits::default().nesting)) {
            Some(Ok(document)) => Data::from(document.data()),
            _ => Data::String(text.to_owned()),
        }
    }

    /// The node that this value will be once a file of `syntax` holds it.
    pub fn to_node(&self, syntax: Syntax) -> Node<'static> {
        let scalar = |kind, text: &str| Node::scalar(kind, text.to_owned(), Style::Loose, "");
        let holding = |entries| Collection {
            entries,
            ..Collection::default()
        };
        match self {
            Data::Null => scalar(Kind::Null, ""),
            Data::Bool(value) => scalar(Kind::Bool, &value.to_string()),
            Data::Number(digits) => match (syntax, digits.parse::<f64>()) {
                (Syntax::Json, _) => Node {
                    hash: json::number_hash(digits),
                    ..scalar(Kind::Number, digits)
                },
                (Syntax::Toml, Ok(float)) if digits.contains(['.', 'e', 'E']) => {
                    scalar(Kind::Number, &format!("{float:?}"))
                }
                _ => scalar(Kind::Number, digits),
            },
            Data::String(text) => scalar(Kind::String, text),
            Data::List(items) => Node::list(
                holding(
                    items
                        .iter()
                        .map(|item| Entry::of(item.to_node(syntax)))
                        .collect(),
                ),
                Style::Loose,
                "",
            ),
            Data::Map(fields) => {
                let entry = |(key, value): &(String, Data)| Entry {
                    key: key.clone().into(),
                    ..Entry::of(value.to_node(syntax))
                };
                Node::map(
                    holding(fields.iter().map(entry).collect()),
                    Style::Loose,
                    "",
                )
            }
        }
    }

    /// Compact JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

impl From<&Node<'_>> for Data {
    fn from(node: &Node<'_>) -> Data {
        let entries = node.entries().iter();
        match &node.value {
            Value::Scalar(Kind::Null, _) => Data::Null,
            Value::Scalar(Kind::Bool, text) => Data::Bool(text == "true"),
            Value::Scalar(Kind::Number, text) => Data::Number(text.to_string()),
            Value::Scalar(_, text) => Data::String(text.to_string()),
            Value::List(_) => Data::List(entries.map(|entry| Data::from(&entry.node)).collect()),
            Value::Map(_) => Data::Map(
                entries
                    .map(|entry| (entry.key.to_string(), Data::from(&entry.node)))
                    .collect(),
            ),
        }
    }
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Data::Null => out.serialize_unit(),
            Data::Bool(value) => out.serialize_bool(*value),
            // JSON has no `0x1F` or `.inf`, so those are shown as strings.
            Data::Number(digits) => match serde_json::from_str::<&RawValue>(digits) {
                Ok(number) => number.serialize(out),
                Err(_) => out.serialize_str(digits),
            },
            Data::String(text) => out.serialize_str(text),
            Data::List(items) => items.serialize(out),
            Data::Map(fields) => {
                let mut map = out.serialize_map(Some(fields.len()))?;
                fields
                    .iter()
                    .try_for_each(|(key, value)| map.serialize_entry(key, value))?;
                map.end()
            }
        }
    }
}
