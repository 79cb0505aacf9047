//! Source addresses, in the forms that manifests hold and people paste.

use std::fmt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use url::Url;

use crate::error::{Error, Result};
use crate::merge::Digest;
use crate::merge::secrets::mask_text;

const ARCHIVE_ENDINGS: [&str; 4] = [".tar.gz", ".tgz", ".tar", ".zip"];
const SUBDIRECTORY: &str = "#subdirectory=";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// A directory, an archive or one file.
    Path(PathBuf),
    /// An archive or one file.
    Http(String),
    Git {
        url: String,
        reference: Option<String>,
    },
}

/// A place and a path inside it. It prints in a form that parses back, without its credentials.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub place: Place,
    /// `/`-separated, with no `.` or `..`; empty for the root.
    pub inside: String,
    /// The user and password that the address was written with.
    pub(super) login: Option<(String, String)>,
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// Whether `text` is `user@host:path`, as scp and git write it.
fn is_scp_like(text: &str) -> bool {
    let host = text.split_once(':').map(|(host, _)| host).filter(|_| !text.contains("://"));
    host.is_some_and(|host| host.contains('@') && !host.contains('/') && !host.starts_with('@'))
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

impl Source {
    pub fn path(path: impl Into<PathBuf>) -> Source {
        Source { place: Place::Path(path.into()), inside: String::new(), login: None }
    }

    /// Whether a command's argument is a path or URL, and not a slug.
    pub fn is_address(text: &str) -> bool {
        text.contains('/') || text.starts_with('.') || is_scp_like(text)
    }

    /// Whether `text` is `namespace:path`, which only a bundle's includes give a meaning.
    pub fn namespaced(text: &str) -> Option<(&str, &str)> {
        let (name, path) = text.strip_prefix('@').unwrap_or(text).split_once(':')?;
        let is_name = !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
        (is_name && !path.starts_with("//") && !path.starts_with(':')).then_some((name, path))
    }

    pub fn parse(text: &str) -> Result<Source> {
        Source::parse_plainly(text).map_err(|why| {
            Error::new(format!("`{}` is not a source: {why}", mask_text(text)))
                .with_hint("give a path, an archive's URL, or git+https://host/path[@ref][#subdirectory=path]")
        })
    }

    fn parse_plainly(text: &str) -> Result<Source, &'static str> {
        if text.is_empty() || text.starts_with('-') || text.contains(char::is_control) {
            return Err("it is empty, starts with `-`, or holds a control character");
        }
        let (body, inside) =
            text.split_once(SUBDIRECTORY).or_else(|| text.split_once("&subdirectory=")).unwrap_or((text, ""));
        let inside =
            join_inside("", inside.split('&').next().unwrap_or_default()).ok_or("its subdirectory leads outside")?;
        let is_git = body.starts_with("git+");
        let bare = body.strip_prefix("git+").or(body.strip_prefix("zip+")).unwrap_or(body);
        let Some((scheme, rest)) = bare.split_once("://") else {
            let place = match bare.split_once(':') {
                Some((name, after)) if after.starts_with(':') && !name.contains('/') => {
                    return Err("git's remote helpers are not run");
                }
                Some((host, path)) if is_scp_like(bare) => git(&format!("{host}:"), path)?,
                _ if is_git => return Err("`git+` must be followed by https, http, ssh or file"),
                _ => Place::Path(body.into()),
            };
            return Ok(Source { place, inside, login: None });
        };
        let rest = rest.split('#').next().unwrap_or_default();
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user, host) = authority.rsplit_once('@').map_or((None, authority), |(user, host)| (Some(user), host));
        let is_http = matches!(scheme, "http" | "https");
        if authority.starts_with('-') || host.starts_with('-') {
            return Err("its host starts with `-`");
        }
        if is_http
            && (host.is_empty()
                || Url::parse(&format!("{scheme}://{host}{path}")).is_err()
                || host.contains(['\\', '?']))
        {
            return Err("it is not a valid URL");
        }
        let login = user.map(|user| user.split_once(':').unwrap_or((user, "")));
        let origin = match login.filter(|_| !is_http) {
            Some((user, _)) => format!("{scheme}://{user}@{host}"),
            None => format!("{scheme}://{host}"),
        };
        let login = login.filter(|_| is_http).map(|(user, password)| (decoded(user), decoded(password)));
        let (place, within) = match scheme {
            "http" | "https" | "ssh" | "file" if is_git || scheme == "ssh" => (git(&origin, path)?, ""),
            "http" | "https" => {
                pasted(&origin, host, path).unwrap_or_else(|| Ok((Place::Http(format!("{origin}{path}")), "")))?
            }
            "file" => {
                let path = decoded(rest.strip_prefix("localhost").filter(|path| path.starts_with('/')).unwrap_or(rest));
                return Source::parse_plainly(&format!("{}{path}", if path.starts_with('/') { "" } else { "./" }))
                    .map(|source| Source { inside, ..source });
            }
            _ => return Err("its scheme is not one of https, http, ssh and file"),
        };
        Ok(Source { place, inside: join_inside(within, &inside).ok_or("its subdirectory leads outside")?, login })
    }

    pub fn with_inside(&self, inside: String) -> Source {
        Source { inside, ..self.clone() }
    }

    pub fn is_archive(&self) -> bool {
        match &self.place {
            Place::Path(path) => has_archive_ending(path) && !path.is_dir(),
            Place::Http(_) => true,
            Place::Git { .. } => false,
        }
    }

    /// The path of a plain directory or file on this machine.
    pub fn local_path(&self) -> Option<PathBuf> {
        match &self.place {
            Place::Path(path) if !self.is_archive() => Some(path.join(&self.inside).components().collect()),
            _ => None,
        }
    }

    /// Whether reading it goes over the network.
    pub fn is_remote(&self) -> bool {
        match &self.place {
            Place::Path(_) => false,
            Place::Http(_) => true,
            Place::Git { url, .. } => !url.starts_with("file://"),
        }
    }

    pub(super) fn url(&self) -> Option<&str> {
        match &self.place {
            Place::Path(_) => None,
            Place::Http(url) | Place::Git { url, .. } => Some(url),
        }
    }

    /// The same for every spelling of one repository or archive.
    pub(super) fn key(&self) -> String {
        match &self.place {
            Place::Path(path) => path.display().to_string(),
            Place::Git { url, .. } if self.is_remote() => url.trim_end_matches('/').trim_end_matches(".git").to_owned(),
            Place::Http(url) | Place::Git { url, .. } => url.clone(),
        }
    }

    /// The cache entry for a revision: a repository's commit, or an archive's content.
    pub fn entry(&self, revision: &str) -> String {
        match self.place {
            Place::Git { .. } => format!("git/{}-{revision}", Digest::of(self.key()).short()),
            _ => format!("archives/{revision}"),
        }
    }
}

