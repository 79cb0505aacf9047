//! What a live directory holds at the paths of a bundle.

use std::collections::{BTreeMap, BTreeSet};

use super::{BundlePath, Listing};

/// What live has at a bundle's path, when that is neither a file nor nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// A folder with so many files in it, at any depth.
    Folder { files: usize },
    /// This parent of the path is a file.
    Under(String),
    /// It cannot be read, or may not be read through, for this reason.
    Opaque(String),
}

/// The live side of the paths that installed or target has. Other files are the operator's, and are never looked at.
#[derive(Debug, Default)]
pub struct ObservedLive {
    pub files: Listing,
    pub obstacles: BTreeMap<BundlePath, Obstacle>,
    /// The files that the operator made links.
    pub linked: BTreeSet<BundlePath>,
    /// The files that not everyone may read.
    pub private: BTreeSet<BundlePath>,
    /// The paths that have no file of their own, but lead to one that is spelled in another case.
    pub folded: BTreeSet<BundlePath>,
}
