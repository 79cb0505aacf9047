//! Adopts one copy, however it was found.
//!
//! Live is never recorded as installed: every difference from the bundle would then look like
//! upstream's change, and the next upgrade would overwrite it.

use std::path::Path;

use super::base::{self, BaseChoice, BaseRelease};
use super::finders::search_folders;
use super::mirror::NewMirror;
use crate::agent::{Effects, LockedAgent};
use crate::bundle;
use crate::catalog::registry::installers::{self, RecordedBase};
use crate::catalog::{BundleRequest, Session, moves, namesake};
use crate::error::{Error, ErrorKind, Result};
use crate::merge::{MergeOptions, TreeMerge};
use crate::operations::new_agent::{NewAgent, PlacementRequest};
use crate::operations::outcome::{Action, Outcome};
use crate::operations::placement;
use crate::operations::running::RunMode;
use crate::plan::{Comparison, InstalledFiles, Status, UpgradePlan, conflicts, place, policy};
use crate::runtime::Runtimes;
use crate::runtime::mirror::PullResult;
use crate::store::{AdoptedFrom, Homes, Installer, Operation, Record};
use crate::tree::Listing;
use crate::wording::PROGRAM;

/// The summary of an adoption that found no release to start from.
pub const NO_BASE: &str = "no base";

/// A copy of a bundle that is to become an agent: in a directory, or in the runtime that holds it.
pub struct FoundCopy<'a> {
    pub request: &'a BundleRequest,
    pub base: &'a BaseChoice,
    pub placement: PlacementRequest<'a>,
    pub evidence: CopyEvidence,
    /// The installer whose record led to it.
    pub installer: Option<Installer>,
}

/// Why a copy is thought to come from its bundle.
#[derive(Clone, Copy, PartialEq)]
pub enum CopyEvidence {
    /// The operator says so, or a record that names this very folder.
    Stated,
    /// Only its name says so. The operator's own work may have that name too, and an upgrade would
    /// write a stranger's files into it, so its content must agree.
    NameOnly,
}

/// Starts tracking a copy. Returns `None` if one that was found by its name is not there, or is no copy.
pub fn adopt(
    session: &Session<'_>,
    copy: &FoundCopy<'_>,
    mode: RunMode,
) -> Result<Option<Outcome>> {
    let (request, mut new) = match NewAgent::fetch(session, copy.request, copy.placement) {
        Err(gone) if gone.kind == ErrorKind::NotFound => {
            as_last_released(session, copy).ok_or(gone)?
        }
        new => (copy.request.clone(), new?),
    };
    place::check(session, &new.record, &new.target)?;
    let mut agent = match mode {
        RunMode::Apply => Some(LockedAgent::lock(session, &new.record.slug)?),
        RunMode::DryRun => None,
    };
    if let Some(agent) = &mut agent
        && agent.current().is_some()
    {
        return already_installed(agent, &new.record, copy).map(Some);
    }

    let live = new.record.live(&session.store.homes);
    let runtimes = Runtimes::of(session.store, &new.record.placement);
    let holder = runtimes.holder()?;
    let pull = holder
        .map(|it| PullResult::run(it, &new.record.slug, &session.runner))
        .transpose()?;
    let is_there = pull.as_ref().map_or(
        new.record.has_live(&session.store.homes) && bundle::has_entries(&live),
        |it| !it.is_empty(),
    );
    if !is_there && copy.evidence == CopyEvidence::NameOnly {
        return Ok(None);
    }
    check_present(
        &new.record,
        &live,
        holder.map(|it| it.name.as_str()),
        is_there,
    )?;
    new.record.placement.installer = match copy.installer {
        None if copy.evidence == CopyEvidence::Stated => installers::maker_of(
            &live,
            &search_folders(session)?,
            &session.store.config.limits,
        ),
        known => known,
    };
    let recorded = match (holder, &new.target.root, copy.base) {
        (Some(holder), Some(root), BaseChoice::Search) => {
            holder.recorded_release(&new.record, (root, &new.target.listing), &session.runner)?
        }
        _ => None,
    };
    let release = base::find(
        session,
        &new,
        &request,
        copy.base,
        recorded.as_ref().map(|folder| folder.path()),
        pull.as_ref().map_or(&live, PullResult::root),
    )?;
    let snapshot = release.as_ref().map(|release| &release.snapshot);
    if copy.evidence == CopyEvidence::NameOnly
        && pull.is_none()
        && !namesake::is_copy(session, &new.record, &new.target, snapshot)?
    {
        return Ok(None);
    }
    // An archive that was built for a release lacks the sources, and no upgrade from them would build it again.
    if let BaseChoice::Recorded(_, RecordedBase::ReleaseTag(_)) = copy.base
        && snapshot.is_none_or(|it| it.listing.paths().any(|path| !live.join(path).exists()))
    {
        return Ok(None);
    }
    let mirror = holder
        .zip(pull.as_ref())
        .map(|(holder, pull)| NewMirror::of(holder, &new, snapshot, pull))
        .transpose()?;
    let searched = release.as_ref().and_then(|release| release.commit.clone());
    let warnings = new.target.provenance.warnings.clone();
    let plan = plan(
        session,
        new,
        release,
        mirror.as_ref().map_or(&live, |it| it.copy.path()),
    )?;

    let mut outcome = match &mut agent {
        Some(agent) => {
            agent.effects.warnings.extend(warnings);
            commit(agent, plan, mirror)?
        }
        None => {
            let effects = Effects {
                summary: Some(plan.summary.clone()),
                ..Effects::default()
            };
            Outcome::new(Action::Adopted, effects, Status::planned(session, &plan))
        }
    };
    outcome.details.base = searched;
    Ok(Some(outcome))
}

