//! A `marketplace.json` of any tool: named plugins, each in the marketplace's own repository or pinned in another.
//!
//! It is as untrusted as a bundle. An entry cannot lead out of the marketplace's folder, a remote
//! marketplace cannot name anything on this machine, and a faulty entry fails alone.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;
use serde::de::Error as _;
use serde_json::{Map, Value};

use super::content::IndexContent;
use super::definition::PluginDefinition;
use super::entry::{EntryRank, IndexEntry, ListedRelease, folder_below};
use super::written_source::{git_source, unread_source};
use crate::bundle::BundleKind;
use crate::bundle::plugin::{MARKETPLACE, MARKETPLACES};
use crate::error::{Error, Result};
use crate::source::{GitRef, Source, join_inside};
use crate::tree::Slug;

/// The `source` of an entry in another repository or in an archive.
#[derive(Deserialize)]
struct RemoteEntry {
    source: String,
    url: Option<String>,
    repo: Option<String>,
    path: Option<String>,
    r#ref: Option<String>,
    sha: Option<String>,
    sha256: Option<String>,
}

struct Marketplace<'a> {
    file: &'a Source,
    /// What paths start from; none for a file that was downloaded by itself.
    root: Option<Source>,
    /// The folder of the plugins whose source is a bare name.
    plugin_root: &'a str,
}

/// Reads the marketplace that `file` names.
pub fn parse(json: &Value, file: &Source) -> serde_json::Result<IndexContent> {
    let Some(plugins) = json["plugins"].as_array() else {
        return Err(serde_json::Error::custom("`plugins` is not a list"));
    };
    let marketplace = Marketplace {
        file,
        root: root_of(file),
        plugin_root: json["metadata"]["pluginRoot"].as_str().unwrap_or_default(),
    };
    let mut content = IndexContent {
        name: json["name"].as_str().map(str::to_owned),
        ..IndexContent::default()
    };
    for (index, written) in plugins.iter().enumerate() {
        let entry = marketplace.entry(written).unwrap_or_else(|fault| {
            let number = index + 1;
            IndexEntry::nameless(
                number,
                marketplace.entry_error(&format!("entry {number}"), fault),
            )
        });
        content.entries.push(IndexEntry {
            kind: Some(BundleKind::Plugin),
            listed_in: Some(file.clone()),
            ..entry
        });
    }
    mark_aliases(&mut content.entries);
    for (old, new) in json["renames"].as_object().into_iter().flatten() {
        let new = new.as_str().map(str::to_owned);
        content.renames.insert(old.clone(), new);
    }
    Ok(content)
}

/// What an entry of the marketplace's own repository installs, whatever it is called.
fn plugin_of(entry: &IndexEntry) -> Option<(String, String)> {
    let parts = entry.definition.as_ref()?.parts();
    Some((entry.path.clone()?, parts))
}

/// A marketplace keeps a plugin's old names beside its new one. That is the name of its folder, or else the first.
fn mark_aliases(entries: &mut [IndexEntry]) {
    let mut entries = Vec::from_iter(entries);
    entries.sort_by_cached_key(|entry| {
        let about = entry.description.as_deref().unwrap_or_default();
        let is_deprecated = about.to_lowercase().contains("deprecated");
        (
            is_deprecated,
            !Path::new(entry.folder()).ends_with(&entry.name),
        )
    });
    let mut seen = HashSet::new();
    for entry in entries {
        if plugin_of(entry).is_some_and(|plugin| !seen.insert(plugin)) {
            entry.reach = EntryRank::Alias;
        }
    }
}

/// Adds to `entries` those of another tool's marketplace that are other plugins, or have other names.
pub fn add_others(entries: &mut Vec<IndexEntry>, others: Vec<IndexEntry>) {
    let source_of = |entry: &IndexEntry| entry.source().ok().map(|it| it.to_string());
    let sources = HashSet::<_>::from_iter(entries.iter().filter_map(source_of));
    let slugs = HashSet::<_>::from_iter(entries.iter().map(|entry| entry.slug.clone()));
    for mut other in others {
        let source = source_of(&other);
        let is_known = source.as_ref().is_some_and(|it| sources.contains(it));
        if slugs.contains(&other.slug) && (is_known || source.is_none()) {
            continue;
        }
        if is_known && other.reach != EntryRank::Regrouped {
            other.reach = EntryRank::Alias;
        }
        entries.push(other);
    }
}

/// The address of Claude Code's marketplace in a folder.
pub fn file_in(folder: &Source) -> Source {
    match folder.local_path() {
        Some(path) => Source::path(path.join(MARKETPLACE)),
        None => folder.with_inside(join_inside(&folder.inside, MARKETPLACE).unwrap_or_default()),
    }
}

/// The folder from which the paths in a marketplace start.
pub fn root_of(file: &Source) -> Option<Source> {
    if let Some(path) = file.local_path() {
        return Some(Source::path(folder_of(&path)?));
    }
    let folder = folder_of(Path::new(&file.inside))?;
    Some(file.with_inside(folder.to_str()?.to_owned()))
}

fn folder_of(file: &Path) -> Option<&Path> {
    let usual = MARKETPLACES.into_iter().find(|it| file.ends_with(it));
    let folder = file
        .parent()?
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let is_in_tools_folder = folder.starts_with('.') && folder.ends_with("-plugin");
    let steps = match usual {
        Some(usual) => usual.split('/').count(),
        None => 1 + usize::from(is_in_tools_folder),
    };
    file.ancestors().nth(steps)
}

