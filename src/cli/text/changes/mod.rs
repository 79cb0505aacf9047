//! Shows changes to a person: a line each, or each with its three values.

mod blocks;
mod difference;
mod folding;
mod list;
mod values;
mod words;

pub use blocks::{body, folded, in_full, one};
pub use list::lines;
pub use values::{plain_text, risk_tags};

/// The amount of a change that the reader asked to see.
#[derive(Clone, Copy, Default)]
pub struct ChangeDetail {
    /// Nothing is folded or clipped.
    pub full: bool,
    /// Each change names the rule that decided it.
    pub explain: bool,
    /// Changed words are marked by brackets, even if the terminal has colour.
    pub plain: bool,
}

impl ChangeDetail {
    /// The usual detail, with nothing folded or clipped if `full`.
    pub fn full_if(full: bool) -> ChangeDetail {
        ChangeDetail {
            full,
            ..ChangeDetail::default()
        }
    }
}

/// A value or line up to this wide is shown whole; a wider one by its changed words.
const SHORT_VALUE: usize = 66;
/// A line is clipped at this width, unless all is asked for.
const MOST_COLUMNS: usize = 400;
