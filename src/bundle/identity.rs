//! What a manifest says a bundle is.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::kinds::{KINDS, Kind, Traits};
use super::read_if_file;
use crate::document::Node;
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::merge::edit;
use crate::tree::{Digest, Listing};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub kind: Kind,
    /// The manifest's path and digest. While the digest holds, the manifest need not be parsed again.
    pub manifest: Option<(String, Digest)>,
    pub bundle_slug: String,
    /// What an agent of this bundle is called unless the operator says otherwise.
    pub agent_slug: String,
    pub version: Option<String>,
    pub declares_modules: bool,
}

/// Lower case, with each run of other characters than `a-z0-9` as one `-`.
pub fn slugify(name: &str) -> Result<String> {
    crate::tree::Slug::new(name).map(|slug| slug.as_str().to_owned())
}

impl Identity {
    pub fn plain(slug: &str) -> Identity {
        let slug = slug.to_owned();
        Identity {
            kind: Kind::Plain,
            manifest: None,
            bundle_slug: slug.clone(),
            agent_slug: slug,
            version: None,
            declares_modules: false,
        }
    }

    pub fn manifest_path(&self) -> Option<&str> {
        self.manifest.as_ref().map(|(path, _)| path.as_str())
    }

    /// Whether `listing` has the very manifest that this was read from.
    pub fn describes(&self, listing: &Listing) -> bool {
        self.manifest.as_ref().is_some_and(|(path, digest)| {
            listing
                .get(path)
                .is_some_and(|state| state.digest == *digest)
        })
    }
}

/// Recognises a directory, or one Amplifier file. A search passes over a broken manifest that does not look like ours.
pub fn identify(path: &Path, limits: &Limits, is_search: bool) -> Result<Option<Identity>> {
    if path.is_file() {
        return identify_as(path, Kind::Amplifier, limits);
    }
    let mut broken = None;
    for traits in &KINDS {
        for name in traits.manifests {
            let Some(bytes) = read_if_file(&path.join(name), limits.parsed_bytes)? else {
                continue;
            };
            match read_manifest(traits, path, name, &bytes, limits) {
                Ok(None) => {}
                Ok(found) => return Ok(found),
                Err(error) if looks_like(traits, &bytes) => return Err(error),
                Err(error) => broken = broken.or(Some(error)).filter(|_| !is_search),
            }
        }
    }
    broken.map_or(Ok(None), Err)
}

/// Reads the manifest of a bundle whose kind is known.
pub fn identify_as(path: &Path, kind: Kind, limits: &Limits) -> Result<Option<Identity>> {
    let single = path.is_file().then(|| path.canonicalize().ok()).flatten();
    let single = single
        .as_ref()
        .and_then(|file| file.parent().zip(file.file_name()?.to_str()));
    let (folder, names) = single.map_or(
        (path, kind.traits().manifests.to_vec()),
        |(folder, name)| (folder, vec![name]),
    );
    for name in names {
        if let Some(bytes) = read_if_file(&folder.join(name), limits.parsed_bytes)?
            && let Some(identity) = read_manifest(kind.traits(), folder, name, &bytes, limits)?
        {
            return Ok(Some(identity));
        }
    }
    Ok(None)
}

fn looks_like(traits: &Traits, bytes: &[u8]) -> bool {
    let key = traits.slug.split('.').next().unwrap_or_default();
    [format!("\"{key}\""), format!("{key}:")]
        .iter()
        .any(|mark| memchr::memmem::find(bytes, mark.as_bytes()).is_some())
}

