//! The names by which Amplifier knows bundles: its built-in ones, and those that its `registry.json` remembers.
//!
//! For each bundle that it has loaded, that file has the address and the real folder. An include such as `NAME:path`
//! is looked up there and is never redirected, so it would stay at the commit that was loaded first.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::ranks::RankedEntry;
use super::redirects::{Redirect, address_behind};
use super::settings::{SourcesSection, split_uri};
use crate::bundle::read_if_file;
use crate::error::Result;
use crate::limits::Limits;
use crate::store::{Homes, durable};

/// The address of a name that is built into Amplifier's command line.
pub fn built_in(name: &str) -> Option<String> {
    let foundation = "git+https://github.com/microsoft/amplifier-foundation@main";
    let inside = |path: &str| format!("{foundation}#subdirectory={path}");
    Some(match name {
        "foundation" => foundation.to_owned(),
        "anchors" | "anchors-amp-dev" => inside(&format!("bundles/{name}/bundle.md")),
        "amplifier-dev" => inside("bundles/amplifier-dev.yaml"),
        "exp-delegation" => inside("experiments/delegation-only/bundle.md"),
        "recipes" | "design-intelligence" | "notify" | "modes" | "routing-matrix" => {
            format!("git+https://github.com/microsoft/amplifier-bundle-{name}@main")
        }
        _ => return None,
    })
}

/// `registry.json`, with the edits made since it was read.
pub struct RememberedBundles {
    pub path: PathBuf,
    content: Value,
}

impl RememberedBundles {
    /// As for Amplifier, a file that cannot be read remembers nothing.
    pub fn read(amplifier_home: &Path, limits: &Limits) -> RememberedBundles {
        let path = amplifier_home.join("registry.json");
        let bytes = read_if_file(&path, limits.parsed_bytes).ok().flatten();
        let content = serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default();
        RememberedBundles { path, content }
    }

    pub fn address_of(&self, name: &str) -> Option<&str> {
        self.content["bundles"][name]["uri"].as_str()
    }

    /// Leads each name to what the redirects lead to, and away from the links in `folder` that are no longer `wanted`.
    /// Returns the names that this has changed.
    pub fn correct(
        &mut self,
        folder: &Path,
        wanted: &[Redirect],
        in_force: &[RankedEntry],
    ) -> Vec<String> {
        let mut changed = Vec::new();
        let bundles = self
            .content
            .get_mut("bundles")
            .and_then(Value::as_object_mut);
        for (name, state) in bundles.into_iter().flatten() {
            let Some(uri) = state["uri"].as_str() else {
                continue;
            };
            let link = split_uri(uri).0;
            let is_wanted = wanted.iter().any(|it| it.entry.path() == link);
            let right = match redirected(name, uri, in_force) {
                Some(right) if split_uri(&right).0.starts_with(folder) => right,
                _ if !link.starts_with(folder) => continue,
                _ if is_wanted => uri.to_owned(),
                _ => {
                    // An address that is not known any more is better forgotten than followed.
                    state["uri"] = address_behind(uri).into();
                    state["local_path"] = Value::Null;
                    changed.push(name.clone());
                    continue;
                }
            };
            let (link, fragment) = split_uri(&right);
            let is_elsewhere = |loaded: &str| {
                !Homes::resolved(Path::new(loaded)).starts_with(Homes::resolved(link))
            };
            if state["local_path"].as_str().is_some_and(is_elsewhere) {
                let inside = fragment.split_once('=').unwrap_or_default().1;
                let path: PathBuf = link.join(inside).components().collect();
                state["local_path"] = path.display().to_string().into();
                state["uri"] = right.into();
                changed.push(name.clone());
            }
        }
        if let Some(Value::Object(bundles)) = self.content.get_mut("bundles") {
            bundles.retain(|name, state| !changed.contains(name) || state["uri"].is_string());
        }
        changed
    }

    pub fn save(&self) -> Result<()> {
        durable::replace(
            &self.path,
            format!("{:#}", self.content).as_bytes(),
            None,
            None,
        )
    }
}

/// Where the settings send a remembered bundle, if anywhere.
fn redirected(name: &str, uri: &str, in_force: &[RankedEntry]) -> Option<String> {
    let entries = |section| {
        in_force
            .iter()
            .map(|it| &it.entry)
            .filter(move |it| it.section == section)
    };
    if let Some(added) = entries(SourcesSection::Added).find(|it| it.key == name) {
        return Some(added.value.clone());
    }
    // Amplifier gives a built-in name its own address again at each start.
    let by_address =
        entries(SourcesSection::Bundles).find(|it| uri.split('#').next() == Some(&it.key));
    let entry = by_address.filter(|_| built_in(name).is_none())?;
    Some(format!("{}{}", entry.value, split_uri(uri).1))
}