impl Marketplace<'_> {
    fn entry(&self, written: &Value) -> Result<IndexEntry> {
        let (Some(fields), Some(name)) = (written.as_object(), written["name"].as_str()) else {
            return Err(Error::invalid("it has no `name`"));
        };
        let mut entry = IndexEntry::new(name, Slug::new(name)?, Vec::new());
        entry.description = written["description"].as_str().map(str::to_owned);
        let release = match self.locate(fields) {
            Ok((source, path)) => {
                let definition = PluginDefinition::of(fields, path.as_deref());
                entry.reach = rank_of(path.as_deref(), &definition);
                // Codex's way to list a plugin and not offer it.
                if written["policy"]["installation"] == "NOT_AVAILABLE" {
                    entry.reach = EntryRank::Internal;
                }
                entry.definition = Some(definition);
                entry.path = path;
                ListedRelease {
                    version: written["version"].as_str().map(str::to_owned),
                    source: Ok(source),
                }
            }
            Err(fault) => ListedRelease::failed(self.entry_error(&format!("`{name}`"), fault)),
        };
        entry.releases.push(release);
        Ok(entry)
    }

    fn entry_error(&self, entry: &str, fault: Error) -> Error {
        fault.about(format!("{entry} in {}", self.file)).with_hint(
            "the other entries can be used; this one is for the marketplace's maintainer",
        )
    }

    /// An entry's source, and its folder if that is in the marketplace's own repository.
    fn locate(&self, entry: &Map<String, Value>) -> Result<(Source, Option<String>)> {
        if let Some(path) = entry.get("source").and_then(written_folder) {
            let path = self.folder(path)?;
            return Ok((self.inside(&path)?, Some(path)));
        }
        match entry.get("source") {
            Some(remote @ Value::Object(_)) => {
                let remote = RemoteEntry::deserialize(remote).map_err(|cause| {
                    Error::invalid(format!("its `source` is malformed: {cause}"))
                })?;
                let source = remote.to_source()?;
                if self.file.is_remote() && !source.is_remote() {
                    let kind = if source.is_repository() {
                        "repository"
                    } else {
                        "archive"
                    };
                    return Err(Error::invalid(format!(
                        "a remote marketplace may not name the local {kind} {source}"
                    )));
                }
                Ok((source, None))
            }
            _ => Err(Error::invalid(
                "its `source` is missing, or is neither a path nor a map",
            )),
        }
    }

    fn folder(&self, written: &str) -> Result<String> {
        let is_relative =
            !written.is_empty() && !written.starts_with('/') && !written.contains(':');
        let is_bare = !written.starts_with('.');
        let start = if is_bare { self.plugin_root } else { "" };
        match join_inside(start, written) {
            Some(path) if is_relative => Ok(path),
            _ => Err(outside(written)),
        }
    }

    fn inside(&self, path: &str) -> Result<Source> {
        let Some(root) = &self.root else {
            return Err(Error::invalid(
                "its source is a path in the marketplace's repository, and only the one file was given",
            ));
        };
        folder_below(root, path).ok_or_else(|| outside(path))
    }
}

/// The path that a `source` gives, if it is a folder of the marketplace's own repository.
fn written_folder(source: &Value) -> Option<&str> {
    match source["source"].as_str() {
        Some("local") => source["path"].as_str(),
        Some("url") => source["url"].as_str().filter(|url| url.starts_with("./")),
        _ => source.as_str(),
    }
}

fn outside(path: &str) -> Error {
    Error::invalid(format!(
        "its source `{path}` is not a path inside the marketplace"
    ))
}

fn rank_of(path: Option<&str>, definition: &PluginDefinition) -> EntryRank {
    match path {
        None => EntryRank::Elsewhere,
        Some(_) if definition.selection().is_some() => EntryRank::Regrouped,
        Some("") => EntryRank::Root,
        Some(_) => EntryRank::Own,
    }
}

impl RemoteEntry {
    fn to_source(&self) -> Result<Source> {
        let (field, repository) = match self.source.as_str() {
            "github" => ("repo", &self.repo),
            "url" | "git-subdir" | "archive" => ("url", &self.url),
            "local" => ("path", &self.path),
            other => return Err(unread_source(other)),
        };
        let Some(repository) = repository else {
            return Err(Error::invalid(format!("its `source` has no `{field}`")));
        };
        if self.source == "archive" {
            return self.archive(repository);
        }
        if let Some(sha) = &self.sha
            && !matches!(GitRef::parse(sha), Some(GitRef::Commit(_)))
        {
            return Err(Error::invalid(format!(
                "its `sha` is `{sha}`, which is no commit id"
            )));
        }
        let reference = self.sha.as_deref().or(self.r#ref.as_deref());
        git_source(
            repository,
            reference,
            self.path.as_deref().unwrap_or_default(),
        )
    }

    fn archive(&self, url: &str) -> Result<Source> {
        let mut source = Source::parse(url)?;
        if !url.contains("://") || !source.is_archive() {
            return Err(Error::invalid(format!(
                "`{source}` is not the URL of an archive"
            )));
        }
        source.sha256.clone_from(&self.sha256);
        let folder = self.path.as_deref().unwrap_or_default();
        let outside = || Error::invalid(format!("the path `{folder}` leads out of its archive"));
        source.join(folder).ok_or_else(outside)
    }
}
