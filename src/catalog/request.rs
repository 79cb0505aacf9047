//! What the operator asked for, before any source has been read.

use crate::bundle::Identity;
use crate::catalog::registry::{IndexEntry, SlugClaim};
use crate::error::Result;
use crate::source::Source;
use crate::store::{Origin, Record};
use crate::tree::Slug;

/// A bundle to read. Fetching it gives a [`super::Target`].
#[derive(Clone, Debug)]
pub struct BundleRequest {
    pub origin: Origin,
    /// The slug that it is registered under.
    pub slug: Option<Slug>,
    /// What its manifest said when the registry was searched.
    pub known: Option<Identity>,
    /// The commit to read, if the bundle's repository has since removed it.
    pub last_release: Option<String>,
}

impl BundleRequest {
    pub fn of(origin: Origin) -> BundleRequest {
        BundleRequest {
            origin,
            slug: None,
            known: None,
            last_release: None,
        }
    }

    /// The bundle at a path or URL.
    pub fn at(address: String) -> BundleRequest {
        BundleRequest::of(Origin::at(address))
    }

    pub fn of_source(source: &Source) -> BundleRequest {
        BundleRequest::at(BundleRequest::address_of(source))
    }

    /// A source as the ledger holds it.
    pub fn address_of(source: &Source) -> String {
        match source.local_path() {
            Some(path) => path.display().to_string(),
            None => source.to_string(),
        }
    }

    /// The bundle in a registered directory.
    pub(super) fn claimed(claim: &SlugClaim) -> BundleRequest {
        BundleRequest {
            slug: Some(claim.slug.clone()),
            known: claim.identity.clone().ok().flatten(),
            ..BundleRequest::at(claim.path.display().to_string())
        }
    }

    /// A version of an entry, by default the newest. Its agent follows the file that lists it, if one does.
    pub fn of_entry(entry: &IndexEntry, version: Option<&str>) -> Result<BundleRequest> {
        let version = version.filter(|version| *version != "latest");
        let source = entry.release(version)?.source.clone()?;
        Ok(match &entry.listed_in {
            Some(file) => BundleRequest::indexed(file, &entry.name, version),
            None => BundleRequest::of_source(&source),
        })
    }

    /// An entry of an index, which is looked up when it is read.
    pub fn indexed(file: &Source, key: &str, version: Option<&str>) -> BundleRequest {
        let version = version.filter(|version| *version != "latest");
        BundleRequest::of(Origin::listed(
            BundleRequest::address_of(file),
            key,
            version,
        ))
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
        Ok(source) => BundleRequest::address_of(&source),
        Err(_) => location.to_owned(),
    }
}

/// A bundle that may be installed.
#[derive(Clone)]
pub struct InstallCandidate {
    pub name: String,
    /// The bundle, or why it cannot be had.
    pub request: Result<BundleRequest>,
}

impl From<BundleRequest> for InstallCandidate {
    fn from(request: BundleRequest) -> InstallCandidate {
        InstallCandidate {
            name: request.name(),
            request: Ok(request),
        }
    }
}

impl From<&IndexEntry> for InstallCandidate {
    fn from(entry: &IndexEntry) -> InstallCandidate {
        InstallCandidate {
            name: entry.slug.to_string(),
            request: BundleRequest::of_entry(entry, None),
        }
    }
}

/// An installed agent that a command names.
#[derive(Clone)]
pub struct SelectedAgent {
    pub record: Record,
    /// The bundle to compare it with, if that is not its usual one.
    pub request: Option<BundleRequest>,
}

impl From<Record> for SelectedAgent {
    fn from(record: Record) -> SelectedAgent {
        SelectedAgent {
            record,
            request: None,
        }
    }
}
