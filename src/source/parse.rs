//! Reads addresses, in the forms that manifests hold and people paste.

use std::path::Path;

use url::{Position, Url};

use super::address::{
    Login, SUBDIRECTORY, Source, SourcePlace, has_archive_ending, is_scp_like, join_inside,
};
use super::pasted::{self, decoded};
use super::reference::GitRef;
use crate::error::{Error, Result};
use crate::redact::mask_text;

/// A lone name before the `@` that is this long is a token. A shorter one is a user.
const SHORTEST_TOKEN: usize = 20;

/// Why some text is no address.
type AddressFault = &'static str;

impl Source {
    /// Whether a command's argument is a path or URL, and not a slug.
    pub fn is_address(text: &str) -> bool {
        text.contains('/') || text.starts_with('.') || is_scp_like(text)
    }

    /// Splits `namespace:path`, which only a bundle's includes give a meaning.
    pub fn namespaced(text: &str) -> Option<(&str, &str)> {
        let (name, path) = text.strip_prefix('@').unwrap_or(text).split_once(':')?;
        let is_namespace = is_name(name) && !path.starts_with("//") && !path.starts_with(':');
        is_namespace.then_some((name, path))
    }

    /// Reads an address as a manifest or the ledger holds it.
    pub fn parse(text: &str) -> Result<Source> {
        parse_unambiguous(text).map_err(|why| {
            Error::new(format!("`{}` is not a source: {why}", mask_text(text))).with_hint(
                "give a path, an archive's URL, or git+https://host/path[@ref][#subdirectory=path]",
            )
        })
    }

    /// Reads an address as the operator types it: `owner/repo[/path][@ref]` also means GitHub,
    /// unless the current directory has something called `owner`.
    pub fn parse_argument(text: &str) -> Result<Source> {
        Source::parse(github_address(text).as_deref().unwrap_or(text))
    }
}

/// The ledger keeps the printed form, so an address that would come back as another is refused.
fn parse_unambiguous(text: &str) -> Result<Source, AddressFault> {
    let source = parse_address(text)?;
    match parse_address(&source.to_string()) {
        Ok(again) if again.place == source.place && again.inside == source.inside => Ok(source),
        _ => Err("it can be read in more than one way"),
    }
}

fn parse_address(text: &str) -> Result<Source, AddressFault> {
    const OUTSIDE: AddressFault = "its subdirectory leads outside";
    if text.is_empty() || text.starts_with('-') || text.contains(char::is_control) {
        return Err("it is empty, starts with `-`, or holds a control character");
    }
    let (body, subdirectory) = split_subdirectory(text);
    let subdirectory = join_inside("", subdirectory).ok_or(OUTSIDE)?;
    let source = match body.split_once("://") {
        Some((scheme, rest)) => parse_url(scheme, rest)?,
        None => Source::of(parse_path_or_scp(body)?),
    };
    let inside = join_inside(&source.inside, &subdirectory).ok_or(OUTSIDE)?;
    Ok(Source { inside, ..source })
}

fn parse_path_or_scp(text: &str) -> Result<SourcePlace, AddressFault> {
    let bare = text.strip_prefix("git+").unwrap_or(text);
    match bare.split_once(':') {
        Some((name, after)) if after.starts_with(':') && !name.contains('/') => {
            Err("git's remote helpers are not run")
        }
        Some((host, path)) if is_scp_like(bare) => repository(&format!("{host}:"), path),
        _ if text.starts_with("git+") => Err("`git+` must be followed by https, http, ssh or file"),
        _ => Ok(SourcePlace::Path(text.into())),
    }
}

