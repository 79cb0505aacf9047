//! Aligns and decides the fields of one document.

use super::address::Address;
use super::align;
use super::anchors::EditedAnchors;
use super::change::{Change, Class, Holds, Reason};
use super::decide::{Decision, RuntimeFields, Terms, decide};
use super::deletions::mark_of;
use super::draft::{Blend, Collection, Draft, Field, Order, Value, hashes, same_text};
use super::key_renames::with_renamed_keys;
use super::options::Options;
use super::order::{arranged, leading_side};
use super::place::{Descent, Place};
use super::policy::{FileRules, Handling, key_step};
use super::rows::{Entries, Row};
use super::ruling::{Review, Ruling, Subject};
use super::strings;
use crate::document::{Data, Entry, Node, Style, Syntax};
use crate::tree::Sides;

/// One pass over the three versions of a document.
pub struct Walk<'o> {
    pub options: &'o Options,
    pub rules: &'o FileRules<'o>,
    pub review: Review<'o>,
    pub syntax: Syntax,
    pub edited_anchors: EditedAnchors<'o>,
    /// What has been found so far.
    pub changes: Vec<Change>,
}

pub fn nodes<'t>(field: Field<'t>) -> Sides<Option<&'t Node<'t>>> {
    field.each(|entry| &entry.node)
}

fn is_empty_list(node: &Node<'_>) -> bool {
    node.is_list() && node.entries().is_empty()
}

