//! The report of a merge about one address.

use schemars::JsonSchema;
use serde::Serialize;

use super::address::{Address, AddressStep};
use super::hazard::{self, Hazard, Risk, risks_of};
use super::reason::{Class, Reason};
use crate::document::DataValue;
use crate::merge::text::{PassageConflict, passages_of};
use crate::tree::{Digest, Sides};

/// The kind of values that a change has, which says how to mask them.
#[derive(Clone, Debug)]
pub enum ChangePayload {
    /// The value at the change's address.
    Value,
    /// The text of the whole file.
    FileText,
    /// A description of it, such as its size, or names that are printed anyway.
    Description,
    /// Some items of the list at the address, which these steps lead to.
    Items(Box<Sides<Vec<AddressStep>>>),
}

/// One field, section or file that is not in sync.
// Its values are raw until it has been through a `Redactor`, as every change that leaves the crate has.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Change {
    #[schemars(with = "String")]
    pub(crate) address: Address,
    pub(crate) class: Class,
    pub(crate) reason: Reason,
    /// Each value is left out where that side lacks the field.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub(crate) installed: Option<DataValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub(crate) live: Option<DataValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub(crate) target: Option<DataValue>,
    /// The number of passages that clash, if the values are just those. A line `[...]` stands between two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) passages: Option<usize>,
    /// A value that may settle a conflict. Only `resolve --suggested` writes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub(crate) suggestion: Option<Box<DataValue>>,
    /// The resolver that made the suggestion, unless a rule of the merge did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) suggested_by: Option<String>,
    /// The policy rule that decided it, where one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) detail: Option<String>,
    /// Why a person should read it before it goes live. Left out if there is no reason.
    #[serde(
        rename = "risks",
        serialize_with = "hazard::serialize",
        skip_serializing_if = "Vec::is_empty"
    )]
    #[schemars(with = "Vec<Risk>")]
    pub(crate) hazards: Vec<Hazard>,
    /// The digest of a conflict's live value, to tell later whether it has moved.
    #[serde(skip)]
    pub(crate) live_mark: Option<Digest>,
    #[serde(skip)]
    pub(crate) holds: ChangePayload,
    /// The field's address on each side, if a move or a rename makes that differ from `address`.
    #[serde(skip)]
    pub(crate) places: Option<Box<Sides<Address>>>,
    /// The passages that clash, which replace the values when the change is shown.
    #[serde(skip)]
    narrowed: Option<Box<(Sides<Option<String>>, ChangePayload)>>,
    /// Whether each of several passages can be decided by itself, which the two ends of a move cannot.
    #[serde(skip)]
    is_separable: bool,
    /// Whether something in its values has been masked.
    #[serde(skip)]
    pub(crate) has_secret: bool,
    /// Whether installed and target are what live once held, and no release.
    #[serde(skip)]
    pub(crate) is_undo: bool,
}

impl Change {
    pub(crate) fn new(
        address: Address,
        class: Class,
        reason: Reason,
        values: Sides<Option<DataValue>>,
    ) -> Change {
        Change {
            address,
            class,
            reason,
            installed: values.installed,
            live: values.live,
            target: values.target,
            passages: None,
            narrowed: None,
            is_separable: false,
            has_secret: false,
            suggested_by: None,
            suggestion: None,
            rule: None,
            detail: None,
            hazards: Vec::new(),
            live_mark: None,
            holds: ChangePayload::Value,
            places: None,
            is_undo: false,
        }
    }

    /// The change's address, and every other at which a side has the field.
    pub(crate) fn addresses(&self) -> Vec<&Address> {
        let mut addresses = vec![&self.address];
        if let Some(places) = &self.places {
            addresses.extend([&places.installed, &places.live, &places.target]);
        }
        addresses
    }

    /// The field's address in live before the merge.
    pub(crate) fn place_in_live(&self) -> &Address {
        self.places.as_ref().map_or(&self.address, |it| &it.live)
    }

