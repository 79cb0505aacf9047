//! Amplifier's bundles.

use super::traits::{KindTraits, ModulePlaces, NameSource};

pub static TRAITS: KindTraits = KindTraits {
    name: "amplifier",
    manifests: &["bundle.md", "bundle.yaml"],
    may_be_one_file: true,
    naming: NameSource::Scalar("bundle.name"),
    version: Some("bundle.version"),
    description: Some("bundle.description"),
    // Where its loader looks. A `source` anywhere else is not fetched.
    modules: ModulePlaces {
        lists: &["providers", "tools", "hooks"],
        slots: &["session.orchestrator", "session.context"],
        inline_agents: Some("agents"),
        includes: Some("includes"),
        namespace: Some("bundle.name"),
        agent_folder: Some("agents"),
        usual_branch: Some("main"),
    },
    ..KindTraits::PLAIN
};