/// The path stays as it was written: it may end in a ref, and git and servers take it literally.
fn parse_url(scheme: &str, rest: &str) -> Result<Source, AddressFault> {
    let rest = rest.split('#').next().unwrap_or_default();
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    match scheme.strip_prefix("zip+").unwrap_or(scheme) {
        "file" => Ok(Source::path(file_path(rest))),
        "git+file" if matches!(authority, "" | "localhost") => {
            repository(&format!("file://{authority}"), path).map(Source::of)
        }
        "git+file" => Err("git needs the whole path, as in git+file:///srv/repo"),
        "ssh" | "git+ssh" => {
            let server = parse_server("ssh", authority)?;
            let origin = match server.username() {
                "" => format!("ssh://{}", host_and_port(&server)),
                user => format!("ssh://{user}@{}", host_and_port(&server)),
            };
            repository(&origin, path).map(Source::of)
        }
        web @ ("http" | "https" | "git+http" | "git+https") => {
            let server = parse_server(web.trim_start_matches("git+"), authority)?;
            let origin = format!("{}://{}", server.scheme(), host_and_port(&server));
            let (place, inside) = if web.starts_with("git+") {
                (repository(&origin, path)?, String::new())
            } else if let Some(page) = pasted::page(host_and_port(&server), path) {
                (repository(&origin, &page.repository)?, page.inside)
            } else {
                (SourcePlace::Http(format!("{origin}{path}")), String::new())
            };
            Ok(Source {
                inside,
                login: login_of(&server),
                ..Source::of(place)
            })
        }
        _ => Err("its scheme is not one of https, http, ssh and file"),
    }
}

fn parse_server(scheme: &str, authority: &str) -> Result<Url, AddressFault> {
    const INVALID: AddressFault = "it is not a valid URL";
    let server = Url::parse(&format!("{scheme}://{authority}")).map_err(|cause| match cause {
        url::ParseError::InvalidPort => {
            "its port is not a number (in a password, write `/` as %2F and `#` as %23)"
        }
        _ => INVALID,
    })?;
    // The url crate ends the host at these, and other programs may not.
    if authority.contains(['\\', '?']) || !server.has_host() {
        return Err(INVALID);
    }
    if authority.starts_with('-') || host_and_port(&server).starts_with('-') {
        return Err("its host starts with `-`");
    }
    Ok(server)
}

fn host_and_port(server: &Url) -> &str {
    &server[Position::BeforeHost..Position::AfterPort]
}

fn login_of(server: &Url) -> Login {
    let user = decoded(server.username());
    let password = decoded(server.password().unwrap_or_default());
    let is_token = user.len() >= SHORTEST_TOKEN && !user.contains('@');
    if is_token || !password.is_empty() {
        Login::Secret { user, password }
    } else if user.is_empty() {
        Login::Unstated
    } else {
        Login::User(server.username().to_owned())
    }
}

/// What follows `file://`. Amplifier's manifests also put relative paths there.
fn file_path(rest: &str) -> String {
    match decoded(rest) {
        path if path.starts_with("localhost/") => path.replacen("localhost", "", 1),
        path if path.starts_with('/') => path,
        path => format!("./{path}"),
    }
}

/// The ref starts at the first `@` in the path, and may hold `/`.
fn repository(origin: &str, path: &str) -> Result<SourcePlace, AddressFault> {
    let (path, reference) = match path.split_once('@') {
        Some((path, written)) => {
            let reference = GitRef::parse(written);
            let reference = reference.ok_or("its ref is not a valid name or version range")?;
            (path, Some(reference))
        }
        None => (path, None),
    };
    if path.is_empty() || path.starts_with('-') || origin.starts_with('-') || origin.contains("@-")
    {
        return Err("it names no repository");
    }
    Ok(SourcePlace::Git {
        url: format!("{origin}{path}"),
        reference,
    })
}

/// The whole address for `owner/repo[/path][@ref][#subdirectory=path]`, or with `#ref`.
fn github_address(text: &str) -> Option<String> {
    let (body, subdirectory) = split_subdirectory(text);
    // `npx skills` and APM write the ref after a `#`.
    let (path, reference) = match body.split_once(['@', '#']) {
        Some((path, reference)) => (path, format!("@{reference}")),
        None => (body, String::new()),
    };
    let (owner, rest) = path.split_once('/')?;
    let (name, folder) = rest.split_once('/').unwrap_or((rest, ""));
    let is_repository = is_name(owner) && !owner.contains('.') && is_name(name);
    // A slip in a local path must not fetch a stranger's repository of that name.
    let is_local = Path::new(owner).symlink_metadata().is_ok() || has_archive_ending(path.as_ref());
    if !is_repository || is_local {
        return None;
    }
    Some(format!(
        "git+https://github.com/{owner}/{name}{reference}{SUBDIRECTORY}{folder}/{subdirectory}"
    ))
}

