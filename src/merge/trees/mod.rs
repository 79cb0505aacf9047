//! Merges a tree of files: which to write and remove, and what to record as installed.

pub mod derived;
mod merger;
mod moved_files;
mod outcome;
mod references;
mod tasks;

use std::collections::HashSet;

pub use outcome::{ContentLoader, FileWrite, TreeMerge};

use crate::error::Result;
use crate::merge::decide::{MergeMode, UserVerdict, UserVerdicts};
use crate::merge::model::{Address, MergeOptions};
use crate::tree::{Listing, ObservedLive};
use merger::TreeMerger;

/// Plans an upgrade of `live` from `installed` to `target`.
pub fn merge_trees(
    installed: &Listing,
    live: &ObservedLive,
    target: &Listing,
    contents: &dyn ContentLoader,
    options: &MergeOptions,
) -> Result<TreeMerge> {
    let merger = TreeMerger {
        installed,
        live,
        target,
        contents,
        options,
        mode: MergeMode::Upgrade,
    };
    let mut merge = merger.merge_all()?;
    derived::refresh(&mut merge, &live.files, target, contents, options)?;
    Ok(merge)
}

/// Plans to carry out verdicts, and to write nothing else.
///
/// Only files with a verdict or an open conflict are looked at, and `changes` is what they held before. A conflict
/// that has closed, because live came to equal the release, is recorded as such.
pub fn settle(
    installed: &Listing,
    live: &ObservedLive,
    release: &Listing,
    contents: &dyn ContentLoader,
    options: &MergeOptions,
    verdicts: &UserVerdicts,
) -> Result<TreeMerge> {
    let merger = TreeMerger {
        installed,
        live,
        target: release,
        contents,
        options,
        mode: MergeMode::Settle(verdicts),
    };
    let mut merge = merger.merge_all()?;
    let deletions = merge.deletions.get_or_insert_default();
    let settled: HashSet<&Address> = merge.settled.iter().collect();
    for (address, verdict) in verdicts {
        // The deletion need not be remembered: installed records a settled conflict, and a reset undoes it.
        if *verdict == UserVerdict::Reset || settled.contains(address) {
            deletions.forget_inside(address);
        }
    }
    Ok(merge)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::merge::Reason;
    use crate::tree::{BundlePath, FileKind, FileState, Side, Sides};

    impl ContentLoader for Sides<&str> {
        fn load(&self, side: Side, _: &str, _: &FileState) -> Result<Vec<u8>> {
            Ok(self[side].into())
        }
    }

    /// The plan for `a.txt` becoming `A.txt` on a disk that ignores case.
    fn respelled(texts: Sides<&str>) -> TreeMerge {
        let only = |path: &str, text: &str| -> Listing {
            [(
                BundlePath::new(path).unwrap(),
                FileState::of(text.as_bytes(), FileKind::Plain),
            )]
            .into_iter()
            .collect()
        };
        let live = ObservedLive {
            files: only("a.txt", texts.live),
            folded: [BundlePath::new("A.txt").unwrap()].into(),
            ..ObservedLive::default()
        };
        merge_trees(
            &only("a.txt", texts.installed),
            &live,
            &only("A.txt", texts.target),
            &texts,
            &MergeOptions::default(),
        )
        .unwrap()
    }

    #[test]
    fn a_new_spelling_is_written_only_if_the_old_one_goes() {
        let replaced = respelled(Sides {
            installed: "old\n",
            live: "old\n",
            target: "new\n",
        });
        assert_eq!(
            replaced
                .writes
                .keys()
                .map(BundlePath::as_str)
                .collect::<Vec<_>>(),
            ["A.txt", "a.txt"]
        );

        let held = respelled(Sides {
            installed: "old\n",
            live: "mine\n",
            target: "new\n",
        });
        let reasons: Vec<Reason> = held.changes.iter().map(|change| change.reason).collect();
        assert_eq!(
            reasons,
            [Reason::Obstructed, Reason::EditedLiveRemovedInTarget]
        );
        assert!(held.writes.is_empty());
    }
}
