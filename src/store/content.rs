//! Content by digest. Small files are compressed together in packs, which is many times smaller and faster than a
//! row each; a large file is cut into parts, so that none is ever held whole.

use std::sync::Arc;

use rusqlite::{Connection, params};

use super::Ledger;
use super::ledger::{Flush, SqlResult};
use crate::bundle::{Snapshot, read_file};
use crate::error::{Error, Result};
use crate::tree::{Digest, Listing};

/// The size of a pack before compression, and the largest part.
pub const PACK_SIZE: usize = 1 << 20;
const COMPRESSION_LEVEL: i32 = 1;

/// Where a piece of content lies.
#[derive(Clone, Copy)]
pub struct PackSlice {
    pub digest: Digest,
    pub number: usize,
    pub pack: i64,
    pub start: usize,
    pub size: usize,
}

impl PackSlice {
    pub const COLUMNS: &str = "digest, number, pack, start, size";

    pub fn from_row(row: &rusqlite::Row<'_>) -> SqlResult<PackSlice> {
        Ok(PackSlice {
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
    parts: Vec<PackSlice>,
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

    /// Adds one part of some content. Parts are numbered from 0.
    pub fn add(&mut self, digest: Digest, number: usize, bytes: &[u8]) -> Result<()> {
        if self.pack.len() + bytes.len() > PACK_SIZE {
            self.store()?;
        }
        self.parts.push(PackSlice {
            digest,
            number,
            pack: 0,
            start: self.pack.len(),
            size: bytes.len(),
        });
        self.pack.extend_from_slice(bytes);
        Ok(())
    }

    /// Adds content that is held whole, and returns its digest.
    pub fn add_whole(&mut self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        if bytes.is_empty() {
            self.add(digest, 0, bytes)?;
        }
        for (number, part) in bytes.chunks(PACK_SIZE).enumerate() {
            self.add(digest, number, part)?;
        }
        Ok(digest)
    }

    fn store(&mut self) -> Result<()> {
        if self.stored == self.parts.len() {
            return Ok(());
        }
        let data = zstd::bulk::compress(&self.pack, COMPRESSION_LEVEL).map_err(|cause| {
            Error::new(format!("cannot compress content for the ledger: {cause}")).caused_by(cause)
        })?;
        let id = self.ledger.write("ledger-pack", Flush::Later, |db| {
            let mut insert = db.prepare_cached("INSERT INTO packs (size, data) VALUES (?, ?)")?;
            insert.insert(params![self.pack.len(), data])
        })?;
        for part in &mut self.parts[self.stored..] {
            part.pack = id;
        }
        self.stored = self.parts.len();
        self.pack.clear();
        Ok(())
    }

    /// Stores the last pack, and returns every part.
    pub fn finish(mut self) -> Result<Vec<PackSlice>> {
        self.store()?;
        Ok(self.parts)
    }
}

/// Parts are cut at fixed offsets, so one that is already there is the same, and may be replaced.
pub(super) fn publish(db: &Connection, mut parts: Vec<PackSlice>) -> SqlResult<()> {
    parts.sort_unstable_by_key(|part| (part.digest, part.number));
    let mut insert = db.prepare_cached("INSERT OR REPLACE INTO parts VALUES (?, ?, ?, ?, ?)")?;
    for part in parts {
        insert.execute(params![
            part.digest.0,
            part.number,
            part.pack,
            part.start,
            part.size
        ])?;
    }
    Ok(())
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

    /// Hands the bytes of one part to `read`.
    pub(super) fn with_part<T>(
        &self,
        part: &PackSlice,
        read: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let pack = self.pack(part.pack)?;
        match pack.get(part.start..part.start + part.size) {
            Some(bytes) => read(bytes),
            None => Err(self.damaged(format!("pack {} is short", part.pack))),
        }
    }

    fn pack(&self, id: i64) -> Result<Arc<Vec<u8>>> {
        if let Some(pack) = self.packs.get(id) {
            return Ok(pack);
        }
        let mut rows: Vec<Vec<u8>> =
            self.rows("SELECT data FROM packs WHERE id = ?", [id], |row| {
                row.get(0)
            })?;
        let Some(Ok(pack)) = rows
            .pop()
            .map(|data| zstd::bulk::decompress(&data, PACK_SIZE))
        else {
            return Err(self.damaged(format!("pack {id} cannot be read")));
        };
        let pack = Arc::new(pack);
        self.packs.keep(id, Arc::clone(&pack));
        Ok(pack)
    }

    /// Passes stored content to `each`, part by part, and fails at the end if it does not match its digest.
    pub fn stream(&self, digest: Digest, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let sql = format!(
            "SELECT {} FROM parts WHERE digest = ? ORDER BY number",
            PackSlice::COLUMNS
        );
        let mut hasher = blake3::Hasher::new();
        for part in self.rows(&sql, [digest.0], PackSlice::from_row)? {
            self.with_part(&part, |bytes| {
                hasher.update(bytes);
                each(bytes)
            })?;
        }
        if Digest::from(hasher.finalize()) != digest {
            return Err(self.damaged(format!(
                "the content {} is missing or altered",
                digest.short()
            )));
        }
        Ok(())
    }

    /// Stored content, whole.
    pub fn content(&self, digest: Digest) -> Result<Vec<u8>> {
        // A reader takes no lock, so a clean-up may move the content to another pack between two of its queries.
        self.read_whole(digest).or_else(|_| self.read_whole(digest))
    }

    fn read_whole(&self, digest: Digest) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream(digest, |part| {
            bytes.extend_from_slice(part);
            Ok(())
        })?;
        Ok(bytes)
    }

    /// A stored listing.
    pub fn listing(&self, id: Digest) -> Result<Listing> {
        Listing::decode(&self.content(id)?)
            .ok_or_else(|| self.damaged(format!("{} is not a listing", id.short())))
    }

    /// Makes stored parts findable, outside a commit.
    pub(super) fn publish(&self, parts: Vec<PackSlice>, flush: Flush) -> Result<()> {
        self.write("ledger-update", flush, |db| publish(db, parts))
    }

    /// Stores a bundle's listing, and those of its files that are not stored yet.
    pub fn store_snapshot(&self, snapshot: &Snapshot) -> Result<()> {
        let _using = self.use_content()?;
        let files = snapshot.listing.files();
        let digests: Vec<Digest> = files.iter().map(|(_, state)| state.digest).collect();
        let mut packer = Packer::new(self);
        for ((path, state), is_stored) in files.iter().zip(self.has_each(&digests)?) {
            if !is_stored {
                packer.add_whole(&read_file(&snapshot.root.join(path), state)?)?;
            }
        }
        packer.add_whole(&snapshot.listing.encode())?;
        self.publish(packer.finish()?, Flush::Later)
    }

    /// Stores content outside any operation. Returns the digests.
    pub fn restore(&self, contents: impl Iterator<Item = Vec<u8>>) -> Result<Vec<Digest>> {
        let _using = self.use_content()?;
        let mut packer = Packer::new(self);
        let digests = contents
            .map(|bytes| packer.add_whole(&bytes))
            .collect::<Result<_>>()?;
        self.publish(packer.finish()?, Flush::Now)?;
        Ok(digests)
    }
}
