//! What may follow the `@` of a git address, and the commit that it comes to.

use std::fmt;

use crate::tree::VersionRange;

/// A shorter run of hex digits is more likely a name that is missing, such as a year.
const SHORTEST_ABBREVIATION: usize = 6;

/// The full id of a git commit, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct CommitId(String);

impl CommitId {
    /// Reads a whole SHA-1 or SHA-256 id.
    pub fn parse(text: &str) -> Option<CommitId> {
        let is_id = matches!(text.len(), 40 | 64) && is_hex(text);
        is_id.then(|| CommitId(text.to_ascii_lowercase()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Enough of the id for a message.
    pub fn short(&self) -> &str {
        self.0.get(..12).unwrap_or(&self.0)
    }

    /// git's name for the hash function that made this id.
    pub(super) fn object_format(&self) -> &'static str {
        if self.0.len() == 64 { "sha256" } else { "sha1" }
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// A ref as it was requested.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GitRef {
    /// A branch or a tag. If the repository has neither, it may be a short commit id, or `1.x`.
    Name(String),
    Commit(CommitId),
    /// The newest tag within a range of versions.
    Range(VersionRange),
}

impl GitRef {
    /// None for text that git would not take as a name, or would take for an option.
    pub fn parse(text: &str) -> Option<GitRef> {
        if let Some(commit) = CommitId::parse(text) {
            return Some(GitRef::Commit(commit));
        }
        let has_operator = text.starts_with('=') || text.contains(['^', '~', '<', '>', '*']);
        if has_operator && let Some(range) = VersionRange::parse(text) {
            return Some(GitRef::Range(range));
        }
        let is_invalid = text.is_empty()
            || text.starts_with('-')
            || text.contains(char::is_control)
            || text.contains([' ', '~', '^', ':', '?', '*', '[', '\\', '#']);
        (!is_invalid).then(|| GitRef::Name(text.to_owned()))
    }

    /// The start of a commit id, if the ref could be one.
    pub(super) fn abbreviation(&self) -> Option<String> {
        match self {
            GitRef::Name(name) if name.len() >= SHORTEST_ABBREVIATION && is_hex(name) => {
                Some(name.to_ascii_lowercase())
            }
            _ => None,
        }
    }
}

impl fmt::Display for GitRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            GitRef::Name(name) => name.fmt(out),
            GitRef::Commit(commit) => commit.fmt(out),
            GitRef::Range(range) => range.fmt(out),
        }
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|digit| digit.is_ascii_hexdigit())
}
