//! Remembers each file's digest beside its stamp, so that an unchanged file need not be read again.
//!
//! A stamp can hide an edit only if the edit falls in the same tick of the file system's clock as the stamp. So a stamp
//! is remembered only when it is older than a time read from that clock before the scan began: any later write then
//! gets a later change time, which no program can set back.

use crate::platform::Stamp;
use crate::tree::Digest;

/// How far another file system's clock may lag, or how coarse it may be.
const FOREIGN_MARGIN: i64 = 3_000_000_000;

/// The stamp of a file that was created before any scan began.
#[derive(Clone, Copy, Default)]
pub struct Clock(pub Stamp);

impl Clock {
    pub fn has_passed(&self, stamp: &Stamp) -> bool {
        stamp.changed
            < self.0.changed
                - if stamp.device == self.0.device {
                    0
                } else {
                    FOREIGN_MARGIN
                }
    }
}

/// A stamp and the digest of what the file held.
pub type Stamped = (Stamp, Digest);

const RECORD: usize = 6 * 8 + 32;

/// The stamps of one directory, in their stored form: for each file in order, its path, NUL, and a record.
#[derive(Default)]
pub struct Stamps {
    pub clock: Clock,
    bytes: Vec<u8>,
    /// Where each path starts and ends.
    index: Vec<(usize, usize)>,
    /// Whether the last scan learned anything.
    pub is_changed: bool,
}

impl Stamps {
    pub fn decode(bytes: Vec<u8>, clock: Clock) -> Stamps {
        let (mut index, mut start) = (Vec::new(), 0);
        while let Some(end) = memchr::memchr(0, &bytes[start..])
            .map(|length| start + length)
            .filter(|end| end + RECORD < bytes.len())
        {
            index.push((start, end));
            start = end + 1 + RECORD;
        }
        Stamps {
            clock,
            bytes,
            index,
            is_changed: false,
        }
    }

    pub fn encoded(&self) -> &[u8] {
        &self.bytes
    }

    /// A reader for paths that are asked for in order, starting at `first`.
    pub(super) fn from(&self, first: &str) -> Cursor<'_> {
        Cursor {
            stamps: self,
            at: self
                .index
                .partition_point(|(start, end)| &self.bytes[*start..*end] < first.as_bytes()),
        }
    }

    /// Replaces the stamps, unless `found` holds just those that are known.
    pub(super) fn update<'p>(
        &mut self,
        found: impl Iterator<Item = (&'p str, Stamped)> + Clone,
        hits: usize,
    ) {
        let found = found.filter(|(_, (stamp, _))| self.clock.has_passed(stamp));
        if hits == self.index.len() && found.clone().count() == hits {
            return;
        }
        let mut bytes = Vec::with_capacity(self.bytes.len());
        for (path, (stamp, digest)) in found {
            for part in [
                path.as_bytes(),
                &[0],
                record(&stamp).as_flattened(),
                &digest.0,
            ] {
                bytes.extend_from_slice(part);
            }
        }
        *self = Stamps {
            is_changed: true,
            ..Stamps::decode(bytes, self.clock)
        };
    }
}

fn record(stamp: &Stamp) -> [[u8; 8]; 6] {
    [
        stamp.size,
        stamp.modified as u64,
        stamp.changed as u64,
        stamp.inode,
        stamp.device,
        stamp.mode,
    ]
    .map(u64::to_le_bytes)
}

pub(super) struct Cursor<'s> {
    stamps: &'s Stamps,
    at: usize,
}

impl Cursor<'_> {
    /// The digest that `path` had when it last had this stamp.
    pub fn digest(&mut self, path: &str, stamp: &Stamp) -> Option<Digest> {
        let Stamps { bytes, index, .. } = self.stamps;
        loop {
            let (start, end) = *index.get(self.at)?;
            let order = bytes[start..end].cmp(path.as_bytes());
            self.at += usize::from(order.is_le());
            if order.is_ge() {
                let (known, digest) = bytes[end + 1..=end + RECORD].split_last_chunk()?;
                return (order.is_eq() && known == record(stamp).as_flattened())
                    .then_some(Digest(*digest));
            }
        }
    }
}
