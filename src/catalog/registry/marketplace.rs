//! A `marketplace.json`: named plugins, each in the marketplace's own repository or pinned in another.
//!
//! It is as untrusted as a bundle. An entry cannot lead out of the marketplace's folder, a remote
//! marketplace cannot name anything on this machine, and a faulty entry fails alone.

use std::collections::HashSet;
use std::path::Path;

use serde::Deserialize;
use serde::de::Error as _;
use serde_json::{Map, Value};

use super::catalogue::IndexContent;
use super::definition::PluginDefinition;
use super::entry::{EntryRank, IndexEntry, ListedRelease, folder_below};
use crate::bundle::BundleKind;
use crate::bundle::plugin::MARKETPLACE;
use crate::error::{Error, Result};
use crate::source::{GitRef, Source, join_inside};
use crate::tree::Slug;

/// The `source` of an entry in another repository.
#[derive(Deserialize)]
struct RemoteEntry {
    source: String,
    url: Option<String>,
    repo: Option<String>,
    path: Option<String>,
    r#ref: Option<String>,
    sha: Option<String>,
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
    let mut catalogue = IndexContent {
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
        catalogue.entries.push(IndexEntry {
            kind: Some(BundleKind::Plugin),
            listed_in: Some(file.clone()),
            ..entry
        });
    }
    for (old, new) in json["renames"].as_object().into_iter().flatten() {
        let new = new.as_str().map(str::to_owned);
        catalogue.renames.insert(old.clone(), new);
    }
    Ok(catalogue)
}

/// The folders that are a marketplace's plugins, and so no place to search for other bundles.
pub fn plugin_folders(catalogue: &IndexContent) -> HashSet<&str> {
    let whole = catalogue
        .entries
        .iter()
        .filter(|entry| entry.reach != EntryRank::Regrouped);
    whole.filter_map(|entry| entry.path.as_deref()).collect()
}

/// The address of the marketplace in a folder.
pub fn file_in(folder: &Source) -> Source {
    match folder.local_path() {
        Some(path) => Source::path(path.join(MARKETPLACE)),
        None => folder.with_inside(join_inside(&folder.inside, MARKETPLACE).unwrap_or_default()),
    }
}

fn root_of(file: &Source) -> Option<Source> {
    if let Some(path) = file.local_path() {
        return Some(Source::path(folder_of(&path)?));
    }
    let folder = folder_of(Path::new(&file.inside))?;
    Some(file.with_inside(folder.to_str()?.to_owned()))
}

fn folder_of(file: &Path) -> Option<&Path> {
    let folder = file.parent()?;
    if folder.ends_with(".claude-plugin") {
        folder.parent()
    } else {
        Some(folder)
    }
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
        match entry.get("source") {
            Some(Value::String(path)) => {
                let path = self.folder(path)?;
                Ok((self.inside(&path)?, Some(path)))
            }
            Some(remote @ Value::Object(_)) => {
                let remote = RemoteEntry::deserialize(remote).map_err(|cause| {
                    Error::invalid(format!("its `source` is malformed: {cause}"))
                })?;
                let source = remote.to_source()?;
                if self.file.is_remote() && !source.is_remote() {
                    return Err(Error::invalid(format!(
                        "a remote marketplace may not name the local repository {source}"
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
            "url" | "git-subdir" => ("url", &self.url),
            other => return Err(unread_source(other)),
        };
        let Some(repository) = repository else {
            return Err(Error::invalid(format!("its `source` has no `{field}`")));
        };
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
}

/// A folder of a repository that is written as git takes it, or as GitHub's `owner/repo`.
pub fn git_source(repository: &str, reference: Option<&str>, folder: &str) -> Result<Source> {
    let is_shorthand = !repository.contains(':') && !repository.starts_with(['/', '.']);
    let address = if is_shorthand {
        format!("git+https://github.com/{repository}")
    } else if repository.contains("://") && !repository.starts_with("git+") {
        format!("git+{repository}")
    } else {
        repository.to_owned()
    };
    let mut source = Source::parse(&address)?;
    if !source.is_repository() {
        return Err(Error::invalid(format!(
            "`{source}` is not the address of a git repository"
        )));
    }
    if let Some(reference) = reference {
        let Some(reference) = GitRef::parse(reference) else {
            return Err(Error::invalid(format!("`{reference}` cannot be a git ref")));
        };
        source = source.with_ref(reference);
    }
    let outside = || Error::invalid(format!("the path `{folder}` leads out of its repository"));
    source.join(folder).ok_or_else(outside)
}

pub fn unread_source(kind: &str) -> Error {
    Error::invalid(format!(
        "its source is of the type `{kind}`, and only paths and git repositories are read"
    ))
}
