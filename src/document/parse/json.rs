//! Parses JSON, with comments and trailing commas, into the tree.

use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions, ast};

use super::flow::{CommentSyntax, FlowLayout};
use super::stream;
use crate::document::error::ParseFault;
use crate::document::hash::hash_of;
use crate::document::layout::LayoutPool;
use crate::document::spans::{
    end_of, indent_of, line_start, next_line, offset, rest, rest_of_line, slice,
};
use crate::document::tree::{EntryDraft, Node, NodeEntry, NodeKind, NodeStyle};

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

pub(super) fn parse(text: &str, nesting: usize) -> Result<Node<'_>, ParseFault> {
    let Some(mut document) = parse_value(text, nesting, &mut LayoutPool::default())? else {
        return Err(ParseFault::new(0, "the file holds no JSON value"));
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
    pool: &mut LayoutPool<'a>,
) -> Result<Option<EntryDraft<'a>>, ParseFault> {
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &OPTIONS);
    let parsed = parsed.map_err(|error| match error.kind() {
        ParseErrorKind::NestingDepthExceeded => ParseFault::too_deep(error.range().start, nesting),
        // Python writes these unless it is told not to.
        _ if is_non_finite(rest(text, error.range().start)) => {
            ParseFault::new(error.range().start, "JSON has no NaN or Infinity")
        }
        kind => ParseFault::new(error.range().start, kind.to_string()),
    })?;
    let Some(value) = parsed.value else {
        return Ok(None);
    };
    let indent = indent_of(rest(text, line_start(text, value.start())));
    let mut builder = JsonBuilder {
        text,
        nesting,
        pool,
    };
    let mut node = builder.value(value, 1)?;
    FlowLayout::new(text, CommentSyntax::Slashes, pool).record(&mut node, indent);
    let mut draft = EntryDraft::of(node);
    draft.layout.indent = indent;
    Ok(Some(draft))
}

fn is_non_finite(text: &str) -> bool {
    let unsigned = text.trim_start_matches('-');
    unsigned.starts_with("NaN") || unsigned.starts_with("Infinity")
}

struct JsonBuilder<'p, 'a> {
    text: &'a str,
    nesting: usize,
    pool: &'p mut LayoutPool<'a>,
}

impl<'a> JsonBuilder<'_, 'a> {
    fn value(&mut self, value: ast::Value<'a>, depth: usize) -> Result<Node<'a>, ParseFault> {
        let raw = slice(self.text, value.start(), value.end());
        Ok(match value {
            ast::Value::NullKeyword(_) => Node::plain(NodeKind::Null, raw),
            ast::Value::BooleanLit(_) => Node::plain(NodeKind::Bool, raw),
            ast::Value::NumberLit(_) => {
                Node::plain(NodeKind::Number, raw).with_hash(number_hash(raw))
            }
            ast::Value::StringLit(string) => {
                Node::scalar(NodeKind::String, string.value, NodeStyle::Quoted, raw)
            }
            nested if depth > self.nesting => {
                return Err(ParseFault::too_deep(nested.start(), self.nesting));
            }
            ast::Value::Array(array) => {
                let mut items = Vec::with_capacity(array.elements.len());
                for item in array.elements {
                    items.push(NodeEntry::of(self.value(item, depth + 1)?));
                }
                Node::list(items, NodeStyle::Flow, raw)
            }
            ast::Value::Object(object) => {
                let mut fields = Vec::with_capacity(object.properties.len());
                for field in object.properties {
                    fields.push(self.field(field, depth + 1)?);
                }
                Node::map(fields, NodeStyle::Flow, raw)
            }
        })
    }

    fn field(
        &mut self,
        field: ast::ObjectProp<'a>,
        depth: usize,
    ) -> Result<NodeEntry<'a>, ParseFault> {
        let label = slice(self.text, field.name.start(), field.name.end());
        let mut draft = EntryDraft::field(self.text, label, self.value(field.value, depth)?);
        draft.key = match field.name {
            ast::ObjectPropName::String(name) => name.value,
            ast::ObjectPropName::Word(name) => name.value.into(),
        };
        Ok(draft.finish(self.pool))
    }
}

/// Hashes a number, alike for `1.10`, `1.1` and `11e-1`, since hosts respell numbers. It is exact however many digits
/// there are.
pub fn number_hash(spelled: &str) -> u64 {
    let (mantissa, exponent) = spelled.split_once(['e', 'E']).unwrap_or((spelled, "0"));
    let Ok(exponent) = exponent.parse::<i32>() else {
        return hash_of((NodeKind::Number, spelled));
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole.trim_start_matches('-'), fraction].concat();
    let significant = digits.trim_matches('0');
    if significant.is_empty() {
        return hash_of((NodeKind::Number, "0"));
    }
    let final_zeros = digits.len() - digits.trim_end_matches('0').len();
    let scale = i64::from(exponent) - fraction.len() as i64 + final_zeros as i64;
    hash_of((NodeKind::Number, significant, scale, whole.starts_with('-')))
}
