//! The three-way rule for a tree of files: which to write and remove, and what to record as installed.

use std::collections::{BTreeMap, HashMap, HashSet};

use rayon::prelude::*;

use super::file::{Content, FileMerge, Job};
use super::{Address, Change, Class, Options, Reason, Verdict, derived, renames};
use crate::document::Data;
use crate::error::{Error, Result};
use crate::merge::policy::Handling;
use crate::tree::{
    BundlePath, Digest, FileKind, FileState, Listing, Observed, Obstacle, Side, Sides,
};

/// Gives a file's bytes when a merge needs more than its digest.
pub trait Contents: Sync {
    fn load(&self, side: Side, path: &str, state: &FileState) -> Result<Vec<u8>>;
}

/// One live file that changes.
#[derive(Clone, Debug)]
pub struct Write {
    pub before: Option<FileState>,
    pub after: Option<FileState>,
    /// The live file that this one takes over from, and whose permissions it keeps.
    pub renamed_from: Option<BundlePath>,
}

#[derive(Debug, Default)]
pub struct TreeMerge {
    pub writes: BTreeMap<BundlePath, Write>,
    /// Where the new installed differs from the old.
    pub recorded: BTreeMap<BundlePath, Option<FileState>>,
    /// The content of written and recorded files that the target does not have at that path.
    pub made: HashMap<Digest, Vec<u8>>,
    pub changes: Vec<Change>,
    /// The addresses whose verdicts were carried out.
    pub settled: Vec<Address>,
    pub warnings: Vec<String>,
    /// Some live file could not be compared.
    pub unchecked: bool,
}

impl TreeMerge {
    /// Plans new content for a live file.
    pub fn write(&mut self, path: &str, live: Option<FileState>, bytes: Vec<u8>) {
        let planned = self.writes.remove(path).unwrap_or(Write {
            before: live,
            after: live,
            renamed_from: None,
        });
        let after = FileState::of(
            &bytes,
            planned
                .after
                .filter(|state| !state.is_link())
                .map_or(FileKind::Plain, |state| state.kind),
        );
        if Some(after) != live {
            self.made.insert(after.digest, bytes);
            self.writes.insert(
                path.into(),
                Write {
                    after: Some(after),
                    ..planned
                },
            );
        }
    }

    /// What a live file will hold.
    pub fn result(
        &self,
        path: &str,
        live: Option<FileState>,
        contents: &dyn Contents,
    ) -> Result<Option<Vec<u8>>> {
        match self
            .writes
            .get(path)
            .map_or((live, Side::Live), |write| (write.after, Side::Target))
        {
            (None, _) => Ok(None),
            (Some(state), side) => self
                .made
                .get(&state.digest)
                .cloned()
                .map_or_else(|| contents.load(side, path, &state), Ok)
                .map(Some),
        }
    }
}

/// One file's three states, which for a renamed file are at two paths.
struct Task<'a> {
    paths: Sides<&'a str>,
    states: Sides<Option<FileState>>,
}

struct Merger<'a> {
    live: &'a Observed,
    contents: &'a dyn Contents,
    options: &'a Options,
}

pub fn merge_trees(
    installed: &Listing,
    live: &Observed,
    target: &Listing,
    contents: &dyn Contents,
    options: &Options,
) -> Result<TreeMerge> {
    let merger = Merger {
        live,
        contents,
        options,
    };
    let unsettled = Listing::zip(Sides {
        installed,
        live: &live.files,
        target,
    })
    .filter(|(_, states)| {
        (states.installed != states.live || states.live != states.target)
            && states.installed.or(states.target).is_some()
    });
    let tasks = unsettled.map(|(path, states)| Task {
        paths: Sides::from_fn(|_| path),
        states,
    });
    let mut tasks = merger.follow_renames(tasks.collect())?;
    if let Some(verdicts) = &options.only {
        let files: HashSet<&str> = verdicts
            .keys()
            .map(|address| address.file.as_str())
            .collect();
        tasks.retain(|task| files.contains(task.paths.target));
    }
    let merge = |task| merger.merge(task, None);
    let mut outcomes: Vec<Outcome> = match tasks.len() {
        0 | 1 => tasks.iter().map(merge).collect::<Result<_>>()?,
        _ => tasks.par_iter().map(merge).collect::<Result<_>>()?,
    };
    merger.hold_obstructed(&tasks, &mut outcomes)?;

    let mut plan = TreeMerge::default();
    for (task, outcome) in tasks.iter().zip(outcomes) {
        merger.add(&mut plan, task, outcome)?;
    }
    derived::refresh(&mut plan, &live.files, target, contents, options)?;
    Ok(plan)
}

/// A merged file with the states that it leads to.
struct Outcome {
    merge: FileMerge,
    live: Option<FileState>,
    installed: Option<FileState>,
}

