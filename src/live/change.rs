//! What one operation asks to have written, to live and to the ledger.

use std::path::Path;
use std::sync::LazyLock;

use crate::merge::{MergeOptions, TreeMerge};
use crate::store::{HistoryEntry, Operation, Record};
use crate::tree::{FileState, Listing};

/// One change to one agent, whole. A dry run is a `Commit` that is not committed.
pub struct Commit<'a> {
    pub operation: Operation,
    /// One line for the history.
    pub summary: String,
    /// The agent as it will be, or `None` if it will not be installed.
    pub after: Option<Record>,
    /// The writes to live, and the content that only the merge has.
    pub merge: &'a TreeMerge,
    /// How to merge a file that is edited between the commit and its write.
    pub options: &'a MergeOptions,
    /// The directory that has all other new content, unless the ledger has it.
    pub target: Option<&'a Path>,
    /// The listings that `after` names and that may not be stored yet.
    pub listings: Vec<Listing>,
    pub blobs: Vec<Blob<'a>>,
    /// Whether the links to the agent's modules are made anew.
    pub relinks: bool,
    /// Whether the live directory is renamed to where `after` has it.
    pub is_move: bool,
    pub undoes: Option<&'a HistoryEntry>,
}

/// A file that the ledger will refer to, and may not have stored yet.
#[derive(Clone, Copy)]
pub struct Blob<'a> {
    /// The directory that has it.
    pub root: &'a Path,
    pub path: &'a str,
    pub state: FileState,
}

impl Commit<'_> {
    /// A commit that changes the record and writes no file.
    pub fn new(operation: Operation, summary: impl Into<String>, after: Option<Record>) -> Self {
        static NO_FILES: LazyLock<(TreeMerge, MergeOptions)> = LazyLock::new(Default::default);
        Commit {
            operation,
            summary: summary.into(),
            after,
            merge: &NO_FILES.0,
            options: &NO_FILES.1,
            target: None,
            listings: Vec::new(),
            blobs: Vec::new(),
            relinks: false,
            is_move: false,
            undoes: None,
        }
    }

    /// A commit that brings the record up to date, and adds nothing to the history.
    pub fn refresh(after: Record) -> Self {
        Commit::new(Operation::Refresh, "", Some(after))
    }

    pub fn relinking(self, relinks: bool) -> Self {
        Commit { relinks, ..self }
    }
}
