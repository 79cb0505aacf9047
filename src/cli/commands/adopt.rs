//! `agent adopt`.

use std::collections::BTreeSet;
use std::path::Path;

use super::project;
use super::run::{CommandRun, done_with_conflicts, mode, needs_person};
use crate::cli::args::AdoptArgs;
use crate::cli::text::agents;
use crate::cli::view::{AgentView, CommandOutput};
use crate::error::Result;
use crate::operations::adopt::{self, BaseChoice};

use crate::operations::{Placement, adopt_all, adopt_held};
use crate::plan::lookup;

pub(super) fn adopt(run: &CommandRun<'_>, arguments: &AdoptArgs) -> Result<CommandOutput> {
    let context = run.context;
    let Some(source) = &arguments.source else {
        return adopt_all(run, arguments);
    };
    if arguments.from_home {
        return project::move_in(run, source, arguments.into.as_deref());
    }
    let given = arguments.base.as_ref();
    let given = given
        .map(|base| lookup::bundle(context, base))
        .transpose()?;
    let base = match &given {
        Some(request) => BaseChoice::Given(request),
        None if arguments.no_base => BaseChoice::None,
        None => BaseChoice::Search,
    };
    let placement = Placement {
        slug: arguments.slug.as_deref(),
        into: arguments.into.as_deref(),
        runtimes: None,
    };
    let request = lookup::bundle(context, source)?;
    let view = AgentView::from(adopt::adopt(context, &request, base, placement)?);

    let mut advice = None;
    if view.counts.conflict > 0 && given.is_none() && view.base.is_none() {
        advice = Some(format!(
            "with no base, old values and your edits look alike. If you have the release that it was \
             copied from:\nagent rollback {}, then adopt it again with --base RELEASE",
            view.slug
        ));
    }
    Ok(done_with_conflicts(view).advised(advice))
}

fn adopt_all(run: &CommandRun<'_>, arguments: &AdoptArgs) -> Result<CommandOutput> {
    let mode = mode(arguments.dry_run);
    let adoptions = adopt_all::adopt_all(run.context, mode)?;
    let mut views = Vec::new();
    let mut installers = BTreeSet::new();
    for (installer, attempt) in adoptions.attempts {
        if attempt.is_ok() {
            installers.insert(installer);
        }
        views.push(AgentView {
            installer: Some(installer),
            ..AgentView::from(attempt)
        });
    }
    let recorded: Vec<&Path> = views.iter().map(|view| view.path.as_path()).collect();
    let held = adopt_held::adopt_held(run.context, &recorded, mode)?;
    views.extend(held.attempts.into_iter().map(AgentView::from));
    // An installer's copies that are agents already are mostly among those in the runtime's folder.
    let tracked = adoptions.tracked.max(held.tracked.len());

    let mut advice: Vec<String> = installers
        .iter()
        .map(|installer| installer.own_update().to_owned())
        .collect();
    let is_nothing_found = views.is_empty() && tracked == 0;
    if !advice.is_empty() && run.context.store.homes.project().is_some() {
        advice.push("`agent upgrade --all` keeps your edits; commit them, so that git can bring back any that are lost".to_owned());
    } else if !advice.is_empty() {
        advice.push("`agent upgrade --all` keeps your edits, and `agent restore SLUG` brings back any that are lost".to_owned());
    } else if is_nothing_found && !arguments.runtimes.names.is_empty() {
        advice.push(
            "a runtime's agents are matched with the registered bundles: agent registry add SOURCE"
                .to_owned(),
        );
    } else if is_nothing_found {
        advice.push("no record of npx skills, gh skill, Claude Code or APM was found; for one copy: agent adopt SOURCE --into DIR\nfor a folder of them: agent registry add SOURCE, then agent adopt --all --for RUNTIME".to_owned());
    }
    let exit = needs_person(&views, AgentView::has_conflicts);
    let mut output = CommandOutput::of_agents(agents::adoptions(&views, tracked, mode), views);
    output.advice = advice;
    Ok(output.or_exit(exit))
}
