//! The ledger: one SQLite database, in WAL mode so that readers never wait for writers.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Serialize};

use super::packs::PackCache;
use super::{FileLock, Homes, durable, migrations, read_only};
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::platform::{self, FileAccess, FileStamp};
use crate::probe;
use crate::process::locked;
use crate::progress::{NoProgress, Progress};
use crate::tree::{BundlePath, FileKind, Slug};
use crate::wording::PROGRAM;

/// "agnt", so that no other database is taken for a ledger.
const APPLICATION_ID: i32 = 0x6167_6e74;
const BUSY_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Ledger {
    pub(super) homes: Homes,
    pub(super) path: PathBuf,
    idle: Mutex<Vec<Connection>>,
    /// Threads take turns here, which is faster than SQLite's polling.
    writing: Mutex<()>,
    pub(super) packs: PackCache,
    /// A private copy in today's format, if the ledger has an older one and cannot be written.
    migrated_copy: Mutex<Option<tempfile::TempDir>>,
}

/// Whether a commit must be on disk before it returns. One that need not is flushed by the next that must.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flush {
    Now,
    Later,
}

pub(super) type SqlResult<T> = rusqlite::Result<T>;

pub(super) fn json(value: &impl Serialize) -> SqlResult<String> {
    serde_json::to_string(value)
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

/// Parses the JSON in one column of a row.
pub(super) fn parsed<T: DeserializeOwned>(row: &rusqlite::Row<'_>, column: usize) -> SqlResult<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into())
    })
}

impl FromSql for Slug {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Slug> {
        Slug::deserialize(value.as_str()?.into_deserializer())
            .map_err(|error: serde::de::value::Error| FromSqlError::Other(error.into()))
    }
}

impl FromSql for BundlePath {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<BundlePath> {
        BundlePath::existing(value.as_str()?).map_err(|error| FromSqlError::Other(error.into()))
    }
}

