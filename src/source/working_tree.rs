//! A bundle in a directory of this machine, and the checkout or collection around it.

use std::path::{Path, PathBuf};

use super::address::{Source, SourcePlace};
use super::git::GitCommand;
use super::left_out::{LeftOut, declared_submodules, empty_submodules};
use super::sources::Sources;
use crate::bundle::plugin::has_marketplace;
use crate::bundle::{BundleBounds, Snapshot, manifest_names, read_if_file};
use crate::error::{Error, Result};
use crate::store::Homes;
use crate::tree::{Digest, covers_path, is_junk};

/// The folder of the cache that names the bundles in which git last found nothing to ignore.
const NOTHING_IGNORED: &str = "nothing-ignored";

impl Sources<'_> {
    /// Lists the bundle of `source`, which is at `path`. A link that stays inside the collection that
    /// the address names, or else inside the checkout or marketplace around the bundle, stands for a
    /// copy of what it leads to. What that checkout ignores is left out.
    pub(super) fn read_in_place(
        &self,
        source: &Source,
        path: &Path,
        is_ignored: Option<&dyn Fn(&str) -> bool>,
    ) -> Result<(Snapshot, LeftOut)> {
        let collection = match &source.place {
            SourcePlace::Path(top) if !source.inside.is_empty() => Some(top.as_path()),
            _ => None,
        };
        let may_copy = |real: &Path| self.may_copy(path, collection, real);
        let whole = BundleBounds {
            is_ignored,
            may_copy: Some(&may_copy),
        };
        let (scratch, key) = (self.cache.scratch, path.to_string_lossy());
        let rules = ignore_files(path);
        // git takes longer to answer than the scan does, so it is not asked again about the same files and rules.
        if let Some((files, known_rules)) =
            scratch.load::<(Digest, Vec<Option<Digest>>)>(NOTHING_IGNORED, &key)
            && known_rules == rules
            && let Ok(snapshot) = self.read_within(path, whole)
            && snapshot.listing.id() == files
        {
            return Ok(with_left_out(snapshot, Vec::new()));
        }
        let mut ignored = self.ignored_in_bundle(path)?;
        let is_left_out =
            |file: &str| covers_path(&ignored, file) || is_ignored.is_some_and(|rule| rule(file));
        let mut bounds = whole;
        if !ignored.is_empty() {
            bounds.is_ignored = Some(&is_left_out);
        }
        let mut snapshot = self.read_within(path, bounds)?;
        // A build's output that has no manifest shows only by being ignored whole.
        if snapshot.listing.files().is_empty() {
            snapshot = self.read_within(path, whole)?;
            ignored.clear();
        }
        if ignored.is_empty() && !rules.is_empty() {
            scratch.save(NOTHING_IGNORED, &key, &(snapshot.listing.id(), rules));
        } else {
            scratch.forget(NOTHING_IGNORED, &key);
        }
        Ok(with_left_out(snapshot, ignored))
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
        ignored.is_ok_and(|ignored| ignored.is_empty())
    }

    /// The files of the bundle in `folder` that its checkout ignores, in order. There are none if it ignores the
    /// manifest too: the bundle is then a build's output, and no part of the checkout.
    pub fn ignored_in_bundle(&self, folder: &Path) -> Result<Vec<String>> {
        if !folder.is_dir() {
            return Ok(Vec::new());
        }
        let folder = Homes::resolved(folder);
        let mut ignored = self.ignored_paths(&folder, ".")?;
        // git does not look inside a submodule.
        for submodule in declared_submodules(&folder) {
            let top = folder.join(&submodule);
            if is_checkout(&top) {
                let inside = self.ignored_paths(&top, ".")?.into_iter();
                ignored.extend(inside.map(|path| format!("{submodule}/{path}")));
            }
        }
        ignored.sort();
        let is_ignored = |name: &str| covers_path(&ignored, name);
        let is_kept = |name: &str| !is_ignored(name) && folder.join(name).is_file();
        if manifest_names().any(is_ignored) && !manifest_names().any(is_kept) {
            ignored.clear();
        }
        Ok(ignored)
    }

    /// The files at or below `path` that git ignores, junk aside; none if there is no checkout.
    fn ignored_paths(&self, folder: &Path, path: &str) -> Result<Vec<String>> {
        let Some(top) = folder.ancestors().find(|above| is_checkout(above)) else {
            return Ok(Vec::new());
        };
        // A checkout's own configuration could name a monitor, which git would run.
        let git = GitCommand::local(self.context(), folder).setting("core.fsmonitor=false");
        // With `--directory`, git fails deep inside an ignored folder.
        let flags = ["-z", "--others", "--ignored", "--exclude-standard"];
        let listed = match git.args(["ls-files"]).args(flags).args(["--", path]).text() {
            Ok(listed) => listed,
            Err(_) if !has_ignore_file(top, folder) => String::new(),
            Err(failure) => {
                let subject = format!("cannot tell what the checkout {} ignores", top.display());
                return Err(Error::from(failure).about(subject).with_hint(
                    "install git, or if you trust the checkout's owner, add it to git's \
                     `safe.directory`",
                ));
            }
        };
        let paths = listed.split_terminator('\0').filter(|path| !is_junk(path));
        Ok(paths.map(|it| it.trim_end_matches('/').into()).collect())
    }
}

fn with_left_out(snapshot: Snapshot, ignored: Vec<String>) -> (Snapshot, LeftOut) {
    let submodules = empty_submodules(&snapshot);
    (
        snapshot,
        LeftOut {
            submodules,
            ignored,
        },
    )
}

/// The digests of the usual files with git's ignore rules for `bundle`, with `None` for one that is missing. The list is
/// empty outside a checkout.
fn ignore_files(bundle: &Path) -> Vec<Option<Digest>> {
    let bundle = Homes::resolved(bundle);
    let Some(top) = bundle.ancestors().find(|above| is_checkout(above)) else {
        return Vec::new();
    };
    let above = bundle.ancestors().take_while(|it| it.starts_with(top));
    let mut files = Vec::from_iter(above.map(|folder| folder.join(".gitignore")));
    files.push(top.join(".git/info/exclude"));
    let names = [
        ".gitconfig",
        ".gitignore",
        ".gitignore_global",
        ".config/git/ignore",
    ];
    files.extend(
        std::env::home_dir()
            .iter()
            .flat_map(|home| names.map(|name| home.join(name))),
    );
    let digest = |file: &PathBuf| Some(Digest::of(read_if_file(file, 1 << 20).ok()??));
    files.iter().map(digest).collect()
}

/// Whether a `.gitignore` may apply to `folder`, in the checkout at `top`.
fn has_ignore_file(top: &Path, folder: &Path) -> bool {
    let mut above = folder.ancestors().filter(|above| above.starts_with(top));
    let mut below = walkdir::WalkDir::new(folder).into_iter().flatten();
    above.any(|above| above.join(".gitignore").exists())
        || below.any(|entry| entry.file_name() == ".gitignore")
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
    let top = above.find(|folder| is_checkout(folder) || has_marketplace(folder))?;
    if top.parent().is_none() || home.is_some_and(|home| home.starts_with(top)) {
        return None;
    }
    Some(top.to_owned())
}
