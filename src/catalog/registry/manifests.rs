//! Recognises the folders that a search meets. A manifest whose stamp has not changed is not read again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::bundle::{BundleCandidate, Identity, Recognition, manifest_names};
use crate::error::Result;
use crate::limits::Limits;
use crate::platform::FileStamp;
use crate::store::ScratchFolder;
use crate::tree::Slug;

/// For each directory, the stamps of its manifests and what they said.
type StampedManifests = BTreeMap<PathBuf, (Vec<FileStamp>, Identity)>;

/// The manifests of the registered directories, as the last run left them and as this one finds them.
pub struct ManifestCache<'a> {
    scratch: &'a ScratchFolder,
    limits: &'a Limits,
    known: StampedManifests,
    seen: StampedManifests,
}

impl<'a> ManifestCache<'a> {
    pub fn load(scratch: &'a ScratchFolder, limits: &'a Limits) -> Self {
        ManifestCache {
            scratch,
            limits,
            known: scratch.load("registry", "manifests").unwrap_or_default(),
            seen: StampedManifests::new(),
        }
    }

    pub fn save(self) {
        if self.seen != self.known {
            self.scratch.save("registry", "manifests", &self.seen);
        }
    }

    /// What a folder or file is.
    pub fn recognise(&mut self, path: &Path) -> Result<Recognition> {
        let candidate = BundleCandidate::new(path, self.limits);
        let clock = self.scratch.clock();
        let mut stamps: Vec<FileStamp> = manifest_names()
            .filter_map(|name| FileStamp::of(&path.join(name)).ok())
            .collect();
        if stamps.is_empty() && !path.is_file() {
            return Ok(Recognition::Nothing);
        } else if stamps.is_empty() {
            return candidate.recognise();
        }
        let recognition = match self.known.get(path) {
            Some((known, identity)) if *known == stamps => Recognition::Bundle(identity.clone()),
            _ => candidate.recognise()?,
        };
        if let Recognition::Bundle(identity) = &recognition {
            // A manifest written in this tick of the clock may change again unnoticed.
            if !stamps.iter().all(|stamp| clock.has_passed(stamp)) {
                stamps.clear();
            }
            self.seen
                .insert(path.to_owned(), (stamps, identity.clone()));
        }
        Ok(recognition)
    }

    /// What a directory was called when its manifest was last sound. Its agents must not quietly follow another.
    pub fn last_slug(&mut self, path: &Path) -> Option<Slug> {
        let identity = self.known.get(path)?.1.clone();
        let slug = identity.bundle_slug.clone();
        self.seen.insert(path.to_owned(), (Vec::new(), identity));
        Some(slug)
    }
}
