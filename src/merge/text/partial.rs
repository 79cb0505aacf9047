//! Merges what can be merged of a text that has a conflict, and finds the passages that clash.
//!
//! The text is cut into pieces. A piece is either merged, by the same rules as a whole text, or waits with live's
//! text in live and the older text in installed. The next merge so finds the same clashes, and nothing else to do.

use std::collections::HashSet;
use std::ops::Range;

use super::diff::{self, EditKind, UnitEdit};
use super::passages::{Passage, is_lead_in, split, stands_alone};
use super::units::{UnitRole, fence};
use super::{TextGenre, merge};
use crate::document::lines;
use crate::merge::Thresholds;
use crate::tree::{Side, Sides};

/// Passages in a row that are merged, or wait, together.
#[derive(Clone)]
pub(super) struct TextPiece<'t> {
    /// Its bytes on each side, with the blank lines above it.
    at: Sides<Range<usize>>,
    /// `None` if it waits for a person.
    pub merged: Option<String>,
    /// Its installed and live text, where the target has moved those away from it or to it.
    moved: Option<[&'t str; 2]>,
}

impl TextPiece<'_> {
    fn new(at: Sides<Range<usize>>, merged: Option<String>) -> Self {
        TextPiece {
            at,
            merged,
            moved: None,
        }
    }

    /// Empties a piece whose text now stands in another.
    pub fn give_up(&mut self) {
        (self.moved, self.merged) = (Some(["", ""]), Some(String::new()));
    }
}

/// One text as pieces. A side that lacks the text has an empty one.
#[derive(Clone)]
pub struct PartialMerge<'t> {
    pub(super) texts: Sides<&'t str>,
    pub(super) pieces: Vec<TextPiece<'t>>,
    genre: TextGenre,
}

impl<'t> PartialMerge<'t> {
    /// The text as one piece.
    pub(super) fn whole(texts: Sides<&'t str>, merged: Option<String>) -> Self {
        let at = texts.map(|text| 0..text.len());
        PartialMerge {
            texts,
            pieces: vec![TextPiece::new(at, merged)],
            genre: TextGenre::Prose,
        }
    }

    /// Cuts the text, and merges each piece that can be.
    pub(super) fn of(texts: Sides<&'t str>, genre: TextGenre) -> Self {
        let passages = texts.map(|text| split(text, genre));
        let starts = passages.as_ref().map(|passages| {
            let ends = passages.iter().scan(0, |end, it| {
                *end += it.gap.len() + it.text.len();
                Some(*end)
            });
            Vec::from_iter([0].into_iter().chain(ends))
        });
        let mut partial = PartialMerge {
            texts,
            pieces: Vec::new(),
            genre,
        };
        for span in spans(&passages, genre) {
            let at =
                Sides::from_fn(|side| starts[side][span[side].start]..starts[side][span[side].end]);
            let mut piece = TextPiece::new(at, None);
            let own = partial.sides(&piece);
            piece.merged = if own.live == own.installed || own.live == own.target {
                Some(own.target.to_owned())
            } else if own.target == own.installed {
                Some(own.live.to_owned())
            } else {
                partial.merge_span(&piece.at)
            };
            partial.pieces.push(piece);
        }
        partial.hold_unfit_neighbours();
        partial
    }

    fn merge_span(&self, at: &Sides<Range<usize>>) -> Option<String> {
        let texts = Sides::from_fn(|side| &self.texts[side][at[side].clone()]);
        Some(self.cut_gap(&merge(texts, self.genre)?).1.to_owned())
    }

    /// Holds two changes that touch, one of each side, if they cannot both be made.
    fn hold_unfit_neighbours(&mut self) {
        let mut unfit = Vec::new();
        for (at, pair) in self.pieces.windows(2).enumerate() {
            let [first, second] = [&pair[0], &pair[1]].map(|piece| self.sides(piece));
            let changes = |texts: Sides<&str>, side| texts[side] != texts.installed;
            let is_two_sided = changes(first, Side::Live) && changes(second, Side::Target)
                || changes(first, Side::Target) && changes(second, Side::Live);
            if is_two_sided
                && pair.iter().all(|piece| piece.merged.is_some())
                && self.merge_span(&spanning(&pair[0], &pair[1])).is_none()
            {
                unfit.extend([at, at + 1]);
            }
        }
        for at in unfit {
            self.pieces[at].merged = None;
        }
    }

