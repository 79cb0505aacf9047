//! Keeps a file that the bundle removes for as long as the operator's text names it.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::merger::{FileTask, MergedFile, TreeMerger};
use crate::document::DecodedText;
use crate::error::Result;
use crate::merge::file::{FileMerger, MergedContent};
use crate::merge::model::{Reason, TargetKind};
use crate::merge::policy::Handling;
use crate::tree::{FileState, Side};

impl TreeMerger<'_> {
    /// Turns a removal into a conflict where a line that live will have, and the target lacks, names the file.
    pub(super) fn hold_named(
        &self,
        tasks: &[FileTask<'_>],
        files: &mut [MergedFile],
    ) -> Result<()> {
        let is_removed = |at: &usize| {
            let (FileTask { paths, states }, file) = (tasks[*at], &files[*at]);
            states.live.is_some()
                && states.target.is_none()
                && file.live.is_none()
                && self.options.policy.of_whole_file(paths.live) != Handling::TakeTarget
        };
        let removed = (0..tasks.len()).filter(is_removed);
        let mut removed: HashMap<&str, usize> =
            removed.map(|at| (tasks[at].paths.live, at)).collect();
        if removed.is_empty()
            || !self.mode.is_upgrade()
            || self.options.target_kind != TargetKind::Release
        {
            return Ok(());
        }
        let mut named = Vec::new();
        for (task, file) in tasks.iter().zip(&*files) {
            let own = self.own_lines(task, file)?;
            for path in paths_in(&own, task.paths.target, |path| {
                self.target.get(path).is_some()
            }) {
                named.extend(
                    removed
                        .remove(path.as_str())
                        .map(|at| (at, task.paths.target)),
                );
            }
        }
        for (at, by) in named {
            let FileTask { paths, states } = tasks[at];
            let load = |side: Side| Ok(self.bytes(side, paths[side], states[side])?.into());
            let job = FileMerger::new(paths, states, self.options, self.mode, &load);
            files[at] = MergedFile {
                merge: job.conflict(
                    Reason::StillNamed,
                    Some(format!("your text in {by} names it")),
                )?,
                live: states.live,
                installed: states.installed,
            };
        }
        Ok(())
    }

    fn bytes(&self, side: Side, path: &str, state: Option<FileState>) -> Result<Vec<u8>> {
        match state.filter(|it| it.size <= self.options.limits.parsed_bytes) {
            Some(state) => self.contents.load(side, path, &state),
            None => Ok(Vec::new()),
        }
    }

    /// The lines of an edited file, once merged, that the target's copy lacks. A runtime's notes are no edit.
    fn own_lines(&self, task: &FileTask<'_>, file: &MergedFile) -> Result<String> {
        let FileTask { paths, states } = *task;
        let merged = match &file.merge.live {
            _ if file.merge.changes.is_empty() || file.live == states.target => {
                return Ok(String::new());
            }
            MergedContent::New(bytes) => bytes.clone(),
            MergedContent::Of(side) => self.bytes(*side, paths[*side], states[*side])?,
        };
        let shipped = self.bytes(Side::Target, paths.target, states.target)?;
        let [merged, shipped] =
            [&merged, &shipped].map(|it| DecodedText::decode(it).map(|text| text.body));
        let shipped: HashSet<&str> = shipped
            .iter()
            .flat_map(|it| it.split_inclusive('\n'))
            .collect();
        let lines = merged.iter().flat_map(|it| it.split_inclusive('\n'));
        Ok(lines.filter(|line| !shipped.contains(line)).collect())
    }
}

/// The paths in the bundle that the words of a text in `file` may stand for, but for words that name a file that `stays`.
fn paths_in(text: &str, file: &str, stays: impl Fn(&str) -> bool) -> Vec<String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"_-./".contains(letter));
    let mut paths = Vec::new();
    for word in words
        .map(|word| word.trim_end_matches('.'))
        .filter(|word| word.contains(['.', '/']))
    {
        let mut folder = Path::new(file).parent();
        let mut rest = word.trim_start_matches("./");
        while let Some(below) = rest.strip_prefix("../") {
            (folder, rest) = (folder.and_then(Path::parent), below);
        }
        let beside = folder.map(|folder| folder.join(rest).to_string_lossy().into_owned());
        // A path may begin outside the bundle, as in `${CLAUDE_SKILL_DIR}/run.sh`.
        let ends = word.match_indices('/').map(|(at, _)| &word[at + 1..]);
        let from_top = [word].into_iter().chain(ends).map(str::to_owned);
        paths.extend(
            beside
                .into_iter()
                .chain(from_top)
                .take_while(|path| !stays(path)),
        );
    }
    paths
}
