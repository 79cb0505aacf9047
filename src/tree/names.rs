//! File names as the disks of macOS and Windows read them.

use icu_normalizer::DecomposingNormalizerBorrowed;

/// Equal for names or paths that such a disk takes for the same. APFS ignores case and whether
/// accents are composed, and HFS+ also passes over some invisible characters.
pub fn folded_name(name: &str) -> String {
    if name.is_ascii() {
        return name.to_ascii_lowercase();
    }
    let decomposed = DecomposingNormalizerBorrowed::new_nfd().normalize(name);
    let letters = decomposed.chars().filter(|letter| !is_passed_over(*letter));
    // By way of upper case, `ß` meets `ss`, and both forms of a small sigma meet.
    letters
        .flat_map(char::to_uppercase)
        .flat_map(char::to_lowercase)
        .collect()
}

/// Whether git would take a folder of this name for its own, on some disk.
pub fn is_git_folder(name: &str) -> bool {
    // Folding allocates, so most names are ruled out first.
    let visible = name.trim_start_matches(is_passed_over);
    visible.starts_with('.') && folded_name(name) == ".git"
}

/// Whether Windows opens a device for this name. Since Windows 11, `aux.md` is an ordinary file.
pub(super) fn is_device_name(name: &str) -> bool {
    name.len() <= 4
        && matches!(
            name.to_ascii_uppercase().as_bytes(),
            b"CON"
                | b"PRN"
                | b"AUX"
                | b"NUL"
                | [b'C', b'O', b'M', b'1'..=b'9']
                | [b'L', b'P', b'T', b'1'..=b'9']
        )
}

fn is_passed_over(letter: char) -> bool {
    matches!(
        letter,
        '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}'
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_a_mac_cannot_tell_apart_fold_alike() {
        for (one, other) in [
            ("Notes/SKILL.md", "notes/skill.md"),
            ("Caf\u{e9}.md", "cafe\u{301}.md"),
            ("ΟΔΟΣ", "οδοσ"),
            ("οδος", "οδοσ"),
            ("straße", "STRASSE"),
        ] {
            assert_eq!(folded_name(one), folded_name(other));
        }
        assert_ne!(folded_name("caf\u{e9}"), folded_name("cafe"));
    }

    #[test]
    fn a_disguised_git_folder_is_known() {
        assert!(is_git_folder(".GIT") && is_git_folder(".g\u{200c}it"));
        assert!(!is_git_folder(".github") && !is_git_folder(".g\u{ef}t"));
    }
}