impl Walk<'_> {
    /// Decides an entry of the collection at `parent`. Most are in sync, so `descent` is worked out only for the rest.
    pub fn child<'t>(
        &mut self,
        parent: &Place,
        field: Field<'t>,
        clash: Option<Reason>,
        descent: impl FnOnce() -> Descent,
    ) -> Draft<'t> {
        let hashes = hashes(field);
        let is_only_respelled =
            same_text(field.installed, field.target) && hashes.live == hashes.target;
        if is_only_respelled || same_text(field.live, field.target) {
            return Draft::InSync(field);
        }
        let place = parent.entered(descent());
        let draft = match clash {
            Some(reason) => self.clash(&place, field, reason),
            None => self.field(&place, field),
        };
        if self.review.is_none() {
            draft.compacted(self.syntax)
        } else {
            draft
        }
    }

    /// Decides one field, entry by entry if it can be taken apart.
    pub fn field<'t>(&mut self, place: &Place, field: Field<'t>) -> Draft<'t> {
        let address = &place.merged;
        let is_all_silent = !address.is_file()
            && self.rules.handling(address).is_silent()
            && self.rules.is_uniform(address);
        if is_all_silent {
            return self.leaf(place, field);
        }
        if self.edited_anchors.are_bypassed_in(field) {
            return self.clash(place, field, Reason::AnchorBypassed);
        }
        if !self.can_open(address, field) {
            return self.leaf(place, field);
        }
        let all = field.map(|entry| entry.map_or(&[][..], |entry| entry.node.entries()));
        let nodes = nodes(field);
        if nodes.present().all(Node::is_wrapper) {
            self.wrapper(place, field, all)
        } else if nodes.present().any(|node| node.style == Style::Sections) {
            self.sections(place, field, all)
        } else if nodes.present().any(Node::is_map) {
            self.map(place, field, all)
        } else {
            self.list(place, field, all)
        }
    }

    /// Whether live and target are collections of one kind, and installed is too or has nothing in it.
    fn can_open(&self, address: &Address, field: Field<'_>) -> bool {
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
        self.options.policy.reads_empty_list_as_map() && is_empty_list(node)
    }

    fn wrapper<'t>(&mut self, place: &Place, field: Field<'t>, all: Entries<'t>) -> Draft<'t> {
        let rows = align::by_position(all);
        let mut children = Vec::with_capacity(rows.len());
        for (index, row) in rows.iter().enumerate() {
            let child = self.child(place, row.entries(all), None, || Descent::Wrapper);
            children.push((index, child));
        }
        collection(place, field, rows, children, None)
    }

    fn map<'t>(&mut self, place: &Place, field: Field<'t>, all: Entries<'t>) -> Draft<'t> {
        let rows = with_renamed_keys(align::by_key(all), all, &place.merged, self.rules);
        let mut children = Vec::with_capacity(rows.len());
        for index in arranged(&rows, leading_side(&rows), |_, _| true) {
            let entry = rows[index].entries(all);
            let child = match rows[index].clash {
                Some(reason) => self.rival_names(place, entry, reason),
                None => {
                    self.report_rename(place, entry);
                    self.child(place, entry, None, || descent_by_key(entry))
                }
            };
            children.push((index, child));
        }
        collection(place, field, rows, children, None)
    }

    /// Decides a key that each side renamed in its own way. Its values may well be equal, so the names are told too.
    fn rival_names<'t>(&mut self, parent: &Place, entry: Field<'t>, reason: Reason) -> Draft<'t> {
        let listed = self.changes.len();
        let draft = self.clash(&parent.entered(descent_by_key(entry)), entry, reason);
        if let Some(change) = self.changes.get_mut(listed)
            && let Some(keys) = entry.each(Entry::key).all_present()
        {
            let (old, new) = (keys.installed, keys.target);
            change.detail = Some(format!(
                "it was `{old}`, which the bundle renames to `{new}`"
            ));
        }
        draft
    }

    fn report_rename(&mut self, parent: &Place, entry: Field<'_>) {
        let keys = entry.each(Entry::key);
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
        let place = parent.entered(descent_by_key(entry));
        let names = keys.each(|key| Data::String(key.to_owned()));
        self.report(&place, (class, Reason::Renamed), names).holds = Holds::Description;
    }

    /// The terms on which the value at an address is decided.
    pub fn terms(&self, address: &Address, field: Field<'_>) -> Terms {
        let mut terms = Terms::of(self.rules.handling(address));
        if self.options.reconcile_runtime && address.section.is_none() {
            terms.runtime = RuntimeFields::Reset;
        }
        if let (None, Some(target)) = (field.live, field.target) {
            terms.past = self.options.past(address, || mark_of(&target.node));
            // An enforced field comes back with whatever held it.
            if !terms.handling.is_silent() && self.rules.enforces_inside(address, &target.node) {
                terms.handling = Handling::TakeTarget;
            }
        }
        terms
    }

    /// Decides a value on which the two sides clash, whatever is in it.
    pub fn clash<'t>(&mut self, place: &Place, field: Field<'t>, reason: Reason) -> Draft<'t> {
        let terms = Terms {
            clash: Some(reason),
            ..self.terms(&place.merged, field)
        };
        self.value(place, field, decide(hashes(field), terms), None)
    }

    /// Decides a value that is not taken apart, though both sides' changes to a string may be combined.
    pub fn leaf<'t>(&mut self, place: &Place, field: Field<'t>) -> Draft<'t> {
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
            let decision = Decision::Apply(Reason::Merged);
            return self.value(place, field, decision, Some(Blend::Text(text)));
        }
        self.value(place, field, decision, None)
    }

    /// The rule for a whole value, in which what only the runtime has changed counts as no edit.
    pub fn decide_whole(&self, address: &Address, field: Field<'_>) -> Decision {
        let hashes = hashes(field);
        let is_item = address.steps.last().is_some_and(|it| it.item.is_some());
        match decide(hashes, self.terms(address, field)) {
            Decision::Preserve(_)
                if hashes.target == hashes.installed
                    && self.is_unedited(address, field, Handling::is_silent) =>
            {
                Decision::Withhold
            }
            Decision::Conflict(_) | Decision::Preserve(Reason::Protected)
                if is_item && field.target.is_none() && self.may_go(address, field) =>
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
        field: Field<'_>,
        passes: fn(Handling) -> bool,
    ) -> bool {
        let nodes = nodes(field);
        self.rules
            .differ_only_in(address, [nodes.installed, nodes.live], passes)
    }

    /// Whether a list item differs from installed only in state that has no meaning without it, such as a step's queue.
    pub fn may_go(&self, address: &Address, item: Field<'_>) -> bool {
        self.is_unedited(address, item, |handling| {
            matches!(
                handling,
                Handling::Seed { resets: true } | Handling::Derived(_)
            )
        })
    }

    /// Reports a decision about a whole value, and drafts it.
    pub fn value<'t>(
        &mut self,
        place: &Place,
        field: Field<'t>,
        decision: Decision,
        blend: Option<Blend<'t>>,
    ) -> Draft<'t> {
        let mut ruling = Ruling::new(place.merged.clone(), Subject::Value, decision);
        if matches!(
            decision,
            Decision::Conflict(Reason::BothChanged | Reason::BothAdded)
        ) {
            ruling.suggestion = strings::suggest(&place.merged, field);
        }
        if let Some(listed) = decision.listed() {
            let change = self.report(place, listed, nodes(field).each(Data::from));
            change.suggestion = ruling.suggestion.clone().map(Box::new);
        }
        Draft::Value(Box::new(Value {
            field,
            ruling,
            blend,
        }))
    }

    /// Adds a change, and returns it for the caller to add to.
    pub fn report(
        &mut self,
        place: &Place,
        (class, reason): (Class, Reason),
        values: Sides<Option<Data>>,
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

fn descent_by_key(entry: Field<'_>) -> Descent {
    let sides = entry.each(key_step);
    let side = sides.layout_side();
    match side.map_or(sides.installed.clone(), |side| sides[side].clone()) {
        Some(merged) => Descent::Steps { merged, sides },
        None => Descent::Wrapper,
    }
}

/// The draft of a collection whose children have been decided.
pub fn collection<'t>(
    place: &Place,
    field: Field<'t>,
    rows: Vec<Row>,
    children: Vec<(usize, Draft<'t>)>,
    order: Option<Order>,
) -> Draft<'t> {
    let ruling = Ruling::new(
        place.merged.clone(),
        Subject::Collection,
        Decision::Withhold,
    );
    Draft::Collection(Box::new(Collection {
        field,
        ruling,
        rows,
        children,
        order,
    }))
}
