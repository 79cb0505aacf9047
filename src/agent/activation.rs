//! Runs the operator's commands for the modules that have gone, and then for those that have come or changed.

use std::path::Path;

use super::LockedAgent;
use crate::catalog::Session;
use crate::config::ModuleSettings;
use crate::error::{Error, Result};
use crate::modules::{self, Activation, ModuleState};
use crate::runtime::python::VirtualEnv;
use crate::store::{ActiveModule, ModuleRecord, Record};
use crate::tree::Slug;
use crate::wording::PROGRAM;

/// Makes an agent's modules the ones in use. Every module is tried, and the first failure is returned.
pub(super) fn activate(agent: &mut LockedAgent<'_>) -> Result<()> {
    let Some(mut activator) = ModuleActivator::new(agent.session, &agent.slug)? else {
        return Ok(());
    };
    let record = agent.record()?.clone();
    if record.modules().is_empty() && activator.listed.is_empty() {
        return Ok(());
    }
    let _lock = agent.session.store.ledger.lock_activations()?;
    let mut result = activator.deactivate_all_but(agent, &activator.wanted(&record));
    for module in record.modules() {
        result = result.and(activator.activate_one(agent, &record, module));
    }
    result
}

/// Deactivates the modules of an agent that is no longer installed.
pub(super) fn deactivate_all(agent: &mut LockedAgent<'_>) -> Result<()> {
    let slug = agent.slug.clone();
    let activator = ModuleActivator::new(agent.session, &slug)?;
    let Some(mut activator) = activator.filter(|it| !it.listed.is_empty()) else {
        return Ok(());
    };
    agent.effects.changed = true;
    let _lock = agent.session.store.ledger.lock_activations()?;
    activator.deactivate_all_but(agent, &[]).map_err(|error| {
        let hint =
            format!("correct that, then run `{PROGRAM} uninstall {slug}`, which tries it again");
        error.leaving("the agent is uninstalled").with_hint(hint)
    })
}

struct ModuleActivator<'a> {
    session: &'a Session<'a>,
    slug: Slug,
    settings: ModuleSettings,
    /// The agent's modules that are in use.
    listed: Vec<ActiveModule>,
}

impl<'a> ModuleActivator<'a> {
    /// Returns `None` under `--no-modules`, or if the operator has no module settings. The latter also empties the list.
    fn new(session: &'a Session<'a>, slug: &Slug) -> Result<Option<Self>> {
        if session.settings.no_modules {
            return Ok(None);
        }
        let settings = ModuleSettings::of(&session.store.config, slug);
        let listed = session.store.ledger.active_modules(Some(slug))?;
        if !settings.has_any() {
            if !listed.is_empty() {
                session.store.ledger.set_active_modules(slug, &[])?;
            }
            return Ok(None);
        }
        Ok(Some(ModuleActivator {
            session,
            slug: slug.clone(),
            settings,
            listed,
        }))
    }

    /// The record's modules as they will be listed. One whose files are gone keeps its present entry.
    fn wanted(&self, record: &Record) -> Vec<ActiveModule> {
        let mut wanted = Vec::new();
        for module in record.modules() {
            let now = Activation::new(self.session, record, module).listed();
            if now.path.exists() {
                wanted.push(now);
            } else {
                let present = self.listed.iter().find(|it| it.id == module.id);
                wanted.extend(present.cloned());
            }
        }
        wanted
    }

    fn deactivate_all_but(
        &mut self,
        agent: &mut LockedAgent<'_>,
        wanted: &[ActiveModule],
    ) -> Result<()> {
        let mut result = Ok(());
        for module in self.listed.clone() {
            let stays = wanted
                .iter()
                .any(|other| other.id == module.id && other.package() == module.package());
            if !stays {
                result = result.and(self.deactivate(agent, &module, wanted));
            }
        }
        result
    }

    /// A package that another module still needs stays, and is handed over to that one.
    fn deactivate(
        &mut self,
        agent: &mut LockedAgent<'_>,
        module: &ActiveModule,
        wanted: &[ActiveModule],
    ) -> Result<()> {
        let mut heirs = self.session.store.ledger.active_modules(None)?;
        heirs.retain(|other| other.slug != module.slug && other.shares_place_with(module));
        let is_still_wanted = wanted.iter().any(|other| other.shares_place_with(module));
        if !is_still_wanted && !heirs.is_empty() {
            self.hand_over(module, &heirs)?;
        } else if !is_still_wanted && !self.settings.deactivate.is_empty() {
            let what = format!("deactivating module `{}`", module.id);
            self.run(&what, &self.settings.deactivate, module)?;
            if agent.current().is_some() {
                agent.note_change()?;
            }
        }
        self.listed.retain(|listed| listed != module);
        self.save()
    }

