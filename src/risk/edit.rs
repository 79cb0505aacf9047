//! What a rule sees of a change: the values that come and go, whatever their format and however they were aligned.

use std::collections::HashMap;

use super::file::FilePair;
use crate::document::DataValue;
use crate::merge::{Address, Change, Reason};

/// A scalar, with the keys that lead to it. List items add no key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Leaf<'a> {
    pub keys: Vec<&'a str>,
    pub text: &'a str,
}

impl Leaf<'_> {
    /// The innermost key; empty for a scalar at the top of a file.
    pub fn key(&self) -> &str {
        self.keys.last().copied().unwrap_or_default()
    }
}

/// How much of a file an edit is about.
#[derive(Clone, Copy, PartialEq)]
pub enum EditExtent {
    Content,
    ExecutableBit,
    /// A field or a section.
    Part,
}

/// The difference that the bundle makes at one address.
pub struct BundleEdit<'a> {
    pub extent: EditExtent,
    /// The keys of the address itself.
    pub keys: Vec<&'a str>,
    /// Whether nothing is left at the address.
    pub removes: bool,
    pub gained: Vec<Leaf<'a>>,
    pub lost: Vec<Leaf<'a>>,
}

impl<'a> BundleEdit<'a> {
    /// What one change does to its file.
    pub fn of(change: &'a Change, file: &'a FilePair<'a>) -> BundleEdit<'a> {
        if change.reason == Reason::Mode {
            return BundleEdit::between(EditExtent::ExecutableBit, Vec::new(), None, None);
        }
        if change.address.is_file() {
            return BundleEdit::of_file(file);
        }
        let values = change.values();
        // These two overwrite the operator's value, though the bundle may not have changed.
        let old = match change.reason {
            Reason::Enforced | Reason::RuntimeReset => values.live,
            _ => values.installed,
        };
        BundleEdit::between(
            EditExtent::Part,
            keys_of(&change.address),
            old,
            values.target,
        )
    }

    /// All that the bundle does to a file.
    pub fn of_file(file: &'a FilePair<'a>) -> BundleEdit<'a> {
        BundleEdit {
            removes: file.new_state.is_none(),
            ..BundleEdit::between(
                EditExtent::Content,
                Vec::new(),
                file.old_fields(),
                file.new_fields(),
            )
        }
    }

    /// The same, for the rules that read only text.
    pub fn of_text(file: &FilePair<'_>) -> BundleEdit<'a> {
        BundleEdit {
            removes: file.new_state.is_none(),
            ..BundleEdit::between(EditExtent::Content, Vec::new(), None, None)
        }
    }

    fn between(
        extent: EditExtent,
        keys: Vec<&'a str>,
        old: Option<&'a DataValue>,
        new: Option<&'a DataValue>,
    ) -> BundleEdit<'a> {
        let old_leaves = leaves(&keys, old);
        let new_leaves = leaves(&keys, new);
        let (gained, lost) = if old_leaves.is_empty() || new_leaves.is_empty() {
            (new_leaves, old_leaves)
        } else {
            (
                without(&new_leaves, &old_leaves),
                without(&old_leaves, &new_leaves),
            )
        };
        BundleEdit {
            extent,
            keys,
            removes: old.is_some() && new.is_none(),
            gained,
            lost,
        }
    }
}

/// The values that all edits of one file bring and take away, by their keys. A list whose item is reworded loses one
/// item and gains another, in two changes, and only both together say whether it has grown.
#[derive(Default)]
pub struct EditTotals<'a> {
    gained: HashMap<&'a [&'a str], Vec<&'a str>>,
    lost: HashMap<&'a [&'a str], Vec<&'a str>>,
}

impl<'a> EditTotals<'a> {
    pub fn of(edits: &'a [BundleEdit<'a>]) -> EditTotals<'a> {
        let mut totals = EditTotals::default();
        // With nothing lost, there is nothing that a gain could make up for.
        if edits.iter().all(|edit| edit.lost.is_empty()) {
            return totals;
        }
        for edit in edits {
            for leaf in &edit.gained {
                totals.gained.entry(&leaf.keys).or_default().push(leaf.text);
            }
            for leaf in &edit.lost {
                totals.lost.entry(&leaf.keys).or_default().push(leaf.text);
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

/// An edit in its file: what each rule is asked about.
pub struct EditInFile<'a> {
    pub file: &'a FilePair<'a>,
    pub edit: &'a BundleEdit<'a>,
    pub totals: &'a EditTotals<'a>,
}

/// The keys of an address, without its list items.
pub fn keys_of(address: &Address) -> Vec<&str> {
    let keys = address.steps.iter().filter(|step| step.item.is_none());
    keys.map(|step| step.name.as_str()).collect()
}

/// Every scalar of a value that stands below `keys`.
pub fn leaves<'a>(keys: &[&'a str], value: Option<&'a DataValue>) -> Vec<Leaf<'a>> {
    let mut found = Vec::new();
    if let Some(value) = value {
        collect(&mut keys.to_vec(), value, &mut found);
    }
    found
}

fn collect<'a>(keys: &mut Vec<&'a str>, value: &'a DataValue, found: &mut Vec<Leaf<'a>>) {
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
    found.push(Leaf {
        keys: keys.clone(),
        text,
    });
}

/// The leaves that `others` has fewer of.
pub fn without<'a>(leaves: &[Leaf<'a>], others: &[Leaf<'a>]) -> Vec<Leaf<'a>> {
    let mut unmatched: HashMap<&Leaf<'a>, usize> = HashMap::new();
    for other in others {
        *unmatched.entry(other).or_default() += 1;
    }
    let mut rest = Vec::new();
    for leaf in leaves {
        match unmatched.get_mut(leaf) {
            Some(count) if *count > 0 => *count -= 1,
            _ => rest.push(leaf.clone()),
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
