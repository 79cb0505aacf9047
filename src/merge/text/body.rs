//! Plans the merge of a Markdown body whose sections have been matched.
//!
//! A section is merged alone unless text moves in or out of it. Sections that are tied in that way are merged as one
//! text, and if that fails they are one conflict, so that no choice can lose or double the text that moved.

use super::edits::holds_changes;
use super::{Genre, check, merge, ties};
use crate::document::split_sections;
use crate::tree::{Side, Sides};

/// One section, as each side has it.
#[derive(Clone, Copy)]
pub struct Section<'t> {
    /// Its index on each side.
    pub at: Sides<Option<usize>>,
    pub texts: Sides<Option<&'t str>>,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Free,
    /// It is a conflict whatever its text is.
    Held,
    /// A policy decides, so it is tied to no other.
    Ruled,
}

/// What becomes of one section.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The three-way rule for one value decides.
    Alone,
    /// Both sides' changes give this text, or remove the section.
    Becomes(Option<String>),
    /// The conflict of the sections `tied`, which include this one, is listed here.
    Conflict { tied: Vec<usize> },
    /// It goes with the conflict at another section.
    WaitsFor(usize),
}

/// The fate of each of `sections`, of which `bodies` are the whole texts.
pub fn plan(sections: &[Section<'_>], bodies: Sides<&str>) -> Vec<Fate> {
    let mut plan = Plan {
        sections,
        fates: vec![Fate::Alone; sections.len()],
    };
    if !is_two_sided(bodies) {
        return plan.fates;
    }
    let mut unruled: Vec<usize> = (0..sections.len()).collect();
    unruled.retain(|at| sections[*at].standing != Standing::Ruled);

    for (larger, smaller) in [(Side::Target, Side::Live), (Side::Live, Side::Target)] {
        if holds_changes(bodies[larger], bodies[smaller], bodies.installed) {
            for at in unruled {
                plan.settle(at, sections[at].texts[larger].map(str::to_owned));
            }
            return plan.fates;
        }
    }
    let texts: Vec<Sides<&str>> = unruled.iter().map(|at| sections[*at].written()).collect();
    for group in ties::groups(&texts, bodies) {
        let group: Vec<usize> = group.into_iter().map(|at| unruled[at]).collect();
        plan.merge_group(&group);
    }
    if unruled.len() == sections.len() && !check::keeps_text(bodies, &plan.all_lines()) {
        unruled.retain(|at| sections[*at].texts.live != sections[*at].texts.target);
        plan.hold(&unruled);
    }
    plan.fates
}

/// The text of some sections on one side, in that side's order.
pub fn joined(sections: &[Section<'_>], group: &[usize], side: Side) -> String {
    let mut present: Vec<(usize, &str)> = group
        .iter()
        .filter_map(|at| sections[*at].at[side].zip(sections[*at].texts[side]))
        .collect();
    present.sort_unstable();
    let texts: Vec<&str> = present.into_iter().map(|(_, text)| text).collect();
    texts.join("\n")
}

/// Gives each section of `text` to the one of `group` that has its heading. Nothing if some heading is unknown.
pub fn share_out(
    sections: &[Section<'_>],
    group: &[usize],
    text: &str,
) -> Option<Vec<(usize, Option<String>)>> {
    let mut waiting = in_reading_order(sections, group);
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
            .position(|at| index == 0 && sections[*at].opens_the_body());
        shares.push((waiting.remove(owner.or(opening)?), Some(part.to_owned())));
    }
    shares.extend(waiting.into_iter().map(|at| (at, None)));
    Some(shares)
}

/// Those that live has come first, as live has them.
fn in_reading_order(sections: &[Section<'_>], group: &[usize]) -> Vec<usize> {
    let mut order = group.to_vec();
    order.sort_by_key(|section| {
        let at = sections[*section].at;
        (at.live.is_none(), at.live, at.target.is_none(), at.target)
    });
    order
}

fn is_two_sided<T: PartialEq>(texts: Sides<T>) -> bool {
    texts.live != texts.installed && texts.target != texts.installed && texts.live != texts.target
}

impl<'t> Section<'t> {
    fn written(&self) -> Sides<&'t str> {
        self.texts.map(Option::unwrap_or_default)
    }

    fn opens_the_body(&self) -> bool {
        self.at.live == Some(0) || self.at.target == Some(0)
    }

    /// The section if only one side changed it, or both alike. Otherwise live's.
    fn one_sided(&self) -> Option<&'t str> {
        if self.texts.live == self.texts.installed && self.standing == Standing::Free {
            self.texts.target
        } else {
            self.texts.live
        }
    }

    fn merged_alone(&self) -> Result<Option<String>, Clash> {
        if self.standing == Standing::Held {
            return Err(Clash);
        }
        if !is_two_sided(self.texts) {
            return Ok(self.one_sided().map(str::to_owned));
        }
        if self.texts.live.is_none() || self.texts.target.is_none() {
            // Removing a section holds the removal of some of its lines, and no other change.
            let rest = self.texts.live.or(self.texts.target).unwrap_or_default();
            let is_only_shortened = holds_changes("", rest, self.written().installed);
            return if is_only_shortened {
                Ok(None)
            } else {
                Err(Clash)
            };
        }
        let merged = merge(self.written(), Genre::Prose).ok_or(Clash)?;
        Ok(Some(merged.trim_end_matches('\n').to_owned() + "\n"))
    }
}

/// A section's two changes cannot both be made.
struct Clash;

struct Plan<'p> {
    sections: &'p [Section<'p>],
    fates: Vec<Fate>,
}

