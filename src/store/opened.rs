//! An opened home: its folders, settings, ledger and scratch files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::name_index::NameIndex;
use super::project::{LockFile, ProjectRecords};
use super::records::HomeRecords;
use super::{Homes, Ledger, Records, ScratchFolder};
use crate::config::Config;
use crate::error::Result;
use crate::process::locked;
use crate::tree::Slug;

/// Whether a run means to change anything.
#[derive(Clone, Copy, PartialEq)]
pub enum OpenMode {
    Read,
    Write,
    /// To settle git's conflict markers in a project's lock, which any other run refuses.
    SettleLock,
}

/// An opened home.
pub struct Store {
    pub homes: Homes,
    pub config: Config,
    pub ledger: Arc<Ledger>,
    pub records: Box<dyn Records>,
    pub scratch: ScratchFolder,
    pub names_in_tools: NameIndex,
    /// Each agent's directory with its links resolved, as far as this run has had to know.
    real_places: Mutex<HashMap<PathBuf, PathBuf>>,
}

impl Store {
    /// Nothing is made on disk unless the run means to write, or the home is already in use.
    pub fn open(homes: Homes, mode: OpenMode) -> Result<Store> {
        homes.check_readable()?;
        homes.check()?;
        let config = Config::load(&homes.config_file())?;
        let ledger = Arc::new(Ledger::new(&homes));
        let records: Box<dyn Records> = match homes.project() {
            Some(root) => {
                let mut lock = LockFile::new(root, &homes);
                lock.allows_markers = mode == OpenMode::SettleLock;
                Box::new(ProjectRecords::open(ledger.clone(), lock)?)
            }
            None => Box::new(HomeRecords(ledger.clone())),
        };
        let scratch = if mode != OpenMode::Read {
            ScratchFolder::new(&homes)
        } else if ledger.exists() || homes.project().is_some() {
            ScratchFolder::for_reading(&homes)
        } else {
            ScratchFolder::for_unused_home(&homes)
        };
        Ok(Store {
            homes,
            config,
            ledger,
            records,
            scratch,
            names_in_tools: NameIndex::default(),
            real_places: Mutex::default(),
        })
    }

    /// Whether this is a project that lacks an agent which its home has.
    pub fn is_only_in_home(&self, slug: &Slug) -> bool {
        let home = Ledger::new(&self.homes.outside_project());
        matches!(
            (self.records.get(slug), home.agent_row(slug)),
            (Ok(None), Ok(Some(_)))
        )
    }

    /// Like [`Records::placed`], with the directories of the operations that have begun.
    pub fn places_taken(&self) -> Result<Vec<(Slug, PathBuf)>> {
        // Journals are read first, so that one which is finished meanwhile is found among the agents.
        let begun = self.ledger.journals()?.into_iter();
        let begun = begun.map(|journal| (journal.slug, journal.root));
        Ok(begun.chain(self.records.placed()?).collect())
    }

    /// The first of `places` that overlaps `live` and is not the agent's own.
    ///
    /// Each of many new agents is compared with all the others, so each place is resolved only once.
    pub fn overlapping<'p>(
        &self,
        slug: &Slug,
        live: &Path,
        places: &'p [(Slug, PathBuf)],
    ) -> Option<&'p Slug> {
        let live = Homes::resolved(live);
        let mut real_places = locked(&self.real_places);
        for (other, place) in places.iter().filter(|(other, _)| other != slug) {
            let place = real_places
                .entry(place.clone())
                .or_insert_with(|| Homes::resolved(place));
            if live.starts_with(&place) || place.starts_with(&live) {
                return Some(other);
            }
        }
        None
    }
}
