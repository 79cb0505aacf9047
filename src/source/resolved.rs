//! What a requested source came to: an exact revision, and how recently its remote said so.

use std::fmt;

use super::address::{Source, SourcePlace};
use super::reference::CommitId;
use crate::error::{Error, Result};
use crate::tree::Digest;

/// One exact content of a source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Revision {
    Commit(CommitId),
    /// The digest of an archive, or of a single downloaded file.
    Digest(Digest),
}

impl fmt::Display for Revision {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Revision::Commit(commit) => commit.fmt(out),
            Revision::Digest(digest) => digest.fmt(out),
        }
    }
}

/// How far a revision is known to be what the source holds now.
#[derive(Clone, Debug)]
pub enum Freshness {
    /// The remote said so in this run, or the revision was asked for by its id.
    Current,
    /// The remote said so this many seconds ago.
    Remembered(u64),
    /// The remote failed like this, and an earlier revision stands in.
    LastGood(Error),
}

/// A source with the revision that it stands for.
#[derive(Clone, Debug)]
pub struct ResolvedSource {
    /// As requested, except that a pasted ref with a `/` in it has been put together.
    pub source: Source,
    /// `None` for a local directory.
    pub revision: Option<Revision>,
    /// The branch that was taken, if the address names no ref; `HEAD` if that is on no branch.
    pub branch: Option<String>,
    pub freshness: Freshness,
}

impl ResolvedSource {
    pub(super) fn current(source: &Source, revision: Option<Revision>) -> ResolvedSource {
        ResolvedSource {
            source: source.clone(),
            revision,
            branch: None,
            freshness: Freshness::Current,
        }
    }

    /// Another path at the same revision.
    pub fn with_inside(&self, inside: String) -> ResolvedSource {
        ResolvedSource {
            source: self.source.with_inside(inside),
            ..self.clone()
        }
    }

    /// How many seconds ago the remote answered, if it was not asked in this run.
    pub fn age(&self) -> Option<u64> {
        match self.freshness {
            Freshness::Remembered(seconds) => Some(seconds),
            Freshness::Current | Freshness::LastGood(_) => None,
        }
    }

    /// Why this is the last good copy and not the remote's answer.
    pub fn outage(&self) -> Option<&Error> {
        match &self.freshness {
            Freshness::LastGood(error) => Some(error),
            Freshness::Current | Freshness::Remembered(_) => None,
        }
    }

    /// The revision as the ledger and reports hold it.
    pub fn revision_text(&self) -> Option<String> {
        self.revision.as_ref().map(Revision::to_string)
    }

    /// The commit, if the source is a repository.
    pub fn commit(&self) -> Option<&CommitId> {
        match &self.revision {
            Some(Revision::Commit(commit)) => Some(commit),
            _ => None,
        }
    }

    /// The name of the cache entry that holds the whole commit or archive.
    pub fn whole_entry(&self) -> Option<String> {
        match self.revision.as_ref()? {
            Revision::Commit(commit) => Some(git_entry(&self.source, commit.as_str())),
            Revision::Digest(digest) => Some(archive_entry(*digest)),
        }
    }
}

impl Source {
    /// This source at a commit that is known to be the right one.
    pub(super) fn at_commit(&self, commit: &CommitId) -> ResolvedSource {
        ResolvedSource::current(self, Some(Revision::Commit(commit.clone())))
    }

    /// This source at a revision that was recorded earlier. No remote is asked.
    pub fn at(&self, recorded: &str) -> Result<ResolvedSource> {
        // A SHA-256 commit looks like a digest, so the kind of source decides.
        let revision = match self.place {
            SourcePlace::Git { .. } => CommitId::parse(recorded).map(Revision::Commit),
            _ if self.is_archive() => Digest::try_from(recorded.to_owned())
                .ok()
                .map(Revision::Digest),
            _ => None,
        };
        if revision.is_none() {
            let message = format!("`{recorded}` cannot be a revision of {self}");
            return Err(Error::invalid(message));
        }
        Ok(ResolvedSource::current(self, revision))
    }
}

/// The entry of a repository's files that `content` identifies.
pub(super) fn git_entry(source: &Source, content: &str) -> String {
    format!("git/{}-{content}", Digest::of(source.key()).short())
}

pub(super) fn archive_entry(digest: Digest) -> String {
    format!("archives/{digest}")
}
