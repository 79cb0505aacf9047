//! `agent registry`.

use super::run::{Run, for_each_name};
use crate::cli::output::Output;
use crate::cli::report::Masked;
use crate::cli::style::safe;
use crate::cli::{args, listings};
use crate::error::Result;
use crate::merge::redact::mask_urls;
use crate::operations::registry;

pub(super) fn registry(run: &Run<'_>, command: &args::Registry) -> Result<Output> {
    match command {
        args::Registry::Add { locations } => add(run, locations),
        args::Registry::Remove { locations } => {
            for_each_name(locations, |location| remove(run, location))
        }
        args::Registry::List => {
            let report = registry::list(run.context)?.masked();
            let text = listings::registry(&report);
            Ok(Output {
                registry: Some(report),
                ..Output::new(text)
            })
        }
    }
}

fn add(run: &Run<'_>, arguments: &[String]) -> Result<Output> {
    let mut text = String::new();
    for added in registry::add(run.context, arguments)? {
        let location = safe(mask_urls(&added.location));
        let contents = listings::contents(added.bundles, &added.passed_over);
        text += &format!("Registered {location} ({contents})\n");
    }
    let report = registry::list(run.context)?.masked();
    Ok(Output {
        warnings: report
            .bundles
            .iter()
            .filter_map(|bundle| bundle.error.clone())
            .collect(),
        registry: Some(report),
        ..Output::new(text)
    })
}

fn remove(run: &Run<'_>, location: &str) -> Result<Output> {
    let removed = safe(mask_urls(&registry::remove(run.context, location)?));
    Ok(Output::new(format!("Removed {removed}\n")))
}