impl<'a> Merger<'a> {
    fn follow_renames(&self, mut tasks: Vec<Task<'a>>) -> Result<Vec<Task<'a>>> {
        let only_on = |side: Side, other: Side| -> Vec<(&str, FileState)> {
            tasks
                .iter()
                .filter(|task| task.states[other].is_none())
                .filter_map(|task| Some((task.paths.target, task.states[side]?)))
                .collect()
        };
        let is_touched = |task: &Task<'_>| {
            task.states.target.is_none()
                && (task.states.live != task.states.installed
                    || self.live.private.contains(task.paths.live))
        };
        let added = if tasks.iter().any(is_touched) {
            only_on(Side::Target, Side::Installed)
        } else {
            Vec::new()
        };
        if added.is_empty() {
            return Ok(tasks);
        }
        let moves = renames::find(
            &only_on(Side::Installed, Side::Target),
            &added,
            self.contents,
        )?;
        let index: HashMap<&str, usize> = tasks
            .iter()
            .enumerate()
            .map(|(at, task)| (task.paths.target, at))
            .collect();
        let mut followed = HashSet::new();
        for (old, new) in moves {
            let (from, occupant) = (tasks[index[old]].states, tasks[index[new]].states.live);
            let is_merged = |path: &str| {
                !self.live.obstacles.contains_key(path)
                    && !self
                        .options
                        .policy
                        .for_file(path)
                        .handling(&Address::of_file(path))
                        .is_silent()
            };
            // With the new path occupied, or a link that cannot be moved, the old one stays an edit against a deletion.
            if is_touched(&tasks[index[old]])
                && is_merged(old)
                && is_merged(new)
                && occupant.is_none()
                && !self.live.linked.contains(old)
            {
                let task = &mut tasks[index[new]];
                (task.paths.installed, task.states.installed) = (old, from.installed);
                (task.paths.live, task.states.live) = (old, from.live);
                followed.insert(old);
            }
        }
        tasks.retain(|task| !followed.contains(task.paths.target));
        Ok(tasks)
    }

    fn merge(&self, task: &Task<'_>, obstruction: Option<String>) -> Result<Outcome> {
        let Task { paths, states } = *task;
        let load = |side: Side| {
            states[side]
                .map_or(Ok(Vec::new()), |state| {
                    self.contents.load(side, paths[side], &state)
                })
                .map(Into::into)
        };
        let job = Job::new(paths.target, states, self.options, &load).renamed_from(paths.installed);
        let is_merged = || {
            !self
                .options
                .policy
                .for_file(paths.live)
                .handling(&Address::of_file(paths.live))
                .is_silent()
        };
        let loses_link =
            states.target.is_none() && self.live.linked.contains(paths.live) && is_merged();
        let mut merge = match (obstruction, self.live.obstacles.get(paths.live)) {
            (Some(detail), _) => job.conflict(Reason::Obstructed, Some(detail))?,
            (None, Some(Obstacle::Opaque(why))) => {
                job.unreadable(Reason::Obstructed, why.clone())?
            }
            (None, _) if loses_link => job.conflict(
                Reason::EditedLiveRemovedInTarget,
                Some("you made it a link".to_owned()),
            )?,
            (None, _) => job.run()?,
        };
        let kind = self.kind(task, &mut merge);
        let state = |content: &Content, kind: Option<FileKind>| {
            let state = match content {
                Content::Of(side) => states[*side]?,
                Content::New(bytes) => FileState::of(bytes, FileKind::Plain),
            };
            Some(FileState {
                kind: kind.filter(|_| !state.is_link()).unwrap_or(state.kind),
                ..state
            })
        };
        let recorded_kind = states[if self.options.only.is_some() {
            Side::Installed
        } else {
            Side::Target
        }]
        .map(|state| state.kind);
        let recorded_kind = recorded_kind.filter(|kind| {
            *kind != FileKind::Link && !matches!(merge.installed, Content::Of(Side::Target))
        });
        Ok(Outcome {
            live: state(&merge.live, kind),
            installed: state(&merge.installed, recorded_kind),
            merge,
        })
    }

    /// The three-way rule on the executable bit, which having two values cannot conflict.
    fn kind(&self, task: &Task<'_>, merge: &mut FileMerge) -> Option<FileKind> {
        let kinds = task
            .states
            .each(|state| state.kind)
            .filter(|kind| *kind != FileKind::Link);
        let Some((live, target)) = kinds
            .live
            .zip(kinds.target)
            .filter(|(live, target)| live != target)
        else {
            return kinds.live.or(kinds.target);
        };
        let address = Address::of_file(task.paths.target);
        let class = match self
            .options
            .policy
            .for_file(&address.file)
            .handling(&address)
        {
            _ if self.options.verdict(&address) == Some(&Verdict::Reset) => return Some(target),
            handling if handling.is_silent() || self.options.only.is_some() => return Some(live),
            handling if handling == Handling::TakeTarget || kinds.installed == Some(live) => {
                Class::CleanApply
            }
            _ => Class::PreserveLocal,
        };
        let word = |kind| {
            Data::String(
                if kind == FileKind::Executable {
                    "executable"
                } else {
                    "not executable"
                }
                .to_owned(),
            )
        };
        merge
            .changes
            .push(Change::new(address, class, Reason::Mode, kinds.each(word)));
        Some(if class == Class::CleanApply {
            target
        } else {
            live
        })
    }

