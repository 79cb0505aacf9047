//! The hand-off to Amplifier.
//!
//! Its loader clones a module's `@main` once, and runs that clone ahead of anything installed. Only an entry in its
//! settings makes it run our copy, so one is kept there for each module and include. An entry is ours if it leads
//! into our folder of module links; no other is ever changed.

mod redirects;
mod settings;

use std::path::{Path, PathBuf};

use self::redirects::Redirect;
use self::settings::{AmplifierSettings, RedirectEntry, SourcesSection};
use super::{AgentWriter, Delivery, FilesToPlace, Runtime, RuntimeState, Withdrawal};
use crate::bundle::BundleKind;
use crate::config::RuntimeName;
use crate::error::{Error, Result};
use crate::redact::mask_text;
use crate::store::{Homes, PendingStep, Record, Store};
use crate::tree::Slug;

/// The name of the built-in runtime.
pub const NAME: &str = "amplifier";
/// Its settings, below the user's home directory. `AMPLIFIER_HOME` moves only its cache.
pub const USER_SETTINGS: &str = ".amplifier/settings.yaml";
/// A project's machine-local settings, which are not committed.
pub const PROJECT_SETTINGS: &str = ".amplifier/settings.local.yaml";

/// The settings file of one Amplifier.
pub struct HandOff<'a> {
    store: &'a Store,
    name: RuntimeName,
    path: PathBuf,
}

/// What Amplifier does about one redirect.
enum RedirectState {
    /// It loads the right files, through this agent's link or another's.
    Served,
    Lost,
    /// An entry of ours for a shorter address comes first.
    Shadowed(RedirectEntry),
    /// It loads another agent's commit of the same source.
    OtherCommit(RedirectEntry),
    Foreign(RedirectEntry),
}

impl Runtime for HandOff<'_> {
    fn accepts(&self, agent: FilesToPlace<'_>) -> Result<()> {
        let bundle = agent.identity;
        if bundle.kind == BundleKind::Amplifier || bundle.declares_modules {
            return Ok(());
        }
        let kind = bundle.kind.traits().name;
        Err(Error::invalid(format!(
            "it is a bundle of the kind {kind}, with no modules"
        )))
    }

    fn observe(&self, record: &Record, state: &mut RuntimeState) -> Result<()> {
        let settings = self.read()?;
        let entries = settings.entries()?;
        let wanted = redirects::of(&self.store.homes, record);
        let file = self.path.display();
        for redirect in &wanted {
            let name = redirect.entry.name();
            match self.state_of(redirect, &entries)? {
                RedirectState::Served => {}
                RedirectState::Lost | RedirectState::Shadowed(_) => {
                    state
                        .lacking
                        .push(format!("{name} in {file} does not lead to it"));
                }
                RedirectState::OtherCommit(entry) | RedirectState::Foreign(entry) => {
                    state
                        .foreign
                        .push(self.describe_foreign(&entry.name(), &entry.value));
                }
            }
            if redirect.entry.section == SourcesSection::Modules
                && let Some((name, source)) = settings.overriding_source(&redirect.entry.key)?
            {
                state.foreign.push(self.describe_foreign(&name, &source));
            }
        }
        for entry in self.stale_entries(record, &wanted, entries) {
            state
                .lacking
                .push(format!("{file} still has {}", entry.name()));
        }
        Ok(())
    }

    fn deliver(&self, agent: &mut dyn AgentWriter, delivery: &mut Delivery) -> Result<()> {
        let record = agent.record()?;
        delivery.has_changed |= self.update(record, &redirects::of(&self.store.homes, record))?;
        Ok(())
    }

    /// The agent's entries are taken out, or handed to another agent that needs them.
    fn withdraw(&self, agent: &mut dyn AgentWriter, _: Withdrawal) -> Result<Vec<String>> {
        self.update(agent.record()?, &[])?;
        Ok(Vec::new())
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }
}

impl<'a> HandOff<'a> {
    pub(super) fn new(store: &'a Store, name: &RuntimeName, path: PathBuf) -> Self {
        HandOff {
            store,
            name: name.clone(),
            path,
        }
    }

