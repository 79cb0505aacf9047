//! The settings files that Amplifier lays over each other: the user's, a project's, and that project's local one.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use super::settings::{AmplifierSettings, RedirectEntry};
use super::{PROJECT_SETTINGS, user_settings};
use crate::error::Result;
use crate::limits::Limits;
use crate::store::Homes;

/// An entry, and which of the files has it.
#[derive(Clone)]
pub struct RankedEntry {
    pub entry: RedirectEntry,
    pub file: usize,
    /// How that file ranks against the one that we keep our entries in.
    pub rank: Ordering,
}

/// The files, from the lowest rank to the highest.
pub struct RankedSettings {
    pub files: Vec<AmplifierSettings>,
    own: usize,
}

impl RankedSettings {
    /// Reads `own` and the files around it. Around the user's own are those of the current folder.
    pub fn read(own: &Path, limits: &Limits) -> Result<RankedSettings> {
        let is_same = |one: &Path, other: &Path| Homes::resolved(one) == Homes::resolved(other);
        let user = user_settings().ok();
        let local = match &user {
            Some(user) if is_same(user, own) => std::env::current_dir()
                .ok()
                .map(|it| it.join(PROJECT_SETTINGS)),
            _ => Some(own.with_file_name("settings.local.yaml")),
        };
        let project = local.as_ref().map(|it| it.with_file_name("settings.yaml"));
        let mut paths: Vec<PathBuf> = [user, project, local].into_iter().flatten().collect();
        paths.dedup_by(|later, earlier| is_same(later, earlier));
        // A file of another name is some other program's way to configure the loader.
        let Some(own) = paths.iter().position(|path| is_same(path, own)) else {
            let files = vec![AmplifierSettings::read(own, limits)?];
            return Ok(RankedSettings { files, own: 0 });
        };
        let files = paths
            .iter()
            .map(|path| AmplifierSettings::read(path, limits));
        let files = files.collect::<Result<_>>()?;
        Ok(RankedSettings { files, own })
    }

    /// The file that we keep our entries in.
    pub fn own(&mut self) -> &mut AmplifierSettings {
        &mut self.files[self.own]
    }

    /// The entries of all files. As Amplifier does, this passes over a file that does not parse, unless it is ours.
    pub fn all(&self) -> Result<Vec<RankedEntry>> {
        let mut all = Vec::new();
        for (file, settings) in self.files.iter().enumerate() {
            let rank = file.cmp(&self.own);
            let entries = match settings.entries() {
                Err(_) if rank.is_ne() => continue,
                entries => entries?.into_iter(),
            };
            all.extend(entries.map(|entry| RankedEntry { entry, file, rank }));
        }
        Ok(all)
    }

    /// The entries that hold, in the order in which Amplifier tries them.
    pub fn in_force(&self) -> Result<Vec<RankedEntry>> {
        let mut merged: Vec<RankedEntry> = Vec::new();
        for later in self.all()? {
            match merged
                .iter_mut()
                .find(|it| it.entry.has_place_of(&later.entry))
            {
                Some(earlier) => *earlier = later,
                None => merged.push(later),
            }
        }
        Ok(merged)
    }

    /// Says whether any file has changed.
    pub fn save(&self) -> Result<bool> {
        let mut files = self.files.iter();
        files.try_fold(false, |has_changed, file| Ok(file.save()? || has_changed))
    }
}
