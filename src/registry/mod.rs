//! From slugs to sources: the union of `registry add`, drop-in files and `AGENT_BUNDLES_PATH`.

mod index;
mod search;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use index::{Index, is_index};
use schemars::JsonSchema;
use search::Search;
use serde::Serialize;

use crate::bundle::{Identity, read_if_file, read_settings, slugify};
use crate::document::Format;
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::store::{Homes, Scratch};

/// One thing that was registered.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Registration {
    pub location: String,
    /// `registry add`, `AGENT_BUNDLES_PATH`, or the path of a drop-in file.
    pub registered_by: String,
    pub state: State,
    /// The slug that a drop-in file gives it.
    #[serde(skip)]
    slug: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Bundle,
    /// A directory that is searched on each run.
    Root,
    Index,
    /// Its directory is gone, so it is skipped.
    Missing,
}

/// A directory that claims a slug.
#[derive(Clone, Debug)]
pub struct Claim {
    pub path: PathBuf,
    /// None for a directory with no manifest.
    pub identity: Result<Option<Identity>>,
    is_direct: bool,
}

#[derive(Default)]
pub struct Registry {
    pub registrations: Vec<Registration>,
    /// Drop-in files that cannot be read. What they register is unknown.
    pub faults: Vec<Error>,
    claims: BTreeMap<String, Vec<Claim>>,
}

impl Registry {
    /// `live` lists the agents' own directories, which a search must not take for bundles.
    pub fn load(
        added: Vec<String>,
        homes: &Homes,
        scratch: &Scratch,
        limits: &Limits,
        live: &[PathBuf],
    ) -> Registry {
        let mut registry = Registry::default();
        registry.registrations.extend(
            added
                .into_iter()
                .map(|location| Registration::new(location, "registry add", None)),
        );
        registry.read_drop_ins(&homes.drop_ins());
        let listed = std::env::var_os("AGENT_BUNDLES_PATH").unwrap_or_default();
        for path in std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()) {
            match Homes::as_typed(&path) {
                Ok(path) => registry.registrations.push(Registration::new(
                    path.display().to_string(),
                    "AGENT_BUNDLES_PATH",
                    None,
                )),
                Err(error) => registry.faults.push(error),
            }
        }
        if registry.registrations.is_empty() {
            return registry;
        }
        let own = [
            homes.agents(),
            homes.modules(),
            homes.state(),
            homes.cache.clone(),
        ];
        let mut search = Search::new(scratch, limits, own.iter().chain(live));
        for registration in registry
            .registrations
            .iter_mut()
            .filter(|registration| registration.state == State::Root)
        {
            for (slug, claim) in search.run(&registration.location, registration.slug.as_deref()) {
                registration.state = if claim.is_direct {
                    State::Bundle
                } else {
                    registration.state
                };
                registry.claims.entry(slug).or_default().push(claim);
            }
        }
        search.finish();
        registry
    }

    fn read_drop_ins(&mut self, folder: &Path) {
        let mut files: Vec<PathBuf> = std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        files.sort();
        let is_visible = |file: &&PathBuf| {
            file.file_name()
                .is_some_and(|name| !name.to_string_lossy().starts_with('.'))
        };
        for file in files.iter().filter(is_visible).filter(|file| {
            matches!(
                Format::of(&file.to_string_lossy()),
                Some(Format::Json | Format::Yaml)
            )
        }) {
            let name = file.display().to_string();
            let read = || -> Result<Vec<Registration>> {
                let entries: BTreeMap<String, String> =
                    read_settings(&name, &read_if_file(file, 1 << 20)?.unwrap_or_default())?;
                let registration = |(slug, location): (String, String)| {
                    let location = if location.contains("://") {
                        location
                    } else {
                        Homes::absolute(&folder.join(location))?
                            .display()
                            .to_string()
                    };
                    Ok(Registration::new(
                        location,
                        &name,
                        Some(slugify(&slug).map_err(|error| error.about(&name))?),
                    ))
                };
                entries.into_iter().map(registration).collect()
            };
            match read() {
                Ok(registrations) => self.registrations.extend(registrations),
                Err(error) => self.faults.push(error),
            }
        }
    }

    pub fn slugs(&self) -> impl Iterator<Item = &str> {
        self.claims.keys().map(String::as_str)
    }

    pub fn indexes(&self) -> impl Iterator<Item = &str> {
        self.registrations
            .iter()
            .filter(|registration| registration.state == State::Index)
            .map(|registration| registration.location.as_str())
    }

    /// The drop-in entry for a slug that would have decided its directory, had that not been gone.
    pub fn skipped(&self, slug: &str) -> Option<&Registration> {
        let is_skipped = |entry: &&Registration| {
            entry.state == State::Missing && entry.slug.as_deref() == Some(slug)
        };
        let is_decided = self
            .claims
            .get(slug)
            .is_some_and(|claims| claims.iter().any(|claim| claim.is_direct));
        if is_decided {
            None
        } else {
            self.registrations.iter().find(is_skipped)
        }
    }

    /// The directory of a slug. A direct registration beats a search hit; two of equal rank are an error.
    pub fn find(&self, slug: &str) -> Result<Option<&Claim>> {
        let all = self.claims.get(slug).map_or(&[][..], Vec::as_slice);
        let has_direct = all.iter().any(|claim| claim.is_direct);
        let mut claims = all.iter().filter(|claim| claim.is_direct == has_direct);
        let Some(first) = claims.next() else {
            return Ok(None);
        };
        match claims.find(|other| Homes::resolved(&other.path) != Homes::resolved(&first.path)) {
            None => Ok(Some(first)),
            Some(other) => Err(Error::new(format!(
                "two bundles claim the slug `{slug}`: {} and {}",
                first.path.display(),
                other.path.display()
            ))
            .with_hint(if has_direct {
                "remove one of the two registrations; `agent registry list` shows them"
            } else {
                "choose one with `agent registry add DIR`"
            })),
        }
    }
}

impl Registration {
    fn new(location: String, registered_by: &str, slug: Option<String>) -> Registration {
        Registration {
            state: State::of(&location),
            location,
            registered_by: registered_by.to_owned(),
            slug,
        }
    }
}

impl State {
    /// What a location is, short of looking inside it.
    pub fn of(location: &str) -> State {
        match is_index(location) {
            true if location.contains("://") || Path::new(location).is_file() => State::Index,
            false if search::split_pattern(location).0.exists() => State::Root,
            _ => State::Missing,
        }
    }
}
