//! Builds archives that no honest tool would write, and runs the program on them under a cap on memory and time.

use std::io::Write;

use serde_json::json;
use tar::EntryType;

use crate::support::{BINARY, Run, World, manifest};

/// At most 1 GB of address space and 30 seconds of processor time, so that a busy machine fails no test.
#[track_caller]
pub fn capped(world: &World, line: &str) -> Run {
    let memory = if cfg!(target_os = "linux") {
        "ulimit -v 1000000 &&"
    } else {
        ""
    };
    let script = format!("{memory} ulimit -t 30 && exec \"$0\" \"$@\"");
    let run = Run::of(
        world
            .program("sh")
            .args(["-c", &script, BINARY])
            .args(line.split_whitespace()),
    );
    assert!(
        matches!(run.code, Some(0..=3)) && !run.stderr.contains("panicked"),
        "{line}: {run:?}"
    );
    run
}

/// Checks that installing `source` fails with `words` and a hint, and leaves nothing.
#[track_caller]
pub fn assert_refused(world: &World, source: &str, words: &str) {
    let run = capped(world, &format!("install {source}"))
        .exits(1)
        .says(words)
        .says("hint:");
    assert!(
        run.stderr.len() < 2000,
        "the refusal is {} bytes long",
        run.stderr.len()
    );
    assert!(!world.live("t").exists());
    super::state::assert_tidy(world);
}

/// A tar entry. Unlike the `tar` crate's builder, this takes any name.
pub fn entry(kind: EntryType, name: &str, link: &str, mode: u32, content: &[u8]) -> Vec<u8> {
    let long = |kind, text: &str| {
        if text.len() > 100 {
            entry(kind, "long", "", 0, text.as_bytes())
        } else {
            vec![]
        }
    };
    let mut header = tar::Header::new_gnu();
    let fields = header.as_old_mut();
    for (field, text) in [(&mut fields.name, name), (&mut fields.linkname, link)] {
        field
            .iter_mut()
            .zip(text.bytes())
            .for_each(|(slot, byte)| *slot = byte);
    }
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(content.len() as u64);
    header.set_cksum();
    let (name, link) = (
        long(EntryType::GNULongName, name),
        long(EntryType::GNULongLink, link),
    );
    let padding = vec![0; content.len().next_multiple_of(512) - content.len()];
    [&name, &link, &header.as_bytes()[..], content, &padding].concat()
}

pub fn file(name: &str, content: &str) -> Vec<u8> {
    entry(EntryType::Regular, name, "", 0o644, content.as_bytes())
}

pub fn link(name: &str, destination: &str) -> Vec<u8> {
    entry(EntryType::Symlink, name, destination, 0o777, &[])
}

/// The manifest of `t`, then `entries`.
pub fn tar(entries: &[Vec<u8>]) -> Vec<u8> {
    [
        file("manifest.json", &manifest("t", json!({}))),
        entries.concat(),
    ]
    .concat()
}

/// One gzip member. Members can be strung together, which makes a bomb cheap to build.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder
        .write_all(bytes)
        .and_then(|()| encoder.finish())
        .unwrap()
}

/// The manifest of `t`, then entries that each have a name, a Unix mode with its file type, and content.
pub fn zip(entries: &[(&str, u32, &[u8])]) -> Vec<u8> {
    let manifest = manifest("t", json!({}));
    let entries = [
        &[("manifest.json", 0o100_644, manifest.as_bytes())],
        entries,
    ]
    .concat();
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, _, content) in &entries {
        writer
            .start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
        writer.write_all(content).unwrap();
    }
    let mut bytes = writer.finish().unwrap().into_inner();
    for (index, (_, mode, _)) in entries.iter().enumerate() {
        set_zip_field(&mut bytes, index, ZIP_ATTRIBUTES, mode << 16);
    }
    bytes
}

pub const ZIP_SIZE: usize = 24;
const ZIP_ATTRIBUTES: usize = 38;

/// Overwrites a field of an entry in the central directory.
pub fn set_zip_field(zip: &mut [u8], index: usize, offset: usize, value: u32) {
    let at = memchr::memmem::find_iter(zip, b"PK\x01\x02")
        .nth(index)
        .unwrap()
        + offset;
    zip[at..at + 4].copy_from_slice(&value.to_le_bytes());
}

/// Writes a git tree as it is given, with entries such as `100644 blob ID\tNAME`.
pub fn git_tree(world: &World, entries: &[String]) -> String {
    world.write("entries", entries.join("\n") + "\n");
    let input = std::fs::File::open(world.path("entries")).unwrap();
    Run::of(
        world
            .program("git")
            .args(["-C", "repository", "mktree"])
            .stdin(input),
    )
    .exits(0)
    .stdout
    .trim()
    .to_owned()
}

/// Makes a repository whose `main` holds the manifest of `t` and the tree entry that `build` makes from a blob.
/// Returns its address.
pub fn repository(world: &World, build: impl FnOnce(&str) -> String) -> String {
    world.commit(
        "repository",
        &[("manifest.json", &manifest("t", json!({})))],
    );
    let blob = world.git("repository", "rev-parse HEAD:manifest.json");
    let top = git_tree(
        world,
        &[format!("100644 blob {blob}\tmanifest.json"), build(&blob)],
    );
    let commit = world.git("repository", &format!("commit-tree -m hostile {top}"));
    world.git(
        "repository",
        &format!("update-ref refs/heads/main {commit}"),
    );
    format!("git+file://{}@main", world.path("repository").display())
}
