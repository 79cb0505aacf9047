//! The bounds put on untrusted input.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Error, Result};

/// The deepest nesting that can be allowed: parsing and merging recurse, on stacks sized for this.
pub(crate) const NESTING_CEILING: usize = 500;

/// Bounds on what a bundle may ask of the machine.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    /// How deep the maps and lists of a document may nest; 500 at most.
    #[schemars(range(max = NESTING_CEILING))]
    pub nesting: usize,
    /// The largest file that is parsed, in bytes. A larger one is one value.
    pub parsed_bytes: u64,
    /// The most files in one bundle, archive or repository.
    pub files: usize,
    /// The most bytes in one bundle, archive or repository, unpacked.
    pub unpacked_bytes: u64,
    /// How deep includes may nest.
    pub include_depth: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            nesting: 128,
            parsed_bytes: 64 << 20,
            files: 1_000_000,
            unpacked_bytes: 8 << 30,
            include_depth: 32,
        }
    }
}

impl Limits {
    /// Refuses a tree that has grown past the file or byte limit.
    pub fn check_size(&self, files: usize, bytes: u64) -> Result<()> {
        match (files > self.files, bytes > self.unpacked_bytes) {
            (true, _) => Err(exceeded(self.files as u64, "files", "files")),
            (_, true) => Err(self.too_many_bytes()),
            _ => Ok(()),
        }
    }

    pub fn too_many_bytes(&self) -> Error {
        exceeded(self.unpacked_bytes, "bytes", "unpacked_bytes")
    }
}

/// Whether a file may hold more values or lines than one for each 16 bytes that `parsed_bytes` allows.
///
/// A value takes some 500 bytes once parsed and can be written in two, so a limit on size alone bounds no memory.
pub(crate) fn is_too_dense(bytes: &[u8], parsed_bytes: u64) -> bool {
    let most = usize::try_from(parsed_bytes / 16)
        .unwrap_or(usize::MAX)
        .max(1 << 16);
    let count = |mark: &&str| memchr::memmem::find_iter(bytes, mark).count();
    bytes.len() > most && {
        let marks: usize = [",", "\n", "[", "{", "- ", "? "].iter().map(count).sum();
        marks - count(&",\n") > most
    }
}

fn exceeded(limit: u64, unit: &str, key: &str) -> Error {
    Error::new(format!("it holds more than the limit of {limit} {unit}")).with_hint(format!(
        "if you trust it, raise `limits.{key}` in config.yaml"
    ))
}
