//! Pushes what a runtime lacks, on the condition that it still has what was last pulled.
//!
//! A change is committed to the mirror first and pushed after, so one that does not arrive, or
//! whose push a crash cut short, is still there to be pushed.

use super::connection::{PushAnswer, PushRequest};
use super::{Connection, Mirror, PullResult, PullTime};
use crate::error::{Error, Result};
use crate::merge::{Address, Change};
use crate::runtime::{AgentWriter, Delivery};
use crate::tree::Listing;
use crate::wording::listed;

/// How often to push while the runtime keeps changing the very files that are to be written.
const MOST_PUSHES: usize = 8;

impl Connection<'_> {
    /// Pushes until nothing is left, and checks by a pull that it has arrived.
    pub(super) fn push_pending(
        &self,
        agent: &mut dyn AgentWriter,
        delivery: &mut Delivery,
    ) -> Result<()> {
        let mirror = Mirror::read(self, agent.record()?)?;
        if !mirror.needs_push() {
            return Ok(());
        }
        // The operator's push may not check `expected`, and then only a fresh pull protects an edit.
        let mut latest = None;
        if !self.is_site() || mirror.is_push_open {
            latest = Some(self.pull(agent)?);
        }
        for _ in 0..MOST_PUSHES {
            if let Some(pull) = &latest {
                delivery.clashes.extend(self.take_edits(agent, pull)?);
            }
            match self.push_once(agent, latest.as_ref(), delivery)? {
                Some(pull) => latest = Some(pull),
                None => return Ok(()),
            }
        }
        Err(self.keeps_changing())
    }

    /// Returns a newer pull if an edit in the runtime came first, so that the push must be made again.
    fn push_once(
        &self,
        agent: &mut dyn AgentWriter,
        latest: Option<&PullResult>,
        delivery: &mut Delivery,
    ) -> Result<Option<PullResult>> {
        let mut mirror = Mirror::read(self, agent.record()?)?;
        if !mirror.needs_push() {
            return Ok(None);
        }
        let changes = mirror.pending()?;
        let request = mirror.request(&mirror.files.clone(), &changes, latest)?;
        // From here on, what the runtime loses must not pass for the operator's deletion.
        mirror.is_push_open = mark_open(agent, true)?;
        let (shown, failure) = match self.push(&agent.record()?.slug, request, agent.runner()) {
            Ok(PushAnswer::Stale(shown)) => {
                mark_open(agent, false)?;
                return shown.map_or_else(|| self.pull(agent), Ok).map(Some);
            }
            Ok(PushAnswer::Stored(shown)) => (shown, None),
            Err(error) => (None, Some(error)),
        };

        // Exit 0 proves nothing, and a push that failed may still have stored some of it.
        let pull = shown.map_or_else(|| self.pull(agent), Ok);
        if let Some(failure) = failure {
            let missing = pull.and_then(|pull| {
                self.verify(
                    agent,
                    &mut mirror,
                    &pull,
                    PullTime::AfterFailedPush,
                    delivery,
                )
            });
            return Err(match missing {
                Ok(missing) if !missing.is_empty() => {
                    failure.leaving(&format!("not delivered: {}", listed(&missing)))
                }
                _ => failure,
            });
        }
        let pull = pull?;
        let missing = self.verify(agent, &mut mirror, &pull, PullTime::AfterPush, delivery)?;
        delivery.warnings.extend_from_slice(&pull.notes.warnings);
        delivery.has_changed |= missing.is_empty();
        let refused = pull.notes.refused.iter().map(|(address, _)| address);
        let held_back = Vec::from_iter(missing.iter().chain(&delivery.clashes).chain(refused));
        for Change { address, .. } in changes {
            if !held_back.iter().any(|it| it.covers(&address))
                && !delivery.pushed.contains(&address)
            {
                delivery.pushed.push(address);
            }
        }
        let merged = Mirror::read(self, agent.record()?)?.files;
        let was_edited = |it: &Address| merged.get(&it.file) != mirror.files.get(&it.file);
        match &missing[..] {
            [] => Ok(None),
            _ if missing.iter().any(was_edited) => Ok(Some(pull)),
            _ => Err(self.not_delivered(&missing, &pull)),
        }
    }

    /// Merges the pull after a push, moves the sync point, and returns what has not arrived.
    fn verify(
        &self,
        agent: &mut dyn AgentWriter,
        mirror: &mut Mirror<'_>,
        pull: &PullResult,
        pull_time: PullTime,
        delivery: &mut Delivery,
    ) -> Result<Vec<Address>> {
        if pull.is_empty() {
            return Ok(mirror.files.paths().map(Address::of_file).collect());
        }
        mirror.accept(pull)?;
        let merged = mirror.reconcile(pull, pull_time)?;
        self.commit_pull(agent, mirror, &merged, pull, None)?;
        delivery.clashes.extend(merged.clashes);
        Ok(merged.missing)
    }

    /// Removes the agent by pushing an empty folder. Its edits stay in the mirror, from which a rollback pushes it again.
    pub(super) fn remove(&self, agent: &mut dyn AgentWriter) -> Result<()> {
        let (name, slug) = (&self.name, &agent.record()?.slug.clone());
        let mut pull = self.pull(agent)?;
        for _ in 0..MOST_PUSHES {
            if pull.is_empty() {
                return agent.set_sync_point(None);
            }
            self.take_edits(agent, &pull)?;
            let mut mirror = Mirror::read(self, agent.record()?)?;
            let changes = mirror.removal()?;
            let mut request = mirror.request(&Listing::EMPTY, &changes, Some(&pull))?;
            request.pulled.extend(pull.junk_hashes(self)?);
            request.changed_files.extend(request.pulled.keys().cloned());
            let answer = self.push(slug, request, agent.runner())?;
            pull = self.pull(agent)?;
            if matches!(answer, PushAnswer::Stored(_)) && !pull.is_empty() {
                let message = format!("{name} still has `{slug}` after a push of an empty folder");
                return Err(Error::new(message));
            }
        }
        Err(self.keeps_changing())
    }

    fn keeps_changing(&self) -> Error {
        let name = &self.name;
        Error::stale(format!(
            "the files to be written keep changing in {name}, so they were not pushed"
        ))
    }

    fn not_delivered(&self, missing: &[Address], pull: &PullResult) -> Error {
        let name = &self.name;
        let mut reasons = Vec::new();
        for (address, reason) in &pull.notes.refused {
            if missing.iter().any(|it| it.file == address.file) {
                reasons.push(format!("{address} ({reason})"));
            }
        }
        if !reasons.is_empty() {
            let error = Error::new(format!("{name} did not take {}", reasons.join(", ")));
            return error.with_hint("correct that, or give it the policy `ignore` in config.yaml");
        }
        let missing = listed(missing);
        let error = Error::new(format!(
            "the push to {name} succeeded, but a pull does not show {missing}"
        ));
        error.with_hint(format!(
            "look at the push; if the pull can never show that, list it under `runtimes.{name}.unreported`"
        ))
    }
}

impl Mirror<'_> {
    /// A push of `files` that expects the `latest` pull, or else that of the sync point.
    fn request<'c>(
        &mut self,
        files: &Listing,
        changes: &'c [Change],
        latest: Option<&PullResult>,
    ) -> Result<PushRequest<'c>> {
        let folder = self.trees.copy(files)?;
        let pulled = match latest {
            Some(pull) => {
                self.trees.add(pull.root(), pull.listing());
                pull.listing()
            }
            None => &self.synced_pull,
        };
        let paths = self.synced_files.paths().chain(files.paths());
        let changed = paths.filter(|path| self.synced_files.get(path) != files.get(path));
        Ok(PushRequest {
            folder,
            changes,
            changed_files: changed.map(str::to_owned).collect(),
            pulled: self.trees.hashes(pulled)?,
        })
    }
}

/// Notes whether a push is under way, and returns that. An agent that was never pushed has no place for the note.
fn mark_open(agent: &mut dyn AgentWriter, is_open: bool) -> Result<bool> {
    let Some(mut point) = agent.record()?.local.sync else {
        return Ok(false);
    };
    point.is_push_open = is_open;
    agent.set_sync_point(Some(point)).map(|()| is_open)
}