fn read_manifest(
    traits: &Traits,
    folder: &Path,
    name: &str,
    bytes: &[u8],
    limits: &Limits,
) -> Result<Option<Identity>> {
    let shown = folder.join(name).display().to_string();
    let fields = edit::with_document(&shown, bytes, limits.nesting, |_, document| {
        let data = document.data();
        if data.get("bundle_schema_version").is_some() && data.get("schema_version").is_none() {
            return Err(Error::new(format!(
                "{shown} is a Data Machine single-file export, which cannot be read"
            ))
            .with_hint("export the bundle as a directory or a .zip, and give that"));
        }
        let text = |keys: &str| data.at(keys).and_then(Node::text).map(str::to_owned);
        let slug = text(traits.slug).filter(|_| {
            traits.kind != Kind::Aware || data.at(traits.slug).and_then(Node::as_str).is_some()
        });
        Ok((
            slug,
            text(traits.agent_slug),
            text(traits.version),
            data.get("modules").is_some(),
        ))
    });
    let (slug, agent_slug, version, declares_modules) = match fields {
        // A skill's front matter is often not YAML, and its folder's name will do.
        Err(_) | Ok((None, ..)) if traits.kind == Kind::Skill => {
            let named = folder
                .canonicalize()
                .ok()
                .and_then(|folder| Some(folder.file_name()?.to_string_lossy().into_owned()));
            (named, None, None, false)
        }
        fields => fields?,
    };
    let Some(slug) = slug else { return Ok(None) };
    let checked = |name: &str| match name.contains("..") && name.contains('/') {
        true => Err(Error::new(format!("{shown}: the slug `{name}` is a path"))
            .with_hint("give the bundle a plain name")),
        false => slugify(name).map_err(|error| error.about(&shown)),
    };
    Ok(Some(Identity {
        kind: traits.kind,
        manifest: Some((name.to_owned(), Digest::of(bytes))),
        bundle_slug: checked(&slug)?,
        agent_slug: checked(
            agent_slug
                .as_deref()
                .filter(|slug| !slug.is_empty())
                .unwrap_or(&slug),
        )?,
        version,
        declares_modules,
    }))
}

/// The files that a manifest lists, each with the item that names it.
pub(super) fn listed_files<'n>(
    kind: Kind,
    data: &'n Node<'n>,
) -> impl Iterator<Item = (String, &'n Node<'n>)> {
    kind.traits()
        .listed
        .iter()
        .flat_map(move |(keys, before, after)| {
            let items = data.at(keys).into_iter().flat_map(Node::items);
            items.filter_map(move |item| Some((format!("{before}{}{after}", item.text()?), item)))
        })
}

/// Refuses a target that lacks a file which installed had and its own manifest still lists.
pub fn check_complete(
    identity: &Identity,
    root: &Path,
    installed: &Listing,
    target: &Listing,
    limits: &Limits,
) -> Result<()> {
    let traits = identity.kind.traits();
    let folders = traits
        .listed
        .iter()
        .map(|(_, folder, _)| *folder)
        .chain(traits.loosely_listed.iter().map(|(_, folder)| *folder));
    let files = folders.flat_map(|folder| installed.under(folder.trim_end_matches('/')));
    let lost: Vec<&str> = files
        .map(|(path, _)| path.as_str())
        .filter(|path| target.get(path).is_none())
        .collect();
    let Some(name) = identity.manifest_path().filter(|_| !lost.is_empty()) else {
        return Ok(());
    };
    let bytes = read_if_file(&root.join(name), limits.parsed_bytes)?.unwrap_or_default();
    edit::with_document(name, &bytes, limits.nesting, |_, document| {
        let loosely = traits.loosely_listed.iter().flat_map(|(keys, folder)| {
            let items = document.data().at(keys).into_iter().flat_map(Node::items);
            items.filter_map(move |item| Some((format!("{folder}{}", item.text()?), item)))
        });
        let listed: HashMap<String, &Node<'_>> = listed_files(identity.kind, document.data())
            .chain(loosely)
            .collect();
        // A file that has only changed its ending is not lost.
        let stems: HashSet<&str> = target.paths().map(stem).collect();
        let item_of = |path: &str| {
            listed.get(path).or(listed
                .get(stem(path))
                .filter(|_| !stems.contains(stem(path))))
        };
        match lost
            .iter()
            .find_map(|path| Some((path, document.position(item_of(path)?.raw).line)))
        {
            Some((path, line)) => Err(Error::new(format!(
                "it lacks {path}, which {name} still lists on line {line}"
            ))),
            None => Ok(()),
        }
    })
}

fn stem(path: &str) -> &str {
    path.rsplit_once('.').map_or(path, |(stem, _)| stem)
}
