//! `agent diff --stat`: an agent's changes, summed up by folder.

use crate::cli::escape::safe;
use crate::cli::text::style::{MAGENTA, paint, wrapped_table};
use crate::cli::view::FolderSum;

/// The titles of the columns that [`cells`] fills.
pub const COLUMNS: [&str; 6] = ["Folder", "Files", "To apply", "Local", "Conflicts", "Risky"];

/// A row for each folder.
pub fn folders(sums: &[FolderSum]) -> String {
    let header = COLUMNS.map(str::to_uppercase);
    let rows = sums.iter().map(|sum| {
        let mut cells = cells(sum);
        cells[5] = paint(MAGENTA, &cells[5]);
        cells
    });
    wrapped_table(header.each_ref().map(String::as_str), rows)
}

/// A folder's name and its figures.
pub fn cells(sum: &FolderSum) -> [String; 6] {
    let names: Vec<&str> = sum.risks.iter().map(|risk| risk.name()).collect();
    let mut risky = figure(sum.risky);
    if !names.is_empty() {
        risky += &format!(" ({})", names.join(", "));
    }
    [
        safe(&sum.folder),
        figure(sum.files),
        figure(sum.counts.clean_apply),
        figure(sum.counts.preserve_local),
        figure(sum.counts.conflict),
        risky,
    ]
}

/// Shows zero as a dash, so that the figures that matter stand out.
fn figure(count: usize) -> String {
    if count == 0 {
        "-".to_owned()
    } else {
        count.to_string()
    }
}
