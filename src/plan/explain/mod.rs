//! Tries all else that could explain a difference between live and installed, before it is called an edit.
//!
//! Where the records show what happened, installed moves to what is really there, and the merge does the rest. Where
//! a person may have made the difference, live keeps it and a conflict asks once.

mod arrival;
mod releases;
mod untracked;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use arrival::Arrival;
use arrival::{is_chosen, overlaps};

use super::{Comparison, InstalledFiles, NoteReview, RestoreScope, conflicts};
use crate::catalog::{Session, Target};
use crate::document::DecodedText;
use crate::error::Result;
use crate::merge::text::conflict_markers;
use crate::merge::{Address, Change, Class, ContentLoader, Reason, TreeMerge};
use crate::store::project::{LockedRelease, portable_address};
use crate::store::{Record, UntrackedBase};
use crate::tree::{BundlePath, Digest, FileState, Listing, Side};
use crate::wording::{counted, listed};

/// The folder of the cache that says which live states hold nothing but edits.
const ONLY_EDITS: &str = "only-edits";

/// What was found to be no edit.
#[derive(Default)]
pub struct Explanation {
    /// A sentence for each cause.
    pub findings: Vec<String>,
    pub warnings: Vec<String>,
    /// Another release that installed has taken files from.
    pub passed: Option<Target>,
}

/// A comparison whose installed side is being brought to what live was really made from.
pub struct Explainer<'a> {
    session: &'a Session<'a>,
    comparison: Comparison,
    /// How installed has moved so far, and the content that the ledger lacks for that.
    moved: TreeMerge,
    /// The merge of the comparison as it is now, if that has been made.
    merge: Option<TreeMerge>,
    explanation: Explanation,
}

impl<'a> Explainer<'a> {
    /// Takes note of what is certain: the files that git did not bring.
    pub fn new(session: &'a Session<'a>, comparison: Comparison) -> Result<Self> {
        let mut explainer = Explainer {
            session,
            comparison,
            moved: TreeMerge::default(),
            merge: None,
            explanation: Explanation::default(),
        };
        let stale = untracked::last_written(session, &explainer.comparison)?;
        if !stale.is_empty() {
            let paths = listed(&Vec::from_iter(stale.keys()));
            explainer.find(format!(
                "git does not carry these, so they are as this clone last wrote them: {paths}"
            ));
            explainer.move_installed(stale, HashMap::new())?;
        }
        Ok(explainer)
    }

    /// Whether anything has been found to be no edit.
    pub fn has_findings(&self) -> bool {
        !self.explanation.findings.is_empty()
    }

    /// Looks for other releases and for git's markers in whatever would count as an edit.
    pub fn examine_edits(&mut self) -> Result<()> {
        let merge = self.take_merge()?;
        let (installed, live) = (self.comparison.installed(), &self.comparison.live.files);
        let is_written_to = || {
            live.files()
                .iter()
                .any(|(path, state)| installed.get(path) != Some(*state))
        };
        let has_edits = merge.changes.iter().any(involves_edit)
            || (!merge.writes.is_empty() && is_written_to());
        self.merge = Some(merge);
        let scratch = &self.session.store.scratch;
        let is_known = |key: &String| scratch.load::<()>(ONLY_EDITS, key).is_some();
        if !has_edits || self.keys(installed, live).iter().any(is_known) {
            return Ok(());
        }

        let findings = self.explanation.findings.len();
        let mut older = self.follow_closest_release()?;
        if older.is_empty() {
            older = self.earlier_release()?;
        }
        self.doubt_older(&older)?;
        self.doubt_markers()?;
        if let Some(merge) = &self.merge
            && self.explanation.findings.len() == findings
            && self.explanation.warnings.is_empty()
            && !merge.changes.iter().any(|it| it.reason.doubts_edit())
        {
            self.remember_only_edits(merge);
        }
        Ok(())
    }

