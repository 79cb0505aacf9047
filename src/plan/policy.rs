//! The rules and options that an agent is merged with.

use crate::bundle::{self, POLICY_FILE, PolicyFile};
use crate::catalog::{Session, Target};
use crate::error::{Error, Result};
use crate::merge::policy::{PolicyRule, PolicyRules, RuleBehaviour};
use crate::merge::{MergeOptions, MergePolicy};
use crate::store::{Ledger, Record, SecretNote};
use crate::tree::{Listing, Slug};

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
    let policy = policy(session, &record.slug, target)?;
    let policy = with_earlier_secrets(&session.store.ledger, &record.slug, policy)?;
    let mut unfetched = target.provenance.origin.unfetched.clone();
    unfetched.retain(|path| !policy.ignores_file(path));
    // A lock may have been put in another order by hand.
    unfetched.sort();
    Ok(MergeOptions {
        policy,
        unfetched,
        disowned: target.provenance.ignored.clone(),
        limits: session.store.config.limits,
        held: held.collect(),
        conservative: settings.conservative,
        reconcile_runtime: settings.reconcile_runtime,
        explain_files: settings.explain_files,
        deletions: record.reconciled.deletions.clone(),
        ..MergeOptions::default()
    })
}

/// Adds the `secret` rules of every release that the agent has been compared with, so that none goes with its release.
fn with_earlier_secrets(ledger: &Ledger, slug: &Slug, policy: MergePolicy) -> Result<MergePolicy> {
    let known = ledger.secret_notes(slug, SecretNote::Rule)?;
    let present = policy.bundle_secret_patterns();
    let new = Vec::from_iter(present.difference(&known).cloned());
    ledger.note_secrets(slug, SecretNote::Rule, &new);
    let gone = known.difference(&present);
    let rules = gone.flat_map(|pattern| PolicyRule::new(pattern, RuleBehaviour::BundleSecret));
    Ok(policy.then(POLICY_FILE, &PolicyRules(rules.collect())))
}

/// Adds the `secret` rules of the installed release, which in a project this machine may never have merged with.
pub(super) fn with_installed_secrets(
    ledger: &Ledger,
    slug: &Slug,
    policy: MergePolicy,
    [installed, target]: [&Listing; 2],
) -> Result<MergePolicy> {
    if let Some(state) = installed.get(POLICY_FILE)
        && target.get(POLICY_FILE) != Some(state)
        && let Ok(bytes) = ledger.content(state.digest)
        && let Ok(rules) = PolicyFile::rules(&bytes)
    {
        let policy = policy.then(POLICY_FILE, &rules.only_secrets());
        return with_earlier_secrets(ledger, slug, policy);
    }
    Ok(policy)
}
