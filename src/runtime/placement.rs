//! Chooses where an agent's one real copy goes, and which runtimes get a link to it.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::table::{check_fits_project, named, owner_of, usual_names};
use super::tools::{Tool, manager_of};
use super::{CopyRank, FilesToPlace, Runtime, RuntimeSlot};
use crate::config::RuntimeName;
use crate::error::{Error, Result};
use crate::store::{Homes, Placement, Store};

/// The runtimes that the operator asks for. With none, those of `for:` in config.yaml are used where they fit.
#[derive(Clone, Copy, Default)]
pub struct WantedRuntimes<'a> {
    pub names: &'a [RuntimeName],
    /// Whether to go on without those that would not load the agent, as a bulk install does.
    pub is_optional: bool,
}

impl WantedRuntimes<'_> {
    /// The warning for a runtime that would not load the agent. If `--for` insists on that runtime, it is an error.
    fn pass_over(self, refusal: Error) -> Result<String> {
        if self.names.is_empty() || self.is_optional {
            return Ok(refusal.to_string());
        }
        let error = refusal.leaving("nothing was changed");
        let hint = error.hint().unwrap_or("leave it out of --for").to_owned();
        Err(error.with_hint(hint))
    }
}

/// Where an agent is, for its runtimes.
pub struct PlacementPlan {
    pub placement: Placement,
    /// The best place for a runtime that would skip a link there.
    pub required: Option<PathBuf>,
    pub warnings: Vec<String>,
}

type NamedRuntime<'s> = (RuntimeName, Box<dyn Runtime + 's>);

/// A runtime, and the agent's place in its folders.
struct ChosenSlot<'r> {
    name: &'r RuntimeName,
    slot: RuntimeSlot,
    /// The next best, for when `slot` needs the real copy and cannot have it.
    fallback: Option<RuntimeSlot>,
}

impl ChosenSlot<'_> {
    /// Whether the runtime has `directory` in its folder anyway, under whatever name.
    fn loads(&self, directory: &Path) -> bool {
        self.slot.rank != CopyRank::Required && is_in_same_folder(&self.slot.path, directory)
    }

    /// A sort key: the lowest gets the real copy. Among runtimes that skip links, it is the one that would lose most.
    fn order(&self) -> (CopyRank, bool, Reverse<usize>) {
        let next_best = self.fallback.as_ref();
        let next_best = next_best.filter(|_| self.slot.rank == CopyRank::Required);
        let lost = next_best.map_or(0, |it| self.slot.parts.saturating_sub(it.parts));
        (self.slot.rank, next_best.is_some(), Reverse(lost))
    }
}

impl PlacementPlan {
    /// Places an agent. `directory` is its real copy, if that is already decided.
    pub fn choose(
        store: &Store,
        agent: FilesToPlace<'_>,
        wanted: WantedRuntimes<'_>,
        directory: Option<&Path>,
    ) -> Result<PlacementPlan> {
        if let Some(directory) = directory {
            check_not_a_runtime_folder(directory, agent)?;
        }
        let (runtimes, mut warnings) = accepting_runtimes(store, agent, wanted, directory)?;
        let mut places = Vec::new();
        for (name, runtime) in &runtimes {
            let mut slots = runtime.slots(agent)?.into_iter();
            if let (Some(slot), fallback) = (slots.next(), slots.next()) {
                places.push(ChosenSlot {
                    name,
                    slot,
                    fallback,
                });
            }
        }
        places.sort_by_key(ChosenSlot::order);
        let required = places
            .first()
            .filter(|place| place.slot.rank == CopyRank::Required);
        let required = required.map(|place| place.slot.path.clone());

        let directory = directory.map(Path::to_owned).or_else(|| real_copy(&places));
        let mut links: Vec<PathBuf> = Vec::new();
        let mut names = Vec::from_iter(runtimes.iter().map(|(name, _)| name.clone()));
        if let Some(directory) = &directory {
            for place in &mut places {
                let is_denied = place.slot.rank == CopyRank::Required
                    && !is_same_entry(&place.slot.path, directory);
                if let Some(fallback) = place.fallback.take().filter(|_| is_denied) {
                    place.slot = fallback;
                } else if is_denied && Tool::named(place.name.as_str()).is_some() {
                    let refusal = without_real_copy(place, agent, directory);
                    warnings.push(wanted.pass_over(refusal)?);
                    names.retain(|name| name != place.name);
                    continue;
                }
                warnings.extend(place.slot.caveat.take().filter(|it| !warnings.contains(it)));
                let is_known = links
                    .iter()
                    .chain([directory])
                    .any(|other| is_same_entry(other, &place.slot.path));
                if !is_known && !place.loads(directory) {
                    check_link(place, directory)?;
                    links.push(place.slot.path.clone());
                }
            }
        }
        let usual = store.homes.agents().join(agent.slug);
        let usual = Homes::resolved(&agent.identity.place_in(&usual));
        let placement = Placement {
            runtimes: names,
            directory: directory.filter(|directory| Homes::resolved(directory) != usual),
            links,
            ..Placement::default()
        };
        Ok(PlacementPlan {
            placement,
            required,
            warnings,
        })
    }

