//! The commands that act on an operator's decision: `resolve`, `reset`, `adopt`, `rollback` and `uninstall`.

use super::{Run, done};
use crate::cli::args::{self};
use crate::cli::output::Output;
use crate::cli::style::safe;
use crate::cli::{editor, prompts};
use crate::document::Data;
use crate::engine::report::{Action, AgentReport, Drift};
use crate::engine::{Placement, Removal, Resolution, counted};
use crate::error::{Error, Result};
use crate::merge::{Address, Verdict};

impl Run<'_> {
    pub(super) fn resolve(&self, arguments: &args::Resolve) -> Result<Output> {
        let named = self.engine.agent(&arguments.agent.name, None)?;
        let (open, slug) = (self.engine.open(&named.record)?, named.record.slug.clone());
        let given: Vec<Address> = arguments
            .addresses
            .iter()
            .map(|address| address.parse())
            .collect::<Result<_>>()?;
        let verdict = match &arguments.value {
            Some(value) => Some(Verdict::Value(Data::from_argument(value))),
            None => arguments
                .keep_local
                .then_some(Verdict::KeepLocal)
                .or(arguments.take_target.then_some(Verdict::TakeTarget)),
        };
        let is_walk = verdict.is_none() && !arguments.edit;
        if is_walk && !prompts::is_interactive() {
            return Err(
                Error::usage("there is no terminal to ask on").with_hint(format!(
                    "`agent conflicts {slug}` gives the command that settles each"
                )),
            );
        }
        let has_none_open = open.conflicts.is_empty();
        let unchanged = || {
            let mut report = self
                .engine
                .status(std::slice::from_ref(&named))
                .pop()
                .unwrap_or_default();
            if has_none_open && report.counts.conflict > 0 {
                let coming = counted(report.counts.conflict, "conflict");
                report.warn(format!(
                    "nothing is open yet: the new release has {coming}, which an upgrade will open"
                ));
            }
            done(
                AgentReport {
                    action: Some(Action::Unchanged),
                    error: None,
                    is_unchecked: false,
                    ..report
                },
                false,
            )
        };
        if has_none_open && (given.is_empty() || self.engine.has_just_resolved(&slug)) {
            return Ok(unchanged());
        }
        let chosen = if given.is_empty() {
            open.conflicts.iter().collect()
        } else {
            open.select(&given)?
        };
        let chosen: Vec<Address> = chosen
            .into_iter()
            .map(|change| change.address.clone())
            .collect();
        if verdict.is_some() && given.is_empty() && !arguments.all {
            return Err(
                Error::usage("say which conflicts to settle").with_hint(format!(
                    "add their addresses, or --all; `agent conflicts {slug}` lists them"
                )),
            );
        }
        if arguments.value.is_some() && chosen.len() > given.len().max(1) {
            return Err(Error::usage(format!(
                "--value would go to {}",
                counted(chosen.len(), "conflict")
            ))
            .with_hint("give the address of each that it is for"));
        }
        self.meter.pause();
        let report = match verdict {
            Some(verdict) => {
                let verdicts = chosen
                    .into_iter()
                    .map(|address| (address, verdict.clone()))
                    .collect();
                Some(self.engine.resolve(
                    &open,
                    Resolution {
                        verdicts,
                        ..Resolution::default()
                    },
                )?)
            }
            None if is_walk => prompts::walk(self.engine, open, chosen)?,
            None => Some(editor::resolve(self.engine, &open, &chosen)?),
        };
        Ok(report.map_or_else(unchanged, |report| done(report, false)))
    }

    pub(super) fn reset(&self, name: &str, address: Option<&str>) -> Result<Output> {
        let record = self.engine.agent(name, None)?.record;
        let (slug, address) = (
            &record.slug,
            address.map(str::parse::<Address>).transpose()?,
        );
        let may_lose_edits =
            address.is_none() && !self.cli.yes && record.live(&self.engine.store.homes).is_dir();
        let files = if may_lose_edits {
            self.engine.reset_preview(&record)?
        } else {
            Vec::new()
        };
        if !files.is_empty() {
            let count = counted(files.len(), "file");
            if !self.asks() {
                return Err(Error::new(format!(
                    "resetting `{slug}` would undo your edits to {count}; nothing was changed"
                ))
                .with_hint(format!(
                    "add --yes to go ahead; `agent rollback {slug}` can undo it"
                )));
            }
            self.meter.pause();
            prompts::show(
                &files
                    .iter()
                    .take(20)
                    .map(|file| format!("  {}\n", safe(file)))
                    .collect::<String>(),
            );
            prompts::require_consent(&format!(
                "Return {count} of `{slug}` to the bundle's version?"
            ))?;
        }
        Ok(done(self.engine.reset(slug, address.as_ref())?, false))
    }

    pub(super) fn adopt(&self, arguments: &args::Adopt) -> Result<Output> {
        let base = arguments
            .base
            .as_ref()
            .map(|base| self.engine.bundle(base))
            .transpose()?;
        let placement = Placement {
            slug: arguments.slug.as_deref(),
            into: arguments.into.as_deref(),
            ..Placement::default()
        };
        let report = self.engine.adopt(
            &self.engine.bundle(&arguments.source)?,
            base.as_ref(),
            !arguments.no_base,
            placement,
        )?;
        let needs_person = report.counts.conflict > 0;
        let advice = (needs_person && base.is_none() && report.base.is_none()).then(|| {
            format!("with no base, old values and your edits look alike. If you have the release that it was copied from:\nagent rollback {}, then adopt it again with --base RELEASE", report.slug)
        });
        Ok(done(report, needs_person).advised(advice))
    }

    pub(super) fn rollback(&self, name: &str) -> Result<Output> {
        let report = self.engine.rollback(&self.engine.past_agent(name)?)?;
        let advice = match report.drift {
            _ if report.counts.conflict > 0 => Some(
                "each field in conflict was edited after that operation, and keeps your value"
                    .to_owned(),
            ),
            Drift::Behind if !report.pinned => Some(format!(
                "`agent pin {}` keeps the next `upgrade --all` from upgrading it again",
                report.slug
            )),
            _ => None,
        };
        let needs_person = report.counts.conflict > 0;
        Ok(done(report, needs_person).advised(advice))
    }

    pub(super) fn uninstall(&self, name: &str, purges: bool, keeps_files: bool) -> Result<Output> {
        let slug = self.engine.past_agent(name)?;
        if purges && self.asks() {
            self.meter.pause();
            prompts::require_consent(&format!(
                "Remove all files of `{slug}`, yours too, and its history, for good?"
            ))?;
        }
        let removal = if purges {
            Removal::Everything
        } else if keeps_files {
            Removal::NoFiles
        } else {
            Removal::UneditedFiles
        };
        Ok(done(self.engine.uninstall(&slug, removal)?, false))
    }
}