impl Plan<'_> {
    fn settle(&mut self, at: usize, text: Option<String>) {
        let section = &self.sections[at];
        let is_obvious = section.standing == Standing::Free
            && !is_two_sided(section.texts)
            && text.as_deref() == section.one_sided();
        if !is_obvious {
            self.fates[at] = Fate::Becomes(text);
        }
    }

    fn merge_group(&mut self, group: &[usize]) {
        match self.each_alone(group).or_else(|| self.as_one_text(group)) {
            Some(texts) => {
                for (at, text) in texts {
                    self.settle(at, text);
                }
            }
            None => self.hold(group),
        }
    }

    fn texts(&self, group: &[usize]) -> Sides<String> {
        Sides::from_fn(|side| joined(self.sections, group, side))
    }

    fn each_alone(&self, group: &[usize]) -> Option<Vec<(usize, Option<String>)>> {
        let mut merged = Vec::new();
        for at in in_reading_order(self.sections, group) {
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
        if is_two_sided(texts) && !check::is_sound(texts, &written.join("\n"), Genre::Prose) {
            return None;
        }
        Some(merged)
    }

    fn as_one_text(&self, group: &[usize]) -> Option<Vec<(usize, Option<String>)>> {
        let is_held = group
            .iter()
            .any(|at| self.sections[*at].standing == Standing::Held);
        if group.len() == 1 || is_held {
            return None;
        }
        let merged = merge(self.texts(group).as_ref().map(String::as_str), Genre::Prose)?;
        share_out(self.sections, group, &merged)
    }

    /// Makes one conflict of `group`, at the section that a person should look at first.
    fn hold(&mut self, group: &[usize]) {
        let tied = in_reading_order(self.sections, group);
        let leader = tied.iter().copied().min_by_key(|at| {
            let section = &self.sections[*at];
            let merges = tied.len() > 1 && section.merged_alone().is_ok();
            (merges, section.texts.live == section.texts.installed)
        });
        let Some(leader) = leader else {
            return;
        };
        for at in &tied {
            self.fates[*at] = Fate::WaitsFor(leader);
        }
        self.fates[leader] = Fate::Conflict { tied };
    }

    /// The lines that live will have, in no particular order.
    fn all_lines(&self) -> String {
        let texts = self.sections.iter().zip(&self.fates);
        let texts = texts.filter_map(|(section, fate)| match fate {
            Fate::Alone => section.one_sided(),
            Fate::Becomes(text) => text.as_deref(),
            Fate::Conflict { .. } | Fate::WaitsFor(_) => section.texts.live,
        });
        texts.collect()
    }
}
