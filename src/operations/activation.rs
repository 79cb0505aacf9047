//! Runs the operator's commands for the modules that have gone, and then for those that have come or changed.

use std::path::Path;

use super::outcome::Effects;
use crate::error::{Error, Result};
use crate::plan::Context;
use crate::plan::modules::{self, Activation, ModuleState};
use crate::runtime::command::Invocation;
use crate::runtime::python::Environment;
use crate::store::{Activations, ActiveModule, ModuleSettings, Record};
use crate::tree::Slug;

/// Makes an agent's modules the ones in use. Every module is tried, and the first failure is returned.
pub(super) fn activate(
    context: &Context<'_>,
    record: &mut Record,
    effects: &mut Effects,
) -> Result<()> {
    let Some(mut activator) = Activator::new(context, &record.slug)? else {
        return Ok(());
    };
    if record.modules.is_empty() && activator.listed.is_empty() {
        return Ok(());
    }
    let _lock = activator.activations.lock()?;
    let wanted = activator.wanted(record);
    let mut result = activator.deactivate_all_but(&wanted);
    for index in 0..record.modules.len() {
        result = result.and(activator.activate(record, index));
    }
    if activator.has_run_any {
        effects.changed = true;
        activator.note_change(record)?;
    }
    result
}

/// Deactivates the modules of an agent that is no longer installed. Says whether it had any in use.
pub(super) fn deactivate_all(context: &Context<'_>, slug: &Slug) -> Result<bool> {
    let Some(mut activator) = Activator::new(context, slug)? else {
        return Ok(false);
    };
    if activator.listed.is_empty() {
        return Ok(false);
    }
    let _lock = activator.activations.lock()?;
    activator.deactivate_all_but(&[]).map_err(|error| {
        let hint = format!("correct that, then run `agent uninstall {slug}`, which tries it again");
        error.leaving("the agent is uninstalled").with_hint(hint)
    })?;
    Ok(true)
}

struct Activator<'a> {
    context: &'a Context<'a>,
    slug: Slug,
    settings: ModuleSettings,
    activations: Activations<'a>,
    /// The agent's modules that are in use.
    listed: Vec<ActiveModule>,
    has_run_any: bool,
}

impl<'a> Activator<'a> {
    /// None if there is nothing for it to do in this run.
    fn new(context: &'a Context<'a>, slug: &Slug) -> Result<Option<Self>> {
        if context.settings.no_modules {
            return Ok(None);
        }
        let settings = ModuleSettings::of(&context.store.config, slug);
        let activations = Activations(&context.store.ledger);
        let listed = activations.of(slug)?;
        if !settings.has_any() {
            if !listed.is_empty() {
                activations.save(slug, &[])?;
            }
            return Ok(None);
        }
        Ok(Some(Activator {
            context,
            slug: slug.clone(),
            settings,
            activations,
            listed,
            has_run_any: false,
        }))
    }

    /// The record's modules as they will be listed. One whose files are gone cannot say what it is, and stays as it was.
    fn wanted(&self, record: &Record) -> Vec<ActiveModule> {
        let mut wanted = Vec::new();
        for module in &record.modules {
            let now = Activation::new(self.context, record, module).listed();
            if now.path.exists() {
                wanted.push(now);
            } else {
                wanted.extend(
                    self.listed
                        .iter()
                        .find(|listed| listed.id == module.id)
                        .cloned(),
                );
            }
        }
        wanted
    }

    fn deactivate_all_but(&mut self, wanted: &[ActiveModule]) -> Result<()> {
        let mut result = Ok(());
        for module in self.listed.clone() {
            let stays = wanted
                .iter()
                .any(|other| other.id == module.id && other.package() == module.package());
            if !stays {
                result = result.and(self.deactivate(&module, wanted));
            }
        }
        result
    }

    /// A package that another module still needs stays, and is handed over to that one.
    fn deactivate(&mut self, module: &ActiveModule, wanted: &[ActiveModule]) -> Result<()> {
        let mut heirs = self.activations.all();
        heirs.retain(|other| other.slug != module.slug && other.shares_place_with(module));
        let is_still_wanted = wanted.iter().any(|other| other.shares_place_with(module));
        if !is_still_wanted && !heirs.is_empty() {
            self.hand_over(module, &heirs)?;
        } else if !is_still_wanted && !self.settings.deactivate.is_empty() {
            let what = format!("deactivating module `{}`", module.id);
            let withheld = self.context.token_variables();
            self.run(&what, &self.settings.deactivate, module, &withheld)?;
            self.has_run_any = true;
        }
        self.listed.retain(|listed| listed != module);
        self.activations.save(&self.slug, &self.listed)
    }

    /// What is installed may lead to the files of the module that goes, which a prune will remove.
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
        let limits = &self.context.store.config.limits;
        let environment = self.settings.environment.as_deref();
        environment.is_some_and(|folder| Environment(folder).runs(files, limits))
    }

    fn activate(&mut self, record: &mut Record, index: usize) -> Result<()> {
        let module = &record.modules[index];
        let state = modules::state(self.context, record, module);
        if state == ModuleState::Missing {
            return Ok(());
        }
        let activation = Activation::new(self.context, record, module);
        let listed = activation.listed();
        self.list(&listed)?;
        if state == ModuleState::Inactive {
            self.check_may_take_over(&activation)?;
            self.run_activation(&listed)?;
            self.has_run_any |= !self.settings.activate.is_empty();
            self.check_arrived(&activation, &listed)?;
        }
        // The key is taken afterwards, since the command may rewrite files of the module.
        let key = Some(activation.key()?);
        if !self.settings.activate.is_empty() && module.activated != key {
            record.modules[index].activated = key;
            self.note_change(record)?;
        }
        Ok(())
    }

    /// A module that has not changed does not take its package back, or two agents would swap it at every upgrade.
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
        self.activations.save(&self.slug, &self.listed)
    }

    fn note_change(&self, record: &mut Record) -> Result<()> {
        let store = self.context.store;
        record.reload_due |= self.has_run_any && store.config.reload_for(&record.slug).is_some();
        store.ledger.update(record)
    }

    /// The module may be another agent's, so its settings are looked up.
    fn run_activation(&self, module: &ActiveModule) -> Result<()> {
        let words = ModuleSettings::of(&self.context.store.config, &module.slug).activate;
        if words.is_empty() {
            return Ok(());
        }
        let mut what = format!("activating module `{}`", module.id);
        if module.slug != self.slug.as_str() {
            what += &format!(" of `{}`", module.slug);
        }
        self.run(&what, &words, module, &[])
    }

    fn run(
        &self,
        what: &str,
        words: &[String],
        module: &ActiveModule,
        withheld: &[String],
    ) -> Result<()> {
        self.context.progress.working_on(what);
        let settings = ModuleSettings::of(&self.context.store.config, &module.slug);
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
        Invocation::new(what, words, settings.timeout)
            .values(&values)
            .env(&settings.env)
            .without(withheld)
            .run()
    }
}
