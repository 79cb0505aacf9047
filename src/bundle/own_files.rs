//! Finds the names in a live directory that its bundle does not have.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::stamps::{ScanClock, StampedFolder};
use crate::platform::{EntryType, FileStamp, OpenFolder};
use crate::tree::{BundlePath, Digest, Listing, is_junk_name};

/// The files and links of a directory that one release lacks, with what tells whether that still holds.
#[derive(Default, Serialize, Deserialize)]
pub struct UnshippedNames {
    /// In order.
    pub paths: Vec<BundlePath>,
    /// The id of the release's listing. `None` if a folder was so new that it could change under the same stamp.
    release: Option<Digest>,
    folders: Vec<StampedFolder>,
}

impl UnshippedNames {
    /// Lists every folder below `root` that can be read. No link is followed.
    pub fn list(root: &Path, shipped: &Listing, id: Digest, clock: ScanClock) -> UnshippedNames {
        let mut names = UnshippedNames::default();
        let mut pending = vec![String::new()];
        while let Some(parent) = pending.pop() {
            let folder = root.join(&parent);
            crate::probe::count("list", &[&folder]);
            let Ok(stamp) = FileStamp::of(&folder) else {
                continue;
            };
            let listed = OpenFolder::open(&folder).and_then(|open| {
                open.list(|name, nature| {
                    let Some(name) = str::from_utf8(name).ok().filter(|it| !is_litter(it)) else {
                        return;
                    };
                    let Ok(path) = BundlePath::existing([&parent, name].concat()) else {
                        return;
                    };
                    match nature {
                        EntryType::Folder => pending.push(format!("{path}/")),
                        EntryType::Special => {}
                        _ if shipped.get(&path).is_some() => {}
                        _ => names.paths.push(path),
                    }
                })
            });
            if let Err(cause) = listed {
                tracing::debug!(?folder, %cause, "not searched for own files");
            }
            names.folders.push((parent, stamp));
        }
        names.paths.sort();
        let mut stamps = names.folders.iter().map(|(_, stamp)| stamp);
        names.release = stamps.all(|stamp| clock.has_passed(stamp)).then_some(id);
        names
    }

    /// Whether listing again would give the same. A folder's change time moves whenever a name in it comes or goes.
    pub fn is_current(&self, root: &Path, release: Digest) -> bool {
        let is_unchanged = |(path, stamp): &StampedFolder| {
            FileStamp::of(&root.join(path)).is_ok_and(|now| now == *stamp)
        };
        self.release == Some(release)
            && !self.folders.is_empty()
            && self.folders.iter().all(is_unchanged)
    }
}

/// Whether a program keeps this name for itself: a cache, a tool's marks and packages, or an editor's backup.
fn is_litter(name: &str) -> bool {
    is_junk_name(name)
        || matches!(
            name,
            ".in_use" | ".orphaned_at" | "node_modules" | ".gemini-extension-install.json"
        )
        || name.starts_with(".#")
        || ["~", ".swp", ".swo"].iter().any(|end| name.ends_with(end))
}
