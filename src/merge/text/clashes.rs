//! Narrows a conflict to the passages that clash, and says what a person's answer to those makes of the text.

use std::collections::HashSet;

use super::likeness::is_significant;
use super::moved_passages::{self, PieceIndex, sides_at};
use super::partial::PartialMerge;
use super::{TextGenre, garbles_prose, merge, moved_lines, replacements, soundness, suggest};
use crate::document::leading_heading;
use crate::tree::{Side, Sides};

/// The line between two passages of one conflict, where they are shown or answered as one value.
pub const PASSAGE_BREAK: &str = "[...]\n";

/// Nobody wants to be asked about more passages of one section than this.
const MOST_SEPARATE: usize = 50;

/// The passages that [`PASSAGE_BREAK`] divides a value into.
pub fn passages_of(value: &str) -> Vec<String> {
    let lines = Vec::from_iter(value.lines());
    let parts = lines.split(|line| *line == PASSAGE_BREAK.trim_end());
    let ended = |lines: &[&str]| match lines.join("\n").trim_matches('\n') {
        "" => String::new(),
        text => format!("{text}\n"),
    };
    parts.map(ended).collect()
}

/// One conflict: the passages that wait in a file, in a section, or in sections between which text moves.
#[derive(Clone)]
pub struct PassageConflict<'t> {
    pub texts: Vec<PartialMerge<'t>>,
    /// The one of `texts` at which the conflict is listed.
    pub leader: usize,
}

/// What a person's value for a conflict stands for.
pub enum ValueScope {
    /// A text for each passage.
    Passages(Vec<String>),
    /// All of the section or file.
    Whole,
    Unclear,
}

impl<'t> PassageConflict<'t> {
    /// The conflict of a prose file that does not merge as a whole.
    pub fn of_file(texts: Sides<&'t str>) -> Self {
        let mut merges = vec![PartialMerge::of(texts, TextGenre::Prose)];
        hold_tied_pieces(&mut merges, &[false], texts);
        if merges[0].clashes().next().is_none() || !soundness::keeps_text(texts, &merges[0].live())
        {
            merges[0] = PartialMerge::whole(texts, None);
        }
        PassageConflict {
            texts: merges,
            leader: 0,
        }
    }

    fn clashes(&self) -> Vec<Sides<&'t str>> {
        self.texts.iter().flat_map(PartialMerge::clashes).collect()
    }

    pub fn count(&self) -> usize {
        self.clashes().len()
    }

    /// Whether there are several passages, and a side can be chosen for each without losing or doubling a line.
    pub fn is_separable(&self) -> bool {
        let shown = self.shown().map(Option::unwrap_or_default);
        let is_free = |own: usize| {
            let picked = self.picked(|at| if at == own { Side::Target } else { Side::Live });
            !soundness::loses_or_doubles_a_line(
                shown.as_ref().map(String::as_str),
                &picked.concat(),
            )
        };
        matches!(&self.texts[..], [only] if !only.texts.target.is_empty())
            && (2..=MOST_SEPARATE).contains(&self.count())
            && (0..self.count()).all(is_free)
    }

    /// The passages as each side has them, unless it has none.
    pub fn shown(&self) -> Sides<Option<String>> {
        let clashes = self.clashes();
        Sides::from_fn(|side| {
            let texts = Vec::from_iter(clashes.iter().map(|clash| clash[side]));
            texts
                .iter()
                .any(|it| !it.is_empty())
                .then(|| texts.join(PASSAGE_BREAK))
        })
    }

    /// A value for all the passages, if there is one for each. `live` is the whole file or body.
    pub fn suggestion(&self, live: &str) -> Option<String> {
        let each = self.clashes().into_iter().map(|clash| {
            replacements::repeated(clash, live).or_else(|| suggest(clash, TextGenre::Prose))
        });
        let suggestion = each.collect::<Option<Vec<_>>>()?.join(PASSAGE_BREAK);
        let shown = self.shown().map(Option::unwrap_or_default);
        let is_sound = soundness::keeps_text(shown.as_ref().map(String::as_str), &suggestion);
        is_sound.then_some(suggestion)
    }

    /// Reads a value as an answer to the passages that were shown, unless it repeats the heading or much of the text
    /// around them.
    pub fn scope_of(&self, value: &str) -> ValueScope {
        let clashes = self.clashes();
        let shown = clashes.iter().flat_map(|clash| clash.into_array());
        let shown: HashSet<&str> = shown.flat_map(str::lines).collect();
        let lines = self.texts.iter().flat_map(|it| it.texts.live.lines());
        let around: HashSet<&str> = lines
            .filter(|it| is_significant(it) && !shown.contains(it))
            .collect();
        let repeated = around.intersection(&value.lines().collect()).count();
        let has_heading = leading_heading(value)
            .lines()
            .any(|line| around.contains(line));
        if has_heading || repeated > 0 && 2 * repeated >= around.len() {
            return ValueScope::Whole;
        }
        let mut answers = passages_of(value);
        if answers.len() != clashes.len() {
            if !leading_heading(value).is_empty() {
                return ValueScope::Whole;
            }
            if answers.len() != self.texts[self.leader].clashes().count() {
                return ValueScope::Unclear;
            }
            // The other sections stay as live has them.
            let before = self.texts[..self.leader]
                .iter()
                .flat_map(PartialMerge::clashes);
            answers.splice(..0, before.map(|clash| clash.live.to_owned()));
        }
        for (answer, clash) in answers.iter_mut().zip(clashes) {
            let old = if clash.live.is_empty() {
                clash.target
            } else {
                clash.live
            };
            if !answer.is_empty() && leading_heading(answer).is_empty() {
                answer.insert_str(0, leading_heading(old));
            }
        }
        ValueScope::Passages(answers)
    }

    /// The text of each passage on the side that `side_of` gives for its number.
    pub fn picked(&self, side_of: impl Fn(usize) -> Side) -> Vec<String> {
        let clashes = self.clashes().into_iter().enumerate();
        clashes
            .map(|(at, clash)| clash[side_of(at)].to_owned())
            .collect()
    }

    /// Each live text, with these answers in the place of the passages.
    pub fn answered(&self, answers: &[String]) -> Vec<String> {
        let mut answers = answers.iter().map(String::as_str);
        self.texts
            .iter()
            .map(|text| text.answered(&mut answers))
            .collect()
    }
}

