//! The table of the copies that `adopt --all` found.

use super::AgentScope;
use super::next::next_steps;
use crate::cli::escape::safe;
use crate::cli::text::style::{self, table};
use crate::cli::view::AgentView;
use crate::operations::running::RunMode;
use crate::wording::counted;

/// A row for each copy that was adopted, and a line that counts them. `tracked` is how many were agents already.
pub fn adoptions(views: &[AgentView], tracked: usize, mode: RunMode) -> String {
    let adopted = views.iter().filter(|view| view.error.is_none());
    let rows: Vec<[String; 5]> = adopted.map(row).collect();
    let mut counts = vec![match mode {
        RunMode::Apply => format!("{} adopted", counted(rows.len(), "agent")),
        RunMode::DryRun => format!("{} would be adopted", counted(rows.len(), "agent")),
    }];
    if tracked > 0 {
        counts.push(format!("{tracked} tracked already"));
    }
    if rows.len() < views.len() {
        counts.push(format!("{} skipped", views.len() - rows.len()));
    }
    let mut out = String::new();
    if !rows.is_empty() {
        out = table(["AGENT", "INSTALLER", "BASE", "DRIFT", "FOLDER"], rows) + "\n";
    }
    out += &(counts.join(", ") + "\n");
    if mode == RunMode::Apply {
        out += &next_steps(views, AgentScope::All);
    }
    out
}

fn row(view: &AgentView) -> [String; 5] {
    let installer = view.installer.map(|installer| installer.to_string());
    let base = match (&view.base, &view.revision) {
        _ if view.summary.as_deref() == Some(crate::operations::adopt::NO_BASE) => {
            "none".to_owned()
        }
        (Some(closest), _) => format!("{} (closest)", style::short(&closest.commit)),
        (None, revision) => style::short(revision.as_deref().unwrap_or_default()).to_owned(),
    };
    [
        safe(&view.slug),
        installer.unwrap_or_else(|| "-".to_owned()),
        base,
        style::drift(view.drift),
        safe(view.path.display()),
    ]
}