fn has_archive_ending(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    ARCHIVE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// The ref starts at the first `@` in the path, and may hold `/`.
fn git(origin: &str, path: &str) -> Result<Place, &'static str> {
    let (path, reference) = path.split_once('@').map_or((path, None), |(path, reference)| (path, Some(reference)));
    let is_odd = |name: &str| {
        name.is_empty() || name.starts_with('-') || name.contains([' ', '~', '^', ':', '?', '*', '[', '\\', '#'])
    };
    if reference.is_some_and(is_odd) {
        return Err("its ref is not a valid name");
    }
    if path.is_empty() || path.starts_with('-') || origin.starts_with('-') || origin.contains("@-") {
        return Err("it names no repository");
    }
    Ok(Place::Git { url: format!("{origin}{path}"), reference: reference.map(str::to_owned) })
}

/// A repository's address as a browser shows it, with the path inside.
fn pasted<'p>(origin: &str, host: &str, path: &'p str) -> Option<Result<(Place, &'p str), &'static str>> {
    let parts: Vec<&str> = path.trim_matches('/').splitn(5, '/').collect();
    let (path, within) = match parts.as_slice() {
        [owner, repository, "tree" | "blob", reference, within @ ..] if host == "github.com" => {
            (format!("/{owner}/{repository}@{reference}"), within.first().copied().unwrap_or_default())
        }
        [_, _] if host == "github.com" => (path.trim_end_matches('/').to_owned(), ""),
        _ if path.ends_with(".git") || path.contains(".git@") => (path.to_owned(), ""),
        _ => return None,
    };
    Some(git(origin, &path).map(|place| (place, within)))
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Path(path) => write!(out, "{}", path.display())?,
            Place::Http(url) => out.write_str(url)?,
            Place::Git { url, reference } => {
                write!(out, "{}{url}", if url.contains("://") { "git+" } else { "" })?;
                reference.iter().try_for_each(|reference| write!(out, "@{reference}"))?;
            }
        }
        if self.inside.is_empty() { Ok(()) } else { write!(out, "{SUBDIRECTORY}{}", self.inside) }
    }
}
