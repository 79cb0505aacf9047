//! Names a file, a field or a section. Every address that is printed parses back to itself.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// `FILE`, `FILE:a.b.c` or `FILE#anchor`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub file: String,
    /// A heading's anchor; empty for the text before the first heading.
    pub section: Option<String>,
    pub steps: Vec<Step>,
}

/// A key, a list item's identity, or its index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub name: String,
    /// How many earlier keys of the map have this name. The second `a` is written `a[2]`.
    pub occurrence: u32,
}

impl Step {
    pub fn named(name: impl Into<String>) -> Step {
        Step {
            name: name.into(),
            occurrence: 0,
        }
    }
}

fn is_bare(name: &str) -> bool {
    !name.is_empty()
        && name
            .chars()
            .all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '-'))
}

fn quoted(name: &str) -> String {
    serde_json::Value::from(name).to_string()
}

/// A name as it was typed, and whether it was in quotes.
pub(super) struct Word {
    pub text: String,
    pub is_quoted: bool,
}

/// Takes a JSON string, or else everything up to one of `stops`, off the front of `rest`.
fn word(rest: &mut &str, stops: &[char]) -> Option<Word> {
    let is_quoted = rest.starts_with('"');
    let (text, length) = if is_quoted {
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        (strings.next()?.ok()?, strings.byte_offset())
    } else {
        let length = rest.find(stops).unwrap_or(rest.len());
        (
            rest.get(..length)
                .filter(|text| !text.is_empty())?
                .to_owned(),
            length,
        )
    };
    *rest = &rest[length..];
    Some(Word { text, is_quoted })
}

/// The pieces of an address or of a pattern of addresses.
pub(super) struct Pieces {
    pub file: Word,
    pub section: Option<String>,
    pub steps: Vec<Word>,
    occurrences: Vec<u32>,
}

impl Pieces {
    pub fn parse(text: &str) -> Option<Pieces> {
        let mut rest = text;
        let mut pieces = Pieces {
            file: word(&mut rest, &[':', '#'])?,
            section: None,
            steps: vec![],
            occurrences: vec![],
        };
        if let Some(anchor) = rest.strip_prefix('#') {
            return Some(Pieces {
                section: Some(anchor.to_owned()),
                ..pieces
            });
        }
        while !rest.is_empty() {
            rest = rest.strip_prefix(if pieces.steps.is_empty() { ':' } else { '.' })?;
            pieces.steps.push(word(&mut rest, &['.', '['])?);
            let mut ordinal = 1u32;
            if let Some(inside) = rest.strip_prefix('[') {
                let (digits, after) = inside.split_once(']')?;
                (ordinal, rest) = (digits.parse().ok()?, after);
            }
            pieces.occurrences.push(ordinal.checked_sub(1)?);
        }
        Some(pieces)
    }
}

impl Address {
    pub fn of_file(file: &str) -> Address {
        Address {
            file: file.to_owned(),
            section: None,
            steps: Vec::new(),
        }
    }

    pub fn is_file(&self) -> bool {
        self.section.is_none() && self.steps.is_empty()
    }

    /// The field that holds this one; none at the top of a file.
    pub fn parent(&self) -> Option<Address> {
        let (_, steps) = self
            .steps
            .split_last()
            .filter(|(_, steps)| !steps.is_empty())?;
        Some(Address {
            steps: steps.to_vec(),
            ..Address::of_file(&self.file)
        })
    }

    /// Whether `other` is this address, or lies inside it.
    pub fn covers(&self, other: &Address) -> bool {
        let is_folder = || {
            other
                .file
                .strip_prefix(self.file.trim_end_matches('/'))
                .is_some_and(|rest| rest.starts_with('/'))
        };
        match self.is_file() {
            true => self.file == other.file || is_folder(),
            false => {
                self.file == other.file
                    && self.section == other.section
                    && other.steps.starts_with(&self.steps)
            }
        }
    }

    /// The steps, joined as in an address.
    pub fn join(steps: &[Step]) -> String {
        let step = |step: &Step| {
            let name = if is_bare(&step.name) {
                step.name.clone()
            } else {
                quoted(&step.name)
            };
            if step.occurrence == 0 {
                name
            } else {
                format!("{name}[{}]", u64::from(step.occurrence) + 1)
            }
        };
        steps.iter().map(step).collect::<Vec<_>>().join(".")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_odd = |letter: char| {
            matches!(letter, ':' | '#' | '"') || crate::document::is_unprintable(letter)
        };
        let needs_quotes = self.file.is_empty() || self.file.contains(is_odd);
        out.write_str(&if needs_quotes {
            quoted(&self.file)
        } else {
            self.file.clone()
        })?;
        match &self.section {
            Some(anchor) => write!(out, "#{anchor}"),
            None if self.steps.is_empty() => Ok(()),
            None => write!(out, ":{}", Address::join(&self.steps)),
        }
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Address> {
        let pieces = Pieces::parse(text).ok_or_else(|| {
            Error::usage(format!("`{text}` is not an address"))
                .with_hint("write FILE, FILE:key.key or FILE#heading; put a key with other characters in double quotes")
        })?;
        let steps = pieces.steps.into_iter().zip(pieces.occurrences);
        Ok(Address {
            file: pieces.file.text,
            section: pieces.section,
            steps: steps
                .map(|(word, occurrence)| Step {
                    name: word.text,
                    occurrence,
                })
                .collect(),
        })
    }
}

impl serde::Serialize for Address {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Address {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}
