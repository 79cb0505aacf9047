//! Masks secrets in everything that is shown. A merge holds raw values, and they pass through here on their way out.

use std::borrow::Cow;

use super::model::{Address, AddressStep, Change, ChangePayload};
use super::policy::{FileRules, MergePolicy};
use crate::document::{DataValue, Document, FileFormat, Node, NodeKind, Syntax};
use crate::limits::Limits;
use crate::redact::{MASK, is_placeholder, is_secret_key, mask_text};
use crate::tree::{Side, Sides};

/// Keys whose own keys may be called anything.
const STORES: [&str; 2] = ["credentials", "secrets"];

/// Whether output hides secrets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SecretDisplay {
    #[default]
    Masked,
    Shown,
}

/// Makes the values, files and messages of one agent fit to be shown.
#[derive(Clone, Debug)]
pub struct Redactor {
    policy: MergePolicy,
    limits: Limits,
    secrets: SecretDisplay,
}

impl Redactor {
    /// A redactor that goes by the names of keys, and by the `secret` rules of `policy`.
    pub fn new(policy: &MergePolicy, limits: Limits, secrets: SecretDisplay) -> Redactor {
        Redactor {
            policy: policy.clone(),
            limits,
            secrets,
        }
    }

    /// Masks the secrets in each change.
    pub fn changes(&self, changes: &[Change]) -> Vec<Change> {
        changes.iter().map(|change| self.change(change)).collect()
    }

    /// A change with its secrets masked. What is secret where one side has it is secret on every side.
    pub fn change(&self, change: &Change) -> Change {
        let mut shown = change.clone();
        if self.secrets == SecretDisplay::Shown {
            return shown;
        }
        for address in change.addresses() {
            let values = [
                (Side::Installed, shown.installed.as_mut()),
                (Side::Live, shown.live.as_mut()),
                (Side::Target, shown.target.as_mut()),
                (Side::Live, shown.suggestion.as_deref_mut()),
            ];
            for (side, value) in values {
                if let Some(value) = value {
                    *value = self.held(&change.holds, side, address, value);
                }
            }
        }
        if let Some(detail) = &mut shown.detail {
            *detail = self.message(detail).into_owned();
        }
        shown
    }

    /// One side's value of a change.
    fn held(
        &self,
        holds: &ChangePayload,
        side: Side,
        address: &Address,
        value: &DataValue,
    ) -> DataValue {
        match (holds, value) {
            (ChangePayload::FileText, DataValue::String(text)) => {
                DataValue::String(self.file(&address.file, text))
            }
            (ChangePayload::Description, DataValue::String(text)) => {
                DataValue::String(self.message(text).into())
            }
            (ChangePayload::Description, _) => value.clone(),
            (ChangePayload::Items(steps), DataValue::List(items)) => {
                self.items(address, steps, side, items)
            }
            _ => self.value(address, value),
        }
    }

    fn items(
        &self,
        list: &Address,
        steps: &Sides<Vec<AddressStep>>,
        side: Side,
        items: &[DataValue],
    ) -> DataValue {
        let items = steps[side].iter().zip(items);
        let masked = items.map(|(step, item)| self.value(&list.child(step.clone()), item));
        DataValue::List(masked.collect())
    }

    /// The value at `address`, with its secrets masked.
    pub fn value(&self, address: &Address, value: &DataValue) -> DataValue {
        if self.secrets == SecretDisplay::Shown {
            return value.clone();
        }
        let rules = self.policy.for_file(&address.file);
        SecretSearch::new(&rules, address.clone()).mask(&value.to_node(Syntax::Json))
    }

    /// A whole file's text, masked by its fields where it parses, and by the look of its lines anyway.
    pub fn file(&self, path: &str, text: &str) -> String {
        if self.secrets == SecretDisplay::Shown {
            return text.to_owned();
        }
        let rules = self.policy.for_file(path);
        let mut address = Address::of_file(path);
        if rules.is_secret(&address) {
            return format!("{MASK}\n");
        }
        let parsed =
            FileFormat::of(path).map(|format| Document::parse(format, text, self.limits.nesting));
        let Some(Ok(document)) = parsed else {
            // Where the fields cannot be told apart, a rule about any of them hides all.
            if rules.has_secrets() || (is_data(path) && names_a_secret_from_afar(text)) {
                return format!("{MASK}\n");
            }
            return mask_text(text).into_owned();
        };
        let mut search = SecretSearch::new(&rules, address.clone());
        search.mask(document.data());
        let mut hidden = search.hidden;
        for section in document.sections() {
            address.section = Some(section.key().to_owned());
            if rules.is_secret(&address) {
                hidden.push(section.node.raw);
            }
        }
        mask_text(&with_masks(text, hidden)).into_owned()
    }

