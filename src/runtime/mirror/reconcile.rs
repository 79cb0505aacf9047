//! Works out, from a pull, what was edited in the runtime and what of a push has arrived there.
//!
//! It compares the mirror with the mirror at the last [`SyncPoint`], and a pull with the pull at that
//! point. Nothing here writes.

use std::collections::BTreeMap;

use super::arrival::{PushedList, holds, reshaped_lists};
use super::sides::Mirror;
use super::trees::{MergedTree, only_at, with_rules};
use crate::document::DataValue;
use crate::error::Result;
use crate::merge::policy::Handling;
use crate::merge::{Address, Change, Class, MergeOptions, Reason, edit};
use crate::store::SyncPoint;
use crate::tree::{BundlePath, Listing, Sides};

/// When a pull was made, which says what a difference in it means.
#[derive(Clone, Copy, PartialEq)]
pub enum PullTime {
    /// Right after a push that succeeded. What was pushed and is not shown has not arrived.
    AfterPush,
    /// Right after a push that failed. It may have broken anything, so no difference is an edit.
    AfterFailedPush,
    /// The first pull since a push that a crash or an outage left unchecked. The operator has had
    /// time to edit, too.
    AfterOpenPush,
    /// Whatever differs from the last pull is an edit of the operator's.
    AnyOther,
}

impl PullTime {
    fn is_right_after_push(self) -> bool {
        matches!(self, PullTime::AfterPush | PullTime::AfterFailedPush)
    }
}

/// What a pull means for a mirror.
pub struct PullMerge {
    /// What our directory should hold: its files, with the edits made in the runtime.
    pub files: Listing,
    /// The mirror's side of the new sync point. It lacks what has still to be pushed.
    pub synced_files: Listing,
    /// The fields that were edited in the runtime while a change of ours was on its way to them.
    pub clashes: Vec<Address>,
    /// The changes of ours that the pull does not show.
    pub missing: Vec<Address>,
    /// The other fields that changed around a push. The push may have done that, or the operator.
    pub overtaken: Vec<Address>,
}

/// What changed in the runtime around a push, apart from what was pushed.
#[derive(Default)]
struct SideEffects {
    /// What the push has broken, and the next one must store again.
    damage: Vec<Address>,
    /// What an export adds and each push renews, such as a row's revision.
    noise: Vec<Address>,
    overtaken: Vec<Address>,
}

