//! How alike two things must be to count as two versions of one, and the measure that says so.
//!
//! Bounds on how much work a comparison may take are not here, but beside the code that they bound.

/// Every similarity threshold of the merge. A score runs from 0 (nothing in common) to 1 (the same).
pub struct Thresholds;

impl Thresholds {
    /// Two texts that share this much of their lines or words are two versions of one.
    pub const SAME_TEXT: f64 = 0.5;
    /// In a text with a conflict, a new passage that shares this much of an old one's words has taken its place.
    pub const SAME_PASSAGE: f64 = 0.3;
    /// Two list items, sections or files with this score are paired, unless a rival comes within the margin.
    pub const SAME_ITEM: f64 = 0.5;
    pub const SAME_ITEM_MARGIN: f64 = 0.1;
    /// A string whose edit similarity to its old value is below this has become another string.
    pub const SAME_STRING: f64 = 0.5;
    /// A new key is an old one renamed if their maps have this score, unless a rival comes within the margin.
    pub const RENAMED_KEY: f64 = 0.7;
    pub const RENAMED_KEY_MARGIN: f64 = 0.2;
    /// A renamed key must also keep this many values other than booleans, which are often equal by chance.
    pub const RENAMED_KEY_VALUES: usize = 2;
    /// The score that a possible replacement of a list item gains if both sides add it.
    pub const SHARED_REPLACEMENT_BONUS: f64 = 0.05;
    /// A word that this many nearby items have is part of the list's pattern, and makes no two items alike.
    pub const LIST_PATTERN_ITEMS: usize = 2;
    /// Two people hardly write the same line of more bytes than this by chance.
    pub const DISTINCTIVE_LINE_BYTES: usize = 24;
    /// In prose, at least this share of what stands between spaces is plain words.
    pub const PROSE_WORD_SHARE: f64 = 0.7;
}

/// The Dice coefficient of two collections that have `total` members together, of which `shared` are in both.
pub fn dice_score(shared: f64, total: usize) -> f64 {
    2.0 * shared / total.max(1) as f64
}
