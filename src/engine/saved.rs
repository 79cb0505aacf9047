//! Plans that are reviewed now and carried out later. A plan holds no content: it names what was compared, and the
//! upgrade is refused unless planning again gives the very same.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::plan::{Comparison, Plan};
use super::report::AgentReport;
use super::{Engine, Named, Request, Settings};
use crate::error::{Error, IoContext, Result};
use crate::merge::Address;
use crate::platform::Access;
use crate::store::{Origin, durable};
use crate::tree::{BundlePath, Digest, Listing};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedPlan {
    slug: String,
    /// The bundle that was named, if it was not the agent's usual one.
    origin: Option<Origin>,
    installed: Digest,
    live: Digest,
    target: Digest,
    modules: Digest,
    result: Digest,
}

#[derive(Serialize, Deserialize)]
pub struct PlanFile {
    plan: u32,
    conservative: bool,
    reconcile_runtime: bool,
    no_modules: bool,
    pub steps: Vec<SavedPlan>,
    /// For the reviewer only; it is not read back.
    #[serde(skip_deserializing)]
    agents: Vec<AgentReport>,
}

impl SavedPlan {
    pub(super) fn check(&self, fresh: &SavedPlan) -> Result<()> {
        let parts = |plan: &SavedPlan| {
            [
                plan.installed,
                plan.live,
                plan.target,
                plan.modules,
                plan.result,
            ]
        };
        let names = [
            "the agent has been upgraded or changed",
            "a live file has changed",
            "the bundle has changed",
            "a module has moved",
            "the policy has changed",
        ];
        match names
            .iter()
            .zip(parts(self).iter().zip(parts(fresh)))
            .find(|(_, (then, now))| *then != now)
        {
            Some((what, _)) => Err(Error::new(format!(
                "the plan is stale: {what} since it was made; nothing was changed"
            ))
            .with_hint(format!("review a new one: agent diff {}", self.slug))),
            None => Ok(()),
        }
    }
}

impl PlanFile {
    pub fn read(path: &Path) -> Result<PlanFile> {
        let bytes = std::fs::read(path).at("read the plan", path)?;
        let text = crate::document::Text::decode(&bytes)
            .map(|text| text.body)
            .unwrap_or_default();
        let plan = serde_json::from_str::<PlanFile>(&text).map_err(|cause| cause.to_string());
        plan.and_then(|plan| {
            if plan.plan == FORMAT {
                Ok(plan)
            } else {
                Err(format!("it has format {}", plan.plan))
            }
        })
        .map_err(|cause| {
            Error::new(format!(
                "{} is not a plan that this version can apply: {cause}",
                path.display()
            ))
            .with_hint("make one with `agent diff SLUG --out PLAN`")
        })
    }

    /// The settings that the plan was made with.
    pub fn settings(&self, given: Settings) -> Settings {
        Settings {
            conservative: self.conservative,
            reconcile_runtime: self.reconcile_runtime,
            no_modules: self.no_modules,
            ..given
        }
    }
}

impl Engine<'_> {
    pub(super) fn save_plan(&self, plan: &Plan, request: Option<&Request>) -> SavedPlan {
        let Comparison {
            record,
            target,
            live,
            options,
            merge,
            ..
        } = &plan.compared;
        // A memory file grows all day, and no plan depends on it unless it writes it.
        let matters = |(path, _): &&(BundlePath, _)| {
            !options
                .policy
                .for_file(path)
                .handling(&Address::of_file(path))
                .is_silent()
        };
        let modules = plan
            .modules
            .modules
            .iter()
            .chain(&plan.modules.includes)
            .map(|module| (&module.id, &module.source, &module.revision));
        let writes = merge
            .writes
            .iter()
            .map(|(path, write)| (path, write.before, write.after));
        let digest = |value: serde_json::Result<Vec<u8>>| Digest::of(value.unwrap_or_default());
        SavedPlan {
            slug: record.slug.clone(),
            origin: request.map(|request| request.origin.clone()),
            installed: record.installed,
            live: live
                .files
                .files()
                .iter()
                .filter(matters)
                .cloned()
                .collect::<Listing>()
                .id(),
            target: target.id,
            modules: digest(serde_json::to_vec(&modules.collect::<Vec<_>>())),
            result: digest(serde_json::to_vec(&writes.collect::<Vec<_>>())),
        }
    }

    pub fn write_plans(&self, path: &Path, reports: &[AgentReport]) -> Result<()> {
        let Settings {
            conservative,
            reconcile_runtime,
            no_modules,
            ..
        } = self.settings;
        let steps = reports
            .iter()
            .filter_map(|report| report.plan.clone())
            .collect();
        let file = PlanFile {
            plan: FORMAT,
            conservative,
            reconcile_runtime,
            no_modules,
            steps,
            agents: reports.to_vec(),
        };
        let text = serde_json::to_string_pretty(&file).unwrap_or_default() + "\n";
        durable::replace(
            path,
            text.as_bytes(),
            Some(false),
            self.settings.show_secrets.then_some(Access::PRIVATE),
        )
    }

    pub fn apply(&self, plans: &[SavedPlan]) -> Vec<AgentReport> {
        self.for_each(plans, false, |saved| {
            let gone = || {
                Error::new(format!("`{}` is not installed here", saved.slug))
                    .with_hint("make the plan in the home that it is for")
            };
            match self
                .store
                .ledger
                .agent(&saved.slug)
                .and_then(|record| record.ok_or_else(gone))
            {
                Ok(record) => self.upgrade_one(
                    &Named {
                        record,
                        request: saved.origin.clone().map(Request::of),
                    },
                    false,
                    Some(saved),
                ),
                Err(error) => AgentReport::named(&saved.slug).failed(&error),
            }
        })
    }
}
