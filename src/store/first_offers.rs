//! The bundles that each location offered when `registry add` was given it.

use super::Ledger;
use super::ledger::{Flush, json, parsed};
use crate::error::Result;

impl Ledger {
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
