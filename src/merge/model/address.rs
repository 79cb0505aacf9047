//! The one path to a file, a field or a section, for rules, reports and commands.
//!
//! Every address that is printed parses back to itself.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use crate::document::is_unprintable;
use crate::error::{Error, Result};

/// `FILE`, `FILE:a.b.c` or `FILE#anchor`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub file: String,
    /// A heading's anchor; empty for the text before the first heading.
    pub section: Option<String>,
    pub steps: Vec<AddressStep>,
}

/// A key of a map, or an item of a list. Steps compare by how they are printed.
#[derive(Clone, Debug)]
pub struct AddressStep {
    /// The key, or one of the item's two names.
    pub name: String,
    /// The number of others that have this name before it. The second `a` is written `a[2]`.
    pub occurrence: u32,
    /// Both names of a list item. A step that was typed has none until it is found in a document.
    pub item: Option<ItemNames>,
}

/// The two names of a list item. A rule matches either name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ItemNames {
    pub identity: Option<String>,
    pub index: usize,
}

impl AddressStep {
    /// A key, or a step as it was typed.
    pub fn named(name: impl Into<String>) -> AddressStep {
        AddressStep {
            name: name.into(),
            occurrence: 0,
            item: None,
        }
    }

    /// A list item that is printed as its index.
    pub fn by_index(item: ItemNames) -> AddressStep {
        AddressStep {
            name: item.index.to_string(),
            occurrence: 0,
            item: Some(item),
        }
    }

    /// A list item that is printed as its identity, if it has one.
    pub fn by_identity(item: ItemNames) -> AddressStep {
        match &item.identity {
            Some(identity) => AddressStep {
                name: identity.clone(),
                occurrence: 0,
                item: Some(item),
            },
            None => AddressStep::by_index(item),
        }
    }

    /// The item's identity, or else the name that is printed.
    pub fn lasting_name(&self) -> &str {
        let identity = self.item.as_ref().and_then(|item| item.identity.as_deref());
        identity.unwrap_or(&self.name)
    }

    /// Whether this leads to a list item, and names it by its identity.
    pub fn is_printed_as_identity(&self) -> bool {
        let item = self.item.as_ref();
        item.is_some_and(|item| item.identity.as_ref() == Some(&self.name))
    }

    /// Whether any name of this step passes a test.
    pub fn has_name(&self, test: impl Fn(&str) -> bool) -> bool {
        match &self.item {
            Some(item) => {
                item.identity.as_deref().is_some_and(&test) || test(&item.index.to_string())
            }
            None => test(&self.name),
        }
    }

    fn printed(&self) -> (&str, u32) {
        (&self.name, self.occurrence)
    }
}

impl PartialEq for AddressStep {
    fn eq(&self, other: &AddressStep) -> bool {
        self.printed() == other.printed()
    }
}

impl Eq for AddressStep {}

impl PartialOrd for AddressStep {
    fn partial_cmp(&self, other: &AddressStep) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for AddressStep {
    fn cmp(&self, other: &AddressStep) -> Ordering {
        self.printed().cmp(&other.printed())
    }
}

impl Hash for AddressStep {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.printed().hash(state);
    }
}

