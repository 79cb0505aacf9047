//! An agent's open conflicts.
//!
//! An open conflict is between live and the release that was last reconciled, so settling one needs
//! no source, and a newer target is never settled unseen.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::comparison::Comparison;
use super::context::Context;
use crate::error::{Error, Result, did_you_mean};
use crate::merge::{Address, Change, Options, Reason, TreeMerge, Verdict};
use crate::store::{Ledger, OpenConflict, Record, now};
use crate::tree::{Digest, Slug};

/// An agent's open conflicts at one moment.
pub struct OpenConflicts {
    pub comparison: Comparison,
    pub conflicts: Vec<Change>,
    /// Every address at which live differs from the release.
    differing: BTreeSet<Address>,
}

impl OpenConflicts {
    /// Compares live with the release, and keeps the conflicts that still stand.
    pub fn find(context: &Context<'_>, record: &Record) -> Result<OpenConflicts> {
        let comparison = Comparison::with_release(context, record)?;
        comparison.require_live()?;
        let mut changes = Vec::new();
        if record.installed != record.release {
            changes = comparison.merge(&context.store.ledger)?.changes;
        }
        changes.retain(|change| {
            change.is_conflict() || !matches!(change.reason, Reason::Layout | Reason::Mode)
        });
        let differing = changes
            .iter()
            .map(|change| change.address.clone())
            .collect();
        changes.retain(Change::is_conflict);
        Ok(OpenConflicts {
            comparison,
            conflicts: changes,
            differing,
        })
    }

    pub fn slug(&self) -> &Slug {
        &self.comparison.record.slug
    }

    /// The conflicts at or inside the given addresses. The exact address of one selects that one alone.
    pub fn select(&self, addresses: &[Address]) -> Result<Vec<&Change>> {
        let open: BTreeSet<&Address> = self
            .conflicts
            .iter()
            .map(|change| &change.address)
            .collect();
        let mut selected = BTreeSet::new();
        for address in addresses {
            if !address.is_file() && open.contains(address) {
                selected.insert(address);
                continue;
            }
            let inside: Vec<&Address> = open
                .iter()
                .copied()
                .filter(|other| address.covers(other))
                .collect();
            if inside.is_empty() {
                return Err(self.none_at(address));
            }
            selected.extend(inside);
        }
        Ok(self
            .conflicts
            .iter()
            .filter(|change| selected.contains(&change.address))
            .collect())
    }

    fn none_at(&self, address: &Address) -> Error {
        let slug = self.slug();
        let known: Vec<String> = self.conflicts.iter().map(Change::address).collect();
        let near = did_you_mean(&address.to_string(), known.iter().map(String::as_str));
        let hint = near.unwrap_or_else(|| {
            format!("`agent conflicts {slug}` lists them; one that only `diff` shows is opened by `agent upgrade {slug}`")
        });
        Error::not_found(format!("`{slug}` has no open conflict at {address}")).with_hint(hint)
    }

    /// The merge that carries out these verdicts and nothing else.
    pub fn settle(
        &self,
        ledger: &Ledger,
        verdicts: BTreeMap<Address, Verdict>,
    ) -> Result<TreeMerge> {
        let held = self
            .conflicts
            .iter()
            .map(|change| (change.address.clone(), change.reason));
        let options = Options {
            only: Some(verdicts),
            held: held.collect(),
            ..self.comparison.options.clone()
        };
        self.comparison.merge_with(ledger, &options)
    }

    /// Each conflict's address, with the digest of its live value.
    pub fn marks(&self) -> HashMap<String, Option<Digest>> {
        self.conflicts
            .iter()
            .map(|change| (change.address(), change.live_mark))
            .collect()
    }

    /// Records the release's value for each conflict that closed because live came to equal it.
    pub fn closed_by_hand(&self, ledger: &Ledger) -> Result<TreeMerge> {
        let mut verdicts = BTreeMap::new();
        for conflict in &self.comparison.record.conflicts {
            if self.is_in_sync(&conflict.address) {
                verdicts.insert(conflict.address.clone(), Verdict::Reset);
            }
        }
        if verdicts.is_empty() {
            return Ok(TreeMerge::default());
        }
        let merge = self.settle(ledger, verdicts)?;
        Ok(TreeMerge {
            recorded: merge.recorded,
            made: merge.made,
            ..TreeMerge::default()
        })
    }

    /// Whether live equals the release at an address, inside it and around it.
    fn is_in_sync(&self, address: &Address) -> bool {
        let next = self.differing.range(address..).next();
        if next.is_some_and(|other| address.covers(other)) {
            return false;
        }
        let parents = std::iter::successors(address.parent(), Address::parent);
        let mut holders = parents.chain([Address::of_file(&address.file)]);
        !holders.any(|holder| self.differing.contains(&holder))
    }
}

/// The conflicts among `changes` as the ledger stores them, each as old as it is in `record`.
pub fn to_record(record: &Record, changes: &[Change]) -> Vec<OpenConflict> {
    let opened: HashMap<String, i64> = record
        .conflicts
        .iter()
        .map(|open| (open.address.to_string(), open.since))
        .collect();
    let mut conflicts = Vec::new();
    for change in changes.iter().filter(|change| change.is_conflict()) {
        conflicts.push(OpenConflict {
            address: change.address.clone(),
            reason: change.reason,
            since: opened.get(&change.address()).copied().unwrap_or_else(now),
            live_mark: change.live_mark,
        });
    }
    conflicts
}
