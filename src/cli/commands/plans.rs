//! The commands that show or carry out a plan: `install`, `status`, `diff` and `upgrade`.

use super::{Run, has_failed};
use crate::cli::args::{self, Agents, Command, Format, Selection};
use crate::cli::changes::Detail;
use crate::cli::output::{Exit, Output};
use crate::cli::{agents, markdown, prometheus, prompts};
use crate::engine::report::{Action, AgentReport, Drift, mask_urls, shell_word};
use crate::engine::{Candidate, Placement, counted};
use crate::error::{Error, Result};

impl Run<'_> {
    fn requests(&self, name: &str) -> Vec<Candidate> {
        match self.engine.bundles(name) {
            Ok(requests) => requests
                .into_iter()
                .map(|request| (request.name(), Ok(request)))
                .collect(),
            Err(error) => vec![(mask_urls(name), Err(error))],
        }
    }

    pub(super) fn install(&self, arguments: &args::Install) -> Result<Output> {
        let args::Install {
            sources,
            all,
            slug,
            into,
            dry_run,
        } = arguments;
        let requests = if *all {
            self.engine.not_installed()?
        } else {
            sources
                .iter()
                .flat_map(|source| self.requests(source))
                .collect()
        };
        if requests.len() > 1 && (slug.is_some() || into.is_some()) {
            return Err(Error::usage(
                "--slug and --into are for one bundle at a time",
            ));
        }
        // A group may share members with what is already installed.
        let if_absent = *all || requests.len() > sources.len();
        let reports = self.engine.install(
            &requests,
            Placement {
                slug: slug.as_deref(),
                into: into.as_deref(),
                is_dry: *dry_run,
                if_absent,
            },
        );
        let advice = reports.is_empty().then_some(
            "every registered bundle is installed; `agent registry add DIR` registers more",
        );
        Ok(outcome(reports, *dry_run, *all).advised(advice))
    }

    pub(super) fn status(&self, agents: &Agents, exit_code: bool) -> Result<Output> {
        let is_all = agents.name.is_none();
        let mut unborn = self.engine.unborn()?;
        unborn.retain(|report| is_all || agents.name.as_ref() == Some(&report.slug));
        let mut reports = if is_all || unborn.is_empty() {
            self.engine.status(&self.agents(agents)?)
        } else {
            Vec::new()
        };
        reports.extend(unborn);
        let text = match (&self.cli.command, self.cli.format) {
            (_, Format::Json) => String::new(),
            (_, Format::Prometheus) => prometheus::status(&reports),
            (Command::Modules(_), _) => agents::modules(&reports),
            _ => agents::status(&reports, is_all),
        };
        let is_unknown = has_failed(&reports) || reports.iter().any(|report| report.is_in_doubt);
        let exit = Exit::of(
            is_unknown,
            exit_code && reports.iter().any(|report| report.drift.needs_attention()),
        );
        let advice = reports
            .is_empty()
            .then_some("install one: agent install PATH");
        Ok(Output::of_agents(reports, text, exit).advised(advice))
    }

    pub(super) fn diff(&self, arguments: &args::Diff) -> Result<Output> {
        let Selection {
            name, all, slug, ..
        } = &arguments.selection;
        let agents = name.as_ref().map_or_else(
            || self.engine.all_agents(),
            |name| Ok(vec![self.engine.agent(name, slug.as_deref())?]),
        )?;
        let mut reports = self.engine.diff(&agents, *all);
        let detail = Detail {
            full: arguments.full,
            explain: arguments.explain,
            plain: false,
        };
        let text = match self.cli.format {
            Format::Json => String::new(),
            Format::Markdown => markdown::diff(&reports, detail),
            _ => agents::diff(&reports, detail),
        };
        arguments
            .out
            .as_ref()
            .map(|path| self.engine.write_plans(path, &reports))
            .transpose()?;
        // With --exit-code, that an agent is missing is the answer that was asked for.
        for report in reports
            .iter_mut()
            .filter(|report| arguments.exit_code && report.drift == Drift::Missing)
        {
            report.warnings.extend(report.error.take());
        }
        let exit = Exit::of(
            has_failed(&reports),
            arguments.exit_code
                && reports.iter().any(|report| {
                    report.drift.needs_attention() && report.action != Some(Action::Skipped)
                }),
        );
        let advice = arguments.out.as_ref().map(|path| {
            format!(
                "to carry it out: agent apply {}",
                shell_word(&path.to_string_lossy())
            )
        });
        Ok(Output::of_agents(reports, text, exit).advised(advice))
    }

    pub(super) fn upgrade(&self, arguments: &args::Upgrade) -> Result<Output> {
        let (
            engine,
            Selection {
                name, all, slug, ..
            },
        ) = (self.engine, &arguments.selection);
        let (installed, new) = match name {
            None => (
                engine.all_agents()?,
                if arguments.install {
                    engine.not_installed()?
                } else {
                    Vec::new()
                },
            ),
            Some(name) => engine.installed_and_new(name, slug.as_deref(), arguments.install)?,
        };
        let placement = Placement {
            slug: slug.as_deref(),
            into: arguments.into.as_deref(),
            is_dry: false,
            if_absent: true,
        };
        let joined = |mut reports: Vec<AgentReport>, is_dry| {
            reports.extend(engine.install(
                &new,
                Placement {
                    is_dry,
                    ..placement
                },
            ));
            reports
        };
        if !arguments.dry_run && !self.asks() {
            return Ok(outcome(
                joined(engine.upgrade(&installed, *all), false),
                false,
                *all,
            ));
        }
        let planned = joined(engine.diff(&installed, *all), true);
        if arguments.dry_run {
            return Ok(outcome(planned, true, *all));
        }
        let changing = planned.iter().filter(|report| report.changed).count();
        if changing > 0 {
            self.meter.pause();
            prompts::show(&(agents::outcome(&planned, true, *all) + "\n"));
            prompts::require_consent(&format!("Change {}?", counted(changing, "agent")))?;
        }
        Ok(outcome(
            joined(engine.upgrade_as_shown(&installed, &planned, *all), false),
            false,
            *all,
        ))
    }
}

/// The exit code of a command that leaves conflicts for a person.
fn exit_after(reports: &[AgentReport]) -> Exit {
    Exit::of(
        has_failed(reports),
        reports
            .iter()
            .any(|report| report.counts.conflict > 0 && report.action != Some(Action::Skipped)),
    )
}

pub(super) fn outcome(reports: Vec<AgentReport>, is_dry: bool, is_all: bool) -> Output {
    let (text, exit) = (
        agents::outcome(&reports, is_dry, is_all),
        exit_after(&reports),
    );
    Output::of_agents(reports, text, exit)
}
