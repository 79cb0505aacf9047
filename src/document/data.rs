//! Owned values with no layout: what reports show, and what an operator types.

use serde::ser::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::format::{FileFormat, Syntax};
use super::parse::{Document, json};
use super::tree::{Node, NodeEntry, NodeKind, NodeStyle};
use crate::limits::Limits;

/// A JSON-like value whose numbers keep their digits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DataValue {
    Null,
    Bool(bool),
    Number(String),
    String(String),
    /// YAML's unquoted `no` or `12:30`, which is a string to some readers only.
    Ambiguous(String),
    List(Vec<DataValue>),
    Map(Vec<(String, DataValue)>),
}

impl DataValue {
    /// Reads what an operator typed: JSON, else a string.
    pub fn from_argument(text: &str) -> DataValue {
        // Our own parser would take the `//` of `1 // 2` for a comment.
        let is_json = serde_json::from_str::<&RawValue>(text).is_ok();
        if is_json
            && let Ok(document) = Document::parse(FileFormat::Json, text, Limits::default().nesting)
        {
            return DataValue::from(document.data());
        }
        DataValue::String(text.to_owned())
    }

    /// The node that this value will be once a file of `syntax` holds it.
    pub fn to_node(&self, syntax: Syntax) -> Node<'static> {
        match self {
            DataValue::Null => scalar(NodeKind::Null, ""),
            DataValue::Bool(value) => match syntax {
                Syntax::Json | Syntax::Yaml | Syntax::Toml => {
                    scalar(NodeKind::Bool, &value.to_string())
                }
                Syntax::Env | Syntax::Ini => Node::string(value.to_string()),
            },
            DataValue::Number(digits) => number(digits, syntax),
            DataValue::String(text) if syntax == Syntax::Ini => Node::string(continued(text)),
            DataValue::String(text) => Node::string(text.clone()),
            DataValue::Ambiguous(text) => scalar(NodeKind::Ambiguous, text),
            DataValue::List(items) => {
                let entries = items.iter().map(|item| NodeEntry::of(item.to_node(syntax)));
                Node::list(entries.collect(), NodeStyle::Loose, "")
            }
            DataValue::Map(fields) => {
                let entries = fields
                    .iter()
                    .map(|(key, value)| NodeEntry::keyed(key, value.to_node(syntax)));
                Node::map(entries.collect(), NodeStyle::Loose, "")
            }
        }
    }

    /// Compact JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// A string's own text, and any other value as JSON.
    pub fn to_text(&self) -> String {
        match self {
            DataValue::String(text) => text.clone(),
            _ => self.to_json(),
        }
    }

    /// The value for `serde_json`, or null if that cannot hold it.
    pub fn to_value(&self) -> serde_json::Value {
        serde_json::from_str(&self.to_json()).unwrap_or_default()
    }
}

fn scalar(kind: NodeKind, text: &str) -> Node<'static> {
    Node::scalar(kind, text.to_owned(), NodeStyle::Loose, "")
}

fn number(digits: &str, syntax: Syntax) -> Node<'static> {
    match syntax {
        Syntax::Json => scalar(NodeKind::Number, digits).with_hash(json::number_hash(digits)),
        Syntax::Yaml => scalar(NodeKind::Number, &yaml_number(digits)),
        Syntax::Toml => match digits.parse::<f64>() {
            Ok(float) if digits.contains(['.', 'e', 'E']) => {
                scalar(NodeKind::Number, &format!("{float:?}"))
            }
            _ => scalar(NodeKind::Number, digits),
        },
        Syntax::Env | Syntax::Ini => Node::string(digits.to_owned()),
    }
}

/// Spells a number for YAML. Version 1.1 reads `1e5` as a string: a number with an exponent needs a point and a sign.
fn yaml_number(digits: &str) -> String {
    match digits.split_once(['e', 'E']) {
        Some((mantissa, exponent)) if digits.parse::<f64>().is_ok() => {
            let point = if mantissa.contains('.') { "" } else { ".0" };
            let sign = if exponent.starts_with(['-', '+']) {
                ""
            } else {
                "+"
            };
            format!("{mantissa}{point}e{sign}{exponent}")
        }
        _ => digits.to_owned(),
    }
}

/// Indents the further lines of an INI value, which goes on for as long as its lines are indented.
fn continued(text: &str) -> String {
    let mut value = String::new();
    for (index, line) in text
        .trim_end_matches('\n')
        .split_inclusive('\n')
        .enumerate()
    {
        if index > 0 && !line.starts_with(char::is_whitespace) {
            value += "    ";
        }
        value += line;
    }
    value
}

impl From<&Node<'_>> for DataValue {
    fn from(node: &Node<'_>) -> DataValue {
        let text = node.text().unwrap_or_default();
        match node.kind() {
            NodeKind::Null => DataValue::Null,
            NodeKind::Bool => DataValue::Bool(text == "true"),
            NodeKind::Number => DataValue::Number(text.to_owned()),
            NodeKind::String | NodeKind::Date | NodeKind::Template | NodeKind::Alias => {
                DataValue::String(text.to_owned())
            }
            NodeKind::Ambiguous => DataValue::Ambiguous(text.to_owned()),
            NodeKind::List => DataValue::List(node.items().map(DataValue::from).collect()),
            NodeKind::Map => {
                let entries = node.entries().iter();
                let fields =
                    entries.map(|entry| (entry.key().to_owned(), DataValue::from(&entry.node)));
                DataValue::Map(fields.collect())
            }
        }
    }
}

impl Serialize for DataValue {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            DataValue::Null => out.serialize_unit(),
            DataValue::Bool(value) => out.serialize_bool(*value),
            // JSON has no `0x1F` or `.inf`, so those are shown as strings.
            DataValue::Number(digits) => match serde_json::from_str::<&RawValue>(digits) {
                Ok(number) => number.serialize(out),
                Err(_) => out.serialize_str(digits),
            },
            DataValue::String(text) | DataValue::Ambiguous(text) => out.serialize_str(text),
            DataValue::List(items) => items.serialize(out),
            DataValue::Map(fields) => out.collect_map(fields.iter().map(|(key, it)| (key, it))),
        }
    }
}
