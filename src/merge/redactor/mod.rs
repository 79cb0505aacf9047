//! Masks secrets in everything that is shown. A merge holds raw values, and they pass through here on their way out.
//!
//! A secret's name and the operator's rules hide any value. A bundle's rules, a `.env` file and having been hidden
//! before hide only what the bundle did not ship, so that it cannot keep its own changes from being read.

mod masker;
mod search;

use std::borrow::Cow;
use std::collections::HashSet;

use super::model::{Address, Change, ChangePayload};
use super::policy::{FileRules, MergePolicy};
use crate::document::{DataValue, Document, FileFormat, Node, Syntax};
use crate::limits::Limits;
use crate::redact::{MASK, is_secret_key, mask_spans, mask_text, secret_spans};
use crate::tree::{Digest, Side};
use masker::Masker;
pub(super) use search::holds_secret;
use search::{STORES, SecretSearch};

/// Whether output hides secrets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SecretDisplay {
    #[default]
    Masked,
    Shown,
}

/// Makes the values, files and messages of one agent fit to be shown.
pub struct Redactor {
    /// The digests of the values that are hidden wherever they stand. Each secret that is found is added, also when
    /// secrets are shown.
    pub remembered: HashSet<Digest>,
    finder: SecretFinder,
    secrets: SecretDisplay,
}

impl Redactor {
    /// A redactor that goes by the names of keys, and by the `secret` rules of `policy`.
    pub fn new(policy: &MergePolicy, limits: Limits, secrets: SecretDisplay) -> Redactor {
        Redactor {
            remembered: HashSet::new(),
            finder: SecretFinder {
                policy: policy.clone(),
                nesting: limits.nesting,
            },
            secrets,
        }
    }

    /// Masks the secrets in each change. What is secret in one place is so in all.
    pub fn changes(&mut self, changes: &[Change]) -> Vec<Change> {
        let changes = Vec::from_iter(changes.iter().map(Change::as_shown));
        let known = self.remembered.len();
        let masked = Vec::from_iter(changes.iter().map(|change| self.change(change)));
        match self.secrets {
            SecretDisplay::Shown => changes,
            SecretDisplay::Masked if self.remembered.len() == known => masked,
            SecretDisplay::Masked => changes.iter().map(|change| self.change(change)).collect(),
        }
    }

    fn change(&mut self, change: &Change) -> Change {
        let mut masker = Masker::new(&mut self.remembered);
        masker.is_risky = change.is_risky();
        // A file that is only summed up still has its whole text as the suggestion.
        let suggested = match &change.holds {
            ChangePayload::Description => &ChangePayload::FileText,
            holds => holds,
        };
        let mut shown = change.clone();
        for address in change.addresses() {
            // The shipped values are noted again each round, so that their partly masked forms count as shipped too.
            self.finder.add_shipped_sides(&mut masker, &shown);
            let values = [
                (Side::Installed, &change.holds, shown.installed.as_mut()),
                (Side::Live, &change.holds, shown.live.as_mut()),
                (Side::Target, &change.holds, shown.target.as_mut()),
                (Side::Live, suggested, shown.suggestion.as_deref_mut()),
            ];
            for (side, holds, value) in values {
                if let Some(value) = value {
                    *value = self.finder.side(&mut masker, holds, side, address, value);
                }
            }
        }
        shown.has_secret = shown.values() != change.values();
        shown.detail = shown.detail.map(|detail| masker.by_look(&detail));
        shown
    }

    /// A whole file's text with its secrets masked. `shipped` are the bundle's copies.
    pub fn file(&mut self, path: &str, text: &str, shipped: &[&str]) -> String {
        let mut masker = Masker::new(&mut self.remembered);
        for copy in shipped {
            self.finder.add_shipped_file(&mut masker, path, copy);
        }
        let masked = self.finder.file(&mut masker, path, text);
        match self.secrets {
            SecretDisplay::Masked => masked,
            SecretDisplay::Shown => text.to_owned(),
        }
    }

    /// Any other text, masked by the look of its lines.
    pub fn message<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match self.secrets {
            SecretDisplay::Masked => mask_text(text),
            SecretDisplay::Shown => text.into(),
        }
    }
}

/// Finds where the secrets are in values and files.
struct SecretFinder {
    policy: MergePolicy,
    nesting: usize,
}

