//! The locks of `npx skills`: one for the user, and one in each project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::copy::{
    Installer, InstallerCopy, InstallerItem, RecordedBase, Upstream, copy_is_gone, list_record,
    malformed, nothing_to_adopt, read_record,
};
use super::places::SearchFolders;
use crate::bundle::BundleKind;
use crate::catalog::registry::written_source::{git_source, unread_source};
use crate::error::Result;
use crate::source::Source;
use crate::store::Homes;

const USER_LOCK: &str = ".skill-lock.json";
const PROJECT_LOCK: &str = "skills-lock.json";
const SHA256_DIGITS: usize = 64;
/// How many steps the path of a skills folder has at most, as in `.tabnine/agent/skills`.
const DEEPEST_IN_PROJECT: usize = 3;

#[derive(Deserialize)]
struct SkillsLock {
    skills: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a map with a skill's source")]
struct LockedSkill {
    source: Option<String>,
    source_type: Option<String>,
    source_url: Option<String>,
    source_base_url: Option<String>,
    well_known_digest: Option<String>,
    #[serde(alias = "pinnedRef")]
    r#ref: Option<String>,
    skill_path: Option<String>,
    #[serde(alias = "computedHash")]
    skill_folder_hash: Option<String>,
}

pub fn read(places: &SearchFolders) -> Vec<InstallerItem> {
    let mut all = Vec::new();
    for lock in user_locks(places) {
        all.extend(read_lock(&lock, &places.user_skill_folders()));
    }
    let read = |lock: &Path| read_lock(lock, &places.project_skill_folders());
    all.extend(places.read_in_project(Installer::Skills, PROJECT_LOCK, read));
    all
}

fn user_locks(places: &SearchFolders) -> Vec<PathBuf> {
    let Some(user) = &places.user else {
        return Vec::new();
    };
    let in_state = user.state.iter().map(|state| state.join("skills"));
    let folders = in_state.chain([user.home.join(".agents")]);
    folders.map(|folder| folder.join(USER_LOCK)).collect()
}

/// The entries that the locks have for a skill's folder, as JSON.
pub(super) fn entries_for(folder: &Path) -> Vec<String> {
    let Some(parent) = folder.parent().filter(|it| it.ends_with("skills")) else {
        return Vec::new();
    };
    // A lock says nothing of another project's skill with the same name.
    let real = Homes::resolved(parent);
    let is_among = |folders: Vec<PathBuf>| folders.iter().any(|it| Homes::resolved(it) == real);
    let places = SearchFolders::of_user(parent);
    let mut locks = user_locks(&places);
    locks.retain(|_| is_among(places.user_skill_folders()));
    let projects = parent.ancestors().skip(1).take(DEEPEST_IN_PROJECT);
    locks.extend(projects.filter_map(|root| {
        let lock = root.join(PROJECT_LOCK);
        (lock.is_file() && is_among(SearchFolders::of_project(root).project_skill_folders()))
            .then_some(lock)
    }));
    let locks = locks
        .iter()
        .filter_map(|lock| read_record::<SkillsLock>(lock).ok()?);
    let entries = locks.flat_map(|lock| lock.skills);
    let own = entries.filter(|(name, _)| folder.ends_with(folder_name(name)));
    own.map(|(_, entry)| entry.to_string()).collect()
}

fn read_lock(path: &Path, skill_folders: &[PathBuf]) -> Vec<InstallerItem> {
    list_record(Installer::Skills, path, |lock: SkillsLock| {
        let mut all = Vec::new();
        for (name, locked) in lock.skills {
            match copies(path, &name, &locked, skill_folders) {
                Ok(copies) => all.extend(copies.into_iter().map(|copy| (name.clone(), Ok(copy)))),
                Err(fault) => all.push((name, Err(fault))),
            }
        }
        all
    })
}

/// The lock does not say for which runtimes a skill was copied, nor which of them got a link.
fn copies(
    lock: &Path,
    name: &str,
    locked: &Value,
    skill_folders: &[PathBuf],
) -> Result<Vec<InstallerCopy>> {
    let locked = LockedSkill::deserialize(locked).map_err(|cause| malformed(lock, cause))?;
    let upstream = locked.upstream(lock, name)?;
    let mut copies = Vec::new();
    // gh writes this lock too, with keys such as `office/xlsx` for the folder `xlsx`.
    let names = [name, name.rsplit('/').next().unwrap_or(name)].map(folder_name);
    for skills in skill_folders {
        let mut folders = names.iter().map(|name| skills.join(name));
        let Some(folder) = folders.find(|folder| folder.is_dir()) else {
            continue;
        };
        // A project's plain `skills/` is more often where it writes a skill than where it installs one.
        let is_plain = lock.ends_with(PROJECT_LOCK) && *skills == lock.with_file_name("skills");
        if !(folder.is_symlink() || is_plain && (!copies.is_empty() || locked.is_local())) {
            copies.push(InstallerCopy {
                folder,
                upstream: upstream.clone(),
                base: locked.base(),
            });
        }
    }
    match copies.is_empty() {
        // `gh skill` notes there what it installs in any project.
        true if lock.ends_with(USER_LOCK) => Err(nothing_to_adopt(format!(
            "{} lists it, and it is removed or in a project",
            lock.display()
        ))),
        true => Err(copy_is_gone(lock)),
        false => Ok(copies),
    }
}

/// The folder that the installer makes for a skill of this name.
fn folder_name(name: &str) -> String {
    let lower = name.to_lowercase();
    let words =
        lower.split(|letter: char| !letter.is_ascii_alphanumeric() && !"._".contains(letter));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    match words.join("-").trim_matches(['.', '-']) {
        "" => "unnamed-skill".to_owned(),
        name => name.to_owned(),
    }
}

impl LockedSkill {
    fn is_local(&self) -> bool {
        self.source_type.as_deref() == Some("local")
    }

    fn upstream(&self, lock: &Path, name: &str) -> Result<Upstream> {
        let Some(address) = self.source_url.as_ref().or(self.source.as_ref()) else {
            return Err(malformed(lock, "it names no source"));
        };
        let manifest = self.skill_path.as_deref().map(Path::new);
        let folder = manifest.and_then(|path| path.parent()?.to_str());
        let source = match self.source_type.as_deref() {
            Some("local") => {
                let path = lock
                    .with_file_name(address)
                    .join(folder.unwrap_or_default());
                Source::path(Homes::absolute(&path)?)
            }
            None | Some("github" | "gitlab" | "git") => {
                git_source(address, self.r#ref.as_deref(), folder.unwrap_or_default())?
            }
            Some("well-known") => {
                let site = Source::parse(self.source_base_url.as_ref().unwrap_or(address))?;
                let name = name.to_owned();
                return Ok(Upstream::OnSite { site, name });
            }
            Some(other) => return Err(unread_source(other)),
        };
        if folder.is_some() {
            return Ok(Upstream::Bundle(source));
        }
        Ok(Upstream::InCollection {
            collection: source,
            name: name.to_owned(),
            kind: BundleKind::Skill,
        })
    }

    fn base(&self) -> Option<RecordedBase> {
        if let Some(digest) = self.well_known_digest.clone() {
            let url = self.source_url.clone();
            return Some(RecordedBase::Published { digest, url });
        }
        let hash = self.skill_folder_hash.clone()?;
        match hash.len() {
            0 => None,
            SHA256_DIGITS => Some(RecordedBase::ContentHash(hash)),
            _ => Some(RecordedBase::Tree(hash)),
        }
    }
}
