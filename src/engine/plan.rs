//! Compares installed, live and target for one agent. Nothing here writes to live or to the ledger.

use std::collections::HashMap;
use std::path::Path;

use super::modules::ModulePlan;
use super::report::{AgentReport, Drift, Files, mask_urls};
use super::target::{Target, half_deployed};
use super::{Engine, Request};
use crate::bundle::{self, POLICY_FILE, PolicyFile};
use crate::error::{Error, Result};
use crate::merge::{Contents, Options, TreeMerge, merge_trees};
use crate::registry::Registration;
use crate::store::{Ledger, Record};
use crate::tree::{Digest, FileState, Listing, Observed, Side};

/// An agent's three states, and their merge.
pub struct Comparison {
    pub record: Record,
    pub root: std::path::PathBuf,
    pub target: Target,
    /// None where it is the target's listing, as it is for an agent that is up to date.
    older: Option<Listing>,
    pub live: Observed,
    pub options: Options,
    pub merge: TreeMerge,
}

pub struct Plan {
    pub compared: Comparison,
    pub modules: ModulePlan,
}

/// Reads each side from where it is.
pub struct Reader<'a> {
    pub ledger: &'a Ledger,
    pub root: &'a Path,
    pub target: &'a Target,
    /// A directory that has installed, for an agent that the ledger does not know yet.
    pub base: Option<&'a Path>,
    /// Content that is not stored yet.
    pub made: Option<&'a HashMap<Digest, Vec<u8>>>,
}

impl Contents for Reader<'_> {
    fn load(&self, side: Side, path: &str, state: &FileState) -> Result<Vec<u8>> {
        if let Some(bytes) = self.made.and_then(|made| made.get(&state.digest)) {
            return Ok(bytes.clone());
        }
        match (side, self.base) {
            (Side::Installed, None) => self.ledger.content(state.digest),
            (Side::Installed, Some(base)) => bundle::read_file(&base.join(path), state),
            (Side::Live, _) => bundle::read_file(&self.root.join(path), state),
            (Side::Target, _) => self.target.load(path, state, self.ledger),
        }
    }
}

impl Comparison {
    pub fn new(
        record: Record,
        root: std::path::PathBuf,
        target: Target,
        older: Option<Listing>,
        options: Options,
    ) -> Comparison {
        Comparison {
            record,
            root,
            target,
            older,
            live: Observed::default(),
            options,
            merge: TreeMerge::default(),
        }
    }

    /// Takes as installed what an earlier merge recorded.
    fn start_from(&mut self, earlier: TreeMerge) {
        self.older = Some(self.installed().with(&earlier.recorded));
        self.merge = earlier;
    }

    pub fn installed(&self) -> &Listing {
        self.older.as_ref().unwrap_or(&self.target.listing)
    }

    pub fn reader<'a>(&'a self, ledger: &'a Ledger) -> Reader<'a> {
        Reader {
            ledger,
            root: &self.root,
            target: &self.target,
            base: None,
            made: Some(&self.merge.made),
        }
    }

    pub fn merge_with(&self, ledger: &Ledger, options: &Options) -> Result<TreeMerge> {
        merge_trees(
            self.installed(),
            &self.live,
            &self.target.listing,
            &self.reader(ledger),
            options,
        )
    }

    /// What a live file will hold after the merge.
    pub fn result(&self, ledger: &Ledger, path: &str) -> Result<Option<Vec<u8>>> {
        self.merge
            .result(path, self.live.files.get(path), &self.reader(ledger))
    }
}

pub fn missing(record: &Record, root: &Path) -> Error {
    Error::new(format!("the live directory {} is gone", root.display())).with_hint(format!(
        "`agent reset {0}` restores it from the ledger; `agent uninstall {0}` forgets it",
        record.slug
    ))
}