fn is_name(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|letter| letter.is_alphanumeric() || "-_.".contains(letter))
}

/// Splits off the value of `subdirectory`, which may be one of several `&key=value` after a `#`.
fn split_subdirectory(text: &str) -> (&str, &str) {
    if let Some((body, value)) = text.split_once(SUBDIRECTORY) {
        return (body, before_next_pair(value));
    }
    if let Some((body, fragment)) = text.split_once('#')
        && let Some((_, value)) = fragment.split_once("&subdirectory=")
    {
        return (body, before_next_pair(value));
    }
    (text, "")
}

/// Not every `&` starts a pair: a folder may be called `R&D`.
fn before_next_pair(value: &str) -> &str {
    for (at, _) in value.match_indices('&') {
        if let Some((key, _)) = value[at + 1..].split_once('=')
            && !key.contains(['/', '&'])
        {
            return &value[..at];
        }
    }
    value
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
            SourcePlace::Git {
                url: "ssh://git@host/a/b".into(),
                reference: Some(GitRef::Name("release/1@x".into()))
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
            (
                "https://org@dev.azure.com/org/p/_git/r?path=%2Fskills%2Fpdf&version=GBmain",
                "git+https://org@dev.azure.com/org/p/_git/r@main#subdirectory=skills/pdf",
            ),
            ("https://host/r.git/", "git+https://host/r.git"),
            (
                "https://github.com/o/r/archive/main.tar.gz",
                "https://github.com/o/r/archive/main.tar.gz",
            ),
            (
                "https://github.com/o/r/blob/main/skills/pdf/SKILL.md",
                "git+https://github.com/o/r@main#subdirectory=skills/pdf",
            ),
            (
                "https://github.com/o/r/blob/main/.claude-plugin/plugin.json",
                "git+https://github.com/o/r@main",
            ),
            (
                "https://github.com/o/r/blob/main/a/bundle.md",
                "git+https://github.com/o/r@main#subdirectory=a/bundle.md",
            ),
            (
                "https://github.com/o/r/releases/tag/v1",
                "git+https://github.com/o/r@v1",
            ),
            (
                "https://bitbucket.org/o/r/src/main/a/",
                "git+https://bitbucket.org/o/r@main#subdirectory=a",
            ),
            (
                "https://codeberg.org/o/r/src/branch/main/a",
                "git+https://codeberg.org/o/r@main#subdirectory=a",
            ),
            (
                "git+https://work@host/r@^1.2",
                "git+https://work@host/r@^1.2",
            ),
            (
                "git+https://a-token-that-is-long-enough@host/r",
                "git+https://host/r",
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
    fn an_argument_of_two_names_means_github_unless_it_looks_local() {
        for (typed, meant) in [
            ("o/r", "git+https://github.com/o/r"),
            (
                "o/r/a/b@x/y",
                "git+https://github.com/o/r@x/y#subdirectory=a/b",
            ),
            (
                "o/r@^1#subdirectory=a",
                "git+https://github.com/o/r@^1#subdirectory=a",
            ),
            ("o/r#v1", "git+https://github.com/o/r@v1"),
            ("o/r/a#v1", "git+https://github.com/o/r@v1#subdirectory=a"),
            ("./o/r", "./o/r"),
            ("/o/r", "/o/r"),
            ("o/r.zip", "o/r.zip"),
            // Unit tests run in the package's root.
            ("src/mistyped", "src/mistyped"),
        ] {
            assert_eq!(Source::parse_argument(typed).unwrap().to_string(), meant);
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
        let entry = |text| Source::parse(text).unwrap().key();
        assert_eq!(
            entry("git+https://me:x@host/r.git@main"),
            entry("git+https://host/r/#subdirectory=a")
        );
        assert_ne!(entry("git+https://host/r"), entry("git+https://host/fork"));
    }
}
