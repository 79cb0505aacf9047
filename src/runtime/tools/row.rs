//! What there is to know about one tool, and where its paths lead on this machine.

use std::path::{Path, PathBuf};

use super::TOOLS;
use super::one_file::SubagentRules;
use super::start_hook::StartHook;
use crate::bundle::{PluginManifest, PluginPart};
use crate::error::Result;
use crate::runtime::paths::{folder_in_variable, user_home};

/// A coding assistant, and the places that it loads from.
pub struct Tool {
    /// What `--for` and records call it.
    pub name: &'static str,
    /// What its makers call it.
    pub title: &'static str,
    /// What other installers call it.
    pub aliases: &'static [&'static str],
    /// Its own folder, which is there if the user has the tool.
    pub(super) config: ToolPath,
    pub(super) moved_by: Option<FolderVariable>,
    pub(super) plugins: Option<PluginLoading>,
    pub start_hook: Option<StartHook>,
    pub(super) skills: SkillLoading,
    pub subagents: Option<FileFolders>,
    pub(super) subagent_rules: SubagentRules,
    pub commands: Option<FileFolders>,
    pub rules: Option<FileFolders>,
}

/// A path that a tool reads.
#[derive(Clone, Copy, PartialEq)]
pub enum ToolPath {
    /// Below the tool's own folder.
    Own(&'static str),
    /// Below the user's home directory.
    Home(&'static str),
    /// Below `$XDG_CONFIG_HOME`, or else `~/.config`.
    XdgConfig(&'static str),
    /// Below the root of a project.
    Project(&'static str),
}

/// An environment variable that moves a tool's folders.
#[derive(Clone, Copy)]
pub(super) enum FolderVariable {
    /// It names the tool's own folder.
    Own(&'static str),
    /// It names the tool's own folder, and the tool then reads nothing else below the home directory.
    OwnAlone(&'static str),
    /// It stands in for the home directory.
    Home(&'static str),
}

/// Where a tool finds skills, and which of them it loads.
pub(super) struct SkillLoading {
    /// Where we place them.
    pub for_user: ToolPath,
    pub in_project: &'static str,
    pub follows_links_in_project: bool,
    /// Every folder that it reads. Of two skills with one name, that in the earlier folder wins.
    pub folders: &'static [ToolPath],
    /// Whether it also finds skills deeper in those folders, and so those of a plugin there.
    pub searches_below: bool,
    pub namesakes: NamesakeRule,
    /// The faults for which it passes a skill over.
    pub skips: &'static [FrontMatterFault],
    pub switch: Option<SkillSwitch>,
}

/// How a tool loads a whole plugin that runs in place.
pub(super) struct PluginLoading {
    pub form: PluginForm,
    /// Where we place the user's.
    pub folder: ToolPath,
    /// The manifests of a plugin that was made for the tool.
    pub own_manifests: &'static [&'static str],
    /// A manifest that it reads, and that we add to a plugin with none that it reads.
    pub added_manifest: &'static str,
    /// What it loads of a plugin that was made for another tool.
    pub parts_of_others: &'static [PluginPart],
    /// What it refuses in a manifest, in words.
    pub manifest_fault: fn(&PluginManifest) -> Option<String>,
    pub skills: PluginSkillRule,
}

/// How a tool treats the skills inside a plugin.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PluginSkillRule {
    /// Nothing that stops a lone skill stops them.
    Exempt,
    /// As lone skills that are called `PLUGIN:SKILL`.
    Prefixed,
    /// As lone skills, which win over them. Those of two plugins do not clash.
    BehindLoneSkills,
    /// As lone skills, which win over them. It looks only in `skills/`, and those of two plugins clash.
    Pooled,
}

impl PluginLoading {
    /// Every manifest that the tool reads, the one that it prefers first.
    pub fn manifests(&self) -> Vec<&'static str> {
        [self.own_manifests, &[self.added_manifest]].concat()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PluginForm {
    /// In its skills folder. Only this form also works in a project.
    AmongSkills,
    /// In a folder of their own, and no link.
    RealFolder,
    GeminiExtension,
    CodexCache,
    CopilotMarketplace,
}

/// What a tool does with two skills of one name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum NamesakeRule {
    /// It loads both, or its makers do not say.
    Both,
    /// It loads the first, and a skill's name is that of its folder.
    FirstByFolder,
    /// It loads the first, and a skill's name is in its front matter.
    FirstByName,
    /// As `FirstByName`, and within one folder the first is that whose path sorts first.
    FirstByNameAndPath,
    /// It loads whichever it happens to read last.
    AnyByName,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FrontMatterFault {
    NoName,
    NoDescription,
    /// `description:` with no value.
    NullDescription,
    /// `description: ""`
    BlankDescription,
    LongName,
    LongDescription,
    /// As in `argument-hint: [file]`, which is a list.
    HintIsNoText,
    ByteOrderMark,
    /// There is no front matter, or it is not valid YAML.
    Invalid,
}

/// The setting by which a user turns a skill off.
pub(super) struct SkillSwitch {
    /// From the most general file to the most particular.
    pub files: &'static [ToolPath],
    pub keys: &'static [&'static str],
    pub shape: SwitchShape,
}

pub(super) enum SwitchShape {
    /// `["pdf"]`
    ListOfNames,
    /// `["PDF"]`
    ListOfNamesInAnyCase,
    /// `"deny"`, or `{"p*": "deny"}`, where the last pattern that fits counts
    Permissions,
    /// `{"pdf": "off"}`, or `{"pdf": {"enabled": false}}`
    MapByName,
    /// `[{"path": "…/SKILL.md", "enabled": false}]`, or with `name` in place of `path`
    ListOfEntries,
}

/// Where a tool loads files of one kind, such as subagents.
pub struct FileFolders {
    pub for_user: Option<ToolPath>,
    pub in_project: &'static str,
    /// What a file's name must end in.
    pub suffix: &'static str,
}

impl Tool {
    /// The tool with this name or alias.
    pub fn named(name: &str) -> Option<&'static Tool> {
        TOOLS
            .iter()
            .find(|tool| tool.name == name || tool.aliases.contains(&name))
    }

    /// The tool's own folder. The user has the tool if this is there.
    pub fn config_folder(&self) -> Result<PathBuf> {
        let moved = match self.moved_by {
            Some(FolderVariable::Own(name) | FolderVariable::OwnAlone(name)) => {
                folder_in_variable(name)
            }
            _ => None,
        };
        moved.map_or_else(|| self.locate(self.config, Path::new("")), Ok)
    }

    pub fn is_present(&self) -> bool {
        self.config_folder().is_ok_and(|folder| folder.is_dir())
    }

    /// Where a path leads. `project` is the root for one that is in a project.
    pub fn locate(&self, path: ToolPath, project: &Path) -> Result<PathBuf> {
        Ok(match path {
            ToolPath::Own(below) => self.config_folder()?.join(below),
            ToolPath::Home(below) => self.home()?.join(below),
            ToolPath::XdgConfig(below) => match folder_in_variable("XDG_CONFIG_HOME") {
                Some(folder) => folder.join(below),
                None => self.home()?.join(".config").join(below),
            },
            ToolPath::Project(below) => project.join(below),
        })
    }

    /// Those of `paths` that the tool reads when it runs in `project`, or in none.
    pub fn locate_all(&self, paths: &[ToolPath], project: Option<&Path>) -> Vec<PathBuf> {
        let is_alone = matches!(self.moved_by, Some(FolderVariable::OwnAlone(name)) if folder_in_variable(name).is_some());
        let read = paths.iter().filter(|path| match path {
            ToolPath::Project(_) => project.is_some(),
            ToolPath::Home(_) => !is_alone,
            ToolPath::Own(_) | ToolPath::XdgConfig(_) => true,
        });
        // A user with no home directory has no folders there.
        read.flat_map(|path| self.locate(*path, project.unwrap_or(Path::new(""))))
            .collect()
    }

    /// The folders in which the tool finds skills: the user's, and those of `project`.
    pub fn skill_folders(&self, project: Option<&Path>) -> Vec<PathBuf> {
        self.locate_all(self.skills.folders, project)
    }

    fn home(&self) -> Result<PathBuf> {
        match self.moved_by {
            Some(FolderVariable::Home(name)) => folder_in_variable(name).map_or_else(user_home, Ok),
            _ => user_home(),
        }
    }
}

impl FileFolders {
    /// The folder in `project`, or else the user's. `None` if the tool has none for the user.
    pub fn folder(&self, tool: &Tool, project: Option<&Path>) -> Result<Option<PathBuf>> {
        match (project, self.for_user) {
            (Some(root), _) => Ok(Some(root.join(self.in_project))),
            (None, path) => path.map(|it| tool.locate(it, Path::new(""))).transpose(),
        }
    }
}
