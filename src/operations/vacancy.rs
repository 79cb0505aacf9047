//! Refuses an install, or the return of an uninstalled agent, that would overwrite a copy.

use std::path::Path;

use super::new_agent::NewAgent;
use crate::bundle::BundleKind;
use crate::catalog::Session;
use crate::error::{Error, Result};
use crate::runtime::Runtimes;
use crate::runtime::mirror::PullResult;
use crate::store::Record;
use crate::tree::is_junk_name;
use crate::wording::{PROGRAM, shell_word};

/// Fails if the agent's runtime or its place on disk already has something.
pub(super) fn check(session: &Session<'_>, agent: &NewAgent) -> Result<()> {
    check_not_in_runtime(session, agent)?;
    check_not_on_disk(session, agent)
}

/// A push would overwrite an agent of that name, and every edit in it.
fn check_not_in_runtime(session: &Session<'_>, agent: &NewAgent) -> Result<()> {
    let record = &agent.record;
    let runtimes = Runtimes::of(session.store, &record.placement);
    let Some(connection) = runtimes.holder()? else {
        return Ok(());
    };
    let pull = PullResult::run(connection, &record.slug, &session.runner);
    let pull = pull.map_err(|error| error.leaving("nothing was installed"))?;
    if pull.is_empty() {
        return Ok(());
    }
    let (name, slug) = (&connection.name, &record.slug);
    if pull.notes.is_off {
        let message = format!("{name} has kept the uninstalled `{slug}`; nothing was changed");
        return Err(Error::new(message).with_hint(format!(
            "`{} --for {name}{}` switches it on again; `{PROGRAM} uninstall {slug} --purge` deletes it",
            adopt_command(agent),
            slug_flag(record)
        )));
    }
    let error = Error::new(format!(
        "{name} already has an agent `{}`; nothing was changed",
        record.slug
    ));
    Err(error.with_hint(format!(
        "to track that one: {} --for {name}{}",
        adopt_command(agent),
        slug_flag(record)
    )))
}

/// Fails if a runtime from which an agent was removed has another of that name by now.
pub(super) fn check_not_made_anew(session: &Session<'_>, removed: &Record) -> Result<()> {
    let runtimes = Runtimes::of(session.store, &removed.placement);
    let Some(connection) = runtimes.holder()?.filter(|_| removed.local.sync.is_none()) else {
        return Ok(());
    };
    let (name, slug) = (&connection.name, &removed.slug);
    let pull = PullResult::run(connection, slug, &session.runner);
    if pull
        .map_err(|it| it.leaving("nothing was changed"))?
        .is_empty()
    {
        return Ok(());
    }
    let message = format!("{name} has another agent `{slug}` by now; nothing was changed");
    Err(Error::new(message).with_hint(format!("remove or rename that one in {name} first")))
}

/// The start of the command that would adopt a copy of this agent.
fn adopt_command(agent: &NewAgent) -> String {
    format!(
        "{PROGRAM} adopt {}",
        shell_word(&agent.target.provenance.source.to_string())
    )
}

/// The flag that gives an agent its slug, if its bundle does not.
fn slug_flag(record: &Record) -> String {
    if record.slug == record.identity().agent_slug && record.identity().kind != BundleKind::Plain {
        return String::new();
    }
    format!(" --slug {}", record.slug)
}

/// Whether a folder holds only what an uninstall leaves behind: junk such as `__pycache__`, and npm packages.
fn holds_only_junk(folder: &Path) -> bool {
    let entries = walkdir::WalkDir::new(folder).min_depth(1).into_iter();
    let is_left = |name: &str| is_junk_name(name) || name == "node_modules";
    let mut others = entries.filter_entry(|it| !it.file_name().to_str().is_some_and(is_left));
    folder.is_dir() && others.all(|it| it.is_ok_and(|it| it.file_type().is_dir()))
}

fn check_not_on_disk(session: &Session<'_>, agent: &NewAgent) -> Result<()> {
    let root = &agent.record.live(&session.store.homes);
    let is_file = agent.record.identity().file.is_some();
    if root.symlink_metadata().is_err() || (!is_file && holds_only_junk(root)) {
        return Ok(());
    }
    let into = shell_word(&root.to_string_lossy());
    let adopt = format!(
        "{} --into {into}{}",
        adopt_command(agent),
        slug_flag(&agent.record)
    );
    let fault = if is_file {
        ""
    } else {
        " and is not an empty directory"
    };
    let message = format!(
        "{} is already there{fault}; nothing was changed",
        root.display()
    );
    let hint = match Runtimes::of(session.store, &agent.record.placement).holder()? {
        Some(_) => format!(
            "move it away; or if an uninstall left your edits there, `{PROGRAM} rollback {}` brings the agent back",
            agent.record.slug
        ),
        None => format!("to track that copy: {adopt}"),
    };
    Err(Error::new(message).with_hint(hint))
}
