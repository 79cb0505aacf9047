//! Merges a Markdown file as if no formatter had run on either side, and keeps live's layout in the result.

use tracing::debug;

use super::inputs::FileMerger;
use super::{FileMerge, MergedContent};
use crate::document::{DecodedText, FileFormat, FinalNewline, split_front_matter};
use crate::error::Result;
use crate::merge::model::{Change, Class, Reason};
use crate::merge::policy::Handling;
use crate::merge::text::layout;
use crate::tree::{FileKind, FileState, Side, Sides};

impl FileMerger<'_> {
    /// Merges the file once.
    pub(super) fn merge(&self) -> Result<FileMerge> {
        let contents = self.contents();
        let may_be_formatted = FileFormat::of(self.path()) == Some(FileFormat::Markdown)
            && self.is_changed(Side::Live)
            && contents.live != contents.target
            && !self.rules.is_all_silent(self.address())
            && !self.mode.resets_in(self.path());
        if !may_be_formatted {
            return self.merge_as_written();
        }
        let texts = Sides::from_fn(|side| self.text(side)).transpose()?;
        let Some(live) = &texts.live else {
            return self.merge_as_written();
        };
        let bodies = texts.as_ref().map(|text| {
            text.as_ref()
                .map_or("", |it| split_front_matter(&it.body).1)
        });
        // First the target's spelling, for what live has taken over from it ahead of the upgrade.
        let plain = layout::spelled_like(bodies.live, bodies.target, bodies.installed);
        let plain = layout::spelled_like(&plain, bodies.installed, bodies.target);
        let mut stand_ins = Sides::only(Side::Live, with_body(live, &plain));
        let mut merged = self.merge_with(&stand_ins)?;

        // The author may have run a formatter too.
        if merged.changes.iter().any(Change::is_conflict)
            && self.mode.is_upgrade()
            && self.rules.handling(self.address()) == Handling::ThreeWay
            && let Some(installed) = &texts.installed
            && let old = layout::spelled_like(bodies.installed, bodies.target, "")
            && old != bodies.installed
        {
            debug!(file = self.path(), "trying in the target's layout");
            let mut respelled = Sides::only(Side::Installed, with_body(installed, &old));
            respelled.live = Some(with_body(live, &layout::spelled_like(&plain, &old, "")));
            let mut second = self.merge_with(&respelled)?;
            let waits_whole = matches!(second.installed, MergedContent::Of(Side::Installed))
                && matches!(second.live, MergedContent::Of(Side::Live));
            if !waits_whole {
                if let MergedContent::Of(Side::Live) = second.live {
                    second.live = MergedContent::New(respelled.live.clone().unwrap_or_default());
                }
                (merged, stand_ins) = (second, respelled);
            }
        }
        if let (MergedContent::Of(Side::Installed), Some(bytes)) =
            (&merged.installed, stand_ins.installed)
        {
            merged.installed = MergedContent::New(bytes);
        }
        self.restore_layout(merged, &plain, bodies.live)
    }

    /// Merges the file with other content on some sides.
    fn merge_with(&self, stand_ins: &Sides<Option<Vec<u8>>>) -> Result<FileMerge> {
        let states = Sides::from_fn(|side| match &stand_ins[side] {
            Some(bytes) => Some(FileState::of(bytes, FileKind::Plain)),
            None => self.states[side],
        });
        let paths = self.place.sides.as_ref().map(|it| it.file.as_str());
        FileMerger::new(
            paths,
            states,
            self.options,
            self.mode,
            &|side| match &stand_ins[side] {
                Some(bytes) => Ok(bytes.as_slice().into()),
                None => self.load(side),
            },
        )
        .merge_as_written()
    }

    /// Puts back the layout by which live's body differs from `plain`.
    fn restore_layout(&self, mut merged: FileMerge, plain: &str, live: &str) -> Result<FileMerge> {
        let bytes = match &merged.live {
            MergedContent::New(bytes) => Some(bytes.as_slice()),
            MergedContent::Of(Side::Target) if plain != live => self.file_bytes(Side::Target)?,
            MergedContent::Of(_) => None,
        };
        let Some(text) = bytes.and_then(DecodedText::decode) else {
            return Ok(merged);
        };
        let (_, body) = split_front_matter(&text.body);
        let bytes = with_body(&text, &layout::restored(body, plain, live));
        let is_listed = merged
            .changes
            .iter()
            .any(|it| it.class == Class::CleanApply);
        if Some(bytes.as_slice()) == self.bytes(Side::Live)? {
            merged.live = MergedContent::Of(Side::Live);
            merged.changes.retain(|it| it.reason != Reason::Layout);
        } else {
            merged.live = MergedContent::New(bytes);
            if !is_listed && self.mode.is_upgrade() {
                merged
                    .changes
                    .push(self.change(Class::CleanApply, Reason::Layout)?);
            }
        }
        Ok(merged)
    }
}

/// A file's bytes with another text below its front matter.
fn with_body(file: &DecodedText<'_>, body: &str) -> Vec<u8> {
    let (front, _) = split_front_matter(&file.body);
    file.encode(&format!("{front}{body}"), FinalNewline::AsBefore)
}
