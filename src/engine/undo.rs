//! `history`, `rollback`, `uninstall` and `pin`.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::Engine;
use super::commit::counted;
use super::plan::{Reader, missing};
use super::report::{Action, AgentReport, Files};
use super::target::Target;
use crate::document::Text;
use crate::error::{Error, Result};
use crate::merge::policy::Handling;
use crate::merge::{Address, Change, Class, Contents, Options, TreeMerge, Write, merge_trees};
use crate::store::{HistoryEntry, Operation, Record, Transaction, durable};
use crate::tree::{BundlePath, FileState, Listing, Side};

#[derive(Debug, Serialize, JsonSchema)]
pub struct PastOperation {
    pub id: i64,
    pub operation: Operation,
    /// In seconds since the Unix epoch.
    pub at: i64,
    pub summary: String,
    /// It has been rolled back.
    pub undone: bool,
}

/// How much of an agent an uninstall takes away.
#[derive(Clone, Copy, PartialEq)]
pub enum Removal {
    /// Only its record.
    NoFiles,
    UneditedFiles,
    /// Its whole directory and its history, for good.
    Everything,
}

fn is_undoable(entry: &HistoryEntry) -> bool {
    !entry.undone && entry.operation != Operation::Rollback
}

/// The files that are still in a directory.
fn files_in(root: &Path) -> Vec<String> {
    let files = walkdir::WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|entry| !entry.file_type().is_dir());
    files
        .filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.display().to_string()))
        .collect()
}

