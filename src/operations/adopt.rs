//! `adopt`: tracks a copy that was made by hand, and writes nothing to it.
//!
//! Live is never recorded as installed: every difference from the bundle would then look like
//! upstream's change, and the next upgrade would overwrite it.

use std::path::Path;

use super::adopt_mirror::{self, NewMirror};
use super::apply::apply;
use super::new_agent::{NewAgent, Placement};
use super::outcome::{Action, Effects, Outcome};
use super::running::Mode;
use super::{attach, locking, status};
use crate::bundle::{self, Snapshot};
use crate::error::{Error, Result};
use crate::merge::redact::mask_urls;
use crate::merge::{Options, TreeMerge};
use crate::plan::{
    Comparison, Context, Installed, Plan, Request, Status, conflicts, fetch, place, policy,
};
use crate::runtime;
use crate::runtime::mirror::Connection;
use crate::source::{Base, ResolvedSource};
use crate::store::{AdoptedFrom, Homes, Operation, Origin, Record};
use crate::tree::Listing;

/// The summary of an adoption that found no release to start from.
pub const NO_BASE: &str = "no base";

/// What to take as the release that the copy was made from.
#[derive(Clone, Copy)]
pub enum BaseChoice<'a> {
    Given(&'a Request),
    /// The closest commit in the source's history, if it has one.
    Search,
    None,
}

/// The release that the copy was made from.
struct Release {
    snapshot: Snapshot,
    version: Option<String>,
    /// Its commit or digest.
    revision: String,
    description: String,
    origin: Origin,
    /// How it was found, if by a search.
    commit: Option<Base>,
}

/// Starts tracking the copy of a bundle that is at the placement.
pub fn adopt(
    context: &Context<'_>,
    request: &Request,
    base: BaseChoice<'_>,
    placement: Placement<'_>,
) -> Result<Outcome> {
    let agent = NewAgent::fetch(context, request, placement)?;
    place::check(context, &agent.record, &agent.target)?;
    let (_lock, existing) = locking::lock(context, &agent.record.slug)?;
    if let Some(existing) = existing {
        return already_installed(context, &existing, &agent.record);
    }

    // A new mirror's content is stored before the commit that refers to it.
    let _content_in_use = context.store.ledger.use_content()?;
    let warnings = agent.target.provenance.warnings.clone();
    let (plan, commit) = match runtime::connection_of(context.store, &agent.record)? {
        Some(connection) => plan_for_runtime(context, &connection, agent, base)?,
        None => plan_for_directory(context, agent, base)?,
    };
    let mut applied = apply(context, &plan)?;
    applied.effects.warnings.extend(warnings);
    let record = applied.record.as_ref().unwrap_or(&plan.comparison.record);
    let status = status::afterwards(context, record);
    let mut outcome = Outcome::new(Action::Adopted, applied.effects, status);
    outcome.details.base = commit;
    Ok(outcome)
}

/// What adopting the directory at the placement would do.
pub(super) fn forecast(
    context: &Context<'_>,
    request: &Request,
    base: BaseChoice<'_>,
    placement: Placement<'_>,
) -> Result<Outcome> {
    let agent = NewAgent::fetch(context, request, placement)?;
    place::check(context, &agent.record, &agent.target)?;
    let (plan, commit) = plan_for_directory(context, agent, base)?;
    // An adoption writes nothing, so the drift is in the merge that the next upgrade would make.
    let upgrade = Plan {
        merge: plan.comparison.merge(&context.store.ledger)?,
        ..plan
    };
    let effects = Effects {
        summary: Some(upgrade.summary.clone()),
        ..Effects::default()
    };
    let mut outcome = Outcome::new(Action::Adopted, effects, Status::planned(context, &upgrade));
    outcome.details.base = commit;
    Ok(outcome)
}

/// The plan, and the commit that it takes as its base if a search found one.
fn plan_for_directory(
    context: &Context<'_>,
    agent: NewAgent,
    base: BaseChoice<'_>,
) -> Result<(Plan, Option<Base>)> {
    let copy = agent.record.live(&context.store.homes);
    if !bundle::has_entries(&copy) {
        let error = Error::not_found(format!(
            "{} is not a directory with files in it",
            copy.display()
        ));
        return Err(
            error.with_hint("--into names the copy to track; `agent install` makes a new one")
        );
    }
    let release = find_release(context, &agent, base, &copy)?;
    let commit = release.as_ref().and_then(|release| release.commit.clone());
    Ok((plan(context, agent, release, &copy)?, commit))
}

fn plan_for_runtime(
    context: &Context<'_>,
    connection: &Connection<'_>,
    agent: NewAgent,
    base: BaseChoice<'_>,
) -> Result<(Plan, Option<Base>)> {
    let pull = adopt_mirror::pull(context, connection, &agent.record)?;
    let release = find_release(context, &agent, base, pull.root())?;
    let commit = release.as_ref().and_then(|release| release.commit.clone());
    let snapshot = release.as_ref().map(|release| &release.snapshot);
    let mirror = NewMirror::of(context, connection, &agent, snapshot, &pull)?;
    let plan = plan(context, agent, release, mirror.copy.path())?;
    Ok((mirror.add_to(context, plan), commit))
}

