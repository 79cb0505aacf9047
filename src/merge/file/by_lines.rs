//! Merges a text file that has no fields. A conflict in prose holds back only the passages that clash; one in code
//! holds back the whole file.

use tracing::debug;

use super::inputs::FileMerger;
use super::strategy::TextSides;
use super::whole::FileDraft;
use super::{FileMerge, MergedContent};
use crate::document::{DataValue, DecodedText, FinalNewline};
use crate::error::Result;
use crate::merge::decide::{Decision, FieldAction, FieldRuling};
use crate::merge::model::{ChangePayload, Class, Reason};
use crate::merge::render::PassageDraft;
use crate::merge::text::{self, PassageConflict, TextGenre};
use crate::tree::{Side, Sides};

impl FileMerger<'_> {
    pub(super) fn by_lines(&self, texts: TextSides<'_>) -> Result<FileMerge> {
        debug!(file = self.path(), "merging by lines");
        let bodies = texts.each(|text| &*text.body);
        if bodies.live == bodies.target && self.is_changed(Side::Live) {
            return self.render(Decision::Agree.into());
        }
        let encoded = |body: &str| DecodedText::encode_merged(texts, body, FinalNewline::AsBefore);
        let mut draft = FileDraft::from(self.decide_whole()?);
        match (draft.decision, bodies.all_present(), bodies.target) {
            // A text that the operator only saved in another form keeps that form.
            (Decision::Apply(_), _, Some(target)) if self.is_changed(Side::Live) => {
                draft.blend = Some(encoded(target));
            }
            (decision, Some(bodies), _) if decision.is_overlap() => {
                let genre = TextGenre::of_file(self.path(), bodies);
                match text::merge(bodies, genre).map(|merged| encoded(&merged)) {
                    Some(bytes) if Some(bytes.as_slice()) == self.bytes(Side::Live)? => {
                        draft.decision = Decision::Preserve(Reason::Changed);
                    }
                    Some(bytes) => {
                        draft.decision = Decision::Apply(Reason::Merged);
                        draft.blend = Some(bytes);
                    }
                    None if genre == TextGenre::Prose => return self.by_passages(texts, bodies),
                    None => {
                        let by_words = text::suggest(bodies, genre);
                        let by_lines =
                            || text::with_live_at_clashes(bodies).filter(|it| it != bodies.live);
                        draft.suggestion = by_words.or_else(by_lines);
                    }
                }
            }
            _ => {}
        }
        self.render(draft)
    }

    fn by_passages(&self, texts: TextSides<'_>, bodies: Sides<&str>) -> Result<FileMerge> {
        let conflict = PassageConflict::of_file(bodies);
        let mut change = self.change(Class::Conflict, Reason::BothChanged)?;
        let mut ruling =
            FieldRuling::new(self.address().clone(), Decision::Conflict(change.reason));
        let draft = PassageDraft::new(conflict, bodies.live, self.mode, &mut ruling);
        change.narrow_to(&draft.conflict, ChangePayload::FileText);
        change.suggestion = ruling.suggestion.clone().map(Box::new);
        let settled = self.mode.revise(&mut [&mut ruling]);

        let content = |side: Side, body: String| match texts[side] {
            Some(text) if body != text.body => {
                MergedContent::New(text.encode(&body, FinalNewline::AsBefore))
            }
            _ => MergedContent::Of(side),
        };
        let mut merged = match (draft.outcome(0, &ruling.action), &ruling.action) {
            (Some([live, installed]), _) => {
                FileMerge::of(content(Side::Live, live), content(Side::Target, installed))
            }
            (None, FieldAction::Write(value)) => FileMerge::of(
                MergedContent::New(self.saved_like_live(value)?),
                MergedContent::Of(Side::Target),
            ),
            (None, _) => FileMerge::of(
                MergedContent::Of(Side::Live),
                MergedContent::Of(Side::Installed),
            ),
        };
        if self.mode.is_upgrade() && matches!(merged.live, MergedContent::New(_)) {
            let mut arrived = self.change(Class::CleanApply, Reason::Merged)?;
            if self.options.explain_files {
                let text = draft.conflict.texts[0].recorded(Side::Target, Side::Installed);
                arrived.target = Some(DataValue::String(text));
            }
            merged.changes.push(arrived);
        }
        merged.changes.push(change);
        Ok(FileMerge { settled, ..merged })
    }
}
