//! `set`: writes one live value, and changes no other byte.

use super::{LocalEdit, live_file};
use crate::agent::LockedAgent;
use crate::catalog::Session;
use crate::document::DataValue;
use crate::error::{Error, Result};
use crate::merge::policy::Handling;
use crate::merge::{self, Address, MergeOptions, TreeMerge};
use crate::operations::outcome::{Action, Outcome};
use crate::plan::Comparison;
use crate::plan::conflicts::place_in_live;
use crate::store::{Operation, Record};
use crate::tree::{BundlePath, Slug};

/// Gives the field or file at an address a value.
pub fn set(
    session: &Session<'_>,
    slug: &Slug,
    address: &Address,
    value: &DataValue,
) -> Result<Outcome> {
    let agent = &mut LockedAgent::pulled(session, slug)?;
    let in_live = place_in_live(session, agent.record()?, address)?;
    let edit = plan(session, agent.record()?, &in_live, value)?;
    let mut commit = edit.commit(Operation::Set, &in_live.to_string());
    if let Some(after) = commit
        .after
        .as_mut()
        .filter(|_| !edit.merge.writes.is_empty())
    {
        after.local.set_fields.insert(in_live.clone());
    }
    let mut outcome = super::carry_out(agent, commit, Action::Set)?;
    if is_enforced(&edit.comparison, &in_live) {
        let warning =
            format!("a take-target rule covers {address}, so the next upgrade will undo this");
        outcome.effects.warnings.push(warning);
    }
    Ok(outcome)
}

fn is_enforced(comparison: &Comparison, address: &Address) -> bool {
    // A rule may know a list item by its other name, which only the file can tell.
    let located = live_file(comparison, &address.file)
        .and_then(|(_, bytes)| merge::edit::locate(address, &bytes, &comparison.options));
    let rules = comparison.options.policy.for_file(&address.file);
    rules.handling(located.as_ref().unwrap_or(address)) == Handling::TakeTarget
}

fn plan(
    session: &Session<'_>,
    record: &Record,
    address: &Address,
    value: &DataValue,
) -> Result<LocalEdit> {
    let file = &address.file;
    let comparison = Comparison::of_live(session, record)?;
    let (state, bytes) = live_file(&comparison, file)?;
    if comparison
        .live
        .files
        .get(file)
        .is_some_and(|state| state.is_link())
    {
        let error = Error::new(format!("{file} is a link that the bundle ships"));
        return Err(error.with_hint("set the field in the file that it leads to"));
    }
    let mut merge = TreeMerge::default();
    merge.write(
        BundlePath::existing(file.as_str())?,
        Some(state),
        with_value(bytes, address, value, &comparison.options)?,
    );
    LocalEdit::new(session, comparison, merge)
}

fn with_value(
    bytes: Vec<u8>,
    address: &Address,
    value: &DataValue,
    options: &MergeOptions,
) -> Result<Vec<u8>> {
    if address.is_file() {
        return merge::edit::whole_file(&address.file, value, options);
    }
    if merge::edit::holds(address, &bytes, value, options) {
        return Ok(bytes);
    }
    merge::edit::set(address, &bytes, value, options)
}
