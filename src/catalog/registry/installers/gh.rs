//! What `gh skill` adds to the front matter of each skill that it installs.

use std::path::Path;

use super::copy::{Installer, InstallerCopy, InstallerItem, RecordedBase, Upstream};
use super::places::{SearchFolders, subfolders};
use crate::bundle::read_if_file;
use crate::catalog::registry::written_source::git_source;
use crate::document::Node;
use crate::error::Result;
use crate::limits::Limits;
use crate::merge::edit::with_document;
use crate::source::Source;
use crate::tree::VersionRange;

pub fn read(places: &SearchFolders, limits: &Limits) -> Vec<InstallerItem> {
    let mut skill_folders = places.user_skill_folders();
    skill_folders.extend(places.project_skill_folders());
    skill_folders.retain(|folder| !places.leads_out(folder));
    let skills = skill_folders.iter().flat_map(|folder| subfolders(folder));
    skills
        .filter(|skill| !skill.is_symlink() && !places.leads_out(&skill.join("SKILL.md")))
        .filter_map(|skill| read_skill(&skill, limits))
        .collect()
}

/// None for a skill that `gh` did not install.
pub fn read_skill(folder: &Path, limits: &Limits) -> Option<InstallerItem> {
    let path = folder.join("SKILL.md");
    let bytes = read_if_file(&path, limits.parsed_bytes).ok()??;
    let find = |stamp: &[u8]| memchr::memmem::find(&bytes, stamp);
    find(b"github-repo:").or_else(|| find(b"local-path:"))?;
    let shown = path.display().to_string();
    let copy = with_document(&shown, &bytes, limits.nesting, |_, document| {
        copy_of(folder, document.data())
    });
    Some(InstallerItem {
        installer: Installer::GhSkill,
        name: folder.file_name()?.to_string_lossy().into_owned(),
        copy: copy.transpose()?,
    })
}

fn copy_of(folder: &Path, front_matter: &Node<'_>) -> Result<Option<InstallerCopy>> {
    let text = |key| front_matter.get("metadata")?.get(key)?.text();
    let Some(repository) = text("github-repo") else {
        // `--from-local` notes only the folder, and another program may use that key for something else.
        let original = text("local-path").map(Path::new);
        let original = original.filter(|it| it.is_absolute() && it.join("SKILL.md").is_file());
        return Ok(original.map(|original| InstallerCopy {
            folder: folder.to_owned(),
            upstream: Upstream::Bundle(Source::path(original)),
            base: None,
        }));
    };
    let reference = match text("github-pinned") {
        Some(pin) => Some(pin.to_owned()),
        None => text("github-ref").map(followed_ref),
    };
    let inside = text("github-path").unwrap_or_default();
    let tree = text("github-tree-sha");
    Ok(Some(InstallerCopy {
        folder: folder.to_owned(),
        upstream: Upstream::Bundle(git_source(repository, reference.as_deref(), inside)?),
        base: tree.map(|id| RecordedBase::Tree(id.to_owned())),
    }))
}

/// Unless it is pinned, a skill from a release goes on to later ones, as it would with `gh`.
fn followed_ref(installed_from: &str) -> String {
    match installed_from.strip_prefix("refs/tags/") {
        Some(tag) => VersionRange::from_tag_on(tag),
        None => installed_from.trim_start_matches("refs/heads/").to_owned(),
    }
}
