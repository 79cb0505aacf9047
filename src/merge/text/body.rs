//! Plans the merge of a Markdown body whose sections have been matched.
//!
//! A section is merged alone unless text moves in or out of it. Sections that are tied in that way are merged as one
//! text. If that fails, they are merged passage by passage, and both ends of a move that meets a clash are one
//! conflict, so that no choice can lose or double the text that moved.

use super::clashes::{self, PassageConflict};
use super::diff::holds_changes;
use super::partial::PartialMerge;
use super::{TextGenre, merge, moved_lines, soundness};
use crate::document::{leading_heading, split_sections};
use crate::merge::decide::is_two_sided;
use crate::tree::{Side, Sides};

/// One section, as each side has it.
#[derive(Clone, Copy)]
pub struct BodySection<'t> {
    /// The section's position in the merged body.
    pub rank: usize,
    pub texts: Sides<Option<&'t str>>,
    pub status: SectionStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SectionStatus {
    Free,
    /// The section is a conflict whatever its text is.
    Held,
    /// A policy or an earlier deletion keeps it as live has it.
    Kept,
    /// A policy makes it the target's.
    Enforced,
}

/// How much of a section a conflict covers.
#[derive(Clone, Copy, PartialEq)]
pub enum ConflictExtent {
    Passages,
    Sections,
}

/// The outcome of the merge for one section.
#[derive(Clone)]
pub enum SectionOutcome<'t> {
    /// The three-way rule for one value decides.
    Alone,
    /// Both sides' changes give this text, or remove the section.
    Becomes(Option<String>),
    /// The conflict of the sections `tied`, which include this one, is listed here. Without `passages`, all of
    /// their text waits.
    Conflict {
        tied: Vec<usize>,
        passages: Option<PassageConflict<'t>>,
    },
    /// The section is part of the conflict that is listed at another section.
    WaitsFor(usize),
}

/// The outcome of each of `sections`, of which `bodies` are the whole texts.
pub fn plan<'t>(
    sections: &[BodySection<'t>],
    bodies: Sides<&str>,
    extent: ConflictExtent,
) -> Vec<SectionOutcome<'t>> {
    let mut plan = BodyPlanner {
        sections,
        bodies,
        extent,
        outcomes: vec![SectionOutcome::Alone; sections.len()],
    };
    let is_set_by_policy = sections.iter().any(BodySection::is_set_by_policy);
    if !is_set_by_policy && !is_two_sided(bodies) {
        return plan.outcomes;
    }
    if !is_set_by_policy && let Some(larger) = larger(bodies) {
        for (at, section) in sections.iter().enumerate() {
            plan.settle(at, section.texts[larger].map(str::to_owned));
        }
        return plan.outcomes;
    }
    // An enforced section is never tied to another.
    let mut candidates: Vec<usize> = (0..sections.len()).collect();
    candidates.retain(|at| sections[*at].status != SectionStatus::Enforced);
    let texts: Vec<Sides<&str>> = candidates
        .iter()
        .map(|at| sections[*at].written())
        .collect();
    for group in moved_lines::groups(&texts, bodies) {
        let group: Vec<usize> = group.into_iter().map(|at| candidates[at]).collect();
        plan.merge_group(&in_order(sections, &group));
    }
    if !is_set_by_policy && !soundness::keeps_text(bodies, &plan.all_lines()) {
        candidates.retain(|at| sections[*at].texts.live != sections[*at].texts.target);
        let differing = in_order(sections, &candidates);
        if !plan.by_passages(&differing) || !soundness::keeps_text(bodies, &plan.all_lines()) {
            plan.mark_conflict(&differing, None);
        }
    }
    plan.outcomes
}

/// The side whose body already has all of the other's changes.
fn larger(bodies: Sides<&str>) -> Option<Side> {
    if holds_changes(bodies.target, bodies.live, bodies.installed) {
        Some(Side::Target)
    } else if holds_changes(bodies.live, bodies.target, bodies.installed) {
        Some(Side::Live)
    } else {
        None
    }
}

