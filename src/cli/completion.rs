//! Completes slugs and paths for a shell. The shell's script calls the program again, so it knows today's slugs.

use std::ffi::OsStr;

use clap_complete::engine::{CompletionCandidate, PathCompleter, ValueCompleter};

use crate::error::Result;
use crate::plan::{Context, Settings, lookup};
use crate::progress::Silent;
use crate::store::{Homes, Intent, Store};

/// The installed agents that start with what was typed.
pub fn complete_agent(typed: &OsStr) -> Vec<CompletionCandidate> {
    complete(typed, agent_slugs)
}

/// The registered bundles that start with what was typed.
pub fn complete_bundle(typed: &OsStr) -> Vec<CompletionCandidate> {
    complete(typed, |context| Ok(lookup::known_slugs(context)))
}

type Slugs = fn(&Context<'_>) -> Result<Vec<String>>;

fn complete(typed: &OsStr, slugs: Slugs) -> Vec<CompletionCandidate> {
    let text = typed.to_string_lossy();
    if text.contains('/') || text.starts_with(['.', '~']) {
        return PathCompleter::any().complete(typed);
    }
    // A message would land in the middle of the line that is being typed.
    let mut known = in_home(slugs).unwrap_or_default();
    known.retain(|slug| slug.starts_with(&*text));
    known.into_iter().map(CompletionCandidate::new).collect()
}

fn in_home(slugs: Slugs) -> Result<Vec<String>> {
    let homes = Homes::from_environment()?.in_current_project()?;
    let store = Store::open(homes, Intent::Read)?;
    slugs(&Context::new(&store, Settings::default(), &Silent)?)
}

fn agent_slugs(context: &Context<'_>) -> Result<Vec<String>> {
    let records = context.store.ledger.agents()?;
    Ok(records
        .iter()
        .map(|record| record.slug.to_string())
        .collect())
}
