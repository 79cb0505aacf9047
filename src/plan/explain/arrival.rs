//! Measures how much of another release is in live.

use std::path::PathBuf;

use super::untracked::git_of;
use crate::catalog::{Session, Target};
use crate::error::Result;
use crate::merge::{
    Address, Change, Class, ContentLoader, MergeOptions, Reason, TreeMerge, merge_trees,
};
use crate::plan::Comparison;
use crate::store::Record;
use crate::store::project::LOCK_FILE;
use crate::tree::{FileState, ObservedLive, Side};

/// A release that is only partly in live counts if at least this many of its changes are there.
const FEWEST_PRESENT: usize = 3;

/// How live stands to the changes that lead from installed to another release.
pub struct Arrival {
    /// Installed and live, with that release as the target.
    pub comparison: Comparison,
    pub merge: TreeMerge,
    /// The changes that live has, and that no person is known to have made.
    pub present: Vec<Address>,
    /// The changes that live lacks: it still has what is installed.
    pub lacking: Vec<Address>,
    /// Whether any change that is present does more than remove something.
    pub has_new_text: bool,
}

impl Arrival {
    pub fn of(session: &Session<'_>, from: &Comparison, release: Target) -> Result<Arrival> {
        Arrival::at(
            session,
            from,
            from.record.root(&session.store.homes),
            release,
        )
    }

    /// Like [`Arrival::of`], with the files at `root` for live.
    fn at(
        session: &Session<'_>,
        from: &Comparison,
        root: PathBuf,
        release: Target,
    ) -> Result<Arrival> {
        let ledger = &session.store.ledger;
        let options = MergeOptions {
            held: Default::default(),
            conservative: false,
            explain_files: false,
            ..from.options.clone()
        };
        let comparison = Comparison::observe_at(
            session,
            &from.record,
            root,
            from.installed.in_ledger(&from.target),
            release,
            options,
        )?;
        let merge = comparison.merge(ledger)?;
        let addresses = |changes: &[Change], test: &dyn Fn(&Change) -> bool| {
            Vec::from_iter(
                changes
                    .iter()
                    .filter(|it| test(it))
                    .map(|it| it.address.clone()),
            )
        };
        let is_written = |it: &Change| {
            it.class == Class::CleanApply && merge.writes.contains_key(it.address.file.as_str())
        };
        let lacking = addresses(&merge.changes, &is_written);
        let clashing = addresses(&merge.changes, &Change::is_conflict);

        let (installed, target) = (comparison.installed(), &comparison.target.listing);
        let untouched = ObservedLive {
            files: installed.clone(),
            ..ObservedLive::default()
        };
        let contents = comparison.contents(ledger);
        let all = merge_trees(
            installed,
            &untouched,
            target,
            &UneditedLive(&contents),
            &comparison.options,
        )?;
        let is_present = |change: &Change| {
            let path = change.address.file.as_str();
            comparison.live.files.get(path) != installed.get(path)
                && !overlaps(&change.address, lacking.iter().chain(&clashing))
                && !is_chosen(&comparison.record, &change.address)
        };
        let present = addresses(&all.changes, &is_present);
        let has_new_text = all
            .changes
            .iter()
            .any(|it| it.reason != Reason::Removed && is_present(it));
        drop(contents);
        Ok(Arrival {
            comparison,
            merge,
            present,
            lacking,
            has_new_text,
        })
    }

    /// Whether the release is there whole, with or without edits. A file that only installed has may stay behind, as
    /// after `git restore`.
    pub fn is_whole(&self) -> bool {
        let release = &self.comparison.target.listing;
        let is_left_behind =
            |address: &Address| address.is_file() && release.get(&address.file).is_none();
        !self.present.is_empty() && self.lacking.iter().all(is_left_behind)
    }

    /// Whether a project had all that is present before the release was made, at `time`. Its author has then taken the
    /// team's edits.
    pub(super) fn was_committed_before(
        &self,
        session: &Session<'_>,
        from: &Comparison,
        time: i64,
    ) -> Result<bool> {
        let Some((git, folder)) = git_of(session, from) else {
            return Ok(false);
        };
        // Times cannot order the commits of one second, but what came with the lock is no later than the lock.
        let with_lock = git
            .commit_that_brought(LOCK_FILE, &from.record.reconciled.release.to_string())
            .filter(|_| git.has_whole_history())
            .and_then(|commit| git.commit_by(commit.as_str(), time));
        let commits = git.commit_by("HEAD", time - 1).into_iter().chain(with_lock);
        for mut root in commits.filter_map(|commit| git.folder_at(&commit, &folder)) {
            if root.is_file() {
                root.pop();
            }
            let release = &self.comparison.target;
            let release = Target {
                root: release.root.clone(),
                ..Target::stored(&from.record, release.listing.clone(), release.id)
            };
            let then = Arrival::at(session, from, root, release)?;
            if self.present.iter().all(|it| then.present.contains(it)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether so much of the release is there that it was not typed in.
    pub fn is_mostly_there(&self) -> bool {
        self.is_whole() || self.present.len() >= FEWEST_PRESENT.max(2 * self.lacking.len() + 1)
    }
}

/// Whether a person is known to have chosen live's value at an address.
pub(super) fn is_chosen(record: &Record, address: &Address) -> bool {
    let chosen = record.reconciled.confirmed.iter();
    overlaps(address, chosen.chain(&record.local.set_fields))
}

/// Whether an address is one of `others`, inside one, or around one.
pub fn overlaps<'a>(address: &Address, others: impl IntoIterator<Item = &'a Address>) -> bool {
    let mut others = others.into_iter();
    others.any(|other| other.covers(address) || address.covers(other))
}

/// Reads live as if it were just what is installed.
struct UneditedLive<'a>(&'a dyn ContentLoader);

impl ContentLoader for UneditedLive<'_> {
    fn load(&self, side: Side, path: &str, state: &FileState) -> Result<Vec<u8>> {
        let side = if side == Side::Live {
            Side::Installed
        } else {
            side
        };
        self.0.load(side, path, state)
    }
}
