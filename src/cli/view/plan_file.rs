//! The file that `diff --out` writes and `apply` reads: fingerprints to check, and views for a reviewer.

use std::path::Path;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::agent::AgentView;
use crate::catalog::RunSettings;
use crate::cli::escape::safe_json;
use crate::document::DecodedText;
use crate::error::{Error, IoContext, Result};
use crate::plan::PlanFingerprint;
use crate::platform::FileAccess;
use crate::store::durable;
use crate::tree::FileKind;
use crate::wording::PROGRAM;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct PlanFile {
    plan: u32,
    conservative: bool,
    reconcile_runtime: bool,
    no_modules: bool,
    pub steps: Vec<PlanFingerprint>,
    /// The views, which are for the reviewer only and are not read back.
    #[serde(skip_deserializing)]
    agents: Vec<AgentView>,
}

impl PlanFile {
    /// Reads a plan that this version can apply.
    pub fn read(path: &Path) -> anyhow::Result<PlanFile> {
        let bytes = crate::platform::read_named(path).at("read the plan", path)?;
        let text = DecodedText::decode(&bytes)
            .map(|text| text.body)
            .unwrap_or_default();
        let path = path.display();
        PlanFile::parse(&text)
            .with_context(|| format!("{path} is not a plan that this version can apply"))
    }

    fn parse(text: &str) -> Result<PlanFile> {
        let fault = match serde_json::from_str::<PlanFile>(text) {
            Ok(file) if file.plan == FORMAT => return Ok(file),
            Ok(file) => format!("it has format {}", file.plan),
            Err(cause) => cause.to_string(),
        };
        Err(Error::invalid(fault)
            .with_hint(format!("make one with `{PROGRAM} diff SLUG --out PLAN`")))
    }

    /// Writes plans that were made with `settings`. A file that shows secrets is for its owner alone.
    pub fn write(
        path: &Path,
        settings: &RunSettings,
        steps: Vec<PlanFingerprint>,
        agents: &[AgentView],
    ) -> Result<()> {
        let file = PlanFile {
            plan: FORMAT,
            conservative: settings.conservative,
            reconcile_runtime: settings.reconcile_runtime,
            no_modules: settings.no_modules,
            steps,
            agents: agents.to_vec(),
        };
        let text = safe_json(&serde_json::to_string_pretty(&file).unwrap_or_default()) + "\n";
        let access = settings.show_secrets.then_some(FileAccess::PRIVATE);
        durable::replace(path, text.as_bytes(), Some(FileKind::Plain), access)
    }

    /// The settings that the plans were made with.
    pub fn settings(&self, given: RunSettings) -> RunSettings {
        RunSettings {
            conservative: self.conservative,
            reconcile_runtime: self.reconcile_runtime,
            no_modules: self.no_modules,
            ..given
        }
    }
}
