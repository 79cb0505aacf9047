//! The bounds put on untrusted input.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::platform;

/// A file may have one value or line for each so many bytes of `parsed_bytes`.
const BYTES_PER_VALUE: u64 = 16;
const ALWAYS_ALLOWED_VALUES: u64 = 1 << 16;

/// A lower cap counts as this one. The estimate below is for the worst case, and would else refuse
/// ordinary manifests that need a tenth of it.
const LOWEST_HEEDED_CAP: u64 = 1 << 30;

// What a merge takes at worst, for all three sides together.
/// For the trees, the plan, and a reported change.
const MEMORY_PER_VALUE: u64 = 3500;
/// For a step on the path to a changed value.
const MEMORY_PER_STEP: u64 = 600;
/// For a space or a punctuation mark, which may begin a word or a piece of Markdown.
const MEMORY_PER_MARK: u64 = 100;
/// For the copies of the text: decoded, unescaped, written and reported.
const MEMORY_PER_BYTE: u64 = 20;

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
        if files > self.files {
            return Err(exceeded(self.files as u64, "files", "files"));
        }
        if bytes > self.unpacked_bytes {
            return Err(self.too_many_bytes());
        }
        Ok(())
    }

    /// The refusal of a tree that has grown past the byte limit.
    pub fn too_many_bytes(&self) -> Error {
        exceeded(self.unpacked_bytes, "bytes", "unpacked_bytes")
    }
}

/// Whether a file that is small enough to parse holds too much all the same. A value can be written
/// in two bytes, so a limit on size alone bounds no memory.
pub(crate) fn is_too_dense(bytes: &[u8], parsed_bytes: u64) -> bool {
    let most = (parsed_bytes / BYTES_PER_VALUE).max(ALWAYS_ALLOWED_VALUES);
    let has_too_many = bytes.len() as u64 > most && most_values(bytes) > most;
    // One parse takes less than a third of what a merge does.
    has_too_many || room().is_some_and(|room| !can_merge_in(bytes, room.saturating_mul(3)))
}

/// Whether a file is too dense to parse, or could exhaust the memory as one side of a merge.
pub(crate) fn is_too_dense_to_merge(bytes: &[u8], parsed_bytes: u64) -> bool {
    is_too_dense(bytes, parsed_bytes) || room().is_some_and(|room| !can_merge_in(bytes, room))
}

/// Whether there is memory to report a change of every value in a file. Each report spells out the
/// whole path to its value, so `paths` gives the sum of [`path_step`] over all paths.
pub(crate) fn can_report_on(paths: impl FnOnce() -> u64) -> bool {
    room().is_none_or(|room| paths() <= room / 2)
}

/// The memory that one more key on its path adds to the report of a change.
pub(crate) fn path_step(key: &str) -> u64 {
    MEMORY_PER_STEP + key.len() as u64 * MEMORY_PER_BYTE
}

/// The memory that one file may take, if this process has a cap.
fn room() -> Option<u64> {
    let cap = platform::memory_cap()?.max(LOWEST_HEEDED_CAP);
    // The rest is for the program itself, its stacks, and what the allocator holds back.
    Some(cap / 4 * 3)
}

/// Why a file that is past the limits was not taken apart, and what would help.
pub(crate) fn too_large_to_merge() -> &'static str {
    if platform::memory_cap().is_some() {
        "both sides changed it, and it is too large to merge within `limits.parsed_bytes` and the \
         memory that this process may use"
    } else {
        "both sides changed it, and it is too large to merge within `limits.parsed_bytes`"
    }
}

/// The most values or lines that a text can have, going by its punctuation.
fn most_values(bytes: &[u8]) -> u64 {
    let marks = [",", "\n", "[", "{", "- ", "? "];
    let all: u64 = marks.iter().map(|mark| count(bytes, mark)).sum();
    all - count(bytes, ",\n")
}

/// Each dot of a TOML key or header makes a table, which takes half as much again as other values.
fn most_dotted_keys(bytes: &[u8]) -> u64 {
    let lines = bytes.split(|byte| *byte == b'\n');
    let with_keys = lines.filter(|line| memchr::memchr2(b'=', b'[', line).is_some());
    with_keys.map(|line| count(line, ".")).sum()
}

fn count(bytes: &[u8], mark: &str) -> u64 {
    memchr::memmem::find_iter(bytes, mark).count() as u64
}

/// Whether three such files can be merged in `room` bytes, even if they differ in every value.
fn can_merge_in(bytes: &[u8], room: u64) -> bool {
    let length = bytes.len() as u64;
    if length.saturating_mul(2 * MEMORY_PER_VALUE) <= room {
        return true;
    }
    let values = most_values(bytes) + most_dotted_keys(bytes) * 3 / 2;
    let marks = bytes
        .iter()
        .filter(|byte| !byte.is_ascii_alphanumeric() && byte.is_ascii());
    let needed = values * MEMORY_PER_VALUE
        + marks.count() as u64 * MEMORY_PER_MARK
        + length * MEMORY_PER_BYTE;
    needed <= room
}

fn exceeded(limit: u64, unit: &str, key: &str) -> Error {
    Error::new(format!("it holds more than the limit of {limit} {unit}")).with_hint(format!(
        "if you trust it, raise `limits.{key}` in config.yaml"
    ))
}
