//! The state that every writer shares: the syntax, and the indent styles of the three documents.

use std::borrow::Cow;

use super::anchors::AliasedAnchors;
use super::banners::BannerComments;
use super::indent::Indent;
use super::indent_style::IndentStyle;
use crate::document::format::{FileFormat, Syntax};
use crate::document::spans::{indent_of, is_blank};
use crate::tree::{Side, Sides};

pub struct Splicer<'h> {
    pub format: FileFormat,
    pub syntax: Syntax,
    pub styles: Sides<Option<IndentStyle<'h>>>,
    pub banners: &'h BannerComments<'h>,
    pub aliased: &'h AliasedAnchors<'h>,
    pub spelling: SpellingMode,
}

/// The way of writing values that are new to live.
#[derive(Clone, Copy, PartialEq)]
pub enum SpellingMode {
    /// Write them as the target spells them, or like the value that they replace.
    Faithful,
    /// Write them in the way most certain to read back, whatever that does to their looks.
    Safest,
}

/// Whether a value is written in a block or between brackets. Between brackets, YAML allows less.
#[derive(Clone, Copy, PartialEq)]
pub enum YamlContext {
    Block,
    Flow,
}

impl<'h> Splicer<'h> {
    pub fn is_yaml(&self) -> bool {
        self.syntax == Syntax::Yaml
    }

    /// Whether values from `side` may be written with the text that they have there.
    pub fn trusts(&self, side: Side) -> bool {
        side == Side::Live || self.spelling == SpellingMode::Faithful
    }

    /// One property of the indent style of the file being written.
    pub fn preferred<T: PartialEq + Copy>(
        &self,
        read: impl Fn(IndentStyle<'h>) -> Option<T>,
    ) -> Option<T> {
        self.styles.map(|style| read(style?)).layout()
    }

    /// One property of live's indent style, where the operator or their host chose it and text from `side` has another.
    pub fn imposed<T: PartialEq>(
        &self,
        side: Side,
        read: impl Fn(IndentStyle<'h>) -> Option<T>,
    ) -> Option<T> {
        let styles = self.styles.map(|style| read(style?));
        if styles.live == styles.installed || styles.live == styles[side] {
            return None;
        }
        styles.live
    }

    /// Whether brackets from `side` are to be written again on one line, spaced as live spaces them.
    pub fn squeezes(&self, side: Side) -> bool {
        let separators =
            |style: IndentStyle<'h>| style.one_line.then_some([style.colon, style.comma]);
        self.imposed(side, separators).is_some()
    }

    /// Whether `side` is on one line, and live was spread over many.
    pub fn spreads(&self, side: Side) -> bool {
        self.imposed(side, |style| Some(style.one_line)) == Some(false)
            && self.styles[side].is_some_and(|style| style.one_line)
    }

    /// An indentation of this width, in the file's spaces or tabs.
    pub fn indent(&self, width: usize) -> Indent {
        let uses_tabs = self.preferred(|style| style.unit.and(Some(style.tabs))) == Some(true);
        let fill = if uses_tabs && !self.is_yaml() {
            '\t'
        } else {
            ' '
        };
        Indent { width, fill }
    }

    /// The width that `width` becomes when text from `side` moves from indentation `from` to `to`.
    pub fn moved_width(&self, side: Side, width: usize, from: usize, to: usize) -> usize {
        if let Some(unit) = self.imposed(side, |style| style.unit)
            && let Some(own_unit @ 1..) = self.styles[side].and_then(|style| style.unit)
            && let Some(extra) = width.checked_sub(from)
        {
            return to + extra / own_unit * unit + extra % own_unit;
        }
        (width + to).saturating_sub(from)
    }

    /// Re-indents the lines after the first of a bracketed value from `side`.
    pub fn moved<'x>(&self, side: Side, text: &'x str, from: usize, to: usize) -> Cow<'x, str> {
        let Some((first, others)) = text.split_once('\n') else {
            return text.into();
        };
        let imposed = self.imposed(side, |style| Some((style.unit?, style.tabs)));
        // Indentation inside a TOML multi-line string is part of its value.
        let is_rigid =
            self.syntax == Syntax::Toml && (text.contains("\"\"\"") || text.contains("'''"));
        if is_rigid || (from == to && imposed.is_none()) {
            return text.into();
        }
        let mut moved = format!("{first}\n");
        for line in others.split_inclusive('\n') {
            if is_blank(line) {
                moved += line;
            } else {
                let width = indent_of(line);
                moved += &self.indent(self.moved_width(side, width, from, to)).text();
                moved += &line[width..];
            }
        }
        moved.into()
    }
}
