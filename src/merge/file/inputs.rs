//! One file's three versions, loaded only as far as its merge needs them.

use std::borrow::Cow;
use std::cell::OnceCell;

use crate::document::{DataValue, DecodedText};
use crate::error::Result;
use crate::limits::is_too_dense_to_merge;
use crate::merge::decide::MergeMode;
use crate::merge::model::{
    Address, Change, ChangePayload, Class, FieldLocation, MergeOptions, Reason,
};
use crate::merge::policy::FileRules;
use crate::tree::{Digest, FileState, Side, Sides};

type SideLoader<'j> = &'j dyn Fn(Side) -> Result<Cow<'j, [u8]>>;

/// The merge of one file.
pub struct FileMerger<'j> {
    pub(super) place: FieldLocation,
    pub(super) states: Sides<Option<FileState>>,
    pub(super) options: &'j MergeOptions,
    pub(super) mode: MergeMode<'j>,
    pub(super) rules: FileRules<'j>,
    load: SideLoader<'j>,
    loaded: Sides<OnceCell<Option<Cow<'j, [u8]>>>>,
}

impl<'j> FileMerger<'j> {
    /// Prepares the merge of one file. `paths` differ only for a file that the bundle renames.
    pub fn new(
        paths: Sides<&str>,
        states: Sides<Option<FileState>>,
        options: &'j MergeOptions,
        mode: MergeMode<'j>,
        load: SideLoader<'j>,
    ) -> Self {
        FileMerger {
            place: FieldLocation::of_file(paths),
            states,
            options,
            mode,
            rules: options.policy.for_file(paths.target),
            load,
            loaded: Sides::default(),
        }
    }

    pub(super) fn address(&self) -> &Address {
        &self.place.merged
    }

    pub(super) fn path(&self) -> &str {
        &self.place.merged.file
    }

    /// The digest of each side's content and whether it is a link, whatever its executable bit.
    pub(super) fn contents(&self) -> Sides<Option<(Digest, bool)>> {
        self.states.each(FileState::content)
    }

    /// Whether a side's content is not installed's.
    pub(super) fn is_changed(&self, side: Side) -> bool {
        self.contents()[side] != self.contents().installed
    }

    /// A side's bytes, unless it lacks the file or the file is too large to hold. Equal sides are loaded once.
    pub(super) fn bytes(&self, side: Side) -> Result<Option<&[u8]>> {
        let limit = self.options.limits.parsed_bytes;
        if self.states[side].is_none_or(|state| state.size > limit) {
            return Ok(None);
        }
        let contents = self.contents();
        let side = [Side::Target, Side::Live]
            .into_iter()
            .find(|other| contents[*other] == contents[side])
            .unwrap_or(side);
        if let Some(loaded) = self.loaded[side].get() {
            return Ok(loaded.as_deref());
        }
        let bytes = (self.load)(side)?;
        let kept = (!is_too_dense_to_merge(&bytes, limit)).then_some(bytes);
        Ok(self.loaded[side].get_or_init(|| kept).as_deref())
    }

    /// Reads a side's bytes afresh, unless they are at hand.
    pub(super) fn load(&self, side: Side) -> Result<Cow<'_, [u8]>> {
        match self.bytes(side)? {
            Some(bytes) => Ok(bytes.into()),
            None => (self.load)(side),
        }
    }

    /// A side's bytes, if it has a file there that is no link and is small enough to hold.
    pub(super) fn file_bytes(&self, side: Side) -> Result<Option<&[u8]>> {
        if self.states[side].is_some_and(|state| state.is_link()) {
            return Ok(None);
        }
        self.bytes(side)
    }

    pub(super) fn text(&self, side: Side) -> Result<Option<DecodedText<'_>>> {
        Ok(self.file_bytes(side)?.and_then(DecodedText::decode))
    }

    /// Whether a side says what installed says, in whatever form it was saved.
    pub(super) fn is_unedited(&self, side: Side) -> Result<bool> {
        if !self.is_changed(side) {
            return Ok(true);
        }
        if self.states[side].is_none() || self.states.installed.is_none() {
            return Ok(false);
        }
        let texts = self.text(Side::Installed)?.zip(self.text(side)?);
        Ok(texts.is_some_and(|(old, new)| old.body == new.body))
    }

    /// A side's text for a report, or a few words about the file.
    fn shown(&self, side: Side) -> Result<Option<DataValue>> {
        let Some(state) = self.states[side] else {
            return Ok(None);
        };
        let shown = if !self.options.explain_files {
            summary("file", &state)
        } else if state.is_link() {
            let destination = String::from_utf8_lossy(self.bytes(side)?.unwrap_or_default());
            format!("(link to {destination})")
        } else if let Some(text) = self.text(side)? {
            text.body.into_owned()
        } else {
            summary("binary", &state)
        };
        Ok(Some(DataValue::String(shown)))
    }

    /// A change to the whole file.
    pub(super) fn change(&self, class: Class, reason: Reason) -> Result<Change> {
        let values = Sides::from_fn(|side| self.shown(side)).transpose()?;
        let mut change = Change::new(self.address().clone(), class, reason, values);
        change.rule = self.rules.explain(self.address());
        change.live_mark = self.states.live.map(|state| state.digest);
        change.places = self.place.where_it_differs();
        change.holds = if self.options.explain_files {
            ChangePayload::FileText
        } else {
            ChangePayload::Description
        };
        Ok(change)
    }
}

fn summary(what: &str, state: &FileState) -> String {
    let digest = state.digest.short();
    format!("({what}, {} bytes, {})", state.size, &digest[..8])
}
