//! What an installer does to a release as it copies it, which is no edit of anybody's.
//!
//! Installed takes each such difference from live. The next merge then finds that only the target differs there, and
//! brings the release's form. Any other difference stays between installed and live, as an edit.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use crate::bundle::{ADDED_MANIFESTS, SKILL_MANIFEST, link_stays_inside, read_if_file};
use crate::document::{DataValue, Node, NodeKind, NodeStyle};
use crate::error::Result;
use crate::limits::Limits;
use crate::merge::edit::{self, with_document};
use crate::merge::{Address, AddressStep, MergeOptions};
use crate::platform::FileStamp;
use crate::source::join_inside;
use crate::store::Installer;
use crate::tree::{BundlePath, Digest, FileKind, FileState, Listing};

/// How many links in a row are followed. This also ends a circle of them.
const MOST_HOPS: usize = 8;
const LONGEST_LINK: u64 = 4096;

/// Gives the content of a release's file.
pub type ReleaseLoader<'a> = &'a dyn Fn(&str, &FileState) -> Result<Vec<u8>>;

/// A release as an installer has written it.
pub struct InstalledForm {
    pub listing: Listing,
    /// The content of each file that the release does not have at that path.
    pub blobs: HashMap<Digest, Vec<u8>>,
}

/// The files to take as installed, where `installer` has copied `release` to the directory `live`.
pub fn as_installed(
    installer: Installer,
    release: &Listing,
    load: ReleaseLoader<'_>,
    live: &Path,
    limits: Limits,
) -> Result<InstalledForm> {
    let mut search = HabitSearch {
        release,
        load,
        live,
        limits,
        changes: BTreeMap::new(),
        blobs: HashMap::new(),
    };
    for (path, state) in release.files() {
        match installer {
            Installer::Skills => search.copied_by_skills(path, *state)?,
            Installer::GhSkill => search.copied_by_gh(path, *state)?,
            // A tool fetches a plugin as it is shipped, without the manifests that we add for other tools.
            _ if ADDED_MANIFESTS.contains(&path.as_str()) && !live.join(path).exists() => {
                search.changes.insert(path.clone(), None);
            }
            _ => {}
        }
    }
    Ok(InstalledForm {
        listing: release.with(&search.changes),
        blobs: search.blobs,
    })
}

/// Whether an installer never copies the file at `path`.
pub(super) fn is_left_out(installer: Installer, path: &str) -> bool {
    let is_unwanted = path.rsplit('/').next() == Some("metadata.json")
        || path.split('/').any(|step| step == "__pypackages__");
    installer == Installer::Skills && is_unwanted
}

struct HabitSearch<'a> {
    release: &'a Listing,
    load: ReleaseLoader<'a>,
    live: &'a Path,
    limits: Limits,
    /// Where installed differs from the release.
    changes: BTreeMap<BundlePath, Option<FileState>>,
    blobs: HashMap<Digest, Vec<u8>>,
}

