//! What the operator asked for, before any source has been read.

use crate::bundle::Identity;
use crate::error::Result;
use crate::registry::{Claim, Entry};
use crate::source::Source;
use crate::store::{Origin, Record};
use crate::tree::Slug;

/// A bundle to read. Fetching it gives a [`super::Target`].
#[derive(Clone, Debug)]
pub struct Request {
    pub origin: Origin,
    /// The slug that it is registered under.
    pub slug: Option<Slug>,
    /// What its manifest said when the registry was searched.
    pub known: Option<Identity>,
}

impl Request {
    pub fn of(origin: Origin) -> Request {
        Request {
            origin,
            slug: None,
            known: None,
        }
    }

    /// The bundle at a path or URL.
    pub fn at(address: String) -> Request {
        Request::of(Origin::at(address))
    }

    /// A source as the ledger holds it.
    pub fn address_of(source: &Source) -> String {
        match source.local_path() {
            Some(path) => path.display().to_string(),
            None => source.to_string(),
        }
    }

    /// The bundle in a registered directory.
    pub(super) fn claimed(claim: &Claim) -> Request {
        Request {
            slug: Some(claim.slug.clone()),
            known: claim.identity.clone().ok().flatten(),
            ..Request::at(claim.path.display().to_string())
        }
    }

    /// A version of an entry, by default the newest. Its agent follows the file that lists it, if one does.
    pub fn of_entry(entry: &Entry, version: Option<&str>) -> Result<Request> {
        let version = version.filter(|version| *version != "latest");
        let source = entry.release(version)?.source.clone()?;
        Ok(match &entry.listed_in {
            Some(file) => Request::indexed(file, &entry.name, version),
            None => Request::at(Request::address_of(&source)),
        })
    }

    /// An entry of an index, which is looked up when it is read.
    pub fn indexed(file: &Source, key: &str, version: Option<&str>) -> Request {
        let version = version.filter(|version| *version != "latest");
        Request::of(Origin::listed(Request::address_of(file), key, version))
    }

    /// A name for it before its manifest has been read.
    pub fn name(&self) -> String {
        let name = self.slug.as_deref().or(self.origin.key());
        name.unwrap_or(&self.origin.address).to_owned()
    }
}

/// An index's address as the ledger may hold it.
pub(super) fn without_login(location: &str) -> String {
    match Source::parse(location) {
        Ok(source) => Request::address_of(&source),
        Err(_) => location.to_owned(),
    }
}

/// A bundle that may be installed.
pub struct Candidate {
    pub name: String,
    /// The bundle, or why it cannot be had.
    pub request: Result<Request>,
}

impl From<Request> for Candidate {
    fn from(request: Request) -> Candidate {
        Candidate {
            name: request.name(),
            request: Ok(request),
        }
    }
}

impl From<&Entry> for Candidate {
    fn from(entry: &Entry) -> Candidate {
        Candidate {
            name: entry.slug.to_string(),
            request: Request::of_entry(entry, None),
        }
    }
}

/// An installed agent that a command names.
pub struct Selected {
    pub record: Record,
    /// The bundle to compare it with, if that is not its usual one.
    pub request: Option<Request>,
}

impl From<Record> for Selected {
    fn from(record: Record) -> Selected {
        Selected {
            record,
            request: None,
        }
    }
}
