//! What an agent needs of its own collection, and its tools lack: the skills that a skill calls or links to,
//! and the plugins that a plugin depends on.

use std::collections::BTreeSet;
use std::path::Path;

use super::model::UpgradePlan;
use crate::bundle::{BundleKind, PluginDependency, PluginManifest, SKILL_MANIFEST, plugin};
use crate::catalog::{BundleRequest, Session, Target};
use crate::document::{DecodedText, split_front_matter};
use crate::runtime::tools::{CLAUDE, ClaudeCode};
use crate::source::Source;
use crate::store::Record;
use crate::tree::{Side, Slug};

/// A skill or plugin that an agent needs, and where its collection has it.
#[derive(Clone, Debug)]
pub struct SkillNeed {
    pub name: Slug,
    pub request: BundleRequest,
}

/// The needs that are unmet once `plan` is carried out.
pub fn unmet(session: &Session<'_>, plan: &UpgradePlan) -> Vec<SkillNeed> {
    let comparison = &plan.comparison;
    if comparison.target.identity.kind != BundleKind::Skill {
        return unmet_dependencies(session, plan).unwrap_or_default();
    }
    // A manifest that cannot be read is reported by the merge.
    let result = comparison.result(&session.store.ledger, &plan.merge, SKILL_MANIFEST);
    let Some(text) = result
        .as_ref()
        .ok()
        .and_then(|bytes| DecodedText::decode(bytes.as_ref()?))
    else {
        return Vec::new();
    };
    let names = called_skills(split_front_matter(&text.body).1).into_iter();
    let names = names.filter_map(|name| Slug::new(name).ok());
    let lacking = names.filter(|name| {
        *name != comparison.target.identity.bundle_slug && !is_loaded(session, &plan.after, name)
    });
    let needs = lacking.filter_map(|name| {
        let request = in_collection(session, &comparison.target, &name)?;
        Some(SkillNeed { name, request })
    });
    needs.collect()
}

/// Only Claude Code knows of dependencies. What cannot be read here is reported when the agent is observed.
fn unmet_dependencies(session: &Session<'_>, plan: &UpgradePlan) -> Option<Vec<SkillNeed>> {
    let (comparison, store) = (&plan.comparison, session.store);
    let runs_in_claude = plan
        .after
        .placement
        .runtimes
        .iter()
        .any(|it| it.as_str() == CLAUDE.name);
    if comparison.target.identity.kind != BundleKind::Plugin || !runs_in_claude {
        return None;
    }
    let bytes = comparison
        .result(&store.ledger, &plan.merge, plugin::MANIFEST)
        .ok()??;
    let mut needed = dependencies(session, &bytes);
    needed.retain(|it| it.marketplace.is_none());
    if needed.is_empty() {
        return None;
    }
    let present = ClaudeCode::new(store).ok()?.plugins().ok()?;
    needed.retain(|need| {
        !present
            .iter()
            .any(|it| it.serves_as(need) && it.is_on.is_some())
    });
    let needs = needed.iter().filter_map(|dependency| {
        let name = Slug::new(&dependency.name).ok()?;
        let request = in_collection(session, &comparison.target, &name)?;
        Some(SkillNeed { name, request })
    });
    Some(needs.collect())
}

fn dependencies(session: &Session<'_>, manifest: &[u8]) -> Vec<PluginDependency> {
    let manifest = PluginManifest::parse(plugin::MANIFEST, manifest, &session.store.config.limits);
    manifest.map(|it| it.dependencies()).unwrap_or_default()
}

/// Whether the release depends on another plugin that is not there, for which Claude Code would turn this one off.
pub(super) fn gains_dependency(session: &Session<'_>, plan: &UpgradePlan) -> bool {
    if !plan.merge.writes.contains_key(plugin::MANIFEST) {
        return false;
    }
    let old = plan
        .comparison
        .text(&session.store.ledger, Side::Installed, plugin::MANIFEST);
    let old = dependencies(session, old.unwrap_or_default().as_bytes());
    let is_new = |need: &SkillNeed| old.iter().all(|it| it.name != need.name.as_str());
    unmet_dependencies(session, plan).is_some_and(|needs| needs.iter().any(is_new))
}

/// Whether the release trades most of the skill's text for a call to a skill that is not there.
pub(super) fn hollows_out(session: &Session<'_>, plan: &UpgradePlan) -> bool {
    let comparison = &plan.comparison;
    if comparison.target.identity.kind != BundleKind::Skill
        || !plan.merge.writes.contains_key(SKILL_MANIFEST)
    {
        return false;
    }
    let texts = [Side::Installed, Side::Target]
        .map(|side| comparison.text(&session.store.ledger, side, SKILL_MANIFEST));
    let [Some(old), Some(new)] = &texts else {
        return false;
    };
    let [old, new] = [old, new].map(|text| split_front_matter(text).1);
    let is_new = |need: &SkillNeed| !called_skills(old).contains(need.name.as_str());
    2 * new.split_whitespace().count() < old.split_whitespace().count()
        && unmet(session, plan).iter().any(is_new)
}