impl HabitSearch<'_> {
    fn put(&mut self, path: &str, bytes: Vec<u8>, kind: FileKind) -> Result<()> {
        let state = FileState::of(&bytes, kind);
        self.changes
            .insert(BundlePath::existing(path)?, Some(state));
        self.blobs.insert(state.digest, bytes);
        Ok(())
    }

    /// `npx skills` leaves some files out, and copies what a link leads to.
    fn copied_by_skills(&mut self, path: &BundlePath, state: FileState) -> Result<()> {
        let in_live = self.live.join(path);
        if is_left_out(Installer::Skills, path) && in_live.symlink_metadata().is_err() {
            self.changes.insert(path.clone(), None);
        } else if state.is_link() && !in_live.is_symlink() && in_live.exists() {
            self.changes.insert(path.clone(), None);
            self.copy_through_links(path, path, 0)?;
        }
        Ok(())
    }

    /// Puts the release's file or folder at `from` in the place `to`.
    fn copy_through_links(&mut self, from: &str, to: &str, hops: usize) -> Result<()> {
        let Some(state) = self.release.get(from) else {
            // Going only where live has a folder bounds what links to folders can multiply.
            if self.live.join(to).is_dir() {
                for (inside, _) in self.release.under(from) {
                    let place = format!("{to}{}", &inside[from.len()..]);
                    self.copy_through_links(inside, &place, hops)?;
                }
            }
            return Ok(());
        };
        let bytes = (self.load)(from, &state)?;
        if !state.is_link() {
            return self.put(to, bytes, state.kind);
        }
        let folder = from.rsplit_once('/').map_or("", |(folder, _)| folder);
        match join_inside(folder, &String::from_utf8_lossy(&bytes)) {
            Some(original) if hops < MOST_HOPS => self.copy_through_links(&original, to, hops + 1),
            _ => Ok(()),
        }
    }

    /// `gh skill` makes no file executable, writes a link as a file that says where it leads, and writes each skill's
    /// front matter anew.
    fn copied_by_gh(&mut self, path: &BundlePath, state: FileState) -> Result<()> {
        // The release has a copy in the place of a link that leaves it, be that to a file or to a folder.
        let folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        for place in folders.chain([path.as_str()]) {
            if let Some(text) = self.text_of_leaving_link(place) {
                self.changes.insert(path.clone(), None);
                return self.put(place, text, FileKind::Plain);
            }
        }
        let in_live = self.live.join(path);
        let mut kind = state.kind;
        let is_plain = FileStamp::of(&in_live).is_ok_and(|stamp| !stamp.is_executable());
        if state.kind != FileKind::Plain && is_plain && !in_live.is_symlink() {
            self.put(path, (self.load)(path, &state)?, FileKind::Plain)?;
            kind = FileKind::Plain;
        }
        if path.rsplit('/').next() == Some(SKILL_MANIFEST)
            && state.size <= self.limits.parsed_bytes
            && let Ok(Some(live)) = read_if_file(&in_live, self.limits.parsed_bytes)
            && let Ok(rewritten) = self.rewritten(path, &(self.load)(path, &state)?, &live)
        {
            self.put(path, rewritten, kind)?;
        }
        Ok(())
    }

    /// The content of a live file that is nothing but a relative path out of the bundle.
    fn text_of_leaving_link(&self, path: &str) -> Option<Vec<u8>> {
        let text = read_if_file(&self.live.join(path), LONGEST_LINK).ok()??;
        let is_path = text.starts_with(b"../") && !text.contains(&b'\n');
        (is_path && !link_stays_inside(path, &text)).then_some(text)
    }

    /// The release's `SKILL.md`, with live's spelling of each value that gh has only respelled.
    fn rewritten(&self, path: &str, release: &[u8], live: &[u8]) -> Result<Vec<u8>> {
        let options = MergeOptions {
            limits: self.limits,
            ..MergeOptions::default()
        };
        let nesting = self.limits.nesting;
        with_document(path, live, nesting, |_, written| {
            let file = Address::of_file(path);
            let mut values = Vec::new();
            with_document(path, release, nesting, |_, released| {
                find_respelled(&file, released.data(), written.data(), &mut values);
                Ok(())
            })?;
            // The stamps of the skill itself are gh's record of it, which a rule keeps. Those of inner skills can go.
            if let Some(metadata) = written
                .data()
                .get("metadata")
                .filter(|_| path != SKILL_MANIFEST)
            {
                let address = file.child(AddressStep::named("metadata"));
                let stamps = metadata.entries().iter().filter(|it| is_stamp(it.key()));
                values.extend(stamps.map(|stamp| {
                    let step = AddressStep::named(stamp.key());
                    (address.child(step), DataValue::from(&stamp.node))
                }));
            }
            let mut bytes = release.to_vec();
            for (address, value) in &values {
                bytes = edit::set(address, &bytes, value, &options)?;
            }
            let is_unedited = with_document(path, &bytes, nesting, |_, result| {
                Ok(result.root.node.hash == written.root.node.hash)
            })?;
            Ok(if is_unedited { live.to_vec() } else { bytes })
        })
    }
}

fn is_stamp(key: &str) -> bool {
    key.starts_with("github-") || key == "local-path"
}

/// Adds the address and live's value of each field that differs only by having been read and written by gh.
fn find_respelled(
    address: &Address,
    released: &Node<'_>,
    written: &Node<'_>,
    values: &mut Vec<(Address, DataValue)>,
) {
    if released.is_map() {
        for entry in released.entries() {
            if let Some(written) = written.get(entry.key()) {
                let inside = address.child(AddressStep::named(entry.key()));
                find_respelled(&inside, &entry.node, written, values);
            }
        }
    } else if released.hash != written.hash && means_the_same(released, written) {
        values.push((address.clone(), written.into()));
    }
}

fn means_the_same(released: &Node<'_>, written: &Node<'_>) -> bool {
    if released.is_collection() {
        let mut pairs = released.entries().iter().zip(written.entries());
        return released.kind() == written.kind()
            && released.entries().len() == written.entries().len()
            && pairs.all(|(old, new)| {
                means_the_same(&old.node, written.get(old.key()).unwrap_or(&new.node))
                    && (released.is_list() || written.get(old.key()).is_some())
            });
    }
    let Some((old, new)) = released.text().zip(written.text()) else {
        return released.hash == written.hash;
    };
    match released.kind() {
        // gh cuts the front matter off before its last line end, which a block at its end then lacks.
        _ if released.style == NodeStyle::BlockScalar => old.trim_end() == new.trim_end(),
        NodeKind::Number | NodeKind::Ambiguous if number(old).is_some() => {
            written.is_number() && number(old) == number(new)
        }
        // `no` gains quotes, and a date a time.
        NodeKind::Ambiguous => {
            old == new || instant(old).is_some_and(|at| instant(new) == Some(at))
        }
        _ => released.hash == written.hash,
    }
}

/// A number as Go's YAML library reads it, for which `010` is eight.
fn number(text: &str) -> Option<f64> {
    let digits = text.replace('_', "");
    let whole = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| u32::from_str_radix(digits.strip_prefix(prefix)?, radix).ok());
    whole.map(f64::from).or_else(|| digits.parse().ok())
}

/// A date or a time, which is in UTC unless it says otherwise.
fn instant(text: &str) -> Option<jiff::Timestamp> {
    text.parse().ok().or_else(|| {
        let civil: jiff::civil::DateTime = text.parse().ok()?;
        jiff::tz::TimeZone::UTC.to_timestamp(civil).ok()
    })
}
