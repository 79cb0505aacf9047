//! `uninstall`: forgets an agent, and removes as much of its directory as was asked for.

use std::path::Path;

use super::adopt::search_folders;
use super::edit::restore::{carry_to_new_folder, with_newest};
use super::outcome::{Action, Outcome};
use super::placement::{claim_links, withdraw_from_others};
use super::running::for_each_agent;
use crate::agent::LockedAgent;
use crate::bundle::has_entries;
use crate::catalog::{SelectedAgent, Session, fetch, installer, lookup};
use crate::document::DecodedText;
use crate::error::{Error, Result};
use crate::live::Commit;
use crate::merge::policy::Handling;
use crate::merge::{ContentLoader, TreeMerge};
use crate::plan::{Comparison, ComparisonState, Status, base};
use crate::runtime::Runtimes;
use crate::runtime::mirror::Mirror;
use crate::store::{Homes, Ledger, Operation, Placement, Record};
use crate::tree::{FileState, Listing, Side, Slug};
use crate::wording::{PROGRAM, counted};

/// How much of an agent an uninstall takes away.
#[derive(Clone, Copy, PartialEq)]
pub enum UninstallScope {
    /// Only its record.
    NoFiles,
    UneditedFiles,
    /// Its whole directory and its history, for good.
    Everything,
}

impl UninstallScope {
    fn operation(self) -> Operation {
        match self {
            UninstallScope::Everything => Operation::Purge,
            UninstallScope::NoFiles | UninstallScope::UneditedFiles => Operation::Uninstall,
        }
    }
}

/// Asks each agent's source whether its author has removed the bundle. With no answer, that is not known.
pub fn are_retired(session: &Session<'_>, agents: &[SelectedAgent]) -> Vec<Result<bool>> {
    for_each_agent(session, agents, |SelectedAgent { record, .. }| {
        let record = &base::complete(session, record)?;
        let target = fetch::target(session, &lookup::usual_request(session, record)?, record)?;
        let source = target.provenance;
        source
            .stale_because
            .map_or(Ok(source.retired_at.is_some()), Err)
    })
}

/// Uninstalls an agent. Removing everything also works on one that only has a history left.
pub fn uninstall(session: &Session<'_>, slug: &Slug, scope: UninstallScope) -> Result<Outcome> {
    let has_moved = scope != UninstallScope::NoFiles && follow_to_new_folder(session, slug)?;
    let agent = &mut LockedAgent::lock(session, slug)?;
    if agent.current().is_none() {
        return uninstall_again(agent, scope);
    }
    if scope != UninstallScope::NoFiles {
        claim_installers_links(agent)?;
        withdraw_from_others(agent, &Placement::default())?;
    }
    let record = &agent.record()?.clone();
    let runtimes = agent.runtimes()?;
    let holder = match scope {
        UninstallScope::NoFiles => None,
        _ => runtimes.holder()?,
    };
    let mut merge = TreeMerge::default();
    if scope == UninstallScope::UneditedFiles {
        // The tool has most likely written the newest release there, whose files are no edits.
        let newest = has_moved.then(|| with_newest(session, record)).flatten();
        let comparison = newest.map_or_else(|| Comparison::with_release(session, record), Ok)?;
        let ledger = &session.store.ledger;
        let unedited = comparison
            .live
            .files
            .filtered(|path, state| is_unedited(ledger, &comparison, path, state));
        merge = TreeMerge::between(&unedited, &Listing::EMPTY);
        // If these stayed and were then tidied away, a rollback would delete them on the site.
        if let Some(holder) = holder {
            let kept = Mirror::read(holder, record)?.kept_by_runtime();
            let removal = TreeMerge::between(&kept, &Listing::EMPTY);
            merge.writes.extend(removal.writes);
        }
    } else if scope == UninstallScope::Everything {
        purge_from_site(agent, record)?;
    }
    let mut summary = match scope {
        UninstallScope::Everything => purge_summary(&record.live(&session.store.homes)),
        _ => format!("removed {}", counted(merge.writes.len(), "file")),
    };
    match holder {
        Some(site) if site.is_site() && scope == UninstallScope::UneditedFiles => {
            summary += &format!(", and switched it off in {}", site.name);
        }
        Some(holder) => summary += &format!(", and took it out of {}", holder.name),
        None => {}
    }
    let commit = Commit::new(scope.operation(), summary, None).relinking(true);
    agent.apply(Commit {
        merge: &merge,
        ..commit
    })?;
    Ok(outcome(
        agent,
        Action::Uninstalled,
        record,
        scope == UninstallScope::UneditedFiles,
    ))
}

