//! Small files of settings: a bundle's policy, the operator's config and drop-in files.
//!
//! They are parsed like any other file, and handed to serde as a YAML value. They are read as leniently as people
//! write them: a number may be quoted, a version such as `1.10` may be bare, and a section may be empty.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use serde_yaml::value::{Tag, TaggedValue, Value};

use super::aliases::YamlAliases;
use crate::document::{DecodedText, Document, FileFormat, Node, NodeEntry, NodeKind};
use crate::error::{Error, Result, did_you_mean};
use crate::merge::policy::PolicyRules;

const MOST_BYTES: usize = 1 << 20;
const MOST_NESTING: usize = 32;
/// More values than a file of the largest size can spell out, so only aliases of aliases reach it.
const MOST_VALUES: usize = 1 << 20;
/// Stops an alias that refers to the value that it is in.
const MOST_ALIAS_DEPTH: usize = 64;

/// The file in which a bundle gives its own rules.
pub const POLICY_FILE: &str = "agent-policy.yaml";

/// A bundle's `agent-policy.yaml`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    /// Address patterns and their behaviours; later ones win. Only the operator may use `take-target`.
    pub policy: PolicyRules,
}

impl PolicyFile {
    /// The largest size of the file, in bytes.
    pub const LARGEST: u64 = 1 << 20;

    pub fn rules(bytes: &[u8]) -> Result<PolicyRules> {
        let PolicyFile { policy } = read_settings(POLICY_FILE, bytes)?;
        policy.of_bundle().map_err(|error| error.about(POLICY_FILE))
    }
}

/// Reads a small YAML or JSON file of settings, in any form that it was saved in. An empty one is the default.
pub fn read_settings<T: DeserializeOwned + Default>(name: &str, bytes: &[u8]) -> Result<T> {
    let text = match DecodedText::decode(bytes) {
        _ if bytes.is_empty() => return Ok(T::default()),
        Some(text) if bytes.len() <= MOST_BYTES => text,
        _ => return Err(unusable(format!("{name} is not a small text file"))),
    };
    let format = match FileFormat::of(name) {
        Some(FileFormat::Json) => FileFormat::Json,
        _ => FileFormat::Yaml,
    };
    let document = Document::parse(format, &text.body, MOST_NESTING)
        .map_err(|error| unusable(format!("{name}, {error}")))?;
    let root = document.data();
    let file = ParsedSettings {
        name,
        document: &document,
        aliases: YamlAliases::of(root),
    };
    let mut value = file
        .to_value(root, 0, &mut { MOST_VALUES })
        .ok_or_else(|| unusable(format!("{name}: its aliases repeat too much")))?;
    // Only `T` knows whether `1.10` is a number or text, and it says so by refusing the other. Each round corrects a
    // scalar that then stays as it is.
    loop {
        let error = match serde_path_to_error::deserialize(&value) {
            Ok(settings) => return Ok(settings),
            Err(error) => error,
        };
        let path: Vec<&Segment> = error.path().iter().collect();
        let message = error.inner().to_string();
        if !expected_type(&message).is_some_and(|it| file.retype(&mut value, root, &path, it)) {
            return Err(file.describe(error.path(), &message));
        }
    }
}

/// A parsed file of settings, whose lines and spellings the value that serde reads has lost.
struct ParsedSettings<'d> {
    name: &'d str,
    document: &'d Document<'d>,
    aliases: YamlAliases<'d>,
}

impl<'d> ParsedSettings<'d> {
    /// Copies a node with its aliases expanded. Returns `None` if that takes more values than `budget`.
    fn to_value(&self, node: &'d Node<'d>, depth: usize, budget: &mut usize) -> Option<Value> {
        *budget = budget
            .checked_sub(1)
            .filter(|_| depth <= MOST_ALIAS_DEPTH)?;
        let node = self.aliases.resolve(node);
        let text = spelling(node).unwrap_or_default();
        let entries = node.entries().iter();
        let values = entries.map(|it| Some((it, self.to_value(&it.node, depth + 1, budget)?)));
        Some(match node.kind() {
            NodeKind::Null => Value::Null,
            NodeKind::Bool => text.eq_ignore_ascii_case("true").into(),
            NodeKind::Number => (whole_number(text).map(Value::from))
                .unwrap_or_else(|| text.parse::<f64>().map_or(text.into(), Value::from)),
            NodeKind::List => values.map(|it| Some(it?.1)).collect::<Option<_>>()?,
            NodeKind::Map => {
                let pairs = values.map(|it| it.map(|(entry, value)| (distinct_key(entry), value)));
                Value::Mapping(pairs.collect::<Option<_>>()?)
            }
            _ => text.into(),
        })
    }

    /// Reads the scalar at `path` as the `expected` type. Returns whether that changed `value`.
    fn retype(
        &self,
        value: &mut Value,
        node: &'d Node<'d>,
        path: &[&Segment],
        expected: &str,
    ) -> bool {
        let node = self.aliases.resolve(node);
        let Some((segment, below)) = path.split_first() else {
            let retyped = spelling(node).and_then(|text| match expected {
                TEXT => Some(text.into()),
                WHOLE_NUMBER => whole_number(text).map(Value::from),
                SWITCH => text.to_ascii_lowercase().parse().ok().map(Value::Bool),
                _ => None,
            });
            return retyped.is_some_and(|new| std::mem::replace(value, new) != *value);
        };
        let mut is_changed = false;
        for entry in entries_at(node, segment) {
            let inner = match segment {
                Segment::Seq { index } => value.get_mut(index),
                _ => value.get_mut(distinct_key(entry)),
            };
            is_changed |= inner.is_some_and(|it| self.retype(it, &entry.node, below, expected));
        }
        is_changed
    }

