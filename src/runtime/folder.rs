//! The runtimes that read any agent from one folder: AWARE, and a `directory` of config.yaml.

use std::path::{Path, PathBuf};

use super::paths::{folder_in_variable, user_home};
use super::{CopyRank, FilesToPlace, Runtime, RuntimeSlot};
use crate::bundle::BundleKind;
use crate::error::{Error, Result};
use crate::limits::Limits;

pub const AWARE: &str = "aware";

/// A `directory` of the operator's own, with a folder for each agent.
pub(super) struct PlainFolder(pub PathBuf);

impl Runtime for PlainFolder {
    fn accepts(&self, _agent: FilesToPlace<'_>) -> Result<()> {
        Ok(())
    }

    fn slots(&self, agent: FilesToPlace<'_>) -> Result<Vec<RuntimeSlot>> {
        let name = agent.identity.file.as_deref().unwrap_or(agent.slug);
        Ok(vec![RuntimeSlot::new(
            self.0.join(name),
            CopyRank::OfOperator,
        )])
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.0)
    }

    fn folders(&self) -> Vec<PathBuf> {
        vec![self.0.clone()]
    }
}

/// AWARE's `agents/`. Each agent is in a folder that is named as its manifest spells it, and that is no link.
pub(super) struct AwareFolder {
    pub path: PathBuf,
    pub limits: Limits,
}

impl AwareFolder {
    pub fn usual_path() -> Result<PathBuf> {
        match folder_in_variable("AWARE_HOME") {
            Some(moved) => Ok(moved.join("agents")),
            None => Ok(user_home()?.join(".aware/agents")),
        }
    }
}

impl Runtime for AwareFolder {
    fn accepts(&self, agent: FilesToPlace<'_>) -> Result<()> {
        match agent.identity.kind {
            BundleKind::Aware => Ok(()),
            _ => Err(Error::invalid("it loads only AWARE agents")),
        }
    }

    fn slots(&self, agent: FilesToPlace<'_>) -> Result<Vec<RuntimeSlot>> {
        agent.identity.check_loads(agent.files, &self.limits)?;
        // A second copy under another slug must not take the first one's place.
        let path = match *agent.slug == agent.identity.agent_slug {
            true => self.path.join(aware_id(agent, &self.limits)?),
            false => self.path.join(agent.slug),
        };
        Ok(vec![RuntimeSlot::new(path, CopyRank::Required)])
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn folders(&self) -> Vec<PathBuf> {
        vec![self.path.clone()]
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
