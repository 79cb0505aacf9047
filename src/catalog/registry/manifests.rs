//! Recognises the folders that a search meets. A manifest whose stamp has not changed is not read again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::bundle::plugin::PROGRAM_FIELDS;
use crate::bundle::{BundleCandidate, BundleKind, Identity, Recognition, manifest_names};
use crate::error::Result;
use crate::limits::Limits;
use crate::platform::FileStamp;
use crate::source::join_inside;
use crate::store::ScratchFolder;
use crate::tree::Slug;

/// For each directory, the stamps of its manifests and what they said.
type StampedManifests = BTreeMap<PathBuf, (Vec<FileStamp>, Identity, ManifestOffer)>;

/// What a manifest says of what its author publishes.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ManifestOffer {
    /// A skill's `metadata.internal`.
    pub is_internal: bool,
    /// The folders that a plugin's `skills` names.
    pub skills: Vec<String>,
    /// Whether a plugin names servers or hooks.
    pub has_programs: bool,
}

impl ManifestOffer {
    fn read(identity: &Identity, folder: &Path, limits: &Limits) -> ManifestOffer {
        if !matches!(identity.kind, BundleKind::Skill | BundleKind::Plugin) {
            return ManifestOffer::default();
        }
        let offer = identity.with_manifest(folder, limits, |manifest| {
            let data = manifest.data();
            let internal = data.at("metadata.internal").and_then(|it| it.text());
            let skills = data.get("skills").into_iter();
            let skills = skills.flat_map(|it| std::iter::once(it).chain(it.items()));
            let mut programs = PROGRAM_FIELDS.iter().filter_map(|field| data.get(field));
            Ok(ManifestOffer {
                has_programs: programs.any(|it| it.as_str().is_some() || !it.entries().is_empty()),
                is_internal: internal.is_some_and(|it| it.eq_ignore_ascii_case("true")),
                skills: Vec::from_iter(skills.filter_map(|it| join_inside("", it.as_str()?))),
            })
        });
        // Tools load a skill whose front matter does not parse.
        offer.unwrap_or_default()
    }
}

/// The manifests of a search, as the last run left them and as this one finds them.
pub struct ManifestCache<'a> {
    scratch: Option<&'a ScratchFolder>,
    limits: &'a Limits,
    known: StampedManifests,
    seen: StampedManifests,
}

impl<'a> ManifestCache<'a> {
    pub fn load(scratch: &'a ScratchFolder, limits: &'a Limits) -> Self {
        ManifestCache {
            scratch: Some(scratch),
            known: scratch.load("registry", "manifests").unwrap_or_default(),
            ..ManifestCache::unsaved(limits)
        }
    }

    /// One that reads every manifest, and keeps nothing for the next run.
    pub fn unsaved(limits: &'a Limits) -> Self {
        ManifestCache {
            scratch: None,
            limits,
            known: StampedManifests::new(),
            seen: StampedManifests::new(),
        }
    }

    pub fn save(self) {
        if let Some(scratch) = self.scratch.filter(|_| self.seen != self.known) {
            scratch.save("registry", "manifests", &self.seen);
        }
    }

    /// What a folder or file is. `name` is what the folder is called at its source, if that differs.
    pub fn recognise(
        &mut self,
        path: &Path,
        name: Option<&str>,
    ) -> Result<(Recognition, ManifestOffer)> {
        let mut candidate = BundleCandidate::new(path, self.limits);
        if let Some(name) = name {
            candidate = candidate.in_folder(name);
        }
        let clock = self.scratch.map(ScratchFolder::clock);
        let mut stamps: Vec<FileStamp> = manifest_names()
            .filter_map(|name| FileStamp::of(&path.join(name)).ok())
            .collect();
        if stamps.is_empty() && !path.is_file() {
            return Ok((Recognition::Nothing, ManifestOffer::default()));
        } else if stamps.is_empty() {
            return Ok((candidate.recognise()?, ManifestOffer::default()));
        }
        let (identity, offer) = match self.known.get(path) {
            Some((known, identity, offer)) if *known == stamps => (identity.clone(), offer.clone()),
            _ => match candidate.recognise()? {
                Recognition::Bundle(identity) => {
                    let offer = ManifestOffer::read(&identity, path, self.limits);
                    (identity, offer)
                }
                other => return Ok((other, ManifestOffer::default())),
            },
        };
        // A manifest written in this tick of the clock may change again unnoticed.
        if clock.is_none_or(|clock| !stamps.iter().all(|stamp| clock.has_passed(stamp))) {
            stamps.clear();
        }
        let read = (stamps, identity.clone(), offer.clone());
        self.seen.insert(path.to_owned(), read);
        Ok((Recognition::Bundle(identity), offer))
    }

    /// What a directory was called when its manifest was last sound. Its agents must not quietly follow another.
    pub fn last_slug(&mut self, path: &Path) -> Option<Slug> {
        let identity = self.known.get(path)?.1.clone();
        let slug = identity.bundle_slug.clone();
        let last = (Vec::new(), identity, ManifestOffer::default());
        self.seen.insert(path.to_owned(), last);
        Some(slug)
    }
}
