//! Reads lines of bounded length from a stream.

use std::io::{self, BufRead};

/// The room that a longer line took is given back.
const KEPT_BYTES: usize = 1 << 20;

pub(super) struct Lines {
    input: Box<dyn BufRead>,
    /// A line that does not lie whole in the input's buffer.
    held: Vec<u8>,
    longest: usize,
}

pub(super) enum Line<'a> {
    Whole(&'a [u8]),
    /// The last one, if it has no line ending. Its writer may not be done with it.
    Last(&'a [u8]),
    TooLong,
}

impl Lines {
    pub fn new(input: Box<dyn BufRead>, longest: u64) -> Self {
        Self { input, held: Vec::new(), longest: longest.try_into().unwrap_or(usize::MAX) }
    }

    /// Gives `take` the next line. Returns its length, which is 0 only at the end.
    pub fn next(&mut self, take: impl FnOnce(Line)) -> io::Result<usize> {
        let mut length = 0;
        self.held.clear();
        self.held.shrink_to(KEPT_BYTES);
        loop {
            let buffer = self.input.fill_buf()?;
            let end = memchr::memchr(b'\n', buffer).map(|at| at + 1);
            let (part, is_first) = (&buffer[..end.unwrap_or(buffer.len())], length == 0);
            length += part.len();
            if length <= self.longest && !(is_first && end.is_some()) {
                self.held.extend_from_slice(part);
            }
            let used = part.len();
            if end.is_some() || buffer.is_empty() {
                take(match end {
                    _ if length > self.longest => Line::TooLong,
                    Some(_) => Line::Whole(if is_first { part } else { &self.held }),
                    None => Line::Last(&self.held),
                });
                self.input.consume(used);
                return Ok(length);
            }
            self.input.consume(used);
        }
    }
}
