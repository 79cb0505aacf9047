//! Renders a map, a list or a Markdown body from the drafts of its entries.

use super::{
    FieldDraft, FieldSides, RenderedField, recorded_from_target, recorded_roles, same_text,
};
use crate::document::{NodeEntry, PlannedEntry, PlannedValue, Syntax};
use crate::merge::align::AlignedRow;
use crate::merge::decide::{FieldAction, FieldRuling};
use crate::tree::Side;

/// A field whose entries are decided one by one.
pub struct CollectionDraft<'t> {
    pub field: FieldSides<'t>,
    pub ruling: FieldRuling,
    pub rows: Vec<AlignedRow>,
    /// One for each row that has been decided, in the order of the merged collection.
    pub children: Vec<(usize, FieldDraft<'t>)>,
    pub order: Option<OrderDraft>,
}

/// The ruling on a list that live and target order differently.
pub struct OrderDraft {
    pub ruling: FieldRuling,
    /// The rows in live's order, and in the target's.
    pub as_in_live: Vec<usize>,
    pub as_in_target: Vec<usize>,
}

impl OrderDraft {
    /// The rows in the order that the ruling gives live.
    pub fn sequence(&self) -> Vec<usize> {
        match self.ruling.plain_action() {
            FieldAction::TakeTarget => self.as_in_target.clone(),
            _ => self.as_in_live.clone(),
        }
    }
}

impl<'t> CollectionDraft<'t> {
    pub(super) fn render(&self, syntax: Syntax) -> RenderedField<'t> {
        let mut by_row: Vec<Option<&FieldDraft<'t>>> = vec![None; self.rows.len()];
        for (row, child) in &self.children {
            by_row[*row] = Some(child);
        }
        let order = self.order.as_ref().map(|it| it.ruling.plain_action());
        let mut writes = order == Some(&FieldAction::TakeTarget);
        let mut withholds = order.is_some() && !writes;
        let mut live = Vec::with_capacity(self.rows.len());
        // A long list of plain copies needs no second plan to say that installed becomes the target.
        let records_target = order.is_none() && self.children.iter().all(|(_, it)| it.is_compact());
        let mut recorded = Vec::new();
        for row in self.sequence() {
            let Some(child) = by_row[row] else { continue };
            let mut child = if let FieldDraft::WaitsFor(field, leader) = child
                && let Some(FieldDraft::Tied(tied)) = by_row[*leader]
            {
                tied.render(row, *field, syntax)
            } else {
                child.render(syntax)
            };
            if self.is_map() {
                follow_renamed_key(&mut child);
            }
            writes |= child.writes;
            withholds |= child.withholds;
            live.push(child.live);
            if !records_target {
                recorded.push((self.rows[row], child.installed));
            }
        }

        // Where one side's text is the whole answer, it is copied rather than put together again.
        let field = self.field;
        let live = if !writes && same_text(field.installed, field.target) {
            PlannedEntry::taking(field, Side::Live)
        } else if !withholds
            && same_text(field.installed, field.live)
            && !self.may_drop_anchor(syntax)
        {
            PlannedEntry::taking(field, Side::Target)
        } else {
            rebuilt(field, live)
        };
        let recorded_order = match order {
            Some(FieldAction::Wait) => Side::Installed,
            _ => Side::Target,
        };
        RenderedField {
            live,
            installed: self.recorded(recorded, recorded_order),
            writes,
            withholds,
        }
    }

    fn is_map(&self) -> bool {
        self.field.present().any(|entry| entry.node.is_map())
    }

    /// The rows in the order that live will have.
    fn sequence(&self) -> Vec<usize> {
        match &self.order {
            None => self.children.iter().map(|(row, _)| *row).collect(),
            Some(order) => order.sequence(),
        }
    }

    /// The new installed, in the order of `side`.
    fn recorded(
        &self,
        children: Vec<(AlignedRow, PlannedEntry<'t>)>,
        side: Side,
    ) -> PlannedEntry<'t> {
        let is_the_target =
            side == Side::Target && children.iter().all(|(_, child)| child.is_just(Side::Live));
        if is_the_target {
            return recorded_from_target(self.field);
        }
        // An entry that only stays for a conflict's sake keeps the neighbour that it has in live, so that the next
        // merge finds it in the same place.
        let mut ranked = Vec::with_capacity(children.len());
        let mut place = None;
        for (row, child) in children {
            place = row.at[side].or(place);
            ranked.push(((place, row.at[side].is_none()), child));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        let children = ranked.into_iter().map(|(_, child)| child).collect();
        rebuilt(recorded_roles(self.field), children)
    }

    /// Whether the target's text may lack an anchor that an alias elsewhere in live still needs.
    fn may_drop_anchor(&self, syntax: Syntax) -> bool {
        if syntax != Syntax::Yaml || self.ruling.address.is_file() {
            return false;
        }
        let ampersands = self
            .field
            .each(|entry| memchr::memchr_iter(b'&', entry.whole.as_bytes()).count());
        ampersands.target < ampersands.live
    }
}

fn rebuilt<'t>(field: FieldSides<'t>, children: Vec<PlannedEntry<'t>>) -> PlannedEntry<'t> {
    let mut planned = PlannedEntry::new(field, Some(PlannedValue::Rebuilt(children)));
    // An empty list that stands for a map has no layout to write a map in.
    if field.present().any(|entry| entry.node.is_map()) {
        planned.entries = field.filter(|entry| !entry.node.is_list());
    }
    planned
}

/// Gives an entry the key of the side that renamed it.
fn follow_renamed_key(child: &mut RenderedField<'_>) {
    let keys = child.live.entries.each(NodeEntry::key);
    if let (Some(live), Some(target), Some(merged)) = (keys.live, keys.target, keys.layout()) {
        child.live.key = merged;
        child.writes |= merged != live;
        child.withholds |= merged != target;
    }
}
