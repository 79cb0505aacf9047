//! Sends each command to the engine, and chooses its text and exit code.

mod merge;
mod operator;
mod plans;
mod upkeep;

use std::io::IsTerminal;

use super::args::{self, Agents, Cli, Command, Policy};
use super::output::{self, Exit, Output};
use super::progress::Meter;
use super::style::safe_lines;
use super::{agents, generate, listings, prompts};
use crate::bundle::Severity;
use crate::document::{Data, Text};
use crate::engine::report::AgentReport;
use crate::engine::{Engine, Named, PlanFile, Settings, Store, doctor};
use crate::error::{Error, Result};
use crate::source::FreshnessPolicy;
use crate::store::Homes;

pub fn run(cli: &Cli) -> Result<Output> {
    let generated = |text: String| Output {
        generated: Some(text.clone()),
        ..Output::new(text)
    };
    let meter = Meter::start();
    let settings = settings(cli)?;
    match &cli.command {
        Command::Completions { shell } => generate::completions(*shell).map(generated),
        Command::Man { folder } => generate::man(folder).map(generated),
        Command::Schema { of } => Ok(generated(generate::schema(*of))),
        Command::Merge(arguments) => merge::merge(arguments, cli.format, &settings),
        Command::Paths => upkeep::paths(),
        Command::Doctor { repair } => {
            let problems = doctor::examine(Homes::from_environment()?, settings, &meter, *repair);
            let exit = Exit::of(false, problems.iter().any(|problem| !problem.repaired));
            let output = Output::new(listings::problems(&problems));
            Ok(Output {
                problems: Some(problems),
                exit,
                ..output
            })
        }
        command => {
            let plan = if let Command::Apply { plan } = command {
                Some(PlanFile::read(plan)?)
            } else {
                None
            };
            let writes = command.changes_agents()
                || matches!(command, Command::Registry(args::Registry::Add { .. }));
            let store = Store::open(Homes::from_environment()?, writes)?;
            let engine = Engine::new(
                &store,
                plan.iter()
                    .fold(settings, |given, plan| plan.settings(given)),
                &meter,
            )?;
            if command.changes_agents() {
                engine.recover_all()?;
            }
            let result = Run {
                cli,
                engine: &engine,
                meter: &meter,
                plan,
            }
            .command();
            let mut output = result.unwrap_or_else(|error| Output::failure(&error));
            let (warnings, faults) = engine.notices();
            output.warnings.extend(warnings);
            faults.iter().for_each(|fault| output.fail(fault));
            Ok(output)
        }
    }
}

fn settings(cli: &Cli) -> Result<Settings> {
    let (remote, merging) = (&cli.remote, cli.command.merging());
    let from_variable = |name: &String| {
        std::env::var(name)
            .ok()
            .filter(|token| !token.is_empty())
            .ok_or_else(|| {
                Error::new("the variable that --token-env names is not set")
                    .with_hint("give the variable's name, not its value, and export it")
            })
    };
    Ok(Settings {
        ask: match remote.max_age {
            age if remote.offline => FreshnessPolicy::Never(age),
            _ if remote.refresh => FreshnessPolicy::Required,
            None if cli.command.needs_fresh_answers() => FreshnessPolicy::Always,
            age => FreshnessPolicy::IfOlder(age),
        },
        token: remote
            .token_env
            .as_ref()
            .map(from_variable)
            .transpose()?
            .or(remote.token.clone()),
        no_modules: remote.no_modules,
        show_secrets: cli.show_secrets,
        conservative: merging.policy == Policy::Conservative,
        reconcile_runtime: merging.reconcile_runtime,
        explain_files: matches!(
            cli.command,
            Command::Diff(_) | Command::Conflicts(_) | Command::Resolve(_)
        ),
    })
}

/// Content that was asked for: as it is for a program, and with escape codes defused for a terminal.
fn content(bytes: Vec<u8>) -> Vec<u8> {
    match std::io::stdout().is_terminal() {
        true => safe_lines(
            &Text::decode(&bytes).map_or_else(|| String::from_utf8_lossy(&bytes), |text| text.body),
        )
        .into_bytes(),
        false => bytes,
    }
}

fn has_failed(reports: &[AgentReport]) -> bool {
    reports
        .iter()
        .any(|report| report.error.is_some() || report.is_unchecked)
}

fn done(report: AgentReport, needs_person: bool) -> Output {
    let (text, exit) = (
        agents::done(&report),
        Exit::of(has_failed(std::slice::from_ref(&report)), needs_person),
    );
    Output::of_agents(vec![report], text, exit)
}

/// A command that needs a home.
struct Run<'a> {
    cli: &'a Cli,
    engine: &'a Engine<'a>,
    meter: &'a Meter,
    plan: Option<PlanFile>,
}

