//! The kinds of bundle, as one table. A kind's file holds all that is special about it.

mod amplifier;
mod aware;
mod data_machine;
pub mod one_file;
pub mod plugin;
pub mod skill;
pub mod traits;

pub use skill::SKILL_MANIFEST;

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::traits::KindTraits;
use crate::merge::MergePolicy;
use crate::merge::policy::{PolicyRule, PolicyRules, RuleBehaviour};

/// A kind of bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BundleKind {
    DataMachine,
    Amplifier,
    Aware,
    Plugin,
    Skill,
    Plain,
    Subagent,
    Command,
    Rule,
    File,
}

impl BundleKind {
    /// Every kind, in the order that they are recognised.
    pub const ALL: [BundleKind; 10] = [
        BundleKind::DataMachine,
        BundleKind::Amplifier,
        BundleKind::Aware,
        BundleKind::Plugin,
        BundleKind::Skill,
        BundleKind::Plain,
        BundleKind::Subagent,
        BundleKind::Command,
        BundleKind::Rule,
        BundleKind::File,
    ];

    /// Whether tools have a folder for it.
    pub fn is_for_tools(self) -> bool {
        use BundleKind::{Command, Plugin, Rule, Skill, Subagent};
        matches!(self, Skill | Plugin | Subagent | Command | Rule)
    }

    /// Whether an agent of this kind is one file among others, and has no directory of its own.
    pub fn is_one_file(self) -> bool {
        use BundleKind::{Command, File, Rule, Subagent};
        matches!(self, Subagent | Command | Rule | File)
    }

    /// The kind's entry in the table.
    pub fn traits(self) -> &'static KindTraits {
        match self {
            BundleKind::DataMachine => &data_machine::TRAITS,
            BundleKind::Amplifier => &amplifier::TRAITS,
            BundleKind::Aware => &aware::TRAITS,
            BundleKind::Plugin => &plugin::TRAITS,
            BundleKind::Skill => &skill::TRAITS,
            BundleKind::Plain => &KindTraits::PLAIN,
            BundleKind::Subagent => &one_file::SUBAGENT,
            BundleKind::Command => &one_file::COMMAND,
            BundleKind::Rule => &one_file::RULE,
            BundleKind::File => &one_file::FILE,
        }
    }

    /// The kind's default rules.
    pub fn policy(self) -> MergePolicy {
        const COUNT: usize = BundleKind::ALL.len();
        static COMPILED: [OnceLock<PolicyRules>; COUNT] = [const { OnceLock::new() }; COUNT];
        let traits = self.traits();
        let rules = COMPILED[self as usize].get_or_init(|| compile_rules(traits));
        let policy = MergePolicy::default().then(format!("{} default", traits.name), rules);
        if traits.writes_empty_map_as_list {
            return policy.with_empty_list_as_map();
        }
        policy
    }
}

/// Every path that a manifest can have.
pub fn manifest_names() -> impl Iterator<Item = &'static str> {
    let lists = BundleKind::ALL
        .into_iter()
        .map(|kind| kind.traits().manifests);
    lists.flatten().copied()
}

fn compile_rules(traits: &KindTraits) -> PolicyRules {
    let rules = traits.rules.iter().map(|(pattern, handling)| {
        PolicyRule::new(pattern, RuleBehaviour::Handle(*handling))
            .expect("the patterns in the table of kinds are valid")
    });
    PolicyRules(rules.collect())
}
