//! `agent diff`: each change that an upgrade would make or hold, with its values.

use super::modules::moved_lines;
use super::sources::{at_revision, change_lines};
use super::stat;
use super::summary::{blockers, tally, title};
use crate::cli::escape::safe;
use crate::cli::text::changes::{self, ChangeDetail};
use crate::cli::text::risks::{self, PlaceListing};
use crate::cli::text::style::{self, DIM, paint};
use crate::cli::view::AgentView;
use crate::operations::running::RunMode;
use crate::plan::Drift;
use crate::wording::counted;

/// A block for each agent that differs, and a count of the others.
pub fn diff(views: &[AgentView], detail: ChangeDetail) -> String {
    let mut blocks = Vec::new();
    let mut unchanged = 0;
    for view in views.iter().filter(|view| view.error.is_none()) {
        if view.drift == Drift::None
            && view.source_change.is_none()
            && (view.explanations.is_empty() || !detail.explain)
            && tally(view, RunMode::DryRun).is_empty()
        {
            unchanged += 1;
        } else {
            blocks.push(block(view, heading(view), detail));
        }
    }
    match views {
        [] => blocks.push("No agents are installed.\n".to_owned()),
        _ if unchanged == 0 => {}
        [only] => blocks.push(format!("{}: no changes\n", safe(&only.slug))),
        _ => blocks.push(counted(unchanged, "agent") + " with no changes.\n"),
    }
    blocks.join("\n")
}

/// A block for each agent that has edits or own files.
pub fn local_diff(views: &[AgentView], detail: ChangeDetail) -> String {
    let edited = views.iter().filter(|view| !view.changes.is_empty());
    let blocks = Vec::from_iter(edited.map(|view| {
        let count = counted(view.changes.len(), "local change");
        block(view, format!("{}: {count}\n", title(view)), detail)
    }));
    match blocks.is_empty() && views.iter().all(|view| view.error.is_none()) {
        true => "No local changes.\n".to_owned(),
        false => blocks.join("\n"),
    }
}

fn block(view: &AgentView, heading: String, detail: ChangeDetail) -> String {
    let explanations = view.explanations.iter().filter(|_| detail.explain);
    let explanations = explanations.map(|finding| format!("found: {}\n", safe(finding)));
    let mut parts = vec![
        heading + &change_lines(view) + &explanations.collect::<String>(),
        risks::overview(&view.risks, &view.changes, PlaceListing::SummedUp),
    ];
    match &view.folders {
        Some(sums) if sums.is_empty() => {}
        Some(sums) => parts.push(stat::folders(sums)),
        None => parts.extend(changes::in_full(&view.changes, detail)),
    }
    parts.push(moved_lines(view));
    if let Some(others) = view.not_shown
        && others.changes > 0
    {
        parts.push(format!(
            "Not shown: {}, {} risky.\n",
            counted(others.changes, "other change"),
            others.risky
        ));
    }
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}

fn heading(view: &AgentView) -> String {
    let mut notes = vec![style::drift(view.drift)];
    notes.extend(tally(view, RunMode::DryRun));
    notes.extend(blockers(view));
    let target = at_revision(&view.source, view.target_revision.as_deref());
    let target = paint(DIM, format!("target: {}", safe(target)));
    format!("{}: {}\n{target}\n", title(view), notes.join(", "))
}
