//! Follows comments that head a place rather than an entry.
//!
//! A comment is read as part of the entry below it. When a side inserts or removes an entry under
//! `# Built-in tools`, that comment seems to leave one entry and join another, and merging each
//! entry's comments would write it twice.

use std::collections::HashMap;

use super::comments;
use super::indent::Indent;
use crate::document::hash::sole_values;
use crate::document::layout::comment_lines;
use crate::document::planned::{PlannedEntry, PlannedValue};
use crate::tree::{Side, Sides};

/// Comment lines on each side, with the indentation of the entry below them.
type CommentsAbove<'t> = Sides<Option<(&'t str, usize)>>;

/// The comment lines above an entry, without indentation and blank lines.
type CommentLines<'t> = Vec<&'t str>;

/// The comments above an entry: a banner that heads the place, and the entry's own.
#[derive(Clone, Copy)]
struct LeadingComments<'t> {
    banner: CommentsAbove<'t>,
    own: CommentsAbove<'t>,
}

/// The comments above each entry that a banner moved to or from, keyed by the address of the planned entry.
#[derive(Default)]
pub struct BannerComments<'t>(HashMap<usize, LeadingComments<'t>>);

fn address(planned: &PlannedEntry<'_>) -> usize {
    std::ptr::from_ref(planned).addr()
}

fn above<'t>(planned: &PlannedEntry<'t>) -> CommentsAbove<'t> {
    let layouts = planned.entries.each(|entry| entry.layout());
    layouts.each(|layout| (layout.before.lines, layout.indent))
}

fn comment_text<'t>(planned: &PlannedEntry<'t>, side: Side) -> Option<CommentLines<'t>> {
    let lines: Vec<_> = comment_lines(planned.entries[side]?.layout().before.lines).collect();
    (!lines.is_empty()).then_some(lines)
}

/// The first entry that `side` has in a run of new ones, if it is that side's alone and has a comment.
fn first_inserted<'r, 't>(
    run: &'r [PlannedEntry<'t>],
    side: Side,
) -> Option<(&'r PlannedEntry<'t>, CommentLines<'t>)> {
    let first = run.iter().find(|planned| planned.entries[side].is_some())?;
    if first.entries.present().count() > 1 {
        return None;
    }
    Some((first, comment_text(first, side)?))
}

impl<'t> BannerComments<'t> {
    pub fn of(root: &PlannedEntry<'t>) -> Self {
        let mut banners = BannerComments::default();
        banners.visit(root);
        banners
    }

    /// The merged lines above an entry that stays.
    pub fn lead(&self, planned: &PlannedEntry<'t>, to: Indent) -> String {
        let lead = self.find(planned);
        let mut lines = comments::merged(lead.banner, to).into_owned();
        lines += &comments::merged(lead.own, to);
        lines + &comments::orphans(planned, to)
    }

    /// The comments that outlive a removed entry: a banner that belongs here, and the operator's comments.
    pub fn remains(&self, planned: &PlannedEntry<'t>, to: Indent) -> String {
        let orphans = comments::orphans(planned, to);
        let lead = self.find(planned);
        let moved = match above(planned).live {
            Some(live @ (lines, _)) if Some(live) != lead.own.live => lines,
            _ => "",
        };
        let mut lines = comments::merged(lead.banner, to).into_owned();
        for orphan in orphans.split_inclusive('\n') {
            if !moved.lines().any(|line| line.trim() == orphan.trim()) {
                lines += orphan;
            }
        }
        lines
    }

    /// The comments above an entry. They are all its own unless a banner has moved.
    fn find(&self, planned: &PlannedEntry<'t>) -> LeadingComments<'t> {
        let moved = self.0.get(&address(planned)).copied();
        moved.unwrap_or_else(|| LeadingComments {
            banner: CommentsAbove::default(),
            own: above(planned),
        })
    }

    fn lead_mut(&mut self, planned: &PlannedEntry<'t>) -> &mut LeadingComments<'t> {
        let lead = self.find(planned);
        self.0.entry(address(planned)).or_insert(lead)
    }

    /// Takes the lines above an entry on one side away from it.
    fn detach(&mut self, planned: &PlannedEntry<'t>, side: Side) {
        if let Some((lines, _)) = &mut self.lead_mut(planned).own[side] {
            *lines = "";
        }
    }

    fn visit(&mut self, parent: &PlannedEntry<'t>) {
        let Some(PlannedValue::Rebuilt(children)) = &parent.value else {
            return;
        };
        self.follow_moves(children);
        self.join_insertions(children);
        for child in children {
            self.visit(child);
        }
    }

    /// Merges each installed comment that a side now has above another entry, and gives it one place.
    fn follow_moves(&mut self, siblings: &[PlannedEntry<'t>]) {
        // For each comment on a side, the entry that it stands above, unless it stands above several.
        let holders = Sides::from_fn(|side| {
            let entries = siblings.iter().zip(0..);
            sole_values(
                entries.filter_map(|(planned, at)| Some((comment_text(planned, side)?, at))),
            )
        });
        for (origin, planned) in siblings.iter().enumerate() {
            let Some(banner) = comment_text(planned, Side::Installed) else {
                continue;
            };
            if holders.installed[&banner].is_none() {
                continue;
            }
            let places = Sides::from_fn(|side| match holders[side].get(&banner) {
                Some(Some(holder)) if comment_text(planned, side).is_none() => *holder,
                _ => origin,
            });
            self.settle_banner(siblings, origin, places);
        }
    }

    /// Puts the comment that was installed at `origin`, and is now at `places`, above one entry.
    fn settle_banner(
        &mut self,
        siblings: &[PlannedEntry<'t>],
        origin: usize,
        places: Sides<usize>,
    ) {
        let now = [places.live, places.target].into_iter();
        let Some(mut place) = now.filter(|place| *place != origin).min() else {
            return;
        };
        if siblings[origin].value.is_none() {
            place = place.min(origin);
        }
        let holder = &siblings[place];
        let is_taken = self.find(holder).banner.installed.is_some();
        let versions = Sides::from_fn(|side| above(&siblings[places[side]])[side]);
        // If a side removed the comment along with its entry, only the other side's copy is left.
        if is_taken || versions.present().count() < 3 {
            return;
        }
        self.lead_mut(holder).banner = versions;
        for side in [Side::Installed, Side::Live, Side::Target] {
            self.detach(&siblings[places[side]], side);
        }
    }

    /// Writes a comment once where both sides insert entries under it at one place.
    fn join_insertions(&mut self, siblings: &[PlannedEntry<'t>]) {
        for run in siblings.split(|planned| planned.entries.installed.is_some()) {
            if let Some((live, live_comment)) = first_inserted(run, Side::Live)
                && let Some((target, target_comment)) = first_inserted(run, Side::Target)
                && live_comment == target_comment
                && live.value.is_some()
            {
                self.detach(target, Side::Target);
            }
        }
    }
}
