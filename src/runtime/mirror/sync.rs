//! Keeps the directory of an agent behind pull and push in step with its runtime.

use super::{Connection, Mirror, PullMerge, PullResult, PullTime};
use crate::error::{Error, IoContext, Result};
use crate::live::Commit;
use crate::merge::Address;
use crate::platform;
use crate::runtime::{
    AgentWriter, Delivery, FilesToPlace, Runtime, RuntimeState, Withdrawal, data_machine,
};
use crate::store::{Operation, Record, SyncPoint};
use crate::tree::Listing;
use crate::wording::{PROGRAM, listed};

/// The cause of the error for an agent that its runtime had, and no longer has.
#[derive(Debug, thiserror::Error)]
#[error("the runtime no longer has the agent")]
pub struct AbsentFromRuntime;

impl Runtime for Connection<'_> {
    fn accepts(&self, agent: FilesToPlace<'_>) -> Result<()> {
        if agent.identity.file.is_some() {
            return Err(Error::invalid("it holds directories, and not one file"));
        }
        match self.is_site() {
            true => data_machine::check_kind(agent.identity),
            false => Ok(()),
        }
    }

    fn observe(&self, record: &Record, state: &mut RuntimeState) -> Result<()> {
        let mirror = Mirror::read(self, record)?;
        if mirror.is_off {
            state.lacking.push(format!("switched off in {}", self.name));
        }
        if !mirror.is_delivered() {
            let changes = mirror.pending()?.into_iter();
            state.undelivered = changes.map(|change| change.address).collect();
            let (name, addresses) = (&self.name, listed(&state.undelivered));
            state
                .lacking
                .push(format!("not delivered to {name} yet: {addresses}"));
        }
        Ok(())
    }

    fn deliver(&self, agent: &mut dyn AgentWriter, delivery: &mut Delivery) -> Result<()> {
        // What is pulled may hold credentials.
        let mirror = agent.record()?.live(&self.store.homes);
        platform::make_private(&mirror).at("protect", &mirror)?;
        let before = agent.record()?.local.sync;
        let pushed = self.push_pending(agent, delivery);
        if !delivery.clashes.is_empty() {
            let (name, addresses) = (&self.name, listed(&delivery.clashes));
            agent.warn(format!(
                "{addresses} was edited in {name} meanwhile, and that edit stays"
            ));
        }
        if pushed.is_err() {
            let has_moved = self.may_have_moved(agent.record()?, before);
            delivery.is_undelivered = matches!(has_moved, Ok(false));
        }
        pushed
    }

    fn withdraw(&self, agent: &mut dyn AgentWriter, extent: Withdrawal) -> Result<()> {
        match (extent, self.site()) {
            (Withdrawal::ModuleLinks, _) => Ok(()),
            (Withdrawal::Everything, Some(site)) => self.switch_off(&site, agent),
            (Withdrawal::Everything, None) => self.remove(agent),
        }
    }

    fn as_holder(&self) -> Option<&Connection<'_>> {
        Some(self)
    }
}

