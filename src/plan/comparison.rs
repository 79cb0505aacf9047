//! An agent's three states, observed at one moment and ready to be merged.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::explain::habits::InstalledForm;
use super::{base, policy};
use crate::bundle::{self, Snapshot};
use crate::catalog::{Session, Target};
use crate::error::{Error, Result};
use crate::live::{Blob, Commit};
use crate::merge::{
    Address, ContentLoader, MergeOptions, TreeMerge, UserVerdicts, merge_trees, settle,
};
use crate::store::{Homes, Ledger, Operation, Record};
use crate::tree::{Digest, FileState, Listing, ObservedLive, Side};
use crate::wording::PROGRAM;

/// The files that a merge starts from, and where their content is.
pub enum InstalledFiles {
    /// The agent is up to date, or new.
    SameAsTarget,
    /// Files in the ledger, but for the content that is given here.
    Stored(Listing, HashMap<Digest, Vec<u8>>),
    /// The base of an agent that is being adopted, and that base as it was copied.
    Directory(Snapshot, InstalledForm),
}

impl InstalledFiles {
    /// Files that the ledger holds.
    pub fn stored(listing: Listing) -> InstalledFiles {
        InstalledFiles::Stored(listing, HashMap::new())
    }

    /// A copy for another comparison, which reads from the ledger. An adoption's base has been stored by then.
    pub(super) fn in_ledger(&self, target: &Target) -> InstalledFiles {
        match self {
            InstalledFiles::Stored(listing, unstored) => {
                InstalledFiles::Stored(listing.clone(), unstored.clone())
            }
            other => InstalledFiles::stored(other.listing(target).clone()),
        }
    }

    fn listing<'a>(&'a self, target: &'a Target) -> &'a Listing {
        match self {
            InstalledFiles::SameAsTarget => &target.listing,
            InstalledFiles::Stored(listing, _) => listing,
            InstalledFiles::Directory(_, copied) => &copied.listing,
        }
    }
}

/// Installed, live and target of one agent.
pub struct Comparison {
    pub record: Record,
    /// The folder at which live's paths start. Only [`Comparison::place`] is the agent's own.
    pub root: PathBuf,
    pub installed: InstalledFiles,
    pub live: ObservedLive,
    pub target: Target,
    pub options: MergeOptions,
    /// The writes that put vanished overrides back. `live` is as they leave it, and the merge includes them.
    pub restoration: TreeMerge,
}

impl Comparison {
    /// Compares an agent with `target`, starting from what the ledger says is installed.
    pub fn with_target(
        session: &Session<'_>,
        record: &Record,
        target: Target,
    ) -> Result<Comparison> {
        let ledger = &session.store.ledger;
        let mut options = policy::options(session, record, &target)?;
        let installed = if record.reconciled.installed == target.id {
            InstalledFiles::SameAsTarget
        } else {
            let listing = ledger.listing(record.reconciled.installed)?;
            let releases = [&listing, &target.listing];
            options.policy =
                policy::with_installed_secrets(ledger, &record.slug, options.policy, releases)?;
            InstalledFiles::stored(listing)
        };
        Comparison::observe(session, record, installed, target, options)
    }

    /// Compares an agent with the release that it was last reconciled with. No source is read.
    pub fn with_release(session: &Session<'_>, record: &Record) -> Result<Comparison> {
        let record = &base::complete(session, record)?;
        let release = Target::release(&session.store.ledger, record)?;
        Comparison::with_target(session, record, release)
    }

    /// Like [`Comparison::with_release`], but fails if the live directory is gone.
    pub fn of_live(session: &Session<'_>, record: &Record) -> Result<Comparison> {
        require_live(&session.store.homes, record)?;
        Comparison::with_release(session, record)
    }

    /// Looks at live, at the paths that installed or target has. A directory that is gone has no files.
    pub fn observe(
        session: &Session<'_>,
        record: &Record,
        installed: InstalledFiles,
        target: Target,
        options: MergeOptions,
    ) -> Result<Comparison> {
        let root = record.root(&session.store.homes);
        Comparison::observe_at(session, record, root, installed, target, options)
    }

    /// Like [`Comparison::observe`], with live in another directory than the agent's own.
    pub fn observe_at(
        session: &Session<'_>,
        record: &Record,
        root: PathBuf,
        installed: InstalledFiles,
        target: Target,
        options: MergeOptions,
    ) -> Result<Comparison> {
        let live = observe_live(
            session,
            record,
            &root,
            installed.listing(&target),
            &target.listing,
        )?;
        Ok(Comparison {
            record: record.clone(),
            root,
            installed,
            live,
            target,
            options,
            restoration: TreeMerge::default(),
        })
    }

    /// Takes other files for installed, and looks at live again.
    pub(super) fn start_from(
        &mut self,
        session: &Session<'_>,
        installed: InstalledFiles,
    ) -> Result<()> {
        self.installed = installed;
        self.live = observe_live(
            session,
            &self.record,
            &self.root,
            self.installed(),
            &self.target.listing,
        )?;
        Ok(())
    }

    /// The live directory, or the one live file.
    pub fn place(&self) -> PathBuf {
        self.record.identity().place_in(&self.root)
    }

    pub fn installed(&self) -> &Listing {
        self.installed.listing(&self.target)
    }

