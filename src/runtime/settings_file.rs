//! Another program's settings, in JSON, TOML or YAML. Single values are read and written, and every other byte stays.

use std::path::{Path, PathBuf};

use memchr::memmem;
use serde_json::Value;

use crate::bundle::read_if_file;
use crate::document::{DataValue, DecodedText, FinalNewline};
use crate::error::Result;
use crate::limits::Limits;
use crate::merge::{Address, AddressStep, MergeOptions, edit};
use crate::store::Store;
use crate::store::durable::{self, Privacy};

/// A settings file as it was read, with the edits made since. Its name gives its format.
pub struct SettingsFile {
    path: PathBuf,
    options: MergeOptions,
    bytes: Vec<u8>,
}

impl SettingsFile {
    /// Reads the file. One that is not there is empty.
    pub fn read(path: &Path, limits: &Limits) -> Result<SettingsFile> {
        Ok(SettingsFile {
            path: path.to_owned(),
            options: MergeOptions {
                limits: *limits,
                ..MergeOptions::default()
            },
            bytes: read_if_file(path, limits.parsed_bytes)?.unwrap_or_default(),
        })
    }

    /// Reads the file, runs `change` on it and writes it in one step, under a lock. Says whether it has changed.
    pub fn edit(
        store: &Store,
        path: &Path,
        change: impl FnOnce(&mut SettingsFile) -> Result<()>,
    ) -> Result<bool> {
        let _lock = store.ledger.lock_runtime_settings()?;
        let mut file = SettingsFile::read(path, &store.config.limits)?;
        let stored = file.bytes.clone();
        change(&mut file)?;
        write_if_changed(path, &stored, &file.bytes)
    }

    /// The value that these keys lead to, or null.
    pub fn get(&self, keys: &[&str]) -> Result<Value> {
        if self.is_blank() {
            return Ok(Value::Null);
        }
        let nesting = self.options.limits.nesting;
        let shown = self.path.to_string_lossy();
        edit::with_document(&shown, &self.bytes, nesting, |_, document| {
            let node = keys
                .iter()
                .try_fold(document.data(), |node, key| node.get(key));
            Ok(node.map_or(Value::Null, |it| DataValue::from(it).to_value()))
        })
    }

    /// What a parser of plain JSON would refuse and ours takes: a trailing comma, or a comment.
    pub fn json_fault(&self, allow_comments: bool) -> Option<String> {
        let options = jsonc_parser::ParseOptions {
            allow_comments,
            allow_trailing_commas: false,
            ..Default::default()
        };
        let text = DecodedText::decode(&self.bytes)?;
        let fault = jsonc_parser::parse_to_ast(&text.body, &Default::default(), &options).err();
        fault.map(|it| it.to_string())
    }

    /// Changes a value where it is, or adds it last. Missing maps on the way are made.
    pub fn set(&mut self, keys: &[&str], value: &Value) -> Result<()> {
        if self.get(keys)? == *value {
            return Ok(());
        }
        if self.is_blank() && self.path.extension().is_some_and(|it| it == "json") {
            // With no layout to follow, it would all be put on one line.
            let nested = keys
                .iter()
                .rfold(value.clone(), |inner, key| serde_json::json!({*key: inner}));
            self.bytes = format!("{nested:#}\n").into_bytes();
            return Ok(());
        }
        if self.append_table(keys, value) {
            return Ok(());
        }
        let value = DataValue::from_argument(&value.to_string());
        self.bytes = edit::set(&self.address(keys), &self.bytes, &value, &self.options)?;
        Ok(())
    }

    /// Removes a value if it is there, with the maps above it that hold nothing else, not even a comment.
    pub fn remove(&mut self, mut keys: &[&str]) -> Result<()> {
        if self.get(keys)?.is_null() || self.cut_table(keys)? {
            return Ok(());
        }
        while let [above @ .., _] = keys
            && !above.is_empty()
            && self
                .get(above)?
                .as_object()
                .is_some_and(|map| map.len() == 1)
            && !self.has_comments(above)?
        {
            keys = above;
        }
        self.bytes = edit::remove(&self.address(keys), &self.bytes, &self.options)?;
        Ok(())
    }

    /// Gives the last of `keys` another name where it stands, in a JSON file. If that name is taken, its value stays.
    pub fn rename(&mut self, keys: &[&str], name: &str) -> Result<()> {
        let Some((old, above)) = keys.split_last() else {
            return Ok(());
        };
        if self.is_blank() || !self.get(&[above, &[name]].concat())?.is_null() {
            return self.remove(keys);
        }
        let (shown, nesting) = (self.path.to_string_lossy(), self.options.limits.nesting);
        let renamed = edit::with_document(&shown, &self.bytes, nesting, |text, document| {
            let map = above
                .iter()
                .try_fold(document.data(), |node, key| node.get(key));
            let entry = map.and_then(|it| it.entries().iter().find(|entry| entry.key() == *old));
            Ok(entry.and_then(|entry| {
                let start = entry
                    .label()
                    .as_ptr()
                    .addr()
                    .checked_sub(document.text.as_ptr().addr())?;
                let (before, after) = (
                    document.text.get(..start)?,
                    document.text.get(start + entry.label().len()..)?,
                );
                Some(text.encode(
                    &format!("{before}{}{after}", Value::from(name)),
                    FinalNewline::AsBefore,
                ))
            }))
        })?;
        self.bytes = renamed.unwrap_or(std::mem::take(&mut self.bytes));
        Ok(())
    }

