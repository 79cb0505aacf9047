//! `agent rebase`: edited files as an upgrade would leave them.

use crate::cli::report::{AgentReport, Preview};
use crate::cli::style::{BOLD, paint, safe, safe_lines};
use crate::wording::counted;
use crate::wording::shell_word;

/// Each file below a title.
pub fn previews(report: &AgentReport) -> String {
    each_file(report, titled)
}

/// The one file that was asked for, with no title.
pub fn artifact(report: &AgentReport) -> String {
    each_file(report, content)
}

fn each_file(report: &AgentReport, show: fn(&Preview) -> String) -> String {
    if report.previews.is_empty() && report.error.is_none() {
        return format!("{}: no file has local edits\n", safe(&report.slug));
    }
    let blocks: Vec<String> = report.previews.iter().map(show).collect();
    blocks.join("\n")
}

fn content(preview: &Preview) -> String {
    safe_lines(
        preview
            .content
            .as_deref()
            .unwrap_or("(removed, or not text)\n"),
    )
}

fn titled(preview: &Preview) -> String {
    let mut note = if preview.changes {
        "merged"
    } else {
        "unchanged"
    }
    .to_owned();
    if preview.conflicts > 0 {
        note += &format!(
            "; your side is kept in {}",
            counted(preview.conflicts, "conflict")
        );
    }
    let title = format!("==> {} ({note})", safe(shell_word(&preview.file)));
    format!("{}\n{}", paint(BOLD, title), content(preview))
}
