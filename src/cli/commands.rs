//! Runs each command against the engine, and chooses its text and exit code.

use std::io::IsTerminal;
use std::path::Path;

use super::args::{self, Agents, Cli, Command, Format, Policy, Selection};
use super::changes::{self, Detail};
use super::output::{self, Exit, Output, Paths};
use super::progress::Meter;
use super::style::{safe, safe_lines};
use super::{agents, editor, generate, listings, markdown, prometheus, prompts};
use crate::bundle::Severity;
use crate::document::{Data, Text};
use crate::engine::report::{Action, AgentReport, Drift, mask_urls, shell_word};
use crate::engine::{
    Candidate, Engine, Named, Placement, PlanFile, Removal, Resolution, Settings, Store, counted, doctor, standalone,
};
use crate::error::{Error, Result};
use crate::merge::{Address, Options, Verdict};
use crate::sides::Sides;
use crate::source::Ask;
use crate::store::Homes;

pub fn run(cli: &Cli) -> Result<Output> {
    let generated = |text: String| Output { generated: Some(text.clone()), ..Output::new(text) };
    let meter = Meter::start();
    let settings = settings(cli)?;
    match &cli.command {
        Command::Completions { shell } => generate::completions(*shell).map(generated),
        Command::Man { folder } => generate::man(folder).map(generated),
        Command::Schema { of } => Ok(generated(generate::schema(*of))),
        Command::Merge(arguments) => merge(arguments, cli.format, &settings),
        Command::Paths => paths(),
        Command::Doctor { repair } => {
            let problems = doctor::examine(Homes::from_environment()?, settings, &meter, *repair);
            let exit = Exit::of(false, problems.iter().any(|problem| !problem.repaired));
            let output = Output::new(listings::problems(&problems));
            Ok(Output { problems: Some(problems), exit, ..output })
        }
        command => {
            let plan = if let Command::Apply { plan } = command { Some(PlanFile::read(plan)?) } else { None };
            let writes = command.changes_agents() || matches!(command, Command::Registry(args::Registry::Add { .. }));
            let store = Store::open(Homes::from_environment()?, writes)?;
            let engine = Engine::new(&store, plan.iter().fold(settings, |given, plan| plan.settings(given)), &meter)?;
            if command.changes_agents() {
                engine.recover_all()?;
            }
            let result = Run { cli, engine: &engine, meter: &meter, plan }.command();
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
        std::env::var(name).ok().filter(|token| !token.is_empty()).ok_or_else(|| {
            Error::new("the variable that --token-env names is not set")
                .with_hint("give the variable's name, not its value, and export it")
        })
    };
    Ok(Settings {
        ask: match remote.max_age {
            age if remote.offline => Ask::Never(age),
            _ if remote.refresh => Ask::OrFail,
            None if cli.command.needs_fresh_answers() => Ask::Always,
            age => Ask::IfOlder(age),
        },
        token: remote.token_env.as_ref().map(from_variable).transpose()?.or(remote.token.clone()),
        no_modules: remote.no_modules,
        show_secrets: cli.show_secrets,
        conservative: merging.policy == Policy::Conservative,
        reconcile_runtime: merging.reconcile_runtime,
        explain_files: matches!(cli.command, Command::Diff(_) | Command::Conflicts(_) | Command::Resolve(_)),
    })
}

fn paths() -> Result<Output> {
    let homes = Homes::from_environment()?;
    let (config, drop_ins, agents, modules, state) =
        (homes.config_file(), homes.drop_ins(), homes.agents(), homes.modules(), homes.state());
    let paths = Paths { config, drop_ins, agents, modules, state, cache: homes.cache };
    let output = Output::new(listings::paths(&paths));
    Ok(Output { paths: Some(paths), ..output })
}

/// Content that was asked for: as it is for a program, and with escape codes defused for a terminal.
fn content(bytes: Vec<u8>) -> Vec<u8> {
    match std::io::stdout().is_terminal() {
        true => safe_lines(&Text::decode(&bytes).map_or_else(|| String::from_utf8_lossy(&bytes), |text| text.body))
            .into_bytes(),
        false => bytes,
    }
}

fn merge(arguments: &args::Merge, format: Format, settings: &Settings) -> Result<Output> {
    let Settings { conservative, reconcile_runtime, show_secrets, .. } = *settings;
    let options = Options {
        conservative,
        reconcile_runtime,
        show_secrets,
        explain_files: format == Format::Json,
        ..Options::default()
    };
    let paths = Sides { installed: &*arguments.installed, live: &*arguments.live, target: &*arguments.target };
    let mut report = standalone::merge(paths, arguments.path.as_deref(), arguments.output.as_deref(), options)?;
    let conflict = |change: &crate::merge::Change| {
        format!(
            "conflict at {} ({}); the live value is kept",
            change.address,
            change.detail.as_deref().unwrap_or(change.reason.words())
        )
    };
    let mut output = Output::new(String::new());
    output.warnings = report
        .changes
        .iter()
        .filter(|change| change.is_conflict())
        .map(conflict)
        .chain(report.warnings.drain(..))
        .collect();
    output.exit = Exit::of(report.is_unchecked, report.counts.conflict > 0);
    if paths.live.is_dir() {
        output.text = changes::lines(&report.changes, usize::MAX, "");
        output.advice.extend(
            arguments.output.is_none().then(|| "nothing was written; -o DIR writes the merged directory".to_owned()),
        );
    }
    report.content = report
        .bytes
        .as_deref()
        .filter(|_| format == Format::Json)
        .and_then(Text::decode)
        .map(|text| text.body.into_owned());
    Ok(Output { raw: report.bytes.take().map(content), merge: Some(report), ..output })
}

fn has_failed(reports: &[AgentReport]) -> bool {
    reports.iter().any(|report| report.error.is_some() || report.is_unchecked)
}

/// The exit code of a command that leaves conflicts for a person.
fn exit_after(reports: &[AgentReport]) -> Exit {
    Exit::of(
        has_failed(reports),
        reports.iter().any(|report| report.counts.conflict > 0 && report.action != Some(Action::Skipped)),
    )
}

fn done(report: AgentReport, needs_person: bool) -> Output {
    let (text, exit) = (agents::done(&report), Exit::of(has_failed(std::slice::from_ref(&report)), needs_person));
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
        let slug = |agent: &args::Agent| engine.agent(&agent.name, None).map(|named| named.record.slug);
        match &self.cli.command {
            Command::Install(arguments) => self.install(arguments),
            Command::Status { agents, exit_code } => self.status(agents, *exit_code),
            Command::Modules(agents) => self.status(agents, false),
            Command::Diff(arguments) => self.diff(arguments),
            Command::Upgrade(arguments) => self.upgrade(arguments),
            Command::Apply { .. } => {
                Ok(outcome(engine.apply(self.plan.as_ref().map_or(&[], |plan| &plan.steps)), false, false))
            }
            Command::Conflicts(agents) => {
                let reports = engine.conflicts(&self.agents(agents)?);
                let (text, exit) = (agents::conflicts(&reports), Exit::of(has_failed(&reports), false));
                Ok(Output::of_agents(reports, text, exit))
            }
            Command::Resolve(arguments) => self.resolve(arguments),
            Command::Rebase { agent, artifact, slug, .. } => {
                let report = engine.rebase(&engine.agent(&agent.name, slug.as_deref())?, artifact.as_deref());
                let (text, exit) = (
                    agents::previews(&report, artifact.is_some()),
                    Exit::of(report.error.is_some() || report.is_unchecked, false),
                );
                Ok(Output::of_agents(vec![report], text, exit))
            }
            Command::Get { agent, address } => {
                let value = engine.get(&engine.agent(&agent.name, None)?.record, &address.parse()?)?;
                let text = if let Data::String(text) = &value {
                    text.clone()
                } else {
                    serde_json::to_string_pretty(&value).unwrap_or_default()
                };
                let line = if text.ends_with('\n') { text } else { text + "\n" };
                Ok(Output { value: Some(value), raw: Some(content(line.into_bytes())), ..Output::new(String::new()) })
            }
            Command::Set { agent, address, value } => {
                Ok(done(engine.set(&slug(agent)?, &address.parse()?, &Data::from_argument(value))?, false))
            }
            Command::Reset { agent, address } => self.reset(&agent.name, address.as_deref()),
            Command::Adopt(arguments) => self.adopt(arguments),
            Command::History(agent) => {
                let history = engine.history(&engine.past_agent(&agent.name)?)?;
                let output = Output::new(listings::history(&history));
                Ok(Output { history: Some(history), ..output })
            }
            Command::Rollback(agent) => self.rollback(&agent.name),
            Command::Pin(agent) => Ok(done(engine.pin(&slug(agent)?, true)?, false)),
            Command::Unpin(agent) => Ok(done(engine.pin(&slug(agent)?, false)?, false)),
            Command::Uninstall { agent, purge, keep_files } => self.uninstall(&agent.name, *purge, *keep_files),
            Command::List => {
                let installed = engine.list()?;
                let output = Output::new(listings::installed(&installed));
                Ok(Output { agents: output::Agents::Listed(installed), ..output })
            }
            Command::Inspect { source } => {
                let bundle = engine.inspect(&engine.bundle(source)?)?;
                let output = Output::new(listings::inspection(&bundle));
                Ok(Output { bundle: Some(bundle), ..output })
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
                Ok(Output { validations: Some(validations), exit: Exit::of(has_errors, false), ..output })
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
        agents.name.as_ref().map_or_else(|| self.engine.all_agents(), |name| Ok(vec![self.engine.agent(name, None)?]))
    }

    fn requests(&self, name: &str) -> Vec<Candidate> {
        match self.engine.bundles(name) {
            Ok(requests) => requests.into_iter().map(|request| (request.name(), Ok(request))).collect(),
            Err(error) => vec![(mask_urls(name), Err(error))],
        }
    }

    fn install(&self, arguments: &args::Install) -> Result<Output> {
        let args::Install { sources, all, slug, into, dry_run } = arguments;
        let requests = if *all {
            self.engine.not_installed()?
        } else {
            sources.iter().flat_map(|source| self.requests(source)).collect()
        };
        if requests.len() > 1 && (slug.is_some() || into.is_some()) {
            return Err(Error::usage("--slug and --into are for one bundle at a time"));
        }
        // A group may share members with what is already installed.
        let if_absent = *all || requests.len() > sources.len();
        let reports = self.engine.install(
            &requests,
            Placement { slug: slug.as_deref(), into: into.as_deref(), is_dry: *dry_run, if_absent },
        );
        let advice = reports
            .is_empty()
            .then_some("every registered bundle is installed; `agent registry add DIR` registers more");
        Ok(outcome(reports, *dry_run, *all).advised(advice))
    }

    fn status(&self, agents: &Agents, exit_code: bool) -> Result<Output> {
        let is_all = agents.name.is_none();
        let mut unborn = self.engine.unborn()?;
        unborn.retain(|report| is_all || agents.name.as_ref() == Some(&report.slug));
        let mut reports =
            if is_all || unborn.is_empty() { self.engine.status(&self.agents(agents)?) } else { Vec::new() };
        reports.extend(unborn);
        let text = match (&self.cli.command, self.cli.format) {
            (_, Format::Json) => String::new(),
            (_, Format::Prometheus) => prometheus::status(&reports),
            (Command::Modules(_), _) => agents::modules(&reports),
            _ => agents::status(&reports, is_all),
        };
        let is_unknown = has_failed(&reports) || reports.iter().any(|report| report.is_in_doubt);
        let exit = Exit::of(is_unknown, exit_code && reports.iter().any(|report| report.drift.needs_attention()));
        let advice = reports.is_empty().then_some("install one: agent install PATH");
        Ok(Output::of_agents(reports, text, exit).advised(advice))
    }

    fn diff(&self, arguments: &args::Diff) -> Result<Output> {
        let Selection { name, all, slug, .. } = &arguments.selection;
        let agents = name
            .as_ref()
            .map_or_else(|| self.engine.all_agents(), |name| Ok(vec![self.engine.agent(name, slug.as_deref())?]))?;
        let mut reports = self.engine.diff(&agents, *all);
        let detail = Detail { full: arguments.full, explain: arguments.explain, plain: false };
        let text = match self.cli.format {
            Format::Json => String::new(),
            Format::Markdown => markdown::diff(&reports, detail),
            _ => agents::diff(&reports, detail),
        };
        arguments.out.as_ref().map(|path| self.engine.write_plans(path, &reports)).transpose()?;
        // With --exit-code, that an agent is missing is the answer that was asked for.
        for report in reports.iter_mut().filter(|report| arguments.exit_code && report.drift == Drift::Missing) {
            report.warnings.extend(report.error.take());
        }
        let exit = Exit::of(
            has_failed(&reports),
            arguments.exit_code && reports.iter().any(|report| report.drift.needs_attention()),
        );
        let advice = arguments
            .out
            .as_ref()
            .map(|path| format!("to carry it out: agent apply {}", shell_word(&path.to_string_lossy())));
        Ok(Output::of_agents(reports, text, exit).advised(advice))
    }

    fn upgrade(&self, arguments: &args::Upgrade) -> Result<Output> {
        let (engine, Selection { name, all, slug, .. }) = (self.engine, &arguments.selection);
        let (installed, new) = match name {
            None => (engine.all_agents()?, if arguments.install { engine.not_installed()? } else { Vec::new() }),
            Some(name) => engine.installed_and_new(name, slug.as_deref(), arguments.install)?,
        };
        let placement =
            Placement { slug: slug.as_deref(), into: arguments.into.as_deref(), is_dry: false, if_absent: true };
        let joined = |mut reports: Vec<AgentReport>, is_dry| {
            reports.extend(engine.install(&new, Placement { is_dry, ..placement }));
            reports
        };
        if !arguments.dry_run && !self.asks() {
            return Ok(outcome(joined(engine.upgrade(&installed, *all), false), false, *all));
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
        Ok(outcome(joined(engine.upgrade_as_shown(&installed, &planned, *all), false), false, *all))
    }

    fn resolve(&self, arguments: &args::Resolve) -> Result<Output> {
        let named = self.engine.agent(&arguments.agent.name, None)?;
        let (open, slug) = (self.engine.open(&named.record)?, named.record.slug.clone());
        let given: Vec<Address> = arguments.addresses.iter().map(|address| address.parse()).collect::<Result<_>>()?;
        let verdict = match &arguments.value {
            Some(value) => Some(Verdict::Value(Data::from_argument(value))),
            None => arguments
                .keep_local
                .then_some(Verdict::KeepLocal)
                .or(arguments.take_target.then_some(Verdict::TakeTarget)),
        };
        let is_walk = verdict.is_none() && !arguments.edit;
        if is_walk && !prompts::is_interactive() {
            return Err(Error::usage("there is no terminal to ask on")
                .with_hint(format!("`agent conflicts {slug}` gives the command that settles each")));
        }
        let unchanged = || {
            let report = self.engine.status(std::slice::from_ref(&named)).pop().unwrap_or_default();
            done(AgentReport { action: Some(Action::Unchanged), error: None, is_unchecked: false, ..report }, false)
        };
        if open.conflicts.is_empty() && (given.is_empty() || self.engine.has_just_resolved(&slug)) {
            return Ok(unchanged());
        }
        let chosen = if given.is_empty() { open.conflicts.iter().collect() } else { open.select(&given)? };
        let chosen: Vec<Address> = chosen.into_iter().map(|change| change.address.clone()).collect();
        if verdict.is_some() && given.is_empty() && !arguments.all {
            return Err(Error::usage("say which conflicts to settle")
                .with_hint(format!("add their addresses, or --all; `agent conflicts {slug}` lists them")));
        }
        if arguments.value.is_some() && chosen.len() > given.len().max(1) {
            return Err(Error::usage(format!("--value would go to {}", counted(chosen.len(), "conflict")))
                .with_hint("give the address of each that it is for"));
        }
        self.meter.pause();
        let report = match verdict {
            Some(verdict) => {
                let verdicts = chosen.into_iter().map(|address| (address, verdict.clone())).collect();
                Some(self.engine.resolve(&open, Resolution { verdicts, ..Resolution::default() })?)
            }
            None if is_walk => prompts::walk(self.engine, open, chosen)?,
            None => Some(editor::resolve(self.engine, &open, &chosen)?),
        };
        Ok(report.map_or_else(unchanged, |report| done(report, false)))
    }

    fn reset(&self, name: &str, address: Option<&str>) -> Result<Output> {
        let record = self.engine.agent(name, None)?.record;
        let (slug, address) = (&record.slug, address.map(str::parse::<Address>).transpose()?);
        let may_lose_edits = address.is_none() && !self.cli.yes && record.live(&self.engine.store.homes).is_dir();
        let files = if may_lose_edits { self.engine.reset_preview(&record)? } else { Vec::new() };
        if !files.is_empty() {
            let count = counted(files.len(), "file");
            if !self.asks() {
                return Err(Error::new(format!(
                    "resetting `{slug}` would undo your edits to {count}; nothing was changed"
                ))
                .with_hint(format!("add --yes to go ahead; `agent rollback {slug}` can undo it")));
            }
            self.meter.pause();
            prompts::show(&files.iter().take(20).map(|file| format!("  {}\n", safe(file))).collect::<String>());
            prompts::require_consent(&format!("Return {count} of `{slug}` to the bundle's version?"))?;
        }
        Ok(done(self.engine.reset(slug, address.as_ref())?, false))
    }

    fn adopt(&self, arguments: &args::Adopt) -> Result<Output> {
        let base = arguments.base.as_ref().map(|base| self.engine.bundle(base)).transpose()?;
        let placement =
            Placement { slug: arguments.slug.as_deref(), into: arguments.into.as_deref(), ..Placement::default() };
        let report =
            self.engine.adopt(&self.engine.bundle(&arguments.source)?, base.as_ref(), !arguments.no_base, placement)?;
        let needs_person = report.counts.conflict > 0;
        let advice = (needs_person && base.is_none() && report.base.is_none()).then(|| {
            format!("with no base, old values and your edits look alike. If you have the release that it was copied from:\nagent rollback {}, then adopt it again with --base RELEASE", report.slug)
        });
        Ok(done(report, needs_person).advised(advice))
    }

    fn rollback(&self, name: &str) -> Result<Output> {
        let report = self.engine.rollback(&self.engine.past_agent(name)?)?;
        let advice = match report.drift {
            _ if report.counts.conflict > 0 => {
                Some("each field in conflict was edited after that operation, and keeps your value".to_owned())
            }
            Drift::Behind if !report.pinned => {
                Some(format!("`agent pin {}` keeps the next `upgrade --all` from upgrading it again", report.slug))
            }
            _ => None,
        };
        let needs_person = report.counts.conflict > 0;
        Ok(done(report, needs_person).advised(advice))
    }

    fn uninstall(&self, name: &str, purges: bool, keeps_files: bool) -> Result<Output> {
        let slug = self.engine.past_agent(name)?;
        if purges && self.asks() {
            self.meter.pause();
            prompts::require_consent(&format!("Remove all files of `{slug}`, yours too, and its history, for good?"))?;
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

    fn registry(&self, command: &args::Registry) -> Result<Output> {
        let said = match command {
            args::Registry::Add { locations } => Some(("Registered", self.engine.register(locations)?)),
            args::Registry::Remove { location } => Some(("Removed", vec![self.engine.unregister(location)?])),
            args::Registry::List => None,
        };
        let report = if matches!(command, args::Registry::Remove { .. }) {
            Default::default()
        } else {
            self.engine.registry_report()?
        };
        let mut output = Output::new(String::new());
        for (verb, location) in
            said.iter().flat_map(|(verb, locations)| locations.iter().map(move |location| (verb, mask_urls(location))))
        {
            let below = |source: &String| {
                Path::new(source).starts_with(location.split(['*', '?', '[', '{']).next().unwrap_or_default())
            };
            let found = report.bundles.iter().filter(|bundle| bundle.source.as_ref().is_some_and(below)).count();
            let count = if matches!(command, args::Registry::Add { .. }) {
                format!(" ({})", counted(found, "bundle"))
            } else {
                String::new()
            };
            output.text += &format!("{verb} {}{count}\n", safe(&location));
        }
        match said {
            Some(_) => output.warnings.extend(report.bundles.iter().filter_map(|bundle| bundle.error.clone())),
            None => output.text = listings::registry(&report),
        }
        Ok(Output { registry: Some(report).filter(|_| !matches!(command, args::Registry::Remove { .. })), ..output })
    }

    fn cache(&self, command: &args::Cache) -> Result<Output> {
        let (entries, output) = match command {
            args::Cache::List => {
                let entries = self.engine.cache_entries(false)?;
                let text = format!("{}{}\n", listings::cache(&entries), listings::cache_total(&entries));
                (entries, Output::new(text))
            }
            args::Cache::Verify { repair } => {
                let entries = self.engine.cache_entries(true)?;
                let is_damaged = entries.iter().any(|entry| entry.damage.is_some());
                repair.then(|| self.engine.evict_damaged(&entries)).transpose()?;
                let advice = if *repair {
                    "they are removed; `agent upgrade --all` fetches them again"
                } else {
                    "agent cache verify --repair && agent upgrade --all"
                };
                let output = Output {
                    exit: Exit::of(is_damaged && !repair, false),
                    ..Output::new(listings::cache_damage(&entries))
                };
                (entries, output.advised(is_damaged.then_some(advice)))
            }
            args::Cache::Prune { older_than, dry_run } => {
                let entries = self.engine.prune(*older_than, *dry_run)?;
                let text = format!(
                    "{}{} {}.\n",
                    listings::cache(&entries),
                    if *dry_run { "Would remove" } else { "Removed" },
                    listings::cache_total(&entries)
                );
                (entries, Output::new(text))
            }
        };
        Ok(Output { cache: Some(entries), ..output })
    }
}

fn outcome(reports: Vec<AgentReport>, is_dry: bool, is_all: bool) -> Output {
    let (text, exit) = (agents::outcome(&reports, is_dry, is_all), exit_after(&reports));
    Output::of_agents(reports, text, exit)
}
