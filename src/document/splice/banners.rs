//! Follows comments that head a place rather than an entry.
//!
//! A comment is read as part of the entry below it. When a side inserts or removes an entry under `# Built-in tools`,
//! that comment seems to leave one entry and join another, and merging each entry's comments would write it twice.

use std::borrow::Cow;
use std::collections::HashMap;

use super::trivia;
use crate::document::planned::{PlannedEntry, PlannedValue};
use crate::document::tree::comment_lines;
use crate::tree::{Side, Sides};

/// Comment lines on each side, with the indentation of the entry below them.
type Above<'t> = Sides<Option<(&'t str, usize)>>;

/// What stands above an entry that a banner has joined or left.
struct Lead<'t> {
    banner: Above<'t>,
    own: Above<'t>,
}

/// The leads of one plan that banners have changed, by the address of their planned.
#[derive(Default)]
pub struct Banners<'t>(HashMap<*const PlannedEntry<'t>, Lead<'t>>);

fn above<'t>(planned: &PlannedEntry<'t>) -> Above<'t> {
    planned
        .entries
        .each(|entry| (entry.before.lines, entry.indent))
}

/// What is said above an entry on one side, however it is indented and spaced.
fn words<'t>(planned: &PlannedEntry<'t>, side: Side) -> Option<Vec<&'t str>> {
    let lines = comment_lines(planned.entries[side]?.before.lines);
    Some(lines.collect::<Vec<_>>()).filter(|words| !words.is_empty())
}

impl<'t> Banners<'t> {
    pub fn of(root: &PlannedEntry<'t>) -> Self {
        let mut banners = Banners::default();
        banners.visit(root);
        banners
    }

    /// The merged lines above an entry that stays.
    pub fn lead(&self, planned: &PlannedEntry<'_>, to: usize, fill: char) -> String {
        let (banner, own) = self
            .find(planned)
            .map_or((Above::default(), above(planned)), |lead| {
                (lead.banner, lead.own)
            });
        [
            trivia::comments(banner, to, fill),
            trivia::comments(own, to, fill),
            trivia::orphans(planned, to, fill).into(),
        ]
        .concat()
    }

    /// What remains of an entry that goes: a banner that belongs here, and the operator's comments.
    pub fn remains(&self, planned: &PlannedEntry<'_>, to: usize, fill: char) -> String {
        let Some(lead) = self.find(planned) else {
            return trivia::orphans(planned, to, fill);
        };
        let moved = above(planned)
            .live
            .filter(|live| Some(*live) != lead.own.live)
            .map_or("", |(lines, _)| lines);
        let orphans = trivia::orphans(planned, to, fill);
        let is_moved = |orphan: &&str| moved.lines().any(|line| line.trim() == orphan.trim());
        let others = orphans
            .split_inclusive('\n')
            .filter(|orphan| !is_moved(orphan))
            .map(Cow::from);
        std::iter::once(trivia::comments(lead.banner, to, fill))
            .chain(others)
            .collect()
    }

    fn find(&self, planned: &PlannedEntry<'_>) -> Option<&Lead<'t>> {
        self.0.get(&std::ptr::from_ref(planned).cast())
    }

    fn entry(&mut self, planned: &PlannedEntry<'t>) -> &mut Lead<'t> {
        self.0.entry(planned).or_insert_with(|| Lead {
            banner: Above::default(),
            own: above(planned),
        })
    }

    /// Takes the lines above an entry on one side away from it.
    fn detach(&mut self, planned: &PlannedEntry<'t>, side: Side) {
        let own = &mut self.entry(planned).own;
        *own = Sides::from_fn(|each| {
            own[each].map(|(lines, indent)| (if each == side { "" } else { lines }, indent))
        });
    }

    fn visit(&mut self, parent: &PlannedEntry<'t>) {
        let Some(PlannedValue::Rebuilt(planned_entries)) = &parent.value else {
            return;
        };
        self.follow_moves(planned_entries);
        self.join_insertions(planned_entries);
        planned_entries
            .iter()
            .for_each(|planned| self.visit(planned));
    }

    /// Merges each installed comment that a side now has above another entry, and gives it one place.
    fn follow_moves(&mut self, planned_entries: &[PlannedEntry<'t>]) {
        let holders = Sides::from_fn(|side| {
            let mut only: HashMap<Vec<&str>, Option<usize>> = HashMap::new();
            for (at, words) in planned_entries
                .iter()
                .enumerate()
                .filter_map(|(at, planned)| Some((at, words(planned, side)?)))
            {
                only.entry(words)
                    .and_modify(|only| *only = None)
                    .or_insert(Some(at));
            }
            only
        });
        for (home, planned) in planned_entries.iter().enumerate() {
            let Some(banner) = words(planned, Side::Installed)
                .filter(|banner| holders.installed[banner].is_some())
            else {
                continue;
            };
            let places = Sides::from_fn(|side| match holders[side].get(&banner) {
                Some(Some(at)) if words(planned, side).is_none() => *at,
                _ => home,
            });
            let moved = [places.live, places.target]
                .into_iter()
                .filter(|at| *at != home);
            let Some(first) = moved.min() else { continue };
            let place = if planned.value.is_none() {
                first.min(home)
            } else {
                first
            };
            let versions = Sides::from_fn(|side| above(&planned_entries[places[side]])[side]);
            // If a side removed the comment along with its entry, only the other side's copy is left to write.
            let is_taken = self
                .find(&planned_entries[place])
                .is_some_and(|lead| lead.banner.installed.is_some());
            if is_taken || versions.present().count() < 3 {
                continue;
            }
            self.entry(&planned_entries[place]).banner = versions;
            for side in [Side::Installed, Side::Live, Side::Target] {
                self.detach(&planned_entries[places[side]], side);
            }
        }
    }

    /// Where both sides insert at one place under the same comment, it was there for both, and is written once.
    fn join_insertions(&mut self, planned_entries: &[PlannedEntry<'t>]) {
        for run in planned_entries.split(|planned| planned.entries.installed.is_some()) {
            let first = |side: Side| {
                let planned = run.iter().find(|planned| planned.entries[side].is_some())?;
                Some((
                    planned,
                    words(planned, side).filter(|_| planned.entries.present().count() == 1)?,
                ))
            };
            if let (Some((ours, our_words)), Some((theirs, their_words))) =
                (first(Side::Live), first(Side::Target))
                && our_words == their_words
                && ours.value.is_some()
            {
                self.detach(theirs, Side::Target);
            }
        }
    }
}