impl Connection<'_> {
    /// Pulls, and brings what was edited in the runtime into the mirror. Returns the runtime's warnings.
    pub fn refresh(&self, agent: &mut dyn AgentWriter) -> Result<Vec<String>> {
        let pull = self.pull(agent)?;
        self.take_edits(agent, &pull)?;
        Ok(pull.notes.warnings)
    }

    pub(super) fn pull(&self, agent: &dyn AgentWriter) -> Result<PullResult> {
        PullResult::run(self, &agent.record()?.slug, agent.runner())
    }

    /// Merges a pull that follows no push of this run. Returns the fields that clash with a change of ours.
    pub(super) fn take_edits(
        &self,
        agent: &mut dyn AgentWriter,
        pull: &PullResult,
    ) -> Result<Vec<Address>> {
        let record = agent.record()?;
        if pull.is_empty() {
            let (name, slug) = (&self.name, &record.slug);
            if record.local.sync.is_none() {
                return Ok(Vec::new());
            }
            let error = Error::not_found(format!("{name} no longer has the agent `{slug}`"));
            return Err(error.caused_by(AbsentFromRuntime).with_hint(format!(
                "`{PROGRAM} reset {slug}` puts it back as it was last seen; `{PROGRAM} uninstall {slug}` forgets it"
            )));
        }
        if !record.live(&self.store.homes).is_dir() {
            self.restore_mirror(agent)?;
        }
        let mut mirror = Mirror::read(self, agent.record()?)?;
        mirror.accept(pull)?;
        let merged = mirror.reconcile(pull, mirror.pull_time())?;
        if mirror.is_changed_by(&merged, pull) {
            self.commit_pull(agent, &mirror, &merged, pull, None)?;
        }
        if !merged.lost.is_empty() {
            let (name, files) = (&self.name, listed(&merged.lost));
            agent.warn(format!(
                "{name} lacks these since a push that was cut short, so an upgrade puts them back: {files}. \
                 If you deleted one, delete it again after that"
            ));
        }
        Ok(merged.clashes)
    }

    /// Makes a deleted mirror again, as it was at the sync point or else as the release. Live is safe in the runtime.
    fn restore_mirror(&self, agent: &mut dyn AgentWriter) -> Result<()> {
        let record = agent.record()?.clone();
        let synced = record.local.sync.map(|point| point.mirrored);
        let files = self
            .store
            .ledger
            .listing(synced.unwrap_or(record.reconciled.release))?;
        let merge = &Mirror::read(self, &record)?
            .trees
            .writes(&Listing::EMPTY, &files)?;
        agent.commit(Commit {
            merge,
            ..Commit::refresh(record)
        })
    }

    /// Returns false if the runtime is known to hold just what it held at an earlier sync point.
    fn may_have_moved(&self, record: &Record, earlier: Option<SyncPoint>) -> Result<bool> {
        let latest = record.local.sync.filter(|point| !point.is_push_open);
        let (Some(earlier), Some(latest)) = (earlier, latest) else {
            return Ok(true);
        };
        let earlier_pull = self.store.ledger.listing(earlier.pulled)?;
        let latest_pull = self.store.ledger.listing(latest.pulled)?;
        let mirror = Mirror::unsynced(self, record.identity());
        Ok(!mirror.differences(&earlier_pull, &latest_pull)?.is_empty())
    }

    /// Starts mirroring a runtime that has the agent already, from one of the releases that it has had here.
    ///
    /// What differs there from the closest of those releases is the operator's, and is named.
    pub fn take_over(
        &self,
        agent: &mut dyn AgentWriter,
        attached: Record,
        pull: &PullResult,
    ) -> Result<()> {
        let ledger = &self.store.ledger;
        let mut mirror = Mirror::read(self, &attached)?;
        mirror.accept(pull)?;
        let earlier = ledger
            .history(&attached.slug)?
            .into_iter()
            .flat_map(|entry| entry.before);
        let records = std::iter::once(attached.clone()).chain(earlier);
        let mut ids: Vec<_> = records.map(|record| record.reconciled.release).collect();
        ids.dedup();
        let mut candidates = Vec::new();
        for id in ids.into_iter().rev() {
            let release = ledger.listing(id)?;
            candidates.push((mirror.differences(&release, pull.listing())?, release));
        }
        let closest = candidates
            .into_iter()
            .min_by_key(|(differences, _)| differences.len());
        let (differences, release) = closest.unwrap_or_default();
        let mirror = mirror.starting_from(&release);
        let merged = mirror.reconcile(pull, PullTime::AnyOther)?;
        self.commit_pull(agent, &mirror, &merged, pull, Some(attached))?;
        if !differences.is_empty() {
            let (name, addresses) = (&self.name, listed(&differences));
            agent.warn(format!(
                "{name} already had the agent; these values there are taken as yours: {addresses}"
            ));
        }
        Ok(())
    }

    /// Writes the runtime's edits to the mirror and moves the sync point.
    ///
    /// `attached` is the record with this runtime, if the same commit is to add that.
    pub(super) fn commit_pull(
        &self,
        agent: &mut dyn AgentWriter,
        mirror: &Mirror<'_>,
        merged: &PullMerge,
        pull: &PullResult,
        attached: Option<Record>,
    ) -> Result<()> {
        let ledger = &self.store.ledger;
        let _content_in_use = ledger.use_content()?;
        let mut after = attached.as_ref().unwrap_or(agent.record()?).clone();
        after.local.sync = Some(merged.sync_point(pull));
        mirror
            .trees
            .store(&[&merged.synced_files, pull.listing()])?;
        // These values of ours are replaced although nobody may have meant that, so the history keeps them.
        let mut overwritten = Vec::new();
        let mut installed = ledger.listing(after.reconciled.installed)?;
        let suspects = mirror.perhaps_broken(merged, &installed)?;
        if !merged.clashes.is_empty() {
            (installed, overwritten) = mirror.reopen(&installed, &merged.clashes)?;
            mirror.trees.store(&[&installed])?;
            after.reconciled.installed = installed.id();
        }
        overwritten.extend(suspects);
        let mut files = mirror.files.clone();
        if attached.is_none() {
            files = self.commit_overwritten(agent, mirror, merged, &overwritten)?;
        }
        let merge = &mirror.trees.writes(&files, &merged.files)?;
        let mut commit = Commit {
            merge,
            ..Commit::refresh(after)
        };
        if attached.is_some() {
            commit.operation = Operation::Adopt;
            commit.summary = format!("the copy in {}", self.name);
        }
        agent.commit(commit)
    }

    /// Takes the runtime's values at `addresses` in an operation of their own, so that undoing it spares the runtime's
    /// other edits. Returns the mirror's files afterwards.
    fn commit_overwritten(
        &self,
        agent: &mut dyn AgentWriter,
        mirror: &Mirror<'_>,
        merged: &PullMerge,
        addresses: &[Address],
    ) -> Result<Listing> {
        let theirs = &merged.files;
        let files = mirror.with_values_or_files_at(&mirror.files, addresses, theirs, theirs)?;
        if files == mirror.files {
            return Ok(files);
        }
        let record = agent.record()?.clone();
        let summary = format!("took the runtime's later value at {}", listed(addresses));
        let slug = &record.slug;
        let warning = format!("{summary}; `{PROGRAM} rollback {slug}` brings yours back");
        agent.commit(Commit {
            merge: &mirror.trees.writes(&mirror.files, &files)?,
            ..Commit::new(Operation::Set, summary, Some(record))
        })?;
        agent.warn(warning);
        Ok(files)
    }
}
