//! Writes the sections of a Markdown body.

use super::parts::PlannedParts;
use crate::document::planned::PlannedEntry;
use crate::document::tree::Node;
use crate::tree::Side;

pub fn write(body: &PlannedEntry<'_>) -> String {
    if let Some(node) = body.leaf() {
        return node.text().unwrap_or(node.raw).to_owned();
    }
    let Some(parts) = PlannedParts::of(body) else {
        return String::new();
    };
    let heads = parts.collections.each(|it| it.frame().head);
    let mut out = heads.layout().unwrap_or_default().to_owned();
    let mut previous = None;
    for section in parts.kept() {
        let text = section.leaf().and_then(Node::text).unwrap_or_default();
        if let Some(previous) = previous {
            let mut blank = blank_lines_above(section);
            // An underlined heading would join the paragraph above it.
            if blank.is_empty()
                && !is_marked_heading(text)
                && !stood_together(previous, section, &out)
            {
                blank = "\n";
            }
            out += blank;
        }
        out += text;
        previous = Some(section);
    }
    out + &parts.footer()
}

/// The blank lines above a section on the sides where it is not the first, or else one blank line.
fn blank_lines_above<'t>(section: &PlannedEntry<'t>) -> &'t str {
    let spacings = section.entries.each(|entry| entry.layout().before);
    let between_sections = spacings.filter(|spacing| spacing.breaks);
    between_sections
        .each(|it| it.lines)
        .layout()
        .unwrap_or("\n")
}

fn is_marked_heading(section: &str) -> bool {
    let marked = section.trim_start_matches(' ');
    let title = marked.trim_start_matches('#');
    marked.starts_with('#') && title.starts_with([' ', '\t', '\n'])
}

/// Whether some side has `section` right below `previous`, and that ends as `written` does.
fn stood_together(previous: &PlannedEntry<'_>, section: &PlannedEntry<'_>, written: &str) -> bool {
    for side in [Side::Live, Side::Target] {
        if let (Some(above), Some(below)) = (previous.entries[side], section.entries[side])
            && above.whole.as_bytes().as_ptr_range().end == below.whole.as_ptr()
            && above.whole.lines().next_back() == written.lines().next_back()
        {
            return true;
        }
    }
    false
}
