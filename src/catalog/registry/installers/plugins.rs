//! The plugins that Codex, Copilot and Gemini CLI have copied into their own folders.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::copy::{
    Installer, InstallerCopy, InstallerItem, RecordedBase, Upstream, copy_is_gone, list_record,
    malformed, nothing_to_adopt, read_record,
};
use super::places::subfolders;
use crate::bundle::plugin::MARKETPLACE;
use crate::bundle::read_if_file;
use crate::catalog::registry::written_source::{git_source, unread_source};
use crate::error::Result;
use crate::platform::FileStamp;
use crate::runtime::tools::{OUR_MARKETPLACE, Tool};
use crate::source::Source;
use crate::tree::{VersionRange, parse_version};

const CODEX_CONFIG: &str = "config.toml";
const CODEX_MARKETPLACES: &[&str] = &[".agents/plugins/marketplace.json", MARKETPLACE];
const COPILOT_MARKETPLACES: &[&str] = &[
    ".github/plugin/marketplace.json",
    ".plugin/marketplace.json",
    "marketplace.json",
    MARKETPLACE,
];
const GEMINI_RECORD: &str = ".gemini-extension-install.json";

/// The marketplaces that come with a tool, which no record names.
const BUILT_IN: [(Installer, &str, &str); 3] = [
    (Installer::Codex, "openai-curated", "openai/plugins"),
    (
        Installer::Copilot,
        "awesome-copilot",
        "github/awesome-copilot",
    ),
    (
        Installer::Copilot,
        "copilot-plugins",
        "github/copilot-plugins",
    ),
];

/// A repository or folder, in the words of any of the three tools.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a map with a source")]
struct RecordedSource {
    /// Copilot has the type of the source here, and the address in another field.
    source: String,
    #[serde(rename = "type", alias = "source_type")]
    kind: Option<String>,
    #[serde(alias = "repo")]
    url: Option<String>,
    path: Option<String>,
    r#ref: Option<String>,
    release_tag: Option<String>,
}

impl RecordedSource {
    fn locate(&self) -> Result<Source> {
        let kind = self.kind.as_ref().unwrap_or(&self.source);
        let address = self.url.as_ref().unwrap_or(&self.source);
        let path = self.path.as_deref();
        match kind.as_str() {
            "local" | "directory" => Ok(Source::path(path.unwrap_or(address))),
            "git" | "github" | "url" | "github-release" => {
                let releases = self.release_tag.as_deref().map(VersionRange::from_tag_on);
                let reference = self.r#ref.as_deref().or(releases.as_deref());
                git_source(address, reference, path.unwrap_or_default())
            }
            other => Err(unread_source(other)),
        }
    }
}

pub fn read(home: &Path) -> Vec<InstallerItem> {
    let folder = |tool| Tool::named(tool)?.config_folder().ok();
    let codex = folder("codex").map(|codex| read_codex(&codex, home));
    let copilot = folder("copilot").map(|copilot| read_copilot(&copilot));
    let gemini = folder("gemini").map(|gemini| read_gemini(&gemini));
    [codex, copilot, gemini]
        .into_iter()
        .flatten()
        .flatten()
        .collect()
}

/// What tells one copy of a plugin from the next. These tools update by making the folder anew, and
/// Codex records nothing of that.
pub(super) fn mark(folder: &Path) -> Option<String> {
    let above = |steps| folder.ancestors().nth(steps);
    let is_of_codex = above(3).is_some_and(|it| it.ends_with("plugins/cache"))
        && above(5)?.join(CODEX_CONFIG).is_file();
    let is_of_copilot = above(2).is_some_and(|it| it.ends_with("installed-plugins"));
    if !is_of_codex && !is_of_copilot && !folder.join(GEMINI_RECORD).is_file() {
        return None;
    }
    let created = folder.metadata().and_then(|it| it.created()).ok();
    Some(format!("{} {created:?}", FileStamp::of(folder).ok()?.inode))
}

fn built_in(installer: Installer, market: &str, record: &Path) -> Result<Source> {
    match BUILT_IN
        .iter()
        .find(|it| (it.0, it.1) == (installer, market))
    {
        Some((.., repository)) => git_source(repository, None, ""),
        None => Err(nothing_to_adopt(format!(
            "{} does not say where its marketplace `{market}` is",
            record.display()
        ))),
    }
}

#[derive(Deserialize)]
struct CodexConfig {
    /// By `NAME@MARKET`.
    #[serde(default)]
    plugins: BTreeMap<String, Value>,
    #[serde(default)]
    marketplaces: BTreeMap<String, Value>,
}

