//! The rule for `hidden-text`: a change brings hidden characters that were not there.

use super::edit::{EditExtent, EditInFile, Leaf};
use super::hidden::hidden_characters;

/// It looks at the text as it is saved, and at keys and values as they load, since escapes hide characters too.
pub fn adds_hidden_characters(subject: &EditInFile<'_>) -> bool {
    let EditInFile { file, edit, .. } = subject;
    if edit.extent == EditExtent::Content && !edit.removes {
        if file.old_state.is_none() && hidden_characters(file.path).next().is_some() {
            return true;
        }
        let hidden: Vec<char> = hidden_characters(&file.new_text).collect();
        if !hidden.is_empty() && has_more(&hidden, hidden_characters(file.old_text())) {
            return true;
        }
    }
    let hidden: Vec<char> = edit.gained.iter().flat_map(hidden_in).collect();
    has_more(&hidden, edit.lost.iter().flat_map(hidden_in))
}

fn hidden_in<'a>(leaf: &'a Leaf<'_>) -> impl Iterator<Item = char> + 'a {
    let texts = leaf.keys.iter().copied().chain([leaf.text]);
    texts.flat_map(hidden_characters)
}

/// Whether `new` is anything but `old` with some characters taken out.
fn has_more(new: &[char], mut old: impl Iterator<Item = char>) -> bool {
    !new.iter().all(|letter| old.any(|known| known == *letter))
}
