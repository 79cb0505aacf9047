//! Plans an upgrade. `status` and `diff` show this plan, and `upgrade` applies it.

use super::comparison::{Comparison, InstalledFiles, require_live};
use super::explain::Explainer;
use super::gates::GateOptions;
use super::model::UpgradePlan;
use super::modules::{self, ModulePlan};
use super::note_review::{NoteReview, RestoreScope};
use super::{base, conflicts, loadable, place, retirement, risks, rollback_conflicts};
use crate::bundle;
use crate::catalog::{
    BundleRequest, Session, SourceChange, Target, fetch, installer, lookup, namesake,
};
use crate::error::Result;
use crate::merge::{Class, TreeMerge};
use crate::modules::ModuleFiles;
use crate::redact::mask_urls;
use crate::store::{Homes, Operation, Reconciled, Record};
use crate::wording::{PROGRAM, counted, shell_word};

/// Plans the upgrade of an agent to `request`, or else to the bundle that it follows.
pub fn plan(
    session: &Session<'_>,
    record: &Record,
    request: Option<&BundleRequest>,
    module_files: ModuleFiles,
    gates: GateOptions,
) -> Result<UpgradePlan> {
    let target_of = |record: &Record| fetch_target(session, record, request);
    let plan = plan_to(session, record, target_of, module_files, gates)?;
    if request.is_none() {
        retirement::note(session.store, &plan);
    }
    Ok(plan)
}

/// Like [`plan`], with the target that `target_of` gives for the agent's whole record.
pub fn plan_to(
    session: &Session<'_>,
    record: &Record,
    target_of: impl FnOnce(&Record) -> Result<Target>,
    module_files: ModuleFiles,
    gates: GateOptions,
) -> Result<UpgradePlan> {
    session.progress.working_on(&record.slug);
    let moved = installer::in_new_folder(session, record)?;
    let before_move = moved.as_ref().and(Some(record));
    let record = moved.as_ref().unwrap_or(record);
    let root = record.live(&session.store.homes);
    require_live(&session.store.homes, record)?;
    let record = &base::complete(session, record)?;
    let target = target_of(record)?;
    if target.provenance.origin.address != record.origin().address {
        place::check_apart_from_source(&root, &target)?;
    }
    let comparison = Comparison::with_target(session, record, target)?;
    check_complete(session, &comparison)?;
    let mut explainer = Explainer::new(session, comparison)?;
    explainer.examine_edits()?;
    let notes = explainer.review_notes(before_move, RestoreScope::TakenByInstaller)?;
    let (comparison, mut merge, mut explanation) = explainer.finish()?;
    risks::mark(session, &comparison, &mut merge.changes)?;
    let conflicts = conflicts::to_record(record, &merge.changes);
    let standing = rollback_conflicts::standing(session, record, &comparison.options)?;
    let rollback_conflicts = rollback_conflicts::carry_into(&mut merge.changes, standing);
    let modules = modules::plan(session, &comparison, &merge, module_files)?;
    let concerns = risks::new_sources(session, &comparison, &merge.changes, &modules);
    let load_fault = loadable::new_fault(session, &comparison, &merge)?;

    let summary = summary(&comparison, &merge, &modules, &notes);
    let target = &comparison.target;
    let (mut after, _) = comparison.record_after(&merge);
    after.local.rollback_conflicts = rollback_conflicts;
    after.local.has_unverified_modules &= session.settings.no_modules || modules.is_unchecked;
    if target.provenance.stale_because.is_none() {
        after.local.retired_at = target.provenance.retired_at.clone();
    }
    after.reconciled = Reconciled {
        identity: target.identity.clone(),
        origin: target.provenance.origin.clone(),
        release: target.id,
        adopted_from: None,
        conflicts,
        modules: modules.modules.clone(),
        includes: modules.includes.clone(),
        ..after.reconciled
    };
    explanation.note(session, &comparison, &merge, &mut after);
    Ok(UpgradePlan {
        explanation,
        operation: Operation::Upgrade,
        summary,
        comparison,
        merge,
        notes,
        modules,
        concerns,
        load_fault,
        after,
        gates,
    })
}

fn fetch_target(
    session: &Session<'_>,
    record: &Record,
    request: Option<&BundleRequest>,
) -> Result<Target> {
    let mut target = match request {
        Some(request) => fetch::target(session, request, record)?,
        None => usual_target(session, record)?,
    };
    let about_source = match request {
        Some(_) => registry_leads_elsewhere(session, record, &target),
        None => registration_is_gone(session, record, &target),
    };
    let about_name = renamed(record, &target);
    target
        .provenance
        .warnings
        .extend(about_name.into_iter().chain(about_source));
    Ok(target)
}

