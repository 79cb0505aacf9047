//! `registry add`, `remove` and `list`: where bundles are looked for.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::bundle::{self, Kind, slugify};
use crate::error::{Error, Result};
use crate::plan::{Candidate, Context, Request, lookup};
use crate::registry::{Registration, State};
use crate::source::Source;
use crate::store::Homes;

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

/// Registers directories or indexes, all or none. Returns their locations as they are stored.
pub fn add(context: &Context<'_>, arguments: &[String]) -> Result<Vec<String>> {
    let mut locations = Vec::new();
    for argument in arguments {
        let location = location(context, argument)?;
        check_registrable(context, &location)?;
        locations.push(location);
    }
    for location in &locations {
        context.store.ledger.register(location)?;
    }
    if arguments.iter().any(|argument| has_login(argument)) {
        context.warn(format!(
            "a login is never stored; to use it in later runs, write the whole address in a file in {}",
            context.store.homes.drop_ins().display()
        ));
    }
    Ok(locations)
}

/// An argument as the ledger stores it.
fn location(context: &Context<'_>, argument: &str) -> Result<String> {
    if !argument.contains("://") {
        return Ok(Homes::as_typed(Path::new(argument))?.display().to_string());
    }
    let source = Source::parse(argument)?;
    context.sources.credentials.trust(&source);
    Ok(source.to_string())
}

fn has_login(argument: &str) -> bool {
    url::Url::parse(argument).is_ok_and(|url| url.authority().contains('@'))
}

fn check_registrable(context: &Context<'_>, location: &str) -> Result<()> {
    match State::of(location) {
        State::Missing => Err(Error::not_found(format!(
            "{location} does not exist; nothing was registered"
        ))
        .with_hint("give a bundle, a directory of bundles, or an index")),
        State::Index if location.starts_with("git+") => Err(Error::new(format!(
            "{location} is a git address, not an index"
        ))
        .with_hint("install it directly: the agent then follows that address")),
        State::Index => context.index(location).map(drop),
        State::Bundle | State::Root => {
            let path = Path::new(location);
            if !path.is_file()
                || matches!(
                    bundle::Candidate::new(path, &context.store.config.limits).identify(),
                    Ok(Some(_))
                )
            {
                return Ok(());
            }
            Err(Error::invalid(format!(
                "{location} is a file, and neither a bundle nor an index"
            ))
            .with_hint("register a directory; an archive can be installed directly"))
        }
    }
}

/// Removes a registration, given as it was added or by the slug of a directly registered bundle.
pub fn remove(context: &Context<'_>, argument: &str) -> Result<String> {
    let ledger = &context.store.ledger;
    let registry = context.registry()?;
    let mut meanings = vec![location(context, argument)?];
    if !Source::is_address(argument)
        && let Ok(slug) = slugify(argument)
        && let Ok(Some(claim)) = registry.find(&slug)
    {
        meanings.push(claim.path.display().to_string());
    }
    let added = ledger.registrations()?;
    if let Some(location) = meanings.iter().find(|location| added.contains(location)) {
        ledger.unregister(location)?;
        return Ok(location.clone());
    }
    let holder = registry.registrations.iter().find(|known| {
        meanings
            .iter()
            .any(|path| Path::new(path).starts_with(&known.location))
    });
    let hint = match holder {
        Some(holder) => format!(
            "it is found through {}, which {} registered",
            holder.location, holder.registered_by
        ),
        None => "`agent registry list` shows the registrations".to_owned(),
    };
    Err(Error::not_found(format!(
        "`{argument}` was not registered with `agent registry add`"
    ))
    .with_hint(hint))
}

/// The registrations, and the bundles that they lead to.
pub fn list(context: &Context<'_>) -> Result<RegistryReport> {
    let candidates = lookup::all_bundles(context)?;
    Ok(RegistryReport {
        registrations: context.registry()?.registrations.clone(),
        bundles: candidates
            .into_iter()
            .map(|candidate| row(context, candidate))
            .collect(),
    })
}

fn row(context: &Context<'_>, candidate: Candidate) -> RegisteredBundle {
    let source = candidate
        .request
        .as_ref()
        .ok()
        .map(|request| request.origin.address.clone());
    let described = candidate
        .request
        .and_then(|request| kind_and_version(context, &candidate.name, &request));
    let ((kind, version), error) = match described {
        Ok(described) => (described, None),
        Err(error) => ((None, None), Some(error.to_string())),
    };
    RegisteredBundle {
        slug: candidate.name,
        kind,
        version,
        source,
        error,
    }
}

fn kind_and_version(
    context: &Context<'_>,
    slug: &str,
    request: &Request,
) -> Result<(Option<Kind>, Option<String>)> {
    if let Some(key) = request.origin.key() {
        let index = context.index(&request.origin.address)?;
        let (version, _) = index.release(key, None)?;
        return Ok((None, Some(version.to_owned())));
    }
    let identity = match context.registry()?.find(slug)? {
        Some(claim) => claim.identity.clone()?,
        None => None,
    };
    Ok(match identity {
        Some(identity) => (Some(identity.kind), identity.version),
        None => (Some(Kind::Plain), None),
    })
}