    /// Refuses runtimes that cannot have one agent together.
    pub fn check_together(store: &Store, names: &[RuntimeName]) -> Result<()> {
        let runtimes = names
            .iter()
            .map(|name| Ok((name.clone(), named(store, name)?)));
        check_one_holder(&runtimes.collect::<Result<Vec<_>>>()?)
    }
}

/// The wanted runtimes that would load the agent, and a warning for each that would not.
///
/// Those that `--for` names get it all, or none does.
fn accepting_runtimes<'s>(
    store: &'s Store,
    agent: FilesToPlace<'_>,
    wanted: WantedRuntimes<'_>,
    directory: Option<&Path>,
) -> Result<(Vec<NamedRuntime<'s>>, Vec<String>)> {
    let is_default = wanted.names.is_empty();
    // A tool loads what its own plugin manager has installed, and `for:` is not about that.
    let manager = directory
        .and_then(|it| manager_of(store, it))
        .map(|tool| tool.name);
    let names = match is_default {
        true if manager.is_some() => &[],
        true => &store.config.default_runtimes.0[..],
        false => wanted.names,
    };
    // Of `for:`, only a tool is expected to load every skill and plugin.
    let is_expected = |name: &RuntimeName| {
        let is_for_tools = agent.identity.kind.is_for_tools();
        !is_default || (is_for_tools && Tool::named(name.as_str()).is_some())
    };

    let mut runtimes = Vec::new();
    let mut refusals = Vec::new();
    for name in usual_names(store, names) {
        if manager == Some(name.as_str()) {
            continue;
        }
        if let Err(error) = check_fits_project(store, &name) {
            refusals.extend(is_expected(&name).then_some(error));
            continue;
        }
        let runtime = named(store, &name)?;
        match runtime.accepts(agent) {
            Ok(()) => runtimes.push((name, runtime)),
            Err(error) if is_expected(&name) => {
                refusals.push(error.about(format!("`{}` cannot run in {name}", agent.slug)))
            }
            Err(_) => {}
        }
    }
    check_one_holder(&runtimes)?;
    let warnings = refusals.into_iter().map(|it| wanted.pass_over(it));
    Ok((runtimes, warnings.collect::<Result<_>>()?))
}

/// Two runtimes that each hold live would be two agents, with edits of their own.
fn check_one_holder(runtimes: &[NamedRuntime<'_>]) -> Result<()> {
    let mut holders = runtimes.iter().filter_map(|(_, it)| it.as_holder());
    let (Some(one), Some(other)) = (holders.next(), holders.next()) else {
        return Ok(());
    };
    let message = format!(
        "{} and {} would each hold the live agent; nothing was changed",
        one.name, other.name
    );
    Err(Error::usage(message).with_hint("install it once for each, with --slug"))
}

/// A copy that is already in one of the folders, or that a link there leads to; else the best place for one.
fn real_copy(places: &[ChosenSlot<'_>]) -> Option<PathBuf> {
    let Some(present) = places.iter().find(|place| place.slot.path.exists()) else {
        return places.first().map(|place| place.slot.path.clone());
    };
    if present.slot.path.is_symlink() {
        return Some(Homes::resolved(&present.slot.path));
    }
    Some(present.slot.path.clone())
}

/// Whether two paths name one entry of one folder, even if the folders are reached through links.
fn is_same_entry(one: &Path, other: &Path) -> bool {
    one.file_name() == other.file_name() && is_in_same_folder(one, other)
}

fn is_in_same_folder(one: &Path, other: &Path) -> bool {
    one.parent().map(Homes::resolved) == other.parent().map(Homes::resolved)
}

fn without_real_copy(place: &ChosenSlot<'_>, agent: FilesToPlace<'_>, directory: &Path) -> Error {
    let (slug, tool, real) = (agent.slug, place.name, directory.display());
    let message =
        format!("`{slug}` cannot run in {tool}: it skips links, and the real copy goes to {real}");
    Error::invalid(message).with_hint(format!(
        "install a second copy for {tool} alone, with --slug"
    ))
}

fn check_link(place: &ChosenSlot<'_>, directory: &Path) -> Result<()> {
    let runtime = place.name;
    let path = place.slot.path.display();
    if place.slot.rank == CopyRank::Required {
        let message = format!(
            "{runtime} skips links, so the agent must be at {path} itself; nothing was changed"
        );
        return Err(Error::invalid(message)
            .with_hint("leave out --into, or move the copy there and adopt it"));
    }
    if place.slot.path.exists() && Homes::resolved(&place.slot.path) != Homes::resolved(directory) {
        let message =
            format!("{runtime} already has something else at {path}; nothing was changed");
        return Err(
            Error::new(message).with_hint("move that away, or choose another name with --slug")
        );
    }
    Ok(())
}

/// A runtime reads one folder for each agent, so files put straight into its own would never load.
fn check_not_a_runtime_folder(directory: &Path, agent: FilesToPlace<'_>) -> Result<()> {
    let Some(runtime) = owner_of(directory) else {
        return Ok(());
    };
    let message = format!(
        "{} holds one folder for each agent of {runtime}; nothing was changed",
        directory.display()
    );
    let inside = directory.join(agent.slug);
    Err(Error::new(message).with_hint(format!(
        "use --for {runtime}, or --into {}",
        inside.display()
    )))
}