    /// Puts the overrides that have vanished back into live, as the merge will see it.
    pub fn review_notes(
        &mut self,
        before_move: Option<&Record>,
        scope: RestoreScope,
    ) -> Result<NoteReview> {
        let review = NoteReview::of(self.session, &mut self.comparison, before_move, scope)?;
        self.merge.take_if(|_| !review.restored.is_empty());
        Ok(review)
    }

    /// Merges, after taking note of the open conflicts that the operator has closed by hand.
    pub fn finish(mut self) -> Result<(Comparison, TreeMerge, Explanation)> {
        let Comparison {
            record,
            target,
            restoration,
            ..
        } = &self.comparison;
        // An installer that overwrote a field has not settled its conflict.
        if !record.reconciled.conflicts.is_empty()
            && target.id != record.reconciled.release
            && restoration.writes.is_empty()
        {
            let with_release = Comparison::with_release(self.session, record)?;
            let mut closed = conflicts::closed_by_hand(&self.session.store.ledger, &with_release)?;
            closed
                .recorded
                .retain(|path, _| !self.moved.recorded.contains_key(path));
            self.move_installed(closed.recorded, closed.new_blobs)?;
        }
        let mut merge = self.take_merge()?;
        merge.recorded = self
            .moved
            .recorded
            .into_iter()
            .chain(merge.recorded)
            .collect();
        merge.new_blobs.extend(self.moved.new_blobs);
        Ok((self.comparison, merge, self.explanation))
    }

    fn take_merge(&mut self) -> Result<TreeMerge> {
        match self.merge.take() {
            Some(merge) => Ok(merge),
            None => self.comparison.merge(&self.session.store.ledger),
        }
    }

    fn find(&mut self, finding: String) {
        tracing::debug!(agent = %self.comparison.record.slug, "{finding}");
        self.explanation.findings.push(finding);
    }

    fn move_installed(
        &mut self,
        states: BTreeMap<BundlePath, Option<FileState>>,
        blobs: HashMap<Digest, Vec<u8>>,
    ) -> Result<()> {
        if states.is_empty() {
            return Ok(());
        }
        self.merge = None;
        let listing = self.comparison.installed().with(&states);
        self.moved.recorded.extend(states);
        self.moved.new_blobs.extend(blobs);
        let installed = InstalledFiles::Stored(listing, self.moved.new_blobs.clone());
        self.comparison.start_from(self.session, installed)
    }

