//! Rules that say how the addresses they match are merged. Later rules win.

use std::fmt;
use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use schemars::JsonSchema;
use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::address::{Address, Pieces, Step, Word};
use crate::error::{Error, Result, did_you_mean};

/// Whose value a field is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    ThreeWay,
    PreserveLocal,
    /// Written when first shipped, then the runtime's. `resets` says whether `--reconcile-runtime` may reset it.
    Seed {
        resets: bool,
    },
    Ignore,
    TakeTarget,
    Derived(Derivation),
}

/// What a derived field is the SHA-256 of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Derivation {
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
            Handling::Seed { .. } | Handling::Ignore | Handling::Derived(_)
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Behaviour {
    Handle(Handling),
    Atomic,
    Key(String),
    Secret,
}

const NAMED: [(&str, Behaviour); 7] = [
    ("three-way", Behaviour::Handle(Handling::ThreeWay)),
    ("preserve-local", Behaviour::Handle(Handling::PreserveLocal)),
    ("seed", Behaviour::Handle(Handling::Seed { resets: true })),
    ("ignore", Behaviour::Handle(Handling::Ignore)),
    ("take-target", Behaviour::Handle(Handling::TakeTarget)),
    ("atomic", Behaviour::Atomic),
    ("secret", Behaviour::Secret),
];

impl Behaviour {
    fn parse(text: &str) -> Result<Behaviour, String> {
        if let Some(key) = text
            .strip_prefix("key:")
            .map(str::trim)
            .filter(|key| !key.is_empty())
        {
            return Ok(Behaviour::Key(key.to_owned()));
        }
        NAMED
            .into_iter()
            .find(|(name, _)| *name == text)
            .map(|(_, behaviour)| behaviour)
            .ok_or_else(|| {
                let names = NAMED.map(|(name, _)| name);
                let advice = did_you_mean(text, names)
                    .unwrap_or_else(|| format!("use {} or `key: NAME`", names.join(", ")));
                format!("unknown behaviour `{text}` ({advice})")
            })
    }
}

impl fmt::Display for Behaviour {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Behaviour::Key(key) => write!(out, "key: {key}"),
            Behaviour::Handle(Handling::Seed { .. }) => out.write_str("seed"),
            other => out.write_str(
                NAMED
                    .iter()
                    .find(|(_, named)| named == other)
                    .map_or("derived", |(name, _)| name),
            ),
        }
    }
}

#[derive(Clone, Debug)]
enum Name {
    Exact(String),
    Glob(GlobMatcher),
    /// `**` among steps: any number of them.
    AnyDepth,
}

impl Name {
    fn parse(word: Word, is_file: bool) -> Result<Name, String> {
        match word.text.as_str() {
            text if word.is_quoted || !text.contains(['*', '?', '[', '{']) => {
                Ok(Name::Exact(word.text))
            }
            "**" if !is_file => Ok(Name::AnyDepth),
            text => match GlobBuilder::new(text).literal_separator(is_file).build() {
                Ok(glob) => Ok(Name::Glob(glob.compile_matcher())),
                Err(error) => Err(error.kind().to_string()),
            },
        }
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Name::Exact(exact) => exact == name,
            Name::Glob(glob) => glob.is_match(name),
            Name::AnyDepth => true,
        }
    }
}

/// A pattern of addresses.
#[derive(Clone, Debug)]
struct Pattern {
    file: Name,
    section: Option<Name>,
    steps: Vec<Name>,
}

/// How a pattern lies to an address.
#[derive(Default)]
struct Reach {
    /// It matches the address, or one that holds it.
    covers: bool,
    /// It could match something inside the address.
    below: bool,
}

impl Pattern {
    fn parse(text: &str) -> Result<Pattern, String> {
        // Compiling a longer glob could overrun the matcher's own size limit.
        let Pieces {
            mut file,
            section,
            steps,
            ..
        } = Pieces::parse(text)
            .filter(|_| text.len() <= 1024)
            .ok_or("write FILE, FILE:key.key or FILE#heading")?;
        file.text.truncate(file.text.trim_end_matches('/').len());
        if file
            .text
            .split('/')
            .any(|step| matches!(step, "" | "." | ".."))
        {
            return Err(
                "give the path inside the bundle, with no `.` or `..` and no `/` in front"
                    .to_owned(),
            );
        }
        Ok(Pattern {
            file: Name::parse(file, true)?,
            section: section
                .map(|text| {
                    Name::parse(
                        Word {
                            text,
                            is_quoted: false,
                        },
                        false,
                    )
                })
                .transpose()?,
            steps: steps
                .into_iter()
                .map(|step| Name::parse(step, false))
                .collect::<Result<_, _>>()?,
        })
    }

