//! An agent's three states, observed at one moment and ready to be merged.

use std::collections::HashMap;
use std::path::PathBuf;

use super::base;
use super::context::Context;
use super::policy;
use super::target::Target;
use crate::bundle::{self, POLICY_FILE, Snapshot};
use crate::error::{Error, Result};
use crate::live::{Blob, Commit};
use crate::merge::{Contents, Options, TreeMerge, Verdicts, merge_trees, settle};
use crate::store::{Homes, Ledger, Operation, Record};
use crate::tree::{Digest, FileState, Listing, Observed, Side};

/// The files that a merge starts from, and where their content is.
pub enum Installed {
    /// The agent is up to date, or new.
    SameAsTarget,
    /// Files in the ledger, but for the content that is given here.
    Stored(Listing, HashMap<Digest, Vec<u8>>),
    /// The base of an agent that is being adopted.
    Directory(Snapshot),
}

impl Installed {
    /// Files that the ledger holds.
    pub fn stored(listing: Listing) -> Installed {
        Installed::Stored(listing, HashMap::new())
    }

    fn listing<'a>(&'a self, target: &'a Target) -> &'a Listing {
        match self {
            Installed::SameAsTarget => &target.listing,
            Installed::Stored(listing, _) => listing,
            Installed::Directory(snapshot) => &snapshot.listing,
        }
    }
}

/// Installed, live and target of one agent.
pub struct Comparison {
    pub record: Record,
    /// The live directory.
    pub root: PathBuf,
    pub installed: Installed,
    pub live: Observed,
    pub target: Target,
    pub options: Options,
}

impl Comparison {
    /// Compares an agent with `target`, starting from what the ledger says is installed.
    pub fn with_target(
        context: &Context<'_>,
        record: &Record,
        target: Target,
    ) -> Result<Comparison> {
        let ledger = &context.store.ledger;
        let mut options = policy::options(context, record, &target)?;
        if record.reconciled.installed == target.id {
            return Comparison::observe(context, record, Installed::SameAsTarget, target, options);
        }
        let listing = ledger.listing(record.reconciled.installed)?;
        if let Some(rules) = policy::earlier_secrets(ledger, &listing, &target.listing) {
            options.policy = options.policy.then(POLICY_FILE, &rules);
        }
        Comparison::observe(context, record, Installed::stored(listing), target, options)
    }

    /// Compares an agent with the release that it was last reconciled with. No source is read.
    pub fn with_release(context: &Context<'_>, record: &Record) -> Result<Comparison> {
        let record = &base::complete(context, record)?;
        let release = Target::release(&context.store.ledger, record)?;
        Comparison::with_target(context, record, release)
    }

    /// Like [`Comparison::with_release`], but fails if the live directory is gone.
    pub fn of_live(context: &Context<'_>, record: &Record) -> Result<Comparison> {
        require_live(&context.store.homes, record)?;
        Comparison::with_release(context, record)
    }

    /// Looks at live, at the paths that installed or target has. A directory that is gone has no files.
    pub fn observe(
        context: &Context<'_>,
        record: &Record,
        installed: Installed,
        target: Target,
        options: Options,
    ) -> Result<Comparison> {
        let root = record.live(&context.store.homes);
        Comparison::observe_at(context, record, root, installed, target, options)
    }

    /// Like [`Comparison::observe`], with live in another directory than the agent's own.
    pub fn observe_at(
        context: &Context<'_>,
        record: &Record,
        root: PathBuf,
        installed: Installed,
        target: Target,
        options: Options,
    ) -> Result<Comparison> {
        let live = if root.is_dir() {
            let installed = installed.listing(&target);
            let scratch = &context.store.scratch;
            scratch.with_stamps(&root, |stamps| {
                bundle::observe_live(&root, installed, &target.listing, stamps)
            })?
        } else {
            Observed::default()
        };
        Ok(Comparison {
            record: record.clone(),
            root,
            installed,
            live,
            target,
            options,
        })
    }

    pub fn installed(&self) -> &Listing {
        self.installed.listing(&self.target)
    }

    /// Reads each side's files from where they are.
    pub fn contents<'a>(&'a self, ledger: &'a Ledger) -> impl Contents + 'a {
        Reader {
            comparison: self,
            ledger,
        }
    }

    /// The three-way merge.
    pub fn merge(&self, ledger: &Ledger) -> Result<TreeMerge> {
        let contents = self.contents(ledger);
        let target = &self.target.listing;
        merge_trees(
            self.installed(),
            &self.live,
            target,
            &contents,
            &self.options,
        )
    }

    /// The merge that carries out these verdicts, and writes nothing else.
    pub fn settle(&self, ledger: &Ledger, verdicts: &Verdicts) -> Result<TreeMerge> {
        let contents = self.contents(ledger);
        let target = &self.target.listing;
        settle(
            self.installed(),
            &self.live,
            target,
            &contents,
            &self.options,
            verdicts,
        )
    }

