//! A registry index: keys with versions, each an archive and a path in it, and named groups of keys.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::bundle::{read_if_file, slugify};
use crate::document::Text;
use crate::error::{Error, ErrorKind, Result, did_you_mean};
use crate::source::{Place, Source, Sources, join_inside};

#[derive(Deserialize)]
struct Written {
    agents: BTreeMap<String, Versions>,
    #[serde(default)]
    bundles: BTreeMap<String, Group>,
}

#[derive(Deserialize)]
struct Versions {
    versions: BTreeMap<String, Release>,
}

#[derive(Deserialize)]
struct Release {
    tarball: String,
    #[serde(default)]
    subdir: String,
}

#[derive(Deserialize)]
struct Group {
    agents: Vec<String>,
}

pub struct Index {
    source: Source,
    written: Written,
    /// Why this is the last good copy and not the remote's answer.
    pub doubt: Option<Error>,
    /// How many seconds ago the remote sent it, if it was not asked in this run.
    pub age: Option<u64>,
}

/// Whether a registered location is an index, and not a directory.
pub fn is_index(location: &str) -> bool {
    location.contains("://") || (location.ends_with(".json") && !Path::new(location).is_dir())
}

/// Orders versions by their numeric parts; one with a suffix such as `-rc.1` comes before the one without.
fn version_key(version: &str) -> (Vec<u64>, bool, Vec<u64>) {
    let numbers = |text: &str| {
        text.split(|letter: char| !letter.is_ascii_digit())
            .filter_map(|part| part.parse().ok())
            .collect()
    };
    let suffix = version
        .find('-')
        .filter(|at| version[at + 1..].starts_with(char::is_alphabetic));
    let (release, suffix) = version.split_at(suffix.unwrap_or(version.len()));
    (numbers(release), suffix.is_empty(), numbers(suffix))
}

fn find<'m, T>(map: &'m BTreeMap<String, T>, name: &str) -> Option<(&'m String, &'m T)> {
    let slug = slugify(name).ok();
    map.get_key_value(name).or_else(|| {
        map.iter()
            .find(|(key, _)| slug.is_some() && slugify(key).ok() == slug)
    })
}

impl Index {
    pub fn load(location: &str, sources: &Sources<'_>) -> Result<Index> {
        let source = Source::parse(location)?;
        sources.credentials.trust(&source);
        let (resolved, checkout) =
            sources.open_or_last_good(&source, None, |resolved| sources.checkout(resolved))?;
        let (age, doubt) = (resolved.age(), resolved.outage().cloned());
        let mut path = checkout.path;
        if let Some(only) = std::fs::read_dir(&path)
            .ok()
            .and_then(|mut files| files.next()?.ok())
        {
            path = only.path();
        }
        let bytes = read_if_file(&path, 64 << 20)?.unwrap_or_default();
        let written = serde_json::from_str(
            &Text::decode(&bytes)
                .map(|text| text.body)
                .unwrap_or_default(),
        )
        .map_err(|cause| {
            let kind = if source.is_remote() {
                ErrorKind::Unreachable
            } else {
                ErrorKind::Failed
            };
            Error::new(format!("{source} is not a registry index: {cause}"))
                .of_kind(kind)
                .with_hint("give the URL of a registry-index.json")
        })?;
        Ok(Index {
            source,
            written,
            doubt,
            age,
        })
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.written.agents.keys().map(String::as_str)
    }

    /// The key that a slug stands for.
    pub fn key(&self, name: &str) -> Option<&str> {
        find(&self.written.agents, name).map(|(key, _)| key.as_str())
    }

    /// The members of a group, each `key` or `key@version`.
    pub fn group(&self, name: &str) -> Option<&[String]> {
        find(&self.written.bundles, name).map(|(_, group)| group.agents.as_slice())
    }

    /// A version, by default the newest, and its source.
    pub fn release(&self, key: &str, version: Option<&str>) -> Result<(&str, Source)> {
        let versions = self.written.agents.get(key).map(|entry| &entry.versions);
        let found = match version {
            Some(version) => versions.and_then(|versions| versions.get_key_value(version)),
            None => versions.and_then(|versions| {
                versions
                    .iter()
                    .max_by_key(|(version, _)| version_key(version))
            }),
        };
        let (version, release) = found.ok_or_else(|| {
            let known: Vec<&str> = versions
                .into_iter()
                .flatten()
                .map(|(version, _)| version.as_str())
                .collect();
            let hint = match known.is_empty() {
                true => did_you_mean(key, self.keys())
                    .unwrap_or_else(|| "`agent registry list` shows what it has".to_owned()),
                false => format!("it has {}", known.join(", ")),
            };
            Error::new(format!(
                "{} has no `{key}{}`",
                self.source,
                version
                    .map(|version| format!("@{version}"))
                    .unwrap_or_default()
            ))
            .with_hint(hint)
        })?;
        let address = match &self.source.place {
            Place::Http(url) => url::Url::parse(url)
                .and_then(|url| url.join(&release.tarball))
                .map_or(release.tarball.clone(), String::from),
            Place::Path(path) if !release.tarball.contains("://") => {
                path.with_file_name(&release.tarball).display().to_string()
            }
            _ => release.tarball.clone(),
        };
        let source = Source::parse(&address)?;
        let inside = join_inside(&source.inside, &release.subdir).ok_or_else(|| {
            Error::new(format!(
                "{} gives `{key}` a subdir that leads outside its archive",
                self.source
            ))
            .with_hint("ask the index's maintainer to correct it")
        })?;
        let source = source.with_inside(inside);
        if self.source.is_remote() && !source.is_remote() {
            return Err(Error::new(format!(
                "{} names the local path {source} for `{key}`",
                self.source
            ))
            .with_hint("a remote index may name only remote archives"));
        }
        Ok((version, source))
    }
}
