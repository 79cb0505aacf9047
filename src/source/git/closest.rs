//! Finds the commit that a copy was most likely taken from.
//!
//! The evidence for a release is the text of it that the copy has. People delete text and leave files behind, so what
//! the copy lacks says little.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use tracing::{debug, trace};

use super::history::{search_folders, store_release};
use super::log::{FolderFiles, FolderHistory, PastCommit};
use super::repository::{Repository, read_start};
use super::word_runs::WordRuns;
use crate::bundle::read_if_file;
use crate::error::Result;
use crate::merge::dice_score;
use crate::platform::FileStamp;
use crate::source::address::Source;
use crate::source::reference::CommitId;
use crate::store::Homes;
use crate::tree::BundlePath;

/// A commit that shares less than this with the copy is no base, unless one of the two is mostly inside the other.
const LEAST_LIKENESS: f64 = 0.2;
/// Fewer runs of words than this may be inside another text by chance.
const LEAST_CONTAINED: usize = 50;
/// A run of words that the copy has outweighs this many that it lacks.
const SHARED_WEIGHT: i64 = 10;
/// In seconds. Clocks differ, and people copy from a branch shortly before it is merged.
const DATE_MARGIN: i64 = 24 * 60 * 60;

/// The commit that was chosen, and how well it matched.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BaseCommit {
    pub commit: String,
    pub date: String,
    /// When it was committed, in seconds since the Unix epoch.
    #[serde(skip)]
    pub committed: i64,
    /// How many commits that changed the bundle were compared.
    pub candidates: usize,
    pub files: usize,
    pub identical_files: usize,
    /// The share of text that the commit and the copy have in common, from 0 to 1.
    pub likeness: f64,
    /// Whether each of the bundle's files that the copy has is this commit's, unedited.
    #[serde(skip)]
    pub is_exact: bool,
    /// The bundle's path in that commit, which differs from today's if it has moved since.
    #[serde(skip)]
    pub inside: String,
    /// Its files, in the cache.
    #[serde(skip)]
    pub path: PathBuf,
}

/// How the files of one release compare with the copy.
#[derive(Clone, Copy, Debug, Default)]
struct MatchScore {
    files: usize,
    identical_files: usize,
    missing_files: usize,
    /// The runs of words in the files that the copy has too.
    runs: usize,
    shared: usize,
}

/// One release, compared with the copy.
struct BaseCandidate {
    history: Arc<FolderHistory>,
    index: usize,
    score: MatchScore,
}

impl BaseCandidate {
    fn commit(&self) -> &PastCommit {
        &self.history.changes[self.index].commit
    }

    fn files(&self) -> FolderFiles<'_> {
        self.history.files_after(self.index)
    }

    fn existed_at(&self, time: i64) -> bool {
        let commit = self.commit();
        commit.committed.min(commit.authored) <= time.saturating_add(DATE_MARGIN)
    }
}

/// A copy, and the releases that it has been compared with.
struct BaseSearch<'c> {
    copy: &'c Path,
    /// The copy's files at the paths that some release has.
    copied: BTreeMap<String, WordRuns>,
    /// Each released version of those files, with how many runs it shares with the copy's, by path and blob.
    versions: HashMap<String, HashMap<String, (WordRuns, usize)>>,
    /// Oldest first.
    candidates: Vec<BaseCandidate>,
}

