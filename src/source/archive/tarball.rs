//! Unpacks a tar stream, in the V7, ustar, GNU and pax formats.

use std::cell::Cell;
use std::io::{self, Read};

use tar::EntryType;

use super::sparse::SparseMap;
use crate::error::{Error, Result};
use crate::source::unpack::{Unpacker, corrupt, kind_of_mode, refuse_special};
use crate::tree::FileKind;

/// What a stream may hold between two files' contents. Long names are read whole, so this bounds
/// memory.
const MOST_HEADER_BYTES: u64 = 1 << 20;
/// What an entry's headers and padding may take before they count as unpacked bytes.
const USUAL_HEADER_BYTES: u64 = 8 << 10;

/// Whether a file's first 512 bytes are a tar header. V7 has no magic number, only a checksum.
pub fn is_header(start: &[u8]) -> bool {
    if start.len() != 512 {
        return false;
    }
    let header = tar::Header::from_byte_slice(start);
    let mut recomputed = header.clone();
    recomputed.set_cksum();
    start[257..].starts_with(b"ustar") || header.cksum().ok() == recomputed.cksum().ok()
}

pub fn unpack(stream: impl Read, unpacker: &mut Unpacker<'_>) -> Result<()> {
    let allowance = Cell::new(MOST_HEADER_BYTES);
    let mut archive = tar::Archive::new(LimitedReader {
        inner: stream,
        allowance: &allowance,
    });
    for entry in archive.entries().map_err(corrupt)? {
        let mut entry = entry.map_err(corrupt)?;
        let header_bytes = MOST_HEADER_BYTES - allowance.get();
        unpacker.count_bytes(header_bytes.saturating_sub(USUAL_HEADER_BYTES))?;
        allowance.set(entry.size().saturating_add(MOST_HEADER_BYTES));
        unpack_entry(&mut entry, unpacker)?;
        unpacker.skip(&mut entry)?;
        allowance.set(MOST_HEADER_BYTES);
    }
    // gzip checks its checksum only at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(corrupt)?;
    Ok(())
}

fn unpack_entry(entry: &mut tar::Entry<'_, impl Read>, unpacker: &mut Unpacker<'_>) -> Result<()> {
    // A pax global header holds only defaults such as a comment. Its name, which GNU tar makes
    // `/tmp/GlobalHead.N`, is no file's.
    if entry.header().entry_type().is_pax_global_extensions() {
        return unpacker.admit("").map(drop);
    }
    let Ok(name) = String::from_utf8(entry.path_bytes().into_owned()) else {
        let error = Error::new("an entry's name is not UTF-8");
        return Err(error.with_hint("ask its author to rename it"));
    };
    let link = entry.link_name_bytes().unwrap_or_default().into_owned();
    match entry.header().entry_type() {
        // V7 marks a folder only by the slash.
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse
            if !name.ends_with('/') =>
        {
            unpack_file(&name, entry, unpacker)
        }
        EntryType::Symlink => unpacker.add(&name, FileKind::Link, 0, &mut link.as_slice()),
        EntryType::Link => unpacker.add_copy(&name, &String::from_utf8_lossy(&link)),
        EntryType::Char | EntryType::Block | EntryType::Fifo => Err(refuse_special(&name)),
        _ => unpacker.admit(&name).map(drop),
    }
}

fn unpack_file(
    name: &str,
    entry: &mut tar::Entry<'_, impl Read>,
    unpacker: &mut Unpacker<'_>,
) -> Result<()> {
    let kind = kind_of_mode(entry.header().mode().unwrap_or(0));
    let Some(sparse) = SparseMap::of(entry).map_err(corrupt)? else {
        return unpacker.add(name, kind, entry.size(), entry);
    };
    let name = sparse.name.as_deref().unwrap_or(name);
    let mut content = sparse.expand(entry).map_err(corrupt)?;
    unpacker.add(name, kind, sparse.size, &mut content)
}

/// A reader that fails when its allowance is used up.
struct LimitedReader<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let Some(left) = self.allowance.get().checked_sub(length as u64) else {
            let message = "a header or padding is over the limit of 1 MiB";
            return Err(io::Error::other(message));
        };
        self.allowance.set(left);
        Ok(length)
    }
}
