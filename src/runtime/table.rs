//! The runtimes: the built-in ones, and those that config.yaml adds.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use super::amplifier::{self, HandOff};
use super::folder::{AWARE, AwareFolder, PlainFolder};
use super::mirror::Connection;
use super::tools::{TOOLS, Tool, ToolRuntime};
use super::{Runtime, data_machine};
use crate::config::{FullPath, RuntimeConfig, RuntimeName};
use crate::error::{Error, Result, did_you_mean};
use crate::store::{Homes, Store};
use crate::wording::PROGRAM;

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

/// The names as records have them, in order and each once: another installer's name for a tool becomes ours.
pub fn usual_names(store: &Store, names: &[RuntimeName]) -> Vec<RuntimeName> {
    let usual = |name: &RuntimeName| {
        let tool = Tool::named(name.as_str()).filter(|_| !store.config.runtimes.contains_key(name));
        tool.and_then(|it| it.name.parse().ok())
            .unwrap_or(name.clone())
    };
    Vec::from_iter(BTreeSet::from_iter(names.iter().map(usual)))
}

/// The runtime that keeps its agents directly in `path`, for the user or in any project.
pub(super) fn owner_of(path: &Path) -> Option<&'static str> {
    let resolved = Homes::resolved(path);
    let is_it = |folder: &PathBuf| Homes::resolved(folder) == resolved;
    if AwareFolder::usual_path().is_ok_and(|it| is_it(&it)) || path.ends_with(".aware/agents") {
        return Some(AWARE);
    }
    let project = path.parent().and_then(Path::parent);
    let is_named_for = |tool: &&Tool| path.ends_with(format!(".{}/skills", tool.name));
    let reads = |tool: &&Tool| tool.skill_folders(project).iter().any(is_it);
    let tool = TOOLS.iter().find(is_named_for);
    Some(tool.or_else(|| TOOLS.iter().find(reads))?.name)
}

/// Whether the runtime of this name is a Data Machine site.
pub fn is_site(store: &Store, name: &RuntimeName) -> bool {
    let settings = store.config.runtimes.get(name);
    name.as_str() == data_machine::NAME || settings.is_some_and(|it| !it.wp.is_empty())
}

/// Refuses a runtime that cannot serve the project that is being acted on.
///
/// A project's live files are its own, and a lock must not be able to choose a command to run.
pub(super) fn check_fits_project(store: &Store, name: &RuntimeName) -> Result<()> {
    let Some(root) = store.homes.project() else {
        return Ok(());
    };
    if name.as_str() == AWARE {
        let error = Error::invalid(format!("{name} reads no agents from a project"));
        return Err(error.with_hint("add --global to install it for the user"));
    }
    let is_inside = |path| Homes::resolved(path).starts_with(root);
    let settings = store.config.runtimes.get(name);
    let runtime = configured(store, name, settings);
    if runtime
        .as_ref()
        .map_or(true, |it| it.path().is_some_and(is_inside))
    {
        return Ok(());
    }
    let error = Error::invalid(format!("{name} keeps its agents outside the project"));
    if settings.is_some_and(|it| it.directory.is_some()) {
        return Err(error.with_hint("add --global, or give it a `project` folder in config.yaml"));
    }
    Err(error.with_hint(format!(
        "add --global; the home can follow this project, with `{PROGRAM} registry add` and its URL"
    )))
}

/// Builds a runtime from its settings, falling back on the built-in runtime of that name.
fn configured<'a>(
    store: &'a Store,
    name: &RuntimeName,
    given: Option<&'a RuntimeConfig>,
) -> Result<Box<dyn Runtime + 'a>> {
    static NO_SETTINGS: LazyLock<RuntimeConfig> = LazyLock::new(RuntimeConfig::default);
    let settings = given.unwrap_or(&NO_SETTINGS);
    let tool = Tool::named(name.as_str());
    let at = |path: PathBuf| -> Result<Box<dyn Runtime + 'a>> {
        let limits = store.config.limits;
        Ok(match tool {
            Some(tool) => Box::new(ToolRuntime::new(tool, store, Some(path))?),
            None if name.as_str() == AWARE => Box::new(AwareFolder { path, limits }),
            None => Box::new(PlainFolder(path)),
        })
    };
    // A built-in runtime's settings are about the user's folder, and a project has its own.
    if let Some(root) = store.homes.project() {
        if let Some(folder) = &settings.project {
            return at(root.join(inside_project(folder)?));
        }
        if let Some(tool) = tool {
            return Ok(Box::new(ToolRuntime::new(tool, store, None)?));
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
        return at(full_path(directory)?);
    }
    if let Some(path) = &settings.settings {
        return Ok(Box::new(HandOff::new(store, name, full_path(path)?)));
    }
    if has_commands(settings) || !settings.wp.is_empty() || name.as_str() == data_machine::NAME {
        return Ok(Box::new(Connection::new(name, settings, store)?));
    }
    if name.as_str() == amplifier::NAME {
        let path = amplifier::user_settings()?;
        return Ok(Box::new(HandOff::new(store, name, path)));
    }
    match (tool, given) {
        (Some(tool), _) => Ok(Box::new(ToolRuntime::new(tool, store, None)?)),
        _ if name.as_str() == AWARE => at(AwareFolder::usual_path()?),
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

fn inside_project(written: &str) -> Result<PathBuf> {
    let steps = Path::new(written)
        .components()
        .filter(|it| *it != Component::CurDir);
    let path = PathBuf::from_iter(steps);
    if path.file_name().is_some()
        && path
            .components()
            .all(|it| matches!(it, Component::Normal(_)))
    {
        return Ok(path);
    }
    let error = Error::invalid(format!(
        "`project` is `{written}`, which is no folder inside a project"
    ));
    Err(error.with_hint("give a path from the project's root, such as .bots/agents"))
}

fn full_path(written: &str) -> Result<PathBuf> {
    let path = FullPath::try_from(PathBuf::from(written)).map_err(Error::invalid)?;
    Ok(path.0)
}

fn unknown(store: &Store, name: &RuntimeName) -> Error {
    let mut known: Vec<&str> = TOOLS.iter().map(|tool| tool.name).collect();
    known.extend([AWARE, amplifier::NAME, data_machine::NAME]);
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