    /// Moves installed to a later release that is in live. Returns the addresses at which live has an older one's value.
    fn follow_closest_release(&mut self) -> Result<Vec<Address>> {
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
            return self.older_values(arrival);
        }
        if !arrival.is_mostly_there() {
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

    /// The addresses at which a release that the agent has had before is back, if all of it is.
    fn earlier_release(&mut self) -> Result<Vec<Address>> {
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

    /// Turns the edits at these addresses into questions.
    fn doubt_older(&mut self, older: &[Address]) -> Result<()> {
        let merge = self.take_merge()?;
        let doubted = merge.changes.iter().filter(|change| {
            let is_value = !matches!(
                change.reason,
                Reason::Layout | Reason::Mode | Reason::Reordered | Reason::Protected
            );
            involves_edit(change)
                && !change.is_conflict()
                && is_value
                && overlaps(&change.address, older)
                && !is_chosen(&self.comparison.record, &change.address)
        });
        let doubted = Vec::from_iter(doubted.map(|change| change.address.clone()));
        self.merge = Some(merge);
        self.doubt(
            doubted,
            Reason::OlderRelease,
            "an older release is back, by no command of ours",
        );
        Ok(())
    }

    /// Turns each file with conflict markers that no release has into a question.
    fn doubt_markers(&mut self) -> Result<()> {
        let comparison = &self.comparison;
        let contents = comparison.contents(&self.session.store.ledger);
        let count = |side, listing: &Listing, path: &str| -> Result<usize> {
            let state = listing.get(path);
            let Some(state) = state.filter(|it| it.size <= comparison.options.limits.parsed_bytes)
            else {
                return Ok(0);
            };
            let bytes = contents.load(side, path, &state)?;
            Ok(DecodedText::decode(&bytes).map_or(0, |text| conflict_markers(&text.body).len()))
        };
        let (installed, target) = (comparison.installed(), &comparison.target.listing);
        let mut marked = Vec::new();
        for (path, state) in comparison.live.files.files() {
            let address = Address::of_file(path);
            if ![installed, target]
                .iter()
                .any(|it| it.get(path) == Some(*state))
                && !comparison.options.policy.of_whole_file(path).is_silent()
                && !comparison.record.reconciled.confirmed.contains(&address)
                && let in_live @ 1.. = count(Side::Live, &comparison.live.files, path)?
                && in_live
                    > count(Side::Installed, installed, path)?.max(count(
                        Side::Target,
                        target,
                        path,
                    )?)
            {
                marked.push(address);
            }
        }
        drop(contents);
        self.doubt(marked, Reason::Markers, "git has left conflict markers");
        Ok(())
    }

    fn doubt(&mut self, addresses: Vec<Address>, reason: Reason, cause: &str) {
        if addresses.is_empty() {
            return;
        }
        self.find(format!("{cause}: {}", listed(&addresses)));
        let held = addresses.into_iter().map(|address| (address, reason));
        self.comparison.options.held.extend(held);
        self.merge = None;
    }

    /// Keys for live's differences from installed: one for any target, and one for just the present target.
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
        [format!("{state} {}", target.id), state]
    }

    /// Spares the search until live changes, before this merge is written and after.
    fn remember_only_edits(&self, merge: &TreeMerge) {
        let Comparison { live, target, .. } = &self.comparison;
        let installed = self.comparison.installed();
        let written = merge
            .writes
            .iter()
            .map(|(path, write)| (path.clone(), write.after));
        let upgraded = (
            installed.with(&merge.recorded),
            live.files.with(&written.collect()),
        );
        // A release that comes after a fresh answer cannot be in live now. One that an old answer lacks can.
        let is_fresh = target.provenance.age.is_none() && target.provenance.stale_because.is_none();
        for (installed, live) in [(installed, &live.files), (&upgraded.0, &upgraded.1)] {
            let key = &self.keys(installed, live)[usize::from(is_fresh)];
            self.session.store.scratch.save(ONLY_EDITS, key, &());
        }
    }
}

impl Explanation {
    /// Brings a record's notes on who made what up to date, for when `merge` has been written.
    pub fn note(
        &self,
        session: &Session<'_>,
        comparison: &Comparison,
        merge: &TreeMerge,
        after: &mut Record,
    ) {
        let edits = merge.changes.iter().filter(|change| involves_edit(change));
        let is_edit = |address: &Address| overlaps(address, edits.clone().map(|it| &it.address));
        let is_own_file = |address: &Address| {
            address.is_file()
                && !comparison.target.listing.has(&address.file)
                && comparison.root.join(&address.file).exists()
        };
        after
            .reconciled
            .confirmed
            .retain(|it| is_edit(it) || is_own_file(it));
        after.local.set_fields.retain(is_edit);
        let deleted = edits
            .clone()
            .map(|change| &change.address)
            .filter(|address| {
                address.is_file()
                    && comparison.live.files.get(&address.file).is_none()
                    && !after.reconciled.confirmed.contains(address)
            });
        let unknown =
            untracked::unknown_to_git(session, comparison, BTreeSet::from_iter(deleted.cloned()));
        after.reconciled.confirmed.extend(unknown);

        let local = &mut after.local;
        local.untracked_base = UntrackedBase::Current;
        if after.reconciled.installed == after.reconciled.release {
            local.passed_releases.clear();
        } else if let Some((release, root)) =
            self.passed.as_ref().zip(session.store.homes.project())
        {
            let source = portable_address(root, &release.provenance.source.to_string());
            local
                .passed_releases
                .extend(source.map(|source| LockedRelease {
                    source,
                    revision: release.provenance.origin.revision.clone(),
                    digest: release.id,
                }));
        }
    }
}

/// Whether a change rests on live's differing from installed.
fn involves_edit(change: &Change) -> bool {
    change.class != Class::CleanApply || change.reason == Reason::Merged
}
