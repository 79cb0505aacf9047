//! Finds the commit that a hand-made copy was most likely taken from.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::repository::kind_of_mode;
use super::{Place, Source, Sources};
use crate::bundle::read_if_file;
use crate::document::{Text, hash_of};
use crate::error::Result;
use crate::store::durable::unique_name;
use crate::tree::Digest;

/// A commit that shares less than this with the copy is no base at all.
const LEAST_LIKENESS: f64 = 0.3;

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
    #[serde(skip)]
    pub path: PathBuf,
}

struct Commit<'l> {
    id: &'l str,
    date: &'l str,
    /// Each path with its new blob; none if it was deleted.
    changes: Vec<(&'l str, Option<&'l str>)>,
}

/// How one version of a file compares with the copy's.
#[derive(Clone, Copy, Default)]
struct Overlap {
    lines: usize,
    shared: usize,
    is_identical: bool,
}

fn lines_of(bytes: &[u8]) -> Vec<u64> {
    match Text::decode(bytes) {
        Some(text) => text
            .body
            .lines()
            .map(|line| hash_of(line.trim().trim_end_matches(',')))
            .collect(),
        None => vec![hash_of(bytes)],
    }
}

fn overlap(version: &[u64], copy: &[u64]) -> Overlap {
    let mut unmatched: HashMap<u64, usize> = HashMap::new();
    copy.iter()
        .for_each(|line| *unmatched.entry(*line).or_default() += 1);
    let take = |line: &&u64| {
        unmatched
            .get_mut(line)
            .filter(|count| **count > 0)
            .map(|count| *count -= 1)
            .is_some()
    };
    Overlap {
        lines: version.len(),
        shared: version.iter().filter(take).count(),
        is_identical: version == copy,
    }
}

fn parse_log(log: &str) -> Vec<Commit<'_>> {
    let (mut commits, mut fields): (Vec<Commit<'_>>, _) = (
        Vec::new(),
        log.split('\0').map(|field| field.trim_start_matches('\n')),
    );
    while let Some(field) = fields.next() {
        match (
            field.split(' ').collect::<Vec<_>>().as_slice(),
            commits.last_mut(),
        ) {
            ([old_mode, mode, _, blob, _], Some(commit)) if old_mode.starts_with(':') => {
                commit.changes.extend(
                    fields
                        .next()
                        .map(|path| (path, kind_of_mode(mode).map(|_| *blob))),
                );
            }
            ([id, date], _) => commits.push(Commit {
                id,
                date,
                changes: Vec::new(),
            }),
            _ => {}
        }
    }
    commits
}