    /// The field's address in installed, or else in the target. No edit of live changes that.
    pub(crate) fn place_in_bundle(&self) -> &Address {
        match &self.places {
            Some(places) if self.installed.is_some() => &places.installed,
            Some(places) => &places.target,
            None => &self.address,
        }
    }

    /// Notes the passages that a conflict is about. `holds` says how to mask them.
    pub(crate) fn narrow_to(&mut self, conflict: &PassageConflict<'_>, holds: ChangePayload) {
        self.passages = Some(conflict.count());
        self.is_separable = conflict.is_separable();
        self.narrowed = Some(Box::new((conflict.shown(), holds)));
    }

    /// The change as it is shown: with only the passages that clash as its values.
    pub(crate) fn as_shown(&self) -> Change {
        let mut shown = self.clone();
        if let Some(narrowed) = shown.narrowed.take() {
            let (texts, holds) = *narrowed;
            [shown.installed, shown.live, shown.target] =
                texts.each(DataValue::String).into_array();
            shown.holds = holds;
        }
        shown
    }

    /// A shown conflict as one for each passage, if it has several that can be decided apart.
    pub(crate) fn each_passage(&self) -> Vec<Change> {
        let count = self
            .passages
            .filter(|_| self.is_separable)
            .unwrap_or_default();
        let parts = self.values().map(|value| match value {
            Some(DataValue::String(text)) => passages_of(text),
            _ => vec![String::new(); count],
        });
        if parts
            .as_ref()
            .into_array()
            .iter()
            .any(|it| it.len() != count)
        {
            return Vec::new();
        }
        let passage = |at: usize| {
            let texts = parts
                .as_ref()
                .map(|it| Some(it[at].clone()))
                .filter(|it| !it.is_empty());
            Change {
                passages: self.passages,
                hazards: self.hazards.clone(),
                ..Change::new(
                    self.address.clone(),
                    self.class,
                    self.reason,
                    texts.each(DataValue::String),
                )
            }
        };
        (0..count).map(passage).collect()
    }

    /// Makes a conflict of a change that would have been written.
    pub(crate) fn hold(&mut self, reason: Reason) {
        self.class = Class::Conflict;
        self.reason = reason;
        self.mark_live();
    }

    /// Notes the live value of a field. A whole file has its digest already.
    pub(crate) fn mark_live(&mut self) {
        if self.live_mark.is_none() {
            self.live_mark = self.live.as_ref().map(|live| Digest::of(live.to_json()));
        }
    }

    /// Gives the change the address that live has now, before the merge, so that `get` and `reset` find the same field.
    pub(crate) fn address_before_merge(&mut self) {
        let in_live = self.place_in_live().clone();
        // The two sides call a replaced item differently, so it goes by its old name.
        let old_name = match self.reason {
            Reason::BothReplaced => self.address.steps.pop(),
            _ => None,
        };
        self.address.section = in_live.section;
        self.address.steps = in_live.steps;
        if let Some(old_name) = old_name
            && let Some(last) = self.address.steps.last_mut()
            && last.is_printed_as_identity()
        {
            *last = old_name;
        }
    }

    pub(crate) fn values(&self) -> Sides<Option<&DataValue>> {
        Sides {
            installed: self.installed.as_ref(),
            live: self.live.as_ref(),
            target: self.target.as_ref(),
        }
    }

    pub(crate) fn is_conflict(&self) -> bool {
        self.class == Class::Conflict
    }

    pub(crate) fn is_risky(&self) -> bool {
        !self.hazards.is_empty()
    }

    /// The reasons to read the change before it goes live. Only the changes of a [`crate::Home`]'s plan have risks.
    pub fn risks(&self) -> Vec<Risk> {
        risks_of(&self.hazards)
    }

    /// The field's address: `FILE`, `FILE:key.key` or `FILE#heading`.
    pub fn address(&self) -> String {
        self.address.to_string()
    }

    /// The action that an upgrade takes on the field.
    pub fn class(&self) -> Class {
        self.class
    }

    /// The reason for that class.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// The three values as JSON, with secrets masked; `None` where a side lacks the field.
    pub fn json_values(&self) -> Sides<Option<String>> {
        self.values().each(DataValue::to_json)
    }
}
