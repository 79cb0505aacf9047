//! Where settings, agents, state and the cache are.

use std::path::{Component, Path, PathBuf};

use etcetera::BaseStrategy;

use crate::error::{Error, IoContext, Result};

const NAME: &str = "agent-bundles";

#[derive(Clone, Debug)]
pub struct Homes {
    pub config: PathBuf,
    pub data: PathBuf,
    pub cache: PathBuf,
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
                }
            }
        };
        homes.cache = from_environment("AGENT_BUNDLES_CACHE")?.unwrap_or(homes.cache);
        Ok(homes)
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.yaml")
    }

    pub fn drop_ins(&self) -> PathBuf {
        self.config.join("registry.d")
    }

    pub fn agents(&self) -> PathBuf {
        self.data.join("agents")
    }

    pub fn modules(&self) -> PathBuf {
        self.data.join("modules")
    }

    /// Everything of ours in the cache is below this, so that a cache shared with other programs stays safe.
    pub fn cache_root(&self) -> PathBuf {
        self.cache.join("agent-bundles-v1")
    }

    pub fn state(&self) -> PathBuf {
        self.data.join("state")
    }

    /// Refuses a home that this user may not look into, which would otherwise seem empty.
    pub fn check_readable(&self) -> Result<()> {
        let hint =
            "run `agent` as the user that owns it, or set AGENT_BUNDLES_HOME to another home";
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
        {
            let up: PathBuf = below.components().map(|_| Component::ParentDir).collect();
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
        let existing = path.ancestors().find_map(|above| {
            Some(
                above
                    .canonicalize()
                    .ok()?
                    .join(path.strip_prefix(above).ok()?),
            )
        });
        existing.unwrap_or_else(|| path.to_owned())
    }

    /// Whether one is the other or lies inside it.
    pub fn overlap(one: &Path, other: &Path) -> bool {
        let (one, other) = (Homes::resolved(one), Homes::resolved(other));
        one.starts_with(&other) || other.starts_with(&one)
    }
}
