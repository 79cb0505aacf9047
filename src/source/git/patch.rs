//! Has git write a patch, so that it carries modes, links, binary files and the ids for `git apply --3way`.

use super::GitCommand;
use super::repository::Repository;
use super::tree::{TreeItem, joined};
use crate::bundle::write_copy;
use crate::error::{IoContext, Result};
use crate::platform;
use crate::source::context::FetchContext;
use crate::source::reference::CommitId;
use crate::tree::FileKind;

/// No attribute of a file or setting of the user's may change the bytes that git is given.
const AS_THEY_ARE: &[u8] = b"* -text -filter -ident -working-tree-encoding !diff\n";

/// One file of a patch, by its path in the repository. A side that lacks the file is `None`.
pub struct PatchedFile {
    pub path: String,
    pub before: Option<(FileKind, Vec<u8>)>,
    pub after: Option<(FileKind, Vec<u8>)>,
}

/// What a bundle's repository has for some of its files.
pub enum BundleFiles {
    /// In the order asked for. A file that lies in a submodule is `None`.
    Read(Vec<Option<RepositoryFile>>),
    /// Only the bundle's path from the top of its repository is known.
    Unread(String),
}

/// Where a repository has one of a bundle's files.
pub struct RepositoryFile {
    pub path: String,
    /// `None` if there is no regular file at that path.
    pub bytes: Option<Vec<u8>>,
}

/// Finds the files at `paths` of the bundle in `folder`, through any links. The empty path is `folder` itself.
pub fn locate(
    repository: &Repository<'_>,
    commit: &CommitId,
    folder: &str,
    paths: &[&str],
) -> Result<BundleFiles> {
    let tree = repository.list_with_links(commit, &[])?;
    let folder = tree.follow(folder).unwrap_or(folder.to_owned());
    if let Some(submodule) = tree.submodule_around(&folder) {
        let inside = folder[submodule.len()..].trim_start_matches('/');
        return Ok(BundleFiles::Unread(inside.to_owned()));
    }
    let real = |path: &&str| {
        let place = joined(&folder, path).trim_end_matches('/').to_owned();
        // A new file may lie in a folder that is a link.
        let new = || {
            let (above, name) = place.rsplit_once('/')?;
            Some(joined(&tree.follow(above)?, name))
        };
        tree.follow(&place).or_else(new).unwrap_or(place)
    };
    let places = Vec::from_iter(paths.iter().map(real));
    let blob_at = |place: &String| tree.items.get(place).and_then(TreeItem::regular_blob);
    let loaded = repository.load_blobs(places.iter().filter_map(blob_at))?;
    let files = places.iter().map(|place| {
        tree.submodule_around(place)
            .is_none()
            .then(|| RepositoryFile {
                path: place.clone(),
                bytes: blob_at(place).and_then(|blob| loaded.get(blob).cloned()),
            })
    });
    Ok(BundleFiles::Read(files.collect()))
}

pub fn patch(context: FetchContext<'_>, files: &[PatchedFile]) -> Result<Vec<u8>> {
    let parent = std::env::temp_dir();
    let scratch = platform::private_temporary_folder(&parent).at("write in", &parent)?;
    let root = scratch.path();
    for side in ["before", "after"] {
        std::fs::create_dir(root.join(side)).at("write in", root)?;
    }
    for file in files {
        for (side, content) in [("before", &file.before), ("after", &file.after)] {
            if let Some((kind, bytes)) = content {
                write_copy(&root.join(side).join(&file.path), *kind, bytes)?;
            }
        }
    }

    let git = |line: &str| GitCommand::local(context, root).args(line.split(' '));
    git("init --quiet --bare --template= store").output()?;
    let attributes = root.join("store/info/attributes");
    write_copy(&attributes, FileKind::Plain, AS_THEY_ARE)?;
    let tree_of = |side: &str| -> Result<String> {
        git(&format!(
            "--git-dir=store --work-tree={side} add --all --force"
        ))
        .output()?;
        Ok(git("--git-dir=store write-tree").text()?.trim().to_owned())
    };
    let trees = [tree_of("before")?, tree_of("after")?];
    let difference = git("--git-dir=store diff-tree -r --patch --binary --full-index");
    Ok(difference.args(trees.iter().map(String::as_str)).output()?)
}
