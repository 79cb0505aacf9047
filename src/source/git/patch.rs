//! Has git write a patch, so that it carries modes, links, binary files and the ids for `git apply --3way`.

use super::GitCommand;
use crate::bundle::write_copy;
use crate::error::{IoContext, Result};
use crate::platform;
use crate::source::context::FetchContext;
use crate::tree::FileKind;

/// No attribute of a file or setting of the user's may change the bytes that git is given.
const AS_THEY_ARE: &[u8] = b"* -text -filter -ident -working-tree-encoding !diff\n";

/// One file of a patch, by its path in the repository. A side that lacks the file is `None`.
pub struct PatchedFile {
    pub path: String,
    pub before: Option<(FileKind, Vec<u8>)>,
    pub after: Option<(FileKind, Vec<u8>)>,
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
