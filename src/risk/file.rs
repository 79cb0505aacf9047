//! One file as it was and as it will be, read and parsed only as far as a rule asks.

use std::cell::OnceCell;

use super::diff::{DiffScope, RuleInput};
use super::references::References;
use super::{front_matter, harmless, pictures};
use crate::document::{DataValue, DecodedText, Document, FileFormat};
use crate::error::Result;
use crate::limits::{Limits, is_too_dense};
use crate::merge::{ContentLoader, Hazard};
use crate::tree::{FileKind, FileState, Listing, Side};

/// The two releases that an upgrade goes between.
#[derive(Clone, Copy)]
pub struct ReleasePair<'a> {
    pub installed: &'a Listing,
    pub target: &'a Listing,
    pub contents: &'a dyn ContentLoader,
    pub limits: Limits,
    /// Whether every change is marked that is not known to be harmless, as it is in a skill or plugin.
    pub allowlist_only: bool,
}

/// What the bytes of a file turned out to be.
#[derive(Clone, Copy, PartialEq)]
pub enum ContentType {
    Absent,
    /// UTF-8 with LF or CRLF line ends, which every tool reads as we do.
    Text,
    Picture,
    Link,
    /// Too large, binary, or in an encoding that tools may read differently.
    Opaque,
}

/// Fields that do not parse, or that are too many to parse within the limits.
pub struct Unparsable;

/// A file in one release.
pub struct FileVersion {
    pub content_type: ContentType,
    pub is_executable: bool,
    /// The text with LF line ends, or a link's destination. Empty if there is neither.
    pub text: String,
    format: Option<FileFormat>,
    limits: Limits,
    fields: OnceCell<Result<Option<DataValue>, Unparsable>>,
}

impl FileVersion {
    pub fn read(path: &str, side: Side, releases: ReleasePair<'_>) -> Result<FileVersion> {
        let state = match side {
            Side::Target => releases.target.get(path),
            _ => releases.installed.get(path),
        };
        let mut version = FileVersion::unread(path, state, releases.limits);
        let Some(state) = state.filter(|state| state.size <= releases.limits.parsed_bytes) else {
            return Ok(version);
        };
        let bytes = releases.contents.load(side, path, &state)?;
        let text = DecodedText::decode(&bytes);
        if state.is_link() {
            version.content_type = ContentType::Link;
        } else if pictures::is_picture(path, &bytes) {
            version.content_type = ContentType::Picture;
        } else if text.is_some() && !has_odd_encoding(&bytes) {
            version.content_type = ContentType::Text;
        }
        version.text = text.map(|text| text.body.into_owned()).unwrap_or_default();
        Ok(version)
    }

    fn unread(path: &str, state: Option<FileState>, limits: Limits) -> FileVersion {
        FileVersion {
            content_type: state.map_or(ContentType::Absent, |_| ContentType::Opaque),
            is_executable: state.is_some_and(|state| state.kind == FileKind::Executable),
            text: String::new(),
            format: FileFormat::of(path),
            limits,
            fields: OnceCell::new(),
        }
    }

    pub fn exists(&self) -> bool {
        self.content_type != ContentType::Absent
    }

    /// The fields of the file or of its front matter. `None` if it has none, or they cannot be parsed.
    pub fn fields(&self) -> Option<&DataValue> {
        let fields = self.fields.get_or_init(|| self.parse(&self.text));
        fields.as_ref().ok()?.as_ref()
    }

    /// Lets part of the text stand for all the fields, if that part parses by itself.
    pub fn take_fields_from(&self, part: &str) {
        if let Ok(fields) = self.parse(part) {
            self.fields.get_or_init(|| Ok(fields));
        }
    }

    /// Whether the fields were asked for and could not be had.
    fn failed_to_parse(&self) -> bool {
        self.fields.get().is_some_and(Result::is_err)
    }

    fn parse(&self, text: &str) -> Result<Option<DataValue>, Unparsable> {
        match self.format {
            _ if text.trim_start().is_empty() || self.content_type == ContentType::Link => Ok(None),
            None => Ok(None),
            Some(FileFormat::Markdown) => front_matter::fields(text, self.limits),
            Some(format) => parse_fields(format, text, self.limits).map(Some),
        }
    }
}

