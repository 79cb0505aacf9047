//! What `agent-bundles.lock` holds. This is a stored format: a new key needs a new version.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::recipe::FileRecipe;
use crate::bundle::BundleKind;
use crate::config::RuntimeName;
use crate::merge::{Address, DeletionLog, Reason};
use crate::store::{Installer, ReleaseId};
use crate::tree::{BundlePath, Digest};

pub use crate::platform::LOCK_FILE;

/// The version that this program writes. Version 1 lacks `rejected` and `installer`, and is read as it is.
pub const VERSION: u64 = 2;

/// A project's `agent-bundles.lock`, which `agent` writes.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, title = "Lock")]
#[expect(dead_code, reason = "the file is parsed block by block")]
pub struct LockSchema {
    /// The version of this format.
    #[schemars(range(min = 1, max = VERSION))]
    version: u64,
    /// A block for each agent, sorted by slug.
    agents: Option<BTreeMap<String, LockBlock>>,
}

/// One agent of a project.
//
// What seldom changes comes first, so that git finds unchanged lines between two agents' changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LockBlock {
    /// Its live directory or file, from the top of the project.
    pub path: String,
    /// Where it runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runtimes: Vec<RuntimeName>,
    /// The links to its directory in the folders of those runtimes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<String>,
    pub kind: BundleKind,
    /// Its bundle's slug, if that is not its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bundle: Option<String>,
    /// Whether `upgrade --all` leaves it out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    /// The releases that were rolled back and rejected, which no clone upgrades to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejected: Vec<ReleaseId>,
    /// The other program that made its directory, if it was adopted from one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub installer: Option<Installer>,
    /// The source as it was requested: a URL, or `./` and a path in the project.
    pub source: String,
    /// If the source names no ref, the branch that the agent follows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// If the source is an index, the name of the entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
    /// The version of that entry that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry_version: Option<String>,
    /// Where that entry led.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The version that the release's manifest states.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The commit, or the archive's digest. A directory has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The digest of the release's files, by which a fetched copy is verified.
    #[schemars(with = "String")]
    pub digest: Digest,
    /// The release's submodules and Git LFS files, whose content is not fetched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unfetched: Vec<String>,
    /// Only where installed is not simply that release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub installed: Option<MixedBase>,
    /// The open conflicts: each address with its reason.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, Reason>")]
    pub conflicts: BTreeMap<Address, Reason>,
    /// What the team deleted and the bundle has since dropped too: each address, with a digest of the bundle's value.
    #[serde(default, skip_serializing_if = "DeletionLog::is_empty")]
    #[schemars(with = "BTreeMap<String, Option<String>>")]
    pub deletions: DeletionLog,
    /// The edits that could pass for another program's trace, and are the team's: a deletion that git's history lacks, or a value that was kept in a conflict.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "BTreeSet<String>")]
    pub confirmed: BTreeSet<Address>,
    /// For a copy that has not been upgraded since it was adopted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopted: Option<LockedBase>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modules: Vec<LockedModule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub includes: Vec<LockedModule>,
}

/// An installed state that keeps parts of earlier releases, as an open conflict does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MixedBase {
    /// The digest of its files, by which it is verified once it is put together.
    #[schemars(with = "String")]
    pub digest: Digest,
    /// The releases that it keeps parts of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<LockedRelease>,
    /// Each file that differs from the release, with the pieces that it is made of.
    #[schemars(with = "BTreeMap<String, String>")]
    pub files: BTreeMap<BundlePath, FileRecipe>,
}

/// A release that any clone can fetch and verify.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LockedRelease {
    pub source: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    #[schemars(with = "String")]
    pub digest: Digest,
}

/// What is known of the release that an adopted copy was made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LockedBase {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

/// A module or an include.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LockedModule {
    pub id: String,
    /// What the runtime knows it by, where that is not its id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// A URL, or `./` and a path in the project.
    pub source: String,
    /// Its folder in the commit or archive.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub inside: String,
    /// The commit, or the archive's digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

/// Ties a record in a project's ledger to its block in the lock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LockTie {
    /// The block that the record was made from, or was written as.
    pub block: LockBlock,
    /// Where the project was then. The record has paths below it.
    pub root: PathBuf,
}

/// Where an agent of a project is unless the operator chose a place.
pub fn usual_path(slug: &str) -> String {
    format!("agents/{slug}")
}

impl LockBlock {
    /// Its path, unless that is the usual one.
    pub fn unusual_place(&self, slug: &str) -> Option<PathBuf> {
        let path = Path::new(&self.path);
        let folder = if self.kind.is_one_file() {
            path.parent()
        } else {
            Some(path)
        };
        (folder != Some(Path::new(&usual_path(slug)))).then(|| path.to_owned())
    }

    /// The name of its file, if it is one.
    pub fn file(&self) -> Option<BundlePath> {
        let name = self
            .path
            .rsplit('/')
            .next()
            .filter(|_| self.kind.is_one_file())?;
        BundlePath::existing(name).ok()
    }

    /// Every address that it names.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        let releases = self.earlier().iter().map(|release| &release.source);
        let modules = self.modules.iter().chain(&self.includes);
        std::iter::once(&self.source)
            .chain(&self.location)
            .chain(releases)
            .chain(modules.map(|module| &module.source))
            .map(String::as_str)
    }

    /// The release that it was last reconciled with.
    pub fn release(&self) -> LockedRelease {
        LockedRelease {
            source: self.location.as_ref().unwrap_or(&self.source).clone(),
            revision: self.revision.clone(),
            digest: self.digest,
        }
    }

    /// The other releases that installed keeps parts of.
    pub fn earlier(&self) -> &[LockedRelease] {
        self.installed.as_ref().map_or(&[], |base| &base.earlier)
    }

    /// The digest of the files that merges start from.
    pub fn installed_digest(&self) -> Digest {
        self.installed
            .as_ref()
            .map_or(self.digest, |base| base.digest)
    }
}
