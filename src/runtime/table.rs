//! The runtimes: the built-in ones, and those that config.yaml adds.

use std::path::PathBuf;
use std::sync::LazyLock;

use super::amplifier::{self, HandOff};
use super::data_machine;
use super::folder::{self, Folder};
use super::mirror::Connection;
use crate::error::{Error, Result, did_you_mean};
use crate::store::config::FullPath;
use crate::store::{Homes, Record, RuntimeConfig, RuntimeName, Store};

const GIVE_ONE_WAY: &str = "give one of `directory`, `pull` with `push`, `wp` and `settings`";

/// Where an agent runs.
pub struct Runtime<'a> {
    pub name: RuntimeName,
    pub reach: Reach<'a>,
}

/// How an agent gets to a runtime.
pub enum Reach<'a> {
    /// The runtime reads it from a folder.
    Folder(Folder),
    /// The runtime reads it where it is, and is told where its modules are.
    HandOff(HandOff<'a>),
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
        Reach::HandOff(hand_off) => !Homes::resolved(&hand_off.path).starts_with(root),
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

/// The runtimes that are told where an agent's modules are. One that cannot be named is reported with its status.
pub fn hand_offs_of<'a>(store: &'a Store, record: &Record) -> Vec<HandOff<'a>> {
    let mut hand_offs = Vec::new();
    for name in &record.runtimes {
        if let Ok(Reach::HandOff(hand_off)) =
            Runtime::named(store, name).map(|runtime| runtime.reach)
        {
            hand_offs.push(hand_off);
        }
    }
    hand_offs
}

/// The way that a runtime's settings name, else the way of the built-in runtime of that name.
fn reach<'a>(
    store: &'a Store,
    name: &RuntimeName,
    configured: Option<&'a RuntimeConfig>,
) -> Result<Reach<'a>> {
    static NO_SETTINGS: LazyLock<RuntimeConfig> = LazyLock::new(RuntimeConfig::default);
    let settings = configured.unwrap_or(&NO_SETTINGS);
    let limits = &store.config.limits;
    let row = folder::BUILT_IN
        .iter()
        .find(|row| row.name == name.as_str());
    // A built-in runtime's settings are about the user's folder, and a project has its own.
    if let Some(root) = store.homes.project() {
        if let Some(row) = row {
            return Folder::built_in(row, Some(root)).map(Reach::Folder);
        }
        if name.as_str() == amplifier::NAME {
            let path = root.join(amplifier::PROJECT_SETTINGS);
            return Ok(Reach::HandOff(HandOff::new(store, name, path)));
        }
    }
    let ways = ways_in(settings);
    if let [one, other, ..] = ways[..] {
        return Err(
            Error::invalid(format!("it has both {one} and {other}")).with_hint(GIVE_ONE_WAY)
        );
    }
    if let Some(directory) = &settings.directory {
        return Ok(Reach::Folder(Folder::at(full_path(directory)?, row)));
    }
    if has_commands(settings) {
        return Connection::of_commands(name, settings, limits).map(Reach::PullAndPush);
    }
    if let Some(path) = &settings.settings {
        return Ok(Reach::HandOff(HandOff::new(store, name, full_path(path)?)));
    }
    if !settings.wp.is_empty() || name.as_str() == data_machine::NAME {
        return Connection::of_data_machine(name, settings, limits).map(Reach::PullAndPush);
    }
    if name.as_str() == amplifier::NAME {
        let path = folder::user_home()?.join(amplifier::USER_SETTINGS);
        return Ok(Reach::HandOff(HandOff::new(store, name, path)));
    }
    match (row, configured) {
        (Some(row), _) => Folder::built_in(row, None).map(Reach::Folder),
        (None, Some(_)) => {
            Err(Error::invalid("it does not say how to reach the runtime").with_hint(GIVE_ONE_WAY))
        }
        (None, None) => Err(unknown(store, name)),
    }
}

fn has_commands(settings: &RuntimeConfig) -> bool {
    !settings.pull.is_empty() || !settings.push.is_empty()
}

/// The ways to reach a runtime that its settings name.
fn ways_in(settings: &RuntimeConfig) -> Vec<&'static str> {
    let ways = [
        ("`directory`", settings.directory.is_some()),
        ("commands", has_commands(settings)),
        ("`wp`", !settings.wp.is_empty()),
        ("`settings`", settings.settings.is_some()),
    ];
    let named = ways.into_iter().filter(|(_, is_named)| *is_named);
    named.map(|(way, _)| way).collect()
}

fn full_path(written: &str) -> Result<PathBuf> {
    let path = FullPath::try_from(PathBuf::from(written)).map_err(Error::invalid)?;
    Ok(path.0)
}

fn unknown(store: &Store, name: &RuntimeName) -> Error {
    let mut known: Vec<&str> = folder::BUILT_IN.iter().map(|row| row.name).collect();
    known.extend([amplifier::NAME, data_machine::NAME]);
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
