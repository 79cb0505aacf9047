//! Resolves a ref to a commit, asking each repository once a run.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::command::Git;
use super::refs::{Refs, Scope, at_commit};
use super::repository::{Blobs, Repository};
use crate::error::{Error, Result};
use crate::process::locked;
use crate::source::address::Source;
use crate::source::context::Context;
use crate::source::reference::{CommitId, GitRef};
use crate::source::resolved::{Freshness, ResolvedSource};
use crate::source::sharing::Once;
use crate::store::durable::unique_name;

/// The folder of the cache that holds what remotes last said.
const ANSWERS: &str = "answers";

#[derive(Default)]
pub struct Resolver {
    asked: Once<Arc<Refs>>,
    remembered: Once<Option<Arc<Refs>>>,
    expanded: Once<CommitId>,
    /// The repositories that some source of this run needs all the refs of.
    wanted_whole: Mutex<BTreeSet<String>>,
}

impl Resolver {
    /// Notes what `source` will need, so that one question serves its whole repository.
    pub fn announce(&self, source: &Source) {
        if Scope::of(source) == Scope::All {
            locked(&self.wanted_whole).insert(source.key());
        }
    }

    pub fn resolve(&self, context: Context<'_>, source: &Source) -> Result<ResolvedSource> {
        if let Some(commit) = fixed_commit(context, source) {
            return Ok(at_commit(source, &commit));
        }
        // A ref that the remembered answer lacks may have been made since.
        if let Some(refs) = self.last_answer(context, source)
            && let Some(age) = context.network.trusted_age(&source.key(), refs.at)
            && let Ok(resolved) = refs.resolve(source)
        {
            return Ok(ResolvedSource {
                freshness: Freshness::Remembered(age),
                ..resolved
            });
        }
        let mut refs = self.ask(context, source)?;
        if !refs.covers(source) {
            refs = self.ask_for(context, source, Scope::All)?;
        }
        if let Some(reference) = source.reference()
            && let Some(start) = reference.abbreviation()
            && refs.named(source, &reference.to_string())?.is_none()
        {
            let key = abbreviation_key(source, &start);
            let commit = self
                .expanded
                .get(&key, || expand(context, source, &refs, &start))?;
            context.cache.remember(ANSWERS, &key, &commit);
            return Ok(at_commit(source, &commit));
        }
        refs.resolve(source)
    }

    /// What `source` meant when its repository last answered.
    pub fn last_resolved(&self, context: Context<'_>, source: &Source) -> Option<ResolvedSource> {
        match fixed_commit(context, source) {
            Some(commit) => Some(at_commit(source, &commit)),
            None => self.last_answer(context, source)?.resolve(source).ok(),
        }
    }

    /// What the repository says in this run.
    pub fn ask(&self, context: Context<'_>, source: &Source) -> Result<Arc<Refs>> {
        self.announce(source);
        if locked(&self.wanted_whole).contains(&source.key()) {
            self.ask_for(context, source, Scope::All)
        } else {
            self.ask_for(context, source, Scope::BranchesAndTags)
        }
    }

    /// A fetch may take long, and a silent host would hold us for all that time. So a remote host
    /// must first answer a short question, unless it has done so in this run.
    pub fn check_reachable(&self, context: Context<'_>, source: &Source) -> Result<()> {
        if source.is_remote() {
            self.ask(context, source)?;
        }
        Ok(())
    }

    fn ask_for(&self, context: Context<'_>, source: &Source, scope: Scope) -> Result<Arc<Refs>> {
        self.asked.get(&scoped(source.request_key(), scope), || {
            let listing = Git::remote(context, Path::new("/"), source)
                .within(context.config.network.timeout.0)
                .args(["ls-remote"])
                .args(scope.flags().iter().copied())
                .args(["--", &source.location()])
                .text()?;
            let refs = Refs::parse(&listing, scope);
            let key = scoped(source.key(), scope);
            context.cache.remember(ANSWERS, &key, &refs);
            // Otherwise an earlier answer of the same second could pass for the newer one.
            if scope == Scope::All {
                let key = scoped(source.key(), Scope::BranchesAndTags);
                context.cache.forget(ANSWERS, &key);
            }
            Ok(Arc::new(refs))
        })
    }

    /// The newest answer of an earlier run that says what `source` means.
    fn last_answer(&self, context: Context<'_>, source: &Source) -> Option<Arc<Refs>> {
        [Scope::BranchesAndTags, Scope::All]
            .into_iter()
            .filter_map(|scope| self.load(context, &scoped(source.key(), scope)))
            .find(|refs| refs.covers(source))
    }

    fn load(&self, context: Context<'_>, key: &str) -> Option<Arc<Refs>> {
        let loaded = self
            .remembered
            .get(key, || Ok(context.cache.recall(ANSWERS, key).map(Arc::new)));
        loaded.ok()?
    }
}

fn scoped(key: String, scope: Scope) -> String {
    match scope {
        Scope::All => key,
        Scope::BranchesAndTags => format!("branches and tags of {key}"),
    }
}

fn abbreviation_key(source: &Source, start: &str) -> String {
    format!("commit {start} of {}", source.key())
}

/// The commit of a source that never moves: a whole id, or a short one that was looked up before.
fn fixed_commit(context: Context<'_>, source: &Source) -> Option<CommitId> {
    match source.reference()? {
        GitRef::Commit(commit) => Some(commit.clone()),
        other => {
            let key = abbreviation_key(source, &other.abbreviation()?);
            context.cache.recall(ANSWERS, &key)
        }
    }
}

/// The commit whose id begins with `start`. No server looks one up, so its history is fetched.
fn expand(context: Context<'_>, source: &Source, refs: &Refs, start: &str) -> Result<CommitId> {
    let mut history = String::new();
    if let Some(tip) = refs.tips().next() {
        history = context.cache.in_workspace(&unique_name(), |folder| {
            let repository = Repository::bare(context, folder, source, Blobs::OnDemand, tip)?;
            repository.fetch_branches_and_tags()?;
            repository.read(["rev-list", "--all"])
        })?;
    }
    let mut matches = history
        .lines()
        .filter(|id| id.starts_with(start))
        .filter_map(CommitId::parse);
    let url = source.key();
    match (matches.next(), matches.next()) {
        (Some(commit), None) => Ok(commit),
        (Some(_), Some(_)) => {
            let message = format!("several commits of {url} begin with `{start}`");
            Err(Error::new(message).with_hint("write more of the id"))
        }
        (None, _) => {
            let message = format!("{url} has no branch, tag or commit `{start}`");
            Err(Error::new(message).with_hint("a commit that is on no branch needs its whole id"))
        }
    }
}
