//! Finds the commit that a hand-made copy was most likely taken from.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::moves;
use super::overlap::Lines;
use super::parts;
use super::repository::{Repository, read_start};
use super::tree::{Item, joined};
use crate::bundle::read_if_file;
use crate::error::Result;
use crate::source::address::{Source, join_inside};
use crate::source::reference::CommitId;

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
pub struct Base {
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

struct Commit {
    id: CommitId,
    date: String,
    parent: Option<CommitId>,
    /// Each path from the bundle's folder, with its new blob; none if it was deleted.
    changes: Vec<(String, Option<String>)>,
}

/// The commits that changed a bundle while it was in one folder, oldest first.
struct Era {
    folder: String,
    commits: Vec<Commit>,
}

/// How one version of a file compares with the copy's.
#[derive(Clone, Copy)]
struct Overlap {
    lines: usize,
    shared: usize,
    is_identical: bool,
}

/// Every version of every file, set against the copy.
struct Comparison<'e> {
    /// By path and blob.
    overlaps: HashMap<(&'e str, &'e str), Overlap>,
    /// The lines of the copy, in the files that some commit has.
    copy_lines: usize,
}

/// How a whole commit compares with the copy.
#[derive(Clone, Copy, Default)]
struct Score {
    files: usize,
    identical_files: usize,
    lines: usize,
    shared: usize,
}

impl Score {
    fn add(&mut self, file: Overlap) {
        self.files += 1;
        self.identical_files += usize::from(file.is_identical);
        self.lines += file.lines;
        self.shared += file.shared;
    }

    fn remove(&mut self, file: Overlap) {
        self.files -= 1;
        self.identical_files -= usize::from(file.is_identical);
        self.lines -= file.lines;
        self.shared -= file.shared;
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
) -> Result<Option<Base>> {
    let eras = eras(repository, head, &source.inside)?;
    let comparison = compare(repository, &eras, copy)?;
    let scored: Vec<_> = eras
        .iter()
        .flat_map(|era| scores(era, &comparison))
        .collect();
    // Of equals the oldest wins: too old a base shows a conflict, and too new a one hides an update.
    let best = scored
        .iter()
        .filter(|(_, _, score)| score.files > 0)
        .min_by_key(|(_, _, score)| score.distance(comparison.copy_lines));
    let Some((folder, commit, score)) = best else {
        return Ok(None);
    };
    let likeness =
        crate::merge::dice_score(score.shared as f64, score.lines + comparison.copy_lines);
    if likeness < LEAST_LIKENESS {
        return Ok(None);
    }
    let then = source.with_inside((*folder).to_owned());
    let entry = parts::store_folders(repository, &commit.id, &then, &[])?;
    Ok(Some(Base {
        commit: commit.id.to_string(),
        date: commit.date.clone(),
        candidates: scored.len(),
        files: score.files,
        identical_files: score.identical_files,
        likeness,
        path: repository.context.cache.open(&entry, folder)?,
        inside: then.inside,
    }))
}

/// The oldest commit up to `head` that has the tree `id`, and the folder that it is there. Of
/// several folders, `usual` is taken.
pub fn find_tree(
    repository: &Repository<'_>,
    head: &CommitId,
    id: &str,
    usual: &str,
) -> Result<Option<(CommitId, String)>> {
    let roots = repository.read(["log", "--reverse", "--format=%T %H", head.as_str(), "--"])?;
    for (root, commit) in roots.lines().filter_map(|line| line.split_once(' ')) {
        if root == id {
            return Ok(CommitId::parse(commit).map(|commit| (commit, String::new())));
        }
    }
    // A tree that was installed may never have been on the main line, so merges are searched too.
    let search = format!("--find-object={id}");
    let arguments = RAW_LOG.split(' ').filter(|word| *word != "--first-parent");
    let arguments = arguments.chain(["-t", &search, "--format=%H %cs %P", head.as_str(), "--"]);
    let log = repository.read(arguments)?;
    let mut found = Vec::new();
    for (commit, changes) in parse_log(&log) {
        for change in changes {
            if change.id == id && change.mode == "040000" {
                found.push((commit.id.clone(), change.path.to_owned()));
            }
        }
    }
    let in_usual_folder = found.iter().find(|(_, folder)| folder == usual);
    Ok(in_usual_folder.or(found.first()).cloned())
}

/// Judges one release of a bundle by the path and content of each of its files.
pub type ContentTest<'a> = &'a dyn Fn(Vec<(&str, &[u8])>) -> bool;

/// The newest commit up to `head` whose files of the bundle pass `test`, and the folder that they are in.
pub fn find_content(
    repository: &Repository<'_>,
    head: &CommitId,
    folder: &str,
    test: ContentTest<'_>,
) -> Result<Option<(CommitId, String)>> {
    let eras = eras(repository, head, folder)?;
    let changes = eras
        .iter()
        .flat_map(|era| &era.commits)
        .flat_map(|commit| &commit.changes);
    let blobs: BTreeSet<&str> = changes.filter_map(|(_, blob)| blob.as_deref()).collect();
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
    for era in &eras {
        let mut files: BTreeMap<&str, &[u8]> = BTreeMap::new();
        for commit in &era.commits {
            for (path, blob) in &commit.changes {
                match blob.as_deref().and_then(|blob| contents.get(blob)) {
                    Some(content) => files.insert(path, content),
                    None => files.remove(path.as_str()),
                };
            }
            if test(files.clone().into_iter().collect()) {
                found = Some((commit.id.clone(), era.folder.clone()));
            }
        }
    }
    Ok(found)
}

/// The bundle's history, back through each folder that it was in, oldest first.
fn eras(repository: &Repository<'_>, head: &CommitId, folder: &str) -> Result<Vec<Era>> {
    let mut eras = vec![era(repository, head, folder.to_owned())?];
    while eras.len() <= MOST_MOVES {
        let oldest = &eras[0];
        let Some(Commit {
            id,
            parent: Some(parent),
            ..
        }) = oldest.commits.first()
        else {
            break;
        };
        let Some(earlier) = moves::find(repository, id, &oldest.folder, parent)? else {
            break;
        };
        let earlier = era(repository, parent, earlier)?;
        eras.insert(0, earlier);
    }
    Ok(eras)
}

fn era(repository: &Repository<'_>, head: &CommitId, folder: String) -> Result<Era> {
    let prefix = joined(&folder, "");
    let mut arguments: Vec<&str> = RAW_LOG.split(' ').collect();
    arguments.extend(["--format=%H %cs %P", head.as_str(), "--"]);
    arguments.push(if prefix.is_empty() { "." } else { &prefix });
    let log = repository.read(arguments)?;
    let mut commits = Vec::new();
    for (mut commit, changes) in parse_log(&log) {
        for change in changes {
            if let Some(relative) = change.path.strip_prefix(&prefix) {
                let blob = Item::of(change.mode, change.id).blob().map(str::to_owned);
                commit.changes.push((relative.to_owned(), blob));
            }
        }
        commits.push(commit);
    }
    Ok(Era { folder, commits })
}

/// What a commit left at a path, as `git log --raw` prints it.
struct RawChange<'l> {
    path: &'l str,
    mode: &'l str,
    id: &'l str,
}

