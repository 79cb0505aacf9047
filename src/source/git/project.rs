//! What a project's own repository can tell. Nothing here writes to it, or reaches a remote.
//!
//! Paths are relative to the top of the project. An answer is `None` where git cannot give one, as outside a checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{GitCommand, Repository, parts};
use crate::source::address::Source;
use crate::source::context::FetchContext;
use crate::source::reference::CommitId;

/// How many of a folder's latest commits are listed.
const MOST_COMMITS: &str = "--max-count=100";

/// The repository around a project.
#[derive(Clone, Copy)]
pub struct ProjectGit<'c> {
    pub(in crate::source) context: FetchContext<'c>,
    pub(in crate::source) root: &'c Path,
}

impl ProjectGit<'_> {
    /// Runs git with the words of `command`, and then `arguments` as they are.
    fn ask(self, command: &str, arguments: &[&str]) -> Option<String> {
        // A checkout's own configuration could name a monitor, which git would run.
        let git = GitCommand::local(self.context, self.root).setting("core.fsmonitor=false");
        let answer = git
            .args(command.split(' '))
            .args(arguments.iter().copied())
            .text();
        answer.ok()
    }

    /// The files in `folder` that the index has, by their paths inside it.
    pub fn tracked(self, folder: &str) -> Option<BTreeSet<String>> {
        Some(inside(folder, &self.ask("ls-files -z --", &[folder])?))
    }

    /// Whether git ignores all the files in `folder`.
    pub fn is_ignored(self, folder: &str) -> bool {
        let listed = self.ask(
            "ls-files --cached --others --exclude-standard --",
            &[folder],
        );
        listed.is_some_and(|listed| listed.is_empty())
    }

    /// The files in `folder` that the last commit has.
    pub fn committed(self, folder: &str) -> BTreeSet<String> {
        let listed = self.ask("ls-tree -r -z --name-only HEAD --", &[folder]);
        inside(folder, &listed.unwrap_or_default())
    }

    /// For each file that `folder` has ever had, the last commit that changed it, and whether that changed `other`
    /// too. A shallow clone cannot tell.
    pub fn last_changes(
        self,
        folder: &str,
        other: &str,
    ) -> Option<BTreeMap<String, (CommitId, bool)>> {
        if !self.has_whole_history() {
            return None;
        }
        let log = "log --ignore-missing HEAD --full-history --no-renames --relative --format=%x01%H --name-only -z --";
        let mut changes = BTreeMap::new();
        for entry in self.ask(log, &[folder, other])?.split('\u{1}').skip(1) {
            let (commit, paths) = entry.split_once('\0')?;
            let has_other = paths
                .split('\0')
                .any(|path| path.trim_start_matches('\n') == other);
            for path in inside(folder, paths) {
                changes
                    .entry(path)
                    .or_insert((CommitId::parse(commit)?, has_other));
            }
        }
        Some(changes)
    }

    pub fn has_whole_history(self) -> bool {
        let answer = self.ask("rev-parse --is-shallow-repository", &[]);
        answer.is_some_and(|it| it.trim() == "false")
    }

    /// The latest commit up to `revision` that was made by `time`, in seconds since the Unix epoch.
    pub fn commit_by(self, revision: &str, time: i64) -> Option<CommitId> {
        let limit = format!("--min-age={time}");
        commit_ids(self.ask("rev-list -1", &[&limit, revision, "--"])).pop()
    }

    /// The commits that have come with `commit` or since: all that its first parent lacks.
    pub fn commits_from(self, commit: &CommitId) -> Vec<CommitId> {
        commit_ids(self.ask("rev-list --ignore-missing HEAD", &[&format!("^{commit}^")]))
    }

    /// The files in `folder` that have CRLF here only because of how this checkout is set up.
    pub fn converted_to_crlf(self, folder: &str) -> Option<BTreeSet<String>> {
        let listed = self.ask("ls-files --eol --cached --others -z --", &[folder])?;
        let autocrlf = self.ask("config --type=bool-or-str core.autocrlf", &[]);
        let converts_all = autocrlf.is_some_and(|value| value.trim() != "false");
        let mut converted = String::new();
        for (state, path) in listed
            .split('\0')
            .filter_map(|entry| entry.split_once('\t'))
        {
            let is_text =
                state.contains("attr/text") || (converts_all && !state.contains("attr/-text"));
            let is_so_everywhere = state.contains("i/crlf") || state.contains("eol=crlf");
            if state.contains("w/crlf") && is_text && !is_so_everywhere {
                converted.extend([path, "\0"]);
            }
        }
        Some(inside(folder, &converted))
    }

    /// The latest commit of the main line that put `text` into `file`, or took it out.
    pub fn commit_that_brought(self, file: &str, text: &str) -> Option<CommitId> {
        let log = "log -1 --first-parent -m --no-patch --no-textconv --format=%H -S";
        CommitId::parse(self.ask(log, &[text, "--", file])?.trim())
    }

    /// The latest commits that changed `folder`.
    pub fn commits_of(self, folder: &str) -> Vec<CommitId> {
        commit_ids(self.ask("log --format=%H", &[MOST_COMMITS, "--", folder]))
    }

    /// Whether every file that `folder` had at the revision `from` is the same at `to`.
    pub fn has_kept_files(self, folder: &str, from: &str, to: &str) -> bool {
        let diff = "diff-tree -r --no-renames --diff-filter=a --name-only";
        self.ask(diff, &[from, to, "--", folder])
            .is_some_and(|changed| changed.is_empty())
    }

    /// A file's text at a revision.
    pub fn text_at(self, revision: &str, file: &str) -> Option<String> {
        self.ask("cat-file blob", &[&format!("{revision}:./{file}")])
    }

    pub fn head(self) -> Option<CommitId> {
        CommitId::parse(self.ask("rev-parse HEAD", &[])?.trim())
    }

    /// A copy, in the cache, of `folder` as `commit` has it.
    pub fn folder_at(self, commit: &CommitId, folder: &str) -> Option<PathBuf> {
        let answer = self.ask("rev-parse --show-toplevel --show-prefix", &[])?;
        let (top, prefix) = answer.split_once('\n')?;
        let inside = format!("{}{folder}", prefix.trim_end_matches('\n'));
        let source = Source::path(top).with_inside(inside.clone());
        let repository = Repository::checkout(self.context, Path::new(top));
        let entry = parts::store_folders(&repository, commit, &source, &[]).ok()?;
        self.context.cache.open(&entry, &inside).ok()
    }
}

/// The paths inside `folder`, out of a list that NULs divide. If `folder` is a file, that is its name.
fn inside(folder: &str, listed: &str) -> BTreeSet<String> {
    let paths = listed
        .split('\0')
        .map(|path| Path::new(path.trim_start_matches('\n')));
    let inside = paths.filter_map(|path| match path.strip_prefix(folder).ok()?.to_str()? {
        "" => path.file_name()?.to_str(),
        inside => Some(inside),
    });
    inside.map(str::to_owned).collect()
}

fn commit_ids(listed: Option<String>) -> Vec<CommitId> {
    let lines = listed.iter().flat_map(|listed| listed.lines());
    lines.filter_map(CommitId::parse).collect()
}