/// The bundle that an agent follows. If the registry has only a namesake, it keeps its own source.
pub fn usual_target(session: &Session<'_>, record: &Record) -> Result<Target> {
    let usual = lookup::usual_request(session, record)?;
    if !namesake::is_namesake(session, record, &usual)? {
        return fetch::target(session, &usual, record);
    }
    let passed_over = format!(
        "the registered {} is another bundle of the same name",
        usual.origin.address
    );
    let own = BundleRequest::of(record.origin().clone());
    let mut target =
        fetch::target(session, &own, record).map_err(|error| error.leaving(&passed_over))?;
    target.provenance.warnings.push(format!(
        "{passed_over}, so the agent keeps its source {}; to switch: {PROGRAM} upgrade {} --slug {}",
        own.origin.address,
        shell_word(&usual.origin.address),
        record.slug
    ));
    Ok(target)
}

/// A release whose manifest names files that it has lost is not taken for one that removed them.
fn check_complete(session: &Session<'_>, comparison: &Comparison) -> Result<()> {
    let target = &comparison.target;
    bundle::check_new_paths(comparison.installed(), &target.listing)?;
    let (Some(root), InstalledFiles::Stored(installed, _)) = (&target.root, &comparison.installed)
    else {
        return Ok(());
    };
    let limits = &session.store.config.limits;
    bundle::check_complete(&target.identity, root, installed, &target.listing, limits)
        .map_err(|error| fetch::half_deployed(&target.provenance.source, error))
}

fn summary(
    comparison: &Comparison,
    merge: &TreeMerge,
    modules: &ModulePlan,
    notes: &NoteReview,
) -> String {
    let mut parts = Vec::new();
    if let Some(old) = comparison.record.version()
        && let Some(new) = &comparison.target.identity.version
        && old != new
    {
        parts.push(format!("{old} -> {new}"));
    }
    parts.push(format!("{} applied", count(merge, Class::CleanApply)));
    if let restored @ 1.. = notes.restored.len() {
        parts.push(format!("{restored} restored"));
    }
    if let conflicts @ 1.. = count(merge, Class::Conflict) {
        parts.push(counted(conflicts, "conflict"));
    }
    if let behind @ 1.. = modules.reports.behind() {
        parts.push(counted(behind, "module"));
    }
    let new = &comparison.target.provenance.origin;
    if let Some(change) = SourceChange::between(comparison.record.origin(), new) {
        parts.push(mask_urls(&format!(
            "source {} -> {}",
            change.from, change.to
        )));
    }
    parts.join(", ")
}

fn count(merge: &TreeMerge, class: Class) -> usize {
    merge
        .changes
        .iter()
        .filter(|change| change.class == class)
        .count()
}

fn renamed(record: &Record, target: &Target) -> Option<String> {
    let old = &record.identity().bundle_slug;
    let new = &target.identity.bundle_slug;
    if old == new {
        return None;
    }
    let source = &target.provenance.source;
    Some(format!(
        "the bundle at {source} is now called `{new}`; it was `{old}`"
    ))
}

/// A warning if the next upgrade would not follow the directory that was named for this one.
fn registry_leads_elsewhere(
    session: &Session<'_>,
    record: &Record,
    target: &Target,
) -> Option<String> {
    let mut upgraded = record.clone();
    upgraded.reconciled.origin = target.provenance.origin.clone();
    upgraded.reconciled.identity = target.identity.clone();
    let usual = lookup::usual_request(session, &upgraded).ok()?;
    let next = &usual.origin;
    if Homes::resolved(next.path()?) == Homes::resolved(upgraded.origin().path()?) {
        return None;
    }
    if namesake::is_namesake_of(session, &upgraded, target, &usual).ok()? {
        return None;
    }
    Some(format!(
        "the registry leads to {}, which the next upgrade will follow",
        next.address
    ))
}

/// A warning if a drop-in file registers this bundle at a directory that is gone.
fn registration_is_gone(session: &Session<'_>, record: &Record, target: &Target) -> Option<String> {
    record.origin().path()?;
    let entry = session
        .registry()
        .ok()?
        .skipped(&record.identity().bundle_slug)?;
    Some(format!(
        "{} registers {}, which does not exist; going on with {}",
        entry.registered_by, entry.location, target.provenance.source
    ))
}