    fn is_whole_file(&self) -> bool {
        self.section.is_none() && self.steps.is_empty()
    }

    fn matches_file(&self, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        self.file.matches(path)
            || (self.is_whole_file() && folders.any(|folder| self.file.matches(folder)))
    }

    fn reach(&self, address: &Address) -> Reach {
        match (&self.section, &address.section) {
            _ if self.is_whole_file() => Reach {
                covers: true,
                below: false,
            },
            (Some(name), Some(anchor)) => Reach {
                covers: name.matches(anchor),
                below: false,
            },
            (Some(_), None) => Reach {
                covers: false,
                below: address.steps.is_empty(),
            },
            (None, Some(_)) => Reach::default(),
            (None, None) => self.reach_steps(&address.steps),
        }
    }

    /// Follows every way of matching at once, so that many `**` cost no more than one.
    fn reach_steps(&self, steps: &[Step]) -> Reach {
        let mut matched = vec![false; self.steps.len() + 1];
        matched[0] = true;
        let mut steps = steps.iter();
        loop {
            for (index, name) in self.steps.iter().enumerate() {
                matched[index + 1] |= matched[index] && matches!(name, Name::AnyDepth);
            }
            let covers = matched[self.steps.len()];
            let Some(step) = steps.next().filter(|_| !covers) else {
                return Reach {
                    covers,
                    below: !covers && matched.contains(&true),
                };
            };
            for (index, name) in self.steps.iter().enumerate().rev() {
                matched[index + 1] |= matched[index] && name.matches(&step.name);
                matched[index] &= matches!(name, Name::AnyDepth);
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Rule {
    text: String,
    pattern: Pattern,
    behaviour: Behaviour,
}

impl Rule {
    pub fn new(pattern: &str, behaviour: Behaviour) -> Result<Rule, String> {
        let parsed = Pattern::parse(pattern)
            .map_err(|why| format!("`{pattern}` is not an address pattern: {why}"))?;
        Ok(Rule {
            text: pattern.to_owned(),
            pattern: parsed,
            behaviour,
        })
    }

    fn describe(&self, origin: &str) -> String {
        format!("{} for {} ({origin})", self.behaviour, self.text)
    }
}

/// Rules as they are written in a file: a map from pattern to behaviours, in order.
#[derive(Clone, Debug, Default)]
pub struct Rules(pub Arc<[Rule]>);

/// A behaviour's name, `{key: NAME}`, or a list of those.
#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a behaviour such as `seed`, `{key: NAME}`, or a list of them"
)]
enum Written {
    Named(
        #[schemars(regex(
            pattern = "^(three-way|preserve-local|seed|ignore|take-target|atomic|secret|key:.+)$"
        ))]
        String,
    ),
    Key {
        key: String,
    },
    Several(Vec<Written>),
}

impl Written {
    fn add_rules(self, pattern: &str, rules: &mut Vec<Rule>) -> Result<(), String> {
        let behaviour = match self {
            Written::Named(name) => {
                Behaviour::parse(&name).map_err(|why| format!("rule `{pattern}`: {why}"))?
            }
            Written::Key { key } => Behaviour::Key(key),
            Written::Several(all) => {
                return all
                    .into_iter()
                    .try_for_each(|one| one.add_rules(pattern, rules));
            }
        };
        rules.push(Rule::new(pattern, behaviour)?);
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Rules {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Rules, D::Error> {
        struct InOrder;
        impl<'de> Visitor<'de> for InOrder {
            type Value = Rules;

            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str("a map from address patterns to behaviours")
            }

            fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Rules, M::Error> {
                let mut rules = Vec::new();
                while let Some(pattern) = map.next_key::<String>()? {
                    let written = map
                        .next_value::<Written>()
                        .map_err(|why| format!("rule `{pattern}`: {why}"));
                    written
                        .and_then(|written| written.add_rules(&pattern, &mut rules))
                        .map_err(M::Error::custom)?;
                }
                Ok(Rules(rules.into()))
            }
        }
        input.deserialize_map(InOrder)
    }
}

impl JsonSchema for Rules {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Rules".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        std::collections::BTreeMap::<String, Written>::json_schema(generator)
    }
}

impl Rules {
    pub fn only_secrets(&self) -> Rules {
        Rules(
            self.0
                .iter()
                .filter(|rule| rule.behaviour == Behaviour::Secret)
                .cloned()
                .collect(),
        )
    }

