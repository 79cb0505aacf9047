//! The three-way rule over one document's fields. It plans two values at once: what live becomes, and what is
//! recorded as installed, which is the target except where a conflict keeps its older value.

use super::address::{Address, Step};
use super::align::{self, Row};
use super::order::{arranged, leading_side};
use super::policy::{Behaviour, FileRules, Handling};
use super::secrets::Masker;
use super::text::{self, Genre};
use super::{Change, Class, Options, Reason, Verdict};
use crate::document::{
    Data, Entry, Node, PlannedEntry, PlannedValue, Style, Syntax, merge_block_scalars,
};
use crate::tree::{Digest, Side, Sides};

pub type Field<'t> = Sides<Option<&'t Entry<'t>>>;

/// What one field becomes.
pub struct PlannedPair<'t> {
    pub live: PlannedEntry<'t>,
    /// Planned as an edit of the walk's `recorded_on` document.
    pub installed: PlannedEntry<'t>,
}

pub struct Walk<'o> {
    pub options: &'o Options,
    pub rules: &'o FileRules<'o>,
    pub syntax: Syntax,
    /// The document whose text the new installed is made from: the target, or installed itself.
    pub recorded_on: Side,
    pub address: Address,
    pub changes: Vec<Change>,
    /// The addresses whose verdicts were carried out.
    pub settled: Vec<Address>,
    /// How many values were written to live or kept from the target, listed or not.
    pub tally: Tally,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Tally {
    pub written: usize,
    pub withheld: usize,
}

fn hashes(field: Field<'_>) -> Sides<Option<u64>> {
    field.each(|entry| entry.node.hash)
}

fn same_text(one: Option<&Entry<'_>>, other: Option<&Entry<'_>>) -> bool {
    one.zip(other)
        .is_some_and(|(one, other)| one.same_text(other))
}

/// Of two equal values, whose spelling stays.
pub fn spelling(field: Field<'_>) -> Side {
    let is_respelled = field
        .each(|entry| (entry.node.hash, entry.node.raw))
        .layout_side()
        == Some(Side::Target);
    if is_respelled && hashes(field).live == hashes(field).target {
        Side::Target
    } else {
        Side::Live
    }
}

