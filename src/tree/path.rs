//! The path of a file inside a bundle, and the one check of such paths.

use serde::{Deserialize, Serialize};

use super::names::{is_device_name, is_git_folder};
use crate::error::Error;

/// The start of every staged file's name, by which recovery tells it from the operator's files.
pub const RESERVED_PREFIX: &str = ".agent-bundles-";

/// A file's path from the top of its bundle, with `/` between the parts.
///
/// Joined to a folder, it always names something inside that folder, and never one of git's files
/// or ours. Deserialising checks it as [`BundlePath::existing`] does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct BundlePath(Box<str>);

/// Why a text is not a [`BundlePath`]. Of several faults, the one listed first is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum PathFault {
    #[error("it leads outside its folder")]
    LeadsOutside,
    #[error("it has a NUL byte, or a part that is empty or `.`")]
    Malformed,
    #[error("it is one of git's own files")]
    InGitFolder,
    #[error("names that start with {RESERVED_PREFIX} are reserved")]
    Reserved,
    #[error("on Windows it leads outside its folder")]
    LeadsOutsideOnWindows,
    #[error("Windows keeps that name for a device")]
    DeviceName,
}

/// A text that is not a [`BundlePath`], and why.
#[derive(Debug, thiserror::Error)]
#[error("`{}` cannot be a path in a bundle: {fault}", path.replace('\0', "\\0"))]
pub struct InvalidPath {
    pub path: String,
    pub fault: PathFault,
}

impl BundlePath {
    /// Checks a path that a bundle brings in. It must be safe on Windows too, where a teammate may
    /// check the bundle out, so `C:/x`, `\x` and `NUL` are refused.
    pub fn new(path: &str) -> Result<BundlePath, InvalidPath> {
        let faults = path.split(['/', '\\']).filter_map(windows_fault);
        let is_rooted = matches!(
            path.as_bytes(),
            [b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', b'/' | b'\\', ..]
        );
        let checked = BundlePath::existing(path)?;
        let rooted = is_rooted.then_some(PathFault::LeadsOutsideOnWindows);
        checked.unless(rooted.or(faults.min()))
    }

    /// Checks the path of a file that is already on a disk or in a ledger. A name that only Windows
    /// would misread passes, because refusing it would lock the operator out of their own files.
    pub fn existing(path: impl Into<Box<str>>) -> Result<BundlePath, InvalidPath> {
        let path = BundlePath(path.into());
        let fault = if path.starts_with('/') {
            Some(PathFault::LeadsOutside)
        } else if is_ordinary(path.as_bytes()) {
            None
        } else {
            path.split('/').filter_map(part_fault).min()
        };
        path.unless(fault)
    }

    fn unless(self, fault: Option<PathFault>) -> Result<BundlePath, InvalidPath> {
        let Some(fault) = fault else { return Ok(self) };
        let path = self.0.into();
        Err(InvalidPath { path, fault })
    }
}

/// Whether no part can have a fault, judged by its first byte. Every path of every listing comes
/// through here, so this has no branch inside the loop, and the compiler vectorises it.
fn is_ordinary(path: &[u8]) -> bool {
    let may_start_part = |byte: u8| (byte > b'/') & byte.is_ascii();
    let pairs = path.iter().zip(path.iter().skip(1));
    path.first().is_some_and(|first| may_start_part(*first))
        && !path.ends_with(b"/")
        && pairs.fold(true, |so_far, (before, byte)| {
            so_far & (*byte != 0) & ((*before != b'/') | may_start_part(*byte))
        })
}

fn part_fault(part: &str) -> Option<PathFault> {
    match part {
        ".." => Some(PathFault::LeadsOutside),
        "" | "." => Some(PathFault::Malformed),
        _ if part.contains('\0') => Some(PathFault::Malformed),
        _ if is_git_folder(part) => Some(PathFault::InGitFolder),
        _ if part.starts_with(RESERVED_PREFIX) => Some(PathFault::Reserved),
        _ => None,
    }
}

fn windows_fault(part: &str) -> Option<PathFault> {
    match part {
        ".." => Some(PathFault::LeadsOutsideOnWindows),
        _ => is_device_name(part).then_some(PathFault::DeviceName),
    }
}

impl TryFrom<String> for BundlePath {
    type Error = InvalidPath;

    fn try_from(path: String) -> Result<BundlePath, InvalidPath> {
        BundlePath::existing(path)
    }
}

impl From<InvalidPath> for Error {
    fn from(invalid: InvalidPath) -> Error {
        Error::invalid(invalid.to_string())
    }
}

text_newtype!(BundlePath);

/// The folders that hold a path, outermost first: `a` and `a/b` for `a/b/c`.
pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

/// Whether `path`, or a folder that holds it, is among `paths`, which must be sorted.
pub fn covers_path(paths: &[String], path: &str) -> bool {
    let is_listed = |name: &str| paths.binary_search_by(|it| it.as_str().cmp(name)).is_ok();
    !paths.is_empty() && folders_above(path).chain([path]).any(is_listed)
}

#[cfg(test)]
mod tests {
    use super::PathFault::*;
    use super::*;

    #[test]
    fn an_unsafe_path_is_refused_however_it_arrives() {
        for (fault, paths) in [
            (
                LeadsOutside,
                "/x|..|a/../b|.git/../../x|.agent-bundles-1/..",
            ),
            (Malformed, "|.|./a|a/|a//b|a/./b|a\0b|\0"),
            (InGitFolder, ".git|a/.GIT/config|\u{200c}.git/x"),
            (Reserved, ".agent-bundles-1|a/.agent-bundles-1/b"),
        ] {
            for path in paths.split('|') {
                assert_eq!(BundlePath::new(path).unwrap_err().fault, fault, "{path}");
                assert!(serde_json::from_value::<BundlePath>(path.into()).is_err());
            }
        }
    }

    #[test]
    fn a_path_that_only_windows_misreads_is_refused_only_when_it_is_new() {
        for path in r"C:/x c:\x \x a\..\..\b NUL a/nul aux/x COM1 lpt9".split(' ') {
            assert!(BundlePath::new(path).is_err(), "{path}");
            let stored: BundlePath = serde_json::from_value(path.into()).unwrap();
            assert_eq!(serde_json::to_value(stored).unwrap(), path);
        }
    }

    #[test]
    fn an_unusual_but_harmless_path_is_accepted() {
        for path in r".github/a|..a|a..|-|a b/ c|a:b|a\b|null|aux.md|com10|文/件".split('|') {
            assert_eq!(BundlePath::new(path).unwrap().as_str(), path);
        }
    }
}
