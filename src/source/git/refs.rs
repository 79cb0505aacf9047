//! The refs that a repository advertised, and the commit that a source means among them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, did_you_mean};
use crate::source::address::Source;
use crate::source::reference::{CommitId, GitRef};
use crate::source::resolved::ResolvedSource;
use crate::store::now;
use crate::tree::{VersionRange, parse_version};

/// Which refs a repository is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum RefScope {
    /// A forge may have a hundred thousand others, one for each pull request.
    BranchesAndTags,
    /// The only way to learn the default branch.
    All,
}

impl RefScope {
    /// The least that may be enough for `source`.
    pub fn of(source: &Source) -> RefScope {
        match source.reference() {
            Some(GitRef::Name(name)) if is_other_ref(name) => RefScope::All,
            None if source.preferred_branch.is_none() => RefScope::All,
            _ => RefScope::BranchesAndTags,
        }
    }

    /// The flags of `git ls-remote`.
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            RefScope::BranchesAndTags => &["--heads", "--tags"],
            RefScope::All => &["--symref"],
        }
    }
}

fn is_other_ref(name: &str) -> bool {
    let is_usual = name.starts_with("refs/heads/") || name.starts_with("refs/tags/");
    name == "HEAD" || (name.starts_with("refs/") && !is_usual)
}

/// What a repository advertised at one time.
#[derive(Serialize, Deserialize)]
pub struct Refs {
    pub at: i64,
    /// By full name; a tag has the commit that it leads to.
    commits: BTreeMap<String, CommitId>,
    default_branch: Option<String>,
    scope: RefScope,
}

impl Refs {
    /// Reads the output of `git ls-remote`.
    pub fn parse(listing: &str, scope: RefScope) -> Refs {
        let mut commits = BTreeMap::new();
        let mut default_branch = None;
        for (value, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
            if let Some(commit) = CommitId::parse(value) {
                // An annotated tag's `^{}` line comes after its own, and replaces it.
                commits.insert(name.trim_end_matches("^{}").to_owned(), commit);
            } else if name == "HEAD" {
                default_branch = value.strip_prefix("ref: refs/heads/").map(str::to_owned);
            }
        }
        Refs {
            at: now(),
            commits,
            default_branch,
            scope,
        }
    }

    /// The commits that the refs lead to.
    pub fn tips(&self) -> impl Iterator<Item = &CommitId> {
        self.commits.values()
    }

    /// Whether asking for more refs could not change what `source` means.
    pub fn covers(&self, source: &Source) -> bool {
        match source.reference() {
            _ if self.scope == RefScope::All => true,
            Some(_) => RefScope::of(source) == self.scope,
            None => self.preferred_branch(source).is_some(),
        }
    }

    /// What `source` means by these refs.
    pub fn resolve(&self, source: &Source) -> Result<ResolvedSource> {
        match source.reference() {
            None => self.resolve_default(source),
            Some(GitRef::Commit(commit)) => Ok(source.at_commit(commit)),
            Some(GitRef::Range(range)) => self.resolve_range(source, range),
            Some(GitRef::Name(name)) => self.resolve_name(source, name),
        }
    }

    fn branch(&self, name: &str) -> Option<&CommitId> {
        self.commits.get(&format!("refs/heads/{name}"))
    }

    fn tag(&self, name: &str) -> Option<&CommitId> {
        self.commits.get(&format!("refs/tags/{name}"))
    }

    pub fn names(&self, prefix: &'static str) -> impl Iterator<Item = &str> {
        let names = self.commits.keys();
        names.filter_map(move |full| full.strip_prefix(prefix))
    }

    fn preferred_branch<'s>(&self, source: &'s Source) -> Option<&'s str> {
        let preferred = source.preferred_branch.as_deref();
        preferred.filter(|name| self.branch(name).is_some())
    }

    fn resolve_default(&self, source: &Source) -> Result<ResolvedSource> {
        let head = self.commits.get("HEAD");
        // A bare repository's HEAD may still name a `master` that was never pushed.
        let fallback = head.is_none().then_some("main");
        let default = self.default_branch.as_deref().or(fallback);
        let branch = self.preferred_branch(source).or(default);
        let Some(commit) = branch.and_then(|name| self.branch(name)).or(head) else {
            let message = format!("{} has no default branch and no `main`", source.key());
            return Err(Error::new(message).with_hint("name a ref: add @REF to the address"));
        };
        Ok(ResolvedSource {
            branch: Some(branch.unwrap_or("HEAD").to_owned()),
            ..source.at_commit(commit)
        })
    }

    fn resolve_range(&self, source: &Source, range: &VersionRange) -> Result<ResolvedSource> {
        let newest = range.newest(self.names("refs/tags/"));
        if let Some(commit) = newest.and_then(|tag| self.tag(tag)) {
            return Ok(source.at_commit(commit));
        }
        let versions = self.names("refs/tags/");
        let versions = versions.filter_map(|tag| Some((parse_version(tag)?, tag)));
        let hint = match versions.max() {
            Some((_, tag)) => format!("its newest version is `{tag}`"),
            None => "none of its tags is a version such as `v1.2.0`; name a branch".to_owned(),
        };
        let message = format!("{} has no tag in the range `{range}`", source.key());
        Err(Error::new(message).with_hint(hint))
    }

    fn resolve_name(&self, source: &Source, name: &str) -> Result<ResolvedSource> {
        if let Some(commit) = self.named(source, name)? {
            return Ok(source.at_commit(commit));
        }
        // A pasted page does not show where its ref ends and its path begins.
        let mut longer = name.to_owned();
        let mut inside = source.inside.as_str();
        while !inside.is_empty() {
            let (step, rest) = inside.split_once('/').unwrap_or((inside, ""));
            longer = format!("{longer}/{step}");
            inside = rest;
            if let Some(commit) = self.named(source, &longer)? {
                let source = source.with_inside(inside.to_owned());
                return Ok(source.with_ref(GitRef::Name(longer)).at_commit(commit));
            }
        }
        if name.ends_with(".x")
            && let Some(range) = VersionRange::parse(name)
        {
            return self.resolve_range(source, &range);
        }
        let url = source.key();
        let names = self.names("refs/heads/").chain(self.names("refs/tags/"));
        let hint = did_you_mean(name, names).unwrap_or_else(|| {
            format!("`git ls-remote {url}` lists those that it has; --pick chooses a skill")
        });
        Err(Error::new(format!("{url} has no branch or tag `{name}`")).with_hint(hint))
    }

    /// The branch, tag or whole ref of exactly this name.
    pub fn named(&self, source: &Source, name: &str) -> Result<Option<&CommitId>> {
        match (self.branch(name), self.tag(name)) {
            (Some(branch), Some(tag)) if branch != tag => {
                let message = format!(
                    "`{name}` in {} is both a branch ({}) and a tag ({})",
                    source.key(),
                    branch.short(),
                    tag.short()
                );
                let hint = format!("write @refs/heads/{name} or @refs/tags/{name}");
                Err(Error::new(message).with_hint(hint))
            }
            (branch, tag) => Ok(branch.or(tag).or(self.commits.get(name))),
        }
    }
}
