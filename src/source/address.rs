//! Source addresses, in the forms that manifests hold and people paste.

use std::fmt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use url::Url;

use crate::error::{Error, Result};
use crate::merge::redact::mask_text;
use crate::tree::Digest;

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
    let host = text
        .split_once(':')
        .map(|(host, _)| host)
        .filter(|_| !text.contains("://"));
    host.is_some_and(|host| host.contains('@') && !host.contains('/') && !host.starts_with('@'))
}

/// Splits off the value of `subdirectory`, which may be one of several `&key=value` pairs after a `#`.
fn split_subdirectory(text: &str) -> (&str, &str) {
    let later = || {
        let (body, fragment) = text.split_once('#')?;
        Some((body, fragment.split_once("&subdirectory=")?.1))
    };
    let (body, value) = text
        .split_once(SUBDIRECTORY)
        .or_else(later)
        .unwrap_or((text, ""));
    // A folder may be called `R&D`.
    let is_pair = |rest: &str| {
        rest.split_once('=')
            .is_some_and(|(key, _)| !key.contains(['/', '&']))
    };
    let end = value
        .match_indices('&')
        .map(|(at, _)| at)
        .find(|at| is_pair(&value[at + 1..]));
    (body, &value[..end.unwrap_or(value.len())])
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
        Source {
            place: Place::Path(path.into()),
            inside: String::new(),
            login: None,
        }
    }

    /// Whether a command's argument is a path or URL, and not a slug.
    pub fn is_address(text: &str) -> bool {
        text.contains('/') || text.starts_with('.') || is_scp_like(text)
    }

    /// Whether `text` is `namespace:path`, which only a bundle's includes give a meaning.
    pub fn namespaced(text: &str) -> Option<(&str, &str)> {
        let (name, path) = text.strip_prefix('@').unwrap_or(text).split_once(':')?;
        let is_name = !name.is_empty()
            && name
                .chars()
                .all(|letter| letter.is_alphanumeric() || "-_.".contains(letter));
        (is_name && !path.starts_with("//") && !path.starts_with(':')).then_some((name, path))
    }

    pub fn parse(text: &str) -> Result<Source> {
        // The ledger keeps the printed form, so an address that would come back as another must not get in.
        let reads_back = |source: Source| match Source::parse_plainly(&source.to_string()) {
            Ok(again) if (&again.place, &again.inside) == (&source.place, &source.inside) => {
                Ok(source)
            }
            _ => Err("it can be read in more than one way"),
        };
        Source::parse_plainly(text).and_then(reads_back).map_err(|why| {
            Error::new(format!("`{}` is not a source: {why}", mask_text(text)))
                .with_hint("give a path, an archive's URL, or git+https://host/path[@ref][#subdirectory=path]")
        })
    }

    fn parse_plainly(text: &str) -> Result<Source, &'static str> {
        if text.is_empty() || text.starts_with('-') || text.contains(char::is_control) {
            return Err("it is empty, starts with `-`, or holds a control character");
        }
        let (body, inside) = split_subdirectory(text);
        let inside = join_inside("", inside).ok_or("its subdirectory leads outside")?;
        let is_git = body.starts_with("git+");
        let bare = body
            .strip_prefix("git+")
            .or(body.strip_prefix("zip+"))
            .unwrap_or(body);
        let Some((scheme, rest)) = bare.split_once("://") else {
            let place = match bare.split_once(':') {
                Some((name, after)) if after.starts_with(':') && !name.contains('/') => {
                    return Err("git's remote helpers are not run");
                }
                Some((host, path)) if is_scp_like(bare) => git(&format!("{host}:"), path)?,
                _ if is_git => return Err("`git+` must be followed by https, http, ssh or file"),
                _ => Place::Path(body.into()),
            };
            return Ok(Source {
                place,
                inside,
                login: None,
            });
        };
        let rest = rest.split('#').next().unwrap_or_default();
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user, host) = authority
            .rsplit_once('@')
            .map_or((None, authority), |(user, host)| (Some(user), host));
        let is_http = matches!(scheme, "http" | "https");
        if authority.starts_with('-') || host.starts_with('-') {
            return Err("its host starts with `-`");
        }
        if is_git && scheme == "file" && !matches!(host, "" | "localhost") {
            return Err("git needs the whole path, as in git+file:///srv/repo");
        }
        let port = host
            .rsplit(']')
            .next()
            .and_then(|host| host.split_once(':'))
            .map(|(_, port)| port);
        if scheme != "file" && port.is_some_and(|port| port.parse::<u16>().is_err()) {
            return Err(
                "its port is not a number (in a password, write `/` as %2F and `#` as %23)",
            );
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
        let login = login
            .filter(|_| is_http)
            .map(|(user, password)| (decoded(user), decoded(password)));
        let (place, within) = match scheme {
            "http" | "https" | "ssh" | "file" if is_git || scheme == "ssh" => {
                (git(&origin, path)?, String::new())
            }
            "http" | "https" => pasted(&origin, host, path)
                .unwrap_or_else(|| Ok((Place::Http(format!("{origin}{path}")), String::new())))?,
            "file" => {
                let path = decoded(
                    rest.strip_prefix("localhost")
                        .filter(|path| path.starts_with('/'))
                        .unwrap_or(rest),
                );
                let path = if path.starts_with('/') {
                    path
                } else {
                    format!("./{path}")
                };
                (Place::Path(path.into()), String::new())
            }
            _ => return Err("its scheme is not one of https, http, ssh and file"),
        };
        Ok(Source {
            place,
            inside: join_inside(&within, &inside).ok_or("its subdirectory leads outside")?,
            login,
        })
    }

    pub fn with_inside(&self, inside: String) -> Source {
        Source {
            inside,
            ..self.clone()
        }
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
            Place::Path(path) if !self.is_archive() => {
                Some(path.join(&self.inside).components().collect())
            }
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
            Place::Git { url, .. } if self.is_remote() => url
                .trim_end_matches('/')
                .trim_end_matches(".git")
                .to_owned(),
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
    let (path, reference) = path
        .split_once('@')
        .map_or((path, None), |(path, reference)| (path, Some(reference)));
    let is_odd = |name: &str| {
        name.is_empty()
            || name.starts_with('-')
            || name.contains([' ', '~', '^', ':', '?', '*', '[', '\\', '#'])
    };
    if reference.is_some_and(is_odd) {
        return Err("its ref is not a valid name");
    }
    if path.is_empty() || path.starts_with('-') || origin.starts_with('-') || origin.contains("@-")
    {
        return Err("it names no repository");
    }
    Ok(Place::Git {
        url: format!("{origin}{path}"),
        reference: reference.map(str::to_owned),
    })
}

