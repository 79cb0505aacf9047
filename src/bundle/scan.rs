//! Lists a bundle's files, and refuses what a bundle may not hold.

use std::path::{Path, PathBuf};

use super::observe::{Wanted, observe_within};
use super::stamps::Stamps;
use crate::error::{Error, IoContext, Result};
use crate::limits::Limits;
use crate::platform::{self, Folder, Nature};
use crate::tree::{Listing, Obstacle, is_junk_name};

/// Staged files are named so, which is how recovery tells them from the operator's.
pub const RESERVED_PREFIX: &str = ".agent-bundles-";

/// A bundle's files by digest. Content is read only when it is asked for.
pub struct Snapshot {
    /// With links resolved, so that a release that is switched in during the run is not mixed with the one before.
    pub root: PathBuf,
    pub listing: Listing,
}

/// Whether a link at `path` leads to somewhere inside the tree, whatever other links it passes.
///
/// `..` is allowed only at the start: after a name, which may be a link itself, it could lead anywhere.
pub fn link_stays_inside(path: &str, destination: &[u8]) -> bool {
    let steps: Vec<&[u8]> = destination
        .split(|byte| *byte == b'/')
        .filter(|step| !matches!(*step, b"" | b"."))
        .collect();
    let ups = steps.iter().take_while(|step| **step == b"..").count();
    !destination.starts_with(b"/")
        && ups <= path.matches('/').count()
        && !steps[ups..].contains(&&b".."[..])
}

impl Snapshot {
    /// Reads a directory, or one file as a bundle of its own.
    pub fn read(path: &Path, stamps: &mut Stamps, limits: &Limits) -> Result<Snapshot> {
        let (snapshot, faults) = Snapshot::read_leniently(path, stamps, limits)?;
        match faults.into_iter().next() {
            Some((file, fault)) => Err(Error::new(format!(
                "{}: {fault}",
                path.join(file).display()
            ))
            .with_hint("remove it from the bundle; `agent validate` lists every such fault")),
            None => Ok(snapshot),
        }
    }

    /// Leaves out each file that a bundle may not hold, and returns it with its fault.
    pub fn read_leniently(
        path: &Path,
        stamps: &mut Stamps,
        limits: &Limits,
    ) -> Result<(Snapshot, Vec<(String, String)>)> {
        let mut root = path.canonicalize().at("open", path)?;
        let mut faults = Vec::new();
        let mut paths = match root
            .file_name()
            .and_then(|name| name.to_str())
            .filter(|_| root.is_file())
        {
            Some(name) => vec![name.to_owned()],
            None => {
                list(&root, limits, &mut faults).map_err(|error| error.about(path.display()))?
            }
        };
        if root.is_file() {
            root.pop();
        }
        paths.sort_unstable();
        let wanted: Vec<Wanted<'_>> = paths
            .iter()
            .map(|path| Wanted {
                path,
                is_link: true,
                has_twin: false,
            })
            .collect();
        let observed = observe_within(&root, &wanted, stamps, limits.unpacked_bytes)?;
        let Some(observed) = observed else {
            return Err(limits.too_many_bytes().about(path.display()));
        };
        for (file, obstacle) in observed.obstacles {
            let Obstacle::Opaque(why) = obstacle else {
                return Err(super::changed_meanwhile(&root.join(file)));
            };
            faults.push((file.to_string(), why));
        }
        Ok((
            Snapshot {
                root,
                listing: observed.files,
            },
            faults,
        ))
    }

    pub fn load(&self, path: &str) -> Result<Option<Vec<u8>>> {
        self.listing
            .get(path)
            .map(|state| super::read_file(&self.root.join(path), &state))
            .transpose()
    }
}

fn list(root: &Path, limits: &Limits, faults: &mut Vec<(String, String)>) -> Result<Vec<String>> {
    let (mut files, mut pending, mut seen) = (Vec::new(), vec![String::new()], 0);
    while let Some(prefix) = pending.pop() {
        let folder = root.join(&prefix);
        let note = |name: &[u8], nature| {
            seen += 1;
            let Ok(text) = std::str::from_utf8(name) else {
                return faults.push((
                    prefix.clone() + &String::from_utf8_lossy(name),
                    "its name is not UTF-8".into(),
                ));
            };
            let path = [prefix.as_str(), text].concat();
            let fault = match nature {
                _ if text.eq_ignore_ascii_case(".git") || is_junk_name(text) => return,
                _ if text.starts_with(RESERVED_PREFIX) => {
                    format!("names that start with {RESERVED_PREFIX} are reserved")
                }
                Nature::Special => "it is a device, FIFO or socket, not a file".to_owned(),
                Nature::Link
                    if !platform::read_link(&root.join(&path))
                        .is_ok_and(|to| link_stays_inside(&path, &to)) =>
                {
                    "it is a link that leads outside the bundle".to_owned()
                }
                Nature::Folder if prefix.matches('/').count() >= limits.nesting => {
                    format!(
                        "its folders nest deeper than the limit of {}",
                        limits.nesting
                    )
                }
                Nature::Folder => return pending.push(path + "/"),
                Nature::File | Nature::Link => return files.push(path),
            };
            faults.push((path, fault));
        };
        Folder::open(&folder)
            .and_then(|folder| folder.list(note))
            .at("list", &folder)?;
        limits.check_size(files.len().max(seen / 2), 0)?;
    }
    faults.sort();
    Ok(files)
}
