//! Brings a committed change into a file that someone edited before it could be written.

use std::path::Path;

use super::steps;
use crate::bundle;
use crate::error::Result;
use crate::merge::{self, MergeOptions};
use crate::platform::{FileAccess, WatchedFile};
use crate::store::durable::{self, NewFile};
use crate::store::{JournalStep, Ledger};
use crate::tree::{FileState, Sides};

pub(super) struct LaterEdit<'a> {
    pub step: &'a JournalStep,
    pub root: &'a Path,
    /// The file as it was found.
    pub edited: FileState,
    pub destination: &'a Path,
}

impl LaterEdit<'_> {
    /// Merges the planned change into the edited file, by way of `staged`. Returns false, with the
    /// file untouched, if the two clash.
    pub(super) fn merge(
        &self,
        ledger: &Ledger,
        options: &MergeOptions,
        staged: &Path,
    ) -> Result<bool> {
        let (Some(before), Some(after)) = (self.step.before, self.step.after) else {
            return Ok(false);
        };
        for state in [before, after, self.edited] {
            if state.is_link() || state.size > options.limits.parsed_bytes {
                return Ok(false);
            }
        }
        let contents = Sides {
            installed: ledger.content(before.digest)?,
            live: bundle::read_file(self.destination, &self.edited)?,
            target: ledger.content(after.digest)?,
        };
        let contents = contents.as_ref().map(Vec::as_slice);
        let Some(merged) = merge::merge_later_edit(&self.step.path, contents, options) else {
            return Ok(false);
        };

        let kind = if self.edited.kind == before.kind {
            after.kind
        } else {
            self.edited.kind
        };
        NewFile::create(staged, kind, FileAccess::of(self.destination))?.write(&merged)?;
        durable::flush(staged)?;
        let watched = WatchedFile::at(self.destination);
        if steps::observe(self.step, self.root)? != Ok(Some(self.edited)) {
            return Ok(false);
        }
        durable::replace_watched(staged, &watched)
    }
}
