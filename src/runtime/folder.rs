//! The runtimes that read agents from a folder, and what each of them loads there.

use std::path::{Path, PathBuf};

use super::Runtime;
use crate::bundle::{BundleKind, Identity};
use crate::config::RuntimeName;
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::store::Homes;
use crate::tree::Slug;

/// The skills folder that several runtimes share.
const SHARED_SKILLS: &str = ".agents/skills";

/// What a runtime loads from its folder.
#[derive(Clone, Copy, PartialEq)]
pub enum LoadedKind {
    Skills,
    /// A plugin there loads whole, with its hooks.
    SkillsAndPlugins,
    /// Each in a folder that is named as its manifest spells it, and that is no link.
    AwareAgents,
    Anything,
}

/// One built-in runtime.
pub struct BuiltInRuntime {
    pub name: &'static str,
    loads: LoadedKind,
    /// Its folder for a user, below their home directory.
    for_user: &'static str,
    /// A variable that replaces the first part of that path.
    moved_by: Option<&'static str>,
    /// Its folder in a project, if it reads one.
    in_project: Option<&'static str>,
}

const SKILLS: BuiltInRuntime = BuiltInRuntime {
    name: "codex",
    loads: LoadedKind::Skills,
    for_user: SHARED_SKILLS,
    moved_by: None,
    in_project: Some(SHARED_SKILLS),
};

pub static BUILT_IN: [BuiltInRuntime; 6] = [
    BuiltInRuntime {
        name: "claude",
        loads: LoadedKind::SkillsAndPlugins,
        for_user: ".claude/skills",
        moved_by: Some("CLAUDE_CONFIG_DIR"),
        in_project: Some(".claude/skills"),
    },
    SKILLS,
    BuiltInRuntime {
        name: "cursor",
        for_user: ".cursor/skills",
        ..SKILLS
    },
    BuiltInRuntime {
        name: "gemini",
        ..SKILLS
    },
    BuiltInRuntime {
        name: "copilot",
        for_user: ".copilot/skills",
        ..SKILLS
    },
    BuiltInRuntime {
        name: "aware",
        loads: LoadedKind::AwareAgents,
        for_user: ".aware/agents",
        moved_by: Some("AWARE_HOME"),
        in_project: None,
    },
];

impl BuiltInRuntime {
    pub(super) fn named(name: &RuntimeName) -> Option<&'static BuiltInRuntime> {
        BUILT_IN.iter().find(|row| row.name == name.as_str())
    }
}

/// The files of a bundle or an agent, as far as placing it needs them.
#[derive(Clone, Copy)]
pub struct FilesToPlace<'a> {
    pub slug: &'a Slug,
    pub identity: &'a Identity,
    /// A directory that has its files.
    pub files: &'a Path,
}

/// The folder of one runtime.
pub struct RuntimeFolder {
    pub path: PathBuf,
    pub loads: LoadedKind,
}

impl RuntimeFolder {
    /// Whether `directory` itself stands in this folder.
    pub fn holds(&self, directory: &Path) -> bool {
        directory.parent().map(Homes::resolved) == Some(Homes::resolved(&self.path))
    }

    /// A folder that the operator names, for a built-in runtime or for one of their own.
    pub(super) fn at(path: PathBuf, row: Option<&BuiltInRuntime>) -> RuntimeFolder {
        RuntimeFolder {
            path,
            loads: row.map_or(LoadedKind::Anything, |row| row.loads),
        }
    }

    /// Where a built-in runtime looks: in the project that is being acted on, else for the user.
    pub(super) fn built_in(row: &BuiltInRuntime, project: Option<&Path>) -> Result<RuntimeFolder> {
        let path = match (project, row.in_project) {
            (Some(project), Some(folder)) => project.join(folder),
            (Some(_), None) => {
                let error = Error::invalid(format!("{} reads no agents from a project", row.name));
                return Err(error.with_hint("add --global to install it for the user"));
            }
            (None, _) => user_folder(row)?,
        };
        Ok(RuntimeFolder::at(path, Some(row)))
    }

