//! `log`: the commits of an agent's source that an upgrade would bring.

use crate::bundle::write_copy;
use crate::catalog::{SelectedAgent, Session, Target, fetch, lookup};
use crate::error::{Error, IoContext, Result};
use crate::operations::outcome::{AgentFailure, Attempt};
use crate::operations::running::for_each_agent;
use crate::plan::{ComparisonState, Status, base};
use crate::platform;
use crate::source::{Source, SourceCommit};
use crate::store::Record;
use crate::wording::PROGRAM;

/// The commits between one agent's installed release and its target.
pub struct SourceLog {
    pub status: Status,
    /// Newest first.
    pub commits: Vec<SourceCommit>,
    /// Its author has removed the bundle, so the commits end with that.
    pub is_retired: bool,
}

pub fn log(session: &Session<'_>, agents: &[SelectedAgent]) -> Vec<Attempt<SourceLog>> {
    for_each_agent(session, agents, |agent| {
        of_agent(session, agent).map_err(|error| AgentFailure::of(session, &agent.record, error))
    })
}

fn of_agent(session: &Session<'_>, agent: &SelectedAgent) -> Result<SourceLog> {
    let record = &base::complete(session, &agent.record)?;
    let request = match &agent.request {
        Some(request) => request.clone(),
        None => lookup::usual_request(session, record)?,
    };
    let target = fetch::target(session, &request, record)?;
    if let Some(outage) = target.provenance.stale_because {
        return Err(outage);
    }
    let commits = match &target.provenance.retired_at {
        // The retirement is the answer, also where it is not in this history, as that of a marketplace's entry.
        Some(revision) => commits_up_to(session, record, &installed_source(record)?, revision)
            .inspect_err(|error| tracing::debug!("no commits up to the removal: {error}"))
            .unwrap_or_default()
            .unwrap_or_default(),
        None => new_commits(session, record, &target)?,
    };
    Ok(SourceLog {
        status: Status::recorded(session, &agent.record, ComparisonState::RecordOnly),
        commits,
        is_retired: target.provenance.retired_at.is_some(),
    })
}

fn commits_up_to(
    session: &Session<'_>,
    record: &Record,
    source: &Source,
    revision: &str,
) -> Result<Option<Vec<SourceCommit>>> {
    match source.local_path() {
        _ if revision == record.revision() => Ok(Some(Vec::new())),
        Some(folder) => in_checkout(session, record, &folder),
        None => {
            let (old, new) = (installed_source(record)?, source.at(revision)?);
            let old = old.at(&record.revision()).ok();
            old.map_or(Ok(None), |old| session.sources.commits_between(&old, &new))
        }
    }
}

fn new_commits(
    session: &Session<'_>,
    record: &Record,
    target: &Target,
) -> Result<Vec<SourceCommit>> {
    let (source, revision) = (
        &target.provenance.source,
        target.provenance.revision(target.id),
    );
    let commits = commits_up_to(session, record, source, &revision)?;
    if commits.as_ref().is_some_and(Vec::is_empty) && target.id != record.reconciled.release {
        let slug = &record.slug;
        session.warn(format!(
            "{slug}: it has changed all the same, as by its marketplace's entry or by work that is not committed; `{PROGRAM} diff {slug}` shows how"
        ));
    }
    commits.ok_or_else(|| {
        Error::not_found(format!(
            "{source} has no git history with the installed release"
        ))
        .with_hint(format!(
            "`{PROGRAM} diff {}` shows what has changed",
            record.slug
        ))
    })
}

/// Where the installed release was, which is not where the target is if the bundle has moved.
pub(super) fn installed_source(record: &Record) -> Result<Source> {
    let base = record.reconciled.adopted_from.as_ref();
    let origin = base.and_then(|it| it.origin.as_ref());
    let origin = origin.unwrap_or(record.origin());
    Source::parse(origin.location().unwrap_or(&origin.address))
}

/// A folder's release is recorded by its files, so the commit is found from those.
fn in_checkout(
    session: &Session<'_>,
    record: &Record,
    folder: &std::path::Path,
) -> Result<Option<Vec<SourceCommit>>> {
    let (ledger, parent) = (&session.store.ledger, std::env::temp_dir());
    let copy = platform::private_temporary_folder(&parent).at("write in", &parent)?;
    for (path, state) in ledger.listing(record.reconciled.release)?.files() {
        write_copy(
            &copy.path().join(path),
            state.kind,
            &ledger.content(state.digest)?,
        )?;
    }
    let installed = record
        .identity()
        .file
        .as_ref()
        .map_or(copy.path().to_owned(), |name| copy.path().join(name));
    session.sources.commits_in_checkout(folder, &installed)
}
