//! `agent registry`.

use super::run::{CommandRun, for_each_name};
use crate::cli::args::RegistryCommand;
use crate::cli::escape::safe;
use crate::cli::text::listings;
use crate::cli::view::{CommandOutput, MaskSecrets};
use crate::error::Result;
use crate::operations::registry;
use crate::redact::mask_urls;

pub(super) fn registry(run: &CommandRun<'_>, command: &RegistryCommand) -> Result<CommandOutput> {
    match command {
        RegistryCommand::Add { locations } => add(run, locations),
        RegistryCommand::Remove { locations } => {
            for_each_name(locations, |location| remove(run, location))
        }
        RegistryCommand::List => {
            let report = registry::list(run.session)?.masked();
            let text = listings::registry(&report);
            Ok(CommandOutput {
                registry: Some(report),
                ..CommandOutput::new(text)
            })
        }
    }
}

fn add(run: &CommandRun<'_>, arguments: &[String]) -> Result<CommandOutput> {
    let mut text = String::new();
    for added in registry::add(run.session, arguments)? {
        let location = safe(mask_urls(&added.location));
        let contents = listings::contents(added.bundles, &added.passed_over);
        text += &format!("Registered {location} ({contents})\n");
    }
    let report = registry::list(run.session)?.masked();
    Ok(CommandOutput {
        warnings: report
            .bundles
            .iter()
            .filter_map(|bundle| bundle.error.clone())
            .collect(),
        registry: Some(report),
        ..CommandOutput::new(text)
    })
}

fn remove(run: &CommandRun<'_>, location: &str) -> Result<CommandOutput> {
    let removed = safe(mask_urls(&registry::remove(run.session, location)?));
    Ok(CommandOutput::new(format!("Removed {removed}\n")))
}
