//! What a lock may name. The same rules refuse a hostile lock, and keep ours from holding anything
//! that is secret or true of one machine only.

use std::path::{Component, Path};

use super::format::{LockBlock, LockedModule};
use crate::bundle::check_module_id;
use crate::error::{Error, Result};
use crate::redact::mask_urls;
use crate::store::Homes;
use crate::tree::{BundlePath, Slug};

const SCHEMES: [&str; 5] = ["git+https", "git+http", "git+ssh", "https", "http"];

/// Checks all of a block that can be checked without a disk.
pub(super) fn check_agent(slug: &str, agent: &LockBlock) -> Result<()> {
    for name in std::iter::once(slug).chain(agent.bundle.as_deref()) {
        if !Slug::is_spelled_as_one(name) {
            return Err(Error::invalid(format!("`{name}` is not a slug")));
        }
    }
    for path in std::iter::once(&agent.path).chain(&agent.links) {
        check_relative(path)?;
    }
    agent.sources().try_for_each(check_source)?;
    check_revision(agent.revision.as_deref())?;
    if let Some(branch) = &agent.branch
        && (branch.starts_with('-') || branch.contains(char::is_control))
    {
        return Err(Error::invalid(format!("`{branch}` is not a branch")));
    }
    for release in agent.earlier() {
        check_revision(release.revision.as_deref())?;
    }
    for module in &agent.modules {
        check_module_id(&module.id)?;
    }
    for module in agent.modules.iter().chain(&agent.includes) {
        check_module(module)?;
    }
    Ok(())
}

fn check_module(module: &LockedModule) -> Result<()> {
    check_revision(module.revision.as_deref())?;
    if !module.inside.is_empty() {
        check_relative(&module.inside)?;
    }
    module.names.iter().try_for_each(|name| check_public(name))
}

/// A path must go down from its folder, and stay out of git's own files, where commands are named.
fn check_relative(path: &str) -> Result<()> {
    if BundlePath::existing(path).is_err() || path.contains(char::is_control) {
        let message = format!("`{path}` is not a path among the project's files");
        return Err(Error::invalid(message));
    }
    Ok(())
}

fn check_source(source: &str) -> Result<()> {
    check_public(source)?;
    match source.strip_prefix("./") {
        Some("") => Ok(()),
        Some(path) => check_relative(path),
        None if is_remote(source) => Ok(()),
        None => Err(Error::invalid(format!(
            "the source {source} is neither a remote's URL nor a path in the project"
        ))),
    }
}

fn check_public(text: &str) -> Result<()> {
    let masked = mask_urls(text);
    if masked == text {
        return Ok(());
    }
    Err(Error::invalid(format!("{masked} holds a secret")))
}

fn check_revision(revision: Option<&str>) -> Result<()> {
    let Some(revision) = revision else {
        return Ok(());
    };
    let is_hexadecimal = revision.bytes().all(|digit| digit.is_ascii_hexdigit());
    if is_hexadecimal && matches!(revision.len(), 40 | 64) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "`{revision}` is not a whole commit id or digest"
    )))
}

/// Whether an address, as the ledger holds it, is reached over the network.
fn is_remote(address: &str) -> bool {
    if let Some((scheme, _)) = address.split_once("://") {
        return SCHEMES.contains(&scheme);
    }
    // user@host:path
    let Some((login, path)) = address.split_once(':') else {
        return false;
    };
    login.contains('@')
        && !login.contains('/')
        && !login.starts_with(['-', '@'])
        && !path.starts_with(':')
}

/// A path as the lock names it. None if it is outside the project, or leads there through a link.
pub fn portable_path(root: &Path, path: &Path) -> Option<String> {
    let resolved = Homes::resolved(path);
    let real = resolved.strip_prefix(root).ok()?;
    // A link inside the project is part of the clone, so the path may keep it.
    let written = path.strip_prefix(root).unwrap_or(real);
    let steps = written.components().map(|component| match component {
        Component::Normal(step) => step.to_str(),
        _ => None,
    });
    Some(steps.collect::<Option<Vec<_>>>()?.join("/"))
}

/// A source as the lock names it. None if only this machine has it.
pub fn portable_address(root: &Path, address: &str) -> Option<String> {
    if is_remote(address) {
        return Some(address.to_owned());
    }
    if !address.starts_with('/') {
        return None;
    }
    portable_path(root, Path::new(address)).map(|path| format!("./{path}"))
}

/// Refuses a path that leads out of the project or into git's files, as a committed link can.
pub fn check_inside(root: &Path, path: &Path) -> Result<()> {
    let resolved = Homes::resolved(path);
    let inside = resolved.strip_prefix(root).ok().and_then(Path::to_str);
    if inside.is_some_and(|inside| check_relative(inside.trim_end_matches('/')).is_ok()) {
        return Ok(());
    }
    let place = if resolved == path {
        format!("{} is", path.display())
    } else {
        format!(
            "{} leads to {}, which is",
            path.display(),
            resolved.display()
        )
    };
    Err(Error::invalid(format!(
        "{place} not among the files of the project {}",
        root.display()
    )))
}
