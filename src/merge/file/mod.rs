//! Merges one file: by digest where that settles it, else by fields, by lines, or as one value.

mod by_fields;
mod by_folding;
mod by_lines;
mod fixed_point;
mod folding;
mod formatted;
mod inputs;
mod strategy;
mod whole;

pub use inputs::FileMerger;

use crate::document::FileFormat;
use crate::error::Result;
use crate::merge::decide::{DeletionUpdate, MergeMode};
use crate::merge::model::{Address, Change, MergeOptions};
use crate::tree::{FileKind, FileState, Side, Sides};

/// The content of a file after a merge.
pub enum MergedContent {
    /// One side's content, or its absence.
    Of(Side),
    New(Vec<u8>),
}

/// The result of merging one file. [`merge_bytes`] gives both contents as plain bytes.
pub struct FileMerge<C = MergedContent> {
    pub live: C,
    pub installed: C,
    pub changes: Vec<Change>,
    /// The seeds whose change in the release is not applied.
    pub withheld: Vec<Address>,
    /// The addresses whose verdicts were carried out.
    pub settled: Vec<Address>,
    pub deletions: DeletionUpdate,
    pub warning: Option<String>,
    /// Live could not be compared, for the reason in the warning.
    pub unchecked: bool,
}

impl FileMerge {
    /// A result with nothing to report.
    fn of(live: MergedContent, installed: MergedContent) -> FileMerge {
        FileMerge {
            live,
            installed,
            changes: Vec::new(),
            withheld: Vec::new(),
            settled: Vec::new(),
            deletions: DeletionUpdate::default(),
            warning: None,
            unchecked: false,
        }
    }
}

/// Merges three contents that are already in memory.
pub fn merge_bytes(
    path: &str,
    contents: Sides<&[u8]>,
    options: &MergeOptions,
) -> Result<FileMerge<Vec<u8>>> {
    let state_of = |bytes| Some(FileState::of(bytes, FileKind::Plain));
    // Only a large file is worth waking other threads for.
    let mut states = match contents.live.len() < 1 << 20 {
        true => contents.map(state_of),
        false => contents.map_in_parallel(state_of),
    };
    // git gives an empty ancestor for a file that both sides added, and no JSON document is empty.
    // If the target is empty too, the empty ancestor is real: an earlier merge with that target left it.
    let has_no_ancestor = contents.installed.is_empty() && !contents.target.is_empty();
    if has_no_ancestor && FileFormat::of(path) == Some(FileFormat::Json) {
        states.installed = None;
    }
    let paths = Sides::from_fn(|_| path);
    let merged = FileMerger::new(paths, states, options, MergeMode::Upgrade, &|side| {
        Ok(contents[side].into())
    })
    .run()?;
    let [live, installed] = [merged.live, merged.installed].map(|content| match content {
        MergedContent::Of(side) => contents[side].to_vec(),
        MergedContent::New(bytes) => bytes,
    });
    Ok(FileMerge {
        live,
        installed,
        changes: merged.changes,
        withheld: merged.withheld,
        settled: merged.settled,
        deletions: merged.deletions,
        warning: merged.warning,
        unchecked: merged.unchecked,
    })
}

/// Brings a planned write into a file that was edited after it was planned. `installed` is the file as the plan saw
/// it, and `target` is what the plan made of it. None if the two clash.
pub fn merge_later_edit(
    path: &str,
    contents: Sides<&[u8]>,
    options: &MergeOptions,
) -> Option<Vec<u8>> {
    // The plan has already settled whose each field is. The rules on lists and whole values still hold.
    let options = options.for_undo();
    let merged = merge_bytes(path, contents, &options).ok()?;
    if merged.unchecked || merged.changes.iter().any(Change::is_conflict) {
        return None;
    }
    Some(merged.live)
}
