//! An agent's modules and includes: the table of `agent modules`, and a line for each that moves.

use super::runtimes::lacking_lines;
use crate::cli::escape::safe;
use crate::cli::text::style::{self, BOLD, DIM, YELLOW, paint, short, table};
use crate::cli::view::AgentView;
use crate::modules::{ModuleReport, ModuleState};
use crate::operations::Action;

/// Whether an upgrade would change a module, or has just done so.
pub fn is_moved(module: &ModuleReport) -> bool {
    module.state.is_behind() || module.was.is_some()
}

/// A table of modules for each agent that has any.
pub fn modules(views: &[AgentView]) -> String {
    let mut blocks = Vec::new();
    for view in views {
        let rows: Vec<_> = view.modules_and_includes().map(row).collect();
        if rows.is_empty() {
            continue;
        }
        let mut title = paint(BOLD, safe(&view.slug));
        if let Some(seconds) = view.answer_age {
            title += &format!(" (remotes asked {} ago)", style::age(seconds));
        }
        let rows = table(["MODULE", "COMMIT", "STATE", "SOURCE"], rows);
        blocks.push(format!("{title}\n{rows}"));
    }
    if blocks.is_empty() {
        return "No modules.\n".to_owned();
    }
    blocks.join("\n")
}

fn row(module: &ModuleReport) -> [String; 4] {
    // An include is known by its source alone.
    let name = if module.id == module.source {
        "(include)".to_owned()
    } else {
        safe(&module.id)
    };
    let commit = module.commit.as_deref().map_or("-", short).to_owned();
    let state = match module.state {
        ModuleState::Current => module.state.name(),
        _ => paint(YELLOW, movement(module)),
    };
    [name, commit, state, safe(&module.source)]
}

/// A line for each module and include that moves, to stand below an agent's changes.
pub fn moved_lines(view: &AgentView) -> String {
    let moved = view.modules.iter().filter(|module| is_moved(module));
    let id_width = moved.map(|it| it.id.chars().count()).max().unwrap_or(0);
    // A rollback lists what it moved, and not what an upgrade would.
    let is_rollback = view.action == Some(Action::RolledBack);
    let mut out = String::new();
    for (noun, modules) in [("module", &view.modules), ("include", &view.includes)] {
        for module in modules {
            if !is_moved(module) || (is_rollback && module.was.is_none()) {
                continue;
            }
            let noun = paint(YELLOW, format!("{noun:14}"));
            let change = paint(DIM, module_change(module, "\n                  "));
            out += &format!("  {noun}  {:id_width$}  {change}\n", safe(&module.id));
        }
    }
    out + &lacking_lines(view)
}

/// Says how a module differs. If it has a new source, `separator` goes before the old one and before the new.
pub fn module_change(module: &ModuleReport, separator: &str) -> String {
    let mut words = movement(module);
    if let Some(previous) = &module.previous_source {
        words += &format!("{separator}from {}", safe(previous));
        words += &format!("{separator}to   {}", safe(&module.source));
    }
    words
}

/// A module's state, with the commits that it moves between.
fn movement(module: &ModuleReport) -> String {
    let (state, ends) = match module.was {
        Some(ModuleState::Missing) => return "restored".to_owned(),
        Some(ModuleState::Inactive) if module.state == ModuleState::Current => {
            return "activated".to_owned();
        }
        Some(was) => (was, [&module.previous_commit, &module.commit]),
        None => (module.state, [&module.commit, &module.target_commit]),
    };
    let mut commits: Vec<&str> = ends.into_iter().flatten().map(|it| short(it)).collect();
    commits.dedup();
    let has_new_commit = matches!(
        state,
        ModuleState::Moved | ModuleState::Repointed | ModuleState::Added
    );
    if has_new_commit && !commits.is_empty() {
        format!("{} {}", state.name(), commits.join(" -> "))
    } else {
        state.name()
    }
}