/// If its tool has updated the agent into another folder, that is the one to remove, and its edits go there first.
fn follow_to_new_folder(session: &Session<'_>, slug: &Slug) -> Result<bool> {
    if let Some(record) = session.store.records.get(slug)?
        && session.store.homes.project().is_none()
        && let Ok(Some(_)) = installer::in_new_folder(session, &record)
    {
        carry_to_new_folder(session, slug)?;
        return Ok(true);
    }
    Ok(false)
}

/// Makes the links that another installer has made to the agent its own, so that they go and come back with it.
fn claim_installers_links(agent: &mut LockedAgent<'_>) -> Result<()> {
    let record = agent.record()?;
    if record.placement.installer.is_none() {
        return Ok(());
    }
    let live = record.live(&agent.session.store.homes);
    claim_links(agent, &search_folders(agent.session)?.links_to(&live))
}

/// Finishes what is left of an agent that has no record: its active modules, and for a purge its history.
fn uninstall_again(agent: &mut LockedAgent<'_>, scope: UninstallScope) -> Result<Outcome> {
    let (store, slug) = (agent.session.store, &agent.slug.clone());
    if scope == UninstallScope::Everything
        && let Some(last) = last_record(agent.session, slug)?
    {
        check_no_longer_loaded(agent.session, &last)?;
        purge_from_site(agent, &last)?;
        // A directory of the operator's choice is theirs again, so only the usual one goes.
        let summary = purge_summary(&store.homes.agents().join(slug));
        agent.apply(Commit::new(Operation::Purge, summary, None).relinking(true))?;
        return Ok(outcome(agent, Action::Uninstalled, &last, true));
    }
    agent.settle();
    if let Some(error) = agent.effects.failure.take() {
        return Err(error);
    }
    if agent.effects.changed || agent.recovered == Some(scope.operation()) {
        return Ok(Outcome::of_recovery(agent, Action::Uninstalled));
    }
    let error = Error::not_found(format!("`{slug}` is not installed"));
    Err(error.with_hint(format!("`{PROGRAM} rollback {slug}` brings it back")))
}

fn last_record(session: &Session<'_>, slug: &Slug) -> Result<Option<Record>> {
    let mut history = session.store.ledger.history(slug)?.into_iter();
    Ok(history.find_map(|entry| entry.before))
}

/// The site on which a purge would delete an agent, and all that would go there.
pub fn purged_on_site(session: &Session<'_>, slug: &Slug) -> Result<Option<(String, Vec<String>)>> {
    let current = session.store.records.get(slug)?;
    let is_installed = current.is_some();
    let Some(record) = current.or(last_record(session, slug)?) else {
        return Ok(None);
    };
    let runtimes = Runtimes::of(session.store, &record.placement);
    let Ok(Some(holder)) = runtimes.holder() else {
        return Ok(None);
    };
    let inventory = holder.inventory(slug, &session.runner);
    let inventory = inventory.map_err(|error| error.leaving("nothing was changed"))?;
    let goes = !inventory.items.is_empty() && (is_installed || inventory.is_off);
    Ok(goes.then(|| (holder.name.to_string(), inventory.items)))
}

