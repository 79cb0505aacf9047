//! How many lines two versions of a file share, in any order.

use std::collections::HashMap;

use crate::document::{DecodedText, hash_of};
use crate::merge::text::line_hash;

/// The lines of a file, as hashes. A binary file is one line.
#[derive(Default, PartialEq)]
pub struct LineHashes(Vec<u64>);

impl LineHashes {
    pub fn of(bytes: &[u8]) -> LineHashes {
        let Some(text) = DecodedText::decode(bytes) else {
            return LineHashes(vec![hash_of(bytes)]);
        };
        LineHashes(text.body.lines().map(line_hash).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// How many lines are in both.
    pub fn shared_with(&self, other: &LineHashes) -> usize {
        let mut unmatched: HashMap<u64, usize> = HashMap::new();
        for line in &other.0 {
            *unmatched.entry(*line).or_default() += 1;
        }
        let mut shared = 0;
        for line in &self.0 {
            if let Some(count @ 1..) = unmatched.get_mut(line) {
                *count -= 1;
                shared += 1;
            }
        }
        shared
    }
}
