//! Reads an index that is one JSON file, of whichever kind.

use std::path::Path;

use serde_json::Value;

use super::content::IndexContent;
use super::entry::{IndexEntry, ListedRelease};
use super::{marketplace, releases};
use crate::bundle::{BundleKind, read_if_file};
use crate::document::DecodedText;
use crate::error::{Error, ErrorKind, Result};
use crate::source::{SkillIndex, Source, SourcePlace};
use crate::tree::Slug;

const LARGEST: u64 = 64 << 20;

/// Reads the file at `path`, which is a copy of `source`.
pub fn read(path: &Path, source: &Source) -> Result<IndexContent> {
    let bytes = read_if_file(path, LARGEST)?.unwrap_or_default();
    let text = DecodedText::decode(&bytes)
        .map(|text| text.body)
        .unwrap_or_default();
    let json = serde_json::from_str::<Value>(&text);
    if let Ok(json) = &json
        && json.get("plugins").or(json.get("agents")).is_none()
        && let Some(index) = SkillIndex::parse(json, source)
    {
        return Ok(published_skills(index?, source));
    }
    json.and_then(|json| parse(&json, source)).map_err(|cause| {
        // A web server that sends an error page with success has an outage, like one that sends nothing.
        let kind = match source.place {
            SourcePlace::Http(_) => ErrorKind::Unreachable,
            _ => ErrorKind::Invalid,
        };
        Error::new(format!(
            "{source} is not a registry index or a marketplace: {cause}"
        ))
        .of_kind(kind)
        .with_hint("give a registry-index.json or a marketplace.json, or correct the file")
        .caused_by(cause)
    })
}

fn parse(json: &Value, source: &Source) -> serde_json::Result<IndexContent> {
    if json.get("plugins").is_some() {
        marketplace::parse(json, source)
    } else {
        releases::parse(json, source)
    }
}

fn published_skills(index: SkillIndex, file: &Source) -> IndexContent {
    let entries = index.0.into_iter().enumerate().map(|(position, skill)| {
        let source = skill.files.map(|_| file.with_inside(skill.name.clone()));
        let releases = vec![ListedRelease {
            version: None,
            source,
        }];
        let entry = match Slug::new(&skill.name) {
            Ok(slug) => IndexEntry::new(&skill.name, slug, releases),
            Err(error) => IndexEntry::nameless(position + 1, error.about(file)),
        };
        IndexEntry {
            kind: Some(BundleKind::Skill),
            description: skill.description,
            listed_in: Some(file.clone()),
            ..entry
        }
    });
    IndexContent {
        entries: entries.collect(),
        ..IndexContent::default()
    }
}
