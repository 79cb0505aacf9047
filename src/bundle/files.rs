//! Reads and copies single files, within limits and without trusting that they have stayed as they were.

use std::io::{self, Read, Write};
use std::path::Path;

use crate::error::{Error, IoContext, Result};
use crate::limits::is_too_dense;
use crate::platform::{self, FileMode};
use crate::tree::{Digest, FileKind, FileState};

/// Reads a file that a listing describes, and makes sure that it is still that file.
pub fn read_file(path: &Path, state: &FileState) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(usize::try_from(state.size).unwrap_or(0) + 1);
    let mut file = open_file(path, state)?;
    file.read_to_end(&mut bytes).at("read", path)?;
    if Digest::of(&bytes) != state.digest {
        return Err(changed_meanwhile(path));
    }
    Ok(bytes)
}

/// Opens a file that a listing describes. The caller checks the digest.
pub fn open_file(path: &Path, state: &FileState) -> Result<Box<dyn Read>> {
    crate::probe::count("read", &[path]);
    match open_content(path, state) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Err(changed_meanwhile(path)),
        opened => opened.at("read", path),
    }
}

fn open_content(path: &Path, state: &FileState) -> io::Result<Box<dyn Read>> {
    if state.is_link() {
        return Ok(Box::new(io::Cursor::new(platform::read_link(path)?)));
    }
    // One byte more than is expected shows that the file has grown.
    Ok(Box::new(platform::open_file(path)?.take(state.size + 1)))
}

/// Reads a regular file of at most `limit` bytes, if there is one at `path`.
pub fn read_if_file(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let size = match std::fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => metadata.len(),
        _ => return Ok(None),
    };
    let file = platform::open_file(path).at("read", path)?;
    if size > limit {
        let fault = format!("is larger than the limit of {limit} bytes for a parsed file");
        return Err(past_limit(path, &fault));
    }
    crate::probe::count("read", &[path]);
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(limit).read_to_end(&mut bytes).at("read", path)?;
    if is_too_dense(&bytes, limit) {
        return Err(past_limit(path, "holds too many values to be parsed"));
    }
    Ok(Some(bytes))
}

fn past_limit(path: &Path, fault: &str) -> Error {
    Error::invalid(format!("{} {fault}", path.display()))
        .with_hint("if you trust it, raise `limits.parsed_bytes` in config.yaml")
}

/// The error for a file that is no longer what a plan took it for.
pub fn changed_meanwhile(path: &Path) -> Error {
    Error::stale(format!(
        "{} changed while it was being used",
        path.display()
    ))
}

/// Whether `path` is a directory with anything in it, or a file.
pub fn has_entries(path: &Path) -> bool {
    std::fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_some()) || path.is_file()
}

/// Writes one file of a throwaway copy, with its folders. Nothing is flushed.
pub fn write_copy(path: &Path, kind: FileKind, bytes: &[u8]) -> Result<()> {
    let created = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let written = created.and_then(|()| match kind {
        FileKind::Link => platform::create_link(bytes, path),
        FileKind::Plain => platform::create_file(path, FileMode::Data, None)?.write_all(bytes),
        FileKind::Executable => {
            platform::create_file(path, FileMode::Program, None)?.write_all(bytes)
        }
    });
    written.at("write", path)
}
