//! Decisions as data, so that a person's verdict can replace one before anything is rendered.

use std::collections::BTreeMap;

use super::address::Address;
use super::decide::Decision;
use crate::document::Data;

/// What a person decided about one address.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    KeepLocal,
    TakeTarget,
    Value(Data),
    /// The conflict's own suggestion.
    Suggested,
    /// The target's value, whether or not there is a conflict.
    Reset,
}

/// What a person decided about each address.
pub type Verdicts = BTreeMap<Address, Verdict>;

/// What is done with one value. Every action but `Wait` records the target's value as installed.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// What the decision says.
    AsDecided,
    Keep,
    TakeTarget,
    Write(Data),
    /// Live and installed both stay as they are, so the next merge decides again.
    Wait,
}

/// What a ruling is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Value,
    /// A value whose entries have rulings of their own.
    Collection,
    Order,
    ExecutableBit,
}

/// The decision at one address, and what will be done about it.
#[derive(Debug)]
pub struct Ruling {
    pub address: Address,
    pub subject: Subject,
    pub decision: Decision,
    pub action: Action,
    pub suggestion: Option<Data>,
}

impl Ruling {
    pub fn new(address: Address, subject: Subject, decision: Decision) -> Ruling {
        let action = match decision {
            Decision::Conflict(_) => Action::Wait,
            _ => Action::AsDecided,
        };
        Ruling {
            address,
            subject,
            decision,
            action,
            suggestion: None,
        }
    }

    /// The action, with the decision's own spelled out as keeping live or taking the target.
    pub fn plain_action(&self) -> &Action {
        match (&self.action, self.decision) {
            (Action::AsDecided, Decision::Apply(_) | Decision::Follow) => &Action::TakeTarget,
            (Action::AsDecided, _) => &Action::Keep,
            (action, _) => action,
        }
    }

    fn is_conflict(&self) -> bool {
        matches!(self.decision, Decision::Conflict(_))
    }

    /// The action that a verdict asks for, if it can be carried out here.
    fn action_for(&self, verdict: &Verdict) -> Option<Action> {
        match verdict {
            Verdict::Reset => Some(Action::TakeTarget),
            _ if !self.is_conflict() => None,
            Verdict::KeepLocal => Some(Action::Keep),
            Verdict::TakeTarget => Some(Action::TakeTarget),
            // A value is no order.
            Verdict::Value(_) if self.subject == Subject::Order => None,
            Verdict::Value(value) => Some(Action::Write(value.clone())),
            Verdict::Suggested => self.suggestion.clone().map(Action::Write),
        }
    }
}

/// What happens to the decisions of a merge before they are rendered.
#[derive(Clone, Copy)]
pub enum Review<'a> {
    /// They stand, as in an upgrade.
    None,
    /// Verdicts replace some, and nothing else is written.
    Settle(&'a Verdicts),
}

impl Review<'_> {
    /// Replaces actions among the rulings of one file. Returns the addresses whose verdicts were carried out.
    pub fn revise(self, rulings: &mut [&mut Ruling]) -> Vec<Address> {
        match self {
            Review::None => Vec::new(),
            Review::Settle(verdicts) => settle(rulings, verdicts),
        }
    }

    /// Whether this is an upgrade.
    pub fn is_none(self) -> bool {
        matches!(self, Review::None)
    }
}

fn settle(rulings: &mut [&mut Ruling], verdicts: &Verdicts) -> Vec<Address> {
    let mut settled = Vec::new();
    for ruling in rulings {
        let verdict = verdicts.get(&ruling.address);
        if let Some(action) = verdict.and_then(|verdict| ruling.action_for(verdict)) {
            ruling.action = action;
            settled.push(ruling.address.clone());
        } else if *ruling.plain_action() == Action::TakeTarget {
            ruling.action = Action::Wait;
        }
    }
    settled
}
