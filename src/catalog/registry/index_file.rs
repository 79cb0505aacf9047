//! Reads an index that is one JSON file, of whichever kind.

use std::path::Path;

use serde_json::Value;

use super::catalogue::IndexContent;
use super::{marketplace, releases};
use crate::bundle::read_if_file;
use crate::document::DecodedText;
use crate::error::{Error, ErrorKind, Result};
use crate::source::{Source, SourcePlace};

const LARGEST: u64 = 64 << 20;

/// Reads the file at `path`, which is a copy of `source`.
pub fn read(path: &Path, source: &Source) -> Result<IndexContent> {
    let bytes = read_if_file(path, LARGEST)?.unwrap_or_default();
    let text = DecodedText::decode(&bytes)
        .map(|text| text.body)
        .unwrap_or_default();
    parse(&text, source).map_err(|cause| {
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

fn parse(text: &str, source: &Source) -> serde_json::Result<IndexContent> {
    let json: Value = serde_json::from_str(text)?;
    if json.get("plugins").is_some() {
        marketplace::parse(&json, source)
    } else {
        releases::parse(&json, source)
    }
}
