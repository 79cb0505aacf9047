//! The name of an agent or a bundle.

use std::borrow::Cow;
use std::path::Path;

use icu_normalizer::ComposingNormalizerBorrowed;
use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory, GeneralCategoryGroup};
use icu_properties::{CodePointMapData, CodePointSetData};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// Leaves room in a file name for what is added to a slug.
const LONGEST: usize = 200;

/// A name that is safe as a folder's name and as a word of a command line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Slug(String);

impl Slug {
    /// Makes `name` lower case, keeps the letters and digits of any script, and turns each run of
    /// other characters into one `-`.
    pub fn new(name: &str) -> Result<Slug> {
        let mut slug = String::new();
        let mut is_in_word = false;
        for letter in composed(&name.to_lowercase()).chars() {
            if is_invisible(letter) {
                continue;
            }
            let continues_word = is_in_word;
            is_in_word = letter.is_alphanumeric() || (continues_word && is_mark(letter));
            if !is_in_word {
                continue;
            }
            if !continues_word && !slug.is_empty() {
                slug.push('-');
            }
            slug.push(letter);
        }
        if slug.is_empty() || slug.len() > LONGEST {
            let start = &name[..name.floor_char_boundary(60)];
            let hint = format!("a slug needs a letter or digit, and has at most {LONGEST} bytes");
            let error = Error::invalid(format!("`{start}` cannot be made a slug"));
            return Err(error.with_hint(hint));
        }
        // Letters that an invisible one kept apart may compose now.
        Ok(Slug(composed(&slug).into_owned()))
    }

    /// The slug of a folder's name, if that makes one.
    pub fn of_folder(path: &Path) -> Option<Slug> {
        Slug::new(&path.file_name()?.to_string_lossy()).ok()
    }

    /// Whether `name` is a slug just as it is written.
    pub fn is_spelled_as_one(name: &str) -> bool {
        Slug::new(name).is_ok_and(|slug| slug.0 == composed(name))
    }
}

/// Composes accents with their letters. macOS gives them apart in names, and keyboards give them composed.
fn composed(text: &str) -> Cow<'_, str> {
    ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

/// Whether a character shows as nothing, which would let two slugs look alike.
fn is_invisible(letter: char) -> bool {
    CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(letter)
}

/// Whether a character is a mark, such as a tone in Thai, which belongs to the letter before it.
fn is_mark(letter: char) -> bool {
    GeneralCategoryGroup::Mark.contains(CodePointMapData::<GeneralCategory>::new().get(letter))
}

text_newtype!(Slug);

#[cfg(test)]
mod tests {
    use super::Slug;

    #[test]
    fn a_slug_keeps_the_letters_of_any_script() {
        for (name, expected) in [
            ("My Agent_v2.1!", "my-agent-v2-1"),
            ("PDF 翻译", "pdf-翻译"),
            ("Cafe\u{301}", "caf\u{e9}"),
            ("हिन्दी", "हिन्दी"),
            ("ผู้ช่วย", "ผู้ช่วย"),
            ("p\u{3164}d\u{202e}f", "pdf"),
            ("../a/\u{301}b", "a-b"),
        ] {
            let slug = Slug::new(name).unwrap();
            assert_eq!(slug.as_str(), expected);
            assert!(Slug::is_spelled_as_one(&slug), "{slug}");
        }
    }

    #[test]
    fn a_name_with_no_letter_or_too_many_is_refused() {
        for name in ["", "--", "🙂", "\u{3164}", &"翻".repeat(67)] {
            assert!(Slug::new(name).is_err(), "{name}");
        }
    }
}
