//! Finds the commit that a hand-made copy was most likely taken from.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use tracing::{debug, trace};

use super::overlap::LineHashes;
use super::repository::{Repository, read_start};
use super::tree::{file_kind, joined};
use super::{moves, parts};
use crate::bundle::read_if_file;
use crate::error::Result;
use crate::source::address::Source;
use crate::source::reference::CommitId;
use crate::source::resolved::ResolvedSource;
use crate::tree::BundlePath;

/// A commit that shares less than this with the copy is no base at all.
const LEAST_LIKENESS: f64 = 0.3;
/// How many times a bundle is followed back to an earlier folder.
const MOST_MOVES: usize = 8;
/// How many bytes of a bundle's history a search by content keeps. Releases beyond that match nothing.
const MOST_CONTENT: u64 = 256 << 20;
/// Each commit of the main line, oldest first, with the blobs that it changed.
const RAW_LOG: &str =
    "log --first-parent -m --root --reverse --raw -z --no-renames --no-abbrev --no-color";

/// The commit that was chosen, and how well it matched.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BaseCommit {
    pub commit: String,
    pub date: String,
    /// How many commits that changed the bundle were compared.
    pub candidates: usize,
    pub files: usize,
    pub identical_files: usize,
    /// The share of lines that the commit and the copy have in common, from 0 to 1.
    pub likeness: f64,
    /// The bundle's path in that commit, which differs from today's if it has moved since.
    #[serde(skip)]
    pub inside: String,
    /// Its files, in the cache.
    #[serde(skip)]
    pub path: PathBuf,
}

struct PastCommit {
    id: CommitId,
    date: String,
    parent: Option<CommitId>,
    changes: Vec<RawChange>,
}

/// What a commit left at a path, as `git log --raw` prints it.
struct RawChange {
    path: String,
    mode: String,
    id: String,
}

impl RawChange {
    /// Gives the new blob, unless the path was deleted or is a submodule now.
    fn blob(&self) -> Option<&str> {
        file_kind(&self.mode).map(|_| self.id.as_str())
    }
}

/// The commits that changed a bundle while it was in one folder, oldest first.
struct FolderHistory {
    folder: String,
    commits: Vec<PastCommit>,
}

/// Every version of every file, compared with the copy.
struct CopyComparison<'e> {
    /// The score of each version by itself, by path and blob.
    scores: HashMap<(&'e str, &'e str), MatchScore>,
    /// The lines of the copy, in the files that some commit has.
    copy_lines: usize,
}

/// How some files, or all of a commit's, compare with the copy.
#[derive(Clone, Copy, Default)]
struct MatchScore {
    files: usize,
    identical_files: usize,
    lines: usize,
    shared: usize,
}

impl MatchScore {
    fn plus(self, other: &MatchScore) -> MatchScore {
        MatchScore {
            files: self.files + other.files,
            identical_files: self.identical_files + other.identical_files,
            lines: self.lines + other.lines,
            shared: self.shared + other.shared,
        }
    }

    /// The lines that only the commit has, plus those that only the copy has.
    fn distance(&self, copy_lines: usize) -> usize {
        self.lines + copy_lines - 2 * self.shared
    }
}

/// The commit up to `head` in which the bundle that is now at `source` was most like `copy`.
pub fn closest(
    repository: &Repository<'_>,
    source: &Source,
    head: &CommitId,
    copy: &Path,
) -> Result<Option<BaseCommit>> {
    let histories = folder_histories(repository, head, &source.inside)?;
    let comparison = compare(repository, &histories, copy)?;
    let mut scored = Vec::new();
    let score_of = |path, blob| comparison.scores.get(&(path, blob)).copied();
    replay(&histories, score_of, |folder, commit, files| {
        let score = files.values().fold(MatchScore::default(), MatchScore::plus);
        trace!(commit = %commit.id, distance = score.distance(comparison.copy_lines), "compared");
        scored.push((folder, commit, score));
    });
    // Of equals the oldest wins: too old a base shows a conflict, and too new a one hides an update.
    let best = scored
        .iter()
        .filter(|(_, _, score)| score.files > 0)
        .min_by_key(|(_, _, score)| score.distance(comparison.copy_lines));
    let Some((folder, commit, score)) = best else {
        debug!("no base: no commit up to {head} has files at {source}");
        return Ok(None);
    };
    let likeness =
        crate::merge::dice_score(score.shared as f64, score.lines + comparison.copy_lines);
    let (id, count) = (&commit.id, scored.len());
    debug!(
        likeness,
        folder, "{id} is the oldest of the closest among {count} commits"
    );
    if likeness < LEAST_LIKENESS {
        debug!("no base: its likeness is under {LEAST_LIKENESS}");
        return Ok(None);
    }
    let then = source.with_inside((*folder).to_owned());
    let entry = parts::store_folders(repository, &commit.id, &then, &[])?;
    Ok(Some(BaseCommit {
        commit: commit.id.to_string(),
        date: commit.date.clone(),
        candidates: count,
        files: score.files,
        identical_files: score.identical_files,
        likeness,
        path: repository.context.cache.open(&entry, folder)?,
        inside: then.inside,
    }))
}