    /// Holds a lead-in that the target removes while the text that it leads to waits. One that `has_moved` may go.
    pub(super) fn hold_lead_ins(&mut self, has_moved: impl Fn(usize) -> bool) {
        let mut waits_below = false;
        for at in (0..self.pieces.len()).rev() {
            let live = self.sides(&self.pieces[at]).live;
            let piece = &mut self.pieces[at];
            let is_removed = piece.merged.as_deref() == Some("");
            if waits_below && is_removed && is_lead_in(live) && !has_moved(at) {
                piece.merged = None;
            }
            if !live.is_empty() {
                waits_below = piece.merged.is_none();
            }
        }
    }

    /// Joins some pieces that only the target has into the first of them, and gives that the installed and live text
    /// of `old`, the block that the target moved there.
    pub(super) fn take_in(&mut self, pieces: Range<usize>, old: Sides<&'t str>) {
        let Some((first, rest)) = self.pieces[pieces].split_first_mut() else {
            return;
        };
        first.moved = Some([old.installed, old.live]);
        for piece in rest {
            first.at = spanning(first, piece);
            piece.at.target.start = piece.at.target.end;
            piece.give_up();
        }
    }

    /// Makes one piece of each run of those that wait.
    pub(super) fn join_clashes(&mut self) {
        self.pieces.dedup_by(|next, first| {
            let both_wait = [&*first, &*next]
                .iter()
                .all(|it| it.merged.is_none() && it.moved.is_none());
            if both_wait {
                first.at = spanning(first, next);
            }
            both_wait
        });
    }

    /// The blank lines that a text begins with, and the rest. In code they are lines like any other.
    fn cut_gap<'s>(&self, text: &'s str) -> (&'s str, &'s str) {
        let blank = text
            .split_inclusive('\n')
            .take_while(|line| self.genre == TextGenre::Prose && line.trim().is_empty());
        text.split_at(blank.map(str::len).sum())
    }

    /// A piece's text on each side.
    pub(super) fn sides(&self, piece: &TextPiece<'t>) -> Sides<&'t str> {
        let mut texts =
            Sides::from_fn(|side| self.cut_gap(&self.texts[side][piece.at[side].clone()]).1);
        if let Some(moved) = piece.moved {
            [texts.installed, texts.live] = moved;
        }
        texts
    }

    /// The pieces that wait.
    pub fn clashes(&self) -> impl Iterator<Item = Sides<&'t str>> {
        let waiting = self.pieces.iter().filter(|piece| piece.merged.is_none());
        waiting.map(|piece| self.sides(piece))
    }

    /// The pieces of live once each clash has taken the target.
    pub(super) fn taken(&self) -> impl Iterator<Item = &str> {
        let pieces = self.pieces.iter();
        pieces.map(|piece| piece.merged.as_deref().unwrap_or(self.sides(piece).target))
    }

    /// What an upgrade leaves in live.
    pub fn live(&self) -> String {
        let texts = self.pieces.iter().map(|piece| match &piece.merged {
            Some(merged) => merged,
            None => self.sides(piece).live,
        });
        self.write(texts, |gaps| gaps.layout().or(gaps.installed))
    }

    /// The text to record as installed: side `merged` of each merged piece, and side `waiting` of each that waits.
    pub fn recorded(&self, merged: Side, waiting: Side) -> String {
        let texts = self.pieces.iter().map(|piece| {
            self.sides(piece)[if piece.merged.is_some() {
                merged
            } else {
                waiting
            }]
        });
        self.write(texts, |gaps| gaps.target.or(gaps.installed))
    }

    /// Live, with the next of `answers` in the place of each clash.
    pub(super) fn answered<'s>(&'s self, answers: &mut impl Iterator<Item = &'s str>) -> String {
        let texts = self.pieces.iter().map(|piece| match piece.merged {
            Some(_) => self.sides(piece).live,
            None => answers.next().unwrap_or(self.sides(piece).live),
        });
        self.write(texts, |gaps| gaps.live.or(gaps.target).or(gaps.installed))
    }

    /// Joins a text for each piece. `choose` picks the blank lines between two from the sides that have them in a row.
    fn write<'s>(
        &self,
        texts: impl Iterator<Item = &'s str>,
        choose: impl Fn(Sides<Option<&'t str>>) -> Option<&'t str>,
    ) -> String {
        let mut out = String::new();
        let mut above: Option<(&TextPiece<'t>, Passage<'_>)> = None;
        for (piece, text) in self.pieces.iter().zip(texts) {
            let passages = split(text, self.genre);
            let (Some(first), Some(last)) = (passages.first(), passages.last()) else {
                continue;
            };
            let gaps = Sides::from_fn(|side| {
                let own = &self.texts[side][piece.at[side].clone()];
                (!own.is_empty()).then(|| self.cut_gap(own).0)
            });
            let in_a_row = Sides::from_fn(|side| {
                let follows = match above {
                    Some((above, _)) => {
                        !above.at[side].is_empty() && above.at[side].end == piece.at[side].start
                    }
                    None => piece.at[side].start == 0,
                };
                gaps[side].filter(|_| follows)
            });
            out += match above {
                None => choose(in_a_row).unwrap_or_default(),
                Some((above, end)) => {
                    let stood_so =
                        [Side::Installed, Side::Live, Side::Target]
                            .into_iter()
                            .any(|side| {
                                in_a_row[side].is_some()
                                    && self.sides(above)[side].lines().next_back()
                                        == end.text.lines().next_back()
                                    && self.sides(piece)[side].lines().next() == text.lines().next()
                            });
                    match choose(in_a_row) {
                        Some(gap) if stood_so => gap,
                        known => gap_between([end.role, first.role], known, gaps.layout()),
                    }
                }
            };
            out += text;
            above = Some((piece, *last));
        }
        let tails = Sides::from_fn(|side| {
            let end = self.pieces.last()?.at[side].end;
            self.texts[side].get(end..)
        });
        out + choose(tails).unwrap_or_default()
    }
}

