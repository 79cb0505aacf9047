//! The locations that `registry add` was given, and the bundles that each offered then.

use super::Ledger;
use super::ledger::{Flush, json, parsed};
use crate::error::Result;

impl Ledger {
    /// What `registry add` has registered. That belongs to the home, and holds in its projects too.
    pub fn registrations(&self) -> Result<Vec<String>> {
        if self.homes.project().is_some() {
            return Ledger::new(&self.homes.outside_project()).registrations();
        }
        self.rows(
            "SELECT location FROM registrations ORDER BY rowid",
            [],
            |row| row.get(0),
        )
    }

    /// Adds a registration, unless it is there.
    pub fn register(&self, location: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO registrations VALUES (?)";
        self.write("ledger-update", Flush::Now, |db| {
            db.execute(sql, [location]).map(drop)
        })
    }

    pub fn unregister(&self, location: &str) -> Result<()> {
        let sql = "DELETE FROM registrations WHERE location = ?";
        self.write("ledger-update", Flush::Now, |db| {
            db.execute(sql, [location]).map(drop)
        })
    }

    /// The slugs that a location offered when it was registered. `None` if they were never noted.
    pub fn first_offer(&self, location: &str) -> Result<Option<Vec<String>>> {
        if self.homes.project().is_some() {
            return Ledger::new(&self.homes.outside_project()).first_offer(location);
        }
        let sql = "SELECT slugs FROM first_offers WHERE location = ?";
        Ok(self.rows(sql, [location], |row| parsed(row, 0))?.pop())
    }

    /// Notes what a location offers as it is registered, in place of what an earlier registration noted.
    pub fn note_first_offer(&self, location: &str, slugs: &[String]) -> Result<()> {
        self.write("ledger-update", Flush::Now, |db| {
            let sql = "INSERT OR REPLACE INTO first_offers VALUES (?, ?)";
            db.execute(sql, [location, &json(&slugs)?]).map(drop)
        })
    }
}
