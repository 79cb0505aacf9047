//! A source as it was requested, and the address that it prints as.

use std::fmt;
use std::path::{Path, PathBuf};

use url::Url;

use super::reference::GitRef;

const ARCHIVE_ENDINGS: [&str; 5] = [".tar.gz", ".tgz", ".tar", ".zip", ".skill"];
pub(super) const SUBDIRECTORY: &str = "#subdirectory=";
/// Where a source is. A URL here has no login, except the user of ssh.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourcePlace {
    /// A directory, an archive or one file.
    Path(PathBuf),
    /// An archive or one file.
    Http(String),
    Git {
        url: String,
        reference: Option<GitRef>,
    },
}

/// Who an address says to log in as.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Login {
    #[default]
    Unstated,
    /// A user, percent-encoded. It picks the account in git's helpers, and goes with a token.
    User(String),
    /// A user and a password, or a token alone. Neither part is ever printed.
    Secret { user: String, password: String },
}

/// A source as it was requested: a place and a path inside it.
///
/// It prints in a form that parses back, without its secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub place: SourcePlace,
    /// `/`-separated, with no `.` or `..`; empty for the root.
    pub inside: String,
    pub(super) login: Login,
    /// With no ref, the branch to take in place of the default one, while the repository has it.
    pub(super) preferred_branch: Option<String>,
    /// What an index says the SHA-256 of the archive is. It is no part of the address.
    pub sha256: Option<String>,
}

impl Source {
    pub(super) fn of(place: SourcePlace) -> Source {
        Source {
            place,
            inside: String::new(),
            login: Login::Unstated,
            preferred_branch: None,
            sha256: None,
        }
    }

    /// A directory, archive or file on this machine.
    pub fn path(path: impl Into<PathBuf>) -> Source {
        Source::of(SourcePlace::Path(path.into()))
    }

    /// Another path in the same place.
    pub fn with_inside(&self, inside: String) -> Source {
        Source {
            inside,
            ..self.clone()
        }
    }

    /// The top of the same place.
    pub fn root(&self) -> Source {
        self.with_inside(String::new())
    }

    /// Joins a relative path to `inside` by its text alone, unless it climbs out of the place.
    pub fn join(&self, relative: &str) -> Option<Source> {
        Some(self.with_inside(join_inside(&self.inside, relative)?))
    }

    /// Its path from `top`, if it is there or below, at whatever ref.
    pub fn path_in(&self, top: &Source) -> Option<String> {
        let is_same_place = self.place == top.place
            || (self.is_repository() && top.is_repository() && self.key() == top.key());
        let (path, top) = match (self.local_path(), top.local_path()) {
            (Some(path), Some(top)) => (path, top),
            _ if is_same_place => (PathBuf::from(&self.inside), PathBuf::from(&top.inside)),
            _ => return None,
        };
        Some(path.strip_prefix(top).ok()?.to_str()?.to_owned())
    }

    /// The same path at another ref. Only a repository has refs.
    pub fn with_ref(mut self, wanted: GitRef) -> Source {
        if let SourcePlace::Git { reference, .. } = &mut self.place {
            *reference = Some(wanted);
        }
        self
    }

    /// The same path on a branch.
    pub fn on_branch(&self, branch: &str) -> Source {
        self.clone().with_ref(GitRef::Name(branch.to_owned()))
    }

    /// Who is behind a source, whatever its version: a repository, a server or a directory.
    pub fn publisher(&self) -> String {
        match &self.place {
            SourcePlace::Git { .. } => self.key(),
            SourcePlace::Http(url) => url.split('/').take(3).collect::<Vec<_>>().join("/"),
            SourcePlace::Path(path) => path.parent().unwrap_or(path).display().to_string(),
        }
    }

    /// With no ref, takes `branch` if the repository has it, and else the default branch.
    pub fn preferring_branch(self, branch: &str) -> Source {
        Source {
            preferred_branch: Some(branch.to_owned()),
            ..self
        }
    }

    /// Whether both addresses lead to the same files, if no ref means the branch `usual`.
    pub fn is_same_as(&self, other: &Source, usual: &str) -> bool {
        let reference = |it: &Source| it.reference().map_or(usual.to_owned(), GitRef::to_string);
        self.key() == other.key()
            && self.inside == other.inside
            && reference(self) == reference(other)
    }

    /// The ref that a git address names.
    pub fn reference(&self) -> Option<&GitRef> {
        match &self.place {
            SourcePlace::Git { reference, .. } => reference.as_ref(),
            SourcePlace::Path(_) | SourcePlace::Http(_) => None,
        }
    }

    /// What the bundle's folder is called at its source, for a bundle that has no other name.
    pub fn folder_name(&self) -> Option<String> {
        let key = self.key();
        let path = match self.place {
            _ if !self.inside.is_empty() => &self.inside,
            SourcePlace::Http(_) => without_query(&key),
            SourcePlace::Path(_) | SourcePlace::Git { .. } => key.trim_end_matches("/.git"),
        };
        let mut name = path.rsplit(['/', ':']).find(|step| !step.is_empty())?;
        if self.inside.is_empty() && self.local_path().is_none() {
            let mut endings = ARCHIVE_ENDINGS.iter().chain(&[".git"]);
            name = endings
                .find_map(|ending| name.strip_suffix(ending))
                .unwrap_or(name);
        }
        Some(name.to_owned())
    }

