//! `install`: a bundle becomes an agent, in a directory that appears whole or not at all.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::commit::{counted, supplies};
use super::plan::{Comparison, Plan};
use super::report::{Action, AgentReport, shell_word};
use super::target::Target;
use super::{Candidate, Engine, Request};
use crate::bundle::{Identity, slugify};
use crate::error::{Error, Result};
use crate::merge::policy::Handling;
use crate::merge::{Address, Write};
use crate::store::{Homes, Operation, Record, Transaction, durable};
use crate::tree::Listing;

/// What the operator chose for a new agent.
#[derive(Clone, Copy, Default)]
pub struct Placement<'a> {
    pub slug: Option<&'a str>,
    pub into: Option<&'a Path>,
    pub is_dry: bool,
    /// An agent that is already there is then no error, and is left out of the reports.
    pub if_absent: bool,
}

impl Engine<'_> {
    /// The registered bundles that have no agent yet, or why one cannot be installed.
    pub fn not_installed(&self) -> Result<Vec<Candidate>> {
        let agents = self.store.ledger.agents()?;
        let keys = agents
            .iter()
            .filter_map(|record| slugify(&record.origin.entry.as_ref()?.0).ok());
        let taken: HashSet<String> = keys
            .chain(
                agents
                    .iter()
                    .map(|record| record.identity.bundle_slug.clone()),
            )
            .collect();
        Ok(self
            .all_bundles()?
            .into_iter()
            .filter(|(slug, _)| !taken.contains(slug))
            .collect())
    }

    pub fn install(&self, requests: &[Candidate], placement: Placement<'_>) -> Vec<AgentReport> {
        let asks_remotes = requests.iter().any(|(_, request)| {
            request
                .as_ref()
                .is_ok_and(|request| request.origin.is_url())
        });
        let reports = self.for_each(requests, asks_remotes, |(name, request)| {
            self.progress.working_on(name);
            let mut failed = AgentReport::named(name);
            let installed = request.clone().and_then(|request| {
                failed.source = super::report::mask_urls(&request.origin.address);
                let (record, target) = self.new_agent(&request, placement)?;
                failed = AgentReport::of(&record, &self.store.homes);
                self.install_one(record, target, placement)
            });
            installed.unwrap_or_else(|error| Some(failed.failed(&error)))
        });
        reports.into_iter().flatten().collect()
    }

    /// The record that a bundle's agent would have, as installed from `request`.
    pub(super) fn new_agent(
        &self,
        request: &Request,
        placement: Placement<'_>,
    ) -> Result<(Record, Target)> {
        let mut target = self.open_target(request, None)?;
        let chosen = placement.slug.map(slugify).transpose()?;
        if target.identity.bundle_slug.is_empty() {
            target.identity = Identity::plain(chosen.as_deref().ok_or_else(|| {
                let hint = match target.origin.revision {
                    Some(_) => "for a bundle inside it, add #subdirectory=PATH; for plain files, add --slug NAME",
                    None => {
                        "for a plain directory, add --slug NAME; for a directory of bundles, use `agent registry add`"
                    }
                };
                Error::new(format!("{} has no manifest that names a bundle", target.source)).with_hint(hint)
            })?);
        }
        let slug = chosen.unwrap_or_else(|| target.identity.agent_slug.clone());
        let usual = Homes::resolved(&self.store.homes.agents().join(&slug));
        let record = Record {
            identity: target.identity.clone(),
            into: placement
                .into
                .map(Homes::absolute)
                .transpose()?
                .filter(|into| Homes::resolved(into) != usual),
            origin: target.origin.clone(),
            installed: target.id,
            release: target.id,
            conflicts: Vec::new(),
            modules: Vec::new(),
            includes: Vec::new(),
            pinned: false,
            reload_due: false,
            slug,
        };
        Ok((record, target))
    }

    pub(super) fn check_apart_from_source(&self, live: &Path, target: &Target) -> Result<()> {
        match target
            .source
            .local_path()
            .filter(|source| Homes::overlap(live, source))
        {
            Some(source) => Err(overlap(live, &format!("its source {}", source.display()))),
            None => Ok(()),
        }
    }

    /// A live directory may not overlap its source, another agent, or the home's own directories.
    pub(super) fn check_place(&self, record: &Record, target: &Target) -> Result<()> {
        let (homes, live) = (&self.store.homes, record.live(&self.store.homes));
        self.check_apart_from_source(&live, target)?;
        let mut others: Vec<(String, PathBuf)> = self.placed()?.to_vec();
        if record.into.is_some() {
            let own = [
                homes.state(),
                homes.cache.clone(),
                homes.agents(),
                homes.modules(),
                homes.drop_ins(),
            ];
            if let Some(path) = own.iter().find(|path| Homes::overlap(&live, path)) {
                return Err(overlap(&live, &path.display().to_string()));
            }
            others = self.store.ledger.placed()?;
            others.extend(
                self.store
                    .ledger
                    .journals()?
                    .into_iter()
                    .map(|journal| (journal.slug, journal.root)),
            );
        }
        match others
            .iter()
            .find(|(slug, path)| *slug != record.slug && Homes::overlap(&live, path))
        {
            Some((slug, _)) => Err(overlap(&live, &format!("that of agent `{slug}`"))),
            None => Ok(()),
        }
    }

    fn install_one(
        &self,
        record: Record,
        target: Target,
        placement: Placement<'_>,
    ) -> Result<Option<AgentReport>> {
        let slug = record.slug.clone();
        self.check_place(&record, &target)?;
        let (_lock, existing) = match placement.is_dry {
            true => (None, self.store.ledger.agent(&slug)?),
            false => self
                .lock(&slug)
                .map(|(lock, existing)| (Some(lock), existing))?,
        };
        if let Some(existing) = existing {
            return self.already_installed(existing, &record, placement);
        }
        let root = record.live(&self.store.homes);
        if root.symlink_metadata().is_ok()
            && !std::fs::read_dir(&root).is_ok_and(|mut entries| entries.next().is_none())
        {
            let own_slug =
                if slug == record.identity.agent_slug && record.identity.manifest.is_some() {
                    String::new()
                } else {
                    format!(" --slug {slug}")
                };
            let (source, into) = (
                shell_word(&target.source.to_string()),
                shell_word(&root.to_string_lossy()),
            );
            return Err(Error::new(format!(
                "{} is already there and is not an empty directory; nothing was changed",
                root.display()
            ))
            .with_hint(format!(
                "to track that copy: agent adopt {source} --into {into}{own_slug}"
            )));
        }
        let options = self.options(&record, &target)?;
        let mut compared = Comparison::new(record, root, target, None, options);
        let is_written = |path: &str| {
            compared
                .options
                .policy
                .for_file(path)
                .handling(&Address::of_file(path))
                != Handling::Ignore
        };
        let files = compared
            .target
            .listing
            .files()
            .iter()
            .filter(|(path, _)| is_written(path));
        compared.merge.writes = files
            .map(|(path, state)| {
                (
                    path.clone(),
                    Write {
                        before: None,
                        after: Some(*state),
                        renamed_from: None,
                    },
                )
            })
            .collect();
        let modules = self
            .plan_modules(&compared, !placement.is_dry)
            .map_err(|error| error.leaving("nothing was installed"))?;
        let plan = Plan { compared, modules };
        let mut report = AgentReport {
            action: Some(Action::Installed),
            changed: true,
            next: None,
            ..self.describe(&plan)
        };
        if !placement.is_dry {
            self.commit_install(&plan, &mut report)?;
        }
        Ok(Some(report))
    }

    fn already_installed(
        &self,
        existing: Record,
        wanted: &Record,
        placement: Placement<'_>,
    ) -> Result<Option<AgentReport>> {
        let slug = &existing.slug;
        if self.has_recovered(slug, Some(Operation::Install)) {
            let mut report = AgentReport {
                action: Some(Action::Installed),
                changed: true,
                ..AgentReport::of(&existing, &self.store.homes)
            };
            let record = self.run_hooks(existing, &mut report);
            return Ok(Some(self.with_status(report, Some(&record))));
        }
        if placement.if_absent && existing.identity.bundle_slug == wanted.identity.bundle_slug {
            return Ok(None);
        }
        Err(Error::new(format!(
            "`{slug}` is already installed, from {}",
            existing.origin.address
        ))
        .with_hint(format!(
            "`agent upgrade {slug}` brings it up to date; --slug NAME installs another copy"
        )))
    }

    fn commit_install(
        &self,
        Plan { compared, modules }: &Plan,
        report: &mut AgentReport,
    ) -> Result<()> {
        let Comparison {
            record,
            target,
            merge,
            root,
            ..
        } = compared;
        root.parent().map_or(Ok(()), |parent| {
            durable::create_folders(parent, record.into.is_none())
        })?;
        let version = target
            .identity
            .version
            .as_ref()
            .map(|version| format!("version {version}, "))
            .unwrap_or_default();
        let mut unwritten = supplies(target.root.as_deref(), &target.listing, &Listing::EMPTY);
        unwritten.retain(|(_, path, _)| !merge.writes.contains_key(*path));
        let transaction = Transaction {
            before: None,
            after: Some(Record {
                modules: modules.modules.clone(),
                includes: modules.includes.clone(),
                ..record.clone()
            }),
            target: target.root.as_deref(),
            listings: vec![&target.listing],
            supplies: unwritten,
            relinks: modules.relinks(),
            ..self.transaction(
                Operation::Install,
                record,
                merge,
                format!("{version}{}", counted(merge.writes.len(), "file")),
            )
        };
        if let Some(record) = self.commit(transaction, report)? {
            self.describe_outcome(&record, report);
        }
        Ok(())
    }
}

fn overlap(live: &Path, other: &str) -> Error {
    Error::new(format!(
        "the live directory {} would overlap {other}",
        live.display()
    ))
    .with_hint("a live directory must stand apart; choose another with --into")
}
