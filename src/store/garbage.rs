//! Drops content that nothing refers to, and checks the rest.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rusqlite::{Connection, OptionalExtension};

use super::UntrackedBase;
use super::content::{PackSlice, Packer, publish};
use super::ledger::{Flush, SqlResult};
use super::project::LockTie;
use super::{FileLock, HistoryEntry, Ledger, Record};
use crate::error::Result;
use crate::progress::NoProgress;
use crate::tree::Digest;

/// A clean-up reads every listing, so it waits until the ledger has grown by a quarter and this many pages.
const LEAST_GROWTH: i64 = 16;

/// How hard a clean-up tries.
#[derive(Clone, Copy, PartialEq)]
pub enum GarbageSweep {
    /// Only if the ledger has grown enough since the last one.
    IfGrown,
    /// In any case, and so that nothing unused stays behind in a pack.
    Thorough,
}

fn used_pages(db: &Connection) -> SqlResult<i64> {
    db.query_row(
        "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count",
        [],
        |row| row.get(0),
    )
}

impl Record {
    /// The stored listings that the record refers to, with the earlier releases of its block.
    pub fn listings(&self, tie: Option<&LockTie>) -> Vec<Digest> {
        if self.local.is_unfetched {
            return Vec::new();
        }
        let mut listings = vec![self.reconciled.installed, self.reconciled.release];
        let earlier = tie.into_iter().flat_map(|tie| tie.block.earlier());
        listings.extend(earlier.map(|release| release.digest));
        listings.extend(self.local.passed_releases.iter().map(|it| it.digest));
        if let UntrackedBase::Earlier(listing) = self.local.untracked_base {
            listings.push(listing);
        }
        if let Some(point) = self.local.sync {
            listings.extend([point.mirrored, point.pulled]);
        }
        for conflict in &self.local.rollback_conflicts {
            listings.extend([conflict.undo.written, conflict.undo.replaced]);
        }
        listings
    }
}

impl HistoryEntry {
    pub fn listings(&self) -> impl Iterator<Item = Digest> {
        let tie = self.tie_before.as_ref();
        let before = self.before.iter().flat_map(move |it| it.listings(tie));
        before.chain([self.files_before, self.files_after])
    }
}

impl Ledger {
    /// Held from the moment a writer counts on stored content until the ledger refers to it.
    pub fn use_content(&self) -> Result<FileLock> {
        FileLock::shared(&self.lock_path(".content"), "the ledger", &NoProgress)
    }

    /// Cleans up if that is worth it, and no writer is at work.
    pub fn collect_garbage(&self, sweep: GarbageSweep) -> Result<()> {
        if sweep == GarbageSweep::IfGrown && !self.has_grown()? {
            return Ok(());
        }
        let Some(_alone) = FileLock::if_free(&self.lock_path(".content")) else {
            return Ok(());
        };
        let wanted = self.wanted()?;
        let mut dead = BTreeSet::new();
        let mut alive: BTreeMap<i64, Vec<PackSlice>> = BTreeMap::new();
        for part in self.parts()? {
            if wanted.contains(&part.digest) {
                alive.entry(part.pack).or_default().push(part);
            } else {
                dead.insert(part.digest);
            }
        }
        let (emptied, moved) = self.repack(alive, sweep)?;
        self.write("ledger-clean", Flush::Now, |db| {
            delete_content(db, &dead)?;
            publish(db, moved)?;
            delete_packs(db, &emptied)
        })
    }

    fn has_grown(&self) -> Result<bool> {
        self.read(|db| {
            let sql = "SELECT value FROM counters WHERE name = 'pages'";
            let after_last: Option<i64> = db.query_row(sql, [], |row| row.get(0)).optional()?;
            Ok(used_pages(db)? > after_last.unwrap_or(0) * 5 / 4 + LEAST_GROWTH)
        })
    }

