//! Fetches the releases that a project's lock names, the first time that this machine needs them.
//!
//! Each is verified by its digest and then kept in the ledger. One that cannot be had is an error:
//! merging from any other base would take upstream's changes for the team's edits.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use crate::bundle::{self, BundleKind, Identity, Snapshot, plugin};
use crate::catalog::read;
use crate::catalog::registry::PluginDefinition;
use crate::catalog::{RunSettings, Session, plugin_assembly, plugin_form};
use crate::error::{Error, ErrorKind, Result};
use crate::source::{FetchedBundle, GitRef, ResolvedSource, Source};
use crate::store::project::{
    LOCK_FILE, LockBlock, LockedModule, LockedRelease, ProjectRecords, local_address, portable_path,
};
use crate::store::{HistoryEntry, Ledger, ModuleLocation, ModuleRecord, Record};
use crate::tree::{Digest, Slug};
use crate::wording::{PROGRAM, shell_word};

/// Returns the record with its release and installed files in the ledger. In a home they always are.
pub fn complete(session: &Session<'_>, record: &Record) -> Result<Record> {
    if record.local.is_unfetched
        && let Some(project) = session.store.records.as_project()
        && let Some(block) = project.block(&record.slug)?
    {
        return complete_block(session, project, &record.slug, &block);
    }
    Ok(record.clone())
}

/// Like [`complete`], for the record from before a past operation. The project may have moved since.
pub fn complete_past(session: &Session<'_>, entry: &HistoryEntry) -> Result<Option<Record>> {
    match (
        session.store.records.as_project(),
        &entry.before,
        &entry.tie_before,
    ) {
        (Some(project), Some(record), Some(tie))
            if record.local.is_unfetched || tie.root != project.root() =>
        {
            complete_block(session, project, &record.slug, &tie.block).map(Some)
        }
        _ => Ok(entry.before.clone()),
    }
}

/// The record for a block that the lock has had, or has on another branch.
pub fn of_other_block(
    session: &Session<'_>,
    project: &ProjectRecords,
    slug: &Slug,
    block: &LockBlock,
) -> Result<Record> {
    project.lock().check(slug, block)?;
    complete_block(session, project, slug, block)
}

fn complete_block(
    session: &Session<'_>,
    project: &ProjectRecords,
    slug: &Slug,
    block: &LockBlock,
) -> Result<Record> {
    let ledger = &session.store.ledger;
    let record = project.record_of(slug, block, ledger.agent_row(slug)?);
    if !record.local.is_unfetched {
        return Ok(record);
    }
    let online = online(session)?;
    let session = online.as_ref().unwrap_or(session);
    // By an answer that is older than a teammate's upgrade, the earlier release would pass for a new one.
    if let Some(commit) = &record.origin().revision {
        let source = Source::parse(&record.origin().address)?;
        session.sources.note_seen_at(&source, commit);
    }
    let fetcher = ReleaseFetcher {
        session,
        root: project.root(),
        block,
        known: known_blocks(ledger, slug)?,
        has_gaps: Cell::new(false),
        record,
    };
    let _content_in_use = ledger.use_content()?;
    let record = fetcher.run()?;
    project.keep_fetched(&record, block)?;
    Ok(record)
}

/// A session that may fetch. A local edit such as `set` asks no remote for updates, but still needs its base.
fn online<'a>(session: &Session<'a>) -> Result<Option<Session<'a>>> {
    let Some(freshness) = session.settings.base_freshness else {
        return Ok(None);
    };
    let settings = RunSettings {
        freshness,
        ..session.settings.clone()
    };
    Session::new(session.store, settings, session.progress).map(Some)
}

