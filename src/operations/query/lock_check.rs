//! `sync --check`: whether a project's files and links are what its lock says, but for the team's edits.

use super::status;
use crate::catalog::{SelectedAgent, Session, Target};
use crate::error::Result;
use crate::modules::ModuleFiles;
use crate::operations::outcome::{AgentFailure, Attempt};
use crate::operations::running::{for_each_agent, retrying};
use crate::plan::gates::GateOptions;
use crate::plan::{self, Drift, Status, UpgradePlan, require_live};
use crate::store::Record;
use crate::wording::listed;

/// One agent, compared with the release that the lock names.
pub struct LockCheck {
    pub status: Status,
    /// Each way in which it is not what the lock says, in words.
    pub disagreements: Vec<String>,
}

pub fn check(session: &Session<'_>, agents: &[SelectedAgent]) -> Vec<Attempt<LockCheck>> {
    for_each_agent(session, agents, |SelectedAgent { record, .. }| {
        if let Err(gone) = require_live(&session.store.homes, record) {
            return Ok(LockCheck {
                status: Status::unplanned(session, record, &gone),
                disagreements: vec!["its directory is gone".to_owned()],
            });
        }
        retrying(|| check_one(session, record))
            .map_err(|error| AgentFailure::of(session, record, error))
    })
}

fn check_one(session: &Session<'_>, record: &Record) -> Result<LockCheck> {
    let locked = |record: &Record| {
        let mut release = Target::release(&session.store.ledger, record)?;
        // An age marks it as an old answer of the source, so that the plan allows for a later release.
        release.provenance.age = Some(0);
        Ok(release)
    };
    let gates = GateOptions::default();
    let plan = plan::upgrade::plan_to(session, record, locked, ModuleFiles::Skip, gates)?;
    let status = Status::planned(session, &plan);

    let mut disagreements = status.runtimes.lacking.clone();
    disagreements.extend_from_slice(&status.runtimes.foreign);
    if status.drift() == Drift::Missing {
        disagreements.push("its manifest is gone".to_owned());
    }
    if !plan.merge.writes.is_empty() {
        let paths = listed(&Vec::from_iter(plan.merge.writes.keys()));
        disagreements.push(format!("not as the locked release has them: {paths}"));
    }
    let conflicts = status.changes().iter().filter(|it| it.is_conflict());
    for change in conflicts {
        if !status
            .record
            .open_conflicts()
            .any(|it| it.address == change.address)
        {
            disagreements.push(format!("{}: {}", change.address, change.reason.words()));
        }
    }
    let mut guessed = Vec::from_iter(&plan.explanation.guessed_deletions);
    guessed.retain(|file| record.open_conflicts().all(|it| it.address != **file));
    if !guessed.is_empty() {
        disagreements.push(format!(
            "a shallow clone cannot tell whether these were deleted or never committed: {}; run `git fetch --unshallow`, or check out with `fetch-depth: 0`",
            listed(&guessed)
        ));
    }
    if disagreements.is_empty() {
        disagreements = later_release(session, record);
    }
    Ok(LockCheck {
        status,
        disagreements,
    })
}

/// Edits and own files may be a later release, committed without its lock. Only the source can tell, if it answers.
fn later_release(session: &Session<'_>, record: &Record) -> Vec<String> {
    let findings = |plan: &UpgradePlan| {
        let explanation = &plan.explanation;
        Ok(explanation
            .is_lock_behind
            .then(|| explanation.findings.clone()))
    };
    match status::plan(session, record, None, GateOptions::default(), findings) {
        Ok((_, Some(findings))) => findings,
        _ => Vec::new(),
    }
}
