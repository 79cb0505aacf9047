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
use crate::bundle::plugin::MARKETPLACE;
use crate::catalog::registry::marketplace::{self, git_source, unread_source};
use crate::error::{Error, Result};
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

/// A plugin's folder that Claude Code no longer loads.
pub struct SupersededPlugin {
    /// The folder that it loads now; none if the plugin was uninstalled.
    pub by: Option<PathBuf>,
}

pub fn read(places: &SearchFolders) -> Vec<InstallerItem> {
    let Some(user) = &places.user else {
        return Vec::new();
    };
    let record = user.claude.join("plugins").join(INSTALLED);
    list_record(
        Installer::ClaudeCode,
        &record,
        |installed: InstalledPlugins| {
            let marketplaces = read_record::<Value>(&record.with_file_name(MARKETPLACES));
            let mut all = Vec::new();
            for (key, installs) in &installed.plugins {
                let (name, market) = key.rsplit_once('@').unwrap_or((key, ""));
                for install in installs_of(installs) {
                    let copy = marketplaces
                        .as_ref()
                        .map_err(Error::clone)
                        .and_then(|known| {
                            let market = known.as_ref().and_then(|known| known.get(market));
                            copy_of(&record, name, install, market)
                        });
                    all.push((name.to_owned(), copy));
                }
            }
            all
        },
    )
}

/// The first version of the record had one install in place of a list.
fn installs_of(written: &Value) -> &[Value] {
    match written {
        Value::Array(installs) => installs,
        one => std::slice::from_ref(one),
    }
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

/// Whether `folder` is a `plugins/cache/MARKET/NAME/VERSION` that Claude Code has moved on from.
pub fn superseded(folder: &Path) -> Result<Option<SupersededPlugin>> {
    let (Some(versions), Some(cache)) = (folder.parent(), folder.ancestors().nth(3)) else {
        return Ok(None);
    };
    if !cache.ends_with("plugins/cache") {
        return Ok(None);
    }
    let Some(installed) = read_record::<InstalledPlugins>(&cache.with_file_name(INSTALLED))? else {
        return Ok(None);
    };
    let installs = installed.plugins.values().flat_map(installs_of);
    let loaded: Vec<PathBuf> = installs
        .filter_map(|install| install["installPath"].as_str())
        .map(|path| Homes::resolved(Path::new(path)))
        .collect();
    if loaded.contains(&Homes::resolved(folder)) {
        return Ok(None);
    }
    let versions = Homes::resolved(versions);
    let by = loaded
        .into_iter()
        .find(|path| path.parent() == Some(&versions));
    Ok(Some(SupersededPlugin { by }))
}
