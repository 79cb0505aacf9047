//! How much text two versions of a file share, in any order and whatever their layout.

use crate::document::{DecodedText, hash_of};

/// Short enough that an edited line keeps most of its runs, and long enough to be rare by chance.
const WORDS_IN_A_RUN: usize = 3;

/// Each run of a few words in a file, as a hash. A binary file is one run.
pub struct WordRuns {
    sorted: Vec<u64>,
    /// The hash of the whole text, apart from its encoding and line ends.
    pub whole: u64,
}

impl WordRuns {
    pub fn of(bytes: &[u8]) -> WordRuns {
        let Some(text) = DecodedText::decode(bytes) else {
            let whole = hash_of(bytes);
            let sorted = vec![whole];
            return WordRuns { sorted, whole };
        };
        let words = text.body.split(|letter: char| !letter.is_alphanumeric());
        let words = words.filter(|word| !word.is_empty()).map(hash_of);
        // With a margin, the first and the last word are in as many runs as any other.
        let margin = [0; WORDS_IN_A_RUN - 1];
        let words: Vec<u64> = margin.into_iter().chain(words).chain(margin).collect();
        let mut sorted: Vec<u64> = words.windows(WORDS_IN_A_RUN).map(hash_of).collect();
        sorted.sort_unstable();
        let whole = hash_of(&text.body);
        WordRuns { sorted, whole }
    }

    pub fn count(&self) -> usize {
        self.sorted.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.sorted.iter().copied()
    }

    pub fn has(&self, run: u64) -> bool {
        self.sorted.binary_search(&run).is_ok()
    }

    /// How many runs are in both.
    pub fn shared_with(&self, other: &WordRuns) -> usize {
        let mut others = other.iter().peekable();
        let shared = self.iter().filter(|run| {
            while others.next_if(|other| other < run).is_some() {}
            others.next_if_eq(run).is_some()
        });
        shared.count()
    }
}