/// The names in `/name`, `plugin:name`, `../name/` and "the `name` skill". Most are no skill's.
fn called_skills(text: &str) -> BTreeSet<&str> {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_');
    let mut names = BTreeSet::new();
    let mut rest = text;
    while let Some(start) = rest.find(is_in_name) {
        let before = &text[..text.len() - rest.len() + start];
        let name = rest[start..]
            .split(|letter| !is_in_name(letter))
            .next()
            .unwrap_or_default();
        rest = &rest[start + name.len()..];
        let is_command = before
            .strip_suffix('/')
            .is_some_and(|it| it.is_empty() || it.ends_with([' ', '\n', '`', '(', '*']));
        let is_qualified = before
            .strip_suffix(':')
            .is_some_and(|it| it.ends_with(is_in_name));
        let is_linked =
            (before.ends_with("../") || before.ends_with("skills/")) && rest.starts_with('/');
        // A plain word before "skill" is an adjective.
        let is_marked = rest.starts_with(['`', '*', '"']) || name.contains('-');
        let is_called = is_marked
            && rest
                .trim_start_matches(['`', '*', '"'])
                .starts_with(" skill");
        // In `/plugin:name` the first word is the plugin's.
        let goes_on = rest.starts_with('/')
            || rest
                .strip_prefix(':')
                .is_some_and(|it| it.starts_with(is_in_name));
        if is_command && !goes_on || is_qualified || is_linked || is_called {
            names.insert(name);
        }
    }
    names
}

/// Whether the skill is an agent in all of this one's runtimes, or stands beside it wherever it is placed.
fn is_loaded(session: &Session<'_>, agent: &Record, name: &Slug) -> bool {
    let store = session.store;
    let live = agent.live(&store.homes);
    let links = agent.placement.links.iter();
    let mut places =
        Vec::from_iter(links.map(|link| store.homes.project().unwrap_or(Path::new("")).join(link)));
    if places.is_empty() || agent.placement.directory.is_some() {
        places.push(live);
    }
    let runs_beside = |other: &Record| {
        agent
            .placement
            .runtimes
            .iter()
            .all(|it| other.placement.runtimes.contains(it))
    };
    places.iter().all(|place| {
        place
            .with_file_name(name.as_str())
            .join(SKILL_MANIFEST)
            .is_file()
    }) || matches!(store.records.get(name), Ok(Some(other)) if runs_beside(&other))
        || session.agents_as_first_seen().is_ok_and(|agents| {
            // A skill that its author has renamed is here under its former name.
            let mut renamed = agents
                .iter()
                .filter(|it| it.identity().bundle_slug == *name);
            renamed.any(|it| it.is_renamed() && runs_beside(it))
        })
}

/// The bundle of this name and the target's kind in the index, repository or archive that the target came from, or in a folder beside it.
fn in_collection(session: &Session<'_>, target: &Target, name: &Slug) -> Option<BundleRequest> {
    let (origin, source) = (&target.provenance.origin, &target.provenance.source);
    let is_plugin = target.identity.kind == BundleKind::Plugin;
    if origin.entry.is_none() && source.inside.is_empty() {
        let sibling = source.local_path()?.with_file_name(name.as_str());
        return sibling
            .join(if is_plugin {
                plugin::MANIFEST
            } else {
                SKILL_MANIFEST
            })
            .is_file()
            .then(|| BundleRequest::at(sibling.display().to_string()));
    }
    let top = match origin.entry {
        Some(_) => origin.address.to_string(),
        None => BundleRequest::address_of(
            &Source::parse(&origin.address)
                .ok()?
                .with_inside(String::new()),
        ),
    };
    // A collection that cannot be read now says nothing of needs.
    let index = session.index(&top).ok()?;
    let entry = match is_plugin {
        true => index
            .entries()
            .find(|it| it.slug == *name && it.kind == Some(BundleKind::Plugin)),
        false => index.find_skill(name).filter(|it| !it.is_byproduct()),
    };
    BundleRequest::of_entry(entry?, None).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_and_links_are_found_and_other_words_are_not() {
        let text = "Run `/grill`, then tools:tdd and /kit:lint. See [it](../plans/SKILL.md) and the `review` skill.\n\
                    A good skill reads /usr/bin, a/b and https://example.com: all of them.\n";
        assert_eq!(
            Vec::from_iter(called_skills(text)),
            ["grill", "lint", "plans", "review", "tdd"]
        );
    }
}
