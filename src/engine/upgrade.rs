//! `status`, `diff`, `rebase` and `upgrade`: one plan, shown or carried out.

use super::commit::{counted, open_conflicts, supplies};
use super::plan::{Comparison, Plan};
use super::report::{Action, AgentReport, Drift, ModuleState, Preview};
use super::{Engine, Named, Request, SavedPlan};
use crate::document::Text;
use crate::error::{Error, ErrorKind, Result, did_you_mean};
use crate::merge::secrets::Masker;
use crate::merge::{Change, Class, Reason};
use crate::store::{ModuleRecord, Operation, Record, Transaction};
use crate::tree::Listing;

/// How often an upgrade plans again when a file is saved between its plan and its write.
const ATTEMPTS: usize = 3;

impl Engine<'_> {
    /// Every installed agent.
    pub fn all_agents(&self) -> Result<Vec<Named>> {
        Ok(self
            .store
            .ledger
            .agents()?
            .into_iter()
            .map(|record| Named {
                record,
                request: None,
            })
            .collect())
    }

    fn asks_remotes(&self, agents: &[Named]) -> bool {
        agents.iter().any(|Named { record, .. }| {
            record.origin.is_url()
                || (!self.settings.no_modules && !record.cache_entries().is_empty())
        })
    }

    pub(super) fn check(&self, record: &Record, request: Option<&Request>) -> AgentReport {
        self.preview(record, request, |_, _| Ok(()))
    }

    /// Plans without a lock, and lets `then` add to the report.
    fn preview(
        &self,
        record: &Record,
        request: Option<&Request>,
        then: impl Fn(&Plan, &mut AgentReport) -> Result<()>,
    ) -> AgentReport {
        let attempt = || {
            // An upgrade in another process may have finished since the record was read.
            let record = self
                .store
                .ledger
                .agent(&record.slug)?
                .unwrap_or_else(|| record.clone());
            let mut plan = self.plan(&record, request, false)?;
            plan.compared
                .merge
                .changes
                .iter_mut()
                .for_each(Change::address_before_merge);
            let mut report = self.describe(&plan);
            self.note_interruption(&mut report)?;
            then(&plan, &mut report).map(|()| report)
        };
        let mut report =
            retrying(attempt).unwrap_or_else(|error| self.describe_failure(record, &error));
        if request.is_none() {
            self.note_drift(record, &mut report);
        }
        report
    }

    /// Only a check of everything can tell that drift has ended.
    fn note_drift(&self, record: &Record, report: &mut AgentReport) {
        let has_modules = !record.modules.is_empty() || !record.includes.is_empty();
        let is_whole = report.drift != Drift::Unknown && !(self.settings.no_modules && has_modules);
        if is_whole || report.drift.needs_attention() {
            report.drift_since = self
                .store
                .ledger
                .note_drift(&record.slug, report.drift.needs_attention());
        }
    }

    fn note_interruption(&self, report: &mut AgentReport) -> Result<()> {
        let Some(journal) = self.store.ledger.journal(&report.slug)? else {
            return Ok(());
        };
        let operation = journal.entry.operation;
        if self.store.ledger.is_locked(&report.slug) {
            report.warn(format!(
                "another process is in the middle of its {operation}"
            ));
        } else if self.store.ledger.journal(&report.slug)?.is_some() {
            report.warn(format!(
                "its last {operation} was interrupted; `agent upgrade` {} it",
                if journal.is_committed {
                    "finishes"
                } else {
                    "cleans up after"
                }
            ));
            report.interrupted = true;
            report.conclude(true);
        }
        Ok(())
    }

    pub fn status(&self, agents: &[Named]) -> Vec<AgentReport> {
        let check = |named: &Named| match self.check(&named.record, named.request.as_ref()) {
            // That it is missing is the answer, not a failure to find one.
            report if report.drift == Drift::Missing => AgentReport {
                error: None,
                hint: None,
                ..report
            },
            report => report,
        };
        self.for_each(agents, self.asks_remotes(agents), check)
    }

    /// The agents whose install was cut short, and which so have no record yet.
    pub fn unborn(&self) -> Result<Vec<AgentReport>> {
        let records = self
            .store
            .ledger
            .journals()?
            .into_iter()
            .filter(|journal| journal.entry.before.is_none())
            .filter_map(|journal| journal.after);
        let report = |record: Record| {
            let mut report = AgentReport::of(&record, &self.store.homes);
            self.note_interruption(&mut report)?;
            report.next = Some("agent upgrade --all".to_owned());
            Ok(report)
        };
        let reports: Vec<AgentReport> = records.map(report).collect::<Result<_>>()?;
        Ok(reports
            .into_iter()
            .filter(|report| report.interrupted)
            .collect())
    }

    /// What an upgrade would do, with a plan that `apply` can carry out later.
    pub fn diff(&self, agents: &[Named], skips_pinned: bool) -> Vec<AgentReport> {
        self.for_each(agents, self.asks_remotes(agents), |named| {
            self.preview(&named.record, named.request.as_ref(), |plan, report| {
                let is_skipped = skips_pinned && named.record.pinned;
                let mut modules = report.modules.iter().chain(&report.includes);
                report.changed = match is_skipped {
                    true => self.lacks_modules(&named.record),
                    false => {
                        !plan.compared.merge.writes.is_empty()
                            || modules.any(|module| module.state.is_behind())
                    }
                };
                report.action = is_skipped.then_some(Action::Skipped);
                report.plan = (!is_skipped).then(|| self.save_plan(plan, named.request.as_ref()));
                Ok(())
            })
        })
    }

    /// Each locally edited file, or just `only`, as the upgrade would leave it.
    pub fn rebase(&self, named: &Named, only: Option<&str>) -> AgentReport {
        self.preview(
            &named.record,
            named.request.as_ref(),
            |Plan { compared, .. }, report| {
                let Comparison {
                    merge,
                    options,
                    target,
                    ..
                } = compared;
                let is_edit = |change: &&Change| {
                    change.class != Class::CleanApply
                        || matches!(change.reason, Reason::Merged | Reason::Renamed)
                };
                let rewritten = merge.writes.iter().filter(|(path, write)| {
                    write.before.is_some()
                        && write.after.is_some()
                        && write.before != compared.installed().get(path)
                });
                let edited = merge
                    .changes
                    .iter()
                    .filter(is_edit)
                    .map(|change| change.address.file.as_str())
                    .chain(rewritten.map(|(path, _)| path.as_str()));
                let files: std::collections::BTreeSet<&str> =
                    only.map_or_else(|| edited.collect(), |only| [only].into());
                for file in files {
                    let Some(state) = target
                        .listing
                        .get(file)
                        .or(compared.live.files.get(file))
                        .or(compared.installed().get(file))
                    else {
                        let hint = did_you_mean(file, target.listing.paths())
                            .unwrap_or_else(|| "give its path inside the bundle".to_owned());
                        return Err(
                            Error::new(format!("the bundle has no file {file}")).with_hint(hint)
                        );
                    };
                    let bytes = (state.size <= options.limits.parsed_bytes)
                        .then(|| compared.result(&self.store.ledger, file))
                        .transpose()?
                        .flatten()
                        .filter(|bytes| {
                            !crate::limits::is_too_dense(bytes, options.limits.parsed_bytes)
                        });
                    let masker = Masker {
                        rules: &options.policy.for_file(file),
                        show_secrets: options.show_secrets,
                    };
                    report.previews.push(Preview {
                        file: file.to_owned(),
                        changes: merge.writes.contains_key(file),
                        conflicts: merge
                            .changes
                            .iter()
                            .filter(|change| change.is_conflict() && change.address.file == file)
                            .count(),
                        content: bytes
                            .as_deref()
                            .and_then(Text::decode)
                            .map(|text| masker.file(file, &text.body, options.limits.nesting)),
                    });
                }
                Ok(())
            },
        )
    }

    pub fn upgrade(&self, agents: &[Named], skips_pinned: bool) -> Vec<AgentReport> {
        self.for_each(agents, self.asks_remotes(agents), |named| {
            self.upgrade_one(named, skips_pinned, None)
        })
    }

    /// Upgrades the agents that `diff` reported on, each only if its plan is still the one that was shown.
    pub fn upgrade_as_shown(
        &self,
        agents: &[Named],
        shown: &[AgentReport],
        skips_pinned: bool,
    ) -> Vec<AgentReport> {
        let pairs: Vec<(&Named, &AgentReport)> = agents.iter().zip(shown).collect();
        self.for_each(
            &pairs,
            self.asks_remotes(agents),
            |(named, shown)| match shown.error {
                Some(_) => (*shown).clone(),
                None => self.upgrade_one(named, skips_pinned, shown.plan.as_ref()),
            },
        )
    }

    /// With `saved`, refuses unless the plan is still that one.
    pub(super) fn upgrade_one(
        &self,
        named: &Named,
        skips_pinned: bool,
        saved: Option<&SavedPlan>,
    ) -> AgentReport {
        let upgraded = self
            .lock_installed(&named.record.slug)
            .and_then(|(_lock, record)| {
                if skips_pinned && record.pinned {
                    return self.skip(&record);
                }
                retrying(|| {
                    let plan = self
                        .plan(&record, named.request.as_ref(), true)
                        .map_err(|error| error.leaving("nothing was changed"))?;
                    saved.map_or(Ok(()), |saved| {
                        saved.check(&self.save_plan(&plan, named.request.as_ref()))
                    })?;
                    self.carry_out(&plan)
                })
            });
        upgraded.unwrap_or_else(|error| self.describe_failure(&named.record, &error))
    }

    /// A pinned agent stays where it is, which may take fetching its recorded modules again.
    fn skip(&self, record: &Record) -> Result<AgentReport> {
        let mut report = AgentReport {
            action: Some(Action::Skipped),
            ..AgentReport::of(record, &self.store.homes)
        };
        let relinks = self.lacks_modules(record);
        record
            .modules
            .iter()
            .filter(|_| relinks)
            .try_for_each(|module| self.fetch_recorded(module))?;
        let record = self.repair(record, record.clone(), relinks, &mut report)?;
        Ok(self.with_status(report, Some(&record)))
    }

    fn carry_out(&self, plan: &Plan) -> Result<AgentReport> {
        let Comparison {
            record,
            target,
            merge,
            ..
        } = &plan.compared;
        let mut report = self.describe(plan);
        let installed: Option<Listing> =
            (!merge.recorded.is_empty()).then(|| plan.compared.installed().with(&merge.recorded));
        let after = Record {
            identity: target.identity.clone(),
            origin: target.origin.clone(),
            installed: installed.as_ref().map_or(record.installed, Listing::id),
            release: target.id,
            conflicts: open_conflicts(record, &merge.changes),
            modules: plan.modules.modules.clone(),
            includes: plan.modules.includes.clone(),
            ..record.clone()
        };
        let pins = |record: &Record| -> Vec<ModuleRecord> {
            record
                .modules
                .iter()
                .chain(&record.includes)
                .map(|module| ModuleRecord {
                    activated: None,
                    ..module.clone()
                })
                .collect()
        };
        let record = if !merge.writes.is_empty()
            || after.listings() != record.listings()
            || pins(&after) != pins(record)
        {
            let transaction = Transaction {
                after: Some(after),
                target: target.root.as_deref(),
                listings: installed.iter().chain([&target.listing]).collect(),
                supplies: supplies(
                    target.root.as_deref(),
                    &target.listing,
                    plan.compared.installed(),
                ),
                relinks: plan.modules.relinks(),
                ..self.transaction(Operation::Upgrade, record, merge, summary(&report))
            };
            self.commit(transaction, &mut report)?
                .unwrap_or_else(|| record.clone())
        } else {
            self.repair(record, after, plan.modules.relinks(), &mut report)?
        };
        report.changed |= self.has_recovered(&record.slug, None);
        report.action = Some(if report.changed {
            Action::Upgraded
        } else {
            Action::Unchanged
        });
        self.describe_outcome(&record, &mut report);
        Ok(report)
    }

    /// An upgrade with nothing to undo: at most, links are mended and notes brought up to date.
    fn repair(
        &self,
        before: &Record,
        mut after: Record,
        relinks: bool,
        report: &mut AgentReport,
    ) -> Result<Record> {
        after.reload_due |= relinks && self.store.config.reload_for(&after.slug).is_some();
        if after != *before {
            self.store.ledger.update(&after)?;
        }
        if relinks {
            self.store.ledger.relink(&after.slug, Some(&after))?;
            report.changed = true;
        }
        if !after.cache_entries().is_empty() {
            self.sources.cache.declare_use(
                self.store.ledger.path(),
                &after.slug,
                after.cache_entries().into_iter().collect(),
            );
        }
        Ok(self.run_hooks(after, report))
    }

    /// Turns the report of a plan into that of its result: the changes stay, and the drift is what is left.
    pub(super) fn describe_outcome(&self, record: &Record, report: &mut AgentReport) {
        for (reports, records, are_linked) in [
            (&mut report.modules, &record.modules, true),
            (&mut report.includes, &record.includes, false),
        ] {
            for module in reports.iter_mut().filter(|module| module.state.is_behind()) {
                let now = records
                    .iter()
                    .find(|now| super::report::mask_urls(&now.id) == module.id);
                module.was = Some(module.state);
                module.state = now
                    .filter(|_| are_linked)
                    .map_or(ModuleState::Current, |now| self.local_state(record, now));
                let commit = now.and_then(|now| now.revision.clone());
                module.previous_commit = std::mem::replace(&mut module.commit, commit.clone())
                    .filter(|old| Some(old) != commit.as_ref());
            }
        }
        report.conclude(false);
        self.note_drift(record, report);
    }
}

fn retrying<T>(attempt: impl Fn() -> Result<T>) -> Result<T> {
    let is_final = |result: &Result<T>| {
        !result
            .as_ref()
            .is_err_and(|error| error.kind == ErrorKind::Stale)
    };
    (1..ATTEMPTS)
        .map(|_| attempt())
        .find(is_final)
        .unwrap_or_else(attempt)
}

fn summary(report: &AgentReport) -> String {
    let versions = &report.manifest.bundle_version;
    let bump = versions
        .installed
        .as_ref()
        .zip(versions.manifest.as_ref())
        .filter(|_| versions.drift)
        .map(|(old, new)| format!("{old} -> {new}"));
    let modules = report
        .modules
        .iter()
        .chain(&report.includes)
        .filter(|module| module.state.is_behind())
        .count();
    let parts = [
        bump,
        Some(format!("{} applied", report.counts.clean_apply)),
        (report.counts.conflict > 0).then(|| counted(report.counts.conflict, "conflict")),
        (modules > 0).then(|| counted(modules, "module")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
