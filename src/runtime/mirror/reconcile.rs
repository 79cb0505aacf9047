//! Works out, from a pull, what was edited in the runtime and what of a push has arrived there.
//!
//! It compares the mirror with the mirror at the last [`SyncPoint`], and a pull with the pull at that
//! point. Nothing here writes.

use std::collections::BTreeMap;

use super::arrival::{PushedList, holds, reshaped_lists};
use super::connection::Connection;
use super::pull::{Pull, garbage};
use super::trees::{MergedTree, Trees, only_at, with_rules};
use crate::bundle::{Identity, Snapshot};
use crate::document::{Data, Format};
use crate::error::Result;
use crate::merge::edit::{self, with_document};
use crate::merge::policy::{Behaviour, Handling, Rule, Rules};
use crate::merge::{Address, Change, Class, Options, Reason};
use crate::store::{Record, Store, SyncPoint};
use crate::tree::{FileState, Listing, Sides};

/// When a pull was made.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// Whatever differs from what was pushed has not arrived. It is no edit of the operator's.
    AfterPush,
    /// Whatever differs from the last pull is an edit of the operator's.
    AnyOther,
}

/// An agent's mirror, and its last sync point.
pub struct Mirror<'a> {
    connection: &'a Connection<'a>,
    identity: Identity,
    pub trees: Trees<'a>,
    /// The files in our directory.
    pub files: Listing,
    synced_files: Listing,
    synced_pull: Listing,
    /// For telling what differs, whether or not a pull would show it.
    options: Options,
    /// Like `options`, but blind to what a pull does not carry.
    reported: Options,
}

/// What a pull means for a mirror.
pub struct Reconciled {
    /// What our directory should hold: its files, with the edits made in the runtime.
    pub files: Listing,
    /// The mirror's side of the new sync point. It lacks what has still to be pushed.
    pub synced_files: Listing,
    /// The fields that were edited in the runtime while a change of ours was on its way to them.
    pub clashes: Vec<Address>,
    /// The changes of ours that the pull does not show.
    pub missing: Vec<Address>,
}

