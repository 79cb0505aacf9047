//! `status`: plans each agent's upgrade without a lock, and says how the agent stands.

use crate::agent::{override_notes, with_live_current};
use crate::catalog::{BundleRequest, SelectedAgent, Session};
use crate::error::{ErrorKind, Result};
use crate::merge::Change;
use crate::modules::ModuleFiles;
use crate::operations::outcome::{AgentFailure, AgentLabel, Attempt};
use crate::operations::running::{for_each_agent, retrying};
use crate::plan::gates::GateOptions;
use crate::plan::{self, ComparisonState, Drift, Status, UpgradePlan};
use crate::store::Record;
use crate::wording::PROGRAM;

/// How each agent stands to its bundle.
pub fn status(session: &Session<'_>, agents: &[SelectedAgent]) -> Vec<Attempt<Status>> {
    for_each_agent(session, agents, |agent| {
        match preview(session, agent, GateOptions::default(), |_| Ok(())) {
            Ok((status, ())) => Ok(status),
            Err(failure) => match failure.subject {
                // That it is missing is the answer, not a failure to find one.
                AgentLabel::Agent(status) if status.drift() == Drift::Missing => Ok(*status),
                _ => Err(failure),
            },
        }
    })
}

/// The agents whose install was cut short, and which so have no record yet.
pub fn interrupted_installs(session: &Session<'_>) -> Result<Vec<Status>> {
    let mut interrupted = Vec::new();
    for journal in session.store.ledger.journals()? {
        if let (None, Some(record)) = (&journal.entry.before, &journal.after)
            && session.store.records.get(&record.slug)?.is_none()
        {
            let status = with_interruption(
                session,
                Status::recorded(session, record, ComparisonState::RecordOnly),
            )?;
            if status.is_interrupted {
                interrupted.push(status);
            }
        }
    }
    Ok(interrupted)
}

/// How an agent stands after an operation that succeeded, given how its last pull went.
pub fn afterwards(session: &Session<'_>, record: &Record, pulled: Result<()>) -> Status {
    let planned =
        pulled.and_then(|()| plan(session, record, None, GateOptions::default(), |_| Ok(())));
    let status = planned.map(|(status, ())| Status {
        warnings: status.runtimes.unloaded.clone(),
        ..status
    });
    with_drift_noted(session, or_warning(session, record, status))
}

/// Turns a failure to plan into a warning, for work that does not need the agent's bundle.
pub(super) fn or_warning(session: &Session<'_>, record: &Record, status: Result<Status>) -> Status {
    status.unwrap_or_else(|error| Status {
        warnings: vec![error.to_string()],
        ..Status::unplanned(session, record, &error)
    })
}

/// Pulls an agent if a runtime holds it, and returns how it stands with whatever `examine` finds in its plan.
pub(super) fn preview<T>(
    session: &Session<'_>,
    agent: &SelectedAgent,
    gates: GateOptions,
    examine: impl Fn(&UpgradePlan) -> Result<T>,
) -> Attempt<(Status, T)> {
    let request = agent.request.as_ref();
    // Against another bundle than its usual one, an agent's drift is only a what-if.
    let noted = |status| match request {
        None => with_drift_noted(session, status),
        Some(_) => status,
    };
    let record = with_live_current(session, agent.record.clone());
    match record.and_then(|record| plan(session, &record, request, gates, examine)) {
        Ok((status, found)) => Ok((noted(status), found)),
        Err(error) => {
            let status = Status::unplanned(session, &agent.record, &error);
            Err(AgentFailure::new(noted(status), error))
        }
    }
}

/// Like [`preview`], for an agent whose live directory is up to date.
pub fn plan<T>(
    session: &Session<'_>,
    record: &Record,
    request: Option<&BundleRequest>,
    gates: GateOptions,
    examine: impl Fn(&UpgradePlan) -> Result<T>,
) -> Result<(Status, T)> {
    let attempt = || {
        // An upgrade in another process may have finished since the record was read.
        let stored = session.store.records.get(&record.slug)?;
        let current = stored.as_ref().unwrap_or(record);
        let plan = plan::upgrade::plan(session, current, request, ModuleFiles::Skip, gates)?;
        let mut status =
            with_interruption(session, as_live_has_it(Status::planned(session, &plan)))?;
        if request.is_none() && !status.is_interrupted {
            let unnoted =
                override_notes::after_looking(session, &plan.comparison, &plan.notes, &plan.merge);
            status.warnings.extend(unnoted);
        }
        Ok((status, examine(&plan)?))
    };
    match retrying(attempt) {
        // With no lock held, another process may have trimmed the history and dropped a release that this one was reading.
        Err(error) if error.kind == ErrorKind::Damaged => retrying(attempt),
        result => result,
    }
}

/// Nothing has been written yet, so list items are counted as live has them now.
fn as_live_has_it(mut status: Status) -> Status {
    if let ComparisonState::Compared(findings) = &mut status.comparison {
        findings
            .changes
            .iter_mut()
            .for_each(Change::address_before_merge);
    }
    status
}

/// Notes in the ledger when drift began or ended. Only a check of everything can tell that it has ended.
pub fn with_drift_noted(session: &Session<'_>, status: Status) -> Status {
    let record = &status.record;
    let drift = status.drift();
    let has_modules = record.modules_and_includes().next().is_some();
    let is_partial = drift == Drift::Unknown || (session.settings.no_modules && has_modules);
    if is_partial && !drift.needs_attention() {
        return status;
    }
    let ledger = &session.store.ledger;
    let drift_since = if drift.needs_attention() {
        ledger.note_drift(&record.slug)
    } else {
        ledger.note_no_drift(&record.slug);
        None
    };
    Status {
        drift_since,
        ..status
    }
}

fn with_interruption(session: &Session<'_>, mut status: Status) -> Result<Status> {
    let ledger = &session.store.ledger;
    let slug = &status.record.slug;
    let Some(journal) = ledger.journal(slug)? else {
        return Ok(status);
    };
    let operation = journal.entry.operation;
    if ledger.is_locked(slug) {
        status.warnings.push(format!(
            "another process is in the middle of its {operation}"
        ));
        return Ok(status);
    }
    // The process that held the lock may have finished between the two looks.
    if ledger.journal(slug)?.is_some() {
        let remedy = if journal.is_committed {
            "finishes"
        } else {
            "cleans up after"
        };
        status.warnings.push(format!(
            "its last {operation} was interrupted; `{PROGRAM} upgrade` {remedy} it"
        ));
        status.is_interrupted = true;
    }
    Ok(status)
}
