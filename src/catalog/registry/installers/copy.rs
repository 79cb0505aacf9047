//! A copy that another installer made, as its record describes it.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::bundle::{BundleKind, read_if_file};
use crate::document::{DataValue, DecodedText};
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::merge::edit::with_document;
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

impl InstallerItem {
    /// Whether its entry is sound, and leads to no copy or to no source.
    pub fn is_nothing_to_adopt(&self) -> bool {
        self.copy
            .as_ref()
            .is_err_and(Error::is_caused_by::<NothingToAdopt>)
    }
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
    /// The skill of this name in the well-known index of a site.
    OnSite { site: Source, name: String },
    /// The bundle of this name and kind, wherever it is in a collection.
    InCollection {
        collection: Source,
        name: String,
        kind: BundleKind,
    },
    /// The entry of this name in a marketplace's file.
    Listed { marketplace: Source, name: String },
    /// The entry of this name in the first of a repository's `files` that lists it.
    ListedBelow {
        repository: Source,
        files: &'static [&'static str],
        name: String,
    },
}

impl Upstream {
    /// The address that was given to the installer.
    pub fn source(&self) -> &Source {
        match self {
            Upstream::Bundle(source) => source,
            Upstream::OnSite { site, .. } => site,
            Upstream::InCollection { collection, .. } => collection,
            Upstream::Listed { marketplace, .. } => marketplace,
            Upstream::ListedBelow { repository, .. } => repository,
        }
    }
}

/// How a record knows the release that was copied.
#[derive(Clone, Debug, PartialEq)]
pub enum RecordedBase {
    Commit(String),
    /// A release on GitHub. What was copied may be an archive that was built from that tag.
    ReleaseTag(String),
    /// The git tree of its folder.
    Tree(String),
    /// See [`content_hash`](super::content_hash()).
    ContentHash(String),
    /// A folder in which the installer keeps the package as it got it.
    Package(PathBuf),
    /// The digest of a skill from a well-known index, and where it was downloaded.
    Published {
        digest: String,
        url: Option<String>,
    },
}

impl Installer {
    /// Whether its copies are in a tool's cache, which is one machine's and no part of a project.
    pub fn is_tool(self) -> bool {
        !matches!(
            self,
            Installer::Skills | Installer::GhSkill | Installer::Apm
        )
    }

    /// Whether its records say which folders are its copies. The others give only a name to look for.
    pub fn names_folders(self) -> bool {
        !matches!(self, Installer::Skills | Installer::Apm)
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
            Installer::Codex => {
                "Codex replaces a plugin, and your edits with it, when it starts after its marketplace has changed"
            }
            Installer::Copilot => {
                "`copilot plugin update` replaces a plugin, and your edits with it"
            }
            Installer::Gemini => {
                "`gemini extensions update` replaces an extension, and your edits with it"
            }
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

/// Reads a record in JSON, which may have comments, or by its name in TOML or YAML. None if there is no such file.
pub(super) fn read_record<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = read_if_file(path, LARGEST_RECORD)? else {
        return Ok(None);
    };
    let text = DecodedText::decode(&bytes).ok_or_else(|| malformed(path, "it is not text"))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let as_json = || {
        with_document(&name, &bytes, Limits::default().nesting, |_, document| {
            Ok(DataValue::from(document.data()).to_json())
        })
    };
    let from_json = |json: &str| serde_json::from_str(json).map_err(|cause| malformed(path, cause));
    match name.rsplit('.').next() {
        Some("json") => {
            from_json(&text.body).or_else(|fault| from_json(&as_json().map_err(|_| fault)?))
        }
        Some("toml") => from_json(&as_json().map_err(|cause| malformed(path, cause))?),
        _ => serde_yaml::from_str(&text.body).map_err(|cause| malformed(path, cause)),
    }
    .map(Some)
}

/// The cause of an error for an entry that is sound, and leads to nothing that could be adopted.
#[derive(Debug, thiserror::Error)]
#[error("there is nothing to adopt")]
struct NothingToAdopt;

pub(super) fn nothing_to_adopt(why: String) -> Error {
    Error::not_found(why).caused_by(NothingToAdopt)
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
