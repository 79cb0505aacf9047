//! What is the operator's in a live directory: the overridden files, and those that the bundle does not have.

use std::collections::BTreeMap;
use std::path::Path;

use super::comparison::Comparison;
use super::explain::involves_edit;
use crate::bundle::{self, UnshippedNames, WantedPath};
use crate::catalog::Session;
use crate::error::Result;
use crate::merge::{ContentLoader, TreeMerge};
use crate::platform::FileAccess;
use crate::store::{NoteContent, NoteDetails, OverriddenFile, OverrideNote};
use crate::tree::{BundlePath, Side, covers_path};

/// The most bytes of overridden files, with their bases, that an agent's notes keep. Own files get as many again.
pub const NOTE_ROOM: u64 = 32 << 20;
/// An own file counts as at least this large, which bounds their number too.
const LEAST_BYTES: u64 = 4096;

/// The operator's files in one live directory.
#[derive(Clone, Default)]
pub struct OperatorFiles {
    pub files: BTreeMap<BundlePath, OverriddenFile>,
    /// Those for which there is no room.
    pub unread: Vec<BundlePath>,
}

impl OperatorFiles {
    /// The own files, of which the smallest are read, as far as `room` goes. Folders are listed only if one has changed.
    pub fn own(session: &Session<'_>, comparison: &Comparison, mut room: u64) -> Result<Self> {
        if comparison.record.identity().file.is_some() {
            return Ok(OperatorFiles::default());
        }
        let (scratch, root, target) =
            (&session.store.scratch, &comparison.root, &comparison.target);
        let key = |part: &str| format!("own {part} of {}", root.display());
        let known = scratch.load::<UnshippedNames>("stamps", &key("names"));
        let names = known
            .filter(|it| it.is_current(root, target.id))
            .unwrap_or_else(|| {
                let names = UnshippedNames::list(root, &target.listing, target.id, scratch.clock());
                scratch.save("stamps", &key("names"), &names);
                names
            });
        let sized = names
            .paths
            .into_iter()
            .filter(|path| comparison.is_own(path))
            .filter_map(|path| {
                Some((
                    root.join(&path)
                        .symlink_metadata()
                        .ok()?
                        .len()
                        .max(LEAST_BYTES),
                    path,
                ))
            });
        let mut sized = Vec::from_iter(sized);
        sized.sort();

        let (mut own, mut paths) = (OperatorFiles::default(), Vec::new());
        for (size, path) in sized {
            match room.checked_sub(size) {
                Some(rest) => {
                    room = rest;
                    paths.push(path);
                }
                None => own.unread.push(path),
            }
        }
        if paths.is_empty() {
            return Ok(own);
        }
        paths.sort();
        let wanted = Vec::from_iter(paths.iter().map(|path| WantedPath {
            path,
            is_link: true,
            has_twin: false,
        }));
        let found = scratch.with_stamps(Path::new(&key("stamps")), |stamps| {
            bundle::observe(root, &wanted, stamps)
        })?;
        for (path, state) in found.files.files() {
            let is_private = found.private.contains(path);
            own.files.insert(
                path.clone(),
                OverriddenFile {
                    base: None,
                    edited: Some(*state),
                    is_private,
                },
            );
        }
        Ok(own)
    }

    /// Adds the files in which `merge` found overrides, as far as `room` goes. `is_applied` takes them as it leaves them.
    pub fn with_overridden(
        mut self,
        comparison: &Comparison,
        merge: &TreeMerge,
        is_applied: bool,
        mut room: u64,
    ) -> Self {
        for change in &merge.changes {
            let address = if is_applied {
                &change.address
            } else {
                change.place_in_live()
            };

            let Ok(path) = BundlePath::existing(address.file.as_str()) else {
                continue;
            };
            let mut states = OverriddenFile {
                base: comparison.installed().get(&path),
                edited: comparison.live.files.get(&path),
                is_private: comparison.live.private.contains(&path),
            };
            match merge.writes.get(&path) {
                Some(write) if is_applied => states.edited = write.after,
                // What is on disk, which the overrides that are still to be put back are not.
                Some(write) => states.edited = write.before,
                None => {}
            }
            if is_applied && let Some(state) = merge.recorded.get(&path) {
                states.base = *state;
            }
            let is_shipped =
                [states.base, comparison.target.listing.get(&path)].contains(&states.edited);
            if !involves_edit(change)
                || is_shipped
                || self.files.contains_key(&path)
                || self.unread.last() == Some(&path)
            {
                continue;
            }
            match room.checked_sub(
                states
                    .base
                    .iter()
                    .chain(&states.edited)
                    .map(|it| it.size)
                    .sum(),
            ) {
                Some(rest) => {
                    room = rest;
                    self.files.insert(path, states);
                }
                None => self.unread.push(path),
            }
        }
        self
    }
}

impl Comparison {
    /// Whether a live file at this path is the operator's own, and not the bundle's or a runtime's.
    fn is_own(&self, path: &str) -> bool {
        !self.is_shipped(path)
            && !covers_path(&self.options.unfetched, path)
            && !self.options.policy.of_whole_file(path).is_silent()
    }

    /// Whether installed or the target has a file at this path.
    pub(super) fn is_shipped(&self, path: &str) -> bool {
        self.installed().get(path).is_some() || self.target.listing.get(path).is_some()
    }

    /// Reads a note on a file that has these states now.
    pub fn note(
        &self,
        session: &Session<'_>,
        path: &BundlePath,
        states: OverriddenFile,
    ) -> Result<OverrideNote> {
        let contents = self.contents(&session.store.ledger);
        let [base, edited] = [(Side::Installed, states.base), (Side::Live, states.edited)]
            .map(|(side, state)| state.map(|it| contents.load(side, path, &it)).transpose());
        Ok(OverrideNote {
            path: path.clone(),
            states,
            details: NoteDetails {
                access: FileAccess::of(&self.root.join(path)).filter(|_| states.is_private),
                ..NoteDetails::default()
            },
            content: NoteContent::Unstored([base?, edited?]),
        })
    }
}
