//! The entries that one agent needs in Amplifier's settings, and the links that they lead to.

use std::path::{Path, PathBuf};

use super::settings::{RedirectEntry, SourcesSection};
use crate::error::Result;
use crate::source::archive_top;
use crate::store::durable::{self, Privacy};
use crate::store::{Homes, ModuleRecord, Record};
use crate::tree::{Digest, RESERVED_PREFIX};

/// The folder of include links, beside the module links. No module's id starts with a dot.
const INCLUDE_LINKS: &str = ".includes";

/// A module or include that Amplifier must take from us.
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
        for address in include.names.iter().chain([&include.id]) {
            redirects.push(Redirect {
                entry: RedirectEntry::to_path(SourcesSection::Bundles, address, &link),
                files: bundle_in(include.location.path(homes, &live)),
                source: remote_source(include),
            });
        }
    }
    redirects[first_include..].sort_by_key(|redirect| std::cmp::Reverse(redirect.entry.key.len()));
    redirects
}

/// The folder that holds all the links of an agent.
pub fn folder_of(homes: &Homes, record: &Record) -> PathBuf {
    homes.modules().join(&record.slug)
}

impl Redirect {
    /// Whether its link leads to its files.
    pub fn is_linked(&self) -> bool {
        self.entry.path().is_symlink()
            && Homes::resolved(self.entry.path()) == Homes::resolved(&self.files)
    }
}

/// Makes the links of the includes, which only Amplifier needs. Says whether any was wrong.
pub fn link_includes(homes: &Homes, record: &Record, redirects: &[Redirect]) -> Result<bool> {
    let folder = folder_of(homes, record).join(INCLUDE_LINKS);
    let mut has_changed = false;
    for redirect in redirects {
        if redirect.entry.section == SourcesSection::Bundles && !redirect.is_linked() {
            replace_link(&folder, redirect.entry.path(), &redirect.files)?;
            has_changed = true;
        }
    }
    for link in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
        let link = link.path();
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
