//! Where the records of agents are kept, which is all that tells a project from a home.
//!
//! In a home the ledger's rows are the records. In a project the lock is the truth, and a row only
//! adds what this machine knows, for as long as the lock has the block that the row was made from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::blocks::Draft;
use super::content::{Part, publish};
use super::ledger::{Flush, parsed, put_record};
use super::project::{LOCK_FILE, LockFile, Locked, LockedAgent, check_inside};
use super::{Homes, Journal, Ledger, Record};
use crate::error::{Error, IoContext, Result};
use crate::platform;
use crate::process::{Unfinished, locked};
use crate::tree::Slug;

impl Ledger {
    /// Every installed agent, by slug.
    pub fn agents(&self) -> Result<Vec<Record>> {
        let Some(lock) = &self.project else {
            return self.stored_agents();
        };
        let text = lock.read()?;
        let rows = self.stored_agents()?.into_iter();
        let mut rows: HashMap<Slug, Record> = rows.map(|row| (row.slug.clone(), row)).collect();
        let records = text
            .agents()
            .map(|(slug, agent)| record_of(slug, agent, lock.root(), rows.remove(slug)));
        Ok(records.collect())
    }

    /// One agent, if it is installed.
    pub fn agent(&self, slug: &Slug) -> Result<Option<Record>> {
        let Some(lock) = &self.project else {
            return self.stored_agent(slug);
        };
        let text = lock.read()?;
        let row = self.stored_agent(slug)?;
        Ok(text
            .agent(slug)
            .map(|agent| record_of(slug, agent, lock.root(), row)))
    }

    /// Whether this is a project that lacks an agent which its home has.
    pub fn is_only_in_home(&self, slug: &Slug) -> bool {
        if self.project.is_none() || !matches!(self.agent(slug), Ok(None)) {
            return false;
        }
        let home = Ledger::new(&self.homes.outside_project());
        matches!(home.agent(slug), Ok(Some(_)))
    }

    /// The ledger's own rows. In a project they may be out of date.
    pub fn stored_agents(&self) -> Result<Vec<Record>> {
        self.rows("SELECT record FROM agents ORDER BY slug", [], parsed)
    }

    /// One of [`Ledger::stored_agents`].
    pub fn stored_agent(&self, slug: &Slug) -> Result<Option<Record>> {
        let sql = "SELECT record FROM agents WHERE slug = ?";
        Ok(self.rows(sql, [slug.as_str()], parsed)?.pop())
    }

    /// The addresses that came with a clone, and that the operator so may never have seen.
    pub fn untrusted_addresses(&self) -> Result<Vec<String>> {
        let Some(lock) = &self.project else {
            return Ok(Vec::new());
        };
        let text = lock.read()?;
        let addresses = text.agents().flat_map(|(_, agent)| agent.sources());
        Ok(addresses.map(str::to_owned).collect())
    }

    /// The agents that were installed into a directory of the operator's choice.
    pub fn placed(&self) -> Result<Vec<(Slug, PathBuf)>> {
        let Some(lock) = &self.project else {
            let sql = "SELECT slug, record ->> 'into' AS path FROM agents WHERE path IS NOT NULL";
            return self.rows(sql, [], |row| {
                Ok((row.get(0)?, row.get::<_, String>(1)?.into()))
            });
        };
        let mut placed = Vec::new();
        for (slug, agent) in lock.read()?.agents() {
            if let Some(place) = agent.unusual_place(slug) {
                placed.push((slug.clone(), lock.root().join(place)));
            }
        }
        Ok(placed)
    }

    /// Like [`Ledger::placed`], with the directories of the operations that have begun.
    pub fn places_taken(&self) -> Result<Vec<(Slug, PathBuf)>> {
        // Journals are read first, so that one which is finished meanwhile is found among the agents.
        let begun = self
            .journals()?
            .into_iter()
            .map(|journal| (journal.slug, journal.root));
        Ok(begun.chain(self.placed()?).collect())
    }