impl<'a> Mirror<'a> {
    /// Lists an installed agent's directory. One that is gone has no files.
    pub fn read(
        store: &'a Store,
        record: &Record,
        connection: &'a Connection<'a>,
    ) -> Result<Mirror<'a>> {
        let root = record.live(&store.homes);
        let mut mirror = Mirror::unsynced(store, &record.identity, connection);
        if root.is_dir() {
            let snapshot = store.scratch.with_stamps(&root, |stamps| {
                Snapshot::read(&root, stamps, &store.config.limits)
            })?;
            mirror.trees.add(&snapshot.root, &snapshot.listing);
            mirror.files = snapshot.listing;
        }
        if let Some(point) = record.sync {
            mirror.synced_files = store.ledger.listing(point.mirrored)?;
            mirror.synced_pull = store.ledger.listing(point.pulled)?;
        }
        Ok(mirror)
    }

    /// A mirror with no files, of an agent that its runtime has never had.
    pub fn unsynced(
        store: &'a Store,
        identity: &Identity,
        connection: &'a Connection<'a>,
    ) -> Mirror<'a> {
        // Who owns a field is the engine's question. Here every edit counts, memory and queues too.
        let usual = Options {
            policy: identity.kind.policy(),
            limits: store.config.limits,
            explain_files: true,
            ..Options::default()
        };
        let options = usual.for_undo();
        let policy = options
            .policy
            .clone()
            .then("unreported", &connection.unreported);
        Mirror {
            connection,
            identity: identity.clone(),
            trees: Trees::new(&store.ledger),
            files: Listing::EMPTY,
            synced_files: Listing::EMPTY,
            synced_pull: Listing::EMPTY,
            reported: Options {
                policy: policy.then("export stamps", &stamps(identity)),
                ..options.clone()
            },
            options,
        }
    }

    /// This mirror as if the runtime had last been known to hold exactly `release`.
    pub fn starting_from(self, release: &Listing) -> Mirror<'a> {
        Mirror {
            synced_files: release.clone(),
            synced_pull: release.clone(),
            ..self
        }
    }

    /// Whether there is nothing to push.
    pub fn is_delivered(&self) -> bool {
        self.files == self.synced_files
    }

    /// What has changed in our directory since the runtime last had all of it.
    pub fn pending(&self) -> Result<Vec<Change>> {
        Ok(self
            .trees
            .difference(&self.synced_files, &self.files, &self.options)?
            .changes)
    }

    /// The changes that remove the agent from its runtime.
    pub fn removal(&self) -> Result<Vec<Change>> {
        Ok(self
            .trees
            .difference(&self.files, &Listing::EMPTY, &self.options)?
            .changes)
    }

    /// Makes a pull's files known, and refuses it if it is no agent.
    pub fn accept(&mut self, pull: &Pull) -> Result<()> {
        self.trees.add(pull.root(), pull.listing());
        if pull.is_empty() || *pull.listing() == self.synced_pull {
            return Ok(());
        }
        if let Some(manifest) = self.identity.manifest_path()
            && self.synced_pull.get(manifest).is_some()
            && pull.listing().get(manifest).is_none()
        {
            return Err(garbage(self.connection, format!("it has no {manifest}")));
        }
        let mut earlier = self.synced_pull.paths().peekable();
        if earlier.peek().is_some() && earlier.all(|path| pull.listing().get(path).is_none()) {
            return Err(garbage(self.connection, "it has none of the agent's files"));
        }
        for (path, state) in pull.listing().files() {
            if self.synced_pull.get(path) != Some(*state)
                && let Some(ours) = self.files.get(path)
                && let Some(fault) = self.fault_of(path, state)?
                && self.fault_of(path, &ours)?.is_none()
            {
                return Err(garbage(self.connection, fault));
            }
        }
        Ok(())
    }

    /// Why a file of data would not load, if it would not.
    fn fault_of(&self, path: &str, state: &FileState) -> Result<Option<String>> {
        let limits = &self.options.limits;
        let is_data = matches!(
            Format::of(path),
            Some(Format::Json | Format::Yaml | Format::Toml)
        );
        let is_manifest = self.identity.manifest_path() == Some(path);
        if !(is_data || is_manifest) || state.is_link() || state.size > limits.parsed_bytes {
            return Ok(None);
        }
        let bytes = self.trees.content(state)?;
        let has_fields = with_document(path, &bytes, limits.nesting, |_, document| {
            Ok(document.data().is_map() && !document.data().entries().is_empty())
        });
        Ok(match has_fields {
            Err(error) => Some(error.to_string()),
            Ok(false) if is_manifest => Some(format!("{path} has no fields")),
            Ok(_) => None,
        })
    }

    /// What an accepted pull means.
    pub fn reconcile(&self, pulled: &Listing, moment: Moment) -> Result<Reconciled> {
        let mut pending = Vec::new();
        let mut missing = Vec::new();
        if !self.is_delivered() {
            pending = addresses(
                self.pending()?
                    .iter()
                    .filter(|change| is_substantial(change)),
            );
            missing = self.missing_from(pulled)?;
            for list in reshaped_lists(&pending) {
                let is_doubted = overlaps_any(&list, &missing);
                pending.retain(|address| !list.covers(address));
                missing.retain(|address| !list.covers(address));
                if is_doubted && !self.has_arrived(&list, pulled)? {
                    missing.push(list.clone());
                }
                pending.push(list);
            }
        }
        // How the export spells what we pushed is no edit.
        let mut ours = pending.clone();
        if moment == Moment::AnyOther {
            ours.retain(|address| !overlaps_any(address, &missing));
        }
        let options = with_rules(&self.reported, Handling::Ignore, &ours);
        let (files, mut clashes) = self.with_edits(&self.files, pulled, &options)?;
        clashes.retain(|address| overlaps_any(address, &pending));

        let synced_files = match moment {
            Moment::AfterPush => self.without(&files, &missing, pulled)?,
            Moment::AnyOther if self.is_delivered() => files.clone(),
            Moment::AnyOther => {
                let (edited, _) = self.with_edits(&self.synced_files, pulled, &options)?;
                self.without_added_files(&edited)
            }
        };
        Ok(Reconciled {
            files,
            synced_files,
            clashes,
            missing,
        })
    }

    /// `files` with the edits made in the runtime, which win. Also gives the fields where they had to.
    fn with_edits(
        &self,
        files: &Listing,
        pulled: &Listing,
        options: &Options,
    ) -> Result<(Listing, Vec<Address>)> {
        let listings = Sides {
            installed: &self.synced_pull,
            live: files,
            target: pulled,
        };
        let merged = self.trees.merge(listings, options)?;
        let conflicts = merged.conflicts();
        if conflicts.is_empty() {
            return Ok((merged.listing, conflicts));
        }
        let forced = self.trees.merge(
            listings,
            &with_rules(options, Handling::TakeTarget, &conflicts),
        )?;
        // Where even that cannot be written, the runtime's file is taken whole.
        let whole = forced
            .conflicts()
            .into_iter()
            .map(|address| (address.file.as_str().into(), pulled.get(&address.file)));
        Ok((forced.listing.with(&whole.collect()), conflicts))
    }

    /// The changes since the sync point that a pull does not show.
    fn missing_from(&self, pulled: &Listing) -> Result<Vec<Address>> {
        let listings = Sides {
            installed: &self.synced_files,
            live: pulled,
            target: &self.files,
        };
        let MergedTree { listing, changes } = self.trees.merge(listings, &self.reported)?;
        let is_missing = |change: &&Change| match change.class {
            Class::Conflict => !holds(change.live.as_ref(), change.target.as_ref()),
            Class::CleanApply => {
                let file = &change.address.file;
                is_substantial(change) && listing.get(file) != pulled.get(file)
            }
            _ => false,
        };
        Ok(addresses(changes.iter().filter(is_missing)))
    }

    /// Whether a pull shows one of our lists as it is.
    fn has_arrived(&self, list: &Address, pulled: &Listing) -> Result<bool> {
        let values = PushedList {
            earlier: self.value_in(&self.synced_files, list)?,
            pushed: self.value_in(&self.files, list)?,
            pulled: self.value_in(pulled, list)?,
        };
        Ok(values.has_arrived(list, &self.reported.policy.for_file(&list.file)))
    }

    /// The value at an address; null if there is none.
    fn value_in(&self, files: &Listing, address: &Address) -> Result<Data> {
        let Some(state) = files.get(&address.file) else {
            return Ok(Data::Null);
        };
        let bytes = self.trees.content(&state)?;
        Ok(edit::get(address, &bytes, &self.options).unwrap_or(Data::Null))
    }

    /// `files`, but with the runtime's values where ours have not arrived.
    fn without(&self, files: &Listing, missing: &[Address], pulled: &Listing) -> Result<Listing> {
        if missing.is_empty() {
            return Ok(files.clone());
        }
        let reverted = self
            .trees
            .difference(files, pulled, &only_at(&self.options, missing))?
            .listing;
        // If a field cannot be singled out, its whole file stays to be pushed.
        let mut whole = BTreeMap::new();
        for Address { file, .. } in missing {
            if reverted.get(file) == files.get(file) {
                whole.insert(file.as_str().into(), self.synced_files.get(file));
            }
        }
        Ok(reverted.with(&whole))
    }

    /// A file that we added is pushed whole until a pull after a push has shown it.
    fn without_added_files(&self, synced: &Listing) -> Listing {
        let added = self
            .files
            .paths()
            .filter(|path| self.synced_files.get(path).is_none());
        synced.with(&added.map(|path| (path.into(), None)).collect())
    }

    /// Installed, taken back to the sync point at the clashes, so that the next merge finds each a
    /// conflict. Also gives the clashes whose lost value was not the bundle's, but the operator's own.
    pub fn reopen(
        &self,
        installed: &Listing,
        clashes: &[Address],
    ) -> Result<(Listing, Vec<Address>)> {
        let listings = Sides {
            installed: &self.files,
            live: installed,
            target: &self.synced_files,
        };
        let merged = self
            .trees
            .merge(listings, &only_at(&self.options, clashes))?;
        let from_bundle = addresses(
            merged
                .changes
                .iter()
                .filter(|change| change.class == Class::CleanApply),
        );
        let mut own = clashes.to_vec();
        own.retain(|address| !overlaps_any(address, &from_bundle));
        Ok((merged.listing, own))
    }

    /// Whether `reconciled` says anything that the stored sync point does not.
    pub fn is_news(&self, reconciled: &Reconciled) -> bool {
        reconciled.files != self.files || reconciled.synced_files != self.synced_files
    }

    /// The fields at which a pull differs from a release, apart from what it does not carry.
    pub fn differences(&self, release: &Listing, pulled: &Listing) -> Result<Vec<Address>> {
        let changes = self
            .trees
            .difference(release, pulled, &self.reported)?
            .changes;
        Ok(addresses(
            changes.iter().filter(|change| is_substantial(change)),
        ))
    }
}

