//! Finds the differences that may or may not be a person's, and makes conflicts of them.

use super::arrival::{is_chosen, overlaps};
use super::{Explainer, involves_edit};
use crate::document::DecodedText;
use crate::error::Result;
use crate::merge::text::conflict_markers;
use crate::merge::{Address, ContentLoader, Reason};
use crate::tree::{Listing, Side};

impl Explainer<'_> {
    /// Turns the edits at these addresses into questions.
    pub(super) fn doubt_older(&mut self, older: &[Address]) -> Result<()> {
        let merge = self.take_merge()?;
        let doubted = merge.changes.iter().filter(|change| {
            let is_value = !matches!(
                change.reason,
                Reason::Layout | Reason::Mode | Reason::Reordered | Reason::Protected
            );
            involves_edit(change)
                && !change.is_conflict()
                && is_value
                && overlaps(&change.address, older)
                && !is_chosen(&self.comparison.record, &change.address)
        });
        let doubted = Vec::from_iter(doubted.map(|change| change.address.clone()));
        self.merge = Some(merge);
        self.doubt(
            doubted,
            Reason::OlderRelease,
            "an older release is back, by no command of ours",
        );
        Ok(())
    }

    /// Turns each file with conflict markers that no release has into a question.
    pub(super) fn doubt_markers(&mut self) -> Result<()> {
        let comparison = &self.comparison;
        let contents = comparison.contents(&self.session.store.ledger);
        let count = |side, listing: &Listing, path: &str| -> Result<usize> {
            let state = listing.get(path);
            let Some(state) = state.filter(|it| it.size <= comparison.options.limits.parsed_bytes)
            else {
                return Ok(0);
            };
            let bytes = contents.load(side, path, &state)?;
            Ok(DecodedText::decode(&bytes).map_or(0, |text| conflict_markers(&text.body).len()))
        };
        let (installed, target) = (comparison.installed(), &comparison.target.listing);
        let mut marked = Vec::new();
        for (path, state) in comparison.live.files.files() {
            let address = Address::of_file(path);
            if ![installed, target]
                .iter()
                .any(|it| it.get(path) == Some(*state))
                && !comparison.options.policy.of_whole_file(path).is_silent()
                && !comparison.record.reconciled.confirmed.contains(&address)
                && let in_live @ 1.. = count(Side::Live, &comparison.live.files, path)?
                && in_live
                    > count(Side::Installed, installed, path)?.max(count(
                        Side::Target,
                        target,
                        path,
                    )?)
            {
                marked.push(address);
            }
        }
        drop(contents);
        self.doubt(marked, Reason::Markers, "git has left conflict markers");
        Ok(())
    }
}
