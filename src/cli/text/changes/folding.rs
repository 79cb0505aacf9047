//! Chooses which changes of a long list are shown, and in which order.

use crate::merge::{Change, Class};

/// A list of changes, cut to a length that can be read.
pub struct FoldedChanges<'c> {
    /// The changes to show: risky ones, then conflicts, then clean ones, then local ones.
    pub shown: Vec<&'c Change>,
    pub left_out: Vec<&'c Change>,
}

/// Shows every risky change, and up to `most` others of each class, so that a flood of one class hides no other.
pub fn fold<'c>(changes: impl IntoIterator<Item = &'c Change>, most: usize) -> FoldedChanges<'c> {
    let (mut risky, plain): (Vec<&Change>, Vec<&Change>) =
        changes.into_iter().partition(|change| change.is_risky());
    // A changed field says more in few lines than a new file does.
    risky.sort_by_key(|change| (change.hazards.first().copied(), change.address.is_file()));
    let mut folded = FoldedChanges {
        shown: risky,
        left_out: Vec::new(),
    };
    for class in [Class::Conflict, Class::CleanApply, Class::PreserveLocal] {
        let mut of_class = plain.iter().filter(|change| change.class == class);
        folded.shown.extend(of_class.by_ref().take(most));
        folded.left_out.extend(of_class);
    }
    folded
}
