//! Rules that say how the addresses they match are merged. Later rules win.

mod index;
mod lookup;
mod ownership;
mod pattern;
mod rules;

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::merge::model::Address;
use index::RuleIndex;
pub use lookup::{FileRules, key_step};
pub use rules::{Handling, HashSource, PolicyRule, PolicyRules, RuleBehaviour, SeedKind};

/// All the rules for one agent.
#[derive(Clone, Debug, Default)]
pub struct MergePolicy {
    layers: Vec<Arc<RuleLayer>>,
    empty_list_is_map: bool,
}

/// The rules that come from one place.
#[derive(Debug)]
struct RuleLayer {
    origin: String,
    rules: PolicyRules,
    index: RuleIndex,
}

impl MergePolicy {
    /// Adds rules that win over those already here.
    pub fn then(mut self, origin: impl Into<String>, rules: &PolicyRules) -> MergePolicy {
        self.layers.push(Arc::new(RuleLayer {
            origin: origin.into(),
            rules: rules.clone(),
            index: RuleIndex::of(&rules.0),
        }));
        self
    }

    /// Adapts the policy to a host that writes an empty map as `[]`, as PHP does.
    pub fn with_empty_list_as_map(mut self) -> MergePolicy {
        self.empty_list_is_map = true;
        self
    }

    pub(super) fn reads_empty_list_as_map(&self) -> bool {
        self.empty_list_is_map
    }

    /// The handling of a whole file, apart from rules for single fields in it.
    pub fn of_whole_file(&self, path: &str) -> Handling {
        self.for_file(path).handling(&Address::of_file(path))
    }

    /// The rules that concern one file.
    pub fn for_file(&self, path: &str) -> FileRules<'_> {
        let mut found = Vec::new();
        for layer in &self.layers {
            for position in layer.index.candidates(path) {
                let rule = &layer.rules.0[position];
                if rule.pattern.matches_file(path) {
                    found.push((layer.origin.as_str(), rule));
                }
            }
        }
        FileRules::new(found)
    }

    /// Whether a whole file is never read or written.
    pub fn ignores_file(&self, path: &str) -> bool {
        let (rules, address) = (self.for_file(path), Address::of_file(path));
        rules.handling(&address) == Handling::Ignore && rules.is_uniform(&address)
    }

    /// Whether any rule ignores whole files.
    pub fn ignores_any_file(&self) -> bool {
        self.rules()
            .any(|rule| rule.handling() == Some(Handling::Ignore) && rule.pattern.is_whole_file())
    }

    fn rules(&self) -> impl Iterator<Item = &PolicyRule> {
        self.layers.iter().flat_map(|layer| layer.rules.0.iter())
    }

    /// The patterns of the `secret` rules that come from a bundle.
    pub fn bundle_secret_patterns(&self) -> BTreeSet<String> {
        let rules = self.rules();
        let secrets = rules.filter(|rule| rule.behaviour == RuleBehaviour::BundleSecret);
        secrets.map(|rule| rule.text.clone()).collect()
    }

    /// Drops the rules that say whose a field is: an undo restores every field alike.
    pub fn without_ownership(&self) -> MergePolicy {
        let mut policy = MergePolicy {
            layers: Vec::new(),
            ..*self
        };
        for layer in &self.layers {
            let kept = layer
                .rules
                .filtered(|rule| matches!(rule.handling(), None | Some(Handling::Derived(_))));
            policy = policy.then(&layer.origin, &kept);
        }
        policy
    }

    /// Every rule in words, the weakest first.
    pub fn describe(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for layer in &self.layers {
            let rules = layer.rules.0.iter();
            lines.extend(rules.map(|rule| rule.describe(&layer.origin)));
        }
        lines
    }

    pub(super) fn derives_anything(&self) -> bool {
        self.rules()
            .any(|rule| matches!(rule.handling(), Some(Handling::Derived(_))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_every_rule_that_matches_a_file() {
        let patterns = [
            "a",
            "a/",
            "a/b.md",
            "*",
            "**",
            "*.md",
            "**/b.md",
            "**/a",
            "a/**",
            "a/**/b.md",
            "a*/*",
            "{a,c}/b.md",
            "[ac]",
            "?/b.md",
            "é*",
            "*é",
            "\\a*",
            "**/*.md:x",
            "a/*.md#x",
        ];
        let rules =
            patterns.map(|pattern| PolicyRule::new(pattern, RuleBehaviour::Secret).unwrap());
        let index = RuleIndex::of(&rules);
        for path in [
            "a", "b.md", "a/b.md", "a/c/b.md", "c/a/d", "c/b.md", "é", "ab/é/x",
        ] {
            let candidates = index.candidates(path);
            for (position, rule) in rules.iter().enumerate() {
                let is_missed = rule.pattern.matches_file(path) && !candidates.contains(&position);
                assert!(!is_missed, "{} is missed for {path}", patterns[position]);
            }
        }
    }

    #[test]
    fn a_file_is_not_tried_against_rules_for_other_files() {
        let patterns = (100..1000).flat_map(|n| [format!("d/{n}*.json:k"), format!("**/{n}.md")]);
        let rules: Vec<PolicyRule> = patterns
            .map(|pattern| PolicyRule::new(&pattern, RuleBehaviour::Secret).unwrap())
            .collect();
        let index = RuleIndex::of(&rules);
        assert_eq!(index.candidates("d/123.json").len(), 1);
        assert_eq!(index.candidates("d/e/123.md").len(), 1);
    }
}
