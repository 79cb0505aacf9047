//! Characters that a model reads and a person does not see.
//!
//! Many scripts and emoji need invisible characters, so each is judged by its neighbours. One joiner between two Persian
//! letters is spelling; the same joiner between two Latin letters, or several in a row, can carry a message.

use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;

use super::diff::{DiffScope, RuleInput, ScalarField};
use crate::merge::Hazard;

const ZERO_WIDTH_SPACE: char = '\u{200b}';
const NON_JOINER: char = '\u{200c}';
const JOINER: char = '\u{200d}';
const SOFT_HYPHEN: char = '\u{ad}';
const BYTE_ORDER_MARK: char = '\u{feff}';
const EMOJI_SELECTOR: char = '\u{fe0f}';
const KEYCAP: char = '\u{20e3}';

/// The only emoji that are spelled with tag characters: the flags of England, Scotland and Wales.
const FLAGS: [&str; 3] = [
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "\u{1f3f4}\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];
/// How many characters on each side of a direction mark are searched for text that needs it.
const DIRECTION_REACH: usize = 80;

/// Text is searched in blocks of this many bytes, since most blocks are plain ASCII. It is small enough that
/// [`may_hide`] can count in a `u8`.
const BLOCK: usize = 128;

/// Marks new hidden characters in a file's name, its text, or its keys and values, where escapes can spell them.
pub fn adds_hidden_characters(RuleInput { file, diff, .. }: &RuleInput<'_>) -> Option<Hazard> {
    let is_whole = diff.scope == DiffScope::Content;
    let in_name = || hidden_characters(file.path).next().is_some() && !file.old().exists();
    let in_text = || {
        has_more(hidden_characters(&file.new.text), || {
            hidden_characters(&file.old().text)
        })
    };
    let in_fields = has_more(diff.gained.iter().flat_map(hidden_in), || {
        diff.lost.iter().flat_map(hidden_in)
    });
    (in_fields || (is_whole && (in_name() || in_text()))).then_some(Hazard::Characters)
}

fn hidden_in<'a>(field: &'a ScalarField<'_>) -> impl Iterator<Item = char> + 'a {
    let texts = field.keys.iter().copied().chain([field.text]);
    texts.flat_map(hidden_characters)
}

/// Whether `new` is anything but `old` with some characters taken out. `old` is read only if `new` has any.
fn has_more<I: Iterator<Item = char>>(
    mut new: impl Iterator<Item = char>,
    old: impl Fn() -> I,
) -> bool {
    let mut rest = None;
    !new.all(|letter| rest.get_or_insert_with(&old).any(|known| known == letter))
}

/// Whether `letter`, which is at byte `at` of `text`, is invisible and needed by nothing around it.
pub fn is_hidden(text: &str, at: usize, letter: char) -> bool {
    is_invisible(letter) && !is_needed(text, at, letter)
}

/// The hidden characters of a text, in order.
fn hidden_characters(text: &str) -> impl Iterator<Item = char> {
    let blocks = text.as_bytes().chunks(BLOCK).enumerate();
    let suspect = blocks.filter(|(_, block)| may_hide(block));
    let places = suspect.flat_map(|(index, block)| {
        let unusual = (0..block.len()).filter(|at| !is_plain(block[*at]));
        unusual.map(move |at| index * BLOCK + at)
    });
    places.filter_map(|at| {
        let letter = text.get(at..)?.chars().next()?;
        is_hidden(text, at, letter).then_some(letter)
    })
}

/// Whether any byte could start an invisible character. It only counts, which the compiler can vectorise.
fn may_hide(block: &[u8]) -> bool {
    let mut unprintable = 0u8;
    let mut line_ends = 0u8;
    let mut tabs = 0u8;
    for byte in block {
        unprintable += u8::from(!matches!(byte, b' '..=b'~'));
        line_ends += u8::from(*byte == b'\n');
        tabs += u8::from(*byte == b'\t');
    }
    unprintable > line_ends + tabs
}

fn is_plain(byte: u8) -> bool {
    matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t')
}

/// Whether a character shows as nothing, whatever its neighbours.
pub fn is_invisible(letter: char) -> bool {
    match letter {
        ' '..='~' | '\t' | '\n' | '\r' | '\u{c}' => false,
        '\0'..='\u{9f}' => true,
        // The marks of interlinear annotations.
        '\u{fff9}'..='\u{fffb}' => true,
        _ => CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(letter),
    }
}

/// Whether the script or emoji around an invisible character is spelled with it.
fn is_needed(text: &str, at: usize, letter: char) -> bool {
    let (before, after) = (&text[..at], &text[at + letter.len_utf8()..]);
    let Some(previous) = before.chars().next_back() else {
        return letter == BYTE_ORDER_MARK
            || (is_direction_mark(letter) && is_near_right_to_left(before, after));
    };
    let next = after.chars().next();
    match letter {
        JOINER if next.is_some_and(is_emoji) => is_emoji(previous) || previous == EMOJI_SELECTOR,
        JOINER | NON_JOINER => {
            is_joining(previous) || (!is_invisible(previous) && next.is_some_and(is_joining))
        }
        ZERO_WIDTH_SPACE => is_written_without_spaces(previous),
        SOFT_HYPHEN => previous.is_alphabetic() && next.is_some_and(char::is_alphabetic),
        '\u{34f}' => is_right_to_left(previous),
        '\u{180b}'..='\u{180f}' => matches!(previous, '\u{1820}'..='\u{18aa}'),
        '\u{fe0e}' | EMOJI_SELECTOR => is_emoji(previous) || next == Some(KEYCAP),
        '\u{fe00}'..='\u{fe0d}' | '\u{e0100}'..='\u{e01ef}' => is_ideograph(previous),
        '\u{e0020}'..='\u{e007f}' => is_in_flag(text, at),
        _ => {
            is_direction_mark(letter)
                && !is_invisible(previous)
                && is_near_right_to_left(before, after)
        }
    }
}

/// The marks, embeddings and isolates that mixed-direction text uses. The two overrides are never needed.
fn is_direction_mark(letter: char) -> bool {
    matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202c}' | '\u{2066}'..='\u{2069}')
}

