//! The entries that one agent needs in Amplifier's settings, and the links that they lead to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::ranks::RankedEntry;
use super::settings::{RedirectEntry, SourcesSection, split_uri};
use crate::bundle::{BundleKind, read_if_file};
use crate::error::Result;
use crate::redact::mask_text;
use crate::runtime::paths;
use crate::source::{Source, archive_top};
use crate::store::durable::{self, Privacy};
use crate::store::{Homes, ModuleRecord, Record};
use crate::tree::{Digest, RESERVED_PREFIX};

/// The folder of include links, beside the module links. No module's id starts with a dot.
const INCLUDE_LINKS: &str = ".includes";
/// Beside the links, the address that each stands for. An entry gets it back when its link goes.
const ADDRESSES: &str = ".addresses.json";
const MOST_ADDRESSES_BYTES: u64 = 1 << 20;

/// A module or include that Amplifier must take from us.
#[derive(Clone)]
pub struct Redirect {
    /// It leads to a link, so that an upgrade need not touch the settings.
    pub entry: RedirectEntry,
    /// Where the link should lead.
    pub files: PathBuf,
    /// The address that the files came from; none if they are the agent's own.
    pub source: Option<String>,
}

/// What an agent needs. A longer address comes before one that is part of it, which would match it too.
pub fn of(homes: &Homes, record: &Record) -> Vec<Redirect> {
    let mut redirects = Vec::new();
    let live = record.live(homes);
    for module in record.modules() {
        let name = module.names.first().unwrap_or(&module.id);
        let link = folder_of(homes, record).join(&module.id);
        redirects.push(Redirect {
            entry: RedirectEntry::to_path(SourcesSection::Modules, name, &link),
            files: module.location.path(homes, &live),
            source: remote_source(module),
        });
    }
    let first_include = redirects.len();
    for include in &record.reconciled.includes {
        let name = Digest::of(&include.id).short();
        let link = folder_of(homes, record).join(INCLUDE_LINKS).join(name);
        for known_as in include.names.iter().chain([&include.id]) {
            let (_, fragment) = split_uri(known_as);
            let key = &known_as[..known_as.len() - fragment.len()];
            // In `sources.bundles`, a name would also catch every address that it is part of.
            let section = match Source::is_address(key) {
                true => SourcesSection::Bundles,
                false => SourcesSection::Added,
            };
            let mut entry = RedirectEntry::to_path(section, key, &link);
            entry.value += fragment;
            redirects.push(Redirect {
                entry,
                files: bundle_in(include.location.path(homes, &live)),
                source: remote_source(include),
            });
        }
    }
    redirects[first_include..].sort_by_key(|redirect| std::cmp::Reverse(redirect.entry.key.len()));
    redirects
}

/// Adds a redirect for each entry that outranks one of a module.
pub fn with_outranking(mut redirects: Vec<Redirect>, in_force: &[RankedEntry]) -> Vec<Redirect> {
    for RankedEntry { entry, .. } in in_force {
        let outranks = entry.section.is_for_modules() && !entry.section.only_redirects();
        let is_its =
            |it: &&Redirect| it.entry.section.is_for_modules() && it.entry.key == entry.key;
        if outranks && let Some(module) = redirects.iter().find(is_its) {
            redirects.push(Redirect {
                entry: entry.leading_to(&module.entry.value),
                ..module.clone()
            });
        }
    }
    redirects
}

/// The address that a value stands for if it leads to one of our links, in whatever home.
pub fn address_behind(value: &str) -> Option<String> {
    let (link, fragment) = split_uri(value);
    let mut folders = link
        .ancestors()
        .skip(1)
        .take(2)
        .filter(|it| it.is_absolute());
    let address =
        folders.find_map(|it| addresses_in(it).remove(link.strip_prefix(it).ok()?.to_str()?));
    Some(address? + fragment)
}

fn addresses_in(folder: &Path) -> BTreeMap<String, String> {
    let bytes = read_if_file(&folder.join(ADDRESSES), MOST_ADDRESSES_BYTES)
        .ok()
        .flatten();
    serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default()
}

