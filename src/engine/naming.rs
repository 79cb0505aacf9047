//! What an argument names: an installed agent, a bundle, or both.

use std::path::Path;

use super::Engine;
use super::report::shell_word;
use crate::bundle::{Identity, slugify};
use crate::error::{Error, Result, did_you_mean};
use crate::registry::Claim;
use crate::source::{Place, Source};
use crate::store::{Homes, Origin, Record};

/// A bundle to read.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub origin: Origin,
    /// The slug that it is registered under.
    pub slug: Option<String>,
    /// What its manifest said when the registry was searched.
    pub known: Option<Identity>,
}

impl Request {
    pub fn of(origin: Origin) -> Request {
        Request {
            origin,
            ..Request::default()
        }
    }

    fn claimed(slug: &str, claim: &Claim) -> Request {
        let origin = Origin {
            address: claim.path.display().to_string(),
            ..Origin::default()
        };
        Request {
            origin,
            slug: Some(slug.to_owned()),
            known: claim.identity.clone().ok().flatten(),
        }
    }

    fn indexed(location: &str, key: &str, version: Option<&str>) -> Request {
        let version = version
            .filter(|version| *version != "latest")
            .map(str::to_owned);
        let address = super::target::without_login(location);
        Request::of(Origin {
            address,
            entry: Some((key.to_owned(), version)),
            revision: None,
        })
    }

    /// A name for it before its manifest has been read.
    pub fn name(&self) -> String {
        let key = self.origin.entry.as_ref().map(|(key, _)| key.clone());
        self.slug
            .clone()
            .or(key)
            .unwrap_or_else(|| super::report::mask_urls(&self.origin.address))
    }
}

/// A bundle's name, with the bundle or why it cannot be had.
pub type Candidate = (String, Result<Request>);

/// An installed agent, and the bundle to compare it with if that is not its usual one.
pub struct Named {
    pub record: Record,
    pub request: Option<Request>,
}

impl Origin {
    pub fn is_url(&self) -> bool {
        self.entry.is_some() || !self.address.starts_with('/')
    }
}