    /// Copies what is alive in wasteful packs to new ones. Returns the old packs, and the parts in the new.
    fn repack(
        &self,
        mut alive: BTreeMap<i64, Vec<PackSlice>>,
        sweep: GarbageSweep,
    ) -> Result<(Vec<i64>, Vec<PackSlice>)> {
        let packs: Vec<(i64, usize)> = self.rows("SELECT id, size FROM packs", [], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?;
        let mut emptied = Vec::new();
        let mut packer = Packer::new(self);
        for (pack, size) in packs {
            let parts = alive.remove(&pack).unwrap_or_default();
            let in_use: usize = parts.iter().map(|part| part.size).sum();
            let is_wasteful = match sweep {
                GarbageSweep::IfGrown => in_use * 2 < size,
                GarbageSweep::Thorough => in_use < size,
            };
            if is_wasteful || parts.is_empty() {
                for part in &parts {
                    self.with_part(part, |bytes| packer.add(part.digest, part.number, bytes))?;
                }
                emptied.push(pack);
            }
        }
        Ok((emptied, packer.finish()?))
    }

    fn parts(&self) -> Result<Vec<PackSlice>> {
        self.rows(
            &format!("SELECT {} FROM parts", PackSlice::COLUMNS),
            [],
            PackSlice::from_row,
        )
    }

    /// Every digest that an agent, its history or a journal refers to.
    fn wanted(&self) -> Result<HashSet<Digest>> {
        // Journals are read first, so that one which is finished meanwhile is found in the others.
        let mut listings = BTreeSet::new();
        for journal in self.journals()? {
            if journal.is_committed {
                listings.extend(journal.entry.listings());
                let tie = journal.draft.as_ref().map(|draft| &draft.tie);
                listings.extend(journal.after.iter().flat_map(|it| it.listings(tie)));
            }
        }
        for row in self.agent_rows()? {
            listings.extend(row.record.listings(row.tie.as_ref()));
        }
        for (_, entry) in self.all_history()? {
            listings.extend(entry.listings());
        }
        let mut wanted = HashSet::new();
        for id in listings {
            let listing = self.listing(id)?;
            wanted.insert(id);
            wanted.extend(listing.files().iter().map(|(_, state)| state.digest));
        }
        Ok(wanted)
    }

    /// Reads all stored content back. Returns the digests that it matches, and those that it does not.
    pub fn verify_content(&self) -> Result<(HashSet<Digest>, BTreeSet<Digest>)> {
        let mut firsts = self.parts()?;
        firsts.retain(|part| part.number == 0);
        firsts.sort_unstable_by_key(|part| (part.pack, part.start));
        let mut sound = HashSet::new();
        let mut damaged = BTreeSet::new();
        for PackSlice { digest, .. } in firsts {
            // A clean-up in another process may move it during the first reading.
            if self.stream(digest, |_| Ok(())).is_ok() || self.stream(digest, |_| Ok(())).is_ok() {
                sound.insert(digest);
            } else {
                damaged.insert(digest);
            }
        }
        Ok((sound, damaged))
    }

    /// Forgets damaged content, so that it is stored afresh when it is next seen.
    pub fn discard(&self, digests: &BTreeSet<Digest>) -> Result<()> {
        self.write("ledger-clean", Flush::Now, |db| delete_content(db, digests))
    }
}

fn delete_content(db: &Connection, digests: &BTreeSet<Digest>) -> SqlResult<()> {
    let mut delete = db.prepare_cached("DELETE FROM parts WHERE digest = ?")?;
    for digest in digests {
        delete.execute([digest.0])?;
    }
    Ok(())
}

/// Gives the packs' pages back to the file system, and notes how large the ledger is then.
fn delete_packs(db: &Connection, packs: &[i64]) -> SqlResult<()> {
    let mut delete = db.prepare_cached("DELETE FROM packs WHERE id = ?")?;
    for pack in packs {
        delete.execute([pack])?;
    }
    db.execute(
        "INSERT OR REPLACE INTO counters VALUES ('pages', ?)",
        [used_pages(db)?],
    )?;
    let mut vacuum = db.prepare("PRAGMA incremental_vacuum")?;
    vacuum.query_map([], |_| Ok(()))?.collect()
}
