//! A bundle in a directory of this machine, and the checkout or collection around it.

use std::path::{Path, PathBuf};

use super::address::{Source, SourcePlace};
use super::git::GitCommand;
use super::sources::Sources;
use crate::bundle::plugin::MARKETPLACE;
use crate::bundle::{BundleBounds, Snapshot};
use crate::error::Result;
use crate::store::Homes;
use crate::tree::is_junk;

impl Sources<'_> {
    /// Lists the bundle of `source`, which is at `path`. A link that stays inside the collection that
    /// the address names, or else inside the checkout or marketplace around the bundle, stands for a
    /// copy of what it leads to.
    pub(super) fn read_in_place(
        &self,
        source: &Source,
        path: &Path,
        is_ignored: Option<&dyn Fn(&str) -> bool>,
    ) -> Result<Snapshot> {
        let collection = match &source.place {
            SourcePlace::Path(top) if !source.inside.is_empty() => Some(top.as_path()),
            _ => None,
        };
        let may_copy = |real: &Path| self.may_copy(path, collection, real);
        let bounds = BundleBounds {
            is_ignored,
            may_copy: Some(&may_copy),
        };
        self.read_within(path, bounds)
    }

    /// Whether a link in the local `bundle` may bring in a copy of what is at `real`.
    pub fn may_copy(&self, bundle: &Path, collection: Option<&Path>, real: &Path) -> bool {
        let Some(top) = collection
            .map(Homes::resolved)
            .or_else(|| enclosing(bundle))
        else {
            return false;
        };
        let Ok(inside) = real.strip_prefix(&top) else {
            return false;
        };
        if inside.iter().any(|step| step.eq_ignore_ascii_case(".git")) {
            return false;
        }
        // What a checkout ignores is no part of its repository, and is often a secret.
        let inside = Path::new(".").join(inside);
        let ignored = self.ignored_paths(&top, &inside.to_string_lossy());
        ignored.iter().all(|path| is_junk(path))
    }

    /// The files and folders in `folder` that its checkout's `.gitignore` lists, and that are or hold
    /// one of `files`, which are in order.
    pub fn ignored_by_checkout(&self, folder: &Path, files: &[&str]) -> Vec<String> {
        let mut ignored = self.ignored_paths(folder, ".");
        ignored.retain(|path| {
            let next = files.get(files.partition_point(|file| *file < path.as_str()));
            next.is_some_and(|file| file == path || (path.ends_with('/') && file.starts_with(path)))
        });
        ignored
    }

    /// What git ignores at or below `path`; nothing if there is no checkout, or no git.
    fn ignored_paths(&self, folder: &Path, path: &str) -> Vec<String> {
        if !Homes::resolved(folder).ancestors().any(is_checkout) {
            return Vec::new();
        }
        // A checkout's own configuration could name a monitor, which git would run.
        let git = GitCommand::local(self.context(), folder).setting("core.fsmonitor=false");
        let flags = [
            "-z",
            "--others",
            "--ignored",
            "--exclude-standard",
            "--directory",
        ];
        let listed = git.args(["ls-files"]).args(flags).args(["--", path]).text();
        // git fails in a checkout of another owner, which must not make the bundle unreadable.
        let listed = listed.unwrap_or_default();
        listed.split_terminator('\0').map(str::to_owned).collect()
    }
}

fn is_checkout(folder: &Path) -> bool {
    folder.join(".git").exists()
}

/// The nearest checkout or marketplace around a bundle. A home under version control is no bundle's
/// repository.
fn enclosing(bundle: &Path) -> Option<PathBuf> {
    let home = std::env::home_dir().map(|home| Homes::resolved(&home));
    let bundle = Homes::resolved(bundle);
    let mut above = bundle.ancestors();
    let top = above.find(|folder| is_checkout(folder) || folder.join(MARKETPLACE).is_file())?;
    if top.parent().is_none() || home.is_some_and(|home| home.starts_with(top)) {
        return None;
    }
    Some(top.to_owned())
}
