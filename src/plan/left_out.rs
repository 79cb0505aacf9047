//! Tells what a plan's target came without.

use super::comparison::Comparison;
use super::model::UpgradePlan;
use crate::tree::Listing;
use crate::wording::listed;

/// Unfetched files are always named, and ignored ones only when the agent changes.
pub(super) fn warnings(plan: &UpgradePlan) -> Vec<String> {
    let Comparison {
        target, options, ..
    } = &plan.comparison;
    let mut warnings = Vec::new();
    if !options.unfetched.is_empty() {
        warnings.push(format!(
            "these submodules or Git LFS files did not come with it, so live keeps what it has of them, \
             unchecked: {}. An `ignore` rule leaves out one that the agent does not need",
            listed(&options.unfetched)
        ));
    }
    let is_leaving = |path: &String| plan.merge.recorded.contains_key(path.as_str());
    if !plan.merge.writes.is_empty() || options.disowned.iter().any(is_leaving) {
        let names = options.disowned.iter();
        let mut names = Vec::from_iter(names.map(|path| outermost_absent(&target.listing, path)));
        names.dedup();
        if !names.is_empty() {
            let names = listed(&names);
            warnings.push(format!("left out, since its checkout ignores it: {names}"));
        }
    }
    warnings
}

/// The outermost folder around `path` in which the listing has no file, or else `path`.
fn outermost_absent<'p>(listing: &Listing, path: &'p str) -> &'p str {
    let mut slashes = path.match_indices('/').map(|(at, _)| at);
    let absent = slashes.find(|at| !listing.has(&path[..*at]));
    absent.map_or(path, |at| &path[..=at])
}
