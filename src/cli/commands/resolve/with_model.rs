//! `resolve --with`: what is said of a model's answers.

use crate::catalog::{Session, lookup};
use crate::cli::text::changes::{self, ChangeDetail};
use crate::cli::view::{AgentView, CommandOutput};
use crate::error::Result;
use crate::merge::Address;
use crate::operations::edit::resolve;
use crate::operations::suggest::{self, Resolver, SuggestionResult};
use crate::plan::conflicts::OpenConflicts;
use crate::wording::{PROGRAM, counted};

/// Asks about some conflicts. Returns them with their new suggestions, and the output that reports it.
pub fn ask(
    session: &Session<'_>,
    open: &OpenConflicts,
    addresses: &[Address],
    resolver: &Resolver,
) -> Result<(OpenConflicts, CommandOutput)> {
    let results = suggest::suggest(session, open, addresses, resolver);
    let slug = open.slug();
    let record = lookup::agent(session, slug, None)?.record;
    let open = OpenConflicts::find(session, &record)?;
    let mut view = AgentView::from(resolve::unchanged(session, &record));
    let (mut blocks, mut failures) = (Vec::new(), Vec::new());
    for (address, result) in results {
        match result {
            SuggestionResult::Stored => {
                let change = open.conflicts.iter().find(|it| it.address == address);
                blocks.extend(change.map(|it| changes::one(it, ChangeDetail::full_if(true))));
            }
            SuggestionResult::NotAsked(why) => view.warn(&format!("{address} was not sent: {why}")),
            SuggestionResult::Failed(error) => {
                failures.push(error.about(format!("{slug}: {address}")))
            }
        }
    }
    let mut text = format!(
        "{slug}: {} from {}; no file was changed\n",
        counted(blocks.len(), "suggestion"),
        resolver.name
    );
    text.extend(blocks.iter().map(|block| format!("\n{block}")));
    let advice = format!("`{PROGRAM} resolve {slug} --all --suggested` writes the suggestions");
    let mut output =
        CommandOutput::of_agents(text, vec![view]).advised((!blocks.is_empty()).then_some(advice));
    failures.into_iter().for_each(|error| output.fail(error));
    Ok((open, output))
}
