//! Merge options that confine a merge to some addresses, or keep it away from them.

use crate::merge::policy::{Handling, PolicyRule, PolicyRules, RuleBehaviour};
use crate::merge::{Address, MergeOptions};

/// `options`, with one handling for exactly these addresses.
pub(super) fn with_rules(
    options: &MergeOptions,
    handling: Handling,
    addresses: &[Address],
) -> MergeOptions {
    let behaviour = RuleBehaviour::Handle(handling);
    let mut rules = Vec::new();
    for address in addresses {
        // If an address is too long for a pattern, the rule covers its whole file.
        let whole_file = Address::of_file(&address.file);
        let mut patterns = [address, &whole_file].into_iter().map(exact_pattern);
        rules
            .extend(patterns.find_map(|pattern| PolicyRule::new(&pattern, behaviour.clone()).ok()));
    }
    with_layer(options, "the runtime", &PolicyRules(rules.into()))
}

/// `options` for a merge that writes these addresses and no other.
pub(super) fn only_at(options: &MergeOptions, addresses: &[Address]) -> MergeOptions {
    let options = with_layer(options, "the runtime", &ignoring(["**".to_owned()]));
    with_rules(&options, Handling::ThreeWay, addresses)
}

/// `options`, with `rules` overriding its policy.
pub(super) fn with_layer(
    options: &MergeOptions,
    origin: &str,
    rules: &PolicyRules,
) -> MergeOptions {
    let mut options = options.clone();
    options.policy = options.policy.then(origin, rules);
    options
}

/// Rules that ignore whatever these patterns match.
pub(super) fn ignoring(patterns: impl IntoIterator<Item = String>) -> PolicyRules {
    let rule = |pattern: String| PolicyRule::new(&pattern, RuleBehaviour::Handle(Handling::Ignore));
    PolicyRules(patterns.into_iter().flat_map(rule).collect())
}

/// In quotes, no character of a file's name is a wildcard.
fn exact_pattern(address: &Address) -> String {
    let file = serde_json::Value::from(address.file.as_str());
    match &address.section {
        Some(anchor) => format!("{file}#{anchor}"),
        None if address.steps.is_empty() => file.to_string(),
        None => format!("{file}:{}", Address::join(&address.steps)),
    }
}
