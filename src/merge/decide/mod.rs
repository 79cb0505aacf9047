//! The three-way rule. Files, fields, sections, orders and executable bits are all decided here.

pub mod deletions;
mod verdicts;

pub use deletions::{DeletionLog, DeletionUpdate, mark_of};
pub use verdicts::{FieldAction, FieldRuling, MergeMode, UserVerdict, UserVerdicts};

use crate::merge::model::{Class, Reason};
use crate::merge::policy::{Handling, SeedKind};
use crate::tree::Sides;

/// The outcome of the three-way rule for one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Live and target are equal.
    Agree,
    /// Live stays and is no drift: it is the runtime's, or ignored.
    Withhold,
    /// The target's value is written, and is not worth a mention.
    Follow,
    Apply(Reason),
    Preserve(Reason),
    Conflict(Reason),
}

impl Decision {
    /// The class and reason under which the decision is reported, if it is.
    pub fn listed(self) -> Option<(Class, Reason)> {
        match self {
            Decision::Agree | Decision::Withhold | Decision::Follow => None,
            Decision::Apply(reason) => Some((Class::CleanApply, reason)),
            Decision::Preserve(reason) => Some((Class::PreserveLocal, reason)),
            Decision::Conflict(reason) => Some((Class::Conflict, reason)),
        }
    }

    /// Whether both sides changed a value that they all have, so that their changes might be combined.
    pub fn is_overlap(self) -> bool {
        self == Decision::Conflict(Reason::BothChanged)
    }
}

/// Whether a value that installed lacks was ever shipped and deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeletionHistory {
    NeverShipped,
    /// There is no base, so the operator may have removed it on purpose, or the bundle may have withdrawn it.
    Unknown,
    /// The operator deleted it, and the target has it just as it was then.
    Deleted,
    /// The operator deleted it, and the target has another value.
    DeletedAndChanged,
}

/// Whether the fields that a runtime has written go back to the bundle's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeFields {
    Keep,
    Reset,
}

/// Everything but the three values that bears on a decision.
#[derive(Clone, Copy, Debug)]
pub struct DecisionTerms {
    pub handling: Handling,
    pub past: DeletionHistory,
    pub runtime: RuntimeFields,
    /// The reason that the two sides clash whatever their values are, as when they replace one item differently.
    pub clash: Option<Reason>,
    /// Whether live's value may be an older release's, and no edit.
    pub may_be_older: bool,
}

impl DecisionTerms {
    /// The terms for a value with a known past and no clash.
    pub fn of(handling: Handling) -> DecisionTerms {
        DecisionTerms {
            handling,
            past: DeletionHistory::NeverShipped,
            runtime: RuntimeFields::Keep,
            clash: None,
            may_be_older: false,
        }
    }
}

/// The side that changed a value on which live and target disagree, and how.
#[derive(Clone, Copy)]
enum ChangedBy {
    Target(Reason),
    Live(Reason),
    Both(Reason),
}

/// Decides one value, given something that stands for it on each side that has it.
pub fn decide<V: PartialEq>(values: Sides<Option<V>>, terms: DecisionTerms) -> Decision {
    if terms.handling == Handling::Ignore {
        return Decision::Withhold;
    }
    let changed = match terms.clash {
        Some(reason) => ChangedBy::Both(reason),
        None if values.live == values.target => return Decision::Agree,
        None if terms.may_be_older && values.live != values.installed => {
            ChangedBy::Both(Reason::OlderRelease)
        }
        None => who_changed(&values, terms.past),
    };
    // The order of the arms matters. The handlings that never show as drift come first; after them, a change that
    // only the target made is applied under every handling.
    match (terms.handling, changed) {
        (Handling::Seed(_), ChangedBy::Target(reason @ (Reason::Added | Reason::Removed))) => {
            Decision::Apply(reason)
        }
        (Handling::Seed(_), ChangedBy::Both(Reason::NoBase)) => Decision::Apply(Reason::Added),
        (Handling::Seed(SeedKind::Following), ChangedBy::Target(reason)) => Decision::Apply(reason),
        (Handling::Seed(kind), _)
            if kind != SeedKind::Kept && terms.runtime == RuntimeFields::Reset =>
        {
            Decision::Apply(Reason::RuntimeReset)
        }
        (Handling::Derived(_), ChangedBy::Target(_) | ChangedBy::Both(Reason::NoBase)) => {
            Decision::Follow
        }
        (Handling::Seed(_) | Handling::Derived(_) | Handling::Ignore, _) => Decision::Withhold,
        (_, ChangedBy::Target(reason)) => Decision::Apply(reason),
        (Handling::TakeTarget, _) => Decision::Apply(Reason::Enforced),
        (Handling::ThreeWay, ChangedBy::Live(Reason::Added))
            if terms.past == DeletionHistory::Unknown =>
        {
            Decision::Conflict(Reason::NoBase)
        }
        (_, ChangedBy::Live(reason)) => Decision::Preserve(reason),
        (Handling::PreserveLocal, ChangedBy::Both(_)) => Decision::Preserve(Reason::Protected),
        (Handling::ThreeWay, ChangedBy::Both(reason)) => Decision::Conflict(reason),
    }
}

