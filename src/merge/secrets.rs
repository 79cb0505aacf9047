//! Masks the secret fields of a value or a file before it is shown.

use super::address::{Address, Step};
use super::align::step_to;
use super::policy::FileRules;
use super::redact::{MASK, is_placeholder, is_secret_key, mask_text};
use crate::document::{Data, Document, Format, Kind, Node};

/// Keys whose own keys may be called anything.
const STORES: [&str; 2] = ["credentials", "secrets"];

/// Whether the steps lead to a secret: `token`, an item of the list `token`, `{name: TOKEN, value: ..}` or
/// `credentials.pass`.
fn is_secret_path(steps: &[Step]) -> bool {
    match steps {
        [.., parent, _]
            if STORES
                .iter()
                .any(|store| parent.name.eq_ignore_ascii_case(store)) =>
        {
            true
        }
        [.., parent, last] if last.name == "value" || last.name.parse::<usize>().is_ok() => {
            is_secret_key(&parent.name)
        }
        [.., last] => is_secret_key(&last.name),
        [] => false,
    }
}

/// Shows values of one file.
pub struct Masker<'r> {
    pub rules: &'r FileRules<'r>,
    pub show_secrets: bool,
}

impl Masker<'_> {
    /// The value at `address`, fit to be shown.
    pub fn value(&self, address: &Address, node: &Node<'_>) -> Data {
        if self.show_secrets {
            node.into()
        } else {
            self.visit(&mut address.clone(), node, false, &mut Vec::new())
        }
    }

    fn visit<'a>(
        &self,
        address: &mut Address,
        node: &Node<'a>,
        is_flag_value: bool,
        hidden: &mut Vec<&'a str>,
    ) -> Data {
        if !node.is_collection() {
            let text = node.text().unwrap_or_default();
            let is_secret =
                is_flag_value || is_secret_path(&address.steps) || self.rules.is_secret(address);
            return match node.kind() {
                Kind::Null | Kind::Bool => node.into(),
                _ if is_secret && !is_placeholder(text) => {
                    hidden.push(node.raw);
                    Data::String(MASK.to_owned())
                }
                Kind::String | Kind::Template => Data::String(mask_text(text).into_owned()),
                _ => node.into(),
            };
        }
        let mut follows_flag = false;
        let children = node.entries().iter().enumerate().map(|(index, entry)| {
            address.steps.push(step_to(node, index, entry));
            let value = self.visit(address, &entry.node, follows_flag, hidden);
            address.steps.pop();
            follows_flag = node.is_list()
                && entry
                    .node
                    .text()
                    .is_some_and(|text| text.starts_with("--") && is_secret_key(text));
            (entry.key().to_string(), value)
        });
        if node.is_map() {
            Data::Map(children.collect())
        } else {
            Data::List(children.map(|(_, value)| value).collect())
        }
    }

    /// A whole file's text, fit to be shown: by its fields where it parses, and by the look of its lines anyway.
    pub fn file(&self, path: &str, text: &str, nesting: usize) -> String {
        let mut address = Address::of_file(path);
        if self.show_secrets {
            return text.to_owned();
        }
        let document =
            Format::of(path).and_then(|format| Document::parse(format, text, nesting).ok());
        let Some(document) = document.filter(|_| !self.rules.is_secret(&address)) else {
            // Where the fields cannot be told apart, a rule about any of them hides all.
            return if self.rules.has_secrets() {
                format!("{MASK}\n")
            } else {
                mask_text(text).into_owned()
            };
        };
        let mut hidden = Vec::new();
        self.visit(&mut address, document.data(), false, &mut hidden);
        for section in document.sections() {
            address.section = Some(section.key().to_string());
            hidden.extend(self.rules.is_secret(&address).then_some(section.node.raw));
        }
        hidden.sort_by_key(|raw| raw.as_ptr());
        let (mut shown, mut copied) = (String::new(), 0);
        for raw in hidden.into_iter().filter(|raw| !raw.is_empty()) {
            let start = raw.as_ptr().addr().saturating_sub(text.as_ptr().addr());
            shown.extend([
                text.get(copied..start).unwrap_or_default(),
                "\"",
                MASK,
                "\"",
            ]);
            copied = start + raw.trim_end().len();
        }
        shown += text.get(copied..).unwrap_or_default();
        mask_text(&shown).into_owned()
    }
}
