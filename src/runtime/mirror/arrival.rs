//! Whether a pulled value is the one that was pushed, although an export adds to it and spells it otherwise.

use std::collections::HashSet;

use crate::document::DataValue;
use crate::merge::policy::{FileRules, Handling};
use crate::merge::{Address, AddressStep, Change};

/// The outermost lists in which these changes add or remove an item.
///
/// Such a list is checked as one value. Its items have moved, and an export that fills in defaults has made each of
/// them unlike ours, so item by item one of ours could be taken for a new one of the runtime's.
pub fn reshaped_lists(changes: &[Address]) -> Vec<Address> {
    let mut lists = Vec::new();
    for address in changes {
        let is_item = address.steps.last().is_some_and(|step| step.item.is_some());
        let first_item = address.steps.iter().position(|step| step.item.is_some());
        if is_item && let Some(length) = first_item {
            let mut list = address.clone();
            list.steps.truncate(length);
            lists.push(list);
        }
    }
    lists.sort();
    lists.dedup();
    lists
}

/// One list, as it was before a push, as it was pushed, and as it was pulled afterwards.
pub struct PushedList {
    pub earlier: DataValue,
    pub pushed: DataValue,
    pub pulled: DataValue,
}

/// How a pull shows a list that was pushed.
pub enum ListArrival {
    /// It has each item in its place.
    Whole,
    /// Like `Whole`, and an item has a key that the push may have meant to take away.
    WithEarlierKeys,
    Otherwise,
}

impl PushedList {
    pub fn arrival(mut self, address: &Address, rules: &FileRules<'_>) -> ListArrival {
        drop_ignored(&mut self.pushed, address, rules);
        drop_ignored(&mut self.pulled, address, rules);
        let mut earlier_keys = HashSet::new();
        collect_keys(&self.earlier, &mut earlier_keys);
        if !holds(Some(&self.pulled), Some(&self.pushed)) {
            ListArrival::Otherwise
        } else if adds_any(&self.pulled, &self.pushed, &earlier_keys) {
            ListArrival::WithEarlierKeys
        } else {
            ListArrival::Whole
        }
    }
}

/// Whether a pulled value is the pushed one, give or take the defaults that a runtime fills in,
/// space around a text, and PHP's `[]` for an empty map.
pub fn holds(pulled: Option<&DataValue>, pushed: Option<&DataValue>) -> bool {
    let (Some(pulled), Some(pushed)) = (pulled, pushed) else {
        return pulled == pushed;
    };
    match (pulled, pushed) {
        (DataValue::Map(fields), DataValue::Map(wanted)) => wanted
            .iter()
            .all(|(key, value)| holds(field(fields, key), Some(value))),
        (DataValue::List(items), DataValue::List(wanted)) => {
            items.len() == wanted.len()
                && items
                    .iter()
                    .zip(wanted)
                    .all(|(item, value)| holds(Some(item), Some(value)))
        }
        (DataValue::List(items), DataValue::Map(fields))
        | (DataValue::Map(fields), DataValue::List(items)) => items.is_empty() && fields.is_empty(),
        (DataValue::String(text), DataValue::String(wanted)) => text.trim() == wanted.trim(),
        _ => pulled == pushed,
    }
}

/// Whether a difference between what was pushed and its pull is only the export's way of putting it.
pub fn is_spelling(difference: &Change) -> bool {
    let last_step = difference.address.steps.last();
    match &difference.installed {
        Some(pushed) => holds(difference.target.as_ref(), Some(pushed)),
        None => last_step.is_some_and(|step| step.item.is_none()),
    }
}

/// Whether a key that was removed is pulled as an empty list or map, which is how runtimes fill one in.
pub fn is_empty_default(change: &Change) -> bool {
    let is_key = change
        .address
        .steps
        .last()
        .is_some_and(|it| it.item.is_none());
    let is_empty = match &change.live {
        Some(DataValue::List(items)) => items.is_empty(),
        Some(DataValue::Map(fields)) => fields.is_empty(),
        _ => false,
    };
    is_key && is_empty && change.target.is_none()
}

/// Whether `pulled` has one of `keys` at a place where `pushed` does not.
fn adds_any(pulled: &DataValue, pushed: &DataValue, keys: &HashSet<&str>) -> bool {
    match (pulled, pushed) {
        (DataValue::Map(fields), DataValue::Map(wanted)) => {
            fields.iter().any(|(key, value)| match field(wanted, key) {
                Some(wanted) => adds_any(value, wanted, keys),
                None => keys.contains(key.as_str()),
            })
        }
        (DataValue::List(items), DataValue::List(wanted)) => {
            let mut pairs = items.iter().zip(wanted);
            pairs.any(|(item, wanted)| adds_any(item, wanted, keys))
        }
        _ => false,
    }
}

fn field<'d>(fields: &'d [(String, DataValue)], key: &str) -> Option<&'d DataValue> {
    let (_, value) = fields.iter().find(|(name, _)| name == key)?;
    Some(value)
}

fn collect_keys<'d>(value: &'d DataValue, keys: &mut HashSet<&'d str>) {
    match value {
        DataValue::Map(fields) => {
            for (key, value) in fields {
                keys.insert(key);
                collect_keys(value, keys);
            }
        }
        DataValue::List(items) => items.iter().for_each(|item| collect_keys(item, keys)),
        _ => {}
    }
}

fn drop_ignored(value: &mut DataValue, address: &Address, rules: &FileRules<'_>) {
    match value {
        DataValue::Map(fields) => fields.retain_mut(|(key, value)| {
            let address = address.child(AddressStep::named(key.as_str()));
            drop_ignored(value, &address, rules);
            rules.handling(&address) != Handling::Ignore
        }),
        DataValue::List(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let address = address.child(AddressStep::named(index.to_string()));
                drop_ignored(item, &address, rules);
            }
        }
        _ => {}
    }
}
