//! `agent status`: a row for each agent, and the changes of one that was named.

use super::AgentScope;
use super::modules::moved_lines;
use super::next::next_steps;
use super::sources::{change_lines, installed_from};
use super::summary::{blockers, flagged, tally, version};
use crate::cli::escape::safe;
use crate::cli::text::changes;
use crate::cli::text::style::{self, DIM, paint, wrapped_table};
use crate::cli::view::AgentView;
use crate::operations::running::RunMode;
use crate::plan::Certainty;
use crate::wording::PROGRAM;

/// The most changes of each class that are listed below an agent's row.
const MOST_LISTED: usize = 200;
/// Drift that is younger than this many seconds is shown without its age.
const NOTABLE_AGE: u64 = 3600;

/// The table of drift.
pub fn status(views: &[AgentView], scope: AgentScope) -> String {
    if views.is_empty() {
        return "No agents are installed.\n".to_owned();
    }
    let header = ["AGENT", "VERSION", "DRIFT", "CHANGES"];
    let mut out = wrapped_table(header, views.iter().map(row));
    if scope == AgentScope::Named {
        for view in views {
            let more = format!("`{PROGRAM} diff {} --full` shows all", view.slug);
            let listed = changes::lines(&view.changes, MOST_LISTED, &more) + &moved_lines(view);
            if !listed.is_empty() {
                out += &format!("\n{listed}");
            }
        }
    }
    for view in views.iter().filter(|view| view.source_change.is_some()) {
        out += &format!("\n{}:\n{}", safe(&view.slug), change_lines(view));
    }
    let sources = installed_from(views);
    if !sources.is_empty() {
        out += &format!("\n{sources}");
    }
    if let Some(oldest) = views.iter().filter_map(|view| view.answer_age).max() {
        let note = format!(
            "remotes asked up to {} ago; --refresh asks now",
            style::age(oldest)
        );
        out += &format!("\n{}\n", paint(DIM, note));
    }
    out + &next_steps(views, scope)
}

fn row(view: &AgentView) -> [String; 4] {
    let mut notes = tally(view, RunMode::DryRun);
    if let Some(since) = view.drift_since
        && let Ok(seconds) = u64::try_from(crate::store::now() - since)
        && seconds >= NOTABLE_AGE
    {
        notes.push(format!("for {}", style::age(seconds)));
    }
    notes.extend(blockers(view));
    let is_unloaded = view.certainty == Certainty::NotLoaded;
    notes.extend(flagged([
        (view.interrupted, "interrupted"),
        (view.reload_due, "reload due"),
        (view.health_due, "health due"),
        (is_unloaded, "not loaded"),
        (
            !view.is_fully_checked() && !is_unloaded,
            "not fully checked",
        ),
    ]));
    [
        safe(&view.slug),
        version(view),
        style::drift(view.drift),
        notes.join(", "),
    ]
}
