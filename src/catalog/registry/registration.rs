//! What has been registered: by `registry add`, in drop-in files and in `AGENT_BUNDLES_PATH`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::project::is_project;
use super::search::split_pattern;
use crate::bundle::{read_if_file, read_settings};
use crate::document::FileFormat;
use crate::error::{Error, IoContext, Result};
use crate::source::Source;
use crate::store::Homes;
use crate::tree::Slug;

const PATH_VARIABLE: &str = "AGENT_BUNDLES_PATH";
const LARGEST_DROP_IN: u64 = 1 << 20;

/// One thing that was registered.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Registration {
    pub location: String,
    /// `registry add`, `AGENT_BUNDLES_PATH`, or the path of a drop-in file.
    pub registered_by: String,
    pub state: RegistrationState,
    /// The slug that a drop-in file gives it.
    #[serde(skip)]
    pub(super) slug: Option<Slug>,
    /// The slugs of the bundles that the search of its directory found.
    #[serde(skip)]
    pub found: Vec<Slug>,
    /// The folders with a marketplace that the search met.
    #[serde(skip)]
    pub marketplaces: Vec<String>,
}

/// What a registered location is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RegistrationState {
    Bundle,
    /// A directory that is searched on each run.
    Root,
    /// A file that lists bundles, or a repository, archive or project that holds them.
    Index,
    /// Its directory is gone, so it is skipped.
    Missing,
}

impl Registration {
    fn new(location: String, registered_by: &str, slug: Option<Slug>) -> Registration {
        Registration {
            state: RegistrationState::of(&location),
            location,
            registered_by: registered_by.to_owned(),
            slug,
            found: Vec::new(),
            marketplaces: Vec::new(),
        }
    }
}

impl RegistrationState {
    /// What a location is, short of looking inside it.
    pub fn of(location: &str) -> RegistrationState {
        if is_url(location) {
            return RegistrationState::Index;
        }
        let is_packed = location.ends_with(".json") || Source::path(location).is_archive();
        let path = Path::new(location);
        if (is_packed && path.is_file()) || is_project(path) {
            RegistrationState::Index
        } else if split_pattern(location).0.exists() {
            RegistrationState::Root
        } else {
            RegistrationState::Missing
        }
    }
}

fn is_url(location: &str) -> bool {
    if location.contains("://") {
        return true;
    }
    !location.starts_with('/') && Source::parse(location).is_ok_and(|source| source.is_remote())
}

/// Every registration, or the fault that stands in its place.
pub fn read_all(added: Vec<String>, homes: &Homes) -> Vec<Result<Registration>> {
    let mut all = Vec::new();
    for location in added {
        all.push(Ok(Registration::new(location, "registry add", None)));
    }
    let files = drop_in_files(&homes.drop_ins());
    for file in files.iter().flatten() {
        all.extend(read_drop_in(file).unwrap_or_else(|fault| vec![Err(fault)]));
    }
    all.extend(files.err().map(Err));
    let listed = std::env::var_os(PATH_VARIABLE).unwrap_or_default();
    for path in std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()) {
        let location = Homes::as_typed(&path).map(|path| path.display().to_string());
        all.push(location.map(|location| Registration::new(location, PATH_VARIABLE, None)));
    }
    all
}

/// Lists the drop-in files in order. A folder that is there and cannot be listed is an error, since
/// what it registers is unknown.
fn drop_in_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    if folder.is_dir() {
        for entry in folder.read_dir().at("list", folder)?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_settings = matches!(
                FileFormat::of(&name),
                Some(FileFormat::Json | FileFormat::Yaml)
            );
            files.extend((is_settings && !name.starts_with('.')).then(|| entry.path()));
        }
    }
    files.sort();
    Ok(files)
}

fn read_drop_in(file: &Path) -> Result<Vec<Result<Registration>>> {
    let name = file.display().to_string();
    let bytes = read_if_file(file, LARGEST_DROP_IN)?.unwrap_or_default();
    let entries: BTreeMap<String, Option<String>> = read_settings(&name, &bytes)?;
    let registrations = entries.into_iter().map(|(slug, location)| {
        drop_in_entry(file, &slug, location.unwrap_or_default()).map_err(|fault| fault.about(&name))
    });
    Ok(registrations.collect())
}

fn drop_in_entry(file: &Path, slug: &str, mut location: String) -> Result<Registration> {
    if location.trim().is_empty() {
        let fault = Error::invalid(format!("`{slug}` has an empty value"));
        return Err(fault.with_hint("give the bundle's path or URL there, or remove the line"));
    }
    if !is_url(&location) {
        location = Homes::absolute(&file.with_file_name(location))?
            .display()
            .to_string();
    }
    let registered_by = file.display().to_string();
    Ok(Registration::new(
        location,
        &registered_by,
        Some(Slug::new(slug)?),
    ))
}
