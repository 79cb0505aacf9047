//! The modules that an agent needs, each resolved to a revision, or to its last one if its remote gives no answer.

mod search;
mod spot;

use std::path::PathBuf;

use search::Search;
use spot::{Spot, Wanted};

use super::{Place, Source, Sources, WIDTH};
use crate::bundle::{Identity, check_module_id};
use crate::error::{Error, ErrorKind, Result};
use crate::process::in_parallel;
use crate::store::{Location, ModuleRecord};

/// An agent as an upgrade would leave it.
pub struct Subject<'a> {
    pub slug: &'a str,
    pub identity: &'a Identity,
    /// Where its bundle came from.
    pub source: &'a Source,
    pub read: &'a (dyn Fn(&str) -> Result<Option<Vec<u8>>> + Sync),
    /// Whether it has a file or folder.
    pub has: &'a (dyn Fn(&str) -> bool + Sync),
    pub agent_files: Vec<&'a str>,
    pub recorded_modules: &'a [ModuleRecord],
    pub recorded_includes: &'a [ModuleRecord],
    /// The directory of a registered bundle.
    pub registered: &'a (dyn Fn(&str) -> Option<PathBuf> + Sync),
    /// Whether modules are downloaded, and not only resolved.
    pub fetches: bool,
}

pub struct Resolved {
    pub record: ModuleRecord,
    pub age: Option<u64>,
    /// Why this is the last known revision and not the remote's answer.
    pub doubt: Option<Error>,
    /// False if this run had to fetch its files.
    pub was_cached: bool,
}

#[derive(Default)]
pub struct Found {
    pub modules: Vec<Resolved>,
    pub includes: Vec<Resolved>,
    pub warnings: Vec<String>,
}

impl Sources<'_> {
    pub fn modules(&self, subject: &Subject<'_>) -> Result<Found> {
        let Some(manifest) = subject.identity.manifest_path() else {
            return Ok(Found::default());
        };
        let mut search = Search::new(self, subject);
        let mut wanted = Vec::new();
        for (id, written) in search.visit(&Spot::in_agent(manifest))? {
            let spot = match (self.config.module_source(subject.slug, &id), written) {
                (Some(own), _) => self.overridden(own),
                (None, Some((text, file))) => search
                    .locate(&text, &file, Wanted::Module)
                    .and_then(|spot| spot.ok_or_else(|| unknown_namespace(&text))),
                (None, None) => continue,
            };
            let spot = spot.map_err(|error| error.about(format!("module `{id}`")))?;
            check_module_id(&id)?;
            wanted.push((id, spot));
        }
        let resolve = |(id, spot): &(String, Spot)| {
            self.module(subject, id, spot)
                .map_err(|error| error.about(format!("module `{id}`")))
        };
        let modules: Vec<Resolved> = in_parallel(&wanted, WIDTH, resolve)
            .into_iter()
            .collect::<Result<_>>()?;
        for module in modules.iter().filter(|_| subject.fetches) {
            if let Location::Cache { entry, inside } = &module.record.location {
                search.found.warnings.extend(
                    self.cache
                        .notes(entry, inside)
                        .iter()
                        .map(|note| format!("module `{}`: {note}", module.record.id)),
                );
            }
        }
        Ok(Found {
            modules,
            ..search.found
        })
    }

    fn overridden(&self, text: &str) -> Result<Spot> {
        let source = Source::parse(text)?;
        if matches!(&source.place, Place::Path(path) if path.is_relative()) {
            return Err(
                Error::new(format!("config.yaml gives it the relative path `{text}`"))
                    .with_hint("write the path in full"),
            );
        }
        self.credentials.trust(&source);
        Ok(Spot::of(&source))
    }

    fn module(&self, subject: &Subject<'_>, id: &str, spot: &Spot) -> Result<Resolved> {
        match spot.source() {
            Some(source) => {
                let source = source.local_path().map_or(source, Source::path);
                self.resolve_or_recall(id, &source, subject.recorded_modules, subject.fetches)
            }
            None if spot.exists(subject) => {
                let (source, location) = (
                    format!("./{}", spot.path),
                    Location::Live(spot.path.clone()),
                );
                Ok(Resolved {
                    record: ModuleRecord {
                        id: id.to_owned(),
                        source,
                        revision: None,
                        location,
                        activated: None,
                    },
                    age: None,
                    doubt: None,
                    was_cached: true,
                })
            }
            None => Err(Error::new(format!("the bundle has no `{}`", spot.path))
                .with_hint("correct its `source`, or leave modules out with --no-modules")),
        }
    }

    /// Resolves a source, falling back on `recorded` or the last good copy when its remote gives no answer.
    fn resolve_or_recall(
        &self,
        id: &str,
        source: &Source,
        recorded: &[ModuleRecord],
        fetches: bool,
    ) -> Result<Resolved> {
        let name = source.to_string();
        // Only git can say what it has without sending it.
        let opens = fetches || !matches!(source.place, Place::Git { .. });
        let recorded = recorded
            .iter()
            .find(|record| record.id == id && record.source == name)
            .and_then(|record| record.revision.as_deref());
        // In a manifest, no ref means `main`.
        let source = source.clone().preferring_branch("main");
        let opened = self.open_or_last_good(&source, recorded, |resolved| {
            let is_recorded =
                resolved.outage().is_some() && resolved.revision_text().as_deref() == recorded;
            if (is_recorded && !fetches) || (!opens && resolved.outage().is_none()) {
                return Ok(resolved.source.inside.clone());
            }
            let cached = self.checkout_whole(resolved)?.cached;
            Ok(cached.map(|cached| cached.inside).unwrap_or_default())
        });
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
            Some(entry) => Location::Cache { entry, inside },
            None => Location::Path(source.local_path().unwrap_or_default()),
        };
        let (revision, age) = (resolved.revision_text(), resolved.age());
        let doubt = resolved.outage().cloned();
        Ok(Resolved {
            record: ModuleRecord {
                id: id.to_owned(),
                source: name,
                revision,
                location,
                activated: None,
            },
            age,
            doubt,
            was_cached,
        })
    }
}

fn unknown_namespace(text: &str) -> Error {
    Error::new(format!(
        "`{text}` is in no bundle that is included or registered"
    ))
    .with_hint("include that bundle first, or register it")
}
