//! A file of installed, described by the pieces of released files that it is made of.
//!
//! An open conflict keeps its older value in installed, so such a file is in no release. A recipe
//! lets another clone make the very same bytes, and puts none of the text in the lock.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::tree::{Digest, FileKind, FileState};

/// How many hexadecimal digits of its digest name a released file.
const NAME_LENGTH: usize = 12;

const KINDS: [(&str, FileKind); 3] = [
    ("plain", FileKind::Plain),
    ("executable", FileKind::Executable),
    ("link", FileKind::Link),
];

/// Written as `absent`, or as a kind and pieces: `plain 9c1f02ab77e0:0-120 51be0d1c22aa:118-127`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum FileRecipe {
    /// Installed does not have the file.
    Absent,
    File(FileKind, Vec<RecipePiece>),
}

/// Some of a file's bytes.
#[derive(Clone, Debug, PartialEq)]
pub enum RecipePiece {
    /// All of the released file with this name.
    Whole(String),
    Part(String, Range<usize>),
    /// A byte that no released file has.
    Byte(u8),
}

impl FileRecipe {
    /// What recipes call the released file with this digest.
    pub fn name_of(digest: Digest) -> String {
        digest.to_string()[..NAME_LENGTH].to_owned()
    }

    /// The recipe for a file that some release has.
    pub fn copy_of(state: FileState) -> FileRecipe {
        FileRecipe::File(
            state.kind,
            vec![RecipePiece::Whole(FileRecipe::name_of(state.digest))],
        )
    }

    /// Covers `bytes` with the longest runs that the released files have. Of equals, the first wins.
    pub fn cover(kind: FileKind, bytes: &[u8], released: &[(Digest, Vec<u8>)]) -> FileRecipe {
        let mut pieces = Vec::new();
        let mut rest = bytes;
        while let Some(&first) = rest.first() {
            let mut best = RecipePiece::Byte(first);
            let mut longest = 0;
            for (digest, content) in released {
                if let Some(range) = longer_run(content, rest, longest) {
                    longest = range.len();
                    best = RecipePiece::Part(FileRecipe::name_of(*digest), range);
                }
            }
            pieces.push(best);
            rest = &rest[longest.max(1)..];
        }
        FileRecipe::File(kind, pieces)
    }

    /// The names of the released files that it takes pieces of.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.pieces().iter().filter_map(|piece| match piece {
            RecipePiece::Whole(name) | RecipePiece::Part(name, _) => Some(name.as_str()),
            RecipePiece::Byte(_) => None,
        })
    }

    /// The name of the released file that it is a copy of, if it is one.
    pub fn copied_name(&self) -> Option<&str> {
        match self.pieces() {
            [RecipePiece::Whole(name)] => Some(name),
            _ => None,
        }
    }

    /// Makes the file from the released files, by name. None if a piece is not there, or the file
    /// would have more than `most_bytes`.
    pub fn follow(&self, released: &HashMap<String, Vec<u8>>, most_bytes: u64) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for piece in self.pieces() {
            let part = match piece {
                RecipePiece::Whole(name) => released.get(name)?,
                RecipePiece::Part(name, range) => released.get(name)?.get(range.clone())?,
                RecipePiece::Byte(byte) => std::slice::from_ref(byte),
            };
            if (bytes.len() + part.len()) as u64 > most_bytes {
                return None;
            }
            bytes.extend_from_slice(part);
        }
        Some(bytes)
    }

    fn pieces(&self) -> &[RecipePiece] {
        match self {
            FileRecipe::Absent => &[],
            FileRecipe::File(_, pieces) => pieces,
        }
    }
}

/// Where `content` has the longest start of `wanted`, if that has more than `to_beat` bytes.
fn longer_run(content: &[u8], wanted: &[u8], to_beat: usize) -> Option<Range<usize>> {
    let mut best = None;
    let mut length = to_beat;
    let mut from = 0;
    while length < wanted.len()
        && let Some(offset) = memmem::find(&content[from..], &wanted[..=length])
    {
        let start = from + offset;
        let pairs = content[start..].iter().zip(wanted);
        length = pairs.take_while(|(one, other)| one == other).count();
        best = Some(start..start + length);
        from = start + 1;
    }
    best
}

