//! Masks what looks like a secret in any text. `merge::Redactor` builds on this, and also goes by fields and policy.

mod names;

use std::borrow::Cow;
use std::ops::Range;

use names::{ends_in_secret_name, ends_in_secret_word, is_secret_parameter};
pub use names::{is_secret_file, is_secret_key};

/// The text that is shown in place of a secret.
pub const MASK: &str = "********";

/// Whether a value is empty or refers to the environment, and so gives nothing away.
pub fn is_placeholder(value: &str) -> bool {
    let variable = value
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'));
    value.is_empty() || variable.is_some_and(|name| name.chars().all(is_word_letter))
}

fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn is_flag_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '-'
}

/// Masks what looks like `token: value`, `TOKEN=value` or `https://user:password@host` in any text.
pub fn mask_text(text: &str) -> Cow<'_, str> {
    match secret_spans(text) {
        spans if spans.is_empty() => text.into(),
        spans => mask_spans(text, spans, MASK).into(),
    }
}

/// The slices of `text` that look like secrets.
pub fn secret_spans(text: &str) -> Vec<&str> {
    let mut spans = Vec::new();
    let mut searched = 0;
    for (at, byte) in text.bytes().enumerate() {
        if at < searched || !matches!(byte, b':' | b'=' | b'-' | b'>') {
            continue;
        }
        let secret = if byte == b'-' {
            private_key(text, at)
                .or_else(|| flag_value(text, at))
                .or_else(|| login_flag(text, at))
        } else if byte == b'>' {
            element_value(text, at)
        } else {
            url_credentials(text, at)
                .or_else(|| webhook_path(text, at))
                .or_else(|| query_secret(text, at))
                .or_else(|| assigned_secret(text, at))
        };
        if let Some(range) = secret {
            searched = range.end;
            spans.push(&text[range]);
        }
    }
    spans
}

/// `text` with `mask` in place of each of these slices of it, which may overlap.
pub fn mask_spans(text: &str, mut spans: Vec<&str>, mask: &str) -> String {
    spans
        .retain(|span| !span.is_empty() && text.as_bytes().as_ptr_range().contains(&span.as_ptr()));
    spans.sort_by_key(|span| span.as_ptr());
    let mut shown = String::new();
    let mut copied = 0;
    for span in spans {
        let range = range_of(text, span);
        if range.start >= copied {
            shown.extend([&text[copied..range.start], mask]);
        }
        copied = copied.max(range.end);
    }
    shown + &text[copied..]
}

/// The start of `text`, up to white space or one of `stops`.
fn first_word<'t>(text: &'t str, stops: &str) -> &'t str {
    let end = text.find(|letter: char| letter.is_whitespace() || stops.contains(letter));
    &text[..end.unwrap_or(text.len())]
}

/// The start of `text`, up to one of `stops`. Each search ends there, since a long line may hold many secrets.
fn until<'t>(text: &'t str, stops: &[char]) -> &'t str {
    &text[..text.find(stops).unwrap_or(text.len())]
}

