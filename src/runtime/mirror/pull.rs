//! One pull: the agent as its runtime exports it, in a private folder that is deleted when this value is dropped.

use std::path::Path;

use walkdir::WalkDir;

use super::connection::Connection;
use crate::bundle::{FolderStamps, Snapshot, read_if_file};
use crate::error::{Error, Result};
use crate::merge::derived::sha256;
use crate::merge::{Address, AddressStep};
use crate::redact::mask_text;
use crate::runtime::command::CommandRunner;
use crate::runtime::data_machine::{Site, SiteResponse, SiteVerb};
use crate::store::TemporaryFolder;
use crate::tree::{Listing, Slug, is_junk};

/// What a runtime gave for one agent.
pub struct PullResult {
    snapshot: Snapshot,
    pub notes: PullNotes,
    /// An export may hold credentials, so only we may enter this.
    _folder: TemporaryFolder,
}

/// What a site says beside the files.
#[derive(Default)]
pub struct PullNotes {
    /// The agent was uninstalled, and the site keeps it without running it.
    pub is_off: bool,
    pub(super) warnings: Vec<String>,
    /// The files that hold another agent's text, which is no edit of this one.
    pub(super) displaced: Vec<Address>,
    /// What the push that made this pull did not store, and why.
    pub(super) refused: Vec<(Address, String)>,
    /// The only files that this push touched.
    pub(super) written: Option<Vec<String>>,
}

impl PullResult {
    /// Runs the pull.
    pub fn run(
        connection: &Connection<'_>,
        slug: &Slug,
        runner: &CommandRunner<'_>,
    ) -> Result<PullResult> {
        let (name, settings) = (&connection.name, connection.settings);
        let with_hint = |error: Error| match error.hint() {
            Some(_) => error,
            None => error.with_hint(format!(
                "check that {name} is up, and its settings in config.yaml"
            )),
        };
        if let Some(site) = connection.site() {
            let response = site.ask(SiteVerb::Pull, slug, runner).map_err(with_hint)?;
            return PullResult::of_site(connection, &site, response);
        }
        let folder = connection.store.ledger.temporary_folder()?;
        let (what, dir) = (format!("the pull from {name}"), folder.path());
        let values = [("slug", slug.as_str()), ("dir", &dir.to_string_lossy())];
        let pull = runner.command(&what, &settings.pull, settings.timeout());
        let pull = pull.values(&values).env(&settings.env);
        pull.run().map_err(with_hint)?;
        PullResult::read(connection, folder, PullNotes::default())
    }

    pub(super) fn of_site(
        connection: &Connection<'_>,
        site: &Site<'_>,
        response: SiteResponse,
    ) -> Result<PullResult> {
        let folder = connection.store.ledger.temporary_folder()?;
        site.unpack(&response, folder.path())?;
        let refused = response.refused.into_iter().map(|change| {
            let mut address = Address::of_file(&change.file);
            address.steps = change.path.into_iter().map(AddressStep::named).collect();
            (address, mask_text(&change.reason).to_string())
        });
        let displaced = response.displaced.iter();
        let notes = PullNotes {
            is_off: response.is_off,
            warnings: response.warnings,
            displaced: displaced.map(|file| Address::of_file(file)).collect(),
            refused: refused.collect(),
            written: response.written,
        };
        PullResult::read(connection, folder, notes)
    }

    fn read(
        connection: &Connection<'_>,
        folder: TemporaryFolder,
        notes: PullNotes,
    ) -> Result<PullResult> {
        let limits = &connection.store.config.limits;
        let snapshot = Snapshot::read(folder.path(), &mut FolderStamps::default(), limits);
        Ok(PullResult {
            snapshot: snapshot.map_err(|error| unusable_pull(connection, error))?,
            notes,
            _folder: folder,
        })
    }

    /// Whether the runtime has no such agent.
    pub fn is_empty(&self) -> bool {
        self.snapshot.listing.files().is_empty()
    }

    pub fn listing(&self) -> &Listing {
        &self.snapshot.listing
    }

    pub fn root(&self) -> &Path {
        &self.snapshot.root
    }

    /// The SHA-256 of each file that the listing leaves out as junk. A removal must expect those too.
    pub(super) fn junk_hashes(&self, connection: &Connection<'_>) -> Result<Vec<(String, String)>> {
        let limit = connection.store.config.limits.parsed_bytes;
        let mut hashes = Vec::new();
        for entry in WalkDir::new(self.root()).into_iter().flatten() {
            let path = entry.path().strip_prefix(self.root()).ok();
            if let Some(path) = path.and_then(Path::to_str).filter(|it| is_junk(it))
                && entry.file_type().is_file()
                && let Some(bytes) = read_if_file(entry.path(), limit)?
            {
                hashes.push((path.to_owned(), sha256(&bytes)));
            }
        }
        Ok(hashes)
    }
}

/// The error for a pull that succeeded, and wrote something that is no agent.
pub(super) fn unusable_pull(connection: &Connection<'_>, fault: impl std::fmt::Display) -> Error {
    let name = &connection.name;
    Error::invalid(format!(
        "the pull from {name} gave no usable agent: {fault}"
    ))
    .with_hint(format!(
        "run the pull of {name} by hand, and look at what it writes"
    ))
}
