//! `get`, `set` and `reset`: single live values, read and written as a merge would.

use std::collections::BTreeMap;

use super::Engine;
use super::commit::counted;
use super::plan::{Comparison, missing};
use super::report::{Action, AgentReport};
use crate::bundle::{self, Wanted, read_if_file};
use crate::document::{Data, Text};
use crate::error::{Error, Result, did_you_mean};
use crate::merge::policy::Handling;
use crate::merge::{Address, TreeMerge, Verdict, derived, edit};
use crate::source::join_inside;
use crate::store::{Operation, Record};
use crate::tree::FileState;

fn no_file(compared: &Comparison, file: &str) -> Error {
    let slug = &compared.record.slug;
    let hint = match compared.target.listing.get(file) {
        Some(_) => Some(format!(
            "`agent reset {slug} {}` brings it back",
            super::report::shell_word(&Address::of_file(file).to_string())
        )),
        None => did_you_mean(file, compared.target.listing.paths()),
    };
    let example = compared.record.identity.manifest_path().unwrap_or("FILE");
    Error::new(format!("`{slug}` has no file {file}")).with_hint(
        hint.unwrap_or_else(|| format!("an address starts with a file, as in {example}:key.key")),
    )
}

impl Engine<'_> {
    fn observe_release(&self, record: &Record) -> Result<Comparison> {
        self.observe(record, self.release(record)?)
    }

    /// A live file, which may be the operator's own, with its state.
    fn live_file(&self, compared: &Comparison, file: &str) -> Result<(FileState, Vec<u8>)> {
        if !compared.root.is_dir() {
            return Err(missing(&compared.record, &compared.root));
        }
        let is_inside = join_inside("", file).is_some_and(|path| path == file);
        let found = is_inside
            .then(|| {
                bundle::observe_one(
                    &compared.root,
                    Wanted {
                        path: file,
                        is_link: false,
                        has_twin: false,
                    },
                )
            })
            .transpose()?;
        let state = found
            .and_then(Result::ok)
            .flatten()
            .ok_or_else(|| no_file(compared, file))?;
        let bytes = read_if_file(
            &compared.root.join(file),
            compared.options.limits.parsed_bytes,
        )?;
        Ok((state, bytes.ok_or_else(|| no_file(compared, file))?))
    }

    /// What was asked for is not masked.
    pub fn get(&self, record: &Record, address: &Address) -> Result<Data> {
        let compared = self.observe_release(record)?;
        let (_, bytes) = self.live_file(&compared, &address.file)?;
        if !address.is_file() {
            return edit::get(address, &bytes, &compared.options);
        }
        let text = Text::decode(&bytes).map(|text| Data::String(text.body.into_owned()));
        text.ok_or_else(|| {
            Error::new(format!("{address} is not text")).with_hint(format!(
                "it is at {}",
                compared.root.join(&address.file).display()
            ))
        })
    }

    pub fn set(&self, slug: &str, address: &Address, value: &Data) -> Result<AgentReport> {
        let (_lock, record) = self.lock_installed(slug)?;
        let mut compared = self.observe_release(&record)?;
        let (state, bytes) = self.live_file(&compared, &address.file)?;
        if compared
            .live
            .files
            .get(&address.file)
            .is_some_and(|state| state.is_link())
        {
            return Err(
                Error::new(format!("{} is a link that the bundle ships", address.file))
                    .with_hint("set the field in the file that it leads to"),
            );
        }
        let options = &compared.options;
        let bytes = match address.is_file() {
            true => edit::whole_file(&address.file, value, options)?,
            false if edit::get(address, &bytes, options).is_ok_and(|old| old == *value) => bytes,
            false => edit::set(address, &bytes, value, options)?,
        };
        let is_enforced =
            options.policy.for_file(&address.file).handling(address) == Handling::TakeTarget;
        compared.merge.write(&address.file, Some(state), bytes);
        self.refresh_derived(&mut compared)?;
        let mut report = self.commit_edit(Operation::Set, &compared, address.to_string())?;
        if is_enforced {
            report.warn(format!(
                "a take-target rule covers {address}, so the next upgrade will undo this"
            ));
        }
        Ok(AgentReport {
            action: Some(if report.changed {
                Action::Set
            } else {
                Action::Unchanged
            }),
            ..report
        })
    }

    pub(super) fn refresh_derived(&self, compared: &mut Comparison) -> Result<()> {
        let mut merge = std::mem::take(&mut compared.merge);
        derived::refresh(
            &mut merge,
            &compared.live.files,
            &compared.target.listing,
            &compared.reader(&self.store.ledger),
            &compared.options,
        )?;
        compared.merge = merge;
        Ok(())
    }

    /// The files that a reset of the whole agent would write.
    pub fn reset_preview(&self, record: &Record) -> Result<Vec<String>> {
        Ok(self
            .reset_plan(&self.observe_release(record)?, None)?
            .writes
            .into_keys()
            .map(|path| path.to_string())
            .collect())
    }

    /// Returns an address, or with none the whole agent, to the release that was last reconciled.
    pub fn reset(&self, slug: &str, address: Option<&Address>) -> Result<AgentReport> {
        let (_lock, record) = self.lock_installed(slug)?;
        let mut compared = self.observe_release(&record)?;
        if !compared.root.is_dir() {
            address.map_or(Ok(()), |_| Err(missing(&record, &compared.root)))?;
            compared.root.parent().map_or(Ok(()), |parent| {
                crate::store::durable::create_folders(parent, record.into.is_none())
            })?;
        }
        compared.merge = self.reset_plan(&compared, address)?;
        self.refresh_derived(&mut compared)?;
        let summary = address.map_or_else(
            || counted(compared.merge.writes.len(), "file"),
            Address::to_string,
        );
        let report = self.commit_edit(Operation::Reset, &compared, summary)?;
        Ok(AgentReport {
            action: Some(if report.changed {
                Action::Reset
            } else {
                Action::Unchanged
            }),
            ..report
        })
    }

    fn reset_plan(&self, compared: &Comparison, address: Option<&Address>) -> Result<TreeMerge> {
        let merge = |verdicts: BTreeMap<Address, Verdict>| {
            compared.merge_with(
                &self.store.ledger,
                &crate::merge::Options {
                    only: Some(verdicts),
                    ..compared.options.clone()
                },
            )
        };
        if let Some(field) = address.filter(|address| !address.is_file()) {
            let merged = merge([(field.clone(), Verdict::Reset)].into())?;
            if !merged.settled.is_empty() {
                return Ok(merged);
            }
            let by_value = self.reset_by_value(compared, field)?;
            // If nothing else in its list differs, resetting the list brings back the bundle's spelling too.
            let Some(parent) = field.parent() else {
                return Ok(by_value);
            };
            let whole = merge([(parent.clone(), Verdict::Reset)].into())?;
            let value = |merge: &TreeMerge| {
                let bytes = merge
                    .result(&field.file, None, &compared.reader(&self.store.ledger))
                    .ok()??;
                edit::get(&parent, &bytes, &compared.options).ok()
            };
            return Ok(
                if value(&whole).is_some() && value(&whole) == value(&by_value) {
                    whole
                } else {
                    by_value
                },
            );
        }
        // What the runtime has learned is reset only when its file is named.
        let is_wanted =
            |file: &Address| match compared.options.policy.for_file(&file.file).handling(file) {
                _ if address == Some(file) => true,
                Handling::Ignore => false,
                Handling::Seed { .. } => compared.live.files.get(&file.file).is_none(),
                _ => true,
            };
        let files = compared
            .target
            .listing
            .paths()
            .chain(compared.installed().paths())
            .map(Address::of_file);
        let covered: Vec<Address> = files
            .filter(|file| address.is_none_or(|address| address.covers(file)))
            .collect();
        if let Some(address) = address.filter(|_| covered.is_empty()) {
            return Err(no_file(compared, &address.file).about("there is nothing to return to"));
        }
        merge(
            covered
                .into_iter()
                .filter(is_wanted)
                .map(|file| (file, Verdict::Reset))
                .collect(),
        )
    }

    /// For a field that a merge does not tell apart, such as one element of an argument list.
    fn reset_by_value(&self, compared: &Comparison, address: &Address) -> Result<TreeMerge> {
        let (file, options) = (&address.file, &compared.options);
        let shipped = compared
            .target
            .listing
            .get(file)
            .ok_or_else(|| no_file(compared, file).about("there is nothing to return to"))?;
        let (state, bytes) = self.live_file(compared, file)?;
        let own = edit::get(address, &bytes, options);
        let shipped = self.store.ledger.content(shipped.digest)?;
        let bytes = match (own, edit::get(address, &shipped, options)) {
            (Ok(own), Ok(value)) if own == value => bytes,
            (_, Ok(value)) => edit::set(address, &bytes, &value, options)?,
            (Err(_), Err(error)) => return Err(error),
            (Ok(_), Err(_)) => {
                // The maps that were made only to hold it go with it.
                let mut gone = address.clone();
                let holds_only_it = |parent: &Address| {
                    matches!(edit::get(parent, &bytes, options), Ok(Data::Map(fields)) if fields.len() == 1)
                        && edit::get(parent, &shipped, options).is_err()
                };
                while let Some(parent) = gone.parent().filter(holds_only_it) {
                    gone = parent;
                }
                edit::remove(&gone, &bytes, options)?
            }
        };
        let mut merge = TreeMerge::default();
        merge.write(file, Some(state), bytes);
        Ok(merge)
    }
}
