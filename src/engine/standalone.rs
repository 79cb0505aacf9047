//! `merge`: three files or directories, with no home.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::report::Counts;
use crate::bundle::{self, POLICY_FILE, PolicyFile, Snapshot, Stamps};
use crate::error::{Error, IoContext, Result};
use crate::merge::{self, Change, Contents, Options, merge_trees};
use crate::platform::Access;
use crate::store::{Homes, durable};
use crate::tree::{FileKind, FileState, Listing, Side, Sides};

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct MergeReport {
    pub counts: Counts,
    pub changes: Vec<Change>,
    /// The merged file, if it is text and was not written to a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    #[serde(skip)]
    pub bytes: Option<Vec<u8>>,
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub is_unchecked: bool,
}

/// `name` gives a file's format, where its own name does not.
pub fn merge(
    paths: Sides<&Path>,
    name: Option<&str>,
    output: Option<&Path>,
    options: Options,
) -> Result<MergeReport> {
    for path in paths.into_array() {
        path.metadata().at("open", path)?;
    }
    let output = output.map(Homes::absolute).transpose()?;
    let output = output.as_deref();
    let report = match paths.map(Path::is_dir).into_array() {
        [false, false, false] => files(paths, name, output, &options)?,
        [true, true, true] => directories(paths, output, options)?,
        _ => {
            return Err(Error::usage(
                "give three files or three directories, not some of each",
            ));
        }
    };
    Ok(MergeReport {
        counts: Counts::of(&report.changes),
        ..report
    })
}

fn files(
    paths: Sides<&Path>,
    name: Option<&str>,
    output: Option<&Path>,
    options: &Options,
) -> Result<MergeReport> {
    let names = [paths.live, paths.target, paths.installed]
        .map(|path| path.file_name().unwrap_or_default().to_string_lossy());
    let name = name.unwrap_or_else(|| {
        names
            .iter()
            .find(|name| crate::document::Format::of(name).is_some())
            .unwrap_or(&names[0])
    });
    let contents = paths
        .map(|path| std::fs::read(path).at("read", path))
        .transpose()?;
    let merged = merge::merge_bytes(name, contents.as_ref().map(Vec::as_slice), options)?;
    output
        .map(|output| durable::replace(output, &merged.live, None, None))
        .transpose()?;
    let (bytes, warnings) = (
        output.is_none().then_some(merged.live),
        merged.warning.into_iter().collect(),
    );
    Ok(MergeReport {
        changes: merged.changes,
        bytes,
        warnings,
        is_unchecked: merged.unchecked,
        ..MergeReport::default()
    })
}

impl Contents for Sides<&Path> {
    fn load(&self, side: Side, path: &str, state: &FileState) -> Result<Vec<u8>> {
        bundle::read_file(&self[side].join(path), state)
    }
}

fn directories(
    paths: Sides<&Path>,
    output: Option<&Path>,
    mut options: Options,
) -> Result<MergeReport> {
    let limits = options.limits;
    let read = |path| Snapshot::read(path, &mut Stamps::default(), &limits);
    let (installed, target) = (read(paths.installed)?, read(paths.target)?);
    if let bundle::Recognition::Bundle(identity) =
        bundle::Candidate::new(paths.target, &limits).recognise()?
    {
        options.policy = identity.kind.policy();
    }
    if let Some(bytes) = target.load(POLICY_FILE)? {
        options.policy = options
            .policy
            .then(POLICY_FILE, &PolicyFile::rules(&bytes)?);
    }
    let live = bundle::observe(
        paths.live,
        &bundle::wanted(&installed.listing, &target.listing),
        &mut Stamps::default(),
    )?;
    let merged = merge_trees(&installed.listing, &live, &target.listing, &paths, &options)?;
    if let Some(output) = output {
        if Homes::resolved(output) != Homes::resolved(paths.live) {
            copy_into(paths, output, &live.files)?;
        }
        let (removed, written): (Vec<_>, Vec<_>) = merged
            .writes
            .iter()
            .partition(|(_, write)| write.after.is_none());
        let access = |write: &merge::Write| {
            write
                .renamed_from
                .as_ref()
                .and_then(|old| Access::of(&paths.live.join(old)))
        };
        let written: Vec<_> = written
            .into_iter()
            .map(|(path, write)| (path, write, access(write)))
            .collect();
        for (path, _) in removed {
            let path = output.join(path);
            durable::remove(&path)?;
            path.ancestors()
                .skip(1)
                .take_while(|folder| *folder != output)
                .all(durable::remove_if_empty);
        }
        for (path, write, access) in written {
            let bytes = merged.result(path, None, &paths)?.unwrap_or_default();
            if write.before.is_none_or(|state| state.is_link())
                || write.after.is_some_and(|state| state.is_link())
            {
                durable::remove(&output.join(path))?;
            }
            put(
                &output.join(path),
                &bytes,
                write.after.map_or(FileKind::Plain, |state| state.kind),
                access,
            )?;
        }
    }
    Ok(MergeReport {
        changes: merged.changes,
        warnings: merged.warnings,
        is_unchecked: merged.unchecked,
        ..MergeReport::default()
    })
}

fn put(path: &Path, bytes: &[u8], kind: FileKind, access: Option<Access>) -> Result<()> {
    path.parent()
        .map_or(Ok(()), |folder| durable::create_folders(folder, false))?;
    match kind {
        FileKind::Link => durable::create_link(bytes, path),
        _ => durable::replace(path, bytes, Some(kind == FileKind::Executable), access),
    }
}

/// Copies live, the operator's own files included. A link to a `tracked` file's content becomes that content, so that
/// writing the copy cannot reach the original.
fn copy_into(paths: Sides<&Path>, output: &Path, tracked: &Listing) -> Result<()> {
    let has_files =
        std::fs::read_dir(output).map_or(output.exists(), |mut entries| entries.next().is_some());
    if has_files
        || paths
            .into_array()
            .into_iter()
            .any(|path| Homes::overlap(path, output))
    {
        return Err(Error::new(format!(
            "{} is not empty, or lies in one of the three directories",
            output.display()
        ))
        .with_hint("give -o a new directory, or the live directory itself"));
    }
    durable::create_folders(output, false)?;
    for entry in walkdir::WalkDir::new(paths.live)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git")
    {
        let entry = entry.map_err(std::io::Error::from).at("list", paths.live)?;
        let (from, relative) = (
            entry.path(),
            entry
                .path()
                .strip_prefix(paths.live)
                .unwrap_or(entry.path()),
        );
        let is_followed = tracked
            .get(&relative.to_string_lossy())
            .is_some_and(|state| !state.is_link());
        if entry.file_type().is_symlink() && !is_followed {
            put(
                &output.join(relative),
                &crate::platform::read_link(from).at("read", from)?,
                FileKind::Link,
                None,
            )?;
        } else if from.is_file() {
            relative.parent().map_or(Ok(()), |folder| {
                durable::create_folders(&output.join(folder), false)
            })?;
            std::fs::copy(from, output.join(relative)).at("copy", from)?;
        }
    }
    Ok(())
}
