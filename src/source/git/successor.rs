//! Tells a bundle that was renamed from one that was removed as another came.
//!
//! An author's bundles share boilerplate, so under another name a like manifest is too little. In doubt there is no
//! successor: a retired agent keeps working, and one that follows a sibling becomes something else.

use std::collections::HashSet;
use std::path::Path;

use super::moves::{self, identifying_file, last_step, shared_lines};
use super::repository::{Repository, read_start};
use super::tree::{CommitTree, folder_before, joined};
use crate::bundle::manifest_names;
use crate::document::{DecodedText, split_front_matter};
use crate::error::Result;
use crate::merge::Thresholds;
use crate::merge::text::likeness::TextFingerprint;
use crate::source::reference::CommitId;

/// A bundle that keeps neither its name nor its description must keep this share of its content...
const NEARLY_ALL: f64 = 0.9;
/// ...or this share, if that is so many lines.
const MOST: f64 = 0.7;
const MANY_LINES: usize = 20;

/// The path in commit `to` of what is at `path` in commit `from`, where it may have a new name.
pub fn find(
    repository: &Repository<'_>,
    from: &CommitId,
    path: &str,
    to: &CommitId,
) -> Result<Option<String>> {
    let (before, after) = (repository.list(from, &[])?, repository.list(to, &[])?);
    let candidates = moves::candidates(repository, &before, path, &after)?;
    let has_its_name = |it: &&str| last_step(it) == last_step(path);
    if candidates.is_empty() || candidates.iter().any(has_its_name) {
        return Ok(moves::clear_choice(candidates, path));
    }
    let manifest = identifying_file(&before, path);
    let mut rivals = Vec::from_iter(before.items.keys().filter_map(|file| match manifest {
        Some(name) => folder_before(file, name),
        None => (Path::new(file).parent() == Path::new(path).parent()).then_some(file),
    }));
    // Those of its own name are its copies and translations.
    rivals.retain(|it| !has_its_name(it));
    let read = |tree, paths| BundleSketch::read_all(repository, tree, paths, manifest);
    let (own, rivals) = ([path], read(&before, &rivals)?);
    let Some(old) = read(&before, &own)?.pop() else {
        return Ok(None);
    };
    let mut heirs = read(&after, &candidates)?;
    heirs.retain(|new| new.succeeds(&old, &rivals));
    let is_best = |one: &&BundleSketch<'_>| {
        let mut others = heirs.iter().filter(|other| other.path != one.path);
        others.all(|other| other.likeness(&old) < one.likeness(&old))
    };
    Ok(heirs.iter().find(is_best).map(|it| it.path.to_owned()))
}

/// What a bundle is compared by.
struct BundleSketch<'p> {
    path: &'p str,
    description: Vec<String>,
    manifest: TextFingerprint,
    /// The text of a Markdown manifest, less its front matter and headings. Else the other files, with their blobs.
    content: TextFingerprint,
    /// The paths of those other files, if they are the content.
    layout: Option<TextFingerprint>,
}

impl<'p> BundleSketch<'p> {
    /// `manifest` is the file that identifies each bundle, unless the bundle is one file.
    fn read_all(
        repository: &Repository<'_>,
        tree: &CommitTree,
        paths: &[&'p str],
        manifest: Option<&str>,
    ) -> Result<Vec<Self>> {
        let blobs = Vec::from_iter(paths.iter().filter_map(|&path| {
            let file = manifest.map_or(path.to_owned(), |name| joined(path, name));
            Some((tree.items.get(&file)?.blob()?, path))
        }));
        repository.fetch_blobs(blobs.iter().map(|(blob, _)| *blob))?;
        let most = repository.context.config.limits.parsed_bytes;
        let mut sketches = Vec::new();
        repository.read_blobs(&blobs, |&path, _, content| {
            let bytes = read_start(content, most)?;
            let text = DecodedText::decode(&bytes).map(|it| it.body);
            let sketch = Self::of_text(path, &text.unwrap_or_default());
            sketches.push(match manifest.is_none_or(|it| it.ends_with(".md")) {
                true => sketch,
                false => sketch.with_files_of(tree),
            });
            Ok(())
        })?;
        Ok(sketches)
    }

    fn of_text(path: &'p str, text: &str) -> Self {
        let body = split_front_matter(text).1.lines();
        let body = Vec::from_iter(body.filter(|line| !line.starts_with('#')));
        BundleSketch {
            path,
            description: description_in(text),
            manifest: TextFingerprint::of_lines(text),
            content: TextFingerprint::of_lines(&body.join("\n")),
            layout: None,
        }
    }

    fn with_files_of(self, tree: &CommitTree) -> Self {
        let (mut layout, mut content) = (String::new(), String::new());
        for (_, file, item) in tree.under(self.path) {
            // Every bundle has the same few files at its top.
            if file.contains('/') && !manifest_names().any(|it| it == file) {
                layout += &format!("{file}\n");
                content += &format!("{file}\n{file} {}\n", item.blob().unwrap_or_default());
            }
        }
        BundleSketch {
            content: TextFingerprint::of_lines(&content),
            layout: Some(TextFingerprint::of_lines(&layout)),
            ..self
        }
    }

    /// The likeness of the content, and then that of the manifest.
    fn likeness(&self, other: &Self) -> (f64, f64) {
        (
            self.content.likeness(&other.content),
            self.manifest.likeness(&other.manifest),
        )
    }

    /// Whether it is `old` under a new name. The `rivals` are the bundles that were beside `old`.
    fn succeeds(&self, old: &Self, rivals: &[Self]) -> bool {
        let own = self.likeness(old);
        let mut others = rivals.iter().map(|rival| self.likeness(rival));
        let has_same_purpose = !old.description.is_empty() && self.description == old.description;
        if has_same_purpose || have_related_names(self.path, old.path) {
            let layouts = self.layout.as_ref().zip(old.layout.as_ref());
            let share = layouts.map_or(own.0, |(new, old)| new.likeness(old));
            return share >= Thresholds::SAME_TEXT && others.all(|other| other <= own);
        }
        let is_long = shared_lines(&self.content, &old.content) >= MANY_LINES;
        // What a rival has too is boilerplate, so each must be more than twice as far away.
        own.0 >= (if is_long { MOST } else { NEARLY_ALL })
            && others.all(|other| 1.0 - other.0 > 2.0 * (1.0 - own.0))
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let runs = text.split(|letter: char| !letter.is_alphanumeric());
    runs.filter(|it| !it.is_empty()).map(str::to_lowercase)
}

/// Whether one name only adds words to the other, as `fly-io` does to `fly`.
fn have_related_names(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|it| HashSet::<_>::from_iter(words(last_step(it))));
    one.is_subset(&other) || other.is_subset(&one)
}

/// The words of a manifest's first `description`. It goes by indentation, which serves for YAML, JSON and TOML alike,
/// and for a manifest that does not parse.
fn description_in(text: &str) -> Vec<String> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = text.lines();
    let Some(first) = lines.find(|line| words(line).next().is_some_and(|it| it == "description"))
    else {
        return Vec::new();
    };
    let rest = lines.take_while(|line| indent(line) > indent(first));
    words(first).skip(1).chain(rest.flat_map(words)).collect()
}
