//! The addresses that a forge's pages have in a browser.

use percent_encoding::percent_decode_str;

/// A page of a repository.
pub struct RepositoryPage {
    /// The repository's path on its host, with `@REF` if the page names one.
    pub repository: String,
    pub inside: String,
}

/// None if `path` on `host` is not known to be a repository's page.
pub fn page(host: &str, path: &str) -> Option<RepositoryPage> {
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let path = path.trim_end_matches('/');
    // Azure DevOps may run on any host. Its pages have the folder and the ref, as `GBmain`, in the query.
    if path
        .split_once("/_git/")
        .is_some_and(|(_, name)| !name.contains('/') || name.contains('@'))
    {
        let field = |name| {
            url::form_urlencoded::parse(query.as_bytes())
                .find(|it| it.0 == name)
                .map(|it| it.1)
        };
        let reference = field("version").and_then(|it| Some(format!("@{}", it.get(2..)?)));
        return Some(RepositoryPage {
            repository: format!("{path}{}", reference.unwrap_or_default()),
            inside: without_manifest(&field("path").unwrap_or_default()).to_owned(),
        });
    }
    // So may GitLab.
    for marker in ["/-/tree/", "/-/blob/"] {
        if let Some((repository, rest)) = path.split_once(marker) {
            return Some(in_tree(repository, rest));
        }
    }
    let steps: Vec<&str> = path.trim_start_matches('/').split('/').collect();
    let host = host.trim_start_matches("www.");
    match (host, steps.as_slice()) {
        ("github.com", [owner, name, "tree" | "blob", rest @ ..])
        | ("bitbucket.org", [owner, name, "src", rest @ ..])
        | ("codeberg.org", [owner, name, "src", "branch" | "tag" | "commit", rest @ ..])
            if !rest.is_empty() =>
        {
            Some(in_tree(&format!("/{owner}/{name}"), &rest.join("/")))
        }
        ("github.com", [owner, name, "commit", reference])
        | ("github.com", [owner, name, "releases", "tag", reference]) => {
            Some(in_tree(&format!("/{owner}/{name}"), reference))
        }
        ("github.com" | "gitlab.com" | "bitbucket.org" | "codeberg.org", [_, name, rest @ ..])
            if rest.is_empty() || name.contains('@') =>
        {
            Some(whole(path))
        }
        _ if path.ends_with(".git") || path.contains(".git@") => Some(whole(path)),
        _ => None,
    }
}

fn whole(repository: &str) -> RepositoryPage {
    RepositoryPage {
        repository: repository.to_owned(),
        inside: String::new(),
    }
}

/// `rest` is `REF/PATH`. Only the repository knows where a ref with a `/` ends, so the first step
/// stands for the ref until it is resolved.
fn in_tree(repository: &str, rest: &str) -> RepositoryPage {
    let (reference, inside) = rest.split_once('/').unwrap_or((rest, ""));
    RepositoryPage {
        repository: format!("{repository}@{}", decoded(reference)),
        inside: without_manifest(&decoded(inside)).to_owned(),
    }
}

/// The page of a manifest stands for its bundle. An Amplifier file can be a bundle by itself.
fn without_manifest(path: &str) -> &str {
    for manifest in crate::bundle::manifest_names() {
        if manifest.starts_with("bundle.") {
            continue;
        }
        if let Some(folder) = path.strip_suffix(manifest)
            && (folder.is_empty() || folder.ends_with('/'))
        {
            return folder;
        }
    }
    path
}

/// Undoes percent-encoding.
pub fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
