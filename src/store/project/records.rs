//! A project's records. The lock is the truth, and a row of the ledger only adds what this machine
//! knows, for as long as the lock has the block that the row is tied to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::blocks::{BlockDraft, record_of_block};
use super::{LOCK_FILE, LockBlock, LockFile, LockTie, check_inside};
use crate::error::{Error, IoContext, Result};
use crate::platform;
use crate::store::ledger::Flush;
use crate::store::records::{AgentRow, put_row};
use crate::store::{HistoryEntry, Journal, Ledger, PackSlice, Record, Records};
use crate::tree::Slug;

pub struct ProjectRecords {
    ledger: Arc<Ledger>,
    lock: LockFile,
}

impl ProjectRecords {
    /// Fails if the lock cannot be read.
    pub fn open(ledger: Arc<Ledger>, lock: LockFile) -> Result<ProjectRecords> {
        lock.read()?;
        Ok(ProjectRecords { ledger, lock })
    }

    /// The top of the project.
    pub fn root(&self) -> &Path {
        self.lock.root()
    }

    pub fn lock(&self) -> &LockFile {
        &self.lock
    }

    /// The agent's block as the lock has it now.
    pub fn block(&self, slug: &Slug) -> Result<Option<LockBlock>> {
        Ok(self.lock.read()?.agent(slug).cloned())
    }

    /// The record that a block stands for: the row, if that is tied to it, and else an unfetched one.
    pub fn record_of(&self, slug: &Slug, block: &LockBlock, row: Option<AgentRow>) -> Record {
        let root = self.lock.root();
        match row {
            Some(AgentRow {
                record,
                tie: Some(tie),
            }) if tie.block == *block && tie.root == root => record,
            row => record_of_block(slug, block, root, row),
        }
    }

    /// Keeps a record whose releases have been fetched, if the lock still has its block.
    pub fn keep_fetched(&self, record: &Record, block: &LockBlock) -> Result<()> {
        if self.lock.read()?.agent(&record.slug) != Some(block) {
            return Ok(());
        }
        let tie = self.tie(block);
        self.ledger.write("ledger-update", Flush::Later, |db| {
            put_row(db, record, Some(&tie))
        })
    }

    fn tie(&self, block: &LockBlock) -> LockTie {
        LockTie {
            block: block.clone(),
            root: self.lock.root().to_owned(),
        }
    }

    /// `known` are the blocks that the agent has had, the one that is most like the record last.
    fn draft(&self, record: &Record, known: &[&LockBlock]) -> Result<BlockDraft> {
        let draft = BlockDraft::of(record, known, self.lock.root())?;
        let checked = self.lock.check(&record.slug, &draft.tie.block);
        checked
            .map_err(|error| error.about(format!("{LOCK_FILE} cannot hold `{}`", record.slug)))?;
        Ok(draft)
    }

    /// Gives the draft its `installed`. `parts` are new content, which that may have to be read from.
    fn seal(&self, journal: &mut Journal, parts: &[PackSlice]) -> Result<()> {
        let (Some(after), Some(draft)) = (&journal.after, &mut journal.draft) else {
            return Ok(());
        };
        let (block, installed) = (&mut draft.tie.block, after.reconciled.installed);
        if installed == block.digest {
            block.installed = None;
        } else if installed != block.installed_digest() {
            self.ledger.publish(parts.to_vec(), Flush::Later)?;
            let mix = self
                .ledger
                .describe_mix(installed, block.digest, &draft.earlier);
            block.installed = Some(mix?);
        }
        Ok(())
    }

    /// The block from before the operation that a journal undoes.
    fn undone_tie(&self, journal: &Journal) -> Result<Option<LockTie>> {
        let Some(id) = journal.undoes else {
            return Ok(None);
        };
        let history: Vec<HistoryEntry> = self.ledger.history(&journal.slug)?;
        let undone = history.into_iter().find(|entry| entry.id == id);
        Ok(undone.and_then(|entry| entry.tie_before))
    }
}

