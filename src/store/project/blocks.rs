//! From a record to its block in a project's lock, and back.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{
    LOCK_FILE, LockBlock, LockTie, LockedBase, LockedModule, LockedRelease, portable_address,
    portable_path, usual_path,
};
use crate::bundle::Identity;
use crate::error::{Error, Result};
use crate::redact::mask_urls;
use crate::store::records::AgentRow;
use crate::store::{
    AdoptedFrom, FollowedEntry, LocalState, ModuleLocation, ModuleRecord, OpenConflict, Origin,
    Placement, Reconciled, Record, UntrackedBase, now,
};
use crate::tree::Slug;
use crate::wording::PROGRAM;

/// A block that is whole but for its `installed`, which takes stored content to describe.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BlockDraft {
    pub tie: LockTie,
    /// The releases that installed may keep parts of, the oldest first.
    pub earlier: Vec<LockedRelease>,
}

impl BlockDraft {
    /// Drafts the block that follows the last of `known`. Fails if the record names something that
    /// another clone would not have.
    pub(super) fn of(record: &Record, known: &[&LockBlock], root: &Path) -> Result<BlockDraft> {
        let Record {
            slug,
            reconciled,
            placement,
            local,
        } = record;
        if local.is_unfetched {
            // Such a record knows no modules, and its block would lose them.
            let message = format!("the release of `{slug}` has not been fetched");
            return Err(Error::new(message).with_hint(format!("run `{PROGRAM} sync` first")));
        }
        let (origin, identity) = (record.origin(), record.identity());
        let path = path_of(record, root)?;
        let previous = known.last();
        let (modules, includes) = match previous {
            Some(previous) => (&previous.modules[..], &previous.includes[..]),
            None => Default::default(),
        };
        let location = origin.location();
        let conflicts = reconciled.conflicts.iter();
        let mut block = LockBlock {
            runtimes: placement.runtimes.clone(),
            links: links_of(record, root)?,
            kind: identity.kind,
            bundle: (identity.bundle_slug != *slug).then(|| identity.bundle_slug.to_string()),
            pinned: placement.pinned,
            rejected: placement.rejected.clone(),
            installer: placement.installer,
            source: source_of(&origin.address, root)?,
            branch: origin.branch.clone(),
            entry: origin.key().map(str::to_owned),
            entry_version: origin.asked_version().map(str::to_owned),
            location: location.map(|place| source_of(place, root)).transpose()?,
            version: identity.version.clone(),
            revision: origin.revision.clone(),
            digest: reconciled.release,
            unfetched: origin.unfetched.clone(),
            installed: None,
            conflicts: conflicts
                .map(|it| (it.address.clone(), it.reason))
                .collect(),
            deletions: reconciled.deletions.clone(),
            confirmed: reconciled.confirmed.clone(),
            adopted: reconciled.adopted_from.as_ref().map(|base| LockedBase {
                version: base.version.clone(),
                revision: base.revision.clone(),
            }),
            modules: shared_modules(&reconciled.modules, modules, &path, root),
            includes: shared_modules(&reconciled.includes, includes, &path, root),
            path,
        };
        if let Some(previous) = previous.filter(|previous| previous.digest == block.digest) {
            block.installed.clone_from(&previous.installed);
            if may_keep_revision(previous, &block) {
                block.revision.clone_from(&previous.revision);
            }
        }
        let root = root.to_owned();
        let mut earlier = earlier_releases(reconciled, known, &root)?;
        earlier.extend_from_slice(&local.passed_releases);
        Ok(BlockDraft {
            earlier,
            tie: LockTie { block, root },
        })
    }
}

/// Whether a block with the same files may keep its old revision, which spares the team a change to review.
/// An archive's may not, since only its newest content can be fetched.
fn may_keep_revision(old: &LockBlock, new: &LockBlock) -> bool {
    let has_same_gaps = old.unfetched == new.unfetched;
    let (old, new) = (old.release(), new.release());
    let is_archive = new.source.starts_with("http") || new.source.starts_with("./");
    !is_archive && has_same_gaps && old.source == new.source
}

