//! Reads and adds listings inside a migration's transaction, where the ledger's own methods cannot be used.

use rusqlite::{Connection, params};

use crate::store::content::PACK_SIZE;
use crate::store::ledger::SqlResult;
use crate::tree::{Digest, Listing};

/// Returns `None` for a listing that is missing or damaged, which `doctor` reports.
pub(super) fn read(db: &Connection, id: Digest) -> Option<Listing> {
    let sql = "SELECT data, start, parts.size FROM parts JOIN packs ON pack = id WHERE digest = ? ORDER BY number";
    let mut query = db.prepare_cached(sql).ok()?;
    let mut bytes = Vec::new();
    for part in query.query_map([id.0], |row| row.try_into()).ok()? {
        let (data, start, size): (Vec<u8>, usize, usize) = part.ok()?;
        let pack = zstd::bulk::decompress(&data, PACK_SIZE).ok()?;
        bytes.extend_from_slice(pack.get(start..)?.get(..size)?);
    }
    Listing::decode(&bytes).filter(|_| Digest::of(&bytes) == id)
}

pub(super) fn write(db: &Connection, listing: &Listing) -> SqlResult<Digest> {
    let (id, bytes) = (listing.id(), listing.encode());
    for (number, part) in bytes.chunks(PACK_SIZE).enumerate() {
        let data = zstd::bulk::compress(part, 1)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        let sql = "INSERT INTO packs (size, data) VALUES (?, ?)";
        db.execute(sql, params![part.len(), data])?;
        let sql = "INSERT OR REPLACE INTO parts VALUES (?, ?, last_insert_rowid(), 0, ?)";
        db.execute(sql, params![id.0, number, part.len()])?;
    }
    Ok(id)
}
