//! Merges a large YAML file by its differing parts alone, to save time. See [`super::folding`].

use tracing::debug;

use super::folding::FoldedTexts;
use super::inputs::FileMerger;
use super::{FileMerge, MergedContent, merge_bytes};
use crate::document::FileFormat;
use crate::error::Result;
use crate::tree::{Side, Sides};

impl FileMerger<'_> {
    fn may_fold(&self) -> bool {
        FileFormat::of(self.path()) == Some(FileFormat::Yaml)
            && self
                .states
                .into_array()
                .iter()
                .all(|it| it.is_some_and(|state| !state.is_link()))
            && self.contents().live != self.contents().target
            && self.place.where_it_differs().is_none()
            && !self.rules.handling(self.address()).is_silent()
    }

    /// The folded merge, or `None` unless it proves to give what the merge of the whole file would.
    pub(super) fn merge_folded(&self) -> Result<Option<FileMerge>> {
        if !self.may_fold() {
            return Ok(None);
        }
        let whole = Sides::from_fn(|side| self.bytes(side)).transpose()?;
        let whole = whole.map(Option::unwrap_or_default);
        let Some(folded) = FoldedTexts::of(whole) else {
            return Ok(None);
        };
        let texts = folded.texts.as_ref().map(Vec::as_slice);
        debug!(file = self.path(), "trying with the shared runs folded");
        let Ok(small) = merge_bytes(self.path(), texts, self.options) else {
            return Ok(None);
        };
        let mut changes = small.changes.iter();
        let is_clear =
            changes.all(|change| !change.address.is_file() && FoldedTexts::is_clear_of(change));
        if !is_clear || small.warning.is_some() {
            return Ok(None);
        }
        let (Some(live), Some(installed)) =
            (folded.unfold(&small.live), folded.unfold(&small.installed))
        else {
            return Ok(None);
        };
        if !folded.unfolds_soundly(&small.live, self.options.limits.nesting) {
            return Ok(None);
        }
        let live = content_of(live, whole, [Side::Live, Side::Target]);
        let installed = content_of(installed, whole, [Side::Target, Side::Installed]);
        Ok(Some(FileMerge {
            changes: small.changes,
            withheld: small.withheld,
            deletions: small.deletions,
            ..FileMerge::of(live, installed)
        }))
    }
}

/// The first of the `likely` sides that has these bytes, or else the bytes.
fn content_of(bytes: Vec<u8>, sides: Sides<&[u8]>, likely: [Side; 2]) -> MergedContent {
    match likely.into_iter().find(|side| sides[*side] == bytes) {
        Some(side) => MergedContent::Of(side),
        None => MergedContent::New(bytes),
    }
}