    /// Where the runtime looks for this agent.
    pub(super) fn place_of(&self, agent: FilesToPlace<'_>, limits: &Limits) -> Result<PathBuf> {
        // A second copy under another slug must not take the first one's place.
        let has_own_slug = *agent.slug == agent.identity.agent_slug;
        if self.loads == LoadedKind::AwareAgents && has_own_slug {
            return Ok(self.path.join(aware_id(agent, limits)?));
        }
        Ok(self.path.join(agent.slug))
    }

    pub(super) fn follows_links(&self) -> bool {
        self.loads != LoadedKind::AwareAgents
    }

    /// Of several folders, the one with the lowest rank gets the real copy, and the others links to it.
    pub(super) fn rank(&self) -> u8 {
        match self.loads {
            LoadedKind::AwareAgents => 0,
            LoadedKind::Anything => 1,
            // `npx skills` keeps its real copy here too.
            _ if self.path.ends_with(SHARED_SKILLS) => 2,
            _ => 3,
        }
    }
}

impl Runtime for RuntimeFolder {
    fn accepts(&self, agent: FilesToPlace<'_>) -> Result<()> {
        let kind = agent.identity.kind;
        let has_manifest = agent.files.join("SKILL.md").is_file();
        let is_skill = kind == BundleKind::Skill || has_manifest;
        let is_misnamed = agent.identity.manifest_path() == Some("skill.md") && !has_manifest;
        match self.loads {
            LoadedKind::Anything => Ok(()),
            LoadedKind::AwareAgents if kind == BundleKind::Aware => Ok(()),
            LoadedKind::AwareAgents => Err(Error::invalid("it loads only AWARE agents")),
            _ if is_misnamed => Err(Error::invalid("it reads SKILL.md, and not skill.md")
                .with_hint("have the file renamed in the bundle, or leave out --for")),
            LoadedKind::SkillsAndPlugins if is_skill || kind == BundleKind::Plugin => Ok(()),
            LoadedKind::SkillsAndPlugins => Err(Error::invalid("it loads only skills and plugins")),
            LoadedKind::Skills if is_skill => Ok(()),
            LoadedKind::Skills if kind == BundleKind::Plugin => Err(Error::invalid(
                "it loads skills, and no whole plugin",
            )
            .with_hint(
                "--pick installs the skills inside a plugin, and --for claude loads it whole",
            )),
            LoadedKind::Skills => Err(Error::invalid("it loads only skills")),
        }
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn as_folder(&self) -> Option<&RuntimeFolder> {
        Some(self)
    }
}

/// The built-in runtime that keeps its agents directly in `path`, for the user or in any project.
pub(super) fn owner_of(path: &Path) -> Option<&'static str> {
    let resolved = Homes::resolved(path);
    let row = BUILT_IN.iter().find(|row| {
        let is_users = user_folder(row).is_ok_and(|folder| Homes::resolved(&folder) == resolved);
        is_users || path.ends_with(row.for_user) || path.ends_with(format!(".{}/skills", row.name))
    })?;
    Some(row.name)
}

pub(super) fn user_home() -> Result<PathBuf> {
    etcetera::home_dir()
        .map_err(|_| Error::new("the user has no home directory").with_hint("set HOME"))
}

fn user_folder(row: &BuiltInRuntime) -> Result<PathBuf> {
    let moved = row.moved_by.and_then(std::env::var_os).unwrap_or_default();
    match row.for_user.split_once('/') {
        Some((_, rest)) if !moved.is_empty() => Ok(Homes::absolute(Path::new(&moved))?.join(rest)),
        _ => Ok(user_home()?.join(row.for_user)),
    }
}

/// The manifest's `agent` as it is spelled, with the dots that a slug has lost.
fn aware_id(agent: FilesToPlace<'_>, limits: &Limits) -> Result<String> {
    let manifest = agent.identity.manifest_path().unwrap_or_default();
    let id = agent
        .identity
        .with_manifest(agent.files, limits, |document| {
            let id = document.data().get("agent").and_then(|node| node.text());
            Ok(id.unwrap_or_default().to_owned())
        })?;
    if id.is_empty()
        || id.starts_with('.')
        || id.contains(['/', '\\'])
        || id.contains(char::is_control)
    {
        let error = Error::invalid(format!(
            "{manifest}: the id `{id}` cannot be the name of a folder"
        ));
        return Err(error.with_hint("correct its `agent`"));
    }
    Ok(id)
}
