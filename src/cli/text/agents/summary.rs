//! The few words that sum up an agent, which several commands show.

use super::modules::is_moved;
use crate::cli::escape::safe;
use crate::cli::text::style::{BOLD, MAGENTA, clipped, or_dash, paint};
use crate::cli::view::AgentView;
use crate::operations::running::RunMode;
use crate::wording::counted;

const VERSION_COLUMNS: usize = 14;

/// An agent's slug, as the start of a block.
pub fn title(view: &AgentView) -> String {
    paint(BOLD, safe(&view.slug))
}

/// Counts of the differences, such as `2 to apply` and `1 local`.
pub fn tally(view: &AgentView, mode: RunMode) -> Vec<String> {
    let counts = view.counts;
    let mut parts = Vec::new();
    if counts.conflict > 0 {
        parts.push(counted(counts.conflict, "conflict"));
    }
    if counts.clean_apply > 0 {
        parts.push(match mode {
            RunMode::DryRun => format!("{} to apply", counts.clean_apply),
            RunMode::Apply => format!("{} applied", counts.clean_apply),
        });
    }
    if let count @ 1.. = view.restored.len() {
        parts.push(match mode {
            RunMode::DryRun => format!("{count} to restore"),
            RunMode::Apply => format!("{count} restored"),
        });
    }
    if let count @ 1.. = view.lost.len() {
        parts.push(format!("{count} lost"));
    }
    if view.moved {
        parts.push("new folder".to_owned());
    }
    if !view.risks.is_empty() {
        parts.push(paint(MAGENTA, format!("{} risky", view.risky())));
    }
    if counts.preserve_local > 0 {
        parts.push(format!("{} local", counts.preserve_local));
    }
    if let count @ 1.. = view.withheld.len() {
        parts.push(format!("{count} withheld"));
    }
    let modules: Vec<_> = view.modules.iter().filter(|it| is_moved(it)).collect();
    match modules.as_slice() {
        [] => {}
        [only] => parts.push(format!("module {}", safe(&only.id))),
        many => parts.push(counted(many.len(), "module")),
    }
    let includes = view.includes.iter().filter(|it| is_moved(it)).count();
    if includes > 0 {
        parts.push(counted(includes, "include"));
    }
    if !view.undelivered.is_empty() {
        parts.push(format!("{} not delivered", view.undelivered.len()));
    } else if !view.runtimes_lack.is_empty() {
        parts.push("runtime behind".to_owned());
    }
    parts
}

/// The installed version, and the target's if it is another.
pub fn version(view: &AgentView) -> String {
    let versions = &view.manifest.bundle_version;
    let [installed, target] = [&versions.installed, &versions.manifest]
        .map(|version| clipped(&or_dash(version.as_deref()), VERSION_COLUMNS));
    match versions.drift {
        true => format!("{installed} -> {target}"),
        false => installed,
    }
}

/// The words for the states that keep an agent from being upgraded.
pub fn blockers(view: &AgentView) -> Vec<String> {
    flagged([
        (view.pinned, "pinned"),
        (view.retired, "retired"),
        (view.held, "held"),
        (view.rejected, "rejected"),
    ])
}

/// The words whose flags are set.
pub fn flagged<const N: usize>(words: [(bool, &str); N]) -> Vec<String> {
    let set = words.into_iter().filter(|(is_set, _)| *is_set);
    set.map(|(_, word)| word.to_owned()).collect()
}

/// Counts the agents that got no line of their own: `2 agents`, or `2 other agents` if some did.
pub fn remaining(count: usize, some_shown: bool) -> String {
    counted(count, if some_shown { "other agent" } else { "agent" })
}
