//! From an argument to installed agents: by slug, by live directory, or by the bundle that they come from.

use super::{bundles, collections, repositories};
use crate::catalog::{BundleRequest, SelectedAgent, Session, fetch, namesake};
use crate::error::{Error, Result};
use crate::source::Source;
use crate::store::{Homes, Record};
use crate::tree::Slug;
use crate::wording::{PROGRAM, listed, shell_word};

/// What an argument names, where that may be a group.
#[derive(Default)]
pub struct NamedAgents {
    pub installed: Vec<SelectedAgent>,
    /// Its bundles that have no agent yet.
    pub new: Vec<BundleRequest>,
}

/// Every installed agent.
pub fn all_agents(session: &Session<'_>) -> Result<Vec<SelectedAgent>> {
    let records = session.store.records.all()?;
    Ok(records.into_iter().map(SelectedAgent::from).collect())
}

/// The installed agents that an argument names: one, or all that come from a repository.
pub fn agents(
    session: &Session<'_>,
    argument: &str,
    slug: Option<&str>,
) -> Result<Vec<SelectedAgent>> {
    match repositories::agents_from(session, argument)? {
        all if all.is_empty() || slug.is_some() => Ok(vec![agent(session, argument, slug)?]),
        all => Ok(all),
    }
}

/// The installed agent that an argument names. `slug` chooses among the agents of one bundle.
pub fn agent(session: &Session<'_>, argument: &str, slug: Option<&str>) -> Result<SelectedAgent> {
    if let Some(selected) = find_agent(session, argument, slug)? {
        return Ok(selected);
    }
    if let Ok(name) = Slug::new(argument)
        && session.store.is_only_in_home(&name)
    {
        let error = Error::not_found(format!(
            "`{name}` is an agent of the home, not of this project"
        ));
        let hint = format!("add --global; or move it here: {PROGRAM} adopt {name} --from-home");
        return Err(error.with_hint(hint));
    }
    let Ok(Some(_)) = bundles::find(session, argument) else {
        return Err(bundles::unknown(session, "agent", argument));
    };
    let mut install = format!("{PROGRAM} install {}", shell_word(argument));
    if let Some(slug) = slug {
        install += &format!(" --slug {}", shell_word(slug));
    }
    let name = slug.unwrap_or(argument);
    Err(Error::not_found(format!("`{name}` is not installed")).with_hint(install))
}

/// The one bundle that an argument names; an installed agent stands for its target.
pub fn bundle(session: &Session<'_>, argument: &str) -> Result<BundleRequest> {
    if let Some(record) = by_slug(session, argument)? {
        return bundles::usual_request(session, &record);
    }
    let mut members = bundles::bundles(session, argument)?;
    if members.len() == 1 {
        return Ok(members.remove(0));
    }
    let names: Vec<String> = members.iter().map(BundleRequest::name).collect();
    let error = Error::new(format!(
        "`{argument}` is a group, and this takes one bundle"
    ));
    Err(error.with_hint(format!("name one of: {}", names.join(", "))))
}

/// The agents that an argument names, and its bundles that have none. Both may be empty.
pub fn installed_and_new(
    session: &Session<'_>,
    argument: &str,
    slug: Option<&str>,
) -> Result<NamedAgents> {
    let mut found = NamedAgents::default();
    if let Some(selected) = find_agent(session, argument, slug)? {
        found.installed.push(selected);
        return Ok(found);
    }
    for request in bundles::find(session, argument)?.unwrap_or_default() {
        match agent_of(session, request.clone(), slug, argument)? {
            Some(selected) => found.installed.push(selected),
            None => found.new.push(request),
        }
    }
    Ok(found)
}

/// The slug of an agent that is installed, or that has a history because it once was.
pub fn past_agent(session: &Session<'_>, argument: &str) -> Result<Slug> {
    let ledger = &session.store.ledger;
    let as_slug = Slug::new(argument).ok();
    if !Source::is_address(argument)
        && let Some(slug) = &as_slug
        && (!ledger.history(slug)?.is_empty() || session.recovered(slug).is_some())
    {
        return Ok(slug.clone());
    }
    let not_installed = match agent(session, argument, None) {
        Ok(selected) => return Ok(selected.record.slug),
        Err(error) => error,
    };
    let request = bundles::addressed(session, argument).ok();
    let address = request.map(|request| request.origin.address);
    for (slug, entry) in ledger.all_history()?.into_iter().rev() {
        if let Some(record) = entry.before
            && (address.as_ref() == Some(&record.origin().address)
                || as_slug.as_ref() == Some(&record.identity().bundle_slug))
        {
            return Ok(slug);
        }
    }
    Err(not_installed)
}

