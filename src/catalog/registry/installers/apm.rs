//! APM's `apm.lock.yaml`. It spreads a package over a runtime's folders, and only its skills stay whole.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Deserialize;
use serde_yaml::Value;

use super::copy::{
    Installer, InstallerCopy, InstallerItem, RecordedBase, Upstream, copy_is_gone, list_record,
    malformed,
};
use super::places::SearchFolders;
use crate::catalog::registry::marketplace::{git_source, unread_source};
use crate::error::{Error, Result};
use crate::source::{Source, join_inside};
use crate::store::Homes;

const LOCK: &str = "apm.lock.yaml";

#[derive(Deserialize)]
struct ApmLock {
    #[serde(default)]
    dependencies: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(expecting = "a map with a package's source")]
struct ApmDependency {
    repo_url: String,
    host: Option<String>,
    port: Option<u16>,
    resolved_commit: Option<String>,
    resolved_ref: Option<String>,
    /// The range of versions that `resolved_ref` was chosen from.
    constraint: Option<String>,
    virtual_path: Option<String>,
    source: Option<String>,
    local_path: Option<String>,
    #[serde(default)]
    deployed_files: Vec<String>,
}

pub fn read(places: &SearchFolders) -> Vec<InstallerItem> {
    let mut all = Vec::new();
    if let Some(user) = &places.user {
        all.extend(read_lock(&user.home.join(".apm").join(LOCK), &user.home));
    }
    let read = |lock: &Path| read_lock(lock, &places.project);
    all.extend(places.read_in_project(Installer::Apm, LOCK, read));
    all
}

/// `root` is where the paths of the deployed files start.
fn read_lock(path: &Path, root: &Path) -> Vec<InstallerItem> {
    list_record(Installer::Apm, path, |lock: ApmLock| {
        let mut all = Vec::new();
        for (number, written) in (1..).zip(&lock.dependencies) {
            match ApmDependency::deserialize(written) {
                Ok(dependency) => all.extend(dependency.skills(path, root)),
                Err(cause) => {
                    let name = written["repo_url"].as_str().map(str::to_owned);
                    let name = name.unwrap_or_else(|| format!("dependency {number}"));
                    all.push((name, Err(malformed(path, cause))));
                }
            }
        }
        all
    })
}

impl ApmDependency {
    fn skills(&self, lock: &Path, root: &Path) -> Vec<(String, Result<InstallerCopy>)> {
        let deployed = self.deployed_files.iter();
        let folders: BTreeSet<String> = deployed.filter_map(|file| skill_folder(file)).collect();
        if folders.is_empty() {
            let fault = Error::invalid(
                "it has no skills, and APM spreads its other files over folders that packages share",
            );
            return vec![(self.repo_url.clone(), Err(fault))];
        }
        let skills = folders.iter().map(|folder| {
            let name = folder.rsplit('/').next().unwrap_or(folder);
            (name.to_owned(), self.copy(lock, &root.join(folder), name))
        });
        skills.collect()
    }

    fn copy(&self, lock: &Path, folder: &Path, name: &str) -> Result<InstallerCopy> {
        if !folder.is_dir() {
            return Err(copy_is_gone(lock));
        }
        Ok(InstallerCopy {
            folder: folder.to_owned(),
            upstream: Upstream::InCollection {
                collection: self.package(lock)?,
                name: name.to_owned(),
            },
            base: self.base(lock),
        })
    }

    fn base(&self, lock: &Path) -> Option<RecordedBase> {
        if let Some(commit) = &self.resolved_commit {
            return Some(RecordedBase::Commit(commit.clone()));
        }
        let package = join_inside("", &self.repo_url)?;
        Some(RecordedBase::Package(
            lock.with_file_name("apm_modules").join(package),
        ))
    }

    fn package(&self, lock: &Path) -> Result<Source> {
        match (self.source.as_deref(), &self.local_path) {
            (_, Some(path)) => Ok(Source::path(Homes::absolute(&lock.with_file_name(path))?)),
            (None | Some("git"), None) => {
                let reference = self.constraint.as_deref().or(self.resolved_ref.as_deref());
                let folder = self.virtual_path.as_deref().unwrap_or_default();
                git_source(&self.repository(), reference, folder)
            }
            (Some(other), None) => Err(unread_source(other)),
        }
    }

    fn repository(&self) -> String {
        let path = &self.repo_url;
        match (&self.host, self.port) {
            (Some(host), Some(port)) => format!("https://{host}:{port}/{path}"),
            (Some(host), None) => format!("https://{host}/{path}"),
            // The oldest locks have the host in the path. No owner's name has a dot.
            (None, _) if has_host(path) => format!("https://{path}"),
            (None, _) => path.clone(),
        }
    }
}

fn has_host(path: &str) -> bool {
    let first = path.split('/').next().unwrap_or_default();
    first.contains('.') && !path.contains(':')
}

/// The `RUNTIME/skills/NAME` that a deployed file is in. A lock comes with a clone, so it may not lead out.
fn skill_folder(file: &str) -> Option<String> {
    if file.starts_with('/') {
        return None;
    }
    let file = join_inside("", file)?;
    let steps: Vec<&str> = file.split('/').collect();
    let skills = steps.iter().position(|step| *step == "skills")?;
    Some(steps.get(..skills + 2)?.join("/"))
}
