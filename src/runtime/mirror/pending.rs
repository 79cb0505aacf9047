//! Our changes since the sync point, and what a pull shows of them.

use super::arrival::{
    ListArrival, PushedList, holds, is_empty_default, is_spelling, reshaped_lists,
};
use super::reconcile::{addresses, is_substantial, overlaps_any, substantial};
use super::trees::MergedTree;
use super::{Mirror, PullResult, PullTime};
use crate::document::DataValue;
use crate::error::Result;
use crate::merge::{Address, Change, Class, edit};
use crate::tree::{Listing, Sides};

/// The addresses of our changes, sorted by what one pull shows.
#[derive(Default)]
pub(super) struct PendingChanges {
    pub all: Vec<Address>,
    pub missing: Vec<Address>,
    /// The lists that the pull shows just as they are here.
    arrived_lists: Vec<Address>,
}

impl Mirror<'_> {
    pub(super) fn pending_changes(&self, pulled: &Listing) -> Result<PendingChanges> {
        if self.is_delivered() {
            return Ok(PendingChanges::default());
        }
        let mut pending = PendingChanges {
            all: substantial(&self.pending()?),
            missing: self.missing_from(pulled)?,
            arrived_lists: Vec::new(),
        };
        for list in reshaped_lists(&pending.all) {
            let is_doubted = overlaps_any(&list, &pending.missing);
            pending.all.retain(|address| !list.covers(address));
            pending.missing.retain(|address| !list.covers(address));
            let values = PushedList {
                earlier: self.value_in(&self.synced_files, &list)?,
                pushed: self.value_in(&self.files, &list)?,
                pulled: self.value_in(pulled, &list)?,
            };
            match values.arrival(&list, &self.reported.policy.for_file(&list.file)) {
                ListArrival::Whole => pending.arrived_lists.push(list.clone()),
                _ if is_doubted => pending.missing.push(list.clone()),
                ListArrival::WithEarlierKeys => pending.arrived_lists.push(list.clone()),
                ListArrival::Otherwise => {}
            }
            pending.all.push(list);
        }
        Ok(pending)
    }

    /// Where a change of ours has arrived, and has been edited since.
    pub(super) fn edits_since_arrival(
        &self,
        pending: &PendingChanges,
        pulled: &Listing,
    ) -> Result<Vec<Address>> {
        if pending.all.is_empty() {
            return Ok(Vec::new());
        }
        let mut differences = self.trees.changes(&self.files, pulled, &self.reported)?;
        differences.retain(|change| {
            let address = &change.address;
            pending.all.iter().any(|ours| ours.covers(address))
                && !overlaps_any(address, &pending.missing)
                && !overlaps_any(address, &pending.arrived_lists)
                && !is_spelling(change)
        });
        Ok(substantial(&differences))
    }

    /// The files of the bundle at which the runtime has another agent's text.
    pub(super) fn displaced(&self, pull: &PullResult) -> Result<Vec<Address>> {
        let mut displaced = pull.notes.displaced.clone();
        if displaced.is_empty() {
            return Ok(displaced);
        }
        let (shipped, differences) = (
            self.shipped()?,
            self.differences(&self.files, pull.listing())?,
        );
        displaced.retain(|it| {
            shipped.get(&it.file).is_some()
                && self.files.get(&it.file).is_some()
                && overlaps_any(it, &differences)
                && !self.is_ignored(it)
        });
        Ok(displaced)
    }

    /// Our changes that no pull can show, and that no push is known to have stored.
    pub(super) fn unconfirmed(
        &self,
        pull: &PullResult,
        pull_time: PullTime,
    ) -> Result<Vec<Address>> {
        let refused = Vec::from_iter(pull.notes.refused.iter().map(|(it, _)| it.clone()));
        let has_succeeded = pull_time == PullTime::AfterPush;
        if pull_time == PullTime::AnyOther || (has_succeeded && refused.is_empty()) {
            return Ok(Vec::new());
        }
        let reported = self.differences(&self.synced_files, &self.files)?;
        let mut unconfirmed = substantial(&self.pending()?);
        unconfirmed.retain(|address| {
            let is_refused = overlaps_any(address, &refused) && !self.is_ignored(address);
            !overlaps_any(address, &reported) && (is_refused || !has_succeeded)
        });
        Ok(unconfirmed)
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
            _ if is_empty_default(change) => false,
            Class::Conflict => !holds(change.live.as_ref(), change.target.as_ref()),
            Class::CleanApply => {
                let file = &change.address.file;
                is_substantial(change) && listing.get(file) != pulled.get(file)
            }
            _ => false,
        };
        Ok(addresses(changes.iter().filter(is_missing)))
    }

    /// The value at an address; null if there is none.
    fn value_in(&self, files: &Listing, address: &Address) -> Result<DataValue> {
        let Some(state) = files.get(&address.file) else {
            return Ok(DataValue::Null);
        };
        let bytes = self.trees.content(&state)?;
        Ok(edit::get(address, &bytes, &self.options).unwrap_or(DataValue::Null))
    }
}
