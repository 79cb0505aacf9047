//! `agent diff --stat`: an agent's changes, summed up by folder.

use crate::cli::escape::safe;
use crate::cli::report::FolderSum;
use crate::cli::style::{LastColumn, MAGENTA, paint, table};

/// The titles of the columns that [`cells`] fills.
pub const COLUMNS: [&str; 6] = ["Folder", "Files", "To apply", "Local", "Conflicts", "Risky"];

/// A row for each folder.
pub fn folders(sums: &[FolderSum]) -> String {
    let header = COLUMNS.map(str::to_uppercase);
    let rows = sums.iter().map(|sum| {
        let [folder, files, to_apply, local, conflicts, risky] = cells(sum);
        [
            safe(folder),
            files,
            to_apply,
            local,
            conflicts,
            paint(MAGENTA, risky),
        ]
    });
    table(
        header.each_ref().map(String::as_str),
        rows,
        LastColumn::Wraps,
    )
}

/// A folder's name, which is not yet escaped, and its figures.
pub fn cells(sum: &FolderSum) -> [String; 6] {
    let names: Vec<&str> = sum.risks.iter().map(|risk| risk.name()).collect();
    let mut risky = figure(sum.risky);
    if !names.is_empty() {
        risky += &format!(" ({})", names.join(", "));
    }
    [
        sum.folder.clone(),
        figure(sum.files),
        figure(sum.counts.clean_apply),
        figure(sum.counts.preserve_local),
        figure(sum.counts.conflict),
        risky,
    ]
}

/// Zeros would hide the figures that matter.
fn figure(count: usize) -> String {
    if count == 0 {
        "-".to_owned()
    } else {
        count.to_string()
    }
}