impl Engine<'_> {
    fn addressed(&self, argument: &str) -> Result<Request> {
        let mut source = Source::parse(argument)?;
        if let Place::Path(path) = &mut source.place {
            *path = Homes::as_typed(path)?;
        }
        self.sources.credentials.trust(&source);
        let address = source
            .local_path()
            .map_or_else(|| source.to_string(), |path| path.display().to_string());
        Ok(Request::of(Origin {
            address,
            ..Origin::default()
        }))
    }

    /// The bundles that an argument names: one, or the members of a group.
    pub fn bundles(&self, argument: &str) -> Result<Vec<Request>> {
        self.registered(argument)?
            .map_or_else(|| Err(self.unknown("bundle", argument)), Ok)
    }

    /// The one bundle that an argument names; an installed agent stands for its target.
    pub fn bundle(&self, argument: &str) -> Result<Request> {
        if let Some(record) = self.by_slug(argument)? {
            return self.usual_request(&record);
        }
        match <[Request; 1]>::try_from(self.bundles(argument)?) {
            Ok([request]) => Ok(request),
            Err(members) => {
                let names: Vec<String> = members.iter().map(Request::name).collect();
                Err(Error::new(format!(
                    "`{argument}` is a group, and this takes one bundle"
                ))
                .with_hint(format!("name one of: {}", names.join(", "))))
            }
        }
    }

    fn registered(&self, argument: &str) -> Result<Option<Vec<Request>>> {
        if Source::is_address(argument) {
            return Ok(Some(vec![self.addressed(argument)?]));
        }
        let (name, version) = split_version(argument);
        let registry = self.registry()?;
        if let Some(slug) = slugify(name).ok().filter(|_| version.is_none())
            && let Some(claim) = registry.find(&slug)?
        {
            return Ok(Some(vec![Request::claimed(&slug, claim)]));
        }
        let mut unreachable = None;
        for location in registry.indexes() {
            match self.index(location) {
                Ok(index) => {
                    let member = |(name, version)| {
                        Request::indexed(location, index.key(name).unwrap_or(name), version)
                    };
                    if index.key(name).is_some() {
                        return Ok(Some(vec![member((name, version))]));
                    } else if let Some(members) = index.group(name) {
                        return Ok(Some(
                            members
                                .iter()
                                .map(|written| member(split_version(written)))
                                .collect(),
                        ));
                    }
                }
                Err(error) => unreachable = Some(error),
            }
        }
        match Path::new(argument).exists() {
            true => Ok(Some(vec![self.addressed(&format!("./{argument}"))?])),
            false => unreachable.map_or(Ok(None), |error| {
                Err(error.about(format!("looking for `{argument}`")))
            }),
        }
    }

    /// Every registered bundle, or why its slug cannot be used.
    pub(super) fn all_bundles(&self) -> Result<Vec<Candidate>> {
        let registry = self.registry()?;
        let claimed = |slug: &str| {
            Some((
                slug.to_owned(),
                registry
                    .find(slug)
                    .transpose()?
                    .map(|claim| Request::claimed(slug, claim)),
            ))
        };
        let mut all: Vec<_> = registry.slugs().filter_map(claimed).collect();
        let mut taken: std::collections::HashSet<String> =
            registry.slugs().map(str::to_owned).collect();
        for location in registry.indexes() {
            match self.index(location) {
                Ok(index) => {
                    let keys = index
                        .keys()
                        .filter_map(|key| Some((slugify(key).ok()?, key)));
                    all.extend(
                        keys.filter(|(slug, _)| taken.insert(slug.clone()))
                            .map(|(slug, key)| (slug, Ok(Request::indexed(location, key, None)))),
                    );
                }
                Err(error) => all.push((super::report::mask_urls(location), Err(error))),
            }
        }
        Ok(all)
    }

    /// The registered bundle of its bundle slug, else where it last came from. One from a URL follows that URL.
    pub(super) fn usual_request(&self, record: &Record) -> Result<Request> {
        let slug = &record.identity.bundle_slug;
        let claim = if record.origin.is_url() {
            None
        } else {
            self.registry()?.find(slug)?
        };
        // A plain directory has only the slug that it was given, which some real bundle may have too.
        let is_same_sort = |claim: &&Claim| {
            record.identity.manifest.is_some() || matches!(claim.identity, Ok(None))
        };
        Ok(claim.filter(is_same_sort).map_or_else(
            || Request::of(record.origin.clone()),
            |claim| Request::claimed(slug, claim),
        ))
    }

    fn by_slug(&self, argument: &str) -> Result<Option<Record>> {
        let Some(slug) = slugify(argument)
            .ok()
            .filter(|_| !Source::is_address(argument) && !argument.contains('@'))
        else {
            return Ok(None);
        };
        if let Some(record) = self.store.ledger.agent(&slug)? {
            return Ok(Some(record));
        }
        let is_of_it = |record: &Record| {
            record.identity.bundle_slug == slug
                || record
                    .origin
                    .entry
                    .as_ref()
                    .is_some_and(|(key, _)| slugify(key).is_ok_and(|key| key == slug))
        };
        only(
            argument,
            self.store
                .ledger
                .agents()?
                .into_iter()
                .filter(is_of_it)
                .collect(),
        )
    }

    /// The agent that an argument names, if it is installed. `slug` chooses among a bundle's agents.
    pub fn find_agent(&self, argument: &str, slug: Option<&str>) -> Result<Option<Named>> {
        let usual = |record| Named {
            record,
            request: None,
        };
        if slug.is_none()
            && let Some(record) = self.by_slug(argument)?
        {
            return Ok(Some(usual(record)));
        }
        let Some([request]) = self
            .registered(argument)?
            .and_then(|all| <[Request; 1]>::try_from(all).ok())
        else {
            let chosen = slug
                .map(|slug| self.store.ledger.agent(&slugify(slug)?))
                .transpose()?
                .flatten();
            return Ok(chosen
                .filter(|record| {
                    slugify(argument).is_ok_and(|name| {
                        name == record.identity.bundle_slug || name == record.slug
                    })
                })
                .map(usual));
        };
        self.agent_of(request, slug, argument)
    }

    fn agent_of(
        &self,
        request: Request,
        slug: Option<&str>,
        argument: &str,
    ) -> Result<Option<Named>> {
        if let Some(slug) = slug {
            return Ok(self
                .store
                .ledger
                .agent(&slugify(slug)?)?
                .map(|record| Named {
                    record,
                    request: Some(request),
                }));
        }
        let mut agents = self.store.ledger.agents()?;
        let place =
            (!request.origin.is_url()).then(|| Homes::resolved(Path::new(&request.origin.address)));
        if let Some(at) = place.and_then(|place| {
            agents
                .iter()
                .position(|record| Homes::resolved(&record.live(&self.store.homes)) == place)
        }) {
            return Ok(Some(Named {
                record: agents.swap_remove(at),
                request: None,
            }));
        }
        let key = |origin: &Origin| {
            (
                origin.address.clone(),
                origin.entry.as_ref().map(|(key, _)| key.clone()),
            )
        };
        if agents
            .iter()
            .any(|record| key(&record.origin) == key(&request.origin))
        {
            agents.retain(|record| key(&record.origin) == key(&request.origin));
        } else {
            let slug = self.open_target(&request, None)?.identity.bundle_slug;
            agents.retain(|record| record.identity.bundle_slug == slug);
        }
        Ok(only(argument, agents)?.map(|record| Named {
            record,
            request: Some(request),
        }))
    }

    pub fn agent(&self, argument: &str, slug: Option<&str>) -> Result<Named> {
        self.find_agent(argument, slug)?
            .ok_or_else(|| match self.registered(argument) {
                Ok(Some(_)) => {
                    let flag = slug
                        .map(|slug| format!(" --slug {}", shell_word(slug)))
                        .unwrap_or_default();
                    let shown = super::report::mask_urls(argument);
                    Error::new(format!("`{}` is not installed", slug.unwrap_or(&shown)))
                        .with_hint(format!("agent install {}{flag}", shell_word(&shown)))
                }
                _ => self.unknown("agent", argument),
            })
    }

    /// The agents that an argument names, and if `admits_new` its bundles that have no agent yet.
    pub fn installed_and_new(
        &self,
        argument: &str,
        slug: Option<&str>,
        admits_new: bool,
    ) -> Result<(Vec<Named>, Vec<Candidate>)> {
        let (mut installed, mut new) =
            (Vec::from_iter(self.find_agent(argument, slug)?), Vec::new());
        if installed.is_empty() {
            for request in self.registered(argument)?.unwrap_or_default() {
                match self.agent_of(request.clone(), slug, argument)? {
                    Some(named) => installed.push(named),
                    None => new.extend(admits_new.then(|| (request.name(), Ok(request)))),
                }
            }
        }
        if installed.is_empty() && new.is_empty() {
            installed.push(self.agent(argument, slug)?);
        }
        Ok((installed, new))
    }

    /// The slug of an agent that is installed, or that has a history because it once was.
    pub fn past_agent(&self, argument: &str) -> Result<String> {
        match slugify(argument)
            .ok()
            .filter(|_| !Source::is_address(argument))
        {
            Some(slug)
                if !self.store.ledger.history(&slug)?.is_empty()
                    || self.has_recovered(&slug, None) =>
            {
                Ok(slug)
            }
            _ => self
                .agent(argument, None)
                .map(|named| named.record.slug)
                .or_else(|error| {
                    let address = self
                        .addressed(argument)
                        .ok()
                        .map(|request| request.origin.address);
                    let came_from_it = |record: &Record| {
                        Some(&record.origin.address) == address.as_ref()
                            || slugify(argument)
                                .is_ok_and(|slug| slug == record.identity.bundle_slug)
                    };
                    let past = self
                        .store
                        .ledger
                        .all_history()?
                        .into_iter()
                        .rfind(|(_, entry)| entry.before.as_ref().is_some_and(came_from_it));
                    past.map(|(slug, _)| slug).ok_or(error)
                }),
        }
    }

    /// The slugs of the installed agents and of the bundles in registered directories.
    pub fn known_slugs(&self) -> Vec<String> {
        let installed = self
            .store
            .ledger
            .agents()
            .unwrap_or_default()
            .into_iter()
            .map(|record| record.slug);
        let all: std::collections::BTreeSet<String> = installed
            .chain(
                self.registry()
                    .into_iter()
                    .flat_map(|registry| registry.slugs().map(str::to_owned)),
            )
            .collect();
        all.into_iter().collect()
    }

    fn unknown(&self, what: &str, argument: &str) -> Error {
        let mut known = self.known_slugs();
        for (_, index) in crate::process::locked(&self.indexes).iter() {
            known.extend(
                index
                    .iter()
                    .flat_map(|index| index.keys().map(str::to_owned)),
            );
        }
        let fallback = match known.is_empty() {
            true => {
                "give a bundle's path, or register a directory of bundles: agent registry add DIR"
            }
            false => {
                "`agent list` shows the installed agents, and `agent registry list` the bundles"
            }
        };
        let near = did_you_mean(
            &slugify(argument).unwrap_or_default(),
            known.iter().map(String::as_str),
        );
        Error::new(format!("no {what} is called `{argument}`"))
            .with_hint(near.unwrap_or_else(|| fallback.to_owned()))
    }
}

fn split_version(written: &str) -> (&str, Option<&str>) {
    written
        .split_once('@')
        .map_or((written, None), |(name, version)| (name, Some(version)))
}

/// The one agent of a bundle; of several, the one that has the bundle's own name for it.
fn only(argument: &str, mut agents: Vec<Record>) -> Result<Option<Record>> {
    match agents
        .iter()
        .position(|record| record.slug == record.identity.agent_slug)
    {
        Some(at) => Ok(Some(agents.swap_remove(at))),
        None if agents.len() < 2 => Ok(agents.pop()),
        None => {
            let slugs: Vec<&str> = agents.iter().map(|record| record.slug.as_str()).collect();
            Err(Error::new(format!(
                "`{argument}` is installed more than once: {}",
                slugs.join(", ")
            ))
            .with_hint("name one of those agents, or add --slug"))
        }
    }
}
