//! `merge`: three files or directories, with no home.

use std::path::Path;

use crate::bundle::{self, FolderStamps, POLICY_FILE, PolicyFile, Snapshot};
use crate::catalog::RunSettings;
use crate::document::FileFormat;
use crate::error::{Error, IoContext, Result};
use crate::merge::{
    self, Change, ContentLoader, MergeOptions, MergePolicy, TreeMerge, merge_trees,
};
use crate::platform::{self, FileAccess};
use crate::store::Homes;
use crate::store::durable::{self, Privacy};
use crate::tree::{FileKind, FileState, Listing, Side, Sides};

/// The result of a merge outside any home.
pub struct StandaloneMerge {
    /// With their secrets masked.
    pub changes: Vec<Change>,
    /// The merged file, if it was not written to one.
    pub bytes: Option<Vec<u8>>,
    pub warnings: Vec<String>,
    /// Some live file could not be compared.
    pub is_unchecked: bool,
}

/// Merges three files or directories. `name` gives a file's format, where its own name does not.
pub fn merge(
    paths: Sides<&Path>,
    name: Option<&str>,
    output: Option<&Path>,
    options: MergeOptions,
    settings: &RunSettings,
) -> Result<StandaloneMerge> {
    for path in paths.into_array() {
        path.metadata().at("open", path)?;
    }
    let output = output.map(Homes::absolute).transpose()?;
    match paths.map(Path::is_dir).into_array() {
        [false, false, false] => merge_files(paths, name, output.as_deref(), &options, settings),
        [true, true, true] => merge_directories(paths, output.as_deref(), options, settings),
        _ => Err(Error::usage(
            "give three files or three directories, not some of each",
        )),
    }
}

fn merge_files(
    paths: Sides<&Path>,
    name: Option<&str>,
    output: Option<&Path>,
    options: &MergeOptions,
    settings: &RunSettings,
) -> Result<StandaloneMerge> {
    let names = [paths.live, paths.target, paths.installed]
        .map(|path| path.file_name().unwrap_or_default().to_string_lossy());
    let with_format = names.iter().find(|name| FileFormat::of(name).is_some());
    let name = name.unwrap_or(with_format.unwrap_or(&names[0]));
    let contents = paths
        .map_in_parallel(|path| platform::read_named(path).at("read", path))
        .transpose()?;
    let merged = merge::merge_bytes(name, contents.as_ref().map(Vec::as_slice), options)?;
    let bytes = match output {
        Some(output) => {
            durable::replace(output, &merged.live, None, None)?;
            None
        }
        None => Some(merged.live),
    };
    Ok(StandaloneMerge {
        changes: settings.redactor(options).changes(&merged.changes),
        bytes,
        warnings: merged.warning.into_iter().collect(),
        is_unchecked: merged.unchecked,
    })
}

impl ContentLoader for Sides<&Path> {
    fn load(&self, side: Side, path: &str, state: &FileState) -> Result<Vec<u8>> {
        bundle::read_file(&self[side].join(path), state)
    }
}

fn merge_directories(
    paths: Sides<&Path>,
    output: Option<&Path>,
    options: MergeOptions,
    settings: &RunSettings,
) -> Result<StandaloneMerge> {
    let installed = Snapshot::read(
        paths.installed,
        &mut FolderStamps::default(),
        &options.limits,
    )?;
    let target = Snapshot::read(paths.target, &mut FolderStamps::default(), &options.limits)?;
    let options = MergeOptions {
        policy: policy_of(paths.target, &target, &options)?,
        ..options
    };
    let wanted = bundle::wanted(&installed.listing, &target.listing);
    let live = bundle::observe(paths.live, &wanted, &mut FolderStamps::default())?;
    let merged = merge_trees(&installed.listing, &live, &target.listing, &paths, &options)?;
    if let Some(output) = output {
        if Homes::resolved(output) != Homes::resolved(paths.live) {
            copy_live(paths, output, &live.files)?;
        }
        write_merge(paths, &merged, output)?;
    }
    Ok(StandaloneMerge {
        changes: settings.redactor(&options).changes(&merged.changes),
        bytes: None,
        warnings: merged.warnings,
        is_unchecked: merged.unchecked,
    })
}

