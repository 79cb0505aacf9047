//! Finds the rules that may concern a file without trying them all.

use std::collections::{BTreeSet, HashMap};

use super::rules::PolicyRule;
use crate::tree::folders_above;

/// An index of rules, each filed under the text that its files start with or end with, whichever is longer.
#[derive(Debug, Default)]
pub struct RuleIndex {
    by_start: AffixIndex,
    by_end: AffixIndex,
}

#[derive(Debug, Default)]
struct AffixIndex {
    positions: HashMap<String, Vec<usize>>,
    lengths: BTreeSet<usize>,
}

impl AffixIndex {
    fn add(&mut self, affix: &str, position: usize) {
        self.lengths.insert(affix.len());
        let positions = self.positions.entry(affix.to_owned()).or_default();
        positions.push(position);
    }

    fn get(&self, affix: Option<&str>) -> &[usize] {
        let positions = affix.and_then(|affix| self.positions.get(affix));
        positions.map_or(&[], Vec::as_slice)
    }
}

impl RuleIndex {
    pub fn of(rules: &[PolicyRule]) -> RuleIndex {
        let mut index = RuleIndex::default();
        for (position, rule) in rules.iter().enumerate() {
            let (start, end) = rule.pattern.fixed_ends();
            if end.len() > start.len() {
                index.by_end.add(end, position);
            } else {
                index.by_start.add(start, position);
            }
        }
        index
    }

    /// The positions, in order, of the rules that could match a path.
    pub fn candidates(&self, path: &str) -> Vec<usize> {
        let mut found = Vec::new();
        for length in self.by_start.lengths.range(..=path.len()) {
            found.extend(self.by_start.get(path.get(..*length)));
        }
        for name in folders_above(path).chain([path]) {
            for length in self.by_end.lengths.range(..=name.len()) {
                found.extend(self.by_end.get(name.get(name.len() - length..)));
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}
