//! Opens the home if a command needs one, and calls the command.

use std::path::Path;

use super::run::{Run, done, for_each_name};
use super::settings::settings;
use super::{
    adopt, cache, diff, edit, home, install, merge, project, registry, resolve, review, undo,
    upgrade,
};
use crate::cli::args::{self, Cli, Command};
use crate::cli::generate;
use crate::cli::output::Output;
use crate::cli::progress::Meter;
use crate::cli::report::PlanFile;
use crate::error::Result;
use crate::operations::doctor::Treatment;
use crate::operations::pin::{Pin, pin};
use crate::operations::recover_all;
use crate::operations::rollback::Undo;
use crate::operations::uninstall::Removal;
use crate::plan::{Context, Settings};
use crate::store::{Intent, Store};

/// Runs the command.
pub fn run(cli: &Cli) -> anyhow::Result<Output> {
    let settings = settings(cli)?;
    let in_home =
        |command: &dyn Fn(&Run<'_>) -> Result<Output>| in_home(cli, settings.clone(), command);
    let for_each = |names: &[String], command: &dyn Fn(&Run<'_>, &str) -> Result<Output>| {
        in_home(&|run| for_each_name(names, |name| command(run, name)))
    };
    let output = match &cli.command {
        Command::Install(arguments) => in_home(&|run| install::install(run, arguments)),
        Command::Adopt(arguments) => in_home(&|run| adopt::adopt(run, arguments)),
        Command::Upgrade(arguments) => in_home(&|run| upgrade::upgrade(run, arguments)),
        Command::Apply { plan } => apply(cli, settings, &PlanFile::read(plan)?),

        Command::Status { agents, .. } | Command::Modules(agents) => {
            in_home(&|run| review::status(run, agents))
        }
        Command::Diff(arguments) => in_home(&|run| diff::diff(run, arguments)),
        Command::Conflicts(agents) => in_home(&|run| review::conflicts(run, agents)),
        Command::Rebase {
            agent,
            artifact,
            slug,
            ..
        } => in_home(&|run| review::rebase(run, &agent.name, slug.as_deref(), artifact.as_deref())),

        Command::Resolve(arguments) => in_home(&|run| resolve::resolve(run, arguments)),
        Command::Get { agent, address } => in_home(&|run| edit::get(run, &agent.name, address)),
        Command::Set {
            agent,
            address,
            value,
        } => in_home(&|run| edit::set(run, &agent.name, address, value)),
        Command::Reset { agent, address } => {
            in_home(&|run| edit::reset(run, &agent.name, address.as_deref()))
        }
        Command::Pin(agents) => {
            for_each(&agents.names, &|run, name| set_pin(run, name, Pin::Pinned))
        }
        Command::Unpin(agents) => {
            for_each(&agents.names, &|run, name| set_pin(run, name, Pin::Free))
        }

        Command::History(agents) => in_home(&|run| undo::history(run, &agents.names)),
        Command::Restore(agents) => for_each(&agents.names, &undo::restore),
        Command::Rollback { agents, reject } => {
            let undo = if *reject {
                Undo::AndReject
            } else {
                Undo::LastOperation
            };
            for_each(&agents.names, &|run, name| undo::rollback(run, name, undo))
        }
        Command::Uninstall {
            agents, runtimes, ..
        } if !runtimes.is_empty() => for_each(&agents.names, &|run, name| {
            undo::detach(run, name, runtimes)
        }),
        Command::Uninstall {
            agents,
            purge,
            keep_files,
            ..
        } => {
            let removal = match (purge, keep_files) {
                (true, _) => Removal::Everything,
                (_, true) => Removal::NoFiles,
                _ => Removal::UneditedFiles,
            };
            for_each(&agents.names, &|run, name| {
                undo::uninstall(run, name, removal)
            })
        }

        Command::Init => project::init(cli),
        Command::Sync { keep } => {
            let settled = project::settle_markers(cli, *keep)?;
            Ok(in_home(&project::sync)?.advised(settled))
        }

        Command::List => in_home(&home::list),
        Command::Inspect { sources } => in_home(&|run| home::inspect(run, sources)),
        Command::Validate { sources } => in_home(&|run| home::validate(run, sources)),
        Command::Registry(command) => in_home(&|run| registry::registry(run, command)),
        Command::Cache(command) => in_home(&|run| cache::cache(run, command)),

        // These work with no home, or with one that does not open.
        Command::Doctor { repair: true } => home::doctor(cli, settings, Treatment::Repair),
        Command::Doctor { repair: false } => home::doctor(cli, settings, Treatment::Report),
        Command::Paths => home::paths(cli),
        Command::Merge(arguments) => merge::merge(arguments, cli.format, &settings),
        Command::Completions { shell } => Ok(generated(generate::completions(*shell)?)),
        Command::Man { folder } => Ok(generated(generate::man(folder)?)),
        Command::Schema { of } => Ok(generated(generate::schema(*of))),
    };
    Ok(output?)
}

fn in_home(
    cli: &Cli,
    settings: Settings,
    command: &dyn Fn(&Run<'_>) -> Result<Output>,
) -> Result<Output> {
    let changes_agents = cli.command.changes_agents();
    let registers = matches!(cli.command, Command::Registry(args::Registry::Add { .. }));
    let intent = if changes_agents || registers {
        Intent::Write
    } else {
        Intent::Read
    };
    let meter = &Meter::start();
    let store = Store::open(project::homes(cli)?, intent)?;
    let context = &Context::new(&store, settings, meter)?;
    if changes_agents {
        recover_all(context)?;
    }
    let mut output = command(&Run {
        cli,
        context,
        meter,
    })
    .unwrap_or_else(Output::failure);
    output.project = store.homes.project().map(Path::to_owned);
    output.warnings.extend(context.warnings());
    for fault in context.registry_faults() {
        output.fail(fault.clone());
    }
    Ok(output)
}

fn apply(cli: &Cli, settings: Settings, file: &PlanFile) -> Result<Output> {
    in_home(cli, file.settings(settings), &|run| {
        Ok(upgrade::apply(run, file))
    })
}

fn set_pin(run: &Run<'_>, name: &str, state: Pin) -> Result<Output> {
    Ok(done(pin(run.context, &run.record(name)?.slug, state)?))
}

fn generated(text: String) -> Output {
    Output {
        generated: Some(text.clone()),
        ..Output::new(text)
    }
}