/// Whether bytes that decode are UTF-16, or have a second BOM or a lone CR. A tool may see other lines there than we do.
fn has_odd_encoding(bytes: &[u8]) -> bool {
    matches!(bytes, [0xFE | 0xFF, ..])
        || bytes.starts_with("\u{feff}\u{feff}".as_bytes())
        || memchr::memchr_iter(b'\r', bytes).any(|at| bytes.get(at + 1) != Some(&b'\n'))
}

pub fn parse_fields(
    format: FileFormat,
    text: &str,
    limits: Limits,
) -> Result<DataValue, Unparsable> {
    if is_too_dense(text.as_bytes(), limits.parsed_bytes) {
        return Err(Unparsable);
    }
    let document = Document::parse(format, text, limits.nesting).map_err(|_| Unparsable)?;
    Ok(DataValue::from(document.data()))
}

/// A file in both releases.
pub struct FilePair<'a> {
    pub path: &'a str,
    pub releases: ReleasePair<'a>,
    pub references: &'a References,
    pub new: FileVersion,
    old: OnceCell<FileVersion>,
}

impl<'a> FilePair<'a> {
    /// Reads the target's copy, which every rule about text needs.
    pub fn read(
        path: &'a str,
        releases: ReleasePair<'a>,
        references: &'a References,
    ) -> Result<FilePair<'a>> {
        Ok(FilePair {
            path,
            releases,
            references,
            new: FileVersion::read(path, Side::Target, releases)?,
            old: OnceCell::new(),
        })
    }

    /// The installed copy. One that the ledger has lost is opaque, so that the upgrade which replaces it can go on.
    pub fn old(&self) -> &FileVersion {
        let (path, releases) = (self.path, self.releases);
        self.old.get_or_init(|| {
            FileVersion::read(path, Side::Installed, releases).unwrap_or_else(|_| {
                FileVersion::unread(path, releases.installed.get(path), releases.limits)
            })
        })
    }

    pub fn name(&self) -> &str {
        file_name(self.path)
    }

    /// Whether any of the folders that lead to it has one of these names.
    pub fn is_below(&self, folders: &[&str]) -> bool {
        is_below(self.path, folders)
    }

    pub fn format(&self) -> Option<FileFormat> {
        self.new.format
    }

    /// Whether a change to this file is marked unless it is known to be harmless.
    pub fn is_judged_by_allowlist(&self) -> bool {
        self.releases.allowlist_only || harmless::configures_a_tool(self.path)
    }

    pub fn is_markdown(&self) -> bool {
        self.format() == Some(FileFormat::Markdown)
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// What follows the last dot of a file's name; empty if it has no dot.
pub fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, end)| end)
}

pub fn is_below(path: &str, folders: &[&str]) -> bool {
    path.rsplit('/').skip(1).any(|step| folders.contains(&step))
}

/// Marks a file whose content the other rules cannot read. Old fields count too, since a limit among them may be gone.
pub fn is_unreadable(RuleInput { file, diff, .. }: &RuleInput<'_>) -> Option<Hazard> {
    if diff.scope == DiffScope::ExecutableBit {
        return None;
    }
    match file.new.content_type {
        ContentType::Link => return Some(Hazard::Link),
        // Any binary file is opaque. Only one whose name promises fields counts as unreadable.
        ContentType::Opaque if file.format().is_some() => return Some(Hazard::Unreadable),
        ContentType::Opaque if !super::code::is_script(file) => return Some(Hazard::File),
        _ => {}
    }
    // Fields and sections come from a merge that has parsed them.
    if diff.scope == DiffScope::Part || file.format().is_none() {
        return None;
    }
    let old = file.old();
    let has_failed = file.new.failed_to_parse() || old.failed_to_parse();
    let is_only_prose = file.is_markdown()
        && (!file.new.exists()
            || front_matter::span(&old.text) == front_matter::span(&file.new.text));
    (old.content_type == ContentType::Opaque || (has_failed && !is_only_prose))
        .then_some(Hazard::Unreadable)
}
