//! Keeps a plugin within the versions that Claude Code's other plugins need of it.

use std::sync::Arc;

use super::session::Session;
use crate::process::locked;
use crate::runtime::tools::ClaudeCode;
use crate::source::{GitRef, Source};
use crate::tree::{npm_range_contains, parse_version};
use crate::wording::listed;

/// The versions that one plugin needs of another.
pub struct NeededRange {
    dependent: String,
    name: String,
    range: String,
}

/// What to do about a release that is outside a needed range.
pub(super) struct RangeHold {
    /// The release to take instead, or `None` to stay at the present one.
    pub tagged: Option<Source>,
    pub reason: String,
}

/// The ranges as they were when this run first asked, or last [forgot](forget) them.
fn needed(session: &Session<'_>) -> Arc<[NeededRange]> {
    let read = || {
        // Settings that cannot be read are reported for the agents that run in Claude Code.
        let plugins = ClaudeCode::new(session.store).and_then(|it| it.plugins());
        let mut ranges = Vec::new();
        for plugin in plugins
            .iter()
            .flatten()
            .filter(|it| it.is_on != Some(false))
        {
            for dependency in plugin.manifest.dependencies() {
                ranges.extend(dependency.range.map(|range| NeededRange {
                    dependent: plugin.name.clone(),
                    name: dependency.name,
                    range,
                }));
            }
        }
        ranges.into()
    };
    locked(&session.needed_ranges)
        .get_or_insert_with(read)
        .clone()
}

/// For when this run has installed or upgraded a plugin that may need others.
pub fn forget(session: &Session<'_>) {
    *locked(&session.needed_ranges) = None;
}

/// Whether another plugin needs certain versions of this one.
pub fn is_constrained(session: &Session<'_>, name: &str) -> bool {
    needed(session).iter().any(|it| it.name == name)
}

/// `None` if `newest` will do, or if nothing else would. `present` is the version that is installed.
pub(super) fn hold(
    session: &Session<'_>,
    name: &str,
    source: &Source,
    newest: &str,
    present: Option<&str>,
) -> Option<RangeHold> {
    let all = needed(session);
    let ranges = Vec::from_iter(all.iter().filter(|it| it.name == name));
    let fits = |version: &&str| {
        ranges
            .iter()
            .all(|it| npm_range_contains(&it.range, version))
    };
    if fits(&newest) {
        return None;
    }
    let (tags, prefix) = (session.sources.tags(source), format!("{name}--v"));
    let tagged = tags.iter().filter_map(|tag| tag.strip_prefix(&prefix));
    // Of equal versions the last is taken, which is the present one.
    let best = tagged
        .chain(present)
        .filter(fits)
        .max_by_key(|it| parse_version(it))?;
    let tag = GitRef::Name(format!("{prefix}{best}"));
    let needs = Vec::from_iter(
        ranges
            .iter()
            .map(|it| format!("`{}` needs {}", it.dependent, it.range)),
    );
    Some(RangeHold {
        tagged: (Some(best) != present).then(|| source.clone().with_ref(tag)),
        reason: format!("version {newest} is not taken, because {}", listed(&needs)),
    })
}
