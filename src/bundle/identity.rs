//! What a manifest says a bundle is.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::read_if_file;
use super::kinds::BundleKind;
use crate::document::{Document, Node};
use crate::error::Result;
use crate::limits::Limits;
use crate::merge::edit;
use crate::tree::{BundlePath, Digest, Listing, Slug};

/// A bundle's kind, names and version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub kind: BundleKind,
    /// The manifest's path and digest. While the digest holds, the manifest need not be parsed again.
    pub manifest: Option<(String, Digest)>,
    pub bundle_slug: Slug,
    /// What an agent of this bundle is called unless the operator says otherwise.
    pub agent_slug: Slug,
    pub version: Option<String>,
    pub declares_modules: bool,
    /// The name of the file, for a kind that is one file. An agent has the name of its live file here, and each of
    /// its releases is listed under that name, so that no merge ever names a neighbour.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<BundlePath>,
}

impl Identity {
    /// A directory with no manifest, under the name that it was given.
    pub fn plain(slug: &Slug) -> Identity {
        Identity {
            kind: BundleKind::Plain,
            manifest: None,
            bundle_slug: slug.clone(),
            agent_slug: slug.clone(),
            version: None,
            declares_modules: false,
            file: None,
        }
    }

    /// The folder at which the paths of a listing start, for a copy at `place`.
    pub fn root_of<'p>(&self, place: &'p Path) -> &'p Path {
        match self.file {
            Some(_) => place.parent().unwrap_or(place),
            None => place,
        }
    }

    /// All that is the bundle's in the folder `root`: that folder, or its one file there.
    pub fn place_in(&self, root: &Path) -> PathBuf {
        match &self.file {
            Some(name) => root.join(name),
            None => root.to_owned(),
        }
    }

    /// What a copy of the bundle is, as a word for messages.
    pub fn noun(&self) -> &'static str {
        match self.file {
            Some(_) => "file",
            None => "directory",
        }
    }

    /// The manifest's path in the bundle.
    pub fn manifest_path(&self) -> Option<&str> {
        self.manifest.as_ref().map(|(path, _)| path.as_str())
    }

    /// Parses the manifest in `folder`, and runs `read` on it. A missing file is read as empty.
    pub fn with_manifest<T>(
        &self,
        folder: &Path,
        limits: &Limits,
        read: impl FnOnce(&Document<'_>) -> Result<T>,
    ) -> Result<T> {
        let name = self.manifest_path().unwrap_or_default();
        let bytes = read_if_file(&folder.join(name), limits.parsed_bytes)?.unwrap_or_default();
        edit::with_document(name, &bytes, limits.nesting, |_, document| read(document))
    }

    /// What the manifest in `folder` says the bundle is for.
    pub fn description(&self, folder: &Path, limits: &Limits) -> Option<String> {
        let text = self.with_manifest(folder, limits, |it| Ok(self.description_in(it)));
        text.ok()?
    }

    /// Like [`Identity::description`], for a manifest that is already parsed.
    pub fn description_in(&self, manifest: &Document<'_>) -> Option<String> {
        let text = text_at(manifest.data(), self.kind.traits().description)?;
        Some(text.trim().to_owned())
    }

    /// Whether `listing` has the very manifest that this was read from.
    pub fn describes(&self, listing: &Listing) -> bool {
        let Some((path, digest)) = &self.manifest else {
            return false;
        };
        listing.get(path).map(|state| state.digest) == Some(*digest)
    }
}

pub(super) fn text_at(manifest: &Node<'_>, keys: Option<&str>) -> Option<String> {
    Some(manifest.at(keys?)?.text()?.to_owned())
}
