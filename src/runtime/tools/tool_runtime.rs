//! One tool as a runtime, for the user or for the project that is being acted on.

use std::path::{Path, PathBuf};

use super::claude::{CLAUDE, ClaudeCode};
use super::row::{NamesakeRule, Tool, ToolPath};
use super::rows::SHARED;
use super::skill_header::SkillHeader;
use crate::bundle::{BundleKind, PluginManifest, SKILL_MANIFEST, read_if_file};
use crate::error::{Error, Result};
use crate::runtime::paths::is_in_any;
use crate::runtime::{
    AgentWriter, CopyRank, Delivery, FilesToPlace, Runtime, RuntimeSlot, RuntimeState, Withdrawal,
};
use crate::store::{Homes, Record, Store};
use crate::wording::PROGRAM;

/// Claude Code keeps this folder of its skills for those of claude.ai.
const RESERVED_BY_CLAUDE: &str = "synced";

pub(in crate::runtime) struct ToolRuntime<'a> {
    pub(super) tool: &'static Tool,
    pub(super) store: &'a Store,
    /// Where we place its skills.
    pub(super) skills: PathBuf,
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
    pub(super) fn obstacle(&self, record: &Record) -> Result<Option<String>> {
        if record.identity().file.is_some() {
            return self.file_obstacle(record);
        }
        let live = record.live(&self.store.homes);
        if let Some(name) = self.plugin_name_of(record) {
            return self.plugin_obstacle(&name, &live);
        }
        let is_plugin = self.is_plugin(record.identity().kind, &live);
        let entry = self.entry_in(&self.skill_folders(), record);
        let Some(entry) = entry.filter(|_| !is_plugin || self.tool.skills.searches_below) else {
            let (slug, name) = (&record.slug, self.tool.name);
            return Ok(Some(format!(
                "it now reads other folders; to place it there: {PROGRAM} install {slug} --for {name}"
            )));
        };
        // A link that is lost or taken is reported as that.
        if Homes::resolved(&entry) != Homes::resolved(&live) {
            return Ok(None);
        }
        match is_plugin {
            true => self.plugin_skills_obstacle(&entry),
            false => self.skill_obstacle(&entry),
        }
    }

    pub(super) fn skill_slot(&self, agent: FilesToPlace<'_>) -> RuntimeSlot {
        let is_in_project = self.store.homes.project().is_some();
        let rank = match self.skills.ends_with(SHARED) {
            _ if is_in_project && !self.tool.skills.follows_links_in_project => CopyRank::Required,
            true => CopyRank::Shared,
            false => CopyRank::OfOneTool,
        };
        RuntimeSlot::new(self.skills.join(agent.slug), rank)
    }

    /// A skill that was picked out of a plugin may use the rest of that.
    fn plugin_root_caveat(&self, agent: FilesToPlace<'_>) -> Option<String> {
        let limit = self.store.config.limits.parsed_bytes;
        let text = read_if_file(&agent.files.join(SKILL_MANIFEST), limit).ok()??;
        let uses_plugin = memchr::memmem::find(&text, b"${CLAUDE_PLUGIN_ROOT}").is_some();
        (uses_plugin && agent.identity.kind == BundleKind::Skill).then(|| {
            "it uses files of its plugin through CLAUDE_PLUGIN_ROOT, which a skill alone lacks; install the whole plugin for those".to_owned()
        })
    }

    /// The tool would go on running its own copy. An agent that tracks Claude Code's takes it over instead.
    fn check_no_rival(&self, agent: FilesToPlace<'_>) -> Result<()> {
        let (store, slug) = (self.store, agent.slug);
        if store.homes.project().is_some() || store.records.get(slug)?.is_some() {
            return Ok(());
        }
        let manifest = self.plugin_manifest(agent.files)?;
        let name = manifest.text("name").unwrap_or(slug);
        let (rival, hint) = match self.tool.name == CLAUDE.name {
            true => (
                ClaudeCode::new(store)?.rival(name),
                format!(
                    "to take that over with its edits and data: {PROGRAM} adopt --all, then {PROGRAM} install {slug} --for claude"
                ),
            ),
            false => (
                self.rival_plugin(name),
                format!(
                    "`{PROGRAM} adopt --all` tracks that copy; or remove it in {} first",
                    self.tool.title
                ),
            ),
        };
        match rival {
            Ok(Some(id)) => {
                let error = Error::invalid(format!("it has {id}, and would go on running that"));
                Err(error.with_hint(hint))
            }
            // Settings that cannot be read are reported once it is installed.
            _ => Ok(()),
        }
    }

    /// The id that Claude Code had for the agent, if this is Claude Code and we have taken the agent from its cache.
    fn taken_from<'r>(&self, record: &'r Record) -> Option<&'r str> {
        record
            .placement
            .taken_from
            .as_deref()
            .filter(|_| self.tool.name == CLAUDE.name)
    }

    /// Adds what the tool's settings lack, and gives what keeps the tool from running the agent.
    fn examine(&self, record: &Record, state: &mut RuntimeState) -> Result<Option<String>> {
        if let Some(id) = self.taken_from(record)
            && ClaudeCode::new(self.store)?.has_switch(id)?
        {
            state
                .lacking
                .push(format!("Claude Code runs its own copy, {id}"));
            return Ok(None);
        }
        if let Some(name) = self.plugin_name_of(record)
            && let Some(registration) = self.registration(&name)
        {
            registration.observe(state)?;
        }
        self.obstacle(record)
    }

    /// Of two skills with one name in one folder, the tool would load either, so the first would stop working.
    fn check_name_is_free(&self, agent: FilesToPlace<'_>) -> Result<()> {
        let header = SkillHeader::read(agent.files, &self.store.config.limits);
        let (
            Some(name),
            NamesakeRule::FirstByName | NamesakeRule::FirstByNameAndPath | NamesakeRule::AnyByName,
        ) = (
            header.as_ref().and_then(SkillHeader::name),
            self.tool.skills.namesakes,
        )
        else {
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
                    "install it without --for, rename it with `{PROGRAM} set {slug} SKILL.md:name {slug}`, \
                     then: {PROGRAM} install {slug} --for {}",
                    self.tool.name
                )))
            }
            _ => Ok(()),
        }
    }
}