/// The range that a slice of `text` takes up in it.
pub fn range_of(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// The login of a URL whose `://` starts at `colon`.
fn url_credentials(text: &str, colon: usize) -> Option<Range<usize>> {
    let rest = text[colon..].strip_prefix("://")?;
    let mut authority = first_word(rest, "/\"'?#");
    // What looks like a port and is no number is the start of a password with a bare `/`, `?` or `#` in it.
    let host = authority.rsplit(['@', ']']).next()?;
    if let Some((_, port)) = host.split_once(':')
        && port.parse::<u16>().is_err()
    {
        authority = first_word(rest, "\"'");
    }
    let (login, _) = authority.rsplit_once('@')?;
    // `ssh://git@host` names a user. Over HTTP a lone name is often a token.
    let is_http = text[..colon].ends_with("http") || text[..colon].ends_with("https");
    if !login.contains(':') && !is_http {
        return None;
    }
    Some(range_of(text, login))
}

/// The path of a webhook's URL whose `://` starts at `colon`. Whoever knows it can post there.
fn webhook_path(text: &str, colon: usize) -> Option<Range<usize>> {
    const SHORTEST_KEY: usize = 16;
    let rest = text[colon..].strip_prefix("://")?;
    let host = first_word(rest, "/\"'`");
    // Ending at the next `:` keeps a long run of URLs from being read once for each.
    let path = first_word(rest[host.len()..].strip_prefix('/')?, "\"'`)<>?#:");
    let (folders, last) = path.trim_end_matches('/').rsplit_once('/')?;
    let is_key = last.len() >= SHORTEST_KEY && last.contains(|it: char| it.is_ascii_digit());
    let mut steps = folders.split('/');
    let is_webhook = steps.any(|step| matches!(step, "webhook" | "webhooks" | "webhookb2"));
    if !(host.starts_with("hooks.") || (is_webhook && is_key)) || path.contains('$') {
        return None;
    }
    Some(range_of(text, path))
}

/// The value of a URL's parameter whose `=` is at `equals`.
fn query_secret(text: &str, equals: usize) -> Option<Range<usize>> {
    let rest = text[equals..].strip_prefix('=')?;
    let before = text[..equals].trim_end_matches(|letter| is_flag_letter(letter) || letter == '_');
    let is_parameter = before.ends_with(['?', '&']) || before.ends_with("&amp;");
    if !is_parameter || !is_secret_parameter(&text[before.len()..equals]) {
        return None;
    }
    let value = first_word(rest, "&\"`").split("#subdirectory=").next()?;
    if is_placeholder(value) {
        return None;
    }
    Some(range_of(text, value))
}

/// The body of a private key in PEM form, whose first line starts at `dashes`.
fn private_key(text: &str, dashes: usize) -> Option<Range<usize>> {
    let rest = text[dashes..].strip_prefix("-----BEGIN ")?;
    let (label, _) = rest[..rest.floor_char_boundary(64)].split_once("-----")?;
    let after = &rest[label.len() + "-----".len()..];
    // A sentence may quote the first line.
    let is_quoted =
        after.starts_with([' ', '`', '.', ',']) && !after[1..].starts_with(char::is_uppercase);
    if !label.contains("PRIVATE KEY") || is_quoted {
        return None;
    }
    let body = after.split("-----END ").next()?.trim();
    if body.is_empty() {
        return None;
    }
    Some(range_of(text, body))
}

/// The word after a flag such as `--token`, which starts at `dashes`.
fn flag_value(text: &str, dashes: usize) -> Option<Range<usize>> {
    if text[..dashes].ends_with(is_flag_letter) {
        return None;
    }
    let flag = text[dashes..].strip_prefix("--")?;
    let (name, rest) = flag.split_at(flag.find(|letter| !is_flag_letter(letter))?);
    if !is_secret_key(name) {
        return None;
    }
    let value = until(rest.strip_prefix(' ')?, &[' ', '\n', '"', '\'', '`']);
    if is_placeholder(value) || value.starts_with('-') {
        return None;
    }
    Some(range_of(text, value))
}

/// The password in curl's `-u user:password`, whose flag starts at `dash`.
fn login_flag(text: &str, dash: usize) -> Option<Range<usize>> {
    const LONGEST_COMMAND: usize = 512;
    let rest = ["-u ", "--user "]
        .iter()
        .find_map(|flag| text[dash..].strip_prefix(flag))?;
    // Other programs take a user and a group there.
    let before = &text[text.ceil_char_boundary(dash.saturating_sub(LONGEST_COMMAND))..dash];
    if !before.ends_with(char::is_whitespace) || !before.contains("curl ") {
        return None;
    }
    let (_, password) = first_word(rest.trim_start_matches(['"', '\'']), "\"'`").split_once(':')?;
    is_literal(password).then(|| range_of(text, password))
}

/// The one word in an element such as `<password>`, whose opening tag ends at `bracket`.
fn element_value(text: &str, bracket: usize) -> Option<Range<usize>> {
    let value = first_word(&text[bracket + 1..], "<>");
    let closing = text[bracket + 1 + value.len()..].strip_prefix("</")?;
    let name = first_word(closing, "<>");
    let is_secret = text[..bracket].ends_with(name) && is_secret_key(name) && is_literal(value);
    is_secret.then(|| range_of(text, value))
}

/// A mask must not hide a variable, or a command that a shell would run.
fn is_literal(word: &str) -> bool {
    !word.is_empty() && !word.contains(['$', ';', '|', '&', '(', '<', '>'])
}

/// The way in which a key is joined to its value.
#[derive(Clone, Copy, PartialEq)]
enum AssignmentStyle {
    /// `key: value`.
    Colon,
    /// `KEY=value` at the start of a line, as in a `.env` file.
    EqualsLine,
    /// `key=value` among other words.
    EqualsWord,
}

impl AssignmentStyle {
    fn at(text: &str, mark: usize) -> AssignmentStyle {
        if text[mark..].starts_with(':') {
            return AssignmentStyle::Colon;
        }
        let before_key = text[..mark]
            .trim_end_matches(' ')
            .trim_end_matches(|letter| is_word_letter(letter) || letter == '.')
            .trim_end_matches("export ")
            .trim_end_matches([' ', '\t']);
        if before_key.is_empty() || before_key.ends_with('\n') {
            AssignmentStyle::EqualsLine
        } else {
            AssignmentStyle::EqualsWord
        }
    }
}

/// The value of a secret's key, whose `:` or `=` is at `mark`.
fn assigned_secret(text: &str, mark: usize) -> Option<Range<usize>> {
    let before = text[..mark].trim_end_matches([' ', '\t', '"', '\'']);
    // A colon with no space after it may be that of `auth-server:8080`.
    let is_assignment =
        !text[mark..].starts_with(':') || text[mark + 1..].starts_with([' ', '\t', '\n', '"']);
    if !(ends_in_secret_word(before) || (is_assignment && ends_in_secret_name(before))) {
        return None;
    }
    let assignment = AssignmentStyle::at(text, mark);
    let rest = text[mark + 1..].trim_start_matches([' ', '\t']);
    let secret = match rest.chars().next()? {
        '{' | '[' => return None,
        '-' if private_key(text, text.len() - rest.len()).is_some() => return None,
        '\n' => value_on_next_line(&rest[1..])?,
        '|' | '>' => block_scalar(rest),
        '"' | '\'' if rest.starts_with("\"\"\"") || rest.starts_with("'''") => {
            let (quotes, inside) = rest.split_at(3);
            inside.split(quotes).next()?
        }
        quote @ ('"' | '\'') => quoted_value(&rest[1..], quote, assignment),
        _ if assignment == AssignmentStyle::EqualsWord => until(rest, &[' ', '&', '"', '`', '\n']),
        _ => until(rest, &['\n']).trim_end(),
    };
    let is_keyword = matches!(secret.trim_end_matches(','), "true" | "false" | "null");
    if is_keyword || is_placeholder(secret) {
        return None;
    }
    Some(range_of(text, secret))
}

/// An indented first line, unless that holds a key of its own.
fn value_on_next_line(below: &str) -> Option<&str> {
    let line = below.lines().next()?;
    let is_key = line.contains(": ") || line.trim_end().ends_with(':');
    if is_key || !line.starts_with([' ', '\t']) {
        return None;
    }
    Some(line.trim())
}

/// The first line, with the indented lines below it.
fn block_scalar(rest: &str) -> &str {
    let header = until(rest, &['\n']);
    let below = rest[header.len()..].split_inclusive('\n');
    let indented = below.take_while(|line| line.starts_with([' ', '\t', '\n']));
    let length = header.len() + indented.map(str::len).sum::<usize>();
    rest[..length].trim_end()
}

/// The text after an opening quote, up to where it closes or cannot go on.
fn quoted_value(inside: &str, quote: char, assignment: AssignmentStyle) -> &str {
    for (at, found) in inside.match_indices([quote, '\n']) {
        let after = &inside[at + 1..];
        let ends_here = if found != "\n" {
            let backslashes = at - inside[..at].trim_end_matches('\\').len();
            backslashes.is_multiple_of(2)
        } else if assignment == AssignmentStyle::EqualsLine {
            // In a `.env` file a quoted value runs on over its lines, up to the next that opens a quote of its own.
            after.lines().next().is_some_and(opens_quote)
        } else {
            !after.starts_with([' ', '\t'])
        };
        if ends_here {
            return &inside[..at];
        }
    }
    inside
}

/// Whether a line is like `NAME="text`, and not the end of a base64 value.
fn opens_quote(line: &str) -> bool {
    let value = line.split_once('=').map_or("", |(_, value)| value.trim());
    value.starts_with(['"', '\'']) && value.len() > 1
}

/// Masks the secrets in the URLs of a message.
pub fn mask_urls(message: &str) -> String {
    let mut masked = String::with_capacity(message.len());
    for word in message.split_inclusive(' ') {
        if word.contains("://") {
            masked.push_str(&mask_text(word));
        } else {
            masked.push_str(word);
        }
    }
    masked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_password_of_curl_and_of_an_element_is_masked() {
        for text in [
            "curl -s -u bob:PW x",
            "curl \\\n --user 'bob:PW'",
            "<password>PW</password>",
        ] {
            assert_eq!(mask_text(text), text.replace("PW", MASK));
        }
        for text in [
            "docker run -u 1000:1000",
            "curl -u bob:$PW",
            "<name>PW</name>",
            "<token>a b</token>",
        ] {
            assert_eq!(mask_text(text), text);
        }
    }
}
