//! Resolves a ref to a commit, asking each repository at most once a run.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Answer, Source, Sources};
use crate::error::{Error, Result, did_you_mean};
use crate::store::now;

/// All that a repository advertised at one time.
#[derive(Serialize, Deserialize)]
pub(super) struct Refs {
    at: i64,
    /// By full name; a tag has the commit that it leads to.
    commits: BTreeMap<String, String>,
}

pub(super) fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

impl Refs {
    fn parse(listing: &str) -> Refs {
        let lines = listing
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .filter(|(id, _)| is_commit_id(id));
        // An annotated tag's `^{}` line comes after its own, and replaces it.
        let mut commits = BTreeMap::new();
        commits.extend(
            lines.map(|(id, name)| (name.trim_end_matches("^{}").to_owned(), id.to_owned())),
        );
        Refs { at: now(), commits }
    }

    fn commit(&self, url: &str, reference: Option<&str>) -> Result<&String> {
        let Some(name) = reference else {
            let found = self
                .commits
                .get("refs/heads/main")
                .or(self.commits.get("HEAD"));
            return found.ok_or_else(|| {
                Error::new(format!("{url} has no `main` and no default branch"))
                    .with_hint("name a ref: add @REF to the address")
            });
        };
        match (
            self.commits.get(&format!("refs/heads/{name}")),
            self.commits.get(&format!("refs/tags/{name}")),
        ) {
            (Some(branch), Some(tag)) if branch != tag => Err(Error::new(format!(
                "`{name}` in {url} is both a branch ({}) and a tag ({})",
                &branch[..12],
                &tag[..12]
            ))
            .with_hint(format!("write @refs/heads/{name} or @refs/tags/{name}"))),
            (branch, tag) => branch.or(tag).or(self.commits.get(name)).ok_or_else(|| {
                let names = self.commits.keys().filter_map(|full| {
                    full.strip_prefix("refs/heads/")
                        .or(full.strip_prefix("refs/tags/"))
                });
                let hint =
                    match name.len() >= 6 && name.bytes().all(|digit| digit.is_ascii_hexdigit()) {
                        true => "a short commit id cannot be fetched; write it in full".to_owned(),
                        false => did_you_mean(name, names).unwrap_or_else(|| {
                            format!("`git ls-remote {url}` lists those that it has")
                        }),
                    };
                Error::new(format!("{url} has no branch or tag `{name}`")).with_hint(hint)
            }),
        }
    }
}

impl Sources<'_> {
    pub(super) fn commit(
        &self,
        source: &Source,
        url: &str,
        reference: Option<&str>,
    ) -> Result<Answer> {
        if let Some(commit) = reference.filter(|reference| is_commit_id(reference)) {
            return Ok(Answer {
                revision: Some(commit.to_lowercase()),
                age: None,
            });
        }
        let key = source.key();
        let remembered = self.refs.get(&format!("remembered {key}"), || {
            let refs: Option<Refs> = self.cache.scratch.load("answers", &key);
            let trusted = refs.and_then(|refs| Some((self.trusted_age(&key, refs.at)?, refs)));
            trusted
                .map(|(age, refs)| (Arc::new(refs), Some(age)))
                .ok_or_else(|| Error::new("no recent answer"))
        });
        // A ref that the remembered answer lacks may have been made since.
        let (refs, age) = match remembered {
            Ok((refs, age)) if refs.commit(url, reference).is_ok() => (refs, age),
            _ => self.fresh_refs(source, url)?,
        };
        Ok(Answer {
            revision: Some(refs.commit(url, reference)?.clone()),
            age,
        })
    }

    /// What the repository says in this run.
    pub(super) fn fresh_refs(
        &self,
        source: &Source,
        url: &str,
    ) -> Result<(Arc<Refs>, Option<u64>)> {
        let key = source.key();
        self.refs.get(&key, || self.list_refs(&key, url))
    }

    fn list_refs(&self, key: &str, url: &str) -> Result<(Arc<Refs>, Option<u64>)> {
        self.check_online(url)?;
        let _turn = self.turns.take();
        let listing = self
            .git(Path::new("/"), Some(url))
            .within(self.config.network.timeout.0)
            .args(["ls-remote", "--", url])
            .output()?;
        let refs = Refs::parse(&String::from_utf8_lossy(&listing));
        self.cache.scratch.save("answers", key, &refs);
        Ok((Arc::new(refs), None))
    }

    pub(super) fn last_commit(&self, source: &Source, reference: Option<&str>) -> Option<String> {
        self.cache
            .scratch
            .load::<Refs>("answers", &source.key())?
            .commit("", reference)
            .ok()
            .cloned()
    }
}
