//! A lock in which git has left conflict markers.

/// One side of a merge in git.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Branch {
    Ours,
    Theirs,
}

/// The part of a marked text that a line is in.
#[derive(Clone, Copy, PartialEq)]
enum Region {
    Shared,
    Of(Branch),
    /// The common ancestor, which the styles `diff3` and `zdiff3` show.
    Ancestor,
}

/// The region that a marker begins; none for any other line.
fn region_after(line: &str) -> Option<Region> {
    match line.get(..7)? {
        "<<<<<<<" => Some(Region::Of(Branch::Ours)),
        "|||||||" => Some(Region::Ancestor),
        "=======" => Some(Region::Of(Branch::Theirs)),
        ">>>>>>>" => Some(Region::Shared),
        _ => None,
    }
}

/// The number of the first line that is a marker.
pub(super) fn first_marker(text: &str) -> Option<usize> {
    let index = text.lines().position(|line| region_after(line).is_some())?;
    Some(index + 1)
}

/// The text with every conflict decided for one branch.
pub(super) fn side_of(text: &str, branch: Branch) -> String {
    let mut kept = String::with_capacity(text.len());
    let mut region = Region::Shared;
    for line in text.split_inclusive('\n') {
        if let Some(next) = region_after(line) {
            region = next;
        } else if region == Region::Shared || region == Region::Of(branch) {
            kept.push_str(line);
        }
    }
    kept
}
