//! Says whether edits of the two sides that only touch can both be made. git makes a conflict of them all.

use std::ops::Range;

use super::diff::EditKind;
use super::insertions::any_alike;
use super::units::{UnitRole, UnitSpan, indent};
use crate::tree::Side;

/// One edit, with its units.
pub struct NeighbourEdit<'u> {
    /// Edits that overlap have the same number, and are not judged here.
    pub part: usize,
    pub side: Side,
    pub kind: EditKind,
    /// The units of installed that it replaces.
    pub at: Range<usize>,
    pub old: UnitSpan<'u>,
    pub new: UnitSpan<'u>,
}

impl NeighbourEdit<'_> {
    fn roles(&self) -> impl Iterator<Item = UnitRole> {
        self.old.roles.iter().chain(self.new.roles).copied()
    }

    fn has(&self, wanted: UnitRole) -> bool {
        self.roles().any(|role| role == wanted)
    }

    fn grows(&self) -> bool {
        self.new.texts.len() > self.old.texts.len()
    }

    fn reindents(&self) -> bool {
        let mut pairs = self.old.texts.iter().zip(self.new.texts);
        pairs.any(|(old, new)| indent(old) != indent(new))
    }

    fn shrinks(&self) -> bool {
        self.new.texts.len() < self.old.texts.len()
    }
}

/// Whether all of `changes`, which are in the order of installed, can be made.
pub fn can_stand_together(changes: &[NeighbourEdit<'_>], context: UnitSpan<'_>) -> bool {
    for (at, first) in changes.iter().enumerate() {
        let touching = changes[at + 1..]
            .iter()
            .take_while(|second| second.at.start <= first.at.end)
            .filter(|second| second.at.start == first.at.end)
            .filter(|second| second.side != first.side && second.part != first.part);
        for second in touching {
            if !may_touch(first, second) || add_alike_text(first, second, context) {
                return false;
            }
        }
    }
    !changes.windows(3).any(interrupts_a_paragraph)
}

fn may_touch(first: &NeighbourEdit<'_>, second: &NeighbourEdit<'_>) -> bool {
    if first.has(UnitRole::Code) && second.has(UnitRole::Code) {
        // A line that is new or in another block relies on its neighbours as they were, and two removals may leave a
        // block empty.
        let relies = |change: &NeighbourEdit<'_>| change.grows() || change.reindents();
        return !(relies(first) || relies(second) || first.shrinks() && second.shrinks());
    }
    match (first.kind, second.kind) {
        (EditKind::Rewording, _) | (_, EditKind::Rewording) => true,
        (EditKind::Insertion, _) | (_, EditKind::Insertion) if first.has(UnitRole::Sentence) => {
            false
        }
        (EditKind::Insertion, _) => !is_lead_in_of(first.new, second),
        (_, EditKind::Insertion) => !belongs_under(second.new, first),
        _ => true,
    }
}

/// Whether inserted units are part of the item, block or section before them, which `removal` takes away.
fn belongs_under(inserted: UnitSpan<'_>, removal: &NeighbourEdit<'_>) -> bool {
    let Some((line, role)) = inserted.filled().next() else {
        return false;
    };
    let Some((_, last_role)) = removal.old.filled().next_back() else {
        return false;
    };
    if role == UnitRole::Heading {
        return false;
    }
    let is_nested = removal
        .old
        .iter()
        .any(|(above, role)| role == UnitRole::Item && indent(above) < indent(line));
    let loses_heading = removal.old.roles.contains(&UnitRole::Heading)
        && !removal.new.roles.contains(&UnitRole::Heading)
        && last_role != UnitRole::Heading;
    is_nested || loses_heading || is_attached(removal.old, inserted) && removes_a_block(removal)
}

/// Whether inserted units begin a block of which `removal` takes away the rest.
fn is_lead_in_of(inserted: UnitSpan<'_>, removal: &NeighbourEdit<'_>) -> bool {
    is_attached(inserted, removal.old) && removes_a_block(removal)
}

/// Whether `second` follows `first` with no blank line between them.
fn is_attached(first: UnitSpan<'_>, second: UnitSpan<'_>) -> bool {
    let edges = [first.roles.last(), second.roles.first()];
    edges
        .iter()
        .all(|role| !matches!(role, None | Some(UnitRole::Blank | UnitRole::Heading)))
}

fn removes_a_block(change: &NeighbourEdit<'_>) -> bool {
    change.kind == EditKind::Deletion && change.has(UnitRole::Blank)
}

/// Whether one side inserts what the other has put there as part of a replacement, in other words.
fn add_alike_text(
    first: &NeighbourEdit<'_>,
    second: &NeighbourEdit<'_>,
    context: UnitSpan<'_>,
) -> bool {
    let is_insertion = first.kind == EditKind::Insertion || second.kind == EditKind::Insertion;
    let is_rewording = first.kind == EditKind::Rewording || second.kind == EditKind::Rewording;
    is_insertion && !is_rewording && any_alike(first.new.texts, second.new.texts, context)
}

/// Whether the middle edit inserts lines into a paragraph that the other side may have wrapped anew.
fn interrupts_a_paragraph(changes: &[NeighbourEdit<'_>]) -> bool {
    let [before, middle, after] = changes else {
        return false;
    };
    middle.kind == EditKind::Insertion
        && before.side != middle.side
        && after.side != middle.side
        && before.at.end == after.at.start
        && matches!(
            before.new.roles.last(),
            Some(UnitRole::Text | UnitRole::Item)
        )
        && after.new.roles.first() == Some(&UnitRole::Text)
}