/// Finds the oldest commit up to `head` that has the tree `id`, and the folder that it is there. Of
/// several folders, that of `source` is taken.
pub fn find_tree(
    repository: &Repository<'_>,
    source: &Source,
    head: &CommitId,
    id: &CommitId,
) -> Result<Option<ResolvedSource>> {
    let id = id.as_str();
    let roots = repository.read(["log", "--reverse", "--format=%T %H", head.as_str(), "--"])?;
    for (root, commit) in roots.lines().filter_map(|line| line.split_once(' ')) {
        if root == id {
            return Ok(CommitId::parse(commit).map(|commit| chosen(source, &commit, "")));
        }
    }
    // A tree that was installed may never have been on the main line, so merges are searched too.
    let search = format!("--find-object={id}");
    let arguments = RAW_LOG.split(' ').filter(|word| *word != "--first-parent");
    let arguments = arguments.chain(["-t", &search, "--format=%H %cs %P", head.as_str(), "--"]);
    let log = repository.read(arguments)?;
    let mut found = Vec::new();
    for commit in parse_log(&log, "") {
        for change in &commit.changes {
            if change.id == id && change.mode == "040000" {
                found.push((commit.id.clone(), change.path.clone()));
            }
        }
    }
    let in_usual_folder = found.iter().find(|(_, folder)| *folder == source.inside);
    let best = in_usual_folder.or(found.first());
    Ok(best.map(|(commit, folder)| chosen(source, commit, folder)))
}

fn chosen(source: &Source, commit: &CommitId, folder: &str) -> ResolvedSource {
    debug!(
        folder,
        "the base is {commit}, whose files have the recorded hash"
    );
    source.with_inside(folder.to_owned()).at_commit(commit)
}

/// Judges one release of a bundle by the path and content of each of its files.
pub type ContentTest<'a> = &'a dyn Fn(Vec<(&str, &[u8])>) -> bool;

/// Finds the newest commit up to `head` whose files of the bundle pass `test`, and their folder.
pub fn find_content(
    repository: &Repository<'_>,
    source: &Source,
    head: &CommitId,
    test: ContentTest<'_>,
) -> Result<Option<ResolvedSource>> {
    let histories = folder_histories(repository, head, &source.inside)?;
    let blobs: BTreeSet<&str> = all_changes(&histories)
        .filter_map(RawChange::blob)
        .collect();
    repository.fetch_blobs(blobs.iter().copied())?;
    let blobs: Vec<(&str, &str)> = blobs.into_iter().map(|blob| (blob, blob)).collect();
    let mut contents = HashMap::new();
    let mut room = MOST_CONTENT;
    repository.read_blobs(&blobs, |blob, _, content| {
        let bytes = read_start(content, room)?;
        room -= bytes.len() as u64;
        contents.insert(*blob, bytes);
        Ok(())
    })?;
    let mut found = None;
    let content_of = |_, blob| contents.get(blob).map(Vec::as_slice);
    replay(&histories, content_of, |folder, commit, files| {
        if test(files.clone().into_iter().collect()) {
            found = Some((commit, folder));
        }
    });
    Ok(found.map(|(commit, folder)| chosen(source, &commit.id, folder)))
}

fn all_changes(histories: &[FolderHistory]) -> impl Iterator<Item = &RawChange> {
    let commits = histories.iter().flat_map(|history| &history.commits);
    commits.flat_map(|commit| &commit.changes)
}

