//! Unpacks tar, gzipped tar and zip archives into the cache, keyed by their content.

mod gzip;
mod sparse;
mod tarball;
mod top;

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

pub use gzip::Gunzip;
pub use top::{archive_top, below_top};

use super::address::Source;
use super::context::FetchContext;
use super::resolved::archive_entry;
use super::unpack::{Unpacker, corrupt, kind_of_mode, refuse_special};
use crate::document::FileFormat;
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::limits::{Limits, is_too_dense};
use crate::tree::{Digest, FileKind};

/// The magic numbers of compressions that are not read.
const OTHER_COMPRESSIONS: [(&[u8], &str); 3] = [
    (b"BZh", "bzip2"),
    (b"\xfd7zXZ", "xz"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
];

/// The cause of an error for an address that answers with something else, such as a web page.
#[derive(Debug, thiserror::Error)]
#[error("it is not a tar, gzip or zip archive")]
pub struct NoArchive;

/// What a file is, by its content.
#[derive(Clone, Copy)]
enum ArchiveFormat<'n> {
    Tar,
    GzippedTar,
    Zip,
    /// No archive, but one document, to be kept under this name.
    Document(&'n str),
}

impl<'n> ArchiveFormat<'n> {
    /// `start` is the first 512 bytes, and `name` the last step of the URL that it came from.
    fn of(start: &[u8], name: Option<&'n str>) -> Result<ArchiveFormat<'n>> {
        if start.starts_with(b"\x1f\x8b") {
            return Ok(ArchiveFormat::GzippedTar);
        }
        // A tar starts with a file's name, which may well begin with `PK`.
        if tarball::is_header(start) {
            return Ok(ArchiveFormat::Tar);
        }
        if start.starts_with(b"PK") {
            return Ok(ArchiveFormat::Zip);
        }
        for (magic, compression) in OTHER_COMPRESSIONS {
            if start.starts_with(magic) {
                let message = format!("it is compressed with {compression}, which is not read");
                return Err(Error::new(message).with_hint("give a .tar.gz or .zip, or unpack it"));
            }
        }
        match name {
            Some(name) if FileFormat::of(name).is_some() => Ok(ArchiveFormat::Document(name)),
            // An index is often served under a name with no ending.
            Some(_) if start.trim_ascii_start().starts_with(b"{") => {
                Ok(ArchiveFormat::Document("index.json"))
            }
            _ => Err(corrupt(NoArchive).caused_by(NoArchive)),
        }
    }
}

/// Unpacks the archive at `path`, and gives its digest.
pub fn unpack_local(context: FetchContext<'_>, path: &Path) -> Result<Digest> {
    let file = crate::platform::open_file(path).at("open", path)?;
    if !file.metadata().at("open", path)?.is_file() {
        let message = format!("{} is not a regular file", path.display());
        return Err(Error::new(message).with_hint("give an archive or a directory"));
    }
    // A broken local file is no outage, so there is no fallback to an older copy.
    unpack(context, file, &Source::path(path), None)
        .map_err(|error| error.of_kind(ErrorKind::Failed))
}

/// Unpacks `file`, and gives its digest. What is no archive is kept as one file, if `name` says
/// that it is a document.
pub fn unpack(
    context: FetchContext<'_>,
    file: File,
    source: &Source,
    name: Option<&str>,
) -> Result<Digest> {
    let (start, mut hasher) = read_through(&file).map_err(|cause| corrupt(cause).about(source))?;
    let packing = ArchiveFormat::of(&start, name).map_err(|error| error.about(source))?;
    if let ArchiveFormat::Document(name) = packing {
        hasher.update(name.as_bytes());
    }
    let digest = Digest::from(hasher.finalize());
    let entry = archive_entry(digest);
    let built = context
        .cache
        .build(&entry, source, &digest.to_string(), |unpacker, _| {
            let input = BufReader::new(file);
            match packing {
                ArchiveFormat::Tar => tarball::unpack(input, unpacker),
                ArchiveFormat::GzippedTar => tarball::unpack(Gunzip::new(input), unpacker),
                ArchiveFormat::Zip => unpack_zip(input, unpacker),
                ArchiveFormat::Document(name) => {
                    keep_document(input, name, &context.config.limits, unpacker)
                }
            }
        });
    built.map_err(|error| error.about(source))?;
    Ok(digest)
}

/// A file's first block and its hash. It is left rewound.
fn read_through(mut file: &File) -> io::Result<(Vec<u8>, blake3::Hasher)> {
    let mut start = Vec::new();
    file.rewind()?;
    file.take(512).read_to_end(&mut start)?;
    let mut hasher = blake3::Hasher::new();
    hasher.update(&start).update_reader(file)?;
    file.rewind()?;
    Ok((start, hasher))
}

fn keep_document(
    input: impl Read,
    name: &str,
    limits: &Limits,
    unpacker: &mut Unpacker<'_>,
) -> Result<()> {
    let mut bytes = Vec::new();
    let mut limited = input.take(limits.parsed_bytes.saturating_add(1));
    let size = limited.read_to_end(&mut bytes).map_err(corrupt)? as u64;
    if size > limits.parsed_bytes || is_too_dense(&bytes, limits.parsed_bytes) {
        return Err(Error::new("it is too large to be parsed")
            .with_hint("if you trust it, raise `limits.parsed_bytes` in config.yaml"));
    }
    crate::merge::edit::with_document(name, &bytes, limits.nesting, |_, _| Ok(()))
        .map_err(corrupt)?;
    unpacker.add(name, FileKind::Plain, size, &mut bytes.as_slice())
}

fn unpack_zip(input: impl Read + Seek, unpacker: &mut Unpacker<'_>) -> Result<()> {
    const TYPE: u32 = 0o170_000;
    const FOLDER: u32 = 0o040_000;
    const FILE: u32 = 0o100_000;
    const LINK: u32 = 0o120_000;

    let mut archive = zip::ZipArchive::new(input).map_err(corrupt)?;
    let claimed = archive.decompressed_size().unwrap_or(0);
    unpacker.check_claim(archive.len(), u64::try_from(claimed).unwrap_or(u64::MAX))?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).map_err(corrupt)?;
        // PowerShell writes backslashes.
        let name = entry.name().map_err(corrupt)?.replace('\\', "/");
        let mode = entry.unix_mode().unwrap_or(0);
        if name.ends_with('/') || mode & TYPE == FOLDER {
            unpacker.admit(&name)?;
            continue;
        }
        match mode & TYPE {
            LINK => unpacker.add(&name, FileKind::Link, 0, &mut entry)?,
            0 | FILE => unpacker.add(&name, kind_of_mode(mode), entry.size(), &mut entry)?,
            _ => return Err(refuse_special(&name)),
        }
    }
    Ok(())
}
