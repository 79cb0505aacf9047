//! Tells another copy or release of an agent's bundle from a bundle that only has its name.
//!
//! The registry leads from a name to a directory, and a deploy may well put each release in a new
//! one. So the path proves nothing, and the files decide.

use super::fetch;
use super::request::BundleRequest;
use super::session::Session;
use super::target::Target;
use crate::bundle::{self, FolderStamps, Identity, Snapshot};
use crate::document::DecodedText;
use crate::error::{Error, Result};
use crate::merge::Thresholds;
use crate::merge::text::likeness::TextFingerprint;
use crate::store::{Ledger, Record};
use crate::tree::FileState;

/// So many files, spread over a bundle, stand for all of them.
const MOST_COMPARED: usize = 64;
/// A larger file is only the same or not.
const LARGEST_COMPARED: u64 = 4 << 20;

/// Whether the registry leads to a namesake of the agent's bundle, and not to that bundle.
pub fn is_namesake(session: &Session<'_>, record: &Record, claim: &BundleRequest) -> Result<bool> {
    if claim.origin.is_same_source(record.origin()) {
        return Ok(false);
    }
    let release = Target::release(&session.store.ledger, record)?;
    is_namesake_of(session, record, &release, claim)
}

/// Like [`is_namesake`], for an agent whose release is `known`.
pub fn is_namesake_of(
    session: &Session<'_>,
    record: &Record,
    known: &Target,
    claim: &BundleRequest,
) -> Result<bool> {
    if belongs_to_another_agent(session, record, claim)? {
        return Ok(true);
    }
    // A bundle that cannot be read may be the agent's own deploy, whose fault must be heard.
    let Ok(fetched) = fetch::bundle(session, claim) else {
        return Ok(false);
    };
    let identity = match &fetched.identity {
        Some(identity) if identity.manifest.is_some() => identity.clone(),
        _ if known.identity.manifest.is_some() => return Ok(false),
        _ => Identity::plain(&known.identity.bundle_slug),
    };
    let other = fetched.into_target(identity);
    Ok(likeness(&session.store.ledger, known, &other)? < Thresholds::SAME_TEXT)
}

/// Whether the directory of a new agent may have been copied from its target, or else from `base`.
pub fn is_copy(
    session: &Session<'_>,
    record: &Record,
    target: &Target,
    base: Option<&Snapshot>,
) -> Result<bool> {
    let as_target = |files: &Snapshot| Target {
        root: Some(files.root.clone()),
        ..Target::stored(record, files.listing.clone(), target.id)
    };
    let root = record.live(&session.store.homes);
    // A copy that would be refused as a bundle, as for a link that leaves it, is judged by the files that both have.
    let files = session.sources.read_directory(&root).or_else(|_| {
        let live = bundle::observe_live(
            &root,
            &target.listing,
            &target.listing,
            &mut FolderStamps::default(),
        )?;
        Ok::<_, Error>(Snapshot {
            root,
            listing: live.files,
        })
    })?;
    let (ledger, copy) = (&session.store.ledger, as_target(&files));
    if likeness(ledger, &copy, target)? >= Thresholds::SAME_TEXT {
        return Ok(true);
    }
    base.map_or(Ok(false), |base| {
        Ok(likeness(ledger, &copy, &as_target(base))? >= Thresholds::SAME_TEXT)
    })
}

/// Two agents of one bundle name that never had the same source are kept apart on purpose, however
/// alike they are: a fork that was installed under another slug, say.
fn belongs_to_another_agent(
    session: &Session<'_>,
    record: &Record,
    claim: &BundleRequest,
) -> Result<bool> {
    let ledger = &session.store.ledger;
    if !std::path::Path::new(&*record.origin().address).exists() {
        return Ok(false);
    }
    for other in session.agents_as_first_seen()? {
        if other.slug != record.slug && other.origin().is_same_source(&claim.origin) {
            let had_ours = has_had(ledger, other, record)? || has_had(ledger, record, other)?;
            return Ok(!had_ours);
        }
    }
    Ok(false)
}

/// Whether `agent` once had the source that `other` has now.
fn has_had(ledger: &Ledger, agent: &Record, other: &Record) -> Result<bool> {
    let history = ledger.history(&agent.slug)?;
    let mut earlier = history.iter().filter_map(|entry| entry.before.as_ref());
    Ok(earlier.any(|before| before.origin().is_same_source(other.origin())))
}

/// From 0 to 1: the mean of how alike the manifests are, and how alike the other files are. Neither
/// decides alone, since unrelated bundles share boilerplate in the one and libraries in the other.
fn likeness(ledger: &Ledger, one: &Target, other: &Target) -> Result<f64> {
    let mut bundles = [one, other];
    bundles.sort_by_key(|bundle| bundle.listing.files().len());
    let [smaller, larger] = bundles;
    let manifest = smaller.identity.manifest_path();
    let mut paths: Vec<&str> = smaller.listing.paths().collect();
    paths.retain(|path| !is_licence(path) && Some(*path) != manifest);
    let stride = paths.len().div_ceil(MOST_COMPARED).max(1);

    let mut of_files = Vec::new();
    for path in paths.into_iter().step_by(stride) {
        of_files.push(file_likeness(ledger, (smaller, path), (larger, path))?);
    }
    let mut halves = Vec::from_iter(mean(&of_files));
    // A bundle of one file may have been saved under another name.
    if let (Some(path), Some(other_path)) = (manifest, larger.identity.manifest_path()) {
        halves.push(file_likeness(
            ledger,
            (smaller, path),
            (larger, other_path),
        )?);
    }
    Ok(mean(&halves).unwrap_or(0.0))
}

fn mean(scores: &[f64]) -> Option<f64> {
    if scores.is_empty() {
        return None;
    }
    Some(scores.iter().sum::<f64>() / scores.len() as f64)
}

fn file_likeness(
    ledger: &Ledger,
    (one, path): (&Target, &str),
    (other, other_path): (&Target, &str),
) -> Result<f64> {
    let (Some(state), Some(other_state)) = (one.listing.get(path), other.listing.get(other_path))
    else {
        return Ok(0.0);
    };
    if state.digest == other_state.digest {
        return Ok(1.0);
    }
    let lines = telling_lines(ledger, one, path, &state)?;
    Ok(lines.likeness(&telling_lines(ledger, other, other_path, &other_state)?))
}

/// Unrelated bundles have the very same licence text.
fn is_licence(path: &str) -> bool {
    let name = path.to_lowercase();
    ["license", "licence", "copying"]
        .iter()
        .any(|start| name.starts_with(start))
}

/// The lines of a file, but for those that only give the bundle's name.
fn telling_lines(
    ledger: &Ledger,
    bundle: &Target,
    path: &str,
    state: &FileState,
) -> Result<TextFingerprint> {
    if state.size > LARGEST_COMPARED {
        return Ok(TextFingerprint::default());
    }
    let bytes = bundle.load(path, state, ledger)?;
    let Some(text) = DecodedText::decode(&bytes) else {
        return Ok(TextFingerprint::default());
    };
    let name_line = format!("name: {}", bundle.identity.bundle_slug);
    let lines: Vec<&str> = text
        .body
        .lines()
        .filter(|line| line.trim() != name_line)
        .collect();
    Ok(TextFingerprint::of_lines(&lines.join("\n")))
}