    /// Installs the package again from another agent's files, if it leads to those of `module`, which a prune will remove.
    fn hand_over(&self, module: &ActiveModule, heirs: &[ActiveModule]) -> Result<()> {
        let is_served = heirs.iter().any(|heir| match &self.settings.environment {
            Some(_) => self.is_installed_from(&heir.path),
            None => heir.path == module.path,
        });
        let heir = heirs.iter().find(|heir| heir.path.exists());
        match heir {
            Some(heir) if !is_served => self.run_activation(heir),
            _ => Ok(()),
        }
    }

    fn is_installed_from(&self, files: &Path) -> bool {
        let limits = &self.session.store.config.limits;
        let environment = self.settings.environment.as_deref();
        environment.is_some_and(|folder| VirtualEnv(folder).runs(files, limits))
    }

    fn activate_one(
        &mut self,
        agent: &mut LockedAgent<'_>,
        record: &Record,
        module: &ModuleRecord,
    ) -> Result<()> {
        let state = modules::state(self.session, record, module);
        if state == ModuleState::Missing {
            return Ok(());
        }
        let activation = Activation::new(self.session, record, module);
        let listed = activation.listed();
        self.list(&listed)?;
        if state == ModuleState::Inactive {
            self.check_may_take_over(&activation)?;
            self.run_activation(&listed)?;
            if !self.settings.activate.is_empty() {
                agent.note_change()?;
            }
            self.check_arrived(&activation, &listed)?;
        }
        if self.settings.activate.is_empty() {
            return Ok(());
        }
        // The key is taken afterwards, since the command may rewrite files of the module.
        let key = activation.key()?;
        agent.annotate(|local| local.activated.extend([(module.id.clone(), key)]))
    }

    /// Refuses to take a package back from another agent for an unchanged module, or the two would swap it at every upgrade.
    fn check_may_take_over(&self, activation: &Activation<'_>) -> Result<()> {
        if !activation.has_run() {
            return Ok(());
        }
        let mut rivals = activation.rivals().into_iter();
        match rivals.find(|rival| self.is_installed_from(&rival.path)) {
            Some(rival) => Err(Error::new(format!(
                "{}, and has that of `{}`; give each its own `modules.environment`, or both one source",
                activation.describe_rivalry(&rival),
                rival.slug
            ))),
            None => Ok(()),
        }
    }

    /// Exit 0 proves nothing: the command may have installed into another environment.
    fn check_arrived(&self, activation: &Activation<'_>, module: &ActiveModule) -> Result<()> {
        let Some(environment) = &self.settings.environment else {
            return Ok(());
        };
        if activation.is_in_environment() {
            return Ok(());
        }
        let cause = if self.settings.activate.is_empty() {
            "and there is no `modules.activate` to install it"
        } else {
            "although `modules.activate` succeeded"
        };
        Err(Error::new(format!(
            "{} does not have `{}` installed from {}, {cause}",
            environment.display(),
            module.package(),
            module.path.display()
        )))
    }

    /// Lists a module before its command runs, so that one which is half installed is deactivated too.
    fn list(&mut self, module: &ActiveModule) -> Result<()> {
        if self.listed.contains(module) {
            return Ok(());
        }
        self.listed
            .retain(|listed| listed.id != module.id || listed.package() != module.package());
        self.listed.push(module.clone());
        self.save()
    }

    fn save(&self) -> Result<()> {
        self.session
            .store
            .ledger
            .set_active_modules(&self.slug, &self.listed)
    }

    /// The module may be another agent's, so its settings are looked up.
    fn run_activation(&self, module: &ActiveModule) -> Result<()> {
        let words = ModuleSettings::of(&self.session.store.config, &module.slug).activate;
        if words.is_empty() {
            return Ok(());
        }
        let mut what = format!("activating module `{}`", module.id);
        if module.slug != self.slug.as_str() {
            what += &format!(" of `{}`", module.slug);
        }
        self.run(&what, &words, module)
    }

    fn run(&self, what: &str, words: &[String], module: &ActiveModule) -> Result<()> {
        let settings = ModuleSettings::of(&self.session.store.config, &module.slug);
        let path = module.path.to_string_lossy();
        let environment = settings.environment.as_deref().map(Path::to_string_lossy);
        let mut values = vec![
            ("path", &*path),
            ("id", &module.id),
            ("slug", &module.slug),
            ("distribution", module.package()),
        ];
        if let Some(environment) = &environment {
            values.push(("environment", environment));
        }
        let command = self.session.runner.command(what, words, settings.timeout);
        command.values(&values).env(&settings.env).run()
    }
}
