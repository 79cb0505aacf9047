//! Finds what live has lost of one note, and merges it back.
//!
//! The overridden file as it was last seen is the target of that merge, and its base is installed.
//! What the merge would write is then exactly what has vanished.

use std::collections::HashMap;

use super::comparison::{Comparison, InstalledFiles};
use super::explain;
use crate::catalog::Session;
use crate::error::{Error, Result};
use crate::merge::{
    self, Address, Change, Class, ContentLoader, FileWrite, Reason, TreeMerge, UserVerdict,
    UserVerdicts, merge_trees,
};
use crate::store::{Ledger, NoteContent, OverriddenFile, OverrideNote};
use crate::tree::{BundlePath, Digest, FileState, Listing, ObservedLive, Side};
use crate::wording::PROGRAM;

/// What live has lost of one file's overrides.
#[derive(Default)]
pub struct LostOverrides {
    /// The overrides that can be merged back.
    pub vanished: Vec<Address>,
    /// Those of them whose field has been edited again, so that they may only have been reworded.
    pub reworked: Vec<Address>,
    /// Those whose place holds something else that the bundle does not ship, which may be a later edit.
    pub replaced: Vec<Address>,
    /// A release has changed a field too, and the override takes its place.
    has_clash: bool,
    restored: Option<FileState>,
    versions: FileVersions,
}

/// Every version of one file, by its digest.
#[derive(Default)]
struct FileVersions(HashMap<Digest, Vec<u8>>);

impl ContentLoader for FileVersions {
    fn load(&self, _: Side, path: &str, state: &FileState) -> Result<Vec<u8>> {
        let bytes = self.0.get(&state.digest).cloned();
        bytes.ok_or_else(|| {
            Error::new(format!("the note on {path} is damaged"))
                .with_hint(format!("`{PROGRAM} restore SLUG --forget` drops it"))
        })
    }
}

impl LostOverrides {
    /// For a file whose place something else has taken, or that cannot be read.
    pub fn obstructed(path: &str) -> LostOverrides {
        LostOverrides {
            replaced: vec![Address::of_file(path)],
            ..LostOverrides::default()
        }
    }

    /// Sets a note against `live`, the state of its file now.
    pub fn of(
        ledger: &Ledger,
        comparison: &Comparison,
        note: &OverrideNote,
        live: Option<FileState>,
    ) -> Result<LostOverrides> {
        let path = &note.path;
        let load_live = |state| comparison.contents(ledger).load(Side::Live, path, &state);
        let texts = ledger
            .note_content(note)?
            .into_iter()
            .chain([live.map(load_live).transpose()?]);
        let mut versions = FileVersions(texts.flatten().map(|it| (Digest::of(&it), it)).collect());
        let options = comparison.options.for_restore();
        let base = listing_of(path, note.states.base);
        let edited = listing_of(path, note.states.edited);

        let merged = merge_trees(&base, &observed(path, live), &edited, &versions, &options)?;
        // A host that saves a file in its own layout has taken nothing away.
        let addresses = |class, is_wanted: &dyn Fn(Reason) -> bool| {
            let changes = merged
                .changes
                .iter()
                .filter(|it| it.class == class && is_wanted(it.reason));
            let changes =
                changes.filter(|it| !matches!(it.reason, Reason::Layout | Reason::Derived));
            Vec::from_iter(changes.map(|change| change.address.clone()))
        };
        let shipped = [comparison.installed(), &comparison.target.listing].map(|it| it.get(path));
        // Nothing is the operator's in a file that is just what a release ships.
        let is_released = shipped.contains(&live);
        let mut loss = LostOverrides {
            vanished: addresses(Class::CleanApply, &|_| merged.writes.contains_key(path)),
            reworked: addresses(Class::CleanApply, &|reason| {
                reason == Reason::Merged && !is_released
            }),
            replaced: addresses(Class::Conflict, &|_| true),
            ..LostOverrides::default()
        };
        loss.restored = take_result(merged, path, live, &mut versions);
        if is_released && !loss.replaced.is_empty() {
            let verdicts = loss
                .replaced
                .iter()
                .map(|it| (it.clone(), UserVerdict::TakeTarget));
            let verdicts: UserVerdicts = verdicts.collect();
            let so_far = observed(path, loss.restored);
            let settled = merge::settle(&base, &so_far, &edited, &versions, &options, &verdicts)?;
            loss.restored = take_result(settled, path, loss.restored, &mut versions);
            loss.vanished.append(&mut loss.replaced);
            loss.has_clash = true;
        }
        Ok(LostOverrides { versions, ..loss })
    }