/// What becomes of the addresses of links that are no longer wanted.
#[derive(PartialEq)]
pub enum EarlierAddresses {
    Kept,
    Dropped,
}

/// Notes what the links stand for.
pub fn note_addresses(
    homes: &Homes,
    record: &Record,
    redirects: &[Redirect],
    earlier: EarlierAddresses,
) -> Result<()> {
    let folder = folder_of(homes, record);
    let before = addresses_in(&folder);
    let mut addresses = before.clone();
    addresses.retain(|_, _| earlier == EarlierAddresses::Kept);
    for Redirect { entry, source, .. } in redirects {
        if let (Ok(link), Some(source)) = (entry.path().strip_prefix(&folder), source) {
            addresses.insert(link.display().to_string(), source.clone());
        }
    }
    if addresses == before {
        return Ok(());
    }
    if addresses.is_empty() {
        durable::remove(&folder.join(ADDRESSES))?;
        durable::remove_if_empty(&folder);
        return Ok(());
    }
    durable::create_folders(&folder, Privacy::OwnerOnly)?;
    let text = serde_json::json!(addresses).to_string();
    durable::replace(&folder.join(ADDRESSES), text.as_bytes(), None, None)
}

/// The folder that holds all the links of an agent.
pub fn folder_of(homes: &Homes, record: &Record) -> PathBuf {
    homes.modules().join(&record.slug)
}

impl Redirect {
    /// Whether `value` is just the address that its files come from. An address with a password does not count.
    pub fn is_repeated_by(&self, value: &str) -> bool {
        let Some(source) = &self.source else {
            return false;
        };
        let written = address_behind(value).unwrap_or_else(|| value.to_owned());
        let own = format!("{source}{}", split_uri(&self.entry.value).1);
        let (Ok(one), Ok(other)) = (bundle_source(&written), bundle_source(&own)) else {
            return false;
        };
        one.is_same_as(&other, "main") && mask_text(&written) == written
    }

    /// Whether its link leads to its files.
    fn is_linked(&self) -> bool {
        self.entry.path().is_symlink()
            && Homes::resolved(self.entry.path()) == Homes::resolved(&self.files)
    }
}

/// Makes the links of the includes, which only Amplifier needs. Says whether any was wrong.
pub fn link_includes(homes: &Homes, record: &Record, redirects: &[Redirect]) -> Result<bool> {
    let folder = folder_of(homes, record).join(INCLUDE_LINKS);
    let mut has_changed = false;
    for redirect in redirects {
        if !redirect.entry.section.is_for_modules() && !redirect.is_linked() {
            replace_link(&folder, redirect.entry.path(), &redirect.files)?;
            has_changed = true;
        }
    }
    for link in paths::entries(&folder) {
        if redirects.iter().all(|it| it.entry.path() != link) {
            durable::remove(&link)?;
        }
    }
    if durable::remove_if_empty(&folder) {
        durable::remove_if_empty(&folder_of(homes, record));
    }
    Ok(has_changed)
}

fn replace_link(folder: &Path, link: &Path, files: &Path) -> Result<()> {
    durable::create_folders(folder, Privacy::OwnerOnly)?;
    let staged = folder.join(format!("{RESERVED_PREFIX}link"));
    durable::create_link(files.to_string_lossy().as_bytes(), &staged)?;
    durable::rename(&staged, link)?;
    durable::flush(folder)
}

/// An address may name a bundle by its folder or by its manifest.
fn bundle_source(address: &str) -> Result<Source> {
    let source = Source::parse(address)?;
    let (folder, name) = source
        .inside
        .rsplit_once('/')
        .unwrap_or(("", &source.inside));
    Ok(
        match BundleKind::Amplifier.traits().manifests.contains(&name) {
            true => source.with_inside(folder.to_owned()),
            false => source,
        },
    )
}

fn remote_source(module: &ModuleRecord) -> Option<String> {
    module.revision.as_ref().map(|_| module.source.clone())
}

/// An include that is one downloaded file lies alone in its entry of the cache.
fn bundle_in(files: PathBuf) -> PathBuf {
    match archive_top(&files).map(|top| files.join(top)) {
        Some(file) if file.is_file() => file,
        _ => files,
    }
}
