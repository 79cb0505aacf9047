//! JSON, with comments and trailing commas, into the tree.

use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::{CollectOptions, ParseOptions};

use super::Fault;
use super::layout::{self, Comments, slice};
use super::tree::{Collection, Entry, Kind, Node, Style, hash_of};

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

pub fn parse(text: &str, nesting: usize) -> Result<Node<'_>, Fault> {
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &OPTIONS).map_err(
        |error| match error.kind() {
            ParseErrorKind::NestingDepthExceeded => Fault::too_deep(error.range().start, nesting),
            kind => Fault::new(error.range().start, kind.to_string()),
        },
    )?;
    let value = parsed
        .value
        .ok_or_else(|| Fault::new(0, "the file holds no JSON value"))?;
    let (start, end) = (value.start(), value.end());
    let mut node = build(text, value, 1, nesting)?;
    let indent = layout::indent_of(slice(text, layout::line_start(text, start), start));
    layout::lay_out_flow(text, &mut node, indent, Comments::Slashes);
    let document = Entry {
        indent,
        trail: slice(text, end, layout::line_end(text, end)),
        ..Entry::of(node)
    };
    let footer = slice(text, layout::next_line(text, end), text.len());
    Ok(layout::single_document(
        text,
        slice(text, 0, start),
        document,
        footer,
    ))
}

fn build<'a>(
    text: &'a str,
    value: ast::Value<'a>,
    depth: usize,
    nesting: usize,
) -> Result<Node<'a>, Fault> {
    let raw = slice(text, value.start(), value.end());
    let holding = |entries: Result<_, Fault>| {
        Ok(Collection {
            entries: entries?,
            ..Collection::default()
        })
    };
    Ok(match value {
        ast::Value::NullKeyword(_) => Node::scalar(Kind::Null, "", Style::Plain, raw),
        ast::Value::BooleanLit(_) => Node::scalar(Kind::Bool, raw, Style::Plain, raw),
        ast::Value::NumberLit(_) => Node {
            hash: number_hash(raw),
            ..Node::scalar(Kind::Number, raw, Style::Plain, raw)
        },
        ast::Value::StringLit(string) => {
            Node::scalar(Kind::String, string.value, Style::Quoted, raw)
        }
        nested if depth > nesting => return Err(Fault::too_deep(nested.start(), nesting)),
        ast::Value::Array(array) => {
            let items = array
                .elements
                .into_iter()
                .map(|item| build(text, item, depth + 1, nesting).map(Entry::of));
            Node::list(holding(items.collect())?, Style::Flow, raw)
        }
        ast::Value::Object(object) => {
            let fields = object.properties.into_iter().map(|field| {
                let (name, value) = (field.name.range(), field.value.range());
                Ok(Entry {
                    key: match field.name {
                        ast::ObjectPropName::String(name) => name.value,
                        ast::ObjectPropName::Word(name) => name.value.into(),
                    },
                    label: slice(text, name.start, name.end),
                    gap: slice(text, name.end, value.start),
                    whole: slice(text, name.start, value.end),
                    ..Entry::of(build(text, field.value, depth + 1, nesting)?)
                })
            });
            Node::map(holding(fields.collect())?, Style::Flow, raw)
        }
    })
}

/// The same for `1.10`, `1.1` and `11e-1`, since hosts respell numbers; exact however many digits there are.
pub fn number_hash(spelled: &str) -> u64 {
    let (mantissa, exponent) = spelled.split_once(['e', 'E']).unwrap_or((spelled, "0"));
    let Ok(exponent) = exponent.parse::<i32>() else {
        return hash_of((Kind::Number, spelled));
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{}{fraction}", whole.trim_start_matches('-'));
    let significant = digits.trim_end_matches('0');
    let scale =
        i64::from(exponent) - fraction.len() as i64 + (digits.len() - significant.len()) as i64;
    let significant = significant.trim_start_matches('0');
    hash_of((
        Kind::Number,
        (!significant.is_empty()).then_some((whole.starts_with('-'), significant, scale)),
    ))
}
