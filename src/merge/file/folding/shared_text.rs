//! Finds the stretches of whole lines that three large texts share, much faster than a diff would.

use memchr::{memchr, memmem, memrchr};

/// The number of bytes that must match for the three sides to count as back in step.
const MATCH: usize = 512;
/// The distance within which those bytes are looked for.
const WINDOW: usize = 256 << 10;

/// Lines that all three texts have.
pub struct SharedRegion {
    pub starts: [usize; 3],
    pub length: usize,
}

/// The shared regions, in order. Short ones between two differences are missed.
pub fn shared(texts: [&[u8]; 3]) -> Vec<SharedRegion> {
    let mut regions = Vec::new();
    let mut starts = [0; 3];
    loop {
        let [first, second, third] = [0, 1, 2].map(|side| &texts[side][starts[side]..]);
        let common = common_prefix(first, second).min(common_prefix(first, third));
        let length = memrchr(b'\n', &first[..common]).map_or(0, |feed| feed + 1);
        regions.push(SharedRegion { starts, length });
        let Some(skips) = back_in_step([first, second, third].map(|rest| &rest[length..])) else {
            return regions;
        };
        for side in 0..3 {
            starts[side] += length + skips[side];
        }
    }
}

fn common_prefix(one: &[u8], other: &[u8]) -> usize {
    const BLOCK: usize = 256;
    let blocks = one.chunks_exact(BLOCK).zip(other.chunks_exact(BLOCK));
    let start = blocks.take_while(|(one, other)| one == other).count() * BLOCK;
    let bytes = one[start..].iter().zip(&other[start..]);
    start + bytes.take_while(|(one, other)| one == other).count()
}

/// The length of each text before a line from which all three agree again.
fn back_in_step([first, second, third]: [&[u8]; 3]) -> Option<[usize; 3]> {
    let mut distance = MATCH;
    loop {
        let feed = distance + memchr(b'\n', first.get(distance..)?)?;
        let wanted = first.get(feed..feed + MATCH)?;
        let found = [second, third].map(|text| {
            let window = &text[..text.len().min(feed + WINDOW)];
            memmem::find(window, wanted)
        });
        if let [Some(in_second), Some(in_third)] = found {
            return Some([feed + 1, in_second + 1, in_third + 1]);
        }
        // Doubling gives up after a few tries on a file that differs everywhere.
        distance *= 2;
    }
}