impl Mirror<'_> {
    /// Classifies a pull that follows no push of this run.
    pub fn pull_time(&self) -> PullTime {
        if self.is_push_open {
            PullTime::AfterOpenPush
        } else {
            PullTime::AnyOther
        }
    }

    /// What an accepted pull means.
    pub fn reconcile(&self, pulled: &Listing, pull_time: PullTime) -> Result<PullMerge> {
        let (pending, mut missing) = self.pending_and_missing(pulled)?;
        let effects = self.side_effects(pulled, &pending, pull_time)?;

        // How the export spells what we pushed is no edit.
        let mut not_edited = pending.clone();
        if !pull_time.is_right_after_push() {
            not_edited.retain(|address| !overlaps_any(address, &missing));
        }
        not_edited.extend(effects.noise);
        not_edited.extend_from_slice(&effects.damage);
        let options = with_rules(&self.reported, Handling::Ignore, &not_edited);
        let (files, mut clashes) = self.with_edits(&self.files, pulled, &options)?;
        clashes.retain(|address| overlaps_any(address, &pending));
        missing.retain(|address| !overlaps_any(address, &clashes));
        missing.extend(effects.damage);

        let synced_files = match pull_time {
            PullTime::AfterPush => self.without(&files, &missing, pulled)?,
            PullTime::AfterFailedPush | PullTime::AfterOpenPush => {
                self.without_unreported(&self.without(&files, &missing, pulled)?)?
            }
            PullTime::AnyOther if self.is_delivered() => files.clone(),
            PullTime::AnyOther => {
                let (edited, _) = self.with_edits(&self.synced_files, pulled, &options)?;
                self.without_added_files(&edited)
            }
        };
        Ok(PullMerge {
            files,
            synced_files,
            clashes,
            missing,
            overtaken: effects.overtaken,
        })
    }

    /// Our changes since the sync point, and those of them that a pull does not show.
    fn pending_and_missing(&self, pulled: &Listing) -> Result<(Vec<Address>, Vec<Address>)> {
        if self.is_delivered() {
            return Ok(Default::default());
        }
        let mut pending = substantial(&self.pending()?);
        let mut missing = self.missing_from(pulled)?;
        for list in reshaped_lists(&pending) {
            let is_doubted = overlaps_any(&list, &missing);
            pending.retain(|address| !list.covers(address));
            missing.retain(|address| !list.covers(address));
            if is_doubted && !self.has_arrived(&list, pulled)? {
                missing.push(list.clone());
            }
            pending.push(list);
        }
        Ok((pending, missing))
    }

    fn side_effects(
        &self,
        pulled: &Listing,
        pending: &[Address],
        pull_time: PullTime,
    ) -> Result<SideEffects> {
        let mut effects = SideEffects::default();
        if pull_time == PullTime::AnyOther {
            return Ok(effects);
        }
        let listings = Sides {
            installed: &self.synced_pull,
            live: &self.files,
            target: pulled,
        };
        let options = with_rules(&self.reported, Handling::Ignore, pending);
        for change in self.trees.merge(listings, &options)?.changes {
            let is_runtimes = matches!(change.class, Class::CleanApply | Class::Conflict);
            if !is_runtimes || !is_substantial(&change) {
                continue;
            }
            let file = &change.address.file;
            let is_in_mirror = if change.address.is_file() {
                self.files.get(file).is_some()
            } else {
                change.live.is_some()
            };
            let is_file_lost = pulled.get(file).is_none_or(|state| state.size == 0);
            if !is_in_mirror {
                // What is new in the runtime replaces nothing, and is taken as an edit.
                if change.is_conflict() && pull_time.is_right_after_push() {
                    effects.noise.push(change.address);
                }
            } else if is_file_lost || pull_time == PullTime::AfterFailedPush {
                effects.damage.push(change.address);
            } else {
                effects.overtaken.push(change.address);
            }
        }
        Ok(effects)
    }

    /// `synced` without our changes that no pull can show. Only a push that succeeds delivers those.
    fn without_unreported(&self, synced: &Listing) -> Result<Listing> {
        let reported = self.differences(&self.synced_files, &self.files)?;
        let mut unreported = substantial(&self.pending()?);
        unreported.retain(|address| !overlaps_any(address, &reported));
        self.without(synced, &unreported, &self.synced_files)
    }

    /// `files` with the runtime's edits merged in, and the conflicts, which the runtime wins.
    fn with_edits(
        &self,
        files: &Listing,
        pulled: &Listing,
        options: &MergeOptions,
    ) -> Result<(Listing, Vec<Address>)> {
        let listings = Sides {
            installed: &self.synced_pull,
            live: files,
            target: pulled,
        };
        let merged = self.trees.merge(listings, options)?;
        let conflicts = merged.conflicts();
        if conflicts.is_empty() {
            return Ok((merged.listing, conflicts));
        }
        let forced = self.trees.merge(
            listings,
            &with_rules(options, Handling::TakeTarget, &conflicts),
        )?;
        // Where even that cannot be written, the runtime's file is taken whole.
        let mut whole = BTreeMap::new();
        for Address { file, .. } in forced.conflicts() {
            whole.insert(BundlePath::existing(file.as_str())?, pulled.get(&file));
        }
        Ok((forced.listing.with(&whole), conflicts))
    }

    /// The changes since the sync point that a pull does not show.
    fn missing_from(&self, pulled: &Listing) -> Result<Vec<Address>> {
        let listings = Sides {
            installed: &self.synced_files,
            live: pulled,
            target: &self.files,
        };
        let MergedTree { listing, changes } = self.trees.merge(listings, &self.reported)?;
        let is_missing = |change: &&Change| match change.class {
            Class::Conflict => !holds(change.live.as_ref(), change.target.as_ref()),
            Class::CleanApply => {
                let file = &change.address.file;
                is_substantial(change) && listing.get(file) != pulled.get(file)
            }
            _ => false,
        };
        Ok(addresses(changes.iter().filter(is_missing)))
    }

    /// Whether a pull shows one of our lists as it is.
    fn has_arrived(&self, list: &Address, pulled: &Listing) -> Result<bool> {
        let values = PushedList {
            earlier: self.value_in(&self.synced_files, list)?,
            pushed: self.value_in(&self.files, list)?,
            pulled: self.value_in(pulled, list)?,
        };
        Ok(values.has_arrived(list, &self.reported.policy.for_file(&list.file)))
    }

    /// The value at an address; null if there is none.
    fn value_in(&self, files: &Listing, address: &Address) -> Result<DataValue> {
        let Some(state) = files.get(&address.file) else {
            return Ok(DataValue::Null);
        };
        let bytes = self.trees.content(&state)?;
        Ok(edit::get(address, &bytes, &self.options).unwrap_or(DataValue::Null))
    }

    /// `files`, but with the runtime's values where ours have not arrived.
    fn without(&self, files: &Listing, missing: &[Address], pulled: &Listing) -> Result<Listing> {
        if missing.is_empty() {
            return Ok(files.clone());
        }
        let listings = Sides {
            installed: files,
            live: files,
            target: pulled,
        };
        let options = only_at(&self.options, missing);
        let reverted = self.trees.merge(listings, &options)?.listing;
        // If a field cannot be singled out, its whole file stays to be pushed.
        let mut whole = BTreeMap::new();
        for Address { file, .. } in missing {
            if reverted.get(file) == files.get(file) {
                whole.insert(
                    BundlePath::existing(file.as_str())?,
                    self.synced_files.get(file),
                );
            }
        }
        Ok(reverted.with(&whole))
    }

    /// A file that we added is pushed whole until a pull after a push has shown it.
    fn without_added_files(&self, synced: &Listing) -> Listing {
        let added = self
            .files
            .filtered(|path, _| self.synced_files.get(path).is_none());
        let removals = added.files().iter().map(|(path, _)| (path.clone(), None));
        synced.with(&removals.collect())
    }

    /// Installed, taken back to the sync point at the clashes, so that the next merge finds each a
    /// conflict. Also gives the clashes whose lost value was not the bundle's, but the operator's own.
    pub fn reopen(
        &self,
        installed: &Listing,
        clashes: &[Address],
    ) -> Result<(Listing, Vec<Address>)> {
        let listings = Sides {
            installed: &self.files,
            live: installed,
            target: &self.synced_files,
        };
        let merged = self
            .trees
            .merge(listings, &only_at(&self.options, clashes))?;
        let is_clean = |change: &&Change| change.class == Class::CleanApply;
        let from_bundle = addresses(merged.changes.iter().filter(is_clean));
        let mut own = clashes.to_vec();
        own.retain(|address| !overlaps_any(address, &from_bundle));
        Ok((merged.listing, own))
    }

    /// Whether `reconciled` would change the mirror or the stored sync point.
    pub fn is_new(&self, reconciled: &PullMerge) -> bool {
        self.is_push_open
            || reconciled.files != self.files
            || reconciled.synced_files != self.synced_files
    }

    /// The fields at which a pull differs from a release, apart from what it does not carry.
    pub fn differences(&self, release: &Listing, pulled: &Listing) -> Result<Vec<Address>> {
        let changes = self.trees.changes(release, pulled, &self.reported)?;
        Ok(substantial(&changes))
    }
}

impl PullMerge {
    /// The sync point that this leads to, once both listings are stored.
    pub fn sync_point(&self, pulled: &Listing) -> SyncPoint {
        SyncPoint {
            mirrored: self.synced_files.id(),
            pulled: pulled.id(),
            is_push_open: false,
        }
    }
}

/// Few runtimes keep comments, layout or the executable bit.
fn is_substantial(change: &Change) -> bool {
    !matches!(
        change.reason,
        Reason::Layout | Reason::Mode | Reason::Derived
    )
}

fn substantial(changes: &[Change]) -> Vec<Address> {
    addresses(changes.iter().filter(|change| is_substantial(change)))
}

fn addresses<'c>(changes: impl Iterator<Item = &'c Change>) -> Vec<Address> {
    changes.map(|change| change.address.clone()).collect()
}

fn overlaps_any(address: &Address, others: &[Address]) -> bool {
    others
        .iter()
        .any(|other| other.covers(address) || address.covers(other))
}
