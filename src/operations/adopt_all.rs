//! `adopt --all`: tracks the copies that other installers have recorded, and writes none of their files.

use std::path::Path;

use super::adopt::{self, BaseChoice};
use super::new_agent::Placement;
use super::outcome::{Attempt, Failure, Outcome, Subject};
use super::running::{Bottleneck, Mode, for_each};
use super::taken::Taken;
use super::uninstall::{self, Removal};
use super::{overrides, rollback};
use crate::error::{IoContext, Result};
use crate::plan::{Context, Request, installer};
use crate::registry::installers::{self, Copy, Installer, Places, Recorded, Upstream};
use crate::store::{Homes, NoteChange, Record};
use crate::tree::Slug;

/// What came of looking for other installers' copies.
pub struct Adoptions {
    pub attempts: Vec<(Installer, Attempt<Outcome>)>,
    /// How many copies were agents already.
    pub tracked: usize,
}

/// One copy to adopt.
struct Task {
    slug: Slug,
    copy: Copy,
    request: Request,
    base: Option<Request>,
    /// Its agent, if that is still at a folder that the installer has moved on from.
    left_behind: Option<Record>,
}

/// Adopts each recorded copy that is no agent yet. One that cannot be adopted fails alone.
pub fn adopt_all(context: &Context<'_>, mode: Mode) -> Result<Adoptions> {
    let mut taken = Taken::by_agents(context)?;
    let mut found = installers::find(&places(context)?, &context.store.config.limits);
    let count = found.len();
    found.retain(|recorded| {
        !recorded
            .copy
            .as_ref()
            .is_ok_and(|copy| taken.has_folder(&copy.folder))
    });
    for recorded in &found {
        if let Ok(Copy {
            upstream: Upstream::Bundle(source),
            ..
        }) = &recorded.copy
        {
            context.sources.announce(source);
        }
    }
    let tasks: Vec<Result<Task>> = found
        .iter()
        .map(|recorded| Task::of(context, recorded, &mut taken))
        .collect();
    let work: Vec<(&Recorded, Result<Task>)> = found.iter().zip(tasks).collect();
    let attempts = for_each(context, &work, Bottleneck::Remotes, |(recorded, task)| {
        let outcome = task
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|task| task.run(context, mode));
        let attempt = outcome.map_err(|error| Failure::new(Subject::named(&recorded.name), error));
        (recorded.installer, attempt)
    });
    Ok(Adoptions {
        attempts,
        tracked: count - found.len(),
    })
}

fn places(context: &Context<'_>) -> Result<Places> {
    if let Some(project) = context.store.homes.project() {
        return Ok(Places::of_project(project));
    }
    let here = std::env::current_dir().at("find", Path::new("the working directory"))?;
    Ok(Places::of_user(&here))
}

impl Task {
    fn of(context: &Context<'_>, recorded: &Recorded, taken: &mut Taken) -> Result<Task> {
        let name = &recorded.name;
        context.progress.working_on(name);
        let copy = recorded.copy.clone()?;
        let request = installer::request(context, name, &copy.upstream)?;
        let base = copy
            .base
            .as_ref()
            .and_then(|base| installer::base(context, name, &request, base));
        let left_behind = taken.left_behind.remove(&Homes::resolved(&copy.folder));
        let slug = match &left_behind {
            Some(record) => record.slug.clone(),
            None => taken.take_slug(name, &copy.folder)?,
        };
        Ok(Task {
            slug,
            copy,
            request,
            base,
            left_behind,
        })
    }

    fn run(&self, context: &Context<'_>, mode: Mode) -> Result<Outcome> {
        let base = self
            .base
            .as_ref()
            .map_or(BaseChoice::Search, BaseChoice::Given);
        let placement = Placement {
            slug: Some(&self.slug),
            into: Some(&self.copy.folder),
            runtimes: None,
        };
        if mode == Mode::DryRun {
            return adopt::forecast(context, &self.request, base, placement);
        }
        let Some(old) = &self.left_behind else {
            return adopt::adopt(context, &self.request, base, placement);
        };
        // The old folder may be gone, and then the overrides that were last seen in it must do.
        let _ = overrides::note(context, old);
        let ledger = &context.store.ledger;
        let seen = ledger.seen_overrides(&self.slug)?;
        adopt::forecast(context, &self.request, base, placement)?;
        uninstall::uninstall(context, &self.slug, Removal::NoFiles)?;
        let adopted = adopt::adopt(context, &self.request, base, placement);
        if adopted.is_err() {
            rollback::rollback(context, &self.slug, rollback::Undo::LastOperation)?;
        }
        let reported = seen.into_iter().filter(|file| !file.is_dismissed);
        let renewals: Vec<NoteChange> = reported.map(|file| NoteChange::Renew(file.path)).collect();
        ledger.change_notes(&self.slug, &renewals)?;
        let mut outcome = adopted?;
        if !renewals.is_empty() {
            let slug = &self.slug;
            let warning = format!(
                "your edits are in its old folder; `agent restore {slug}` brings them along"
            );
            outcome.effects.warnings.push(warning);
        }
        Ok(outcome)
    }
}
