//! The modules that Amplifier has installed into its Python environment.
//!
//! It installs a module only if the environment has no distribution of that name. A later commit thus runs with the
//! first one's dependencies and entry points. We remove that install, and Amplifier makes a new one as it starts, so
//! no build of a module is ever run from here.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::bundle::read_if_file;
use crate::merge::derived::sha256;
use crate::runtime::python::{EditableInstall, VirtualEnv, distribution_of};
use crate::store::{Homes, Store};

/// `cache/install-state.json`.
#[derive(Deserialize)]
struct InstallState {
    /// The interpreter, in the `bin` of its environment.
    python: PathBuf,
    /// By the real folder that was installed.
    modules: HashMap<PathBuf, InstalledModule>,
}

#[derive(Deserialize)]
struct InstalledModule {
    pyproject_hash: String,
}

/// What Amplifier has installed for the distribution in one folder.
pub struct InstalledPackage {
    pub distribution: String,
    pub install: EditableInstall,
    pub is_from_folder: bool,
    /// Whether it was installed from a project file that says something else, or that is no longer known.
    pub is_outdated: bool,
}

/// The installs that stand for `folders`. A wheel or a developer's checkout is none of ours to replace.
pub fn installed_for(
    store: &Store,
    amplifier_home: &Path,
    folders: &[PathBuf],
) -> Vec<InstalledPackage> {
    let (limits, clones) = (&store.config.limits, amplifier_home.join("cache"));
    let read = |path: PathBuf| read_if_file(&path, limits.parsed_bytes).ok().flatten();
    let state = read(clones.join("install-state.json")).unwrap_or_default();
    let Ok(state) = serde_json::from_slice::<InstallState>(&state) else {
        return Vec::new();
    };
    let environment = state.python.ancestors().nth(2).unwrap_or(&state.python);
    let mut installs = VirtualEnv(environment).editable_installs(limits);
    let fingerprint = |folder: &Path| {
        let files = ["pyproject.toml", "requirements.txt"].into_iter();
        let parts = files.filter_map(|name| Some([name.into(), read(folder.join(name))?].concat()));
        format!(
            "sha256:{}",
            sha256(&parts.collect::<Vec<Vec<u8>>>().concat())
        )
    };
    let caches = [clones.clone(), store.homes.cache_root()].map(|it| Homes::resolved(&it));
    let packages = folders.iter().filter_map(|folder| {
        let distribution = distribution_of(folder, limits)?;
        let install = installs.remove(&distribution)?;
        let origin = Homes::resolved(&install.origin);
        let is_from_folder = origin == Homes::resolved(folder);
        let noted = state.modules.get(&origin);
        let is_amplifiers = noted.is_some() && !origin.exists();
        if !is_from_folder && !is_amplifiers && !caches.iter().any(|it| origin.starts_with(it)) {
            return None;
        }
        let then = noted.map_or_else(|| fingerprint(&origin), |it| it.pyproject_hash.clone());
        Some(InstalledPackage {
            is_outdated: then != fingerprint(folder),
            distribution,
            install,
            is_from_folder,
        })
    });
    packages.collect()
}
