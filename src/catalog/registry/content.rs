//! What each kind of index parses into.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::entry::{EntryRank, IndexEntry};
use crate::error::Error;
use crate::source::Source;
use crate::tree::Slug;

/// The content of an index.
#[derive(Default)]
pub struct IndexContent {
    /// A marketplace's name, as in `NAME@MARKET`.
    pub name: Option<String>,
    pub entries: Vec<IndexEntry>,
    /// Names for several entries at once. A member is `key` or `key@version`.
    pub groups: BTreeMap<String, Vec<String>>,
    /// What each former entry is called now; none if it was withdrawn.
    pub renames: BTreeMap<String, Option<String>>,
    pub passed_over: PassedOver,
    /// What the manifest in a collection's top folder calls it.
    pub root_slug: Option<Slug>,
    /// The folders that the plugin at its root names as `skills`.
    pub declared_skills: Vec<String>,
    /// The plugin at its root has servers or hooks, which its skills alone would lack.
    pub is_root_indivisible: bool,
    /// The submodules that could not be fetched, and so were not searched.
    pub unfetched: Vec<String>,
    /// A collection's marketplaces that cannot be read.
    pub faults: Vec<(Source, Error)>,
}

/// What a collection holds beside the bundles that taking all of it gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct PassedOver {
    /// Entries in other repositories, which are installed by name.
    pub elsewhere: usize,
    /// Skills and plugins that the collection's marketplace or manifest does not list, which are picked by name or path.
    pub unlisted: usize,
    /// Bundles inside other bundles, which are picked by name or path.
    pub nested: usize,
    /// A marketplace's names for groups of the other bundles, which are installed by name.
    pub regrouped: usize,
    /// Bundles in a project that are not among its agents, which are picked by name or path.
    pub unlocked: usize,
    /// Further names of a plugin in its marketplace.
    pub aliases: usize,
    /// Builds of a bundle for other tools, which are picked by path or by `--for`.
    pub other_builds: usize,
    /// Skills that are marked `metadata.internal`.
    pub internal: usize,
    /// Bundles in a folder that is named for a language.
    pub translations: usize,
    /// Test data and templates.
    pub samples: usize,
    /// Bundles that are identical to another.
    pub copies: usize,
    /// Bundles whose name means another, which are picked by path.
    pub namesakes: usize,
    /// Folders whose manifest does not parse, and may be another program's.
    pub unreadable: usize,
    /// Folders that were not searched: hidden ones, dependencies, and those nested too deep.
    pub unsearched: usize,
}

impl PassedOver {
    /// Counts an entry of this rank, unless installing everything takes it.
    pub(super) fn count(&mut self, rank: EntryRank) {
        *match rank {
            EntryRank::Root | EntryRank::Own => return,
            EntryRank::InRoot | EntryRank::Nested => &mut self.nested,
            EntryRank::Elsewhere => &mut self.elsewhere,
            EntryRank::Unlisted => &mut self.unlisted,
            EntryRank::Unlocked => &mut self.unlocked,
            EntryRank::Regrouped => &mut self.regrouped,
            EntryRank::Alias => &mut self.aliases,
            EntryRank::OtherBuild => &mut self.other_builds,
            EntryRank::Internal => &mut self.internal,
            EntryRank::Translation => &mut self.translations,
            EntryRank::Sample => &mut self.samples,
        } += 1;
    }
}
