//! Fetches the releases that a project's lock names, the first time that this machine needs them.
//!
//! Each is verified by its digest and then kept in the ledger. One that cannot be had is an error:
//! merging from any other base would take upstream's changes for the team's edits.

use std::path::{Path, PathBuf};

use super::context::{Context, Settings};
use super::read;
use crate::bundle::{self, Identity, Kind, Snapshot, plugin};
use crate::error::{Error, ErrorKind, Result};
use crate::registry::Definition;
use crate::source::{FetchedBundle, GitRef, ResolvedSource, Source};
use crate::store::project::{
    LOCK_FILE, LockedAgent, LockedModule, LockedRelease, ProjectRecords, local_address,
};
use crate::store::{HistoryEntry, Ledger, Location, ModuleRecord, Record};
use crate::tree::{Digest, Slug};
use crate::wording::shell_word;

/// Returns the record with its release and installed files in the ledger. In a home they always are.
pub fn complete(context: &Context<'_>, record: &Record) -> Result<Record> {
    if record.local.is_unfetched
        && let Some(project) = context.store.records.as_project()
        && let Some(block) = project.block(&record.slug)?
    {
        return complete_block(context, project, &record.slug, &block);
    }
    Ok(record.clone())
}

/// Like [`complete`], for the record from before a past operation. The project may have moved since.
pub fn complete_past(context: &Context<'_>, entry: &HistoryEntry) -> Result<Option<Record>> {
    match (
        context.store.records.as_project(),
        &entry.before,
        &entry.tie_before,
    ) {
        (Some(project), Some(record), Some(tie))
            if record.local.is_unfetched || tie.root != project.root() =>
        {
            complete_block(context, project, &record.slug, &tie.block).map(Some)
        }
        _ => Ok(entry.before.clone()),
    }
}

fn complete_block(
    context: &Context<'_>,
    project: &ProjectRecords,
    slug: &Slug,
    block: &LockedAgent,
) -> Result<Record> {
    let ledger = &context.store.ledger;
    let record = project.record_of(slug, block, ledger.agent_row(slug)?);
    if !record.local.is_unfetched {
        return Ok(record);
    }
    let online = online(context)?;
    let completion = Completion {
        context: online.as_ref().unwrap_or(context),
        root: project.root(),
        agent: block,
        known: known_blocks(ledger, slug)?,
        record,
    };
    let _content_in_use = ledger.use_content()?;
    let record = completion.run()?;
    project.keep_fetched(&record, block)?;
    Ok(record)
}

/// A run that may reach remotes, if this one leaves them alone only because it has no use for news.
fn online<'a>(context: &Context<'a>) -> Result<Option<Context<'a>>> {
    let Some(freshness) = context.settings.base_freshness else {
        return Ok(None);
    };
    let settings = Settings {
        freshness,
        ..context.settings.clone()
    };
    Context::new(context.store, settings, context.progress).map(Some)
}

/// The agent's present and past blocks whose releases this machine has verified, each with its manifest.
fn known_blocks(ledger: &Ledger, slug: &Slug) -> Result<Vec<(LockedAgent, Identity)>> {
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

struct Completion<'a> {
    context: &'a Context<'a>,
    root: &'a Path,
    agent: &'a LockedAgent,
    record: Record,
    known: Vec<(LockedAgent, Identity)>,
}

/// A copy of a release that has the locked digest.
struct Verified {
    /// Its directory, or its one file.
    path: PathBuf,
    snapshot: Snapshot,
}

impl Verified {
    fn of(bundle: FetchedBundle, digest: Digest) -> Option<Verified> {
        if bundle.snapshot.listing.id() != digest {
            return None;
        }
        Some(Verified {
            path: bundle.path,
            snapshot: bundle.snapshot,
        })
    }
}

