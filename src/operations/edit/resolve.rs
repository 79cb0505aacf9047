//! `resolve`: carries out a person's decisions on open conflicts.

use std::collections::{BTreeMap, BTreeSet};

use super::LocalEdit;
use crate::agent::{Effects, LockedAgent};
use crate::catalog::Session;
use crate::document::DataValue;
use crate::error::{Error, ErrorKind, Result};
use crate::merge::{Address, Change, UserVerdict, UserVerdicts};
use crate::operations::outcome::{Action, Outcome};
use crate::operations::query::status;
use crate::plan::conflicts::OpenConflicts;
use crate::store::{Operation, Record};
use crate::tree::{BundlePath, FileState};
use crate::wording::{PROGRAM, counted};

/// When the person looked at the conflicts that they decided.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum ReviewTime {
    /// In the output of some earlier command.
    #[default]
    Earlier,
    JustNow,
}

/// What a person decided.
#[derive(Default)]
pub struct Resolution {
    pub verdicts: UserVerdicts,
    /// Files that they wrote themselves, in an editor.
    pub edited: BTreeMap<String, Vec<u8>>,
    pub seen: ReviewTime,
}

/// Settles some of the conflicts in `shown`, unless they have changed since.
pub fn resolve(
    session: &Session<'_>,
    shown: &OpenConflicts,
    resolution: Resolution,
) -> Result<Outcome> {
    let agent = &mut LockedAgent::pulled(session, shown.slug())?;
    let open = shown.find_again(session, agent.record()?)?;
    check_seen(shown, &open, &resolution)?;
    let summary = summary(&resolution);
    let mut merge = open.settle(
        session,
        &with_stored_suggestions(&open, &resolution.verdicts),
    )?;
    let settled: BTreeSet<&Address> = merge.settled.iter().collect();
    if let Some(address) = resolution
        .verdicts
        .keys()
        .find(|address| !settled.contains(address))
    {
        if open.comparison.is_open_for_writing(&address.file) {
            return Err(crate::live::open_for_writing(
                &open.comparison.root.join(&address.file),
            ));
        }
        let error = Error::new(format!(
            "the conflict at {address} cannot be settled that way; nothing was changed"
        ));
        return Err(error.with_hint("use --keep-local, --take-target or --edit"));
    }
    // The merge has also taken note of those that were closed by hand.
    let Record {
        mut reconciled,
        mut local,
        ..
    } = open.still_open();
    // What a person has decided is an edit, also where it equals an older release.
    let is_kept = |change: &&Change| {
        let verdict = resolution.verdicts.get(&change.address);
        verdict.is_some_and(|it| *it != UserVerdict::TakeTarget)
    };
    let kept = open.conflicts.iter().filter(is_kept);
    reconciled
        .confirmed
        .extend(kept.flat_map(Change::addresses).cloned());
    reconciled
        .conflicts
        .retain(|it| !settled.contains(&it.address));
    local
        .rollback_conflicts
        .retain(|it| !(open.lists(it) && settled.contains(&it.open.address)));
    local
        .suggestions
        .retain(|it| !settled.contains(&it.address));
    for (file, bytes) in resolution.edited {
        let (state, _) = live_or_absent(&open, &file)?.unzip();
        merge.write(BundlePath::existing(file.as_str())?, state, bytes);
    }
    if merge.settled.iter().any(|it| it.section.is_some()) {
        // One conflict may stand for several sections, between which text has moved.
        let ledger = &session.store.ledger;
        reconciled
            .confirmed
            .extend(open.comparison.new_edits(ledger, &merge)?);
    }
    let edit = LocalEdit::new(session, open.comparison, merge)?;
    let mut commit = edit.commit(Operation::Resolve, &summary);
    if let Some(after) = &mut commit.after {
        after.reconciled.conflicts = reconciled.conflicts;
        after.reconciled.confirmed = reconciled.confirmed;
        after.local = local;
    }
    super::carry_out(agent, commit, Action::Resolved)
}

/// The outcome of a `resolve` that had nothing to decide.
pub fn unchanged(session: &Session<'_>, record: &Record) -> Outcome {
    Outcome::new(
        Action::Unchanged,
        Effects::default(),
        status::afterwards(session, record, Ok(())),
    )
}

