//! Reads gzip as the gzip program does: any number of members, and then any number of zeros.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;

/// bsdtar pads its output with zeros to a whole block when it writes to a pipe.
pub struct Gunzip<R> {
    /// None once the input has ended.
    member: Option<GzDecoder<R>>,
}

impl<R: BufRead> Gunzip<R> {
    pub fn new(input: R) -> Self {
        Gunzip {
            member: Some(GzDecoder::new(input)),
        }
    }
}

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut member) = self.member.take() {
            let length = member.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                self.member = Some(member);
                return Ok(length);
            }
            let mut input = member.into_inner();
            skip_zeros(&mut input)?;
            if !input.fill_buf()?.is_empty() {
                self.member = Some(GzDecoder::new(input));
            }
        }
        Ok(0)
    }
}

fn skip_zeros(input: &mut impl BufRead) -> io::Result<()> {
    loop {
        let ahead = input.fill_buf()?;
        let zeros = ahead.iter().take_while(|byte| **byte == 0).count();
        if zeros == 0 {
            return Ok(());
        }
        input.consume(zeros);
    }
}