impl Runtime for ToolRuntime<'_> {
    fn skips_skill(&self, manifest: &[u8]) -> Option<&'static str> {
        SkillHeader::of(manifest)?.first_fault(self.tool.skills.skips)
    }

    fn refuses_plugin(&self, path: &str, manifest: &PluginManifest) -> Option<String> {
        let loading = self.loading().filter(|it| it.added_manifest == path)?;
        loading.refusal(manifest)
    }

    fn accepts(&self, agent: FilesToPlace<'_>) -> Result<()> {
        if let Some(name) = &agent.identity.file {
            return self.accepts_file(agent, name);
        }
        if self.tool.name == CLAUDE.name && agent.slug.as_str() == RESERVED_BY_CLAUDE {
            let error = Error::invalid(format!("it ignores a folder called `{}`", agent.slug));
            return Err(error.with_hint("choose another name with --slug"));
        }
        let has_manifest = agent.files.join(SKILL_MANIFEST).is_file();
        match agent.identity.kind {
            kind if self.is_plugin(kind, agent.files) => self
                .plugin_slots(agent)
                .and_then(|_| self.check_no_rival(agent)),
            _ if has_manifest => self.check_name_is_free(agent),
            _ if agent.identity.manifest_path() == Some("skill.md") => {
                Err(Error::invalid("it reads SKILL.md, and not skill.md")
                    .with_hint("have the file renamed in the bundle, or leave out --for"))
            }
            BundleKind::Skill => Ok(()),
            _ => Err(Error::invalid("it loads only skills and plugins")),
        }
    }

    fn slots(&self, agent: FilesToPlace<'_>) -> Result<Vec<RuntimeSlot>> {
        if let Some(name) = &agent.identity.file {
            return Ok(vec![self.file_slot(agent.identity.kind, name)?]);
        }
        if self.is_plugin(agent.identity.kind, agent.files) {
            return self.plugin_slots(agent);
        }
        let caveat = self.plugin_root_caveat(agent);
        Ok(vec![RuntimeSlot {
            caveat,
            ..self.skill_slot(agent)
        }])
    }

    fn observe(&self, record: &Record, state: &mut RuntimeState) -> Result<()> {
        let obstacle = self.examine(record, state);
        state.add_obstacle(self.tool, obstacle);
        Ok(())
    }

    fn deliver(&self, agent: &mut dyn AgentWriter, delivery: &mut Delivery) -> Result<()> {
        let record = agent.record()?;
        if let Some(id) = self.taken_from(record) {
            delivery.has_changed |= ClaudeCode::new(self.store)?.take_over(id)?;
        }
        if let Some(name) = self.plugin_name_of(record)
            && let Some(registration) = self.registration(&name)
        {
            let manifest = self.plugin_manifest(&record.live(&self.store.homes));
            delivery.has_changed |= registration.add(!manifest.is_ok_and(|it| it.is_opt_in()))?;
        }
        Ok(())
    }

    fn withdraw(&self, agent: &mut dyn AgentWriter, extent: Withdrawal) -> Result<()> {
        let name = self.plugin_name_of(agent.record()?);
        let Some(name) = name.filter(|_| extent == Withdrawal::Everything) else {
            return Ok(());
        };
        if let Some(registration) = self.registration(&name) {
            registration.remove()?;
        }
        // One that was taken over may be going back to the cache.
        if self.tool.name == CLAUDE.name
            && self.taken_from(agent.record()?).is_none()
            && let Some(warning) = ClaudeCode::new(self.store)?.leaving_warning(&name)
        {
            agent.warn(warning);
        }
        Ok(())
    }

    fn has_in_folder(&self, path: &Path) -> bool {
        is_in_any(path, &self.folders()) || self.plugin_name_at(path).is_some()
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
