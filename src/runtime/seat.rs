//! Chooses where an agent's one real copy goes, and which runtimes get a link to it.

use std::path::{Path, PathBuf};

use super::amplifier::HandOff;
use super::folder::{self, Folder, Placed};
use super::table::{Reach, Runtime, misfit_in_project};
use crate::error::{Error, Result};
use crate::store::{Homes, RuntimeName, Store};

/// What to do when none of the named runtimes would load a bundle.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Fit {
    #[default]
    Required,
    /// Go on without them, as for one of many bundles.
    WhereItFits,
}

/// The runtimes that the operator asks for. With none, those of `for:` in config.yaml are used where they fit.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub names: &'a [RuntimeName],
    pub fit: Fit,
}

/// Where an agent is, for its runtimes.
#[derive(Default)]
pub struct Seat {
    pub runtimes: Vec<RuntimeName>,
    /// The real copy; none for the usual place in the home.
    pub directory: Option<PathBuf>,
    /// The links to it, in the folders of the runtimes that do not have the real copy.
    pub links: Vec<PathBuf>,
    /// Whether one of the runtimes would skip a link.
    pub needs_real_copy: bool,
    pub warnings: Vec<String>,
}

/// A runtime's folder, and the agent's place in it.
struct Place<'r> {
    runtime: &'r RuntimeName,
    folder: &'r Folder,
    path: PathBuf,
}

impl Place<'_> {
    /// Whether the runtime has `directory` in its folder anyway, under whatever name.
    fn loads(&self, directory: &Path) -> bool {
        self.folder.follows_links() && self.folder.holds(directory)
    }
}

impl Seat {
    /// Seats an agent. `directory` is its real copy, if that is already decided.
    pub fn choose(
        store: &Store,
        agent: Placed<'_>,
        wanted: Wanted<'_>,
        directory: Option<&Path>,
    ) -> Result<Seat> {
        if let Some(directory) = directory {
            check_not_a_runtime_folder(directory, agent)?;
        }
        let (runtimes, warnings) = fitting(store, agent, wanted)?;
        let mut places = Vec::new();
        for runtime in &runtimes {
            if let Reach::Folder(folder) = &runtime.reach {
                let path = folder.place_of(agent, &store.config.limits)?;
                places.push(Place {
                    runtime: &runtime.name,
                    folder,
                    path,
                });
            }
        }
        places.sort_by_key(|place| place.folder.rank());

        let directory = directory.map(Path::to_owned).or_else(|| real_copy(&places));
        let mut links: Vec<PathBuf> = Vec::new();
        if let Some(directory) = &directory {
            for place in &places {
                let is_known = links
                    .iter()
                    .chain([directory])
                    .any(|other| is_same_entry(other, &place.path));
                if !is_known && !place.loads(directory) {
                    check_link(place, directory)?;
                    links.push(place.path.clone());
                }
            }
        }
        Ok(Seat {
            runtimes: runtimes
                .iter()
                .map(|runtime| runtime.name.clone())
                .collect(),
            directory,
            links,
            needs_real_copy: places.iter().any(|place| !place.folder.follows_links()),
            warnings,
        })
    }
}

/// The wanted runtimes that would load the agent, and a warning for each named one that would not.
fn fitting<'s>(
    store: &'s Store,
    agent: Placed<'_>,
    wanted: Wanted<'_>,
) -> Result<(Vec<Runtime<'s>>, Vec<String>)> {
    let is_default = wanted.names.is_empty();
    let mut names = if is_default {
        store.config.default_runtimes.0.clone()
    } else {
        wanted.names.to_vec()
    };
    names.sort();
    names.dedup();

    let mut runtimes = Vec::new();
    let mut misfits = Vec::new();
    for name in &names {
        if let Some(error) = misfit_in_project(store, name) {
            misfits.push(error);
            continue;
        }
        let runtime = Runtime::named(store, name)?;
        let misfit = match &runtime.reach {
            Reach::Folder(folder) => folder.misfit(agent),
            Reach::HandOff(_) => HandOff::misfit(agent.identity),
            Reach::PullAndPush(connection) => connection.misfit(agent.identity),
        };
        match misfit {
            Some(error) => {
                misfits.push(error.about(format!("`{}` cannot run in {name}", agent.slug)))
            }
            None => runtimes.push(runtime),
        }
    }
    check_one_holder(&runtimes)?;
    if is_default {
        return Ok((runtimes, Vec::new()));
    }
    if runtimes.is_empty() && wanted.fit == Fit::Required {
        let error = misfits.remove(0).leaving("nothing was changed");
        let hint = error
            .hint()
            .unwrap_or("leave out --for, or name another runtime")
            .to_owned();
        return Err(error.with_hint(hint));
    }
    Ok((runtimes, misfits.iter().map(Error::to_string).collect()))
}

/// Two runtimes that each hold live would be two agents, with edits of their own.
fn check_one_holder(runtimes: &[Runtime<'_>]) -> Result<()> {
    let mut holders = runtimes
        .iter()
        .filter(|runtime| matches!(runtime.reach, Reach::PullAndPush(_)));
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
fn real_copy(places: &[Place<'_>]) -> Option<PathBuf> {
    let Some(present) = places.iter().find(|place| place.path.is_dir()) else {
        return places.first().map(|place| place.path.clone());
    };
    if present.path.is_symlink() {
        return Some(Homes::resolved(&present.path));
    }
    Some(present.path.clone())
}

/// Whether two paths name one entry of one folder, even if the folders are reached through links.
fn is_same_entry(one: &Path, other: &Path) -> bool {
    one.file_name() == other.file_name()
        && one.parent().map(Homes::resolved) == other.parent().map(Homes::resolved)
}

fn check_link(place: &Place<'_>, directory: &Path) -> Result<()> {
    let runtime = place.runtime;
    let path = place.path.display();
    if !place.folder.follows_links() {
        let message = format!(
            "{runtime} skips links, so the agent must be at {path} itself; nothing was changed"
        );
        return Err(Error::invalid(message)
            .with_hint("leave out --into, or move the copy there and adopt it"));
    }
    if place.path.exists() && Homes::resolved(&place.path) != Homes::resolved(directory) {
        let message =
            format!("{runtime} already has something else at {path}; nothing was changed");
        return Err(
            Error::new(message).with_hint("move that away, or choose another name with --slug")
        );
    }
    Ok(())
}

/// A runtime reads one folder for each agent, so files put straight into its own would never load.
fn check_not_a_runtime_folder(directory: &Path, agent: Placed<'_>) -> Result<()> {
    let Some(runtime) = folder::owner_of(directory) else {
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
