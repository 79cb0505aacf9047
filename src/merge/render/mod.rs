//! A document whose fields have been aligned and decided, and how it is rendered.
//!
//! Rendering plans two values: what live becomes, and what is recorded as installed. That is the target, except
//! where a field waits and keeps its older value.

mod collections;
mod passages;
mod tied_sections;

pub use collections::{CollectionDraft, OrderDraft};
pub use passages::PassageDraft;
pub use tied_sections::{TiedDraft, TiedSections};

use crate::document::{Node, NodeEntry, PlannedEntry, PlannedValue, Syntax};
use crate::merge::decide::{Decision, FieldAction, FieldRuling, is_two_sided};
use crate::merge::edit::node_for;
use crate::tree::{Side, Sides};

/// One entry as each side has it.
pub type FieldSides<'t> = Sides<Option<&'t NodeEntry<'t>>>;

/// One field, with all that is decided about it.
pub enum FieldDraft<'t> {
    /// One side's entry is written, and the target's is recorded. It keeps no ruling, so no verdict can change it.
    /// See [`FieldDraft::compacted`].
    Copied {
        field: FieldSides<'t>,
        side: Side,
        writes: bool,
        withholds: bool,
    },
    Value(Box<ValueDraft<'t>>),
    Collection(Box<CollectionDraft<'t>>),
    Tied(Box<TiedDraft<'t>>),
    /// A section that goes with the tied conflict at this row of its body.
    WaitsFor(FieldSides<'t>, usize),
}

/// A field that is decided as a whole.
pub struct ValueDraft<'t> {
    pub field: FieldSides<'t>,
    pub ruling: FieldRuling,
    /// The value that the decision writes, where that is no one side's value.
    pub blend: Option<PlannedEntry<'t>>,
}

/// The planned live and installed values of one field.
pub struct RenderedField<'t> {
    pub live: PlannedEntry<'t>,
    /// Planned as an edit of the target, with the roles that [`recorded_roles`] gives.
    pub installed: PlannedEntry<'t>,
    /// Some value changes in live.
    pub writes: bool,
    /// Some value will differ from the target's.
    pub withholds: bool,
}

/// Rearranges the sides for writing the new installed. The splicer edits `live` with parts of `target`, so the target
/// takes live's place, and the old installed takes the target's.
pub fn recorded_roles<T: Copy>(sides: Sides<T>) -> Sides<T> {
    Sides {
        installed: sides.installed,
        live: sides.target,
        target: sides.installed,
    }
}

/// The side, in those roles, whose value an action records as installed.
fn recorded_side(action: &FieldAction) -> Side {
    match action {
        FieldAction::Wait => Side::Target,
        _ => Side::Live,
    }
}

fn recorded_from_target(field: FieldSides<'_>) -> PlannedEntry<'_> {
    PlannedEntry::taking(recorded_roles(field), Side::Live)
}

pub fn hashes(field: FieldSides<'_>) -> Sides<Option<u64>> {
    field.each(|entry| entry.node.hash)
}

pub fn same_text(one: Option<&NodeEntry<'_>>, other: Option<&NodeEntry<'_>>) -> bool {
    one.zip(other)
        .is_some_and(|(one, other)| one.same_text(other))
}

/// Chooses the side whose spelling stays where live and target have equal values.
pub fn spelling(field: FieldSides<'_>) -> Side {
    let spellings = field.each(|entry| (entry.node.hash, entry.node.raw));
    let hashes = hashes(field);
    if spellings.layout_side() == Some(Side::Target) && hashes.live == hashes.target {
        Side::Target
    } else {
        Side::Live
    }
}

impl<'t> FieldDraft<'t> {
    /// The draft of a field whose live text stays, and about which there is nothing to say.
    pub fn in_sync(field: FieldSides<'t>) -> Self {
        FieldDraft::Copied {
            field,
            side: Side::Live,
            writes: false,
            withholds: false,
        }
    }

    /// Every ruling, each before those inside it.
    pub fn rulings(&mut self) -> Vec<&mut FieldRuling> {
        let mut found = Vec::new();
        self.collect_rulings(&mut found);
        found
    }

    fn collect_rulings<'d>(&'d mut self, found: &mut Vec<&'d mut FieldRuling>) {
        match self {
            FieldDraft::Copied { .. } | FieldDraft::WaitsFor(..) => {}
            FieldDraft::Tied(tied) => found.push(&mut tied.ruling),
            FieldDraft::Value(value) => found.push(&mut value.ruling),
            FieldDraft::Collection(collection) => {
                found.push(&mut collection.ruling);
                found.extend(collection.order.as_mut().map(|order| &mut order.ruling));
                for (_, child) in &mut collection.children {
                    child.collect_rulings(found);
                }
            }
        }
    }

    /// The draft without its rulings, if it only copies one side's entry. In a large file these are most drafts,
    /// and their rulings would be most of the memory.
    pub fn compacted(self, syntax: Syntax) -> FieldDraft<'t> {
        let field = match &self {
            FieldDraft::Value(value) if value.blend.is_none() => value.field,
            FieldDraft::Collection(collection)
                if collection.children.iter().all(|(_, it)| it.is_compact()) =>
            {
                collection.field
            }
            _ => return self,
        };
        let rendered = self.render(syntax);
        let mut sides = [Side::Live, Side::Target].into_iter();
        match sides.find(|side| rendered.live.is_just(*side)) {
            Some(side) if rendered.installed.is_just(Side::Live) => FieldDraft::Copied {
                field,
                side,
                writes: rendered.writes,
                withholds: rendered.withholds,
            },
            _ => self,
        }
    }

    fn is_compact(&self) -> bool {
        matches!(self, FieldDraft::Copied { .. })
    }

    /// Plans live and installed as the rulings now say.
    pub fn render(&self, syntax: Syntax) -> RenderedField<'t> {
        match self {
            FieldDraft::Tied(tied) => tied.render(tied.tie.leader, tied.field, syntax),
            // The body renders this together with its tied sections. Without them, it stays as it is.
            FieldDraft::WaitsFor(field, _) => rendered(
                *field,
                PlannedEntry::taking(*field, Side::Live),
                &FieldAction::Wait,
            ),

            &FieldDraft::Copied {
                field,
                side,
                writes,
                withholds,
            } => RenderedField {
                live: PlannedEntry::taking(field, side),
                installed: recorded_from_target(field),
                writes,
                withholds,
            },
            FieldDraft::Value(value) => {
                render_whole(value.field, &value.ruling, &value.blend, syntax)
            }
            FieldDraft::Collection(collection)
                if collection.ruling.action == FieldAction::AsDecided =>
            {
                collection.render(syntax)
            }
            FieldDraft::Collection(collection) => {
                render_whole(collection.field, &collection.ruling, &None, syntax)
            }
        }
    }
}

