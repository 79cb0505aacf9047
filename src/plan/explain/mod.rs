//! Looks for other causes of a difference between live and installed, before it counts as an edit.
//!
//! Where the records show what happened, installed moves to what is really there, and the merge does the rest. Where
//! a person may have made the difference, live keeps it and a conflict asks once.

mod arrival;
mod doubts;
pub mod habits;
mod memo;
mod releases;
mod untracked;
mod writers;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use arrival::Arrival;
pub(super) use arrival::overlaps;
pub use releases::closest_text;

use super::{Comparison, InstalledFiles, NoteReview, RestoreScope, conflicts};
use crate::catalog::registry::installers;
use crate::catalog::{Session, Target};
use crate::error::Result;
use crate::merge::{Address, Change, Class, MergeOptions, Reason, TreeMerge};
use crate::store::project::{LockedRelease, portable_address};
use crate::store::{Record, UntrackedBase};
use crate::tree::{BundlePath, Digest, FileState};
use crate::wording::{PROGRAM, listed};

/// What was found to be no edit.
#[derive(Default)]
pub struct Explanation {
    /// A sentence for each cause.
    pub findings: Vec<String>,
    pub warnings: Vec<String>,
    /// Another release that installed has taken files from.
    pub passed: Option<Target>,
    /// Whether a project's lock does not say what the files are, so that other clones would get something else.
    pub is_lock_behind: bool,
    /// The absent files that a shallow clone takes for deleted, though they may never have been committed.
    pub guessed_deletions: BTreeSet<Address>,
}

/// A comparison whose installed side is being brought to what live was really made from.
pub struct Explainer<'a> {
    session: &'a Session<'a>,
    comparison: Comparison,
    /// How installed has moved so far, and the content that the ledger lacks for that.
    moved: TreeMerge,
    /// The merge of the comparison as it is now, if that has been made.
    merge: Option<TreeMerge>,
    explanation: Explanation,
}

impl<'a> Explainer<'a> {
    /// Takes note of what is certain: the files that git did not bring.
    pub fn new(session: &'a Session<'a>, comparison: Comparison) -> Result<Self> {
        let mut explainer = Explainer {
            session,
            comparison,
            moved: TreeMerge::default(),
            merge: None,
            explanation: Explanation::default(),
        };
        let stale = untracked::last_written(session, &explainer.comparison)?;
        if !stale.is_empty() {
            let paths = listed(&Vec::from_iter(stale.keys()));
            explainer.find(format!(
                "git does not carry these, so they are as this clone last wrote them: {paths}"
            ));
            explainer.move_installed(stale, HashMap::new())?;
        }
        Ok(explainer)
    }

    /// Whether anything has been found to be no edit.
    pub fn has_findings(&self) -> bool {
        !self.explanation.findings.is_empty()
    }

    /// Looks for other releases and for git's markers in whatever would count as an edit.
    pub fn examine_edits(&mut self) -> Result<()> {
        let merge = self.take_merge()?;
        let (installed, live) = (self.comparison.installed(), &self.comparison.live.files);
        let is_written_to = || {
            live.files()
                .iter()
                .any(|(path, state)| installed.get(path) != Some(*state))
        };
        // Where live is the target already, nothing is listed or written, and only installed moves.
        let has_news = !merge.writes.is_empty() || !merge.recorded.is_empty();
        let has_edits = merge.changes.iter().any(involves_edit) || (has_news && is_written_to());
        self.merge = Some(merge);
        if !has_edits || self.is_known_for_only_edits() {
            return Ok(());
        }

        let findings = self.explanation.findings.len();
        let mut older = self.follow_closest_release()?;
        if older.is_empty() {
            older = self.earlier_release()?;
        }
        self.follow_habits()?;
        self.doubt_older(&older)?;
        self.doubt_markers()?;
        if let Some(merge) = &self.merge
            && self.explanation.findings.len() == findings
            && self.explanation.warnings.is_empty()
            && !merge.changes.iter().any(|it| it.reason.doubts_edit())
        {
            self.remember_only_edits(merge);
        }
        Ok(())
    }

    /// Puts the overrides that have vanished back into live, as the merge will see it.
    pub fn review_notes(
        &mut self,
        before_move: Option<&Record>,
        scope: RestoreScope,
    ) -> Result<NoteReview> {
        let review = NoteReview::of(self.session, &mut self.comparison, before_move, scope)?;
        self.merge.take_if(|_| !review.restored.is_empty());
        Ok(review)
    }

    /// Merges, after taking note of the open conflicts that the operator has closed by hand.
    pub fn finish(mut self) -> Result<(Comparison, TreeMerge, Explanation)> {
        let Comparison {
            record,
            target,
            restoration,
            ..
        } = &self.comparison;
        // An installer that overwrote a field has not settled its conflict.
        if !record.reconciled.conflicts.is_empty()
            && target.id != record.reconciled.release
            && restoration.writes.is_empty()
        {
            let with_release = Comparison::with_release(self.session, record)?;
            let mut closed = conflicts::closed_by_hand(&self.session.store.ledger, &with_release)?;
            closed
                .recorded
                .retain(|path, _| !self.moved.recorded.contains_key(path));
            self.move_installed(closed.recorded, closed.new_blobs)?;
        }
        let mut merge = self.take_merge()?;
        merge.recorded = self
            .moved
            .recorded
            .into_iter()
            .chain(merge.recorded)
            .collect();
        merge.new_blobs.extend(self.moved.new_blobs);
        Ok((self.comparison, merge, self.explanation))
    }

