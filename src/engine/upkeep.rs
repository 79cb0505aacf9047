//! `list`, `registry` and `cache`: what a home knows and holds.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::Engine;
use super::report::mask_urls;
use crate::bundle::{Kind, slugify};
use crate::error::{Error, Result};
use crate::registry::{Registration, Registry, State};
use crate::source::Source;
use crate::source::cache::Entry;
use crate::store::{Homes, Record};

/// An installed agent, from the ledger alone.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Installed {
    pub slug: String,
    pub bundle_slug: String,
    pub kind: Kind,
    pub version: Option<String>,
    pub path: PathBuf,
    pub source: String,
    pub pinned: bool,
    pub open_conflicts: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RegisteredBundle {
    pub slug: String,
    pub kind: Option<Kind>,
    pub version: Option<String>,
    pub source: Option<String>,
    /// Why the slug cannot be used.
    pub error: Option<String>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct RegistryReport {
    pub registrations: Vec<Registration>,
    pub bundles: Vec<RegisteredBundle>,
}

impl Engine<'_> {
    pub fn list(&self) -> Result<Vec<Installed>> {
        let row = |record: Record| Installed {
            path: record.live(&self.store.homes),
            source: mask_urls(&record.origin.address),
            slug: record.slug,
            bundle_slug: record.identity.bundle_slug,
            kind: record.identity.kind,
            version: record.identity.version,
            pinned: record.pinned,
            open_conflicts: record.conflicts.len(),
        };
        Ok(self.store.ledger.agents()?.into_iter().map(row).collect())
    }

    /// An argument as the ledger stores it.
    fn location(&self, argument: &str) -> Result<String> {
        if !argument.contains("://") {
            return Ok(Homes::as_typed(Path::new(argument))?.display().to_string());
        }
        let source = Source::parse(argument)?;
        self.sources.credentials.trust(&source);
        Ok(source.to_string())
    }

    /// Registers directories or indexes, all or none. Returns the locations.
    pub fn register(&self, arguments: &[String]) -> Result<Vec<String>> {
        let locations: Vec<String> = arguments
            .iter()
            .map(|argument| self.location(argument))
            .collect::<Result<_>>()?;
        for location in &locations {
            match State::of(location) {
                State::Missing => {
                    return Err(Error::new(format!(
                        "{location} does not exist; nothing was registered"
                    ))
                    .with_hint("give a bundle, a directory of bundles, or an index"));
                }
                State::Index if location.starts_with("git+") => {
                    return Err(
                        Error::new(format!("{location} is a git address, not an index"))
                            .with_hint("install it directly: the agent then follows that address"),
                    );
                }
                State::Index => drop(self.index(location)?),
                _ if Path::new(location).is_file()
                    && !matches!(
                        crate::bundle::Candidate::new(
                            Path::new(location),
                            &self.store.config.limits
                        )
                        .identify(),
                        Ok(Some(_))
                    ) =>
                {
                    return Err(Error::new(format!(
                        "{location} is a file, and neither a bundle nor an index"
                    ))
                    .with_hint("register a directory; an archive can be installed directly"));
                }
                _ => {}
            }
        }
        locations
            .iter()
            .try_for_each(|location| self.store.ledger.register(location, true).map(drop))?;
        if arguments.iter().any(|argument| {
            url::Url::parse(argument).is_ok_and(|url| url.authority().contains('@'))
        }) {
            crate::process::locked(&self.warnings).push(format!(
                "a login is never stored; to use it in later runs, write the whole address in a file in {}",
                self.store.homes.drop_ins().display()
            ));
        }
        Ok(locations)
    }

    /// Removes a registration, given as it was added or by the slug of a directly registered bundle.
    pub fn unregister(&self, argument: &str) -> Result<String> {
        let (ledger, registry) = (&self.store.ledger, self.registry()?);
        let by_slug = slugify(argument)
            .ok()
            .filter(|_| !Source::is_address(argument))
            .and_then(|slug| registry.find(&slug).ok().flatten());
        let candidates: Vec<String> = [self.location(argument)?]
            .into_iter()
            .chain(by_slug.map(|claim| claim.path.display().to_string()))
            .collect();
        let added = ledger.registrations()?;
        if let Some(location) = candidates.iter().find(|location| added.contains(location)) {
            return ledger.register(location, false).map(|_| location.clone());
        }
        let holder = registry.registrations.iter().find(|known| {
            candidates
                .iter()
                .any(|path| Path::new(path).starts_with(&known.location))
        });
        let hint = holder.map_or(
            "`agent registry list` shows the registrations".to_owned(),
            |holder| {
                format!(
                    "it is found through {}, which {} registered",
                    holder.location, holder.registered_by
                )
            },
        );
        Err(Error::new(format!(
            "`{}` was not registered with `agent registry add`",
            mask_urls(argument)
        ))
        .with_hint(hint))
    }

    pub fn registry_report(&self) -> Result<RegistryReport> {
        let registry: &Registry = self.registry()?;
        let row = |(slug, request): super::Candidate| {
            let mut row = RegisteredBundle {
                slug,
                kind: None,
                version: None,
                source: None,
                error: None,
            };
            let described = request.and_then(|request| {
                row.source = Some(mask_urls(&request.origin.address));
                match &request.origin.entry {
                    Some((key, _)) => {
                        row.version = Some(
                            self.index(&request.origin.address)?
                                .release(key, None)?
                                .0
                                .to_owned(),
                        )
                    }
                    None => {
                        let identity = registry
                            .find(&row.slug)?
                            .map(|claim| claim.identity.clone())
                            .transpose()?
                            .flatten();
                        (row.kind, row.version) = identity
                            .map_or((Some(Kind::Plain), None), |identity| {
                                (Some(identity.kind), identity.version)
                            });
                    }
                }
                Ok(())
            });
            RegisteredBundle {
                error: described.err().map(|error| mask_urls(&error.to_string())),
                ..row
            }
        };
        let mut registrations = registry.registrations.clone();
        registrations
            .iter_mut()
            .for_each(|registration| registration.location = mask_urls(&registration.location));
        Ok(RegistryReport {
            registrations,
            bundles: self.all_bundles()?.into_iter().map(row).collect(),
        })
    }

    /// For each entry in use, the agents that use it: for modules, for includes, or as their own source.
    fn cache_users(&self) -> Result<HashMap<String, Vec<String>>> {
        let mut users: HashMap<String, Vec<String>> = HashMap::new();
        let unfinished = self
            .store
            .ledger
            .journals()?
            .into_iter()
            .filter_map(|journal| journal.after);
        for record in unfinished.chain(self.store.ledger.agents()?) {
            let own = record.origin.revision.as_ref().and_then(|revision| {
                let source = Source::parse(&record.origin.address).ok()?;
                self.sources.entry_of(&source.at(revision).ok()?)
            });
            for entry in record
                .cache_entries()
                .into_iter()
                .chain(own)
                .collect::<BTreeSet<_>>()
            {
                users.entry(entry).or_default().push(record.slug.clone());
            }
        }
        for index in self
            .store
            .ledger
            .registrations()?
            .iter()
            .filter_map(|location| Source::parse(location).ok())
        {
            users.extend(
                self.sources
                    .last_resolved(&index)
                    .and_then(|resolved| resolved.whole_entry())
                    .map(|entry| (entry, vec!["(registry)".to_owned()])),
            );
        }
        Ok(users)
    }

    /// With `verifies`, reads every entry's files again.
    pub fn cache_entries(&self, verifies: bool) -> Result<Vec<Entry>> {
        let (mut users, cache) = (self.cache_users()?, &self.sources.cache);
        for entry in cache.used_elsewhere(self.store.ledger.path()) {
            users
                .entry(entry)
                .or_insert_with(|| vec!["(another home)".to_owned()]);
        }
        let describe = |entry: Entry| Entry {
            used_by: users.remove(&entry.name).unwrap_or_default(),
            damage: verifies.then(|| cache.damage(&entry.name)).flatten(),
            source: mask_urls(&entry.source),
            ..entry
        };
        Ok(cache.entries().into_iter().map(describe).collect())
    }

    /// Removes the damaged entries, which the next upgrade fetches again.
    pub fn evict_damaged(&self, entries: &[Entry]) -> Result<()> {
        entries
            .iter()
            .filter(|entry| entry.damage.is_some())
            .try_for_each(|entry| self.sources.cache.evict(&entry.name))
    }

    pub fn prune(&self, older_than: Option<Duration>, is_dry: bool) -> Result<Vec<Entry>> {
        let super::Store {
            homes,
            config,
            ledger,
            scratch,
        } = self.store;
        let grace = older_than.unwrap_or(config.cache.grace.0);
        let pruned = self.sources.cache.prune(ledger.path(), grace, is_dry, || {
            Ok(self.cache_users()?.into_keys().collect())
        })?;
        if !is_dry {
            scratch.keep_only_stamps_of(ledger.agents()?.into_iter().flat_map(|record| {
                [
                    record.live(homes).display().to_string(),
                    record.origin.address,
                ]
            }));
        }
        Ok(pruned
            .into_iter()
            .map(|entry| Entry {
                source: mask_urls(&entry.source),
                ..entry
            })
            .collect())
    }
}
