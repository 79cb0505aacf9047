//! Settles an operation that an earlier process did not get to finish.

use super::finish::{FinishTime, FinishedCommit, Finisher};
use super::steps;
use crate::error::Result;
use crate::merge::MergeOptions;
use crate::process::SignalGuard;
use crate::store::{Homes, Journal, Store};

/// Finishes a committed operation, or removes the traces of one that never was.
///
/// The caller holds the agent's lock. `options` are those that the agent is merged with.
pub fn recover(
    store: &Store,
    mut journal: Journal,
    options: &MergeOptions,
) -> Result<Option<FinishedCommit>> {
    follow_home(&mut journal, &store.homes);
    let _unfinished = SignalGuard::begin()?;
    // If git has changed the project's lock since, that wins, and the operation is dropped.
    if !journal.is_committed || store.records.is_overtaken(&journal)? {
        steps::abandon(&store.ledger, &journal)?;
        return Ok(None);
    }
    let finisher = Finisher {
        store,
        options,
        moment: FinishTime::Recovery,
    };
    finisher.finish(journal).map(Some)
}

/// A home may have been moved or copied since: its journal must not act on the place where it was.
fn follow_home(journal: &mut Journal, homes: &Homes) {
    let Some(record) = journal.record() else {
        return;
    };
    let (root, folder) = (record.live(homes), record.root(homes));
    let old_folder = journal.folder().to_owned();
    for (staged, destination) in journal
        .steps
        .iter_mut()
        .filter_map(|step| step.staged.as_mut())
    {
        for path in [staged, destination] {
            if let Ok(inside) = path.strip_prefix(&old_folder) {
                *path = folder.join(inside);
            }
        }
    }
    if let Some(staged) = &mut journal.staged_root
        && let Some(name) = staged.file_name()
    {
        *staged = root.with_file_name(name);
    }
    journal.root = root;
}
