//! The modules and includes that an agent's record lists.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Homes;

/// One module or include, at the revision that the agent uses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModuleRecord {
    pub id: String,
    pub source: String,
    pub revision: Option<String>,
    pub location: ModuleLocation,
    /// What the runtime knows it by, where that is not its id: a module's `module`, an include's address as written,
    /// or the name of a bundle in it, as `NAME` or `NAME#subdirectory=PATH`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
}

impl ModuleRecord {
    /// A module with no revision and no other names.
    pub fn new(id: &str, source: String, location: ModuleLocation) -> ModuleRecord {
        ModuleRecord {
            id: id.to_owned(),
            source,
            revision: None,
            location,
            names: Vec::new(),
        }
    }

    /// Notes a name that the runtime knows it by.
    pub fn add_name(&mut self, name: &str) {
        if name != self.id && !self.names.iter().any(|known| known == name) {
            self.names.push(name.to_owned());
        }
    }
}

/// Where a module's files are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModuleLocation {
    /// An entry of the cache, and a path inside it.
    Cache {
        entry: String,
        inside: String,
    },
    /// A path inside the live directory.
    Live(String),
    Path(PathBuf),
}

impl ModuleLocation {
    pub fn path(&self, homes: &Homes, live: &Path) -> PathBuf {
        let path = match self {
            ModuleLocation::Cache { entry, inside } => {
                homes.cache_root().join(entry).join("files").join(inside)
            }
            ModuleLocation::Live(inside) => live.join(inside),
            ModuleLocation::Path(path) => path.clone(),
        };
        path.components().collect()
    }
}