/// For a copy whose bundle has left its source: fetches the bundle from a commit that still had it.
fn as_last_released(
    session: &Session<'_>,
    copy: &FoundCopy<'_>,
) -> Option<(BundleRequest, NewAgent)> {
    let request = match copy.base {
        BaseChoice::Recorded(_, RecordedBase::Commit(id))
            if copy.request.origin.entry.is_some() =>
        {
            BundleRequest {
                last_release: Some(id.clone()),
                ..copy.request.clone()
            }
        }
        _ => moves::last_release(session, copy.request)?,
    };
    let new = NewAgent::fetch(session, &request, copy.placement).ok()?;
    Some((request, new))
}

/// Fails unless there is exactly one copy to adopt. `holder` names the runtime that holds the agent, if one does.
fn check_present(record: &Record, live: &Path, holder: Option<&str>, is_there: bool) -> Result<()> {
    let (slug, shown) = (&record.slug, live.display());
    Err(match holder {
        Some(name) if record.placement.directory.is_some() && bundle::has_entries(live) => {
            Error::new(format!(
                "{name} holds the live agent, and {shown} is not empty; nothing was changed"
            ))
            .with_hint(format!("leave out --into to adopt what {name} has"))
        }
        _ if is_there => return Ok(()),
        Some(name) => Error::not_found(format!("{name} has no agent `{slug}`")).with_hint(format!(
            "--slug NAME names it; `{PROGRAM} install --for {name}` makes a new one"
        )),
        None => Error::not_found(match record.identity().file {
            Some(_) => format!("{shown} is not a file"),
            None => format!("{shown} is not a directory with files in it"),
        })
        .with_hint(format!(
            "--into names the copy to track; `{PROGRAM} install` makes a new one"
        )),
    })
}

fn already_installed(
    agent: &mut LockedAgent<'_>,
    wanted: &Record,
    copy: &FoundCopy<'_>,
) -> Result<Outcome> {
    if agent.recovered == Some(Operation::Adopt) {
        agent.settle();
        return Ok(Outcome::of(agent, Action::Adopted));
    }
    let (existing, homes) = (agent.record()?, &agent.session.store.homes);
    let is_same_bundle = existing.identity().bundle_slug == wanted.identity().bundle_slug;
    let other = wanted.live(homes);
    let is_other_copy =
        other.exists() && Homes::resolved(&other) != Homes::resolved(&existing.live(homes));
    if is_same_bundle && !is_other_copy && !copy.placement.runtimes.names.is_empty() {
        return placement::attach(agent, copy.placement.runtimes);
    }
    let error = Error::new(format!("`{}` is already installed", agent.slug));
    Err(error.with_hint("--slug NAME tracks this copy under another name"))
}

/// The plan's merge is the one that the next upgrade will make, which shows the copy's drift.
fn plan(
    session: &Session<'_>,
    new: NewAgent,
    release: Option<BaseRelease>,
    copy: &Path,
) -> Result<UpgradePlan> {
    let NewAgent { mut record, target } = new;
    let options = MergeOptions {
        baseless: release.is_none(),
        ..policy::options(session, &record, &target)?
    };
    let (installed, summary) = match release {
        Some(release) => {
            record.reconciled.adopted_from = Some(AdoptedFrom {
                revision: Some(release.revision),
                version: release.version,
                origin: release.origin,
                release: Some(release.snapshot.listing.id()),
            });
            let summary = format!("base {}", release.description);
            (
                InstalledFiles::Directory(release.snapshot, release.copied),
                summary,
            )
        }
        None => (InstalledFiles::stored(Listing::EMPTY), NO_BASE.to_owned()),
    };
    let mut comparison = Comparison::observe_at(
        session,
        &record,
        record.identity().root_of(copy).to_owned(),
        installed,
        target,
        options,
    )?;
    if comparison.live.files.files().is_empty() {
        let error = Error::new(format!("{} has none of the bundle's files", copy.display()));
        return Err(error.with_hint("check that --into names a copy of this bundle"));
    }
    comparison.record.reconciled.installed = comparison.installed().id();
    let merge = comparison.merge(&session.store.ledger)?;
    Ok(UpgradePlan::new(
        Operation::Adopt,
        summary,
        comparison,
        merge,
    ))
}

/// Records the base and the conflicts. Only a mirror is written, which is our own.
fn commit(
    agent: &mut LockedAgent<'_>,
    plan: UpgradePlan,
    mirror: Option<NewMirror<'_>>,
) -> Result<Outcome> {
    let UpgradePlan {
        mut comparison,
        merge,
        summary,
        ..
    } = plan;
    let ledger = &agent.session.store.ledger;
    comparison.record.reconciled.conflicts =
        conflicts::to_record(&comparison.record, &merge.changes);
    let mut kept = match comparison.options.baseless {
        true => agreed(merge),
        false => TreeMerge::default(),
    };
    if let InstalledFiles::Directory(_, copied) = &comparison.installed {
        kept.new_blobs.clone_from(&copied.blobs);
    }
    // A mirror's content is stored before the commit that refers to it.
    let _content_in_use = ledger.use_content()?;
    if let Some(mirror) = &mirror {
        comparison.record.local.sync = Some(mirror.store(&mut kept)?);
    }
    let mut commit = comparison.commit(Operation::Adopt, &summary, &kept);
    commit.listings.push(comparison.installed().clone());
    agent.apply(commit)?;
    Ok(Outcome::of(agent, Action::Adopted))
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
