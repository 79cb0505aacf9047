//! Gives conflicts the suggestions that a model has made for them, for as long as neither side changes.

use super::comparison::Comparison;
use crate::document::DataValue;
use crate::merge::Change;
use crate::store::StoredSuggestion;
use crate::tree::Digest;

impl Comparison {
    /// A digest of the two sides of a conflict: live's value, and the target's file.
    pub fn state_of_conflict(&self, change: &Change) -> Digest {
        let target = self.target.listing.get(&change.address.file);
        let digests = [change.live_mark, target.map(|state| state.digest)];
        Digest::of(
            digests
                .map(|it| it.map(|it| it.to_string()).unwrap_or_default())
                .join(" "),
        )
    }

    /// A model's suggestion for a conflict, if it was made for the conflict as it stands.
    pub fn suggestion_for(&self, change: &Change) -> Option<&StoredSuggestion> {
        let mut stored = self.record.local.suggestions.iter();
        stored.find(|it| {
            change.is_conflict()
                && it.address == change.address
                && it.about == self.state_of_conflict(change)
        })
    }

    pub(super) fn with_suggestion(&self, change: &Change) -> Change {
        let mut change = change.clone();
        if let Some(stored) = self.suggestion_for(&change) {
            change.suggestion = Some(Box::new(DataValue::from_argument(&stored.json)));
            change.suggested_by = Some(stored.author.clone());
        }
        change
    }
}