/// A suggestion for code, which is never written in part: the merge with live's side at each clash.
pub fn with_live_at_clashes(texts: Sides<&str>) -> Option<String> {
    let partial = PartialMerge::of(texts, TextGenre::Code);
    let arriving = partial.recorded(Side::Target, Side::Installed);
    let target = arriving.as_str();
    merge(Sides { target, ..texts }, TextGenre::Code)
}

/// Holds back each piece that cannot be merged without a piece that clashes, and returns the groups of texts that are
/// so tied. A text that `stays` is a conflict if the target removes it. `bodies` are the whole texts they are part of.
pub(super) fn hold_tied_pieces(
    merges: &mut [PartialMerge<'_>],
    stays: &[bool],
    bodies: Sides<&str>,
) -> Vec<Vec<usize>> {
    let mut start = merges.to_vec();
    loop {
        let mut ties = moved_passages::ties(merges, bodies);
        let moved: HashSet<PieceIndex> = ties.iter().flatten().copied().collect();
        let mut tied =
            Vec::from_iter(ties.extract_if(.., |tie| moved_passages::follow(merges, tie)));
        for (text, merge) in merges.iter_mut().enumerate() {
            keep_removed_section(merge, stays[text], |at| moved.contains(&(text, at)));
        }
        tied.extend(ties.into_iter().filter(|tie| hold_if_unsound(merges, tie)));
        for (text, merge) in merges.iter_mut().enumerate() {
            merge.hold_lead_ins(|at| moved.contains(&(text, at)));
        }
        let Some(garbled) = merges.iter().position(is_garbled) else {
            merges.iter_mut().for_each(PartialMerge::join_clashes);
            let texts = tied
                .iter()
                .map(|tie| tie.iter().map(|(text, _)| *text).collect());
            return moved_lines::connected(merges.len(), texts);
        };
        start[garbled] = PartialMerge::whole(start[garbled].texts, None);
        merges.clone_from_slice(&start);
    }
}

/// Whether the pieces that are merged make no sense beside those that wait, so that all of the text must.
fn is_garbled(merge: &PartialMerge<'_>) -> bool {
    let (arriving, live) = (merge.recorded(Side::Target, Side::Installed), merge.live());
    let texts = Sides {
        target: arriving.as_str(),
        ..merge.texts
    };
    let has_heading = |text: &str| text.is_empty() || !leading_heading(text).is_empty();
    let is_whole = matches!(&merge.pieces[..], [only] if only.merged.is_none());
    !is_whole
        && (garbles_prose(texts, &live)
            || !soundness::keeps_structure(texts, &live)
            || soundness::breaks_a_code_block(merge.texts, &live)
            || merge.texts.into_array().into_iter().all(has_heading) && !has_heading(&live))
}

/// Holds all of a section that the target removes, if any of it stays. Only what has moved elsewhere may go.
fn keep_removed_section(
    merge: &mut PartialMerge<'_>,
    stays: bool,
    has_moved: impl Fn(usize) -> bool,
) {
    if !merge.texts.target.is_empty()
        || merge.texts.installed.is_empty()
        || !stays && merge.live().is_empty()
    {
        return;
    }
    for (at, piece) in merge.pieces.iter_mut().enumerate() {
        if at == 0 || !has_moved(at) {
            piece.merged = None;
        }
    }
}

/// Holds all pieces of a tie if one waits, or if merging each would lose, double or bring back a line.
fn hold_if_unsound(merges: &mut [PartialMerge<'_>], tie: &[PieceIndex]) -> bool {
    let texts =
        Sides::from_fn(|side| String::from_iter(tie.iter().map(|it| sides_at(merges, *it)[side])));
    let texts = texts.as_ref().map(String::as_str);
    let merged = tie
        .iter()
        .map(|(text, at)| merges[*text].pieces[*at].merged.as_deref());
    let merged: Option<String> = merged.collect();
    if merged.is_some_and(|merged| soundness::keeps_lines(texts, &merged, TextGenre::Prose)) {
        return false;
    }
    for (text, at) in tie {
        merges[*text].pieces[*at].merged = None;
    }
    // What arrives of a new section needs its heading, and so does what stays of an old one.
    for (text, _) in tie {
        let merge = &mut merges[*text];
        let is_new = merge.texts.installed.is_empty() && merge.texts.live.is_empty();
        let headless = is_new && merge.pieces[0].merged.is_none();
        let is_bare = is_new && merge.pieces[1..].iter().all(|piece| piece.merged.is_none());
        if headless || is_bare {
            merge
                .pieces
                .iter_mut()
                .for_each(|piece| piece.merged = None);
        } else if merge.texts.target.is_empty() && !merge.texts.installed.is_empty() {
            merge.pieces[0].merged = None;
        }
    }
    true
}
