//! Content by digest. Small files are compressed together in packs, which is many times smaller and faster than a
//! row each; a large file is cut into parts, so that none is ever held whole.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use rusqlite::{Connection, params};

use super::ledger::{Flush, Sql};
use super::{Ledger, Record};
use crate::error::{Error, Result};
use crate::process::locked;
use crate::tree::{Digest, Listing};

/// The size of a pack before compression, and the largest part.
pub const PACK_SIZE: usize = 1 << 20;
const COMPRESSION_LEVEL: i32 = 1;
const CACHED_PACKS: usize = 8;

/// The packs last read: files that were stored together are mostly read together.
#[derive(Default)]
pub(super) struct PackCache(Mutex<VecDeque<(i64, Arc<Vec<u8>>)>>);

/// Where a piece of content lies.
#[derive(Clone, Copy)]
pub struct Part {
    pub digest: Digest,
    pub number: usize,
    pub pack: i64,
    pub start: usize,
    pub size: usize,
}

impl Part {
    pub const COLUMNS: &str = "digest, number, pack, start, size";

    pub fn from_row(row: &rusqlite::Row<'_>) -> Sql<Part> {
        Ok(Part {
            digest: Digest(row.get(0)?),
            number: row.get(1)?,
            pack: row.get(2)?,
            start: row.get(3)?,
            size: row.get(4)?,
        })
    }
}

/// Fills packs. What it stores can be found only once its parts are [`publish`]ed, all at once.
pub struct Packer<'l> {
    ledger: &'l Ledger,
    pack: Vec<u8>,
    parts: Vec<Part>,
    /// How many of the parts are in stored packs.
    stored: usize,
}

impl<'l> Packer<'l> {
    pub fn new(ledger: &'l Ledger) -> Self {
        Packer {
            ledger,
            pack: Vec::new(),
            parts: Vec::new(),
            stored: 0,
        }
    }

    pub fn add(&mut self, digest: Digest, number: usize, bytes: &[u8]) -> Result<()> {
        if self.pack.len() + bytes.len() > PACK_SIZE {
            self.store()?;
        }
        self.parts.push(Part {
            digest,
            number,
            pack: 0,
            start: self.pack.len(),
            size: bytes.len(),
        });
        self.pack.extend_from_slice(bytes);
        Ok(())
    }

    pub fn add_whole(&mut self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        let mut parts = bytes
            .chunks(PACK_SIZE)
            .chain(bytes.is_empty().then_some(bytes))
            .enumerate();
        parts
            .try_for_each(|(number, part)| self.add(digest, number, part))
            .map(|()| digest)
    }

    fn store(&mut self) -> Result<()> {
        if self.stored < self.parts.len() {
            let data = zstd::bulk::compress(&self.pack, COMPRESSION_LEVEL).map_err(|cause| {
                Error::new(format!("cannot compress content for the ledger: {cause}"))
            })?;
            let id = self.ledger.write("ledger-pack", Flush::Later, |db| {
                db.prepare_cached("INSERT INTO packs (size, data) VALUES (?, ?)")?
                    .insert(params![self.pack.len(), data])
            })?;
            self.parts[self.stored..]
                .iter_mut()
                .for_each(|part| part.pack = id);
        }
        self.stored = self.parts.len();
        self.pack.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Part>> {
        self.store().map(|()| self.parts)
    }
}

/// Parts are cut at fixed offsets, so one that is already there is the same, and may be replaced.
pub(super) fn publish(db: &Connection, mut parts: Vec<Part>) -> Sql<()> {
    parts.sort_unstable_by_key(|part| (part.digest, part.number));
    let mut insert = db.prepare_cached("INSERT OR REPLACE INTO parts VALUES (?, ?, ?, ?, ?)")?;
    parts.iter().try_for_each(|part| {
        insert
            .execute(params![
                part.digest.0,
                part.number,
                part.pack,
                part.start,
                part.size
            ])
            .map(drop)
    })
}

impl Ledger {
    /// For each digest, whether its content is stored.
    pub fn has_each(&self, digests: &[Digest]) -> Result<Vec<bool>> {
        let mut found: Vec<bool> = self.read(|db| {
            let mut query =
                db.prepare_cached("SELECT 1 FROM parts WHERE digest = ? AND number = 0")?;
            digests
                .iter()
                .map(|digest| query.exists([digest.0]))
                .collect()
        })?;
        found.resize(digests.len(), false);
        Ok(found)
    }

    pub(super) fn with_part<T>(
        &self,
        part: &Part,
        then: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let cached = locked(&self.packs.0)
            .iter()
            .find(|(id, _)| *id == part.pack)
            .map(|(_, pack)| Arc::clone(pack));
        let pack = match cached {
            Some(pack) => pack,
            None => {
                let data: Option<Vec<u8>> = self
                    .rows("SELECT data FROM packs WHERE id = ?", [part.pack], |row| {
                        row.get(0)
                    })?
                    .pop();
                let pack = data
                    .and_then(|data| zstd::bulk::decompress(&data, PACK_SIZE).ok())
                    .map(Arc::new);
                let pack =
                    pack.ok_or_else(|| self.damaged(format!("pack {} cannot be read", part.pack)))?;
                let mut cache = locked(&self.packs.0);
                cache.push_front((part.pack, Arc::clone(&pack)));
                cache.truncate(CACHED_PACKS);
                pack
            }
        };
        then(
            pack.get(part.start..part.start + part.size)
                .ok_or_else(|| self.damaged(format!("pack {} is short", part.pack)))?,
        )
    }

    /// Passes stored content to `each`, part by part, and fails at the end if it does not match its digest.
    pub fn stream(&self, digest: Digest, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let sql = format!(
            "SELECT {} FROM parts WHERE digest = ? ORDER BY number",
            Part::COLUMNS
        );
        let mut hasher = blake3::Hasher::new();
        for part in self.rows(&sql, [digest.0], Part::from_row)? {
            self.with_part(&part, |bytes| {
                hasher.update(bytes);
                each(bytes)
            })?;
        }
        match Digest::from(hasher.finalize()) == digest {
            true => Ok(()),
            false => Err(self.damaged(format!(
                "the content {} is missing or altered",
                digest.short()
            ))),
        }
    }

    pub fn content(&self, digest: Digest) -> Result<Vec<u8>> {
        let read = || {
            let mut bytes = Vec::new();
            let append = |part: &[u8]| {
                bytes.extend_from_slice(part);
                Ok(())
            };
            self.stream(digest, append).map(|()| bytes)
        };
        // A reader takes no lock, so a clean-up may move the content to another pack between two of its queries.
        read().or_else(|_| read())
    }

    pub fn listing(&self, id: Digest) -> Result<Listing> {
        Listing::decode(&self.content(id)?)
            .ok_or_else(|| self.damaged(format!("{} is not a listing", id.short())))
    }

    /// Like [`Ledger::update`], for a record that refers to new content.
    pub fn update_with(
        &self,
        record: &Record,
        contents: impl Iterator<Item = Vec<u8>>,
    ) -> Result<()> {
        let _using = self.use_content()?;
        self.restore(contents).and_then(|_| self.update(record))
    }

    /// Stores content outside any operation. Returns the digests.
    pub fn restore(&self, contents: impl Iterator<Item = Vec<u8>>) -> Result<Vec<Digest>> {
        let _using = self.use_content()?;
        let mut packer = Packer::new(self);
        let digests = contents
            .map(|bytes| packer.add_whole(&bytes))
            .collect::<Result<_>>()?;
        let parts = packer.finish()?;
        self.write("ledger-update", Flush::Now, |db| publish(db, parts))
            .map(|()| digests)
    }
}
