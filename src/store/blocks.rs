//! From a record to its block in a project's lock, and back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::now;
use super::project::{
    Adopted, LOCK_FILE, Locked, LockedAgent, LockedModule, LockedRelease, portable_address,
    portable_path, usual_path,
};
use super::record::{AdoptedFrom, Location, ModuleRecord, OpenConflict, Origin, Record};
use crate::bundle::Identity;
use crate::error::{Error, Result};
use crate::merge::redact::mask_urls;
use crate::tree::Slug;

/// A block that is whole but for its `installed`, which takes stored content to describe.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draft {
    pub agent: LockedAgent,
    /// The releases that installed may keep parts of, the oldest first.
    pub earlier: Vec<LockedRelease>,
    /// Where the project was.
    pub root: PathBuf,
}

impl Draft {
    /// Fails if the record names something that another clone would not have.
    pub(super) fn of(record: &Record, before: Option<&Record>, root: &Path) -> Result<Draft> {
        if !record.has_content() {
            // Such a record knows no modules, and its block would lose them.
            let message = format!("the release of `{}` has not been fetched", record.slug);
            return Err(Error::new(message).with_hint("run `agent sync` first"));
        }
        let origin = &record.origin;
        let path = path_of(record, root)?;
        let previous = record.locked.as_ref().map(|locked| &locked.agent);
        let (modules, includes) = match previous {
            Some(previous) => (&previous.modules[..], &previous.includes[..]),
            None => Default::default(),
        };
        let bundle = &record.identity.bundle_slug;
        let location = origin.location.as_deref();
        let mut agent = LockedAgent {
            runtimes: record.runtimes.clone(),
            links: links_of(record, root)?,
            kind: record.identity.kind,
            bundle: (*bundle != record.slug).then(|| bundle.to_string()),
            pinned: record.pinned,
            source: source_of(&origin.address, root)?,
            branch: origin.branch.clone(),
            entry: origin.key().map(str::to_owned),
            entry_version: origin.entry.clone().and_then(|(_, version)| version),
            location: location.map(|place| source_of(place, root)).transpose()?,
            version: record.identity.version.clone(),
            revision: origin.revision.clone(),
            digest: record.release,
            installed: None,
            conflicts: record
                .conflicts
                .iter()
                .map(|open| (open.address.clone(), open.reason))
                .collect(),
            deletions: record.deletions.clone(),
            adopted: record.adopted_from.as_ref().map(|base| Adopted {
                version: base.version.clone(),
                revision: base.revision.clone(),
            }),
            modules: shared_modules(&record.modules, modules, &path, root),
            includes: shared_modules(&record.includes, includes, &path, root),
            path,
        };
        if let Some(previous) = previous
            && has_only_moved_on(previous, &agent)
        {
            agent.revision.clone_from(&previous.revision);
        }
        Ok(Draft {
            agent,
            earlier: earlier_releases(record, before, root)?,
            root: root.to_owned(),
        })
    }
}

/// A commit elsewhere in the repository is no change for a team to review and merge. An archive is
/// another matter, since only its newest content can be had.
fn has_only_moved_on(old: &LockedAgent, new: &LockedAgent) -> bool {
    let (old, new) = (old.release(), new.release());
    let is_archive = new.source.starts_with("http") || new.source.starts_with("./");
    !is_archive && old.source == new.source && old.digest == new.digest
}

fn path_of(record: &Record, root: &Path) -> Result<String> {
    let Some(into) = &record.into else {
        return Ok(usual_path(&record.slug));
    };
    let live = root.join(into);
    portable_path(root, &live).ok_or_else(|| outside(&live, root))
}

fn links_of(record: &Record, root: &Path) -> Result<Vec<String>> {
    let mut links = Vec::new();
    for link in &record.runtime_links {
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
    record: &Record,
    before: Option<&Record>,
    root: &Path,
) -> Result<Vec<LockedRelease>> {
    let mut releases = Vec::new();
    for known in before.into_iter().chain([record]) {
        if let Some(locked) = &known.locked {
            releases.extend_from_slice(locked.agent.earlier());
            releases.push(locked.agent.release());
        }
    }
    let base = record.adopted_from.as_ref();
    if let Some(origin) = base.and_then(|base| base.origin.as_ref())
        && record.locked.is_none()
        && record.installed != record.release
    {
        releases.push(LockedRelease {
            source: source_of(origin.location.as_ref().unwrap_or(&origin.address), root)?,
            revision: origin.revision.clone(),
            digest: record.installed,
        });
    }
    Ok(releases)
}

/// A module that `config.yaml` takes from this machine is no news for the team: its entry stays as it was.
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
        Location::Cache { inside, .. } => (portable_address(root, &module.source)?, inside.clone()),
        Location::Path(path) => (format!("./{}", portable_path(root, path)?), String::new()),
        Location::Live(inside) => {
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

impl Record {
    /// What a block alone says of an agent. `stored` is what this machine last knew of it.
    pub fn from_block(
        slug: &Slug,
        agent: &LockedAgent,
        root: &Path,
        stored: Option<&Record>,
    ) -> Record {
        let bundle_slug = agent
            .bundle
            .as_deref()
            .and_then(|name| Slug::new(name).ok());
        Record {
            slug: slug.clone(),
            identity: Identity {
                kind: agent.kind,
                version: agent.version.clone(),
                ..Identity::plain(bundle_slug.as_ref().unwrap_or(slug))
            },
            into: agent.unusual_place(slug),
            origin: origin_of(agent, root),
            installed: agent.installed_digest(),
            release: agent.digest,
            adopted_from: agent.adopted.as_ref().map(|base| AdoptedFrom {
                version: base.version.clone(),
                revision: base.revision.clone(),
                origin: None,
            }),
            conflicts: conflicts_of(agent, stored),
            rollback_conflicts: stored.map_or_else(Vec::new, |it| it.rollback_conflicts.clone()),
            deletions: agent.deletions.clone(),
            modules: Vec::new(),
            includes: Vec::new(),
            runtimes: agent.runtimes.clone(),
            runtime_links: agent.links.iter().map(|link| root.join(link)).collect(),
            sync: None,
            pinned: agent.pinned,
            reload_due: stored.is_some_and(|stored| stored.reload_due),
            gates: stored.map(|stored| stored.gates).unwrap_or_default(),
            locked: Some(Box::new(Locked {
                agent: agent.clone(),
                fetched_in: None,
            })),
        }
    }
}

fn origin_of(agent: &LockedAgent, root: &Path) -> Origin {
    let location = agent.location.as_ref();
    Origin {
        address: local_address(&agent.source, root),
        entry: agent
            .entry
            .clone()
            .map(|key| (key, agent.entry_version.clone())),
        location: location.map(|place| local_address(place, root)),
        revision: agent.revision.clone(),
        branch: agent.branch.clone(),
        ..Origin::default()
    }
}

/// The lock has no time in it, so a conflict is as old as this machine's knowledge of it.
fn conflicts_of(agent: &LockedAgent, stored: Option<&Record>) -> Vec<OpenConflict> {
    let known = stored.iter().flat_map(|stored| &stored.conflicts);
    let known: BTreeMap<_, _> = known.map(|open| (&open.address, open)).collect();
    let mut conflicts = Vec::new();
    for (address, reason) in &agent.conflicts {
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
