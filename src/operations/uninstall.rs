//! `uninstall`: forgets an agent, and removes as much of its directory as was asked for.

use std::path::Path;

use super::apply::apply;
use super::outcome::{Action, Effects, Outcome, Subject};
use super::{activation, locking, runtimes};
use crate::document::Text;
use crate::error::{Error, Result};
use crate::live::Links;
use crate::merge::policy::Handling;
use crate::merge::{Address, Contents, TreeMerge, Write};
use crate::plan::modules::ModulePlan;
use crate::plan::{Comparison, Context, Knowledge, Plan, Status};
use crate::runtime;
use crate::store::{Ledger, Operation, Record};
use crate::tree::{FileState, Side, Slug};
use crate::wording::counted;

/// How much of an agent an uninstall takes away.
#[derive(Clone, Copy, PartialEq)]
pub enum Removal {
    /// Only its record.
    NoFiles,
    UneditedFiles,
    /// Its whole directory and its history, for good.
    Everything,
}

impl Removal {
    fn operation(self) -> Operation {
        match self {
            Removal::Everything => Operation::Purge,
            Removal::NoFiles | Removal::UneditedFiles => Operation::Uninstall,
        }
    }
}

/// Uninstalls an agent. Removing everything also works on one that only has a history left.
pub fn uninstall(context: &Context<'_>, slug: &Slug, removal: Removal) -> Result<Outcome> {
    let (_lock, mut record) = locking::lock(context, slug)?;
    let mut warnings = Vec::new();
    if let Some(record) = &mut record
        && removal != Removal::NoFiles
    {
        warnings = runtimes::withdraw(context, record)?;
    }
    if record.is_none() && removal == Removal::Everything {
        record = last_record(&context.store.ledger, slug)?;
    }
    let Some(record) = record else {
        let had_active_modules = activation::deactivate_all(context, slug)?;
        if had_active_modules || context.recovered(slug) == Some(removal.operation()) {
            return Ok(Outcome::new(
                Action::Uninstalled,
                Effects::of_recovery(),
                Subject::named(slug),
            ));
        }
        let error = Error::not_found(format!("`{slug}` is not installed"));
        return Err(error.with_hint(format!("`agent rollback {slug}` brings it back")));
    };
    let plan = plan(context, &record, removal)?;
    let applied = apply(context, &plan)?;
    let status = Status::recorded(context, &record, Knowledge::Uninstalled);
    let mut outcome = Outcome::new(Action::Uninstalled, applied.effects, status);
    outcome.effects.warnings.extend(warnings);
    if removal == Removal::UneditedFiles {
        outcome.details.left = files_in(&plan.comparison.root);
    }
    Ok(outcome)
}

/// The last record of an uninstalled agent. A directory of the operator's choice is theirs again.
fn last_record(ledger: &Ledger, slug: &Slug) -> Result<Option<Record>> {
    let last = ledger
        .history(slug)?
        .into_iter()
        .find_map(|entry| entry.before);
    Ok(last.map(|record| Record {
        into: None,
        runtimes: Vec::new(),
        ..record
    }))
}

fn plan(context: &Context<'_>, record: &Record, removal: Removal) -> Result<Plan> {
    let comparison = match removal {
        Removal::UneditedFiles => Comparison::with_release(context, record)?,
        Removal::NoFiles | Removal::Everything => Comparison::of_no_files(context, record),
    };
    let mut merge = TreeMerge::default();
    for (path, state) in comparison.live.files.files() {
        if is_unedited(&context.store.ledger, &comparison, path, *state) {
            let write = Write {
                before: Some(*state),
                after: None,
                renamed_from: None,
            };
            merge.writes.insert(path.clone(), write);
        }
    }
    let mut summary = match removal {
        Removal::Everything if comparison.root.exists() => {
            "removed its directory and history".to_owned()
        }
        Removal::Everything => "removed its history".to_owned(),
        _ => format!("removed {}", counted(merge.writes.len(), "file")),
    };
    if removal != Removal::NoFiles
        && let Some(connection) = runtime::connection_of(context.store, record)?
    {
        summary += &format!(", and took it out of {}", connection.name);
    }
    Ok(Plan {
        after: None,
        modules: ModulePlan::unchanged(record).with_links(Links::Renew),
        ..Plan::new(removal.operation(), summary, comparison, merge)
    })
}

/// Whether a live file says just what the bundle shipped, whatever its line ends.
fn is_unedited(ledger: &Ledger, comparison: &Comparison, path: &str, live: FileState) -> bool {
    let is_ignored = comparison
        .options
        .policy
        .for_file(path)
        .handling(&Address::of_file(path))
        == Handling::Ignore;
    let is_own_link = !live.is_link() && comparison.root.join(path).is_symlink();
    if is_ignored || is_own_link {
        return false;
    }
    let shipped = [
        comparison.installed().get(path),
        comparison.target.listing.get(path),
    ];
    if shipped
        .iter()
        .flatten()
        .any(|state| state.content() == live.content())
    {
        return true;
    }
    let Some(live_text) = text_of(ledger, comparison, Side::Live, path, live) else {
        return false;
    };
    let mut texts = shipped
        .into_iter()
        .flatten()
        .filter_map(|state| text_of(ledger, comparison, Side::Installed, path, state));
    texts.any(|text| text == live_text)
}

fn text_of(
    ledger: &Ledger,
    comparison: &Comparison,
    side: Side,
    path: &str,
    state: FileState,
) -> Option<String> {
    if state.is_link() || state.size > comparison.options.limits.parsed_bytes {
        return None;
    }
    let bytes = comparison.contents(ledger).load(side, path, &state).ok()?;
    Some(Text::decode(&bytes)?.body.into_owned())
}

/// The files that are still in a directory.
pub(super) fn files_in(root: &Path) -> Vec<String> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .flatten()
    {
        if !entry.file_type().is_dir()
            && let Ok(path) = entry.path().strip_prefix(root)
        {
            files.push(path.display().to_string());
        }
    }
    files
}
