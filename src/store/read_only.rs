//! Opens a ledger that this user, or this mount, does not let us write.
//!
//! SQLite's readers normally make two files beside the database. Where they cannot, the database
//! is read with no locks, and the result counts only if the file did not change meanwhile.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use crate::platform::check_writable;

const FLAGS: OpenFlags = OpenFlags::SQLITE_OPEN_READ_ONLY.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);

/// Whether the database is there, and it or its folder cannot be written.
pub(super) fn is_read_only(database: &Path) -> bool {
    let folder = database.parent().unwrap_or(database);
    database.exists() && (check_writable(database).is_err() || check_writable(folder).is_err())
}

/// Whether a writer is at work, or was cut short. The latest commits are then in its log.
pub(super) fn has_log(database: &Path) -> bool {
    let log = database.with_extension("sqlite-wal");
    log.metadata().is_ok_and(|metadata| metadata.len() > 0)
}

/// Reads through the log, with the locks that its writer has set up.
pub(super) fn open_with_log(database: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(database, FLAGS)
}

/// Reads the database file alone, and makes nothing beside it.
pub(super) fn open_unlocked(database: &Path) -> rusqlite::Result<Connection> {
    let Ok(url) = url::Url::from_file_path(database) else {
        return Err(rusqlite::Error::InvalidPath(database.to_owned()));
    };
    Connection::open_with_flags(
        format!("{url}?immutable=1"),
        FLAGS | OpenFlags::SQLITE_OPEN_URI,
    )
}
