//! Tells the names of secrets from other names.

/// Last words that always mark a secret.
const ENDINGS: [&str; 15] = [
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "credential",
    "credentials",
    "authorization",
    "cookie",
    "cookies",
    "apikey",
    "api_key",
    "private_key",
    "access_key",
    "secret_key",
];

/// Last words that mark a secret after another word, as in `OPENAI_KEY` and `DB_PASS`.
const QUALIFIED_ENDINGS: [&str; 4] = ["key", "pat", "pass", "pwd"];

/// The words after which those mean something else.
const HARMLESS_QUALIFIERS: &str = "cache column config context data entry field first foreign group \
    handler hot id idempotency index input issue item label last lookup map meta multi must name \
    object option output parent partition primary project public result row second shortcut single \
    sort state step translation two unique";

/// Last words that mark a secret only in a URL's query, as in a signed address.
const QUERY_ENDINGS: [&str; 6] = ["sig", "signature", "key", "auth", "jwt", "hmac"];

/// Only the end of a name counts, and the text before a `:` can be of any length.
const LONGEST_COMPARED: usize = 32;

/// Whether a key ends in a word such as `token`. `apiKey` and `X-Api-Key` do; `max_tokens` does not.
pub fn is_secret_key(key: &str) -> bool {
    let key = tail(key);
    if ends_in(&words(key), &ENDINGS) {
        return true;
    }
    // In a sentence, the word before "key" or "pass" is no part of a name.
    let name = words(key.rsplit(char::is_whitespace).next().unwrap_or(key));
    let mut backwards = name.rsplit('_');
    let (Some(last), Some(qualifier)) = (backwards.next(), backwards.next()) else {
        return false;
    };
    QUALIFIED_ENDINGS.contains(&last)
        && !qualifier.is_empty()
        && !HARMLESS_QUALIFIERS.split(' ').any(|word| word == qualifier)
}

/// Whether a parameter of a URL's query holds a secret.
pub fn is_secret_parameter(name: &str) -> bool {
    is_secret_key(name) || ends_in(&words(tail(name)), &QUERY_ENDINGS)
}

fn tail(name: &str) -> &str {
    &name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_COMPARED))..]
}

/// A name in lower case, with `_` before each of its words.
fn words(name: &str) -> String {
    let mut words = String::from("_");
    let mut follows_lower_case = false;
    for letter in name.chars() {
        if follows_lower_case && letter.is_uppercase() {
            words.push('_');
        }
        follows_lower_case = letter.is_lowercase();
        if letter.is_alphanumeric() {
            words.push(letter.to_ascii_lowercase());
        } else {
            words.push('_');
        }
    }
    words
}

fn ends_in(words: &str, endings: &[&str]) -> bool {
    let mut starts = endings.iter().filter_map(|end| words.strip_suffix(end));
    starts.any(|start| start.ends_with('_'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_names_of_secrets_are_told_from_their_look_alikes() {
        let secrets = "apiKey X-Api-Key OPENAI_KEY stripeKey GITHUB_PAT Cookie Set-Cookie DB_PASS \
            MYSQL_PWD --license-key";
        for name in secrets.split(' ') {
            assert!(is_secret_key(name), "{name}");
        }
        let others = "max_tokens,key,--key,sort_key,PUBLIC_KEY,monkey,bypass,first_pass,path,PWD,\
            press any key";
        for name in others.split(',') {
            assert!(!is_secret_key(name), "{name}");
        }
    }
}