impl<'o> Walk<'o> {
    pub fn masker(&self) -> Masker<'o> {
        Masker {
            rules: self.rules,
            show_secrets: self.options.show_secrets,
        }
    }

    /// Gives a field's entries the roles that they have when the new installed is written.
    pub fn recorded_roles<T: Copy>(&self, field: Sides<T>) -> Sides<T> {
        let donor = field[if self.recorded_on == Side::Target {
            Side::Installed
        } else {
            Side::Target
        }];
        Sides {
            installed: donor,
            live: field[self.recorded_on],
            target: donor,
        }
    }

    fn recorded<'t>(&self, field: Field<'t>, side: Side) -> PlannedEntry<'t> {
        PlannedEntry::taking(
            self.recorded_roles(field),
            if side == self.recorded_on {
                Side::Live
            } else {
                Side::Target
            },
        )
    }

    pub fn pick<'t>(&self, field: Field<'t>, live: Side, installed: Side) -> PlannedPair<'t> {
        PlannedPair {
            live: PlannedEntry::taking(field, live),
            installed: self.recorded(field, installed),
        }
    }

    /// What the rule gives without a person: `live` is written and the target recorded.
    pub fn settle<'t>(&self, field: Field<'t>, live: PlannedEntry<'t>) -> PlannedPair<'t> {
        match self.options.only {
            Some(_) => self.pick(field, Side::Live, Side::Installed),
            None => PlannedPair {
                live,
                installed: self.recorded(field, Side::Target),
            },
        }
    }

    fn take<'t>(&self, field: Field<'t>, side: Side) -> PlannedPair<'t> {
        self.settle(field, PlannedEntry::taking(field, side))
    }

    pub fn report(&mut self, class: Class, reason: Reason, values: Sides<Option<&Node<'_>>>) {
        let shown = values.each(|node| self.masker().value(&self.address, node));
        let live_mark = values
            .live
            .filter(|_| class == Class::Conflict)
            .map(|node| Digest::of(Data::from(node).to_json()));
        let rule = self.rules.explain(&self.address);
        self.changes.push(Change {
            rule,
            live_mark,
            ..Change::new(self.address.clone(), class, reason, shown)
        });
        self.tally.written += usize::from(class == Class::CleanApply);
        self.tally.withheld += usize::from(class != Class::CleanApply || reason == Reason::Merged);
    }

    fn apply<'t>(&mut self, field: Field<'t>, reason: Reason) -> PlannedPair<'t> {
        self.report(Class::CleanApply, reason, field.each(|entry| &entry.node));
        self.take(field, Side::Target)
    }

    pub fn preserve<'t>(&mut self, field: Field<'t>, reason: Reason) -> PlannedPair<'t> {
        self.report(
            Class::PreserveLocal,
            reason,
            field.each(|entry| &entry.node),
        );
        self.take(field, Side::Live)
    }

    fn withhold<'t>(&mut self, field: Field<'t>) -> PlannedPair<'t> {
        self.tally.withheld += usize::from(hashes(field).live != hashes(field).target);
        self.take(field, Side::Live)
    }

    /// The verdict on this address, which then counts as carried out.
    pub fn take_verdict(&mut self) -> Option<Verdict> {
        let verdict = self.options.verdict(&self.address)?.clone();
        self.settled.push(self.address.clone());
        Some(verdict)
    }

    pub fn conflict<'t>(&mut self, field: Field<'t>, reason: Reason) -> PlannedPair<'t> {
        if self.rules.handling(&self.address) == Handling::PreserveLocal {
            return self.preserve(field, Reason::Protected);
        }
        match self.take_verdict() {
            Some(Verdict::KeepLocal) => self.pick(field, Side::Live, Side::Target),
            Some(Verdict::TakeTarget | Verdict::Reset) => {
                self.pick(field, Side::Target, Side::Target)
            }
            Some(Verdict::Value(value)) => {
                let node = super::edit::node_for(
                    &self.address,
                    field.live.or(field.target),
                    &value,
                    self.syntax,
                );
                PlannedPair {
                    live: PlannedEntry::new(field, Some(PlannedValue::New(node.into()))),
                    installed: self.recorded(field, Side::Target),
                }
            }
            None => {
                self.report(Class::Conflict, reason, field.each(|entry| &entry.node));
                self.pick(field, Side::Live, Side::Installed)
            }
        }
    }

    /// Merges a child, which `enter` names by changing the address.
    pub fn child<'t>(
        &mut self,
        field: Field<'t>,
        clash: Option<Reason>,
        enter: impl FnOnce(&mut Address),
    ) -> PlannedPair<'t> {
        let is_untouched =
            same_text(field.installed, field.target) && hashes(field).live == hashes(field).target;
        if is_untouched || same_text(field.live, field.target) && self.options.only.is_none() {
            return self.take(field, Side::Live);
        }
        let depth = self.address.steps.len();
        enter(&mut self.address);
        let pair = match clash.map(|reason| (reason, self.rules.handling(&self.address))) {
            Some((_, Handling::TakeTarget)) => self.apply(field, Reason::Enforced),
            Some((_, handling)) if handling.is_silent() => self.withhold(field),
            Some((reason, _)) => self.conflict(field, reason),
            None => self.field(field),
        };
        self.address.steps.truncate(depth);
        self.address.section = None;
        pair
    }

    pub fn field<'t>(&mut self, field: Field<'t>) -> PlannedPair<'t> {
        if self.options.verdict(&self.address) == Some(&Verdict::Reset) {
            return self.reset(field);
        }
        let handling = self.rules.handling(&self.address);
        let is_uniform = !self.rules.has_below(&self.address, |_| true);
        if !self.can_open(field) || (handling.is_silent() && is_uniform && !self.address.is_file())
        {
            return self.leaf(field, Reason::two_sided(field.map(|entry| entry.is_some())));
        }
        let (tally, settled) = (self.tally, self.settled.len());
        let pair = self.open(field);
        if self.options.only.is_some() {
            return if self.settled.len() == settled {
                self.take(field, Side::Live)
            } else {
                pair
            };
        }
        // Where one side's text is the whole answer, it is copied rather than put together again.
        if self.tally.written == tally.written && same_text(field.installed, field.target) {
            PlannedPair {
                live: PlannedEntry::taking(field, Side::Live),
                ..pair
            }
        } else if self.tally.withheld == tally.withheld
            && same_text(field.installed, field.live)
            && !self.may_drop_anchor(field)
        {
            PlannedPair {
                live: PlannedEntry::taking(field, Side::Target),
                ..pair
            }
        } else {
            pair
        }
    }

    /// Whether the target's text for a field may lack an anchor that an alias elsewhere in live still needs.
    fn may_drop_anchor(&self, field: Field<'_>) -> bool {
        let ampersands =
            field.each(|entry| memchr::memchr_iter(b'&', entry.whole.as_bytes()).count());
        self.syntax == Syntax::Yaml
            && !self.address.is_file()
            && ampersands.target < ampersands.live
    }

    fn reset<'t>(&mut self, field: Field<'t>) -> PlannedPair<'t> {
        self.take_verdict();
        self.pick(
            field,
            if hashes(field).live == hashes(field).target {
                Side::Live
            } else {
                Side::Target
            },
            Side::Target,
        )
    }

    /// Whether live and target are collections of one kind, and installed is too or has nothing in it.
    fn can_open(&self, field: Field<'_>) -> bool {
        let Some((live, target)) = field.live.zip(field.target) else {
            return false;
        };
        let kind = |node: &Node<'_>| (node.is_map(), node.is_list(), node.tag().to_owned());
        let is_atomic = self.rules.matching(&self.address) == Some(&Behaviour::Atomic);
        (live.node.is_map() || live.node.is_list())
            && kind(&live.node) == kind(&target.node)
            && field.installed.is_none_or(|installed| {
                installed.node.is_null() || kind(&installed.node) == kind(&live.node)
            })
            && !is_atomic
    }

    fn open<'t>(&mut self, field: Field<'t>) -> PlannedPair<'t> {
        let all = field.map(|entry| entry.map_or(&[][..], |entry| entry.node.entries()));
        let nodes = field.each(|entry| &entry.node);
        if nodes.present().all(Node::is_wrapper) {
            let rows = align::by_position(all);
            let children = rows
                .iter()
                .map(|row| self.child(row.entries(all), None, |_| {}))
                .collect();
            return self.rebuild(
                field,
                &rows,
                (0..rows.len()).collect(),
                children,
                Side::Target,
            );
        }
        match nodes.live {
            Some(live) if live.style == Style::Sections => self.sections(field, all),
            Some(live) if live.is_list() => self.list(field, all),
            _ => {
                let rows = align::by_key(all);
                let order = arranged(&rows, leading_side(&rows), |_, _| true);
                let children = order.iter().map(|row| {
                    let field = rows[*row].entries(all);
                    let step = |entry: &Entry<'_>| Step {
                        name: entry.key().to_string(),
                        occurrence: entry.occurrence,
                    };
                    self.child(field, None, |address| {
                        address.steps.extend(field.present().next().map(step))
                    })
                });
                let children = children.collect();
                self.rebuild(field, &rows, order, children, self.recorded_on)
            }
        }
    }

    /// Puts merged children, which are in `order`, together. Installed gets the order of `recorded_order`.
    pub fn rebuild<'t>(
        &self,
        field: Field<'t>,
        rows: &[Row],
        order: Vec<usize>,
        children: Vec<PlannedPair<'t>>,
        recorded_order: Side,
    ) -> PlannedPair<'t> {
        let (live, recorded): (Vec<_>, Vec<_>) = children
            .into_iter()
            .map(|child| (child.live, child.installed))
            .unzip();
        let is_unchanged = recorded_order == self.recorded_on
            && recorded.iter().all(|planned| planned.is_just(Side::Live));
        let installed = if is_unchanged {
            self.recorded(field, self.recorded_on)
        } else {
            // An entry that only stays for a conflict's sake keeps the neighbour that it has in live, so that the
            // next merge finds it in the same place.
            let mut place = None;
            let ranks = order.iter().map(|row| {
                place = rows[*row].at[recorded_order].or(place);
                (place, rows[*row].at[recorded_order].is_none())
            });
            let mut ranked: Vec<_> = ranks.zip(recorded).collect();
            ranked.sort_by_key(|(rank, _)| *rank);
            PlannedEntry::new(
                self.recorded_roles(field),
                Some(PlannedValue::Rebuilt(
                    ranked.into_iter().map(|(_, planned)| planned).collect(),
                )),
            )
        };
        PlannedPair {
            live: PlannedEntry::new(field, Some(PlannedValue::Rebuilt(live))),
            installed,
        }
    }

    /// The rule for a value that is not taken apart. `clash` is the reason given if both sides changed it.
    pub fn leaf<'t>(&mut self, field: Field<'t>, clash: Reason) -> PlannedPair<'t> {
        let Sides {
            installed,
            live,
            target,
        } = hashes(field);
        let is_new = installed.is_none() && live.is_none();
        let one_sided =
            |other: Option<u64>| Reason::one_sided(installed.is_some(), other.is_some());
        match self.rules.handling(&self.address) {
            Handling::Ignore => self.withhold(field),
            _ if live == target => self.take(field, spelling(field)),
            Handling::Seed { .. } if is_new && !self.options.baseless => {
                self.apply(field, Reason::Added)
            }
            Handling::Seed { resets: true }
                if self.options.reconcile_runtime && self.address.section.is_none() =>
            {
                self.apply(field, Reason::RuntimeReset)
            }
            Handling::Derived(_) if live == installed => {
                self.tally.written += 1;
                self.take(field, Side::Target)
            }
            Handling::Seed { .. } | Handling::Derived(_) => self.withhold(field),
            _ if is_new && self.options.lacks_base(&self.address) => {
                self.conflict(field, Reason::NoBase)
            }
            _ if live == installed => self.apply(field, one_sided(target)),
            Handling::TakeTarget => self.apply(field, Reason::Enforced),
            _ if live.is_none()
                && field.target.is_some_and(|entry| {
                    self.rules.enforces_inside(&mut self.address, &entry.node)
                }) =>
            {
                self.apply(field, Reason::Enforced)
            }
            _ if target == installed && self.is_unedited(field, Handling::is_silent) => {
                self.withhold(field)
            }
            _ if target == installed => self.preserve(field, one_sided(live)),
            _ if target.is_none()
                && field.live.is_some_and(|entry| entry.key().is_empty())
                && self.may_go(field) =>
            {
                self.apply(field, Reason::Removed)
            }
            Handling::PreserveLocal => self.preserve(field, Reason::Protected),
            Handling::ThreeWay => match self.merged_text(field) {
                Some(text)
                    if Some(text.as_str()) == field.live.and_then(|entry| entry.node.text()) =>
                {
                    self.preserve(field, Reason::Changed)
                }
                Some(text) => {
                    self.report(
                        Class::CleanApply,
                        Reason::Merged,
                        field.each(|entry| &entry.node),
                    );
                    self.settle(
                        field,
                        PlannedEntry::new(
                            field,
                            Some(PlannedValue::New(Node::string(text).into())),
                        ),
                    )
                }
                None => self.conflict(field, clash),
            },
        }
    }

    fn merged_text(&self, field: Field<'_>) -> Option<String> {
        let texts = field.map(|entry| {
            entry
                .filter(|entry| entry.node.tag().is_empty())
                .and_then(|entry| entry.node.as_str())
                .ok_or(())
        });
        let texts = texts.transpose().ok()?;
        // The lines of a key or certificate mean nothing apart.
        let is_one_value = self.rules.matching(&self.address) == Some(&Behaviour::Atomic)
            || texts.live.starts_with("-----BEGIN");
        if is_one_value {
            return None;
        }
        let live = field.live?;
        let genre = match self.address.section {
            Some(_) => Genre::Prose,
            None => Genre::of_string(live.key(), texts),
        };
        let has_lines = texts.into_array().iter().any(|text| text.contains('\n'));
        if (has_lines || genre == Genre::Prose)
            && let Some(merged) = text::merge(texts, genre)
        {
            return Some(merged);
        }
        // A folded paragraph is one line of text, but several in the file.
        if live.node.raw.starts_with('>') {
            return merge_block_scalars(field);
        }
        None
    }

    /// Whether live differs from installed only in fields with a handling that `passes`.
    fn is_unedited(&mut self, field: Field<'_>, passes: fn(Handling) -> bool) -> bool {
        self.rules.differ_only_in(
            &mut self.address,
            [field.installed, field.live].map(|entry| Some(&entry?.node)),
            passes,
        )
    }

    /// Whether a list item differs from installed only in state that has no meaning without it, such as a step's queue.
    pub fn may_go(&mut self, item: Field<'_>) -> bool {
        self.is_unedited(item, |handling| {
            matches!(
                handling,
                Handling::Seed { resets: true } | Handling::Derived(_)
            )
        })
    }
}
