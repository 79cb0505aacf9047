//! Cuts an agent's view down to some addresses, for `agent diff SLUG ADDRESS...`.

use super::agent::{AgentView, NotShown};
use super::changes::ChangeCounts;
use crate::merge::{Address, Change};

impl AgentView {
    /// Keeps the changes at, inside or around `addresses`. The drift stays that of the whole agent.
    pub fn narrow(&mut self, addresses: &[Address]) {
        let risky_before = self.risky();
        let all = std::mem::take(&mut self.changes);
        let (kept, others): (Vec<Change>, Vec<Change>) = all
            .into_iter()
            .partition(|change| addresses.iter().any(|address| overlaps(address, change)));
        for address in addresses {
            if self.error.is_none() && !kept.iter().any(|change| overlaps(address, change)) {
                self.warn(&format!("nothing differs at {address}"));
            }
        }
        let modules = self.modules.drain(..).chain(self.includes.drain(..));
        let moving = modules.filter(|module| module.state.is_behind()).count();
        self.counts = ChangeCounts::of(&kept);
        self.changes = kept;
        self.set_risks(Vec::new());
        self.not_shown = Some(NotShown {
            changes: others.len() + moving,
            risky: risky_before - self.risky(),
        });
    }
}

/// Whether either address covers the other: a file that is added whole has one change for all its fields.
fn overlaps(address: &Address, change: &Change) -> bool {
    let typed = address.file.strip_prefix("./").unwrap_or(&address.file);
    let address = Address {
        file: typed.to_owned(),
        ..address.clone()
    };
    address.covers(&change.address) || change.address.covers(&address)
}
