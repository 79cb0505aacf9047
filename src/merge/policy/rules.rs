//! Single rules, and how they are written in a file.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::pattern::AddressPattern;
use crate::error::{Error, Result, did_you_mean};

/// The owner of a field's value, which decides how a difference in it is treated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    ThreeWay,
    PreserveLocal,
    /// Written when first shipped, then the runtime's.
    Seed(SeedKind),
    Ignore,
    TakeTarget,
    Derived(HashSource),
}

/// The kinds of seed, which differ in when the bundle's value may still replace the runtime's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SeedKind {
    /// Never replaced.
    Kept,
    /// Replaced under `--reconcile-runtime`, as the kinds below are too.
    Resettable,
    /// Also follows the bundle for as long as nobody has changed it.
    Following,
    /// Like `Following` where the `queue_mode` beside it is static, since nothing is then taken from it.
    Queue,
}

/// The content that a derived field is the SHA-256 of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HashSource {
    /// The `content` beside it.
    Content,
    /// The file that the `path` beside it names.
    File,
}

impl Handling {
    /// Whether a difference here is never drift.
    pub fn is_silent(self) -> bool {
        matches!(
            self,
            Handling::Seed(_) | Handling::Ignore | Handling::Derived(_)
        )
    }
}

/// The effect of a rule on the addresses that it matches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleBehaviour {
    Handle(Handling),
    /// The value is never taken apart.
    Atomic,
    /// The list's items are matched by this key.
    Key(String),
    Secret,
    /// `secret` as a bundle sets it, which hides only what that bundle did not ship.
    BundleSecret,
}

const NAMED: [(&str, RuleBehaviour); 7] = [
    ("three-way", RuleBehaviour::Handle(Handling::ThreeWay)),
    (
        "preserve-local",
        RuleBehaviour::Handle(Handling::PreserveLocal),
    ),
    (
        "seed",
        RuleBehaviour::Handle(Handling::Seed(SeedKind::Resettable)),
    ),
    ("ignore", RuleBehaviour::Handle(Handling::Ignore)),
    ("take-target", RuleBehaviour::Handle(Handling::TakeTarget)),
    ("atomic", RuleBehaviour::Atomic),
    ("secret", RuleBehaviour::Secret),
];

impl RuleBehaviour {
    pub(super) fn is_secret(&self) -> bool {
        matches!(self, RuleBehaviour::Secret | RuleBehaviour::BundleSecret)
    }

    fn parse(text: &str) -> Result<RuleBehaviour, String> {
        if let Some(key) = text.strip_prefix("key:")
            && !key.trim().is_empty()
        {
            return Ok(RuleBehaviour::Key(key.trim().to_owned()));
        }
        if let Some((_, behaviour)) = NAMED.into_iter().find(|(name, _)| *name == text) {
            return Ok(behaviour);
        }
        let names = NAMED.map(|(name, _)| name);
        let advice = did_you_mean(text, names)
            .unwrap_or_else(|| format!("use {} or `key: NAME`", names.join(", ")));
        Err(format!("unknown behaviour `{text}` ({advice})"))
    }
}

impl fmt::Display for RuleBehaviour {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            RuleBehaviour::Key(key) => return write!(out, "key: {key}"),
            RuleBehaviour::Handle(Handling::ThreeWay) => "three-way",
            RuleBehaviour::Handle(Handling::PreserveLocal) => "preserve-local",
            RuleBehaviour::Handle(Handling::Seed(_)) => "seed",
            RuleBehaviour::Handle(Handling::Ignore) => "ignore",
            RuleBehaviour::Handle(Handling::TakeTarget) => "take-target",
            RuleBehaviour::Handle(Handling::Derived(_)) => "derived",
            RuleBehaviour::Atomic => "atomic",
            RuleBehaviour::Secret | RuleBehaviour::BundleSecret => "secret",
        })
    }
}

/// A pattern of addresses with one behaviour.
#[derive(Clone, Debug)]
pub struct PolicyRule {
    pub(super) text: String,
    pub(super) pattern: AddressPattern,
    pub(super) behaviour: RuleBehaviour,
}

