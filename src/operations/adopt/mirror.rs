//! Adopting an agent that a runtime holds: its mirror is made from a pull. Nothing is pushed.

use crate::bundle::Snapshot;
use crate::error::Result;
use crate::merge::TreeMerge;
use crate::operations::new_agent::NewAgent;
use crate::runtime::mirror::{Connection, Mirror, PullMerge, PullResult, PullTime};
use crate::store::{SyncPoint, TemporaryFolder};
use crate::tree::Listing;

/// A mirror that is yet to be written.
pub(super) struct NewMirror<'a> {
    /// Its files, for the adoption to compare.
    pub copy: TemporaryFolder,
    mirror: Mirror<'a>,
    merged: PullMerge,
    pull: &'a PullResult,
    /// The files that an earlier uninstall has left in its place. They are replaced, and the history keeps them.
    leftovers: Listing,
}

impl<'a> NewMirror<'a> {
    /// The release's files with the runtime's values in them, so that layout and whatever an export
    /// leaves out are the bundle's.
    pub(super) fn of(
        holder: &'a Connection<'a>,
        agent: &NewAgent,
        base: Option<&Snapshot>,
        pull: &'a PullResult,
    ) -> Result<Self> {
        let mut mirror = Mirror::read(holder, &agent.record)?;
        let (root, release) = match base {
            Some(base) => (Some(&base.root), &base.listing),
            None => (agent.target.root.as_ref(), &agent.target.listing),
        };
        if let Some(root) = root {
            mirror.trees.add(root, release);
        }
        let leftovers = std::mem::replace(&mut mirror.files, release.clone());
        let mut mirror = mirror.starting_from(release);
        mirror.accept(pull)?;
        let merged = mirror.reconcile(pull, PullTime::AnyOther)?;
        let copy = mirror.trees.copy(&merged.files)?;
        Ok(NewMirror {
            copy,
            mirror,
            merged,
            pull,
            leftovers,
        })
    }

    /// Stores both sides of the first sync point, and adds the mirror's writes to `merge`.
    pub(super) fn store(&self, merge: &mut TreeMerge) -> Result<SyncPoint> {
        let (trees, files) = (&self.mirror.trees, &self.merged.files);
        trees.store(&[files, &self.merged.synced_files, self.pull.listing()])?;
        merge.follow_with(trees.writes(&self.leftovers, files)?);
        Ok(self.merged.sync_point(self.pull))
    }
}