impl Run<'_> {
    fn command(&self) -> Result<Output> {
        let engine = self.engine;
        let slug = |agent: &args::Agent| {
            engine
                .agent(&agent.name, None)
                .map(|named| named.record.slug)
        };
        match &self.cli.command {
            Command::Install(arguments) => self.install(arguments),
            Command::Status { agents, exit_code } => self.status(agents, *exit_code),
            Command::Modules(agents) => self.status(agents, false),
            Command::Diff(arguments) => self.diff(arguments),
            Command::Upgrade(arguments) => self.upgrade(arguments),
            Command::Apply { .. } => Ok(plans::outcome(
                engine.apply(self.plan.as_ref().map_or(&[], |plan| &plan.steps)),
                false,
                false,
            )),
            Command::Conflicts(agents) => {
                let reports = engine.conflicts(&self.agents(agents)?);
                let (text, exit) = (
                    agents::conflicts(&reports),
                    Exit::of(has_failed(&reports), false),
                );
                Ok(Output::of_agents(reports, text, exit))
            }
            Command::Resolve(arguments) => self.resolve(arguments),
            Command::Rebase {
                agent,
                artifact,
                slug,
                ..
            } => {
                let report = engine.rebase(
                    &engine.agent(&agent.name, slug.as_deref())?,
                    artifact.as_deref(),
                );
                let (text, exit) = (
                    agents::previews(&report, artifact.is_some()),
                    Exit::of(report.error.is_some() || report.is_unchecked, false),
                );
                Ok(Output::of_agents(vec![report], text, exit))
            }
            Command::Get { agent, address } => {
                let value =
                    engine.get(&engine.agent(&agent.name, None)?.record, &address.parse()?)?;
                let text = if let Data::String(text) = &value {
                    text.clone()
                } else {
                    serde_json::to_string_pretty(&value).unwrap_or_default()
                };
                let line = if text.ends_with('\n') {
                    text
                } else {
                    text + "\n"
                };
                Ok(Output {
                    value: Some(value),
                    raw: Some(content(line.into_bytes())),
                    ..Output::new(String::new())
                })
            }
            Command::Set {
                agent,
                address,
                value,
            } => Ok(done(
                engine.set(
                    &slug(agent)?,
                    &address.parse()?,
                    &Data::from_argument(value),
                )?,
                false,
            )),
            Command::Reset { agent, address } => self.reset(&agent.name, address.as_deref()),
            Command::Adopt(arguments) => self.adopt(arguments),
            Command::History(agent) => {
                let history = engine.history(&engine.past_agent(&agent.name)?)?;
                let output = Output::new(listings::history(&history));
                Ok(Output {
                    history: Some(history),
                    ..output
                })
            }
            Command::Rollback(agent) => self.rollback(&agent.name),
            Command::Pin(agent) => Ok(done(engine.pin(&slug(agent)?, true)?, false)),
            Command::Unpin(agent) => Ok(done(engine.pin(&slug(agent)?, false)?, false)),
            Command::Uninstall {
                agent,
                purge,
                keep_files,
            } => self.uninstall(&agent.name, *purge, *keep_files),
            Command::List => {
                let installed = engine.list()?;
                let output = Output::new(listings::installed(&installed));
                Ok(Output {
                    agents: output::Agents::Listed(installed),
                    ..output
                })
            }
            Command::Inspect { source } => {
                let bundle = engine.inspect(&engine.bundle(source)?)?;
                let output = Output::new(listings::inspection(&bundle));
                Ok(Output {
                    bundle: Some(bundle),
                    ..output
                })
            }
            Command::Validate { sources } => {
                let validations = sources
                    .iter()
                    .map(|source| engine.validate(&engine.bundle(source)?))
                    .collect::<Result<Vec<_>>>()?;
                let has_errors = validations
                    .iter()
                    .flat_map(|validation| &validation.findings)
                    .any(|finding| finding.severity == Severity::Error);
                let output = Output::new(validations.iter().map(listings::validation).collect());
                Ok(Output {
                    validations: Some(validations),
                    exit: Exit::of(has_errors, false),
                    ..output
                })
            }
            Command::Registry(command) => self.registry(command),
            Command::Cache(command) => self.cache(command),
            Command::Completions { .. }
            | Command::Man { .. }
            | Command::Schema { .. }
            | Command::Merge(_)
            | Command::Paths
            | Command::Doctor { .. } => Err(Error::usage("this command takes no home")),
        }
    }

    /// Whether there is a person to ask, who has not said yes already.
    fn asks(&self) -> bool {
        !self.cli.yes && prompts::is_interactive()
    }

    fn agents(&self, agents: &Agents) -> Result<Vec<Named>> {
        agents.name.as_ref().map_or_else(
            || self.engine.all_agents(),
            |name| Ok(vec![self.engine.agent(name, None)?]),
        )
    }
}
