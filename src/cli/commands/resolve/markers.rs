//! Conflict markers, which exist only in the temporary copy that `resolve --edit` opens.

use similar::{DiffOp, DiffTag};

use crate::document::{DecodedText, FileFormat, lines};
use crate::error::{Error, Result};
use crate::merge::edit::with_document;

/// One file as live has it, and as it would be if its conflicts took the target.
#[derive(Clone, Copy)]
pub struct ConflictSides<'a> {
    pub file: &'a str,
    pub live: &'a str,
    pub target: &'a str,
    /// The limit on the file's depth of nesting.
    pub nesting: usize,
}

impl ConflictSides<'_> {
    /// Both variants as one text, with markers around each place where they differ.
    pub fn with_markers(&self) -> String {
        let live = lines::split(self.live);
        let target = lines::split(self.target);
        let operations = lines::diff(&live, &target);
        let mut out = String::new();
        for run in operations.chunk_by(|one, other| is_equal(one) == is_equal(other)) {
            let ours: String = run.iter().map(|op| live[op.old_range()].concat()).collect();
            if is_equal(&run[0]) {
                out += &ours;
                continue;
            }
            let theirs: String = run
                .iter()
                .map(|op| target[op.new_range()].concat())
                .collect();
            out += &format!("<<<<<<< live\n{ours}=======\n{theirs}>>>>>>> target\n");
        }
        out
    }

    /// The text that the editor saved, if it is fit to be written to live.
    pub fn accept(&self, edited: &[u8]) -> Result<String> {
        let file = self.file;
        let Some(text) = DecodedText::decode(edited) else {
            return Err(Error::new(format!("the edited {file} is not text")));
        };
        let fault = if let Some(index) = text.body.lines().position(is_marker) {
            format!("still has a conflict marker on line {}", index + 1)
        } else if text.body.trim().is_empty() {
            "is empty".to_owned()
        } else if let Some(key) = self.newly_repeated_key(edited)? {
            format!("has the key `{key}` twice")
        } else {
            return Ok(text.body.into_owned());
        };
        Err(Error::new(format!("the edited {file} {fault}")))
    }

    /// Finds a key that the edit has doubled, as removing only the markers does. Fails if the text does not parse.
    fn newly_repeated_key(&self, edited: &[u8]) -> Result<Option<String>> {
        if FileFormat::of(self.file).is_none() {
            return Ok(None);
        }
        let mut known = self.repeated_keys(self.live.as_bytes()).unwrap_or_default();
        known.extend(
            self.repeated_keys(self.target.as_bytes())
                .unwrap_or_default(),
        );
        let repeated = self.repeated_keys(edited)?;
        Ok(repeated.into_iter().find(|key| !known.contains(key)))
    }

    fn repeated_keys(&self, bytes: &[u8]) -> Result<Vec<String>> {
        with_document(self.file, bytes, self.nesting, |_, document| {
            let entries = document.data().repeated_keys();
            Ok(entries
                .iter()
                .map(|entry| entry.key().to_string())
                .collect())
        })
    }
}

fn is_equal(operation: &DiffOp) -> bool {
    operation.tag() == DiffTag::Equal
}

fn is_marker(line: &str) -> bool {
    line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>")
}
