//! Where a tool loads a subagent, command or rule from, and whether it would load a given one.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::row::FileFolders;
use super::skills::DEEPEST;
use super::{CLAUDE, Tool, ToolRuntime};
use crate::bundle::one_file::split_ending;
use crate::bundle::{BundleKind, SKILL_MANIFEST, read_if_file};
use crate::document::{DecodedText, FileFormat, split_front_matter};
use crate::error::{Error, Result};
use crate::runtime::{CopyRank, FilesToPlace, RuntimeSlot};
use crate::store::{Homes, Record};
use crate::wording::PROGRAM;

const USE_INTO: &str = "--into FILE puts it wherever you say";

/// What a tool asks of a subagent's file.
pub(super) struct SubagentRules {
    pub required: &'static [&'static str],
    pub needs_valid_yaml: bool,
    pub follows_links: bool,
    pub namesakes: SubagentNamesakes,
    /// What else it refuses in the front matter, in words.
    pub fault: fn(&Map<String, Value>) -> Option<String>,
}

/// Which other file a tool may load in place of a subagent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SubagentNamesakes {
    /// One in the same folder with the same `name`.
    Beside,
    /// One in or below that folder with the same `name`.
    BesideOrBelow,
    /// The user's file of the same name as a project's, whatever their `name`.
    UsersFile,
}

pub(super) fn fault_for_gemini(fields: &Map<String, Value>) -> Option<String> {
    const KNOWN: &str = "kind name description display_name tools mcp_servers model temperature max_turns timeout_mins";
    if fields.get("kind").is_some_and(|kind| kind != "local") {
        return None;
    }
    if let Some(key) = fields
        .keys()
        .find(|key| !KNOWN.split(' ').any(|it| it == *key))
    {
        return Some(format!("it refuses the field `{key}`"));
    }
    let is_own_tool = |tool: &Value| {
        tool.as_str()
            .is_some_and(|it| !it.starts_with(char::is_uppercase))
    };
    let tools = fields.get("tools").map(Value::as_array);
    if tools.is_some_and(|list| !list.is_some_and(|it| it.iter().all(is_own_tool))) {
        return Some("`tools` must be a list of its own tools, such as read_file".to_owned());
    }
    let is_allowed = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || "-_".contains(it);
    let name = fields.get("name")?.as_str()?;
    (!name.chars().all(is_allowed))
        .then(|| "`name` may hold only a-z, digits, `-` and `_`".to_owned())
}

/// OpenCode does not start at all while a subagent has one of these faults, and Claude Code's often have both.
pub(super) fn fault_for_opencode(fields: &Map<String, Value>) -> Option<String> {
    const THEME: &str = "primary secondary accent success warning error info";
    let is_color =
        |it: &str| (it.starts_with('#') && it.len() == 7) || THEME.split(' ').any(|own| own == it);
    if fields.get("tools").is_some_and(|tools| !tools.is_object()) {
        return Some("it does not start unless `tools` is a map".to_owned());
    }
    let color = fields.get("color")?.as_str();
    (!color.is_some_and(is_color))
        .then(|| "it does not start unless `color` is like \"#ff5733\"".to_owned())
}

/// The part of a file that has its fields, without any `---`.
fn header(name: &str, bytes: &[u8]) -> String {
    let text = DecodedText::decode(bytes)
        .map(|text| text.body)
        .unwrap_or_default();
    match FileFormat::of(name) {
        Some(FileFormat::Markdown) => split_front_matter(&text)
            .0
            .trim()
            .trim_matches('-')
            .to_owned(),
        _ => text.into_owned(),
    }
}

/// A field is read from its line, since most tools take front matter that is not valid YAML.
fn field<'h>(header: &'h str, key: &str) -> Option<&'h str> {
    header.lines().find_map(|line| {
        let (written, value) = line.split_once([':', '='])?;
        (written.trim_end().trim_matches('"') == key)
            .then(|| value.trim().trim_matches(['"', '\'']))
    })
}

