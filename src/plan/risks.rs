//! The risks of an upgrade or an install. The rules are in `risk/`; this gives them a comparison's files.

use std::collections::HashMap;
use std::sync::Mutex;

use super::comparison::Comparison;
use super::modules::ModulePlan;
use crate::bundle::BundleKind;
use crate::catalog::{Session, SourceChange, Target};
use crate::error::Result;
use crate::merge::{Change, Class, ContentLoader, Hazard};
use crate::process::locked;
use crate::risk::{self, Concern, ReleasePair, place_of};
use crate::store::{Ledger, ModuleLocation, ModuleRecord};
use crate::tree::{Digest, FileState, Listing, Side};

type ContentByDigest = HashMap<Digest, Vec<u8>>;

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
        // Either side counts, or a release could escape the allowlist by changing its kind.
        allowlist_only: has_allowlist(comparison.record.identity().kind, comparison.installed())
            || has_allowlist(comparison.target.identity.kind, &comparison.target.listing),
    };
    risk::mark(changes, releases)
}

/// The risky files of a bundle that is not installed, and the content that was read for that, as far as `room` goes.
pub fn of_bundle(
    session: &Session<'_>,
    target: &Target,
    room: u64,
) -> Result<(Vec<Concern>, ContentByDigest)> {
    let contents = TargetAlone {
        target,
        ledger: &session.store.ledger,
        kept: Mutex::new((HashMap::new(), room)),
    };
    let concerns = risk::of_bundle(ReleasePair {
        installed: &Listing::EMPTY,
        target: &target.listing,
        contents: &contents,
        limits: session.store.config.limits,
        allowlist_only: has_allowlist(target.identity.kind, &target.listing),
    })?;
    Ok((concerns, std::mem::take(&mut locked(&contents.kept).0)))
}

/// Whether a tool could load this release as a skill, a plugin or a part of one, so that only harmless changes go unmarked.
///
/// A tool goes by its own manifest, even beside that of another kind. A plain bundle may be a folder of skills.
fn has_allowlist(kind: BundleKind, listing: &Listing) -> bool {
    let kinds = [BundleKind::Skill, BundleKind::Plugin];
    let mut manifests = kinds.iter().flat_map(|kind| kind.traits().manifests);
    kinds.contains(&kind)
        || kind.is_one_file()
        || manifests.any(|manifest| match kind {
            BundleKind::Plain => listing.paths().any(|path| path.ends_with(manifest)),
            _ => listing.get(manifest).is_some(),
        })
}

struct TargetAlone<'a> {
    target: &'a Target,
    ledger: &'a Ledger,
    /// What has been read, and the bytes that are left for more.
    kept: Mutex<(ContentByDigest, u64)>,
}

impl ContentLoader for TargetAlone<'_> {
    fn load(&self, _: Side, path: &str, state: &FileState) -> Result<Vec<u8>> {
        let bytes = self.target.load(path, state, self.ledger)?;
        let (kept, room) = &mut *locked(&self.kept);
        if let Some(rest) = room.checked_sub(state.size) {
            *room = rest;
            kept.insert(state.digest, bytes.clone());
        }
        Ok(bytes)
    }
}

/// The risks that no change shows: a new source of the bundle, and the modules and includes that come or move.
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
    for (noun, recorded, planned) in [
        ("module", &record.reconciled.modules, &modules.modules),
        ("include", &record.reconciled.includes, &modules.includes),
    ] {
        for module in planned {
            let old = recorded.iter().find(|old| old.id == module.id);
            let is_remote = matches!(module.location, ModuleLocation::Cache { .. });
            if !is_remote || old.is_some_and(|old| old.location == module.location) {
                continue;
            }
            // The operator who chose a source has not chosen its later commits.
            let has_moved = old.is_some_and(|old| old.source == module.source);
            let configured = session.store.config.module_source(&record.slug, &module.id);
            if has_moved || (configured.is_none() && !is_named_in(changes, module)) {
                let hazard = match known.contains(&place_of(&module.source)) {
                    true => Hazard::Module,
                    false => Hazard::Dependency,
                };
                concerns.push(Concern::new(format!("{noun} {}", module.id), hazard));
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

/// Whether the operator's own edit brings this module, or a change that is marked and will be written.
fn is_named_in(changes: &[Change], module: &ModuleRecord) -> bool {
    let is_about_source = |hazard: &Hazard| matches!(hazard, Hazard::Dependency | Hazard::Module);
    changes.iter().any(|change| {
        let (value, name) = match change.class {
            Class::CleanApply if change.hazards.iter().any(is_about_source) => {
                (change.values().target, place_of(&module.source))
            }
            Class::CleanApply => return false,
            // An edit vouches for one ref, and not for the whole repository.
            _ => (
                change.values().live,
                module.source.trim_start_matches("git+"),
            ),
        };
        value.is_some_and(|value| value.to_json().contains(name))
    })
}
