//! Tells the names of secrets from other names.

/// Words that mark a secret, also as the end of a longer word such as `PGPASSWORD`.
const SECRET_WORDS: &str = "token secret password passwd passphrase credential credentials authorization \
    cookie cookies apikey";

/// Words that mark a secret in a name, and are too common before a colon in prose.
const NAME_WORDS: &str = "auth bearer webhook webhooks passwords apikeys";

/// Words that mark a secret after another word, as in `OPENAI_KEY` and `DB_PASS`.
const QUALIFIED_WORDS: &str = "key pat pass pwd";

/// The words after which those mean something else.
const HARMLESS_QUALIFIERS: &str = "cache column config context data entry field first foreign group \
    handler hot id idempotency index input issue item label last lookup map meta multi must name \
    object option output parent partition primary project public result row second shortcut single \
    sort state step translation two unique";

/// The words after which `keys` and `tokens` are secrets. Most are no such thing, as in `max_tokens`.
const PLURAL_QUALIFIERS: &str = "api access private secret";

/// Last words that make a name tell about a secret, and not hold it: `token_limit`, `api_key_env`.
const HARMLESS_ENDINGS: &str = "budget count dir env expiry file length limit method mode path ref refs \
    size threshold timeout ttl type usage var";

/// Last words that mark a secret only in a URL's query, as in a signed address.
const QUERY_ENDINGS: &str = "sig signature key jwt hmac";

/// Words that mark a secret in the path of a file, as in `.netrc`, `id_rsa` and `site.pem`.
const FILE_WORDS: &str =
    "secrets netrc npmrc pypirc pgpass rsa dsa ecdsa pem jks keystore kubeconfig pfx";

/// The extensions of prose and code. A bundle's `auth.md` or `token.py` is about secrets, and holds none.
const AUTHORED_EXTENSIONS: &str = "md mdx py js mjs cjs ts sh rb go rs php";

/// Only so much of a name counts, since the text before a `:` can be of any length.
const LONGEST_NAME: usize = 128;

/// Whether a key has a word such as `token`. `apiKey` and `API_KEY_PROD` do; `max_tokens` does not.
pub fn is_secret_key(key: &str) -> bool {
    // In a sentence, a secret word tells of the value only if it comes last.
    let name = tail(key, LONGEST_NAME)
        .rsplit(char::is_whitespace)
        .next()
        .unwrap_or(key);
    has_secret_word(&words(name)) || (name.len() < key.len() && ends_in_secret_word(key))
}

/// Whether a file's path says that it holds a secret. `is_own` is for one that no bundle has shipped.
pub fn is_secret_file(path: &str, is_own: bool) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let extension = name.rsplit('.').next().unwrap_or(name);
    if !is_own && is_among(AUTHORED_EXTENSIONS, extension) {
        return false;
    }
    name.split('.').any(is_secret_key)
        || name.starts_with("id_ed25519")
        || matches!(extension, "key" | "p12")
        || words(path).iter().any(|word| is_among(FILE_WORDS, word))
}

/// Whether the last name in a text is a secret's. Of `auth.py` and `auth/notes` that is the last part.
pub fn ends_in_secret_name(text: &str) -> bool {
    let mut names = tail(text, LONGEST_NAME)
        .rsplit(|it: char| !it.is_alphanumeric() && !matches!(it, '_' | '-'));
    let name = names.next().unwrap_or_default();
    // `Auth: sign in first` is prose.
    let is_prose = name
        .strip_prefix(char::is_uppercase)
        .is_some_and(|rest| rest.chars().all(char::is_lowercase));
    !is_prose && has_secret_word(&words(name))
}

/// Whether a text ends in `token`, in `API key` or in a name such as `openai.key`.
pub fn ends_in_secret_word(text: &str) -> bool {
    const LONGEST_TWO_WORDS: usize = 32;
    let text = tail(text, LONGEST_TWO_WORDS);
    if !text.ends_with(char::is_alphanumeric) {
        return false;
    }
    let mut pieces = text.rsplit(char::is_whitespace).map(words);
    let name = pieces.next().unwrap_or_default();
    match name.as_slice() {
        [.., last] if is_secret_word(last) => true,
        [.., qualifier, last] => is_qualified_secret(qualifier, last),
        [last] if last == "key" => {
            let before = pieces.next().unwrap_or_default();
            before
                .last()
                .is_some_and(|it| is_among(PLURAL_QUALIFIERS, it))
        }
        _ => false,
    }
}

