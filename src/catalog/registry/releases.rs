//! An index of releases, as AWARE's `registry-index.json`: keys with versions, and groups of keys.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::content::IndexContent;
use super::entry::{IndexEntry, ListedRelease};
use crate::error::{Error, Result};
use crate::source::{Source, SourcePlace};
use crate::tree::Slug;

#[derive(Deserialize)]
struct ReleaseIndex {
    agents: BTreeMap<String, Value>,
    #[serde(default)]
    bundles: BTreeMap<String, AgentGroup>,
}

#[derive(Deserialize)]
struct ReleaseList {
    versions: BTreeMap<String, ReleaseArchive>,
}

#[derive(Deserialize)]
struct ReleaseArchive {
    tarball: String,
    #[serde(default)]
    subdir: String,
}

#[derive(Deserialize)]
struct AgentGroup {
    agents: Vec<String>,
}

/// Reads the index that `file` names.
pub fn parse(json: &Value, file: &Source) -> serde_json::Result<IndexContent> {
    let written = ReleaseIndex::deserialize(json)?;
    let mut content = IndexContent::default();
    for (index, (key, versions)) in written.agents.iter().enumerate() {
        let entry = match Slug::new(key) {
            Ok(slug) => IndexEntry::new(key, slug, releases(key, versions, file)),
            Err(error) => IndexEntry::nameless(index + 1, error.about(file)),
        };
        content.entries.push(IndexEntry {
            listed_in: Some(file.clone()),
            ..entry
        });
    }
    for (name, group) in written.bundles {
        content.groups.insert(name, group.agents);
    }
    Ok(content)
}

fn releases(key: &str, versions: &Value, file: &Source) -> Vec<ListedRelease> {
    let versions = match ReleaseList::deserialize(versions) {
        Ok(written) => written.versions,
        Err(cause) => {
            let fault =
                Error::invalid(format!("{file} has a malformed entry for `{key}`: {cause}"));
            return vec![ListedRelease::failed(fault.with_hint(ASK_MAINTAINER))];
        }
    };
    let releases = versions
        .into_iter()
        .map(|(version, archive)| ListedRelease {
            version: Some(version),
            source: locate(key, &archive, file),
        });
    releases.collect()
}

const ASK_MAINTAINER: &str = "ask the index's maintainer to correct it";

fn locate(key: &str, archive: &ReleaseArchive, file: &Source) -> Result<Source> {
    let address = match &file.place {
        SourcePlace::Http(url) => url::Url::parse(url)
            .and_then(|url| url.join(&archive.tarball))
            .map_or(archive.tarball.clone(), String::from),
        SourcePlace::Path(path) if !archive.tarball.contains("://") => {
            path.with_file_name(&archive.tarball).display().to_string()
        }
        _ => archive.tarball.clone(),
    };
    let source = Source::parse(&address)?;
    let Some(source) = source.join(&archive.subdir) else {
        let message = format!("{file} gives `{key}` a subdir that leads outside its archive");
        return Err(Error::invalid(message).with_hint(ASK_MAINTAINER));
    };
    if file.is_remote() && !source.is_remote() {
        let message = format!("{file} names the local path {source} for `{key}`");
        return Err(
            Error::invalid(message).with_hint("a remote index may name only remote archives")
        );
    }
    Ok(source)
}
