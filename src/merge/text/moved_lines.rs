//! Finds the sections of a Markdown body that can only be merged together, because text moves between them.

use std::collections::HashMap;

use super::TextGenre;
use super::likeness::is_significant;
use super::soundness;
use crate::tree::{Side, Sides};

/// One section's text on each side. It is empty where a side lacks the section.
pub type SectionTexts<'t> = Sides<&'t str>;

/// Puts the indices of `sections` into groups. Two are in one if choosing a side for each alone could lose, double
/// or bring back a line. `bodies` are the whole texts.
pub fn groups(sections: &[SectionTexts<'_>], bodies: Sides<&str>) -> Vec<Vec<usize>> {
    let added_by_both = soundness::added_by_both(bodies, TextGenre::Prose);
    let mut places = places(sections);
    places.retain(|line, it| it.len() > 1 && (added_by_both.contains(line) || is_at_risk(it)));
    let ties = places
        .into_values()
        .map(|it| it.into_iter().map(|(section, _)| section).collect());
    connected(sections.len(), ties)
}

/// Puts the indices below `count` into the smallest groups that keep each of `ties` together.
pub fn connected(count: usize, ties: impl IntoIterator<Item = Vec<usize>>) -> Vec<Vec<usize>> {
    // A union-find: each index points towards the first of its group.
    let mut leaders: Vec<usize> = (0..count).collect();
    for tie in ties {
        for pair in tie.windows(2) {
            let (one, other) = (leader(&mut leaders, pair[0]), leader(&mut leaders, pair[1]));
            leaders[one.max(other)] = one.min(other);
        }
    }
    let mut groups = vec![Vec::new(); count];
    for section in 0..count {
        groups[leader(&mut leaders, section)].push(section);
    }
    groups.retain(|group| !group.is_empty());
    groups
}

/// A section that has some line, and how often on each side.
type LineOccurrence = (usize, Sides<usize>);

fn places<'t>(sections: &[SectionTexts<'t>]) -> HashMap<&'t str, Vec<LineOccurrence>> {
    let mut places: HashMap<&str, Vec<LineOccurrence>> = HashMap::new();
    for (section, texts) in sections.iter().enumerate() {
        for (line, (counts, _)) in soundness::line_counts(*texts, "") {
            if is_significant(line) {
                places.entry(line).or_default().push((section, counts));
            }
        }
    }
    places
}

/// Whether a line that stands in several sections has moved, or could be lost from them all.
fn is_at_risk(places: &[LineOccurrence]) -> bool {
    let total = |side: Side| places.iter().map(|(_, counts)| counts[side]).sum::<usize>();
    match Sides::from_fn(total).into_array() {
        [1, 0 | 1, 0 | 1] => true,
        [(1..), (1..), (1..)] => places
            .iter()
            .all(|(_, counts)| counts.into_array().contains(&0)),
        _ => false,
    }
}

/// The first section of the group that `section` is in so far.
fn leader(leaders: &mut [usize], mut section: usize) -> usize {
    while leaders[section] != section {
        leaders[section] = leaders[leaders[section]];
        section = leaders[section];
    }
    section
}
