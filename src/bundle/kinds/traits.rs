//! Everything that sets one kind of bundle apart from the others.

use std::collections::BTreeMap;

use crate::bundle::finding::{Finding, ParsedFile};
use crate::document::Node;
use crate::error::Result;
use crate::merge::policy::Handling;
use crate::tree::BundlePath;

/// The content of each file of an exported bundle, by path.
pub type ExportedFiles = BTreeMap<BundlePath, Vec<u8>>;

/// One entry of the table of kinds. A field of a manifest is named by its keys, joined by dots.
pub struct KindTraits {
    pub name: &'static str,
    /// The paths that its manifest can have, the preferred one first.
    pub manifests: &'static [&'static str],
    /// Whether a manifest of any name is a bundle by itself.
    pub may_be_one_file: bool,
    /// Whether it may have skills in any of its folders, which can be installed by themselves.
    pub may_hold_skills: bool,
    /// Whether a runtime reads the bundle without a manifest, if it has these files.
    pub is_recognised_by_layout: fn(&std::path::Path) -> bool,
    /// Refuses a file that only looks like a manifest of this kind. It takes the path to show in the error.
    pub check_usable: fn(&str, &Node<'_>) -> Result<()>,
    /// The directory that a file stands for, if it is this kind's export of a whole bundle.
    pub convert_export: fn(&str) -> Result<Option<ExportedFiles>>,
    pub naming: NameSource,
    /// Names the agent, where that need not be the bundle's name.
    pub agent_slug: Option<&'static str>,
    pub version: Option<&'static str>,
    pub description: Option<&'static str>,
    /// Where the agent's settings are; reports key the manifest's drift below it.
    pub config: Option<&'static str>,
    /// Fields that each export stamps anew, which are no settings.
    pub stamps: &'static [&'static str],
    /// Lists in the manifest whose items name files.
    pub listed: &'static [FileList],
    pub modules: ModulePlaces,
    /// What `validate` checks in each parsed file, beyond what it checks for every kind.
    pub check: fn(&ParsedFile<'_>) -> Vec<Finding>,
    /// The errors for which its runtime would not load a manifest.
    pub refusals: fn(&ParsedFile<'_>) -> Vec<Finding>,
    /// Whether its host writes an empty map as `[]`, as PHP does.
    pub writes_empty_map_as_list: bool,
    /// The default policy.
    pub rules: &'static [(&'static str, Handling)],
}

/// Where a bundle's name comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NameSource {
    /// Any scalar in this field. A manifest without one is not of this kind.
    Scalar(&'static str),
    /// Only a string in this field, because other programs' manifests have the same key.
    String(&'static str),
    /// This field, else the bundle's folder: the manifest need not even parse.
    FieldOrFolder(&'static str),
    /// The operator gives it.
    Given,
}

/// A list in a manifest whose items name files in one folder.
pub struct FileList {
    pub keys: &'static str,
    pub folder: &'static str,
    pub ending: FileEnding,
}

/// How the items of a [`FileList`] spell the endings of their files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileEnding {
    Written,
    /// Left out, and always this one.
    Implied(&'static str),
    /// The host does not say whether it is written.
    Unknown,
}

/// Where a kind declares modules and includes, beside the top-level `modules` that any may have.
pub struct ModulePlaces {
    /// Lists of modules.
    pub lists: &'static [&'static str],
    /// Fields that hold one module.
    pub slots: &'static [&'static str],
    /// A map of agents, each of which has those lists and fields too.
    pub inline_agents: Option<&'static str>,
    /// The list of included bundles.
    pub includes: Option<&'static str>,
    /// The name by which others refer to this bundle's files.
    pub namespace: Option<&'static str>,
    /// The folder of Markdown files whose front matter may declare modules too.
    pub agent_folder: Option<&'static str>,
    /// The branch that an address with no ref means, where the repository has it.
    pub usual_branch: Option<&'static str>,
}

impl KindTraits {
    /// A directory with no manifest. The other kinds say how they differ from it.
    pub const PLAIN: KindTraits = KindTraits {
        name: "plain",
        manifests: &[],
        may_be_one_file: false,
        may_hold_skills: false,
        is_recognised_by_layout: |_| false,
        check_usable: |_, _| Ok(()),
        convert_export: |_| Ok(None),
        naming: NameSource::Given,
        agent_slug: None,
        version: None,
        description: None,
        config: None,
        stamps: &[],
        listed: &[],
        modules: ModulePlaces {
            lists: &[],
            slots: &[],
            inline_agents: None,
            includes: None,
            namespace: None,
            agent_folder: None,
            usual_branch: None,
        },
        check: |_| Vec::new(),
        refusals: |_| Vec::new(),
        writes_empty_map_as_list: false,
        rules: &[],
    };

    /// What a report calls the setting in a field of the manifest; none if it is no setting.
    pub fn setting_key<'k>(&self, keys: &'k str) -> Option<&'k str> {
        if self.stamps.contains(&keys) {
            return None;
        }
        let below_config = self
            .config
            .and_then(|config| keys.strip_prefix(config))
            .and_then(|rest| rest.strip_prefix('.'));
        Some(below_config.unwrap_or(keys))
    }
}

impl NameSource {
    /// The field that holds the name.
    pub fn keys(self) -> Option<&'static str> {
        match self {
            NameSource::Scalar(keys)
            | NameSource::String(keys)
            | NameSource::FieldOrFolder(keys) => Some(keys),
            NameSource::Given => None,
        }
    }

    /// The top-level key that the name is at or below.
    pub fn top_key(self) -> Option<&'static str> {
        self.keys()?.split('.').next()
    }

    /// The name that a manifest gives.
    pub fn read<'n>(self, manifest: &'n Node<'_>) -> Option<&'n str> {
        let node = manifest.at(self.keys()?)?;
        match self {
            NameSource::String(_) => node.as_str(),
            _ => node.text(),
        }
    }
}

impl FileList {
    /// The path that each item of the list names, with the item.
    pub fn files<'n>(&self, manifest: &'n Node<'n>) -> Vec<(String, &'n Node<'n>)> {
        let ending = match self.ending {
            FileEnding::Implied(ending) => ending,
            FileEnding::Written | FileEnding::Unknown => "",
        };
        let items = manifest.at(self.keys).into_iter().flat_map(Node::items);
        items
            .filter_map(|item| Some((format!("{}/{}{ending}", self.folder, item.text()?), item)))
            .collect()
    }
}

impl ModulePlaces {
    /// Whether the kind has places of its own, so that a bundle without `modules` may have some.
    pub fn has_any(&self) -> bool {
        !self.lists.is_empty() || !self.slots.is_empty() || self.includes.is_some()
    }

    /// Whether a file's front matter may declare modules for one of the bundle's agents.
    pub fn is_agent_file(&self, path: &str) -> bool {
        let top_folder = path.split_once('/').map(|(top, _)| top);
        top_folder.is_some() && top_folder == self.agent_folder && path.ends_with(".md")
    }
}