/// The commit up to `head` in which the bundle that is now at `source` was most like `copy`.
pub fn closest(
    repository: &Repository<'_>,
    source: &Source,
    head: &CommitId,
    copy: &Path,
) -> Result<Option<BaseCommit>> {
    let mut search = BaseSearch {
        copy,
        copied: BTreeMap::new(),
        versions: HashMap::new(),
        candidates: Vec::new(),
    };
    let whole_copy = search_folders(repository, head, &source.inside, |history| {
        search.compare(repository, history)?;
        let mut candidates = search.candidates.iter();
        Ok(candidates.rposition(|it| search.is_exact(it) && it.score.missing_files == 0))
    })?;
    let Some(best) = whole_copy.or_else(|| search.likeliest(repository)) else {
        debug!("no base: no commit up to {head} has any of the copy's files at {source}");
        return Ok(None);
    };
    let (best, count) = (&search.candidates[best], search.candidates.len());
    let (commit, score, folder) = (best.commit(), best.score, &best.history.folder);
    let copy_runs: usize = search.copied.values().map(WordRuns::count).sum();
    let likeness = dice_score(score.shared as f64, score.runs + copy_runs);
    debug!(
        likeness,
        folder, "{} is the closest of {count} commits", commit.id
    );
    let is_contained = score.shared >= LEAST_CONTAINED.max(score.runs.min(copy_runs) / 2);
    if likeness < LEAST_LIKENESS && !is_contained {
        debug!("no base: its likeness is under {LEAST_LIKENESS}");
        return Ok(None);
    }
    let entry = store_release(repository, source, &best.history, best.index)?;
    Ok(Some(BaseCommit {
        commit: commit.id.to_string(),
        date: commit.date.clone(),
        committed: commit.committed,
        candidates: count,
        files: score.files,
        identical_files: score.identical_files,
        likeness,
        is_exact: search.is_exact(best),
        path: repository.context.cache.open(&entry, folder)?,
        inside: folder.clone(),
    }))
}

