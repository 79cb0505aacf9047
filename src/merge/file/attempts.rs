//! The passes around a merge: a folded one to save time, and a rehearsal of the next to keep conflicts steady.

use super::{Content, FileMerge, Job, merge_bytes};
use crate::document::Format;
use crate::error::Result;
use crate::merge::folding::Folded;
use crate::merge::{Change, Class, Reason};
use crate::tree::{FileKind, FileState, Side, Sides};

/// How often a merge with conflicts is repeated in search of a text that stays as it is.
const REHEARSALS: usize = 3;

impl Job<'_> {
    /// Merges the file so that the next upgrade writes nothing and finds the same conflicts.
    ///
    /// A conflict leaves installed a mix of two releases, in which comments may sit differently and entries that are
    /// matched by place or likeness may pair up differently. So the next merge is tried now.
    pub fn run(&self) -> Result<FileMerge> {
        if let Some(merged) = self.merge_folded()? {
            return Ok(merged);
        }
        let mut merged = self.merge()?;
        for round in 1..=REHEARSALS {
            let Some(next) = self.rehearse(&merged)? else {
                return Ok(merged);
            };
            let writes_value = |change: &Change| {
                change.class == Class::CleanApply && change.reason != Reason::Layout
            };
            if next.conflicts() != merged.conflicts() || next.changes.iter().any(writes_value) {
                break;
            }
            let before = self.states_after(&merged);
            for (content, next) in [
                (&mut merged.live, next.live),
                (&mut merged.installed, next.installed),
            ] {
                if matches!(next, Content::New(_) | Content::Of(Side::Target)) {
                    *content = next;
                }
            }
            let after = self.states_after(&merged);
            // Comments may keep shifting in installed, which is harmless once it is clear that live does not follow.
            if after == before || (round == REHEARSALS && after.live == before.live) {
                return Ok(merged);
            }
            if after.live != before.live
                && merged
                    .changes
                    .iter()
                    .all(|change| change.class != Class::CleanApply)
            {
                merged
                    .changes
                    .push(self.change(Class::CleanApply, Reason::Layout)?);
            }
        }
        self.conflict(Reason::Unverified, None)
    }

    /// The three files as the next merge will find them, but for their executable bits.
    fn states_after(&self, merged: &FileMerge) -> Sides<Option<FileState>> {
        merged.contents().map(|content| match content {
            Content::Of(side) => self.states[*side].map(|state| FileState {
                kind: FileKind::Plain,
                ..state
            }),
            Content::New(bytes) => Some(FileState::of(bytes, FileKind::Plain)),
        })
    }

    /// The merge that would follow `merged`, unless that is certain to change nothing.
    fn rehearse(&self, merged: &FileMerge) -> Result<Option<FileMerge>> {
        if self.options.only.is_some() || !merged.changes.iter().any(Change::is_conflict) {
            return Ok(None);
        }
        let states = self.states_after(merged);
        if states.each(|state| state.digest) == self.states.each(|state| state.digest) {
            return Ok(None);
        }
        let load = |side: Side| match merged.contents()[side] {
            Content::Of(side) => Ok(self.bytes(*side)?.unwrap_or_default().into()),
            Content::New(bytes) => Ok(bytes.as_slice().into()),
        };
        Job::new(&self.address.file, states, self.options, &load)
            .merge()
            .map(Some)
    }

    /// The merge of a large YAML file by its differing parts alone, where that proves to be the whole merge.
    fn merge_folded(&self) -> Result<Option<FileMerge>> {
        let is_yaml = Format::of(&self.address.file) == Some(Format::Yaml)
            && self.states.present().all(|state| !state.is_link());
        let is_compared = self.contents().live != self.contents().target
            && !self.rules.handling(&self.address).is_silent();
        // A masked value could hide a stand-in.
        if !is_yaml
            || !is_compared
            || self.states.present().count() < 3
            || self.options.only.is_some()
            || self.rules.has_secrets()
        {
            return Ok(None);
        }
        let whole = Sides::from_fn(|side| self.bytes(side))
            .transpose()?
            .map(Option::unwrap_or_default);
        let Some(folded) = Folded::of(whole) else {
            return Ok(None);
        };
        let Ok(small) = merge_bytes(
            &self.address.file,
            folded.texts.as_ref().map(Vec::as_slice),
            self.options,
        ) else {
            return Ok(None);
        };
        let is_clear = small.warning.is_none()
            && small
                .changes
                .iter()
                .all(|change| !change.address.is_file() && Folded::is_clear_of(change));
        let Some((live, installed)) = folded
            .unfold(&small.live)
            .filter(|_| is_clear)
            .zip(folded.unfold(&small.installed))
        else {
            return Ok(None);
        };
        if !folded.holds(&small.live, &live, self.options.limits.nesting) {
            return Ok(None);
        }
        let content = |bytes: Vec<u8>, likely: [Side; 2]| {
            likely
                .into_iter()
                .find(|side| whole[*side] == bytes)
                .map_or(Content::New(bytes), Content::Of)
        };
        let (live, installed) = (
            content(live, [Side::Live, Side::Target]),
            content(installed, [Side::Target, Side::Installed]),
        );
        Ok(Some(FileMerge {
            live,
            installed,
            changes: small.changes,
            ..FileMerge::silent(Content::Of(Side::Live), Side::Target)
        }))
    }
}
