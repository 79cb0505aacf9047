//! Amplifier's settings.yaml: its redirections are read and written, and every other byte stays.

use std::path::{Path, PathBuf};

use crate::bundle::read_if_file;
use crate::document::{DataValue, Node};
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::merge::{Address, AddressStep, MergeOptions, edit};
use crate::store::durable::{self, Privacy};

/// Whatever the file is called, it is read as YAML.
const NAME: &str = "settings.yaml";
const SOURCES: &str = "sources";

/// One of the two maps below `sources`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourcesSection {
    /// By a module's name.
    Modules,
    /// By any part of an include's address. The first that matches wins.
    Bundles,
}

impl SourcesSection {
    fn key(self) -> &'static str {
        match self {
            SourcesSection::Modules => "modules",
            SourcesSection::Bundles => "bundles",
        }
    }
}

/// One redirection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RedirectEntry {
    pub section: SourcesSection,
    pub key: String,
    pub value: String,
}

impl RedirectEntry {
    /// An entry that leads to a path. An include's must be a URL, since Amplifier appends its `#subdirectory`.
    pub fn to_path(section: SourcesSection, key: &str, path: &Path) -> RedirectEntry {
        let scheme = match section {
            SourcesSection::Modules => "",
            SourcesSection::Bundles => "file://",
        };
        RedirectEntry {
            section,
            key: key.to_owned(),
            value: format!("{scheme}{}", path.display()),
        }
    }

    /// Its value as a path.
    pub fn path(&self) -> &Path {
        Path::new(self.value.strip_prefix("file://").unwrap_or(&self.value))
    }

    /// Whether Amplifier would apply this entry to what `wanted` redirects.
    pub fn applies_to(&self, wanted: &RedirectEntry) -> bool {
        match (self.section, wanted.section) {
            (SourcesSection::Modules, SourcesSection::Modules) => self.key == wanted.key,
            (SourcesSection::Bundles, SourcesSection::Bundles) => wanted.key.contains(&self.key),
            _ => false,
        }
    }

    /// Its keys, joined by dots.
    pub fn name(&self) -> String {
        Address::join(&self.address().steps)
    }

    fn address(&self) -> Address {
        address_of(&[SOURCES, self.section.key(), &self.key])
    }
}

/// The file as it was read, with the edits made since.
pub struct AmplifierSettings {
    path: PathBuf,
    options: MergeOptions,
    stored: Vec<u8>,
    bytes: Vec<u8>,
}

impl AmplifierSettings {
    /// Reads the file. One that is not there is empty.
    pub fn read(path: &Path, limits: &Limits) -> Result<AmplifierSettings> {
        let bytes = read_if_file(path, limits.parsed_bytes)?.unwrap_or_default();
        Ok(AmplifierSettings {
            path: path.to_owned(),
            options: MergeOptions {
                limits: *limits,
                ..MergeOptions::default()
            },
            stored: bytes.clone(),
            bytes,
        })
    }

    /// The redirections, in the order of the file.
    pub fn entries(&self) -> Result<Vec<RedirectEntry>> {
        self.look(|settings| {
            let mut entries = Vec::new();
            for section in [SourcesSection::Modules, SourcesSection::Bundles] {
                let map = settings.at(&format!("{SOURCES}.{}", section.key()));
                for field in map.into_iter().flat_map(Node::entries) {
                    entries.push(RedirectEntry {
                        section,
                        key: field.key().to_owned(),
                        value: field.node.text().unwrap_or_default().to_owned(),
                    });
                }
            }
            entries
        })
    }

    /// A source for a module that Amplifier puts above `sources.modules`, with the keys that lead to it.
    pub fn overriding_source(&self, module: &str) -> Result<Option<(String, String)>> {
        self.look(|settings| {
            let mut providers = settings
                .at("config.providers")
                .into_iter()
                .flat_map(Node::items);
            let provider = providers
                .find(|provider| provider.get("module").and_then(Node::text) == Some(module));
            let overrides = settings.get("overrides").and_then(|all| all.get(module));
            for (place, holder) in [("config.providers", provider), ("overrides", overrides)] {
                if let Some(source) = holder.and_then(|holder| holder.get("source")?.text()) {
                    return Some((format!("{place}.{module}.source"), source.to_owned()));
                }
            }
            None
        })
    }

    /// Changes an entry where it is, or adds it last.
    pub fn set(&mut self, entry: &RedirectEntry) -> Result<()> {
        if self.bytes.is_empty() {
            // With no layout to follow, the entries would all be put on one line.
            let first =
                serde_json::json!({SOURCES: {entry.section.key(): {&entry.key: entry.value}}});
            let text =
                serde_yaml::to_string(&first).map_err(|cause| Error::new(cause.to_string()))?;
            self.bytes = text.into_bytes();
            return Ok(());
        }
        let value = DataValue::String(entry.value.clone());
        let edited = edit::set(&entry.address(), &self.bytes, &value, &self.options);
        self.bytes = edited.map_err(|error| error.about(self.path.display()))?;
        Ok(())
    }

    /// Removes an entry, with the maps above it that hold nothing else.
    pub fn remove(&mut self, entry: &RedirectEntry) -> Result<()> {
        let section = entry.section.key();
        let address = self.look(|settings| {
            let sources = settings.get(SOURCES);
            if !has_one_entry(sources.and_then(|sources| sources.get(section))) {
                entry.address()
            } else if has_one_entry(sources) {
                address_of(&[SOURCES])
            } else {
                address_of(&[SOURCES, section])
            }
        })?;
        let edited = edit::remove(&address, &self.bytes, &self.options);
        self.bytes = edited.map_err(|error| error.about(self.path.display()))?;
        Ok(())
    }

    /// Writes the file in one step, if it has been edited. Says whether it has.
    pub fn save(&self) -> Result<bool> {
        if self.bytes == self.stored {
            return Ok(false);
        }
        if let Some(folder) = self.path.parent() {
            durable::create_folders(folder, Privacy::Usual)?;
        }
        durable::replace(&self.path, &self.bytes, None, None)?;
        Ok(true)
    }

    fn look<T>(&self, read: impl FnOnce(&Node<'_>) -> T) -> Result<T> {
        let nesting = self.options.limits.nesting;
        edit::with_document(NAME, &self.bytes, nesting, |_, document| {
            Ok(read(document.data()))
        })
        .map_err(|error| error.about(self.path.display()))
    }
}

fn has_one_entry(map: Option<&Node<'_>>) -> bool {
    map.is_some_and(|map| map.entries().len() == 1)
}

fn address_of(keys: &[&str]) -> Address {
    Address {
        steps: keys.iter().copied().map(AddressStep::named).collect(),
        ..Address::of_file(NAME)
    }
}