/// The agent's present and past blocks whose releases this machine has verified, each with its manifest.
fn known_blocks(ledger: &Ledger, slug: &Slug) -> Result<Vec<(LockBlock, Identity)>> {
    let present = ledger
        .agent_row(slug)?
        .map(|row| (Some(row.record), row.tie));
    let past = ledger
        .history(slug)?
        .into_iter()
        .map(|entry| (entry.before, entry.tie_before));
    let known = present
        .into_iter()
        .chain(past)
        .flat_map(|(record, tie)| record.zip(tie));
    let fetched = known.filter(|(record, _)| !record.local.is_unfetched);
    Ok(fetched
        .map(|(record, tie)| (tie.block, record.reconciled.identity))
        .collect())
}

struct ReleaseFetcher<'a> {
    session: &'a Session<'a>,
    root: &'a Path,
    block: &'a LockBlock,
    record: Record,
    known: Vec<(LockBlock, Identity)>,
    /// Whether a locked release has turned out to lack its submodules or LFS files.
    has_gaps: Cell<bool>,
}

/// A copy of a release that has the locked digest.
struct VerifiedRelease {
    /// Its directory, or its one file.
    path: PathBuf,
    snapshot: Snapshot,
}

impl ReleaseFetcher<'_> {
    fn run(self) -> Result<Record> {
        let mut record = self.record.clone();
        let reconciled = &mut record.reconciled;
        reconciled.identity = self.store_base().map_err(|error| self.no_base(error))?;
        reconciled.origin.may_have_gaps = self.has_gaps.get();
        reconciled.modules = self.modules(&self.block.modules)?;
        reconciled.includes = self.modules(&self.block.includes)?;
        if let Some(entry) = &mut reconciled.origin.entry
            && let Some(location) = &entry.location
        {
            entry.publisher = Some(Source::parse(location)?.publisher());
        }
        record.local.is_unfetched = false;
        let has_modules = record.modules_and_includes().next().is_some();
        record.local.has_unverified_modules = has_modules;
        Ok(record)
    }

    /// Stores the locked releases and installed, and returns what the release's manifest says.
    fn store_base(&self) -> Result<Identity> {
        let release = self.block.release();
        let mut known = self.known.iter();
        let same = known.find(|(block, _)| block.release() == release);
        let identity = match same {
            Some((_, identity)) => identity.clone(),
            None => {
                let verified = self.fetch(&release)?;
                self.store(&verified.snapshot)?;
                self.identify(&verified.path)?
            }
        };
        for earlier in self.block.earlier() {
            if !self.is_known(earlier) {
                self.store(&self.fetch(earlier)?.snapshot)?;
            }
        }
        if let Some(base) = &self.block.installed {
            let store = self.session.store;
            store
                .ledger
                .assemble_mix(base, release.digest, &store.config.limits)?;
        }
        Ok(self.as_locked(identity))
    }

    fn is_known(&self, release: &LockedRelease) -> bool {
        let mut blocks = self.known.iter().map(|(block, _)| block);
        blocks.any(|block| block.release() == *release || block.earlier().contains(release))
    }

    /// The release at its locked revision; failing that, any other copy with its digest.
    fn fetch(&self, release: &LockedRelease) -> Result<VerifiedRelease> {
        let source = Source::parse(&local_address(&release.source, self.root))?;
        let sources = &self.session.sources;
        let locked = match &release.revision {
            Some(revision) => source.at(revision)?,
            None => sources.resolve(&source)?,
        };
        let failure = match self.read(&locked, release.digest) {
            Ok(verified) => return Ok(verified),
            Err(failure) => failure,
        };
        let elsewhere = match locked.commit() {
            // Whatever has that commit's id must have its files, so any other mismatch is the lock's fault.
            Some(_) if failure.kind == ErrorKind::Invalid => {
                self.with_gaps(&locked, release.digest)
            }
            Some(_) => self.at_head(&source, release.digest),
            None => self
                .unedited_live(release.digest)
                .or_else(|| self.in_history(&locked, release.digest)),
        };
        elsewhere.ok_or(failure)
    }

    fn read(&self, resolved: &ResolvedSource, digest: Digest) -> Result<VerifiedRelease> {
        let session = self.session;
        let source = &resolved.source;
        let shipped = || read::release(session, resolved, &self.record);
        let assembled = || plugin_assembly::with_named_parts(session, resolved, shipped()?);
        if let Some(verified) = self.verify(source, shipped()?, digest) {
            return Ok(verified);
        }
        if let Some(verified) = self.verify(source, assembled()?, digest) {
            return Ok(verified);
        }
        for definition in self.definitions(resolved) {
            if let Ok(plugin) = read::defined_by(session, source, assembled()?, &definition)
                && let Some(verified) = self.verify(source, plugin, digest)
            {
                return Ok(verified);
            }
        }
        let message = format!("the files of {source} do not have the digest that is locked");
        Err(Error::invalid(message))
    }

    /// The bundle if it has this digest, as it is or with manifests for other tools.
    fn verify(
        &self,
        source: &Source,
        bundle: FetchedBundle,
        digest: Digest,
    ) -> Option<VerifiedRelease> {
        let FetchedBundle { path, snapshot, .. } = bundle;
        if snapshot.listing.id() == digest {
            return Some(VerifiedRelease { path, snapshot });
        }
        let additions = plugin_form::possible_additions(&snapshot.listing);
        let additions = additions
            .iter()
            .filter(|_| self.block.kind == BundleKind::Plugin);
        let mut forms = additions
            .flat_map(|it| plugin_form::with_manifests(self.session, source, snapshot.clone(), it));
        let snapshot = forms.find(|it| it.listing.id() == digest)?;
        Some(VerifiedRelease { path, snapshot })
    }

    /// What a plugin's manifest may have been made from, if its source has none.
    fn definitions(&self, resolved: &ResolvedSource) -> Vec<PluginDefinition> {
        if self.block.kind != BundleKind::Plugin {
            return Vec::new();
        }
        let store = self.session.store;
        let mut definitions = vec![PluginDefinition::named(&self.record.identity().bundle_slug)];
        let manifest = self.record.live(&store.homes).join(plugin::MANIFEST);
        if let Ok(Some(bytes)) = bundle::read_if_file(&manifest, store.config.limits.parsed_bytes) {
            definitions.extend(PluginDefinition::behind(&bytes));
        }
        definitions.extend(self.entry_at(resolved));
        definitions
    }

    /// The plugin's entry as it was at that commit, if its marketplace is in the same repository;
    /// else as it is now.
    fn entry_at(&self, resolved: &ResolvedSource) -> Option<PluginDefinition> {
        let origin = self.record.origin();
        let key = origin.key()?;
        let mut marketplace = Source::parse(&origin.address).ok()?;
        if let Some(commit) = resolved.commit()
            && marketplace.publisher() == resolved.source.publisher()
        {
            marketplace = marketplace.with_ref(GitRef::parse(commit.as_str())?);
        }
        let index = self.session.index(&marketplace.to_string()).ok()?;
        index.listed(key).ok()?.definition.clone()
    }

    /// A lock of version 1 has the digest of a commit's own files, with no submodule or LFS file.
    fn with_gaps(&self, commit: &ResolvedSource, digest: Digest) -> Option<VerifiedRelease> {
        let files = self.session.sources.checkout_whole(commit).ok()?;
        let verified = self.in_directory(files.path, digest)?;
        self.has_gaps.set(true);
        Some(verified)
    }

    /// A history that was rewritten often ends in the same files.
    fn at_head(&self, source: &Source, digest: Digest) -> Option<VerifiedRelease> {
        let head = self.session.sources.resolve(source).ok()?;
        self.read(&head, digest).ok()
    }

    fn unedited_live(&self, digest: Digest) -> Option<VerifiedRelease> {
        let live = self.record.live(&self.session.store.homes);
        self.in_directory(live, digest)
    }

    /// A directory in the project has its past in the project's own repository.
    fn in_history(&self, directory: &ResolvedSource, digest: Digest) -> Option<VerifiedRelease> {
        let path = directory.source.local_path()?;
        // Its digest may have been taken with the line ends that a checkout gave it.
        self.in_directory(path.clone(), digest).or_else(|| {
            let folder = portable_path(self.root, &path)?;
            let git = self.session.sources.project_git(self.root);
            let locking = git.commit_that_brought(LOCK_FILE, &digest.to_string());
            let mut commits = locking.into_iter().chain(git.commits_of(&folder));
            commits.find_map(|commit| self.in_directory(git.folder_at(&commit, &folder)?, digest))
        })
    }

    fn in_directory(&self, path: PathBuf, digest: Digest) -> Option<VerifiedRelease> {
        let sources = &self.session.sources;
        let snapshot = sources.read_directory(&path).ok()?;
        let snapshot = sources
            .named_for(self.record.identity(), &Source::path(&path), snapshot)
            .ok()?;
        if snapshot.listing.id() != digest {
            return None;
        }
        Some(VerifiedRelease { path, snapshot })
    }

    fn store(&self, snapshot: &Snapshot) -> Result<()> {
        self.session.store.ledger.store_snapshot(snapshot)
    }

    fn identify(&self, path: &Path) -> Result<Identity> {
        let locked = self.record.identity();
        if locked.kind.traits().manifests.is_empty() {
            return Ok(locked.clone());
        }
        let candidate = bundle::BundleCandidate::new(path, &self.session.store.config.limits);
        let found = candidate
            .in_folder(&locked.bundle_slug)
            .identify_as(locked.kind)?;
        // An index may give a kind to a bundle that has no manifest.
        Ok(found.unwrap_or_else(|| locked.clone()))
    }

    /// The bundle may have been registered under another name than its manifest's.
    fn as_locked(&self, identity: Identity) -> Identity {
        let name = &self.record.identity().bundle_slug;
        if identity.bundle_slug == *name {
            return identity;
        }
        Identity {
            bundle_slug: name.clone(),
            agent_slug: name.clone(),
            ..identity
        }
    }

    fn modules(&self, locked: &[LockedModule]) -> Result<Vec<ModuleRecord>> {
        let named = |module: &LockedModule| {
            let record = self.module(module);
            record.map_err(|error| error.about(format!("module `{}`", module.id)))
        };
        locked.iter().map(named).collect()
    }

    fn module(&self, module: &LockedModule) -> Result<ModuleRecord> {
        let address = local_address(&module.source, self.root);
        let source = Source::parse(&address)?;
        let entry = match &module.revision {
            Some(revision) => source.at(revision)?.whole_entry(),
            None => None,
        };
        let live = self.record.live(&self.session.store.homes);
        let (address, location) = match (entry, source.local_path()) {
            (Some(entry), _) => {
                let inside = module.inside.clone();
                (address, ModuleLocation::Cache { entry, inside })
            }
            (None, Some(path)) => match path.strip_prefix(&live) {
                Ok(inside) => {
                    let inside = inside.display().to_string();
                    (format!("./{inside}"), ModuleLocation::Live(inside))
                }
                Err(_) => (address, ModuleLocation::Path(path)),
            },
            (None, None) => {
                return Err(Error::invalid(format!("{LOCK_FILE} gives it no revision")));
            }
        };
        Ok(ModuleRecord {
            revision: module.revision.clone(),
            names: module.names.clone(),
            ..ModuleRecord::new(&local_address(&module.id, self.root), address, location)
        })
    }

    fn no_base(&self, error: Error) -> Error {
        let slug = &self.record.slug;
        let origin = self.record.origin();
        let source = shell_word(origin.key().unwrap_or(&origin.address));
        let live = self.record.live(&self.session.store.homes);
        let path = shell_word(&live.to_string_lossy());
        let hint = format!(
            "try again when its source can be reached. If that release is gone for good, a clone that \
             still has it can upgrade and commit; or track the files afresh, which writes none of them:\n  \
             {PROGRAM} uninstall {slug} --keep-files\n  {PROGRAM} adopt {source} --into {path} --slug {slug}"
        );
        error
            .about(format!("the release that {LOCK_FILE} names cannot be had"))
            .with_hint(hint)
    }
}
