//! Resolves a ref to a commit, asking each repository once a run.

use std::path::Path;
use std::sync::Arc;

use tracing::debug;

use super::command::GitCommand;
use super::refs::{RefScope, Refs};
use super::remote::GitRemote;
use super::repository::{BlobFilter, Repository};
use crate::error::{Error, Result};
use crate::process::locked;
use crate::source::cache::ANSWERS;
use crate::source::reference::{CommitId, GitRef};
use crate::source::resolved::{Freshness, ResolvedSource};
use crate::store::durable::unique_name;

impl GitRemote<'_> {
    /// Finds the commit that the source's ref leads to.
    pub fn resolve(self) -> Result<ResolvedSource> {
        let source = self.source;
        if let Some(commit) = self.fixed_commit() {
            return Ok(source.at_commit(&commit));
        }
        // A ref that the remembered answer lacks may have been made since.
        if let Some(refs) = self.last_answer()
            && let Some(age) = self.context.network.trusted_age(&source.key(), refs.at)
            && let Ok(mut resolved) = refs.resolve(source)
        {
            resolved.freshness = Freshness::Remembered(age);
            return Ok(resolved);
        }
        let mut refs = self.list_refs()?;
        if !refs.covers(source) {
            refs = self.ls_remote(RefScope::All)?;
        }
        if let Some(reference) = source.reference()
            && let Some(start) = reference.abbreviation()
            && refs.named(source, &reference.to_string())?.is_none()
        {
            let key = self.abbreviation_key(&start);
            let commit = self
                .state
                .expanded
                .get(&key, || self.expand(&refs, &start))?;
            self.context.cache.scratch.save(ANSWERS, &key, &commit);
            return Ok(source.at_commit(&commit));
        }
        refs.resolve(source)
    }

    /// The repository's tags, from its last answer if it cannot be asked or need not be.
    pub fn tags(self) -> Vec<String> {
        let is_trusted = |refs: &Arc<Refs>| {
            self.context
                .network
                .trusted_age(&self.source.key(), refs.at)
                .is_some()
        };
        let last = self.last_answer();
        let refs = last
            .clone()
            .filter(is_trusted)
            .or_else(|| self.list_refs().ok())
            .or(last);
        refs.iter()
            .flat_map(|it| it.names("refs/tags/"))
            .map(str::to_owned)
            .collect()
    }

    /// Resolves the source by what its repository last answered, without asking it.
    pub fn last_resolved(self) -> Option<ResolvedSource> {
        match self.fixed_commit() {
            Some(commit) => Some(self.source.at_commit(&commit)),
            None => self.last_answer()?.resolve(self.source).ok(),
        }
    }

    /// Asks the repository again if by its last answer the source does not lead to `commit`.
    pub fn renew_answer_without(self, commit: &str) {
        let is_other = |it: ResolvedSource| it.revision_text().as_deref() != Some(commit);
        if self.last_resolved().is_some_and(is_other) && self.list_refs().is_ok() {
            locked(&self.state.outdated).insert(self.source.key());
        }
    }

    /// Lists the refs that the sources of this run need from the repository.
    pub fn list_refs(self) -> Result<Arc<Refs>> {
        self.note_scope();
        if locked(&self.state.needs_all_refs).contains(&self.source.key()) {
            self.ls_remote(RefScope::All)
        } else {
            self.ls_remote(RefScope::BranchesAndTags)
        }
    }

    /// Makes a remote host answer a short question, unless it has done so in this run. A fetch may
    /// take long, and a silent host would hold us for all that time.
    pub(super) fn check_reachable(self) -> Result<()> {
        if self.source.is_remote() {
            self.list_refs()?;
        }
        Ok(())
    }

    fn ls_remote(self, scope: RefScope) -> Result<Arc<Refs>> {
        let (context, source) = (self.context, self.source);
        let scratch = context.cache.scratch;
        self.state
            .listed
            .get(&scoped(source.request_key(), scope), || {
                let listing = GitCommand::remote(context, Path::new("/"), source)
                    .within(context.config.network.timeout.0)
                    .args(["ls-remote"])
                    .args(scope.flags().iter().copied())
                    .args(["--", &source.location()])
                    .text()?;
                let refs = Refs::parse(&listing, scope);
                scratch.save(ANSWERS, &scoped(source.key(), scope), &refs);
                // Otherwise an earlier answer of the same second could pass for the newer one.
                if scope == RefScope::All {
                    scratch.forget(ANSWERS, &scoped(source.key(), RefScope::BranchesAndTags));
                }
                Ok(Arc::new(refs))
            })
    }

    /// Loads the newest answer of an earlier run that covers the source's ref.
    fn last_answer(self) -> Option<Arc<Refs>> {
        if locked(&self.state.outdated).contains(&self.source.key()) {
            return None;
        }
        let scopes = [RefScope::BranchesAndTags, RefScope::All].into_iter();
        let mut answers = scopes.filter_map(|scope| {
            let key = scoped(self.source.key(), scope);
            let load = || Ok(self.context.cache.scratch.load(ANSWERS, &key).map(Arc::new));
            self.state.remembered.get(&key, load).ok()?
        });
        answers.find(|refs| refs.covers(self.source))
    }

    fn abbreviation_key(self, start: &str) -> String {
        format!("commit {start} of {}", self.source.key())
    }

    /// Gives the commit of a ref that never moves: a whole id, or a short one that was looked up before.
    fn fixed_commit(self) -> Option<CommitId> {
        match self.source.reference()? {
            GitRef::Commit(commit) => Some(commit.clone()),
            other => {
                let key = self.abbreviation_key(&other.abbreviation()?);
                self.context.cache.scratch.load(ANSWERS, &key)
            }
        }
    }

    /// Finds the commit whose id begins with `start`. No server looks one up, so its history is fetched.
    fn expand(self, refs: &Refs, start: &str) -> Result<CommitId> {
        let url = self.source.key();
        debug!("{url} has no ref `{start}`, so its commits are searched");
        let mut history = String::new();
        if let Some(tip) = refs.tips().next() {
            history = self.context.cache.in_workspace(&unique_name(), |folder| {
                let repository = Repository::bare(self, folder, BlobFilter::OnDemand, tip)?;
                repository.fetch_branches_and_tags()?;
                repository.read(["rev-list", "--all"])
            })?;
        }
        let ids = history.lines().filter(|id| id.starts_with(start));
        let mut matches = ids.filter_map(CommitId::parse);
        match (matches.next(), matches.next()) {
            (Some(commit), None) => Ok(commit),
            (Some(_), Some(_)) => {
                let message = format!("several commits of {url} begin with `{start}`");
                Err(Error::new(message).with_hint("write more of the id"))
            }
            (None, _) => {
                let message = format!("{url} has no branch, tag or commit `{start}`");
                Err(Error::new(message)
                    .with_hint("a commit that is on no branch needs its whole id"))
            }
        }
    }
}

fn scoped(key: String, scope: RefScope) -> String {
    match scope {
        RefScope::All => key,
        RefScope::BranchesAndTags => format!("branches and tags of {key}"),
    }
}
