//! Finds the overrides that live once had and has lost, and plans to merge them back.
//!
//! The overridden file as it was last seen is the target of that merge, and its base is installed.
//! What the merge would write is then exactly what has vanished.

use std::collections::HashMap;

use super::comparison::Comparison;
use crate::bundle;
use crate::error::{Error, Result};
use crate::merge::{
    self, Address, Class, ContentLoader, FileWrite, MergeOptions, Reason, TreeMerge, UserVerdict,
    UserVerdicts, merge_trees,
};
use crate::store::{Ledger, SeenFile};
use crate::tree::{BundlePath, Digest, FileState, Listing, ObservedLive, Side};

/// What live has lost of one file's overrides.
pub struct LostOverrides {
    pub path: BundlePath,
    /// The overrides that can be merged back.
    pub vanished: Vec<Address>,
    /// Those whose place holds something else that the bundle does not ship, which may be a later edit.
    pub replaced: Vec<Address>,
    live: Option<FileState>,
    restored: Option<FileState>,
    content: Option<Vec<u8>>,
}

/// Every version of one file, by its digest.
#[derive(Default)]
struct FileVersions(HashMap<Digest, Vec<u8>>);

impl FileVersions {
    fn add(&mut self, bytes: Option<Vec<u8>>) {
        self.0
            .extend(bytes.map(|bytes| (Digest::of(&bytes), bytes)));
    }
}

impl ContentLoader for FileVersions {
    fn load(&self, _: Side, path: &str, state: &FileState) -> Result<Vec<u8>> {
        let bytes = self.0.get(&state.digest).cloned();
        bytes.ok_or_else(|| {
            Error::stale(format!(
                "the note on {path} changed while it was being used"
            ))
        })
    }
}

/// The losses among `seen`. Only a file that is no longer as it was seen is read.
pub fn losses(
    ledger: &Ledger,
    comparison: &Comparison,
    seen: &[SeenFile],
) -> Result<Vec<LostOverrides>> {
    let mut losses = Vec::new();
    for file in seen {
        let live = comparison.live.files.get(&file.path);
        let shipped =
            [comparison.installed(), &comparison.target.listing].map(|side| side.get(&file.path));
        // Live is only looked at where the bundle has a file.
        let is_observed =
            shipped != [None, None] && !comparison.live.obstacles.contains_key(&file.path);
        if !is_observed
            || live == file.states.edited
            || !is_plain_and_small(live, &comparison.options)
        {
            continue;
        }
        let author = if shipped.contains(&live) {
            FileAuthor::Bundle
        } else {
            FileAuthor::Unknown
        };
        let loss = LostOverrides::of(ledger, comparison, file, author)?;
        if !loss.vanished.is_empty() || !loss.replaced.is_empty() {
            losses.push(loss);
        }
    }
    Ok(losses)
}

fn is_plain_and_small(state: Option<FileState>, options: &MergeOptions) -> bool {
    state.is_none_or(|state| !state.is_link() && state.size <= options.limits.parsed_bytes)
}

/// Whose file live has now.
#[derive(Clone, Copy, PartialEq)]
enum FileAuthor {
    /// It is just what a release ships, so none of it is the operator's.
    Bundle,
    Unknown,
}

impl LostOverrides {
    fn of(
        ledger: &Ledger,
        comparison: &Comparison,
        file: &SeenFile,
        author: FileAuthor,
    ) -> Result<LostOverrides> {
        let path = &file.path;
        let live = comparison.live.files.get(path);
        let content = ledger.seen_content(&comparison.record.slug, path)?;
        let mut versions = FileVersions::default();
        versions.add(content.base);
        versions.add(content.edited);
        if let Some(state) = &live {
            versions.add(Some(bundle::read_file(&comparison.root.join(path), state)?));
        }
        let options = comparison.options.for_restore();
        let base = listing_of(path, file.states.base);
        let edited = listing_of(path, file.states.edited);

        let merged = merge_trees(&base, &observed(path, live), &edited, &versions, &options)?;
        let mut vanished = addresses(&merged, Class::CleanApply);
        let mut replaced = addresses(&merged, Class::Conflict);
        let mut restored = take_result(merged, path, live, &mut versions);
        if author == FileAuthor::Bundle && !replaced.is_empty() {
            let verdicts = replaced
                .iter()
                .map(|address| (address.clone(), UserVerdict::TakeTarget));
            let verdicts: UserVerdicts = verdicts.collect();
            let so_far = observed(path, restored);
            let settled = merge::settle(&base, &so_far, &edited, &versions, &options, &verdicts)?;
            restored = take_result(settled, path, restored, &mut versions);
            vanished.append(&mut replaced);
        }
        Ok(LostOverrides {
            path: path.clone(),
            vanished,
            replaced,
            live,
            restored,
            content: restored.and_then(|state| versions.0.remove(&state.digest)),
        })
    }
}

/// The merge that puts back what has vanished.
pub fn restoring(losses: Vec<LostOverrides>) -> TreeMerge {
    let mut merge = TreeMerge::default();
    for loss in losses.into_iter().filter(|loss| !loss.vanished.is_empty()) {
        merge
            .new_blobs
            .extend(loss.restored.map(|state| state.digest).zip(loss.content));
        let write = FileWrite::new(loss.live, loss.restored);
        merge.writes.insert(loss.path, write);
    }
    merge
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

/// A host that saves a file in its own layout has taken nothing away.
fn addresses(merge: &TreeMerge, class: Class) -> Vec<Address> {
    let changes = merge.changes.iter().filter(|change| {
        change.class == class && !matches!(change.reason, Reason::Layout | Reason::Derived)
    });
    changes.map(|change| change.address.clone()).collect()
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
