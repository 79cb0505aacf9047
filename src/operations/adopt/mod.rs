//! `adopt`: tracks copies that something else has made, and writes none of their files.

mod base;
mod copy;
mod finders;
mod from_home;
mod mirror;
mod taken;

use std::collections::BTreeMap;

pub use base::BaseChoice;
pub use copy::{CopyEvidence, FoundCopy, NO_BASE, adopt};
use finders::PossibleCopy;
pub(super) use finders::search_folders;
pub use from_home::move_in;
use taken::TakenNames;

use super::running::{Bottleneck, RunMode, for_each};
use super::{AgentFailure, AgentLabel, Attempt, Outcome, PlacementRequest};
use crate::catalog::Session;
use crate::catalog::registry::installers::Installer;
use crate::error::Result;
use crate::runtime::WantedRuntimes;
use crate::wording::{PROGRAM, listed};

/// The results of `adopt --all`.
pub struct Adoptions {
    pub attempts: Vec<(Option<Installer>, Attempt<Outcome>)>,
    /// How many copies were agents already.
    pub tracked: usize,
}

/// Adopts every copy that a finder knows of, and that is no agent yet. One that cannot be adopted fails alone.
pub fn adopt_all(
    session: &Session<'_>,
    wanted: WantedRuntimes<'_>,
    mode: RunMode,
) -> Result<Adoptions> {
    let mut taken = TakenNames::by_agents(session)?;
    let mut copies = finders::recorded(session, &mut taken)?;
    let bottleneck = match copies.is_empty() {
        true => Bottleneck::Disk,
        false => Bottleneck::Remotes,
    };
    copies.extend(finders::in_runtimes(session, wanted.names, &mut taken)?);
    let bottleneck = bottleneck.unless_site(session, wanted.names);
    let results = for_each(session, &copies, bottleneck, |found| {
        adopt_found(session, found, wanted, mode)
    });

    let mut attempts = Vec::new();
    let mut skipped: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (found, result) in copies.into_iter().zip(results) {
        match (result.transpose(), found.runtimes, found.folder) {
            (Some(result), ..) => {
                let failure = |error| AgentFailure::new(AgentLabel::named(&found.name), error);
                attempts.push((found.installer, result.map_err(failure)));
            }
            (None, Some(runtimes), _) => {
                let reason = format!(
                    " in {}, as no copy of a registered bundle",
                    listed(&runtimes)
                );
                skipped.entry(reason).or_default().push(found.name);
            }
            (None, None, folder) => {
                let reason = ", as unlike the source that an installer has recorded for its name";
                let paths = skipped.entry(reason.to_owned()).or_default();
                paths.extend(folder.map(|folder| folder.display().to_string()));
            }
        }
    }
    for (reason, names) in skipped.iter().filter(|(_, names)| !names.is_empty()) {
        let names = listed(names);
        session.warn(format!(
            "left alone{reason}: {names}; to track one: {PROGRAM} adopt SOURCE --into DIR"
        ));
    }
    let tracked = taken
        .seen
        .values()
        .filter(|is_tracked| **is_tracked)
        .count();
    Ok(Adoptions { attempts, tracked })
}

fn adopt_found(
    session: &Session<'_>,
    found: &PossibleCopy,
    wanted: WantedRuntimes<'_>,
    mode: RunMode,
) -> Result<Option<Outcome>> {
    let Some(source) = found.source.as_ref().map_err(Clone::clone)? else {
        return Ok(None);
    };
    let names = found.runtimes.as_deref().unwrap_or(wanted.names);
    let copy = FoundCopy {
        request: &source.request,
        base: &source.base,
        placement: PlacementRequest {
            slug: source.slug.as_deref(),
            into: found.folder.as_deref(),
            runtimes: WantedRuntimes { names, ..wanted },
        },
        evidence: source.evidence,
        installer: found.installer,
    };
    adopt(session, &copy, mode)
}