impl SecretFinder {
    fn parse<'t>(&self, path: &str, text: &'t str) -> Option<Document<'t>> {
        Document::parse(FileFormat::of(path)?, text, self.nesting).ok()
    }

    fn add_shipped_sides(&self, masker: &mut Masker<'_>, change: &Change) {
        let released = [&change.installed, &change.target].into_iter().flatten();
        for value in released.filter(|_| !change.is_undo) {
            match (&change.holds, value) {
                (ChangePayload::FileText, DataValue::String(text)) => {
                    self.add_shipped_file(masker, &change.address.file, text);
                }
                (ChangePayload::Value, _) => add_shipped(masker, &value.to_node(Syntax::Json)),
                // A description holds no values, and the items of every order are live's.
                _ => {}
            }
        }
    }

    fn add_shipped_file(&self, masker: &mut Masker<'_>, path: &str, text: &str) {
        masker.add_shipped(text);
        let needs_values = masker.is_risky || self.policy.for_file(path).has_secrets();
        if needs_values && let Some(document) = self.parse(path, text) {
            add_shipped(masker, document.data());
        }
    }

    /// One side's value of a change.
    fn side(
        &self,
        masker: &mut Masker<'_>,
        holds: &ChangePayload,
        side: Side,
        address: &Address,
        value: &DataValue,
    ) -> DataValue {
        match (holds, value) {
            (ChangePayload::FileText, DataValue::String(text)) => {
                DataValue::String(self.file(masker, &address.file, text))
            }
            (ChangePayload::Description, DataValue::String(text)) => {
                DataValue::String(mask_text(text).into())
            }
            (ChangePayload::Description, _) => value.clone(),
            (ChangePayload::Items(steps), DataValue::List(items)) => {
                let items = steps[side].iter().zip(items);
                let masked = items
                    .map(|(step, item)| self.value(masker, &address.child(step.clone()), item));
                DataValue::List(masked.collect())
            }
            _ => self.value(masker, address, value),
        }
    }

    fn value(&self, masker: &mut Masker<'_>, address: &Address, value: &DataValue) -> DataValue {
        let rules = self.policy.for_file(&address.file);
        // Sections between which text has moved are one change, whose value has them all.
        if let (Some(_), DataValue::String(text)) = (&address.section, value)
            && rules.has_secrets()
            && !rules.is_secret(address)
        {
            return DataValue::String(self.file(masker, &address.file, text));
        }
        let mut search = SecretSearch::new(&rules, masker, address.clone());
        search.is_private_file = is_env_file(&address.file);
        search.mask(&value.to_node(Syntax::Json))
    }

    /// A file's text, masked by its fields where it parses, and by the look of its lines anyway.
    fn file(&self, masker: &mut Masker<'_>, path: &str, text: &str) -> String {
        let rules = self.policy.for_file(path);
        let address = Address::of_file(path);
        let document = self.parse(path, text);
        // Where the fields cannot be told apart, a rule about any of them is about all.
        let is_unclear = document.is_none();
        let is_private =
            is_env_file(path) || rules.is_secret(&address) || (is_unclear && rules.has_secrets());
        let is_all_secret = rules.is_secret_for_operator(&address)
            || (is_unclear && rules.has_operator_secrets())
            || (is_unclear && is_data(path) && names_a_secret_from_afar(text));
        let mut hidden = match &document {
            Some(document) => secret_fields(masker, &rules, &address, document),
            None => Vec::new(),
        };
        if is_all_secret {
            masker.hide_own_lines(text);
            return format!("{MASK}\n");
        }
        if is_private {
            hidden.extend(masker.hide_own_lines(text));
        }
        // Quotes end a field's mask, so that the rest of its line is not taken for more of the secret.
        let quote = if is_unclear { "" } else { "\"" };
        masker.by_look(&mask_spans(text, hidden, &format!("{quote}{MASK}{quote}")))
    }
}

fn add_shipped(masker: &mut Masker<'_>, value: &Node<'_>) {
    let texts = value.descendants().filter_map(Node::text);
    texts.for_each(|text| masker.add_shipped(text));
}

/// The text of each secret field and section of a document.
fn secret_fields<'t>(
    masker: &mut Masker<'_>,
    rules: &FileRules<'_>,
    file: &Address,
    document: &Document<'t>,
) -> Vec<&'t str> {
    let mut search = SecretSearch::new(rules, masker, file.clone());
    search.mask(document.data());
    search.follow_aliases(document.data());
    let mut hidden = search.hidden;
    let mut address = file.clone();
    for section in document.sections() {
        address.section = Some(section.key().to_owned());
        let body = section.node.raw.trim_end();
        if rules.is_secret(&address) {
            hidden.extend(masker.hide_own_lines(body));
        }
        if rules.is_secret_for_operator(&address) {
            hidden.push(body);
        }
    }
    hidden
}

/// Whether a file sets environment variables, where any value may be a secret whatever its name.
pub fn is_env_file(path: &str) -> bool {
    FileFormat::of(path) == Some(FileFormat::Env) || path.ends_with(".envrc")
}

fn is_data(path: &str) -> bool {
    FileFormat::of(path).is_some_and(|format| format != FileFormat::Markdown)
}

/// Whether a text marks a secret on another line than its own: under `credentials`, as `name: API_TOKEN`, or as
/// `token: *alias`.
fn names_a_secret_from_afar(text: &str) -> bool {
    let mut words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let mut previous = "";
    let is_alias = |value: &&str| value.starts_with('*') && *value != MASK;
    secret_spans(text).iter().any(is_alias)
        || words.any(|word| {
            let is_identity = matches!(previous, "name" | "key" | "id");
            if !word.is_empty() {
                previous = word;
            }
            STORES.contains(&word) || (is_identity && is_secret_key(word))
        })
}
