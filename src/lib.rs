//! Upgrades installed agent bundles field by field, and keeps the operator's edits.

mod document;
mod error;
mod limits;
mod merge;
mod probe;
mod sides;

pub use error::Error;
pub use merge::{Change, Class};
pub use sides::Sides;

/// The result of [`merge_file`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Merged {
    /// What live should now hold. A field in conflict keeps its live value, so this loads if live did.
    pub live: Vec<u8>,
    /// What to keep as installed for the next merge: the target, except that a field in conflict keeps its older value.
    pub installed: Vec<u8>,
    /// Every field that was not in sync.
    pub changes: Vec<Change>,
}

/// Merges three versions of one file, with no disk, home or policy. `name` gives the format, by its extension.
pub fn merge_file(name: &str, contents: Sides<&[u8]>) -> Result<Merged, Error> {
    let merged = merge::merge_bytes(name, contents, &merge::Options { explain_files: true, ..Default::default() })?;
    Ok(Merged { live: merged.live, installed: merged.installed, changes: merged.changes })
}
