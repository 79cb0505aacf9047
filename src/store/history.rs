//! Each agent's past operations, with what is needed to undo them.

use std::collections::BTreeMap;

use rusqlite::{Connection, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ledger::{Flush, SqlResult, parsed};
use super::project::LockTie;
use super::{Ledger, Record};
use crate::error::Result;
use crate::platform::FileAccess;
use crate::tree::{BundlePath, Digest, Slug};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    Install,
    Adopt,
    Upgrade,
    Resolve,
    Set,
    Reset,
    Restore,
    Attach,
    Detach,
    Pin,
    Unpin,
    Rollback,
    Uninstall,
    Purge,
    /// Records what was found, such as a pull or a newer commit with the same files. There is
    /// nothing to undo, so the history leaves it out.
    #[schemars(skip)]
    Refresh,
}

impl Operation {
    /// Whether it is the operator's own change to an agent's files, which leaves the release as it is.
    pub fn is_edit(self) -> bool {
        matches!(
            self,
            Self::Resolve | Self::Set | Self::Reset | Self::Restore
        )
    }

    /// Whether it only changes where an agent runs.
    pub fn is_placement(self) -> bool {
        matches!(self, Self::Attach | Self::Detach)
    }

    pub fn is_pin(self) -> bool {
        matches!(self, Self::Pin | Self::Unpin)
    }
}

impl std::fmt::Display for Operation {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One past operation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HistoryEntry {
    #[serde(skip)]
    pub id: i64,
    pub operation: Operation,
    pub at: i64,
    pub summary: String,
    /// The agent as it was, if it was installed.
    pub before: Option<Record>,
    /// In a project, the block that the lock had for it then.
    pub tie_before: Option<LockTie>,
    /// The agent's source and revision afterwards, if it was then installed.
    pub source: Option<String>,
    pub revision: Option<String>,
    /// Listings of just the live files that changed.
    pub files_before: Digest,
    pub files_after: Digest,
    /// The permissions of the files that were removed.
    pub access: BTreeMap<BundlePath, FileAccess>,
    pub undone: bool,
    /// The release that it left the agent at. git can take an agent of a project to another.
    pub release_after: Option<Digest>,
}

/// The listings of the live files that one operation changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ChangedFiles {
    pub written: Digest,
    pub replaced: Digest,
}

impl HistoryEntry {
    /// The listings that undoing this operation merges.
    pub fn undo(&self) -> ChangedFiles {
        ChangedFiles {
            written: self.files_after,
            replaced: self.files_before,
        }
    }
}

impl Ledger {
    /// An agent's operations, the latest first.
    pub fn history(&self, slug: &Slug) -> Result<Vec<HistoryEntry>> {
        self.rows(
            "SELECT entry, id FROM history WHERE slug = ? ORDER BY id DESC",
            [slug.as_str()],
            history_entry,
        )
    }

    /// The id of an agent's latest operation.
    pub fn latest_entry(&self, slug: &Slug) -> Result<Option<i64>> {
        let sql = "SELECT id FROM history WHERE slug = ? ORDER BY id DESC LIMIT 1";
        Ok(self.rows(sql, [slug.as_str()], |row| row.get(0))?.pop())
    }

    /// Every agent's operations, with its slug.
    pub fn all_history(&self) -> Result<Vec<(Slug, HistoryEntry)>> {
        self.rows(
            "SELECT entry, id, slug FROM history ORDER BY id",
            [],
            |row| Ok((row.get(2)?, history_entry(row)?)),
        )
    }

    /// Forgets an operation and the agent's earlier ones, which cannot be undone without it.
    pub fn forget_history(&self, slug: &Slug, up_to: i64) -> Result<()> {
        let forget = |db: &Connection| {
            db.execute(
                "DELETE FROM history WHERE slug = ? AND id <= ?",
                params![slug.as_str(), up_to],
            )
        };
        self.write("ledger-update", Flush::Now, forget).map(drop)
    }

    /// Keeps an agent's latest `kept` operations.
    pub fn trim_history(&self, slug: &Slug, kept: usize) -> Result<usize> {
        self.write("ledger-update", Flush::Later, |db| trim(db, slug, kept))
    }
}

/// Pins are counted apart, so that they never push out what a rollback could undo.
pub(super) fn trim(db: &Connection, slug: &Slug, kept: usize) -> SqlResult<usize> {
    let sql = "DELETE FROM history WHERE id IN (
        SELECT id FROM (
            SELECT id, row_number() OVER (
                PARTITION BY entry ->> 'operation' IN ('pin', 'unpin') ORDER BY id DESC
            ) AS age FROM history WHERE slug = ?
        ) WHERE age > ?
    )";
    let kept = kept.min(i32::MAX as usize);
    db.prepare_cached(sql)?
        .execute(params![slug.as_str(), kept])
}

fn history_entry(row: &rusqlite::Row<'_>) -> SqlResult<HistoryEntry> {
    Ok(HistoryEntry {
        id: row.get(1)?,
        ..parsed(row, 0)?
    })
}
