//! Where other installers keep their records and their copies.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::copy::{Installer, InstallerItem};
use crate::error::{Error, Result};
use crate::runtime::tools::TOOLS;
use crate::store::Homes;

/// The folders in a user's home, other than `.TOOL`, whose `skills/` `npx skills` and `gh skill` fill.
const DEEPER_FOR_USER: &str = ".astrbot/data .config/kimchi/harness .deepagents/agent .gemini/antigravity \
    .gemini/antigravity-cli .gemini/config .pi/agent .posit/assistant .snowflake/cortex .tabnine/agent";
/// The variables that name more such folders.
const MOVED_BY: [&str; 3] = ["AUTOHAND_HOME", "GROK_HOME", "VIBE_HOME"];
/// Such folders in a project.
const DEEPER_IN_PROJECT: [&str; 5] = [".posit/assistant", ".tabnine/agent", "agent", "data", ""];

/// The folders that records are looked for in.
pub struct SearchFolders {
    /// None to look only in the project.
    pub(super) user: Option<UserFolders>,
    pub(super) project: PathBuf,
}

pub(super) struct UserFolders {
    pub home: PathBuf,
    pub state: Option<PathBuf>,
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    let value = std::env::var_os(variable)?;
    Some(PathBuf::from(value)).filter(|path| path.is_absolute())
}

impl SearchFolders {
    /// The folder of one project.
    pub fn of_project(project: &Path) -> SearchFolders {
        SearchFolders {
            user: None,
            project: project.to_owned(),
        }
    }

    /// The user's own folders, and those in `working_folder`.
    pub fn of_user(working_folder: &Path) -> SearchFolders {
        let user = std::env::home_dir().map(|home| UserFolders {
            state: folder_in("XDG_STATE_HOME"),
            home,
        });
        SearchFolders {
            user,
            project: working_folder.to_owned(),
        }
    }

    /// Whether a path of the project leads out of it by a link, as one in a clone may.
    pub(super) fn leads_out(&self, path: &Path) -> bool {
        let is_users = |user: &UserFolders| {
            user.home.starts_with(&self.project) && path.starts_with(&user.home)
        };
        path.starts_with(&self.project)
            && !self.user.as_ref().is_some_and(is_users)
            && !Homes::resolved(path).starts_with(&self.project)
    }

    /// Refuses a record or a copy if a link to it or in it leads out of the project.
    pub(super) fn check_links(&self, path: &Path) -> Result<()> {
        let below = walkdir::WalkDir::new(path).into_iter().flatten();
        let links = below.filter(|entry| entry.path_is_symlink());
        let mut paths = std::iter::once(path.to_owned()).chain(links.map(|it| it.into_path()));
        let Some(leaving) = paths.find(|path| self.leads_out(path)) else {
            return Ok(());
        };
        let (leaving, project) = (leaving.display(), self.project.display());
        Err(
            Error::invalid(format!("{leaving} leads out of {project} by a link")).with_hint(
                "put the files themselves there, or adopt the copy by its source and folder",
            ),
        )
    }

    /// Reads a record in the project's folder. One that leads out of it is listed as that fault.
    pub(super) fn read_in_project(
        &self,
        installer: Installer,
        name: &str,
        read: impl FnOnce(&Path) -> Vec<InstallerItem>,
    ) -> Vec<InstallerItem> {
        let record = self.project.join(name);
        match self.check_links(&record) {
            Ok(()) => read(&record),
            Err(refusal) => vec![InstallerItem {
                installer,
                name: name.to_owned(),
                copy: Err(refusal),
            }],
        }
    }

    /// The links in any tool's skills folder that lead to `folder`.
    pub fn links_to(&self, folder: &Path) -> Vec<PathBuf> {
        let real = Homes::resolved(folder);
        let folders = [self.user_skill_folders(), self.project_skill_folders()].concat();
        let entries = folders.iter().flat_map(|it| subfolders(it));
        let links =
            entries.filter(|it| it.is_symlink() && it != folder && Homes::resolved(it) == real);
        Vec::from_iter(BTreeSet::from_iter(links))
    }

    /// The skills folders of the user's runtimes.
    pub(super) fn user_skill_folders(&self) -> Vec<PathBuf> {
        let Some(user) = &self.user else {
            return Vec::new();
        };
        let mut folders = skill_folders_in(&user.home);
        let configs = subfolders(&user.home.join(".config"));
        folders.extend(configs.iter().map(|config| config.join("skills")));
        let deeper = DEEPER_FOR_USER.split(' ').map(|it| user.home.join(it));
        folders.extend(
            deeper
                .chain(MOVED_BY.into_iter().filter_map(folder_in))
                .map(|it| it.join("skills")),
        );
        for folder in TOOLS.iter().flat_map(|tool| tool.skill_folders(None)) {
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        folders
    }

    /// The skills folders of the project's runtimes.
    pub(super) fn project_skill_folders(&self) -> Vec<PathBuf> {
        let mut folders = skill_folders_in(&self.project);
        folders.extend(DEEPER_IN_PROJECT.map(|it| self.project.join(it).join("skills")));
        folders
    }
}

/// Every `.RUNTIME/skills`, since installers know many more runtimes than we do. `.agents` sorts first.
fn skill_folders_in(base: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for runtime in subfolders(base) {
        let name = runtime.file_name().unwrap_or_default();
        if name.as_encoded_bytes().starts_with(b".") {
            folders.push(runtime.join("skills"));
        }
    }
    folders
}

/// The folders in `parent`, in order.
pub(super) fn subfolders(parent: &Path) -> Vec<PathBuf> {
    let entries = crate::platform::read_folder(parent)
        .into_iter()
        .flatten()
        .flatten();
    let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    folders.retain(|path| path.is_dir());
    folders.sort();
    folders
}
