//! One of Amplifier's settings files: its redirections are read and written, and every other byte stays.

use std::path::{Path, PathBuf};

use crate::bundle::read_if_file;
use crate::document::{DataValue, Node};
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::merge::{Address, MergeOptions, edit};
use crate::runtime::settings_file::{address_in, write_if_changed};

/// Whatever the file is called, it is read as YAML.
const NAME: &str = "settings.yaml";

/// A place in the settings that says where a module or bundle comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourcesSection {
    /// `sources.modules`, by a module's name.
    Modules,
    /// `overrides.NAME.source`, which outranks that.
    Overrides,
    /// The `source` of an item of `config.providers`, which outranks both.
    Providers,
    /// `sources.bundles`, by any part of an include's address. The first that matches wins.
    Bundles,
    /// `bundle.added`, by a bundle's name.
    Added,
}

impl SourcesSection {
    fn keys(self) -> &'static [&'static str] {
        match self {
            SourcesSection::Modules => &["sources", "modules"],
            SourcesSection::Overrides => &["overrides"],
            SourcesSection::Providers => &["config", "providers"],
            SourcesSection::Bundles => &["sources", "bundles"],
            SourcesSection::Added => &["bundle", "added"],
        }
    }

    pub fn is_for_modules(self) -> bool {
        !matches!(self, SourcesSection::Bundles | SourcesSection::Added)
    }

    /// Whether its entries only redirect. In the other sections they also say what the user has set up.
    pub fn only_redirects(self) -> bool {
        matches!(self, SourcesSection::Modules | SourcesSection::Bundles)
    }
}

/// One redirection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RedirectEntry {
    pub section: SourcesSection,
    pub key: String,
    /// The `id` that tells one provider from others of the same module.
    pub instance: Option<String>,
    pub value: String,
}

impl RedirectEntry {
    /// An entry that leads to a path. A bundle's must be a URL, since only that can have a `#subdirectory`.
    pub fn to_path(section: SourcesSection, key: &str, path: &Path) -> RedirectEntry {
        let scheme = if section.is_for_modules() {
            ""
        } else {
            "file://"
        };
        RedirectEntry {
            section,
            key: key.to_owned(),
            instance: None,
            value: format!("{scheme}{}", path.display()),
        }
    }

    /// The same entry with another value.
    pub fn leading_to(&self, value: &str) -> RedirectEntry {
        RedirectEntry {
            value: value.to_owned(),
            ..self.clone()
        }
    }

    /// Its value as a path.
    pub fn path(&self) -> &Path {
        split_uri(&self.value).0
    }

    /// Whether one of the two replaces the other when Amplifier merges its files.
    pub fn has_place_of(&self, other: &RedirectEntry) -> bool {
        (self.section, &self.key, &self.instance) == (other.section, &other.key, &other.instance)
    }

    /// Whether Amplifier would apply this entry to what `wanted` redirects.
    pub fn applies_to(&self, wanted: &RedirectEntry) -> bool {
        match (self.section, wanted.section) {
            (SourcesSection::Bundles, SourcesSection::Bundles) => wanted.key.contains(&self.key),
            _ => self.has_place_of(wanted),
        }
    }

    /// Its keys, joined by dots.
    pub fn name(&self) -> String {
        let key = self.instance.as_ref().unwrap_or(&self.key);
        Address::join(&address_in(NAME, &self.keys(key)).steps)
    }

    fn keys<'k>(&self, item: &'k str) -> Vec<&'k str> {
        let mut keys = [self.section.keys(), &[item]].concat();
        if self.section.is_for_modules() && !self.section.only_redirects() {
            keys.push("source");
        }
        keys
    }
}

/// The path that a local address starts with, and its `#subdirectory=…` if it has one.
pub fn split_uri(uri: &str) -> (&Path, &str) {
    let (place, fragment) = uri.split_at(uri.find("#subdirectory=").unwrap_or(uri.len()));
    let path = place.strip_prefix("file://").unwrap_or(place);
    (Path::new(path), fragment)
}

