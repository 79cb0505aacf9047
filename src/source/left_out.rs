//! What a source has that is no content of its release: ignored files, submodules and Git LFS pointers.

use std::ops::RangeInclusive;
use std::path::Path;

use crate::bundle::{Snapshot, read_if_file};
use crate::error::Result;
use crate::tree::{BundlePath, Listing};

/// The start of every Git LFS pointer.
pub(super) const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";
/// A pointer is a version, a SHA-256 and a size, and at most a line for an extension.
const POINTER_BYTES: RangeInclusive<u64> = 120..=250;
/// What the cache notes at the path of a submodule.
pub(super) const SUBMODULE_NOTE: &str = "is a submodule, which is not fetched";
pub(super) const POINTER_NOTE: &str =
    "is a Git LFS pointer; the file that it stands for is not fetched";
const MOST_GITMODULES_BYTES: u64 = 1 << 20;

/// The paths in a bundle that its listing lacks, although upstream has not removed them.
#[derive(Default)]
pub struct LeftOut {
    /// The files that its checkout ignores, in order.
    pub ignored: Vec<String>,
    /// The submodules that came without their files.
    pub submodules: Vec<String>,
}

impl LeftOut {
    /// The files and folders whose content did not come with `bundle`, in order.
    ///
    /// A file that `installed` has already is not read, unless it is among the `earlier` results.
    pub fn unfetched(
        &self,
        bundle: &Snapshot,
        installed: &Listing,
        earlier: &[String],
    ) -> Result<Vec<String>> {
        let listing = &bundle.listing;
        let mut paths = self.submodules.clone();
        if listing == installed && earlier.is_empty() {
            paths.sort();
            return Ok(paths);
        }
        let mut sizes = Vec::new();
        for (path, state) in listing.files() {
            if POINTER_BYTES.contains(&state.size)
                && (installed.get(path) != Some(*state) || earlier.iter().any(|it| it == &**path))
                && let Some(LfsPointer { size, .. }) =
                    bundle.load(path)?.as_deref().and_then(LfsPointer::parse)
            {
                paths.push(path.to_string());
                sizes.push(size);
            }
        }
        // A file that was moved as it went into LFS must stay where it is.
        for (path, state) in installed.files() {
            if sizes.contains(&state.size) && listing.get(path).is_none() {
                paths.push(path.to_string());
            }
        }
        paths.sort();
        Ok(paths)
    }
}

/// What a commit holds in place of a file in Git LFS.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub(super) struct LfsPointer {
    /// The file's SHA-256.
    pub oid: String,
    pub size: u64,
}

impl LfsPointer {
    pub fn parse(bytes: &[u8]) -> Option<LfsPointer> {
        let text = str::from_utf8(bytes.strip_prefix(LFS_POINTER)?).ok()?;
        let field = |start| text.lines().find_map(|line| line.strip_prefix(start));
        Some(LfsPointer {
            oid: field("oid sha256:").filter(|it| is_sha256(it))?.to_owned(),
            size: field("size ")?.parse().ok()?,
        })
    }
}

pub(super) fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// The submodules inside `folder`, a real path, by the nearest `.gitmodules`. In a checkout or an archive, nothing else
/// tells one that came without its files from a folder that was emptied.
pub(super) fn declared_submodules(folder: &Path) -> Vec<String> {
    let nearest = folder.ancestors().find_map(|top| {
        let read = read_if_file(&top.join(".gitmodules"), MOST_GITMODULES_BYTES);
        Some((top, read.ok()??))
    });
    let Some((top, bytes)) = nearest else {
        return Vec::new();
    };
    let mut inside = Vec::new();
    for line in String::from_utf8_lossy(&bytes).lines() {
        if let Some((key, value)) = line.split_once('=')
            && key.trim() == "path"
            && let path = top.join(value.trim().trim_matches('"'))
            // In a checkout every submodule has its folder, so a line without one is left over.
            && (path.is_dir() || !top.join(".git").exists())
            && let Some(relative) = path.strip_prefix(folder).ok().and_then(Path::to_str)
            && BundlePath::existing(relative).is_ok()
        {
            inside.push(relative.to_owned());
        }
    }
    inside
}

/// Those of them that have no file in the bundle.
pub(super) fn empty_submodules(bundle: &Snapshot) -> Vec<String> {
    let mut submodules = declared_submodules(&bundle.root);
    submodules.retain(|path| !bundle.listing.has(path));
    submodules
}