fn find_agent(
    session: &Session<'_>,
    argument: &str,
    slug: Option<&str>,
) -> Result<Option<SelectedAgent>> {
    if slug.is_none()
        && let Some(record) = by_slug(session, argument)?
    {
        return Ok(Some(record.into()));
    }
    let mut all = repositories::agents_from(session, argument)?;
    if slug.is_none() && all.len() > 1 {
        let slugs = Vec::from_iter(all.iter().map(|agent| agent.record.slug.to_string()));
        let error = Error::new(format!("{argument} has several agents, and this takes one"));
        return Err(error.with_hint(format!("name one of: {}", listed(&slugs))));
    } else if slug.is_none() && !all.is_empty() {
        return Ok(all.pop());
    }
    let mut requests = bundles::find(session, argument)?.unwrap_or_default();
    if requests.len() == 1 {
        return agent_of(session, requests.remove(0), slug, argument);
    }
    // The bundle is not registered, but the chosen agent may still be one of that name.
    let Some(slug) = slug else { return Ok(None) };
    let Some(record) = session.store.records.get(&Slug::new(slug)?)? else {
        return Ok(None);
    };
    let is_named =
        Slug::new(argument).is_ok_and(|name| name == record.slug || is_from_bundle(&record, &name));
    Ok(is_named.then(|| record.into()))
}

/// The agent with this slug, else the agent of the bundle with this slug.
fn by_slug(session: &Session<'_>, argument: &str) -> Result<Option<Record>> {
    if Source::is_address(argument) || argument.contains('@') {
        return Ok(None);
    }
    let Ok(slug) = Slug::new(argument) else {
        return Ok(None);
    };
    if let Some(record) = session.store.records.get(&slug)? {
        return Ok(Some(record));
    }
    let mut agents = session.store.records.all()?;
    agents.retain(|record| is_from_bundle(record, &slug));
    only(argument, agents)
}

fn is_from_bundle(record: &Record, slug: &Slug) -> bool {
    let key = record.origin().key().and_then(|key| Slug::new(key).ok());
    record.identity().bundle_slug == *slug || key.as_ref() == Some(slug)
}

/// The agent that is to be compared with a requested bundle.
fn agent_of(
    session: &Session<'_>,
    request: BundleRequest,
    slug: Option<&str>,
    argument: &str,
) -> Result<Option<SelectedAgent>> {
    let store = session.store;
    let record = match slug {
        Some(slug) => store.records.get(&Slug::new(slug)?)?,
        None => {
            let agents = store.records.all()?;
            if let Some(record) = living_at(&store.homes, &agents, &request) {
                return Ok(Some(record.clone().into()));
            }
            only(argument, agents_of_bundle(session, agents, &request)?)?
        }
    };
    Ok(record.map(|record| SelectedAgent {
        request: Some(collections::for_agent(session, request, &record)),
        record,
    }))
}

/// The agent whose live directory a path names.
fn living_at<'r>(
    homes: &Homes,
    agents: &'r [Record],
    request: &BundleRequest,
) -> Option<&'r Record> {
    let place = Homes::resolved(request.origin.path()?);
    agents
        .iter()
        .find(|record| Homes::resolved(&record.live(homes)) == place)
}

/// The agents that came from this very source, or else those of a bundle with its slug.
fn agents_of_bundle(
    session: &Session<'_>,
    agents: Vec<Record>,
    request: &BundleRequest,
) -> Result<Vec<Record>> {
    let (same_source, mut others): (Vec<Record>, Vec<Record>) = agents
        .into_iter()
        .partition(|record| record.origin().is_same_source(&request.origin));
    if !same_source.is_empty() {
        return Ok(same_source);
    }
    let Some(identity) = fetch::bundle(session, request)?.identity else {
        return Ok(Vec::new());
    };
    others.retain(|record| record.identity().bundle_slug == identity.bundle_slug);
    // An agent under another slug has not been named, so a mere namesake does not select it.
    others.retain(|record| {
        !record.is_renamed() || !matches!(namesake::is_namesake(session, record, request), Ok(true))
    });
    Ok(others)
}

/// The one agent of a bundle; of several, the one that has the bundle's own name for it.
fn only(argument: &str, mut agents: Vec<Record>) -> Result<Option<Record>> {
    if let Some(at) = agents
        .iter()
        .position(|record| record.slug == record.identity().agent_slug)
    {
        return Ok(Some(agents.swap_remove(at)));
    }
    if agents.len() < 2 {
        return Ok(agents.pop());
    }
    let slugs: Vec<&str> = agents.iter().map(|record| record.slug.as_str()).collect();
    let message = format!(
        "`{argument}` is installed more than once: {}",
        slugs.join(", ")
    );
    Err(Error::new(message).with_hint("name one of those agents, or add --slug"))
}
