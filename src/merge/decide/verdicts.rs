//! Decisions as data, so that a person's verdict can replace one before anything is rendered.

use std::collections::BTreeMap;

use super::Decision;
use crate::document::DataValue;
use crate::merge::model::Address;
use crate::tree::Side;

/// A person's choice for one address.
#[derive(Clone, Debug, PartialEq)]
pub enum UserVerdict {
    KeepLocal,
    TakeTarget,
    Value(DataValue),
    /// A side for each of the conflict's passages.
    Pick(Vec<Side>),
    /// The conflict's own suggestion.
    Suggested,
    /// The target's value, whether or not there is a conflict.
    Reset,
}

/// A person's choice for each address.
pub type UserVerdicts = BTreeMap<Address, UserVerdict>;

/// The action that is taken on one value. Every action but `Wait` records the target's value as installed.
#[derive(Clone, Debug, PartialEq)]
pub enum FieldAction {
    /// Carry out the decision.
    AsDecided,
    Keep,
    TakeTarget,
    Write(DataValue),
    Pick(Vec<Side>),
    /// Live and installed both stay as they are, so the next merge decides again.
    Wait,
}

/// The decision at one address, and what will be done about it.
#[derive(Debug)]
pub struct FieldRuling {
    pub address: Address,
    /// Whether a typed value cannot settle the conflict, because that is about order or the value fits no passage.
    pub refuses_value: bool,
    pub decision: Decision,
    pub action: FieldAction,
    pub suggestion: Option<DataValue>,
}

impl FieldRuling {
    pub fn new(address: Address, decision: Decision) -> FieldRuling {
        let action = match decision {
            Decision::Conflict(_) => FieldAction::Wait,
            _ => FieldAction::AsDecided,
        };
        FieldRuling {
            address,
            refuses_value: false,
            decision,
            action,
            suggestion: None,
        }
    }

    /// The action, with the decision's own spelled out as keeping live or taking the target.
    pub fn plain_action(&self) -> &FieldAction {
        match (&self.action, self.decision) {
            (FieldAction::AsDecided, Decision::Apply(_) | Decision::Follow) => {
                &FieldAction::TakeTarget
            }
            (FieldAction::AsDecided, _) => &FieldAction::Keep,
            (action, _) => action,
        }
    }

    /// The action that a verdict asks for, if it can be carried out here.
    fn action_for(&self, verdict: &UserVerdict) -> Option<FieldAction> {
        match verdict {
            UserVerdict::Reset => Some(FieldAction::TakeTarget),
            _ if !matches!(self.decision, Decision::Conflict(_)) => None,
            UserVerdict::KeepLocal => Some(FieldAction::Keep),
            UserVerdict::TakeTarget => Some(FieldAction::TakeTarget),
            UserVerdict::Pick(sides) => Some(FieldAction::Pick(sides.clone())),
            UserVerdict::Value(_) if self.refuses_value => None,
            UserVerdict::Value(value) => Some(FieldAction::Write(value.clone())),
            UserVerdict::Suggested => self.suggestion.clone().map(FieldAction::Write),
        }
    }
}

/// Whether a merge is an upgrade, or only carries out a person's verdicts.
#[derive(Clone, Copy)]
pub enum MergeMode<'a> {
    /// Every decision is carried out.
    Upgrade,
    /// Verdicts replace some decisions, and nothing else is written.
    Settle(&'a UserVerdicts),
}

impl<'a> MergeMode<'a> {
    pub fn verdict_at(self, address: &Address) -> Option<&'a UserVerdict> {
        match self {
            MergeMode::Upgrade => None,
            MergeMode::Settle(verdicts) => verdicts.get(address),
        }
    }

    /// Whether a verdict resets a file or something in it. A reset takes whole sections, in the target's own layout.
    pub fn resets_in(self, file: &str) -> bool {
        let MergeMode::Settle(verdicts) = self else {
            return false;
        };
        let from_file = verdicts.range(Address::of_file(file)..);
        let mut in_file = from_file.take_while(|(address, _)| address.file == file);
        in_file.any(|(_, verdict)| *verdict == UserVerdict::Reset)
    }

    /// Replaces actions among the rulings of one file. Returns the addresses whose verdicts were carried out.
    pub fn revise(self, rulings: &mut [&mut FieldRuling]) -> Vec<Address> {
        let MergeMode::Settle(verdicts) = self else {
            return Vec::new();
        };
        let mut settled = Vec::new();
        for ruling in rulings {
            let verdict = verdicts.get(&ruling.address);
            if let Some(action) = verdict.and_then(|verdict| ruling.action_for(verdict)) {
                ruling.action = action;
                settled.push(ruling.address.clone());
            } else if *ruling.plain_action() == FieldAction::TakeTarget {
                ruling.action = FieldAction::Wait;
            }
        }
        settled
    }

    /// Whether this is an upgrade.
    pub fn is_upgrade(self) -> bool {
        matches!(self, MergeMode::Upgrade)
    }
}
