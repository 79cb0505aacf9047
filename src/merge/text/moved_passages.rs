//! Finds the pieces of partly merged texts between which text moves, and lets live's edit move along.

use std::collections::HashSet;

use super::diff::MOST_COMPARISONS;
use super::likeness::TextFingerprint;
use super::partial::PartialMerge;
use super::{TextGenre, merge, moved_lines};
use crate::document::leading_heading;
use crate::merge::align::clear_matches;
use crate::tree::Sides;

/// A piece, by the index of its text and its own.
pub type PieceIndex = (usize, usize);

pub fn sides_at<'t>(merges: &[PartialMerge<'t>], (text, at): PieceIndex) -> Sides<&'t str> {
    merges[text].sides(&merges[text].pieces[at])
}

/// Whether a piece is a block that live has edited and the target lacks there. One with a heading is a whole section.
fn is_left_behind(texts: Sides<&str>) -> bool {
    let is_edited =
        !texts.installed.is_empty() && !texts.live.is_empty() && texts.live != texts.installed;
    is_edited && texts.target.is_empty() && leading_heading(texts.live).is_empty()
}

fn is_new_block(texts: Sides<&str>) -> bool {
    texts.installed.is_empty() && texts.live.is_empty() && leading_heading(texts.target).is_empty()
}

/// The groups of changed pieces between which a line moves, or an edited block that the target rewords as it moves it.
pub fn ties(merges: &[PartialMerge<'_>], bodies: Sides<&str>) -> Vec<Vec<PieceIndex>> {
    let (mut places, mut texts) = (Vec::new(), Vec::new());
    for (text, merge) in merges.iter().enumerate() {
        places.extend((0..merge.pieces.len()).map(|at| (text, at)));
        texts.extend(merge.pieces.iter().map(|piece| merge.sides(piece)));
    }
    let mut groups = moved_lines::groups(&texts, bodies);
    for group in &mut groups {
        group.retain(|at| texts[*at].into_array() != [texts[*at].installed; 3]);
    }
    groups.retain(|group| group.len() > 1);

    let tied: HashSet<usize> = groups.iter().flatten().copied().collect();
    let untied = |wanted: fn(Sides<&str>) -> bool| {
        Vec::from_iter((0..texts.len()).filter(|at| !tied.contains(at) && wanted(texts[*at])))
    };
    let (olds, news) = (untied(is_left_behind), untied(is_new_block));
    let mut scores = Vec::new();
    for &old in olds
        .iter()
        .filter(|_| olds.len() * news.len() <= MOST_COMPARISONS)
    {
        let words = TextFingerprint::of_words(texts[old].installed);
        let score = |new: usize| words.likeness(&TextFingerprint::of_words(texts[new].target));
        scores.extend(news.iter().map(|new| (old, *new, score(*new))));
    }
    groups.extend(
        clear_matches(scores)
            .into_iter()
            .map(|(old, new, _)| vec![old, new]),
    );
    let located = groups
        .into_iter()
        .map(|group| group.into_iter().map(|at| places[at]).collect());
    located.collect()
}

/// Takes live's edit of a block to where the target has moved that block, to merge or to wait there. Returns whether
/// the tie was such a move.
pub fn follow(merges: &mut [PartialMerge<'_>], tie: &[PieceIndex]) -> bool {
    let (olds, news): (Vec<PieceIndex>, Vec<PieceIndex>) = tie
        .iter()
        .partition(|it| is_left_behind(sides_at(merges, **it)));
    let (&[from], &[first, ..]) = (&olds[..], &news[..]) else {
        return false;
    };
    let mut in_a_row = news.iter().zip(first.1..);
    if !in_a_row.all(|(new, at)| *new == (first.0, at) && is_new_block(sides_at(merges, *new))) {
        return false;
    }
    let old = sides_at(merges, from);
    merges[from.0].pieces[from.1].give_up();
    let to = &mut merges[first.0];
    to.take_in(first.1..first.1 + news.len(), old);
    to.pieces[first.1].merged = merge(to.sides(&to.pieces[first.1]), TextGenre::Prose);
    true
}
