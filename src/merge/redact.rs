//! Masks what looks like a secret in any text.

use std::borrow::Cow;

pub const MASK: &str = "********";

const ENDINGS: [&str; 13] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "credentials",
    "authorization",
    "apikey",
    "api_key",
    "private_key",
    "access_key",
    "secret_key",
];

/// Last words that mark a secret only in a URL's query, as in a signed address.
const QUERY_ENDINGS: [&str; 6] = ["sig", "signature", "key", "auth", "jwt", "hmac"];

/// Whether a key ends in a word such as `token`. `apiKey` and `X-Api-Key` do; `max_tokens` does not.
pub(super) fn is_secret_key(key: &str) -> bool {
    ends_in(key, &ENDINGS)
}

fn ends_in(key: &str, endings: &[&str]) -> bool {
    let (mut words, mut after_lower) = (String::from("_"), false);
    for letter in key[key.ceil_char_boundary(key.len().saturating_sub(32))..].chars() {
        if after_lower && letter.is_uppercase() {
            words.push('_');
        }
        after_lower = letter.is_lowercase();
        words.push(if letter.is_alphanumeric() {
            letter.to_ascii_lowercase()
        } else {
            '_'
        });
    }
    endings.iter().any(|ending| {
        words
            .strip_suffix(ending)
            .is_some_and(|before| before.ends_with('_'))
    })
}

/// An empty value, or a reference to the environment, gives nothing away and is worth seeing.
pub(super) fn is_placeholder(value: &str) -> bool {
    let variable = value
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'));
    value.is_empty()
        || variable.is_some_and(|name| {
            name.chars()
                .all(|letter| letter.is_alphanumeric() || letter == '_')
        })
}

/// Masks what looks like `token: value`, `TOKEN=value` or `https://user:password@host` in any text.
pub fn mask_text(text: &str) -> Cow<'_, str> {
    let (mut shown, mut copied) = (String::new(), 0);
    for at in memchr::memchr3_iter(b':', b'=', b'-', text.as_bytes()) {
        let secret = match text.as_bytes()[at] {
            _ if at < copied => None,
            b'-' => private_key(text, at).or_else(|| flag_value(text, at)),
            _ => url_credentials(text, at)
                .or_else(|| query_secret(text, at))
                .or_else(|| assigned_secret(text, at)),
        };
        if let Some(range) = secret {
            shown.extend([&text[copied..range.start], MASK]);
            copied = range.end;
        }
    }
    if copied == 0 {
        text.into()
    } else {
        (shown + &text[copied..]).into()
    }
}

fn url_credentials(text: &str, colon: usize) -> Option<std::ops::Range<usize>> {
    let rest = text[colon..].strip_prefix("://")?;
    let authority = &rest[..rest
        .find(|next: char| next.is_whitespace() || "/\"'?#".contains(next))
        .unwrap_or(rest.len())];
    // What looks like a port and is no number is the start of a password with a bare `/`, `?` or `#` in it.
    let is_cut = authority
        .rsplit(['@', ']'])
        .next()?
        .split_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let word = rest
        .split(|next: char| next.is_whitespace() || "\"'".contains(next))
        .next()?;
    let (user, _) = if is_cut { word } else { authority }.rsplit_once('@')?;
    // `ssh://git@host` names a user. Over HTTP a lone name is often a token.
    let is_secret =
        user.contains(':') || text[..colon].ends_with("http") || text[..colon].ends_with("https");
    is_secret.then_some(colon + 3..colon + 3 + user.len())
}

fn query_secret(text: &str, equals: usize) -> Option<std::ops::Range<usize>> {
    let rest = text[equals..].strip_prefix('=')?;
    let before = text[..equals]
        .trim_end_matches(|letter: char| letter.is_alphanumeric() || "-_".contains(letter));
    let name = &text[before.len()..equals];
    let is_parameter = before.ends_with(['?', '&']) || before.ends_with("&amp;");
    if !is_parameter || !(ends_in(name, &QUERY_ENDINGS) || is_secret_key(name)) {
        return None;
    }
    let value = rest
        .split(|next: char| next.is_whitespace() || "&\"`".contains(next))
        .next()?;
    let value = value.split("#subdirectory=").next()?;
    (!is_placeholder(value)).then_some(equals + 1..equals + 1 + value.len())
}

/// Whether the key that `before` ends in begins its line, as in a `.env` file.
fn starts_line(before: &str) -> bool {
    let before = before
        .trim_end_matches(' ')
        .trim_end_matches(|letter: char| letter.is_alphanumeric() || "_.".contains(letter));
    let before = before
        .trim_end_matches("export ")
        .trim_end_matches([' ', '\t']);
    before.is_empty() || before.ends_with('\n')
}

