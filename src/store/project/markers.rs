//! A lock in which git has left conflict markers.

/// One side of a merge in git.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MergeSide {
    Ours,
    Theirs,
}

/// The part of a marked text that a line is in.
#[derive(Clone, Copy, PartialEq)]
enum MarkerRegion {
    Shared,
    Of(MergeSide),
    /// The common ancestor, which the styles `diff3` and `zdiff3` show.
    Ancestor,
}

/// The region that a marker begins; none for any other line.
fn region_after(line: &str) -> Option<MarkerRegion> {
    match line.get(..7)? {
        "<<<<<<<" => Some(MarkerRegion::Of(MergeSide::Ours)),
        "|||||||" => Some(MarkerRegion::Ancestor),
        "=======" => Some(MarkerRegion::Of(MergeSide::Theirs)),
        ">>>>>>>" => Some(MarkerRegion::Shared),
        _ => None,
    }
}

/// The number of the first line that is a marker.
pub(super) fn first_marker(text: &str) -> Option<usize> {
    let index = text.lines().position(|line| region_after(line).is_some())?;
    Some(index + 1)
}

/// The text with every conflict decided for one branch.
pub(super) fn side_of(text: &str, branch: MergeSide) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut region = MarkerRegion::Shared;
    for line in text.split_inclusive('\n') {
        if let Some(next) = region_after(line) {
            region = next;
        } else if region == MarkerRegion::Shared || region == MarkerRegion::Of(branch) {
            kept.push_str(line);
        }
    }
    kept
}