impl BaseSearch<'_> {
    /// Adds the releases of a history that is older than those so far.
    fn compare(&mut self, repository: &Repository<'_>, history: &Arc<FolderHistory>) -> Result<()> {
        let most = repository.context.config.limits.parsed_bytes;
        for path in BTreeSet::from_iter(history.versions().map(|(_, path)| path)) {
            if (path.is_empty() || BundlePath::existing(path).is_ok())
                && let Ok(Some(bytes)) = read_if_file(&self.in_copy(path), most)
            {
                self.copied.insert(path.to_owned(), WordRuns::of(&bytes));
            }
        }
        let mut wanted = BTreeSet::from_iter(history.versions().map(|it| (it.0, it)));
        wanted.retain(|(_, (_, path))| self.copied.contains_key(*path));
        let wanted = Vec::from_iter(wanted);
        repository.read_loaded(&history.blobs, &wanted, |&(blob, path), _, content| {
            let runs = WordRuns::of(&read_start(content, most)?);
            let shared = runs.shared_with(&self.copied[path]);
            let versions = self.versions.entry(path.to_owned()).or_default();
            versions.insert(blob.to_owned(), (runs, shared));
            Ok(())
        })?;
        let mut older = Vec::new();
        history.replay(|index, files| {
            let score = self.score(files);
            trace!(commit = %history.changes[index].commit.id, ?score, "compared");
            let history = Arc::clone(history);
            older.push(BaseCandidate {
                history,
                index,
                score,
            });
        });
        self.candidates.splice(0..0, older);
        Ok(())
    }

    /// The empty path is the copy itself, which a join would give a `/`.
    fn in_copy(&self, path: &str) -> PathBuf {
        self.copy.join(path).components().collect()
    }

    /// A release's version of a file that the copy has too.
    fn version(&self, files: &FolderFiles<'_>, path: &str) -> Option<&(WordRuns, usize)> {
        self.versions
            .get(path)?
            .get(files.get(path)?.regular_blob()?)
    }

    fn score(&self, files: &FolderFiles<'_>) -> MatchScore {
        let mut score = MatchScore::default();
        for (path, _) in files.iter().filter(|(_, it)| it.regular_blob().is_some()) {
            score.files += 1;
            let Some((runs, shared)) = self.version(files, path) else {
                score.missing_files += 1;
                continue;
            };
            score.identical_files += usize::from(runs.whole == self.copied[*path].whole);
            score.runs += runs.count();
            score.shared += shared;
        }
        score
    }

    fn is_exact(&self, candidate: &BaseCandidate) -> bool {
        !self.copied.is_empty() && candidate.score.identical_files == self.copied.len()
    }

    /// The best candidate for a copy that is no whole release.
    fn likeliest(&self, repository: &Repository<'_>) -> Option<usize> {
        let own = self.own_history(repository);
        let committed = own.as_ref().and_then(|own| self.committed_at(own));
        let last_change = committed.unwrap_or_else(|| self.modified_at());
        let mut ranked = Vec::from_iter(0..self.candidates.len());
        ranked.retain(|at| self.candidates[*at].score.runs > 0);
        ranked.sort_by_key(|at| {
            let candidate = &self.candidates[*at];
            let (score, shared) = (candidate.score, candidate.score.shared as i64);
            std::cmp::Reverse((
                self.is_exact(candidate),
                candidate.existed_at(last_change),
                shared * SHARED_WEIGHT - (score.runs as i64 - shared),
                score.identical_files,
                -(score.missing_files as i64),
                *at,
            ))
        });
        let best = *ranked.first()?;
        match own.and_then(|own| self.proven_by(&own)) {
            Some(proven) if !self.is_exact(&self.candidates[best]) => {
                debug!("the copy once was {}", self.candidates[proven].commit().id);
                let is_possible = |at: &usize| *at == proven || self.has_moved_on(proven, *at);
                ranked.into_iter().find(is_possible).or(Some(proven))
            }
            _ => Some(best),
        }
    }

    /// Whether the copy has gone on from one release to a later one: it has most of the text that the later brought.
    fn has_moved_on(&self, from: usize, to: usize) -> bool {
        if to < from {
            return false;
        }
        let [old, new] = [from, to].map(|at| self.candidates[at].files());
        let (mut brought, mut taken) = (0, 0);
        for (path, copied) in &self.copied {
            let old = self.version(&old, path);
            let runs = self
                .version(&new, path)
                .into_iter()
                .flat_map(|it| it.0.iter());
            for run in runs.filter(|run| old.is_none_or(|old| !old.0.has(*run))) {
                brought += 1;
                taken += usize::from(copied.has(run));
            }
        }
        taken * 2 > brought
    }

    /// What the checkout around the copy knows of it. One that cannot be read only says nothing.
    fn own_history(&self, repository: &Repository<'_>) -> Option<Arc<FolderHistory>> {
        let copy = Homes::resolved(self.copy);
        let top = copy.ancestors().find(|above| above.join(".git").exists())?;
        let folder = copy.strip_prefix(top).ok()?.to_str()?;
        FolderHistory::of(
            &Repository::checkout(repository.context, top),
            "HEAD",
            folder,
        )
        .ok()
    }

    /// The time of the copy's last commit, unless a file has changed since.
    fn committed_at(&self, own: &FolderHistory) -> Option<i64> {
        let last = own.changes.last()?;
        let files = own.files_after(own.changes.len() - 1);
        for (path, copied) in &self.copied {
            let committed = own.blobs.get(files.get(path.as_str())?.regular_blob()?)?;
            if WordRuns::of(committed).whole != copied.whole {
                return None;
            }
        }
        Some(last.commit.committed)
    }

    fn modified_at(&self) -> i64 {
        let stamps = self
            .copied
            .keys()
            .map(|path| FileStamp::of(&self.in_copy(path)));
        let times = stamps.map(|stamp| stamp.map_or(i64::MAX, |it| it.modified / 1_000_000_000));
        times.max().unwrap_or(i64::MAX)
    }

    /// The release that the copy's own history last shows unedited, in all the files that the copy still has.
    fn proven_by(&self, own: &FolderHistory) -> Option<usize> {
        let blobs_of = |files: &FolderFiles<'_>| -> Vec<Option<String>> {
            let blob_at = |path: &String| Some(files.get(path.as_str())?.regular_blob()?.into());
            self.copied.keys().map(blob_at).collect()
        };
        let mut released: HashMap<_, Vec<usize>> = HashMap::new();
        for (at, candidate) in self.candidates.iter().enumerate() {
            if candidate.score.runs > 0 {
                released
                    .entry(blobs_of(&candidate.files()))
                    .or_default()
                    .push(at);
            }
        }
        let mut proven = None;
        own.replay(|index, files| {
            let time = own.changes[index].commit.committed;
            let same = released.get(&blobs_of(files)).into_iter().flatten();
            let likeliest = same.max_by_key(|at| {
                let candidate = &self.candidates[**at];
                let missing = candidate.score.missing_files;
                (candidate.existed_at(time), std::cmp::Reverse(missing))
            });
            proven = likeliest.copied().or(proven);
        });
        proven
    }
}
