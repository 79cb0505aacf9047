//! Aligns and decides the items of a list.

use tracing::trace;

use super::order::ShownOrders;
use super::{FieldMerger, collection, entry_lists, nodes};
use crate::document::{DataValue, Node, NodeEntry, NodeStyle, PlannedEntry, PlannedValue};
use crate::merge::align::{
    self, AlignedRow, EntryLists, ListKind, arranged, arranged_items, have_diverged,
    is_command_line, leading_side, orders,
};
use crate::merge::decide::{Decision, is_two_sided};
use crate::merge::model::{
    Address, AddressStep, ChangePayload, FieldLocation, LocationStep, Reason,
};
use crate::merge::policy::{FileRules, Handling};
use crate::merge::render::{FieldDraft, FieldSides, hashes, spelling};
use crate::merge::text;
use crate::tree::{Side, Sides};

/// The one of an item's two names that is printed.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ItemNaming {
    Identity,
    Index,
}

fn every_item<'t>(all: EntryLists<'t>) -> impl Iterator<Item = &'t Node<'t>> {
    let items = all.into_array().into_iter().flatten();
    items.map(|item| &item.node)
}

fn items_kind(field: FieldSides<'_>) -> ListKind {
    match field.live {
        Some(entry) if entry.node.style == NodeStyle::Stream => ListKind::Documents,
        _ => ListKind::Plain,
    }
}

/// The items that only one side has.
fn own_items<'t>(rows: &[AlignedRow], all: EntryLists<'t>, side: Side) -> Vec<&'t NodeEntry<'t>> {
    let own = rows.iter().filter(|row| row.is_only_on(side));
    own.filter_map(|row| row.entries(all)[side]).collect()
}