    /// Whether it is unpacked into the cache, and known by its digest.
    pub fn is_archive(&self) -> bool {
        match &self.place {
            SourcePlace::Path(path) => has_archive_ending(path) && !path.is_dir(),
            SourcePlace::Http(_) => true,
            SourcePlace::Git { .. } => false,
        }
    }

    /// The path of a plain directory or file on this machine.
    pub fn local_path(&self) -> Option<PathBuf> {
        match &self.place {
            SourcePlace::Path(path) if !self.is_archive() => {
                Some(path.join(&self.inside).components().collect())
            }
            _ => None,
        }
    }

    /// Whether it is in a git repository.
    pub fn is_repository(&self) -> bool {
        matches!(self.place, SourcePlace::Git { .. })
    }

    /// Whether reading it goes over the network.
    pub fn is_remote(&self) -> bool {
        match &self.place {
            SourcePlace::Path(_) => false,
            SourcePlace::Http(_) => true,
            SourcePlace::Git { url, .. } => !url.starts_with("file://"),
        }
    }

    pub(super) fn url(&self) -> Option<&str> {
        match &self.place {
            SourcePlace::Path(_) => None,
            SourcePlace::Http(url) | SourcePlace::Git { url, .. } => Some(url),
        }
    }

    /// The path or URL, with the user if the address names one, and with no ref or subdirectory.
    pub(super) fn location(&self) -> String {
        match (&self.place, &self.login) {
            (SourcePlace::Path(path), _) => path.display().to_string(),
            (SourcePlace::Http(url) | SourcePlace::Git { url, .. }, Login::User(user)) => {
                url.replacen("://", &format!("://{user}@"), 1)
            }
            (SourcePlace::Http(url) | SourcePlace::Git { url, .. }, _) => url.clone(),
        }
    }

    /// The host of a remote source.
    pub(super) fn host(&self) -> Option<String> {
        let url = self.url()?;
        if is_scp_like(url) {
            let (_, host) = url.split_once(':')?.0.rsplit_once('@')?;
            return Some(host.to_owned());
        }
        Url::parse(url).ok()?.host_str().map(str::to_owned)
    }

    /// The URL of a remote repository on the web. For one that is reached by ssh, it is where forges have it.
    pub(super) fn web_url(&self) -> Option<String> {
        let url = self.url().filter(|_| self.is_remote())?;
        let path = match url.split_once("://") {
            Some(("http" | "https", _)) => return Some(url.to_owned()),
            Some((_, rest)) => rest.split_once('/')?.1,
            None => url.split_once(':')?.1.trim_start_matches('/'),
        };
        Some(format!("https://{}/{path}", self.host()?))
    }

    /// The same for every spelling of one repository or archive.
    pub(super) fn key(&self) -> String {
        match &self.place {
            SourcePlace::Path(path) => path.display().to_string(),
            SourcePlace::Git { url, .. } if self.is_remote() => url
                .trim_end_matches('/')
                .trim_end_matches(".git")
                .to_owned(),
            SourcePlace::Http(url) | SourcePlace::Git { url, .. } => url.clone(),
        }
    }

    /// Like [`Source::key`], but apart for each account, since one may be refused and not another.
    pub(super) fn request_key(&self) -> String {
        match &self.login {
            Login::User(user) => format!("{} as {user}", self.key()),
            Login::Unstated | Login::Secret { .. } => self.key(),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if matches!(&self.place, SourcePlace::Git { url, .. } if url.contains("://")) {
            out.write_str("git+")?;
        }
        out.write_str(&self.location())?;
        if let Some(reference) = self.reference() {
            write!(out, "@{reference}")?;
        }
        if !self.inside.is_empty() {
            write!(out, "{SUBDIRECTORY}{}", self.inside)?;
        }
        Ok(())
    }
}

/// Joins a relative path to a folder by its text alone; none if it climbs out.
pub fn join_inside(folder: &str, relative: &str) -> Option<String> {
    let mut steps = Vec::new();
    for step in folder.split('/').chain(relative.split('/')) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()?),
            name => steps.push(name),
        }
    }
    Some(steps.join("/"))
}

pub(super) fn without_query(url: &str) -> &str {
    url.split_once('?').map_or(url, |(start, _)| start)
}

/// Whether `text` is `user@host:path`, as scp and git write it.
pub(super) fn is_scp_like(text: &str) -> bool {
    let Some((host, _)) = text.split_once(':') else {
        return false;
    };
    !text.contains("://") && host.contains('@') && !host.contains('/') && !host.starts_with('@')
}

pub(super) fn has_archive_ending(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    ARCHIVE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}