fn who_changed<V: PartialEq>(values: &Sides<Option<V>>, past: DeletionHistory) -> ChangedBy {
    match (&values.installed, &values.live, &values.target) {
        (None, None, _) => match past {
            DeletionHistory::NeverShipped => ChangedBy::Target(Reason::Added),
            DeletionHistory::Unknown => ChangedBy::Both(Reason::NoBase),
            DeletionHistory::Deleted => ChangedBy::Live(Reason::Removed),
            DeletionHistory::DeletedAndChanged => {
                ChangedBy::Both(Reason::RemovedLiveChangedInTarget)
            }
        },
        (None, Some(_), None) => ChangedBy::Live(Reason::Added),
        (installed, live, None) if installed == live => ChangedBy::Target(Reason::Removed),
        (installed, live, _) if installed == live => ChangedBy::Target(Reason::Changed),
        (installed, None, target) if installed == target => ChangedBy::Live(Reason::Removed),
        (installed, _, target) if installed == target => ChangedBy::Live(Reason::Changed),
        _ => ChangedBy::Both(clash_reason(values)),
    }
}

/// Whether a decision keeps a change of the release from a seed, which the operator is then told.
pub fn withholds_change<V: PartialEq>(
    decision: Decision,
    handling: impl FnOnce() -> Handling,
    values: Sides<Option<V>>,
) -> bool {
    decision == Decision::Withhold
        && values.target != values.installed
        && values.target != values.live
        && matches!(handling(), Handling::Seed(_))
}

/// Whether live and target both differ from installed, and from each other.
pub fn is_two_sided<T: PartialEq>(values: Sides<T>) -> bool {
    values.live != values.installed
        && values.target != values.installed
        && values.live != values.target
}

/// Names the conflict between two changes to a value, going by which sides have it.
pub fn clash_reason<V>(values: &Sides<Option<V>>) -> Reason {
    match (&values.installed, &values.live, &values.target) {
        (None, _, _) => Reason::BothAdded,
        (_, None, _) => Reason::RemovedLiveChangedInTarget,
        (_, _, None) => Reason::EditedLiveRemovedInTarget,
        _ => Reason::BothChanged,
    }
}

#[cfg(test)]
mod tests {
    use super::Decision::{Agree, Apply, Conflict, Follow, Preserve, Withhold};
    use super::Reason::*;
    use super::*;
    use crate::merge::policy::HashSource;

    const SEED: Handling = Handling::Seed(SeedKind::Resettable);
    const DERIVED: Handling = Handling::Derived(HashSource::Content);
    const HANDLINGS: [Handling; 5] = [
        Handling::ThreeWay,
        Handling::PreserveLocal,
        Handling::TakeTarget,
        SEED,
        DERIVED,
    ];

    /// Installed, live and target as one letter each, where `-` is absent.
    fn values(letters: &str) -> Sides<Option<u8>> {
        let [installed, live, target] = letters.as_bytes().try_into().unwrap();
        let letters = Sides {
            installed,
            live,
            target,
        };
        letters.map(Some).filter(|letter| *letter != b'-')
    }