    pub fn is_empty(&self) -> bool {
        self.vanished.is_empty() && self.replaced.is_empty()
    }

    /// Makes the comparison see live with the vanished overrides back in it, and its merge write them.
    pub fn put_back(
        self,
        comparison: &mut Comparison,
        note: &OverrideNote,
        live: Option<FileState>,
    ) {
        let (path, restoration) = (&note.path, &mut comparison.restoration);
        let before = restoration.writes.get(path).map_or(live, |it| it.before);
        restoration
            .writes
            .insert(path.clone(), FileWrite::new(before, self.restored));
        restoration.new_blobs.extend(self.versions.0);
        if let Some(access) = &note.details.access {
            restoration.access.insert(path.clone(), access.clone());
            comparison.live.private.insert(path.clone());
        }
        if self.has_clash {
            // From the note's own base, a merge finds the conflict. From a later one, it would hide the release's change.
            restoration.recorded.insert(path.clone(), note.states.base);
        }
    }
}

/// The note with a later release as its base, if its text holds all of that release's changes.
pub(super) fn on_later_base(
    session: &Session<'_>,
    comparison: &Comparison,
    note: &OverrideNote,
) -> Option<OverrideNote> {
    let (path, states) = (&note.path, note.states);
    let [base, edited] = session.store.ledger.note_content(note).ok()?;
    let released = explain::closest_text(session, &comparison.target, path, edited.as_ref()?)?;
    let later = Some(FileState::of(&released, states.edited?.kind));
    let texts = [base, edited.clone(), Some(released.clone())]
        .into_iter()
        .flatten();
    let versions = FileVersions(texts.map(|it| (Digest::of(&it), it)).collect());
    let (base, options) = (
        listing_of(path, states.base),
        comparison.options.for_restore(),
    );
    let merge = merge_trees(
        &base,
        &observed(path, states.edited),
        &listing_of(path, later),
        &versions,
        &options,
    )
    .ok()?;
    let has_arrived = later != states.base
        && merge.writes.is_empty()
        && !merge.changes.iter().any(Change::is_conflict);
    has_arrived.then(|| OverrideNote {
        states: OverriddenFile {
            base: later,
            ..states
        },
        content: NoteContent::Unstored([Some(released), edited]),
        ..note.clone()
    })
}

impl Comparison {
    /// Brings the listings in line with the restoration, once it is whole.
    pub(super) fn overlay_restoration(&mut self) {
        self.live.files = self.live_after(&self.restoration);
        let listing = self.installed().with(&self.restoration.recorded);
        match &mut self.installed {
            InstalledFiles::Stored(installed, _) => *installed = listing,
            other => *other = InstalledFiles::stored(listing),
        }
    }
}

fn listing_of(path: &BundlePath, state: Option<FileState>) -> Listing {
    state
        .map(|state| (path.clone(), state))
        .into_iter()
        .collect()
}

fn observed(path: &BundlePath, state: Option<FileState>) -> ObservedLive {
    ObservedLive {
        files: listing_of(path, state),
        ..ObservedLive::default()
    }
}

/// The state that a merge leaves the file in, whose content is added to `versions`.
fn take_result(
    merge: TreeMerge,
    path: &str,
    before: Option<FileState>,
    versions: &mut FileVersions,
) -> Option<FileState> {
    versions.0.extend(merge.new_blobs);
    merge.writes.get(path).map_or(before, |write| write.after)
}
