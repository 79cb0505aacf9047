//! Aligns and decides the fields of one document.

mod lists;
mod order;
mod sections;
mod strings;
pub mod tool_names;
mod versions;
mod yaml_anchors;

pub use yaml_anchors::EditedAnchors;

use crate::document::{DataValue, Node, NodeEntry, NodeStyle, PlannedEntry, PlannedValue, Syntax};
use crate::merge::align::{
    self, AlignedRow, EntryLists, arranged, leading_side, with_renamed_keys,
};
use crate::merge::decide::{
    Decision, DecisionTerms, DeletionHistory, FieldRuling, MergeMode, RuntimeFields, decide,
    mark_of, withholds_change,
};
use crate::merge::model::{
    Address, Change, ChangePayload, Class, FieldLocation, LocationStep, MergeOptions, Reason,
};
use crate::merge::policy::{FileRules, Handling, SeedKind, key_step};
use crate::merge::render::{
    CollectionDraft, FieldDraft, FieldSides, OrderDraft, ValueDraft, hashes, same_text,
};
use crate::tree::Sides;

/// One pass over the three versions of a document.
pub struct FieldMerger<'o> {
    pub options: &'o MergeOptions,
    pub rules: &'o FileRules<'o>,
    pub mode: MergeMode<'o>,
    pub syntax: Syntax,
    pub edited_anchors: EditedAnchors<'o>,
    /// The changes found so far.
    pub changes: Vec<Change>,
    /// The seeds found so far whose change in the release is not applied.
    pub withheld: Vec<Address>,
    /// Whether the map whose entry is being decided has a `queue_mode` that takes items from its queues.
    pub drains_queues: bool,
}

pub fn nodes<'t>(field: FieldSides<'t>) -> Sides<Option<&'t Node<'t>>> {
    field.each(|entry| &entry.node)
}

