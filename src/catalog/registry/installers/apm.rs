//! APM's `apm.lock.yaml`. It spreads a package over the tools' folders, so each skill or file that it copies as it is
//! becomes an agent. What it translates for a tool is left to it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_yaml::Value;

use super::copy::{
    Installer, InstallerCopy, InstallerItem, RecordedBase, Upstream, copy_is_gone, list_record,
    malformed,
};
use super::places::{SearchFolders, subfolders};
use crate::bundle::BundleKind;
use crate::bundle::one_file::split_ending;
use crate::catalog::registry::written_source::{git_source, unread_source};
use crate::error::Result;
use crate::source::{Source, join_inside};
use crate::store::Homes;
use crate::tree::split_tag;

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
    /// The same, where its spelling is not all in lower case.
    materialization_repo_url: Option<String>,
    #[serde(default)]
    is_insecure: bool,
    host: Option<String>,
    port: Option<u16>,
    resolved_commit: Option<String>,
    resolved_ref: Option<String>,
    /// The range of versions that `resolved_ref` was chosen from.
    constraint: Option<String>,
    virtual_path: Option<String>,
    source: Option<String>,
    /// From the package that declares it.
    local_path: Option<String>,
    /// From the lock's folder, for the dependency of a dependency.
    anchored_local_path: Option<String>,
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
                Ok(dependency) => all.extend(dependency.copies(path, root)),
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
    fn copies(&self, lock: &Path, root: &Path) -> Vec<(String, Result<InstallerCopy>)> {
        let parts = self
            .deployed_files
            .iter()
            .filter_map(|file| copied_part(file));
        let copies = BTreeMap::from_iter(parts).into_iter().map(|(path, kind)| {
            let name = match path.rsplit('/').next().unwrap_or(&path) {
                file if kind.is_one_file() => split_ending(file).0,
                folder => folder,
            };
            (
                name.to_owned(),
                self.copy(lock, &root.join(&path), name, kind),
            )
        });
        copies.collect()
    }

    fn copy(
        &self,
        lock: &Path,
        place: &Path,
        name: &str,
        kind: BundleKind,
    ) -> Result<InstallerCopy> {
        if !place.exists() {
            return Err(copy_is_gone(lock));
        }
        let collection = self.package(lock)?;
        let upstream = match collection.inside.ends_with(".md") {
            true => Upstream::Bundle(collection),
            false => Upstream::InCollection {
                collection,
                name: name.to_owned(),
                kind,
            },
        };
        Ok(InstallerCopy {
            folder: place.to_owned(),
            upstream,
            base: self.base(lock),
        })
    }

    fn base(&self, lock: &Path) -> Option<RecordedBase> {
        if let Some(commit) = &self.resolved_commit {
            return Some(RecordedBase::Commit(commit.clone()));
        }
        let package = lock
            .with_file_name("apm_modules")
            .join(join_inside("", &self.repo_url)?);
        if self.anchored_local_path.is_none() {
            return Some(RecordedBase::Package(package));
        }
        // The dependency of a dependency is one folder further down, which is named by a hash.
        let name = package.file_name()?;
        let mut found =
            Vec::from_iter(subfolders(package.parent()?).iter().map(|it| it.join(name)));
        found.retain(|it| it.is_dir());
        found
            .pop()
            .filter(|_| found.is_empty())
            .map(RecordedBase::Package)
    }

    fn package(&self, lock: &Path) -> Result<Source> {
        match (
            self.source.as_deref(),
            self.anchored_local_path
                .as_ref()
                .or(self.local_path.as_ref()),
        ) {
            (_, Some(path)) => Ok(Source::path(Homes::absolute(&lock.with_file_name(path))?)),
            (None | Some("git"), None) => {
                let range = self.range();
                let reference = range.as_deref().or(self.resolved_ref.as_deref());
                let folder = self.virtual_path.as_deref().unwrap_or_default();
                git_source(&self.repository(), reference, folder)
            }
            (Some(other), None) => Err(unread_source(other)),
        }
    }

    /// Its constraint, which is in npm's syntax, as a range of tags that are named like the one it got.
    fn range(&self) -> Option<String> {
        let constraint = self.constraint.as_deref()?.trim();
        let range = match constraint.strip_suffix(['x', 'X', '*']) {
            Some("") => ">=0".to_owned(),
            Some(start) if start.ends_with('.') => format!("~{}", start.trim_end_matches('.')),
            _ => Vec::from_iter(constraint.split_whitespace()).join(","),
        };
        let (prefix, _) = split_tag(self.resolved_ref.as_deref()?)?;
        // An exact version has no operator, or `=`.
        range
            .starts_with(['^', '~', '<', '>'])
            .then(|| format!("{prefix}{range}"))
    }

    fn repository(&self) -> String {
        let path = self
            .materialization_repo_url
            .as_ref()
            .unwrap_or(&self.repo_url);
        let scheme = if self.is_insecure { "http" } else { "https" };
        match (&self.host, self.port) {
            (Some(host), Some(port)) => format!("{scheme}://{host}:{port}/{path}"),
            (Some(host), None) => format!("{scheme}://{host}/{path}"),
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

/// The `TOOL/skills/NAME` that a deployed file is in, or the file itself if APM copies such a one as it is.
fn copied_part(file: &str) -> Option<(String, BundleKind)> {
    // A lock comes with a clone, so it may not lead out.
    let file = join_inside("", file).filter(|_| !file.starts_with('/'))?;
    let steps: Vec<&str> = file.split('/').collect();
    if let Some(skills) = steps.iter().position(|step| *step == "skills") {
        return Some((steps.get(..skills + 2)?.join("/"), BundleKind::Skill));
    }
    let kind = match steps[..] {
        [".claude" | ".cursor" | ".github" | ".copilot", "agents", _] => BundleKind::Subagent,
        [".github", "prompts", _] => BundleKind::Command,
        [".github", "instructions", _] => BundleKind::Rule,
        _ => return None,
    };
    file.ends_with(".md").then_some((file, kind))
}
