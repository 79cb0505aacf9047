//! The faults of a home as a whole: its registry, its settings, and where its agents are.

use super::problem::Problem;
use crate::catalog::registry::{RegistrationState, Registry};
use crate::catalog::{Session, lookup};
use crate::error::{Result, did_you_mean};
use crate::source::{Source, SourcePlace};
use crate::store::{Homes, Record};
use crate::wording::{PROGRAM, shell_word};

pub(super) fn problems(session: &Session<'_>, records: &[Record]) -> Result<Vec<Problem>> {
    let mut problems = registry_problems(session.registry()?);
    problems.extend(mistyped_agents(session));
    problems.extend(overlaps(session, records)?);
    if let Some(record) = records.iter().find(|record| uses_git(record))
        && !session.sources.is_git_installed()
    {
        let what = format!("git cannot be run, and `{}` has git sources", record.slug);
        problems.push(Problem::new(what, "install git, or put it on PATH"));
    }
    Ok(problems)
}

fn registry_problems(registry: &Registry) -> Vec<Problem> {
    let mut problems: Vec<Problem> = registry.faults.iter().map(Problem::from).collect();
    for gone in registry
        .registrations
        .iter()
        .filter(|registration| registration.state == RegistrationState::Missing)
    {
        let remedy = match gone.registered_by.as_str() {
            "registry add" => format!("{PROGRAM} registry remove {}", shell_word(&gone.location)),
            other => format!("take it out of {other}"),
        };
        problems.push(Problem::new(
            format!("{} is registered, but is gone", gone.location),
            remedy,
        ));
    }
    for slug in registry.slugs() {
        match registry.find(slug) {
            Ok(Some(claim)) => problems.extend(claim.identity.as_ref().err().map(Problem::from)),
            Ok(None) => {}
            Err(error) => problems.push(Problem::from(&error)),
        }
    }
    problems
}

/// Settings for an agent that is yet to come are fine, unless its name is nearly one that is here.
fn mistyped_agents(session: &Session<'_>) -> Vec<Problem> {
    let known = lookup::known_slugs(session);
    let mut problems = Vec::new();
    for slug in session.store.config.agents.keys() {
        if !known.iter().any(|other| other == slug.as_str())
            && let Some(near) = did_you_mean(slug, known.iter().map(String::as_str))
        {
            problems.push(Problem::new(
                format!("config.yaml has `agents.{slug}`, which is no agent"),
                near,
            ));
        }
    }
    problems
}

fn overlaps(session: &Session<'_>, records: &[Record]) -> Result<Vec<Problem>> {
    let homes = &session.store.homes;
    let mut problems = Vec::new();
    for (slug, path) in session.placed()? {
        // Of two agents that both have a place of their own, only the first is named.
        let agents = records.iter().filter(|other| {
            other.slug != *slug && (other.placement.directory.is_none() || other.slug > *slug)
        });
        let mut others = agents
            .map(|other| other.live(homes))
            .chain([homes.state(), homes.cache.clone()]);
        if let Some(other) = others.find(|other| Homes::overlap(path, other)) {
            problems.push(Problem::new(
                format!("the live directory of `{slug}`, {}, overlaps {}", path.display(), other.display()),
                format!("`{PROGRAM} uninstall {slug} --keep-files`, move the directory, and `{PROGRAM} adopt` it there"),
            ));
        }
    }
    Ok(problems)
}

fn uses_git(record: &Record) -> bool {
    let modules = record.modules_and_includes().map(|module| &*module.source);
    let mut addresses = modules.chain([&*record.origin().address]);
    addresses.any(|address| {
        Source::parse(address).is_ok_and(|source| matches!(source.place, SourcePlace::Git { .. }))
    })
}
