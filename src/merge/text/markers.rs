//! Finds the conflicts that git has left in a text.

/// Each conflict's text, from its first marker to its last. A lone marker is no conflict.
pub fn conflict_markers(text: &str) -> Vec<&str> {
    let mut conflicts = Vec::new();
    let (mut start, mut is_divided, mut at) = (None, false, 0);
    for line in text.split_inclusive('\n') {
        match line.split([' ', '\r', '\n']).next() {
            Some("<<<<<<<") => (start, is_divided) = (Some(at), false),
            Some("=======") => is_divided = true,
            Some(">>>>>>>") if is_divided => {
                conflicts.extend(start.take().map(|start| &text[start..at + line.len()]));
            }
            _ => {}
        }
        at += line.len();
    }
    conflicts
}
