//! Writes Markdown: front matter between its fences, then the sections.

use super::{Splicer, parts, trivia};
use crate::document::planned::PlannedEntry;
use crate::tree::Side;

impl Splicer<'_> {
    pub(super) fn markdown(&self, root: &PlannedEntry<'_>) -> String {
        let Some(file) = parts(root) else {
            return String::new();
        };
        let [front, body] = file.planned_entries() else {
            return String::new();
        };
        let fields = front
            .leaf()
            .map_or_else(|| self.stream(front), |node| node.raw.to_owned());
        let fences = front.entries.each(|entry| (entry.label, entry.trail));
        let text = sections(body);
        match fences.layout().unwrap_or_default() {
            // One side dropped the front matter, and with it the blank line below, but some fields remain.
            ("", _) if !fields.is_empty() => {
                let was_spaced = body
                    .entries
                    .present()
                    .any(|entry| entry.node.raw.starts_with('\n'));
                format!(
                    "---\n{fields}---\n{}{text}",
                    if was_spaced && !text.starts_with('\n') {
                        "\n"
                    } else {
                        ""
                    }
                )
            }
            (opening, closing) => format!("{opening}{fields}{closing}{text}"),
        }
    }
}

fn is_marked_heading(section: &str) -> bool {
    let marked = section.trim_start_matches(' ');
    marked.starts_with('#')
        && marked
            .trim_start_matches('#')
            .starts_with([' ', '\t', '\n'])
}

/// Whether some side has `section` right below `previous`, and that ends as `written` does.
fn stood_together(previous: &PlannedEntry<'_>, section: &PlannedEntry<'_>, written: &str) -> bool {
    [Side::Live, Side::Target]
        .into_iter()
        .filter_map(|side| previous.entries[side].zip(section.entries[side]))
        .any(|(above, below)| {
            above.whole.as_bytes().as_ptr_range().end == below.whole.as_ptr()
                && above.whole.lines().next_back() == written.lines().next_back()
        })
}

fn sections(body: &PlannedEntry<'_>) -> String {
    if let Some(node) = body.leaf() {
        return node.text().unwrap_or(node.raw).to_owned();
    }
    let Some(parts) = parts(body) else {
        return String::new();
    };
    let mut out = parts
        .collections
        .each(|collection| collection.head)
        .layout()
        .unwrap_or_default()
        .to_owned();
    let mut previous = None;
    for section in parts.kept() {
        let text = section
            .leaf()
            .and_then(|node| node.text())
            .unwrap_or_default();
        if let Some(previous) = previous.replace(section) {
            let spacing = section
                .entries
                .filter(|entry| entry.before.breaks)
                .each(|entry| entry.before.lines)
                .layout();
            // An underlined heading would join the paragraph above it.
            let needs_blank = !is_marked_heading(text) && !stood_together(previous, section, &out);
            out += spacing
                .filter(|blank| !(blank.is_empty() && needs_blank))
                .unwrap_or("\n");
        }
        out += text;
    }
    out + &trivia::verbatim(parts.collections.each(|collection| collection.close.lines))
}