    /// Like [`Self::settle`], on live as `earlier` leaves it.
    pub fn settle_after(
        mut self,
        ledger: &Ledger,
        earlier: &TreeMerge,
        verdicts: &Verdicts,
    ) -> Result<TreeMerge> {
        let written = earlier
            .writes
            .iter()
            .map(|(path, write)| (path.clone(), write.after));
        self.live.files = self.live.files.with(&written.collect());
        let contents = Rewritten {
            earlier,
            on_disk: &self.contents(ledger),
        };
        settle(
            self.installed(),
            &self.live,
            &self.target.listing,
            &contents,
            &self.options,
            verdicts,
        )
    }

    /// The record as `merge` leaves it, and its installed listing if that is a new one.
    pub fn record_after(&self, merge: &TreeMerge) -> (Record, Option<Listing>) {
        let mut after = self.record.clone();
        if let Some(deletions) = &merge.deletions {
            after.reconciled.deletions = deletions.clone();
        }
        if merge.recorded.is_empty() {
            return (after, None);
        }
        let installed = self.installed().with(&merge.recorded);
        after.reconciled.installed = installed.id();
        (after, Some(installed))
    }

    /// The commit that carries out `merge`, and stores the sides that the ledger does not have yet.
    pub fn commit<'a>(
        &'a self,
        operation: Operation,
        summary: &str,
        merge: &'a TreeMerge,
    ) -> Commit<'a> {
        let (after, installed) = self.record_after(merge);
        let target = &self.target;
        let mut commit = Commit {
            merge,
            options: &self.options,
            target: target.root.as_deref(),
            listings: installed.into_iter().collect(),
            ..Commit::new(operation, summary, Some(after))
        };
        let mut store = |root, listing: &'a Listing, stored: &Listing| {
            commit.listings.push(listing.clone());
            for &(ref path, state) in listing.files() {
                let written = merge.writes.get(path).and_then(|write| write.after);
                if written != Some(state) && stored.get(path) != Some(state) {
                    commit.blobs.push(Blob { root, path, state });
                }
            }
        };
        if let Some(root) = &target.root {
            let stored = match operation {
                Operation::Install | Operation::Adopt => &const { Listing::EMPTY },
                _ => self.installed(),
            };
            store(root, &target.listing, stored);
        }
        if let Installed::Directory(base) = &self.installed {
            store(&base.root, &base.listing, &target.listing);
        }
        commit
    }

    /// What a live file will hold after `merge`.
    pub fn result(
        &self,
        ledger: &Ledger,
        merge: &TreeMerge,
        path: &str,
    ) -> Result<Option<Vec<u8>>> {
        merge.result(path, self.live.files.get(path), &self.contents(ledger))
    }
}

/// Reads live as a merge that has not been applied will leave it.
struct Rewritten<'a> {
    earlier: &'a TreeMerge,
    on_disk: &'a dyn Contents,
}

impl Contents for Rewritten<'_> {
    fn load(&self, side: Side, path: &str, state: &FileState) -> Result<Vec<u8>> {
        if side != Side::Live {
            return self.on_disk.load(side, path, state);
        }
        let bytes = self.earlier.result(path, Some(*state), self.on_disk)?;
        Ok(bytes.unwrap_or_default())
    }
}

struct Reader<'a> {
    comparison: &'a Comparison,
    ledger: &'a Ledger,
}

impl Contents for Reader<'_> {
    fn load(&self, side: Side, path: &str, state: &FileState) -> Result<Vec<u8>> {
        let comparison = self.comparison;
        match (side, &comparison.installed) {
            (Side::Live, _) => bundle::read_file(&comparison.root.join(path), state),
            (Side::Target, _) => comparison.target.load(path, state, self.ledger),
            (Side::Installed, Installed::Directory(base)) => {
                bundle::read_file(&base.root.join(path), state)
            }
            (Side::Installed, Installed::Stored(_, unstored))
                if unstored.contains_key(&state.digest) =>
            {
                Ok(unstored[&state.digest].clone())
            }
            (Side::Installed, _) => self.ledger.content(state.digest),
        }
    }
}

/// Fails if an agent's live directory is gone.
pub fn require_live(homes: &Homes, record: &Record) -> Result<()> {
    let root = &record.live(homes);
    if root.is_dir() {
        return Ok(());
    }
    let slug = &record.slug;
    let remedy = match homes.project() {
        Some(_) => format!(
            "`{}` brings it back with the committed edits, and `agent sync` as it was released",
            crate::wording::git_restore(root)
        ),
        None => format!("`agent reset {slug}` restores it from the ledger"),
    };
    let error = Error::not_found(format!("the live directory {} is gone", root.display()));
    Err(error.with_hint(format!("{remedy}; `agent uninstall {slug}` forgets it")))
}