fn is_near_right_to_left(before: &str, after: &str) -> bool {
    let earlier = before
        .chars()
        .rev()
        .take(DIRECTION_REACH)
        .take_while(|letter| *letter != '\n');
    let later = after
        .chars()
        .take(DIRECTION_REACH)
        .take_while(|letter| *letter != '\n');
    earlier.chain(later).any(is_right_to_left)
}

fn is_in_flag(text: &str, at: usize) -> bool {
    // A flag's seven characters have four bytes each.
    let starts = (1..7).filter_map(|tags| at.checked_sub(4 * tags));
    starts
        .filter_map(|start| text.get(start..))
        .any(|rest| FLAGS.iter().any(|flag| rest.starts_with(flag)))
}

fn is_right_to_left(letter: char) -> bool {
    let is_in_block =
        matches!(letter, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}');
    is_in_block && !is_invisible(letter)
}

/// Scripts whose spelling uses the joiners: those written from the right, the Indic ones, and their relatives.
fn is_joining(letter: char) -> bool {
    is_right_to_left(letter)
        || is_written_without_spaces(letter)
        || matches!(letter, '\u{900}'..='\u{dff}' | '\u{1820}'..='\u{18aa}')
}

/// Thai, Lao, Tibetan, Burmese and Khmer, which mark the ends of words with a space of no width.
fn is_written_without_spaces(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}') && !is_invisible(letter)
}

/// The blocks that hold emoji, which also hold other symbols.
fn is_emoji(letter: char) -> bool {
    matches!(
        letter,
        '©' | '®' | '‼' | '⁉' | '〰' | '〽' | '㊗' | '㊙' | '\u{2100}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}'
    )
}

fn is_ideograph(letter: char) -> bool {
    matches!(letter, '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_scripts_and_emoji_need_is_not_hidden() {
        let ordinary = [
            "\u{feff}A file with a mark.\r\n\tAnd a tab.",
            "👩\u{200d}💻 and 👨\u{200d}👩\u{200d}👧, 🏳\u{fe0f}\u{200d}🌈 and 🧑🏽\u{200d}🚀",
            "⚠\u{fe0f} ✔\u{fe0e} 1\u{fe0f}\u{20e3} ©\u{fe0f}",
            FLAGS[1],
            "می\u{200c}خواهم کتاب\u{200c}ها را بخوانم، PDF\u{200c}ها",
            "\u{200f}مرحبا (API)\u{200f} و \u{2066}C++\u{2069}",
            "שלום \u{200e}v1.2",
            "क्\u{200d}ष और ශ්\u{200d}රී",
            "สวัสดี\u{200b}ครับ",
            "葛\u{e0100}城",
            "Donau\u{ad}dampfschiff",
        ];
        for text in ordinary {
            assert_eq!(hidden_characters(text).count(), 0, "{text:?}");
        }
    }

    #[test]
    fn the_same_characters_elsewhere_are_hidden() {
        let cases = [
            ("Be kind.\u{e0049}\u{e0067}", 2),
            ("🏴\u{e0072}\u{e006d}\u{e007f}", 3),
            ("pay\u{200d}pal and a\u{200b}b", 2),
            ("می\u{200c}\u{200c}\u{200d}\u{200c} x", 3),
            ("😀\u{fe0f}\u{fe01}\u{e0150}", 2),
            ("access \u{202e}nimda\u{202c}", 2),
            ("مرحبا \u{202e}abc", 1),
            ("مرحبا\nplain \u{2067}text", 1),
            ("a\u{feff}b \u{3164} \u{2060}", 3),
            ("\u{1b}[8msecret", 1),
        ];
        for (text, count) in cases {
            assert_eq!(hidden_characters(text).count(), count, "{text:?}");
        }
    }
}
