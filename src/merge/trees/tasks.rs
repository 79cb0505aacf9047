//! Finds the files that a merge must look at, and follows those that the bundle renamed.

use std::collections::{HashMap, HashSet};

use tracing::debug;

use super::merger::{FileTask, TreeMerger};
use super::moved_files;
use crate::error::Result;
use crate::merge::decide::MergeMode;
use crate::tree::{FileState, Listing, Side, Sides, covers_path};

impl<'a> TreeMerger<'a> {
    /// Every file of the bundle's that is not the same on all sides, or only those with a verdict or conflict when settling.
    pub(super) fn tasks(&self) -> Result<Vec<FileTask<'a>>> {
        let listings = Sides {
            installed: self.installed,
            live: &self.live.files,
            target: self.target,
        };
        let mut tasks = Vec::new();
        for (path, states) in Listing::zip(listings) {
            let is_in_sync = states.installed == states.live && states.live == states.target;
            let is_the_operators = states.installed.is_none() && states.target.is_none();
            if !is_in_sync && !is_the_operators && !covers_path(&self.options.unfetched, path) {
                let paths = Sides::from_fn(|_| path);
                tasks.push(FileTask { paths, states });
            }
        }
        let mut tasks = self.follow_renames(tasks)?;
        if let MergeMode::Settle(verdicts) = self.mode {
            let addresses = self.options.held.keys().chain(verdicts.keys());
            let files: HashSet<&str> = addresses.map(|it| it.file.as_str()).collect();
            tasks.retain(|task| files.contains(task.paths.target));
        }
        Ok(tasks)
    }

    /// Whether the bundle drops a file that the operator edited, deleted or made private.
    fn is_dropped_with_edit(&self, task: &FileTask<'_>) -> bool {
        let is_edited = task.states.live != task.states.installed
            || self.live.private.contains(task.paths.live);
        task.states.target.is_none() && is_edited
    }

    fn is_merged(&self, path: &str) -> bool {
        !self.live.obstacles.contains_key(path)
            && !covers_path(&self.options.disowned, path)
            && !self.options.policy.of_whole_file(path).is_silent()
    }

    fn follow_renames(&self, mut tasks: Vec<FileTask<'a>>) -> Result<Vec<FileTask<'a>>> {
        if !tasks.iter().any(|task| self.is_dropped_with_edit(task)) {
            return Ok(tasks);
        }
        let added = only_on(&tasks, Side::Target, Side::Installed);
        if added.is_empty() {
            return Ok(tasks);
        }
        let removed = only_on(&tasks, Side::Installed, Side::Target);
        let positions: HashMap<&str, usize> = tasks
            .iter()
            .enumerate()
            .map(|(at, task)| (task.paths.target, at))
            .collect();
        let mut followed = HashSet::new();
        for (old, new) in moved_files::find(&removed, &added, self.contents)? {
            let from = tasks[positions[old]];
            let to = &mut tasks[positions[new]];
            // With the new path occupied, or a link or open file that cannot be moved, the old one stays an edit against a deletion.
            let can_follow = self.is_dropped_with_edit(&from)
                && self.is_merged(old)
                && self.is_merged(new)
                && to.states.live.is_none()
                && !self.live.linked.contains(old)
                && !self.contents.is_open_for_writing(old);
            debug!(old, new, can_follow, "the bundle moved a file");
            if can_follow {
                (to.paths.installed, to.states.installed) = (old, from.states.installed);
                (to.paths.live, to.states.live) = (old, from.states.live);
                followed.insert(old);
            }
        }
        tasks.retain(|task| !followed.contains(task.paths.target));
        Ok(tasks)
    }
}

/// The files that `side` has and `other` lacks.
fn only_on<'a>(tasks: &[FileTask<'a>], side: Side, other: Side) -> Vec<(&'a str, FileState)> {
    tasks
        .iter()
        .filter(|task| task.states[other].is_none())
        .filter_map(|task| Some((task.paths.target, task.states[side]?)))
        .collect()
}
