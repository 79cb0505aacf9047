//! Opens the home if a command needs one, and calls the command.

use std::path::Path;

use super::run::{CommandRun, done, for_each_name};
use super::settings::settings;
use super::{
    adopt, cache, diff, edit, home, install, man, merge, notice, project, registry, resolve,
    review, schema, setup, undo, upgrade,
};
use crate::agent::recover_all;
use crate::catalog::{RunSettings, Session};
use crate::cli::args::{CliArgs, CliCommand, OutputFormat, RegistryCommand, completion};
use crate::cli::terminal::progress::{self, TerminalProgress};
use crate::cli::view::{CommandOutput, PlanFile};
use crate::error::Result;
use crate::operations::doctor::RepairMode;
use crate::operations::placement::set_pinned;
use crate::operations::rollback::RollbackScope;
use crate::operations::setup::BuiltInFiles;
use crate::operations::uninstall::UninstallScope;
use crate::store::{OpenMode, Store};

/// Runs the command.
pub fn run(cli: &CliArgs) -> anyhow::Result<CommandOutput> {
    if let (OutputFormat::Notice, CliCommand::Status { tool, .. }) = (cli.format, &cli.command) {
        return Ok(notice::notice(cli, tool.as_ref()));
    }
    let settings = settings(cli)?;
    let in_home = |command: &dyn Fn(&CommandRun<'_>) -> Result<CommandOutput>| {
        run_in_home(cli, settings.clone(), command)
    };
    let for_each =
        |names: &[String], command: &dyn Fn(&CommandRun<'_>, &str) -> Result<CommandOutput>| {
            in_home(&|run| for_each_name(&run.each_agent_named(names), |name| command(run, name)))
        };
    let output = match &cli.command {
        CliCommand::Setup { undo } => in_home(&|run| setup::setup(run, *undo)),
        CliCommand::Install(arguments) => in_home(&|run| install::install(run, arguments)),
        CliCommand::Adopt(arguments) => in_home(&|run| adopt::adopt(run, arguments)),
        CliCommand::Upgrade(arguments) => in_home(&|run| upgrade::upgrade(run, arguments)),
        CliCommand::Apply { plan } => {
            let file = PlanFile::read(plan)?;
            let apply = |run: &CommandRun<'_>| Ok(upgrade::apply(run, &file));
            run_in_home(cli, file.settings(settings), &apply)
        }

        CliCommand::Status {
            agents, exit_code, ..
        } => in_home(&|run| review::status(run, agents, *exit_code)),
        CliCommand::Modules(agents) => in_home(&|run| review::status(run, agents, false)),
        CliCommand::Diff(arguments) => in_home(&|run| diff::diff(run, arguments)),
        CliCommand::Log(agents) => in_home(&|run| review::log(run, agents)),
        CliCommand::Conflicts { agents, full } => {
            in_home(&|run| review::conflicts(run, agents, *full))
        }
        CliCommand::Rebase {
            agent,
            artifact,
            slug,
            ..
        } => in_home(&|run| review::rebase(run, &agent.name, slug.as_deref(), artifact.as_deref())),

        CliCommand::Resolve(arguments) => in_home(&|run| resolve::resolve(run, arguments)),
        CliCommand::Get { agent, address } => in_home(&|run| edit::get(run, &agent.name, address)),
        CliCommand::Set {
            agent,
            address,
            value,
        } => in_home(&|run| edit::set(run, &agent.name, address, value)),
        CliCommand::Reset { agent, address } => {
            in_home(&|run| edit::reset(run, &agent.name, address.as_deref()))
        }
        CliCommand::Pin(agents) => for_each(&agents.names, &|run, name| set_pin(run, name, true)),
        CliCommand::Unpin(agents) => {
            for_each(&agents.names, &|run, name| set_pin(run, name, false))
        }

        CliCommand::History(agents) => {
            in_home(&|run| undo::history(run, &run.each_agent_named(&agents.names)))
        }
        CliCommand::Restore {
            agents,
            forget: true,
        } => for_each(&agents.names, &undo::forget),
        CliCommand::Restore { agents, .. } => for_each(&agents.names, &undo::restore),
        CliCommand::Rollback { agents, reject } => {
            let undo = if *reject {
                RollbackScope::AndReject
            } else {
                RollbackScope::LastOperation
            };
            for_each(&agents.names, &|run, name| undo::rollback(run, name, undo))
        }
        CliCommand::Uninstall {
            names, runtimes, ..
        } if !runtimes.is_empty() => {
            for_each(names, &|run, name| undo::detach(run, name, runtimes))
        }
        CliCommand::Uninstall {
            names,
            retired,
            purge,
            keep_files,
            ..
        } => {
            let scope = match (purge, keep_files) {
                (true, _) => UninstallScope::Everything,
                (_, true) => UninstallScope::NoFiles,
                _ => UninstallScope::UneditedFiles,
            };
            match retired {
                true => in_home(&|run| undo::uninstall_retired(run, names, scope)),
                false => for_each(names, &|run, name| undo::uninstall(run, name, scope)),
            }
        }

        CliCommand::Init => project::init(cli),
        CliCommand::Sync { check: true, .. } => match project::check_lock_itself(cli)? {
            Some(disagreement) => Ok(disagreement),
            None => in_home(&project::check),
        },
        CliCommand::Sync { keep, .. } => {
            let settled = project::settle_markers(cli, &settings, *keep)?;
            Ok(in_home(&project::sync)?.advised(settled))
        }

        CliCommand::List => in_home(&home::list),
        CliCommand::Inspect { sources } => in_home(&|run| home::inspect(run, sources)),
        CliCommand::Validate { sources } => in_home(&|run| home::validate(run, sources)),
        CliCommand::Registry(command) => in_home(&|run| registry::registry(run, command)),
        CliCommand::Cache(command) => in_home(&|run| cache::cache(run, command)),

        // These work with no home, or with one that does not open.
        CliCommand::Doctor { repair: true } => home::doctor(cli, settings, RepairMode::Repair),
        CliCommand::Doctor { repair: false } => home::doctor(cli, settings, RepairMode::Report),
        CliCommand::Paths => home::paths(cli),
        CliCommand::Merge(arguments) => merge::merge(arguments, cli.format, &settings),
        CliCommand::Completions { shell } => Ok(generated(completion::script(*shell)?)),
        CliCommand::Man { folder } => Ok(generated(man::man(folder)?)),
        CliCommand::Schema { of } => Ok(generated(schema::schema(*of))),
    };
    Ok(output?)
}