/// The text of some sections on one side. They are in the order of the merged body, which has a rule of its own.
pub fn joined(sections: &[BodySection<'_>], group: &[usize], side: Side) -> String {
    let ordered = in_order(sections, group).into_iter();
    let texts: Vec<&str> = ordered.filter_map(|at| sections[at].texts[side]).collect();
    texts.join("\n")
}

/// Gives each section of `text` to the one of `group` that has its heading. Nothing if some heading is unknown.
pub fn share_out(
    sections: &[BodySection<'_>],
    group: &[usize],
    text: &str,
) -> Option<Vec<(usize, Option<String>)>> {
    let mut waiting = in_order(sections, group);
    let mut shares = Vec::new();
    for (index, part) in split_sections(text).into_iter().enumerate() {
        let heading = part.lines().next();
        let owner = waiting.iter().position(|at| {
            let Sides { live, target, .. } = sections[*at].texts;
            [live, target]
                .into_iter()
                .flatten()
                .any(|text| text.lines().next() == heading)
        });
        // Text before the first heading may begin with a line that was merged.
        let opening = waiting
            .iter()
            .position(|at| index == 0 && sections[*at].is_opening());
        shares.push((waiting.remove(owner.or(opening)?), Some(part.to_owned())));
    }
    shares.extend(waiting.into_iter().map(|at| (at, None)));
    Some(shares)
}

fn in_order(sections: &[BodySection<'_>], group: &[usize]) -> Vec<usize> {
    let mut ordered = group.to_vec();
    ordered.sort_by_key(|at| sections[*at].rank);
    ordered
}

impl<'t> BodySection<'t> {
    fn written(&self) -> Sides<&'t str> {
        self.texts.map(Option::unwrap_or_default)
    }

    fn is_set_by_policy(&self) -> bool {
        matches!(self.status, SectionStatus::Kept | SectionStatus::Enforced)
    }

    /// Whether it is the text before the first heading.
    fn is_opening(&self) -> bool {
        self.texts
            .present()
            .any(|text| leading_heading(text).is_empty())
    }

    /// The section if only one side changed it, or both alike. Otherwise live's.
    fn one_sided(&self) -> Option<&'t str> {
        if self.texts.live == self.texts.installed && self.status == SectionStatus::Free {
            self.texts.target
        } else {
            self.texts.live
        }
    }

    fn merged_in_part(&self) -> PartialMerge<'t> {
        let texts = self.written();
        let partial = PartialMerge::of(texts, TextGenre::Prose);
        match self.merged_alone() {
            // Lines may merge where passages do not.
            Ok(merged) if partial.clashes().next().is_some() => {
                PartialMerge::whole(texts, Some(merged.unwrap_or_default()))
            }
            // Live may have moved its text, so it goes or comes back as one.
            Ok(None) if self.texts.live.is_none() => {
                PartialMerge::whole(texts, Some(String::new()))
            }
            // No part of a section comes back that live has removed, nor of a new one under such a section.
            Err(_) if self.texts.live.is_none() => PartialMerge::whole(texts, None),
            _ => partial,
        }
    }

    fn merged_alone(&self) -> Result<Option<String>, SectionClash> {
        if self.status == SectionStatus::Held {
            return Err(SectionClash);
        }
        if self.status == SectionStatus::Kept || !is_two_sided(self.texts) {
            return Ok(self.one_sided().map(str::to_owned));
        }
        if self.texts.live.is_none() || self.texts.target.is_none() {
            // Removing a section agrees with the other side only if that side did nothing but remove lines.
            let rest = self.texts.live.or(self.texts.target).unwrap_or_default();
            let is_only_shortened = holds_changes("", rest, self.written().installed);
            return if is_only_shortened {
                Ok(None)
            } else {
                Err(SectionClash)
            };
        }
        let merged = merge(self.written(), TextGenre::Prose).ok_or(SectionClash)?;
        Ok(Some(merged.trim_end_matches('\n').to_owned() + "\n"))
    }
}

/// A section's two changes cannot both be made.
struct SectionClash;

struct BodyPlanner<'p, 't> {
    sections: &'p [BodySection<'t>],
    bodies: Sides<&'p str>,
    extent: ConflictExtent,
    outcomes: Vec<SectionOutcome<'t>>,
}

