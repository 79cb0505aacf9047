//! What each kind of index parses into.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::entry::IndexEntry;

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
}

/// What a collection holds beside the bundles that taking all of it gives.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct PassedOver {
    /// Entries in other repositories, which are installed by name.
    pub elsewhere: usize,
    /// Plugins that the marketplace beside them does not list, which are installed by name.
    pub unlisted: usize,
    /// Bundles inside other bundles, which are picked by name or path.
    pub nested: usize,
    /// A marketplace's names for groups of the other bundles, which are installed by name.
    pub regrouped: usize,
    /// Bundles in a project that are not among its agents, which are picked by name or path.
    pub unlocked: usize,
    /// Bundles that are identical to another.
    pub copies: usize,
    /// Bundles whose name means another, which are picked by path.
    pub namesakes: usize,
    /// Folders whose manifest does not parse, and may be another program's.
    pub unreadable: usize,
    /// Folders that were not searched: hidden ones, dependencies, and those nested too deep.
    pub unsearched: usize,
}
