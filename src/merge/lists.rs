//! The three-way rule for lists.

use super::address::{Address, Step};
use super::align::{self, Entries, Row};
use super::fields::{Field, PlannedPair, Walk, spelling};
use super::likeness::have_diverged;
use super::order::{arranged, arranged_items, leading_side, orders};
use super::policy::{Behaviour, Handling};
use super::{Class, Reason, Verdict};
use crate::document::{Data, Entry, PlannedEntry, PlannedValue, Style};
use crate::tree::{Side, Sides};

/// The items of these lists only make sense together.
const COMMAND_KEYS: [&str; 5] = ["args", "argv", "cmd", "command", "entrypoint"];

/// Whose order a merged list has, in live and in the new installed.
pub(super) struct Order {
    pub live: Side,
    pub recorded: Side,
}

fn both_reordered(orders: &Sides<Vec<usize>>) -> bool {
    orders.live != orders.installed
        && orders.target != orders.installed
        && orders.live != orders.target
}

/// Whether the merged list has this row, if it is not in conflict.
fn survives(row: &Row) -> bool {
    row.at.installed.is_none() || row.at.present().count() == 3
}

impl Walk<'_> {
    pub(super) fn list<'t>(&mut self, field: Field<'t>, all: Entries<'t>) -> PlannedPair<'t> {
        let key = match self.rules.matching(&self.address) {
            Some(Behaviour::Key(key)) => Some(key.as_str()),
            _ => None,
        };
        let clash = Reason::two_sided(field.map(|entry| entry.is_some()));
        let is_stream = field
            .live
            .is_some_and(|entry| entry.node.style == Style::Stream);
        if let Some(rows) = align::by_identity(all, key).filter(|_| !is_stream) {
            let name = |entry: &Entry<'_>| {
                align::identity(&entry.node, key)
                    .unwrap_or_default()
                    .into_owned()
            };
            let order = self.order(&rows, all, name);
            return self.items(
                field,
                all,
                &rows,
                (arranged_items(&rows, all, order.live), order.recorded),
                |address, item, _| {
                    address
                        .steps
                        .extend(item.present().next().map(name).map(Step::named));
                },
            );
        }
        if self
            .address
            .steps
            .last()
            .is_some_and(|step| COMMAND_KEYS.contains(&step.name.as_str()))
        {
            return self.one_value(field, all, clash);
        }
        let is_runtime = |key: &str| {
            let mut address = self.address.clone();
            address.steps.extend([Step::named("0"), Step::named(key)]);
            self.rules.handling(&address).is_silent()
        };
        let Some(rows) = align::by_element(all, is_stream, is_runtime) else {
            return self.one_value(field, all, clash);
        };
        if let Some(reason) = self.element_clash(field, all, &rows) {
            return match reason {
                Reason::NoBase if self.rules.handling(&self.address) == Handling::ThreeWay => {
                    self.conflict(field, reason)
                }
                _ => self.leaf(field, reason),
            };
        }
        if all
            .into_array()
            .into_iter()
            .flatten()
            .all(|item| item.node.entries().is_empty())
        {
            return self.elements(field, all, &rows);
        }
        let (masker, list) = (self.masker(), self.address.clone());
        let order = self.order(&rows, all, |entry| {
            let mut address = list.clone();
            address.steps.extend(
                all.live
                    .element_offset(entry)
                    .map(|index| Step::named(index.to_string())),
            );
            masker.value(&address, &entry.node).to_json()
        });
        self.items(
            field,
            all,
            &rows,
            (arranged_items(&rows, all, order.live), order.recorded),
            |address, _, index| {
                address.steps.push(Step::named(index.to_string()));
            },
        )
    }

    /// The rule for a list that is one value. Its comments and layout still merge item by item.
    fn one_value<'t>(
        &mut self,
        field: Field<'t>,
        all: Entries<'t>,
        clash: Reason,
    ) -> PlannedPair<'t> {
        let pair = self.leaf(field, clash);
        let (side, other) = if pair.live.is_just(Side::Target) {
            (Side::Target, Side::Live)
        } else {
            (Side::Live, Side::Target)
        };
        let is_only_restyled =
            field
                .installed
                .zip(field[other])
                .is_some_and(|(installed, other)| {
                    installed.node.hash == other.node.hash && installed.node.raw != other.node.raw
                });
        if !is_only_restyled || !pair.live.is_just(side) || self.options.only.is_some() {
            return pair;
        }
        let rows = align::by_occurrence(all);
        let planned_entries = arranged(&rows, side, |_, _| true)
            .into_iter()
            .map(|row| match rows[row].entries(all) {
                item if item.live.is_some() && item.target.is_some() => {
                    PlannedEntry::taking(item, spelling(item))
                }
                item => PlannedEntry::taking(item, side),
            });
        PlannedPair {
            live: PlannedEntry::new(
                field,
                Some(PlannedValue::Rebuilt(planned_entries.collect())),
            ),
            ..pair
        }
    }

    /// Why a list without identities cannot be merged item by item.
    fn element_clash(
        &mut self,
        field: Field<'_>,
        all: Entries<'_>,
        rows: &[Row],
    ) -> Option<Reason> {
        let only_on = |side: Side| {
            rows.iter()
                .filter(move |row| row.at[side].is_some() && row.at.present().count() == 1)
        };
        let has_own_map = |side: Side| {
            only_on(side).any(|row| row.entries(all)[side].is_some_and(|item| item.node.is_map()))
        };
        if field.installed.is_none()
            && only_on(Side::Target).next().is_some()
            && self.options.lacks_base(&self.address)
        {
            return Some(Reason::NoBase);
        }
        // With no base, two unlike maps may be two versions of one item.
        if field.installed.is_none() && has_own_map(Side::Live) && has_own_map(Side::Target) {
            return Some(Reason::BothAdded);
        }
        if rows.iter().any(|row| row.clash.is_some()) {
            return Some(Reason::BothReplaced);
        }
        if both_reordered(&orders(rows)) {
            return Some(Reason::BothReordered);
        }
        let is_stream = field
            .live
            .is_some_and(|entry| entry.node.style == Style::Stream);
        let has_new_items = only_on(Side::Target).next().is_some();
        let is_unclear = rows
            .iter()
            .filter(|row| row.at.installed.is_some())
            .any(|row| {
                let item = row.entries(all);
                match item.each(|entry| entry.node.hash) {
                    Sides {
                        installed,
                        live: None,
                        target,
                    } => target.is_some() && target != installed,
                    Sides {
                        installed,
                        live,
                        target: None,
                    } if live != installed => {
                        // The runtime's state may go with its item, unless one of the new items could be that item.
                        self.address
                            .steps
                            .push(Step::named(row.at.live.unwrap_or(0).to_string()));
                        let is_edited = has_new_items || !self.may_go(item);
                        self.address.steps.pop();
                        is_edited
                    }
                    Sides {
                        installed,
                        live,
                        target,
                    } if !is_stream && live != installed && target != installed => item
                        .map(|entry| entry.map(|entry| &entry.node).ok_or(()))
                        .transpose()
                        .is_ok_and(have_diverged),
                    _ => false,
                }
            });
        is_unclear.then_some(Reason::UnclearItems)
    }

    /// Merges a list of scalars, which is reported as one change.
    fn elements<'t>(
        &mut self,
        field: Field<'t>,
        all: Entries<'t>,
        rows: &[Row],
    ) -> PlannedPair<'t> {
        let hashes = field.each(|entry| entry.node.hash);
        let is_edited = hashes.live != hashes.installed;
        let handling = self.rules.handling(&self.address);
        // Numbers that keep their count, such as a width and a height, may not lose one to an equal neighbour.
        let is_numbers = || {
            all.into_array()
                .into_iter()
                .flatten()
                .all(|item| item.node.is_number())
        };
        let lengths = all.map(<[_]>::len);
        let loses_a_slot = (lengths.live, lengths.target) == (lengths.installed, lengths.installed)
            && rows.iter().filter(|row| survives(row)).count() < lengths.installed
            && is_numbers();
        if handling.is_silent() || (handling != Handling::ThreeWay && is_edited) || loses_a_slot {
            return self.leaf(field, Reason::BothChanged);
        }
        let planned_entries = arranged_items(rows, all, leading_side(rows))
            .into_iter()
            .map(|row| match rows[row].entries(all) {
                item if !survives(&rows[row]) => PlannedEntry::new(item, None),
                item if item.live.is_none() => PlannedEntry::taking(item, Side::Target),
                item => PlannedEntry::taking(item, spelling(item)),
            });
        let merged = PlannedEntry::new(
            field,
            Some(PlannedValue::Rebuilt(planned_entries.collect())),
        );
        let nodes = field.each(|entry| &entry.node);
        if merged.hash() != hashes.live {
            self.report(
                Class::CleanApply,
                if is_edited {
                    Reason::Merged
                } else {
                    Reason::Changed
                },
                nodes,
            );
        } else if hashes.live != hashes.target {
            self.report(Class::PreserveLocal, Reason::Changed, nodes);
        }
        self.settle(field, merged)
    }

    /// The three-way rule on the order of the items that every side has.
    pub(super) fn order(
        &mut self,
        rows: &[Row],
        all: Entries<'_>,
        name: impl Fn(&Entry<'_>) -> String,
    ) -> Order {
        let orders = orders(rows);
        let usual = self.recorded_on;
        let handling = self.rules.handling(&self.address);
        let (class, reason, order) = match handling {
            _ if orders.live == orders.target || handling.is_silent() => {
                return Order {
                    live: Side::Live,
                    recorded: usual,
                };
            }
            _ if orders.live == orders.installed => {
                (Class::CleanApply, Reason::Reordered, (Side::Target, usual))
            }
            Handling::TakeTarget => (Class::CleanApply, Reason::Enforced, (Side::Target, usual)),
            _ if orders.target == orders.installed => {
                (Class::PreserveLocal, Reason::Reordered, (Side::Live, usual))
            }
            Handling::PreserveLocal => {
                (Class::PreserveLocal, Reason::Protected, (Side::Live, usual))
            }
            _ => match self.options.verdict(&self.address) {
                // A value is no order, so it is not taken, and the conflict stays.
                None | Some(Verdict::Value(_)) => (
                    Class::Conflict,
                    Reason::BothReordered,
                    (Side::Live, Side::Installed),
                ),
                Some(_) => {
                    let live = if self.take_verdict() == Some(Verdict::KeepLocal) {
                        Side::Live
                    } else {
                        Side::Target
                    };
                    return Order {
                        live,
                        recorded: Side::Target,
                    };
                }
            },
        };
        let names = orders.map(|order| {
            let names = order
                .iter()
                .filter_map(|row| rows[*row].entries(all).live)
                .map(|entry| Data::String(name(entry)));
            Data::List(names.collect()).to_node(self.syntax)
        });
        self.report(class, reason, names.as_ref().map(Some));
        Order {
            live: if self.options.only.is_some() {
                Side::Live
            } else {
                order.0
            },
            recorded: order.1,
        }
    }

    /// Merges each row; `enter` names one, given the index that it has in the merged list.
    pub(super) fn items<'t>(
        &mut self,
        field: Field<'t>,
        all: Entries<'t>,
        rows: &[Row],
        (order, recorded_order): (Vec<usize>, Side),
        enter: impl Fn(&mut Address, Field<'t>, usize),
    ) -> PlannedPair<'t> {
        let mut index = 0;
        let children = order.iter().map(|row| {
            let (row, item) = (&rows[*row], rows[*row].entries(all));
            let at = if survives(row) {
                index
            } else {
                row.at.live.or(row.at.installed).unwrap_or(index)
            };
            index += usize::from(survives(row));
            let (listed, depth) = (self.changes.len(), self.address.steps.len());
            let pair = self.child(item, row.clash, |address| enter(address, item, at));
            if let Some(now) = row
                .at
                .live
                .filter(|now| *now != at && self.changes.len() > listed)
            {
                let mut in_live = self.address.clone();
                enter(&mut in_live, item, now);
                let shifted = self.changes[listed..]
                    .iter_mut()
                    .filter(|change| !change.is_conflict());
                shifted.for_each(|change| {
                    change
                        .live_steps
                        .extend(in_live.steps.get(depth).map(|step| (depth, step.clone())))
                });
            }
            pair
        });
        let children = children.collect();
        self.rebuild(field, rows, order, children, recorded_order)
    }
}