/// The file as it was read, with the edits made since.
pub struct AmplifierSettings {
    pub path: PathBuf,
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
        use SourcesSection::{Added, Bundles, Modules, Overrides, Providers};
        self.look(|settings| {
            let mut entries = Vec::new();
            for section in [Modules, Overrides, Providers, Bundles, Added] {
                let holder = node_at(settings, section.keys());
                for field in holder.into_iter().flat_map(Node::entries) {
                    let (key, instance, value) = match section {
                        Providers => {
                            let (module, id) = provider_names(&field.node);
                            (module, id, field.node.get("source"))
                        }
                        Overrides => (field.key(), None, field.node.get("source")),
                        _ => (field.key(), None, Some(&field.node)),
                    };
                    entries.extend(value.map(|value| RedirectEntry {
                        section,
                        key: key.to_owned(),
                        instance: instance.map(str::to_owned),
                        value: value.text().unwrap_or_default().to_owned(),
                    }));
                }
            }
            entries
        })
    }

    /// Changes an entry where it is, or adds it last.
    pub fn set(&mut self, entry: &RedirectEntry) -> Result<()> {
        let value = DataValue::String(entry.value.clone());
        if let Some(item) = self.item_of(entry)? {
            return self.put(&entry.keys(&item), value);
        }
        // Amplifier lays this item over that of the same provider in a file of lower rank.
        let text = |key: &str, text: &str| (key.to_owned(), DataValue::String(text.to_owned()));
        let mut fields = vec![text("module", &entry.key), text("source", &entry.value)];
        fields.extend(entry.instance.as_deref().map(|id| text("id", id)));
        let keys = entry.section.keys();
        let mut providers: Vec<DataValue> = self.look(|settings| {
            let listed = node_at(settings, keys).into_iter().flat_map(Node::items);
            listed.map(DataValue::from).collect()
        })?;
        providers.push(DataValue::Map(fields));
        self.put(keys, DataValue::List(providers))
    }

    /// Whether the entry is an item of `config.providers` that sets nothing else, as those that we add.
    pub fn is_bare_provider(&self, entry: &RedirectEntry) -> Result<bool> {
        let item = self.item_of(entry)?.unwrap_or_default();
        let keys = [entry.section.keys(), &[&item]].concat();
        let fields = 2 + usize::from(entry.instance.is_some());
        let is_bare =
            self.look(|it| node_at(it, &keys).is_some_and(|it| it.entries().len() == fields))?;
        Ok(entry.section == SourcesSection::Providers && is_bare)
    }

    /// Removes an entry, with the collections above it that hold nothing else.
    pub fn remove(&mut self, entry: &RedirectEntry) -> Result<()> {
        let Some(item) = self.item_of(entry)? else {
            return Ok(());
        };
        let mut keys = entry.keys(&item);
        if self.is_bare_provider(entry)? {
            keys.pop();
        }
        self.look(|settings| {
            while let [above @ .., _] = &keys[..]
                && !above.is_empty()
                && node_at(settings, above).is_some_and(|it| it.entries().len() == 1)
            {
                keys.pop();
            }
        })?;
        let edited = edit::remove(&address_in(NAME, &keys), &self.bytes, &self.options);
        self.bytes = edited.map_err(|error| error.about(self.path.display()))?;
        Ok(())
    }

    /// Writes the file in one step, if it has been edited. Says whether it has.
    pub fn save(&self) -> Result<bool> {
        write_if_changed(&self.path, &self.stored, &self.bytes)
    }

    /// The entry's key, or for a provider its index; none if the file does not list that provider.
    fn item_of(&self, entry: &RedirectEntry) -> Result<Option<String>> {
        if entry.section != SourcesSection::Providers {
            return Ok(Some(entry.key.clone()));
        }
        self.look(|settings| {
            let mut providers = node_at(settings, entry.section.keys())?.items();
            let names = (entry.key.as_str(), entry.instance.as_deref());
            Some(
                providers
                    .position(|it| provider_names(it) == names)?
                    .to_string(),
            )
        })
    }

    fn put(&mut self, keys: &[&str], value: DataValue) -> Result<()> {
        if self.bytes.is_empty() {
            // With no layout to follow, the entries would all be put on one line.
            let inside = |value, key: &&str| DataValue::Map(vec![((*key).to_owned(), value)]);
            let json = keys.iter().rev().fold(value, inside).to_json();
            let text = serde_yaml::from_str::<serde_yaml::Value>(&json)
                .and_then(|first| serde_yaml::to_string(&first));
            self.bytes = text
                .map_err(|cause| Error::new(cause.to_string()))?
                .into_bytes();
            return Ok(());
        }
        let edited = edit::set(&address_in(NAME, keys), &self.bytes, &value, &self.options);
        self.bytes = edited.map_err(|error| error.about(self.path.display()))?;
        Ok(())
    }

    fn look<T>(&self, read: impl FnOnce(&Node<'_>) -> T) -> Result<T> {
        let nesting = self.options.limits.nesting;
        edit::with_document(NAME, &self.bytes, nesting, |_, document| {
            Ok(read(document.data()))
        })
        .map_err(|error| error.about(self.path.display()))
    }
}

/// A provider's module, and its `id` if it has one.
fn provider_names<'n>(provider: &'n Node<'_>) -> (&'n str, Option<&'n str>) {
    let text = |key| provider.get(key).and_then(Node::text);
    (text("module").unwrap_or_default(), text("id"))
}

/// The value at these keys, of which those into a list are indexes.
fn node_at<'n, 'a>(settings: &'n Node<'a>, keys: &[&str]) -> Option<&'n Node<'a>> {
    keys.iter()
        .try_fold(settings, |node, key| match node.is_list() {
            true => node.items().nth(key.parse().ok()?),
            false => node.get(key),
        })
}
