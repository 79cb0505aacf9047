//! Gives each of many copies that are adopted at once a slug of its own.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::catalog::{Session, installer};
use crate::error::Result;
use crate::store::Homes;
use crate::tree::Slug;

/// The slugs and folders that agents have, or are about to get.
#[derive(Default)]
pub(super) struct TakenNames {
    slugs: HashSet<Slug>,
    folders: HashSet<PathBuf>,
    /// The folders that have been looked at, and whether each was an agent's already.
    pub(super) seen: HashMap<PathBuf, bool>,
}

impl TakenNames {
    pub(super) fn by_agents(session: &Session<'_>) -> Result<TakenNames> {
        let mut taken = TakenNames::default();
        for record in session.store.records.all()? {
            let folder = record.live(&session.store.homes);
            taken.slugs.insert(record.slug.clone());
            taken.folders.insert(Homes::resolved(&folder));
            // The next upgrade follows the agent there.
            if let Ok(Some(moved)) = installer::in_new_folder(session, &record) {
                taken.folders.insert(moved.live(&session.store.homes));
            }
        }
        Ok(taken)
    }

    /// Whether a folder is no agent's, and no finder has come to it before.
    pub(super) fn take_folder(&mut self, folder: &Path) -> bool {
        let folder = Homes::resolved(folder);
        let is_tracked = self.folders.contains(&folder);
        self.seen.insert(folder, is_tracked).is_none() && !is_tracked
    }

    /// The first free slug of `pdf`, `pdf-claude`, `pdf-claude-2` and so on, for a copy `pdf` below `.claude`.
    pub(super) fn take_slug(&mut self, name: &str, folder: &Path) -> Result<Slug> {
        let mut steps = folder.iter().rev().filter_map(|step| step.to_str());
        let runtime = steps.find(|step| step.starts_with('.')).unwrap_or_default();
        let mut slug = Slug::new(name)?;
        let mut number = 1;
        while !self.slugs.insert(slug.clone()) {
            slug = match number {
                1 => Slug::new(&format!("{name}-{runtime}"))?,
                _ => Slug::new(&format!("{name}-{runtime}-{number}"))?,
            };
            number += 1;
        }
        Ok(slug)
    }
}