impl Tool {
    fn folders_for(&self, kind: BundleKind) -> Option<&FileFolders> {
        match kind {
            BundleKind::Subagent => self.subagents.as_ref(),
            BundleKind::Command => self.commands.as_ref(),
            BundleKind::Rule => self.rules.as_ref(),
            _ => None,
        }
    }

    /// Why the tool would not load a file of this kind, name and content, wherever it stood.
    pub fn fault_in_file(&self, kind: BundleKind, name: &str, bytes: &[u8]) -> Option<String> {
        if kind != BundleKind::Subagent {
            return None;
        }
        let (rules, header) = (&self.subagent_rules, header(name, bytes));
        if let Some(key) = rules
            .required
            .iter()
            .find(|key| field(&header, key).is_none())
        {
            return Some(format!("it needs a `{key}` in a subagent"));
        }
        match serde_yaml::from_str(&header) {
            Ok(fields) => (rules.fault)(&fields),
            Err(_) if rules.needs_valid_yaml => {
                Some("it needs front matter in valid YAML".to_owned())
            }
            Err(_) => {
                let fields = ["tools", "color"].into_iter().filter_map(|key| {
                    let value = field(&header, key).filter(|it| !it.is_empty())?;
                    Some((key.to_owned(), value.into()))
                });
                (rules.fault)(&fields.collect())
            }
        }
    }
}

