//! The rules and options that an agent is merged with.

use crate::bundle::{self, POLICY_FILE, PolicyFile};
use crate::catalog::{Session, Target};
use crate::error::{Error, Result};
use crate::merge::policy::PolicyRules;
use crate::merge::{MergeOptions, MergePolicy};
use crate::store::{Ledger, Record};
use crate::tree::Listing;

/// Later wins: the kind's defaults, the bundle's own file, the operator's rules for all agents,
/// then those for this one.
pub fn policy(session: &Session<'_>, slug: &str, target: &Target) -> Result<MergePolicy> {
    let config = &session.store.config;
    let mut policy = target.identity.kind.policy();
    if let Some(rules) = shipped_rules(&session.store.ledger, target)? {
        policy = policy.then(POLICY_FILE, &rules);
    }
    policy = policy.then("config.yaml", &config.policy);
    if let Some(own) = config.agents.get(slug) {
        policy = policy.then(format!("config.yaml, agents.{slug}"), &own.policy);
    }
    Ok(policy)
}

fn shipped_rules(ledger: &Ledger, target: &Target) -> Result<Option<PolicyRules>> {
    let Some(state) = target.listing.get(POLICY_FILE) else {
        return Ok(None);
    };
    if state.size > PolicyFile::LARGEST {
        let error = Error::invalid(format!("{POLICY_FILE} is not a small text file"));
        return Err(error.with_hint("correct the file; nothing in it is used until then"));
    }
    let bytes = match &target.root {
        _ if !state.is_link() => Some(target.load(POLICY_FILE, &state, ledger)?),
        Some(root) => bundle::read_if_file(&root.join(POLICY_FILE), PolicyFile::LARGEST)?,
        None => None,
    };
    bytes.map(|bytes| PolicyFile::rules(&bytes)).transpose()
}

/// How to merge an agent with `target`.
pub fn options(session: &Session<'_>, record: &Record, target: &Target) -> Result<MergeOptions> {
    let settings = &session.settings;
    let held = record
        .reconciled
        .conflicts
        .iter()
        .map(|conflict| (conflict.address.clone(), conflict.reason));
    Ok(MergeOptions {
        policy: policy(session, &record.slug, target)?,
        limits: session.store.config.limits,
        held: held.collect(),
        conservative: settings.conservative,
        reconcile_runtime: settings.reconcile_runtime,
        explain_files: settings.explain_files,
        deletions: record.reconciled.deletions.clone(),
        ..MergeOptions::default()
    })
}

/// The `secret` rules of the installed release, if the target's differ. What was a secret stays one.
pub(super) fn earlier_secrets(
    ledger: &Ledger,
    installed: &Listing,
    target: &Listing,
) -> Option<PolicyRules> {
    let state = installed.get(POLICY_FILE)?;
    if target.get(POLICY_FILE) == Some(state) {
        return None;
    }
    let bytes = ledger.content(state.digest).ok()?;
    Some(PolicyFile::rules(&bytes).ok()?.only_secrets())
}
