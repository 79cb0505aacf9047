//! The commands for single live values: `get`, `set` and `reset`.

use super::run::{CommandRun, content, done};
use crate::cli::escape::safe;
use crate::cli::terminal::prompts;
use crate::cli::text::changes;
use crate::cli::view::CommandOutput;
use crate::document::DataValue;
use crate::error::{Error, Result};
use crate::merge::Address;
use crate::operations::edit::{reset, set};
use crate::operations::query::get;
use crate::store::Record;
use crate::wording::{PROGRAM, counted};

/// The most files that are named when a reset asks for consent.
const MOST_FILES_SHOWN: usize = 20;

pub(super) fn get(run: &CommandRun<'_>, name: &str, address: &str) -> Result<CommandOutput> {
    let value = get::get(run.session, &run.record(name)?, &address.parse()?)?;
    let mut text = changes::plain_text(&value);
    if !text.ends_with('\n') {
        text.push('\n');
    }
    Ok(CommandOutput {
        value: Some(value),
        raw: Some(content(text.into_bytes())),
        ..CommandOutput::new(String::new())
    })
}

pub(super) fn set(
    run: &CommandRun<'_>,
    name: &str,
    address: &str,
    value: &str,
) -> Result<CommandOutput> {
    let slug = run.record(name)?.slug;
    let outcome = set::set(
        run.session,
        &slug,
        &address.parse()?,
        &DataValue::from_argument(value),
    )?;
    Ok(done(outcome))
}

pub(super) fn reset(
    run: &CommandRun<'_>,
    name: &str,
    address: Option<&str>,
) -> Result<CommandOutput> {
    let record = run.record(name)?;
    let address = address.map(str::parse::<Address>).transpose()?;
    let has_live = record.has_live(&run.session.store.homes);
    if address.is_none() && has_live && !run.cli.yes {
        confirm_whole_reset(run, &record)?;
    }
    Ok(done(reset::reset(
        run.session,
        &record.slug,
        address.as_ref(),
    )?))
}

fn confirm_whole_reset(run: &CommandRun<'_>, record: &Record) -> Result<()> {
    let slug = &record.slug;
    let files = reset::files_to_reset(run.session, record)?;
    if files.is_empty() {
        return Ok(());
    }
    let count = counted(files.len(), "file");
    if !run.can_ask() {
        let error = Error::new(format!(
            "resetting `{slug}` would undo your edits to {count}; nothing was changed"
        ));
        return Err(error.with_hint(format!(
            "add --yes to go ahead; `{PROGRAM} rollback {slug}` can undo it"
        )));
    }
    for file in files.iter().take(MOST_FILES_SHOWN) {
        prompts::show(&format!("  {}\n", safe(file)));
    }
    prompts::require_consent(&format!(
        "Return {count} of `{slug}` to the bundle's version?"
    ))
}
