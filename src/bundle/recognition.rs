//! Tells which kind of bundle a folder or file is: by its manifest, its name or its layout.

use std::path::{Path, PathBuf};

use super::files::read_if_file;
use super::identity::{Identity, text_at};
use super::kinds::traits::{KindTraits, NameSource};
use super::kinds::{BundleKind, one_file};
use crate::document::{FileFormat, Node};
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::merge::edit;
use crate::tree::{BundlePath, Digest, Slug};

/// A directory or file that may be a bundle.
pub struct BundleCandidate<'a> {
    path: &'a Path,
    limits: &'a Limits,
    folder_name: Option<String>,
    address: Option<String>,
}

/// What the manifests of a [`BundleCandidate`] amount to.
pub enum Recognition {
    Bundle(Identity),
    /// A file with a manifest's name does not parse, and may well be another program's.
    Doubtful(Error),
    Nothing,
}

impl<'a> BundleCandidate<'a> {
    /// What is at `path`, under the name that it has there.
    pub fn new(path: &'a Path, limits: &'a Limits) -> Self {
        BundleCandidate {
            path,
            limits,
            folder_name: None,
            address: None,
        }
    }

    /// Gives the name that the folder has at its source, which a copy in the cache has lost.
    pub fn in_folder(self, name: &str) -> Self {
        BundleCandidate {
            folder_name: Some(name.to_owned()),
            ..self
        }
    }

    /// Gives the address of its source, whose folders tell what one file is.
    pub fn at_address(self, address: String) -> Self {
        BundleCandidate {
            address: Some(address),
            ..self
        }
    }

    /// Recognises something that was named as a bundle, so that any broken manifest is an error.
    pub fn identify(&self) -> Result<Option<Identity>> {
        let by_manifest = self.identify_by_manifest();
        if matches!(by_manifest, Ok(Some(_))) {
            return by_manifest;
        }
        match self.identify_one_file()? {
            None => by_manifest,
            one_file => Ok(one_file),
        }
    }

    /// Recognises a subagent, a command, a rule or a file of instructions.
    pub fn identify_one_file(&self) -> Result<Option<Identity>> {
        let (Some(name), Some(bytes)) = (
            self.path.file_name().and_then(|name| name.to_str()),
            read_if_file(self.path, self.limits.parsed_bytes)?,
        ) else {
            return Ok(None);
        };
        let path = self.path.to_string_lossy();
        let address = self.address.as_deref().unwrap_or(&path);
        let Some(kind) = one_file::kind_of(name, address, &bytes, self.limits) else {
            return Ok(None);
        };
        // Instructions keep their ending, so that `AGENTS.md` gets the slug `agents-md` and not `agents`.
        let called = match kind {
            BundleKind::File => name,
            _ => one_file::split_ending(name).0,
        };
        Ok(Some(Identity {
            kind,
            file: Some(BundlePath::new(name)?),
            ..Identity::plain(&Slug::new(called)?)
        }))
    }

    fn identify_by_manifest(&self) -> Result<Option<Identity>> {
        match self.recognise()? {
            Recognition::Bundle(identity) => Ok(Some(identity)),
            Recognition::Doubtful(error) => Err(error),
            Recognition::Nothing => Ok(None),
        }
    }

    /// Tries each kind in turn. Only a broken manifest that is clearly a bundle's is an error.
    pub fn recognise(&self) -> Result<Recognition> {
        if self.path.is_file() {
            return self.recognise_file();
        }
        let mut doubtful = None;
        for kind in BundleKind::ALL {
            for name in kind.traits().manifests {
                let path = self.path.join(name);
                let Some(bytes) = read_if_file(&path, self.limits.parsed_bytes)? else {
                    continue;
                };
                match self.read_manifest(kind, self.path, name, &bytes) {
                    Ok(Some(identity)) => return Ok(Recognition::Bundle(identity)),
                    Ok(None) => {}
                    Err(error) if looks_like(kind.traits(), &bytes) => return Err(error),
                    Err(error) => doubtful = doubtful.or(Some(error)),
                }
            }
        }
        Ok(doubtful.map_or(Recognition::Nothing, Recognition::Doubtful))
    }

    fn recognise_file(&self) -> Result<Recognition> {
        for kind in BundleKind::ALL {
            if kind.traits().may_be_one_file
                && let Some(identity) = self.identify_as(kind)?
            {
                return Ok(Recognition::Bundle(identity));
            }
        }
        // The file may be of a kind that has something better to say than "not a bundle".
        let bytes = read_if_file(self.path, self.limits.parsed_bytes)?.unwrap_or_default();
        let shown = self.path.display().to_string();
        edit::with_document(&shown, &bytes, self.limits.nesting, |_, document| {
            for kind in BundleKind::ALL {
                (kind.traits().check_usable)(&shown, document.data())?;
            }
            Ok(Recognition::Nothing)
        })
    }

