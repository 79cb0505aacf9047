//! Which copy of a module a Python environment really imports. Nothing is run: installers leave a record (PEP 610).

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use url::Url;

use super::paths::entries;
use crate::bundle::read_if_file;
use crate::error::Result;
use crate::limits::Limits;
use crate::merge::edit::with_document;
use crate::store::durable;

const PROJECT_FILE: &str = "pyproject.toml";
const NAME_FIELDS: [&str; 2] = ["project.name", "tool.poetry.name"];

/// The name under which a folder installs, in the form that installers compare; none if its project file gives none.
pub fn distribution_of(folder: &Path, limits: &Limits) -> Option<String> {
    let bytes = read_if_file(&folder.join(PROJECT_FILE), limits.parsed_bytes).ok()??;
    let name = with_document(PROJECT_FILE, &bytes, limits.nesting, |_, document| {
        let mut fields = NAME_FIELDS.iter();
        let name = fields.find_map(|keys| document.data().at(keys)?.as_str());
        Ok(name.map(normalise))
    });
    name.ok()?
}

/// A virtual environment.
pub struct VirtualEnv<'a>(pub &'a Path);

/// An installer's record of where a distribution came from.
#[derive(Deserialize)]
struct DirectUrl {
    url: String,
    #[serde(default)]
    subdirectory: String,
    #[serde(default)]
    dir_info: FolderInstall,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FolderInstall {
    editable: bool,
}

/// A distribution that an environment imports from the folder that it was installed from.
pub struct EditableInstall {
    /// That folder, which may be gone.
    pub origin: PathBuf,
    /// Its `.dist-info` folder.
    record: PathBuf,
}

impl EditableInstall {
    /// Removes its import hooks and then its record, so that a run which is cut short finds it again.
    pub fn uninstall(&self, limits: &Limits) -> Result<()> {
        let listed = read_if_file(&self.record.join("RECORD"), limits.parsed_bytes)?;
        for line in String::from_utf8_lossy(&listed.unwrap_or_default()).lines() {
            let name = line.split(',').next().unwrap_or_default();
            let is_hook = name.ends_with(".pth") || name.ends_with(".py");
            if is_hook && !name.contains('/') {
                durable::remove(&self.record.with_file_name(name))?;
            }
        }
        durable::remove(&self.record)
    }
}

impl VirtualEnv<'_> {
    /// Whether the environment has the project in `folder` installed from there. A folder with no project always passes.
    pub fn runs(&self, folder: &Path, limits: &Limits) -> bool {
        let Ok(folder) = folder.canonicalize() else {
            return false;
        };
        let mut records = self.records().into_iter();
        let is_from_folder =
            |(_, record): (_, PathBuf)| origin(&record, limits).as_ref() == Some(&folder);
        match distribution_of(&folder, limits) {
            Some(distribution) => records
                .find(|(name, _)| *name == distribution)
                .is_some_and(is_from_folder),
            // Only running setup.py would tell its name, so any distribution from there will do.
            None => !folder.join("setup.py").exists() || records.any(is_from_folder),
        }
    }

    /// The editable installs, by the names of their distributions.
    pub fn editable_installs(&self, limits: &Limits) -> HashMap<String, EditableInstall> {
        let installs = self.records().into_iter().filter_map(|(name, record)| {
            let direct = DirectUrl::of(&record, limits).filter(|it| it.dir_info.editable)?;
            let origin = direct.folder()?;
            Some((name, EditableInstall { origin, record }))
        });
        installs.collect()
    }

    /// Each installed distribution's name, with its `.dist-info` folder.
    fn records(&self) -> Vec<(String, PathBuf)> {
        let mut records = Vec::new();
        for python in entries(&self.0.join("lib")) {
            for record in entries(&python.join("site-packages")) {
                let file_name = record.file_name().unwrap_or_default().to_string_lossy();
                let stem = file_name.strip_suffix(".dist-info");
                if let Some((name, _version)) = stem.and_then(|stem| stem.rsplit_once('-')) {
                    records.push((normalise(name), record.clone()));
                }
            }
        }
        records
    }
}

/// The folder that a distribution was installed from, if that folder still exists.
fn origin(record: &Path, limits: &Limits) -> Option<PathBuf> {
    DirectUrl::of(record, limits)?.folder()?.canonicalize().ok()
}

impl DirectUrl {
    fn of(record: &Path, limits: &Limits) -> Option<DirectUrl> {
        let bytes = read_if_file(&record.join("direct_url.json"), limits.parsed_bytes).ok()??;
        serde_json::from_slice(&bytes).ok()
    }

    fn folder(&self) -> Option<PathBuf> {
        let folder = Url::parse(&self.url).ok()?.to_file_path().ok()?;
        Some(folder.join(&self.subdirectory).components().collect())
    }
}

/// Case does not count in a distribution's name, and `-`, `_` and `.` are one.
fn normalise(name: &str) -> String {
    let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}