    /// Compares live with installed alone, as that has moved. Also returns the release that it has moved to.
    pub fn without_target(self, options: MergeOptions) -> Result<(Comparison, Option<Target>)> {
        let Comparison { record, target, .. } = &self.comparison;
        let listing = self.comparison.installed();
        let installed = self.comparison.installed.in_ledger(target);
        let same = Target::stored(record, listing.clone(), listing.id());
        let comparison = Comparison::observe(self.session, record, installed, same, options)?;
        Ok((comparison, self.explanation.passed))
    }

    fn take_merge(&mut self) -> Result<TreeMerge> {
        match self.merge.take() {
            Some(merge) => Ok(merge),
            None => self.comparison.merge(&self.session.store.ledger),
        }
    }

    fn find(&mut self, finding: String) {
        tracing::debug!(agent = %self.comparison.record.slug, "{finding}");
        self.explanation.findings.push(finding);
    }

    fn move_installed(
        &mut self,
        states: BTreeMap<BundlePath, Option<FileState>>,
        blobs: HashMap<Digest, Vec<u8>>,
    ) -> Result<()> {
        if states.is_empty() {
            return Ok(());
        }
        self.merge = None;
        let listing = self.comparison.installed().with(&states);
        self.moved.recorded.extend(states);
        self.moved.new_blobs.extend(blobs);
        let installed = InstalledFiles::Stored(listing, self.moved.new_blobs.clone());
        self.comparison.start_from(self.session, installed)
    }

    fn doubt(&mut self, addresses: Vec<Address>, reason: Reason, cause: &str) {
        if addresses.is_empty() {
            return;
        }
        self.find(format!("{cause}: {}", listed(&addresses)));
        let held = addresses.into_iter().map(|address| (address, reason));
        self.comparison.options.held.extend(held);
        self.merge = None;
    }
}

impl Explanation {
    /// Brings a record's notes on who made what up to date, for when `merge` has been written.
    pub fn note(
        &mut self,
        session: &Session<'_>,
        comparison: &Comparison,
        merge: &TreeMerge,
        after: &mut Record,
    ) {
        let edits = merge.changes.iter().filter(|change| involves_edit(change));
        let is_edit = |address: &Address| overlaps(address, edits.clone().map(|it| &it.address));
        let is_own_file = |address: &Address| {
            address.is_file()
                && !comparison.target.listing.has(&address.file)
                && comparison.root.join(&address.file).exists()
        };
        after
            .reconciled
            .confirmed
            .retain(|it| is_edit(it) || is_own_file(it));
        after.local.set_fields.retain(is_edit);
        let deleted = edits
            .clone()
            .map(|change| &change.address)
            .filter(|address| {
                address.is_file()
                    && comparison.live.files.get(&address.file).is_none()
                    && !after.reconciled.confirmed.contains(address)
            });
        let unknown =
            untracked::unknown_to_git(session, comparison, BTreeSet::from_iter(deleted.cloned()));
        if !unknown.never_committed.is_empty() {
            let paths = listed(&Vec::from_iter(&unknown.never_committed));
            self.warnings.push(format!("git has never had {paths}, so only the lock can tell other clones that you deleted it; commit the lock after `{PROGRAM} upgrade`"));
        }
        self.guessed_deletions = unknown.guessed;
        let is_other_release = !self.findings.is_empty()
            && after.reconciled.release != comparison.record.reconciled.release;
        self.is_lock_behind = session.store.homes.project().is_some()
            && (is_other_release || !unknown.never_committed.is_empty());
        after
            .reconciled
            .confirmed
            .extend(unknown.never_committed.into_iter().chain(unknown.others));
        self.note_locally(session, comparison, merge, after);
    }

    /// The part of [`Self::note`] that no lock shares.
    pub fn note_locally(
        &self,
        session: &Session<'_>,
        comparison: &Comparison,
        merge: &TreeMerge,
        after: &mut Record,
    ) {
        let local = &mut after.local;
        local.untracked_base = UntrackedBase::Current;
        if after.placement.installer.is_some() && !merge.writes.is_empty() {
            local.installer_mark = Some(installers::mark(&comparison.place()));
        }
        if after.reconciled.installed == after.reconciled.release {
            local.passed_releases.clear();
        } else if let Some((release, root)) =
            self.passed.as_ref().zip(session.store.homes.project())
        {
            let source = portable_address(root, &release.provenance.source.to_string());
            local
                .passed_releases
                .extend(source.map(|source| LockedRelease {
                    source,
                    revision: release.provenance.origin.revision.clone(),
                    digest: release.id,
                }));
        }
    }
}

/// Whether a change rests on live's differing from installed.
pub(super) fn involves_edit(change: &Change) -> bool {
    change.class != Class::CleanApply || change.reason == Reason::Merged
}
