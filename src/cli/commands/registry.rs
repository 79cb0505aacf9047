//! `agent registry`.

use std::path::Path;

use super::run::Run;
use crate::cli::output::Output;
use crate::cli::report::Masked;
use crate::cli::style::safe;
use crate::cli::{args, listings};
use crate::error::Result;
use crate::merge::redact::mask_urls;
use crate::operations::registry::{self, RegistryReport};
use crate::wording::counted;

pub(super) fn registry(run: &Run<'_>, command: &args::Registry) -> Result<Output> {
    match command {
        args::Registry::Add { locations } => add(run, locations),
        args::Registry::Remove { location } => {
            let removed = registry::remove(run.context, location)?;
            Ok(Output::new(format!(
                "Removed {}\n",
                safe(mask_urls(&removed))
            )))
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
    let locations = registry::add(run.context, arguments)?;
    let report = registry::list(run.context)?.masked();
    let mut text = String::new();
    for location in &locations {
        let location = mask_urls(location);
        let found = counted(bundles_below(&report, &location), "bundle");
        text += &format!("Registered {} ({found})\n", safe(&location));
    }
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

fn bundles_below(report: &RegistryReport, location: &str) -> usize {
    let before_pattern = location
        .split(['*', '?', '[', '{'])
        .next()
        .unwrap_or_default();
    let sources = report
        .bundles
        .iter()
        .filter_map(|bundle| bundle.source.as_ref());
    sources
        .filter(|source| Path::new(source).starts_with(before_pattern))
        .count()
}
