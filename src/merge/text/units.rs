//! Cuts a text into the units that are compared, and says what part each plays.
//!
//! Lines are read one by one rather than by a Markdown parser: prompts put lists inside XML tags and indent whole
//! paragraphs, which CommonMark would take for HTML and code.

use std::ops::Range;

use super::TextGenre;
use crate::document::lines;

/// The kind of a unit, which decides the rules for changes to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitRole {
    Blank,
    Heading,
    /// Begins with a list marker.
    Item,
    /// A line of a table.
    Row,
    Text,
    Code,
    Sentence,
}

/// A text as lines, paragraphs, sentences or words. Put end to end, the units are the text.
pub struct TextUnits<'t> {
    pub texts: Vec<&'t str>,
    pub roles: Vec<UnitRole>,
}

impl<'t> TextUnits<'t> {
    pub fn all(role: UnitRole, texts: Vec<&'t str>) -> Self {
        TextUnits {
            roles: vec![role; texts.len()],
            texts,
        }
    }

    pub fn lines(text: &'t str, genre: TextGenre) -> Self {
        let texts = lines::split(text);
        if genre == TextGenre::Code {
            return TextUnits::all(UnitRole::Code, texts);
        }
        TextUnits::classified(texts, LineClassifier::default())
    }

    /// Lines as a formatter reads them: from a tag on its own line to the next blank one, all is left as it is.
    pub fn commonmark_lines(text: &'t str) -> Self {
        let reader = LineClassifier {
            reads_html: true,
            ..LineClassifier::default()
        };
        TextUnits::classified(lines::split(text), reader)
    }

    fn classified(texts: Vec<&'t str>, mut reader: LineClassifier<'t>) -> Self {
        let roles = (0..texts.len())
            .map(|at| reader.role(texts[at], texts.get(at + 1).copied()))
            .collect();
        TextUnits { texts, roles }
    }

    /// Like lines, but a wrapped paragraph or list item is one unit.
    pub fn paragraphs(text: &'t str, genre: TextGenre) -> Self {
        let mut spans: Vec<Range<usize>> = Vec::new();
        let mut roles = Vec::new();
        let mut start = 0;
        for (line, role) in TextUnits::lines(text, genre).iter() {
            let end = start + line.len();
            let continues = role == UnitRole::Text
                && matches!(roles.last(), Some(UnitRole::Text | UnitRole::Item));
            match spans.last_mut() {
                Some(span) if continues => span.end = end,
                _ => {
                    spans.push(start..end);
                    roles.push(role);
                }
            }
            start = end;
        }
        let texts = spans.into_iter().map(|span| &text[span]).collect();
        TextUnits { texts, roles }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'t str, UnitRole)> {
        self.texts.iter().copied().zip(self.roles.iter().copied())
    }

    pub fn span(&self, range: Range<usize>) -> UnitSpan<'_> {
        UnitSpan {
            texts: &self.texts[range.clone()],
            roles: &self.roles[range],
        }
    }
}

/// Some units in a row.
#[derive(Clone, Copy)]
pub struct UnitSpan<'u> {
    pub texts: &'u [&'u str],
    pub roles: &'u [UnitRole],
}

impl<'u> UnitSpan<'u> {
    pub fn iter(self) -> impl DoubleEndedIterator<Item = (&'u str, UnitRole)> {
        self.texts.iter().copied().zip(self.roles.iter().copied())
    }

    pub fn filled(self) -> impl DoubleEndedIterator<Item = (&'u str, UnitRole)> {
        self.iter().filter(|(_, role)| *role != UnitRole::Blank)
    }
}

/// Gives each line its role, going by the lines before it.
#[derive(Default)]
struct LineClassifier<'t> {
    /// The backticks or tildes that opened the current code block, and their indentation.
    fence: Option<(&'t str, usize)>,
    previous: Option<UnitRole>,
    in_list: bool,
    reads_html: bool,
    in_html: bool,
}

impl<'t> LineClassifier<'t> {
    fn role(&mut self, line: &'t str, next: Option<&str>) -> UnitRole {
        let role = if self.is_html(line) || self.is_fenced(line) {
            UnitRole::Code
        } else {
            self.unfenced_role(line, next)
        };
        if role == UnitRole::Item || role != UnitRole::Blank && indent(line) == 0 {
            self.in_list = role == UnitRole::Item;
        }
        self.previous = Some(role);
        role
    }

    fn is_html(&mut self, line: &str) -> bool {
        let tag = line
            .trim()
            .strip_prefix('<')
            .and_then(|it| it.strip_suffix('>'));
        let begins = self.reads_html
            && self.fence.is_none()
            && !matches!(self.previous, Some(UnitRole::Text | UnitRole::Item))
            && tag.is_some_and(|tag| !tag.contains(['<', ':']));
        self.in_html = (self.in_html || begins) && !line.trim().is_empty();
        self.in_html
    }

    fn is_fenced(&mut self, line: &'t str) -> bool {
        let Some((opening, margin)) = self.fence else {
            self.fence = fence(line).map(|marks| (marks, indent(line)));
            return self.fence.is_some();
        };
        let closes = |marks: &str| marks == line.trim() && marks.starts_with(opening);
        if fence(line).is_some_and(closes) && indent(line) < margin + 4 {
            self.fence = None;
        }
        true
    }

