//! Cuts a text into passages: paragraphs, list items, table rows, headings and code blocks.

use super::TextGenre;
use super::units::{TextUnits, UnitRole, fence, has_open_fence, indent, is_underline};

/// One passage. Put end to end with their gaps, the passages are the text but for its last blank lines.
#[derive(Clone, Copy)]
pub struct Passage<'t> {
    /// The blank lines above it.
    pub gap: &'t str,
    pub text: &'t str,
    pub role: UnitRole,
    /// Whether it is part of a fenced block that begins above it.
    is_fenced: bool,
}

/// The languages of fenced blocks that hold a template or an example, and no program.
const TEXT_LANGUAGES: [&str; 6] = ["", "markdown", "md", "text", "txt", "plaintext"];

/// The passages of a text, in which a fenced block of text has passages of its own. In code, each line is one.
pub fn split(text: &str, genre: TextGenre) -> Vec<Passage<'_>> {
    let (whole, _) = of_lines(text, &TextUnits::lines(text, genre), genre);
    let mut passages = Vec::with_capacity(whole.len());
    for block in whole {
        let Some((opening, inside)) = fenced_text(&block) else {
            passages.push(block);
            continue;
        };
        let (mut inner, gap) = of_lines(inside, &TextUnits::lines(inside, genre), genre);
        let closing = &block.text[opening.len() + inside.len()..];
        let is_fenced = !closing.is_empty();
        inner.extend(is_fenced.then_some(Passage {
            gap,
            text: closing,
            ..block
        }));
        passages.push(Passage {
            text: opening,
            ..block
        });
        passages.extend(inner.into_iter().map(|it| Passage { is_fenced, ..it }));
    }
    passages
}

/// The passages of a Markdown body as a formatter reads it, and the blank lines after them.
pub fn split_as_parsed(text: &str) -> (Vec<Passage<'_>>, &str) {
    of_lines(text, &TextUnits::commonmark_lines(text), TextGenre::Prose)
}

/// The first line of a block in one of the [`TEXT_LANGUAGES`], and the lines up to its closing fence or its end.
fn fenced_text<'t>(block: &Passage<'t>) -> Option<(&'t str, &'t str)> {
    let mut lines = block.text.split_inclusive('\n');
    let opening = lines.next()?;
    let language = opening
        .trim()
        .strip_prefix(fence(opening)?)?
        .split_whitespace()
        .next();
    let closing = lines
        .next_back()
        .filter(|_| !has_open_fence(block.text))
        .unwrap_or_default();
    let inside = &block.text[opening.len()..block.text.len() - closing.len()];
    TEXT_LANGUAGES
        .contains(&language.unwrap_or_default())
        .then_some((opening, inside))
}

fn of_lines<'t>(
    text: &'t str,
    lines: &TextUnits<'t>,
    genre: TextGenre,
) -> (Vec<Passage<'t>>, &'t str) {
    let mut passages: Vec<Passage<'_>> = Vec::new();
    let (mut filled, mut at) = (0, 0);
    for (line, role) in lines.iter() {
        let start = at;
        at += line.len();
        if role == UnitRole::Blank {
            continue;
        }
        let continues = |above: &Passage<'_>| match role {
            UnitRole::Text if line.starts_with('>') => above.text.starts_with('>'),
            UnitRole::Text => matches!(above.role, UnitRole::Text | UnitRole::Item),
            UnitRole::Code => {
                above.role == role && genre == TextGenre::Prose && !is_closed(above.text)
            }
            UnitRole::Heading => is_underline(line) && !above.text.starts_with('#'),
            _ => false,
        };
        match passages.last_mut() {
            Some(above) if filled == start && continues(above) => {
                above.text = &text[start - above.text.len()..at];
            }
            _ => passages.push(Passage {
                gap: &text[filled..start],
                text: line,
                role,
                is_fenced: false,
            }),
        }
        filled = at;
    }
    (passages, &text[filled..])
}

/// Whether a block of code ends in the fence that closes it.
fn is_closed(block: &str) -> bool {
    block.lines().next_back().and_then(fence).is_some() && !has_open_fence(block)
}

/// Whether the passage at `at` makes sense without the one above it, as a row, a sub-item or what follows a colon
/// does not.
pub fn stands_alone(passages: &[Passage<'_>], at: usize) -> bool {
    let (above, own) = (&passages[at - 1], &passages[at]);
    let begins_block = !own.gap.is_empty() && indent(own.text) == 0 && !ends_in_colon(above.text);
    !own.is_fenced && (above.role == UnitRole::Heading || begins_block)
}

/// Whether a text only leads to what follows it: it ends in a colon, or in a bold line that serves as a heading.
pub fn is_lead_in(text: &str) -> bool {
    let last = text.lines().next_back().unwrap_or_default();
    let title = last.strip_prefix("**").and_then(|it| it.strip_suffix("**"));
    ends_in_colon(last) || title.is_some_and(|it| !it.contains("**"))
}

fn ends_in_colon(text: &str) -> bool {
    text.trim_end().trim_end_matches('*').ends_with(':')
}
