//! A change as the rules see it: the values that come and go, whatever their format and however they were aligned.

use std::collections::HashMap;

use super::file::FilePair;
use crate::document::DataValue;
use crate::merge::{Address, Change, Reason};

/// A scalar, with the keys that lead to it. List items add no key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ScalarField<'a> {
    pub keys: Vec<&'a str>,
    pub text: &'a str,
}

impl ScalarField<'_> {
    /// The innermost key; empty for a scalar at the top of a file.
    pub fn key(&self) -> &str {
        self.keys.last().copied().unwrap_or_default()
    }
}

/// How much of a file a difference covers.
#[derive(Clone, Copy, PartialEq)]
pub enum DiffScope {
    Content,
    ExecutableBit,
    /// A field or a section.
    Part,
}

/// The difference that the bundle makes at one address.
pub struct ValueDiff<'a> {
    pub scope: DiffScope,
    /// The keys of the address itself.
    pub keys: Vec<&'a str>,
    pub old: Option<&'a DataValue>,
    pub new: Option<&'a DataValue>,
    pub gained: Vec<ScalarField<'a>>,
    pub lost: Vec<ScalarField<'a>>,
}

impl<'a> ValueDiff<'a> {
    /// The difference that one change makes.
    pub fn of(change: &'a Change, file: &'a FilePair<'a>) -> ValueDiff<'a> {
        if change.reason == Reason::Mode {
            return ValueDiff::between(DiffScope::ExecutableBit, Vec::new(), None, None);
        }
        if change.address.is_file() {
            return ValueDiff::of_file(file);
        }
        let values = change.values();
        // These two overwrite the operator's value, though the bundle may not have changed.
        let old = match change.reason {
            Reason::Enforced | Reason::RuntimeReset => values.live,
            _ => values.installed,
        };
        ValueDiff::between(
            DiffScope::Part,
            keys_of(&change.address),
            old,
            values.target,
        )
    }

    /// All that the bundle does to a file.
    pub fn of_file(file: &'a FilePair<'a>) -> ValueDiff<'a> {
        let old = file.format().and_then(|_| file.old().fields());
        ValueDiff::between(DiffScope::Content, Vec::new(), old, file.new.fields())
    }

    /// A change to a whole file with its fields left out, for the rules that read only text.
    pub fn of_text() -> ValueDiff<'a> {
        ValueDiff::between(DiffScope::Content, Vec::new(), None, None)
    }

    fn between(
        scope: DiffScope,
        keys: Vec<&'a str>,
        old: Option<&'a DataValue>,
        new: Option<&'a DataValue>,
    ) -> ValueDiff<'a> {
        let old_scalars = scalars(&keys, old);
        let new_scalars = scalars(&keys, new);
        let (gained, lost) = if old_scalars.is_empty() || new_scalars.is_empty() {
            (new_scalars, old_scalars)
        } else {
            (
                without(&new_scalars, &old_scalars),
                without(&old_scalars, &new_scalars),
            )
        };
        ValueDiff {
            scope,
            keys,
            old,
            new,
            gained,
            lost,
        }
    }
}

/// The values that all changes of one file bring and take away, by their keys. A list whose item is reworded loses one
/// item and gains another, in two changes, and only both together say whether it has grown.
#[derive(Default)]
pub struct FileTotals<'a> {
    gained: HashMap<&'a [&'a str], Vec<&'a str>>,
    lost: HashMap<&'a [&'a str], Vec<&'a str>>,
}

impl<'a> FileTotals<'a> {
    pub fn of(diffs: &'a [ValueDiff<'a>]) -> FileTotals<'a> {
        let mut totals = FileTotals::default();
        // With nothing lost, there is nothing that a gain could make up for.
        if diffs.iter().all(|diff| diff.lost.is_empty()) {
            return totals;
        }
        for diff in diffs {
            for field in &diff.gained {
                totals
                    .gained
                    .entry(&field.keys)
                    .or_default()
                    .push(field.text);
            }
            for field in &diff.lost {
                totals.lost.entry(&field.keys).or_default().push(field.text);
            }
        }
        totals
    }

    pub fn gained_at(&self, keys: &'a [&'a str]) -> &[&'a str] {
        self.gained.get(keys).map_or(&[], Vec::as_slice)
    }

    pub fn lost_at(&self, keys: &'a [&'a str]) -> &[&'a str] {
        self.lost.get(keys).map_or(&[], Vec::as_slice)
    }
}

/// One difference in its file, which each rule is asked about.
pub struct RuleInput<'a> {
    pub file: &'a FilePair<'a>,
    pub diff: &'a ValueDiff<'a>,
    pub totals: &'a FileTotals<'a>,
}

/// The keys of an address, without its list items.
pub fn keys_of(address: &Address) -> Vec<&str> {
    let keys = address.steps.iter().filter(|step| step.item.is_none());
    keys.map(|step| step.name.as_str()).collect()
}

/// Every scalar of a value that stands below `keys`.
pub fn scalars<'a>(keys: &[&'a str], value: Option<&'a DataValue>) -> Vec<ScalarField<'a>> {
    let mut found = Vec::new();
    if let Some(value) = value {
        collect(&mut keys.to_vec(), value, &mut found);
    }
    found
}

fn collect<'a>(keys: &mut Vec<&'a str>, value: &'a DataValue, found: &mut Vec<ScalarField<'a>>) {
    let text = match value {
        DataValue::Null => "",
        DataValue::Bool(true) => "true",
        DataValue::Bool(false) => "false",
        DataValue::Number(text) | DataValue::String(text) | DataValue::Ambiguous(text) => text,
        DataValue::List(items) => {
            for item in items {
                collect(keys, item, found);
            }
            return;
        }
        DataValue::Map(fields) => {
            for (key, field) in fields {
                keys.push(key);
                collect(keys, field, found);
                keys.pop();
            }
            return;
        }
    };
    found.push(ScalarField {
        keys: keys.clone(),
        text,
    });
}

/// The scalars that `others` has fewer of.
pub fn without<'a>(
    scalars: &[ScalarField<'a>],
    others: &[ScalarField<'a>],
) -> Vec<ScalarField<'a>> {
    let mut unmatched: HashMap<&ScalarField<'a>, usize> = HashMap::new();
    for other in others {
        *unmatched.entry(other).or_default() += 1;
    }
    let mut rest = Vec::new();
    for field in scalars {
        match unmatched.get_mut(field) {
            Some(count) if *count > 0 => *count -= 1,
            _ => rest.push(field.clone()),
        }
    }
    rest
}

/// Whether a key is one of `names`, however it is spelled: `allowed-tools`, `allowed_tools` or `allowedTools`.
/// The names must be in lower case, with nothing between their words.
pub fn is_one_of(key: &str, names: &[&str]) -> bool {
    let letters = key
        .bytes()
        .filter(|byte| !matches!(byte, b'-' | b'_'))
        .map(|byte| byte.to_ascii_lowercase());
    let length = letters.clone().count();
    names
        .iter()
        .any(|name| name.len() == length && letters.clone().eq(name.bytes()))
}