    /// Gives the settings the entries that are wanted. Returns whether anything changed.
    fn update(&self, record: &Record, wanted: &[Redirect]) -> Result<bool> {
        let _lock = self.store.ledger.lock_runtime_settings()?;
        let mut settings = self.read()?;
        let stale = self.stale_entries(record, wanted, settings.entries()?);
        let has_relinked = redirects::link_includes(&self.store.homes, record, wanted)?;
        for entry in stale {
            match self.successor(record, &entry)? {
                Some(successor) => settings.set(&successor)?,
                None => settings.remove(&entry)?,
            }
        }
        for redirect in wanted {
            self.ensure_entry(&mut settings, redirect, record)?;
        }
        Ok(settings.save()? || has_relinked)
    }

    /// Agents share one entry for a module. Where they follow one source, the one that changed last has it.
    fn ensure_entry(
        &self,
        settings: &mut AmplifierSettings,
        redirect: &Redirect,
        record: &Record,
    ) -> Result<()> {
        // Each round moves one more shadowing entry behind ours.
        for _ in 0..=settings.entries()?.len() {
            match self.state_of(redirect, &settings.entries()?)? {
                RedirectState::Lost => return settings.set(&redirect.entry),
                RedirectState::OtherCommit(_) if record.is_pending(PendingStep::Delivery) => {
                    return settings.set(&redirect.entry);
                }
                RedirectState::Shadowed(shorter) => {
                    settings.set(&redirect.entry)?;
                    settings.remove(&shorter)?;
                    settings.set(&shorter)?;
                }
                RedirectState::Served
                | RedirectState::OtherCommit(_)
                | RedirectState::Foreign(_) => {
                    break;
                }
            }
        }
        Ok(())
    }

    fn state_of(&self, redirect: &Redirect, entries: &[RedirectEntry]) -> Result<RedirectState> {
        let wanted = &redirect.entry;
        let Some(entry) = entries.iter().find(|entry| entry.applies_to(wanted)) else {
            return Ok(RedirectState::Lost);
        };
        // A module's own link is checked with the module.
        let is_own_module_link = entry == wanted && wanted.section == SourcesSection::Modules;
        if is_own_module_link || Homes::resolved(entry.path()) == Homes::resolved(&redirect.files) {
            return Ok(RedirectState::Served);
        }
        let Some(owner) = self.owner_of(entry) else {
            return Ok(RedirectState::Foreign(entry.clone()));
        };
        if entry.key != wanted.key {
            let own_key = entries
                .iter()
                .find(|other| other.applies_to(wanted) && other.key == wanted.key);
            return Ok(match own_key {
                Some(other) if self.owner_of(other).is_none() => {
                    RedirectState::Foreign(other.clone())
                }
                _ => RedirectState::Shadowed(entry.clone()),
            });
        }
        if entry == wanted {
            return Ok(RedirectState::Lost);
        }
        Ok(match self.redirect_of(&owner, entry)? {
            None => RedirectState::Lost,
            Some(other) if other.source.is_some() && other.source == redirect.source => {
                RedirectState::OtherCommit(entry.clone())
            }
            Some(_) => RedirectState::Foreign(entry.clone()),
        })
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
        Ok(redirects.find(|redirect| redirect.entry == *entry))
    }

    /// The entries that lead to links which the agent no longer has.
    fn stale_entries(
        &self,
        record: &Record,
        wanted: &[Redirect],
        mut entries: Vec<RedirectEntry>,
    ) -> Vec<RedirectEntry> {
        let folder = redirects::folder_of(&self.store.homes, record);
        entries.retain(|entry| {
            let is_wanted = wanted
                .iter()
                .any(|redirect| redirect.entry.path() == entry.path());
            entry.path().starts_with(&folder) && !is_wanted
        });
        entries
    }

    /// The entry of another agent that needs the same key.
    fn successor(&self, leaving: &Record, entry: &RedirectEntry) -> Result<Option<RedirectEntry>> {
        for record in self.store.records.all()? {
            if record.slug == leaving.slug || !record.placement.runtimes.contains(&self.name) {
                continue;
            }
            for redirect in redirects::of(&self.store.homes, &record) {
                if redirect.entry.section == entry.section && redirect.entry.key == entry.key {
                    return Ok(Some(redirect.entry));
                }
            }
        }
        Ok(None)
    }

    fn describe_foreign(&self, name: &str, value: &str) -> String {
        let (file, runtime) = (self.path.display(), &self.name);
        let value = mask_text(value);
        format!(
            "{name} in {file} leads to {value}, so {runtime} runs that instead; it is left as it is"
        )
    }

    fn read(&self) -> Result<AmplifierSettings> {
        AmplifierSettings::read(&self.path, &self.store.config.limits)
    }
}