/// The blank lines between two passages. `known` are those of a side that has both, and `own` those above the second.
fn gap_between<'t>(roles: [UnitRole; 2], known: Option<&'t str>, own: Option<&'t str>) -> &'t str {
    use UnitRole::{Code, Heading, Item, Row, Text};
    match (roles, known, own) {
        // With no blank line, these would be one passage.
        ([Text | Item, Text], Some(""), _) => "\n",
        (_, Some(gap), _) => gap,
        ([Item, Item] | [Row, Row] | [Code, Code] | [Heading, _], _, Some(gap)) => gap,
        _ => "\n",
    }
}

fn spanning(first: &TextPiece<'_>, last: &TextPiece<'_>) -> Sides<Range<usize>> {
    Sides::from_fn(|side| first.at[side].start..last.at[side].end)
}

/// The passages of each piece. A piece is a run of unchanged ones, one side's edit, or edits that overlap.
fn spans(passages: &Sides<Vec<Passage<'_>>>, genre: TextGenre) -> Vec<Sides<Range<usize>>> {
    let texts = passages
        .as_ref()
        .map(|it| Vec::from_iter(it.iter().map(|it| it.text)));
    let mut spans = Vec::new();
    let mut at = Sides::<usize>::default();
    let mut push = |lengths: Sides<usize>| {
        let span = Sides::from_fn(|side| at[side]..at[side] + lengths[side]);
        at = span.as_ref().map(|range| range.end);
        spans.extend(parts(span, passages, &texts));
    };
    let mut edits = edits(passages, &texts).into_iter().peekable();
    let mut copied = 0;
    while let Some(first) = edits.next() {
        let mut old = first.1.old.clone();
        let mut group = vec![first];
        while let Some(next) = edits.next_if(|(_, next)| {
            // A line of code relies on its neighbours.
            let touches = genre == TextGenre::Code && next.old.start == old.end;
            next.old.start < old.end || next.old == old || touches
        }) {
            old.end = old.end.max(next.1.old.end);
            group.push(next);
        }
        push(Sides::from_fn(|_| old.start - copied));
        let mut lengths = Sides::from_fn(|_| old.len());
        for (side, edit) in group {
            lengths[side] = lengths[side] + edit.new.len() - edit.old.len();
        }
        push(lengths);
        copied = old.end;
    }
    push(Sides::from_fn(|_| texts.installed.len() - copied));
    spans
}

