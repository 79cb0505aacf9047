//! Chooses the command that an agent's entry gives as `next`.

use crate::merge::Reason;
use crate::plan::gates::GateStop;
use crate::plan::{ComparisonState, Drift, Status, lost_manifest};
use crate::redact::mask_urls;
use crate::wording::{PROGRAM, git_restore};

/// The command that the user should run next for an agent, if any.
pub(super) fn next_step(status: &Status) -> Option<String> {
    let slug = &status.record.slug;
    match status.comparison {
        ComparisonState::Compared(_) => {}
        // A reset would leave out the team's edits, which git has.
        ComparisonState::LiveIsGone if status.is_in_project => {
            return Some(git_restore(&status.path));
        }
        ComparisonState::LiveIsGone => return Some(format!("{PROGRAM} reset {slug}")),
        ComparisonState::RecordOnly if status.is_interrupted => {
            return Some(format!("{PROGRAM} upgrade --all"));
        }
        ComparisonState::RecordOnly | ComparisonState::Uninstalled => return None,
    }
    if status.drift() == Drift::Missing
        && let Some(manifest) = &status.findings()?.lost_manifest
    {
        return Some(lost_manifest::remedy(
            &status.record,
            &status.path,
            manifest,
            status.is_in_project,
        ));
    }
    match status.stop() {
        _ if status.is_unfinished() => return Some(status.record.settle_command()),
        _ if !status.findings()?.lost.is_empty() => {
            return Some(format!("{PROGRAM} restore {slug}"));
        }
        Some(GateStop::Held) => {
            let argument = mask_urls(&status.findings()?.argument);
            return Some(format!("{PROGRAM} diff {argument} --out plan.json"));
        }
        Some(GateStop::Waiting) => return Some(format!("{PROGRAM} upgrade {slug} --install")),
        // It is for the bundle's author to move on.
        Some(GateStop::Rejected | GateStop::Unloadable) => return None,
        None => {}
    }
    let conflicts = status
        .changes()
        .iter()
        .filter(|change| change.is_conflict())
        .count();
    let waits = status.record.local.rollback_conflicts.is_empty()
        && status
            .changes()
            .iter()
            .any(|it| it.reason == Reason::OpenForWriting);
    let needs_upgrade =
        waits || status.is_behind() || conflicts > status.record.open_conflicts().count();
    if needs_upgrade {
        return Some(format!("{PROGRAM} upgrade {slug}"));
    }
    (conflicts > 0).then(|| format!("{PROGRAM} resolve {slug}"))
}
