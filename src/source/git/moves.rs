//! Finds where a bundle is in another commit, when it has moved between the two.

use std::collections::HashSet;
use std::path::Path;

use super::repository::{Repository, read_start};
use super::tree::{CommitTree, folder_before, joined};
use crate::bundle::manifest_names;
use crate::document::DecodedText;
use crate::error::Result;
use crate::merge::Thresholds;
use crate::merge::text::likeness::TextFingerprint;
use crate::source::reference::CommitId;

/// A folder that keeps its name needs only this much in common: the bundle's name, and one more line.
const LINES_LEFT_BY_A_REWRITE: usize = 2;

/// The path in commit `to` of what is at `path` in commit `from`, if one place clearly is it.
pub fn find(
    repository: &Repository<'_>,
    from: &CommitId,
    path: &str,
    to: &CommitId,
) -> Result<Option<String>> {
    let before = repository.list(from, &[])?;
    let after = repository.list(to, &[])?;
    let alike = candidates(repository, &before, path, &after)?;
    Ok(clear_choice(alike, path))
}

/// The only candidate, or the only one with the name of `path`.
pub(super) fn clear_choice(mut alike: Vec<&str>, path: &str) -> Option<String> {
    if alike.len() > 1 {
        alike.retain(|candidate| last_step(candidate) == last_step(path));
    }
    match alike.as_slice() {
        [only] => Some((*only).to_owned()),
        _ => None,
    }
}

/// The places in `after` with a manifest much like the bundle's, where `before` had none: a similar bundle that was
/// there all along is another bundle.
pub(super) fn candidates<'t>(
    repository: &Repository<'_>,
    before: &CommitTree,
    path: &str,
    after: &'t CommitTree,
) -> Result<Vec<&'t str>> {
    let is_file = before.items.contains_key(path);
    let (ending, marker) = match identifying_file(before, path) {
        _ if is_file => (last_step(path), path.to_owned()),
        Some(relative) => (relative, joined(path, relative)),
        None => return Ok(Vec::new()),
    };
    let Some(original) = before.items.get(&marker).and_then(|item| item.blob()) else {
        return Ok(Vec::new());
    };
    let mut candidates = Vec::new();
    for (file, item) in &after.items {
        // One file may also get another name in its folder.
        let is_beside = is_file && Path::new(file).parent() == Path::new(path).parent();
        if let Some(folder) = folder_before(file, ending).or(is_beside.then_some(""))
            && let Some(blob) = item.blob()
            && !before.items.contains_key(file)
        {
            candidates.push((blob, (blob, if is_file { file } else { folder })));
        }
    }
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    alike(repository, path, original, &candidates)
}

/// The file that a folder is recognised by: its manifest, or else its first file.
pub(super) fn identifying_file<'t>(tree: &'t CommitTree, folder: &str) -> Option<&'t str> {
    let mut names = manifest_names();
    let manifest = names.find(|name| tree.items.contains_key(&joined(folder, name)));
    manifest.or_else(|| Some(tree.under(folder).next()?.1))
}

pub(super) fn last_step(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The paths of the candidates whose blob is like `original`, which was at `old_path`.
fn alike<'p>(
    repository: &Repository<'_>,
    old_path: &str,
    original: &str,
    candidates: &[(&str, (&str, &'p str))],
) -> Result<Vec<&'p str>> {
    let most = repository.context.config.limits.parsed_bytes;
    let blobs = candidates.iter().map(|(blob, _)| *blob);
    repository.fetch_blobs(blobs.chain([original]))?;
    let mut known = TextFingerprint::default();
    repository.read_blobs(&[(original, ())], |(), _, content| {
        known = lines_of(&read_start(content, most)?);
        Ok(())
    })?;
    let mut alike = Vec::new();
    repository.read_blobs(candidates, |&(blob, path), _, content| {
        let lines = lines_of(&read_start(content, most)?);
        let is_rewritten = last_step(path) == last_step(old_path)
            && shared_lines(&lines, &known) >= LINES_LEFT_BY_A_REWRITE;
        if blob == original || lines.likeness(&known) >= Thresholds::SAME_TEXT || is_rewritten {
            alike.push(path);
        }
        Ok(())
    })?;
    Ok(alike)
}

pub(super) fn shared_lines(one: &TextFingerprint, other: &TextFingerprint) -> usize {
    let marks: HashSet<u64> = one.marks().collect();
    other.marks().filter(|mark| marks.contains(mark)).count()
}

fn lines_of(bytes: &[u8]) -> TextFingerprint {
    match DecodedText::decode(bytes) {
        Some(text) => TextFingerprint::of_lines(&text.body),
        None => TextFingerprint::default(),
    }
}
