//! What the operator asked for, before any source has been read.

use crate::bundle::Identity;
use crate::error::Result;
use crate::registry::Claim;
use crate::source::Source;
use crate::store::{Origin, Record};

/// A bundle to read. Fetching it gives a [`super::Target`].
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub origin: Origin,
    /// The slug that it is registered under.
    pub slug: Option<String>,
    /// What its manifest said when the registry was searched.
    pub known: Option<Identity>,
}

impl Request {
    pub fn of(origin: Origin) -> Request {
        Request {
            origin,
            ..Request::default()
        }
    }

    /// The bundle in a registered directory.
    pub(super) fn claimed(slug: &str, claim: &Claim) -> Request {
        let origin = Origin {
            address: claim.path.display().to_string(),
            ..Origin::default()
        };
        Request {
            origin,
            slug: Some(slug.to_owned()),
            known: claim.identity.clone().ok().flatten(),
        }
    }

    /// An entry of an index.
    pub(super) fn indexed(location: &str, key: &str, version: Option<&str>) -> Request {
        let version = match version {
            None | Some("latest") => None,
            Some(version) => Some(version.to_owned()),
        };
        Request::of(Origin {
            address: without_login(location),
            entry: Some((key.to_owned(), version)),
            ..Origin::default()
        })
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
        Ok(source) => source.to_string(),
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
