//! The hand-off to Amplifier.
//!
//! Its loader clones a module's `@main` once, and runs that clone ahead of anything installed. Only an entry in its
//! settings makes it run our copy, so one is kept there for each module and include. An entry is ours if it leads
//! into our folder of module links. No other is changed, unless it only repeats the source that the bundle gives.

mod names;
mod packages;
mod ranks;
mod redirects;
mod settings;
mod state;

use std::path::{Path, PathBuf};

use self::names::RememberedBundles;
use self::packages::InstalledPackage;
use self::ranks::{RankedEntry, RankedSettings};
use self::redirects::{EarlierAddresses, Redirect, address_behind};
use self::settings::{RedirectEntry, SourcesSection};
use self::state::{RedirectState, leads_to_files};
use super::{AgentWriter, Delivery, FilesToPlace, Runtime, RuntimeState, Withdrawal, paths};
use crate::bundle::BundleKind;
use crate::config::{ModuleSettings, RuntimeName};
use crate::error::{Error, Result};
use crate::redact::mask_text;
use crate::store::{PendingStep, Record, Store};

/// The name of the built-in runtime.
pub const NAME: &str = "amplifier";
/// A project's machine-local settings, which are not committed.
pub const PROJECT_SETTINGS: &str = ".amplifier/settings.local.yaml";

/// The user's settings. `AMPLIFIER_HOME` does not move them.
pub fn user_settings() -> Result<PathBuf> {
    Ok(paths::user_home()?.join(".amplifier/settings.yaml"))
}

