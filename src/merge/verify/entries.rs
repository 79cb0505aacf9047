//! The check of every merged document: nothing is dropped that all sides hold, and nothing is doubled.
//!
//! It guards against a wrong alignment, so it counts entries itself. That the text then reads back as the planned
//! value is checked where it is written.

use crate::document::{Node, NodeEntry, NodeStyle, PlannedEntry, PlannedValue, hash_of, tally};
use crate::merge::align::identity;
use crate::tree::Sides;

/// Whether every collection that a merge put together keeps these promises.
pub fn is_sound(planned: &PlannedEntry<'_>) -> bool {
    let Some(PlannedValue::Rebuilt(children)) = &planned.value else {
        return true;
    };
    let nodes = planned.entries.each(|entry| &entry.node);
    // Text moves between sections, so a body is checked line by line when it is merged.
    if nodes
        .present()
        .any(|node| node.style == NodeStyle::Sections)
    {
        return true;
    }
    let all = nodes.map(|node| node.map_or(&[][..], Node::entries));
    keeps_shared_entries(all, children)
        && doubles_no_name(all, children)
        && children.iter().all(is_sound)
}

/// An entry that every side has unchanged, and equally often, is still there.
fn keeps_shared_entries(all: Sides<&[NodeEntry<'_>]>, children: &[PlannedEntry<'_>]) -> bool {
    let sides =
        all.map(|entries| tally(entries.iter().map(|it| hash_of((it.key(), it.node.hash)))));
    let merged = tally(
        children
            .iter()
            .filter_map(|it| Some(hash_of((it.key, it.hash()?)))),
    );
    sides.installed.iter().all(|(mark, count)| {
        let is_shared =
            sides.live.get(mark) == Some(count) && sides.target.get(mark) == Some(count);
        !is_shared || merged.get(mark).is_some_and(|kept| kept >= count)
    })
}

/// No key, identity or scalar item stands more often than on the side that has it most.
fn doubles_no_name(all: Sides<&[NodeEntry<'_>]>, children: &[PlannedEntry<'_>]) -> bool {
    let sides = all.map(|entries| tally(entries.iter().filter_map(name_of)));
    let mut names = Vec::with_capacity(children.len());
    for child in children.iter().filter(|child| child.value.is_some()) {
        if child.key.is_empty() {
            names.extend(child.kept_entry().and_then(name_of));
        } else {
            names.push(hash_of(child.key));
        }
    }
    tally(names).into_iter().all(|(name, count)| {
        let on_sides = sides.as_ref().map(|side| side.get(&name).copied());
        let most = on_sides.present().max().unwrap_or_default();
        // A name that already repeats identifies nothing, so both sides may add it.
        count == 1 || most > 1
    })
}

fn name_of(entry: &NodeEntry<'_>) -> Option<u64> {
    if !entry.key().is_empty() {
        return Some(hash_of(entry.key()));
    }
    match identity(&entry.node, None) {
        Some(identity) => Some(hash_of(identity)),
        None if entry.node.is_collection() => None,
        None => Some(entry.node.hash),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::{Document, FileFormat};
    use crate::tree::Side;

    /// Whether a list made of these items of live and target passes.
    fn passes(texts: [&str; 3], items: &[(Side, usize)]) -> bool {
        let [installed, live, target] =
            texts.map(|it| Document::parse(FileFormat::Yaml, it, 9).unwrap());
        let documents = Sides {
            installed: &installed,
            live: &live,
            target: &target,
        };
        let field = documents.map(|document| document.data().entries().first());
        let items = items.iter().map(|(side, index)| {
            PlannedEntry::only(*side, &field[*side].unwrap().node.entries()[*index])
        });
        let list = PlannedValue::Rebuilt(items.collect());
        is_sound(&PlannedEntry::new(field, Some(list)))
    }

    #[test]
    fn a_dropped_or_doubled_entry_is_caught() {
        let texts = ["l: [a]\n", "l: [a, b, M=1]\n", "l: [b, a, M=2]\n"];
        let [a, b, mine] = [0, 1, 2].map(|index| (Side::Live, index));
        assert!(passes(texts, &[a, b, mine]));
        assert!(!passes(texts, &[b, mine]));
        assert!(!passes(texts, &[a, b, (Side::Target, 0)]));
        assert!(!passes(texts, &[a, mine, (Side::Target, 2)]));
    }
}