fn already_installed(context: &Context<'_>, existing: &Record, wanted: &Record) -> Result<Outcome> {
    if context.recovered(&existing.slug) == Some(Operation::Adopt) {
        let status = status::afterwards(context, existing);
        return Ok(Outcome::new(Action::Adopted, Effects::default(), status));
    }
    let is_same_bundle = existing.identity.bundle_slug == wanted.identity.bundle_slug;
    let homes = &context.store.homes;
    let other = wanted.live(homes);
    let is_other_copy =
        other.exists() && Homes::resolved(&other) != Homes::resolved(&existing.live(homes));
    if is_same_bundle && !is_other_copy && !context.settings.runtimes.is_empty() {
        return attach::attach(context, existing, Mode::Apply);
    }
    let error = Error::new(format!("`{}` is already installed", existing.slug));
    Err(error.with_hint("--slug NAME tracks this copy under another name"))
}

fn find_release(
    context: &Context<'_>,
    agent: &NewAgent,
    base: BaseChoice<'_>,
    copy: &Path,
) -> Result<Option<Release>> {
    match base {
        BaseChoice::None => Ok(None),
        BaseChoice::Search => search_history(context, agent, copy),
        BaseChoice::Given(request) => {
            let fetched = fetch::bundle(context, request)?;
            Ok(Some(Release {
                revision: fetched.provenance.revision(fetched.snapshot.listing.id()),
                description: mask_urls(&fetched.provenance.source.to_string()),
                version: fetched.identity.and_then(|identity| identity.version),
                snapshot: fetched.snapshot,
                origin: fetched.provenance.origin,
                commit: None,
            }))
        }
    }
}

fn search_history(context: &Context<'_>, agent: &NewAgent, copy: &Path) -> Result<Option<Release>> {
    let store = context.store;
    let provenance = &agent.target.provenance;
    let resolved = match &provenance.origin.revision {
        Some(revision) => provenance.source.at(revision)?,
        None => context.sources.resolve(&provenance.source)?,
    };
    let Some(found) = context.sources.find_base(&resolved, copy)? else {
        return Ok(None);
    };
    let identity = bundle::Candidate::new(&found.path, &store.config.limits)
        .identify_as(agent.record.identity.kind);
    Ok(Some(Release {
        snapshot: context.sources.read_directory(&found.path)?,
        version: identity
            .ok()
            .flatten()
            .and_then(|identity| identity.version),
        description: format!(
            "{} of {}",
            &found.commit[..found.commit.len().min(12)],
            found.date
        ),
        revision: found.commit.clone(),
        origin: origin_of(&resolved, &found),
        commit: Some(found),
    }))
}

/// A directory has no revisions, so one in a checkout is only named.
fn origin_of(searched: &ResolvedSource, found: &Base) -> Origin {
    if searched.commit().is_none() {
        return Origin {
            address: searched.source.to_string(),
            ..Origin::default()
        };
    }
    let source = searched.source.with_inside(found.inside.clone());
    Origin {
        address: source.to_string(),
        revision: Some(found.commit.clone()),
        ..Origin::default()
    }
}

fn plan(
    context: &Context<'_>,
    agent: NewAgent,
    release: Option<Release>,
    copy: &Path,
) -> Result<Plan> {
    let NewAgent { mut record, target } = agent;
    let options = Options {
        baseless: release.is_none(),
        ..policy::options(context, &record, &target)?
    };
    let (installed, summary) = match release {
        Some(release) => {
            check_not_the_copy(&release, copy)?;
            record.installed = release.snapshot.listing.id();
            record.adopted_from = Some(AdoptedFrom {
                revision: Some(release.revision),
                version: release.version,
                origin: Some(release.origin),
            });
            (
                Installed::Directory(release.snapshot),
                format!("base {}", release.description),
            )
        }
        None => (Installed::stored(Listing::EMPTY), NO_BASE.to_owned()),
    };
    let comparison = Comparison::observe_at(
        context,
        &record,
        copy.to_owned(),
        installed,
        target,
        options,
    )?;
    if comparison.live.files.files().is_empty() {
        let error = Error::new(format!(
            "{} has none of the bundle's files",
            comparison.root.display()
        ));
        return Err(error.with_hint("check that --into names a copy of this bundle"));
    }

    let merge = comparison.merge(&context.store.ledger)?;
    let conflicts = conflicts::to_record(&record, &merge.changes);
    let kept = if comparison.options.baseless {
        agreed(merge)
    } else {
        TreeMerge::default()
    };
    let installed = comparison.installed().with(&kept.recorded);
    let after = Record {
        installed: installed.id(),
        conflicts,
        ..record
    };
    Ok(Plan {
        before: None,
        after: Some(after),
        installed: Some(installed),
        ..Plan::new(Operation::Adopt, summary, comparison, kept)
    })
}

fn check_not_the_copy(release: &Release, copy: &Path) -> Result<()> {
    if !Homes::overlap(&release.snapshot.root, copy) {
        return Ok(());
    }
    let message = "the base is the live copy itself, and the next upgrade would then overwrite every edit in it";
    Err(Error::new(message)
        .with_hint("give the release that the copy was made from, or leave out --base"))
}

/// With no base, all that live and target agree on is known to be installed. The rest is open, or
/// is left for the next upgrade to write.
fn agreed(mut merge: TreeMerge) -> TreeMerge {
    for (path, write) in &merge.writes {
        if write.before.is_none() {
            merge.recorded.remove(path);
        }
    }
    TreeMerge {
        recorded: merge.recorded,
        new_blobs: merge.new_blobs,
        ..TreeMerge::default()
    }
}