impl Records for ProjectRecords {
    fn all(&self) -> Result<Vec<Record>> {
        let text = self.lock.read()?;
        let rows = self.ledger.agent_rows()?.into_iter();
        let mut rows: HashMap<_, _> = rows.map(|row| (row.record.slug.clone(), row)).collect();
        let record = |(slug, block)| self.record_of(slug, block, rows.remove(slug));
        Ok(text.agents().map(record).collect())
    }

    fn get(&self, slug: &Slug) -> Result<Option<Record>> {
        let text = self.lock.read()?;
        let row = self.ledger.agent_row(slug)?;
        Ok(text
            .agent(slug)
            .map(|block| self.record_of(slug, block, row)))
    }

    fn placed(&self) -> Result<Vec<(Slug, PathBuf)>> {
        let mut placed = Vec::new();
        for (slug, block) in self.lock.read()?.agents() {
            if let Some(place) = block.unusual_place(slug) {
                placed.push((slug.clone(), self.lock.root().join(place)));
            }
        }
        Ok(placed)
    }

    fn check_recordable(&self, record: &Record) -> Result<()> {
        self.draft(record, &[]).map(drop)
    }

    fn admit(&self, journal: &mut Journal) -> Result<()> {
        let (root, slug) = (self.lock.root(), &journal.slug);
        platform::check_writable(root).at("write in", root)?;
        check_inside(root, &journal.root)?;
        for (_, destination) in journal.steps.iter().filter_map(|step| step.staged.as_ref()) {
            // A file is written through a link, and links come with a clone.
            if !destination.starts_with(&journal.root) {
                check_inside(root, destination)?;
            }
        }
        let text = self.lock.read_exactly()?;
        let block = text.agent(slug);
        let row = self.ledger.agent_row(slug)?;
        let current = block.map(|block| self.record_of(slug, block, row));
        if !is_same_start(journal.entry.before.as_ref(), current.as_ref()) {
            return Err(Error::stale(format!(
                "{LOCK_FILE} changed while it was being used"
            )));
        }
        journal.entry.tie_before = block.map(|block| self.tie(block));
        let undone = self.undone_tie(journal)?;
        if let Some(after) = &mut journal.after {
            let mut known = Vec::from_iter(block);
            let restored = undone.iter().map(|tie| &tie.block);
            known.extend(restored.filter(|block| block.digest == after.reconciled.release));
            let draft = self.draft(after, &known)?;
            after.placement.directory = draft.tie.block.unusual_place(&after.slug);
            journal.draft = Some(draft);
        }
        Ok(())
    }

    fn prepare(&self, journal: &mut Journal, parts: &[PackSlice]) -> Result<()> {
        self.seal(journal, parts)?;
        match &journal.draft {
            Some(draft) => self.lock.reserve(&journal.slug, &draft.tie.block),
            None => Ok(()),
        }
    }

    fn publish(&self, journal: &mut Journal, parts: &[PackSlice]) -> Result<()> {
        // A file that was edited after the commit has changed installed since `prepare`.
        self.seal(journal, parts)?;
        let block = journal.draft.as_ref().map(|draft| draft.tie.block.clone());
        self.lock.put(&journal.slug, block)
    }

    fn is_overtaken(&self, journal: &Journal) -> Result<bool> {
        let text = self.lock.read_exactly()?;
        let current = text.agent(&journal.slug);
        let start = journal.entry.tie_before.as_ref().map(|tie| &tie.block);
        let result = journal.draft.as_ref().map(|it| it.tie.block.release());
        Ok(current != start && current.map(LockBlock::release) != result)
    }

    fn as_project(&self) -> Option<&ProjectRecords> {
        Some(self)
    }
}

/// Whether git has left the agent alone since an operation read it as `before`.
fn is_same_start(before: Option<&Record>, current: Option<&Record>) -> bool {
    let (Some(before), Some(current)) = (before, current) else {
        return before.is_none() && current.is_none();
    };
    // A fetched record turns into an unfetched one only when its block changes.
    (before.local.is_unfetched || !current.local.is_unfetched)
        && before.reconciled.installed == current.reconciled.installed
        && before.reconciled.release == current.reconciled.release
        && before.placement == current.placement
}
