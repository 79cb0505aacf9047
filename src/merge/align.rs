//! Decides which entries of three maps, lists or Markdown bodies are the same entry, and in what order they end up.

use std::collections::{HashMap, HashSet, VecDeque};

use super::Reason;
use super::address::Step;
use super::likeness::{are_named_apart, candidates, clear_matches, item_likeness};
use crate::document::{Entry, Node, hash_of, heading_anchor, heading_level, lines};
use crate::sides::{Side, Sides};

const IDENTITY_KEYS: [&str; 7] = ["id", "module", "slug", "name", "bundle", "key", "path"];

pub type Entries<'t> = Sides<&'t [Entry<'t>]>;

/// One entry's index on each side.
#[derive(Clone, Copy, Default)]
pub struct Row {
    pub at: Sides<Option<usize>>,
    /// Why it is a conflict whatever its three values are.
    pub clash: Option<Reason>,
}

impl Row {
    pub fn entries<'t>(&self, all: Entries<'t>) -> Sides<Option<&'t Entry<'t>>> {
        Sides::from_fn(|side| all[side].get(self.at[side]?))
    }
}

/// What names a list item: the value of `key`, else of the first usual key that it has.
pub fn identity<'n>(item: &'n Node<'_>, key: Option<&str>) -> Option<&'n str> {
    key.into_iter().chain(IDENTITY_KEYS).find_map(|key| item.get(key)?.text())
}

/// The step from a collection to one of its entries: its key, its identity, or else its index.
pub fn step_to(parent: &Node<'_>, index: usize, entry: &Entry<'_>) -> Step {
    let name = if parent.is_map() { Some(&*entry.key) } else { identity(&entry.node, None) };
    Step::named(name.map_or_else(|| index.to_string(), str::to_owned))
}

fn rows(ids: Sides<Vec<u64>>) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::with_capacity(ids.live.len());
    let mut row_of: HashMap<u64, usize> = HashMap::with_capacity(ids.live.len());
    for side in [Side::Installed, Side::Live, Side::Target] {
        for (index, id) in ids[side].iter().enumerate() {
            let row = *row_of.entry(*id).or_insert_with(|| {
                rows.push(Row::default());
                rows.len() - 1
            });
            let known = rows[row].at;
            rows[row].at = Sides::from_fn(|each| if each == side { Some(index) } else { known[each] });
        }
    }
    rows
}

fn distinct(ids: Option<Vec<u64>>) -> Result<Vec<u64>, ()> {
    ids.filter(|ids| ids.iter().collect::<HashSet<_>>().len() == ids.len()).ok_or(())
}

pub fn by_key(all: Entries<'_>) -> Vec<Row> {
    rows(all.map(|entries| entries.iter().map(|entry| hash_of((&entry.key, entry.occurrence))).collect()))
}

pub fn by_position(all: Entries<'_>) -> Vec<Row> {
    rows(all.map(|entries| (0..entries.len() as u64).collect()))
}

/// Rows of equal items, where the second of a kind on one side is the second on another.
pub fn by_occurrence(all: Entries<'_>) -> Vec<Row> {
    rows(all.map(|items| numbered(items.iter().map(|item| item.node.hash))))
}

/// Rows, if every item has an identity and none repeats.
pub fn by_identity(all: Entries<'_>, key: Option<&str>) -> Option<Vec<Row>> {
    let ids = all.map(|items| distinct(items.iter().map(|item| identity(&item.node, key).map(hash_of)).collect()));
    Some(with_replacements(rows(ids.transpose().ok()?), all))
}