/// The entries of a collection on each side. A side that lacks the collection has none.
fn entry_lists(field: FieldSides<'_>) -> EntryLists<'_> {
    field.map(|entry| entry.map_or(&[][..], |entry| entry.node.entries()))
}

impl FieldMerger<'_> {
    /// Decides an entry of the collection at `parent`. Most are in sync, so `step` is worked out only for the rest.
    pub fn child<'t>(
        &mut self,
        parent: &FieldLocation,
        field: FieldSides<'t>,
        clash: Option<Reason>,
        step: impl FnOnce() -> LocationStep,
    ) -> FieldDraft<'t> {
        let hashes = hashes(field);
        // Equal text, and not just equal values: a comment that the target changed must still be merged.
        let is_only_respelled =
            same_text(field.installed, field.target) && hashes.live == hashes.target;
        if is_only_respelled || same_text(field.live, field.target) {
            return FieldDraft::in_sync(field);
        }
        let place = parent.entered(step());
        let draft = match clash {
            Some(reason) => self.clash(&place, field, reason),
            None => self.field(&place, field),
        };
        // A verdict may still replace any ruling, so only an upgrade can drop them early.
        if self.mode.is_upgrade() {
            draft.compacted(self.syntax)
        } else {
            draft
        }
    }

    /// Decides one field, entry by entry if it can be taken apart.
    pub fn field<'t>(&mut self, place: &FieldLocation, field: FieldSides<'t>) -> FieldDraft<'t> {
        let address = &place.merged;
        if !address.is_file() && self.rules.is_all_silent(address) {
            return self.leaf(place, field);
        }
        if self.edited_anchors.are_bypassed_in(field) {
            return self.clash(place, field, Reason::AnchorBypassed);
        }
        if !self.can_open(address, field) {
            return self.leaf(place, field);
        }
        let nodes = nodes(field);

        if nodes.present().all(Node::is_wrapper) {
            self.wrapper(place, field)
        } else if nodes
            .present()
            .any(|node| node.style == NodeStyle::Sections)
        {
            self.sections(place, field)
        } else if nodes.present().any(Node::is_map) {
            self.map(place, field)
        } else {
            self.list(place, field)
        }
    }

    /// Whether live and target are collections of one kind, and installed is too or has nothing in it.
    fn can_open(&self, address: &Address, field: FieldSides<'_>) -> bool {
        let nodes = nodes(field);
        let Some((live, target)) = nodes.live.zip(nodes.target) else {
            return false;
        };
        if self.rules.is_atomic(address) || !live.is_collection() || !target.is_collection() {
            return false;
        }
        let model = if live.is_map() { live } else { target };
        let mut others = nodes.present().filter(|node| !node.is_null());
        others.all(|node| {
            (node.kind() == model.kind() && node.tag() == model.tag())
                || (model.is_map() && self.is_empty_map_as_list(node))
        })
    }

    fn is_empty_map_as_list(&self, node: &Node<'_>) -> bool {
        self.options.policy.reads_empty_list_as_map() && node.is_empty_list()
    }

    fn wrapper<'t>(&mut self, place: &FieldLocation, field: FieldSides<'t>) -> FieldDraft<'t> {
        let all = entry_lists(field);
        let rows = align::by_position(all);
        let mut children = Vec::with_capacity(rows.len());
        for (index, row) in rows.iter().enumerate() {
            let child = self.child(place, row.entries(all), None, || LocationStep::Wrapper);
            children.push((index, child));
        }
        collection(place, field, rows, children, None)
    }

    fn map<'t>(&mut self, place: &FieldLocation, field: FieldSides<'t>) -> FieldDraft<'t> {
        let all = entry_lists(field);
        let rows = with_renamed_keys(align::by_key(all), all, &place.merged, self.rules);
        let mut children = Vec::with_capacity(rows.len());
        let mut modes = nodes(field).present().filter_map(|it| it.get("queue_mode"));
        let drains_queues = modes.any(|mode| mode.as_str() != Some("static"));
        for index in arranged(&rows, leading_side(&rows), |_, _| true) {
            self.drains_queues = drains_queues;
            let entry = rows[index].entries(all);
            let child = match rows[index].clash {
                Some(reason) => self.conflicting_renames(place, entry, reason),
                None => {
                    self.report_rename(place, entry);
                    self.child(place, entry, None, || step_by_key(entry))
                }
            };
            children.push((index, child));
        }
        collection(place, field, rows, children, None)
    }

    /// Decides a key that each side renamed in its own way. Its values may well be equal, so the report names the keys.
    fn conflicting_renames<'t>(
        &mut self,
        parent: &FieldLocation,
        entry: FieldSides<'t>,
        reason: Reason,
    ) -> FieldDraft<'t> {
        let listed = self.changes.len();
        let draft = self.clash(&parent.entered(step_by_key(entry)), entry, reason);
        if let Some(change) = self.changes.get_mut(listed)
            && let Some(keys) = entry.each(NodeEntry::key).all_present()
        {
            let (old, new) = (keys.installed, keys.target);
            change.detail = Some(format!(
                "it was `{old}`, which the bundle renames to `{new}`"
            ));
        }
        draft
    }

    fn report_rename(&mut self, parent: &FieldLocation, entry: FieldSides<'_>) {
        let keys = entry.each(NodeEntry::key);
        if keys
            .live
            .zip(keys.target)
            .is_none_or(|(live, target)| live == target)
        {
            return;
        }
        let class = if keys.live == keys.installed {
            Class::CleanApply
        } else {
            Class::PreserveLocal
        };
        let place = parent.entered(step_by_key(entry));
        let names = keys.each(|key| DataValue::String(key.to_owned()));
        self.report(&place, (class, Reason::Renamed), names).holds = ChangePayload::Description;
    }

    /// The terms on which the value at an address is decided.
    pub fn terms(&self, address: &Address, field: FieldSides<'_>) -> DecisionTerms {
        let mut terms = DecisionTerms::of(self.rules.handling(address));
        if terms.handling == Handling::Seed(SeedKind::Queue) && !self.drains_queues {
            terms.handling = Handling::Seed(SeedKind::Following);
        }
        terms.may_be_older = self.options.held.get(address) == Some(&Reason::OlderRelease);
        if self.options.reconcile_runtime && address.section.is_none() {
            terms.runtime = RuntimeFields::Reset;
        }
        if let (None, Some(target)) = (field.live, field.target) {
            terms.past = self.options.past(address, || mark_of(&target.node));
            // An enforced field comes back with whatever held it.
            if !terms.handling.is_silent() && self.rules.enforces_inside(address, &target.node) {
                terms.handling = Handling::TakeTarget;
            }
        } else if field.target.is_none() && self.options.lacks_base(address) {
            terms.past = DeletionHistory::Unknown;
        }
        terms
    }

    /// Decides a value on which the two sides clash, whatever is in it.
    pub fn clash<'t>(
        &mut self,
        place: &FieldLocation,
        field: FieldSides<'t>,
        reason: Reason,
    ) -> FieldDraft<'t> {
        let terms = DecisionTerms {
            clash: Some(reason),
            ..self.terms(&place.merged, field)
        };
        self.value(place, field, decide(hashes(field), terms), None)
    }

    /// Decides a value that is not taken apart, though both sides' changes to a string may be combined.
    pub fn leaf<'t>(&mut self, place: &FieldLocation, field: FieldSides<'t>) -> FieldDraft<'t> {
        let address = &place.merged;
        let deletions = &self.options.deletions;
        let mut decision = self.decide_whole(address, field);
        if decision == Decision::Apply(Reason::Changed)
            && self.rules.handling(address) != Handling::TakeTarget
            && strings::restores_a_tool(address, field, deletions)
        {
            decision = Decision::Conflict(Reason::BothChanged);
        }
        if decision.is_overlap()
            && !self.rules.is_atomic(address)
            && let Some(text) = strings::combine(address, field, deletions)
        {
            if field.live.and_then(|entry| entry.node.text()) == Some(&text) {
                return self.value(place, field, Decision::Preserve(Reason::Changed), None);
            }
            let blend =
                PlannedEntry::new(field, Some(PlannedValue::New(Node::string(text).into())));
            return self.value(place, field, Decision::Apply(Reason::Merged), Some(blend));
        }
        self.value(place, field, decision, None)
    }

    /// The rule for a whole value, in which what only the runtime has changed counts as no edit.
    pub fn decide_whole(&self, address: &Address, field: FieldSides<'_>) -> Decision {
        let hashes = hashes(field);
        let is_item = address.steps.last().is_some_and(|it| it.item.is_some());
        match decide(hashes, self.terms(address, field)) {
            Decision::Preserve(_) | Decision::Conflict(Reason::NoBase)
                if hashes.target == hashes.installed
                    && self.is_unedited(address, field, Handling::is_silent) =>
            {
                Decision::Withhold
            }
            Decision::Conflict(_) | Decision::Preserve(Reason::Protected)
                if is_item && field.target.is_none() && self.is_removable(address, field) =>
            {
                Decision::Apply(Reason::Removed)
            }
            decision => decision,
        }
    }

    /// Whether live differs from installed only in fields with a handling that `passes`.
    fn is_unedited(
        &self,
        address: &Address,
        field: FieldSides<'_>,
        passes: fn(Handling) -> bool,
    ) -> bool {
        let nodes = nodes(field);
        self.rules
            .differ_only_in(address, [nodes.installed, nodes.live], passes)
    }

    /// Whether a list item differs from installed only in state that has no meaning without it, such as a step's queue.
    pub fn is_removable(&self, address: &Address, item: FieldSides<'_>) -> bool {
        self.is_unedited(address, item, |handling| match handling {
            Handling::Seed(kind) => kind != SeedKind::Kept,
            _ => matches!(handling, Handling::Derived(_)),
        })
    }

    /// Reports a decision about a whole value, and drafts it.
    pub fn value<'t>(
        &mut self,
        place: &FieldLocation,
        field: FieldSides<'t>,
        decision: Decision,
        blend: Option<PlannedEntry<'t>>,
    ) -> FieldDraft<'t> {
        let mut ruling = FieldRuling::new(place.merged.clone(), decision);
        if matches!(
            decision,
            Decision::Conflict(Reason::BothChanged | Reason::BothAdded)
        ) {
            ruling.suggestion = strings::suggest(&place.merged, field);
        }
        let handling = || self.rules.handling(&place.merged);
        if withholds_change(decision, handling, hashes(field)) {
            self.withheld.push(place.merged.clone());
        }
        if let Some(listed) = decision.listed() {
            let change = self.report(place, listed, nodes(field).each(DataValue::from));
            change.suggestion = ruling.suggestion.clone().map(Box::new);
        }
        FieldDraft::Value(Box::new(ValueDraft {
            field,
            ruling,
            blend,
        }))
    }

    /// Adds a change, and returns it for the caller to add to.
    pub fn report(
        &mut self,
        place: &FieldLocation,
        (class, reason): (Class, Reason),
        values: Sides<Option<DataValue>>,
    ) -> &mut Change {
        let mut change = Change::new(place.merged.clone(), class, reason, values);
        change.rule = self.rules.explain(&place.merged);
        change.places = place.where_it_differs();
        if class == Class::Conflict {
            change.mark_live();
        }
        self.changes.push_mut(change)
    }
}

fn step_by_key(entry: FieldSides<'_>) -> LocationStep {
    let sides = entry.each(key_step);
    let side = sides.layout_side();
    match side.map_or(sides.installed.clone(), |side| sides[side].clone()) {
        Some(merged) => LocationStep::Steps { merged, sides },
        None => LocationStep::Wrapper,
    }
}

/// The draft of a collection whose children have been decided.
pub fn collection<'t>(
    place: &FieldLocation,
    field: FieldSides<'t>,
    rows: Vec<AlignedRow>,
    children: Vec<(usize, FieldDraft<'t>)>,
    order: Option<OrderDraft>,
) -> FieldDraft<'t> {
    let ruling = FieldRuling::new(place.merged.clone(), Decision::Withhold);
    FieldDraft::Collection(Box::new(CollectionDraft {
        field,
        ruling,
        rows,
        children,
        order,
    }))
}
