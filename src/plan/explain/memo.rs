//! Remembers, in the cache, the states of live in which nothing but edits was found.

use super::Explainer;
use crate::merge::TreeMerge;
use crate::plan::Comparison;
use crate::tree::Listing;

const ONLY_EDITS: &str = "only-edits";

impl Explainer<'_> {
    pub(super) fn is_known_for_only_edits(&self) -> bool {
        let scratch = &self.session.store.scratch;
        let keys = self.keys(self.comparison.installed(), &self.comparison.live.files);
        keys.iter()
            .any(|key| scratch.load::<()>(ONLY_EDITS, key).is_some())
    }

    /// Keys for live's differences from installed: the first for just the present target, the second for any.
    fn keys(&self, installed: &Listing, live: &Listing) -> [String; 2] {
        let Comparison { record, target, .. } = &self.comparison;
        let differing = live.filtered(|path, state| installed.get(path) != Some(state));
        let absent = installed.filtered(|path, _| live.get(path).is_none());
        let chosen = (&record.reconciled.confirmed, &record.local.set_fields);
        let state = format!(
            "{} {} {} {chosen:?}",
            installed.id(),
            differing.id(),
            absent.id()
        );
        [
            format!("{state} {}", target.provenance.revision(target.id)),
            state,
        ]
    }

    /// Spares the search until live changes, before this merge is written and after.
    pub(super) fn remember_only_edits(&self, merge: &TreeMerge) {
        let Comparison { live, target, .. } = &self.comparison;
        let installed = self.comparison.installed();
        let upgraded = (
            installed.with(&merge.recorded),
            self.comparison.live_after(merge),
        );
        // After a fresh answer live can hold no unknown release, so the finding is good for any later target too.
        let is_fresh = target.provenance.age.is_none() && target.provenance.stale_because.is_none();
        for (installed, live) in [(installed, &live.files), (&upgraded.0, &upgraded.1)] {
            let key = &self.keys(installed, live)[usize::from(is_fresh)];
            self.session.store.scratch.save(ONLY_EDITS, key, &());
        }
    }
}
