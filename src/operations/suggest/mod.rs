//! `resolve --with`: asks a model about conflicts, and keeps the answers that pass as their suggestions.
//!
//! Nothing here writes a live file. The model sees only masked text, and its answer is trusted no more than a bundle.

mod answer;
mod prompt;
mod resolver;

pub use resolver::Resolver;

use crate::agent::LockedAgent;
use crate::catalog::Session;
use crate::error::{Error, Result};
use crate::merge::{Address, Change, Reason, is_env_file};
use crate::plan::conflicts::OpenConflicts;
use crate::store::StoredSuggestion;

/// What came of asking about one conflict.
pub enum SuggestionResult {
    Stored,
    /// The model was not asked, for this reason.
    NotAsked(&'static str),
    Failed(Error),
}

/// Asks about each of `addresses` in turn. The agent is locked only to store an answer, since a model takes its time.
pub fn suggest(
    session: &Session<'_>,
    open: &OpenConflicts,
    addresses: &[Address],
    resolver: &Resolver,
) -> Vec<(Address, SuggestionResult)> {
    let mut results = Vec::new();
    let mut is_broken = false;
    for change in open
        .conflicts
        .iter()
        .filter(|it| addresses.contains(&it.address))
    {
        let result = match why_not_ask(open, change) {
            Some(reason) => SuggestionResult::NotAsked(reason),
            None if is_broken => SuggestionResult::NotAsked("the resolver has failed"),
            None => {
                let printed = resolver.ask(session, &prompt::about(session, open, change));
                is_broken = printed.is_err();
                let stored =
                    printed.and_then(|printed| store(session, open, change, resolver, &printed));
                stored.map_or_else(SuggestionResult::Failed, |()| SuggestionResult::Stored)
            }
        };
        results.push((change.address.clone(), result));
    }
    results
}

fn why_not_ask(open: &OpenConflicts, change: &Change) -> Option<&'static str> {
    use Reason::*;
    let is_about_content = matches!(
        change.reason,
        BothChanged
            | BothAdded
            | BothReplaced
            | EditedLiveRemovedInTarget
            | RemovedLiveChangedInTarget
            | UnclearItems
            | NoBase
    );
    let file = &change.address.file;
    let sides = [&open.comparison.live.files, &open.comparison.target.listing];
    let is_text = || {
        prompt::texts(change)
            .present()
            .all(|it| !it.starts_with("(binary") && !it.starts_with("(link"))
    };
    let size: usize = prompt::texts(change).present().map(|text| text.len()).sum();
    if change.has_secret || is_env_file(file) {
        Some("it may hold a secret")
    } else if !is_about_content || sides.iter().any(|side| side.get(file).is_none()) || !is_text() {
        Some("it is not about two texts")
    } else if size > prompt::MOST_BYTES {
        Some("it is too long")
    } else {
        None
    }
}

fn store(
    session: &Session<'_>,
    open: &OpenConflicts,
    change: &Change,
    resolver: &Resolver,
    printed: &str,
) -> Result<()> {
    let value = answer::checked(session, open, change, printed)
        .map_err(|error| error.about(format!("the answer of `{}` was refused", resolver.name)))?;
    let suggestion = StoredSuggestion {
        address: change.address.clone(),
        about: open.comparison.state_of_conflict(change),
        author: resolver.name.clone(),
        json: value.to_json(),
    };
    LockedAgent::installed(session, open.slug())?.annotate(|local| {
        let stands = |address: &Address| open.conflicts.iter().any(|it| it.address == *address);
        local
            .suggestions
            .retain(|it| it.address != suggestion.address && stands(&it.address));
        local.suggestions.push(suggestion);
    })
}
