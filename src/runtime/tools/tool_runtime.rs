//! One tool as a runtime, for the user or for the project that is being acted on.

use std::path::{Path, PathBuf};

use super::row::{NamesakeRule, Tool, ToolPath};
use super::rows::SHARED;
use super::skills::SkillHeader;
use crate::bundle::{BundleKind, SKILL_MANIFEST};
use crate::error::{Error, Result};
use crate::runtime::{CopyRank, FilesToPlace, Runtime, RuntimeSlot, RuntimeState};
use crate::store::{Homes, Record, Store};

/// Claude Code keeps this folder of its skills for those of claude.ai.
const RESERVED_BY_CLAUDE: &str = "synced";

pub(in crate::runtime) struct ToolRuntime<'a> {
    pub(super) tool: &'static Tool,
    pub(super) store: &'a Store,
    /// Where we place its skills.
    skills: PathBuf,
}

impl<'a> ToolRuntime<'a> {
    /// `skills` is the folder that config.yaml gives in place of the row's.
    pub fn new(tool: &'static Tool, store: &'a Store, skills: Option<PathBuf>) -> Result<Self> {
        let skills = match (skills, store.homes.project()) {
            (Some(folder), _) => folder,
            (None, Some(root)) => root.join(tool.skills.in_project),
            (None, None) => tool.locate(tool.skills.for_user, Path::new(""))?,
        };
        Ok(ToolRuntime {
            tool,
            store,
            skills,
        })
    }

    pub(super) fn locate_all(&self, paths: &[ToolPath]) -> Vec<PathBuf> {
        self.tool.locate_all(paths, self.store.homes.project())
    }

    /// Every skills folder that the tool reads, the one that wins first.
    pub(super) fn skill_folders(&self) -> Vec<PathBuf> {
        let mut folders = self.locate_all(self.tool.skills.folders);
        if !folders.contains(&self.skills) {
            folders.insert(0, self.skills.clone());
        }
        folders
    }

    /// The first of the agent's directory and links that stands in one of `folders`, as the tool spells it.
    pub(super) fn entry_in(&self, folders: &[PathBuf], record: &Record) -> Option<PathBuf> {
        let live = record.live(&self.store.homes);
        let entries = record.placement.links.iter().chain([&live]);
        folders.iter().find_map(|folder| {
            let real = Homes::resolved(folder);
            let entry = entries
                .clone()
                .find(|it| it.parent().map(Homes::resolved).as_ref() == Some(&real))?;
            Some(folder.join(entry.file_name()?))
        })
    }

    /// Why the tool does not run the agent, if it does not.
    fn obstacle(&self, record: &Record) -> Result<Option<String>> {
        if record.identity().file.is_some() {
            return self.file_obstacle(record);
        }
        let Some(entry) = self.entry_in(&self.skill_folders(), record) else {
            let (folder, slug, name) = (self.skills.display(), &record.slug, self.tool.name);
            return Ok(Some(format!(
                "it now reads {folder}, where `agent install {slug} --for {name}` places it"
            )));
        };
        // A link that is lost or taken is reported as that.
        let is_live = Homes::resolved(&entry) == Homes::resolved(&record.live(&self.store.homes));
        if !is_live || record.identity().kind != BundleKind::Skill {
            return Ok(None);
        }
        self.skill_obstacle(&entry)
    }

    /// Of two skills with one name in one folder, the tool would load either, so the first would stop working.
    fn check_name_is_free(&self, agent: FilesToPlace<'_>) -> Result<()> {
        let header = SkillHeader::read(agent.files, &self.store.config.limits);
        let (Some(name), NamesakeRule::FirstByName | NamesakeRule::AnyByName) = (
            header.as_ref().and_then(SkillHeader::name),
            self.tool.skills.namesakes,
        ) else {
            return Ok(());
        };
        let slug = agent.slug;
        let ours = [agent.files, &self.skills.join(slug)].map(Homes::resolved);
        let others = self.skills_called(name, &self.skills);
        match others.first() {
            Some(other) if !others.iter().any(|it| ours.contains(&Homes::resolved(it))) => {
                let message = format!(
                    "it loads one skill called `{name}`, and has {}",
                    other.display()
                );
                Err(Error::invalid(message).with_hint(format!(
                    "install it without --for, rename it with `agent set {slug} SKILL.md:name {slug}`, \
                     then: agent install {slug} --for {}",
                    self.tool.name
                )))
            }
            _ => Ok(()),
        }
    }
}

impl Runtime for ToolRuntime<'_> {
    fn skips_skill(&self, manifest: &[u8]) -> Option<&'static str> {
        self.header_fault(manifest)
    }

    fn accepts(&self, agent: FilesToPlace<'_>) -> Result<()> {
        if let Some(name) = &agent.identity.file {
            return self.accepts_file(agent, name);
        }
        let is_claude = self.tool.name == "claude";
        if is_claude && agent.slug.as_str() == RESERVED_BY_CLAUDE {
            let error = Error::invalid(format!("it ignores a folder called `{}`", agent.slug));
            return Err(error.with_hint("choose another name with --slug"));
        }
        let has_manifest = agent.files.join(SKILL_MANIFEST).is_file();
        match agent.identity.kind {
            _ if has_manifest => self.check_name_is_free(agent),
            _ if agent.identity.manifest_path() == Some("skill.md") => {
                Err(Error::invalid("it reads SKILL.md, and not skill.md")
                    .with_hint("have the file renamed in the bundle, or leave out --for"))
            }
            BundleKind::Skill => Ok(()),
            BundleKind::Plugin if is_claude => Ok(()),
            BundleKind::Plugin => Err(Error::invalid("it loads skills, and no whole plugin")
                .with_hint("--pick installs the skills inside a plugin")),
            _ => Err(Error::invalid("it loads only skills and plugins")),
        }
    }

    fn slots(&self, agent: FilesToPlace<'_>) -> Result<Vec<RuntimeSlot>> {
        if let Some(name) = &agent.identity.file {
            return Ok(vec![self.file_slot(agent.identity.kind, name)?]);
        }
        let is_in_project = self.store.homes.project().is_some();
        let rank = match self.skills.ends_with(SHARED) {
            _ if is_in_project && !self.tool.skills.follows_links_in_project => CopyRank::Required,
            true => CopyRank::Shared,
            false => CopyRank::OfOneTool,
        };
        Ok(vec![RuntimeSlot::new(self.skills.join(agent.slug), rank)])
    }

    fn observe(&self, record: &Record, state: &mut RuntimeState) -> Result<()> {
        let title = self.tool.title;
        state.unloaded.extend(match self.obstacle(record) {
            Ok(obstacle) => obstacle.map(|why| format!("not loaded by {title}: {why}")),
            Err(error) => Some(format!("cannot tell whether {title} loads it: {error}")),
        });
        Ok(())
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.skills)
    }

    fn folders(&self) -> Vec<PathBuf> {
        [vec![self.skills.clone()], self.file_folders()].concat()
    }

    fn searched_folders(&self) -> Vec<PathBuf> {
        let is_in_scope = |folder: &PathBuf| {
            self.store
                .homes
                .project()
                .is_none_or(|it| folder.starts_with(it))
        };
        self.skill_folders()
            .into_iter()
            .filter(is_in_scope)
            .collect()
    }
}
