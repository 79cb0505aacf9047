//! An agent whose lock is held. Every write of a record or of live goes through one.

use std::collections::BTreeSet;

use super::Effects;
use super::recovery::{left_alone, recover_and_tell};
use crate::catalog::Session;
use crate::error::{Error, Result};
use crate::live::{self, Commit};
use crate::plan::base;
use crate::process;
use crate::runtime::command::CommandRunner;
use crate::runtime::mirror::Connection;
use crate::runtime::{AgentWriter, Runtimes};
use crate::store::durable::{self, Privacy};
use crate::store::{FileLock, LocalState, Operation, Record};
use crate::tree::Slug;
use crate::wording::PROGRAM;

/// The lock on one slug, with the agent's record as it was read under that lock and as each commit leaves it.
pub struct LockedAgent<'a> {
    pub session: &'a Session<'a>,
    pub slug: Slug,
    /// The interrupted operation that this run has finished. A command that repeats it only reports it as done.
    pub recovered: Option<Operation>,
    /// Why the live directory could not be brought up to date with the runtime that holds the agent.
    pub pull_error: Option<Error>,
    /// The history entry that the pull has made, which the operator did not know of when giving the command.
    pub entry_of_pull: Option<i64>,
    /// That runtime's warnings. A command that writes may outdate them, so only one that reads shows them.
    pull_warnings: Vec<String>,
    pub effects: Effects,
    record: Option<Record>,
    _lock: FileLock,
}

impl<'a> LockedAgent<'a> {
    /// Takes the lock, recovers any earlier run, and pulls the agent if a runtime holds it.
    pub fn lock(session: &'a Session<'a>, slug: &Slug) -> Result<Self> {
        process::check_interrupt()?;
        let (ledger, batches) = (&session.store.ledger, &session.runner.batches);
        let lock = match ledger.lock_if_free(slug) {
            Some(lock) => lock,
            None => batches.while_idle(|| ledger.lock(slug, session.progress))?,
        };
        let mut agent = LockedAgent {
            recovered: recover_and_tell(session, slug)?.or(session.recovered(slug)),
            record: session.store.records.get(slug)?,
            session,
            slug: slug.clone(),
            pull_error: None,
            entry_of_pull: None,
            pull_warnings: Vec::new(),
            effects: Effects::default(),
            _lock: lock,
        };
        agent.pull();
        Ok(agent)
    }

    /// Like [`Self::lock`], for an agent that must be installed. Its release is fetched if need be.
    pub fn installed(session: &'a Session<'a>, slug: &Slug) -> Result<Self> {
        let mut agent = LockedAgent::lock(session, slug)?;
        agent.fetch_release()?;
        Ok(agent)
    }

    /// Like [`Self::installed`], for work that must know the live state.
    pub fn pulled(session: &'a Session<'a>, slug: &Slug) -> Result<Self> {
        let agent = LockedAgent::installed(session, slug)?;
        agent.require_pull().map(|()| agent)
    }

    /// The record, unless the agent is not installed.
    pub fn current(&self) -> Option<&Record> {
        self.record.as_ref()
    }

    pub fn record(&self) -> Result<&Record> {
        self.current().ok_or_else(|| {
            let error = Error::not_found(format!("`{}` is no longer installed", self.slug));
            error.with_hint(format!("{PROGRAM} history {}", self.slug))
        })
    }

