//! The relative links by which runtimes' folders lead to an agent's one real copy.

use std::path::Path;

use crate::error::Result;
use crate::store::durable::{self, Privacy};
use crate::store::{Homes, Record};

/// What is where one of an agent's links should be.
#[derive(PartialEq)]
pub(super) enum LinkState {
    Right,
    /// Nothing, or a link that leads nowhere.
    Lost,
    /// Something of someone else's, which is never replaced.
    Taken,
}

pub(super) fn state(link: &Path, live: &Path) -> LinkState {
    if !link.exists() {
        LinkState::Lost
    } else if Homes::resolved(link) == Homes::resolved(live) {
        LinkState::Right
    } else {
        LinkState::Taken
    }
}

/// Makes each of an agent's links that is lost. Returns how many that was.
pub fn mend(homes: &Homes, record: &Record) -> Result<usize> {
    let live = record.live(homes);
    let mut mended = 0;
    for link in &record.runtime_links {
        if state(link, &live) == LinkState::Lost
            && let Some(folder) = link.parent()
        {
            durable::create_folders(folder, Privacy::Usual)?;
            durable::remove(link)?;
            let real = Homes::resolved(&live);
            let destination = pathdiff::diff_paths(&real, Homes::resolved(folder)).unwrap_or(real);
            durable::create_link(destination.to_string_lossy().as_bytes(), link)?;
            durable::flush(folder)?;
            mended += 1;
        }
    }
    Ok(mended)
}

/// Removes the links that lead to an agent, or nowhere.
pub fn remove(homes: &Homes, record: &Record) -> Result<()> {
    let live = record.live(homes);
    for link in &record.runtime_links {
        if link.is_symlink() && state(link, &live) != LinkState::Taken {
            durable::remove(link)?;
            link.parent().map_or(Ok(()), durable::flush)?;
        }
    }
    Ok(())
}
