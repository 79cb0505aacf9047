//! What each action makes of a conflict that is narrowed to its passages.

use crate::document::DataValue;
use crate::merge::decide::{FieldAction, FieldRuling, MergeMode, UserVerdict};
use crate::merge::text::{PassageConflict, ValueScope};
use crate::tree::Side;

/// A conflict's passages, and the text around them.
pub struct PassageDraft<'t> {
    pub conflict: PassageConflict<'t>,
    /// Only an upgrade writes the text around the passages.
    is_upgrade: bool,
}

impl<'t> PassageDraft<'t> {
    /// Also tells `ruling` its suggestion, and whether a person's value can be placed. `live` is the whole text.
    pub fn new(
        conflict: PassageConflict<'t>,
        live: &str,
        mode: MergeMode<'_>,
        ruling: &mut FieldRuling,
    ) -> Self {
        ruling.suggestion = conflict.suggestion(live).map(DataValue::String);
        if let Some(UserVerdict::Value(value)) = mode.verdict_at(&ruling.address) {
            ruling.refuses_value =
                matches!(conflict.scope_of(&value.to_text()), ValueScope::Unclear);
        }
        PassageDraft {
            conflict,
            is_upgrade: mode.is_upgrade(),
        }
    }

    /// The new live and installed of one text. `None` if both stay as they are, or a value replaces all of live's.
    pub fn outcome(&self, at: usize, action: &FieldAction) -> Option<[String; 2]> {
        let (conflict, text) = (&self.conflict, &self.conflict.texts[at]);
        let answers = match action {
            FieldAction::Wait if self.is_upgrade => {
                return Some([text.live(), text.recorded(Side::Target, Side::Installed)]);
            }
            FieldAction::Wait => return None,
            FieldAction::AsDecided | FieldAction::Keep => Vec::new(),
            FieldAction::TakeTarget => conflict.picked(|_| Side::Target),
            FieldAction::Pick(sides) => conflict.picked(|at| *sides.get(at).unwrap_or(&Side::Live)),
            FieldAction::Write(value) => match conflict.scope_of(&value.to_text()) {
                ValueScope::Passages(answers) => answers,
                ValueScope::Whole | ValueScope::Unclear => return None,
            },
        };
        let live = conflict.answered(&answers).swap_remove(at);
        Some([live, text.recorded(Side::Installed, Side::Target)])
    }
}