    pub fn runtimes(&self) -> Result<Runtimes<'a>> {
        Ok(Runtimes::of(self.session.store, &self.record()?.placement))
    }

    /// Gets the release that a project's lock names into the ledger, if it is not there yet.
    pub fn fetch_release(&mut self) -> Result<()> {
        self.record = Some(base::complete(self.session, self.record()?)?);
        Ok(())
    }

    /// Brings what was edited in the runtime that holds the agent into the live directory.
    pub fn pull(&mut self) {
        if let Ok(runtimes) = self.runtimes() {
            let pulled = match runtimes.holder() {
                Ok(Some(holder)) => self.refresh_from(holder),
                other => other.map(|_| Vec::new()),
            };
            self.pull_error = pulled.as_ref().err().cloned();
            self.pull_warnings = pulled.unwrap_or_default();
        }
    }

    fn refresh_from(&mut self, holder: &Connection<'_>) -> Result<Vec<String>> {
        let ledger = &self.session.store.ledger;
        let before = ledger.latest_entry(&self.slug)?;
        let warnings = holder.refresh(self)?;
        self.entry_of_pull = ledger
            .latest_entry(&self.slug)?
            .filter(|id| Some(*id) != before);
        Ok(warnings)
    }

    pub fn require_pull(&self) -> Result<()> {
        self.pull_error.clone().map_or(Ok(()), Err)
    }

    /// Makes one change, all or nothing, and runs none of the steps that follow. See [`Self::apply`].
    pub fn commit(&mut self, mut commit: Commit<'_>) -> Result<()> {
        let (store, before) = (self.session.store, self.record.as_ref());
        let is_idle = commit.operation == Operation::Refresh && commit.merge.writes.is_empty();
        if is_idle && before.is_some() && commit.after.as_ref() == before && !commit.relinks {
            return Ok(());
        }
        if let Some(after) = &mut commit.after {
            let modules = &after.reconciled.modules;
            let activated = &mut after.local.activated;
            activated.retain(|id, _| modules.iter().any(|module| module.id == *id));
            let privacy = match after.placement.directory {
                Some(_) => Privacy::Usual,
                None => store.homes.privacy_of_agents(),
            };
            if let Some(parent) = after.live(&store.homes).parent().filter(|_| !is_idle) {
                durable::create_folders(parent, privacy)?;
            }
        }
        // Until the commit is over, a prune in another process must spare both the old and the new modules.
        let [old, new] = [before, commit.after.as_ref()]
            .map(|it| it.map(Record::cache_entries).unwrap_or_default());
        self.declare_use(&old | &new);
        let finished = live::commit(store, &self.slug, before, &commit)?;
        for entry in old.difference(&new) {
            self.session.sources.cache.touch(entry);
        }
        self.declare_use(new);

        self.record = finished.record;
        let warnings = finished.left.iter().map(|path| left_alone(path));
        self.effects.warnings.extend(warnings);
        self.effects.unwritten.extend(finished.left);
        Ok(())
    }

    /// Changes the notes that only this machine keeps. A power cut may lose the change.
    pub fn annotate(&mut self, change: impl FnOnce(&mut LocalState)) -> Result<()> {
        let mut record = self.record()?.clone();
        change(&mut record.local);
        if Some(&record) != self.current() {
            self.session.store.ledger.annotate(&record)?;
            self.record = Some(record);
        }
        Ok(())
    }

    pub(super) fn declare_use(&self, entries: BTreeSet<String>) {
        let ledger = self.session.store.ledger.path();
        let cache = &self.session.sources.cache;
        cache.declare_use(ledger, &self.slug, entries.into_iter().collect());
    }
}

impl AgentWriter for LockedAgent<'_> {
    fn record(&self) -> Result<&Record> {
        LockedAgent::record(self)
    }

    fn commit(&mut self, commit: Commit<'_>) -> Result<()> {
        LockedAgent::commit(self, commit)
    }

    fn runner(&self) -> &CommandRunner<'_> {
        &self.session.runner
    }

    fn warn(&mut self, warning: String) {
        self.effects.warnings.push(warning);
    }
}

impl Drop for LockedAgent<'_> {
    /// Reports the warnings that no outcome has taken, as after a failure.
    fn drop(&mut self) {
        for warning in &self.effects.warnings {
            self.session.warn(format!("{}: {warning}", self.slug));
        }
    }
}

/// For a command that only reads: an agent's record, once its live directory is up to date with the
/// runtime that holds it. Only such an agent is locked.
pub fn with_live_current(session: &Session<'_>, record: Record) -> Result<Record> {
    if Runtimes::of(session.store, &record.placement)
        .holder()?
        .is_none()
    {
        return Ok(record);
    }
    let mut agent = LockedAgent::pulled(session, &record.slug)?;
    agent.effects.warnings.append(&mut agent.pull_warnings);
    agent.record().cloned()
}
