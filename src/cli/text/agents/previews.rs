//! `agent rebase`: edited files as an upgrade would leave them.

use crate::cli::escape::{safe, safe_lines};
use crate::cli::text::style::{BOLD, paint};
use crate::cli::view::AgentView;
use crate::operations::query::rebase::FilePreview;
use crate::wording::{counted, shell_word};

/// Each file below a title.
pub fn previews(view: &AgentView) -> String {
    each_file(view, titled)
}

/// The one file that was asked for, with no title.
pub fn artifact(view: &AgentView) -> String {
    each_file(view, content)
}

fn each_file(view: &AgentView, show: fn(&FilePreview) -> String) -> String {
    if view.previews.is_empty() && view.error.is_none() {
        return format!("{}: no file has local edits\n", safe(&view.slug));
    }
    let blocks: Vec<String> = view.previews.iter().map(show).collect();
    blocks.join("\n")
}

fn content(preview: &FilePreview) -> String {
    let content = preview.content.as_deref();
    safe_lines(content.unwrap_or("(removed, or not text)\n"))
}

fn titled(preview: &FilePreview) -> String {
    let verb = if preview.changes {
        "merged"
    } else {
        "unchanged"
    };
    let note = match preview.conflicts {
        0 => verb.to_owned(),
        count => format!(
            "{verb}; your side is kept in {}",
            counted(count, "conflict")
        ),
    };
    let title = format!("==> {} ({note})", safe(shell_word(&preview.file)));
    format!("{}\n{}", paint(BOLD, title), content(preview))
}