    /// Turns a write into a conflict where something that the plan does not remove stands in its way.
    fn hold_obstructed(&self, tasks: &[Task<'_>], outcomes: &mut [Outcome]) -> Result<()> {
        let leaves = |(task, outcome): &(&Task<'_>, &Outcome)| {
            outcome.live.is_none() || task.paths.live != task.paths.target
        };
        let removed: Listing = tasks
            .iter()
            .zip(&*outcomes)
            .filter(leaves)
            .filter_map(|(task, _)| Some((task.paths.live.into(), task.states.live?)))
            .collect();
        let freed: HashSet<String> = removed
            .paths()
            .filter(|_| !self.live.folded.is_empty())
            .map(str::to_lowercase)
            .collect();
        for (task, outcome) in tasks
            .iter()
            .zip(outcomes)
            .filter(|(_, outcome)| outcome.live.is_some())
        {
            let path = task.paths.target;
            let detail = match self.live.obstacles.get(path) {
                Some(Obstacle::Folder { files }) if removed.under(path).len() < *files => {
                    format!("{path} is a folder with files in it")
                }
                Some(Obstacle::Under(parent)) if removed.get(parent).is_none() => {
                    format!("{parent} is a file, not a folder")
                }
                Some(Obstacle::Opaque(why)) => why.clone(),
                _ if self.live.folded.contains(path) && !freed.contains(&path.to_lowercase()) => {
                    "another file has this name in another case, and this disk cannot hold both"
                        .to_owned()
                }
                _ => continue,
            };
            if self.options.only.is_some() {
                return Err(Error::new(format!("{path} cannot be written: {detail}"))
                    .with_hint("move that out of the way, then run it again"));
            }
            *outcome = self.merge(task, Some(detail))?;
        }
        Ok(())
    }

    fn add(&self, plan: &mut TreeMerge, task: &Task<'_>, outcome: Outcome) -> Result<()> {
        let Outcome {
            merge,
            live,
            installed,
        } = outcome;
        let Task { paths, states } = *task;
        if self.options.only.is_some() && merge.settled.is_empty() {
            return Ok(());
        }
        let mut before = states.live;
        if let Some(moved) = states.live.filter(|_| paths.live != paths.target) {
            plan.writes.insert(
                paths.live.into(),
                Write {
                    before: before.take(),
                    after: None,
                    renamed_from: None,
                },
            );
            let names = Sides {
                installed: paths.installed,
                ..paths
            }
            .map(|path| Some(Data::String(path.into())));
            plan.changes.push(Change::new(
                Address::of_file(paths.target),
                Class::CleanApply,
                Reason::Renamed,
                names,
            ));
            plan.made.insert(
                moved.digest,
                self.contents.load(Side::Live, paths.live, &moved)?,
            );
        }
        if live != before {
            let renamed_from = (paths.live != paths.target).then(|| paths.live.into());
            plan.writes.insert(
                paths.target.into(),
                Write {
                    before,
                    after: live,
                    renamed_from,
                },
            );
            if let (Content::Of(Side::Live), Some(state)) = (&merge.live, before) {
                plan.made.insert(
                    state.digest,
                    self.contents.load(Side::Live, paths.live, &state)?,
                );
            }
        }
        if paths.installed != paths.target {
            plan.recorded.insert(paths.installed.into(), None);
        }
        if installed != states.installed || paths.installed != paths.target {
            plan.recorded.insert(paths.target.into(), installed);
        }
        for (content, state) in [(merge.live, live), (merge.installed, installed)] {
            if let (Content::New(bytes), Some(state)) = (content, state) {
                plan.made.insert(state.digest, bytes);
            }
        }
        plan.changes.extend(merge.changes);
        plan.settled.extend(merge.settled);
        plan.warnings.extend(merge.warning);
        plan.unchecked |= merge.unchecked;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Contents for Sides<&str> {
        fn load(&self, side: Side, _: &str, _: &FileState) -> Result<Vec<u8>> {
            Ok(self[side].into())
        }
    }

    /// The plan for `a.txt` becoming `A.txt` on a disk that ignores case.
    fn respelled(texts: Sides<&str>) -> TreeMerge {
        let only = |path: &str, text: &str| -> Listing {
            [(path.into(), FileState::of(text.as_bytes(), FileKind::Plain))]
                .into_iter()
                .collect()
        };
        let live = Observed {
            files: only("a.txt", texts.live),
            folded: ["A.txt".into()].into(),
            ..Observed::default()
        };
        merge_trees(
            &only("a.txt", texts.installed),
            &live,
            &only("A.txt", texts.target),
            &texts,
            &Options::default(),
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
