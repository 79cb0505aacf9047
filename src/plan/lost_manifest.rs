//! A deleted file is an edit like any other, except the manifest: without it no agent loads.

use std::path::Path;

use super::model::UpgradePlan;
use crate::bundle::Identity;
use crate::store::Record;
use crate::wording::{PROGRAM, git_restore, shell_word};

/// The bundle's manifest, if live lacks it.
pub fn in_live<'i>(identity: &'i Identity, root: &Path) -> Option<&'i str> {
    let manifest = identity.manifest_path()?;
    match root.join(manifest).try_exists() {
        Ok(false) => Some(manifest),
        _ => None,
    }
}

/// The target's manifest, if live lacks it and `plan` does not write it.
pub(super) fn after(plan: &UpgradePlan) -> Option<&str> {
    let comparison = &plan.comparison;
    let manifest = in_live(&comparison.target.identity, &comparison.root)?;
    (!plan.merge.writes.contains_key(manifest)).then_some(manifest)
}

/// The command that brings the manifest back.
pub fn remedy(record: &Record, root: &Path, manifest: &str, is_in_project: bool) -> String {
    if is_in_project {
        return git_restore(&root.join(manifest));
    }
    format!("{PROGRAM} reset {} {}", record.slug, shell_word(manifest))
}

pub fn message(manifest: &str) -> String {
    format!("its manifest {manifest} has been deleted, so the agent cannot load")
}
