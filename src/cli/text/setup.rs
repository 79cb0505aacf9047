//! What `setup` does, or would do.

use crate::cli::escape::safe;
use crate::cli::view::SetupView;
use crate::operations::running::RunMode;
use crate::operations::setup::SKILL_SLUG;
use crate::runtime::tools::Tool;

/// The tools that were found, and a line for each thing that they gain.
pub fn added(view: &SetupView, mode: RunMode) -> String {
    if view.tools.is_empty() {
        return "Found no tool that loads skills. Start yours once, then run this again.\n"
            .to_owned();
    }
    let titles = Vec::from_iter(view.tools.iter().map(|name| title(name)));
    let (add, set) = match mode {
        RunMode::Apply => ("added", "set"),
        RunMode::DryRun => ("would add", "would set"),
    };
    let mut out = format!("Found {}.\n", titles.join(", "));
    if view.skill {
        out += &format!(
            "  {add} the skill {SKILL_SLUG}, with which your assistant can upgrade the others\n"
        );
    }
    for change in &view.settings {
        let file = safe(change.file.display());
        out += &match change.tool {
            Some(name) => format!("  {add} a notice of updates to {}: {file}\n", title(name)),
            None => format!(
                "  {set} `for: {}`, where new skills go: {file}\n",
                view.tools.join(", ")
            ),
        };
    }
    out + "\n"
}

/// A line for each thing that `--undo` takes out.
pub fn removed(view: &SetupView, mode: RunMode) -> String {
    let verb = match mode {
        RunMode::Apply => "removed",
        RunMode::DryRun => "would remove",
    };
    let mut out = String::new();
    for change in &view.settings {
        let (tool, file) = (
            title(change.tool.unwrap_or_default()),
            safe(change.file.display()),
        );
        out += &format!("{verb} the notice from {tool}: {file}\n");
    }
    if view.skill {
        out += &format!("{verb} the skill {SKILL_SLUG}\n");
    }
    if out.is_empty() {
        out += "Nothing to undo.\n";
    }
    out
}

fn title(name: &str) -> &str {
    Tool::named(name).map_or(name, |tool| tool.title)
}
