//! A copy that another installer made, as its record describes it.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::bundle::read_if_file;
use crate::document::DecodedText;
use crate::error::{Error, Result};
use crate::source::Source;
pub use crate::store::Installer;

const LARGEST_RECORD: u64 = 64 << 20;

/// One item of an installer's record.
#[derive(Debug)]
pub struct InstallerItem {
    pub installer: Installer,
    /// What the record calls it; the record's own path if that cannot be read at all.
    pub name: String,
    pub copy: Result<InstallerCopy>,
}

/// Where a copy is, where it came from, and what it was at first.
#[derive(Clone, Debug)]
pub struct InstallerCopy {
    pub folder: PathBuf,
    pub upstream: Upstream,
    pub base: Option<RecordedBase>,
}

/// Where a copy came from.
#[derive(Clone, Debug)]
pub enum Upstream {
    /// The bundle's own address.
    Bundle(Source),
    /// The bundle of this name, wherever it is in a collection.
    InCollection { collection: Source, name: String },
    /// The entry of this name in a marketplace's file.
    Listed { marketplace: Source, name: String },
}

/// How a record knows the release that was copied.
#[derive(Clone, Debug, PartialEq)]
pub enum RecordedBase {
    Commit(String),
    /// The git tree of its folder.
    Tree(String),
    /// See [`content_hash`](super::content_hash()).
    ContentHash(String),
    /// A folder in which the installer keeps the package as it got it.
    Package(PathBuf),
}

impl Installer {
    /// Whether its records say which folders are its copies. The others give only a name to look for.
    pub fn names_folders(self) -> bool {
        matches!(self, Installer::GhSkill | Installer::ClaudeCode)
    }

    /// What the installer's own update does to a copy that has been edited.
    pub fn own_update(self) -> &'static str {
        match self {
            Installer::Skills => "`npx skills update` replaces a skill, and your edits with it",
            Installer::GhSkill => "`gh skill update` replaces a skill, and your edits with it",
            Installer::ClaudeCode => {
                "Claude Code updates a plugin into a new folder, and leaves your edits in the old one"
            }
            Installer::Apm => "APM stops updating a file that has changed since it wrote it",
        }
    }
}

/// Reads the record at `path` and lists its copies. One that cannot be read is listed as its error.
pub(super) fn list_record<T: DeserializeOwned>(
    installer: Installer,
    path: &Path,
    list: impl FnOnce(T) -> Vec<(String, Result<InstallerCopy>)>,
) -> Vec<InstallerItem> {
    let copies = match read_record(path) {
        Ok(record) => record.map(list).unwrap_or_default(),
        Err(fault) => vec![(path.display().to_string(), Err(fault))],
    };
    let recorded = |(name, copy)| InstallerItem {
        installer,
        name,
        copy,
    };
    copies.into_iter().map(recorded).collect()
}

/// Reads a record in JSON or, by its name, in YAML. None if there is no such file.
pub(super) fn read_record<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = read_if_file(path, LARGEST_RECORD)? else {
        return Ok(None);
    };
    let text = DecodedText::decode(&bytes).ok_or_else(|| malformed(path, "it is not text"))?;
    if path.extension().is_some_and(|ending| ending == "json") {
        serde_json::from_str(&text.body).map_err(|cause| malformed(path, cause))
    } else {
        serde_yaml::from_str(&text.body).map_err(|cause| malformed(path, cause))
    }
    .map(Some)
}

pub(super) fn malformed(record: &Path, cause: impl fmt::Display) -> Error {
    let record = record.display();
    Error::invalid(format!("the record in {record} cannot be read: {cause}"))
        .with_hint("correct the record, or adopt the copy by its source and folder")
}

pub(super) fn copy_is_gone(record: &Path) -> Error {
    let record = record.display();
    Error::not_found(format!("{record} lists it, but its folder is gone"))
        .with_hint("install it again, or remove it with its installer")
}
