//! Where settings, agents, state and the cache are.

use std::path::{Component, Path, PathBuf};

use etcetera::BaseStrategy;

use super::durable::Privacy;
use super::project::{find_root, state_folder};
use crate::error::{Error, IoContext, Result};
use crate::wording::PROGRAM;

const NAME: &str = "agent-bundles";

#[derive(Clone, Debug)]
pub struct Homes {
    pub config: PathBuf,
    pub data: PathBuf,
    pub cache: PathBuf,
    project: Option<Project>,
}

/// The project that a run acts on, in place of the home's own agents.
#[derive(Clone, Debug)]
struct Project {
    root: PathBuf,
    /// Its part of the home: its ledger, and its agents' module links.
    folder: PathBuf,
}

fn from_environment(name: &str) -> Result<Option<PathBuf>> {
    std::env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(|value| Homes::absolute(Path::new(&value)))
        .transpose()
}

impl Homes {
    pub fn below(home: &Path) -> Result<Homes> {
        let home = Homes::absolute(home)?;
        Ok(Homes {
            config: home.clone(),
            cache: home.join("cache"),
            data: home,
            project: None,
        })
    }

    pub fn from_environment() -> Result<Homes> {
        let mut homes = match from_environment("AGENT_BUNDLES_HOME")? {
            Some(home) => Homes::below(&home)?,
            None => {
                let base = etcetera::base_strategy::choose_native_strategy().map_err(|_| {
                    Error::new("the user has no home directory").with_hint("set AGENT_BUNDLES_HOME")
                })?;
                Homes {
                    config: base.config_dir().join(NAME),
                    data: base.data_dir().join(NAME),
                    cache: base.cache_dir().join(NAME),
                    project: None,
                }
            }
        };
        homes.cache = from_environment("AGENT_BUNDLES_CACHE")?.unwrap_or(homes.cache);
        Ok(homes)
    }

    /// The same home, acting on the project at `root`, which has no links in it.
    pub fn in_project(self, root: &Path) -> Homes {
        let project = Project {
            root: root.to_owned(),
            folder: state_folder(&self.projects(), root),
        };
        Homes {
            project: Some(project),
            ..self
        }
    }

    /// The same home, acting on the project that the working directory is in, if there is one.
    pub fn in_current_project(self) -> Result<Homes> {
        // A directory that has been removed is in no project.
        let Ok(here) = std::env::current_dir() else {
            return Ok(self);
        };
        match find_root(&here)? {
            Some(root) => Ok(self.in_project(&Homes::absolute(root)?)),
            None => Ok(self),
        }
    }

    /// The same home, acting on its own agents.
    pub fn outside_project(&self) -> Homes {
        Homes {
            project: None,
            ..self.clone()
        }
    }

    /// The top of the project, if the run acts on one.
    pub fn project(&self) -> Option<&Path> {
        self.project.as_ref().map(|project| project.root.as_path())
    }

    /// Where the home keeps what it knows of each project.
    pub fn projects(&self) -> PathBuf {
        self.data.join("projects")
    }

    fn own_folder(&self) -> &Path {
        self.project
            .as_ref()
            .map_or(&self.data, |project| &project.folder)
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.yaml")
    }

    pub fn drop_ins(&self) -> PathBuf {
        self.config.join("registry.d")
    }

    pub fn agents(&self) -> PathBuf {
        self.project().unwrap_or(&self.data).join("agents")
    }

    /// Who may enter the folder of agents. A project's is among the team's other files.
    pub fn privacy_of_agents(&self) -> Privacy {
        match self.project {
            Some(_) => Privacy::Usual,
            None => Privacy::OwnerOnly,
        }
    }

    pub fn modules(&self) -> PathBuf {
        self.own_folder().join("modules")
    }

    /// Everything of ours in the cache is below this, so that a cache shared with other programs stays safe.
    pub fn cache_root(&self) -> PathBuf {
        self.cache.join("agent-bundles-v1")
    }

    pub fn state(&self) -> PathBuf {
        self.own_folder().join("state")
    }

