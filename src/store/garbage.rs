//! Drops content that nothing refers to, and checks the rest.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rusqlite::{Connection, OptionalExtension};

use super::content::{Packer, Part, publish};
use super::ledger::{Flush, Sql};
use super::{HistoryEntry, Ledger, Lock, Record};
use crate::error::Result;
use crate::progress::Silent;
use crate::tree::Digest;

/// A clean-up reads every listing, so it waits until the ledger has grown by a quarter and this many pages.
const LEAST_GROWTH: i64 = 16;

/// How hard a clean-up tries.
#[derive(Clone, Copy, PartialEq)]
pub enum Sweep {
    /// Only if the ledger has grown enough since the last one.
    IfGrown,
    /// In any case, and so that nothing unused stays behind in a pack.
    Thorough,
}

fn used_pages(db: &Connection) -> Sql<i64> {
    db.query_row(
        "SELECT page_count - freelist_count FROM pragma_page_count, pragma_freelist_count",
        [],
        |row| row.get(0),
    )
}

impl Record {
    /// The stored listings that it refers to.
    pub fn listings(&self) -> Vec<Digest> {
        let mut listings = vec![self.installed, self.release];
        if let Some(point) = self.sync {
            listings.extend([point.mirrored, point.pulled]);
        }
        listings
    }
}

impl HistoryEntry {
    pub fn listings(&self) -> impl Iterator<Item = Digest> {
        [self.files_before, self.files_after]
            .into_iter()
            .chain(self.before.iter().flat_map(Record::listings))
    }
}

impl Ledger {
    /// Held from the moment a writer counts on stored content until the ledger refers to it.
    pub fn use_content(&self) -> Result<Lock> {
        Lock::shared(&self.lock_path(".content"), "the ledger", &Silent)
    }

    /// Cleans up if that is worth it, and no writer is at work.
    pub fn collect_garbage(&self, sweep: Sweep) -> Result<()> {
        let is_thorough = sweep == Sweep::Thorough;
        let has_grown = self.read(|db| {
            let after_last = db
                .query_row(
                    "SELECT value FROM counters WHERE name = 'pages'",
                    [],
                    |row| row.get(0),
                )
                .optional()?;
            Ok(used_pages(db)? > after_last.unwrap_or(0i64) * 5 / 4 + LEAST_GROWTH)
        })?;
        if !is_thorough && !has_grown {
            return Ok(());
        }
        let Some(_alone) = Lock::if_free(&self.lock_path(".content")) else {
            return Ok(());
        };
        let wanted = self.wanted()?;
        let (mut dead, mut alive): (BTreeSet<Digest>, BTreeMap<i64, Vec<Part>>) =
            Default::default();
        for part in self.parts()? {
            if wanted.contains(&part.digest) {
                alive.entry(part.pack).or_default().push(part);
            } else {
                dead.insert(part.digest);
            }
        }
        let (mut emptied, mut packer) = (Vec::new(), Packer::new(self));
        for (pack, size) in self.rows("SELECT id, size FROM packs", [], |row| {
            Ok((row.get::<_, i64>(0)?, row.get::<_, usize>(1)?))
        })? {
            let parts = alive.remove(&pack).unwrap_or_default();
            let in_use: usize = parts.iter().map(|part| part.size).sum();
            // After a purge nothing of the agent may stay behind in a pack that it shared.
            if parts.is_empty() || in_use * 2 < size || (is_thorough && in_use < size) {
                parts.iter().try_for_each(|part| {
                    self.with_part(part, |bytes| packer.add(part.digest, part.number, bytes))
                })?;
                emptied.push(pack);
            }
        }
        let moved = packer.finish()?;
        self.write("ledger-clean", Flush::Now, |db| {
            delete_content(db, &dead)?;
            publish(db, moved)?;
            emptied.iter().try_for_each(|pack| {
                db.prepare_cached("DELETE FROM packs WHERE id = ?")?
                    .execute([pack])
                    .map(drop)
            })?;
            db.execute(
                "INSERT OR REPLACE INTO counters VALUES ('pages', ?)",
                [used_pages(db)?],
            )?;
            db.prepare("PRAGMA incremental_vacuum")?
                .query_map([], |_| Ok(()))?
                .collect()
        })
    }

    fn parts(&self) -> Result<Vec<Part>> {
        self.rows(
            &format!("SELECT {} FROM parts", Part::COLUMNS),
            [],
            Part::from_row,
        )
    }

    /// Every digest that an agent, its history or a journal refers to.
    fn wanted(&self) -> Result<HashSet<Digest>> {
        // Journals are read first, so that one which is finished meanwhile is found in the others.
        let mut listings = BTreeSet::new();
        for journal in self
            .journals()?
            .iter()
            .filter(|journal| journal.is_committed)
        {
            listings.extend(
                journal
                    .entry
                    .listings()
                    .chain(journal.after.iter().flat_map(Record::listings)),
            );
        }
        listings.extend(self.agents()?.iter().flat_map(Record::listings));
        listings.extend(
            self.all_history()?
                .iter()
                .flat_map(|(_, entry)| entry.listings()),
        );
        let mut wanted: HashSet<Digest> = listings.iter().copied().collect();
        for id in listings {
            wanted.extend(
                self.listing(id)?
                    .files()
                    .iter()
                    .map(|(_, state)| state.digest),
            );
        }
        Ok(wanted)
    }

    /// Reads all stored content back. Returns the digests that it matches, and those that it does not.
    pub fn verify_content(&self) -> Result<(HashSet<Digest>, BTreeSet<Digest>)> {
        let mut firsts = self.parts()?;
        firsts.retain(|part| part.number == 0);
        firsts.sort_unstable_by_key(|part| (part.pack, part.start));
        let is_sound = |digest: &Digest| (0..2).any(|_| self.stream(*digest, |_| Ok(())).is_ok());
        let (sound, damaged): (Vec<Digest>, Vec<Digest>) =
            firsts.iter().map(|part| part.digest).partition(is_sound);
        Ok((sound.into_iter().collect(), damaged.into_iter().collect()))
    }

    /// Forgets damaged content, so that it is stored afresh when it is next seen.
    pub fn discard(&self, digests: &BTreeSet<Digest>) -> Result<()> {
        self.write("ledger-clean", Flush::Now, |db| delete_content(db, digests))
    }
}

fn delete_content(db: &Connection, digests: &BTreeSet<Digest>) -> Sql<()> {
    let mut delete = db.prepare_cached("DELETE FROM parts WHERE digest = ?")?;
    digests
        .iter()
        .try_for_each(|digest| delete.execute([digest.0]).map(drop))
}