    /// Any other text, masked by the look of its lines.
    pub fn message<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match self.secrets {
            SecretDisplay::Masked => mask_text(text),
            SecretDisplay::Shown => text.into(),
        }
    }
}

fn is_data(path: &str) -> bool {
    FileFormat::of(path).is_some_and(|format| format != FileFormat::Markdown)
}

/// Whether a text marks a secret on another line than its own: under `credentials`, or as `name: API_TOKEN`.
fn names_a_secret_from_afar(text: &str) -> bool {
    let mut words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let mut previous = "";
    words.any(|word| {
        let is_identity = matches!(previous, "name" | "key" | "id");
        if !word.is_empty() {
            previous = word;
        }
        STORES.contains(&word) || (is_identity && is_secret_key(word))
    })
}

/// `text` with a mask in place of each of these slices of it.
fn with_masks(text: &str, mut hidden: Vec<&str>) -> String {
    hidden.retain(|raw| !raw.is_empty());
    hidden.sort_by_key(|raw| raw.as_ptr());
    let mut shown = String::new();
    let mut copied = 0;
    for raw in hidden {
        let start = raw.as_ptr().addr().saturating_sub(text.as_ptr().addr());
        shown += text.get(copied..start).unwrap_or_default();
        shown.extend(["\"", MASK, "\""]);
        copied = start + raw.trim_end().len();
    }
    shown + text.get(copied..).unwrap_or_default()
}

/// A search of one value for secrets.
struct SecretSearch<'r, 'a> {
    rules: &'r FileRules<'r>,
    address: Address,
    /// The text of each secret that was found.
    hidden: Vec<&'a str>,
}

impl<'r, 'a> SecretSearch<'r, 'a> {
    fn new(rules: &'r FileRules<'r>, address: Address) -> Self {
        SecretSearch {
            rules,
            address,
            hidden: Vec::new(),
        }
    }

    fn mask(&mut self, node: &Node<'a>) -> DataValue {
        if node.is_collection() {
            self.mask_entries(node)
        } else if is_secret_path(&self.address.steps) || self.rules.is_secret(&self.address) {
            self.hide(node)
        } else if let DataValue::String(text) = DataValue::from(node) {
            DataValue::String(mask_text(&text).into_owned())
        } else {
            node.into()
        }
    }

    fn mask_entries(&mut self, node: &Node<'a>) -> DataValue {
        let steps = self.rules.steps_into(&self.address, node);
        let mut masked = Vec::with_capacity(steps.len());
        let mut follows_secret_flag = false;
        for (step, entry) in steps.into_iter().zip(node.entries()) {
            self.address.steps.push(step);
            let value = if follows_secret_flag && !entry.node.is_collection() {
                self.hide(&entry.node)
            } else {
                self.mask(&entry.node)
            };
            self.address.steps.pop();
            masked.push((entry.key().to_owned(), value));
            follows_secret_flag = node.is_list() && entry.node.text().is_some_and(is_secret_flag);
        }
        if node.is_map() {
            DataValue::Map(masked)
        } else {
            DataValue::List(masked.into_iter().map(|(_, value)| value).collect())
        }
    }

    fn hide(&mut self, scalar: &Node<'a>) -> DataValue {
        let gives_nothing_away = matches!(scalar.kind(), NodeKind::Null | NodeKind::Bool)
            || scalar.text().is_some_and(is_placeholder);
        if gives_nothing_away {
            return scalar.into();
        }
        self.hidden.push(scalar.raw);
        DataValue::String(MASK.to_owned())
    }
}

fn is_secret_flag(word: &str) -> bool {
    word.starts_with("--") && !word.contains('=') && is_secret_key(word)
}

/// Whether the steps lead to a secret: `token`, an item of the list `token`, `{name: TOKEN, value: ..}` or
/// `credentials.pass`.
fn is_secret_path(steps: &[AddressStep]) -> bool {
    let Some((last, holders)) = steps.split_last() else {
        return false;
    };
    let is_secret_itself = last.item.is_none() && is_secret_key(&last.name);
    let Some(parent) = holders.last().map(AddressStep::lasting_name) else {
        return is_secret_itself;
    };
    let is_in_store = STORES.iter().any(|name| parent.eq_ignore_ascii_case(name));
    let stands_for_parent = last.item.is_some() || last.name == "value";
    is_secret_itself || is_in_store || (stands_for_parent && is_secret_key(parent))
}

/// Whether anything in the value at `address` would be masked.
pub(super) fn holds_secret(rules: &FileRules<'_>, address: &Address, node: &Node<'_>) -> bool {
    SecretSearch::new(rules, address.clone()).mask(node) != DataValue::from(node)
}
