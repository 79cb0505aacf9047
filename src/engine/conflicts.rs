//! `conflicts` and `resolve`. An open conflict is between live and the release that was last reconciled, so settling
//! one needs no source, and a newer target is never settled unseen.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::commit::{counted, open_conflicts};
use super::plan::{Comparison, missing};
use super::report::{Action, AgentReport, ConflictReport};
use super::{Engine, Named};
use crate::error::{Error, Result, did_you_mean};
use crate::merge::{Address, Change, Options, Reason, TreeMerge, Verdict};
use crate::store::{Operation, Record};
use crate::tree::Digest;

/// An agent's open conflicts at one moment.
pub struct Open {
    compared: Comparison,
    pub conflicts: Vec<Change>,
    /// Every address at which live differs from the release.
    unsettled: BTreeSet<Address>,
}

/// What a person decided.
#[derive(Default)]
pub struct Resolution {
    pub verdicts: BTreeMap<Address, Verdict>,
    /// Files that they wrote themselves, in an editor.
    pub edited: BTreeMap<String, Vec<u8>>,
    /// Whether they were shown these conflicts just now, and not by some earlier command.
    pub is_shown: bool,
}

impl Open {
    pub fn slug(&self) -> &str {
        &self.compared.record.slug
    }

    pub fn nesting(&self) -> usize {
        self.compared.options.limits.nesting
    }

    /// The conflicts at or inside the given addresses. The exact address of one selects that one alone.
    pub fn select(&self, addresses: &[Address]) -> Result<Vec<&Change>> {
        let selects = |address: &Address, change: &Change| match address.is_file()
            || self.conflicts.iter().all(|other| other.address != *address)
        {
            true => address.covers(&change.address),
            false => *address == change.address,
        };
        if let Some(address) = addresses.iter().find(|address| {
            !self
                .conflicts
                .iter()
                .any(|change| address.covers(&change.address))
        }) {
            let known: Vec<String> = self.conflicts.iter().map(Change::address).collect();
            let near = did_you_mean(&address.to_string(), known.iter().map(String::as_str));
            let hint = near.unwrap_or_else(|| {
                format!(
                    "`agent conflicts {0}` lists them; one that only `diff` shows is opened by `agent upgrade {0}`",
                    self.slug()
                )
            });
            return Err(Error::new(format!(
                "`{}` has no open conflict at {address}",
                self.slug()
            ))
            .with_hint(hint));
        }
        Ok(self
            .conflicts
            .iter()
            .filter(|change| addresses.iter().any(|address| selects(address, change)))
            .collect())
    }

    fn options(&self, verdicts: BTreeMap<Address, Verdict>) -> Options {
        let held = self
            .conflicts
            .iter()
            .map(|change| (change.address.clone(), change.reason))
            .collect();
        Options {
            only: Some(verdicts),
            held,
            ..self.compared.options.clone()
        }
    }

    fn marks(&self) -> HashMap<String, Option<Digest>> {
        self.conflicts
            .iter()
            .map(|change| (change.address(), change.live_mark))
            .collect()
    }
}

