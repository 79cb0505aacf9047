//! `get`: one live value, read as a merge would read it.

use crate::agent::with_live_current;
use crate::catalog::Session;
use crate::document::{DataValue, DecodedText};
use crate::error::{Error, Result};
use crate::merge::{Address, edit};
use crate::operations::edit::live_file;
use crate::plan::Comparison;
use crate::plan::conflicts::place_in_live;
use crate::store::Record;

/// The live value at an address. It was asked for by name, so it is never masked.
pub fn get(session: &Session<'_>, record: &Record, address: &Address) -> Result<DataValue> {
    // Whoever has the lock has just pulled, and may be waiting for the command that calls this.
    let ledger = &session.store.ledger;
    let is_busy = record.local.sync.is_some() && ledger.is_locked(&record.slug);
    let record = &if is_busy {
        record.clone()
    } else {
        with_live_current(session, record.clone())?
    };
    let comparison = Comparison::of_live(session, record)?;
    let (_, bytes) = live_file(&comparison, &address.file)?;
    if !address.is_file() {
        let address = place_in_live(session, record, address)?;
        return edit::get(&address, &bytes, &comparison.options);
    }
    match DecodedText::decode(&bytes) {
        Some(text) => Ok(DataValue::String(text.body.into_owned())),
        None => {
            let path = comparison.root.join(&address.file);
            Err(Error::invalid(format!("{address} is not text"))
                .with_hint(format!("it is at {}", path.display())))
        }
    }
}
