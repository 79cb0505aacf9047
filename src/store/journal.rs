//! The journal: what the ledger stores of an operation from its beginning to its end.
//!
//! An operation is begun, committed and finished, in a transaction each. `live/` does the work on
//! files between them.

use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::content::{PackSlice, publish};
use super::garbage::GarbageSweep;
use super::ledger::{Flush, SqlResult, json, parsed};
use super::project::BlockDraft;
use super::records::put_row;
use super::{HistoryEntry, Ledger, Operation, PendingStep, Record, history};
use crate::error::Result;
use crate::tree::{BundlePath, FileState, Slug};

/// An operation that has begun. Recovery undoes it until it is committed, and finishes it from then on.
///
/// It is stored as JSON. A change to its fields needs a new ledger format, with a migration.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Journal {
    pub slug: Slug,
    pub is_committed: bool,
    /// The live directory, or the one live file.
    pub root: PathBuf,
    /// A whole live directory that waits beside `root`. There are no steps then.
    pub staged_root: Option<PathBuf>,
    pub steps: Vec<JournalStep>,
    /// The steps that were given up, because their files were edited after the commit.
    pub left: Vec<BundlePath>,
    /// The agent as it will be; none if it will not be installed.
    pub after: Option<Record>,
    /// In a project, its block for the lock.
    pub draft: Option<BlockDraft>,
    /// The live directory is renamed to `root` from where the earlier record has it.
    #[serde(default)]
    pub is_move: bool,
    pub relinks: bool,
    pub entry: HistoryEntry,
    /// The history entry that this one undoes.
    pub undoes: Option<i64>,
}

/// One live file to replace or remove.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JournalStep {
    pub path: BundlePath,
    pub before: Option<FileState>,
    pub after: Option<FileState>,
    /// Where the new content waits, and where it goes: through an operator's link, that is the
    /// link's file.
    pub staged: Option<(PathBuf, PathBuf)>,
    pub has_twin: bool,
}

impl Journal {
    /// Every file and folder that waits to be moved into place.
    pub fn staged(&self) -> impl Iterator<Item = &PathBuf> {
        let files = self.steps.iter().filter_map(|step| step.staged.as_ref());
        self.staged_root
            .iter()
            .chain(files.map(|(staged, _)| staged))
    }

    /// The folder at which the paths of the steps start.
    pub fn folder(&self) -> &Path {
        self.record()
            .map_or(&self.root, |record| record.identity().root_of(&self.root))
    }

    /// The agent as it will be, or else as it was.
    pub fn record(&self) -> Option<&Record> {
        self.after.as_ref().or(self.entry.before.as_ref())
    }
}

impl Ledger {
    /// Every operation that has begun and is not finished.
    pub fn journals(&self) -> Result<Vec<Journal>> {
        self.rows("SELECT journal FROM journal ORDER BY slug", [], |row| {
            parsed(row, 0)
        })
    }

    /// The unfinished operation of one agent.
    pub fn journal(&self, slug: &Slug) -> Result<Option<Journal>> {
        let sql = "SELECT journal FROM journal WHERE slug = ?";
        Ok(self.rows(sql, [slug.as_str()], |row| parsed(row, 0))?.pop())
    }

    /// Stores the names of the files that an operation is about to stage.
    pub fn begin(&self, journal: &Journal) -> Result<()> {
        self.write("ledger-intend", Flush::Now, |db| put_journal(db, journal))
    }

    /// The commit point: stores the committed journal together with the content that it refers to.
    pub fn commit(&self, journal: &Journal, parts: Vec<PackSlice>) -> Result<()> {
        // With no work on files, the flush that finishes it is early enough.
        let has_file_work = journal.staged_root.is_some()
            || !journal.steps.is_empty()
            || journal.is_move
            || journal.relinks;
        let flush = if has_file_work {
            Flush::Now
        } else {
            Flush::Later
        };
        self.write("ledger-commit", flush, |db| {
            publish(db, parts)?;
            put_journal(db, journal)
        })
    }

    /// Stores a change to a committed journal.
    pub fn amend(&self, journal: &Journal) -> Result<()> {
        self.write("ledger-note", Flush::Now, |db| put_journal(db, journal))
    }

    /// Forgets an operation that was never committed.
    pub fn abandon(&self, slug: &Slug) -> Result<()> {
        self.write("ledger-abandon", Flush::Now, |db| drop_journal(db, slug))
    }

    /// Turns a journal into the agent's record and a history entry, and keeps `history_kept` entries.
    ///
    /// Returns the clean-up that is now due, if older history was dropped.
    pub fn finish(
        &self,
        journal: &Journal,
        parts: Vec<PackSlice>,
        history_kept: usize,
    ) -> Result<Option<GarbageSweep>> {
        self.write("ledger-finish", Flush::Now, |db| {
            publish(db, parts)?;
            drop_journal(db, &journal.slug)?;
            put_result(db, journal)?;
            let after = journal.after.as_ref();
            let (kept, sweep) = match journal.entry.operation {
                // Undoing must not push out what could be undone next.
                Operation::Rollback | Operation::Refresh => return Ok(None),
                Operation::Purge => (0, GarbageSweep::Thorough),
                // An upgrade that turns out unhealthy must still be there to roll back.
                _ if after.is_some_and(|it| it.is_pending(PendingStep::Health)) => return Ok(None),
                _ => (history_kept, GarbageSweep::IfGrown),
            };
            let dropped = history::trim(db, &journal.slug, kept)?;
            Ok((dropped > 0).then_some(sweep))
        })
    }
}

fn put_journal(db: &Connection, journal: &Journal) -> SqlResult<()> {
    let sql = "INSERT OR REPLACE INTO journal VALUES (?, ?)";
    db.execute(sql, [journal.slug.as_str(), &json(journal)?])?;
    Ok(())
}

fn drop_journal(db: &Connection, slug: &Slug) -> SqlResult<()> {
    db.execute("DELETE FROM journal WHERE slug = ?", [slug.as_str()])?;
    Ok(())
}

fn put_result(db: &Connection, journal: &Journal) -> SqlResult<()> {
    let slug = journal.slug.as_str();
    match &journal.after {
        Some(record) => put_row(db, record, journal.draft.as_ref().map(|it| &it.tie))?,
        None => {
            db.execute("DELETE FROM agents WHERE slug = ?", [slug])?;
            db.execute("DELETE FROM drifting WHERE slug = ?", [slug])?;
        }
    }
    if journal.entry.operation == Operation::Refresh {
        return Ok(());
    }
    db.execute(
        "UPDATE history SET entry = json_set(entry, '$.undone', json('true')) WHERE id = ?",
        [journal.undoes],
    )?;
    db.execute(
        "INSERT INTO history (slug, entry) VALUES (?, ?)",
        [slug, &json(&journal.entry)?],
    )?;
    Ok(())
}