    /// Puts serde's `message` in an operator's words, after the line and the key that it is about.
    fn describe(&self, path: &serde_path_to_error::Path, message: &str) -> Error {
        let (word, choices) = match message.split_once("`, expected ") {
            Some((before, choices)) => (before.split_once('`').unwrap_or_default().1, choices),
            None => (message.split('`').nth(1).unwrap_or_default(), ""),
        };
        // A complaint about a map, such as a key given twice, names the key at fault first.
        let key = Segment::Map { key: word.into() };
        let (mut node, mut line) = (self.document.data(), String::new());
        for segment in path
            .iter()
            .chain(expected_type(message).is_none().then_some(&key))
        {
            if let Some(entry) = entries_at(node, segment).last() {
                node = self.aliases.resolve(&entry.node);
                line = format!(", line {}", self.document.position(entry.whole).line);
            }
        }
        let words = match (expected_type(message), message.split(" `").next()) {
            (Some(expected), _) => format!("expected {expected}, but found {}", found(node)),
            (_, Some("unknown field")) => format!("there is no setting `{word}`"),
            (_, Some("unknown variant")) => format!("there is no choice `{word}`"),
            (_, Some("missing field")) => format!("`{word}` is missing"),
            (_, Some("duplicate field")) => format!("`{word}` is given twice"),
            _ => message.to_owned(),
        };
        let keys = path
            .iter()
            .next()
            .map_or(String::new(), |_| format!(": {path}"));
        let error = unusable(format!("{}{line}{keys}: {words}", self.name));
        if !words.starts_with("there is no ") {
            return error;
        }
        let known: Vec<&str> = choices.split('`').skip(1).step_by(2).collect();
        let near = did_you_mean(word, known.iter().copied());
        error.with_hint(near.unwrap_or_else(|| format!("use one of: {}", known.join(", "))))
    }
}

const TEXT: &str = "text";
const WHOLE_NUMBER: &str = "a whole number, 0 or more";
const SWITCH: &str = "true or false";

/// The type that serde asks for, in an operator's words, if `message` is about a value's type.
fn expected_type(message: &str) -> Option<&str> {
    let (_, expected) = message
        .strip_prefix("invalid ")?
        .rsplit_once(", expected ")?;
    Some(match expected {
        "u32" if message.starts_with("invalid value") => "a smaller number",
        "u32" | "u64" | "usize" => WHOLE_NUMBER,
        "a string" | "path string" => TEXT,
        "a boolean" => SWITCH,
        "a sequence" => "a list such as `[one, two]`",
        _ if expected.starts_with("a map") || expected.starts_with("struct ") => {
            "a section of `key: value` lines"
        }
        _ => expected,
    })
}

/// Names a value that has the wrong type.
fn found(node: &Node<'_>) -> String {
    match spelling(node) {
        Some(text) => format!("`{}`", &text[..text.floor_char_boundary(60)]),
        None if node.is_map() => "a section".to_owned(),
        None if node.is_list() => "a list".to_owned(),
        None => "nothing".to_owned(),
    }
}

/// The entries that one step of a path leads to: several where a key is repeated.
fn entries_at<'d>(
    node: &'d Node<'d>,
    segment: &Segment,
) -> impl Iterator<Item = &'d NodeEntry<'d>> {
    let entries = node.entries().iter().enumerate();
    entries.filter_map(move |(at, entry)| match segment {
        Segment::Seq { index } if *index == at => Some(entry),
        Segment::Map { key } if node.is_map() && key == entry.key() => Some(entry),
        _ => None,
    })
}

/// An entry's key, with a tag if it is a repeat, so that the map keeps both. serde ignores the tag: a setting that is
/// given twice is refused, and a pattern that is given twice has both its rules.
fn distinct_key(entry: &NodeEntry<'_>) -> Value {
    let value = entry.key().into();
    if entry.occurrence() == 0 {
        return value;
    }
    let tag = Tag::new(entry.occurrence().to_string());
    Value::Tagged(Box::new(TaggedValue { tag, value }))
}

/// A scalar as it was written, so that `1.10` stays `1.10`.
fn spelling<'d>(node: &'d Node<'d>) -> Option<&'d str> {
    match node.kind() {
        NodeKind::Number | NodeKind::Bool => Some(node.raw),
        _ => node.text(),
    }
}

/// Parses a whole number in any base that YAML has.
fn whole_number(text: &str) -> Option<u64> {
    for (prefix, base) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = text.strip_prefix(prefix) {
            return u64::from_str_radix(digits, base).ok();
        }
    }
    text.trim().parse().ok()
}

fn unusable(message: String) -> Error {
    Error::invalid(message).with_hint("correct the file; nothing in it is used until then")
}