/// Whether a parameter of a URL's query holds a secret.
pub fn is_secret_parameter(name: &str) -> bool {
    let name = words(tail(name, LONGEST_NAME));
    has_secret_word(&name) || name.last().is_some_and(|it| is_among(QUERY_ENDINGS, it))
}

fn has_secret_word(words: &[String]) -> bool {
    let mut pairs = words.windows(2);
    let has_any = words
        .iter()
        .any(|it| is_secret_word(it) || is_among(NAME_WORDS, it))
        || pairs.any(|pair| is_qualified_secret(&pair[0], &pair[1]));
    has_any
        && !words
            .last()
            .is_some_and(|it| is_among(HARMLESS_ENDINGS, it))
}

fn is_secret_word(word: &str) -> bool {
    SECRET_WORDS.split(' ').any(|secret| word.ends_with(secret))
}

fn is_qualified_secret(qualifier: &str, word: &str) -> bool {
    match word {
        "keys" | "tokens" => is_among(PLURAL_QUALIFIERS, qualifier),
        _ => is_among(QUALIFIED_WORDS, word) && !is_among(HARMLESS_QUALIFIERS, qualifier),
    }
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn tail(name: &str, bytes: usize) -> &str {
    &name[name.ceil_char_boundary(name.len().saturating_sub(bytes))..]
}

/// The words of a name in lower case. The number in `TOKEN2` is no part of its word.
fn words(name: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for letter in name.chars() {
        let starts_word = !previous.is_alphanumeric()
            || (previous.is_lowercase() && letter.is_uppercase())
            || previous.is_numeric() != letter.is_numeric();
        match words.last_mut() {
            _ if !letter.is_alphanumeric() => {}
            Some(word) if !starts_word => word.push(letter.to_ascii_lowercase()),
            _ => words.push(letter.to_ascii_lowercase().into()),
        }
        previous = letter;
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::redact::mask_text;

    #[test]
    fn common_names_of_secrets_are_told_from_their_look_alikes() {
        let secrets = "apiKey X-Api-Key OPENAI_KEY stripeKey GITHUB_PAT Cookie Set-Cookie DB_PASS \
            MYSQL_PWD --license-key SECRET_KEY_BASE API_KEY_PROD TOKEN_GITHUB OPENAI_API_KEY_2 \
            API_KEYS BASIC_AUTH BEARER SLACK_WEBHOOK_URL PGPASSWORD TOKEN2 S3_KEY \
            PASSWORD_OF_THE_REPORTING_DATABASE_IN_PRODUCTION";
        for name in secrets.split(' ') {
            assert!(is_secret_key(name), "{name}");
            for line in [format!("{name}=x1"), format!("  \"{name}\": \"x1\",")] {
                assert!(!mask_text(&line).contains("x1"), "{line}");
            }
        }
        assert!(is_secret_key("Your API key"));
        let others = "max_tokens,key,--key,sort_key,PUBLIC_KEY,monkey,bypass,first_pass,path,PWD,\
            press any key,token_limit,api_key_env,author,tokenizer,sort_keys,a token is spent";
        for name in others.split(',') {
            assert!(!is_secret_key(name), "{name}");
            assert!(mask_text(&format!("{name}: x1")).contains("x1"), "{name}");
        }
    }

    #[test]
    fn a_webhook_is_masked_and_other_addresses_are_not() {
        for webhook in [
            "https://hooks.slack.com/services/T0/B0/x1",
            "https://discord.com/api/webhooks/1/x1aaaaaaaaaaaaaaaaaa",
        ] {
            assert!(!mask_text(webhook).contains("x1"), "{webhook}");
        }
        for harmless in [
            "https://auth-server:8443/b.zip",
            "https://auth.example.com:8443/b.zip",
            "https://docs.example.com/webhooks/about-webhook-deliveries",
            "src/token_store.py: line 3",
            "Auth: sign in first",
        ] {
            assert_eq!(mask_text(harmless), harmless);
        }
    }
}