impl Completion<'_> {
    fn run(self) -> Result<Record> {
        let mut record = self.record.clone();
        let reconciled = &mut record.reconciled;
        reconciled.identity = self.store_base().map_err(|error| self.no_base(error))?;
        reconciled.modules = self.modules(&self.agent.modules)?;
        reconciled.includes = self.modules(&self.agent.includes)?;
        if let Some(entry) = &mut reconciled.origin.entry
            && let Some(location) = &entry.location
        {
            entry.publisher = Some(Source::parse(location)?.publisher());
        }
        record.local.is_unfetched = false;
        Ok(record)
    }

    /// Returns what the release's manifest says.
    fn store_base(&self) -> Result<Identity> {
        let release = self.agent.release();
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
        for earlier in self.agent.earlier() {
            if !self.is_known(earlier) {
                self.store(&self.fetch(earlier)?.snapshot)?;
            }
        }
        if let Some(base) = &self.agent.installed {
            let store = self.context.store;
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
    fn fetch(&self, release: &LockedRelease) -> Result<Verified> {
        let source = Source::parse(&local_address(&release.source, self.root))?;
        let sources = &self.context.sources;
        let locked = match &release.revision {
            Some(revision) => source.at(revision)?,
            None => sources.resolve(&source)?,
        };
        let failure = match self.read(&locked, release.digest) {
            Ok(verified) => return Ok(verified),
            Err(failure) => failure,
        };
        let elsewhere = match locked.commit() {
            // Whatever has that commit's id must have its files, so a mismatch is the lock's fault.
            Some(_) if failure.kind == ErrorKind::Invalid => None,
            Some(_) => self.at_head(&source, release.digest),
            None => self
                .unedited_live(release.digest)
                .or_else(|| self.in_history(&locked, release.digest)),
        };
        elsewhere.ok_or(failure)
    }

    fn read(&self, resolved: &ResolvedSource, digest: Digest) -> Result<Verified> {
        let context = self.context;
        let slug = Some(&self.record.slug);
        let files = read::files(context, resolved, slug)?;
        if let Some(verified) = Verified::of(files, digest) {
            return Ok(verified);
        }
        let source = &resolved.source;
        for definition in self.definitions(resolved) {
            let files = read::files(context, resolved, slug)?;
            if let Ok(plugin) = read::defined_by(context, source, files, &definition)
                && let Some(verified) = Verified::of(plugin, digest)
            {
                return Ok(verified);
            }
        }
        let message = format!("the files of {source} do not have the digest that is locked");
        Err(Error::invalid(message))
    }

    /// What a plugin's manifest may have been made from, if its source has none.
    fn definitions(&self, resolved: &ResolvedSource) -> Vec<Definition> {
        if self.agent.kind != Kind::Plugin {
            return Vec::new();
        }
        let store = self.context.store;
        let mut definitions = vec![Definition::named(&self.record.identity().bundle_slug)];
        let manifest = self.record.live(&store.homes).join(plugin::MANIFEST);
        if let Ok(Some(bytes)) = bundle::read_if_file(&manifest, store.config.limits.parsed_bytes) {
            definitions.extend(Definition::behind(&bytes));
        }
        definitions.extend(self.entry_at(resolved));
        definitions
    }

    /// The plugin's entry as it was at that commit, if its marketplace is in the same repository;
    /// else as it is now.
    fn entry_at(&self, resolved: &ResolvedSource) -> Option<Definition> {
        let origin = self.record.origin();
        let key = origin.key()?;
        let mut marketplace = Source::parse(&origin.address).ok()?;
        if let Some(commit) = resolved.commit()
            && marketplace.publisher() == resolved.source.publisher()
        {
            marketplace = marketplace.with_ref(GitRef::parse(commit.as_str())?);
        }
        let index = self.context.index(&marketplace.to_string()).ok()?;
        index.listed(key).ok()?.definition.clone()
    }

    /// A history that was rewritten often ends in the same files.
    fn at_head(&self, source: &Source, digest: Digest) -> Option<Verified> {
        let head = self.context.sources.resolve(source).ok()?;
        self.read(&head, digest).ok()
    }

    fn unedited_live(&self, digest: Digest) -> Option<Verified> {
        let live = self.record.live(&self.context.store.homes);
        self.in_directory(live, digest)
    }

    /// A directory in the project has its past in the project's own repository.
    fn in_history(&self, directory: &ResolvedSource, digest: Digest) -> Option<Verified> {
        let live = self.record.live(&self.context.store.homes);
        let closest = self.context.sources.find_base(directory, &live).ok()??;
        self.in_directory(closest.path, digest)
    }

    fn in_directory(&self, path: PathBuf, digest: Digest) -> Option<Verified> {
        let snapshot = self.context.sources.read_directory(&path).ok()?;
        if snapshot.listing.id() != digest {
            return None;
        }
        Some(Verified { path, snapshot })
    }

    fn store(&self, snapshot: &Snapshot) -> Result<()> {
        self.context.store.ledger.store_snapshot(snapshot)
    }

    fn identify(&self, path: &Path) -> Result<Identity> {
        let locked = self.record.identity();
        if locked.kind == Kind::Plain {
            return Ok(locked.clone());
        }
        let candidate = bundle::Candidate::new(path, &self.context.store.config.limits);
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
        let live = self.record.live(&self.context.store.homes);
        let (address, location) = match (entry, source.local_path()) {
            (Some(entry), _) => {
                let inside = module.inside.clone();
                (address, Location::Cache { entry, inside })
            }
            (None, Some(path)) => match path.strip_prefix(&live) {
                Ok(inside) => {
                    let inside = inside.display().to_string();
                    (format!("./{inside}"), Location::Live(inside))
                }
                Err(_) => (address, Location::Path(path)),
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
        let live = self.record.live(&self.context.store.homes);
        let path = shell_word(&live.to_string_lossy());
        let hint = format!(
            "try again when its source can be reached. If that release is gone for good, a clone that \
             still has it can upgrade and commit; or track the files afresh, which writes none of them:\n  \
             agent uninstall {slug} --keep-files\n  agent adopt {source} --into {path} --slug {slug}"
        );
        error
            .about(format!("the release that {LOCK_FILE} names cannot be had"))
            .with_hint(hint)
    }
}