impl Reconciled {
    /// The sync point that this leads to, once both listings are stored.
    pub fn sync_point(&self, pulled: &Listing) -> SyncPoint {
        SyncPoint {
            mirrored: self.synced_files.id(),
            pulled: pulled.id(),
        }
    }
}

/// Rules that ignore the fields which every export of this kind writes anew.
fn stamps(identity: &Identity) -> Rules {
    let manifest = identity.manifest_path().unwrap_or_default();
    let patterns = identity
        .kind
        .traits()
        .stamps
        .iter()
        .map(|keys| format!("{manifest}:{keys}"));
    Rules(
        patterns
            .filter_map(|pattern| Rule::new(&pattern, Behaviour::Handle(Handling::Ignore)).ok())
            .collect(),
    )
}

/// Few runtimes keep comments, layout or the executable bit.
fn is_substantial(change: &Change) -> bool {
    !matches!(
        change.reason,
        Reason::Layout | Reason::Mode | Reason::Derived
    )
}

fn addresses<'c>(changes: impl Iterator<Item = &'c Change>) -> Vec<Address> {
    changes.map(|change| change.address.clone()).collect()
}

fn overlaps_any(address: &Address, others: &[Address]) -> bool {
    others
        .iter()
        .any(|other| other.covers(address) || address.covers(other))
}