impl fmt::Display for FileRecipe {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let FileRecipe::File(kind, pieces) = self else {
            return out.write_str("absent");
        };
        let (word, _) = KINDS
            .iter()
            .find(|(_, other)| other == kind)
            .ok_or(fmt::Error)?;
        out.write_str(word)?;
        for piece in pieces {
            match piece {
                RecipePiece::Whole(name) => write!(out, " {name}")?,
                RecipePiece::Part(name, range) => {
                    write!(out, " {name}:{}-{}", range.start, range.end)?
                }
                RecipePiece::Byte(byte) => write!(out, " x{byte:02x}")?,
            }
        }
        Ok(())
    }
}

impl FromStr for FileRecipe {
    type Err = Error;

    fn from_str(text: &str) -> Result<FileRecipe> {
        parse(text).ok_or_else(|| Error::invalid("this is not `absent`, or a kind and pieces"))
    }
}

fn parse(text: &str) -> Option<FileRecipe> {
    if text == "absent" {
        return Some(FileRecipe::Absent);
    }
    let mut words = text.split_whitespace();
    let first = words.next()?;
    let (_, kind) = KINDS.iter().find(|(word, _)| *word == first)?;
    let pieces = words.map(parse_piece).collect::<Option<_>>()?;
    Some(FileRecipe::File(*kind, pieces))
}

fn parse_piece(word: &str) -> Option<RecipePiece> {
    if let Some(digits) = word.strip_prefix('x') {
        return u8::from_str_radix(digits, 16).ok().map(RecipePiece::Byte);
    }
    let Some((name, range)) = word.split_once(':') else {
        return Some(RecipePiece::Whole(word.to_owned()));
    };
    let (start, end) = range.split_once('-')?;
    Some(RecipePiece::Part(
        name.to_owned(),
        start.parse().ok()?..end.parse().ok()?,
    ))
}

impl From<FileRecipe> for String {
    fn from(recipe: FileRecipe) -> String {
        recipe.to_string()
    }
}

impl TryFrom<String> for FileRecipe {
    type Error = Error;

    fn try_from(text: String) -> Result<FileRecipe> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn released(texts: &[&[u8]]) -> Vec<(Digest, Vec<u8>)> {
        let files = texts.iter().map(|text| (Digest::of(text), text.to_vec()));
        files.collect()
    }

    fn follow(recipe: &FileRecipe, released: &[(Digest, Vec<u8>)]) -> Vec<u8> {
        let files = released.iter().cloned();
        let by_name = files.map(|(digest, bytes)| (FileRecipe::name_of(digest), bytes));
        recipe.follow(&by_name.collect(), u64::MAX).unwrap()
    }

    #[test]
    fn a_held_value_takes_one_piece_of_the_older_release() {
        let files = released(&[b"a: 2\nkey: new\nz: 2\n", b"a: 1\nkey: old\nz: 1\n"]);
        let recipe = FileRecipe::cover(FileKind::Plain, b"a: 2\nkey: old\nz: 2\n", &files);
        let [new, old] = [0, 1].map(|index| FileRecipe::name_of(files[index].0));
        assert_eq!(
            recipe.to_string(),
            format!("plain {new}:0-10 {old}:10-17 {new}:3-5")
        );
    }

    #[test]
    fn any_bytes_come_back_from_their_written_recipe() {
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..500 {
            let [one, other, wanted] = [4, 4, 6].map(|letters| {
                let length = random.usize(..40);
                Vec::from_iter((0..length).map(|_| random.u8(..letters)))
            });
            let files = released(&[&one, &other]);
            let written = FileRecipe::cover(FileKind::Executable, &wanted, &files).to_string();
            assert_eq!(follow(&written.parse().unwrap(), &files), wanted);
        }
    }
}
