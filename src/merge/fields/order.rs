//! Decides the order of a list's items, or of a Markdown body's sections.

use super::FieldMerger;
use crate::document::DataValue;
use crate::merge::align::{AlignedRow, orders};
use crate::merge::decide::{Decision, DecisionTerms, FieldRuling, decide};
use crate::merge::model::{ChangePayload, FieldLocation, Reason};
use crate::merge::render::OrderDraft;
use crate::tree::{Side, Sides};

/// The order of each side as a report shows it, and the kind of those values.
pub(super) type ShownOrders = (Sides<Vec<DataValue>>, ChangePayload);

impl FieldMerger<'_> {
    /// Decides the order of the rows that every side has. Returns all rows as they will stand, and a ruling if live
    /// and target disagree. `arrange` gives them in one side's order, and `describe` makes the orders fit to report.
    pub(super) fn order(
        &mut self,
        place: &FieldLocation,
        rows: &[AlignedRow],
        arrange: impl Fn(Side) -> Vec<usize>,
        describe: impl FnOnce(Sides<Vec<usize>>) -> ShownOrders,
    ) -> (Vec<usize>, Option<OrderDraft>) {
        let orders = orders(rows);
        if orders.live == orders.target {
            return (arrange(Side::Live), None);
        }
        let terms = DecisionTerms::of(self.rules.handling(&place.merged));
        let decision = match decide(orders.as_ref().map(Some), terms) {
            Decision::Apply(Reason::Changed) => Decision::Apply(Reason::Reordered),
            Decision::Preserve(Reason::Changed) => Decision::Preserve(Reason::Reordered),
            Decision::Conflict(_) => Decision::Conflict(Reason::BothReordered),
            decision => decision,
        };
        if let Some(listed) = decision.listed() {
            let (values, holds) = describe(orders);
            let values = values.map(|items| Some(DataValue::List(items)));
            self.report(place, listed, values).holds = holds;
        }
        let order = OrderDraft {
            ruling: FieldRuling {
                refuses_value: true,
                ..FieldRuling::new(place.merged.clone(), decision)
            },
            as_in_live: arrange(Side::Live),
            as_in_target: arrange(Side::Target),
        };
        (order.sequence(), Some(order))
    }
}