impl Engine<'_> {
    /// Looks at live, ready to be merged with `target`. A live directory that is gone has no files.
    pub(super) fn observe(&self, record: &Record, target: Target) -> Result<Comparison> {
        let older = (record.installed != target.id)
            .then(|| self.store.ledger.listing(record.installed))
            .transpose()?;
        let mut options = self.options(record, &target)?;
        // What the installed release called a secret stays one, even if the target no longer says so.
        let earlier = older
            .as_ref()
            .and_then(|older| older.get(POLICY_FILE))
            .filter(|state| target.listing.get(POLICY_FILE) != Some(*state));
        if let Some(rules) = earlier.and_then(|state| {
            PolicyFile::rules(&self.store.ledger.content(state.digest).ok()?).ok()
        }) {
            options.policy = options.policy.then(POLICY_FILE, &rules.only_secrets());
        }
        let mut compared = Comparison::new(
            record.clone(),
            record.live(&self.store.homes),
            target,
            older,
            options,
        );
        compared.live = self.look_at(
            &compared.root,
            compared.installed(),
            &compared.target.listing,
        )?;
        Ok(compared)
    }

    pub(super) fn look_at(
        &self,
        root: &Path,
        installed: &Listing,
        target: &Listing,
    ) -> Result<Observed> {
        match root.is_dir() {
            true => self.store.scratch.with_stamps(root, |stamps| {
                bundle::observe(root, &bundle::wanted(installed, target), stamps)
            }),
            false => Ok(Observed::default()),
        }
    }

    /// `fetches` downloads the modules too, which only an upgrade needs.
    pub(super) fn plan(
        &self,
        record: &Record,
        request: Option<&Request>,
        fetches: bool,
    ) -> Result<Plan> {
        self.progress.working_on(&record.slug);
        let root = record.live(&self.store.homes);
        if !root.is_dir() {
            return Err(missing(record, &root));
        }
        let mut target = self.open_target(
            &request.map_or_else(|| self.usual_request(record), |request| Ok(request.clone()))?,
            Some(record),
        )?;
        if target.origin.address != record.origin.address {
            self.check_apart_from_source(&root, &target)?;
        }
        target
            .warnings
            .extend(self.surprises(record, request, &target));
        let mut compared = self.observe(record, target)?;
        if let Some((root, older)) = compared.target.root.as_ref().zip(compared.older.as_ref()) {
            let Target {
                identity,
                listing,
                source,
                ..
            } = &compared.target;
            bundle::check_complete(identity, root, older, listing, &self.store.config.limits)
                .map_err(|error| half_deployed(source, error))?;
        }
        if !record.conflicts.is_empty() && compared.target.id != record.release {
            compared.start_from(self.agreed(&self.open(record)?)?);
        }
        let mut merge = compared.merge_with(&self.store.ledger, &compared.options)?;
        let agreed = std::mem::take(&mut compared.merge);
        merge.recorded = agreed.recorded.into_iter().chain(merge.recorded).collect();
        merge.made.extend(agreed.made);
        compared.merge = merge;
        Ok(Plan {
            modules: self.plan_modules(&compared, fetches)?,
            compared,
        })
    }

    fn surprises(
        &self,
        record: &Record,
        request: Option<&Request>,
        target: &Target,
    ) -> Vec<String> {
        let (was, is) = (&record.identity.bundle_slug, &target.identity.bundle_slug);
        let renamed = (was != is).then(|| {
            format!(
                "the bundle at {} is now called `{is}`; it was `{was}`",
                target.source
            )
        });
        let next = Record {
            origin: target.origin.clone(),
            identity: target.identity.clone(),
            ..record.clone()
        };
        let elsewhere = request
            .and_then(|_| self.usual_request(&next).ok())
            .filter(|usual| {
                let resolved = |address: &str| crate::store::Homes::resolved(Path::new(address));
                !usual.origin.is_url()
                    && resolved(&usual.origin.address) != resolved(&target.origin.address)
            });
        let elsewhere = elsewhere.map(|usual| {
            format!(
                "the registry leads to {}, which the next upgrade will follow",
                usual.origin.address
            )
        });
        let follows_registry = request.is_none() && !record.origin.is_url();
        let skipped = follows_registry
            .then(|| self.registry().ok()?.skipped(was))
            .flatten()
            .map(|entry| {
                let Registration {
                    registered_by,
                    location,
                    ..
                } = entry;
                format!(
                    "{registered_by} registers {location}, which does not exist; going on with {}",
                    target.source
                )
            });
        renamed
            .into_iter()
            .chain(elsewhere)
            .chain(skipped)
            .collect()
    }

    /// The report of a plan that has not been carried out.
    pub(super) fn describe(&self, plan: &Plan) -> AgentReport {
        let Comparison {
            record,
            target,
            merge,
            ..
        } = &plan.compared;
        let mut report = AgentReport::of(record, &self.store.homes);
        report.source = mask_urls(&target.source.to_string());
        let versions = &mut report.manifest.bundle_version;
        (versions.manifest, versions.drift) = (
            target.identity.version.clone(),
            target.identity.version != record.identity.version,
        );
        report.set_changes(merge.changes.clone(), &target.identity);
        report.files = Files::of(merge);
        (report.is_unchecked, report.is_in_doubt, report.answer_age) =
            (merge.unchecked, target.doubt.is_some(), target.age);
        let doubt = target
            .doubt
            .iter()
            .map(|doubt| format!("{doubt}; going on with the last good copy"));
        doubt
            .chain(target.warnings.iter().chain(&merge.warnings).cloned())
            .for_each(|warning| report.warn(warning));
        // A drop-in that cannot be read may register this very bundle.
        let has_faults = self.registry.get().is_some_and(|registry| {
            registry.as_ref().is_ok_and(|registry| {
                !registry.faults.is_empty()
                    && matches!(registry.find(&record.identity.bundle_slug), Ok(None))
            })
        });
        report.is_unchecked |= has_faults && !record.origin.is_url();
        plan.modules.describe(&mut report);
        report.conclude(!merge.writes.is_empty());
        report
    }

    /// The report of an agent that could not be planned.
    pub(super) fn describe_failure(&self, record: &Record, error: &Error) -> AgentReport {
        let mut report = AgentReport::of(record, &self.store.homes).failed(error);
        report.modules = self.recorded_modules(record);
        if !report.path.is_dir() {
            report.set_drift(Drift::Missing);
            report.next = Some(format!("agent reset {}", record.slug));
        } else if !record.conflicts.is_empty() {
            report.set_drift(Drift::Conflict);
            report.counts.conflict = record.conflicts.len();
        }
        report
    }
}
