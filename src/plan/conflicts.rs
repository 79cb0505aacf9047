//! An agent's open conflicts.
//!
//! An open conflict is between live and the release that was last reconciled, so settling one needs
//! no source, and a newer target is never settled unseen.

use std::collections::{BTreeSet, HashMap};

use super::comparison::Comparison;
use super::context::Context;
use crate::error::{Error, Result, did_you_mean};
use crate::merge::{Address, Change, Reason, TreeMerge, Verdicts};
use crate::store::{Ledger, OpenConflict, Record, now};
use crate::tree::{Digest, Slug};

/// An agent's open conflicts at one moment.
pub struct OpenConflicts {
    pub comparison: Comparison,
    /// With their secrets masked.
    pub conflicts: Vec<Change>,
}

impl OpenConflicts {
    /// Compares live with the release, and keeps the conflicts that still stand.
    pub fn find(context: &Context<'_>, record: &Record) -> Result<OpenConflicts> {
        let mut comparison = Comparison::with_release(context, record)?;
        comparison.require_live()?;
        let mut changes = Vec::new();
        if record.installed != record.release {
            changes = comparison.merge(&context.store.ledger)?.changes;
        }
        changes.retain(Change::is_conflict);
        let held = changes.iter().map(|it| (it.address.clone(), it.reason));
        comparison.options.held.extend(held);
        let redactor = context.settings.redactor(&comparison.options);
        Ok(OpenConflicts {
            conflicts: redactor.changes(&changes),
            comparison,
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
                .range::<&Address, _>(address..)
                .copied()
                .take_while(|other| other.file.starts_with(address.file.trim_end_matches('/')))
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

    /// Each conflict's address, with the digest of its live value.
    pub fn marks(&self) -> HashMap<String, Option<Digest>> {
        self.conflicts
            .iter()
            .map(|change| (change.address(), change.live_mark))
            .collect()
    }
}

/// Records the release's value for each conflict that closed because live came to equal it.
pub fn closed_by_hand(ledger: &Ledger, with_release: &Comparison) -> Result<TreeMerge> {
    with_release.settle(ledger, &Verdicts::new())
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
            is_unseen: false,
        });
    }
    conflicts
}

/// Where live has the field at an address. The two differ only for an item in conflict that live has replaced, which
/// is listed under its old name.
pub fn place_in_live(context: &Context<'_>, record: &Record, address: &Address) -> Result<Address> {
    let mut recorded = record.conflicts.iter();
    if !recorded.any(|open| open.address == *address && open.reason == Reason::BothReplaced) {
        return Ok(address.clone());
    }
    let open = OpenConflicts::find(context, record)?;
    let conflict = open.conflicts.iter().find(|it| it.address == *address);
    Ok(conflict.map_or(address, Change::place_in_live).clone())
}
