//! Works out whether Amplifier's settings lead to an agent's files, and whose entry is in the way if they do not.

use super::HandOff;
use super::ranks::RankedEntry;
use super::redirects::{self, Redirect};
use super::settings::RedirectEntry;
use crate::error::Result;
use crate::store::Homes;
use crate::tree::Slug;

/// What Amplifier does about one redirect.
pub(super) enum RedirectState {
    /// It loads the right files, through this agent's link or another's.
    Served,
    /// It loads something else, until we write our entry.
    Lost,
    /// An entry of ours for a shorter address comes first.
    Shadowed(RedirectEntry),
    /// It loads another agent's commit of the same source.
    OtherCommit(RankedEntry),
    Foreign(RankedEntry),
}

impl HandOff<'_> {
    pub(super) fn state_of(
        &self,
        redirect: &Redirect,
        in_force: &[RankedEntry],
    ) -> Result<RedirectState> {
        let wanted = &redirect.entry;
        let Some(found) = in_force.iter().find(|it| it.entry.applies_to(wanted)) else {
            return Ok(RedirectState::Lost);
        };
        let entry = &found.entry;
        // A module's own link is checked with the module.
        let is_own_module_link = entry == wanted && wanted.section.is_for_modules();
        if is_own_module_link || leads_to_files(entry, redirect) {
            return Ok(RedirectState::Served);
        }
        let foreign = Ok(RedirectState::Foreign(found.clone()));
        let owner = self.owner_of(entry);
        if entry.key != wanted.key {
            let own_key = in_force.iter().find(|it| it.entry.has_place_of(wanted));
            return match own_key {
                _ if owner.is_none() || found.rank.is_ne() => foreign,
                Some(other) if other.rank.is_gt() || self.owner_of(&other.entry).is_none() => {
                    Ok(RedirectState::Foreign(other.clone()))
                }
                _ => Ok(RedirectState::Shadowed(entry.clone())),
            };
        }
        if entry.path() == wanted.path() && found.rank.is_le() {
            return Ok(RedirectState::Lost);
        }
        let Some(owner) = owner.filter(|_| found.rank.is_eq()) else {
            let gives_way = match wanted.section.only_redirects() {
                true => found.rank.is_lt(),
                false => found.rank.is_le() && redirect.is_repeated_by(&entry.value),
            };
            return if gives_way {
                Ok(RedirectState::Lost)
            } else {
                foreign
            };
        };
        match self.redirect_of(&owner, entry)? {
            None => Ok(RedirectState::Lost),
            Some(other) if other.source.is_some() && other.source == redirect.source => {
                Ok(RedirectState::OtherCommit(found.clone()))
            }
            Some(_) => foreign,
        }
    }

    /// The agent whose link an entry leads to.
    fn owner_of(&self, entry: &RedirectEntry) -> Option<Slug> {
        let below = entry.path().strip_prefix(self.store.homes.modules()).ok()?;
        Slug::new(below.iter().next()?.to_str()?).ok()
    }

    /// What an installed agent needs an entry for, if it still does.
    fn redirect_of(&self, owner: &Slug, entry: &RedirectEntry) -> Result<Option<Redirect>> {
        let Some(record) = self.store.records.get(owner)? else {
            return Ok(None);
        };
        let mut redirects = redirects::of(&self.store.homes, &record).into_iter();
        Ok(redirects.find(|redirect| redirect.entry.path() == entry.path()))
    }
}

pub(super) fn leads_to_files(entry: &RedirectEntry, redirect: &Redirect) -> bool {
    Homes::resolved(entry.path()) == Homes::resolved(&redirect.files)
}
