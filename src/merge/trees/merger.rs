//! Merges each file of a tree, and gathers the results.

use std::collections::HashSet;

use rayon::prelude::*;

use super::outcome::{ContentLoader, FileWrite, TreeMerge};
use crate::document::DataValue;
use crate::error::{Error, Result};
use crate::merge::decide::{Decision, DecisionTerms, FieldAction, FieldRuling, MergeMode, decide};
use crate::merge::file::{FileMerge, FileMerger, MergedContent};
use crate::merge::model::{
    Address, Change, ChangePayload, Class, MergeOptions, Reason, TargetKind,
};
use crate::tree::{
    BundlePath, FileKind, FileState, Listing, ObservedLive, Obstacle, Side, Sides, covers_path,
    folded_name,
};

/// One file's three states, which for a renamed file are at two paths.
#[derive(Clone, Copy)]
pub struct FileTask<'a> {
    pub paths: Sides<&'a str>,
    pub states: Sides<Option<FileState>>,
}

impl FileTask<'_> {
    fn is_renamed(&self) -> bool {
        self.paths.installed != self.paths.target
    }

    /// The state of a content, with the executable bit of `kind`.
    fn state_of(&self, content: &MergedContent, kind: Option<FileKind>) -> Option<FileState> {
        let mut state = match content {
            MergedContent::Of(side) => self.states[*side]?,
            MergedContent::New(bytes) => FileState::of(bytes, FileKind::Plain),
        };
        if let Some(kind) = kind
            && !state.is_link()
        {
            state.kind = kind;
        }
        Some(state)
    }
}

/// A merged file with the states that it leads to.
pub(super) struct MergedFile {
    pub merge: FileMerge,
    pub live: Option<FileState>,
    pub installed: Option<FileState>,
}

/// The inputs of one merge of trees.
pub struct TreeMerger<'a> {
    pub installed: &'a Listing,
    pub live: &'a ObservedLive,
    pub target: &'a Listing,
    pub contents: &'a dyn ContentLoader,
    pub options: &'a MergeOptions,
    pub mode: MergeMode<'a>,
}

