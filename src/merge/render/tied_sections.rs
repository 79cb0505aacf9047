//! Sections that text moves between, which are one conflict.

use crate::document::split_sections;
use crate::merge::text::{BodySection, body};
use crate::tree::Side;

/// The sections of one conflict.
pub struct TiedSections<'t> {
    /// The row of each section.
    pub rows: Vec<usize>,
    pub sections: Vec<BodySection<'t>>,
    /// The row at which the conflict is listed.
    pub leader: usize,
}

impl TiedSections<'_> {
    fn positions(&self) -> Vec<usize> {
        (0..self.rows.len()).collect()
    }

    /// The text of all the sections on one side, if it has any.
    pub fn text(&self, side: Side) -> Option<String> {
        let text = body::joined(&self.sections, &self.positions(), side);
        if text.is_empty() { None } else { Some(text) }
    }

    /// The rows that a person's text replaces, each with its share. One section replaces the one at the conflict's
    /// address. Several replace all that were shown.
    pub fn shares(&self, text: &str) -> Vec<(usize, Option<String>)> {
        let whole = (self.leader, Some(text.to_owned()));
        if split_sections(text).len() < 2 {
            return vec![whole];
        }
        if let Some(shares) = body::share_out(&self.sections, &self.positions(), text) {
            let shares = shares.into_iter();
            return shares.map(|(at, share)| (self.rows[at], share)).collect();
        }
        let others = self.rows.iter().filter(|row| **row != self.leader);
        others.map(|row| (*row, None)).chain([whole]).collect()
    }
}
