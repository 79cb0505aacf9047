//! `agent conflicts`: each conflict with its values, and the command that settles it.

use super::summary::title;
use crate::cli::escape::safe;
use crate::cli::text::changes::{self, ChangeDetail};
use crate::cli::view::AgentView;
use crate::wording::counted;

/// A block for each agent that has conflicts.
pub fn conflicts(views: &[AgentView], full: bool) -> String {
    let in_conflict = views.iter().filter(|view| !view.changes.is_empty());
    let blocks: Vec<String> = in_conflict.map(|view| block(view, full)).collect();
    if !blocks.is_empty() {
        let mut changes = views.iter().flat_map(|view| &view.changes);
        let has_suggestion = changes.any(|change| change.suggestion.is_some());
        let suggested = if has_suggestion { " --suggested," } else { "" };
        let blocks = blocks.join("\n");
        return format!(
            "{blocks}\nIn place of --take-target: --keep-local,{suggested} --value V or --edit.\n"
        );
    }
    // An agent that could not be checked may have some.
    if views.iter().any(|view| view.error.is_some()) {
        return String::new();
    }
    "No conflicts.\n".to_owned()
}

fn block(view: &AgentView, full: bool) -> String {
    let count = counted(view.changes.len(), "conflict");
    let mut out = format!("{}: {count}\n", title(view));
    for (change, conflict) in view.changes.iter().zip(&view.conflicts) {
        let values = changes::one(change, ChangeDetail::full_if(full));
        out += &format!("\n{values}  {}\n", safe(&conflict.command));
    }
    out
}
