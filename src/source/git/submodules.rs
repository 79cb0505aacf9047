//! What a commit says about content that it does not hold: its submodules, and its Git LFS server.

use std::collections::HashMap;

use super::remote::GitRemote;
use super::repository::Repository;
use super::tree::CommitTree;
use crate::error::{Error, Result};
use crate::source::address::{Source, SourcePlace, is_scp_like};
use crate::source::reference::CommitId;
use crate::source::resolved::ResolvedSource;

impl GitRemote<'_> {
    /// For each of `paths`, the place in a submodule that it stands for; none if git would not check that out either.
    pub fn in_submodules(
        self,
        commit: &CommitId,
        paths: &[&str],
    ) -> Result<Vec<Result<Option<ResolvedSource>>>> {
        self.with_commits(&[commit], |mirror| {
            let tree = mirror.list_with_links(commit, &[])?;
            let settings = config_file(mirror, &tree, ".gitmodules");
            let located = paths.iter().map(|path| {
                let real = tree.follow(path).unwrap_or_default();
                let top = tree.submodule_around(&real).unwrap_or_default();
                let settings = settings.as_ref().map_err(Error::clone)?;
                let sections = settings
                    .iter()
                    .filter(|(_, value)| value.trim_end_matches('/') == top);
                let section = sections
                    .filter_map(|(key, _)| key.strip_suffix(".path"))
                    .max();
                let setting = |key| settings.get(&format!("{}.{key}", section?));
                if setting("update").is_some_and(|it| it == "none") {
                    return Ok(None);
                }
                let url = setting("url")
                    .ok_or_else(|| Error::new(".gitmodules has no address for it"))?;
                let inside = real[top.len()..].trim_start_matches('/');
                let recorded = mirror.read(["rev-parse", &format!("{commit}:{top}")])?;
                let source = submodule_source(self.source, url)?.with_inside(inside.to_owned());
                source.at(recorded.trim()).map(Some)
            });
            Ok(located.collect())
        })
    }

    /// The server that the commit's `.lfsconfig` names.
    pub fn lfs_url(self, commit: &CommitId) -> Result<Option<String>> {
        self.with_commits(&[commit], |mirror| {
            let tree = mirror.list(commit, &[".lfsconfig"])?;
            let mut settings = config_file(mirror, &tree, ".lfsconfig")?;
            Ok(settings
                .remove("lfs.url")
                .or_else(|| settings.remove("remote.origin.lfsurl")))
        })
    }
}

/// The settings in a file of git's own format. Nothing that it includes is read.
fn config_file(
    mirror: &Repository<'_>,
    tree: &CommitTree,
    name: &str,
) -> Result<HashMap<String, String>> {
    let Some(blob) = tree.items.get(name).and_then(|item| item.regular_blob()) else {
        return Ok(HashMap::new());
    };
    mirror.fetch_blobs([blob])?;
    let listed = mirror.read(["config", "--no-includes", "--blob", blob, "--list", "-z"]);
    let listed = listed.map_err(|error| Error::new(format!("{name} cannot be read: {error}")))?;
    let pairs = listed
        .split('\0')
        .filter_map(|setting| setting.split_once('\n'));
    Ok(pairs
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect())
}

/// Reads a submodule's address as git does. No token is entrusted to it: it gets one only if its origin has one.
fn submodule_source(parent: &Source, written: &str) -> Result<Source> {
    let mut url = written.to_owned();
    if written.starts_with("./") || written.starts_with("../") {
        url = parent.location().trim_end_matches('/').to_owned();
        for step in written.split('/').filter(|step| !matches!(*step, "" | ".")) {
            let path_start = match url.split_once("://") {
                Some((scheme, _)) => scheme.len() + "://".len(),
                None => url.find(':').unwrap_or_default(),
            };
            match (step, url[path_start..].rfind(['/', ':'])) {
                ("..", Some(at)) if url[path_start + at..].starts_with('/') => {
                    url.truncate(path_start + at)
                }
                ("..", Some(0)) if !url.ends_with(':') => url.truncate(path_start + 1),
                ("..", _) => {
                    return Err(Error::new(format!(
                        "its address `{written}` leads off the server"
                    )));
                }
                _ if url.ends_with(':') => url += step,
                _ => url = format!("{url}/{step}"),
            }
        }
    }
    let mut source = Source::parse(&match url {
        _ if is_scp_like(&url) => url,
        _ if url.starts_with('/') => format!("git+file://{url}"),
        _ => format!("git+{url}"),
    })?;
    if parent.is_remote() && !source.is_remote() {
        return Err(Error::new(format!(
            "a remote repository may not name the local {source}"
        )));
    }
    // Authors record the ssh address that they push to, and those who read over HTTPS often have no key.
    if let (Some(own), Some(web)) = (
        parent.url().filter(|it| it.starts_with("https://")),
        source.web_url(),
    ) && source.url().is_some_and(|it| !it.starts_with("http"))
        && own.split('/').nth(2) == web.split('/').nth(2)
    {
        source.place = SourcePlace::Git {
            url: web,
            reference: None,
        };
    }
    Ok(source)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn located(parent: &str, written: &str) -> Result<String> {
        submodule_source(&Source::parse(parent)?, written).map(|it| it.to_string())
    }

    #[test]
    fn an_address_is_read_as_git_reads_it() {
        for (parent, written, meant) in [
            (
                "git+https://h/o/r.git@v1",
                "../lib.git",
                "git+https://h/o/lib.git",
            ),
            (
                "git+https://me@h/o/r/",
                "../../p/lib",
                "git+https://me@h/p/lib",
            ),
            ("git+https://h/o/r", "./lib", "git+https://h/o/r/lib"),
            ("git@h:o/r", "../../p/lib", "git@h:p/lib"),
            ("git+file:///srv/r", "/srv/lib", "git+file:///srv/lib"),
            (
                "git+https://h/o/r",
                "git@h:o/lib.git",
                "git+https://h/o/lib.git",
            ),
            ("git+https://h/o/r", "git@other:o/lib", "git@other:o/lib"),
        ] {
            assert_eq!(located(parent, written).unwrap(), meant);
        }
    }

    #[test]
    fn a_remote_repository_names_nothing_on_this_machine() {
        for written in [
            "/srv/lib",
            "file:///srv/lib",
            "lib",
            "../../../lib",
            "ext::x",
            "-x",
        ] {
            for parent in ["git+https://h/o/r", "git+ssh://h:22/o/r", "git@h:o/r"] {
                assert!(located(parent, written).is_err(), "{parent} {written}");
            }
        }
    }
}
