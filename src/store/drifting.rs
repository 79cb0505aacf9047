//! Since when each agent has needed attention.

use rusqlite::params;

use super::Ledger;
use crate::error::Result;
use crate::tree::Slug;

impl Ledger {
    /// Notes that an agent needs attention, and returns since when it has.
    pub fn note_drift(&self, slug: &Slug) -> Option<i64> {
        if let Some(since) = self.drifting_since(slug).ok()? {
            return Some(since);
        }
        if self.is_read_only() {
            return None;
        }
        let since = super::now();
        let sql = "INSERT OR IGNORE INTO drifting VALUES (?, ?)";
        self.write_unless_busy(|db| db.execute(sql, params![slug.as_str(), since]).map(drop));
        Some(since)
    }

    /// Notes that an agent needs no attention.
    pub fn note_no_drift(&self, slug: &Slug) {
        if let Ok(Some(_)) = self.drifting_since(slug) {
            let sql = "DELETE FROM drifting WHERE slug = ?";
            self.write_unless_busy(|db| db.execute(sql, [slug.as_str()]).map(drop));
        }
    }

    /// Since when an agent has needed attention, if its last check found that it does.
    pub fn drifting_since(&self, slug: &Slug) -> Result<Option<i64>> {
        let sql = "SELECT since FROM drifting WHERE slug = ?";
        Ok(self.rows(sql, [slug.as_str()], |row| row.get(0))?.pop())
    }
}