fn path_of(record: &Record, root: &Path) -> Result<String> {
    let Some(into) = &record.placement.directory else {
        let usual = record
            .identity()
            .place_in(usual_path(&record.slug).as_ref());
        return Ok(usual.display().to_string());
    };
    let live = root.join(into);
    portable_path(root, &live).ok_or_else(|| outside(&live, root))
}

fn links_of(record: &Record, root: &Path) -> Result<Vec<String>> {
    let mut links = Vec::new();
    for link in &record.placement.links {
        let inside = link.strip_prefix(root).map_err(|_| outside(link, root))?;
        links.push(inside.display().to_string());
    }
    Ok(links)
}

fn outside(path: &Path, root: &Path) -> Error {
    let message = format!(
        "{} is outside the project {}",
        path.display(),
        root.display()
    );
    Error::invalid(message)
        .with_hint("choose a directory in the project, or add --global to act on the home")
}

fn source_of(address: &str, root: &Path) -> Result<String> {
    portable_address(root, address).ok_or_else(|| {
        let address = mask_urls(address);
        let message =
            format!("{LOCK_FILE} cannot name {address}, which other clones would not have");
        Error::invalid(message).with_hint(
            "give the bundle's URL, or keep the bundle in the project; --global acts on the home",
        )
    })
}

fn earlier_releases(
    reconciled: &Reconciled,
    known: &[&LockBlock],
    root: &Path,
) -> Result<Vec<LockedRelease>> {
    let mut releases = Vec::new();
    for block in known {
        releases.extend_from_slice(block.earlier());
        releases.push(block.release());
    }
    let base = reconciled.adopted_from.as_ref();
    if let Some(origin) = base.and_then(|base| base.origin.as_ref())
        && known.is_empty()
        && reconciled.installed != reconciled.release
    {
        releases.push(LockedRelease {
            source: source_of(origin.location().unwrap_or(&origin.address), root)?,
            revision: origin.revision.clone(),
            digest: base
                .and_then(|base| base.release)
                .unwrap_or(reconciled.installed),
        });
    }
    Ok(releases)
}

/// A module that `config.yaml` takes from this machine is not shared: its entry in the lock stays as it was.
fn shared_modules(
    modules: &[ModuleRecord],
    previous: &[LockedModule],
    agent_path: &str,
    root: &Path,
) -> Vec<LockedModule> {
    let mut shared = Vec::new();
    for module in modules {
        match shared_module(module, agent_path, root) {
            Some(locked) => shared.push(locked),
            None => shared.extend(previous.iter().find(|old| old.id == module.id).cloned()),
        }
    }
    shared
}

fn shared_module(module: &ModuleRecord, agent_path: &str, root: &Path) -> Option<LockedModule> {
    let (source, inside) = match &module.location {
        ModuleLocation::Cache { inside, .. } => {
            (portable_address(root, &module.source)?, inside.clone())
        }
        ModuleLocation::Path(path) => (format!("./{}", portable_path(root, path)?), String::new()),
        ModuleLocation::Live(inside) => {
            let source = format!("./{agent_path}/{inside}");
            (source.trim_end_matches('/').to_owned(), String::new())
        }
    };
    // An include's id is its address.
    let id = if module.id == module.source {
        source.clone()
    } else {
        module.id.clone()
    };
    Some(LockedModule {
        id,
        names: module.names.clone(),
        source,
        inside,
        revision: module.revision.clone(),
    })
}

/// An address of the lock as this machine reaches it.
pub fn local_address(address: &str, root: &Path) -> String {
    match address.strip_prefix("./") {
        Some("") => root.display().to_string(),
        Some(path) => root.join(path).display().to_string(),
        None => address.to_owned(),
    }
}