impl<'t> BodyPlanner<'_, 't> {
    fn settle(&mut self, at: usize, text: Option<String>) {
        let section = &self.sections[at];
        let is_obvious = section.status == SectionStatus::Free
            && !is_two_sided(section.texts)
            && text.as_deref() == section.one_sided();
        self.outcomes[at] = if is_obvious || section.is_set_by_policy() {
            SectionOutcome::Alone
        } else {
            SectionOutcome::Becomes(text)
        };
    }

    fn merge_group(&mut self, group: &[usize]) {
        match self.each_alone(group).or_else(|| self.as_one_text(group)) {
            Some(texts) => {
                for (at, text) in texts {
                    self.settle(at, text);
                }
            }
            None if self.by_passages(group) => {}
            None => self.mark_conflict(group, None),
        }
    }

    /// Merges all of `group` but the passages that clash. Returns whether that could be done.
    fn by_passages(&mut self, group: &[usize]) -> bool {
        let sections = Vec::from_iter(group.iter().map(|at| self.sections[*at]));
        if self.extent == ConflictExtent::Sections
            || sections.iter().any(BodySection::is_set_by_policy)
        {
            return false;
        }
        let mut merges = Vec::from_iter(sections.iter().map(BodySection::merged_in_part));
        let stays = Vec::from_iter(sections.iter().map(|it| it.status == SectionStatus::Held));
        let ties = clashes::hold_tied_pieces(&mut merges, &stays, self.bodies);
        let lives = Vec::from_iter(merges.iter().map(PartialMerge::live));
        let taken = String::from_iter(merges.iter().flat_map(PartialMerge::taken));
        let texts = self.texts(group);
        let texts = texts.as_ref().map(String::as_str);
        if !soundness::keeps_text(texts, &lives.join("\n"))
            || soundness::loses_or_doubles_a_line(texts, &taken)
        {
            return false;
        }
        for tie in ties {
            let rows = Vec::from_iter(tie.iter().map(|at| group[*at]));
            let texts = Vec::from_iter(tie.iter().map(|at| merges[*at].clone()));
            if texts.iter().any(|text| text.clashes().next().is_some()) {
                self.mark_conflict(&rows, Some(texts));
            } else {
                for (row, text) in rows.into_iter().zip(texts) {
                    self.settle(row, Some(text.live()).filter(|text| !text.is_empty()));
                }
            }
        }
        true
    }

    fn texts(&self, group: &[usize]) -> Sides<String> {
        Sides::from_fn(|side| joined(self.sections, group, side))
    }

    fn each_alone(&self, group: &[usize]) -> Option<Vec<(usize, Option<String>)>> {
        let mut merged = Vec::new();
        for &at in group {
            merged.push((at, self.sections[at].merged_alone().ok()?));
        }
        if group.len() == 1 {
            return Some(merged);
        }
        let written: Vec<&str> = merged
            .iter()
            .filter_map(|(_, text)| text.as_deref())
            .collect();
        let texts = self.texts(group);
        let texts = texts.as_ref().map(String::as_str);
        let written = written.join("\n");
        let is_sound = if group.iter().any(|at| self.sections[*at].is_set_by_policy()) {
            // A section that is kept as it is may well have what the target has deleted.
            !soundness::loses_or_doubles_a_line(texts, &written)
        } else {
            !is_two_sided(texts) || soundness::is_sound(texts, &written, TextGenre::Prose)
        };
        is_sound.then_some(merged)
    }

    fn as_one_text(&self, group: &[usize]) -> Option<Vec<(usize, Option<String>)>> {
        let is_free = group
            .iter()
            .all(|at| self.sections[*at].status == SectionStatus::Free);
        if group.len() == 1 || !is_free {
            return None;
        }
        let merged = merge(
            self.texts(group).as_ref().map(String::as_str),
            TextGenre::Prose,
        )?;
        share_out(self.sections, group, &merged)
    }

    /// Makes one conflict of `group`, at the section that a person should look at first.
    fn mark_conflict(&mut self, group: &[usize], texts: Option<Vec<PartialMerge<'t>>>) {
        let mut tied = group.to_vec();
        tied.retain(|at| !self.sections[*at].is_set_by_policy());
        let leader = tied.iter().copied().min_by_key(|at| {
            let section = &self.sections[*at];
            let merges = tied.len() > 1 && section.merged_alone().is_ok();
            let texts = section.texts;
            (merges, texts.live == texts.installed, texts.live.is_none())
        });
        let Some(leader) = leader else {
            return;
        };
        for at in &tied {
            self.outcomes[*at] = SectionOutcome::WaitsFor(leader);
        }
        let passages = texts.map(|texts| PassageConflict {
            texts,
            leader: tied.iter().take_while(|at| **at != leader).count(),
        });
        self.outcomes[leader] = SectionOutcome::Conflict { tied, passages };
    }

    /// The lines that live will have, in no particular order.
    fn all_lines(&self) -> String {
        let mut lines = String::new();
        for (section, outcome) in self.sections.iter().zip(&self.outcomes) {
            match outcome {
                SectionOutcome::Alone => lines.extend(section.one_sided()),
                SectionOutcome::Becomes(text) => lines.extend(text.as_deref()),
                SectionOutcome::Conflict {
                    passages: Some(conflict),
                    ..
                } => {
                    lines.extend(conflict.texts.iter().map(PartialMerge::live));
                }
                SectionOutcome::Conflict { tied, .. } => {
                    lines.extend(tied.iter().filter_map(|at| self.sections[*at].texts.live));
                }
                SectionOutcome::WaitsFor(_) => {}
            }
        }
        lines
    }
}
