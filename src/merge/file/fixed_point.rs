//! Repeats the merge of a file on its own result, so that the next upgrade writes nothing and finds the same conflicts.

use tracing::debug;

use super::inputs::FileMerger;
use super::{FileMerge, MergedContent};
use crate::error::Result;
use crate::merge::decide::MergeMode;
use crate::merge::model::{Address, Change, Class, Reason};
use crate::tree::{FileKind, FileState, Side, Sides};

/// The most times that a merge with conflicts is repeated in search of a text that stays as it is.
const MOST_ROUNDS: usize = 4;

impl FileMerge {
    /// The three contents as the next merge will find them.
    fn contents(&self) -> Sides<&MergedContent> {
        Sides {
            installed: &self.installed,
            live: &self.live,
            target: &MergedContent::Of(Side::Target),
        }
    }

    fn conflicts(&self) -> Vec<&Address> {
        let conflicts = self.changes.iter().filter(|change| change.is_conflict());
        let mut addresses: Vec<_> = conflicts.map(|change| &change.address).collect();
        addresses.sort();
        addresses
    }

    /// Takes the conflicts of the next merge in place of its own, and lists what that one applies too.
    fn follow_with(&mut self, next: Vec<Change>) {
        let earlier = Vec::from_iter(self.changes.extract_if(.., |it| it.is_conflict()));
        for mut change in next {
            let is_same = |it: &Change| it.address == change.address && it.class == change.class;
            if change.is_conflict() {
                if let Some(before) = earlier.iter().find(|it| is_same(it)) {
                    change.places = before.places.clone();
                }
                self.changes.push(change);
            } else if change.class == Class::CleanApply && change.reason != Reason::Layout {
                match self.changes.iter_mut().find(|it| is_same(it)) {
                    Some(before) => before.target = change.target,
                    None => self.changes.push(change),
                }
            }
        }
    }

    fn applies(&self, wanted: impl Fn(Reason) -> bool) -> bool {
        let mut changes = self.changes.iter();
        changes.any(|change| change.class == Class::CleanApply && wanted(change.reason))
    }
}

/// Whether a change's address is a section's, and does not count on headings that the merge would add.
fn names_a_live_section(change: &Change) -> bool {
    let is_renumbered = change.live.is_some()
        && change
            .places
            .as_ref()
            .is_some_and(|places| places.live != change.address);
    change.address.section.is_some() && !is_renumbered
}

impl FileMerger<'_> {
    /// Merges the file. Only an upgrade goes on to a fixed point.
    pub fn run(&self) -> Result<FileMerge> {
        if !self.mode.is_upgrade() {
            return self.merge();
        }
        match self.merge_folded()? {
            Some(merged) => Ok(merged),
            None => self.run_to_fixed_point(self.merge()?),
        }
    }

    /// Repeats a merge with conflicts on its own result until that stays the same. A conflict leaves installed a mix of
    /// two releases, in which comments may sit differently and entries that are matched by place or likeness may pair
    /// up differently.
    fn run_to_fixed_point(&self, mut merged: FileMerge) -> Result<FileMerge> {
        if merged.conflicts().is_empty() {
            return Ok(merged);
        }
        let first = merged.changes.clone();
        for round in 1..=MOST_ROUNDS {
            let Some(next) = self.next_merge(&merged)? else {
                return Ok(merged);
            };
            let is_repeated =
                next.conflicts() == merged.conflicts() && !next.applies(|it| it != Reason::Layout);
            // Text that was merged around a clashing passage is recorded as installed, so the next round may differ.
            let goes_on = merged.changes.iter().any(|it| it.passages.is_some())
                && !next
                    .changes
                    .iter()
                    .any(|it| it.reason == Reason::Unverified);
            if !is_repeated && (!goes_on || round == MOST_ROUNDS) {
                break;
            }
            if goes_on {
                merged.follow_with(next.changes);
            }
            let before = self.states_after(&merged);
            if !matches!(next.live, MergedContent::Of(Side::Live)) {
                merged.live = next.live;
            }
            if !matches!(next.installed, MergedContent::Of(Side::Installed)) {
                merged.installed = next.installed;
            }
            let after = self.states_after(&merged);
            // Comments may keep shifting in installed, which is harmless once it is clear that live does not follow.
            if after == before
                || merged.conflicts().is_empty()
                || (round == MOST_ROUNDS && after.live == before.live)
            {
                return Ok(merged);
            }
            if after.live != before.live && !merged.applies(|_| true) {
                let layout = self.change(Class::CleanApply, Reason::Layout)?;
                merged.changes.push(layout);
            }
        }
        debug!(file = self.path(), "a second merge would differ; held back");
        self.held_back(first)
    }

    /// Leaves the file as it is, so that the next merge must find the same `changes`. Conflicts in sections are still
    /// listed one by one, so that settling them does not take a side for the whole file.
    fn held_back(&self, mut changes: Vec<Change>) -> Result<FileMerge> {
        changes.retain(|change| change.class != Class::CleanApply);
        let mut conflicts = changes.iter().filter(|change| change.is_conflict());
        if !conflicts.all(names_a_live_section) {
            return self.conflict(Reason::Unverified, None);
        }
        let address = self.address();
        Ok(FileMerge {
            changes,
            warning: Some(format!(
                "the bundle's other changes to {address} wait until its conflicts are settled"
            )),
            ..FileMerge::of(
                MergedContent::Of(Side::Live),
                MergedContent::Of(Side::Installed),
            )
        })
    }

    /// The three files as the next merge will find them, but for their executable bits.
    fn states_after(&self, merged: &FileMerge) -> Sides<Option<FileState>> {
        merged.contents().map(|content| match content {
            MergedContent::Of(side) => self.states[*side].map(|state| FileState {
                kind: FileKind::Plain,
                ..state
            }),
            MergedContent::New(bytes) => Some(FileState::of(bytes, FileKind::Plain)),
        })
    }

    /// The merge that would follow `merged`, unless that is certain to change nothing.
    fn next_merge(&self, merged: &FileMerge) -> Result<Option<FileMerge>> {
        let states = self.states_after(merged);
        if states.each(|state| state.digest) == self.states.each(|state| state.digest) {
            return Ok(None);
        }
        let paths = Sides::from_fn(|_| self.path());
        let next = FileMerger::new(paths, states, self.options, MergeMode::Upgrade, &|side| {
            Ok(match merged.contents()[side] {
                MergedContent::Of(side) => self.bytes(*side)?.unwrap_or_default().into(),
                MergedContent::New(bytes) => bytes.as_slice().into(),
            })
        })
        .merge()?;
        Ok(Some(next))
    }
}
