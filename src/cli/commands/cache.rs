//! `agent cache`.

use super::run::Run;
use crate::cli::output::{Exit, Output};
use crate::cli::report::Masked;
use crate::cli::{args, listings};
use crate::error::Result;
use crate::operations::cache;
use crate::operations::doctor::Treatment;
use crate::operations::running::Mode;
use crate::source::cache::Entry;

pub(super) fn cache(run: &Run<'_>, command: &args::Cache) -> Result<Output> {
    match command {
        args::Cache::List => Ok(table(cache::list(run.context)?, "", "")),
        args::Cache::Verify { repair: true } => verify(run, Treatment::Repair),
        args::Cache::Verify { repair: false } => verify(run, Treatment::Report),
        args::Cache::Prune {
            older_than,
            dry_run,
        } => {
            let (mode, verb) = if *dry_run {
                (Mode::DryRun, "Would remove ")
            } else {
                (Mode::Apply, "Removed ")
            };
            Ok(table(
                cache::prune(run.context, *older_than, mode)?,
                verb,
                ".",
            ))
        }
    }
}

/// The entries, then their total between two pieces of text.
fn table(entries: Vec<Entry>, before: &str, after: &str) -> Output {
    let entries = entries.masked();
    let total = listings::cache_total(&entries);
    let text = format!("{}{before}{total}{after}\n", listings::cache(&entries));
    Output {
        cache: Some(entries),
        ..Output::new(text)
    }
}

fn verify(run: &Run<'_>, treatment: Treatment) -> Result<Output> {
    let entries = cache::verify(run.context)?.masked();
    let mut output = Output::new(listings::cache_damage(&entries));
    if entries.iter().any(|entry| entry.damage.is_some()) {
        let advice = if treatment == Treatment::Repair {
            cache::evict_damaged(run.context, &entries)?;
            "they are removed; `agent upgrade --all` fetches them again"
        } else {
            output.exit = Exit::Failed;
            "agent cache verify --repair && agent upgrade --all"
        };
        output.advice.push(advice.to_owned());
    }
    output.cache = Some(entries);
    Ok(output)
}
