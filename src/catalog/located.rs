//! The source that a request stands for, with what its index says of it.

use std::sync::Arc;

use super::request::{BundleRequest, without_login};
use super::session::Session;
use super::target::Provenance;
use super::{plugin_assembly, plugin_ranges, read};
use crate::bundle::{BundleKind, Identity};
use crate::catalog::registry::{Index, IndexEntry, PluginDefinition};
use crate::error::Result;
use crate::source::{FetchedBundle, GitRef, ResolvedSource, Source, SourcePlace};
use crate::store::{Origin, Record};
use crate::tree::Slug;

/// The source that a request stands for, before any revision is chosen.
#[derive(Clone)]
pub struct LocatedSource {
    pub source: Source,
    /// The index that lists it, if it was asked for by name.
    index: Option<Arc<Index>>,
    entry: Option<IndexEntry>,
}

impl LocatedSource {
    /// Looks a request up in its index, or parses its address.
    pub fn of(session: &Session<'_>, request: &BundleRequest) -> Result<LocatedSource> {
        let origin = &request.origin;
        let Some(key) = origin.key() else {
            let source = Source::parse(&origin.address)?;
            session.sources.credentials.offer(&source);
            return Ok(LocatedSource {
                source,
                index: None,
                entry: None,
            });
        };
        let index = match request.last_release.as_deref().and_then(GitRef::parse) {
            Some(commit) => {
                session.index(&Source::parse(&origin.address)?.with_ref(commit).to_string())?
            }
            None => index_at(session, &origin.address)?,
        };
        let entry = index.listed(key)?.clone();
        Ok(LocatedSource {
            source: entry.release(origin.asked_version())?.source.clone()?,
            index: Some(index),
            entry: Some(entry),
        })
    }

    /// What its marketplace says of a plugin.
    pub fn definition(self) -> Option<PluginDefinition> {
        self.entry?.definition
    }

    /// The kind that its index gives the bundle.
    pub(super) fn listed_kind(&self) -> Option<BundleKind> {
        self.entry.as_ref()?.kind
    }

    /// Returns `None` unless other plugins rule out the version of `newest`. Otherwise it gives the source of a version
    /// that they allow, or `None` to stay at the `present` one, with the reason.
    pub(super) fn held_back(
        &self,
        session: &Session<'_>,
        newest: &Identity,
        present: Option<&str>,
    ) -> Option<(Option<Self>, String)> {
        let entry = self.entry.as_ref().filter(|it| it.definition.is_some())?;
        let newest = newest.version.as_deref()?;
        let hold = plugin_ranges::hold(session, &entry.name, &self.source, newest, present)?;
        let tagged = hold.tagged.map(|source| LocatedSource {
            source,
            ..self.clone()
        });
        Some((tagged, hold.reason))
    }

    /// The name that a marketplace, a project or a drop-in file gives the bundle, in place of its own.
    pub(super) fn given_slug(&self, request: &BundleRequest) -> Option<Slug> {
        match &self.entry {
            Some(entry) if entry.definition.is_some() || entry.pins.is_some() => {
                Some(entry.slug.clone())
            }
            _ => request.slug.clone(),
        }
    }

    /// Whether an index that has answered names the archive and the version that `record` has. A repository's branch
    /// moves whatever version is listed, so there an index proves nothing.
    pub(super) fn lists_as_installed(&self, request: &BundleRequest, record: &Record) -> bool {
        let (Some(index), Some(entry)) = (&self.index, &self.entry) else {
            return false;
        };
        let release = entry.release(request.origin.asked_version());
        let version = release.ok().and_then(|it| it.version.as_deref());
        let followed = record.origin().entry.as_ref();
        index.outage.is_none()
            && matches!(self.source.place, SourcePlace::Http(_))
            && version.is_some_and(|it| record.version() == Some(it))
            && followed.is_some_and(|it| it.location == Some(self.source.to_string()))
    }

    /// Reads the bundle's files, for `agent` if it is installed.
    pub(super) fn read(
        &self,
        session: &Session<'_>,
        request: &BundleRequest,
        resolved: &ResolvedSource,
        agent: Option<&Record>,
    ) -> Result<FetchedBundle> {
        let files = match agent {
            Some(record) => read::release(session, resolved, record)?,
            None => read::files(session, resolved, None)?,
        };
        let files = plugin_assembly::with_named_parts(session, resolved, files)?;
        let is_as_shipped = request
            .origin
            .entry
            .as_ref()
            .is_some_and(|it| it.as_shipped)
            && agent.is_none_or(|it| it.placement.taken_from.is_none());
        let definition = match (&self.entry, agent) {
            _ if is_as_shipped => None,
            (Some(entry), _) => entry.definition.clone(),
            (None, Some(record)) => read::bare_definition(record.identity()),
            (None, None) => None,
        };
        match definition {
            Some(definition) => read::defined_by(session, &resolved.source, files, &definition),
            None => Ok(files),
        }
    }

    /// What the ledger is to hold for a request that came to `resolved`.
    fn origin(&self, request: &BundleRequest, resolved: &ResolvedSource) -> Origin {
        let mut origin = Origin {
            revision: resolved.revision_text(),
            branch: resolved.branch.clone(),
            may_have_gaps: false,
            ..request.origin.clone()
        };
        if let (Some(followed), Some(entry)) = (&mut origin.entry, &self.entry) {
            // An entry that has been renamed is followed under its new name.
            followed.key.clone_from(&entry.name);
            followed.publisher = Some(resolved.source.publisher());
            followed.pins.clone_from(&entry.pins);
            followed.location = Some(resolved.source.to_string());
        } else if resolved.source.inside != self.source.inside {
            // A pasted ref has turned out to hold a `/`.
            origin.address = resolved.source.to_string().into();
        }
        origin
    }

    pub(super) fn provenance(
        &self,
        request: &BundleRequest,
        resolved: &ResolvedSource,
    ) -> Provenance {
        let index = self.index.as_deref();
        let index_outage = index.and_then(|index| index.outage.as_ref());
        Provenance {
            origin: self.origin(request, resolved),
            source: resolved.source.clone(),
            age: resolved.age().max(index.and_then(|index| index.age)),
            stale_because: resolved.outage().or(index_outage).cloned(),
            is_current_by_index: false,
            retired_at: None,
            warnings: Vec::new(),
            ignored: Vec::new(),
        }
    }
}

/// Keeps an agent on the branch that it was installed from, even if the repository's default has changed.
pub(super) fn on_its_branch(source: Source, request: &BundleRequest, record: &Record) -> Source {
    match &record.origin().branch {
        Some(branch) if request.origin.is_same_source(record.origin()) => {
            source.preferring_branch(branch)
        }
        _ => source,
    }
}

/// The index of a recorded address. A drop-in file may register it with a login, which the ledger leaves out.
pub(super) fn index_at(session: &Session<'_>, address: &str) -> Result<Arc<Index>> {
    let mut locations = session.registry()?.indexes();
    let registered = locations.find(|location| without_login(location) == address);
    session.index(registered.unwrap_or(address))
}