fn render_whole<'t>(
    field: FieldSides<'t>,
    ruling: &FieldRuling,
    blend: &Option<PlannedEntry<'t>>,
    syntax: Syntax,
) -> RenderedField<'t> {
    if has_conflicting_renames(field, ruling) {
        return render_conflicting_renames(field, ruling, syntax);
    }
    let hashes = hashes(field);
    let is_as_decided = ruling.action == FieldAction::AsDecided;
    let live = match (blend, ruling.plain_action()) {
        (Some(blend), _) if is_as_decided => blend.clone(),
        _ if is_as_decided && ruling.decision == Decision::Agree => {
            PlannedEntry::taking(field, spelling(field))
        }
        (_, FieldAction::TakeTarget) if hashes.live != hashes.target => {
            PlannedEntry::taking(field, Side::Target)
        }
        (_, FieldAction::Write(value)) => {
            let node = node_for(&ruling.address, field.live.or(field.target), value, syntax);
            written(field, node)
        }
        _ => PlannedEntry::taking(field, Side::Live),
    };
    rendered(field, live, &ruling.action)
}

/// Whether live and target each have a key of their own for the field.
fn has_conflicting_renames(field: FieldSides<'_>, ruling: &FieldRuling) -> bool {
    let keys = field.each(NodeEntry::key).all_present();
    ruling.address.section.is_none() && keys.is_some_and(is_two_sided)
}

/// Renders a field that each side renamed differently. An entry goes with its key, so it is taken whole from one side.
fn render_conflicting_renames<'t>(
    field: FieldSides<'t>,
    ruling: &FieldRuling,
    syntax: Syntax,
) -> RenderedField<'t> {
    let action = ruling.plain_action();
    let live = match action {
        FieldAction::TakeTarget => alone(field, Side::Target),
        FieldAction::Write(value) => written(only(field, Side::Live), value.to_node(syntax)),
        _ => alone(field, Side::Live),
    };
    let installed = alone(recorded_roles(field), recorded_side(action));
    RenderedField {
        live,
        installed,
        writes: matches!(action, FieldAction::TakeTarget | FieldAction::Write(_)),
        withholds: *action != FieldAction::TakeTarget,
    }
}

fn only(field: FieldSides<'_>, side: Side) -> FieldSides<'_> {
    let mut only = FieldSides::default();
    only[side] = field[side];
    only
}

fn alone(field: FieldSides<'_>, side: Side) -> PlannedEntry<'_> {
    PlannedEntry::taking(only(field, side), side)
}

/// A field with a person's value, spelled as a side spells it if one has that value.
fn written<'t>(field: FieldSides<'t>, value: Node<'static>) -> PlannedEntry<'t> {
    for side in [Side::Live, Side::Target] {
        if hashes(field)[side] == Some(value.hash) {
            return PlannedEntry::taking(field, side);
        }
    }
    PlannedEntry::new(field, Some(PlannedValue::New(value.into())))
}

fn rendered<'t>(
    field: FieldSides<'t>,
    live: PlannedEntry<'t>,
    action: &FieldAction,
) -> RenderedField<'t> {
    let hashes = hashes(field);
    let installed = PlannedEntry::taking(recorded_roles(field), recorded_side(action));
    let hash = live.hash();
    RenderedField {
        writes: hash != hashes.live,
        withholds: hash != hashes.target,
        live,
        installed,
    }
}

/// A section with this text, which is taken from a side that has it.
pub fn rewritten<'t>(section: FieldSides<'t>, text: Option<&str>) -> PlannedEntry<'t> {
    let texts = section.each(|entry| entry.node.raw);
    for side in [Side::Live, Side::Target] {
        if texts[side] == text {
            return PlannedEntry::taking(section, side);
        }
    }
    let node = text.map(|text| Node::string(text.to_owned()));
    PlannedEntry::new(section, node.map(|node| PlannedValue::New(node.into())))
}