impl Engine<'_> {
    pub fn history(&self, slug: &str) -> Result<Vec<PastOperation>> {
        let past = |HistoryEntry {
                        id,
                        operation,
                        at,
                        summary,
                        undone,
                        ..
                    }| PastOperation {
            id,
            operation,
            at,
            summary,
            undone,
        };
        Ok(self
            .store
            .ledger
            .history(slug)?
            .into_iter()
            .map(past)
            .collect())
    }

    pub fn pin(&self, slug: &str, pinned: bool) -> Result<AgentReport> {
        let (_lock, before) = self.lock_installed(slug)?;
        let record = Record {
            pinned,
            ..before.clone()
        };
        let action = match (before.pinned, pinned) {
            (false, true) => Action::Pinned,
            (true, false) => Action::Unpinned,
            _ => Action::Unchanged,
        };
        self.store.ledger.update(&record)?;
        Ok(self.with_status(
            AgentReport {
                action: Some(action),
                ..AgentReport::default()
            },
            Some(&record),
        ))
    }

    /// Merges the last operation backwards, so that edits made since then survive.
    pub fn rollback(&self, slug: &str) -> Result<AgentReport> {
        let (_lock, current) = self.lock(slug)?;
        let (homes, ledger) = (&self.store.homes, &self.store.ledger);
        if self.has_recovered(slug, Some(Operation::Rollback)) {
            return Ok(self.with_status(
                AgentReport {
                    action: Some(Action::RolledBack),
                    changed: true,
                    ..AgentReport::named(slug)
                },
                current.as_ref(),
            ));
        }
        let nothing = || {
            Error::new(format!("`{slug}` has no operation left to roll back"))
                .with_hint(format!("`agent history {slug}` shows what is kept"))
        };
        let entry = ledger
            .history(slug)?
            .into_iter()
            .find(is_undoable)
            .ok_or_else(nothing)?;
        let record = current
            .as_ref()
            .or(entry.before.as_ref())
            .ok_or_else(nothing)?;
        let root = record.live(homes);
        match &current {
            Some(record) if entry.before.is_some() && !root.is_dir() => {
                return Err(missing(record, &root));
            }
            Some(_) => {}
            None => {
                self.check_place(record, &self.release(record)?)?;
                root.parent().map_or(Ok(()), |parent| {
                    durable::create_folders(parent, record.into.is_none())
                })?;
            }
        }
        let mut merge = self.merge_backwards(record, &entry, &root)?;
        let mut report = AgentReport {
            action: Some(Action::RolledBack),
            files: Files::of(&merge),
            ..AgentReport::of(record, homes)
        };
        let changes = std::mem::take(&mut merge.changes);
        let after = entry
            .before
            .clone()
            .map(|before| self.restored(before, current.as_ref()))
            .transpose()?;
        let links = |record: Option<&Record>| {
            record
                .map(|record| (record.links(homes), record.includes.clone()))
                .unwrap_or_default()
        };
        let transaction = Transaction {
            before: current.as_ref(),
            relinks: links(current.as_ref()) != links(after.as_ref()),
            after,
            access: entry.access.clone(),
            undoes: Some(entry.id),
            ..self.transaction(
                Operation::Rollback,
                record,
                &merge,
                format!("undid {} {}: {}", entry.operation, entry.id, entry.summary),
            )
        };
        let restored = self.commit(transaction, &mut report)?;
        let mut report = self.with_status(report, restored.as_ref());
        if let Some((from, to)) = current.as_ref().zip(restored.as_ref()) {
            report.describe_moves(from, to);
        }
        match &restored {
            Some(record) => report.set_changes(changes, &record.identity),
            None if entry.operation == Operation::Install => report.left = files_in(&root),
            None => {}
        }
        Ok(report)
    }

    fn merge_backwards(
        &self,
        record: &Record,
        entry: &HistoryEntry,
        root: &Path,
    ) -> Result<TreeMerge> {
        let ledger = &self.store.ledger;
        let release = self.release(record)?;
        let options = self.options(record, &release)?;
        let options = Options {
            policy: options.policy.without_ownership(),
            held: Default::default(),
            ..options
        };
        let (after, target) = (
            ledger.listing(entry.files_after)?,
            Target {
                listing: ledger.listing(entry.files_before)?,
                ..release
            },
        );
        let live = match root.is_dir() {
            true => crate::bundle::observe(
                root,
                &crate::bundle::wanted(&after, &target.listing),
                &mut Default::default(),
            )?,
            false => Default::default(),
        };
        let mut merge = merge_trees(
            &after,
            &live,
            &target.listing,
            &Reader {
                ledger,
                root,
                target: &target,
                base: None,
                made: None,
            },
            &options,
        )?;
        merge.recorded.clear();
        merge
            .changes
            .retain(|change: &Change| change.class != Class::PreserveLocal);
        Ok(merge)
    }

    /// An earlier record as it holds now. Its modules are fetched if the cache has lost them.
    fn restored(&self, mut before: Record, current: Option<&Record>) -> Result<Record> {
        if let Some(current) = current {
            (before.pinned, before.reload_due) = (current.pinned, current.reload_due);
            if self.settings.no_modules {
                (before.modules, before.includes) =
                    (current.modules.clone(), current.includes.clone());
            }
        }
        for module in before
            .modules
            .iter_mut()
            .filter(|_| !self.settings.no_modules)
        {
            // What is active is whatever was activated last.
            module.activated = current.and_then(|current| {
                current
                    .modules
                    .iter()
                    .find(|now| now.id == module.id)?
                    .activated
            });
            self.fetch_recorded(module)
                .map_err(|error| error.with_hint("--no-modules rolls back the files alone"))?;
        }
        Ok(before)
    }

    pub fn uninstall(&self, slug: &str, removal: Removal) -> Result<AgentReport> {
        let (_lock, current) = self.lock(slug)?;
        let done = AgentReport {
            action: Some(Action::Uninstalled),
            changed: true,
            ..AgentReport::named(slug)
        };
        let operation = if removal == Removal::Everything {
            Operation::Purge
        } else {
            Operation::Uninstall
        };
        let past = self
            .store
            .ledger
            .history(slug)?
            .into_iter()
            .find_map(|entry| entry.before);
        // A directory of the operator's choice is theirs again once its agent is uninstalled.
        let past = past
            .filter(|_| removal == Removal::Everything)
            .map(|past| Record { into: None, ..past });
        let Some(record) = current.clone().or(past) else {
            let gone = Error::new(format!("`{slug}` is not installed"))
                .with_hint(format!("`agent rollback {slug}` brings it back"));
            return if self.has_recovered(slug, Some(operation)) {
                Ok(self.with_status(done, None))
            } else {
                Err(gone)
            };
        };
        let root = record.live(&self.store.homes);
        let merge = TreeMerge {
            writes: if removal == Removal::UneditedFiles {
                self.unedited(&record, &root)?
            } else {
                Default::default()
            },
            ..TreeMerge::default()
        };
        let mut report = AgentReport {
            action: done.action,
            files: Files::of(&merge),
            ..AgentReport::of(&record, &self.store.homes)
        };
        let summary = match removal {
            Removal::Everything if !root.exists() => "removed its history".to_owned(),
            Removal::Everything => "removed its directory and history".to_owned(),
            _ => format!("removed {}", counted(merge.writes.len(), "file")),
        };
        let transaction = Transaction {
            after: None,
            relinks: true,
            ..self.transaction(operation, &record, &merge, summary)
        };
        self.commit(transaction, &mut report)?;
        report.left = if removal == Removal::UneditedFiles {
            files_in(&root)
        } else {
            Vec::new()
        };
        Ok(self.with_status(report, None))
    }

    /// The removal of each live file that says just what the bundle shipped, whatever its line ends.
    fn unedited(
        &self,
        record: &Record,
        root: &Path,
    ) -> Result<std::collections::BTreeMap<BundlePath, Write>> {
        let compared = self.observe(record, self.release(record)?)?;
        let shipped: [&Listing; 2] = [compared.installed(), &compared.target.listing];
        let is_unedited = |(path, state): &&(BundlePath, FileState)| {
            let address = Address::of_file(path);
            let is_ignored =
                compared.options.policy.for_file(path).handling(&address) == Handling::Ignore;
            let is_own_link = !state.is_link() && root.join(path).is_symlink();
            let says_the_same = |shipped: FileState| {
                let is_small_file = |state: &FileState| {
                    !state.is_link() && state.size <= compared.options.limits.parsed_bytes
                };
                let body = |side, state: &FileState| {
                    let bytes = is_small_file(state).then(|| {
                        compared
                            .reader(&self.store.ledger)
                            .load(side, path, state)
                            .ok()
                    })??;
                    Some(Text::decode(&bytes)?.body.into_owned())
                };
                shipped.content() == state.content()
                    || body(Side::Live, state)
                        .is_some_and(|live| Some(live) == body(Side::Installed, &shipped))
            };
            !is_ignored
                && !is_own_link
                && shipped
                    .iter()
                    .filter_map(|listing| listing.get(path))
                    .any(says_the_same)
        };
        let removal = |(path, state): &(BundlePath, _)| {
            (
                path.clone(),
                Write {
                    before: Some(*state),
                    after: None,
                    renamed_from: None,
                },
            )
        };
        Ok(compared
            .live
            .files
            .files()
            .iter()
            .filter(is_unedited)
            .map(removal)
            .collect())
    }
}
