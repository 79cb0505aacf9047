//! Sources as marketplaces and other installers' records write them.

use crate::error::{Error, Result};
use crate::source::{GitRef, Source};

/// A folder of a repository that is written as git takes it, or as GitHub's `owner/repo`.
pub fn git_source(repository: &str, reference: Option<&str>, folder: &str) -> Result<Source> {
    let is_shorthand = !repository.contains(':') && !repository.starts_with(['/', '.']);
    let address = if is_shorthand {
        format!("git+https://github.com/{repository}")
    } else if repository.contains("://") && !repository.starts_with("git+") {
        format!("git+{repository}")
    } else {
        repository.to_owned()
    };
    let mut source = Source::parse(&address)?;
    if !source.is_repository() {
        return Err(Error::invalid(format!(
            "`{source}` is not the address of a git repository"
        )));
    }
    if let Some(reference) = reference {
        let Some(reference) = GitRef::parse(reference) else {
            return Err(Error::invalid(format!("`{reference}` cannot be a git ref")));
        };
        source = source.with_ref(reference);
    }
    let outside = || Error::invalid(format!("the path `{folder}` leads out of its repository"));
    source.join(folder).ok_or_else(outside)
}

pub fn unread_source(kind: &str) -> Error {
    Error::invalid(format!(
        "its source is of the type `{kind}`, and only paths, git repositories and archives are read"
    ))
}
