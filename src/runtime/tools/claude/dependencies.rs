//! Claude Code turns off a plugin that lacks a dependency, and then each plugin that needs that one.

use std::collections::HashSet;

use super::{ClaudeCode, ClaudePlugin, IN_SKILLS};
use crate::bundle::{PluginDependency, PluginManifest};
use crate::error::Result;
use crate::tree::npm_range_contains;
use crate::wording::listed;

/// The dependencies of the plugin `id`. To a marketplace's plugin, a bare name means a plugin of the same marketplace.
pub(super) fn dependencies_of(id: &str, manifest: &PluginManifest) -> Vec<PluginDependency> {
    let mut dependencies = manifest.dependencies();
    if let Some((_, market)) = id.rsplit_once('@').filter(|(_, it)| *it != IN_SKILLS) {
        for dependency in &mut dependencies {
            dependency.marketplace.get_or_insert(market.to_owned());
        }
    }
    dependencies
}

/// Why `found` will not do for `dependency`, in words that follow "needs".
fn shortfall(dependency: &PluginDependency, found: Option<&ClaudePlugin>) -> Option<String> {
    let name = &dependency.name;
    match (found, &dependency.marketplace) {
        (None, Some(market)) => Some(format!(
            "Claude Code's own copy of a plugin: claude plugin install {name}@{market}"
        )),
        (None, None) => Some(format!("the plugin `{name}`")),
        (Some(other), _) if other.is_on == Some(false) => Some(format!(
            "`{name}`, which is turned off: claude plugin enable {}",
            other.id()
        )),
        (Some(other), _) => {
            let (range, version) = dependency.range.as_ref().zip(other.version.as_ref())?;
            (!npm_range_contains(range, version))
                .then(|| format!("`{name}` {range}, and that is at {version}"))
        }
    }
}

impl ClaudeCode<'_> {
    /// What the plugin `id` lacks, itself or through those that it depends on.
    pub(super) fn unmet_dependency(
        &self,
        id: &str,
        manifest: &PluginManifest,
    ) -> Result<Option<String>> {
        let mut seen = HashSet::from([id.to_owned()]);
        let mut pending = vec![("it needs".to_owned(), dependencies_of(id, manifest))];
        while let Some((chain, dependencies)) = pending.pop() {
            for dependency in &dependencies {
                let namesakes = self.plugins_called(Some(&dependency.name))?;
                let found = namesakes
                    .iter()
                    .rfind(|it| it.serves_as(dependency) && it.is_on.is_some());
                if let Some(lack) = shortfall(dependency, found) {
                    return Ok(Some(format!("{chain} {lack}")));
                }
                if let Some(other) = found.filter(|it| seen.insert(it.id())) {
                    let chain = format!("{chain} `{}`, which needs", other.name);
                    pending.push((chain, dependencies_of(&other.id(), &other.manifest)));
                }
            }
        }
        Ok(None)
    }

    /// A warning if other plugins need the one called `name`, which is about to go.
    pub fn leaving_warning(&self, name: &str) -> Option<String> {
        let all = self.plugins().ok()?;
        let needs_it = |other: &&ClaudePlugin| {
            other.is_on == Some(true)
                && other
                    .manifest
                    .dependencies()
                    .iter()
                    .any(|it| it.name == name)
        };
        let dependents = Vec::from_iter(all.iter().filter(needs_it).map(|it| &it.name));
        (!dependents.is_empty())
            .then(|| format!("without it, Claude Code turns off {}", listed(&dependents)))
    }
}