/// Deletes the agent on its site. A runtime that config.yaml no longer names is skipped, so the history can still go.
fn purge_from_site(agent: &mut LockedAgent<'_>, record: &Record) -> Result<()> {
    if let Ok(Some(holder)) = Runtimes::of(agent.session.store, &record.placement).holder() {
        let warnings = holder.purge(&record.slug, &agent.session.runner)?;
        agent.effects.warnings.extend(warnings);
    }
    Ok(())
}

/// A purge must not report an agent gone, and drop its history, while a runtime loads the files that were left.
fn check_no_longer_loaded(session: &Session<'_>, last: &Record) -> Result<()> {
    let (store, slug) = (session.store, &last.slug);
    let live = last.live(&store.homes);
    let is_anothers = session
        .placed()?
        .iter()
        .any(|(_, place)| Homes::overlap(place, &live));
    if is_anothers
        || !has_entries(&live)
        || !Runtimes::of(store, &last.placement).has_in_folder(&live)
    {
        return Ok(());
    }
    let message = format!(
        "`{slug}` is uninstalled, but its runtime still finds your files in {}; nothing was changed",
        live.display()
    );
    Err(Error::new(message).with_hint(format!(
        "to remove them too: {PROGRAM} rollback {slug}, then {PROGRAM} uninstall {slug} --purge"
    )))
}

fn purge_summary(live: &Path) -> String {
    let summary = match live.symlink_metadata() {
        Ok(_) if live.is_dir() => "removed its directory and history",
        Ok(_) => "removed its file and history",
        Err(_) => "removed its history",
    };
    summary.to_owned()
}

/// The outcome for an agent that is no longer installed. With `lists_files`, it names the files left in its directory.
pub(super) fn outcome(
    agent: &mut LockedAgent<'_>,
    action: Action,
    last: &Record,
    lists_files: bool,
) -> Outcome {
    let status = Status::recorded(agent.session, last, ComparisonState::Uninstalled);
    let mut left = Vec::new();
    let walk = walkdir::WalkDir::new(&status.path).sort_by_file_name();
    for entry in walk.into_iter().take_while(|_| lists_files).flatten() {
        if !entry.file_type().is_dir()
            && let Ok(path) = entry
                .path()
                .strip_prefix(last.identity().root_of(&status.path))
        {
            left.push(path.display().to_string());
        }
    }
    let mut outcome = Outcome::new(action, std::mem::take(&mut agent.effects), status);
    outcome.details.left = left;
    outcome
}

/// Whether a live file says just what the bundle shipped, whatever its line ends.
fn is_unedited(ledger: &Ledger, comparison: &Comparison, path: &str, live: FileState) -> bool {
    let is_ignored = comparison.options.policy.of_whole_file(path) == Handling::Ignore;
    let is_own_link = !live.is_link() && comparison.root.join(path).is_symlink();
    if is_ignored || is_own_link || comparison.is_open_for_writing(path) {
        return false;
    }
    let shipped = [
        comparison.installed().get(path),
        comparison.target.listing.get(path),
    ];
    if shipped
        .iter()
        .flatten()
        .any(|state| state.content() == live.content())
    {
        return true;
    }
    let Some(live_text) = text_of(ledger, comparison, Side::Live, path, live) else {
        return false;
    };
    let mut texts = shipped
        .into_iter()
        .flatten()
        .filter_map(|state| text_of(ledger, comparison, Side::Installed, path, state));
    texts.any(|text| text == live_text)
}

fn text_of(
    ledger: &Ledger,
    comparison: &Comparison,
    side: Side,
    path: &str,
    state: FileState,
) -> Option<String> {
    if state.is_link() || state.size > comparison.options.limits.parsed_bytes {
        return None;
    }
    let bytes = comparison.contents(ledger).load(side, path, &state).ok()?;
    Some(DecodedText::decode(&bytes)?.body.into_owned())
}
