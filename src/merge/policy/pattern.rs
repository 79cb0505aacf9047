//! Patterns of addresses, with globs in place of names.

use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobMatcher};

use crate::merge::model::{Address, AddressParts, AddressStep, AddressWord};
use crate::tree::folders_above;

/// Compiling a longer glob could overrun the matcher's own size limit.
const LONGEST_PATTERN: usize = 1024;
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
/// Every character that may not stand for itself in a glob.
const SPECIAL: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];

#[derive(Clone, Debug)]
enum NamePattern {
    Exact(String),
    /// Compiled when it is first tried, which most rules of a large policy never are.
    Glob(Glob, OnceLock<GlobMatcher>),
    /// `**` among steps: any number of them.
    AnyDepth,
}

impl NamePattern {
    /// A path, in which only `**` crosses folders.
    fn of_file(word: AddressWord) -> Result<NamePattern, String> {
        if word.is_quoted || !word.text.contains(WILDCARDS) {
            return Ok(NamePattern::Exact(word.text));
        }
        NamePattern::of_glob(GlobBuilder::new(&word.text).literal_separator(true))
    }

    fn of_step(word: AddressWord) -> Result<NamePattern, String> {
        if word.is_quoted || !word.text.contains(WILDCARDS) {
            Ok(NamePattern::Exact(word.text))
        } else if word.text == "**" {
            Ok(NamePattern::AnyDepth)
        } else {
            NamePattern::of_glob(&GlobBuilder::new(&word.text))
        }
    }

    fn of_glob(builder: &GlobBuilder<'_>) -> Result<NamePattern, String> {
        match builder.build() {
            Ok(glob) => Ok(NamePattern::Glob(glob, OnceLock::new())),
            Err(error) => Err(error.kind().to_string()),
        }
    }

    fn is_index(&self) -> bool {
        matches!(self, NamePattern::Exact(name) if name.parse::<usize>().is_ok())
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            NamePattern::Exact(exact) => exact == name,
            NamePattern::Glob(glob, _) if glob.glob() == "*" && !name.contains('/') => true,
            NamePattern::Glob(glob, matcher) => {
                let matcher = matcher.get_or_init(|| glob.compile_matcher());
                matcher.is_match(name)
            }
            NamePattern::AnyDepth => true,
        }
    }
}

/// A pattern of addresses.
#[derive(Clone, Debug)]
pub struct AddressPattern {
    file: NamePattern,
    section: Option<NamePattern>,
    steps: Vec<NamePattern>,
    /// Whether an index stands for every item of its list.
    pub has_loose_indexes: bool,
}

/// Whether a pattern matches an address, or something inside it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PatternReach {
    /// The pattern matches the address, or one that holds it.
    Covers,
    /// The pattern could match something inside the address.
    Below,
    Misses,
}

impl AddressPattern {
    /// Reads a pattern, or says what is wrong with it.
    pub fn parse(text: &str) -> Result<AddressPattern, String> {
        if text.len() > LONGEST_PATTERN {
            return Err(format!("it is longer than {LONGEST_PATTERN} bytes"));
        }
        let pieces = AddressParts::parse(text).ok_or("write FILE, FILE:key.key or FILE#heading")?;
        let mut file = pieces.file;
        file.text.truncate(file.text.trim_end_matches('/').len());
        let mut parts = file.text.split('/');
        if parts.any(|part| matches!(part, "" | "." | "..")) {
            return Err(
                "give the path inside the bundle, with no `.` or `..` and no `/` in front".into(),
            );
        }
        let section = pieces.section.map(|text| AddressWord {
            text,
            is_quoted: false,
        });
        let steps = pieces.steps.into_iter();
        Ok(AddressPattern {
            file: NamePattern::of_file(file)?,
            section: section.map(NamePattern::of_step).transpose()?,
            steps: steps
                .map(|(word, _)| NamePattern::of_step(word))
                .collect::<Result<_, _>>()?,
            has_loose_indexes: false,
        })
    }

    /// Whether it names files, and nothing inside them.
    pub fn is_whole_file(&self) -> bool {
        self.section.is_none() && self.steps.is_empty()
    }

    /// The fixed prefix and suffix of every file or folder that matches.
    pub fn fixed_ends(&self) -> (&str, &str) {
        match &self.file {
            NamePattern::Exact(path) => (path, path),
            NamePattern::Glob(glob, _) => {
                let start = glob.glob().split(SPECIAL).next().unwrap_or_default();
                let end = glob.glob().rsplit(SPECIAL).next().unwrap_or_default();
                // `**/a` also matches `a`.
                (start.trim_end_matches('/'), end.trim_start_matches('/'))
            }
            NamePattern::AnyDepth => ("", ""),
        }
    }

    /// Whether the pattern names this file, or a folder that holds it.
    pub fn matches_file(&self, path: &str) -> bool {
        self.file.matches(path)
            || (self.is_whole_file() && folders_above(path).any(|folder| self.file.matches(folder)))
    }

    /// Matches the pattern against an address in a file that it names.
    pub fn reach(&self, address: &Address) -> PatternReach {
        match (&self.section, &address.section) {
            _ if self.is_whole_file() => PatternReach::Covers,
            (Some(name), Some(anchor)) if name.matches(anchor) => PatternReach::Covers,
            (Some(_), None) if address.steps.is_empty() => PatternReach::Below,
            (None, None) => self.reach_steps(&address.steps),
            _ => PatternReach::Misses,
        }
    }

    /// Follows every way of matching at once, so that many `**` cost no more than one.
    fn reach_steps(&self, steps: &[AddressStep]) -> PatternReach {
        // Whether the steps so far can be matched by this many names of the pattern.
        let mut matched = vec![false; self.steps.len() + 1];
        matched[0] = true;
        let mut steps = steps.iter();
        loop {
            for (index, name) in self.steps.iter().enumerate() {
                matched[index + 1] |= matched[index] && matches!(name, NamePattern::AnyDepth);
            }
            if matched[self.steps.len()] {
                return PatternReach::Covers;
            }
            if !matched.contains(&true) {
                return PatternReach::Misses;
            }
            let Some(step) = steps.next() else {
                return PatternReach::Below;
            };
            for (index, name) in self.steps.iter().enumerate().rev() {
                let is_any_item = self.has_loose_indexes && step.item.is_some() && name.is_index();
                matched[index + 1] |=
                    matched[index] && (is_any_item || step.has_name(|own| name.matches(own)));
                matched[index] &= matches!(name, NamePattern::AnyDepth);
            }
        }
    }
}
