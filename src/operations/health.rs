//! The operator's `health` command, which judges an upgrade once it is live, and the rollback if it fails.
//!
//! The upgrade's own commit records that the judgement is due. Only a pass or the rollback's commit clears that, so a
//! crash anywhere between them leaves it to the next run.

use std::time::{Duration, Instant};

use super::outcome::{Effects, Outcome, Subject};
use super::rollback;
use crate::error::{Error, Result};
use crate::plan::Context;
use crate::process;
use crate::runtime::command::Invocation;
use crate::store::Record;
use crate::store::config::AgentCommand;

const PAUSE: Duration = Duration::from_millis(500);
/// The last try gets this long, however little time is left, so that its own words can say why it failed.
const SHORTEST_TRY: Duration = Duration::from_secs(1);

/// What became of an upgrade.
pub(super) enum Judged {
    /// It is still live. If the effects hold a failure, the judgement is still due.
    Stands(Box<Record>, Effects),
    RolledBack(Box<Outcome>),
}

/// Judges the agent's last upgrade, if that is due. `effects` are those of the activation and reload before it.
pub(super) fn judge(context: &Context<'_>, mut record: Record, effects: Effects) -> Result<Judged> {
    // A release that has not reached the runtime cannot be what ails it.
    if !record.gates.health_due || effects.is_undelivered {
        return Ok(Judged::Stands(Box::new(record), effects));
    }
    // A bad release can be why the reload failed, so it is judged all the same.
    if let Some(setting) = context.store.config.health_for(&record.slug)
        && let Err(unhealthy) = wait_until_healthy(context, &record, setting)
    {
        process::check_interrupt()?;
        return Ok(roll_back(context, record, effects, &unhealthy));
    }
    // But a runtime that was not reloaded has only shown that the old release is healthy.
    if effects.failure.is_none() {
        record.gates.health_due = false;
        context.store.ledger.update(&record)?;
    }
    Ok(Judged::Stands(Box::new(record), effects))
}

fn wait_until_healthy(
    context: &Context<'_>,
    record: &Record,
    setting: &AgentCommand,
) -> Result<()> {
    context
        .progress
        .working_on(&format!("waiting for {} to be healthy", record.slug));
    let live = record.live(&context.store.homes);
    let path = live.to_string_lossy();
    let values = [("path", &*path), ("slug", &record.slug)];
    let tokens = context.token_variables();
    let timeout = setting.timeout.0;
    let start = Instant::now();
    loop {
        // In whole seconds, since an error names the limit.
        let limit = timeout
            .saturating_sub(Duration::from_secs(start.elapsed().as_secs()))
            .max(SHORTEST_TRY.min(timeout));
        let result = Invocation::new("the health command", &setting.command, limit)
            .values(&values)
            .env(&setting.env)
            .without(&tokens)
            .run();
        if result.is_ok() || start.elapsed() >= timeout {
            return result;
        }
        process::check_interrupt()?;
        std::thread::sleep(PAUSE.min(timeout.saturating_sub(start.elapsed())));
    }
}

fn roll_back(
    context: &Context<'_>,
    record: Record,
    mut effects: Effects,
    unhealthy: &Error,
) -> Judged {
    let slug = &record.slug;
    let mut outcome = match rollback::reject_locked(context, &record) {
        Ok(outcome) => outcome,
        Err(error) => {
            effects.failure = Some(not_rolled_back(context, &record, unhealthy, &error));
            return Judged::Stands(Box::new(record), effects);
        }
    };
    let rolled_back =
        format!("{unhealthy}\nthe upgrade was rolled back, and its release is rejected");
    let release = match &outcome.subject {
        Subject::Agent(status) => status.record.argument_for(&record.origin),
        Subject::Named { .. } => slug.to_string(),
    };
    let failure = match &outcome.effects.failure {
        None => Error::new(rolled_back).with_hint(format!(
            "a new release is tried by itself; for this one: agent upgrade {release} --retry"
        )),
        Some(error) => Error::new(format!(
            "{rolled_back}\nbut the runtime may still run it, since {error}"
        ))
        .with_hint(format!(
            "correct that, then run `agent upgrade {slug}`, which finishes going back"
        )),
    };
    outcome.effects.failure = Some(failure.caused_by(unhealthy.clone()));
    Judged::RolledBack(Box::new(outcome))
}

/// Says which release is live after a rollback has failed.
fn not_rolled_back(
    context: &Context<'_>,
    record: &Record,
    unhealthy: &Error,
    error: &Error,
) -> Error {
    let journal = context.store.ledger.journal(&record.slug);
    let state = match journal {
        Ok(Some(journal)) if journal.is_committed => {
            "some files may be of each release, and the runtime has not been reloaded"
        }
        _ => "the unhealthy release is still live",
    };
    Error::new(format!(
        "{unhealthy}\nrolling back failed: {error}\n{state}"
    ))
    .with_hint(format!(
        "correct that, then run `agent upgrade {}`, which tries it again",
        record.slug
    ))
    .caused_by(error.clone())
}