    /// The live files as `merge` leaves them.
    pub(super) fn live_after(&self, merge: &TreeMerge) -> Listing {
        let writes = merge.writes.iter();
        let written = writes.map(|(path, write)| (path.clone(), write.after));
        self.live.files.with(&written.collect())
    }

    /// Whether another process has a live file open for writing. A shipped link is replaced, not its file.
    pub fn is_open_for_writing(&self, path: &str) -> bool {
        self.live.files.get(path).is_some_and(|it| !it.is_link())
            && crate::platform::is_open_for_writing(&self.root.join(path))
    }

    /// Reads each side's files from where they are.
    pub fn contents<'a>(&'a self, ledger: &'a Ledger) -> impl ContentLoader + 'a {
        ComparedFiles {
            comparison: self,
            ledger,
        }
    }

    /// The three-way merge.
    pub fn merge(&self, ledger: &Ledger) -> Result<TreeMerge> {
        let contents = self.contents(ledger);
        let target = &self.target.listing;
        let mut merge = merge_trees(
            self.installed(),
            &self.live,
            target,
            &contents,
            &self.options,
        )?;
        merge.start_with(&self.restoration);
        Ok(merge)
    }

    /// The merge that carries out these verdicts, and writes nothing else.
    pub fn settle(&self, ledger: &Ledger, verdicts: &UserVerdicts) -> Result<TreeMerge> {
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
        verdicts: &UserVerdicts,
    ) -> Result<TreeMerge> {
        self.live.files = self.live_after(earlier);
        let contents = MergedLoader {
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

    /// The addresses at which `settlement` makes live differ from the target, and no change is listed yet.
    pub fn new_edits(&self, ledger: &Ledger, settlement: &TreeMerge) -> Result<Vec<Address>> {
        let is_settled = |path: &str, _| settlement.settled.iter().any(|it| it.file == path);
        let live = ObservedLive {
            files: self.live_after(settlement).filtered(is_settled),
            ..ObservedLive::default()
        };
        let contents = MergedLoader {
            earlier: settlement,
            on_disk: &self.contents(ledger),
        };
        let release = self.target.listing.filtered(is_settled);
        let mut edits = merge_trees(&release, &live, &release, &contents, &self.options)?.changes;
        edits.retain(|edit| {
            settlement
                .changes
                .iter()
                .all(|it| it.address != edit.address)
        });
        Ok(edits.into_iter().map(|edit| edit.address).collect())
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
        if let InstalledFiles::Directory(base, copied) = &self.installed {
            store(&base.root, &base.listing, &target.listing);
            store(&base.root, &copied.listing, &base.listing);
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

fn observe_live(
    session: &Session<'_>,
    record: &Record,
    root: &Path,
    installed: &Listing,
    target: &Listing,
) -> Result<ObservedLive> {
    if !root.is_dir() {
        return Ok(ObservedLive::default());
    }
    let scratch = &session.store.scratch;
    scratch.with_stamps(&record.identity().place_in(root), |stamps| {
        bundle::observe_live(root, installed, target, stamps)
    })
}

/// Reads live as a merge that has not been applied will leave it.
struct MergedLoader<'a> {
    earlier: &'a TreeMerge,
    on_disk: &'a dyn ContentLoader,
}

impl ContentLoader for MergedLoader<'_> {
    fn load(&self, side: Side, path: &str, state: &FileState) -> Result<Vec<u8>> {
        if side != Side::Live {
            return self.on_disk.load(side, path, state);
        }
        let bytes = self.earlier.result(path, Some(*state), self.on_disk)?;
        Ok(bytes.unwrap_or_default())
    }
}

struct ComparedFiles<'a> {
    comparison: &'a Comparison,
    ledger: &'a Ledger,
}

impl ContentLoader for ComparedFiles<'_> {
    fn load(&self, side: Side, path: &str, state: &FileState) -> Result<Vec<u8>> {
        let comparison = self.comparison;
        if let Some(bytes) = comparison.restoration.new_blobs.get(&state.digest) {
            return Ok(bytes.clone());
        }
        match (side, &comparison.installed) {
            (Side::Live, _) => bundle::read_file(&comparison.root.join(path), state),
            (Side::Installed, InstalledFiles::Directory(base, copied)) => {
                match copied.blobs.get(&state.digest) {
                    Some(bytes) => Ok(bytes.clone()),
                    None => bundle::read_file(&base.root.join(path), state),
                }
            }
            (_, InstalledFiles::Stored(_, unstored)) if unstored.contains_key(&state.digest) => {
                Ok(unstored[&state.digest].clone())
            }
            (Side::Target, _) => comparison.target.load(path, state, self.ledger),
            (Side::Installed, _) => self.ledger.content(state.digest),
        }
    }

    fn is_open_for_writing(&self, path: &str) -> bool {
        self.comparison.is_open_for_writing(path)
    }
}

/// Fails if an agent's live directory is gone.
pub fn require_live(homes: &Homes, record: &Record) -> Result<()> {
    if record.has_live(homes) {
        return Ok(());
    }
    let slug = &record.slug;
    let remedy = match homes.project() {
        Some(_) => format!("`{PROGRAM} sync` brings it back as it was committed"),
        None => format!("`{PROGRAM} reset {slug}` restores it from the ledger"),
    };
    let (noun, live) = (record.identity().noun(), record.live(homes));
    let error = Error::not_found(format!("the live {noun} {} is gone", live.display()));
    Err(error.with_hint(format!("{remedy}; `{PROGRAM} uninstall {slug}` forgets it")))
}