/// Rows by unchanged items and then by likeness, unless an item repeats. `is_runtime` tells the keys that a runtime
/// changes. Documents of a stream that are otherwise unmatched are taken to have stayed in place.
pub fn by_element(all: Entries<'_>, is_stream: bool, is_runtime: impl Fn(&str) -> bool) -> Option<Vec<Row>> {
    let hashes = all.map(|items| distinct(Some(items.iter().map(|item| item.node.hash).collect()))).transpose().ok()?;
    let has_collections = all.installed.iter().any(|item| !item.node.entries().is_empty());
    let ids = Sides::from_fn(|side| {
        let mut pairs = Pairs::new(all.installed.len(), all[side].len());
        pairs.by_unique(&hashes.installed, &hashes[side], false);
        if has_collections {
            pairs.by_likeness(all.installed, all[side], |old, new| item_likeness(&old.node, &new.node, &is_runtime));
        }
        if is_stream && all.installed.len() == all[side].len() {
            let stays = |at: &usize| !are_named_apart(&all.installed[*at].node, &all[side][*at].node);
            (0..all[side].len()).filter(stays).for_each(|at| pairs.pair(at, at));
        }
        pairs.ids(&hashes[side])
    });
    Some(with_replacements(rows(ids), all))
}

/// What a section can be recognised by.
struct Marks {
    body: Vec<u64>,
    /// Its heading with those of the sections that it is under.
    trail: Vec<u64>,
    heading: Vec<u64>,
}

fn body_of<'t>(section: &'t Entry<'_>) -> &'t str {
    section.node.raw.split_once('\n').map_or("", |(_, body)| body)
}