impl Engine<'_> {
    pub fn open(&self, record: &Record) -> Result<Open> {
        let compared = self.observe(record, self.release(record)?)?;
        if !compared.root.is_dir() {
            return Err(missing(record, &compared.root));
        }
        let mut conflicts = match record.installed == record.release {
            true => Vec::new(),
            false => {
                compared
                    .merge_with(&self.store.ledger, &compared.options)?
                    .changes
            }
        };
        let differing = conflicts
            .iter()
            .filter(|change| !matches!(change.reason, Reason::Layout | Reason::Mode));
        let unsettled = differing.map(|change| change.address.clone()).collect();
        conflicts.retain(Change::is_conflict);
        Ok(Open {
            compared,
            conflicts,
            unsettled,
        })
    }

    pub fn reopen(&self, open: &Open) -> Result<Open> {
        self.open(&self.agent(open.slug(), None)?.record)
    }

    /// Whether this run finished an interrupted `resolve`, which is then not refused for being asked again.
    pub fn has_just_resolved(&self, slug: &str) -> bool {
        self.has_recovered(slug, Some(Operation::Resolve))
    }

    /// Records the release's value for each conflict that closed because live came to equal it.
    pub(super) fn agreed(&self, open: &Open) -> Result<TreeMerge> {
        let is_in_sync = |address: &&Address| {
            let holders = std::iter::successors(address.parent(), Address::parent)
                .chain([Address::of_file(&address.file)]);
            let inside = open
                .unsettled
                .range(*address..)
                .next()
                .filter(|other| address.covers(other));
            inside.is_none()
                && !holders
                    .into_iter()
                    .any(|holder| open.unsettled.contains(&holder))
        };
        let closed = open
            .compared
            .record
            .conflicts
            .iter()
            .map(|conflict| &conflict.address)
            .filter(is_in_sync);
        let verdicts: BTreeMap<Address, Verdict> = closed
            .map(|address| (address.clone(), Verdict::Reset))
            .collect();
        let merge = if verdicts.is_empty() {
            TreeMerge::default()
        } else {
            open.compared
                .merge_with(&self.store.ledger, &open.options(verdicts))?
        };
        Ok(TreeMerge {
            recorded: merge.recorded,
            made: merge.made,
            ..TreeMerge::default()
        })
    }

    /// Drops from the record the conflicts that an edit has closed. Needs the lock.
    pub(super) fn drop_closed_conflicts(&self, record: Record) -> Result<Record> {
        if record.conflicts.is_empty() {
            return Ok(record);
        }
        let (open, mut after) = (self.open(&record)?, record.clone());
        let marks = open.marks();
        after
            .conflicts
            .retain(|conflict| marks.contains_key(&conflict.address.to_string()));
        if after != record {
            let agreed = self.agreed(&open)?;
            let installed = open.compared.installed().with(&agreed.recorded);
            after.installed = installed.id();
            self.store.ledger.update_with(
                &after,
                agreed.made.into_values().chain([installed.encode()]),
            )?;
        }
        Ok(after)
    }

    /// Open conflicts, and those that the next upgrade will open.
    pub fn conflicts(&self, agents: &[Named]) -> Vec<AgentReport> {
        self.for_each(agents, false, |Named { record, request }| {
            let mut report = self.check(record, request.as_ref());
            let is_checked = report.error.is_none();
            if let Some(error) = report.error.take() {
                report.warn(error);
            }
            let listed = self.open(record).map(|mut open| {
                self.note_shown(&open);
                // One that upstream has since withdrawn is closed by the next upgrade, and needs no person.
                let current: BTreeSet<&Address> = report
                    .changes
                    .iter()
                    .filter(|change| change.is_conflict())
                    .map(|change| &change.address)
                    .collect();
                open.conflicts
                    .retain(|change| !is_checked || current.contains(&change.address));
                let opened = open_conflicts(record, &open.conflicts);
                report.conflicts = opened
                    .iter()
                    .map(|open| ConflictReport::of(&record.slug, &open.address, Some(open.since)))
                    .collect();
                let marks = open.marks();
                let coming: Vec<Change> = report
                    .changes
                    .drain(..)
                    .filter(|change| change.is_conflict() && !marks.contains_key(&change.address()))
                    .collect();
                report.conflicts.extend(
                    coming
                        .iter()
                        .map(|change| ConflictReport::of(&record.slug, &change.address, None)),
                );
                report.set_changes([open.conflicts, coming].concat(), &record.identity);
            });
            match listed {
                Ok(()) => AgentReport {
                    hint: None,
                    is_in_doubt: false,
                    is_unchecked: false,
                    ..report
                },
                Err(error) => report.failed(&error),
            }
        })
    }

    /// Remembers which live values have been shown, unless that would mean waiting for a writer.
    fn note_shown(&self, open: &Open) {
        let (ledger, record) = (&self.store.ledger, &open.compared.record);
        let marks = open.marks();
        // Those that have closed stay on record until a writer takes note of how.
        let closed = record
            .conflicts
            .iter()
            .filter(|conflict| !marks.contains_key(&conflict.address.to_string()));
        let after = Record {
            conflicts: open_conflicts(record, &open.conflicts)
                .into_iter()
                .chain(closed.cloned())
                .collect(),
            ..record.clone()
        };
        if after != *record
            && let Some(_lock) = ledger.lock_if_free(&record.slug)
        {
            let is_current = ledger
                .agent(&record.slug)
                .is_ok_and(|now| now.as_ref() == Some(record));
            if is_current
                && ledger
                    .journal(&record.slug)
                    .is_ok_and(|journal| journal.is_none())
            {
                let _ = ledger.update(&after);
            }
        }
    }

    /// A file as it is, and as it would be with the target's side of the given conflicts.
    pub fn variants(
        &self,
        open: &Open,
        file: &str,
        conflicts: &[&Change],
    ) -> Result<[Option<Vec<u8>>; 2]> {
        let (ledger, compared) = (&self.store.ledger, &open.compared);
        let verdicts = conflicts
            .iter()
            .map(|change| (change.address.clone(), Verdict::TakeTarget))
            .collect();
        let taken = compared.merge_with(ledger, &open.options(verdicts))?;
        Ok([
            compared.result(ledger, file)?,
            taken.result(
                file,
                compared.live.files.get(file),
                &compared.reader(ledger),
            )?,
        ])
    }

    pub fn resolve(&self, seen: &Open, resolution: Resolution) -> Result<AgentReport> {
        let (_lock, record) = self.lock_installed(seen.slug())?;
        let mut open = self.open(&record)?;
        self.check_seen(seen, &open, &resolution)?;
        let Resolution {
            verdicts, edited, ..
        } = resolution;
        let summary = match verdicts.iter().collect::<Vec<_>>().as_slice() {
            [(address, Verdict::KeepLocal)] if edited.is_empty() => {
                format!("kept local at {address}")
            }
            [(address, Verdict::TakeTarget)] => format!("took target at {address}"),
            [(address, _)] => format!("new value at {address}"),
            all => format!("settled {}", counted(all.len(), "conflict")),
        };
        let merge = open
            .compared
            .merge_with(&self.store.ledger, &open.options(verdicts.clone()))?;
        let settled: BTreeSet<&Address> = merge.settled.iter().collect();
        if let Some(address) = verdicts.keys().find(|address| !settled.contains(address)) {
            return Err(Error::new(format!(
                "the conflict at {address} cannot be settled that way; nothing was changed"
            ))
            .with_hint("use --keep-local, --take-target or --edit"));
        }
        open.compared.merge = merge;
        for (file, bytes) in edited {
            open.compared
                .merge
                .write(&file, open.compared.live.files.get(&file), bytes);
        }
        self.refresh_derived(&mut open.compared)?;
        let action = Some(if verdicts.is_empty() {
            Action::Unchanged
        } else {
            Action::Resolved
        });
        Ok(AgentReport {
            action,
            ..self.commit_edit(Operation::Resolve, &open.compared, summary)?
        })
    }

    /// Refuses to replace a value, or to accept a target, that nobody has looked at.
    fn check_seen(&self, seen: &Open, now: &Open, resolution: &Resolution) -> Result<()> {
        let slug = now.slug();
        let again = |what: String| {
            Error::new(format!("{what}; nothing was changed")).with_hint(format!(
                "look again with `agent conflicts {slug}`, then resolve it"
            ))
        };
        if seen.compared.record.release != now.compared.record.release {
            return Err(again(format!(
                "`{slug}` has been upgraded since its conflicts were shown"
            )));
        }
        let recorded = || {
            now.compared
                .record
                .conflicts
                .iter()
                .map(|open| (open.address.to_string(), open.live_mark))
                .collect()
        };
        let (shown, marks): (HashMap<_, _>, _) = (
            if resolution.is_shown {
                seen.marks()
            } else {
                recorded()
            },
            now.marks(),
        );
        for (address, verdict) in &resolution.verdicts {
            let name = address.to_string();
            // Editing the file by hand and then keeping it is an ordinary way to resolve, and it loses nothing.
            let is_harmless = *verdict == Verdict::KeepLocal && !resolution.is_shown;
            if !marks.contains_key(&name) || (shown.get(&name) != marks.get(&name) && !is_harmless)
            {
                return Err(again(format!(
                    "the live value at {address} has changed since the conflict was shown"
                )));
            }
        }
        match resolution
            .edited
            .keys()
            .find(|file| seen.compared.live.files.get(file) != now.compared.live.files.get(file))
        {
            Some(file) => Err(again(format!(
                "{file} was saved by someone else while it was being edited"
            ))),
            None => Ok(()),
        }
    }
}