    /// Refuses what only the operator may ask for.
    pub fn check_from_bundle(&self) -> Result<()> {
        match self
            .0
            .iter()
            .find(|rule| rule.behaviour == Behaviour::Handle(Handling::TakeTarget))
        {
            Some(rule) => Err(Error::new(format!(
                "rule `{}`: a bundle may not set `take-target`",
                rule.text
            ))
            .with_hint("remove the rule; an operator who wants it can put it in config.yaml")),
            None => Ok(()),
        }
    }
}

/// All the rules for one agent, each set with where it came from.
#[derive(Clone, Debug, Default)]
pub struct Policy(Vec<(String, Rules)>);

impl Policy {
    /// Adds rules that win over those already here.
    pub fn then(mut self, origin: impl Into<String>, rules: &Rules) -> Policy {
        self.0.push((origin.into(), rules.clone()));
        self
    }

    pub fn for_file(&self, path: &str) -> FileRules<'_> {
        let all = self
            .0
            .iter()
            .flat_map(|(origin, rules)| rules.0.iter().map(move |rule| (origin.as_str(), rule)));
        FileRules(
            all.filter(|(_, rule)| rule.pattern.matches_file(path))
                .collect(),
        )
    }

    /// This policy without the rules that say whose a field is: an undo restores every field alike.
    pub fn without_ownership(&self) -> Policy {
        let is_kept = |rule: &&Rule| !matches!(rule.behaviour, Behaviour::Handle(handling) if !matches!(handling, Handling::Derived(_)));
        Policy(
            self.0
                .iter()
                .map(|(origin, rules)| {
                    (
                        origin.clone(),
                        Rules(rules.0.iter().filter(is_kept).cloned().collect()),
                    )
                })
                .collect(),
        )
    }

    /// Every rule in words, the weakest first.
    pub fn describe(&self) -> Vec<String> {
        self.0
            .iter()
            .flat_map(|(origin, rules)| rules.0.iter().map(|rule| rule.describe(origin)))
            .collect()
    }

    pub(super) fn derives_anything(&self) -> bool {
        let mut rules = self.0.iter().flat_map(|(_, rules)| rules.0.iter());
        rules.any(|rule| matches!(rule.behaviour, Behaviour::Handle(Handling::Derived(_))))
    }
}

/// The rules that concern one file.
pub struct FileRules<'p>(Vec<(&'p str, &'p Rule)>);

impl<'p> FileRules<'p> {
    fn last(
        &self,
        address: &Address,
        wanted: impl Fn(&Behaviour) -> bool,
    ) -> Option<(&'p str, &'p Rule)> {
        self.0
            .iter()
            .rfind(|(_, rule)| wanted(&rule.behaviour) && rule.pattern.reach(address).covers)
            .copied()
    }

    pub fn handling(&self, address: &Address) -> Handling {
        match self.last(address, |behaviour| {
            matches!(behaviour, Behaviour::Handle(_))
        }) {
            Some((
                _,
                Rule {
                    behaviour: Behaviour::Handle(handling),
                    ..
                },
            )) => *handling,
            _ => Handling::ThreeWay,
        }
    }

    /// Whether a rule that would win over this address's own gives something inside it such a handling.
    pub fn has_below(&self, address: &Address, wanted: impl Fn(Handling) -> bool) -> bool {
        let handlings = self
            .0
            .iter()
            .rev()
            .filter_map(|(_, rule)| match rule.behaviour {
                Behaviour::Handle(handling) => Some((handling, rule.pattern.reach(address))),
                _ => None,
            });
        handlings
            .take_while(|(_, reach)| !reach.covers)
            .any(|(handling, reach)| reach.below && wanted(handling))
    }

    /// The `atomic` or `key` rule for this address.
    pub fn matching(&self, address: &Address) -> Option<&'p Behaviour> {
        let rule = self.last(address, |behaviour| {
            matches!(behaviour, Behaviour::Atomic | Behaviour::Key(_))
        });
        rule.map(|(_, rule)| &rule.behaviour)
    }

    pub fn is_secret(&self, address: &Address) -> bool {
        self.last(address, |behaviour| *behaviour == Behaviour::Secret)
            .is_some()
    }

    /// Also masks what `other` masks.
    pub(super) fn add_secrets(&mut self, other: FileRules<'p>) {
        self.0.extend(
            other
                .0
                .into_iter()
                .filter(|(_, rule)| rule.behaviour == Behaviour::Secret),
        );
    }

    pub fn has_secrets(&self) -> bool {
        self.0
            .iter()
            .any(|(_, rule)| rule.behaviour == Behaviour::Secret)
    }

    /// The rule that decides this address, in words.
    pub fn explain(&self, address: &Address) -> Option<String> {
        let (origin, rule) = self.last(address, |behaviour| *behaviour != Behaviour::Secret)?;
        Some(rule.describe(origin))
    }
}