impl Ledger {
    pub fn new(homes: &Homes) -> Ledger {
        let path = homes.state().join("ledger.sqlite");
        Ledger {
            homes: homes.clone(),
            path,
            idle: Mutex::default(),
            writing: Mutex::default(),
            packs: PackCache::default(),
            migrated_copy: Mutex::default(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn lock_path(&self, name: &str) -> PathBuf {
        self.homes.state().join("locks").join(name)
    }

    /// Takes the lock that every writer of an agent holds.
    pub fn lock(&self, slug: &Slug, progress: &dyn Progress) -> Result<FileLock> {
        FileLock::exclusive(&self.lock_path(slug), &format!("agent `{slug}`"), progress)
    }

    /// Takes the lock under which a new agent claims a directory of the operator's choice.
    pub fn lock_places(&self) -> Result<FileLock> {
        FileLock::exclusive(&self.lock_path(".places"), "the ledger", &NoProgress)
    }

    /// Takes the lock under which a runtime's own settings file is read and written back.
    pub fn lock_runtime_settings(&self) -> Result<FileLock> {
        FileLock::exclusive(
            &self.lock_path(".runtime-settings"),
            "a runtime's settings",
            &NoProgress,
        )
    }

    /// Takes the lock under which the site that this command reaches is called.
    pub fn lock_site(&self, command: &[String], progress: &dyn Progress) -> Result<FileLock> {
        let name = format!(".site-{}", blake3::hash(command.join("\0").as_bytes()));
        FileLock::exclusive(&self.lock_path(&name), "the site", progress)
    }

    pub fn lock_if_free(&self, slug: &Slug) -> Option<FileLock> {
        FileLock::if_free(&self.lock_path(slug))
    }

    pub fn is_locked(&self, slug: &Slug) -> bool {
        FileLock::is_held(&self.lock_path(slug))
    }

    pub(super) fn damaged(&self, what: impl std::fmt::Display) -> Error {
        Error::new(format!(
            "the ledger {} is damaged: {what}",
            self.path.display()
        ))
        .of_kind(ErrorKind::Damaged)
        .with_hint(format!(
            "your live files are untouched; `{PROGRAM} doctor` shows the way back"
        ))
    }

    fn fault(&self, error: &rusqlite::Error) -> Error {
        let hint = match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown)
            | None => {
                return self.damaged(error);
            }
            Some(ErrorCode::DatabaseBusy) => {
                "another process has held it for minutes; end that one, then run this again"
            }
            _ => "check the free space and permissions there, then run the command again",
        };
        Error::new(format!(
            "cannot use the ledger {}: {error}",
            self.path.display()
        ))
        .with_hint(hint)
    }

    /// Says that a ledger was made here, so that a lost one is not taken for a new home.
    fn marker(&self) -> PathBuf {
        self.path.with_extension("created")
    }

    pub fn exists(&self) -> bool {
        // The marker is written second, so it is looked at first.
        self.marker().exists() || self.path.exists()
    }

    /// Builds the ledger aside, so that a ledger file that is empty or partial is always a damaged one.
    fn create(&self) -> Result<()> {
        let _lock = FileLock::exclusive(&self.lock_path(".ledger"), "the ledger", &NoProgress)?;
        if !self.exists() {
            let staged = self.path.with_extension("new");
            ["new", "new-wal", "new-shm", "new-journal"]
                .iter()
                .try_for_each(|end| durable::remove(&self.path.with_extension(end)))?;
            let built = durable::NewFile::create(&staged, FileKind::Plain, Some(FileAccess::PRIVATE)).and_then(|_| {
                let build = |mut db: Connection| {
                    db.execute_batch(&format!("PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA application_id = {APPLICATION_ID}"))?;
                    migrations::migrate(&mut db, &self.homes)?;
                    db.pragma_update(None, "journal_mode", "WAL")
                };
                Connection::open(&staged).and_then(build).map_err(|error| self.fault(&error))
            });
            built
                .and_then(|()| durable::flush(&staged))
                .and_then(|()| durable::rename(&staged, &self.path))?;
        }
        if !self.marker().exists() {
            durable::flush(&self.homes.state())?;
            durable::NewFile::create(&self.marker(), FileKind::Plain, None)?;
        }
        Ok(())
    }

    fn connect(&self, open: fn(&Path) -> SqlResult<Connection>) -> Result<Connection> {
        // SQLite would take an empty file for a new database, and discard the log beside it.
        match self.path.metadata().map(|metadata| metadata.len()) {
            Ok(0) => return Err(self.damaged("the file is empty")),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
                return Err(self.damaged("the file is gone"));
            }
            found => found.at("open the ledger", &self.path)?,
        };
        let opened = || {
            let db = open(&self.path)?;
            db.busy_timeout(BUSY_TIMEOUT)?;
            // On macOS a commit would else stay in the drive's cache. Other systems ignore this.
            db.pragma_update(None, "fullfsync", true)?;
            let number = |name| db.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
            let (id, version) = (number("application_id")?, number("user_version")?);
            Ok((db, id, version as usize))
        };
        let (mut db, id, version) = opened().map_err(|error| self.fault(&error))?;
        if id != APPLICATION_ID || version == 0 {
            return Err(self.damaged("it is not a ledger"));
        }
        if version > migrations::FORMAT {
            return Err(Error::new(format!(
                "the ledger {} has format {version}, from a newer `{PROGRAM}`",
                self.path.display()
            ))
            .with_hint(format!(
                "this one reads up to format {}; upgrade the program",
                migrations::FORMAT
            )));
        }
        if version == migrations::FORMAT {
            return Ok(db);
        }
        if self.is_read_only() {
            return self.open_migrated_copy(&db);
        }
        probe::durable("ledger-migrate", &[&self.path]).at("write the ledger", &self.path)?;
        migrations::migrate(&mut db, &self.homes).map_err(|error| self.fault(&error))?;
        migrations::remove_superseded_files(&self.homes);
        Ok(db)
    }

    fn open_migrated_copy(&self, original: &Connection) -> Result<Connection> {
        const NAME: &str = "ledger.sqlite";
        let mut copy = locked(&self.migrated_copy);
        let folder = match copy.take() {
            Some(folder) => folder,
            None => {
                let parent = std::env::temp_dir();
                let folder = platform::private_temporary_folder(&parent).at("write in", &parent)?;
                let path = folder.path().join(NAME);
                let copied = original.execute("VACUUM INTO ?", [path.to_string_lossy()]);
                copied
                    .and_then(|_| migrations::migrate(&mut open_for_writing(&path)?, &self.homes))
                    .map_err(|error| self.fault(&error))?;
                folder
            }
        };
        let path = copy.insert(folder).path().join(NAME);
        read_only::open_unlocked(&path).map_err(|error| self.fault(&error))
    }