    /// Adds a new TOML table as tools write one. After an inline table, nobody could add `[plugins.other]`.
    fn append_table(&mut self, keys: &[&str], value: &Value) -> bool {
        let Some(table) = self.table_text(keys, value) else {
            return false;
        };
        if !matches!(self.get(&keys[..2]), Ok(Value::Null)) {
            return false;
        }
        let table = match self.bytes.is_empty() {
            true => table.trim_start(),
            false => &table,
        };
        let length = self.bytes.len();
        self.bytes.extend_from_slice(table.as_bytes());
        let is_read_back = self.get(keys).is_ok_and(|it| it == *value);
        if !is_read_back {
            self.bytes.truncate(length);
        }
        is_read_back
    }

    /// Takes out just the bytes that [`Self::append_table`] added, so that the comments above them stay.
    fn cut_table(&mut self, keys: &[&str]) -> Result<bool> {
        let table = self.table_text(keys, &self.get(keys)?).unwrap_or_default();
        let Some(at) = memmem::find(&self.bytes, table.as_bytes()).filter(|_| !table.is_empty())
        else {
            return Ok(false);
        };
        let after = &self.bytes[at + table.len()..];
        // Any other text that follows belongs to the table.
        let is_whole = after.is_empty()
            || (matches!(after[0], b'\r' | b'\n')
                && after
                    .trim_ascii_start()
                    .first()
                    .is_none_or(|it| *it == b'['));
        if is_whole {
            self.bytes.drain(at..at + table.len());
        }
        Ok(is_whole)
    }

    /// A TOML table with one value, and the line break before it.
    fn table_text(&self, keys: &[&str], value: &Value) -> Option<String> {
        let [top, name, key] = keys else { return None };
        self.path.extension().filter(|it| *it == "toml")?;
        let end = match self.bytes.ends_with(b"\r\n") {
            true => "\r\n",
            false => "\n",
        };
        let name = Value::from(*name);
        Some(format!("{end}[{top}.{name}]{end}{key} = {value}{end}"))
    }

    /// Keeps those items of a list that `kept` says, and adds one. A list that this leaves empty goes.
    pub fn change_list(
        &mut self,
        keys: &[&str],
        kept: &[bool],
        added: Option<&Value>,
    ) -> Result<()> {
        match added {
            None if !kept.contains(&true) && !self.has_comments(keys)? => self.remove(keys),
            Some(item) if kept.is_empty() && !self.has_comments(keys)? => {
                self.set(keys, &serde_json::json!([item]))
            }
            _ => {
                let added = added.map(|item| DataValue::from_argument(&item.to_string()));
                let address = self.address(keys);
                self.bytes =
                    edit::change_list(&address, &self.bytes, kept, added.as_ref(), &self.options)?;
                Ok(())
            }
        }
    }

    /// Whether a comment would go with a value, in any format: its removal takes more comment signs than its data has.
    fn has_comments(&self, keys: &[&str]) -> Result<bool> {
        let signs = |bytes: &[u8]| {
            let count = |sign| memmem::find_iter(bytes, sign).count();
            count("//") + count("/*") + count("#")
        };
        let (value, address) = (self.get(keys)?, self.address(keys));
        let data = format!("{keys:?} {value}");
        let rest = edit::remove(&address, &self.bytes, &self.options);
        Ok(rest.is_ok_and(|rest| signs(&self.bytes) > signs(&rest) + signs(data.as_bytes())))
    }

    fn is_blank(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }

    fn address(&self, keys: &[&str]) -> Address {
        address_in(&self.path.to_string_lossy(), keys)
    }
}

/// Writes a settings file in one step if `edited` differs from `stored`, and says whether it did.
pub(super) fn write_if_changed(path: &Path, stored: &[u8], edited: &[u8]) -> Result<bool> {
    if edited == stored {
        return Ok(false);
    }
    if let Some(folder) = path.parent() {
        durable::create_folders(folder, Privacy::Usual)?;
    }
    durable::replace(path, edited, None, None)?;
    Ok(true)
}

pub(super) fn address_in(file: &str, keys: &[&str]) -> Address {
    Address {
        steps: keys.iter().copied().map(AddressStep::named).collect(),
        ..Address::of_file(file)
    }
}
