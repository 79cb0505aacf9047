//! Checks the order of a merged `.env` file, which matters where one value is filled in from another.

use std::collections::{HashMap, HashSet};

use crate::document::{Document, PlannedEntry, PlannedValue, Syntax};
use crate::tree::Sides;

/// Whether the planned file uses a variable above its definition, which the side that has that use does not.
pub fn uses_one_too_early(
    documents: Sides<Option<&Document<'_>>>,
    planned: &PlannedEntry<'_>,
) -> bool {
    let (Some(live), Some(target)) = (documents.live, documents.target) else {
        return false;
    };
    if live.syntax != Syntax::Env {
        return false;
    }
    let kept = planned_keys(planned)
        .iter()
        .filter_map(PlannedEntry::kept_entry);
    let merged: Vec<_> = kept.map(|entry| (entry.key(), entry.node.raw)).collect();
    let mut early = early_uses(&merged);
    for document in [live, target] {
        let entries = document.data().entries().iter();
        let own: Vec<_> = entries.map(|entry| (entry.key(), entry.node.raw)).collect();
        // Such a use means the value from outside the file.
        let meant = early_uses(&own);
        early.retain(|used| !meant.contains(used));
    }
    !early.is_empty()
}

/// The entries of the file's map; none if it is one side's whole.
fn planned_keys<'p, 't>(planned: &'p PlannedEntry<'t>) -> &'p [PlannedEntry<'t>] {
    let Some(PlannedValue::Rebuilt(children)) = &planned.value else {
        return &[];
    };
    let is_wrapper = planned.entries.live.is_some_and(|it| it.node.is_wrapper());
    match children.first() {
        Some(inner) if is_wrapper => planned_keys(inner),
        _ => children,
    }
}

/// Each key with a variable in its value that is only set further down.
fn early_uses<'t>(entries: &[(&'t str, &'t str)]) -> HashSet<(&'t str, &'t str)> {
    let mut places = HashMap::new();
    for (place, (key, _)) in entries.iter().enumerate() {
        places.entry(*key).or_insert(place);
    }
    let mut early = HashSet::new();
    for (place, (key, value)) in entries.iter().enumerate() {
        for variable in variables_in(value) {
            if places.get(variable).is_some_and(|set| *set > place) {
                early.insert((*key, variable));
            }
        }
    }
    early
}

fn variables_in(value: &str) -> impl Iterator<Item = &str> {
    let filled_in = if value.starts_with('\'') { "" } else { value };
    filled_in.split('$').skip(1).filter_map(|rest| {
        let name = rest.strip_prefix('{').unwrap_or(rest);
        name.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
            .next()
    })
}
