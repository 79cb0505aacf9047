//! The list from which a person chooses the agents to upgrade.

use super::sources::change_lines;
use super::summary::{tally, title, version};
use crate::cli::escape::safe;
use crate::cli::text::risks::{self, PlaceListing};
use crate::cli::text::style::wrapped_table;
use crate::cli::view::AgentView;
use crate::operations::Action;
use crate::operations::running::RunMode;

/// A numbered row for each agent. Choosing one approves its risks and its new source, so those stand below.
pub fn choices(views: &[&AgentView]) -> String {
    let rows = views.iter().zip(1..).map(|(view, number): (_, usize)| {
        let notes = match view.action {
            Some(Action::Installed) => "new".to_owned(),
            _ => tally(view, RunMode::DryRun).join(", "),
        };
        [number.to_string(), safe(&view.slug), version(view), notes]
    });
    let mut out = wrapped_table(["", "AGENT", "VERSION", "CHANGES"], rows);
    for view in views {
        let risks = risks::overview(&view.risks, &view.changes, PlaceListing::SummedUp);
        let to_read = change_lines(view) + &risks;
        if !to_read.is_empty() {
            out += &format!("\n{}:\n{to_read}", title(view));
        }
    }
    out + "\nAnswer y for all, numbers or names for some, or ?NUMBER to read one's changes.\n"
}