/// A file as it is, and as it would be with the target's side of the given conflicts.
pub fn variants(
    session: &Session<'_>,
    open: &OpenConflicts,
    file: &str,
    conflicts: &[&Change],
) -> Result<[Option<Vec<u8>>; 2]> {
    let verdicts = conflicts
        .iter()
        .map(|change| (change.address.clone(), UserVerdict::TakeTarget));
    let live = live_or_absent(open, file)?.map(|(_, bytes)| bytes);
    Ok([live, file_after(session, open, &verdicts.collect(), file)?])
}

/// A file as these verdicts would leave it. `None` if that is gone, or a verdict cannot be carried out.
pub fn file_after(
    session: &Session<'_>,
    open: &OpenConflicts,
    verdicts: &UserVerdicts,
    file: &str,
) -> Result<Option<Vec<u8>>> {
    let merge = open.settle(session, &with_stored_suggestions(open, verdicts))?;
    if verdicts
        .keys()
        .any(|address| !merge.settled.contains(address))
    {
        return Ok(None);
    }
    let (state, _) = live_or_absent(open, file)?.unzip();
    merge.result(
        file,
        state,
        &open.comparison.contents(&session.store.ledger),
    )
}

/// Puts a model's value in the place of `Suggested`, since a merge knows only its own suggestions.
fn with_stored_suggestions(open: &OpenConflicts, verdicts: &UserVerdicts) -> UserVerdicts {
    let mut verdicts = verdicts.clone();
    for change in &open.conflicts {
        if let Some(verdict @ UserVerdict::Suggested) = verdicts.get_mut(&change.address)
            && let Some(stored) = open.comparison.suggestion_for(change)
        {
            *verdict = UserVerdict::Value(DataValue::from_argument(&stored.json));
        }
    }
    verdicts
}

/// A live file with its state, if there is one. A rollback's conflict may be in a file that the bundle lacks.
fn live_or_absent(open: &OpenConflicts, file: &str) -> Result<Option<(FileState, Vec<u8>)>> {
    match super::live_file(&open.comparison, file) {
        Ok(found) => Ok(Some(found)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

fn summary(resolution: &Resolution) -> String {
    let verdicts: Vec<_> = resolution.verdicts.iter().collect();
    match verdicts.as_slice() {
        [(address, UserVerdict::KeepLocal)] if resolution.edited.is_empty() => {
            format!("kept local at {address}")
        }
        [(address, UserVerdict::TakeTarget)] => format!("took target at {address}"),
        [(address, UserVerdict::Suggested)] => format!("took the suggestion at {address}"),
        [(address, UserVerdict::Pick(_))] => format!("settled each passage at {address}"),
        [(address, _)] => format!("new value at {address}"),
        all => format!("settled {}", counted(all.len(), "conflict")),
    }
}

/// Refuses to replace a value, or to accept a target, that nobody has looked at.
fn check_seen(shown: &OpenConflicts, open: &OpenConflicts, resolution: &Resolution) -> Result<()> {
    let slug = open.slug();
    let look_again = |what: String| {
        let hint = format!("look again with `{PROGRAM} conflicts {slug}`, then resolve it");
        Err(Error::stale(format!("{what}; nothing was changed")).with_hint(hint))
    };
    if shown.comparison.record.reconciled.release != open.comparison.record.reconciled.release {
        return look_again(format!(
            "`{slug}` has been upgraded since its conflicts were shown"
        ));
    }
    let seen_marks = match resolution.seen {
        ReviewTime::JustNow => shown.marks(),
        ReviewTime::Earlier => open.recorded_marks(),
    };
    let marks = open.marks();
    for (address, verdict) in &resolution.verdicts {
        // Editing the file by hand and then keeping it is an ordinary way to resolve, and it loses nothing.
        let is_harmless =
            *verdict == UserVerdict::KeepLocal && resolution.seen == ReviewTime::Earlier;
        let has_moved = seen_marks.get(address) != marks.get(address);
        if !marks.contains_key(address) || (has_moved && !is_harmless) {
            return look_again(format!(
                "the live value at {address} has changed since the conflict was shown"
            ));
        }
    }
    for file in resolution.edited.keys() {
        if shown.comparison.live.files.get(file) != open.comparison.live.files.get(file) {
            return look_again(format!(
                "{file} was saved by someone else while it was being edited"
            ));
        }
    }
    Ok(())
}
