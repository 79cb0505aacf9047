//! Notes on the files that the operator had overridden or added when they were last looked at.
//!
//! A command that only reads keeps these notes too, and never waits for the ledger. So each holds
//! its own content. A file has several notes if it was edited again after it had lost overrides.

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use super::Ledger;
use super::ledger::{Flush, SqlResult, json, parsed};
use crate::error::{Error, Result};
use crate::platform::FileAccess;
use crate::tree::{BundlePath, FileState, Slug};

/// A file with overrides. A state is none where that side lacks the file.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OverriddenFile {
    /// What was installed.
    pub base: Option<FileState>,
    /// What was live.
    pub edited: Option<FileState>,
    /// Not everyone could read it.
    #[serde(default)]
    pub is_private: bool,
}

/// How a note stood to live at the last look.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoteState {
    #[default]
    Current,
    /// Live had lost some of it. It is reported until that is back, or the operator gives it up.
    Lost,
    /// A later edit seemed to have taken its place. It is not reported, and can still be restored.
    Dismissed,
}

/// What is known of a note besides its file's states and content.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NoteDetails {
    pub state: NoteState,
    /// What installers had recorded of the folder then: empty if nothing, and `None` if that is not known.
    pub installer_mark: Option<String>,
    /// The permissions of a private file.
    pub access: Option<FileAccess>,
}

/// The note on one version of one file.
#[derive(Clone, Debug)]
pub struct OverrideNote {
    pub path: BundlePath,
    pub states: OverriddenFile,
    pub details: NoteDetails,
    pub content: NoteContent,
}

/// Where the bytes of a note's two states are.
#[derive(Clone, Debug)]
pub enum NoteContent {
    /// In this row of the ledger.
    Stored(i64),
    /// The base and the edited file.
    Unstored([Option<Vec<u8>>; 2]),
}

/// A change to an agent's notes.
pub enum NoteChange {
    /// Stores a new note, or the details of a stored one.
    Keep(OverrideNote),
    Forget(NoteContent),
}

impl Ledger {
    /// An agent's notes, the newest first.
    pub fn override_notes(&self, slug: &Slug) -> Result<Vec<OverrideNote>> {
        let sql =
            "SELECT states, path, details, id FROM override_notes WHERE slug = ? ORDER BY id DESC";
        self.rows(sql, [slug.as_str()], |row| {
            Ok(OverrideNote {
                states: parsed(row, 0)?,
                path: row.get(1)?,
                details: parsed(row, 2)?,
                content: NoteContent::Stored(row.get(3)?),
            })
        })
    }

    /// The base and the edited file of a note.
    pub fn note_content(&self, note: &OverrideNote) -> Result<[Option<Vec<u8>>; 2]> {
        let id = match &note.content {
            NoteContent::Stored(id) => id,
            NoteContent::Unstored(content) => return Ok(content.clone()),
        };
        let sql = "SELECT base, edited FROM override_notes WHERE id = ?";
        let content = self.read(|db| {
            db.query_row(sql, [id], |row| Ok([row.get(0)?, row.get(1)?]))
                .optional()
        })?;
        let path = &note.path;
        content.ok_or_else(|| {
            Error::stale(format!(
                "the note on {path} changed while it was being used"
            ))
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
            self.write_unless_busy(|db| change(db, slug, changes));
        }
    }
}

fn change(db: &Connection, slug: &Slug, changes: &[NoteChange]) -> SqlResult<()> {
    for change in changes {
        match change {
            NoteChange::Keep(note) => match &note.content {
                NoteContent::Stored(id) => db.execute(
                    "UPDATE override_notes SET details = ? WHERE id = ?",
                    params![json(&note.details)?, id],
                ),
                NoteContent::Unstored([base, edited]) => db.execute(
                    "INSERT OR REPLACE INTO override_notes VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                    params![
                        slug.as_str(),
                        note.path.as_str(),
                        json(&note.states)?,
                        json(&note.details)?,
                        base,
                        edited
                    ],
                ),
            },
            NoteChange::Forget(NoteContent::Stored(id)) => {
                db.execute("DELETE FROM override_notes WHERE id = ?", [id])
            }
            NoteChange::Forget(NoteContent::Unstored(_)) => continue,
        }?;
    }
    Ok(())
}
