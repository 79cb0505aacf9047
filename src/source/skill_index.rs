//! A site's well-known index of skills, in its two forms.
//!
//! A skill's address is `INDEX#subdirectory=NAME`, as if the index were an archive with a folder for each skill. So the
//! digest and the list of files always come from the index, and an address needs to carry neither.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::address::{Source, SourcePlace, join_inside, without_query};
use super::left_out::is_sha256;
use crate::bundle::SKILL_MANIFEST;
use crate::error::{Error, Result};
use crate::tree::BundlePath;
use crate::wording::PROGRAM;

const SCHEMA: &str = "https://schemas.agentskills.io/discovery/0.2.0/schema.json";

/// Where a site has its index, the newer place first.
pub const FOLDERS: [&str; 2] = ["/.well-known/agent-skills", "/.well-known/skills"];

/// The skills of an index.
pub struct SkillIndex(pub Vec<PublishedSkill>);

pub struct PublishedSkill {
    pub name: String,
    pub description: Option<String>,
    /// An entry that is malformed fails only when it is used.
    pub files: Result<PublishedFiles>,
}

/// Where the files of a skill are.
pub enum PublishedFiles {
    /// Form 0.1.0: each at `NAME/FILE` beside the index.
    Listed(Vec<BundlePath>),
    /// Form 0.2.0: a SKILL.md alone, or an archive.
    Artifact {
        url: String,
        sha256: String,
        is_archive: bool,
    },
}

#[derive(Deserialize)]
struct WrittenArtifact {
    r#type: String,
    url: String,
    digest: String,
}

impl SkillIndex {
    /// Reads the index at `file`; none if the JSON is of another kind.
    pub fn parse(json: &Value, file: &Source) -> Option<Result<SkillIndex>> {
        let skills = json["skills"]
            .as_array()
            .filter(|it| it.iter().all(Value::is_object))?;
        let schema = json.get("$schema");
        if let Some(unknown) = schema.filter(|it| *it != SCHEMA) {
            let error = Error::invalid(format!("{file} is an index of the unknown form {unknown}"));
            return Some(Err(error.with_hint(format!(
                "the forms 0.1.0 and 0.2.0 are read; a newer `{PROGRAM}` may know it"
            ))));
        }
        let SourcePlace::Http(url) = &file.place else {
            let error = Error::invalid(format!("{file} is a site's index of skills"));
            return Some(Err(error.with_hint("give the URL that it is served at")));
        };
        let skills = skills.iter().map(|entry| {
            let name = entry["name"].as_str().unwrap_or_default();
            let files = match schema {
                _ if name.contains('/') || BundlePath::new(name).is_err() => {
                    Err("its name cannot be a folder's".to_owned())
                }
                Some(_) => artifact(entry, url),
                None => listed_files(entry),
            };
            PublishedSkill {
                name: name.to_owned(),
                description: entry["description"].as_str().map(str::to_owned),
                files: files.map_err(|fault| {
                    let error = Error::new(format!(
                        "{file} has a malformed entry for `{name}`: {fault}"
                    ));
                    error.with_hint("ask the index's maintainer to correct it")
                }),
            }
        });
        Some(Ok(SkillIndex(skills.collect())))
    }

    /// The files of the skill that `source` is in.
    pub(super) fn files_of<'s>(&self, source: &'s Source) -> Result<(&'s str, &PublishedFiles)> {
        let name = source.inside.split('/').next().unwrap_or_default();
        let Some(skill) = self.0.iter().find(|it| it.name == name) else {
            let error = Error::not_found(format!("{} has no `{name}`", source.key()));
            return Err(error.with_hint(format!("`{PROGRAM} inspect` lists what an index holds")));
        };
        Ok((name, skill.files.as_ref().map_err(Error::clone)?))
    }
}

fn artifact(entry: &Value, index_url: &str) -> Result<PublishedFiles, String> {
    let written = WrittenArtifact::deserialize(entry).map_err(|cause| cause.to_string())?;
    let url = Url::parse(index_url)
        .and_then(|it| it.join(&written.url))
        .ok();
    let url = url.filter(|it| matches!(it.scheme(), "http" | "https"));
    let sha256 = written
        .digest
        .strip_prefix("sha256:")
        .filter(|it| is_sha256(it));
    Ok(PublishedFiles::Artifact {
        url: url.ok_or("its `url` is not on the web")?.into(),
        sha256: sha256
            .ok_or("its `digest` is not `sha256:` and 64 hex digits")?
            .to_ascii_lowercase(),
        is_archive: match written.r#type.as_str() {
            "archive" => true,
            "skill-md" => false,
            other => return Err(format!("the type `{other}` is not known")),
        },
    })
}

fn listed_files(entry: &Value) -> Result<PublishedFiles, String> {
    let written = Vec::<String>::deserialize(&entry["files"])
        .map_err(|_| "its `files` is no list of paths")?;
    let mut paths = BTreeSet::new();
    for path in &written {
        let inside = join_inside("", path).filter(|_| !path.starts_with('/'));
        let inside = inside.ok_or_else(|| format!("`{path}` leads outside the skill"))?;
        // `npx skills` asks for this spelling, whichever is listed.
        let inside = if inside.eq_ignore_ascii_case(SKILL_MANIFEST) {
            SKILL_MANIFEST
        } else {
            &inside
        };
        paths.insert(
            BundlePath::new(inside).map_err(|invalid| format!("`{path}`: {}", invalid.fault))?,
        );
    }
    if !paths.iter().any(|path| path.as_str() == SKILL_MANIFEST) {
        return Err(format!("it lists no {SKILL_MANIFEST}"));
    }
    Ok(PublishedFiles::Listed(paths.into_iter().collect()))
}

impl Source {
    /// Whether it names something inside a downloaded JSON file, which only an index of skills can hold.
    pub fn is_skill_of_site(&self) -> bool {
        let is_json = |url: &str| without_query(url).ends_with(".json");
        !self.inside.is_empty() && matches!(&self.place, SourcePlace::Http(url) if is_json(url))
    }

    /// Whether both are well-known indexes of one site.
    pub fn is_of_same_site(&self, other: &Source) -> bool {
        let [one, other] = [self, other].map(|index| {
            let url = index.url()?.strip_suffix("/index.json")?;
            FOLDERS.iter().find_map(|folder| url.strip_suffix(folder))
        });
        one.is_some() && one == other
    }

    /// For a URL in a well-known folder: the index there, and what follows the folder.
    pub(super) fn in_well_known_folder(&self) -> Option<(Source, &str)> {
        let SourcePlace::Http(url) = &self.place else {
            return None;
        };
        FOLDERS.iter().find_map(|folder| {
            let (site, rest) = url.split_once(folder)?;
            let place = SourcePlace::Http(format!("{site}{folder}/index.json"));
            let index = Source {
                place,
                ..self.clone()
            };
            (rest.is_empty() || rest.starts_with('/')).then_some((index, rest.trim_matches('/')))
        })
    }
}
