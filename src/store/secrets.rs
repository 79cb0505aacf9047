//! What has been secret in each agent, so that it stays masked when it moves or its rule goes.
//!
//! A command that only reads keeps these notes too, and never waits for the ledger.

use std::collections::BTreeSet;

use super::Ledger;
use crate::error::Result;
use crate::tree::Slug;

/// The kinds of note.
#[derive(Clone, Copy)]
pub enum SecretNote {
    /// The pattern of a `secret` rule that some release had.
    Rule,
    /// The digest of a value that was masked.
    Value,
}

impl SecretNote {
    fn name(self) -> &'static str {
        match self {
            SecretNote::Rule => "rule",
            SecretNote::Value => "value",
        }
    }
}

impl Ledger {
    /// An agent's notes of one kind.
    pub fn secret_notes(&self, slug: &Slug, kind: SecretNote) -> Result<BTreeSet<String>> {
        self.read(|db| {
            db.prepare_cached("SELECT note FROM secrets WHERE slug = ? AND kind = ?")?
                .query_map([slug.as_str(), kind.name()], |row| row.get(0))?
                .collect()
        })
    }

    /// Adds to an agent's notes, unless the ledger is busy or cannot be written.
    pub fn note_secrets(&self, slug: &Slug, kind: SecretNote, notes: &[String]) {
        if notes.is_empty() || !self.exists() {
            return;
        }
        self.write_unless_busy(|db| {
            let mut insert = db.prepare_cached("INSERT OR IGNORE INTO secrets VALUES (?, ?, ?)")?;
            let mut add = |note| insert.execute([slug.as_str(), kind.name(), note]).map(drop);
            notes.iter().try_for_each(|note| add(note))
        });
    }
}