impl Sources<'_> {
    /// The closest commit to `copy` in the history of a git address, or of a directory inside a checkout.
    pub fn find_base(
        &self,
        source: &Source,
        revision: Option<&str>,
        copy: &Path,
    ) -> Result<Option<Base>> {
        match (&source.place, revision, source.local_path()) {
            (Place::Git { url, .. }, Some(commit), _) => {
                self.cache.in_workspace(&unique_name(), |repository| {
                    self.check_online(url)?;
                    self.fetch_into(repository, url, commit, None)?;
                    let prefix = if source.inside.is_empty() {
                        String::new()
                    } else {
                        format!("{}/", source.inside)
                    };
                    self.closest(source, repository, commit, &prefix, copy)
                })
            }
            (_, _, Some(folder)) if folder.is_dir() => {
                // No checkout, no commit yet, or no git: there is then no history to search.
                let Ok(said) = self
                    .git(&folder, None)
                    .args(["rev-parse", "--show-toplevel", "--show-prefix", "HEAD"])
                    .output()
                else {
                    return Ok(None);
                };
                match String::from_utf8_lossy(&said)
                    .lines()
                    .collect::<Vec<_>>()
                    .as_slice()
                {
                    [top, prefix, head] => self.closest(source, Path::new(top), head, prefix, copy),
                    _ => Ok(None),
                }
            }
            _ => Ok(None),
        }
    }

    fn closest(
        &self,
        source: &Source,
        repository: &Path,
        head: &str,
        prefix: &str,
        copy: &Path,
    ) -> Result<Option<Base>> {
        let arguments = "--literal-pathspecs log --first-parent -m --root --reverse --raw -z --no-renames --no-abbrev --no-color";
        let filter = [
            "--format=%H %cs",
            head,
            "--",
            if prefix.is_empty() { "." } else { prefix },
        ];
        let log = self
            .in_repository(repository)
            .args(arguments.split(' ').chain(filter))
            .output()?;
        let log = String::from_utf8_lossy(&log);
        let commits = parse_log(&log);
        let changes = || commits.iter().flat_map(|commit| &commit.changes);

        let most = self.config.limits.parsed_bytes;
        let mut copied: HashMap<&str, Vec<u64>> = HashMap::new();
        for path in changes().map(|(path, _)| *path).collect::<HashSet<_>>() {
            let relative = path
                .strip_prefix(prefix)
                .and_then(|path| super::address::join_inside("", path));
            let bytes =
                relative.and_then(|path| read_if_file(&copy.join(path), most).ok().flatten());
            copied.insert(
                path,
                bytes.map(|bytes| lines_of(&bytes)).unwrap_or_default(),
            );
        }
        let versions: HashSet<(&str, &str)> = changes()
            .filter_map(|(path, blob)| Some((*path, (*blob)?)))
            .collect();
        let mut overlaps = HashMap::new();
        self.read_blobs(
            repository,
            &versions
                .into_iter()
                .map(|version| (version.1, version))
                .collect::<Vec<_>>(),
            |version, _, content| {
                let mut bytes = Vec::new();
                let _ = content.take(most).read_to_end(&mut bytes);
                overlaps.insert(*version, overlap(&lines_of(&bytes), &copied[version.0]));
                Ok(())
            },
        )?;

        // The distance is the lines that only the commit has, plus those that only the copy has.
        let copy_lines: usize = copied.values().map(Vec::len).sum();
        let (mut tree, mut lines, mut shared, mut identical): (
            BTreeMap<&str, Overlap>,
            usize,
            usize,
            usize,
        ) = Default::default();
        let mut best: Option<(usize, Base)> = None;
        for commit in &commits {
            for (path, blob) in &commit.changes {
                let new = blob.and_then(|blob| overlaps.get(&(*path, blob)).copied());
                let old = tree.remove(path);
                tree.extend(new.map(|new| (*path, new)));
                let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
                (lines, shared) = (
                    lines + new.lines - old.lines,
                    shared + new.shared - old.shared,
                );
                identical =
                    identical + usize::from(new.is_identical) - usize::from(old.is_identical);
            }
            let distance = lines + copy_lines - 2 * shared;
            // Of equals the oldest wins: too old a base shows a conflict, where too new a one would hide an update.
            if !tree.is_empty() && best.as_ref().is_none_or(|(least, _)| distance < *least) {
                let likeness = 2.0 * shared as f64 / (lines + copy_lines).max(1) as f64;
                let (commit, date, path) =
                    (commit.id.to_owned(), commit.date.to_owned(), PathBuf::new());
                best = Some((
                    distance,
                    Base {
                        commit,
                        date,
                        candidates: commits.len(),
                        files: tree.len(),
                        identical_files: identical,
                        likeness,
                        path,
                    },
                ));
            }
        }
        let Some((_, base)) = best.filter(|(_, base)| base.likeness >= LEAST_LIKENESS) else {
            return Ok(None);
        };
        let entry = format!(
            "git/{}-{}",
            Digest::of(format!("{} {prefix}", source.key())).short(),
            base.commit
        );
        self.cache.build(&entry, source, |unpacker, _| {
            self.export(repository, &base.commit, prefix, unpacker)
        })?;
        Ok(Some(Base {
            path: self.cache.open(&entry, "")?,
            ..base
        }))
    }
}
