//! `status`: plans each agent's upgrade without a lock, and says how the agent stands.

use super::outcome::{Attempt, Failure, Subject};
use super::running::{for_each_agent, retrying};
use crate::agent::override_notes::OverrideNotes;
use crate::agent::with_live_current;
use crate::error::Result;
use crate::merge::Change;
use crate::plan::gates::GateOptions;
use crate::plan::modules::ModuleFiles;
use crate::plan::{self, Context, Drift, Knowledge, Plan, Request, Selected, Status};
use crate::store::Record;

/// How each agent stands to its bundle.
pub fn status(context: &Context<'_>, agents: &[Selected]) -> Vec<Attempt<Status>> {
    for_each_agent(context, agents, |agent| {
        match preview(context, agent, GateOptions::default(), |_| Ok(())) {
            Ok((status, ())) => Ok(status),
            Err(failure) => match failure.subject {
                // That it is missing is the answer, not a failure to find one.
                Subject::Agent(status) if status.drift() == Drift::Missing => Ok(*status),
                _ => Err(failure),
            },
        }
    })
}

/// The agents whose install was cut short, and which so have no record yet.
pub fn interrupted_installs(context: &Context<'_>) -> Result<Vec<Status>> {
    let mut interrupted = Vec::new();
    for journal in context.store.ledger.journals()? {
        if let (None, Some(record)) = (&journal.entry.before, &journal.after)
            && context.store.records.get(&record.slug)?.is_none()
        {
            let status = with_interruption(
                context,
                Status::recorded(context, record, Knowledge::RecordOnly),
            )?;
            if status.is_interrupted {
                interrupted.push(status);
            }
        }
    }
    Ok(interrupted)
}

/// How an agent stands after an operation that succeeded, given how its last pull went.
pub(super) fn afterwards(context: &Context<'_>, record: &Record, pulled: Result<()>) -> Status {
    let planned =
        pulled.and_then(|()| plan(context, record, None, GateOptions::default(), |_| Ok(())));
    let status = planned.map(|(status, ())| Status {
        warnings: Vec::new(),
        ..status
    });
    with_drift_noted(context, or_warning(context, record, status))
}

/// For work that does not need the agent's bundle, so that one which cannot be checked is only worth a warning.
pub(super) fn or_warning(context: &Context<'_>, record: &Record, status: Result<Status>) -> Status {
    status.unwrap_or_else(|error| Status {
        warnings: vec![error.to_string()],
        ..Status::unplanned(context, record, &error)
    })
}

/// Pulls an agent if a runtime holds it, and returns how it stands with whatever `examine` finds in its plan.
pub(super) fn preview<T>(
    context: &Context<'_>,
    agent: &Selected,
    gates: GateOptions,
    examine: impl Fn(&Plan) -> Result<T>,
) -> Attempt<(Status, T)> {
    let request = agent.request.as_ref();
    // Against another bundle than its usual one, an agent's drift is only a what-if.
    let noted = |status| match request {
        None => with_drift_noted(context, status),
        Some(_) => status,
    };
    let record = with_live_current(context, agent.record.clone());
    match record.and_then(|record| plan(context, &record, request, gates, examine)) {
        Ok((status, found)) => Ok((noted(status), found)),
        Err(error) => {
            let status = Status::unplanned(context, &agent.record, &error);
            Err(Failure::new(noted(status), error))
        }
    }
}

/// Like [`preview`], for an agent whose live directory is up to date.
pub(super) fn plan<T>(
    context: &Context<'_>,
    record: &Record,
    request: Option<&Request>,
    gates: GateOptions,
    examine: impl Fn(&Plan) -> Result<T>,
) -> Result<(Status, T)> {
    retrying(|| {
        // An upgrade in another process may have finished since the record was read.
        let stored = context.store.records.get(&record.slug)?;
        let current = stored.as_ref().unwrap_or(record);
        let plan = plan::upgrade::plan(context, current, request, ModuleFiles::Skip, gates)?;
        let mut status =
            with_interruption(context, as_live_has_it(Status::planned(context, &plan)))?;
        let notes = OverrideNotes::read(context, &plan.comparison);
        status.warnings.extend(notes.warning(&record.slug));
        if request.is_none() && !status.is_interrupted {
            notes.after_looking(context, &plan.comparison, &plan.merge);
        }
        Ok((status, examine(&plan)?))
    })
}

/// Nothing has been written yet, so list items are counted as live has them now.
fn as_live_has_it(mut status: Status) -> Status {
    if let Knowledge::Compared(findings) = &mut status.knowledge {
        findings
            .changes
            .iter_mut()
            .for_each(Change::address_before_merge);
    }
    status
}

/// Notes in the ledger when drift began or ended. Only a check of everything can tell that it has ended.
pub(super) fn with_drift_noted(context: &Context<'_>, status: Status) -> Status {
    let record = &status.record;
    let drift = status.drift();
    let has_modules = record.modules_and_includes().next().is_some();
    let is_partial = drift == Drift::Unknown || (context.settings.no_modules && has_modules);
    if is_partial && !drift.needs_attention() {
        return status;
    }
    let ledger = &context.store.ledger;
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

fn with_interruption(context: &Context<'_>, mut status: Status) -> Result<Status> {
    let ledger = &context.store.ledger;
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
            "its last {operation} was interrupted; `agent upgrade` {remedy} it"
        ));
        status.is_interrupted = true;
    }
    Ok(status)
}