impl fmt::Display for AddressStep {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if is_bare(&self.name) {
            out.write_str(&self.name)?;
        } else {
            out.write_str(&quoted(&self.name))?;
        }
        if self.occurrence > 0 {
            write!(out, "[{}]", u64::from(self.occurrence) + 1)?;
        }
        Ok(())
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
pub struct AddressWord {
    pub text: String,
    pub is_quoted: bool,
}

/// Takes a JSON string, or else everything up to one of `stops`, off the front of `rest`.
fn take_word(rest: &mut &str, stops: &[char]) -> Option<AddressWord> {
    let is_quoted = rest.starts_with('"');
    let (text, length) = if is_quoted {
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        (strings.next()?.ok()?, strings.byte_offset())
    } else {
        let length = rest.find(stops).unwrap_or(rest.len());
        (rest[..length].to_owned(), length)
    };
    if length == 0 {
        return None;
    }
    *rest = &rest[length..];
    Some(AddressWord { text, is_quoted })
}

/// Takes `[2]` off the front of `rest`, if it is there, and gives the occurrence that it means.
fn take_occurrence(rest: &mut &str) -> Option<u32> {
    let Some(inside) = rest.strip_prefix('[') else {
        return Some(0);
    };
    let (digits, after) = inside.split_once(']')?;
    *rest = after;
    digits.parse::<u32>().ok()?.checked_sub(1)
}

/// The pieces of an address or of a pattern of addresses.
pub struct AddressParts {
    pub file: AddressWord,
    pub section: Option<String>,
    /// The steps, each with its occurrence.
    pub steps: Vec<(AddressWord, u32)>,
}

impl AddressParts {
    pub fn parse(text: &str) -> Option<AddressParts> {
        let mut rest = text;
        let mut pieces = AddressParts {
            file: take_word(&mut rest, &[':', '#'])?,
            section: None,
            steps: Vec::new(),
        };
        if let Some(anchor) = rest.strip_prefix('#') {
            pieces.section = Some(anchor.to_owned());
            return Some(pieces);
        }
        while !rest.is_empty() {
            let separator = if pieces.steps.is_empty() { ':' } else { '.' };
            rest = rest.strip_prefix(separator)?;
            let word = take_word(&mut rest, &['.', '['])?;
            pieces.steps.push((word, take_occurrence(&mut rest)?));
        }
        Some(pieces)
    }
}

impl Address {
    /// The address of a whole file.
    pub fn of_file(file: &str) -> Address {
        Address {
            file: file.to_owned(),
            section: None,
            steps: Vec::new(),
        }
    }

    /// Whether this names a whole file, or a folder.
    pub fn is_file(&self) -> bool {
        self.section.is_none() && self.steps.is_empty()
    }

    /// The address of an entry of this field.
    pub fn child(&self, step: AddressStep) -> Address {
        // Pushing onto a copy would leave room for as many steps again, in every change of a report.
        Address {
            file: self.file.clone(),
            section: self.section.clone(),
            steps: self.steps.iter().cloned().chain([step]).collect(),
        }
    }

    /// The field that holds this one; none at the top of a file.
    pub fn parent(&self) -> Option<Address> {
        if self.steps.len() < 2 {
            return None;
        }
        let mut parent = self.clone();
        parent.steps.pop();
        Some(parent)
    }

    /// Whether `other` is this address, or lies inside it.
    pub fn covers(&self, other: &Address) -> bool {
        if !self.is_file() {
            return self.file == other.file
                && self.section == other.section
                && other.steps.starts_with(&self.steps);
        }
        let below_folder = other.file.strip_prefix(self.file.trim_end_matches('/'));
        self.file == other.file || below_folder.is_some_and(|rest| rest.starts_with('/'))
    }

    /// Names each item by its identity where it has one, since that outlasts changes to its list.
    pub fn by_identities(&self) -> Address {
        let mut address = self.clone();
        for step in &mut address.steps {
            if let Some(item) = step.item.take() {
                *step = AddressStep::by_identity(item);
            }
        }
        address
    }

    /// The steps, joined as in an address.
    pub fn join(steps: &[AddressStep]) -> String {
        let steps: Vec<String> = steps.iter().map(AddressStep::to_string).collect();
        steps.join(".")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs_quotes = self.file.is_empty()
            || self.file.contains([':', '#', '"'])
            || self.file.contains(is_unprintable);
        if needs_quotes {
            out.write_str(&quoted(&self.file))?;
        } else {
            out.write_str(&self.file)?;
        }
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
        let Some(pieces) = AddressParts::parse(text) else {
            return Err(Error::usage(format!("`{text}` is not an address")).with_hint(
                "write FILE, FILE:key.key or FILE#heading; put a key with other characters in double quotes",
            ));
        };
        let steps = pieces
            .steps
            .into_iter()
            .map(|(word, occurrence)| AddressStep {
                occurrence,
                ..AddressStep::named(word.text)
            });
        Ok(Address {
            file: pieces.file.text,
            section: pieces.section,
            steps: steps.collect(),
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
