//! Whether the tools run an agent that lies in their folders although no `--for` has put it there.

use std::path::{Path, PathBuf};

use super::rows::SHARED;
use super::{CLAUDE, ClaudeCode, TOOLS, ToolRuntime, manager_of};
use crate::bundle::BundleKind;
use crate::error::Result;
use crate::runtime::RuntimeState;
use crate::runtime::paths::is_in_any;
use crate::store::{Homes, Record, Store};

/// Adds to `state` why a tool passes over a copy that another installer, or `--into`, has placed.
pub(in crate::runtime) fn observe_adopted(
    store: &Store,
    record: &Record,
    state: &mut RuntimeState,
) {
    if record.placement.directory.is_none() || !record.identity().kind.is_for_tools() {
        return;
    }
    let live = record.live(&store.homes);
    if let Some(tool) = manager_of(store, &live) {
        let runtime = ToolRuntime::new(tool, store, None);
        return state.add_obstacle(tool, runtime.and_then(|it| it.managed_obstacle(&live)));
    }
    // With `--for`, the user has said which tools matter.
    if !record.placement.runtimes.is_empty() {
        return;
    }
    let present = TOOLS.iter().filter(|tool| tool.is_present());
    let runtimes = Vec::from_iter(present.flat_map(|tool| ToolRuntime::new(tool, store, None)));
    let mut in_shared = Vec::new();
    for runtime in &runtimes {
        if record.identity().kind != BundleKind::Skill {
            if runtime.holds_file_or_plugin(record, &live) {
                state.add_obstacle(runtime.tool, runtime.obstacle(record));
            }
            continue;
        }
        let Some(entry) = runtime.entry_that_leads_to(&live) else {
            continue;
        };
        if runtime.owns(&entry) {
            state.add_obstacle(runtime.tool, runtime.skill_obstacle(&entry));
        } else if entry.parent().is_some_and(|it| it.ends_with(SHARED)) {
            in_shared.push((runtime.tool, runtime.skill_obstacle(&entry)));
        }
    }
    // The shared folder is meant for no one tool, so it is enough that one of them runs the skill.
    if !in_shared.iter().any(|(_, it)| matches!(it, Ok(None))) {
        for (tool, obstacle) in in_shared {
            state.add_obstacle(tool, obstacle);
        }
    }
}

impl ToolRuntime<'_> {
    /// Why the tool does not run the copy that its own plugin manager has put at `live`, if it does not.
    fn managed_obstacle(&self, live: &Path) -> Result<Option<String>> {
        // Claude Code and Codex have a folder for each version, and Copilot has none.
        let skipped = usize::from(self.tool.name != "copilot");
        let mut steps = live.iter().rev().skip(skipped);
        let Some((name, market)) = steps.next().zip(steps.next()) else {
            return Ok(None);
        };
        let id = format!("{}@{}", name.display(), market.display());
        let manifest = self.plugin_manifest(live)?;
        let obstacle = match self.tool.name == CLAUDE.name {
            true => ClaudeCode::new(self.store)?.cached_obstacle(&id, live, &manifest)?,
            false => self.turned_off_plugin(&id)?,
        };
        let refusal = self.loading().and_then(|it| it.refusal(&manifest));
        Ok(refusal.or(obstacle).or(self.plugin_skills_obstacle(live)?))
    }

    fn holds_file_or_plugin(&self, record: &Record, live: &Path) -> bool {
        let is_file_here =
            record.identity().file.is_some() && is_in_any(live, &self.file_folders());
        is_file_here || self.plugin_name_of(record).is_some()
    }

    /// The skill at `live`, or another installer's link to it, in the first of the tool's folders that has either.
    fn entry_that_leads_to(&self, live: &Path) -> Option<PathBuf> {
        let (name, real) = (live.file_name()?, Homes::resolved(live));
        let mut entries = self.skill_folders().into_iter().map(|it| it.join(name));
        entries.find(|it| it.exists() && Homes::resolved(it) == real)
    }

    /// Whether `entry` is in a folder that is named for the tool, and not in another tool's that it also reads.
    fn owns(&self, entry: &Path) -> bool {
        let own = self.tool.config_folder().map(|it| it.join("skills"));
        entry.parent().is_some_and(|folder| {
            let is_named = folder.ends_with(format!(".{}/skills", self.tool.name));
            let is_of_copilot = self.tool.name == "copilot" && folder.ends_with(".github/skills");
            is_named || is_of_copilot || own.is_ok_and(|it| it == folder)
        })
    }
}
