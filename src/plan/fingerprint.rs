//! Names a plan by what was compared, so that it can be reviewed now and carried out later.

use serde::{Deserialize, Serialize};

use super::model::UpgradePlan;
use crate::catalog::BundleRequest;
use crate::error::{Error, Result};
use crate::store::Origin;
use crate::tree::{Digest, Listing, Slug};
use crate::wording::PROGRAM;

/// The digests of a plan's inputs and result. It holds no content: the upgrade is refused unless
/// planning again gives the very same. This is a released format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanFingerprint {
    pub slug: Slug,
    /// The bundle that was named, if it was not the agent's usual one.
    origin: Option<NamedBundle>,
    installed: Digest,
    live: Digest,
    target: Digest,
    modules: Digest,
    result: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct NamedBundle {
    address: String,
    /// If the address is that of an index: the entry's key, and the version that was asked for.
    entry: Option<(String, Option<String>)>,
}

impl PlanFingerprint {
    /// The bundle that the plan was made for, if that was not the agent's usual one.
    pub fn request(&self) -> Option<BundleRequest> {
        let NamedBundle { address, entry } = self.origin.clone()?;
        Some(BundleRequest::of(match entry {
            Some((key, version)) => Origin::listed(address, &key, version.as_deref()),
            None => Origin::at(address),
        }))
    }

    pub fn of(plan: &UpgradePlan, request: Option<&BundleRequest>) -> PlanFingerprint {
        let modules = plan.modules.modules.iter().chain(&plan.modules.includes);
        let modules = modules.map(|module| (&module.id, &module.source, &module.revision));
        let writes = plan
            .merge
            .writes
            .iter()
            .map(|(path, write)| (path, write.before, write.after));
        PlanFingerprint {
            slug: plan.slug().clone(),
            origin: request.map(|BundleRequest { origin, .. }| NamedBundle {
                address: origin.address.to_string(),
                entry: origin.entry.clone().map(|entry| (entry.key, entry.version)),
            }),
            installed: plan.comparison.record.reconciled.installed,
            live: compared_files(plan).id(),
            target: plan.comparison.target.id,
            modules: digest_of_all(modules),
            result: digest_of_all(writes),
        }
    }

    /// Fails, and says what has changed, unless `fresh` is the same plan.
    pub fn check(&self, fresh: &PlanFingerprint) -> Result<()> {
        let change = if self.installed != fresh.installed {
            "the agent has been upgraded or changed"
        } else if self.live != fresh.live {
            "a live file has changed"
        } else if self.target != fresh.target {
            "the bundle has changed"
        } else if self.modules != fresh.modules {
            "a module has moved"
        } else if self.result != fresh.result {
            "the policy has changed"
        } else {
            return Ok(());
        };
        let message = format!("the plan is stale: {change} since it was made; nothing was changed");
        let argument = match self.request() {
            Some(request) => request.origin.argument_for(&self.slug),
            None => self.slug.to_string(),
        };
        Err(Error::stale(message).with_hint(format!("review a new one: {PROGRAM} diff {argument}")))
    }
}

/// The live files that the plan depends on. Those that the policy never reports are left out, so
/// that a runtime's growing memory does not make a plan stale.
fn compared_files(plan: &UpgradePlan) -> Listing {
    let policy = &plan.comparison.options.policy;
    plan.comparison
        .live
        .files
        .filtered(|path, _| !policy.of_whole_file(path).is_silent())
}

fn digest_of_all(items: impl Iterator<Item = impl Serialize>) -> Digest {
    let items: Vec<_> = items.collect();
    Digest::of(serde_json::to_vec(&items).unwrap_or_default())
}
