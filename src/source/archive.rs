//! Unpacks tar, gzipped tar and zip archives into the cache, keyed by their content.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use tar::EntryType;

use super::unpack::{Unpacker, corrupt};
use super::{Answer, Source, Sources};
use crate::document::Format;
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::tree::{Digest, FileKind};

/// What a tar stream may hold between two files' contents. Long names are read whole, so this bounds memory.
const MOST_HEADER_BYTES: u64 = 1 << 20;
/// What an entry's headers and padding may take before they count as unpacked bytes.
const USUAL_HEADER_BYTES: u64 = 8 << 10;

impl Sources<'_> {
    pub(super) fn local_archive(&self, path: &Path) -> Result<Answer> {
        let file = crate::platform::open_file(path).at("open", path)?;
        if !file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Err(
                Error::new(format!("{} is not a regular file", path.display()))
                    .with_hint("give an archive or a directory"),
            );
        }
        let revision = self
            .unpack(file, &Source::path(path), None)
            .map_err(|error| error.of_kind(ErrorKind::Failed))?;
        Ok(Answer {
            revision: Some(revision),
            age: None,
        })
    }

    /// Returns the revision. What is no archive is kept as one file, if `name` says that it is a document.
    pub(super) fn unpack(
        &self,
        mut file: File,
        source: &Source,
        name: Option<&str>,
    ) -> Result<String> {
        let (mut hasher, mut start) = (blake3::Hasher::new(), Vec::new());
        let read = file
            .rewind()
            .and_then(|()| (&file).take(512).read_to_end(&mut start))
            .and_then(|_| file.rewind());
        read.and_then(|()| hasher.update_reader(&file).map(drop))
            .and_then(|()| file.rewind())
            .map_err(corrupt)?;
        let (size, is_tar) = (hasher.count(), start.get(257..262) == Some(b"ustar"));
        let is_archive = is_tar || start.starts_with(b"\x1f\x8b") || start.starts_with(b"PK");
        // An index is often served under a name with no ending.
        let single = name
            .filter(|_| !is_archive)
            .and_then(|name| match Format::of(name) {
                Some(_) => Some(name),
                None => start
                    .trim_ascii_start()
                    .starts_with(b"{")
                    .then_some("index.json"),
            });
        let revision = Digest::from(
            hasher
                .update(single.unwrap_or_default().as_bytes())
                .finalize(),
        )
        .to_string();
        let built = self
            .cache
            .build(&source.entry(&revision), source, |unpacker, _| {
                match (single, start.as_slice()) {
                    (Some(name), _) => self.single_file(file, size, name, unpacker),
                    (None, [0x1f, 0x8b, ..]) => tar(
                        flate2::read::MultiGzDecoder::new(BufReader::new(file)),
                        unpacker,
                    ),
                    (None, [b'P', b'K', ..]) => zip(file, unpacker),
                    (None, _) if is_tar => tar(BufReader::new(file), unpacker),
                    (None, _) => Err(corrupt("it is not a tar, gzip or zip archive")),
                }
            });
        built
            .map(|()| revision)
            .map_err(|error| error.about(source))
    }

    fn single_file(
        &self,
        file: File,
        size: u64,
        name: &str,
        unpacker: &mut Unpacker<'_>,
    ) -> Result<()> {
        let (limits, mut bytes) = (&self.config.limits, Vec::new());
        file.take(limits.parsed_bytes)
            .read_to_end(&mut bytes)
            .map_err(corrupt)?;
        if size > limits.parsed_bytes || crate::limits::is_too_dense(&bytes, limits.parsed_bytes) {
            return Err(Error::new("it is too large to be parsed")
                .with_hint("if you trust it, raise `limits.parsed_bytes` in config.yaml"));
        }
        crate::merge::edit::with_document(name, &bytes, limits.nesting, |_, _| Ok(()))
            .map_err(corrupt)?;
        unpacker.add(name, FileKind::Plain, size, &mut bytes.as_slice())
    }
}

fn kind_of(mode: u32) -> FileKind {
    if mode & 0o100 == 0 {
        FileKind::Plain
    } else {
        FileKind::Executable
    }
}

/// A reader that fails when its allowance is used up.
struct Allowed<'a, R> {
    inner: R,
    allowance: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for Allowed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(
            left.ok_or_else(|| io::Error::other("a header or padding is over the limit of 1 MiB"))?,
        );
        Ok(length)
    }
}

fn tar(stream: impl Read, unpacker: &mut Unpacker<'_>) -> Result<()> {
    let allowance = std::cell::Cell::new(MOST_HEADER_BYTES);
    let mut archive = tar::Archive::new(Allowed {
        inner: stream,
        allowance: &allowance,
    });
    for entry in archive.entries().map_err(corrupt)? {
        let mut entry = entry.map_err(corrupt)?;
        unpacker.count_bytes(
            (MOST_HEADER_BYTES - allowance.get()).saturating_sub(USUAL_HEADER_BYTES),
        )?;
        let name = String::from_utf8(entry.path_bytes().into_owned()).map_err(|_| {
            Error::new("an entry's name is not UTF-8").with_hint("ask its author to rename it")
        })?;
        let (link, size) = (
            entry.link_name_bytes().unwrap_or_default().into_owned(),
            entry.size(),
        );
        allowance.set(size.saturating_add(MOST_HEADER_BYTES));
        match entry.header().entry_type() {
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse
                if !name.ends_with('/') =>
            {
                unpacker.add(
                    &name,
                    kind_of(entry.header().mode().unwrap_or(0)),
                    size,
                    &mut entry,
                )?;
            }
            EntryType::Symlink => unpacker.add(&name, FileKind::Link, 0, &mut link.as_slice())?,
            EntryType::Link => unpacker.add_copy(&name, &String::from_utf8_lossy(&link))?,
            EntryType::Char | EntryType::Block | EntryType::Fifo => {
                return Err(unpacker.refuse_special(&name));
            }
            _ => drop(unpacker.admit(&name)?),
        }
        unpacker.skip(&mut entry)?;
        allowance.set(MOST_HEADER_BYTES);
    }
    // gzip checks its checksum only at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink())
        .map_err(corrupt)
        .map(drop)
}

fn zip(file: File, unpacker: &mut Unpacker<'_>) -> Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(corrupt)?;
    let claimed = archive.decompressed_size().unwrap_or(0);
    unpacker.check_claim(archive.len(), u64::try_from(claimed).unwrap_or(u64::MAX))?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(corrupt)?;
        // PowerShell writes backslashes.
        let name = entry.name().map_err(corrupt)?.replace('\\', "/");
        let mode = entry.unix_mode().unwrap_or(0);
        match mode & 0o170_000 {
            _ if name.ends_with('/') => drop(unpacker.admit(&name)?),
            0o120_000 => unpacker.add(&name, FileKind::Link, 0, &mut entry)?,
            0 | 0o100_000 => unpacker.add(&name, kind_of(mode), entry.size(), &mut entry)?,
            _ => return Err(unpacker.refuse_special(&name)),
        }
    }
    Ok(())
}
