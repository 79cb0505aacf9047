//! How Data Machine turns a name into a slug.

/// The name's ASCII words in lower case, joined by `-`; none if it has no such word.
pub fn portable(name: &str) -> Option<String> {
    let words: Vec<&str> = name
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    (!words.is_empty()).then(|| words.join("-").to_ascii_lowercase())
}
