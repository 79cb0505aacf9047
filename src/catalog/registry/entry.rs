//! One bundle of an index, whatever kind of index lists it.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::definition::PluginDefinition;
use super::versions;
use crate::bundle::plugin::MARKETPLACES;
use crate::bundle::{BundleKind, Identity};
use crate::error::{Error, Result};
use crate::source::{Source, SourcePlace};
use crate::store::{Homes, ModulePin};
use crate::tree::{Digest, Slug};

/// A bundle that an index offers. One that is malformed is an entry too, and fails when it is used.
#[derive(Clone, Debug)]
pub struct IndexEntry {
    /// As the index spells it.
    pub name: String,
    pub slug: Slug,
    /// Its index gives it no name that can be used, so `name` and `slug` are made up.
    pub is_nameless: bool,
    pub kind: Option<BundleKind>,
    pub description: Option<String>,
    pub reach: EntryRank,
    /// Its folder, if that is in the collection; empty for the collection's own.
    pub path: Option<String>,
    /// The file that lists it, which its agents then follow. None if a search found it.
    pub listed_in: Option<Source>,
    pub releases: Vec<ListedRelease>,
    /// What its manifest says, if a search found it.
    pub identity: Option<Identity>,
    /// What a marketplace says of a plugin, which may stand in for its manifest.
    pub definition: Option<PluginDefinition>,
    /// For an agent of a project, the commits of its modules and includes.
    pub pins: Option<Vec<ModulePin>>,
}

/// One version of an entry, and where it is.
#[derive(Clone, Debug)]
pub struct ListedRelease {
    pub version: Option<String>,
    pub source: Result<Source>,
}

/// Where an entry stands in its collection. Of two with one name, the earlier kind is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EntryRank {
    /// The collection is itself this bundle.
    Root,
    /// In the collection, and inside no other bundle.
    Own,
    /// One of the skills of the bundle at the root.
    InRoot,
    /// In another repository or archive.
    Elsewhere,
    /// A skill or plugin beside those that the collection's marketplace or manifest lists.
    Unlisted,
    /// In a project's folder, and not among its agents.
    Unlocked,
    /// Inside another bundle.
    Nested,
    /// A marketplace's name for files that are other entries too.
    Regrouped,
    /// A further name of another entry.
    Alias,
    /// A build for another tool than the wanted one.
    OtherBuild,
    /// Its author has marked it `metadata.internal`.
    Internal,
    /// In a folder that is named for a language.
    Translation,
    /// Test data or a template.
    Sample,
}

impl EntryRank {
    /// Whether installing everything takes it.
    pub fn is_own(self) -> bool {
        matches!(self, EntryRank::Root | EntryRank::Own)
    }

    /// Whether the collection puts it forward, though perhaps only by name.
    pub fn is_offered(self) -> bool {
        use EntryRank::{Elsewhere, Regrouped, Unlocked};
        self.is_own() || matches!(self, Elsewhere | Unlocked | Regrouped)
    }
}

impl IndexEntry {
    /// An entry of the collection's own, with nothing known of it but its name and releases.
    pub fn new(name: &str, slug: Slug, releases: Vec<ListedRelease>) -> IndexEntry {
        IndexEntry {
            name: name.to_owned(),
            slug,
            is_nameless: false,
            kind: None,
            description: None,
            reach: EntryRank::Own,
            path: None,
            listed_in: None,
            releases,
            identity: None,
            definition: None,
            pins: None,
        }
    }

    /// The `number`th entry of a file, which has no name that can be used.
    pub fn nameless(number: usize, fault: Error) -> IndexEntry {
        let name = format!("entry {number}");
        let slug = Slug::new(&name).expect("a word and a number make a slug");
        IndexEntry {
            is_nameless: true,
            ..IndexEntry::new(&name, slug, vec![ListedRelease::failed(fault)])
        }
    }

    /// Its folder in the collection; empty also if it is elsewhere.
    pub fn folder(&self) -> &str {
        self.path.as_deref().unwrap_or_default()
    }

    /// Its rank, and whether it is in a hidden folder, where a repository often keeps copies for
    /// its own tools. Of two namesakes, the lower is meant.
    pub fn precedence(&self) -> (EntryRank, bool) {
        let is_hidden = self.folder().split('/').any(|step| step.starts_with('.'));
        (self.reach, is_hidden && self.listed_in.is_none())
    }

    /// Whether it is a translation, a fixture or a template, which may have a real bundle's name and much of its text.
    pub fn is_byproduct(&self) -> bool {
        matches!(self.reach, EntryRank::Translation | EntryRank::Sample)
    }

    /// The path and digest of its manifest, if a search found it.
    pub(super) fn manifest(&self) -> Option<&(String, Digest)> {
        self.identity.as_ref()?.manifest.as_ref()
    }

    /// Which tool's marketplace lists it, as that file's path in a repository.
    pub fn marketplace_path(&self) -> Option<&'static str> {
        let file = self.listed_in.as_ref()?;
        let path = match &file.place {
            SourcePlace::Path(path) if file.inside.is_empty() => path,
            _ => Path::new(&file.inside),
        };
        MARKETPLACES.into_iter().find(|it| path.ends_with(it))
    }

    /// The release of a version or a range of them; by default the newest.
    pub fn release(&self, version: Option<&str>) -> Result<&ListedRelease> {
        let known = Vec::from_iter(self.releases.iter().map(|one| one.version.as_deref()));
        if let Some(index) = versions::choose(&known, version) {
            return Ok(&self.releases[index]);
        }
        let name = &self.name;
        let wanted = match version {
            Some(version) => format!("`{name}@{version}`"),
            None => format!("version of `{name}`"),
        };
        let error = Error::not_found(match &self.listed_in {
            Some(file) => format!("{file} has no {wanted}"),
            None => format!("there is no {wanted}"),
        });
        let known: Vec<&str> = known.into_iter().flatten().collect();
        if known.is_empty() {
            return Err(error);
        }
        Err(error.with_hint(format!("it has {}", known.join(", "))))
    }

    /// The version of the newest release.
    pub fn newest_version(&self) -> Option<String> {
        self.release(None).ok()?.version.clone()
    }

    /// Where the newest release is.
    pub fn source(&self) -> Result<Source> {
        self.release(None)?.source.clone()
    }
}

impl ListedRelease {
    /// The only release of an entry that cannot be used.
    pub fn failed(fault: Error) -> ListedRelease {
        ListedRelease {
            version: None,
            source: Err(fault),
        }
    }
}

/// Gives the folder at `path` in a collection, unless a `..` or a link leads out of that.
pub(super) fn folder_below(collection: &Source, path: &str) -> Option<Source> {
    let Some(top) = collection.local_path() else {
        return collection.join(path);
    };
    let folder: PathBuf = top.join(path).components().collect();
    let is_inside = Homes::resolved(&folder).starts_with(Homes::resolved(&top));
    is_inside.then(|| Source::path(folder))
}
