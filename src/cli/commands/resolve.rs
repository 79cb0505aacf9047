//! `agent resolve`: by a flag, in an editor, or by a walk through the conflicts.

use std::collections::HashSet;

use super::run::{Run, done};
use crate::cli::output::Output;
use crate::cli::report::AgentReport;
use crate::cli::{args, editor, prompts, walk};
use crate::document::Data;
use crate::error::{Error, Result};
use crate::merge::{Address, Verdict};
use crate::operations::resolve::{self, Resolution};
use crate::operations::with_live_current;
use crate::plan::conflicts::OpenConflicts;
use crate::store::{Operation, Record};
use crate::wording::counted;

/// How the conflicts are to be settled.
enum Method {
    Decided(Verdict),
    Editor,
    Walk,
}

pub(super) fn resolve(run: &Run<'_>, arguments: &args::Resolve) -> Result<Output> {
    let context = run.context;
    let record = with_live_current(context, run.record(&arguments.agent.name)?)?;
    let slug = &record.slug;
    let open = OpenConflicts::find(context, &record)?;
    let given: Vec<Address> = arguments
        .addresses
        .iter()
        .map(|address| address.parse())
        .collect::<Result<_>>()?;
    let method = method(arguments);
    if matches!(method, Method::Walk) && !prompts::is_interactive() {
        let hint = format!("`agent conflicts {slug}` gives the command that settles each");
        return Err(Error::usage("there is no terminal to ask on").with_hint(hint));
    }
    // A `resolve` that was interrupted, and has now been finished, is not refused for being asked again.
    let is_repeated = context.recovered(slug) == Some(Operation::Resolve);
    if open.conflicts.is_empty() && (given.is_empty() || is_repeated) {
        return Ok(nothing_open(run, &record));
    }
    if matches!(method, Method::Decided(_)) && given.is_empty() && !arguments.all {
        let hint = format!("add their addresses, or --all; `agent conflicts {slug}` lists them");
        return Err(Error::usage("say which conflicts to settle").with_hint(hint));
    }
    let mut chosen = chosen(&open, &given)?;
    if arguments.suggested {
        chosen = with_suggestions(&open, chosen, &given)?;
    }
    if arguments.value.is_some() && chosen.len() > given.len().max(1) {
        let error = Error::usage(format!(
            "--value would go to {}",
            counted(chosen.len(), "conflict")
        ));
        return Err(error.with_hint("give the address of each that it is for"));
    }

    run.meter.pause();
    let outcome = match method {
        Method::Decided(verdict) => {
            let resolution = Resolution {
                verdicts: chosen
                    .into_iter()
                    .map(|address| (address, verdict.clone()))
                    .collect(),
                ..Resolution::default()
            };
            resolve::resolve(context, &open, resolution)?
        }
        Method::Editor => editor::resolve(context, &open, &chosen)?,
        Method::Walk => match walk::walk(context, open, &chosen)? {
            Some(outcome) => outcome,
            None => resolve::unchanged(context, &record),
        },
    };
    Ok(done(outcome))
}

fn method(arguments: &args::Resolve) -> Method {
    if let Some(value) = &arguments.value {
        Method::Decided(Verdict::Value(Data::from_argument(value)))
    } else if arguments.keep_local {
        Method::Decided(Verdict::KeepLocal)
    } else if arguments.take_target {
        Method::Decided(Verdict::TakeTarget)
    } else if arguments.suggested {
        Method::Decided(Verdict::Suggested)
    } else if arguments.edit {
        Method::Editor
    } else {
        Method::Walk
    }
}

/// The addresses of the conflicts at or inside those given; with none given, of all.
fn chosen(open: &OpenConflicts, given: &[Address]) -> Result<Vec<Address>> {
    let conflicts = if given.is_empty() {
        open.conflicts.iter().collect()
    } else {
        open.select(given)?
    };
    Ok(conflicts
        .into_iter()
        .map(|change| change.address.clone())
        .collect())
}

/// The chosen conflicts that have a suggestion. One that was named exactly must have one.
fn with_suggestions(
    open: &OpenConflicts,
    mut chosen: Vec<Address>,
    given: &[Address],
) -> Result<Vec<Address>> {
    let lacking = open.conflicts.iter().filter(|it| it.suggestion.is_none());
    let lacking: HashSet<&Address> = lacking.map(|change| &change.address).collect();
    chosen.retain(|address| !lacking.contains(address));
    let what = match given.iter().find(|address| lacking.contains(address)) {
        Some(address) => format!("the conflict at {address} has no suggestion"),
        None if chosen.is_empty() => "none of these conflicts has a suggestion".to_owned(),
        None => return Ok(chosen),
    };
    Err(Error::new(format!("{what}; nothing was changed"))
        .with_hint("use --keep-local, --take-target, --value or --edit"))
}

fn nothing_open(run: &Run<'_>, record: &Record) -> Output {
    let mut report = AgentReport::from(resolve::unchanged(run.context, record));
    if report.counts.conflict > 0 {
        let coming = counted(report.counts.conflict, "conflict");
        report.warn(&format!(
            "nothing is open yet: the new release has {coming}, which an upgrade will open"
        ));
    }
    done(report)
}
