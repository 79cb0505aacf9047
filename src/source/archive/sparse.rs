//! Files with holes in pax archives, in the three forms that GNU tar's manual describes. bsdtar
//! writes the last of them for any file that has a hole.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

const BLOCK: u64 = 512;
/// A map is held in memory.
const MOST_MAP_BYTES: u64 = 1 << 20;

/// What the pax records of an entry say about its holes.
#[derive(Default)]
pub struct SparseMap {
    /// The entry's own name is a made-up one.
    pub name: Option<String>,
    pub size: u64,
    /// The offset and length of each stretch of data, in turn.
    map: Vec<u64>,
    has_map_in_content: bool,
}

impl SparseMap {
    /// None for an ordinary file.
    pub fn of(entry: &mut tar::Entry<'_, impl Read>) -> io::Result<Option<SparseMap>> {
        let mut sparse = None;
        // Records that do not parse are macOS's binary attributes, which we have no use for.
        for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let (Ok(key), Ok(value)) = (record.key(), record.value()) else {
                continue;
            };
            let Some(key) = key.strip_prefix("GNU.sparse.") else {
                continue;
            };
            let sparse: &mut SparseMap = sparse.get_or_insert_default();
            match key {
                "name" => sparse.name = Some(value.to_owned()),
                "size" | "realsize" => sparse.size = number(value)?,
                "major" => sparse.has_map_in_content = value != "0",
                "offset" | "numbytes" | "map" => {
                    for part in value.split(',') {
                        sparse.map.push(number(part)?);
                    }
                }
                _ => {}
            }
        }
        Ok(sparse)
    }

    /// The whole file, with zeros in its holes.
    pub fn expand(&self, content: impl Read) -> io::Result<impl Read> {
        let mut data = BufReader::new(content);
        let map = if self.has_map_in_content {
            read_map(&mut data)?
        } else {
            self.map.clone()
        };
        let mut stretches = VecDeque::new();
        let mut end = 0;
        for [offset, length] in map.as_chunks().0 {
            if *offset < end || offset.saturating_add(*length) > self.size {
                return Err(malformed());
            }
            end = offset.saturating_add(*length);
            stretches.push_back(*offset..end);
        }
        stretches.push_back(self.size..self.size);
        Ok(SparseReader {
            data,
            stretches,
            position: 0,
        })
    }
}

/// A count, then an offset and a length for each stretch: a line each, padded to a whole block.
fn read_map(content: &mut impl BufRead) -> io::Result<Vec<u64>> {
    let mut lines = content.take(MOST_MAP_BYTES);
    let count = read_number(&mut lines)?;
    let mut map = Vec::new();
    for _ in 0..count.saturating_mul(2) {
        map.push(read_number(&mut lines)?);
    }
    let length = MOST_MAP_BYTES - lines.limit();
    lines.set_limit(length.next_multiple_of(BLOCK) - length);
    io::copy(&mut lines, &mut io::sink())?;
    Ok(map)
}

fn read_number(lines: &mut impl BufRead) -> io::Result<u64> {
    let mut line = String::new();
    lines.read_line(&mut line)?;
    number(line.trim_end())
}

fn number(text: &str) -> io::Result<u64> {
    text.parse().map_err(|_| malformed())
}

fn malformed() -> io::Error {
    io::Error::other("the map of a sparse file is malformed")
}

struct SparseReader<R> {
    data: R,
    /// Those still to come, in order. The last is empty, and marks the end of the file.
    stretches: VecDeque<Range<u64>>,
    position: u64,
}

impl<R: Read> Read for SparseReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(next) = self.stretches.front() {
            let length = if self.position < next.start {
                io::repeat(0)
                    .take(next.start - self.position)
                    .read(buffer)?
            } else if self.position < next.end {
                (&mut self.data)
                    .take(next.end - self.position)
                    .read(buffer)?
            } else {
                self.stretches.pop_front();
                continue;
            };
            self.position += length as u64;
            return Ok(length);
        }
        Ok(0)
    }
}
