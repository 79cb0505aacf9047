//! Chooses which changes of a long list are shown, and in which order.

use crate::merge::{Change, Class};

/// A list of changes, cut to a length that can be read.
#[derive(Default)]
pub struct Folded<'c> {
    /// Conflicts, then what is written, then what is kept.
    pub shown: Vec<&'c Change>,
    pub left_out: Vec<&'c Change>,
}

/// Shows up to `most` changes of each class, so that a flood of one class hides no other.
pub fn fold<'c>(changes: impl IntoIterator<Item = &'c Change>, most: usize) -> Folded<'c> {
    let changes: Vec<&Change> = changes.into_iter().collect();
    let mut folded = Folded::default();
    for class in [Class::Conflict, Class::CleanApply, Class::PreserveLocal] {
        let mut of_class = changes.iter().filter(|change| change.class == class);
        folded.shown.extend(of_class.by_ref().take(most));
        folded.left_out.extend(of_class);
    }
    folded
}
