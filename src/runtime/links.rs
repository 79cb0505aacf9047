//! The relative links by which runtimes' folders lead to an agent's one real copy.

use std::path::{Path, PathBuf};

use super::RuntimeState;
use crate::bundle::read_if_file;
use crate::error::Result;
use crate::store::Homes;
use crate::store::durable::{self, Privacy};

/// No link's text is longer, in bytes.
const LONGEST_LINK: u64 = 4096;

/// What is where one of an agent's links should be.
#[derive(PartialEq)]
enum LinkState {
    Right,
    /// Nothing, a link that leads nowhere or to an earlier version, or the file that git makes of a link where it makes no links.
    Lost,
    /// Something of someone else's, which is never replaced.
    Taken,
}

fn state(link: &Path, live: &Path) -> LinkState {
    if !link.exists() || is_link_as_text(link, live) {
        LinkState::Lost
    } else if Homes::resolved(link) == Homes::resolved(live) {
        LinkState::Right
    } else if link.is_symlink() && is_other_version(&Homes::resolved(link), &Homes::resolved(live))
    {
        LinkState::Lost
    } else {
        LinkState::Taken
    }
}

/// A tool keeps each version of a plugin in `plugins/cache/MARKETPLACE/NAME/VERSION`.
fn is_other_version(folder: &Path, live: &Path) -> bool {
    let cache = live.ancestors().nth(3);
    cache.is_some_and(|it| it.ends_with("plugins/cache")) && folder.parent() == live.parent()
}

fn is_link_as_text(link: &Path, live: &Path) -> bool {
    let Ok(Some(text)) = read_if_file(link, LONGEST_LINK) else {
        return false;
    };
    let destination = link.with_file_name(String::from_utf8_lossy(&text).as_ref());
    !link.is_symlink() && Homes::resolved(&destination) == Homes::resolved(live)
}

pub(super) fn observe(links: &[PathBuf], live: &Path, found: &mut RuntimeState) {
    for link in links {
        let shown = link.display();
        match state(link, live) {
            LinkState::Right => {}
            LinkState::Lost => found.lacking.push(format!("its link {shown} is gone")),
            LinkState::Taken => found.foreign.push(format!(
                "{shown} is no longer a link to it, so something else runs there; move that away and upgrade"
            )),
        }
    }
}

/// Makes each link that is lost. Returns whether there was one.
pub(super) fn restore(links: &[PathBuf], live: &Path) -> Result<bool> {
    let mut has_made_any = false;
    for link in links {
        if state(link, live) == LinkState::Lost
            && let Some(folder) = link.parent()
        {
            durable::create_folders(folder, Privacy::Usual)?;
            durable::remove(link)?;
            let real = Homes::resolved(live);
            let destination = pathdiff::diff_paths(&real, Homes::resolved(folder)).unwrap_or(real);
            durable::create_link(destination.to_string_lossy().as_bytes(), link)?;
            durable::flush(folder)?;
            has_made_any = true;
        }
    }
    Ok(has_made_any)
}

/// Removes the links that lead to an agent, or nowhere.
pub(super) fn remove(links: &[PathBuf], live: &Path) -> Result<()> {
    for link in links {
        if (link.is_symlink() && state(link, live) != LinkState::Taken)
            || is_link_as_text(link, live)
        {
            durable::remove(link)?;
            link.parent().map_or(Ok(()), durable::flush)?;
        }
    }
    Ok(())
}