    /// Whether a line is a heading of one line with `===` or `---` below it, or that underline.
    fn is_underlined_heading(&self, line: &str, next: Option<&str>) -> bool {
        match self.previous {
            None | Some(UnitRole::Blank) => !is_underline(line) && next.is_some_and(is_underline),
            Some(UnitRole::Heading) => is_underline(line),
            _ => false,
        }
    }

    fn unfenced_role(&self, line: &str, next: Option<&str>) -> UnitRole {
        let content = line.trim();
        let is_in_table = self.previous == Some(UnitRole::Row) || next.is_some_and(is_table_rule);
        let is_set_off = indent(line) >= 4
            && !self.in_list
            && matches!(self.previous, Some(UnitRole::Blank | UnitRole::Code));
        if content.is_empty() {
            UnitRole::Blank
        } else if list_marker(line).is_some() {
            UnitRole::Item
        } else if is_set_off && !ends_sentence(content) {
            UnitRole::Code
        } else if heading_level(line).is_some() || self.is_underlined_heading(line, next) {
            UnitRole::Heading
        } else if content.starts_with('|') || is_in_table && content.contains('|') {
            UnitRole::Row
        } else {
            UnitRole::Text
        }
    }
}

/// Whether a text ends inside a code block.
pub fn has_open_fence(text: &str) -> bool {
    let mut reader = LineClassifier::default();
    for line in text.lines() {
        reader.is_fenced(line);
    }
    reader.fence.is_some()
}

/// The lines that look like a fence, but stand inside a code block and do not close it.
pub fn quoted_fences(text: &str) -> Vec<&str> {
    let mut reader = LineClassifier::default();
    let mut quoted = Vec::new();
    for line in text.lines() {
        let was_open = reader.fence.is_some();
        reader.is_fenced(line);
        if was_open && reader.fence.is_some() && fence(line).is_some() {
            quoted.push(line.trim());
        }
    }
    quoted
}

/// The backticks or tildes of a line that opens or closes a code block.
pub fn fence(line: &str) -> Option<&str> {
    let content = line.trim();
    let mark = content
        .chars()
        .next()
        .filter(|mark| matches!(mark, '`' | '~'))?;
    let rest = content.trim_start_matches(mark);
    let marks = &content[..content.len() - rest.len()];
    if marks.len() < 3 || rest.contains(mark) {
        return None;
    }
    Some(marks)
}

/// The width of a line's indentation.
pub fn indent(line: &str) -> usize {
    let blank = line
        .chars()
        .take_while(|letter| matches!(letter, ' ' | '\t'));
    blank.map(|letter| if letter == '\t' { 4 } else { 1 }).sum()
}

/// The bullet or number that a line begins with.
pub fn list_marker(line: &str) -> Option<&str> {
    let (marker, _) = line.trim_start().split_once([' ', '\t'])?;
    let is_number = marker.strip_suffix(['.', ')']).is_some_and(|digits| {
        (1..=9).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit())
    });
    let is_bullet = matches!(marker, "-" | "*" | "+");
    (is_number || is_bullet).then_some(marker)
}

/// A line without its indentation and list marker.
pub fn without_marker(line: &str) -> &str {
    let marker = list_marker(line).unwrap_or_default();
    line.trim_start()[marker.len()..].trim()
}

/// The number of `#` marks of a heading.
pub fn heading_level(line: &str) -> Option<usize> {
    let (marks, _) = line.trim_start().split_once([' ', '\t'])?;
    let is_heading = marks.len() <= 6 && marks.bytes().all(|byte| byte == b'#');
    is_heading.then_some(marks.len())
}

pub fn is_underline(line: &str) -> bool {
    let line = line.trim_end();
    line.len() >= 3
        && ['=', '-']
            .iter()
            .any(|mark| line.chars().all(|letter| letter == *mark))
}

/// Whether a line is the one under a table's header: `|---|:-:|`.
pub fn is_table_rule(line: &str) -> bool {
    line.contains('|')
        && line.contains('-')
        && line.trim().chars().all(|mark| "|-: ".contains(mark))
}

/// The cells of a table row.
pub fn cells(row: &str) -> Vec<&str> {
    let row = row.trim();
    let row = row.strip_prefix('|').unwrap_or(row);
    let mut cells = Vec::new();
    let mut start = 0;
    for (at, _) in row.match_indices('|') {
        if !row[..at].ends_with('\\') {
            cells.push(row[start..at].trim());
            start = at + 1;
        }
    }
    if start < row.len() {
        cells.push(row[start..].trim());
    }
    cells
}

/// The marks that end a sentence in Chinese and Japanese, where no space follows.
pub const WIDE_STOPS: [char; 3] = ['。', '！', '？'];

/// Whether a text ends in a full stop or the like, perhaps inside quotes, brackets or emphasis.
pub fn ends_sentence(text: &str) -> bool {
    let bare = text.trim_end_matches(['"', '\'', '”', '’', ')', '*', '_']);
    bare.ends_with(['.', '!', '?']) || bare.ends_with(WIDE_STOPS)
}
