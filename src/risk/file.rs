//! One file as it was and as it will be, read and parsed only as far as a rule asks.

use std::cell::OnceCell;

use crate::document::{DataValue, DecodedText, Document, FileFormat};
use crate::error::Result;
use crate::limits::{Limits, is_too_dense};
use crate::merge::ContentLoader;
use crate::tree::{FileKind, FileState, Listing, Side};

/// The two releases that an upgrade goes between.
#[derive(Clone, Copy)]
pub struct ReleasePair<'a> {
    pub installed: &'a Listing,
    pub target: &'a Listing,
    pub contents: &'a dyn ContentLoader,
    pub limits: Limits,
}

/// A file in both releases.
pub struct FilePair<'a> {
    pub path: &'a str,
    pub old_state: Option<FileState>,
    pub new_state: Option<FileState>,
    /// Empty if the target lacks the file, or it is not text.
    pub new_text: String,
    releases: ReleasePair<'a>,
    old_text: OnceCell<String>,
    old_fields: OnceCell<Option<DataValue>>,
    new_fields: OnceCell<Option<DataValue>>,
}

impl<'a> FilePair<'a> {
    /// Reads the target's copy, which every rule about text needs.
    pub fn read(path: &'a str, releases: ReleasePair<'a>) -> Result<FilePair<'a>> {
        let new_state = releases.target.get(path);
        Ok(FilePair {
            path,
            old_state: releases.installed.get(path),
            new_state,
            new_text: text_of(releases, Side::Target, path, new_state)?,
            releases,
            old_text: OnceCell::new(),
            old_fields: OnceCell::new(),
            new_fields: OnceCell::new(),
        })
    }

    /// The installed text. If it cannot be had it is empty, so that all of the target counts as new.
    pub fn old_text(&self) -> &str {
        self.old_text.get_or_init(|| {
            text_of(self.releases, Side::Installed, self.path, self.old_state).unwrap_or_default()
        })
    }

    pub fn old_fields(&self) -> Option<&DataValue> {
        self.old_fields
            .get_or_init(|| self.fields(self.old_text()))
            .as_ref()
    }

    pub fn new_fields(&self) -> Option<&DataValue> {
        self.new_fields
            .get_or_init(|| self.fields(&self.new_text))
            .as_ref()
    }

    /// Lets part of the target's text stand for all its fields, if that part parses by itself.
    pub fn take_new_fields_from(&self, part: &str) {
        if let Some(fields) = self.fields(part) {
            self.new_fields.get_or_init(|| Some(fields));
        }
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or(self.path)
    }

    /// The folders that lead to it, the outermost first.
    pub fn folders(&self) -> impl Iterator<Item = &str> {
        let folder = self.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        folder.split('/')
    }

    pub fn format(&self) -> Option<FileFormat> {
        FileFormat::of(self.path)
    }

    pub fn is_markdown(&self) -> bool {
        self.format() == Some(FileFormat::Markdown)
    }

    pub fn was_executable(&self) -> bool {
        self.old_state
            .is_some_and(|state| state.kind == FileKind::Executable)
    }

    pub fn is_executable(&self) -> bool {
        self.new_state
            .is_some_and(|state| state.kind == FileKind::Executable)
    }

    fn fields(&self, text: &str) -> Option<DataValue> {
        let limits = self.releases.limits;
        if text.is_empty() || is_too_dense(text.as_bytes(), limits.parsed_bytes) {
            return None;
        }
        match self.format()? {
            FileFormat::Markdown => front_matter_fields(text, limits.nesting),
            format => parse(format, text, limits.nesting),
        }
    }
}

fn text_of(
    releases: ReleasePair<'_>,
    side: Side,
    path: &str,
    state: Option<FileState>,
) -> Result<String> {
    let Some(state) = state.filter(|state| state.size <= releases.limits.parsed_bytes) else {
        return Ok(String::new());
    };
    let bytes = releases.contents.load(side, path, &state)?;
    Ok(DecodedText::decode(&bytes)
        .map(|text| text.body.into_owned())
        .unwrap_or_default())
}

fn parse(format: FileFormat, text: &str, nesting: usize) -> Option<DataValue> {
    let document = Document::parse(format, text, nesting).ok()?;
    Some(DataValue::from(document.data()))
}

/// Agents load front matter that is not valid YAML, so one bad entry must not hide the others.
fn front_matter_fields(text: &str, nesting: usize) -> Option<DataValue> {
    let rest = text.strip_prefix("---")?;
    let (front_matter, _) = rest.split_once("\n---")?;
    if let Some(fields) = parse(FileFormat::Yaml, front_matter, nesting) {
        return Some(fields);
    }
    let lines: Vec<&str> = front_matter.lines().collect();
    let entries = lines.chunk_by(|_, next| !next.starts_with(char::is_alphabetic));
    let parsed = entries.filter_map(|entry| parse(FileFormat::Yaml, &entry.join("\n"), nesting));
    Some(DataValue::List(parsed.collect()))
}