/// Both sides' edits, in the order of installed. What one side deletes goes block by block, unless the other inserts
/// between two.
fn edits(passages: &Sides<Vec<Passage<'_>>>, texts: &Sides<Vec<&str>>) -> Vec<(Side, UnitEdit)> {
    let mut edits = Vec::new();
    for side in [Side::Live, Side::Target] {
        let (old, new) = (&texts.installed, &texts[side]);
        for mut hunk in lines::hunks(old, new) {
            // A heading or a fence frames what follows, and may change without it.
            let frame = |side, at: &Range<usize>| {
                let first: &Passage<'_> = passages[side][at.clone()].first()?;
                let is_fence = fence(first.text) == Some(first.text.trim());
                (is_fence || first.role == UnitRole::Heading).then_some(first.role)
            };
            if frame(side, &hunk.new)
                .is_some_and(|role| frame(Side::Installed, &hunk.old) == Some(role))
            {
                let (from, to) = (hunk.old.start, hunk.new.start);
                edits.push((side, UnitEdit::of(from..from + 1, to..to + 1)));
                (hunk.old.start, hunk.new.start) = (from + 1, to + 1);
            }
            let refined = diff::refine_at(Thresholds::SAME_PASSAGE, &hunk.old, &hunk.new, old, new);
            edits.extend(refined.into_iter().map(|edit| (side, edit)));
        }
    }
    let insertions = edits.iter().filter(|(_, edit)| edit.old.is_empty());
    let inserted_at: HashSet<usize> = insertions.map(|(_, edit)| edit.old.start).collect();
    let mut single = Vec::with_capacity(edits.len());
    for (side, edit) in edits {
        if edit.kind != EditKind::Deletion {
            single.push((side, edit));
            continue;
        }
        let blocks = blocks(edit.old, |at| {
            stands_alone(&passages.installed, at) && !inserted_at.contains(&at)
        });
        single.extend(blocks.map(|old| (side, UnitEdit::of(old, edit.new.clone()))));
    }
    single.sort_by_key(|(_, edit)| (edit.old.start, edit.old.end));
    single
}

/// Cuts a range before each index that `begins_one`.
fn blocks(
    range: Range<usize>,
    begins_one: impl Fn(usize) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut starts = Vec::from_iter(
        range
            .clone()
            .filter(|at| *at == range.start || begins_one(*at)),
    );
    starts.push(range.end);
    (1..starts.len()).map(move |at| starts[at - 1]..starts[at])
}

/// Takes a span apart, so that as little as possible waits with a clash or with a line that has moved: one side's
/// large edit into blocks, and what both sides begin with from the rest.
fn parts(
    mut span: Sides<Range<usize>>,
    passages: &Sides<Vec<Passage<'_>>>,
    texts: &Sides<Vec<&str>>,
) -> Vec<Sides<Range<usize>>> {
    let own = Sides::from_fn(|side| &texts[side][span[side].clone()]);
    let mut lengths: Vec<[usize; 3]> = Vec::new();
    let cut = |side: Side| {
        blocks(span[side].clone(), move |at| {
            stands_alone(&passages[side], at)
        })
        .map(|it| it.len())
    };
    let is_large = own.into_array().iter().any(|it| it.len() > 1);
    if is_large && own.live == own.installed && own.target != own.live {
        lengths.extend(cut(Side::Installed).map(|count| [count, count, 0]));
        lengths.extend(cut(Side::Target).map(|count| [0, 0, count]));
    } else if own.installed.is_empty() && own.live != own.target {
        let shared = |(live, target): &(&&str, &&str)| live == target;
        let head = own.live.iter().zip(own.target).take_while(shared).count();
        lengths.extend([
            [0, head, head],
            [0, own.live.len() - head, own.target.len() - head],
        ]);
    } else {
        lengths.push(own.map(<[_]>::len).into_array());
    }
    lengths.retain(|it| *it != [0; 3]);
    let take = |lengths| {
        let lengths = Sides::from_array(lengths);
        Sides::from_fn(|side| {
            span[side].start += lengths[side];
            span[side].start - lengths[side]..span[side].start
        })
    };
    lengths.into_iter().map(take).collect()
}
