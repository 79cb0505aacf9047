//! What a pull is compared with: the mirror now, and the mirror and the pull at the last sync point.

use super::connection::Connection;
use super::pull::{PullResult, unusable_pull};
use super::rules::{ignoring, with_layer};
use super::trees::ContentLocator;
use crate::bundle::{Identity, Snapshot};
use crate::document::FileFormat;
use crate::error::Result;
use crate::merge::edit::with_document;
use crate::merge::policy::{Handling, PolicyRules};
use crate::merge::{Address, Change, MergeOptions, MergePolicy};
use crate::store::Record;
use crate::tree::{Digest, FileState, Listing};

/// An agent's mirror, and its last sync point.
pub struct Mirror<'a> {
    connection: &'a Connection<'a>,
    identity: Identity,
    pub trees: ContentLocator<'a>,
    /// The files in our directory.
    pub files: Listing,
    pub(super) synced_files: Listing,
    pub(super) synced_pull: Listing,
    /// Whether a push has begun that no pull has verified yet.
    pub is_push_open: bool,
    /// Whether the runtime keeps the agent without running it.
    pub(super) is_off: bool,
    /// The listing of the release, once the agent has been recorded.
    release: Option<Digest>,
    /// The operator's rules. What they ignore need not arrive.
    own_rules: MergePolicy,
    /// Options that report every difference, even in fields that a pull does not carry.
    pub(super) options: MergeOptions,
    /// Like `options`, but blind to what a pull does not carry.
    pub(super) reported: MergeOptions,
}

impl<'a> Mirror<'a> {
    /// Lists an installed agent's directory. One that is gone has no files.
    pub fn read(connection: &'a Connection<'a>, record: &Record) -> Result<Mirror<'a>> {
        let store = connection.store;
        let root = record.live(&store.homes);
        let mut mirror = Mirror::unsynced(connection, record.identity());
        if root.is_dir() {
            let snapshot = store.scratch.with_stamps(&root, |stamps| {
                Snapshot::read(&root, stamps, &store.config.limits)
            })?;
            mirror.trees.add(&snapshot.root, &snapshot.listing);
            mirror.files = snapshot.listing;
        }
        if let Some(point) = record.local.sync {
            mirror.synced_files = store.ledger.listing(point.mirrored)?;
            mirror.synced_pull = store.ledger.listing(point.pulled)?;
            mirror.is_push_open = point.is_push_open;
            mirror.is_off = point.is_off;
            mirror.release = Some(record.reconciled.release);
        }
        let mut rules = MergePolicy::default().then("config.yaml", &store.config.policy);
        if let Some(own) = store.config.agents.get(record.slug.as_str()) {
            rules = rules.then("config.yaml", &own.policy);
        }
        mirror.own_rules = rules.then("unreported", &connection.unreported);
        Ok(mirror)
    }

    /// A mirror with no files, of an agent that its runtime has never had.
    pub(super) fn unsynced(connection: &'a Connection<'a>, identity: &Identity) -> Mirror<'a> {
        let store = connection.store;
        // Only an upgrade asks who owns a field. A mirror carries every edit, also to memory and queues.
        let usual = MergeOptions {
            policy: identity.kind.policy(),
            limits: store.config.limits,
            explain_files: true,
            ..MergeOptions::default()
        };
        let options = usual.for_undo();
        let carried = with_layer(&options, "the runtime", &connection.reported);
        let carried = with_layer(&carried, "unreported", &connection.unreported);
        Mirror {
            connection,
            identity: identity.clone(),
            trees: ContentLocator::new(&store.ledger),
            files: Listing::EMPTY,
            synced_files: Listing::EMPTY,
            synced_pull: Listing::EMPTY,
            is_push_open: false,
            is_off: false,
            release: None,
            own_rules: MergePolicy::default(),
            reported: with_layer(&carried, "export stamps", &stamps(identity)),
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

    /// Whether the runtime lacks something, or has the agent switched off. A push switches it on.
    pub(super) fn needs_push(&self) -> bool {
        !self.is_delivered() || self.is_off
    }

    /// The files that the runtime keeps as they are here, for an agent that it has only switched off.
    pub fn kept_by_runtime(&self) -> Listing {
        self.files
            .filtered(|path, state| self.is_off && self.synced_files.get(path) == Some(state))
    }

    /// The files of the release. Before the first sync point the mirror has no others.
    pub(super) fn shipped(&self) -> Result<Listing> {
        let ledger = &self.connection.store.ledger;
        self.release
            .map_or(Ok(self.files.clone()), |id| ledger.listing(id))
    }

    pub(super) fn is_ignored(&self, address: &Address) -> bool {
        self.own_rules.for_file(&address.file).handling(address) == Handling::Ignore
    }

    /// Whether the runtime has all that the mirror has.
    pub fn is_delivered(&self) -> bool {
        self.files == self.synced_files && !self.is_push_open
    }

    /// What has changed in our directory since the runtime last had all of it.
    pub fn pending(&self) -> Result<Vec<Change>> {
        self.trees
            .changes(&self.synced_files, &self.files, &self.options)
    }

    /// The changes that remove the agent from its runtime.
    pub fn removal(&self) -> Result<Vec<Change>> {
        self.trees
            .changes(&self.files, &Listing::EMPTY, &self.options)
    }

    /// Makes a pull's files known, and refuses it if it is no agent.
    pub fn accept(&mut self, pull: &PullResult) -> Result<()> {
        self.trees.add(pull.root(), pull.listing());
        if pull.is_empty() || *pull.listing() == self.synced_pull {
            return Ok(());
        }
        // A push that stopped half way may not have come to the manifest, and must be made again.
        if let Some(manifest) = self.identity.manifest_path()
            && !self.is_push_open
            && self.synced_pull.get(manifest).is_some()
            && pull.listing().get(manifest).is_none()
        {
            return Err(unusable_pull(
                self.connection,
                format!("it has no {manifest}"),
            ));
        }
        let mut earlier = self.synced_pull.paths().peekable();
        if earlier.peek().is_some() && earlier.all(|path| pull.listing().get(path).is_none()) {
            return Err(unusable_pull(
                self.connection,
                "it has none of the agent's files",
            ));
        }
        for (path, state) in pull.listing().files() {
            if self.synced_pull.get(path) != Some(*state)
                && let Some(ours) = self.files.get(path)
                && let Some(fault) = self.fault_of(path, state)?
                && self.fault_of(path, &ours)?.is_none()
            {
                return Err(unusable_pull(self.connection, fault));
            }
        }
        Ok(())
    }

    /// Why a file of data would not load, if it would not.
    fn fault_of(&self, path: &str, state: &FileState) -> Result<Option<String>> {
        let limits = &self.options.limits;
        let is_data = matches!(
            FileFormat::of(path),
            Some(FileFormat::Json | FileFormat::Yaml | FileFormat::Toml)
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
}

/// Rules that ignore the fields which every export of this kind writes anew.
fn stamps(identity: &Identity) -> PolicyRules {
    let manifest = identity.manifest_path().unwrap_or_default();
    let stamps = identity.kind.traits().stamps;
    ignoring(stamps.iter().map(|keys| format!("{manifest}:{keys}")))
}
