//! Merges a file that parses: align and decide its fields, apply any verdicts, and render them as text.

use std::borrow::Cow;

use tracing::debug;

use super::inputs::FileMerger;
use super::strategy::TextSides;
use super::{FileMerge, MergedContent};
use crate::document::{DecodedText, Document, FileFormat, FinalNewline, PlannedEntry, splice};
use crate::error::Result;
use crate::limits;
use crate::merge::decide::{Decision, DeletionUpdate, deletions};
use crate::merge::edit;
use crate::merge::fields::{EditedAnchors, FieldMerger};
use crate::merge::model::{Address, Change, Class, Reason, TargetKind};
use crate::merge::render::{RenderedField, recorded_roles};
use crate::merge::verify::{entries, env_order};
use crate::tree::{Digest, Side, Sides};

type DocumentSides<'d> = Sides<Option<&'d Document<'d>>>;

impl FileMerger<'_> {
    pub(super) fn by_fields(
        &self,
        documents: DocumentSides<'_>,
        texts: TextSides<'_>,
    ) -> Result<FileMerge> {
        let Some(live_document) = documents.live else {
            return self.one_value();
        };
        let paths = || documents.present().map(Document::paths).max().unwrap_or(0);
        if !limits::can_report_on(paths) {
            return self.too_large();
        }
        debug!(file = self.path(), "merging by fields");
        // First, so that its tables are gone before the draft takes up memory.
        let found = self.new_deletions(documents);
        let mut walk = FieldMerger {
            options: self.options,
            rules: &self.rules,
            mode: self.mode,
            syntax: live_document.syntax,
            edited_anchors: EditedAnchors::of(documents),
            changes: Vec::new(),
            withheld: Vec::new(),
            drains_queues: false,
        };
        let mut draft = walk.field(&self.place, documents.each(|document| &document.root));
        let (mut changes, withheld) = (walk.changes, walk.withheld);
        let settled = self.mode.revise(&mut draft.rulings());
        let rendered = draft.render(live_document.syntax);
        drop(draft);

        // What a person asked for is not second-guessed.
        if settled.is_empty() && env_order::uses_one_too_early(documents, &rendered.live) {
            let detail =
                "with both sides' changes, a variable would be used above the line that sets it";
            return self.conflict(Reason::Unverified, Some(detail.to_owned()));
        }
        let is_sound = !settled.is_empty() || entries::is_sound(&rendered.live);
        if !is_sound {
            debug!(file = self.path(), "an entry would be dropped or doubled");
        }
        let live = match self.live_content(documents, texts, &rendered)? {
            Some(live) if is_sound => live,
            _ => match settled.first() {
                Some(address) => return Err(edit::unwritable(address)),
                None => return self.conflict(Reason::Unverified, None),
            },
        };
        let is_written = !matches!(live, MergedContent::Of(Side::Live));
        let is_listed = changes.iter().any(|it| it.class == Class::CleanApply);
        if is_written && !is_listed && settled.is_empty() {
            let reason = if rendered.writes {
                Reason::Derived
            } else {
                Reason::Layout
            };
            changes.push(self.change(Class::CleanApply, reason)?);
        }
        Ok(FileMerge {
            deletions: DeletionUpdate {
                found,
                shipped_again: self.shipped_again(documents, &changes),
            },
            changes,
            withheld,
            settled,
            ..FileMerge::of(live, installed_content(documents, texts, &rendered))
        })
    }

    /// Writes the new live file. Returns `None` if the planned value cannot be written.
    fn live_content(
        &self,
        documents: DocumentSides<'_>,
        texts: TextSides<'_>,
        rendered: &RenderedField<'_>,
    ) -> Result<Option<MergedContent>> {
        if rendered.live.is_just(Side::Target) && !self.is_changed(Side::Live) {
            return Ok(Some(MergedContent::Of(Side::Target)));
        }
        let Some((body, final_newline)) = written(documents, &rendered.live) else {
            return Ok(None);
        };
        let bytes = DecodedText::encode_merged(texts, &body, final_newline);
        if Some(bytes.as_slice()) == self.bytes(Side::Live)? {
            return Ok(Some(MergedContent::Of(Side::Live)));
        }
        Ok(Some(MergedContent::New(bytes)))
    }

    fn notes_deletions(&self) -> bool {
        self.mode.is_upgrade() && self.options.target_kind == TargetKind::Release
    }

    /// Finds what the operator has deleted, and the bundle now drops too.
    fn new_deletions(&self, documents: DocumentSides<'_>) -> Vec<(Address, Option<Digest>)> {
        match documents.all_present() {
            Some(all) if self.notes_deletions() => deletions::find(self.path(), all, &self.rules),
            _ => Vec::new(),
        }
    }

    /// The remembered deletions that the target has again, without a conflict.
    fn shipped_again(&self, documents: DocumentSides<'_>, changes: &[Change]) -> Vec<Address> {
        let (Some(_), Some(target)) = (documents.installed, documents.target) else {
            return Vec::new();
        };
        let mut addresses = Vec::new();
        for address in self.options.deletions.in_file(self.path()) {
            let mut conflicts = changes.iter().filter(|change| change.is_conflict());
            if deletions::is_in(target, address, &self.rules)
                && !conflicts.any(|change| change.address.by_identities().covers(address))
            {
                addresses.push(address.clone());
            }
        }
        addresses
    }

    /// Merges a file whose live content is the target's already, perhaps because both sides deleted the same thing.
    pub(super) fn already_merged(&self) -> Result<FileMerge> {
        let mut merged = self.render(Decision::Agree.into())?;
        if !self.notes_deletions() || !self.is_changed(Side::Target) {
            return Ok(merged);
        }
        if let (Some(installed), None) = (self.states.installed, self.states.target) {
            let deleted = (self.address().clone(), Some(installed.digest));
            merged.deletions.found.push(deleted);
        } else if let Some(format) = FileFormat::of(self.path())
            && let Some(old) = self.text(Side::Installed)?
            && let Some(new) = self.text(Side::Target)?
            && let Ok(old) = self.parse(format, &old.body)
            && let Ok(new) = self.parse(format, &new.body)
        {
            let documents = Sides {
                installed: Some(&old),
                live: Some(&new),
                target: Some(&new),
            };
            merged.deletions = DeletionUpdate {
                found: self.new_deletions(documents),
                shipped_again: self.shipped_again(documents, &[]),
            };
        }
        Ok(merged)
    }
}

fn installed_content(
    documents: DocumentSides<'_>,
    texts: TextSides<'_>,
    rendered: &RenderedField<'_>,
) -> MergedContent {
    if rendered.installed.is_just(Side::Live) {
        return MergedContent::Of(Side::Target);
    }
    match (
        texts.target,
        written(recorded_roles(documents), &rendered.installed),
    ) {
        (Some(target), Some((body, final_newline))) => {
            MergedContent::New(target.encode(&body, final_newline))
        }
        // If the mixed text cannot be written, the older installed is kept whole, which keeps every conflict open.
        _ => MergedContent::Of(Side::Installed),
    }
}

/// The text of a planned document, and how it is to end.
fn written<'d>(
    documents: DocumentSides<'d>,
    root: &PlannedEntry<'_>,
) -> Option<(Cow<'d, str>, FinalNewline)> {
    for side in [Side::Live, Side::Target] {
        if root.is_just(side) {
            return Some((documents[side]?.text.into(), FinalNewline::AsBefore));
        }
    }
    let spliced = splice(documents, root)?;
    Some((spliced.body.into(), spliced.final_newline))
}
