//! `agent cache`.

use super::run::{CommandRun, mode};
use crate::cli::args::CacheCommand;
use crate::cli::exit::CommandExit;
use crate::cli::text::listings;
use crate::cli::view::{CommandOutput, MaskSecrets};
use crate::error::Result;
use crate::operations::cache;
use crate::operations::doctor::RepairMode;
use crate::source::cache::CacheEntry;
use crate::wording::PROGRAM;

pub(super) fn cache(run: &CommandRun<'_>, command: &CacheCommand) -> Result<CommandOutput> {
    match command {
        CacheCommand::List => Ok(table(cache::list(run.session)?, "", "")),
        CacheCommand::Verify { repair: true } => verify(run, RepairMode::Repair),
        CacheCommand::Verify { repair: false } => verify(run, RepairMode::Report),
        CacheCommand::Prune {
            older_than,
            dry_run,
        } => {
            let pruned = cache::prune(run.session, *older_than, mode(*dry_run))?;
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
fn table(entries: Vec<CacheEntry>, before: &str, after: &str) -> CommandOutput {
    let entries = entries.masked();
    let total = listings::cache_total(&entries);
    let text = format!("{}{before}{total}{after}\n", listings::cache(&entries));
    CommandOutput {
        cache: Some(entries),
        ..CommandOutput::new(text)
    }
}

fn verify(run: &CommandRun<'_>, repair: RepairMode) -> Result<CommandOutput> {
    let entries = cache::verify(run.session)?.masked();
    let mut output = CommandOutput::new(listings::cache_damage(&entries));
    if entries.iter().any(|entry| entry.damage.is_some()) {
        let advice = if repair == RepairMode::Repair {
            cache::evict_damaged(run.session, &entries)?;
            format!("they are removed; `{PROGRAM} upgrade --all` fetches them again")
        } else {
            output.exit = CommandExit::Failed;
            format!("{PROGRAM} cache verify --repair && {PROGRAM} upgrade --all")
        };
        output.advice.push(advice);
    }
    output.cache = Some(entries);
    Ok(output)
}
