//! Reads and writes one case of `fixtures/merge/`, whose README describes both of its forms.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::Failed;

/// The parts that a case may have, in the order in which they are written.
const PARTS: [&str; 6] = [
    "installed",
    "live",
    "target",
    "expected",
    "conflicts",
    "recorded",
];

pub struct Case {
    path: PathBuf,
    /// The text above the first part.
    preamble: String,
    /// The name that the merged file goes by, which gives its format.
    pub file: String,
    parts: BTreeMap<&'static str, Vec<u8>>,
}

impl Case {
    pub fn read(path: &Path) -> Result<Case, Failed> {
        if path.is_dir() {
            Case::from_directory(path)
        } else {
            Case::from_file(path)
        }
    }

    fn from_file(path: &Path) -> Result<Case, Failed> {
        let mut preamble = String::new();
        let mut parts = BTreeMap::new();
        let mut current = None;
        for line in fs::read_to_string(path)?.split_inclusive('\n') {
            if let Some(name) = part_opened_by(line)? {
                if parts.insert(name, Vec::new()).is_some() {
                    return Err(format!("the part `{name}` is there twice").into());
                }
                current = Some(name);
            } else if let Some(name) = current {
                parts.entry(name).or_default().extend(line.bytes());
            } else {
                preamble += line;
            }
        }
        let file = preamble
            .lines()
            .find_map(|line| line.strip_prefix("file: "))
            .ok_or("it has no `file: NAME` line")?
            .to_owned();
        Ok(Case {
            path: path.to_owned(),
            preamble,
            file,
            parts,
        })
    }

    fn from_directory(path: &Path) -> Result<Case, Failed> {
        let mut file = None;
        let mut parts = BTreeMap::new();
        for entry in fs::read_dir(path)? {
            let entry = entry?.path();
            let name = part_named(&entry.file_stem().unwrap_or_default().to_string_lossy())?;
            if let ("live", Some(extension)) = (name, entry.extension()) {
                file = Some(format!("a.{}", extension.display()));
            }
            parts.insert(name, fs::read(&entry)?);
        }
        Ok(Case {
            path: path.to_owned(),
            preamble: String::new(),
            file: file.ok_or("it has no live.EXT")?,
            parts,
        })
    }

    pub fn optional(&self, name: &str) -> Option<&[u8]> {
        self.parts.get(name).map(Vec::as_slice)
    }

    pub fn required(&self, name: &str) -> Result<&[u8], Failed> {
        self.optional(name)
            .ok_or_else(|| format!("it has no part `{name}`").into())
    }

    /// Replaces or removes one part, here and on disk.
    pub fn store(&mut self, name: &'static str, content: Option<&[u8]>) -> Result<(), Failed> {
        if self.optional(name) == content {
            return Ok(());
        }
        match content {
            Some(content) => self.parts.insert(name, content.to_vec()),
            None => self.parts.remove(name),
        };
        if !self.path.is_dir() {
            return Ok(fs::write(&self.path, self.to_bytes())?);
        }
        let mut path = self.path.join(name);
        if name != "conflicts" {
            path.set_extension(Path::new(&self.file).extension().unwrap_or_default());
        }
        match content {
            Some(content) => fs::write(path, content)?,
            None => fs::remove_file(path)?,
        }
        Ok(())
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = self.preamble.clone().into_bytes();
        for name in PARTS {
            if let Some(content) = self.optional(name) {
                bytes.extend(format!("-- {name} --\n").bytes());
                bytes.extend(content);
            }
        }
        bytes
    }
}

fn part_opened_by(line: &str) -> Result<Option<&'static str>, Failed> {
    let name = line
        .strip_prefix("-- ")
        .and_then(|rest| rest.strip_suffix(" --\n"));
    name.map(part_named).transpose()
}

fn part_named(name: &str) -> Result<&'static str, Failed> {
    let known = PARTS.into_iter().find(|part| *part == name);
    known.ok_or_else(|| format!("`{name}` is none of {PARTS:?}").into())
}
