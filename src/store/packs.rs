//! Keeps the packs that were read last: files that were stored together are mostly read together.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::process::locked;

const MOST_KEPT: usize = 8;

/// Decompressed packs by their ids, the latest first.
#[derive(Default)]
pub(super) struct PackCache(Mutex<VecDeque<(i64, Arc<Vec<u8>>)>>);

impl PackCache {
    pub(super) fn get(&self, id: i64) -> Option<Arc<Vec<u8>>> {
        let packs = locked(&self.0);
        let (_, pack) = packs.iter().find(|(kept, _)| *kept == id)?;
        Some(Arc::clone(pack))
    }

    pub(super) fn keep(&self, id: i64, pack: Arc<Vec<u8>>) {
        let mut packs = locked(&self.0);
        packs.push_front((id, pack));
        packs.truncate(MOST_KEPT);
    }
}