impl TreeMerger<'_> {
    pub fn merge_all(&self) -> Result<TreeMerge> {
        let mut plan = TreeMerge {
            deletions: Some(self.options.deletions.clone()),
            ..TreeMerge::default()
        };
        let is_foreign = |path| covers_path(&self.options.disowned, path);
        let (foreign, tasks): (Vec<_>, Vec<_>) = self
            .tasks()?
            .into_iter()
            .partition(|task| is_foreign(task.paths.target));
        // What was installed and is no part of a bundle is dropped from the listing, and stays on disk.
        for task in foreign
            .iter()
            .filter(|it| it.states.installed != it.states.target)
        {
            plan.recorded
                .insert(BundlePath::existing(task.paths.target)?, task.states.target);
        }
        let merge = |task: &FileTask<'_>| self.merge(task, None);
        // One file is not worth starting the threads for.
        let mut files: Vec<MergedFile> = if tasks.len() <= 1 {
            tasks.iter().map(merge).collect::<Result<_>>()?
        } else {
            tasks.par_iter().map(merge).collect::<Result<_>>()?
        };
        self.hold_named(&tasks, &mut files)?;
        self.hold_obstructed(&tasks, &mut files)?;
        // An operator who also added a file that the bundle adds was copying the release, not deleting anything.
        let follows_bundle = tasks
            .iter()
            .any(|task| task.states.installed.is_none() && task.states.live == task.states.target);
        for (task, mut file) in tasks.iter().zip(files) {
            if follows_bundle {
                file.merge.deletions.found.clear();
            }
            self.add(&mut plan, task, file)?;
        }
        for change in &mut plan.changes {
            change.is_undo = self.options.target_kind == TargetKind::Chosen;
        }
        Ok(plan)
    }

    fn merge(&self, task: &FileTask<'_>, obstruction: Option<String>) -> Result<MergedFile> {
        let FileTask { paths, states } = *task;
        let load = |side: Side| match states[side] {
            Some(state) => Ok(self.contents.load(side, paths[side], &state)?.into()),
            None => Ok(Vec::new().into()),
        };
        let job = FileMerger::new(paths, states, self.options, self.mode, &load);
        let loses_link = states.target.is_none()
            && self.live.linked.contains(paths.live)
            && !self.options.policy.of_whole_file(paths.live).is_silent();
        let mut merge = match (obstruction, self.live.obstacles.get(paths.live)) {
            (Some(detail), _) => job.conflict(Reason::Obstructed, Some(detail))?,
            (None, Some(Obstacle::Opaque(why))) => {
                job.unreadable(Reason::Obstructed, why.clone())?
            }
            (None, _) if loses_link => {
                let detail = "you made it a link".to_owned();
                job.conflict(Reason::EditedLiveRemovedInTarget, Some(detail))?
            }
            (None, _) => job.run()?,
        };
        let (mut live_kind, mut recorded_kind) = self.executable_bit(task, &mut merge.changes);
        // A process that has the file open would go on writing to the replaced copy, and its writes would be lost.
        let is_written = task.state_of(&merge.live, live_kind) != states.live;
        if is_written && merge.settled.is_empty() && self.contents.is_open_for_writing(paths.live) {
            merge = job.conflict(Reason::OpenForWriting, None)?;
            (live_kind, recorded_kind) = (None, None);
        }
        Ok(MergedFile {
            live: task.state_of(&merge.live, live_kind),
            installed: task.state_of(&merge.installed, recorded_kind),
            merge,
        })
    }

    /// Decides the executable bit. Returns the kinds of the new live file and of the new installed one.
    fn executable_bit(
        &self,
        task: &FileTask<'_>,
        changes: &mut Vec<Change>,
    ) -> (Option<FileKind>, Option<FileKind>) {
        let kinds = task.states.each(|state| state.kind);
        let kinds = kinds.filter(|kind| *kind != FileKind::Link);
        if kinds.live.is_none() || kinds.target.is_none() || kinds.live == kinds.target {
            return (kinds.live.or(kinds.target), kinds.target);
        }
        let address = Address::of_file(task.paths.target);
        let terms = DecisionTerms::of(self.options.policy.of_whole_file(&address.file));
        // A bit can conflict only where there is no base. Live's is then kept.
        let decision = match decide(kinds, terms) {
            Decision::Apply(_) => Decision::Apply(Reason::Mode),
            Decision::Preserve(_) | Decision::Conflict(_) => Decision::Preserve(Reason::Mode),
            decision => decision,
        };
        if let Some((class, reason)) = decision.listed() {
            changes.push(description(
                &address.file,
                class,
                reason,
                kinds.each(bit_in_words),
            ));
        }
        let mut ruling = FieldRuling::new(address, decision);
        self.mode.revise(&mut [&mut ruling]);
        match ruling.plain_action() {
            FieldAction::TakeTarget => (kinds.target, kinds.target),
            FieldAction::Wait => (kinds.live, kinds.installed),
            _ => (kinds.live, kinds.target),
        }
    }

    /// Turns a write into a conflict where something that the plan does not remove stands in its way.
    fn hold_obstructed(&self, tasks: &[FileTask<'_>], files: &mut [MergedFile]) -> Result<()> {
        let removed: Listing = tasks
            .iter()
            .zip(&*files)
            .filter(|(task, file)| file.live.is_none() || task.is_renamed())
            .filter_map(|(task, _)| {
                Some((
                    BundlePath::existing(task.paths.live).ok()?,
                    task.states.live?,
                ))
            })
            .collect();
        let mut freed = HashSet::new();
        if !self.live.folded.is_empty() {
            freed.extend(removed.paths().map(folded_name));
        }
        for (task, file) in tasks.iter().zip(files) {
            let path = task.paths.target;
            if file.live.is_none() {
                continue;
            }
            let Some(detail) = self.obstruction(path, &removed, &freed) else {
                continue;
            };
            if !file.merge.settled.is_empty() {
                return Err(Error::new(format!("{path} cannot be written: {detail}"))
                    .with_hint("move that out of the way, then run it again"));
            }
            *file = self.merge(task, Some(detail))?;
        }
        Ok(())
    }

    /// Describes what is in the way of a path once these files are removed. `freed` has their [`folded_name`]s.
    fn obstruction(
        &self,
        path: &str,
        removed: &Listing,
        freed: &HashSet<String>,
    ) -> Option<String> {
        match self.live.obstacles.get(path) {
            Some(Obstacle::Folder { files }) if removed.under(path).len() < *files => {
                Some(format!("{path} is a folder with files in it"))
            }
            Some(Obstacle::Under(parent)) if removed.get(parent).is_none() => {
                Some(format!("{parent} is a file, not a folder"))
            }
            Some(Obstacle::Opaque(why)) => Some(why.clone()),
            _ if self.live.folded.contains(path) && !freed.contains(&folded_name(path)) => Some(
                "another file has this name in another case, and this disk cannot hold both".into(),
            ),
            _ => None,
        }
    }

    fn add(&self, plan: &mut TreeMerge, task: &FileTask<'_>, file: MergedFile) -> Result<()> {
        // Outside an upgrade, only a verdict may touch live.
        if self.mode.is_upgrade() || !file.merge.settled.is_empty() {
            self.add_writes(plan, task, &file)?;
        } else if task.is_renamed() {
            plan.changes.extend(file.merge.changes);
            return Ok(());
        }
        let path = task.paths.target;
        if task.is_renamed() {
            plan.recorded
                .insert(BundlePath::existing(task.paths.installed)?, None);
        }
        if file.installed != task.states.installed || task.is_renamed() {
            plan.recorded
                .insert(BundlePath::existing(path)?, file.installed);
        }
        let mut merge = file.merge;
        if task.states.installed.is_none() && file.installed.is_some() {
            merge.deletions.shipped_again.push(Address::of_file(path));
        }
        for (content, state) in [(merge.live, file.live), (merge.installed, file.installed)] {
            if let (MergedContent::New(bytes), Some(state)) = (content, state) {
                plan.new_blobs.insert(state.digest, bytes);
            }
        }
        plan.changes.extend(merge.changes);
        plan.withheld.extend(merge.withheld);
        plan.settled.extend(merge.settled);
        plan.deletions
            .get_or_insert_default()
            .update(merge.deletions);
        plan.warnings.extend(merge.warning);
        plan.unchecked |= merge.unchecked;
        Ok(())
    }

    fn add_writes(
        &self,
        plan: &mut TreeMerge,
        task: &FileTask<'_>,
        file: &MergedFile,
    ) -> Result<()> {
        let FileTask { paths, states } = *task;
        let mut write = FileWrite::new(states.live, file.live);
        if task.is_renamed() {
            write.before = None;
            write.renamed_from = Some(BundlePath::existing(paths.live)?);
        }
        if task.is_renamed() && states.live.is_some() {
            let removal = FileWrite::new(states.live, None);
            plan.writes
                .insert(BundlePath::existing(paths.live)?, removal);
            let renamed = description(
                paths.target,
                Class::CleanApply,
                Reason::Renamed,
                paths.map(Some),
            );
            plan.changes.push(renamed);
        }
        if write.after == write.before {
            return Ok(());
        }
        plan.writes
            .insert(BundlePath::existing(paths.target)?, write);
        // Live's own content is written again when only its name or its executable bit changes.
        if let (MergedContent::Of(Side::Live), Some(state)) = (&file.merge.live, states.live) {
            let bytes = self.contents.load(Side::Live, paths.live, &state)?;
            plan.new_blobs.insert(state.digest, bytes);
        }
        Ok(())
    }
}

/// A change to a file whose values are a few words of ours.
fn description(path: &str, class: Class, reason: Reason, words: Sides<Option<&str>>) -> Change {
    let values = words.each(|words| DataValue::String(words.to_owned()));
    let mut change = Change::new(Address::of_file(path), class, reason, values);
    change.holds = ChangePayload::Description;
    change
}

fn bit_in_words(kind: FileKind) -> &'static str {
    if kind == FileKind::Executable {
        "executable"
    } else {
        "not executable"
    }
}