impl Marks {
    fn of(sections: &[Entry<'_>]) -> Marks {
        let mut marks = Marks { body: vec![], trail: vec![], heading: vec![] };
        let mut open: Vec<(usize, u64)> = Vec::new();
        for section in sections {
            let is_preamble = section.key.is_empty();
            let heading = hash_of((!is_preamble).then(|| heading_anchor(section.node.raw)));
            let level = if is_preamble { usize::MAX } else { heading_level(section.node.raw) };
            open.retain(|(above, _)| *above < level);
            let trail = hash_of((open.last().map(|(_, trail)| trail), heading));
            open.push((level, trail));
            marks.body.push(if is_preamble || body_of(section).is_empty() { trail } else { hash_of(body_of(section)) });
            marks.trail.push(trail);
            marks.heading.push(heading);
        }
        marks
    }
}

/// An unchanged body counts before the heading, so that an edit follows `Step 2` when it becomes `Step 3`.
pub fn by_section(all: Entries<'_>) -> Vec<Row> {
    let marks = all.map(Marks::of);
    rows(Sides::from_fn(|side| {
        let (old, new) = (&marks.installed, &marks[side]);
        let mut pairs = Pairs::new(old.body.len(), new.body.len());
        pairs.by_unique(&old.body, &new.body, false);
        pairs.by_unique(&old.trail, &new.trail, false);
        pairs.by_unique(&old.heading, &new.heading, false);
        // Twins that are alike in heading and body are matched in order.
        let twins = |marks: &Marks| numbered(marks.trail.iter().zip(&marks.body).map(hash_of));
        pairs.by_unique(&twins(old), &twins(new), true);
        pairs.by_likeness(all.installed, all[side], |old, new| lines::similarity(body_of(old), body_of(new)));
        pairs.by_unique(&old.trail, &new.trail, true);
        pairs.ids(&new.trail)
    }))
}

/// Makes repeated marks distinct by their occurrence.
fn numbered(marks: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut seen: HashMap<u64, usize> = HashMap::new();
    marks.map(|mark| hash_of((mark, *seen.entry(mark).and_modify(|count| *count += 1).or_default()))).collect()
}

/// Which installed entry each entry of one side is.
struct Pairs {
    old_of: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Pairs {
    fn new(old: usize, new: usize) -> Pairs {
        Pairs { old_of: vec![None; new], taken: vec![false; old] }
    }

    fn pair(&mut self, old: usize, new: usize) {
        if !self.taken[old] && self.old_of[new].is_none() {
            (self.taken[old], self.old_of[new]) = (true, Some(old));
        }
    }

    /// Pairs entries whose mark occurs once on each side: among all entries, or among those still unpaired.
    fn by_unique(&mut self, old: &[u64], new: &[u64], among_unpaired: bool) {
        let index = |marks: &[u64], is_paired: &dyn Fn(usize) -> bool| {
            let mut found: HashMap<u64, Option<usize>> = HashMap::with_capacity(marks.len());
            for (at, mark) in marks.iter().enumerate().filter(|(at, _)| !(among_unpaired && is_paired(*at))) {
                found.entry(*mark).and_modify(|only| *only = None).or_insert(Some(at));
            }
            found
        };
        let (old, new) = (index(old, &|at| self.taken[at]), index(new, &|at| self.old_of[at].is_some()));
        for (mark, at) in new {
            if let Some((old, new)) = old.get(&mark).copied().flatten().zip(at) {
                self.pair(old, new);
            }
        }
    }

    fn by_likeness(&mut self, old: &[Entry<'_>], new: &[Entry<'_>], likeness: impl Fn(&Entry<'_>, &Entry<'_>) -> f64) {
        let olds: Vec<_> = old.iter().enumerate().filter(|(at, _)| !self.taken[*at]).collect();
        let news: Vec<_> = new.iter().enumerate().filter(|(at, _)| self.old_of[*at].is_none()).collect();
        let scores = candidates(&olds, &news).into_iter().map(|(from, to)| (from, to, likeness(&old[from], &new[to])));
        clear_matches(scores.collect()).into_iter().for_each(|(old, new)| self.pair(old, new));
    }

    /// An id for each entry: its installed index, or for a new one its mark, which the other side may share.
    fn ids(&self, marks: &[u64]) -> Vec<u64> {
        let unpaired = marks.iter().zip(&self.old_of).filter(|(_, old)| old.is_none());
        let mut fresh = numbered(unpaired.map(|(mark, _)| *mark)).into_iter();
        self.old_of.iter().filter_map(|old| old.map(|old| old as u64).or_else(|| fresh.next())).collect()
    }
}

/// The rows that `side` has, in its order.
pub fn in_order(rows: &[Row], side: Side) -> Vec<usize> {
    let mut order: Vec<usize> = (0..rows.len()).filter(|row| rows[*row].at[side].is_some()).collect();
    order.sort_by_key(|row| rows[*row].at[side]);
    order
}

/// The rows that `side` removed and added which name one thing at two refs, such as `a@main` and `a@v2`.
fn repointings(rows: &[Row], all: Entries<'_>, side: Side) -> HashMap<usize, usize> {
    let mut by_stem: HashMap<&str, [Vec<usize>; 2]> = HashMap::new();
    for (slot, (here, there)) in [(Side::Installed, side), (side, Side::Installed)].into_iter().enumerate() {
        for (at, row) in rows.iter().enumerate().filter(|(_, row)| row.at[there].is_none()) {
            let name = row.entries(all)[here].and_then(|item| identity(&item.node, None).or(item.node.text()));
            if let Some((stem, _)) = name.and_then(|name| name.rsplit_once('@')).filter(|(stem, _)| !stem.is_empty()) {
                by_stem.entry(stem).or_default()[slot].push(at);
            }
        }
    }
    by_stem
        .into_values()
        .filter(|[old, new]| old.len() == 1 && new.len() == 1)
        .map(|[old, new]| (old[0], new[0]))
        .collect()
}

/// For each row that `side` removed, the new row that repoints it, or else stands in its place.
pub fn replacements(rows: &[Row], all: Entries<'_>, side: Side) -> HashMap<usize, usize> {
    let mut found = repointings(rows, all, side);
    let paired: HashSet<usize> = found.iter().flat_map(|(old, new)| [*old, *new]).collect();
    // A place is named by the surviving row before it.
    let mut places: HashMap<Option<usize>, [Vec<usize>; 2]> = HashMap::new();
    for (slot, (here, there)) in [(Side::Installed, side), (side, Side::Installed)].into_iter().enumerate() {
        let mut place = None;
        for row in in_order(rows, here) {
            match rows[row].at[there] {
                Some(_) => place = Some(row),
                None if paired.contains(&row) => {}
                None => places.entry(place).or_default()[slot].push(row),
            }
        }
    }
    let name = |row: usize, side: Side| {
        let node = &rows[row].entries(all)[side]?.node;
        let name = identity(node, None).unwrap_or(node.raw);
        Some(&name[..name.floor_char_boundary(200)])
    };
    for [removed, added] in places.into_values() {
        if removed.len() == added.len() || removed.len() * added.len() > 10_000 {
            found.extend(removed.into_iter().zip(added));
            continue;
        }
        let score = |old: usize, new: usize| {
            let is_on_both = rows[new].at.live.is_some() && rows[new].at.target.is_some();
            let likeness =
                strsim::jaro_winkler(name(old, Side::Installed).unwrap_or(""), name(new, side).unwrap_or(""));
            likeness + if is_on_both { 0.05 } else { 0.0 }
        };
        let mut pairs: Vec<_> =
            removed.iter().flat_map(|old| added.iter().map(|new| (score(*old, *new), *old, *new))).collect();
        pairs.sort_by(|one, other| other.0.total_cmp(&one.0));
        let mut used = HashSet::new();
        for (_, old, new) in pairs {
            if !found.contains_key(&old) && used.insert(new) {
                found.insert(old, new);
            }
        }
    }
    found
}

/// Joins an item that both sides dropped with its replacements, where they disagree, into one row.
fn with_replacements(mut rows: Vec<Row>, all: Entries<'_>) -> Vec<Row> {
    let dropped: Vec<usize> =
        (0..rows.len()).filter(|row| rows[*row].at.live.is_none() && rows[*row].at.target.is_none()).collect();
    if dropped.is_empty() {
        return rows;
    }
    let [in_live, in_target] = [Side::Live, Side::Target].map(|side| replacements(&rows, all, side));
    for row in dropped {
        let live = in_live.get(&row).filter(|new| rows[**new].at.target.is_none()).copied();
        let target = in_target.get(&row).filter(|new| rows[**new].at.live.is_none()).copied();
        rows[row].at.live = live.and_then(|new| rows[new].at.live.take());
        rows[row].at.target = target.and_then(|new| rows[new].at.target.take());
        rows[row].clash = live.or(target).map(|_| Reason::BothReplaced);
    }
    rows.retain(|row| row.at.present().next().is_some());
    rows
}

/// For each side, the order in which it has the rows that all three have. With no installed order to go by, live's
/// stands for it.
pub fn orders(rows: &[Row]) -> Sides<Vec<usize>> {
    Sides::from_fn(|side| {
        let mut order = in_order(rows, side);
        order.retain(|row| rows[*row].at.present().count() == 3 && rows[*row].clash.is_none());
        order
    })
}

/// Every row, in the order of `first`. A row that `first` lacks follows its neighbour on the side that has it.
/// Where both sides insert at one place, live's rows come first, for as long as `may_follow(live's, target's)`.
pub fn arrange(rows: &[Row], first: Side, second: Side, may_follow: impl Fn(&Row, &Row) -> bool) -> Vec<usize> {
    let mut after: HashMap<Option<usize>, Vec<usize>> = HashMap::new();
    let mut anchor = None;
    for row in in_order(rows, second) {
        match rows[row].at[first] {
            Some(_) => anchor = Some(row),
            None => after.entry(anchor).or_default().push(row),
        }
    }
    let mut order = Vec::with_capacity(rows.len());
    let mut waiting = VecDeque::from(after.remove(&None).unwrap_or_default());
    for row in in_order(rows, first) {
        let is_lives_own = first == Side::Live && rows[row].at[second].is_none();
        let is_new = |row: usize| rows[row].at.installed.is_none();
        // Rows that the target dropped are passed too, so that a replacement lands where the old row stood.
        let passes = |next: &usize| is_lives_own && (!is_new(row) || may_follow(&rows[row], &rows[*next]));
        order.extend(waiting.drain(..waiting.iter().position(passes).unwrap_or(waiting.len())));
        order.push(row);
        waiting.extend(after.remove(&Some(row)).unwrap_or_default());
    }
    order.extend(waiting);
    order.extend((0..rows.len()).filter(|row| rows[*row].at[first].is_none() && rows[*row].at[second].is_none()));
    order
}