/// The unfetched record that a block describes. `stored` is what this machine last knew of the agent.
pub(super) fn record_of_block(
    slug: &Slug,
    block: &LockBlock,
    root: &Path,
    stored: Option<AgentRow>,
) -> Record {
    let local = local_state_after_pull(stored.as_ref());
    let stored = stored.map(|row| row.record);
    let bundle_slug = block.bundle.as_ref().and_then(|name| Slug::new(name).ok());
    let identity = Identity {
        kind: block.kind,
        version: block.version.clone(),
        file: block.file(),
        ..Identity::plain(bundle_slug.as_ref().unwrap_or(slug))
    };
    let reconciled = Reconciled {
        installed: block.installed_digest(),
        adopted_from: block.adopted.as_ref().map(|base| AdoptedFrom {
            version: base.version.clone(),
            revision: base.revision.clone(),
            origin: None,
            release: None,
        }),
        conflicts: conflicts_of(block, stored.as_ref()),
        deletions: block.deletions.clone(),
        confirmed: block.confirmed.clone(),
        ..Reconciled::new(identity, origin_of(block, root), block.digest)
    };
    // A change of branch must not make this machine forget a release that failed on it.
    let mut rejected = block.rejected.clone();
    for release in stored.iter().flat_map(|stored| &stored.placement.rejected) {
        if release.files != block.digest && !rejected.contains(release) {
            rejected.push(*release);
        }
    }
    Record {
        slug: slug.clone(),
        reconciled,
        placement: Placement {
            directory: block.unusual_place(slug),
            runtimes: block.runtimes.clone(),
            links: block.links.iter().map(|link| root.join(link)).collect(),
            pinned: block.pinned,
            rejected,
            installer: block.installer,
            taken_from: None,
        },
        local,
    }
}

/// What this machine knows of an agent whose block git has just brought.
fn local_state_after_pull(stored: Option<&AgentRow>) -> LocalState {
    let mut local = stored
        .map(|row| row.record.local.clone())
        .unwrap_or_default();
    local.is_unfetched = true;
    match stored {
        None => local.untracked_base = UntrackedBase::Nothing,
        Some(AgentRow { record, tie }) if local.untracked_base == UntrackedBase::Current => {
            local.untracked_base = UntrackedBase::Earlier(record.reconciled.installed);
            let releases = tie
                .iter()
                .map(|tie| [tie.block.earlier(), &[tie.block.release()]].concat());
            local.passed_releases = releases.flatten().collect();
        }
        Some(_) => {}
    }
    local
}

fn origin_of(block: &LockBlock, root: &Path) -> Origin {
    let entry = block.entry.clone().map(|key| FollowedEntry {
        key,
        version: block.entry_version.clone(),
        location: block.location.as_ref().map(|it| local_address(it, root)),
        ..FollowedEntry::default()
    });
    Origin {
        entry,
        revision: block.revision.clone(),
        branch: block.branch.clone(),
        unfetched: block.unfetched.clone(),
        ..Origin::at(local_address(&block.source, root))
    }
}

/// The lock has no time in it, so a conflict is as old as this machine's knowledge of it.
fn conflicts_of(block: &LockBlock, stored: Option<&Record>) -> Vec<OpenConflict> {
    let known = stored
        .iter()
        .flat_map(|stored| &stored.reconciled.conflicts);
    let known: BTreeMap<_, _> = known.map(|open| (&open.address, open)).collect();
    let mut conflicts = Vec::new();
    for (address, reason) in &block.conflicts {
        let known = known.get(address);
        conflicts.push(OpenConflict {
            address: address.clone(),
            reason: *reason,
            since: known.map_or_else(now, |open| open.since),
            live_mark: known.and_then(|open| open.live_mark),
            is_unseen: known.is_none_or(|open| open.is_unseen),
        });
    }
    conflicts
}