    fn with_connection<T>(&self, work: impl FnOnce(&mut Connection) -> SqlResult<T>) -> Result<T> {
        let idle = locked(&self.idle).pop();
        let mut db = match idle {
            Some(db) => db,
            None if self.is_read_only() => return self.with_read_only_connection(work),
            None => self.connect(open_for_writing)?,
        };
        let result = work(&mut db).map_err(|error| self.fault(&error));
        locked(&self.idle).push(db);
        result
    }

    pub(super) fn is_read_only(&self) -> bool {
        read_only::is_read_only(&self.path)
    }

    /// These connections are not kept, since one with no locks would not see a later commit.
    fn with_read_only_connection<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> SqlResult<T>,
    ) -> Result<T> {
        let before = FileStamp::of(&self.path).ok();
        if read_only::has_log(&self.path) {
            let mut db = self.connect(read_only::open_with_log)?;
            return work(&mut db).map_err(|error| self.fault(&error));
        }
        let result = self
            .connect(read_only::open_unlocked)
            .and_then(|mut db| work(&mut db).map_err(|error| self.fault(&error)));
        if FileStamp::of(&self.path).ok() != before {
            return Err(Error::stale(
                "another user changed the ledger while it was read",
            ));
        }
        result
    }

    /// Reads from one consistent state. A home with no ledger yet gives the default.
    pub(super) fn read<T: Default>(
        &self,
        query: impl FnOnce(&Connection) -> SqlResult<T>,
    ) -> Result<T> {
        if locked(&self.idle).is_empty() && !self.exists() {
            return Ok(T::default());
        }
        self.with_connection(|db| query(&*db.transaction()?))
    }

    /// Runs one transaction; `name` tells tests which.
    pub(super) fn write<T>(
        &self,
        name: &str,
        flush: Flush,
        change: impl FnOnce(&Connection) -> SqlResult<T>,
    ) -> Result<T> {
        if !self.marker().exists() {
            self.create()?;
        }
        let _turn = locked(&self.writing);
        probe::durable(name, &[&self.path]).at("write the ledger", &self.path)?;
        self.with_connection(|db| {
            let synchronous = match flush {
                Flush::Now => "FULL",
                Flush::Later => "NORMAL",
            };
            db.pragma_update(None, "synchronous", synchronous)?;
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let result = change(&transaction)?;
            transaction.commit().map(|()| result)
        })
    }

    pub(super) fn rows<T>(
        &self,
        sql: &str,
        values: impl rusqlite::Params,
        row: impl FnMut(&rusqlite::Row<'_>) -> SqlResult<T>,
    ) -> Result<Vec<T>> {
        self.read(|db| db.prepare_cached(sql)?.query_map(values, row)?.collect())
    }

    /// Writes a note for a command that only reads, and so never waits. If a writer is busy, the note is dropped.
    pub(super) fn write_unless_busy(&self, change: impl FnOnce(&Connection) -> SqlResult<()>) {
        let _turn = locked(&self.writing);
        let _ = self.with_connection(|db| {
            db.pragma_update(None, "synchronous", "NORMAL")?;
            db.busy_timeout(Duration::ZERO)?;
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate);
            let written = transaction.and_then(|transaction| {
                change(&transaction)?;
                transaction.commit()
            });
            db.busy_timeout(BUSY_TIMEOUT)?;
            written
        });
    }

    /// What SQLite's own check finds wrong with the file.
    pub fn check_structure(&self) -> Result<()> {
        match self
            .rows("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))?
            .pop()
        {
            Some(finding) if finding != "ok" => Err(self.damaged(finding.replace('\n', " "))),
            _ => Ok(()),
        }
    }
}

fn open_for_writing(path: &Path) -> SqlResult<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Connection::open_with_flags(path, flags)
}
