//! The risks of an upgrade or an install. The rules are in `risk/`; this gives them a comparison's files.

use super::comparison::Comparison;
use super::modules::ModulePlan;
use crate::catalog::{Session, SourceChange, Target};
use crate::error::Result;
use crate::merge::{Change, Class, ContentLoader, Hazard};
use crate::risk::{self, Concern, ReleasePair, place_of};
use crate::store::{Ledger, ModuleLocation};
use crate::tree::{FileState, Listing, Side};

/// Gives each change its hazards.
pub(super) fn mark(
    session: &Session<'_>,
    comparison: &Comparison,
    changes: &mut [Change],
) -> Result<()> {
    let releases = ReleasePair {
        installed: comparison.installed(),
        target: &comparison.target.listing,
        contents: &comparison.contents(&session.store.ledger),
        limits: session.store.config.limits,
    };
    risk::mark(changes, releases)
}

/// The risky files of a bundle that is not installed.
pub fn of_bundle(session: &Session<'_>, target: &Target) -> Result<Vec<Concern>> {
    let releases = ReleasePair {
        installed: &Listing::EMPTY,
        target: &target.listing,
        contents: &TargetAlone {
            target,
            ledger: &session.store.ledger,
        },
        limits: session.store.config.limits,
    };
    risk::of_bundle(releases)
}

struct TargetAlone<'a> {
    target: &'a Target,
    ledger: &'a Ledger,
}

impl ContentLoader for TargetAlone<'_> {
    fn load(&self, _: Side, path: &str, state: &FileState) -> Result<Vec<u8>> {
        self.target.load(path, state, self.ledger)
    }
}

/// The new sources that no change shows: the bundle's own, and those that arrive through an include.
pub(super) fn new_sources(
    session: &Session<'_>,
    comparison: &Comparison,
    changes: &[Change],
    modules: &ModulePlan,
) -> Vec<Concern> {
    let record = &comparison.record;
    let origin = &comparison.target.provenance.origin;
    let mut concerns = Vec::new();
    if let Some(change) = SourceChange::between(record.origin(), origin)
        && is_elsewhere(&change)
    {
        concerns.push(Concern::new(change.to, Hazard::Bundle));
    }
    let old_sources = record.modules_and_includes().map(|module| &*module.source);
    let known: Vec<&str> = old_sources
        .chain([&*origin.address])
        .map(place_of)
        .collect();
    for (noun, planned) in [("module", &modules.modules), ("include", &modules.includes)] {
        for module in planned {
            let place = place_of(&module.source);
            let is_remote = matches!(module.location, ModuleLocation::Cache { .. });
            let is_operators = session
                .store
                .config
                .module_source(&record.slug, &module.id)
                .is_some();
            if is_remote && !is_operators && !known.contains(&place) && !is_named_in(changes, place)
            {
                concerns.push(Concern::new(
                    format!("{noun} {}", module.id),
                    Hazard::Dependency,
                ));
            }
        }
    }
    concerns
}

/// A deploy often puts each release in a directory of its own, which is no new source.
fn is_elsewhere(change: &SourceChange) -> bool {
    let is_local = change.from.starts_with('/') && change.to.starts_with('/');
    !is_local && place_of(&change.from) != place_of(&change.to)
}

/// Whether a change that is marked already, or the operator's own edit, brings this place.
fn is_named_in(changes: &[Change], place: &str) -> bool {
    changes.iter().any(|change| {
        let value = match change.class {
            Class::PreserveLocal => change.values().live,
            _ if change.hazards.contains(&Hazard::Dependency) => change.values().target,
            _ => None,
        };
        value.is_some_and(|value| value.to_json().contains(place))
    })
}
