//! `agent resolve`: by a flag, in an editor, or by a walk through the conflicts, for which a model may suggest first.

mod editor;
mod markers;
mod walk;
mod with_model;

use std::collections::HashSet;

use super::run::{CommandRun, done, parse_addresses};
use crate::agent::with_live_current;
use crate::cli::args::ResolveArgs;
use crate::cli::terminal::{progress, prompts, say_error};
use crate::cli::view::{AgentView, CommandOutput};
use crate::document::DataValue;
use crate::error::{Error, Result};
use crate::merge::{Address, UserVerdict};
use crate::operations::edit::resolve::{self, Resolution};
use crate::operations::suggest::Resolver;
use crate::plan::conflicts::OpenConflicts;
use crate::store::{Operation, Record};
use crate::wording::{PROGRAM, counted};

/// The way in which the conflicts are settled.
enum ResolveMethod {
    Decided(UserVerdict),
    Editor,
    Walk,
}

pub(super) fn resolve(run: &CommandRun<'_>, arguments: &ResolveArgs) -> Result<CommandOutput> {
    let name = arguments.with.as_deref();
    let resolver = name
        .map(|name| Resolver::named(run.session, name))
        .transpose()?;
    if resolver.is_some() && run.cli.show_secrets {
        return Err(Error::usage(
            "a resolver is shown no secret, so --with cannot go with --show-secrets",
        ));
    }
    let method = method(arguments);
    let mut agents = run.agents(arguments.name.as_slice())?;
    let named = match &agents[..] {
        [only] if arguments.name.is_some() => Some(only.record.clone()),
        _ => None,
    };
    let list = match &named {
        Some(record) => format!("{PROGRAM} conflicts {}", record.slug),
        None => format!("{PROGRAM} conflicts"),
    };
    if matches!(method, ResolveMethod::Walk) && resolver.is_none() && !prompts::is_interactive() {
        let hint = format!("`{list}` gives the command that settles each");
        return Err(Error::usage("there is no terminal to ask on").with_hint(hint));
    }
    let mut has_quit = false;
    if let Some(record) = named {
        return resolve_agent(run, record, arguments, resolver.as_ref(), &mut has_quit);
    }
    if matches!(method, ResolveMethod::Decided(_)) && !arguments.all {
        let hint = format!("add an agent and addresses, or --all; `{list}` lists them");
        return Err(Error::usage("say which conflicts to settle").with_hint(hint));
    }
    agents.retain(|agent| agent.record.open_conflicts().next().is_some());
    let mut all = CommandOutput::new(
        if agents.is_empty() {
            "No open conflicts.\n"
        } else {
            ""
        }
        .to_owned(),
    );
    for agent in agents {
        let slug = agent.record.slug.clone();
        match resolve_agent(
            run,
            agent.record,
            arguments,
            resolver.as_ref(),
            &mut has_quit,
        ) {
            Ok(output) => all.append(output),
            Err(error) => all.fail(error.about(&*slug)),
        }
        if has_quit {
            break;
        }
    }
    Ok(all)
}

/// Sets `has_quit` if the person ends the walk.
fn resolve_agent(
    run: &CommandRun<'_>,
    record: Record,
    arguments: &ResolveArgs,
    resolver: Option<&Resolver>,
    has_quit: &mut bool,
) -> Result<CommandOutput> {
    let session = run.session;
    let record = with_live_current(session, record)?;
    let slug = &record.slug;
    let mut open = OpenConflicts::find(session, &record)?;
    let given = parse_addresses(&arguments.addresses)?;
    let method = method(arguments);
    // A `resolve` that was interrupted, and has now been finished, is not refused for being asked again.
    let is_repeated = session.recovered(slug) == Some(Operation::Resolve);
    if open.conflicts.is_empty() && (given.is_empty() || is_repeated) {
        return Ok(nothing_open(run, &record));
    }
    if matches!(method, ResolveMethod::Decided(_)) && given.is_empty() && !arguments.all {
        let hint =
            format!("add their addresses, or --all; `{PROGRAM} conflicts {slug}` lists them");
        return Err(Error::usage("say which conflicts to settle").with_hint(hint));
    }
    let mut chosen = chosen(&open, &given)?;
    if arguments.suggested {
        // Among all agents, one without a suggestion is no failure.
        if arguments.name.is_none() && open.conflicts.iter().all(|it| it.suggestion.is_none()) {
            return Ok(done(resolve::unchanged(session, &record)));
        }
        chosen = with_suggestions(&open, chosen, &given)?;
    }
    if arguments.value.is_some() && chosen.len() > given.len().max(1) {
        let error = Error::usage(format!(
            "--value would go to {}",
            counted(chosen.len(), "conflict")
        ));
        return Err(error.with_hint("give the address of each that it is for"));
    }

    if let Some(resolver) = resolver {
        let (suggested, asked) = with_model::ask(session, &open, &chosen, resolver)?;
        if !prompts::is_interactive() {
            return Ok(asked);
        }
        progress::stop();
        asked.error.iter().for_each(|error| say_error(error, None));
        open = suggested;
    }

    progress::stop();
    let outcome = match method {
        ResolveMethod::Decided(verdict) => {
            let resolution = Resolution {
                verdicts: chosen
                    .into_iter()
                    .map(|address| (address, verdict.clone()))
                    .collect(),
                ..Resolution::default()
            };
            resolve::resolve(session, &open, resolution)?
        }
        ResolveMethod::Editor => editor::resolve(session, &open, &chosen)?,
        ResolveMethod::Walk => match walk::walk(session, open, &chosen, has_quit)? {
            Some(outcome) => outcome,
            None => resolve::unchanged(session, &record),
        },
    };
    Ok(done(outcome))
}

fn method(arguments: &ResolveArgs) -> ResolveMethod {
    if let Some(value) = &arguments.value {
        ResolveMethod::Decided(UserVerdict::Value(DataValue::from_argument(value)))
    } else if arguments.keep_local {
        ResolveMethod::Decided(UserVerdict::KeepLocal)
    } else if arguments.take_target {
        ResolveMethod::Decided(UserVerdict::TakeTarget)
    } else if arguments.suggested {
        ResolveMethod::Decided(UserVerdict::Suggested)
    } else if arguments.edit {
        ResolveMethod::Editor
    } else {
        ResolveMethod::Walk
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

fn nothing_open(run: &CommandRun<'_>, record: &Record) -> CommandOutput {
    let mut view = AgentView::from(resolve::unchanged(run.session, record));
    if view.counts.conflict > 0 {
        let coming = counted(view.counts.conflict, "conflict");
        view.warn(&format!(
            "nothing is open yet: the new release has {coming}, which an upgrade will open"
        ));
    }
    done(view)
}
