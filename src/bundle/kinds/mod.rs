//! The kinds of bundle, as one table. A kind's file holds all that is special about it.

mod amplifier;
mod aware;
mod data_machine;
pub mod plugin;
mod skill;
pub mod traits;

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::traits::Traits;
use crate::merge::Policy;
use crate::merge::policy::{Behaviour, Rule, Rules};

/// A kind of bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    DataMachine,
    Amplifier,
    Aware,
    Plugin,
    Skill,
    Plain,
}

impl Kind {
    /// Every kind, in the order that they are recognised.
    pub const ALL: [Kind; 6] = [
        Kind::DataMachine,
        Kind::Amplifier,
        Kind::Aware,
        Kind::Plugin,
        Kind::Skill,
        Kind::Plain,
    ];

    /// The kind's entry in the table.
    pub fn traits(self) -> &'static Traits {
        match self {
            Kind::DataMachine => &data_machine::TRAITS,
            Kind::Amplifier => &amplifier::TRAITS,
            Kind::Aware => &aware::TRAITS,
            Kind::Plugin => &plugin::TRAITS,
            Kind::Skill => &skill::TRAITS,
            Kind::Plain => &Traits::PLAIN,
        }
    }

    /// The kind's default rules.
    pub fn policy(self) -> Policy {
        const COUNT: usize = Kind::ALL.len();
        static COMPILED: [OnceLock<Rules>; COUNT] = [const { OnceLock::new() }; COUNT];
        let traits = self.traits();
        let rules = COMPILED[self as usize].get_or_init(|| compile_rules(traits));
        let policy = Policy::default().then(format!("{} default", traits.name), rules);
        if traits.writes_empty_map_as_list {
            return policy.with_empty_list_as_map();
        }
        policy
    }
}

/// Every path that a manifest can have.
pub fn manifest_names() -> impl Iterator<Item = &'static str> {
    let lists = Kind::ALL.into_iter().map(|kind| kind.traits().manifests);
    lists.flatten().copied()
}

fn compile_rules(traits: &Traits) -> Rules {
    let rules = traits.rules.iter().map(|(pattern, handling)| {
        Rule::new(pattern, Behaviour::Handle(*handling))
            .expect("the patterns in the table of kinds are valid")
    });
    Rules(rules.collect())
}
