//! `agent cache`.

use super::run::{CommandRun, mode};
use crate::cli::args::CacheCommand;
use crate::cli::exit::CommandExit;
use crate::cli::text::listings;
use crate::cli::view::{CommandOutput, MaskSecrets};
use crate::error::Result;
use crate::operations::cache;
use crate::operations::doctor::Treatment;

use crate::source::cache::Entry;

pub(super) fn cache(run: &CommandRun<'_>, command: &CacheCommand) -> Result<CommandOutput> {
    match command {
        CacheCommand::List => Ok(table(cache::list(run.context)?, "", "")),
        CacheCommand::Verify { repair: true } => verify(run, Treatment::Repair),
        CacheCommand::Verify { repair: false } => verify(run, Treatment::Report),
        CacheCommand::Prune {
            older_than,
            dry_run,
        } => {
            let pruned = cache::prune(run.context, *older_than, mode(*dry_run))?;
            let verb = if *dry_run {
                "Would remove "
            } else {
                "Removed "
            };
            Ok(table(pruned, verb, "."))
        }
    }
}

/// Lists the entries, then their total between `before` and `after`.
fn table(entries: Vec<Entry>, before: &str, after: &str) -> CommandOutput {
    let entries = entries.masked();
    let total = listings::cache_total(&entries);
    let text = format!("{}{before}{total}{after}\n", listings::cache(&entries));
    CommandOutput {
        cache: Some(entries),
        ..CommandOutput::new(text)
    }
}

fn verify(run: &CommandRun<'_>, treatment: Treatment) -> Result<CommandOutput> {
    let entries = cache::verify(run.context)?.masked();
    let mut output = CommandOutput::new(listings::cache_damage(&entries));
    if entries.iter().any(|entry| entry.damage.is_some()) {
        let advice = if treatment == Treatment::Repair {
            cache::evict_damaged(run.context, &entries)?;
            "they are removed; `agent upgrade --all` fetches them again"
        } else {
            output.exit = CommandExit::Failed;
            "agent cache verify --repair && agent upgrade --all"
        };
        output.advice.push(advice.to_owned());
    }
    output.cache = Some(entries);
    Ok(output)
}
