//! JSON, with comments and trailing commas, into the tree.

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions};

use super::flow::{Comments, FlowLayout};
use super::stream;
use crate::document::error::Fault;
use crate::document::hash::hash_of;
use crate::document::layout::Pool;
use crate::document::spans::{
    end_of, indent_of, line_start, next_line, offset, rest, rest_of_line, slice,
};
use crate::document::tree::{Draft, Entry, Kind, Node, Style};

const OPTIONS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(super) fn parse(text: &str, nesting: usize) -> Result<Node<'_>, Fault> {
    let Some(mut document) = parse_value(text, nesting, &mut Pool::default())? else {
        return Err(Fault::new(0, "the file holds no JSON value"));
    };
    let end = end_of(text, document.whole);
    document.layout.trail = rest_of_line(text, end);
    let header = slice(text, 0, offset(text, document.whole));
    let footer = rest(text, next_line(text, end));
    Ok(stream::of_one(text, header, document, footer))
}

/// The one value in `text`; none if it has only comments and white space.
pub(super) fn parse_value<'a>(
    text: &'a str,
    nesting: usize,
    pool: &mut Pool<'a>,
) -> Result<Option<Draft<'a>>, Fault> {
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &OPTIONS);
    let parsed = parsed.map_err(|error| match error.kind() {
        ParseErrorKind::NestingDepthExceeded => Fault::too_deep(error.range().start, nesting),
        // Python writes these unless it is told not to.
        _ if is_non_finite(rest(text, error.range().start)) => {
            Fault::new(error.range().start, "JSON has no NaN or Infinity")
        }
        kind => Fault::new(error.range().start, kind.to_string()),
    })?;
    let Some(value) = parsed.value else {
        return Ok(None);
    };
    let indent = indent_of(rest(text, line_start(text, value.start())));
    let mut builder = Builder {
        text,
        nesting,
        pool,
    };
    let mut node = builder.value(value, 1)?;
    let comments = Comments::Slashes;
    FlowLayout {
        text,
        comments,
        pool,
    }
    .record(&mut node, indent);
    let mut draft = Draft::of(node);
    draft.layout.indent = indent;
    Ok(Some(draft))
}

fn is_non_finite(text: &str) -> bool {
    let unsigned = text.trim_start_matches('-');
    unsigned.starts_with("NaN") || unsigned.starts_with("Infinity")
}

struct Builder<'p, 'a> {
    text: &'a str,
    nesting: usize,
    pool: &'p mut Pool<'a>,
}

impl<'a> Builder<'_, 'a> {
    fn value(&mut self, value: ast::Value<'a>, depth: usize) -> Result<Node<'a>, Fault> {
        let raw = slice(self.text, value.start(), value.end());
        Ok(match value {
            ast::Value::NullKeyword(_) => Node::scalar(Kind::Null, "", Style::Plain, raw),
            ast::Value::BooleanLit(_) => Node::scalar(Kind::Bool, raw, Style::Plain, raw),
            ast::Value::NumberLit(_) => {
                Node::scalar(Kind::Number, raw, Style::Plain, raw).with_hash(number_hash(raw))
            }
            ast::Value::StringLit(string) => {
                Node::scalar(Kind::String, string.value, Style::Quoted, raw)
            }
            nested if depth > self.nesting => {
                return Err(Fault::too_deep(nested.start(), self.nesting));
            }
            ast::Value::Array(array) => {
                let mut items = Vec::with_capacity(array.elements.len());
                for item in array.elements {
                    items.push(Entry::of(self.value(item, depth + 1)?));
                }
                Node::list(items, Style::Flow, raw)
            }
            ast::Value::Object(object) => {
                let mut fields = Vec::with_capacity(object.properties.len());
                for field in object.properties {
                    fields.push(self.field(field, depth + 1)?);
                }
                Node::map(fields, Style::Flow, raw)
            }
        })
    }

    fn field(&mut self, field: ast::ObjectProp<'a>, depth: usize) -> Result<Entry<'a>, Fault> {
        let name = field.name.range();
        let value = field.value.range();
        let mut draft = Draft::of(self.value(field.value, depth)?);
        draft.key = match field.name {
            ast::ObjectPropName::String(name) => name.value,
            ast::ObjectPropName::Word(name) => name.value.into(),
        };
        draft.label = slice(self.text, name.start, name.end);
        draft.whole = slice(self.text, name.start, value.end);
        draft.layout.gap = slice(self.text, name.end, value.start);
        Ok(draft.finish(self.pool))
    }
}

/// The same for `1.10`, `1.1` and `11e-1`, since hosts respell numbers. It is exact however many
/// digits there are.
pub fn number_hash(spelled: &str) -> u64 {
    let (mantissa, exponent) = spelled.split_once(['e', 'E']).unwrap_or((spelled, "0"));
    let Ok(exponent) = exponent.parse::<i32>() else {
        return hash_of((Kind::Number, spelled));
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole.trim_start_matches('-'), fraction].concat();
    let significant = digits.trim_matches('0');
    if significant.is_empty() {
        return hash_of((Kind::Number, "0"));
    }
    let final_zeros = digits.len() - digits.trim_end_matches('0').len();
    let scale = i64::from(exponent) - fraction.len() as i64 + final_zeros as i64;
    hash_of((Kind::Number, significant, scale, whole.starts_with('-')))
}