    /// Refuses a home that this user may not look into, which would otherwise seem empty.
    pub fn check_readable(&self) -> Result<()> {
        let hint = format!(
            "run `{PROGRAM}` as the user that owns it, or set AGENT_BUNDLES_HOME to another home"
        );
        let drop_ins = std::fs::read_dir(self.drop_ins()).map(drop);
        let mut looks = vec![(self.drop_ins(), drop_ins)];
        for folder in [self.config.clone(), self.state(), self.agents()] {
            // The `.` makes it take the right to enter the folder.
            looks.push((folder.clone(), folder.join(".").metadata().map(drop)));
        }
        for (folder, look) in looks.into_iter().rev() {
            if let Err(cause) = look
                && cause.kind() == std::io::ErrorKind::PermissionDenied
            {
                return Err(Error::io("read", &folder, &cause).with_hint(hint));
            }
        }
        Ok(())
    }

    /// What a link in `folder` holds to lead to `destination`. Within the home that is a relative
    /// path, so that it survives a move.
    pub fn link_text(&self, folder: &Path, destination: &Path) -> PathBuf {
        if let Ok(below) = folder.strip_prefix(&self.data)
            && let Ok(inside) = destination.strip_prefix(&self.data)
            // Through a link on the way, `..` would lead elsewhere.
            && Homes::resolved(folder) == Homes::resolved(&self.data).join(below)
            && let Some(up) = pathdiff::diff_paths(&self.data, folder)
        {
            return up.join(inside);
        }
        destination.to_owned()
    }

    /// Whether `link` leads to `destination`, by a relative path or a whole one.
    pub fn is_link_to(&self, link: &Path, destination: &Path) -> bool {
        let (Ok(text), Some(folder)) = (link.read_link(), link.parent()) else {
            return false;
        };
        text == destination || text == self.link_text(folder, destination)
    }

    /// Refuses a layout in which clearing the cache could reach what is precious.
    pub fn check(&self) -> Result<()> {
        if let Some(link) = [self.state(), self.cache.clone()]
            .into_iter()
            .find(|path| path.is_symlink())
        {
            return Err(Error::new(format!("{} is a symbolic link", link.display())).with_hint(
                "put a directory there, or set AGENT_BUNDLES_HOME or AGENT_BUNDLES_CACHE to the real place",
            ));
        }
        match [self.state(), self.agents(), self.modules(), self.drop_ins()]
            .into_iter()
            .find(|path| Homes::overlap(path, &self.cache))
        {
            Some(path) => Err(Error::new(format!(
                "the cache {} and {} overlap",
                self.cache.display(),
                path.display()
            ))
            .with_hint("set AGENT_BUNDLES_CACHE to a directory of its own")),
            None => Ok(()),
        }
    }

    /// An absolute path in which links are left as they are, so that `current -> releases/42` is followed anew.
    pub fn absolute(path: &Path) -> Result<PathBuf> {
        let mut absolute = PathBuf::new();
        for part in std::path::absolute(path).at("resolve", path)?.components() {
            // Leaving a link by `..` does not lead back to where it was entered.
            if part == Component::ParentDir && !absolute.is_symlink() && !absolute.ends_with("..") {
                absolute.pop();
            } else {
                absolute.push(part);
            }
        }
        match absolute.to_str() {
            Some(_) => Ok(absolute),
            None => Err(
                Error::new(format!("the path {} is not UTF-8", absolute.display()))
                    .with_hint("rename it"),
            ),
        }
    }

    /// Like [`Homes::absolute`], but also keeps the links by which the shell entered the working directory.
    pub fn as_typed(path: &Path) -> Result<PathBuf> {
        let is_here = |entered: &PathBuf| {
            entered.is_absolute()
                && std::env::current_dir().is_ok_and(|here| here == Homes::resolved(entered))
        };
        Homes::absolute(
            &std::env::var_os("PWD")
                .map(PathBuf::from)
                .filter(is_here)
                .unwrap_or_default()
                .join(path),
        )
    }

    /// The path with links resolved, as far as it exists.
    pub fn resolved(path: &Path) -> PathBuf {
        if crate::platform::is_known_to_be_real(path) {
            return path.components().collect();
        }
        let existing = path.ancestors().find_map(|above| {
            let dangling = || {
                above
                    .is_symlink()
                    .then(|| crate::platform::real_path(above).ok())?
            };
            let real = above.canonicalize().ok().or_else(dangling)?;
            Some(real.join(path.strip_prefix(above).ok()?))
        });
        existing.unwrap_or_else(|| path.to_owned())
    }

    /// Whether one is the other or lies inside it.
    pub fn overlap(one: &Path, other: &Path) -> bool {
        let (one, other) = (Homes::resolved(one), Homes::resolved(other));
        one.starts_with(&other) || other.starts_with(&one)
    }
}