fn read_codex(codex: &Path, home: &Path) -> Vec<InstallerItem> {
    let record = &codex.join(CODEX_CONFIG);
    list_record(Installer::Codex, record, |config: CodexConfig| {
        let copy = |name: &str, market: &str| {
            let versions = codex.join("plugins/cache").join(market).join(name);
            let folder = loaded_by_codex(&versions).ok_or_else(|| copy_is_gone(record))?;
            let repository = match config.marketplaces.get(market) {
                Some(written) => RecordedSource::deserialize(written)
                    .map_err(|cause| malformed(record, cause))?
                    .locate()?,
                None if is_personal(home, market) => Source::path(home),
                None => built_in(Installer::Codex, market, record)?,
            };
            Ok(InstallerCopy {
                folder,
                upstream: Upstream::ListedBelow {
                    repository,
                    files: CODEX_MARKETPLACES,
                    name: name.to_owned(),
                },
                // Codex copies its plugins again whenever it moves its clone of their marketplace.
                base: head_of(&codex.join(".tmp/marketplaces").join(market)),
            })
        };
        let keys = config.plugins.keys().filter_map(|key| key.rsplit_once('@'));
        keys.filter(|(_, market)| *market != OUR_MARKETPLACE)
            .map(|(name, market)| (name.to_owned(), copy(name, market)))
            .collect()
    })
}

/// Codex reads a marketplace in the user's home directory without being told to.
fn is_personal(home: &Path, market: &str) -> bool {
    let files = CODEX_MARKETPLACES.iter();
    let mut listed = files
        .flat_map(|file| read_record::<Value>(&home.join(file)))
        .flatten();
    listed.any(|it| it["name"] == market)
}

/// Of the folders of one plugin's versions, Codex loads `local`, or else the highest.
pub fn loaded_by_codex(versions: &Path) -> Option<PathBuf> {
    subfolders(versions).into_iter().max_by_key(|folder| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        (
            name == "local",
            parse_version(&name).filter(|_| name.contains('.')),
            name.into_owned(),
        )
    })
}

/// The commit of a fresh clone.
fn head_of(clone: &Path) -> Option<RecordedBase> {
    let read = |name: &str| {
        let bytes = read_if_file(&clone.join(".git").join(name), 4096).ok()??;
        Some(String::from_utf8_lossy(&bytes).trim().to_owned())
    };
    let head = read("HEAD")?;
    let commit = head
        .strip_prefix("ref: ")
        .map_or(Some(head.clone()), read)?;
    Some(RecordedBase::Commit(commit))
}

#[derive(Deserialize)]
struct CopilotConfig {
    #[serde(default, rename = "installedPlugins", alias = "installed_plugins")]
    plugins: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(expecting = "a map with a plugin's folder")]
struct CopilotPlugin {
    name: String,
    #[serde(default)]
    marketplace: String,
    cache_path: PathBuf,
    /// Only of a plugin that came from no marketplace.
    source: Option<RecordedSource>,
}

fn read_copilot(copilot: &Path) -> Vec<InstallerItem> {
    let (record, settings) = (&copilot.join("config.json"), &copilot.join("settings.json"));
    let marketplace = |name: &str| {
        let written = read_record::<Value>(settings)?.unwrap_or_default();
        match &written["extraKnownMarketplaces"][name]["source"] {
            Value::Null => built_in(Installer::Copilot, name, settings),
            source => RecordedSource::deserialize(source)
                .map_err(|cause| malformed(settings, cause))?
                .locate(),
        }
    };
    let copy = |written: &Value| {
        let plugin = CopilotPlugin::deserialize(written).map_err(|it| malformed(record, it))?;
        if !plugin.cache_path.is_dir() {
            return Err(copy_is_gone(record));
        }
        let upstream = match plugin.source {
            Some(source) if plugin.marketplace.is_empty() => Upstream::Bundle(source.locate()?),
            _ => Upstream::ListedBelow {
                repository: marketplace(&plugin.marketplace)?,
                files: COPILOT_MARKETPLACES,
                name: plugin.name,
            },
        };
        Ok(InstallerCopy {
            folder: plugin.cache_path,
            upstream,
            base: None,
        })
    };
    list_record(Installer::Copilot, record, |config: CopilotConfig| {
        let named = |it: &Value| {
            (
                it["name"].as_str().unwrap_or("a plugin").to_owned(),
                copy(it),
            )
        };
        config.plugins.iter().map(named).collect()
    })
}

fn read_gemini(gemini: &Path) -> Vec<InstallerItem> {
    let read = |folder: PathBuf| {
        list_record(
            Installer::Gemini,
            &folder.join(GEMINI_RECORD),
            |source: RecordedSource| {
                // A linked extension runs where its author keeps it.
                if source.kind.as_deref() == Some("link") {
                    return Vec::new();
                }
                let name = folder
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned();
                let copy = source.locate().map(|upstream| InstallerCopy {
                    upstream: Upstream::Bundle(upstream),
                    base: source
                        .release_tag
                        .map(RecordedBase::ReleaseTag)
                        .or_else(|| head_of(&folder)),
                    folder,
                });
                vec![(name, copy)]
            },
        )
    };
    subfolders(&gemini.join("extensions"))
        .into_iter()
        .flat_map(read)
        .collect()
}
