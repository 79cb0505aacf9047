//! Resolves one module or include to a revision, or to its last one if its remote gives no answer.

use super::subject::{ModuleFiles, UpgradedAgent};
use crate::error::{Error, ErrorKind, Result};
use crate::source::{ResolvedSource, Source, Sources};
use crate::store::{ModuleLocation, ModuleRecord};

/// A module or include as the record will hold it, and how that was learned.
pub struct ResolvedModule {
    pub record: ModuleRecord,
    /// How many seconds ago its remote answered, if it was not asked in this run.
    pub age: Option<u64>,
    /// Why this is the last known revision and not the remote's answer.
    pub outage: Option<Error>,
    /// False if this run had to fetch its files.
    pub was_cached: bool,
}

impl ResolvedModule {
    /// A module inside the agent's own directory.
    pub(super) fn in_agent(id: &str, path: &str) -> ResolvedModule {
        ResolvedModule {
            record: ModuleRecord::new(
                id,
                format!("./{path}"),
                ModuleLocation::Live(path.to_owned()),
            ),
            age: None,
            outage: None,
            was_cached: true,
        }
    }
}

impl Sources<'_> {
    /// Resolves a source, falling back on `recorded` or the last good copy when its remote gives no answer.
    pub(super) fn resolve_module(
        &self,
        subject: &UpgradedAgent<'_>,
        id: &str,
        source: &Source,
        recorded: &[ModuleRecord],
        files: ModuleFiles,
    ) -> Result<ResolvedModule> {
        let address = source.to_string();
        let recorded = recorded
            .iter()
            .find(|record| record.id == id && record.source == address)
            .and_then(|record| record.revision.as_deref());
        let open = |resolved: &ResolvedSource| self.open_module(resolved, recorded, files);
        let opened = match subject.pin(&address) {
            Some(revision) => {
                let pinned = source.at(revision)?;
                open(&pinned).map(|inside| (pinned, inside))
            }
            None => self.open_or_last_good(source, recorded, open),
        };
        let (resolved, inside) = match opened {
            Err(error) if self.may_fall_back(&error) => {
                let error = error.of_kind(ErrorKind::Failed);
                return Err(error.leaving("there is no copy to fall back on"));
            }
            other => other?,
        };
        let entry = resolved.whole_entry();
        let was_cached = entry.as_ref().is_none_or(|entry| !self.cache.is_new(entry));
        let location = match entry {
            Some(entry) => ModuleLocation::Cache { entry, inside },
            None => ModuleLocation::Path(source.local_path().unwrap_or_default()),
        };
        Ok(ResolvedModule {
            record: ModuleRecord {
                revision: resolved.revision_text(),
                ..ModuleRecord::new(id, address, location)
            },
            age: resolved.age(),
            outage: resolved.outage().cloned(),
            was_cached,
        })
    }

    /// Fetches a module if need be. Returns its folder in the commit or archive.
    fn open_module(
        &self,
        resolved: &ResolvedSource,
        recorded: Option<&str>,
        files: ModuleFiles,
    ) -> Result<String> {
        if files == ModuleFiles::Skip && is_known_without_files(resolved, recorded) {
            return Ok(resolved.source.inside.clone());
        }
        let cached = self.checkout_whole(resolved)?.cached;
        Ok(cached.map(|cached| cached.inside).unwrap_or_default())
    }
}

/// Only git can say what it has without sending it. In an outage, the revision that is in use needs no proof.
fn is_known_without_files(resolved: &ResolvedSource, recorded: Option<&str>) -> bool {
    match resolved.outage() {
        Some(_) => resolved.revision_text().as_deref() == recorded,
        None => resolved.source.is_repository(),
    }
}