    #[test]
    fn every_way_that_three_values_can_differ_under_every_handling() {
        #[rustfmt::skip]
        let table = [
            // Values, then a decision for each of `HANDLINGS`.
            ("aaa", [Agree; 5]),
            ("abb", [Agree; 5]),
            ("-aa", [Agree; 5]),
            ("a--", [Agree; 5]),
            ("aab", [Apply(Changed), Apply(Changed), Apply(Changed), Withhold, Follow]),
            ("--a", [Apply(Added), Apply(Added), Apply(Added), Apply(Added), Follow]),
            ("aa-", [Apply(Removed), Apply(Removed), Apply(Removed), Apply(Removed), Follow]),
            ("aba", [Preserve(Changed), Preserve(Changed), Apply(Enforced), Withhold, Withhold]),
            ("-a-", [Preserve(Added), Preserve(Added), Apply(Enforced), Withhold, Withhold]),
            ("a-a", [Preserve(Removed), Preserve(Removed), Apply(Enforced), Withhold, Withhold]),
            ("abc", [Conflict(BothChanged), Preserve(Protected), Apply(Enforced), Withhold, Withhold]),
            ("-ab", [Conflict(BothAdded), Preserve(Protected), Apply(Enforced), Withhold, Withhold]),
            ("ab-", [Conflict(EditedLiveRemovedInTarget), Preserve(Protected), Apply(Enforced), Withhold, Withhold]),
            ("a-b", [Conflict(RemovedLiveChangedInTarget), Preserve(Protected), Apply(Enforced), Withhold, Withhold]),
        ];
        for (letters, expected) in table {
            let decided =
                HANDLINGS.map(|handling| decide(values(letters), DecisionTerms::of(handling)));
            assert_eq!(decided, expected, "{letters}");
            let ignored = decide(values(letters), DecisionTerms::of(Handling::Ignore));
            assert_eq!(ignored, Withhold, "{letters}");
        }
    }

    #[test]
    fn the_past_decides_what_only_the_target_has() {
        #[rustfmt::skip]
        let table = [
            (DeletionHistory::Unknown, [Conflict(NoBase), Preserve(Protected), Apply(Enforced), Apply(Added), Follow]),
            (DeletionHistory::Deleted, [Preserve(Removed), Preserve(Removed), Apply(Enforced), Withhold, Withhold]),
            (DeletionHistory::DeletedAndChanged, [Conflict(RemovedLiveChangedInTarget), Preserve(Protected), Apply(Enforced), Withhold, Withhold]),
        ];
        for (past, expected) in table {
            let terms = HANDLINGS.map(|handling| DecisionTerms {
                past,
                ..DecisionTerms::of(handling)
            });
            assert_eq!(terms.map(|it| decide(values("--a"), it)), expected);
            assert_eq!(decide(values("aab"), terms[0]), Apply(Changed));
        }
    }

    #[test]
    fn with_no_base_what_only_live_has_may_have_been_withdrawn() {
        let terms = HANDLINGS.map(|handling| DecisionTerms {
            past: DeletionHistory::Unknown,
            ..DecisionTerms::of(handling)
        });
        #[rustfmt::skip]
        let expected = [Conflict(NoBase), Preserve(Added), Apply(Enforced), Withhold, Withhold];
        assert_eq!(terms.map(|it| decide(values("-a-"), it)), expected);
    }

    #[test]
    fn a_clash_counts_as_a_change_on_both_sides() {
        let terms = HANDLINGS.map(|handling| DecisionTerms {
            clash: Some(BothReplaced),
            ..DecisionTerms::of(handling)
        });
        #[rustfmt::skip]
        let expected = [Conflict(BothReplaced), Preserve(Protected), Apply(Enforced), Withhold, Withhold];
        assert_eq!(terms.map(|it| decide(values("aab"), it)), expected);
    }

    #[test]
    fn a_reset_reaches_only_the_seeds_that_allow_it() {
        for (kind, expected) in [
            (SeedKind::Resettable, Apply(RuntimeReset)),
            (SeedKind::Kept, Withhold),
        ] {
            let terms = DecisionTerms {
                runtime: RuntimeFields::Reset,
                ..DecisionTerms::of(Handling::Seed(kind))
            };
            assert_eq!(decide(values("aba"), terms), expected);
        }
    }
}
