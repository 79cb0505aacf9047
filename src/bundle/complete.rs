//! Checks the files that a release adds and drops, before it replaces the installed one.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::identity::Identity;
use crate::document::Node;
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::tree::{BundlePath, Listing};

/// Refuses a target that adds a path which is not safe on every system. A path that is installed
/// already passes, so that its agent can still be upgraded.
pub fn check_new_paths(installed: &Listing, target: &Listing) -> Result<()> {
    if installed == target {
        return Ok(());
    }
    for path in target.paths() {
        if let Err(invalid) = BundlePath::new(path)
            && installed.get(path).is_none()
        {
            let error = Error::from(invalid).leaving("nothing was changed");
            return Err(error.with_hint("ask the bundle's author to rename or remove it"));
        }
    }
    Ok(())
}

/// Refuses a target that lacks a file which installed had and its own manifest still lists.
pub fn check_complete(
    identity: &Identity,
    root: &Path,
    installed: &Listing,
    target: &Listing,
    limits: &Limits,
) -> Result<()> {
    let lists = identity.kind.traits().listed;
    let lost: Vec<&str> = lists
        .iter()
        .flat_map(|list| installed.under(list.folder))
        .map(|(path, _)| path.as_str())
        // A file that policy ignores is not listed, though it is there.
        .filter(|path| target.get(path).is_none() && !root.join(path).exists())
        .collect();
    if lost.is_empty() {
        return Ok(());
    }
    let Some(name) = identity.manifest_path() else {
        return Ok(());
    };
    identity.with_manifest(root, limits, |document| {
        let listed: HashMap<String, &Node<'_>> = lists
            .iter()
            .flat_map(|list| list.files(document.data()))
            .collect();
        let stems: HashSet<&str> = target.paths().map(stem).collect();
        for path in lost {
            let item = match listed.get(path) {
                // A file that has only changed its ending is not lost.
                None if !stems.contains(stem(path)) => listed.get(stem(path)),
                item => item,
            };
            if let Some(item) = item {
                let line = document.position(item.raw).line;
                return Err(Error::invalid(format!(
                    "it lacks {path}, which {name} still lists on line {line}"
                )));
            }
        }
        Ok(())
    })
}

fn stem(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(stem, _)| stem)
}