/// The rules of the target's kind, then its own.
fn policy_of(path: &Path, target: &Snapshot, options: &MergeOptions) -> Result<MergePolicy> {
    let policy = match bundle::BundleCandidate::new(path, &options.limits).recognise()? {
        bundle::Recognition::Bundle(identity) => identity.kind.policy(),
        _ => MergePolicy::default(),
    };
    match target.load(POLICY_FILE)? {
        Some(bytes) => Ok(policy.then(POLICY_FILE, &PolicyFile::rules(&bytes)?)),
        None => Ok(policy),
    }
}

fn write_merge(paths: Sides<&Path>, merged: &TreeMerge, output: &Path) -> Result<()> {
    // The permissions of a renamed file are read before the old one is removed.
    let mut written = Vec::new();
    for (path, write) in &merged.writes {
        if let Some(after) = write.after {
            let access = write
                .renamed_from
                .as_ref()
                .and_then(|old| FileAccess::of(&paths.live.join(old)));
            written.push((path, write.before, after, access));
        }
    }
    for (path, _) in merged
        .writes
        .iter()
        .filter(|(_, write)| write.after.is_none())
    {
        let path = output.join(path);
        durable::remove(&path)?;
        for folder in path.ancestors().skip(1) {
            if folder == output || !durable::remove_if_empty(folder) {
                break;
            }
        }
    }
    for (path, before, after, access) in written {
        let bytes = merged.result(path, None, &paths)?.unwrap_or_default();
        // A file would be written through a link that is there, and a link cannot replace anything.
        if before.is_none_or(|state| state.is_link()) || after.is_link() {
            durable::remove(&output.join(path))?;
        }
        put(&output.join(path), &bytes, after.kind, access)?;
    }
    Ok(())
}

fn put(path: &Path, bytes: &[u8], kind: FileKind, access: Option<FileAccess>) -> Result<()> {
    create_parent(path)?;
    match kind {
        FileKind::Link => durable::create_link(bytes, path),
        _ => durable::replace(path, bytes, Some(kind), access),
    }
}

fn create_parent(path: &Path) -> Result<()> {
    match path.parent() {
        Some(folder) => durable::create_folders(folder, Privacy::Usual),
        None => Ok(()),
    }
}

/// Copies live, the operator's own files included. A link to a `tracked` file's content becomes
/// that content, so that writing the copy cannot reach the original.
fn copy_live(paths: Sides<&Path>, output: &Path, tracked: &Listing) -> Result<()> {
    let is_taken = bundle::has_entries(output) || (output.exists() && !output.is_dir());
    if is_taken
        || paths
            .into_array()
            .into_iter()
            .any(|path| Homes::overlap(path, output))
    {
        let error = Error::new(format!(
            "{} is not empty, or lies in one of the three directories",
            output.display()
        ));
        return Err(error.with_hint("give -o a new directory, or the live directory itself"));
    }
    durable::create_folders(output, Privacy::Usual)?;
    let entries = walkdir::WalkDir::new(paths.live).min_depth(1).into_iter();
    for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry.map_err(std::io::Error::from).at("list", paths.live)?;
        let from = entry.path();
        let relative = from.strip_prefix(paths.live).unwrap_or(from);
        let to = output.join(relative);
        let is_followed = tracked
            .get(&relative.to_string_lossy())
            .is_some_and(|state| !state.is_link());
        if entry.file_type().is_symlink() && !is_followed {
            put(
                &to,
                &platform::read_link(from).at("read", from)?,
                FileKind::Link,
                None,
            )?;
        } else if from.is_file() {
            create_parent(&to)?;
            std::fs::copy(from, to).at("copy", from)?;
        }
    }
    Ok(())
}
