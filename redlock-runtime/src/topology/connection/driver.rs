//! The task behind a connection: it logs in, flushes, reads replies and minds the silence.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use redis::Value;

use super::Connection;
use crate::base::lock;
use crate::topology::dial::{Dial, Reader, Timeouts};

/// Dropping it, as a dying runtime does, closes the connection.
pub(super) struct Driver {
    pub(super) connection: Arc<Connection>,
    pub(super) dial: Arc<Dial>,
    pub(super) subscriber: bool,
}

impl Driver {
    pub(super) async fn run(self) {
        tokio::select! {
            biased;
            () = self.serve() => {}
            () = self.connection.closed() => {}
            () = self.watch_silence() => self.connection.close("went silent"),
        }
    }

    async fn serve(&self) {
        let connection = &self.connection;
        let (reader, writer) = match Box::pin(self.dial.open(&connection.address)).await {
            Ok(halves) => halves,
            Err(fault) => return connection.fail(fault),
        };
        {
            let mut state = lock(&connection.state);
            if state.closed.is_some() {
                return;
            }
            state.writer = Some(writer);
            state.last_progress = Instant::now();
        }
        let cause: String = tokio::select! {
            biased;
            error = self.write() => error.to_string(),
            error = self.read(reader) => error.to_string(),
        };
        connection.close(&format!("broke: {cause}"));
    }

    fn write(&self) -> impl Future<Output = io::Error> {
        let mut gave_way = false;
        poll_fn(move |cx| {
            let mut state = lock(&self.connection.state);
            // Tasks that are ready run first, so that their requests share the write. `yield_now`
            // would park this task where no other worker can take it from behind a blocking body.
            gave_way = state.unflushed > 0 && !gave_way;
            if gave_way {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            if state.unflushed > 0
                && let Poll::Ready(Err(error)) = state.poll_flush(cx)
            {
                return Poll::Ready(error);
            }
            state.flusher.get_or_insert_with(|| cx.waker().clone());
            Poll::Pending
        })
    }

    async fn read(&self, mut reader: Reader) -> redis::RedisError {
        let mut decoder = Default::default();
        loop {
            match redis::parse_redis_value_async(&mut decoder, &mut reader).await {
                Ok(reply) if self.subscriber && self.take_push(&reply) => {}
                Ok(reply) => self.connection.deliver(reply),
                Err(error) => return error,
            }
        }
    }

    /// Handles `reply` if it answers no request. A server may unsubscribe a client unasked.
    fn take_push(&self, reply: &Value) -> bool {
        let Value::Array(items) = reply else {
            return false;
        };
        let text = |index: usize| match items.get(index) {
            Some(Value::BulkString(bytes)) => str::from_utf8(bytes).unwrap_or_default(),
            _ => "",
        };
        match text(0) {
            "message" | "smessage" => (self.dial.on_message)(text(1), text(2)),
            "unsubscribe" | "sunsubscribe" => {}
            _ => return false,
        }
        true
    }

    async fn watch_silence(&self) {
        // Frequent enough that a request's own timer is never the runtime's next, which would
        // cost a system call to set.
        let Timeouts { connect, reply } = self.dial.timeouts;
        let tick = (connect.min(reply) / 8).min(Duration::from_secs(1));
        let limit = || match lock(&self.connection.state).writer {
            Some(_) => reply,
            None => connect,
        };
        while limit() > self.connection.silence() {
            tokio::time::sleep(tick).await;
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.connection.close("ended with its runtime");
        // The waker would keep a dead runtime's file descriptors open.
        let flusher = lock(&self.connection.state).flusher.take();
        drop(flusher);
    }
}
