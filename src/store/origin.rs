//! Where an agent's bundle comes from, as its record stores it. An origin holds no credentials.

use std::fmt;
use std::ops::Deref;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::tree::Slug;
use crate::wording::shell_word;

/// The source that an agent was last installed or upgraded from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// The bundle, or the index that lists it.
    pub address: SourceAddress,
    pub entry: Option<FollowedEntry>,
    /// The commit, or the archive's digest.
    pub revision: Option<String>,
    /// The branch that was the default when the address named no ref. The agent stays on it.
    pub branch: Option<String>,
    /// The submodules and LFS files of that revision that could not be fetched, in order. Live keeps what it has there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unfetched: Vec<String>,
    /// The revision was read by a program that fetched no submodule or LFS file, so the release may lack some.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_have_gaps: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum SourceAddress {
    /// An absolute path on this machine.
    Path(String),
    Url(String),
}

/// The entry of an index that an agent follows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FollowedEntry {
    pub key: String,
    /// The version that the operator asked for. `None` follows the newest.
    pub version: Option<String>,
    /// The address that the entry last led to.
    pub location: Option<String>,
    /// The repository or server of that address.
    pub publisher: Option<String>,
    /// If the index is a project, the commits that it has locked for the modules and includes.
    pub pins: Option<Vec<ModulePin>>,
    /// The runtime reads the plugin's marketplace itself, so no manifest is made from the entry.
    pub as_shipped: bool,
}

/// The revision that a module's source is to have, whatever its ref leads to now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModulePin {
    pub source: String,
    pub revision: String,
}

impl Origin {
    /// The bundle at a path or URL, before it is resolved.
    pub fn at(address: String) -> Origin {
        Origin {
            address: address.into(),
            entry: None,
            revision: None,
            branch: None,
            unfetched: Vec::new(),
            may_have_gaps: false,
        }
    }

    /// An entry of the index at `address`, before it is looked up.
    pub fn listed(address: String, key: &str, version: Option<&str>) -> Origin {
        let entry = FollowedEntry {
            key: key.to_owned(),
            version: version.map(str::to_owned),
            ..FollowedEntry::default()
        };
        Origin {
            entry: Some(entry),
            ..Origin::at(address)
        }
    }

    /// The bundle's directory or file, if the agent follows one on this machine directly.
    pub fn path(&self) -> Option<&Path> {
        match (&self.address, &self.entry) {
            (SourceAddress::Path(path), None) => Some(Path::new(path)),
            _ => None,
        }
    }

    pub fn key(&self) -> Option<&str> {
        Some(&self.entry.as_ref()?.key)
    }

    pub fn asked_version(&self) -> Option<&str> {
        self.entry.as_ref()?.version.as_deref()
    }

    pub fn location(&self) -> Option<&str> {
        self.entry.as_ref()?.location.as_deref()
    }

    pub fn publisher(&self) -> Option<&str> {
        self.entry.as_ref()?.publisher.as_deref()
    }

    pub fn pins(&self) -> Option<&[ModulePin]> {
        self.entry.as_ref()?.pins.as_deref()
    }

    /// Whether both name one source, at whatever version or revision.
    pub fn is_same_source(&self, other: &Origin) -> bool {
        self.address.is_spelling_of(&other.address) && self.key() == other.key()
    }

    /// Whether both name one source, and ask for the same version of it.
    pub fn is_same_request(&self, other: &Origin) -> bool {
        self.is_same_source(other) && self.asked_version() == other.asked_version()
    }

    /// The command-line words that bring this bundle to the agent `slug`.
    pub fn argument_for(&self, slug: &Slug) -> String {
        let bundle = match self.key() {
            Some(key) => format!("{key}@{}", self.asked_version().unwrap_or("latest")),
            None => self.address.to_string(),
        };
        format!("{} --slug {slug}", shell_word(&bundle))
    }
}

impl SourceAddress {
    /// Whether both are one address. That of a remote repository may or may not end in `.git`.
    fn is_spelling_of(&self, other: &SourceAddress) -> bool {
        const ENDING: &str = ".git";
        let (long, short) = match self.len() > other.len() {
            true => (self, other),
            false => (other, self),
        };
        if long.len() != short.len() + ENDING.len() || matches!(long, SourceAddress::Path(_)) {
            return self == other;
        }
        long.match_indices(ENDING).any(|(at, _)| {
            let (repository, rest) = (&long[..at], &long[at + ENDING.len()..]);
            (rest.is_empty() || rest.starts_with(['@', '#']))
                && !repository.starts_with("git+file:")
                && !repository.contains('#')
                && short.strip_prefix(repository) == Some(rest)
        })
    }
}

impl From<String> for SourceAddress {
    fn from(text: String) -> SourceAddress {
        match Path::new(&text).is_absolute() {
            true => SourceAddress::Path(text),
            false => SourceAddress::Url(text),
        }
    }
}

impl From<SourceAddress> for String {
    fn from(address: SourceAddress) -> String {
        address.to_string()
    }
}

impl Deref for SourceAddress {
    type Target = str;

    fn deref(&self) -> &str {
        let (SourceAddress::Path(text) | SourceAddress::Url(text)) = self;
        text
    }
}

impl fmt::Display for SourceAddress {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self)
    }
}
