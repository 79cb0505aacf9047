//! The commands about the home itself: `paths`, `registry` and `cache`.

use std::path::Path;

use super::Run;
use crate::cli::args::{self};
use crate::cli::listings;
use crate::cli::output::{Exit, Output, Paths};
use crate::cli::style::safe;
use crate::engine::counted;
use crate::engine::report::mask_urls;
use crate::error::Result;
use crate::store::Homes;

impl Run<'_> {
    pub(super) fn registry(&self, command: &args::Registry) -> Result<Output> {
        let said = match command {
            args::Registry::Add { locations } => {
                Some(("Registered", self.engine.register(locations)?))
            }
            args::Registry::Remove { location } => {
                Some(("Removed", vec![self.engine.unregister(location)?]))
            }
            args::Registry::List => None,
        };
        let report = if matches!(command, args::Registry::Remove { .. }) {
            Default::default()
        } else {
            self.engine.registry_report()?
        };
        let mut output = Output::new(String::new());
        for (verb, location) in said.iter().flat_map(|(verb, locations)| {
            locations
                .iter()
                .map(move |location| (verb, mask_urls(location)))
        }) {
            let below = |source: &String| {
                Path::new(source).starts_with(
                    location
                        .split(['*', '?', '[', '{'])
                        .next()
                        .unwrap_or_default(),
                )
            };
            let found = report
                .bundles
                .iter()
                .filter(|bundle| bundle.source.as_ref().is_some_and(below))
                .count();
            let count = if matches!(command, args::Registry::Add { .. }) {
                format!(" ({})", counted(found, "bundle"))
            } else {
                String::new()
            };
            output.text += &format!("{verb} {}{count}\n", safe(&location));
        }
        match said {
            Some(_) => output.warnings.extend(
                report
                    .bundles
                    .iter()
                    .filter_map(|bundle| bundle.error.clone()),
            ),
            None => output.text = listings::registry(&report),
        }
        Ok(Output {
            registry: Some(report).filter(|_| !matches!(command, args::Registry::Remove { .. })),
            ..output
        })
    }

    pub(super) fn cache(&self, command: &args::Cache) -> Result<Output> {
        let (entries, output) = match command {
            args::Cache::List => {
                let entries = self.engine.cache_entries(false)?;
                let text = format!(
                    "{}{}\n",
                    listings::cache(&entries),
                    listings::cache_total(&entries)
                );
                (entries, Output::new(text))
            }
            args::Cache::Verify { repair } => {
                let entries = self.engine.cache_entries(true)?;
                let is_damaged = entries.iter().any(|entry| entry.damage.is_some());
                repair
                    .then(|| self.engine.evict_damaged(&entries))
                    .transpose()?;
                let advice = if *repair {
                    "they are removed; `agent upgrade --all` fetches them again"
                } else {
                    "agent cache verify --repair && agent upgrade --all"
                };
                let output = Output {
                    exit: Exit::of(is_damaged && !repair, false),
                    ..Output::new(listings::cache_damage(&entries))
                };
                (entries, output.advised(is_damaged.then_some(advice)))
            }
            args::Cache::Prune {
                older_than,
                dry_run,
            } => {
                let entries = self.engine.prune(*older_than, *dry_run)?;
                let text = format!(
                    "{}{} {}.\n",
                    listings::cache(&entries),
                    if *dry_run { "Would remove" } else { "Removed" },
                    listings::cache_total(&entries)
                );
                (entries, Output::new(text))
            }
        };
        Ok(Output {
            cache: Some(entries),
            ..output
        })
    }
}

pub(super) fn paths() -> Result<Output> {
    let homes = Homes::from_environment()?;
    let (config, drop_ins, agents, modules, state) = (
        homes.config_file(),
        homes.drop_ins(),
        homes.agents(),
        homes.modules(),
        homes.state(),
    );
    let paths = Paths {
        config,
        drop_ins,
        agents,
        modules,
        state,
        cache: homes.cache,
    };
    let output = Output::new(listings::paths(&paths));
    Ok(Output {
        paths: Some(paths),
        ..output
    })
}
