//! The links under `modules/<slug>/`, by which a runtime finds an agent's modules.

use crate::error::Result;
use crate::store::durable::{self, Privacy};
use crate::store::{Homes, Record};
use crate::tree::{RESERVED_PREFIX, Slug};

/// Makes an agent's module links those of its record. Anything there that is not a link is left.
pub(super) fn relink(homes: &Homes, slug: &Slug, record: Option<&Record>) -> Result<()> {
    let folder = homes.modules().join(slug);
    let links = record
        .map(|record| record.module_links(homes))
        .unwrap_or_default();
    if links.is_empty() && !folder.exists() {
        return Ok(());
    }
    durable::create_folders(&folder, Privacy::OwnerOnly)?;
    for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten() {
        let is_wanted = links.contains_key(&*entry.file_name().to_string_lossy());
        if !is_wanted && entry.path().is_symlink() {
            durable::remove(&entry.path())?;
        }
    }
    for (id, destination) in &links {
        let link = folder.join(id);
        let text = homes.link_text(&folder, destination);
        if link.read_link().ok().as_ref() != Some(&text) {
            let staged = folder.join(format!("{RESERVED_PREFIX}link"));
            durable::create_link(text.to_string_lossy().as_bytes(), &staged)?;
            durable::rename(&staged, &link)?;
        }
    }
    if durable::remove_if_empty(&folder) {
        durable::flush(&homes.modules())
    } else {
        durable::flush(&folder)
    }
}
