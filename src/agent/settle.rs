//! The pending steps: which of them a commit makes due, and how each is run and cleared.

use std::time::{Duration, Instant};

use super::{LockedAgent, activation, override_notes};
use crate::config::{AgentCommand, ModuleSettings};
use crate::error::Result;
use crate::live::Commit;
use crate::merge::TreeMerge;
use crate::plan::{self, FileCounts};
use crate::process;
use crate::runtime::{Delivery, Withdrawal};
use crate::store::{GarbageSweep, Operation, PendingStep, Record};

const PAUSE_BETWEEN_TRIES: Duration = Duration::from_millis(500);
/// The last try of the health command gets this long, however little time is left, so that it can say why it failed.
const SHORTEST_TRY: Duration = Duration::from_secs(1);

impl LockedAgent<'_> {
    /// Commits a change together with the steps that it makes due, and then settles the agent.
    pub fn apply(&mut self, mut commit: Commit<'_>) -> Result<()> {
        let operation = commit.operation;
        // What an adoption writes is only our own copy of what already runs.
        let changes =
            (commit.relinks || !commit.merge.writes.is_empty()) && operation != Operation::Adopt;
        if let Some(after) = commit.after.as_mut().filter(|_| commit.relinks) {
            self.verify_modules(after, commit.merge)?;
        }
        match &mut commit.after {
            Some(after) if changes => {
                let (config, slug) = (&self.session.store.config, &self.slug);
                let activates =
                    ModuleSettings::of(config, slug).has_any() && !after.modules().is_empty();
                let delivers = !after.placement.runtimes.is_empty();
                let checks_health =
                    config.health_for(slug).is_some() && operation == Operation::Upgrade;
                let steps = [
                    activates.then_some(PendingStep::Activation),
                    delivers.then_some(PendingStep::Delivery),
                    config.reload_for(slug).and(Some(PendingStep::Reload)),
                    checks_health.then_some(PendingStep::Health),
                ];
                after.local.pending.extend(steps.into_iter().flatten());
            }
            None if self.current().is_some() => {
                let withdrawn = self.runtimes()?.withdraw(self, Withdrawal::ModuleLinks);
                withdrawn.map_err(|error| error.leaving("the agent is still installed"))?;
            }
            _ => {}
        }
        override_notes::before_commit(self, &commit)?;
        let (files, summary) = (FileCounts::of(commit.merge), commit.summary.clone());
        self.commit(commit)?;
        self.effects.changed |= changes;
        if operation != Operation::Refresh {
            self.effects.files = files;
            self.effects.summary = Some(summary);
        }
        self.settle();
        Ok(())
    }

    /// Runs the pending steps up to the reload, and puts right what has changed outside since.
    ///
    /// A failure goes in the effects, and leaves that step and the later ones pending.
    pub fn settle(&mut self) {
        let Some(record) = self.current() else {
            self.effects.failure = activation::deactivate_all(self).err();
            return;
        };
        let (command, entries) = (record.settle_command(), record.cache_entries());
        if !entries.is_empty() {
            self.declare_use(entries);
        }
        self.effects.failure = self.run_steps().err().map(|error| {
            let remedy = error.hint().unwrap_or("correct that");
            let hint = format!("{remedy}, then run `{command}`, which tries it again");
            error.leaving("the files are in place").with_hint(hint)
        });
    }

    fn verify_modules(&self, record: &mut Record, merge: &TreeMerge) -> Result<()> {
        if record.local.has_unverified_modules && !self.session.settings.no_modules {
            plan::modules::verify_locked(self.session, record, merge)?;
            record.local.has_unverified_modules = false;
        }
        Ok(())
    }

    fn run_steps(&mut self) -> Result<()> {
        let mut record = self.record()?.clone();
        self.verify_modules(&mut record, &TreeMerge::default())?;
        self.annotate(|local| *local = record.local)?;

        activation::activate(self)?;
        self.clear(PendingStep::Activation)?;

        let mut delivery = Delivery::default();
        let delivered = self.runtimes()?.deliver(self, &mut delivery);
        self.effects.is_undelivered = delivery.is_undelivered;
        self.effects.is_overtaken |= !delivery.clashes.is_empty();
        self.effects.pushed.extend(delivery.pushed);
        self.effects.warnings.extend(delivery.warnings);
        if delivery.has_changed {
            self.note_change()?;
        }
        delivered?;
        self.clear(PendingStep::Delivery)?;

        if self.record()?.is_pending(PendingStep::Reload)
            && let Some(reload) = self.session.store.config.reload_for(&self.slug)
        {
            self.run("the reload command", reload, reload.timeout.0)?;
        }
        self.clear(PendingStep::Reload)
    }

    /// Notes that a step has changed what runs, so that a reload is due.
    pub(super) fn note_change(&mut self) -> Result<()> {
        self.effects.changed = true;
        let reload = self.session.store.config.reload_for(&self.slug);
        self.annotate(|local| local.pending.extend(reload.and(Some(PendingStep::Reload))))
    }

    fn clear(&mut self, step: PendingStep) -> Result<()> {
        self.annotate(|local| local.pending.retain(|other| *other != step))
    }

    /// Runs the health step, after [`Self::settle`]. The inner error says why the agent is unhealthy.
    ///
    /// Only a pass or the commit of a rollback clears the step, so a crash leaves it to the next run.
    pub fn check_health(&mut self) -> Result<Result<()>> {
        // A release that has not reached the runtime cannot be judged by the runtime's health.
        if !self.record()?.is_pending(PendingStep::Health) || self.effects.is_undelivered {
            return Ok(Ok(()));
        }
        // A bad release can be why the reload failed, so it is judged all the same.
        let store = self.session.store;
        if let Some(health) = store.config.health_for(&self.slug)
            && let Err(unhealthy) = self.wait_until_healthy(health)
        {
            return process::check_interrupt().map(|()| Err(unhealthy));
        }
        // But a runtime that was not reloaded has only shown that the old release is healthy.
        if self.effects.failure.is_none() {
            self.clear(PendingStep::Health)?;
            let keep = store.config.history.keep;
            if store.ledger.trim_history(&self.slug, keep)? > 0 {
                // What is not dropped now is dropped later.
                let _ = store.ledger.collect_garbage(GarbageSweep::IfGrown);
            }
        }
        Ok(Ok(()))
    }

    fn wait_until_healthy(&self, health: &AgentCommand) -> Result<()> {
        let (timeout, start) = (health.timeout.0, Instant::now());
        loop {
            // In whole seconds, since an error names the limit.
            let limit = timeout
                .saturating_sub(Duration::from_secs(start.elapsed().as_secs()))
                .max(SHORTEST_TRY.min(timeout));
            let result = self.run("the health command", health, limit);
            if result.is_ok() || start.elapsed() >= timeout {
                return result;
            }
            process::check_interrupt()?;
            std::thread::sleep(PAUSE_BETWEEN_TRIES.min(timeout.saturating_sub(start.elapsed())));
        }
    }

    fn run(&self, what: &str, setting: &AgentCommand, limit: Duration) -> Result<()> {
        let live = self.record()?.live(&self.session.store.homes);
        let values = [("path", &*live.to_string_lossy()), ("slug", &self.slug)];
        let command = self.session.runner.command(what, &setting.command, limit);
        command.values(&values).env(&setting.env).run()
    }
}
