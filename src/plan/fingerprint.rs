//! Names a plan by what was compared, so that it can be reviewed now and carried out later.

use serde::{Deserialize, Serialize};

use super::model::Plan;
use super::request::Request;
use crate::error::{Error, Result};
use crate::merge::Address;
use crate::store::Origin;
use crate::tree::{Digest, Listing, Slug};

/// The digests of a plan's inputs and result. It holds no content: the upgrade is refused unless
/// planning again gives the very same. This is a released format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    pub slug: Slug,
    /// The bundle that was named, if it was not the agent's usual one.
    pub origin: Option<Origin>,
    installed: Digest,
    live: Digest,
    target: Digest,
    modules: Digest,
    result: Digest,
}

impl Fingerprint {
    pub fn of(plan: &Plan, request: Option<&Request>) -> Fingerprint {
        let modules = plan.modules.modules.iter().chain(&plan.modules.includes);
        let modules = modules.map(|module| (&module.id, &module.source, &module.revision));
        let writes = plan
            .merge
            .writes
            .iter()
            .map(|(path, write)| (path, write.before, write.after));
        Fingerprint {
            slug: plan.slug().clone(),
            origin: request.map(|request| request.origin.clone()),
            installed: plan.comparison.record.installed,
            live: compared_files(plan).id(),
            target: plan.comparison.target.id,
            modules: digest_of_all(modules),
            result: digest_of_all(writes),
        }
    }

    /// Fails, and says what has changed, unless `fresh` is the same plan.
    pub fn check(&self, fresh: &Fingerprint) -> Result<()> {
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
        let argument = match &self.origin {
            Some(origin) => origin.argument_for(&self.slug),
            None => self.slug.to_string(),
        };
        Err(Error::stale(message).with_hint(format!("review a new one: agent diff {argument}")))
    }
}

/// The live files that the plan depends on. Those that the policy never reports are left out, so
/// that a runtime's growing memory does not make a plan stale.
fn compared_files(plan: &Plan) -> Listing {
    let policy = &plan.comparison.options.policy;
    let mut files = plan.comparison.live.files.files().to_vec();
    files.retain(|(path, _)| {
        !policy
            .for_file(path)
            .handling(&Address::of_file(path))
            .is_silent()
    });
    Listing::from_sorted(files)
}

fn digest_of_all(items: impl Iterator<Item = impl Serialize>) -> Digest {
    let items: Vec<_> = items.collect();
    Digest::of(serde_json::to_vec(&items).unwrap_or_default())
}