/// One Amplifier, and the settings file in which we keep our entries.
pub struct HandOff<'a> {
    store: &'a Store,
    name: RuntimeName,
    path: PathBuf,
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
        let in_force = settings.in_force()?;
        let wanted = self.wanted(record, &settings)?;
        let file_of = |found: &RankedEntry| settings.files[found.file].path.display();
        for redirect in &wanted {
            match self.state_of(redirect, &in_force)? {
                RedirectState::Served => {}
                RedirectState::Lost | RedirectState::Shadowed(_) => {
                    let (name, file) = (redirect.entry.name(), self.path.display());
                    state
                        .lacking
                        .push(format!("{name} in {file} does not lead to it"));
                }
                RedirectState::OtherCommit(found) | RedirectState::Foreign(found) => {
                    state.foreign.push(format!(
                        "{} in {} leads to {}, so {} runs that instead; it is left as it is",
                        found.entry.name(),
                        file_of(&found),
                        mask_text(&found.entry.value),
                        self.name
                    ));
                }
            }
        }
        for stale in self.stale_entries(record, &wanted, &settings)? {
            let fault = format!("{} still has {}", file_of(&stale), stale.entry.name());
            state.lacking.push(fault);
        }
        let mut remembered = self.remembered()?;
        for name in remembered.correct(&self.folder_of(record), &wanted, &in_force) {
            let file = remembered.path.display();
            state
                .lacking
                .push(format!("{file} has another copy of `{name}`"));
        }
        for package in self.installed_packages(record, &wanted, &in_force)? {
            if package.is_outdated {
                let (runtime, name) = (&self.name, package.distribution);
                state.lacking.push(format!(
                    "{runtime} has the dependencies of another `{name}`"
                ));
            }
        }
        Ok(())
    }

    fn deliver(&self, agent: &mut dyn AgentWriter, delivery: &mut Delivery) -> Result<()> {
        let record = agent.record()?;
        let _lock = self.store.ledger.lock_runtime_settings()?;
        let mut settings = self.read()?;
        let wanted = self.wanted(record, &settings)?;
        delivery.has_changed |= self.update(record, &wanted, &mut settings)?;
        let is_new = record.is_pending(PendingStep::Delivery);
        for package in self.installed_packages(record, &wanted, &settings.in_force()?)? {
            if package.is_outdated || (is_new && !package.is_from_folder) {
                package.install.uninstall(&self.store.config.limits)?;
                delivery.has_changed = true;
            }
        }
        Ok(())
    }

    /// The agent's entries are taken out, or handed to another agent that needs them.
    fn withdraw(&self, agent: &mut dyn AgentWriter, _: Withdrawal) -> Result<()> {
        let record = agent.record()?;
        let _lock = self.store.ledger.lock_runtime_settings()?;
        let mut settings = self.read()?;
        let wanted = self.wanted(record, &settings)?;
        for package in self.installed_packages(record, &wanted, &settings.in_force()?)? {
            if package.is_from_folder {
                package.install.uninstall(&self.store.config.limits)?;
            }
        }
        self.update(record, &[], &mut settings).map(drop)
    }

    /// The settings of whatever folder a command happens to run in must not choose an agent's sources.
    fn address_of_bundle(&self, name: &str) -> Option<String> {
        let mut entries = self.read().ok()?.all().ok()?;
        entries.retain(|it| it.rank.is_le() && it.entry.section == SourcesSection::Added);
        let added = entries.into_iter().rfind(|it| it.entry.key == name);
        let remembered = || Some(self.remembered().ok()?.address_of(name)?.to_owned());
        let mut known = added
            .map(|it| it.entry.value)
            .into_iter()
            .chain(names::built_in(name));
        let address = known.next().or_else(remembered)?;
        Some(address_behind(&address).unwrap_or(address))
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

    fn wanted(&self, record: &Record, settings: &RankedSettings) -> Result<Vec<Redirect>> {
        let own = redirects::of(&self.store.homes, record);
        Ok(redirects::with_outranking(own, &settings.in_force()?))
    }

    /// Gives the settings the entries that are wanted. Returns whether anything changed.
    fn update(
        &self,
        record: &Record,
        wanted: &[Redirect],
        settings: &mut RankedSettings,
    ) -> Result<bool> {
        let homes = &self.store.homes;
        for stale in self.stale_entries(record, wanted, settings)? {
            self.give_up(record, &stale, settings)?;
        }
        for redirect in wanted {
            self.ensure_entry(settings, redirect, record)?;
        }
        // An address is noted before an entry of the user's gives way to its link, and forgotten once that has it back.
        redirects::note_addresses(homes, record, wanted, EarlierAddresses::Kept)?;
        let has_relinked = redirects::link_includes(homes, record, wanted)?;
        let mut remembered = self.remembered()?;
        let corrected = remembered.correct(&self.folder_of(record), wanted, &settings.in_force()?);
        let has_changed = settings.save()? || has_relinked || !corrected.is_empty();
        if !corrected.is_empty() {
            remembered.save()?;
        }
        redirects::note_addresses(homes, record, wanted, EarlierAddresses::Dropped)?;
        Ok(has_changed)
    }

    /// Hands a stale entry to another agent that needs it. With no such agent, an entry that was the user's gets its
    /// address back, and one that we added is removed.
    fn give_up(
        &self,
        record: &Record,
        stale: &RankedEntry,
        settings: &mut RankedSettings,
    ) -> Result<()> {
        let entry = &stale.entry;
        let is_below = |it: &RankedEntry| it.file < stale.file && it.entry.has_place_of(entry);
        let covers_another = settings.all()?.iter().any(is_below);
        let file = &mut settings.files[stale.file];
        if let Some(successor) = self.successor(record, entry)? {
            return file.set(&entry.leading_to(&successor.value));
        }
        let address = address_behind(&entry.value);
        let is_users = match entry.section {
            SourcesSection::Modules | SourcesSection::Bundles => false,
            SourcesSection::Overrides => !covers_another,
            SourcesSection::Providers => !covers_another || !file.is_bare_provider(entry)?,
            SourcesSection::Added => !covers_another && address != names::built_in(&entry.key),
        };
        match address.filter(|_| is_users) {
            Some(address) => file.set(&entry.leading_to(&address)),
            None => file.remove(entry),
        }
    }

    /// Agents share one entry for a module. Where they follow one source, the one that changed last has it.
    fn ensure_entry(
        &self,
        settings: &mut RankedSettings,
        redirect: &Redirect,
        record: &Record,
    ) -> Result<()> {
        // Each round moves one more shadowing entry behind ours.
        for _ in 0..=settings.in_force()?.len() {
            let state = self.state_of(redirect, &settings.in_force()?)?;
            let own = settings.own();
            match state {
                RedirectState::Lost => return own.set(&redirect.entry),
                RedirectState::OtherCommit(_) if record.is_pending(PendingStep::Delivery) => {
                    return own.set(&redirect.entry);
                }
                RedirectState::Shadowed(shorter) => {
                    own.set(&redirect.entry)?;
                    own.remove(&shorter)?;
                    own.set(&shorter)?;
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

    /// The entries, in any of the files, that lead to links which the agent no longer has or needs for them.
    fn stale_entries(
        &self,
        record: &Record,
        wanted: &[Redirect],
        settings: &RankedSettings,
    ) -> Result<Vec<RankedEntry>> {
        let folder = self.folder_of(record);
        let mut entries = settings.all()?;
        entries.retain(|RankedEntry { entry, .. }| {
            let is_wanted = wanted.iter().any(|Redirect { entry: it, .. }| {
                it.path() == entry.path()
                    && (entry.section != SourcesSection::Added || it.has_place_of(entry))
            });
            entry.path().starts_with(&folder) && !is_wanted
        });
        Ok(entries)
    }

    /// The entry of another agent that needs the same key. For an entry of the user's, it must also have the same source.
    fn successor(&self, leaving: &Record, entry: &RedirectEntry) -> Result<Option<RedirectEntry>> {
        let section = match entry.section.is_for_modules() {
            true => SourcesSection::Modules,
            false => entry.section,
        };
        for record in self.store.records.all()? {
            if record.slug == leaving.slug || !record.placement.runtimes.contains(&self.name) {
                continue;
            }
            for redirect in redirects::of(&self.store.homes, &record) {
                if (redirect.entry.section, &redirect.entry.key) == (section, &entry.key)
                    && (entry.section.only_redirects() || redirect.is_repeated_by(&entry.value))
                {
                    return Ok(Some(redirect.entry));
                }
            }
        }
        Ok(None)
    }

    /// What Amplifier has installed for the agent's own files, and for the modules and includes that it takes from us.
    fn installed_packages(
        &self,
        record: &Record,
        wanted: &[Redirect],
        in_force: &[RankedEntry],
    ) -> Result<Vec<InstalledPackage>> {
        // The operator's own command does the installing.
        if !ModuleSettings::of(&self.store.config, &record.slug)
            .activate
            .is_empty()
        {
            return Ok(Vec::new());
        }
        let is_served = |redirect: &Redirect| {
            let found = in_force
                .iter()
                .find(|it| it.entry.applies_to(&redirect.entry));
            found.is_some_and(|found| leads_to_files(&found.entry, redirect))
        };
        let mut folders = vec![record.live(&self.store.homes)];
        for redirect in wanted {
            let mut same = wanted.iter().filter(|it| it.files == redirect.files);
            if same.all(is_served) && !folders.contains(&redirect.files) {
                folders.push(redirect.files.clone());
            }
        }
        Ok(packages::installed_for(self.store, &self.home()?, &folders))
    }

    /// Where Amplifier keeps its clones and `registry.json`. For another user's settings, that is the folder they are in.
    fn home(&self) -> Result<PathBuf> {
        let beside = |settings: &Path| settings.with_file_name("");
        match paths::folder_in_variable("AMPLIFIER_HOME") {
            Some(home) => Ok(home),
            // What a project has committed must not choose which environment is changed.
            _ if self.store.homes.project().is_none()
                && self.path.with_file_name("registry.json").exists() =>
            {
                Ok(beside(&self.path))
            }
            _ => Ok(beside(&user_settings()?)),
        }
    }

    fn remembered(&self) -> Result<RememberedBundles> {
        Ok(RememberedBundles::read(
            &self.home()?,
            &self.store.config.limits,
        ))
    }

    fn folder_of(&self, record: &Record) -> PathBuf {
        redirects::folder_of(&self.store.homes, record)
    }

    fn read(&self) -> Result<RankedSettings> {
        RankedSettings::read(&self.path, &self.store.config.limits)
    }
}
