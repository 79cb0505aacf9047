//! What the search for modules is told about an agent.

use std::path::PathBuf;

use super::tree_path::AgentHas;
use crate::bundle::Identity;
use crate::error::Result;
use crate::source::Source;
use crate::store::{ModulePin, ModuleRecord};

/// Whether a plan downloads its modules, which only one that will be applied needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ModuleFiles {
    Download,
    Skip,
}

/// An agent as an upgrade would leave it.
pub struct UpgradedAgent<'a> {
    pub slug: &'a str,
    pub identity: &'a Identity,
    /// Where its bundle came from.
    pub source: &'a Source,
    /// The content of one of its files.
    pub read: &'a (dyn Fn(&str) -> Result<Option<Vec<u8>>> + Sync),
    pub has: AgentHas<'a>,
    /// Its files whose front matter may declare modules.
    pub agent_files: Vec<&'a str>,
    pub recorded_modules: &'a [ModuleRecord],
    pub recorded_includes: &'a [ModuleRecord],
    /// The revisions that the project which it follows has locked, if it follows one.
    pub pins: Option<&'a [ModulePin]>,
    /// The directory of a registered bundle.
    pub registered: &'a (dyn Fn(&str) -> Option<PathBuf> + Sync),
    /// The address that its runtime has for the name of a bundle.
    pub known_to_runtime: &'a (dyn Fn(&str) -> Option<String> + Sync),
    pub module_files: ModuleFiles,
}

impl UpgradedAgent<'_> {
    /// The revision that is locked for the source with this address.
    pub(super) fn pin(&self, address: &str) -> Option<&str> {
        let pin = self.pins?.iter().find(|pin| pin.source == address)?;
        Some(&pin.revision)
    }

    /// Reads the address of a module or include, with the branch that this kind of bundle means by no ref.
    pub(super) fn parse_source(&self, text: &str) -> Result<Source> {
        let source = Source::parse(text)?;
        Ok(match self.identity.kind.traits().modules.usual_branch {
            Some(branch) => source.preferring_branch(branch),
            None => source,
        })
    }
}