/// Shows `visit` the bundle's folder and files as each commit left them, oldest first. `value_of`
/// gives what stands for a file, from its path and blob.
fn replay<'e, T>(
    histories: &'e [FolderHistory],
    value_of: impl Fn(&'e str, &'e str) -> Option<T>,
    mut visit: impl FnMut(&'e str, &'e PastCommit, &BTreeMap<&'e str, T>),
) {
    for history in histories {
        let mut files = BTreeMap::new();
        for commit in &history.commits {
            for change in &commit.changes {
                match change.blob().and_then(|blob| value_of(&change.path, blob)) {
                    Some(value) => files.insert(change.path.as_str(), value),
                    None => files.remove(change.path.as_str()),
                };
            }
            visit(&history.folder, commit, &files);
        }
    }
}

/// The bundle's history, back through each folder that it was in, oldest first.
fn folder_histories(
    repository: &Repository<'_>,
    head: &CommitId,
    folder: &str,
) -> Result<Vec<FolderHistory>> {
    let mut histories = vec![folder_history(repository, head, folder.to_owned())?];
    while histories.len() <= MOST_MOVES
        && let Some(first) = histories[0].commits.first()
        && let Some(parent) = &first.parent
        && let Some(folder) = moves::find(repository, &first.id, &histories[0].folder, parent)?
    {
        debug!("{} moved the bundle from `{folder}`", first.id);
        histories.insert(0, folder_history(repository, parent, folder)?);
    }
    Ok(histories)
}

fn folder_history(
    repository: &Repository<'_>,
    head: &CommitId,
    folder: String,
) -> Result<FolderHistory> {
    let prefix = joined(&folder, "");
    let mut arguments: Vec<&str> = RAW_LOG.split(' ').collect();
    arguments.extend(["--format=%H %cs %P", head.as_str(), "--"]);
    arguments.push(if prefix.is_empty() { "." } else { &prefix });
    let commits = parse_log(&repository.read(arguments)?, &prefix);
    Ok(FolderHistory { folder, commits })
}

/// Parses `git log --raw -z`, and keeps the changes below `prefix`, with their paths from there.
fn parse_log(log: &str, prefix: &str) -> Vec<PastCommit> {
    let mut commits: Vec<PastCommit> = Vec::new();
    let mut fields = log.split('\0');
    while let Some(field) = fields.next() {
        let words: Vec<&str> = field.split_whitespace().collect();
        match words.as_slice() {
            [old_mode, mode, _, id, _] if old_mode.starts_with(':') => {
                let path = fields.next().and_then(|path| path.strip_prefix(prefix));
                if let (Some(path), Some(commit)) = (path, commits.last_mut()) {
                    let [path, mode, id] = [path, mode, id].map(str::to_owned);
                    commit.changes.push(RawChange { path, mode, id });
                }
            }
            [id, date, parents @ ..] => commits.extend(CommitId::parse(id).map(|id| PastCommit {
                id,
                date: (*date).to_owned(),
                parent: parents.first().and_then(|id| CommitId::parse(id)),
                changes: Vec::new(),
            })),
            _ => {}
        }
    }
    commits
}

fn compare<'e>(
    repository: &Repository<'_>,
    histories: &'e [FolderHistory],
    copy: &Path,
) -> Result<CopyComparison<'e>> {
    let most = repository.context.config.limits.parsed_bytes;
    let mut copied: HashMap<&str, LineHashes> = HashMap::new();
    let mut versions = BTreeSet::new();
    for change in all_changes(histories) {
        let path = change.path.as_str();
        copied
            .entry(path)
            .or_insert_with(|| lines_in_copy(copy, path, most));
        versions.extend(change.blob().map(|blob| (blob, (path, blob))));
    }
    let versions = Vec::from_iter(versions);
    repository.fetch_blobs(versions.iter().map(|(blob, _)| *blob))?;
    let mut scores = HashMap::new();
    repository.read_blobs(&versions, |&(path, blob), _, content| {
        let lines = LineHashes::of(&read_start(content, most)?);
        let score = MatchScore {
            files: 1,
            identical_files: usize::from(lines == copied[path]),
            lines: lines.count(),
            shared: lines.shared_with(&copied[path]),
        };
        scores.insert((path, blob), score);
        Ok(())
    })?;
    Ok(CopyComparison {
        scores,
        copy_lines: copied.values().map(LineHashes::count).sum(),
    })
}

/// A file that the copy lacks, or that cannot be read, has no lines to match.
fn lines_in_copy(copy: &Path, path: &str, most: u64) -> LineHashes {
    if let Ok(path) = BundlePath::existing(path)
        && let Ok(Some(bytes)) = read_if_file(&copy.join(path), most)
    {
        return LineHashes::of(&bytes);
    }
    LineHashes::default()
}
