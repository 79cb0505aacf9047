//! `get`: one live value, read as a merge would read it.

use super::edit::live_file;
use crate::agent::with_live_current;
use crate::document::{Data, Text};
use crate::error::{Error, Result};
use crate::merge::{Address, edit};
use crate::plan::conflicts::place_in_live;
use crate::plan::{Comparison, Context};
use crate::store::Record;

/// The live value at an address. It was asked for by name, so it is never masked.
pub fn get(context: &Context<'_>, record: &Record, address: &Address) -> Result<Data> {
    // Whoever has the lock has just pulled, and may be waiting for the command that calls this.
    let ledger = &context.store.ledger;
    let is_busy = record.local.sync.is_some() && ledger.is_locked(&record.slug);
    let record = &if is_busy {
        record.clone()
    } else {
        with_live_current(context, record.clone())?
    };
    let comparison = Comparison::of_live(context, record)?;
    let (_, bytes) = live_file(&comparison, &address.file)?;
    if !address.is_file() {
        let address = place_in_live(context, record, address)?;
        return edit::get(&address, &bytes, &comparison.options);
    }
    match Text::decode(&bytes) {
        Some(text) => Ok(Data::String(text.body.into_owned())),
        None => {
            let path = comparison.root.join(&address.file);
            Err(Error::invalid(format!("{address} is not text"))
                .with_hint(format!("it is at {}", path.display())))
        }
    }
}
