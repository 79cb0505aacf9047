//! `reset`: returns a field, a file or a whole agent to the release that it was last reconciled with.

use super::{LocalEdit, live_file, no_file};
use crate::agent::{LockedAgent, with_live_current};
use crate::catalog::Session;
use crate::document::DataValue;
use crate::error::{Error, Result};
use crate::merge::policy::Handling;
use crate::merge::{self, Address, MergeOptions, TreeMerge, UserVerdict};
use crate::operations::outcome::{Action, Outcome};
use crate::plan::Comparison;
use crate::runtime::AgentWriter;
use crate::runtime::mirror::AbsentFromRuntime;
use crate::store::{Ledger, Operation, Record};
use crate::tree::{BundlePath, Slug};
use crate::wording::counted;

/// Resets an address, or with none the whole agent.
pub fn reset(session: &Session<'_>, slug: &Slug, address: Option<&Address>) -> Result<Outcome> {
    let agent = &mut LockedAgent::installed(session, slug)?;
    match agent.pull_error.take() {
        // An agent that its runtime has lost goes back as it was last seen, edits and all.
        Some(error) if address.is_none() && error.is_caused_by::<AbsentFromRuntime>() => {
            agent.set_sync_point(None)?;
            agent.settle();
            agent.effects.summary = Some("it to what its runtime last held".to_owned());
            return Ok(Outcome::of(agent, Action::Reset));
        }
        Some(error) => return Err(error),
        None => {}
    }
    let edit = plan(session, agent.record()?, address)?;
    let summary = match address {
        Some(address) => address.to_string(),
        None => counted(edit.merge.writes.len(), "file"),
    };
    super::carry_out(
        agent,
        edit.commit(Operation::Reset, &summary),
        Action::Reset,
    )
}

/// The files that a reset of the whole agent would write.
pub fn files_to_reset(session: &Session<'_>, record: &Record) -> Result<Vec<BundlePath>> {
    let edit = match with_live_current(session, record.clone()) {
        Err(error) if error.is_caused_by::<AbsentFromRuntime>() => return Ok(Vec::new()),
        current => plan(session, &current?, None)?,
    };
    Ok(edit.merge.writes.into_keys().collect())
}

pub fn plan(
    session: &Session<'_>,
    record: &Record,
    address: Option<&Address>,
) -> Result<LocalEdit> {
    let ledger = &session.store.ledger;
    let comparison = match address {
        Some(_) => Comparison::of_live(session, record)?,
        None => Comparison::with_release(session, record)?,
    };
    let merge = match address {
        Some(field) if !field.is_file() => reset_field(ledger, &comparison, field)?,
        files => reset_all(ledger, &comparison, files_at(&comparison, files)?)?,
    };
    LocalEdit::new(session, comparison, merge)
}

fn reset_all(
    ledger: &Ledger,
    comparison: &Comparison,
    addresses: Vec<Address>,
) -> Result<TreeMerge> {
    let verdicts = addresses.into_iter().map(|it| (it, UserVerdict::Reset));
    comparison.settle(ledger, &verdicts.collect())
}

/// The bundle's files that a reset of a file, a folder or everything reaches.
fn files_at(comparison: &Comparison, address: Option<&Address>) -> Result<Vec<Address>> {
    let paths = comparison
        .target
        .listing
        .paths()
        .chain(comparison.installed().paths());
    let mut files: Vec<Address> = paths.map(Address::of_file).collect();
    if let Some(address) = address {
        files.retain(|file| address.covers(file));
        if files.is_empty() {
            return Err(nothing_to_return_to(comparison, &address.file));
        }
    }
    // What the runtime has learned is reset only when its file is named.
    files.retain(|file| address == Some(file) || !belongs_to_runtime(comparison, file));
    Ok(files)
}

fn belongs_to_runtime(comparison: &Comparison, file: &Address) -> bool {
    match comparison.options.policy.of_whole_file(&file.file) {
        Handling::Ignore => true,
        Handling::Seed(_) => comparison.live.files.get(&file.file).is_some(),
        _ => false,
    }
}

fn reset_field(ledger: &Ledger, comparison: &Comparison, field: &Address) -> Result<TreeMerge> {
    let merge = reset_all(ledger, comparison, vec![field.clone()])?;
    if !merge.settled.is_empty() {
        return Ok(merge);
    }
    let by_value = reset_by_value(ledger, comparison, field)?;
    let Some(parent) = field.parent() else {
        return Ok(by_value);
    };
    // If nothing else in its list differs, resetting the list brings back the bundle's spelling too.
    let whole = reset_all(ledger, comparison, vec![parent.clone()])?;
    let value = value_after(ledger, comparison, &whole, &parent);
    if value.is_some() && value == value_after(ledger, comparison, &by_value, &parent) {
        return Ok(whole);
    }
    Ok(by_value)
}

/// The value that a merge writes at an address, if it writes that file.
fn value_after(
    ledger: &Ledger,
    comparison: &Comparison,
    merge: &TreeMerge,
    address: &Address,
) -> Option<DataValue> {
    let bytes = merge
        .result(&address.file, None, &comparison.contents(ledger))
        .ok()??;
    merge::edit::get(address, &bytes, &comparison.options).ok()
}

/// For a field that a merge does not tell apart, such as one element of an argument list.
fn reset_by_value(
    ledger: &Ledger,
    comparison: &Comparison,
    address: &Address,
) -> Result<TreeMerge> {
    let file = &address.file;
    let options = &comparison.options;
    let Some(shipped) = comparison.target.listing.get(file) else {
        return Err(nothing_to_return_to(comparison, file));
    };
    let (state, live) = live_file(comparison, file)?;
    let shipped = ledger.content(shipped.digest)?;
    let own_value = merge::edit::get(address, &live, options);
    let bytes = match (own_value, merge::edit::get(address, &shipped, options)) {
        (Ok(own), Ok(value)) if own == value => live,
        (_, Ok(value)) => merge::edit::set(address, &live, &value, options)?,
        (Ok(_), Err(_)) => merge::edit::remove(
            &outermost_added(address, &live, &shipped, options),
            &live,
            options,
        )?,
        (Err(_), Err(error)) => return Err(error),
    };
    let mut merge = TreeMerge::default();
    merge.write(BundlePath::existing(file.as_str())?, Some(state), bytes);
    Ok(merge)
}

/// A field that the operator added, together with the maps that were made only to hold it.
fn outermost_added(
    address: &Address,
    live: &[u8],
    shipped: &[u8],
    options: &MergeOptions,
) -> Address {
    let mut outermost = address.clone();
    while let Some(parent) = outermost.parent() {
        let holds_only_it = matches!(merge::edit::get(&parent, live, options), Ok(DataValue::Map(fields)) if fields.len() == 1);
        if !holds_only_it || merge::edit::get(&parent, shipped, options).is_ok() {
            break;
        }
        outermost = parent;
    }
    outermost
}

fn nothing_to_return_to(comparison: &Comparison, file: &str) -> Error {
    no_file(comparison, file).about("there is nothing to return to")
}
