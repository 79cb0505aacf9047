//! Checks that a project's lock names only modules that the agent's files declare.
//!
//! A reviewer reads the files and hardly the lock, so the lock chooses only among the commits of what they declare.

use crate::catalog::Session;
use crate::error::{Error, Result};
use crate::merge::TreeMerge;
use crate::modules::ModuleFiles;
use crate::plan::Comparison;
use crate::store::project::LOCK_FILE;
use crate::store::{FollowedEntry, ModulePin, ModuleRecord, Record};
use crate::wording::PROGRAM;

/// Fails if the record has a module or include that the agent, as `merge` will leave it, does not ask for.
pub fn verify_locked(session: &Session<'_>, record: &Record, merge: &TreeMerge) -> Result<()> {
    let pin = |module: &ModuleRecord| {
        Some(ModulePin {
            source: module.source.clone(),
            revision: module.revision.clone()?,
        })
    };
    let mut comparison = Comparison::with_release(session, record)?;
    comparison.target.provenance.origin.entry = Some(FollowedEntry {
        pins: Some(record.modules_and_includes().filter_map(pin).collect()),
        ..FollowedEntry::default()
    });
    let declared = super::plan(session, &comparison, merge, ModuleFiles::Skip)?;
    // With no manifest to read, the plan only repeats the record.
    let is_read = !declared.is_unchecked && record.identity().manifest.is_some();
    let is_declared = |locked: &ModuleRecord, among: &[ModuleRecord]| {
        let is_same = |it: &ModuleRecord| {
            it.id == locked.id
                && it.location == locked.location
                && locked.names.iter().all(|name| it.names.contains(name))
        };
        is_read && among.iter().any(is_same)
    };
    let modules = record.modules().iter().map(|it| (it, &declared.modules));
    let includes = record
        .reconciled
        .includes
        .iter()
        .map(|it| (it, &declared.includes));
    match modules.chain(includes).find(|(locked, among)| !is_declared(locked, among)) {
        None => Ok(()),
        Some((ModuleRecord { id, source, .. }, _)) => Err(Error::invalid(format!(
            "{LOCK_FILE} takes `{id}` from {source}, which the agent's files do not declare, so no module was put to use"
        ))
        .with_hint(format!("see who added it: git log -p {LOCK_FILE}. `{PROGRAM} upgrade {}` locks what the files declare", record.slug))),
    }
}
