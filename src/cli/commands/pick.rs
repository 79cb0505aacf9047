//! Chooses the bundles that `agent install` takes from its sources, and asks about a collection.

use super::run::CommandRun;
use crate::catalog::lookup::{self, SourceContent};
use crate::catalog::registry::{Index, PassedOver};
use crate::catalog::{BundleRequest, InstallCandidate};
use crate::cli::args::InstallArgs;
use crate::cli::terminal::prompts;
use crate::cli::text::listings;
use crate::cli::view::MaskSecrets;
use crate::error::{Error, Result};
use crate::operations::query::collection;
use crate::wording::{PROGRAM, counted, shell_word};

/// An error names this many of a collection's bundles.
const MOST_NAMED: usize = 100;

/// The bundles to install.
#[derive(Default)]
pub(super) struct ChosenBundles {
    pub candidates: Vec<InstallCandidate>,
    /// The candidates are a whole group or collection, some of which may be installed already.
    pub is_group: bool,
    /// Messages about the bundles that the group leaves out.
    pub passed_over: Vec<String>,
}

/// Chooses the bundles. `sources` are the arguments that do not name installed agents.
pub(super) fn choose(
    run: &CommandRun<'_>,
    arguments: &InstallArgs,
    sources: &[String],
) -> Result<ChosenBundles> {
    let session = run.session;
    if arguments.all {
        let candidates = lookup::not_installed(session)?;
        let indexes = session
            .registry()?
            .indexes()
            .filter_map(|location| session.index(location).ok());
        return Ok(ChosenBundles {
            candidates,
            is_group: true,
            passed_over: indexes
                .filter_map(|index| passed_over(&index, index.passed_over()))
                .collect(),
        });
    }
    match sources {
        [source] if !arguments.pick.is_empty() => {
            let index = lookup::collection(session, source)?;
            picked(run, &index, &arguments.pick)
        }
        _ if !arguments.pick.is_empty() => {
            Err(Error::usage("--pick is for one collection at a time")
                .with_hint("separate several names with commas: --pick a,b"))
        }
        // With --slug, a directory with no manifest is a plain one, whatever it holds.
        [source] if arguments.slug.is_none() => from_one(run, source),
        sources => Ok(from_several(run, sources)),
    }
}

fn from_one(run: &CommandRun<'_>, source: &str) -> Result<ChosenBundles> {
    let mut chosen = from_several(run, &[source.to_owned()]);
    let [
        InstallCandidate {
            request: Ok(request),
            ..
        },
    ] = chosen.candidates.as_mut_slice()
    else {
        return Ok(chosen);
    };
    *request = match lookup::content(run.session, request.clone()) {
        SourceContent::Bundle(read) => *read,
        SourceContent::Collection(index) => match lookup::principal(&index) {
            Some(principal) => principal,
            None if run.can_ask() => return picked(run, &index, &ask(&index)?),
            None => return Err(needs_pick(&index, source)),
        },
    };
    Ok(chosen)
}

fn from_several(run: &CommandRun<'_>, sources: &[String]) -> ChosenBundles {
    let mut chosen = ChosenBundles::default();
    for source in sources {
        match lookup::bundles(run.session, source) {
            Ok(requests) => {
                let requests = requests
                    .into_iter()
                    .map(|it| lookup::published(run.session, it));
                chosen
                    .candidates
                    .extend(requests.map(InstallCandidate::from));
            }
            Err(error) => chosen.candidates.push(InstallCandidate {
                name: source.clone(),
                request: Err(error),
            }),
        }
    }
    chosen.is_group = chosen.candidates.len() > sources.len();
    chosen
}

fn picked(run: &CommandRun<'_>, index: &Index, names: &[String]) -> Result<ChosenBundles> {
    let mut chosen = ChosenBundles {
        candidates: lookup::pick(run.session, index, names)?,
        ..ChosenBundles::default()
    };
    if names.iter().any(|name| name == "*") {
        chosen.is_group = true;
        chosen
            .passed_over
            .extend(passed_over(index, &index.passed_over_by_pick()));
    }
    Ok(chosen)
}

fn passed_over(index: &Index, passed: &PassedOver) -> Option<String> {
    let passed = listings::passed_over(passed)?;
    let source = crate::redact::mask_urls(&BundleRequest::address_of(&index.source));
    Some(format!("passed over in {source}: {passed}"))
}

fn ask(index: &Index) -> Result<Vec<String>> {
    prompts::show(&listings::collection(&collection::inspect(index).masked()));
    let answer = prompts::ask("Install which? [names, or * for all]").unwrap_or_default();
    let names = answer.split([',', ' ']).filter(|name| !name.is_empty());
    let names: Vec<String> = names.map(str::to_owned).collect();
    if names.is_empty() {
        return Err(prompts::cancelled());
    }
    Ok(names)
}

fn needs_pick(index: &Index, source: &str) -> Error {
    let offered = index.entries().filter(|entry| entry.reach.is_offered());
    let mut names: Vec<String> = offered.map(|entry| entry.slug.to_string()).collect();
    if names.is_empty() {
        names = index
            .entries()
            .map(|entry| entry.slug.to_string())
            .collect();
    }
    let count = counted(names.len(), "bundle");
    let source = shell_word(source);
    let hint = format!(
        "{PROGRAM} install {source} --pick {}, or --pick '*' for all",
        names.first().map_or("NAME", String::as_str)
    );
    if names.len() > MOST_NAMED {
        let rest = names.split_off(MOST_NAMED).len();
        names.push(format!(
            "and {rest} more, which `{PROGRAM} inspect {source}` lists"
        ));
    }
    Error::new(format!(
        "{source} is a collection of {count}: {}",
        names.join(", ")
    ))
    .with_hint(hint)
}
