//! An opened home: its folders, settings, ledger and scratch files.

use super::{Config, Homes, Ledger, Scratch};
use crate::error::Result;

/// Whether a run means to change anything.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Read,
    Write,
}

/// An opened home.
pub struct Store {
    pub homes: Homes,
    pub config: Config,
    pub ledger: Ledger,
    pub scratch: Scratch,
}

impl Store {
    /// Nothing is made on disk unless the run means to write, or the home is already in use.
    pub fn open(homes: Homes, intent: Intent) -> Result<Store> {
        homes.check_readable()?;
        homes.check()?;
        let config = Config::load(&homes)?;
        let ledger = Ledger::new(&homes);
        if let Some(lock) = &ledger.project {
            lock.read()?;
        }
        let scratch = if intent == Intent::Write {
            Scratch::new(&homes)
        } else if ledger.exists() || ledger.project.is_some() {
            Scratch::for_reading(&homes)
        } else {
            Scratch::for_unused_home(&homes)
        };
        Ok(Store {
            homes,
            config,
            ledger,
            scratch,
        })
    }
}
