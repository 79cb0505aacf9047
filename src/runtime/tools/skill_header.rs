//! The front matter of a SKILL.md, and the faults in it for which some tools pass a skill over.

use std::cell::LazyCell;
use std::path::Path;

use serde::de::IgnoredAny;
use serde_yaml::Value;

use super::row::FrontMatterFault::{self, *};
use crate::bundle::skill::{LONGEST_DESCRIPTION, LONGEST_NAME};
use crate::bundle::{SKILL_MANIFEST, read_if_file};
use crate::document::{DecodedText, split_front_matter};
use crate::limits::Limits;

/// Its fields are read line by line, since most tools take front matter that is not valid YAML.
pub(super) struct SkillHeader {
    text: String,
    has_byte_order_mark: bool,
}

impl SkillHeader {
    /// Returns `None` if the folder has no SKILL.md that can be read.
    pub fn read(folder: &Path, limits: &Limits) -> Option<SkillHeader> {
        let bytes = read_if_file(&folder.join(SKILL_MANIFEST), limits.parsed_bytes).ok()??;
        SkillHeader::of(&bytes)
    }

    pub fn of(manifest: &[u8]) -> Option<SkillHeader> {
        let text = DecodedText::decode(manifest)?;
        Some(SkillHeader {
            text: split_front_matter(&text.body).0.to_owned(),
            has_byte_order_mark: manifest.starts_with("\u{feff}".as_bytes()),
        })
    }

    fn field(&self, key: &str) -> Option<&str> {
        self.text.lines().find_map(|line| {
            let (written, value) = line.split_once(':')?;
            let value = value.split(" #").next()?;
            let [written, value] =
                [written, value].map(|it| it.trim_end().trim_matches(['"', '\'']));
            (written == key).then(|| value.trim_start_matches([' ', '\t', '"', '\'']))
        })
    }

    pub fn name(&self) -> Option<&str> {
        self.field("name").filter(|name| !name.is_empty())
    }

    /// The first of `faults` that the front matter has, in words.
    pub fn first_fault(&self, faults: &[FrontMatterFault]) -> Option<&'static str> {
        // Our own parser takes more than YAML does.
        let yaml = self.text.trim_end().trim_end_matches('-');
        let parsed = LazyCell::new(|| serde_yaml::from_str::<Value>(yaml).unwrap_or_default());
        let length = |key: &str| Some(parsed[key].as_str()?.trim().chars().count());
        faults.iter().find_map(|fault| {
            let (has_it, words) = match fault {
                NoName => (self.name().is_none(), "has no `name`"),
                NoDescription => (self.field("description").is_none(), "has no `description`"),
                NullDescription => (
                    parsed.get("description").is_some_and(Value::is_null),
                    "has an empty `description`",
                ),
                BlankDescription => (
                    length("description") == Some(0),
                    "has an empty `description`",
                ),
                LongName => (
                    length("name") > Some(LONGEST_NAME),
                    "has a `name` of over 64 characters",
                ),
                LongDescription => (
                    length("description") > Some(LONGEST_DESCRIPTION),
                    "has a `description` of over 1024 characters",
                ),
                HintIsNoText => (
                    !matches!(parsed["argument-hint"], Value::Null | Value::String(_)),
                    "has an `argument-hint` that is no text until it is quoted",
                ),
                ByteOrderMark => (self.has_byte_order_mark, "starts with a byte order mark"),
                Invalid => (
                    yaml.is_empty()
                        || (parsed.is_null() && serde_yaml::from_str::<IgnoredAny>(yaml).is_err()),
                    "has no front matter in valid YAML",
                ),
            };
            has_it.then_some(words)
        })
    }
}
