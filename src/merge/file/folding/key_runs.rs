//! Guesses, by the look of its lines, which parts of a YAML text are neighbouring keys of one map.

use std::ops::Range;

/// A shorter run is not worth a stand-in.
const SHORTEST: usize = 4 << 10;
/// Runs are cut at about this length, so that they can be checked side by side in little memory.
const LONGEST: usize = 64 << 10;

/// Whole entries of one map.
pub struct KeyRun {
    pub range: Range<usize>,
    pub indent: usize,
}

/// A line that is neither blank nor a comment.
struct ContentLine {
    start: usize,
    indent: usize,
    may_be_key: bool,
}

/// The runs in a stretch of whole lines. Each ends where another key of its map begins, since the
/// last entry of the stretch may go on past it.
pub fn find(text: &[u8]) -> Vec<KeyRun> {
    let lines = lines(text);
    let mut runs = Vec::new();
    let mut first = 0;
    while first < lines.len() {
        let end = end_of_run(&lines, first);
        let range = lines[first].start..lines[end].start;
        if range.len() >= SHORTEST {
            let indent = lines[first].indent;
            runs.push(KeyRun { range, indent });
        }
        first = end.max(first + 1);
    }
    runs
}

/// The length of a run's first entry, with the comments below it.
pub fn first_entry_length(run: &[u8], indent: usize) -> usize {
    for feed in memchr::memchr_iter(b'\n', run) {
        if let Some((first, margin)) = run
            .get(feed + 1..=feed + 1 + indent)
            .and_then(<[u8]>::split_last)
            && may_begin_key(*first)
            && margin.iter().all(|byte| *byte == b' ')
        {
            return feed + 1;
        }
    }
    run.len()
}

fn may_begin_key(first: u8) -> bool {
    first.is_ascii_alphanumeric() || matches!(first, b'_' | b'"' | b'\'')
}

fn lines(text: &[u8]) -> Vec<ContentLine> {
    let mut lines = Vec::new();
    let mut start = 0;
    for feed in memchr::memchr_iter(b'\n', text) {
        let indent = text[start..]
            .iter()
            .take_while(|byte| **byte == b' ')
            .count();
        let first = text[start + indent];
        if !matches!(first, b'#' | b'\n' | b'\r') {
            lines.push(ContentLine {
                start,
                indent,
                may_be_key: may_begin_key(first),
            });
        }
        start = feed + 1;
    }
    lines
}

/// The line that follows the run which begins at line `first`; that same line if none does.
fn end_of_run(lines: &[ContentLine], first: usize) -> usize {
    let mut end = first;
    while lines[end].start - lines[first].start < LONGEST
        && let Some(next) = next_key(lines, end)
    {
        // A long map is better cut into runs of its own keys.
        if lines[next].start - lines[end].start > LONGEST && opens_map(lines, end, next) {
            break;
        }
        end = next;
    }
    end
}

/// The line of the key that follows the one at line `key` in the same map.
fn next_key(lines: &[ContentLine], key: usize) -> Option<usize> {
    if !lines[key].may_be_key {
        return None;
    }
    let indent = lines[key].indent;
    for (index, line) in lines.iter().enumerate().skip(key + 1) {
        if line.indent < indent {
            return None;
        }
        if line.indent == indent && line.may_be_key {
            return Some(index);
        }
    }
    None
}

fn opens_map(lines: &[ContentLine], key: usize, next: usize) -> bool {
    key + 1 < next && lines[key + 1].may_be_key
}