/// Opens the home or project, recovers interrupted runs if the command writes, and runs it.
fn run_in_home(
    cli: &CliArgs,
    settings: RunSettings,
    command: &dyn Fn(&CommandRun<'_>) -> Result<CommandOutput>,
) -> Result<CommandOutput> {
    let changes_agents = cli.command.changes_agents();
    let registers = matches!(
        cli.command,
        CliCommand::Registry(RegistryCommand::Add { .. })
    );
    let mode = if changes_agents || registers {
        OpenMode::Write
    } else {
        OpenMode::Read
    };
    progress::start();
    let store = Store::open(project::homes(cli)?, mode)?;
    let session = &Session::new(&store, settings, &TerminalProgress)?;
    if changes_agents {
        recover_all(session)?;
    }
    let mut output = command(&CommandRun { cli, session }).unwrap_or_else(CommandOutput::failure);
    if let Err(error) = BuiltInFiles(&store.homes).keep_current() {
        session.warn(format!(
            "your tools' hooks still run an older version: {error}"
        ));
    }
    output.project = store.homes.project().map(Path::to_owned);
    output.warnings.extend(session.warnings());
    for fault in session.registry_faults() {
        output.fail(fault.clone());
    }
    Ok(output)
}

fn set_pin(run: &CommandRun<'_>, name: &str, pinned: bool) -> Result<CommandOutput> {
    Ok(done(set_pinned(
        run.session,
        &run.record(name)?.slug,
        pinned,
    )?))
}

fn generated(text: String) -> CommandOutput {
    CommandOutput {
        generated: Some(text.clone()),
        ..CommandOutput::new(text)
    }
}
