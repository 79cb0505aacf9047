//! The steps that bring a ledger of any released format to today's. The rest of the code knows one format.
//!
//! A released step never changes. Steps work on SQL and plain JSON, and never on today's types.

mod format_2;
mod stored_listings;

use rusqlite::{Connection, TransactionBehavior};

use super::ledger::SqlResult;
use super::{Homes, durable};

/// The format that this program writes.
pub const FORMAT: usize = STEPS.len();

/// Step N takes a ledger from format N to N + 1.
const STEPS: [fn(&Connection, &Homes) -> SqlResult<()>; 2] = [format_1, format_2::migrate];

/// Runs the steps that a ledger lacks, all or none.
pub fn migrate(db: &mut Connection, homes: &Homes) -> SqlResult<()> {
    let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let format: usize = transaction.pragma_query_value(None, "user_version", |row| row.get(0))?;
    for step in STEPS.iter().skip(format) {
        step(&transaction, homes)?;
    }
    transaction.pragma_update(None, "user_version", FORMAT.max(format))?;
    transaction.commit()
}

/// Removes the files whose content a migration has taken into the ledger. If they stay, nothing reads them.
pub fn remove_superseded_files(homes: &Homes) {
    let _ = durable::remove(&format_2::activations_folder(homes));
}

fn format_1(db: &Connection, _: &Homes) -> SqlResult<()> {
    db.execute_batch("
    CREATE TABLE agents (slug TEXT PRIMARY KEY, record TEXT NOT NULL) STRICT;
    CREATE TABLE journal (slug TEXT PRIMARY KEY, journal TEXT NOT NULL) STRICT;
    CREATE TABLE history (id INTEGER PRIMARY KEY AUTOINCREMENT, slug TEXT NOT NULL, entry TEXT NOT NULL) STRICT;
    CREATE INDEX history_by_slug ON history (slug, id);
    CREATE TABLE registrations (location TEXT PRIMARY KEY) STRICT;
    CREATE TABLE drifting (slug TEXT PRIMARY KEY, since INTEGER NOT NULL) STRICT;
    CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT;
    CREATE TABLE packs (id INTEGER PRIMARY KEY AUTOINCREMENT, size INTEGER NOT NULL, data BLOB NOT NULL) STRICT;
    CREATE TABLE parts (
        digest BLOB, number INTEGER, pack INTEGER NOT NULL, start INTEGER NOT NULL, size INTEGER NOT NULL,
        PRIMARY KEY (digest, number)
    ) STRICT, WITHOUT ROWID;
")
}
