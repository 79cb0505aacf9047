//! `adopt`: tracks a copy that was made by hand, and writes nothing to it.
//!
//! Live is never recorded as installed: every difference from the bundle would then look like upstream's change, and
//! the next upgrade would overwrite it.

use super::commit::{open_conflicts, supplies};
use super::plan::Reader;
use super::report::{Action, AgentReport};
use super::{Engine, Placement, Request};
use crate::bundle::Snapshot;
use crate::error::{Error, Result};
use crate::merge::{Options, TreeMerge, merge_trees};
use crate::store::{Homes, Operation, Record, Transaction};
use crate::tree::Listing;

impl Engine<'_> {
    /// Installed is `base`, else the closest commit in the source's history if `searches`, else nothing.
    pub fn adopt(
        &self,
        request: &Request,
        base: Option<&Request>,
        searches: bool,
        placement: Placement<'_>,
    ) -> Result<AgentReport> {
        let (mut record, target) = self.new_agent(request, placement)?;
        let (slug, root, ledger) = (
            record.slug.clone(),
            record.live(&self.store.homes),
            &self.store.ledger,
        );
        self.check_place(&record, &target)?;
        if !std::fs::read_dir(&root).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::new(format!(
                "{} is not a directory with files in it",
                root.display()
            ))
            .with_hint("--into names the copy to track; `agent install` makes a new one"));
        }
        let (_lock, existing) = self.lock(&slug)?;
        let mut report = AgentReport {
            action: Some(Action::Adopted),
            ..AgentReport::of(&record, &self.store.homes)
        };
        if existing.is_some() && !self.has_recovered(&slug, Some(Operation::Adopt)) {
            return Err(Error::new(format!("`{slug}` is already installed"))
                .with_hint("--slug NAME tracks this copy under another name"));
        } else if existing.is_some() {
            return Ok(self.with_status(report, existing.as_ref()));
        }

        let found = match searches && base.is_none() {
            true => {
                let resolved = match &target.origin.revision {
                    Some(revision) => target.source.at(revision)?,
                    None => self.sources.resolve(&target.source)?,
                };
                self.sources.find_base(&resolved, &root)?
            }
            false => None,
        };
        let (snapshot, summary) = match (base, &found) {
            (Some(base), _) => {
                let base = self.open_target(base, None)?;
                record.identity.version = base.identity.version;
                (
                    base.root.map(|root| Snapshot {
                        root,
                        listing: base.listing,
                    }),
                    format!("base {}", base.source),
                )
            }
            (None, Some(found)) => {
                record.identity.version =
                    crate::bundle::Candidate::new(&found.path, &self.store.config.limits)
                        .identify_as(record.identity.kind)
                        .ok()
                        .flatten()
                        .and_then(|old| old.version);
                (
                    Some(self.read_directory(&found.path)?),
                    format!(
                        "base {} of {}",
                        &found.commit[..found.commit.len().min(12)],
                        found.date
                    ),
                )
            }
            (None, None) => (None, "no base".to_owned()),
        };
        if snapshot
            .as_ref()
            .is_some_and(|base| Homes::overlap(&base.root, &root))
        {
            return Err(Error::new(
                "the base is the live copy itself, and the next upgrade would then overwrite every edit in it",
            )
            .with_hint("give the release that the copy was made from, or leave out --base"));
        }
        // What is remembered of the manifest is now partly the base's, so it must be read again.
        if let Some((_, digest)) = record
            .identity
            .manifest
            .as_mut()
            .filter(|_| record.identity.version != target.identity.version)
        {
            *digest = crate::tree::Digest::of("");
        }

        let empty = Listing::EMPTY;
        let (base_root, older) = snapshot.as_ref().map_or((None, &empty), |base| {
            (Some(base.root.as_path()), &base.listing)
        });
        let live = self.look_at(&root, older, &target.listing)?;
        if live.files.files().is_empty() {
            return Err(
                Error::new(format!("{} has none of the bundle's files", root.display()))
                    .with_hint("check that --into names a copy of this bundle"),
            );
        }
        let options = Options {
            baseless: snapshot.is_none(),
            ..self.options(&record, &target)?
        };
        let merged = merge_trees(
            older,
            &live,
            &target.listing,
            &Reader {
                ledger,
                root: &root,
                target: &target,
                base: base_root,
                made: None,
            },
            &options,
        )?;
        // With no base, all that live and target agree on is known to be installed; the rest is open, or still to write.
        let mut kept = TreeMerge {
            made: merged.made,
            ..TreeMerge::default()
        };
        let is_pending = |path: &str| {
            merged
                .writes
                .get(path)
                .is_some_and(|write| write.before.is_none())
        };
        kept.recorded = merged
            .recorded
            .into_iter()
            .filter(|(path, _)| options.baseless && !is_pending(path))
            .collect();
        let installed = older.with(&kept.recorded);
        let after = Record {
            installed: installed.id(),
            conflicts: open_conflicts(&record, &merged.changes),
            ..record.clone()
        };
        let transaction = Transaction {
            before: None,
            after: Some(after),
            target: target.root.as_deref(),
            listings: vec![&installed, &target.listing],
            supplies: [
                supplies(target.root.as_deref(), &target.listing, &empty),
                supplies(base_root, older, &target.listing),
            ]
            .concat(),
            ..self.transaction(
                Operation::Adopt,
                &record,
                &kept,
                super::report::mask_urls(&summary),
            )
        };
        let record = self.commit(transaction, &mut report)?;
        Ok(AgentReport {
            base: found,
            ..self.with_status(report, record.as_ref())
        })
    }
}