impl FieldMerger<'_> {
    pub(super) fn list<'t>(
        &mut self,
        place: &FieldLocation,
        field: FieldSides<'t>,
    ) -> FieldDraft<'t> {
        let all = entry_lists(field);
        let address = &place.merged;
        let kind = items_kind(field);
        if kind == ListKind::Plain
            && let Some(rows) = align::by_identity(all, self.rules.list_key(address))
        {
            return self.items(place, field, rows, ItemNaming::Identity);
        }
        // The words of a command only make sense together, so one side's flags never join the other's.
        if is_command_line(address, all) {
            return self.one_value(place, field);
        }
        if let Some(rows) = align::by_variable(all) {
            return self.items(place, field, rows, ItemNaming::Identity);
        }
        let any_item = address.child(AddressStep::named("0"));
        let aligned = align::by_element(address, all, kind, |key| {
            let inside = any_item.child(AddressStep::named(key));
            self.rules.handling(&inside).is_silent()
        });
        let Some(rows) = aligned else {
            if self.decide_whole(address, field).is_overlap() && adopts_live_additions(all) {
                return self.value(place, field, Decision::Apply(Reason::Merged), None);
            }
            return self.one_value(place, field);
        };
        if let Some(reason) = self.element_clash(address, field, &rows) {
            return self.unclear(place, field, reason);
        }
        if every_item(all).all(|item| item.entries().is_empty()) {
            self.elements(place, field, &rows)
        } else {
            self.items(place, field, rows, ItemNaming::Index)
        }
    }

    /// Decides a whole list whose items cannot be told apart, which matters only if both sides changed it.
    fn unclear<'t>(
        &mut self,
        place: &FieldLocation,
        field: FieldSides<'t>,
        reason: Reason,
    ) -> FieldDraft<'t> {
        let decision = match self.decide_whole(&place.merged, field) {
            Decision::Conflict(_) => Decision::Conflict(reason),
            decision => decision,
        };
        self.value(place, field, decision, None)
    }

    /// Decides a list that is one value. Its comments and layout still merge item by item.
    fn one_value<'t>(&mut self, place: &FieldLocation, field: FieldSides<'t>) -> FieldDraft<'t> {
        let all = entry_lists(field);
        let decision = self.decide_whole(&place.merged, field);
        let (side, other) = match decision {
            Decision::Apply(_) | Decision::Follow => (Side::Target, Side::Live),
            Decision::Agree if spelling(field) == Side::Target => (Side::Target, Side::Live),
            _ => (Side::Live, Side::Target),
        };
        let nodes = nodes(field);
        let is_only_restyled = nodes
            .installed
            .zip(nodes[other])
            .is_some_and(|(old, new)| old.hash == new.hash && old.raw != new.raw);
        if !is_only_restyled {
            return self.value(place, field, decision, None);
        }
        let rows = align::by_occurrence(all);
        let mut items = Vec::with_capacity(rows.len());
        for index in arranged(&rows, side, |_, _| true) {
            let item = rows[index].entries(all);
            let is_shared = item.live.is_some() && item.target.is_some();
            let side = if is_shared { spelling(item) } else { side };
            items.push(PlannedEntry::taking(item, side));
        }
        let blend = PlannedEntry::new(field, Some(PlannedValue::Rebuilt(items)));
        self.value(place, field, decision, Some(blend))
    }

    /// Finds a reason that a list without identities cannot be merged item by item.
    fn element_clash(
        &self,
        list: &Address,
        field: FieldSides<'_>,
        rows: &[AlignedRow],
    ) -> Option<Reason> {
        let all = entry_lists(field);
        let in_live = own_items(rows, all, Side::Live);
        let in_target = own_items(rows, all, Side::Target);
        let has_own_items = !in_live.is_empty() || !in_target.is_empty();
        if field.installed.is_none() && has_own_items && self.options.lacks_base(list) {
            return Some(Reason::NoBase);
        }
        // With no base, two unlike maps may be two versions of one item.
        let both_add_maps = field.installed.is_none()
            && in_live.iter().any(|item| item.node.is_map())
            && in_target.iter().any(|item| item.node.is_map());
        // Records or documents that differ only in a number are different events.
        let mut styles = field.present().map(|entry| entry.node.style);
        let is_log = styles.any(|style| matches!(style, NodeStyle::Records | NodeStyle::Stream));
        let key = self.rules.list_key(list);
        if both_add_maps
            || align::share_a_key(&in_live, &in_target, |item| align::identity(item, key))
            || align::share_a_key(&in_live, &in_target, align::package_name)
            || (!is_log && align::share_a_key(&in_live, &in_target, align::hash_without_numbers))
        {
            return Some(Reason::BothAdded);
        }
        if rows.iter().any(|row| row.clash.is_some()) {
            return Some(Reason::BothReplaced);
        }
        if is_two_sided(orders(rows)) {
            return Some(Reason::BothReordered);
        }
        for row in rows {
            let item = nodes(row.entries(all));
            let is_unclear = match (item.installed, row.at.live.zip(item.live), item.target) {
                (Some(old), None, Some(target)) => target.hash != old.hash,
                // The runtime's state may go with its item, unless one of the new items could be that item.
                (Some(old), Some((index, live)), None) if live.hash != old.hash => {
                    let address = list.child(self.rules.indexed_step(list, index, live));
                    !in_target.is_empty() || !self.is_removable(&address, row.entries(all))
                }
                (Some(installed), Some((_, live)), Some(target)) => {
                    items_kind(field) == ListKind::Plain
                        && live.hash != installed.hash
                        && target.hash != installed.hash
                        && item.all_present().is_some_and(have_diverged)
                }
                _ => false,
            };
            if is_unclear {
                return Some(Reason::UnclearItems);
            }
        }
        None
    }

    /// Merges a list of scalars, which is reported as one change.
    fn elements<'t>(
        &mut self,
        place: &FieldLocation,
        field: FieldSides<'t>,
        rows: &[AlignedRow],
    ) -> FieldDraft<'t> {
        let all = entry_lists(field);
        let hashes = hashes(field);
        let is_edited = hashes.live != hashes.installed;
        let handling = self.rules.handling(&place.merged);
        let is_ruled_whole = handling.is_silent() || (handling != Handling::ThreeWay && is_edited);
        if is_ruled_whole || loses_a_number(all, rows) {
            return self.unclear(place, field, Reason::BothChanged);
        }
        let mut items = Vec::with_capacity(rows.len());
        for index in arranged_items(rows, all, leading_side(rows)) {
            let item = rows[index].entries(all);
            let is_dropped = !rows[index].survives()
                || (item.live.is_none()
                    && handling != Handling::TakeTarget
                    && self.was_deleted(place, item));
            items.push(match item.live {
                _ if is_dropped => PlannedEntry::new(item, None),
                Some(_) => PlannedEntry::taking(item, spelling(item)),
                None => PlannedEntry::taking(item, Side::Target),
            });
        }
        let blend = PlannedEntry::new(field, Some(PlannedValue::Rebuilt(items)));
        let merged = blend.hash();
        let decision = if merged != hashes.live && is_edited {
            Decision::Apply(Reason::Merged)
        } else if merged != hashes.live {
            Decision::Apply(Reason::Changed)
        } else if hashes.live != hashes.target {
            Decision::Preserve(Reason::Changed)
        } else {
            Decision::Agree
        };
        self.value(place, field, decision, Some(blend))
    }

    /// Whether the operator once deleted the string that the target brings to a list.
    fn was_deleted(&self, list: &FieldLocation, item: FieldSides<'_>) -> bool {
        let Some(text) = item.target.and_then(|entry| entry.node.as_str()) else {
            return false;
        };
        self.options.deletions.has_element(&list.merged, text)
    }

    /// Decides the order of a list, and each of its items.
    fn items<'t>(
        &mut self,
        place: &FieldLocation,
        field: FieldSides<'t>,
        rows: Vec<AlignedRow>,
        naming: ItemNaming,
    ) -> FieldDraft<'t> {
        let all = entry_lists(field);
        let namer = ItemNamer {
            rules: self.rules,
            list: place,
            all,
            naming,
        };
        let arrange = |side| arranged_items(&rows, all, side);
        let describe = |orders| namer.describe_orders(&rows, orders);
        trace!(address = %place.merged, by = ?naming, "naming the items");
        let (sequence, order) = self.order(place, &rows, arrange, describe);
        let mut children = Vec::with_capacity(rows.len());
        let mut next_index = 0;
        for index in sequence {
            let row = rows[index];
            let merged_index = if row.survives() {
                next_index
            } else {
                row.at.live.or(row.at.installed).unwrap_or(next_index)
            };
            next_index += usize::from(row.survives());
            let child = self.child(place, row.entries(all), row.clash, || {
                namer.location_step(row, merged_index)
            });
            children.push((index, child));
        }
        collection(place, field, rows, children, order)
    }
}

