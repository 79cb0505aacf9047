//! The runtimes: the built-in ones, and those that config.yaml adds.

use std::path::PathBuf;
use std::sync::LazyLock;

use super::amplifier::{self, HandOff};
use super::folder::{self, BuiltInRuntime, RuntimeFolder};
use super::mirror::Connection;
use super::{Runtime, data_machine};
use crate::config::{FullPath, RuntimeConfig, RuntimeName};
use crate::error::{Error, Result, did_you_mean};
use crate::store::{Homes, Store};

const GIVE_ONE_WAY: &str = "give one of `directory`, `pull` with `push`, `wp` and `settings`";

/// The runtime of this name.
pub fn named<'a>(store: &'a Store, name: &RuntimeName) -> Result<Box<dyn Runtime + 'a>> {
    check_fits_project(store, name)?;
    let settings = store.config.runtimes.get(name);
    configured(store, name, settings).map_err(|error| match settings {
        Some(_) => error.about(format!("config.yaml, runtimes.{name}")),
        None => error,
    })
}

/// Refuses a runtime that cannot serve the project that is being acted on.
///
/// A project's live files are its own, and a lock must not be able to choose a command to run.
pub(super) fn check_fits_project(store: &Store, name: &RuntimeName) -> Result<()> {
    let Some(root) = store.homes.project() else {
        return Ok(());
    };
    if let Some(row) = BuiltInRuntime::named(name) {
        return RuntimeFolder::built_in(row, Some(root)).map(drop);
    }
    let is_inside = |path| Homes::resolved(path).starts_with(root);
    let runtime = configured(store, name, store.config.runtimes.get(name));
    if runtime
        .as_ref()
        .map_or(true, |it| it.path().is_some_and(is_inside))
    {
        return Ok(());
    }
    let error = Error::invalid(format!("{name} keeps its agents outside the project"));
    Err(error.with_hint(
        "add --global; the home can follow this project, with `agent registry add` and its URL",
    ))
}

/// Builds a runtime from its settings, falling back on the built-in runtime of that name.
fn configured<'a>(
    store: &'a Store,
    name: &RuntimeName,
    configured: Option<&'a RuntimeConfig>,
) -> Result<Box<dyn Runtime + 'a>> {
    static NO_SETTINGS: LazyLock<RuntimeConfig> = LazyLock::new(RuntimeConfig::default);
    let settings = configured.unwrap_or(&NO_SETTINGS);
    let row = BuiltInRuntime::named(name);
    // A built-in runtime's settings are about the user's folder, and a project has its own.
    if let Some(root) = store.homes.project() {
        if let Some(row) = row {
            return Ok(Box::new(RuntimeFolder::built_in(row, Some(root))?));
        }
        if name.as_str() == amplifier::NAME {
            let path = root.join(amplifier::PROJECT_SETTINGS);
            return Ok(Box::new(HandOff::new(store, name, path)));
        }
    }
    let ways = ways_in(settings);
    if let [one, other, ..] = ways[..] {
        return Err(
            Error::invalid(format!("it has both {one} and {other}")).with_hint(GIVE_ONE_WAY)
        );
    }
    if let Some(directory) = &settings.directory {
        return Ok(Box::new(RuntimeFolder::at(full_path(directory)?, row)));
    }
    if let Some(path) = &settings.settings {
        return Ok(Box::new(HandOff::new(store, name, full_path(path)?)));
    }
    if has_commands(settings) || !settings.wp.is_empty() || name.as_str() == data_machine::NAME {
        return Ok(Box::new(Connection::new(name, settings, store)?));
    }
    if name.as_str() == amplifier::NAME {
        let path = folder::user_home()?.join(amplifier::USER_SETTINGS);
        return Ok(Box::new(HandOff::new(store, name, path)));
    }
    match (row, configured) {
        (Some(row), _) => Ok(Box::new(RuntimeFolder::built_in(row, None)?)),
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
