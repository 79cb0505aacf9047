//! Claude Code's records of its plugins and of the marketplaces that they came from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::copy::{
    Installer, InstallerCopy, InstallerItem, RecordedBase, Upstream, copy_is_gone, list_record,
    malformed, read_record,
};
use super::places::SearchFolders;
use crate::bundle::items_of;
use crate::bundle::plugin::MARKETPLACE;
use crate::catalog::registry::marketplace;
use crate::catalog::registry::written_source::{git_source, unread_source};
use crate::error::{Error, Result};
use crate::runtime::tools::{claude_plugins_folder, is_taken_over};
use crate::source::Source;
use crate::store::Homes;

const INSTALLED: &str = "installed_plugins.json";
const MARKETPLACES: &str = "known_marketplaces.json";

#[derive(Deserialize)]
struct InstalledPlugins {
    /// By `NAME@MARKET`, a list with an install for each scope.
    plugins: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a map with a plugin's folder")]
struct PluginInstall {
    install_path: PathBuf,
    git_commit_sha: Option<String>,
}

#[derive(Deserialize)]
struct MarketplaceSource {
    source: String,
    #[serde(alias = "repo")]
    url: Option<String>,
    r#ref: Option<String>,
    path: Option<String>,
}

/// One folder of a plugin in Claude Code's cache, and those that it loads that plugin from.
pub struct PluginFolders {
    folder: PathBuf,
    /// Each with its entry in the record, that of the user's scope first.
    loaded: Vec<(PathBuf, Value)>,
}

pub fn read(places: &SearchFolders) -> Vec<InstallerItem> {
    let (Some(_), Ok(plugins)) = (&places.user, claude_plugins_folder()) else {
        return Vec::new();
    };
    let record = plugins.join(INSTALLED);
    list_record(
        Installer::ClaudeCode,
        &record,
        |installed: InstalledPlugins| {
            let marketplaces = read_record::<Value>(&record.with_file_name(MARKETPLACES));
            let mut all = Vec::new();
            for (key, installs) in &installed.plugins {
                let (name, market) = key.rsplit_once('@').unwrap_or((key, ""));
                let known = marketplaces.iter().flatten().find_map(|it| it.get(market));
                for install in items_of(installs) {
                    if runs_in_place(install, known)
                        || (install["scope"] == "user" && is_taken_over(key))
                    {
                        continue;
                    }
                    let copy = marketplaces
                        .as_ref()
                        .map_err(Error::clone)
                        .and_then(|_| copy_of(&record, name, install, known));
                    all.push((name.to_owned(), copy));
                }
            }
            all
        },
    )
}

/// Claude Code runs a plugin of a marketplace on this machine where it is, and never the copy that it records.
fn runs_in_place(install: &Value, market: Option<&Value>) -> bool {
    let kind = market.and_then(|it| it["source"]["source"].as_str());
    matches!(kind, Some("directory" | "file"))
        && install["entryDeclarations"]["relativeSource"].is_string()
}

fn copy_of(
    record: &Path,
    name: &str,
    install: &Value,
    market: Option<&Value>,
) -> Result<InstallerCopy> {
    let install = PluginInstall::deserialize(install).map_err(|cause| malformed(record, cause))?;
    if !install.install_path.is_dir() {
        return Err(copy_is_gone(record));
    }
    let known = record.with_file_name(MARKETPLACES);
    let Some(market) = market else {
        return Err(Error::not_found(format!(
            "its marketplace is not in {}",
            known.display()
        )));
    };
    let market = MarketplaceSource::deserialize(&market["source"])
        .map_err(|cause| malformed(&known, cause))?;
    Ok(InstallerCopy {
        folder: install.install_path,
        upstream: Upstream::Listed {
            marketplace: market.file(&known)?,
            name: name.to_owned(),
        },
        base: install.git_commit_sha.map(RecordedBase::Commit),
    })
}

impl MarketplaceSource {
    fn file(&self, record: &Path) -> Result<Source> {
        let (url, path) = (self.url.as_deref(), self.path.as_deref());
        match (self.source.as_str(), url, path) {
            ("github" | "git", Some(url), path) => {
                git_source(url, self.r#ref.as_deref(), path.unwrap_or(MARKETPLACE))
            }
            ("url", Some(url), _) => Source::parse(url),
            ("directory", _, Some(path)) => Ok(marketplace::file_in(&Source::path(path))),
            ("file", _, Some(path)) => Ok(Source::path(path)),
            ("github" | "git" | "url" | "directory" | "file", ..) => {
                Err(malformed(record, "its marketplace has no address"))
            }
            (other, ..) => Err(unread_source(other)),
        }
    }
}

/// Reads Claude Code's record, if `folder` is a `plugins/cache/MARKET/NAME/VERSION`.
pub fn plugin_folders(folder: &Path) -> Result<Option<PluginFolders>> {
    let (Some(versions), Some(cache)) = (folder.parent(), folder.ancestors().nth(3)) else {
        return Ok(None);
    };
    let is_moved_cache = || {
        claude_plugins_folder()
            .is_ok_and(|it| Homes::resolved(&it.join("cache")) == Homes::resolved(cache))
    };
    if !cache.ends_with("plugins/cache") && !is_moved_cache() {
        return Ok(None);
    }
    let Some(installed) = read_record::<InstalledPlugins>(&cache.with_file_name(INSTALLED))? else {
        return Ok(None);
    };
    let versions = Homes::resolved(versions);
    let installs = installed.plugins.values().flat_map(items_of);
    let mut loaded = Vec::from_iter(installs.filter_map(|install| {
        let path = Homes::resolved(Path::new(install["installPath"].as_str()?));
        (path.parent() == Some(&versions)).then(|| (path, install.clone()))
    }));
    loaded.sort_by_key(|(_, install)| install["scope"] != "user");
    let folder = Homes::resolved(folder);
    Ok(Some(PluginFolders { folder, loaded }))
}

impl PluginFolders {
    pub fn is_loaded(&self) -> bool {
        self.entry().is_some()
    }

    pub(super) fn entry(&self) -> Option<&Value> {
        let found = self.loaded.iter().find(|(path, _)| *path == self.folder);
        found.map(|(_, install)| install)
    }

    /// The folder that has taken this one's place, unless it is among `taken`, the folders of other agents.
    pub fn successor(&self, taken: &[PathBuf]) -> Option<PathBuf> {
        let mut free = self
            .loaded
            .iter()
            .filter(|(path, _)| !taken.contains(path) && path.is_dir());
        let (path, install) = free.next()?;
        // Scopes update one by one. A plugin's only agent goes with the user's scope, which runs in most places.
        let made = |folder: &Path| folder.metadata().and_then(|it| it.created()).ok();
        let has_user_moved_on = install["scope"] == "user"
            && *path != self.folder
            && made(path) >= made(&self.folder)
            && !taken.iter().any(|other| other.parent() == path.parent());
        (has_user_moved_on || !self.is_loaded()).then(|| path.clone())
    }
}