impl PolicyRule {
    /// Makes a rule, or says what is wrong with its pattern.
    pub fn new(pattern: &str, behaviour: RuleBehaviour) -> Result<PolicyRule, String> {
        let mut parsed = AddressPattern::parse(pattern)
            .map_err(|why| format!("`{pattern}` is not an address pattern: {why}"))?;
        // An item's index changes with its list, and its secret must stay one.
        parsed.has_loose_indexes = behaviour.is_secret();
        Ok(PolicyRule {
            text: pattern.to_owned(),
            pattern: parsed,
            behaviour,
        })
    }

    pub(super) fn handling(&self) -> Option<Handling> {
        match self.behaviour {
            RuleBehaviour::Handle(handling) => Some(handling),
            _ => None,
        }
    }

    pub(super) fn describe(&self, origin: &str) -> String {
        format!("{} for {} ({origin})", self.behaviour, self.text)
    }
}

/// Rules as they are written in a file: a map from pattern to behaviours, in order.
#[derive(Clone, Debug, Default)]
pub struct PolicyRules(pub Arc<[PolicyRule]>);

/// A behaviour's name, `{key: NAME}`, or a list of those.
#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a behaviour such as `seed`, `{key: NAME}`, or a list of them"
)]
#[schemars(rename = "Written")]
enum WrittenBehaviour {
    Named(
        #[schemars(regex(
            pattern = "^(three-way|preserve-local|seed|ignore|take-target|atomic|secret|key:.+)$"
        ))]
        String,
    ),
    Key {
        key: String,
    },
    Several(Vec<WrittenBehaviour>),
}

impl WrittenBehaviour {
    fn add_rules(self, pattern: &str, rules: &mut Vec<PolicyRule>) -> Result<(), String> {
        let behaviour = match self {
            WrittenBehaviour::Named(name) => {
                RuleBehaviour::parse(&name).map_err(|why| format!("rule `{pattern}`: {why}"))?
            }
            WrittenBehaviour::Key { key } => RuleBehaviour::Key(key),
            WrittenBehaviour::Several(all) => {
                return all
                    .into_iter()
                    .try_for_each(|one| one.add_rules(pattern, rules));
            }
        };
        rules.push(PolicyRule::new(pattern, behaviour)?);
        Ok(())
    }
}

impl<'de> Deserialize<'de> for PolicyRules {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<PolicyRules, D::Error> {
        struct RulesVisitor;
        impl<'de> Visitor<'de> for RulesVisitor {
            type Value = PolicyRules;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a map from address patterns to behaviours")
            }

            fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<PolicyRules, M::Error> {
                let mut rules = Vec::new();
                while let Some(pattern) = map.next_key::<String>()? {
                    let written = map
                        .next_value::<WrittenBehaviour>()
                        .map_err(|why| format!("rule `{pattern}`: {why}"));
                    written
                        .and_then(|written| written.add_rules(&pattern, &mut rules))
                        .map_err(M::Error::custom)?;
                }
                Ok(PolicyRules(rules.into()))
            }
        }
        input.deserialize_map(RulesVisitor)
    }
}

impl JsonSchema for PolicyRules {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Rules".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        std::collections::BTreeMap::<String, WrittenBehaviour>::json_schema(generator)
    }
}

impl PolicyRules {
    pub(super) fn filtered(&self, keep: impl Fn(&PolicyRule) -> bool) -> PolicyRules {
        PolicyRules(self.0.iter().filter(|rule| keep(rule)).cloned().collect())
    }

    /// Just the `secret` rules.
    pub fn only_secrets(&self) -> PolicyRules {
        self.filtered(|rule| rule.behaviour.is_secret())
    }

    /// Takes these rules to be a bundle's, and refuses what only the operator may ask for.
    pub fn of_bundle(&self) -> Result<PolicyRules> {
        let mut rules = self.0.to_vec();
        for rule in &mut rules {
            if rule.handling() == Some(Handling::TakeTarget) {
                let message = format!("rule `{}`: a bundle may not set `take-target`", rule.text);
                return Err(Error::invalid(message).with_hint(
                    "remove the rule; an operator who wants it can put it in config.yaml",
                ));
            }
            if rule.behaviour.is_secret() {
                rule.behaviour = RuleBehaviour::BundleSecret;
            }
        }
        Ok(PolicyRules(rules.into()))
    }
}