/// Each commit, with no changes filled in yet, and its raw changes.
fn parse_log(log: &str) -> Vec<(Commit, Vec<RawChange<'_>>)> {
    let mut commits: Vec<(Commit, Vec<RawChange<'_>>)> = Vec::new();
    let mut fields = log.split('\0');
    while let Some(field) = fields.next() {
        let words: Vec<&str> = field.split_whitespace().collect();
        match words.as_slice() {
            [old_mode, mode, _, id, _] if old_mode.starts_with(':') => {
                if let (Some(path), Some((_, changes))) = (fields.next(), commits.last_mut()) {
                    changes.push(RawChange { path, mode, id });
                }
            }
            [id, date, parents @ ..] => {
                if let Some(id) = CommitId::parse(id) {
                    let commit = Commit {
                        id,
                        date: (*date).to_owned(),
                        parent: parents.first().and_then(|id| CommitId::parse(id)),
                        changes: Vec::new(),
                    };
                    commits.push((commit, Vec::new()));
                }
            }
            _ => {}
        }
    }
    commits
}

fn compare<'e>(
    repository: &Repository<'_>,
    eras: &'e [Era],
    copy: &Path,
) -> Result<Comparison<'e>> {
    let most = repository.context.config.limits.parsed_bytes;
    let mut copied: HashMap<&str, Lines> = HashMap::new();
    let mut versions = BTreeSet::new();
    for commit in eras.iter().flat_map(|era| &era.commits) {
        for (path, blob) in &commit.changes {
            copied
                .entry(path)
                .or_insert_with(|| lines_in_copy(copy, path, most));
            if let Some(blob) = blob {
                versions.insert((blob.as_str(), (path.as_str(), blob.as_str())));
            }
        }
    }
    let versions = Vec::from_iter(versions);
    repository.fetch_blobs(versions.iter().map(|(blob, _)| *blob))?;
    let mut overlaps = HashMap::new();
    repository.read_blobs(&versions, |&(path, blob), _, content| {
        let lines = Lines::of(&read_start(content, most)?);
        let overlap = Overlap {
            lines: lines.count(),
            shared: lines.shared_with(&copied[path]),
            is_identical: lines == copied[path],
        };
        overlaps.insert((path, blob), overlap);
        Ok(())
    })?;
    Ok(Comparison {
        overlaps,
        copy_lines: copied.values().map(Lines::count).sum(),
    })
}

/// A file that the copy lacks, or that cannot be read, has no lines to match.
fn lines_in_copy(copy: &Path, path: &str, most: u64) -> Lines {
    if let Some(path) = join_inside("", path)
        && let Ok(Some(bytes)) = read_if_file(&copy.join(path), most)
    {
        return Lines::of(&bytes);
    }
    Lines::default()
}

/// Replays an era, and scores the bundle as each commit left it.
fn scores<'e>(era: &'e Era, comparison: &Comparison<'e>) -> Vec<(&'e str, &'e Commit, Score)> {
    let mut files: BTreeMap<&str, Overlap> = BTreeMap::new();
    let mut score = Score::default();
    let mut scores = Vec::new();
    for commit in &era.commits {
        for (path, blob) in &commit.changes {
            if let Some(old) = files.remove(path.as_str()) {
                score.remove(old);
            }
            if let Some(blob) = blob
                && let Some(new) = comparison.overlaps.get(&(path.as_str(), blob.as_str()))
            {
                files.insert(path, *new);
                score.add(*new);
            }
        }
        scores.push((era.folder.as_str(), commit, score));
    }
    scores
}