    /// The first of `places` that overlaps `live` and is not the agent's own.
    ///
    /// Each of many new agents is held against all the others, so each place is resolved only once.
    pub fn overlapping<'p>(
        &self,
        slug: &Slug,
        live: &Path,
        places: &'p [(Slug, PathBuf)],
    ) -> Option<&'p Slug> {
        let live = Homes::resolved(live);
        let mut real_places = locked(&self.real_places);
        for (other, place) in places.iter().filter(|(other, _)| other != slug) {
            let place = real_places
                .entry(place.clone())
                .or_insert_with(|| Homes::resolved(place));
            if live.starts_with(&place) || place.starts_with(&live) {
                return Some(other);
            }
        }
        None
    }

    /// Changes what is known of an agent, where no live file changes with it. The caller holds its lock.
    pub fn update(&self, record: &Record) -> Result<()> {
        let Some(lock) = &self.project else {
            return self.write("ledger-update", Flush::Now, |db| put_record(db, record));
        };
        let _unfinished = Unfinished::begin()?;
        let record = self.seal(record, Draft::of(record, None, lock.root())?)?;
        let text = lock.read_exactly()?;
        let current = text.agent(&record.slug);
        if current != record.block() {
            let row = self.stored_agent(&record.slug)?;
            if current != row.as_ref().and_then(Record::block) {
                return Err(changed_meanwhile());
            }
            lock.put(&record.slug, record.block().cloned())?;
        }
        self.write("ledger-update", Flush::Now, |db| put_record(db, &record))
    }

    /// Like [`Ledger::update`], for what only this machine need know. A project's lock is left alone.
    pub fn annotate(&self, record: &Record) -> Result<()> {
        if let Some(lock) = &self.project
            && lock.read()?.agent(&record.slug) != record.block()
        {
            return Ok(());
        }
        self.write("ledger-update", Flush::Later, |db| put_record(db, record))
    }

    /// Drops the row of an agent that a project's lock no longer has. Its history stays.
    pub fn forget_row(&self, slug: &Slug) -> Result<()> {
        self.write("ledger-update", Flush::Now, |db| {
            db.execute("DELETE FROM drifting WHERE slug = ?", [slug.as_str()])?;
            db.execute("DELETE FROM agents WHERE slug = ?", [slug.as_str()])
        })?;
        Ok(())
    }

    /// Fails if an agent cannot be recorded here, as one from outside a project cannot be in its lock.
    pub fn check_recordable(&self, record: &Record) -> Result<()> {
        match &self.project {
            Some(lock) => checked_draft(lock, record, None).map(drop),
            None => Ok(()),
        }
    }

    /// Prepares a journal for a project's lock, so that nothing about the lock can fail after the commit.
    pub fn admit(&self, journal: &mut Journal) -> Result<()> {
        let Some(lock) = &self.project else {
            return Ok(());
        };
        let root = lock.root();
        platform::check_writable(root).at("write in", root)?;
        check_inside(root, &journal.root)?;
        for (_, destination) in journal.steps.iter().filter_map(|step| step.staged.as_ref()) {
            // A file is written through a link, and links come with a clone.
            if !destination.starts_with(&journal.root) {
                check_inside(root, destination)?;
            }
        }
        if let Some(after) = &mut journal.after {
            let draft = checked_draft(lock, after, journal.entry.before.as_ref())?;
            after.into = draft.agent.unusual_place(&after.slug);
            journal.draft = Some(draft);
        }
        if self.is_overtaken(journal)? {
            return Err(changed_meanwhile());
        }
        Ok(())
    }

    /// Whether git has given the agent a block that is neither the journal's start nor its result.
    pub fn is_overtaken(&self, journal: &Journal) -> Result<bool> {
        let Some(lock) = &self.project else {
            return Ok(false);
        };
        let text = lock.read_exactly()?;
        let current = text.agent(&journal.slug);
        let start = journal.entry.before.as_ref().and_then(Record::block);
        let result = journal.draft.as_ref().map(|draft| draft.agent.release());
        Ok(current != start && current.map(LockedAgent::release) != result)
    }

    /// Writes a committed operation's result to a project's lock. `parts` are content that it refers to.
    pub fn write_block(&self, journal: &mut Journal, parts: &[Part]) -> Result<()> {
        let Some(lock) = &self.project else {
            return Ok(());
        };
        if !parts.is_empty() {
            self.write("ledger-note", Flush::Later, |db| {
                publish(db, parts.to_vec())
            })?;
        }
        if let (Some(after), Some(draft)) = (&mut journal.after, &journal.draft) {
            *after = self.seal(after, draft.clone())?;
        }
        let block = journal.after.as_ref().and_then(Record::block);
        lock.put(&journal.slug, block.cloned())
    }

    /// The record, tied to the block that says the same.
    fn seal(&self, record: &Record, draft: Draft) -> Result<Record> {
        let mut agent = draft.agent;
        agent.installed = match record.block() {
            _ if record.installed == record.release => None,
            Some(old)
                if old.digest == record.release && old.installed_digest() == record.installed =>
            {
                old.installed.clone()
            }
            _ => Some(self.describe_mix(record.installed, record.release, &draft.earlier)?),
        };
        let tie = Locked {
            agent,
            fetched_in: Some(draft.root),
        };
        Ok(Record {
            into: tie.agent.unusual_place(&record.slug),
            locked: Some(Box::new(tie)),
            ..record.clone()
        })
    }
}

fn record_of(slug: &Slug, agent: &LockedAgent, root: &Path, row: Option<Record>) -> Record {
    match row {
        Some(row) if row.block() == Some(agent) && row.is_fetched_in(root) => row,
        row => Record::from_block(slug, agent, root, row.as_ref()),
    }
}

fn checked_draft(lock: &LockFile, record: &Record, before: Option<&Record>) -> Result<Draft> {
    let draft = Draft::of(record, before, lock.root())?;
    let checked = lock.check(&record.slug, &draft.agent);
    checked.map_err(|error| error.about(format!("{LOCK_FILE} cannot hold `{}`", record.slug)))?;
    Ok(draft)
}

fn changed_meanwhile() -> Error {
    Error::stale(format!("{LOCK_FILE} changed while it was being used"))
}
