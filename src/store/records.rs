//! Where the records of agents are kept, which is all that tells a project from a home.

use std::path::PathBuf;
use std::sync::Arc;

use rusqlite::{Connection, params};

use super::ledger::{Flush, SqlResult, json, parsed};
use super::project::{LockTie, ProjectRecords};
use super::{Journal, Ledger, PackSlice, Record};
use crate::error::Result;
use crate::tree::Slug;

/// The installed agents of a home or a project.
///
/// A commit calls `admit`, `prepare` and `publish`, in that order. The defaults are right where the
/// ledger's rows are the records.
pub trait Records: Send + Sync {
    /// Every installed agent, sorted by slug.
    fn all(&self) -> Result<Vec<Record>>;

    fn get(&self, slug: &Slug) -> Result<Option<Record>>;

    /// The agents that are not in `agents/SLUG`, with their directories.
    fn placed(&self) -> Result<Vec<(Slug, PathBuf)>>;

    /// Fails if an agent cannot be recorded here, as one from outside a project cannot be in its lock.
    fn check_recordable(&self, _record: &Record) -> Result<()> {
        Ok(())
    }

    /// Checks and completes a journal before anything is staged.
    fn admit(&self, _journal: &mut Journal) -> Result<()> {
        Ok(())
    }

    /// Makes sure, just before the commit point, that `publish` will be able to write the result.
    fn prepare(&self, _journal: &mut Journal, _parts: &[PackSlice]) -> Result<()> {
        Ok(())
    }

    /// Writes a committed result to wherever the records are besides the ledger.
    fn publish(&self, _journal: &mut Journal, _parts: &[PackSlice]) -> Result<()> {
        Ok(())
    }

    /// Whether something else has replaced the record that an interrupted operation started from.
    fn is_overtaken(&self, _journal: &Journal) -> Result<bool> {
        Ok(false)
    }

    fn as_project(&self) -> Option<&ProjectRecords> {
        None
    }
}

/// A home's agents, whose records are the ledger's rows.
pub struct HomeRecords(pub Arc<Ledger>);

impl Records for HomeRecords {
    fn all(&self) -> Result<Vec<Record>> {
        let rows = self.0.agent_rows()?;
        Ok(rows.into_iter().map(|row| row.record).collect())
    }

    fn get(&self, slug: &Slug) -> Result<Option<Record>> {
        Ok(self.0.agent_row(slug)?.map(|row| row.record))
    }

    fn placed(&self) -> Result<Vec<(Slug, PathBuf)>> {
        let sql = "SELECT slug, record ->> '$.placement.directory' AS path FROM agents WHERE path IS NOT NULL";
        self.0.rows(sql, [], |row| {
            Ok((row.get(0)?, row.get::<_, String>(1)?.into()))
        })
    }
}

/// A row of the ledger's `agents` table. In a project it may be out of date.
pub struct AgentRow {
    pub record: Record,
    pub tie: Option<LockTie>,
}

impl Ledger {
    pub fn agent_rows(&self) -> Result<Vec<AgentRow>> {
        let sql = "SELECT record, lock_tie FROM agents ORDER BY slug";
        self.rows(sql, [], agent_row)
    }

    pub fn agent_row(&self, slug: &Slug) -> Result<Option<AgentRow>> {
        let sql = "SELECT record, lock_tie FROM agents WHERE slug = ?";
        Ok(self.rows(sql, [slug.as_str()], agent_row)?.pop())
    }

    /// Stores a record's local state, and which live values of its conflicts have been shown.
    ///
    /// This is the one write of a record that is no commit. It is not flushed, so it is only for
    /// notes whose loss makes work be repeated. The caller holds the agent's lock.
    pub fn annotate(&self, record: &Record) -> Result<()> {
        if record.local.is_unfetched {
            return Ok(());
        }
        let sql = "UPDATE agents
            SET record = json_set(record, '$.local', json(?), '$.reconciled.conflicts', json(?))
            WHERE slug = ? AND record ->> '$.reconciled.installed' = ?";
        let Record {
            slug,
            reconciled,
            local,
            ..
        } = record;
        self.write("ledger-annotate", Flush::Later, |db| {
            let (local, conflicts) = (json(local)?, json(&reconciled.conflicts)?);
            let installed = reconciled.installed.to_string();
            let values = params![local, conflicts, slug.as_str(), installed];
            db.prepare_cached(sql)?.execute(values).map(drop)
        })
    }
}

fn agent_row(row: &rusqlite::Row<'_>) -> SqlResult<AgentRow> {
    Ok(AgentRow {
        record: parsed(row, 0)?,
        tie: parsed(row, 1)?,
    })
}

pub(super) fn put_row(db: &Connection, record: &Record, tie: Option<&LockTie>) -> SqlResult<()> {
    let values = [record.slug.as_str(), &json(record)?, &json(&tie)?];
    db.execute("INSERT OR REPLACE INTO agents VALUES (?, ?, ?)", values)?;
    Ok(())
}