    /// Reads the manifest of a bundle whose kind is known.
    pub fn identify_as(&self, kind: BundleKind) -> Result<Option<Identity>> {
        let manifests = kind.traits().manifests;
        let may_be_manifest = |name: &str| {
            let mut formats = manifests.iter().map(|it| FileFormat::of(it));
            manifests.is_empty() || formats.any(|it| it == FileFormat::of(name))
        };
        let (folder, names) = match split_file(self.path) {
            Some((_, name)) if !may_be_manifest(&name) => return Ok(None),
            Some((folder, name)) => (folder, vec![name]),
            None => {
                let names = manifests.iter().map(ToString::to_string);
                (self.path.to_owned(), names.collect())
            }
        };
        for name in names {
            if let Some(bytes) = read_if_file(&folder.join(&name), self.limits.parsed_bytes)?
                && let Some(identity) = self.read_manifest(kind, &folder, &name, &bytes)?
            {
                return Ok(Some(identity));
            }
        }
        Ok(None)
    }

    /// Recognises a folder that has no manifest by the files that it holds, and names it after itself.
    pub fn identify_by_layout(&self) -> Option<Identity> {
        let mut kinds = BundleKind::ALL.into_iter();
        let kind = kinds.find(|kind| (kind.traits().is_recognised_by_layout)(self.path))?;
        let slug = Slug::new(&self.folder_name()?).ok()?;
        Some(Identity {
            kind,
            ..Identity::plain(&slug)
        })
    }

    /// The name of the bundle's folder, as its author gave it.
    pub(super) fn folder_name(&self) -> Option<String> {
        if let Some(name) = &self.folder_name {
            return Some(name.clone());
        }
        let path = self.path.canonicalize().ok()?;
        Some(path.file_name()?.to_string_lossy().into_owned())
    }

    fn read_manifest(
        &self,
        kind: BundleKind,
        folder: &Path,
        name: &str,
        bytes: &[u8],
    ) -> Result<Option<Identity>> {
        let traits = kind.traits();
        let shown = folder.join(name).display().to_string();
        let is_named_by_folder = matches!(traits.naming, NameSource::FieldOrFolder(_));
        let identity_of = |manifest: Option<&Node<'_>>| {
            let text = |keys| text_at(manifest?, keys);
            let written = manifest.and_then(|manifest| traits.naming.read(manifest));
            let bundle_name = match written {
                None if is_named_by_folder => self.folder_name(),
                _ => written.map(str::to_owned),
            };
            let Some(bundle_name) = bundle_name else {
                return Ok(None);
            };
            let agent_name = text(traits.agent_slug).filter(|name| !name.is_empty());
            let slug = |name| slug_of(name).map_err(|error| error.about(&shown));
            Ok(Some(Identity {
                kind,
                manifest: Some((name.to_owned(), Digest::of(bytes))),
                bundle_slug: slug(&bundle_name)?,
                agent_slug: slug(agent_name.as_ref().unwrap_or(&bundle_name))?,
                version: text(traits.version),
                declares_modules: manifest.is_some_and(|data| data.get("modules").is_some()),
                file: None,
            }))
        };
        let read = edit::with_document(&shown, bytes, self.limits.nesting, |_, document| {
            (traits.check_usable)(&shown, document.data())?;
            Ok(identity_of(Some(document.data())))
        });
        match read {
            // Runtimes load a skill whose front matter does not parse, under its folder's name.
            Err(_) if is_named_by_folder => identity_of(None),
            read => read?,
        }
    }
}

/// The folder and the name of a file; none for a directory.
fn split_file(path: &Path) -> Option<(PathBuf, String)> {
    if !path.is_file() {
        return None;
    }
    let file = path.canonicalize().ok()?;
    let name = file.file_name()?.to_str()?;
    Some((file.parent()?.to_owned(), name.to_owned()))
}

/// Whether a manifest that cannot be read at least mentions the key that names this kind.
fn looks_like(traits: &KindTraits, bytes: &[u8]) -> bool {
    let Some(key) = traits.naming.top_key() else {
        return false;
    };
    [format!("\"{key}\""), format!("{key}:")]
        .iter()
        .any(|mark| memchr::memmem::find(bytes, mark.as_bytes()).is_some())
}

fn slug_of(name: &str) -> Result<Slug> {
    if name.contains("..") && name.contains('/') {
        let error = Error::invalid(format!("the slug `{name}` is a path"));
        return Err(error.with_hint("give the bundle a plain name"));
    }
    Slug::new(name)
}