/// The body of a private key in PEM form, whose first line starts at `dashes`.
fn private_key(text: &str, dashes: usize) -> Option<std::ops::Range<usize>> {
    let rest = text[dashes..].strip_prefix("-----BEGIN ")?;
    let (label, _) = rest[..rest.floor_char_boundary(64)].split_once("-----")?;
    // A sentence may quote the first line.
    let is_key = |body: &&str| {
        label.contains("PRIVATE KEY")
            && (!body.starts_with([' ', '`', '.', ','])
                || body[1..].starts_with(char::is_uppercase))
    };
    let body = Some(&rest[label.len() + 5..]).filter(is_key)?.trim_start();
    let start = text.len() - body.len();
    let length = body[..body.find("-----END ").unwrap_or(body.len())]
        .trim_end()
        .len();
    (length > 0).then_some(start..start + length)
}

/// The word after a flag such as `--token`, which starts at `dashes`.
fn flag_value(text: &str, dashes: usize) -> Option<std::ops::Range<usize>> {
    let is_first =
        !text[..dashes].ends_with(|letter: char| letter.is_alphanumeric() || letter == '-');
    let flag = text[dashes..].strip_prefix("--").filter(|_| is_first)?;
    let (name, rest) =
        flag.split_at(flag.find(|letter: char| !letter.is_alphanumeric() && letter != '-')?);
    let value = rest
        .strip_prefix(' ')
        .filter(|_| is_secret_key(name))?
        .split([' ', '\n', '"', '\'', '`'])
        .next()?;
    let start = text.len() - rest.len() + 1;
    (!is_placeholder(value) && !value.starts_with('-')).then_some(start..start + value.len())
}

/// Whether a line is like `NAME="text`, and not the end of a base64 value.
fn opens_quote(line: &str) -> bool {
    let value = line.split_once('=').map_or("", |(_, value)| value.trim());
    value.starts_with(['"', '\'']) && value.len() > 1
}

fn assigned_secret(text: &str, mark: usize) -> Option<std::ops::Range<usize>> {
    if !is_secret_key(text[..mark].trim_end_matches([' ', '\t', '"', '\''])) {
        return None;
    }
    let value = text[mark + 1..].trim_start_matches([' ', '\t']);
    // Each search stops at the value's end, since one long line may hold many secrets.
    let until = |stops: &[char]| value.find(stops).unwrap_or(value.len());
    let start = text.len() - value.len();
    let (start, length) = match value.chars().next()? {
        '{' | '[' => return None,
        '-' if private_key(text, start).is_some() => return None,
        // The value may stand on the next line, unless that holds a key of its own.
        '\n' => {
            let line = value[1..]
                .lines()
                .next()
                .filter(|line| line.starts_with([' ', '\t']))?;
            let is_key = line.contains(": ") || line.trim_end().ends_with(':');
            (!is_key).then(|| {
                (
                    start + 1 + line.len() - line.trim_start().len(),
                    line.trim().len(),
                )
            })?
        }
        '|' | '>' => {
            let (line, below) = value.split_at(until(&['\n']));
            let indented = below
                .split_inclusive('\n')
                .take_while(|line| line.starts_with([' ', '\t', '\n']));
            (
                start,
                value[..line.len() + indented.map(str::len).sum::<usize>()]
                    .trim_end()
                    .len(),
            )
        }
        '"' | '\'' if value.starts_with("\"\"\"") || value.starts_with("'''") => (
            start + 3,
            value[3..].find(&value[..3]).unwrap_or(value.len() - 3),
        ),
        quote @ ('"' | '\'') => {
            // In a `.env` file a quoted value runs on over its lines, up to the next that opens a quote of its own.
            let runs_on = text.as_bytes()[mark] == b'=' && starts_line(&text[..mark]);
            let closes = |(at, end): &(usize, &str)| match *end {
                "\n" if runs_on => value[at + 2..].lines().next().is_some_and(opens_quote),
                "\n" => !value[at + 2..].starts_with([' ', '\t']),
                _ => {
                    value[..=*at]
                        .bytes()
                        .rev()
                        .take_while(|byte| *byte == b'\\')
                        .count()
                        % 2
                        == 0
                }
            };
            let closing = value[1..].match_indices([quote, '\n']).find(closes);
            (start + 1, closing.map_or(value.len() - 1, |(at, _)| at))
        }
        _ if text.as_bytes()[mark] == b'=' && !starts_line(&text[..mark]) => {
            (start, until(&[' ', '&', '"', '`', '\n']))
        }
        _ => (start, value[..until(&['\n'])].trim_end().len()),
    };
    let secret = &text[start..start + length];
    let is_harmless =
        is_placeholder(secret) || matches!(secret.trim_end_matches(','), "true" | "false" | "null");
    (!is_harmless).then_some(start..start + length)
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
