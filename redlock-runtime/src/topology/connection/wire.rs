//! The writing half of a socket, and what it has yet to take.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::AsyncWrite;

use crate::host::Writer;

/// A burst may grow the buffer past this, but it does not stay there.
const KEPT_CAPACITY: usize = 64 * 1024;

pub(super) struct Wire {
    writer: Writer,
    bytes: Vec<u8>,
    written: usize,
}

impl Wire {
    pub(super) fn new(writer: Writer) -> Self {
        Self {
            writer,
            bytes: Vec::new(),
            written: 0,
        }
    }

    /// Writes what is left from before, and then what `refill` puts in the empty buffer.
    pub(super) fn poll_flush(
        &mut self,
        cx: &mut Context<'_>,
        refill: impl FnOnce(&mut Vec<u8>),
    ) -> Poll<io::Result<()>> {
        ready!(self.poll_drain(cx))?;
        refill(&mut self.bytes);
        ready!(self.poll_drain(cx))?;
        Pin::new(&mut self.writer).poll_flush(cx)
    }

    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.written < self.bytes.len() {
            match ready!(Pin::new(&mut self.writer).poll_write(cx, &self.bytes[self.written..]))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.written += count,
            }
        }
        self.written = 0;
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_CAPACITY);
        Poll::Ready(Ok(()))
    }
}
