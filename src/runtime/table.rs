//! The runtimes: the built-in ones, and those that config.yaml adds.

use std::path::PathBuf;

use super::folder::{self, Folder};
use super::mirror::Connection;
use crate::error::{Error, Result, did_you_mean};
use crate::store::{Homes, Record, RuntimeConfig, RuntimeName, Store};

/// Where an agent runs.
pub struct Runtime<'a> {
    pub name: RuntimeName,
    pub reach: Reach<'a>,
}

/// How an agent gets to a runtime.
pub enum Reach<'a> {
    /// The runtime reads it from a folder.
    Folder(Folder),
    /// The runtime holds live, and our directory mirrors it.
    PullAndPush(Connection<'a>),
}

impl<'a> Runtime<'a> {
    /// The runtime of this name.
    pub fn named(store: &'a Store, name: &RuntimeName) -> Result<Runtime<'a>> {
        if let Some(error) = misfit_in_project(store, name) {
            return Err(error);
        }
        let settings = store.config.runtimes.get(name);
        let reach = reach(store, name, settings).map_err(|error| match settings {
            Some(_) => error.about(format!("config.yaml, runtimes.{name}")),
            None => error,
        })?;
        Ok(Runtime {
            name: name.clone(),
            reach,
        })
    }

    /// The runtimes that an agent is recorded for.
    pub fn all_of(store: &'a Store, record: &Record) -> Result<Vec<Runtime<'a>>> {
        record
            .runtimes
            .iter()
            .map(|name| Runtime::named(store, name))
            .collect()
    }
}

/// The connection to the runtime that holds an agent's live state, if one does.
pub fn connection_of<'a>(store: &'a Store, record: &Record) -> Result<Option<Connection<'a>>> {
    for runtime in Runtime::all_of(store, record)? {
        if let Reach::PullAndPush(connection) = runtime.reach {
            return Ok(Some(connection));
        }
    }
    Ok(None)
}

/// Why a runtime cannot serve the project that is being acted on, if it cannot.
///
/// A project's live files are its own, and a lock must not be able to choose a command to run.
pub(super) fn misfit_in_project(store: &Store, name: &RuntimeName) -> Option<Error> {
    let root = store.homes.project()?;
    let mut rows = folder::BUILT_IN.iter();
    if let Some(row) = rows.find(|row| row.name == name.as_str()) {
        return Folder::built_in(row, Some(root)).err();
    }
    let is_outside = match reach(store, name, store.config.runtimes.get(name)).ok()? {
        Reach::Folder(folder) => !Homes::resolved(&folder.path).starts_with(root),
        Reach::PullAndPush(_) => true,
    };
    if !is_outside {
        return None;
    }
    let error = Error::invalid(format!("{name} keeps its agents outside the project"));
    Some(error.with_hint(
        "add --global; the home can follow this project, with `agent registry add` and its URL",
    ))
}

fn reach<'a>(
    store: &'a Store,
    name: &RuntimeName,
    settings: Option<&'a RuntimeConfig>,
) -> Result<Reach<'a>> {
    let directory = settings.and_then(|settings| settings.directory.as_deref());
    let has_commands =
        settings.is_some_and(|settings| !settings.pull.is_empty() || !settings.push.is_empty());
    let built_in = folder::BUILT_IN
        .iter()
        .find(|row| row.name == name.as_str());
    // A built-in runtime's settings are about the user's folder, and a project has its own.
    if let (Some(row), Some(root)) = (built_in, store.homes.project()) {
        return Folder::built_in(row, Some(root)).map(Reach::Folder);
    }
    match (settings, built_in, directory) {
        (_, _, Some(_)) if has_commands => {
            Err(Error::invalid("it has both `directory` and commands")
                .with_hint("give `directory`, or else `pull` and `push`"))
        }
        (Some(settings), _, None) if has_commands => {
            Connection::of_commands(name, settings, &store.config.limits).map(Reach::PullAndPush)
        }
        (_, row, Some(directory)) => Ok(Reach::Folder(Folder::at(full_path(directory)?, row))),
        (_, Some(row), None) => Folder::built_in(row, None).map(Reach::Folder),
        (Some(_), None, None) => Err(Error::invalid("it does not say how to reach the runtime")
            .with_hint("give `directory`, or else `pull` and `push`")),
        (None, None, None) => Err(unknown(store, name)),
    }
}

/// A path from the settings, in which `~/` is the user's home directory.
pub(super) fn full_path(written: &str) -> Result<PathBuf> {
    let path = match written.strip_prefix("~/") {
        Some(rest) => folder::user_home()?.join(rest),
        None => PathBuf::from(written),
    };
    if path.is_relative() {
        return Err(Error::invalid(format!("`{written}` is a relative path"))
            .with_hint("write the path in full"));
    }
    Ok(path)
}

fn unknown(store: &Store, name: &RuntimeName) -> Error {
    let mut known: Vec<&str> = folder::BUILT_IN.iter().map(|row| row.name).collect();
    known.extend(store.config.runtimes.keys().map(RuntimeName::as_str));
    known.sort_unstable();
    known.dedup();
    let hint = did_you_mean(name.as_str(), known.iter().copied()).unwrap_or_else(|| {
        format!(
            "use one of {}, or describe it under `runtimes:` in config.yaml",
            known.join(", ")
        )
    });
    Error::not_found(format!("no runtime is called `{name}`")).with_hint(hint)
}
