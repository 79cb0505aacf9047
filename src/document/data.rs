//! Owned values with no layout: what reports show, and what an operator types.

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::value::RawValue;

use super::format::{Format, Syntax};
use super::parse::{Document, json};
use super::tree::{Entry, Kind, Node, Style};
use crate::limits::Limits;

/// A JSON-like value whose numbers keep their digits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Data {
    Null,
    Bool(bool),
    Number(String),
    String(String),
    /// YAML's unquoted `no` or `12:30`, which is a string to some readers only.
    Ambiguous(String),
    List(Vec<Data>),
    Map(Vec<(String, Data)>),
}

impl Data {
    /// Reads what an operator typed: JSON, else a string.
    pub fn from_argument(text: &str) -> Data {
        // Our own parser would take the `//` of `1 // 2` for a comment.
        let is_json = serde_json::from_str::<&RawValue>(text).is_ok();
        if is_json
            && let Ok(document) = Document::parse(Format::Json, text, Limits::default().nesting)
        {
            return Data::from(document.data());
        }
        Data::String(text.to_owned())
    }

    /// The node that this value will be once a file of `syntax` holds it.
    pub fn to_node(&self, syntax: Syntax) -> Node<'static> {
        match self {
            Data::Null => scalar(Kind::Null, ""),
            Data::Bool(value) => match syntax {
                Syntax::Json | Syntax::Yaml | Syntax::Toml => {
                    scalar(Kind::Bool, &value.to_string())
                }
                Syntax::Env | Syntax::Ini => Node::string(value.to_string()),
            },
            Data::Number(digits) => number(digits, syntax),
            Data::String(text) if syntax == Syntax::Ini => Node::string(continued(text)),
            Data::String(text) => Node::string(text.clone()),
            Data::Ambiguous(text) => scalar(Kind::Ambiguous, text),
            Data::List(items) => {
                let entries = items.iter().map(|item| Entry::of(item.to_node(syntax)));
                Node::list(entries.collect(), Style::Loose, "")
            }
            Data::Map(fields) => {
                let entries = fields
                    .iter()
                    .map(|(key, value)| Entry::keyed(key, value.to_node(syntax)));
                Node::map(entries.collect(), Style::Loose, "")
            }
        }
    }

    /// Compact JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

fn scalar(kind: Kind, text: &str) -> Node<'static> {
    Node::scalar(kind, text.to_owned(), Style::Loose, "")
}

fn number(digits: &str, syntax: Syntax) -> Node<'static> {
    match syntax {
        Syntax::Json => scalar(Kind::Number, digits).with_hash(json::number_hash(digits)),
        Syntax::Yaml => scalar(Kind::Number, &yaml_number(digits)),
        Syntax::Toml => match digits.parse::<f64>() {
            Ok(float) if digits.contains(['.', 'e', 'E']) => {
                scalar(Kind::Number, &format!("{float:?}"))
            }
            _ => scalar(Kind::Number, digits),
        },
        Syntax::Env | Syntax::Ini => Node::string(digits.to_owned()),
    }
}

/// YAML 1.1 reads `1e5` as a string: a number with an exponent needs a point and a sign.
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

/// An INI value goes on for as long as its lines are indented.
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

impl From<&Node<'_>> for Data {
    fn from(node: &Node<'_>) -> Data {
        let text = node.text().unwrap_or_default();
        match node.kind() {
            Kind::Null => Data::Null,
            Kind::Bool => Data::Bool(text == "true"),
            Kind::Number => Data::Number(text.to_owned()),
            Kind::String | Kind::Date | Kind::Template | Kind::Alias => {
                Data::String(text.to_owned())
            }
            Kind::Ambiguous => Data::Ambiguous(text.to_owned()),
            Kind::List => Data::List(node.items().map(Data::from).collect()),
            Kind::Map => {
                let entries = node.entries().iter();
                let fields = entries.map(|entry| (entry.key().to_owned(), Data::from(&entry.node)));
                Data::Map(fields.collect())
            }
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
            Data::String(text) | Data::Ambiguous(text) => out.serialize_str(text),
            Data::List(items) => items.serialize(out),
            Data::Map(fields) => {
                let mut map = out.serialize_map(Some(fields.len()))?;
                for (key, value) in fields {
                    map.serialize_entry(key, value)?;
                }
                map.end()
            }
        }
    }
}
