//! How much of a change is shown.

/// What the reader asked to see.
#[derive(Clone, Copy, Default)]
pub struct Detail {
    /// Nothing is folded or clipped.
    pub full: bool,
    /// Each change names the rule that decided it.
    pub explain: bool,
    /// For a reader that has no colour, whatever the terminal has.
    pub plain: bool,
}

/// A value or line up to this wide is shown whole; a wider one by its changed words.
pub const SHORT_VALUE: usize = 66;
/// A line is clipped at this width, unless all is asked for.
pub const MOST_COLUMNS: usize = 400;
