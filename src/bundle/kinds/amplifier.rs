//! Amplifier's bundles.

use super::skill::has_unquoted_colon;
use super::traits::{KindTraits, ModulePlaces, NameSource};
use crate::bundle::aliases::YamlAliases;
use crate::bundle::finding::{Finding, ParsedFile};
use crate::document::Node;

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
    check: refusals,
    refusals,
    ..KindTraits::PLAIN
};

/// What `Bundle.from_dict` raises an error for.
fn refusals(file: &ParsedFile<'_>) -> Vec<Finding> {
    if !file.is_manifest {
        return Vec::new();
    }
    let data = file.document.data();
    let aliases = YamlAliases::of(data);
    // It takes an empty value of any type for none.
    let is_filled = |node: &&Node<'_>| match node.text() {
        Some(text) => !text.is_empty() && text != "false" && !node.is_null(),
        None => !node.entries().is_empty(),
    };
    let field = |key| aliases.at(data, key).filter(is_filled);
    let mut findings = Vec::new();
    for key in TRAITS.modules.lists {
        if let Some(list) = field(key)
            && !(list.is_list() && aliases.items(list).all(Node::is_map))
        {
            findings.push(file.error(list, format!("`{key}` must be a list of maps")));
        }
    }
    if let Some(context) = field("context").filter(|context| !context.is_map()) {
        findings.push(file.error(context, "`context` must be a map"));
    }
    for entry in data.entries().iter().filter(|it| has_unquoted_colon(it)) {
        let message = format!("`{}` holds a colon, and must be quoted", entry.key());
        findings.push(file.error(&entry.node, message));
    }
    findings
}
