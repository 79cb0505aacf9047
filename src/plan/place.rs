//! Where a live directory may be: apart from its source, from other agents and from the home's own folders.

use std::path::Path;

use crate::catalog::{Session, Target};
use crate::error::{Error, Result};
use crate::store::{Homes, Record};

/// Refuses a live directory that overlaps the bundle that it comes from.
pub fn check_apart_from_source(live: &Path, target: &Target) -> Result<()> {
    match target.provenance.source.local_path() {
        Some(source) if Homes::overlap(live, &source) => {
            Err(overlap(live, &format!("its source {}", source.display())))
        }
        _ => Ok(()),
    }
}

/// Refuses the live directory of a new agent if it overlaps anything else of ours.
pub fn check(session: &Session<'_>, record: &Record, target: &Target) -> Result<()> {
    check_apart_from_source(&record.live(&session.store.homes), target)?;
    check_apart_from_others(session, record)
}

/// Refuses a live directory that overlaps another agent's, or one of the home's own folders.
pub fn check_apart_from_others(session: &Session<'_>, record: &Record) -> Result<()> {
    let homes = &session.store.homes;
    let live = record.live(homes);
    session.store.records.check_recordable(record)?;
    let others = if record.placement.directory.is_some() {
        let own = [
            homes.state(),
            homes.cache.clone(),
            homes.agents(),
            homes.modules(),
            homes.drop_ins(),
        ];
        if let Some(path) = own.iter().find(|path| Homes::overlap(&live, path)) {
            return Err(overlap(&live, &path.display().to_string()));
        }
        session.store.places_taken()?
    } else {
        session.placed()?.to_vec()
    };
    match session.store.overlapping(&record.slug, &live, &others) {
        Some(slug) => Err(overlap(&live, &format!("that of agent `{slug}`"))),
        None => Ok(()),
    }
}

fn overlap(live: &Path, other: &str) -> Error {
    Error::new(format!("{} would overlap {other}", live.display()))
        .with_hint("an agent must stand apart; choose another with --into")
}
