//! The choice between a project and the home, and the commands that are about projects.

use std::path::Path;

use super::run::{CommandRun, done, needs_person};
use crate::catalog::{RunSettings, Session, lookup};
use crate::cli::args::{CliArgs, CliCommand, GitSide};
use crate::cli::escape::safe;
use crate::cli::exit::CommandExit;
use crate::cli::terminal::progress::TerminalProgress;
use crate::cli::text::agents;
use crate::cli::view::{CommandOutput, views};
use crate::error::{Error, IoContext, Result};
use crate::operations::query::lock_check;
use crate::operations::{PlacementRequest, adopt, lock_merge, sync};
use crate::store::project::{LOCK_FILE, LockFile, MergeSide, find_root};
use crate::store::{Homes, OpenMode, Store};
use crate::wording::PROGRAM;

/// The folders that a command acts on: a project's, if it is run in one.
pub(super) fn homes(cli: &CliArgs) -> Result<Homes> {
    let mut homes = Homes::from_environment()?;
    // Registrations and tools belong to the machine, not to a project.
    if !cli.global
        && !matches!(
            cli.command,
            CliCommand::Registry(_) | CliCommand::Setup { .. }
        )
    {
        homes = homes.in_current_project()?;
    }
    let (data, config, cache) = (&homes.data, &homes.config, &homes.cache);
    tracing::debug!(?data, ?config, ?cache, "using the home");
    if let Some(root) = homes.project() {
        tracing::debug!(?root, "using the project");
    }
    Ok(homes)
}

pub(super) fn init(cli: &CliArgs) -> Result<CommandOutput> {
    if cli.global {
        let error = Error::usage(format!(
            "`{PROGRAM} init` makes a project, so it has no --global"
        ));
        return Err(error.with_hint("a home is made by the first install"));
    }
    let here = std::env::current_dir().at("open", Path::new("."))?;
    let root = Homes::absolute(&here)?;
    let nearest = find_root(&root)?;
    let homes = Homes::from_environment()?.in_project(&root);
    LockFile::new(&root, &homes).create()?;

    let shown = safe(root.display());
    if nearest == Some(&root) {
        return Ok(CommandOutput::new(format!(
            "{shown} is a project already.\n"
        )));
    }
    let mut output = CommandOutput::new(format!(
        "Wrote {LOCK_FILE}. In {shown} and below, commands now act on this project's agents.\n"
    ));
    if let Some(outer) = nearest {
        let outer = outer.display();
        let warning = format!("it is inside the project {outer}, whose agents it does not see");
        output.warnings.push(warning);
    }
    if std::env::home_dir().is_some_and(|home| Homes::resolved(&home) == Homes::resolved(&root)) {
        output.warnings.push(format!(
            "this is your home directory, so everywhere below it your other agents now need --global; delete {LOCK_FILE} to undo this"
        ));
    }
    let advice = format!(
        "add agents with `{PROGRAM} install`, or `{PROGRAM} adopt` for copies that are here already; then commit"
    );
    Ok(output.advised(Some(advice)))
}

/// Settles git's conflict markers in the lock, before `sync` opens it. Returns the advice to show.
pub(super) fn settle_markers(
    cli: &CliArgs,
    settings: &RunSettings,
    keep: Option<GitSide>,
) -> Result<Option<String>> {
    let homes = homes(cli)?;
    let Some(root) = homes.project() else {
        let error = Error::usage("--keep is for a project's lock, and this is no project");
        return keep.map_or(Ok(None), |_| Err(error));
    };
    if !matches!(LockFile::new(root, &homes).sides(), Ok(Some(_))) {
        return Ok(None);
    }
    let keep = keep.map(|side| match side {
        GitSide::Ours => MergeSide::Ours,
        GitSide::Theirs => MergeSide::Theirs,
    });
    let store = Store::open(homes, OpenMode::SettleLock)?;
    let session = Session::new(&store, settings.clone(), &TerminalProgress)?;
    let Some(choices) = lock_merge::settle(&session, keep)? else {
        return Ok(None);
    };
    let mut told = String::new();
    for (slug, choice) in choices {
        let side = match choice.side {
            MergeSide::Ours => "our",
            MergeSide::Theirs => "their",
        };
        told += &match choice.is_by_files {
            true => format!("`{slug}` has {side} release, as its files do\n"),
            false => format!(
                "`{slug}` has {side} release; `{PROGRAM} diff {slug}` shows what differs from it\n"
            ),
        };
    }
    Ok(Some(format!(
        "{told}the lock has no markers now: git add {LOCK_FILE}"
    )))
}

pub(super) fn sync(run: &CommandRun<'_>) -> Result<CommandOutput> {
    let session = run.session;
    sync::clear_departed(session)?;
    let views = views(sync::sync(session, &lookup::all_agents(session)?));
    let mut output = CommandOutput::of_agents(agents::synced(&views), views);
    if session.store.homes.project().is_none() && !run.cli.global {
        let warning =
            format!("there is no {LOCK_FILE} here or above, so these are the home's agents");
        output.warnings.push(warning);
    }
    Ok(output)
}

/// Fails if there is no lock for `sync --check`, and gives its answer if git has left conflict markers there.
pub(super) fn check_lock_itself(cli: &CliArgs) -> Result<Option<CommandOutput>> {
    let homes = homes(cli)?;
    let Some(root) = homes.project() else {
        let error = Error::not_found(format!("there is no {LOCK_FILE} here or above to check"));
        return Err(error.with_hint("run it in a project, or name one with -C DIR"));
    };
    if !matches!(LockFile::new(root, &homes).sides(), Ok(Some(_))) {
        return Ok(None);
    }
    let mut output = CommandOutput::new(String::new());
    let warning = format!("{LOCK_FILE} has git's conflict markers; `{PROGRAM} sync` settles them");
    output.warnings.push(warning);
    Ok(Some(output.or_exit(CommandExit::NeedsPerson)))
}

/// `sync --check`.
pub(super) fn check(run: &CommandRun<'_>) -> Result<CommandOutput> {
    let views = views(lock_check::check(
        run.session,
        &lookup::all_agents(run.session)?,
    ));
    let exit = needs_person(&views, |view| !view.disagreements.is_empty());
    let advice = (exit == CommandExit::NeedsPerson).then_some(
        format!("`{PROGRAM} sync` restores what is missing; `{PROGRAM} status` gives the step for anything else"),
    );
    let output = CommandOutput::of_agents(agents::checked(&views), views);
    Ok(output.or_exit(exit).advised(advice))
}

/// `adopt --from-home`.
pub(super) fn move_in(
    run: &CommandRun<'_>,
    name: &str,
    placement: PlacementRequest<'_>,
) -> Result<CommandOutput> {
    let project = run.session;
    let homes = &project.store.homes;
    if homes.project().is_none() {
        let error = Error::usage("--from-home moves an agent into a project, and this is none");
        return Err(error.with_hint(format!("`{PROGRAM} init` makes one")));
    }
    let store = Store::open(homes.outside_project(), OpenMode::Write)?;
    let home = Session::new(&store, project.settings.clone(), &TerminalProgress)?;
    let slug = lookup::agent(&home, name, None)?.record.slug;
    let mut output = done(adopt::move_in(&home, project, &slug, placement)?);
    output.warnings.extend(home.warnings());
    Ok(output)
}