/// A repository's address as a browser shows it, with the path inside.
fn pasted(origin: &str, host: &str, path: &str) -> Option<Result<(Place, String), &'static str>> {
    let page = path
        .split('?')
        .next()
        .unwrap_or_default()
        .trim_end_matches('/');
    let parts: Vec<&str> = page.trim_start_matches('/').splitn(4, '/').collect();
    let in_tree = |repository: &str, rest: &str| {
        let (reference, within) = rest.split_once('/').unwrap_or((rest, ""));
        (format!("{repository}@{reference}"), decoded(within))
    };
    let (path, within) = match (
        parts.as_slice(),
        page.split_once("/-/tree/").or(page.split_once("/-/blob/")),
    ) {
        ([owner, name, "tree" | "blob", rest], _) if host == "github.com" => {
            in_tree(&format!("/{owner}/{name}"), rest)
        }
        // GitLab, on any host.
        (_, Some((repository, rest))) => in_tree(repository, rest),
        ([_, name, rest @ ..], _)
            if host == "github.com" && (rest.is_empty() || name.contains('@')) =>
        {
            (page.to_owned(), String::new())
        }
        _ if page.ends_with(".git") || page.contains(".git@") => (page.to_owned(), String::new()),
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
                write!(
                    out,
                    "{}{url}",
                    if url.contains("://") { "git+" } else { "" }
                )?;
                reference
                    .iter()
                    .try_for_each(|reference| write!(out, "@{reference}"))?;
            }
        }
        if self.inside.is_empty() {
            Ok(())
        } else {
            write!(out, "{SUBDIRECTORY}{}", self.inside)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(text: &str) -> String {
        Source::parse(text)
            .unwrap_or_else(|error| panic!("{error}"))
            .to_string()
    }

    #[test]
    fn the_ref_starts_at_the_first_at_sign_of_the_path() {
        let source =
            Source::parse("git+ssh://git@host/a/b@release/1@x#subdirectory=./m//n/").unwrap();
        assert_eq!(
            source.place,
            Place::Git {
                url: "ssh://git@host/a/b".into(),
                reference: Some("release/1@x".into())
            }
        );
        assert_eq!(source.inside, "m/n");
    }

    #[test]
    fn pasted_addresses_take_their_usual_form() {
        for (pasted, usual) in [
            ("https://github.com/o/r/", "git+https://github.com/o/r"),
            (
                "https://github.com/o/r?tab=readme",
                "git+https://github.com/o/r",
            ),
            (
                "https://github.com/o/r@feature/x",
                "git+https://github.com/o/r@feature/x",
            ),
            (
                "https://github.com/o/r/tree/v1/a/b%20c",
                "git+https://github.com/o/r@v1#subdirectory=a/b c",
            ),
            (
                "https://host/g/s/r/-/tree/main/a?ref_type=heads",
                "git+https://host/g/s/r@main#subdirectory=a",
            ),
            ("https://host/r.git/", "git+https://host/r.git"),
            (
                "https://github.com/o/r/archive/main.tar.gz",
                "https://github.com/o/r/archive/main.tar.gz",
            ),
            ("git@host:o/r@v1", "git@host:o/r@v1"),
            ("ssh://git@[::1]:2222/r", "git+ssh://git@[::1]:2222/r"),
            (
                "zip+https://host/a.zip#subdirectory=b",
                "https://host/a.zip#subdirectory=b",
            ),
            ("file://localhost/a%20b", "/a b"),
            ("file://a/b", "./a/b"),
        ] {
            assert_eq!(printed(pasted), usual);
        }
    }

    #[test]
    fn a_subdirectory_ends_at_the_next_pair_and_not_at_any_ampersand() {
        for fragment in [
            "subdirectory=R&D/a",
            "egg=x&subdirectory=R&D/a",
            "subdirectory=R&D/a&egg=x",
        ] {
            assert_eq!(
                printed(&format!("git+https://host/r#{fragment}")),
                "git+https://host/r#subdirectory=R&D/a"
            );
        }
        assert_eq!(
            printed("https://host/get?a=1&subdirectory=b"),
            "https://host/get?a=1&subdirectory=b"
        );
    }

    #[test]
    fn a_password_is_printed_neither_with_an_address_nor_with_its_refusal() {
        for scheme in ["https", "git+https", "git+ssh", "ftp"] {
            for password in [
                "hunter2",
                "hunter2@x",
                "hunter2/x",
                "x/hunter2",
                "x#hunter2",
                "x?hunter2",
                "hunter2%2F",
            ] {
                let parsed = Source::parse(&format!("{scheme}://me:{password}@host/r"));
                let said =
                    parsed.map_or_else(|error| error.to_string(), |source| source.to_string());
                assert!(!said.contains("hunter2"), "{said}");
            }
        }
    }

    #[test]
    fn what_git_could_take_for_an_option_or_a_program_is_refused() {
        for text in [
            "--upload-pack=x",
            "ext::sh -c x",
            "git+ext::x",
            "git+ssh://-oProxyCommand=x/r",
            "git+ssh://git@-x/r",
            "git@host:-x",
            "git+https://host/r@--x",
            "git+https://host/r@a:b",
            "git+https://host/r#subdirectory=a/../..",
            "https://github.com/o/r/tree/main/%2E%2E/x",
            "git+https://host/r\n",
        ] {
            assert!(Source::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn an_address_that_would_read_back_as_another_is_refused() {
        for text in [
            "file:///a%23subdirectory=b",
            "https://github.com/o/r/tree/main/a&b=c",
            "file:///a%0Ab",
        ] {
            assert!(Source::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_repositorys_path_cannot_be_relative() {
        assert!(
            Source::parse("git+file://./repo")
                .unwrap_err()
                .to_string()
                .contains("the whole path")
        );
    }

    #[test]
    fn spellings_of_one_repository_share_a_cache_entry() {
        let entry = |text| Source::parse(text).unwrap().entry("c");
        assert_eq!(
            entry("git+https://me:x@host/r.git@main"),
            entry("git+https://host/r/#subdirectory=a")
        );
        assert_ne!(entry("git+https://host/r"), entry("git+https://host/fork"));
    }
}
