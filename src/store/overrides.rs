//! The files that the operator had overridden when they were last looked at.
//!
//! A command that only reads keeps these notes too, and never waits for the ledger. So each holds
//! its own content.

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::Ledger;
use super::ledger::{Flush, SqlResult, json, parsed};
use crate::error::Result;
use crate::tree::{BundlePath, FileState, Slug};

/// A file with overrides. A state is none where that side lacks the file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OverriddenFile {
    /// What was installed.
    pub base: Option<FileState>,
    /// What was live.
    pub edited: Option<FileState>,
}

/// The note on one file.
#[derive(Clone, Debug)]
pub struct SeenFile {
    pub path: BundlePath,
    pub states: OverriddenFile,
    /// An operation has come since, so it is no longer reported. It can still be restored.
    pub is_dismissed: bool,
}

/// The bytes of the two states of a note.
#[derive(Default)]
pub struct SeenContent {
    pub base: Option<Vec<u8>>,
    pub edited: Option<Vec<u8>>,
}

/// A change to an agent's notes.
pub enum NoteChange {
    Keep(BundlePath, OverriddenFile, SeenContent),
    Dismiss(BundlePath),
    Renew(BundlePath),
    Forget(BundlePath),
}

impl Ledger {
    /// An agent's notes, in order of their paths.
    pub fn seen_overrides(&self, slug: &Slug) -> Result<Vec<SeenFile>> {
        let sql = "SELECT states, path, dismissed FROM overrides WHERE slug = ? ORDER BY path";
        self.rows(sql, [slug.as_str()], |row| {
            Ok(SeenFile {
                states: parsed(row, 0)?,
                path: row.get(1)?,
                is_dismissed: row.get(2)?,
            })
        })
    }

    /// The content of one of [`Ledger::seen_overrides`].
    pub fn seen_content(&self, slug: &Slug, path: &str) -> Result<SeenContent> {
        self.read(|db| {
            let sql = "SELECT base, edited FROM overrides WHERE slug = ? AND path = ?";
            let content = db.query_row(sql, [slug.as_str(), path], |row| {
                Ok(SeenContent {
                    base: row.get(0)?,
                    edited: row.get(1)?,
                })
            });
            Ok(content.optional()?.unwrap_or_default())
        })
    }

    /// Changes an agent's notes for an operation, which may wait its turn.
    pub fn change_notes(&self, slug: &Slug, changes: &[NoteChange]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        self.write("ledger-notes", Flush::Later, |db| change(db, slug, changes))
    }

    /// Changes an agent's notes, unless the ledger is busy or cannot be written.
    pub fn change_notes_if_free(&self, slug: &Slug, changes: &[NoteChange]) {
        if !changes.is_empty() {
            self.write_all_unless_busy(|db| change(db, slug, changes));
        }
    }
}

fn change(db: &Connection, slug: &Slug, changes: &[NoteChange]) -> SqlResult<()> {
    const DISMISS: &str = "UPDATE overrides SET dismissed = ? WHERE slug = ? AND path = ?";
    let slug = slug.as_str();

    for change in changes {
        match change {
            NoteChange::Keep(path, states, content) => db.execute(
                "INSERT OR REPLACE INTO overrides VALUES (?, ?, ?, FALSE, ?, ?)",
                params![
                    slug,
                    path.as_str(),
                    json(states)?,
                    content.base,
                    content.edited
                ],
            ),
            NoteChange::Dismiss(path) => db.execute(DISMISS, params![true, slug, path.as_str()]),
            NoteChange::Renew(path) => db.execute(DISMISS, params![false, slug, path.as_str()]),
            NoteChange::Forget(path) => db.execute(
                "DELETE FROM overrides WHERE slug = ? AND path = ?",
                [slug, path],
            ),
        }?;
    }
    Ok(())
}