impl ToolRuntime<'_> {
    /// The folder for files of this kind, and what their names must end in.
    fn file_folder(&self, kind: BundleKind) -> Result<(PathBuf, &'static str)> {
        let noun = kind.traits().name;
        let Some(folders) = self.tool.folders_for(kind) else {
            return Err(
                Error::invalid(format!("it has no folder for such a {noun}")).with_hint(USE_INTO),
            );
        };
        match folders.folder(self.tool, self.store.homes.project())? {
            Some(folder) => Ok((folder, folders.suffix)),
            None => Err(
                Error::invalid(format!("it loads a {noun} only from a project")).with_hint(
                    format!("run `{PROGRAM} init` in the project, and install it there"),
                ),
            ),
        }
    }

    /// The folders of the tool's subagents, commands and rules.
    pub(super) fn file_folders(&self) -> Vec<PathBuf> {
        let folders = BundleKind::ALL
            .into_iter()
            .flat_map(|kind| self.file_folder(kind));
        folders.map(|(folder, _)| folder).collect()
    }

    pub(super) fn file_slot(&self, kind: BundleKind, name: &str) -> Result<RuntimeSlot> {
        let (folder, suffix) = self.file_folder(kind)?;
        if FileFormat::of(name) != FileFormat::of(suffix) {
            let error = Error::invalid(format!(
                "it loads a {} as *{suffix}, and this is {name}",
                kind.traits().name
            ));
            return Err(error.with_hint(USE_INTO));
        }
        if kind == BundleKind::Subagent
            && !self.tool.subagent_rules.follows_links
            && name.ends_with(suffix)
        {
            // An installed file can move there only under the name that it has.
            return Ok(RuntimeSlot::new(folder.join(name), CopyRank::Required));
        }
        let path = folder.join(format!("{}{suffix}", split_ending(name).0));
        Ok(RuntimeSlot::new(path, CopyRank::OfOneTool))
    }

    pub(super) fn accepts_file(&self, agent: FilesToPlace<'_>, name: &str) -> Result<()> {
        let kind = agent.identity.kind;
        let slot = self.file_slot(kind, name)?;
        let Some(fault) = self.fault_at(kind, &slot.path, agent.files)? else {
            return Ok(());
        };
        let (slug, tool) = (agent.slug, self.tool.name);
        Err(Error::invalid(fault).with_hint(format!(
            "install it without --for, edit it, then: {PROGRAM} install {slug} --for {tool}"
        )))
    }

    /// Why the tool does not run an agent that is one file, if it does not.
    pub(super) fn file_obstacle(&self, record: &Record) -> Result<Option<String>> {
        let kind = record.identity().kind;
        let (folder, suffix) = self.file_folder(kind)?;
        match self.entry_in(std::slice::from_ref(&folder), record) {
            Some(entry) if entry.to_string_lossy().ends_with(suffix) => {
                self.fault_at(kind, &entry, &record.live(&self.store.homes))
            }
            _ => Ok(Some(format!(
                "it reads {}/*{suffix}, where `{PROGRAM} install {} --for {}` places it",
                folder.display(),
                record.slug,
                self.tool.name
            ))),
        }
    }

    /// Why the tool would not load the content of `file` as `entry` of its folder.
    fn fault_at(&self, kind: BundleKind, entry: &Path, file: &Path) -> Result<Option<String>> {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        let Some(bytes) = read_if_file(file, self.store.config.limits.parsed_bytes)? else {
            return Ok(None);
        };
        if let Some(fault) = self.tool.fault_in_file(kind, &name, &bytes) {
            return Ok(Some(fault));
        }
        let (called, rivals) = match (kind, field(&header(&name, &bytes), "name")) {
            (BundleKind::Subagent, _)
                if self.tool.subagent_rules.namesakes == SubagentNamesakes::UsersFile =>
            {
                (
                    split_ending(&name).0.to_owned(),
                    Vec::from_iter(self.users_file(kind, &name)),
                )
            }
            (BundleKind::Subagent, Some(called)) => {
                (called.to_owned(), self.subagents_called(called, entry))
            }
            (BundleKind::Command, _) => (
                split_ending(&name).0.to_owned(),
                self.stronger_commands(&name),
            ),
            _ => return Ok(None),
        };
        let ours = [entry, file].map(Homes::resolved);
        let rival = rivals
            .into_iter()
            .find(|it| !ours.contains(&Homes::resolved(it)));
        Ok(rival.map(|it| {
            format!(
                "it loads one {} called `{called}`, and has {}",
                kind.traits().name,
                it.display()
            )
        }))
    }

    /// The subagents in the folder of `entry` that have this name in their front matter.
    fn subagents_called(&self, called: &str, entry: &Path) -> Vec<PathBuf> {
        let (sort, depth) = match self.tool.subagent_rules.namesakes {
            SubagentNamesakes::BesideOrBelow => ("subagents at any depth", DEEPEST),
            _ => ("subagents", 0),
        };
        let with_name = |file: PathBuf| {
            let bytes = read_if_file(&file, self.store.config.limits.parsed_bytes).ok()??;
            let name = field(&header(&file.to_string_lossy(), &bytes), "name")?.to_owned();
            Some((name, file))
        };
        let search = |path: &Path| {
            let below = walkdir::WalkDir::new(path)
                .follow_links(true)
                .max_depth(depth);
            let files = below.into_iter().flatten().map(|it| it.into_path());
            files
                .filter(|it| it.extension() == entry.extension())
                .filter_map(with_name)
                .collect()
        };
        let folder = entry.parent().unwrap_or(entry);
        self.store
            .names_in_tools
            .called(called, folder, sort, search)
    }

    /// The user's file of this kind and name, if there is one.
    fn users_file(&self, kind: BundleKind, name: &str) -> Option<PathBuf> {
        let folder = self
            .tool
            .folders_for(kind)?
            .folder(self.tool, None)
            .ok()??;
        Some(folder.join(name)).filter(|it| it.is_file())
    }

    /// Claude Code prefers a skill to the command of its name, and the user's command to a project's.
    fn stronger_commands(&self, name: &str) -> Vec<PathBuf> {
        if self.tool.name != CLAUDE.name {
            return Vec::new();
        }
        let skills = self.skill_folders().into_iter();
        let skills = skills.map(|folder| folder.join(split_ending(name).0).join(SKILL_MANIFEST));
        skills
            .filter(|it| it.is_file())
            .chain(self.users_file(BundleKind::Command, name))
            .collect()
    }
}
