//! Moves installed to what another program has written into live.

use std::collections::{BTreeMap, HashMap};

use super::{Arrival, Explainer, habits, releases};
use crate::catalog::registry::installers;
use crate::error::Result;
use crate::merge::{Address, ContentLoader, Reason};
use crate::plan::Comparison;
use crate::tree::{FileState, Side};
use crate::wording::{counted, listed};

impl Explainer<'_> {
    /// Moves installed to a later release that is in live. Returns the addresses at which live has an older one's value.
    pub(super) fn follow_closest_release(&mut self) -> Result<Vec<Address>> {
        let closest = releases::closest(self.session, &self.comparison).unwrap_or_else(|error| {
            let warning =
                format!("its source's history was not searched for what live has: {error}");
            self.explanation.warnings.push(warning);
            None
        });
        let Some(closest) = closest else {
            return Ok(Vec::new());
        };
        let arrival = Arrival::of(self.session, &self.comparison, closest.release)?;
        if !closest.is_later {
            // A deletion is no sign of a release that the agent may never have had.
            return if arrival.has_new_text {
                self.older_values(arrival)
            } else {
                Ok(Vec::new())
            };
        }
        if !arrival.is_mostly_there()
            || arrival.was_committed_before(self.session, &self.comparison, closest.committed)?
        {
            return Ok(Vec::new());
        }
        // A person may well have deleted what a release went on to remove.
        if !arrival.has_new_text {
            return Ok(arrival.present);
        }
        let Arrival {
            comparison,
            mut merge,
            lacking,
            ..
        } = arrival;
        let (installed, release) = (comparison.installed(), &comparison.target);
        // A file that the release has removed, and that was left behind, stays installed, so that it goes now.
        let is_left_behind =
            |path: &str| !release.listing.has(path) && comparison.live.files.has(path);
        merge.recorded.retain(|path, _| !is_left_behind(path));
        for (path, state) in release.listing.files() {
            if installed.get(path) != Some(*state) {
                let bytes = release.load(path, state, &self.session.store.ledger)?;
                merge.new_blobs.insert(state.digest, bytes);
            }
        }
        let files = counted(merge.recorded.len(), "file");
        self.find(format!(
            "the later release {:.12} is in {files} already, so that is no edit",
            closest.commit
        ));
        self.explanation.passed = Some(comparison.target);
        self.move_installed(merge.recorded, merge.new_blobs)?;
        Ok(lacking)
    }

    /// Moves installed to the form that the agent's installer gives a release, if that has replaced the folder.
    pub(super) fn follow_habits(&mut self) -> Result<()> {
        let Comparison {
            record,
            root,
            options,
            ..
        } = &self.comparison;
        let Some(installer) = record.placement.installer else {
            return Ok(());
        };
        let mark = record.local.installer_mark.as_ref();
        let stored = self.session.store.records.get(&record.slug)?;
        let is_written_anew = mark
            .is_some_and(|it| *it != installers::mark(&self.comparison.place()))
            || stored.is_some_and(|it| it.placement.directory != record.placement.directory);
        if !is_written_anew {
            return Ok(());
        }
        let (installed, contents) = (
            self.comparison.installed(),
            self.comparison.contents(&self.session.store.ledger),
        );
        let load = |path: &str, state: &FileState| contents.load(Side::Installed, path, state);
        let form = habits::as_installed(installer, installed, &load, root, options.limits)?;
        let paths = installed.files().iter().chain(form.listing.files());
        let mut states =
            BTreeMap::from_iter(paths.map(|(path, _)| (path.clone(), form.listing.get(path))));
        states.retain(|path, state| installed.get(path) != *state);
        drop(contents);
        if !states.is_empty() {
            let paths = listed(&Vec::from_iter(states.keys()));
            self.find(format!(
                "its installer has written these in its own way, which is no edit: {paths}"
            ));
        }
        self.move_installed(states, form.blobs)
    }

    /// The addresses at which a release that the agent has had before is back, if all of it is.
    pub(super) fn earlier_release(&mut self) -> Result<Vec<Address>> {
        for release in releases::earlier(self.session, &self.comparison)? {
            let older = self.older_values(Arrival::of(self.session, &self.comparison, release)?)?;
            if !older.is_empty() {
                return Ok(older);
            }
        }
        Ok(Vec::new())
    }

    /// The addresses at which an older release is back, if all of it is. Its files that have been removed since are
    /// installed again, or they would pass for the operator's own.
    fn older_values(&mut self, arrival: Arrival) -> Result<Vec<Address>> {
        if !arrival.is_whole() {
            return Ok(Vec::new());
        }
        let release = arrival.comparison.target;
        let (mut states, mut blobs) = (BTreeMap::new(), HashMap::new());
        for (path, state) in release.listing.files() {
            let is_removed =
                !self.comparison.installed().has(path) && !self.comparison.target.listing.has(path);
            if is_removed && arrival.present.contains(&Address::of_file(path)) {
                states.insert(path.clone(), Some(*state));
                blobs.insert(
                    state.digest,
                    release.load(path, state, &self.session.store.ledger)?,
                );
            }
        }
        if !states.is_empty() {
            let files = states.keys().map(|path| Address::of_file(path));
            self.doubt(
                files.collect(),
                Reason::OlderRelease,
                "files that a release has removed are back",
            );
            self.explanation.passed = Some(release);
            self.move_installed(states, blobs)?;
        }
        Ok(arrival.present)
    }
}
