//! Runs every check on a home, even one whose ledger or settings do not open.

use std::collections::{BTreeSet, HashSet};

use super::problem::{Problem, RepairMode};
use super::{agents, content, home, permissions};
use crate::agent::{left_alone, recover};
use crate::catalog::{RunSettings, Session};
use crate::error::{ErrorKind, Result};
use crate::platform;
use crate::progress::Progress;
use crate::store::{Homes, Journal, OpenMode, Store};
use crate::tree::Slug;
use crate::wording::{PROGRAM, shell_word};

/// Everything that is wrong with a home.
pub fn examine(
    homes: Homes,
    settings: RunSettings,
    progress: &dyn Progress,
    mode: RepairMode,
) -> Vec<Problem> {
    let store = match Store::open(homes, OpenMode::Read) {
        Ok(store) => store,
        Err(error) => return vec![Problem::from(&error)],
    };
    match all_problems(&store, settings, progress, mode) {
        Ok(problems) => problems,
        Err(error) if error.kind == ErrorKind::Damaged => {
            vec![Problem::new(error, way_back(&store.homes))]
        }
        Err(error) => vec![Problem::from(&error)],
    }
}

fn all_problems(
    store: &Store,
    settings: RunSettings,
    progress: &dyn Progress,
    mode: RepairMode,
) -> Result<Vec<Problem>> {
    let ledger = &store.ledger;
    ledger.check_structure()?;
    ledger.all_history()?;
    let session = &Session::new(store, settings, progress)?;
    let mut problems = Vec::new();
    for journal in ledger.journals()? {
        if !ledger.is_locked(&journal.slug) {
            problems.push(interruption(session, &journal, mode));
        }
    }
    if mode == RepairMode::Repair {
        session.sources.cache.sweep();
        ledger.sweep_temporary_folders();
    }

    // Read only now, because a recovery changes them.
    let records = store.records.all()?;
    problems.extend(home::problems(session, &records)?);
    problems.extend(permissions::problems(session, &records));
    // Halfway through an operation, neither the old record nor the new one describes an agent.
    let busy: HashSet<Slug> = ledger
        .journals()?
        .into_iter()
        .map(|journal| journal.slug)
        .collect();
    for record in records.iter().filter(|record| !busy.contains(&record.slug)) {
        problems.extend(agents::problems(session, record));
    }
    problems.extend(content::ledger_problems(session, &records, mode)?);
    problems.extend(content::cache_problems(session, mode)?);
    Ok(problems)
}

/// An operation that was cut short, and that no other process is at work on.
fn interruption(session: &Session<'_>, journal: &Journal, mode: RepairMode) -> Problem {
    let slug = &journal.slug;
    let mut what = format!(
        "the last {} of `{slug}` was interrupted",
        journal.entry.operation
    );
    let lock = match mode {
        RepairMode::Repair => session.store.ledger.lock_if_free(slug),
        RepairMode::Report => None,
    };
    if lock.is_none() {
        return Problem::new(what, format!("{PROGRAM} doctor --repair"));
    }
    let finished = match recover(session, slug) {
        Ok(finished) => finished,
        Err(error) => return Problem::from(&error.about(what)),
    };
    for path in finished.iter().flat_map(|finished| &finished.left) {
        what += &format!("; {}", left_alone(path));
    }
    Problem::new(what, format!("{PROGRAM} status {slug}")).after(mode)
}

/// The remedy for a damaged ledger.
fn way_back(homes: &Homes) -> String {
    let mut aside = homes.state().with_extension("damaged");
    for number in 2.. {
        if aside.symlink_metadata().is_err() {
            break;
        }
        aside.set_extension(format!("damaged-{number}"));
    }
    let state = shell_word(&homes.state().to_string_lossy());
    let aside = shell_word(&aside.to_string_lossy());
    let mut commands = format!("\n  mv {state} {aside}");
    for slug in slugs_on_disk(homes) {
        commands += &format!("\n  {PROGRAM} adopt SOURCE --slug {slug}");
    }
    format!(
        "restore {state} from a backup. Failing that, set it aside and track each agent again, which \
         writes no live file:{commands}\nAdd --into DIR for an agent that lives elsewhere, and --base \
         RELEASE if you know what it was last upgraded to. Register your directories again."
    )
}

fn slugs_on_disk(homes: &Homes) -> BTreeSet<Slug> {
    let mut slugs = BTreeSet::new();
    let entries = platform::read_folder(&homes.agents());
    for entry in entries.into_iter().flatten().flatten() {
        let name = entry.file_name();
        if let Ok(slug) = Slug::new(&name.to_string_lossy())
            && name == slug.as_str()
        {
            slugs.insert(slug);
        }
    }
    slugs
}