/// Whether live has added to a list of strings, and the target has all of its changes, even if some twice.
fn adopts_live_additions(all: EntryLists<'_>) -> bool {
    let strings = all.map(|items| {
        items
            .iter()
            .map(|item| item.node.as_str())
            .collect::<Option<Vec<&str>>>()
    });
    strings.all_present().is_some_and(|strings| {
        strings.live.len() > strings.installed.len()
            && text::holds_unit_changes(&strings.target, &strings.live, &strings.installed)
    })
}

/// Whether a list of numbers that keeps its length on both sides, such as a width and a height, would lose one to an
/// equal neighbour.
fn loses_a_number(all: EntryLists<'_>, rows: &[AlignedRow]) -> bool {
    let length = all.installed.len();
    all.live.len() == length
        && all.target.len() == length
        && rows.iter().filter(|row| row.survives()).count() != length
        && every_item(all).all(Node::is_number)
}

/// Makes the steps to the items of one list.
struct ItemNamer<'n> {
    rules: &'n FileRules<'n>,
    list: &'n FieldLocation,
    all: EntryLists<'n>,
    naming: ItemNaming,
}

impl ItemNamer<'_> {
    fn step(&self, item: &NodeEntry<'_>, index: usize) -> AddressStep {
        let list = &self.list.merged;
        match self.naming {
            ItemNaming::Identity => self.rules.named_step(list, index, &item.node),
            ItemNaming::Index => self.rules.indexed_step(list, index, &item.node),
        }
    }

    /// Describes each side's order for a report: by the items' names, or by the items themselves if they have none.
    fn describe_orders(&self, rows: &[AlignedRow], orders: Sides<Vec<usize>>) -> ShownOrders {
        let live = self.all.live;
        let indexes = |side| orders[side].iter().filter_map(|row| rows[*row].at.live);
        let steps: Sides<Vec<AddressStep>> =
            Sides::from_fn(|side| indexes(side).map(|at| self.step(&live[at], at)).collect());
        if self.naming == ItemNaming::Identity {
            let names = steps.map(|steps| steps.into_iter().map(|it| DataValue::String(it.name)));
            return (names.map(Iterator::collect), ChangePayload::Description);
        }
        let items =
            Sides::from_fn(|side| indexes(side).map(|at| (&live[at].node).into()).collect());
        (items, ChangePayload::Items(Box::new(steps)))
    }

    fn location_step(&self, row: AlignedRow, merged_index: usize) -> LocationStep {
        let item = row.entries(self.all);
        let Some(first) = item.present().next() else {
            return LocationStep::Wrapper;
        };
        let mut merged = self.step(first, merged_index);
        let mut sides = Sides::from_fn(|side| Some(self.step(item[side]?, row.at[side]?)));
        // An index names the item that live has there. An item that live lacks is told from that one as `3[2]`.
        if item.live.is_none()
            && !merged.is_printed_as_identity()
            && merged_index < self.all.live.len()
        {
            let second = AddressStep {
                occurrence: 1,
                ..merged.clone()
            };
            if !row.survives() {
                merged = second.clone();
            }
            sides.live = Some(second);
        }
        LocationStep::Steps { merged, sides }
    }
}
