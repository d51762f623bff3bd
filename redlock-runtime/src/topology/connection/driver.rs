//! The task behind a connection: it logs in, flushes, reads replies and minds the silence.

use std::future::{pending, poll_fn};
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;
use std::time::Duration;

use redis::Value;

use super::pipeline::Connection;
use crate::base::fault::{Fault, FaultKind};
use crate::base::lock;
use crate::host::Reader;
use crate::host::backoff::Backoff;
use crate::topology::dial::{Dial, Session, TLS_HINT, Timeouts};
use crate::topology::endpoint::Address;
use crate::topology::incarnation::{Incarnation, Retire};
use crate::topology::login::Login;

/// With no more unanswered requests than this, waiting for others costs more than a write.
const FEW: usize = 6;

/// Starts connecting, on the current runtime. Requests may be queued at once. A subscriber holds no
/// locks, so it is the one kind that has no `incarnation` to keep informed.
pub(in crate::topology) fn open(
    address: Address,
    dial: &Arc<Dial>,
    incarnation: Option<Arc<Incarnation>>,
) -> Arc<Connection> {
    let connection = Connection::new(address, dial.host.clone());
    let driver = Driver {
        connection: connection.clone(),
        dial: dial.clone(),
        incarnation,
    };
    dial.host.spawn(Box::pin(driver.run()));
    connection
}

/// Dropping it, as a dying runtime does, closes the connection.
struct Driver {
    connection: Arc<Connection>,
    dial: Arc<Dial>,
    incarnation: Option<Arc<Incarnation>>,
}

impl Driver {
    async fn run(self) {
        tokio::select! {
            biased;
            () = self.serve() => {}
            () = self.connection.closed() => {}
            () = self.watch_silence() => {
                self.note_break();
                self.connection.close("went silent");
            }
        }
    }

    async fn serve(&self) {
        let connection = &self.connection;
        let identifies = self.dial.holds_locks && !self.is_subscriber();
        let session = Box::pin(self.dial.open(&connection.address, identifies));
        let Session {
            halves,
            serial,
            info,
        } = match session.await {
            Ok(session) => session,
            Err(fault) => {
                self.note_break();
                return connection.fail(fault);
            }
        };
        if identifies && let Some(incarnation) = &self.incarnation {
            incarnation.note_login(Arc::<Connection>::downgrade(connection), info.as_ref());
        }
        drop(info);
        let (reader, writer) = halves;
        if !connection.begin(writer, serial) {
            return;
        }
        let has_answered = AtomicBool::new(false);
        let mut cause: String = tokio::select! {
            biased;
            error = self.write() => error.to_string(),
            cause = self.read(reader, &has_answered) => cause,
            () = self.stay_logged_in(serial) => return,
        };
        if !has_answered.into_inner() && self.dial.may_need_tls(&connection.address) {
            cause = format!("{cause}; {TLS_HINT}");
        }
        self.note_break();
        connection.close(&format!("broke: {cause}"));
    }

    fn is_subscriber(&self) -> bool {
        self.incarnation.is_none()
    }

    fn note_break(&self) {
        self.incarnation
            .iter()
            .for_each(|it| it.note_break(self.dial.host.now()));
    }

    /// Follows the credentials as they rotate. It never completes.
    async fn stay_logged_in(&self, serial: Option<u64>) {
        let (Some(keyring), Some(mut serial)) = (&self.dial.access.keyring, serial) else {
            return pending().await;
        };
        let (host, connection) = (&self.dial.host, &self.connection);
        let mut backoff = Backoff::LOG_IN;
        loop {
            let issued = keyring.after(host, serial).await;
            if self.is_subscriber() {
                // Redis takes no `AUTH` from a subscriber.
                connection.supersede();
                return pending().await;
            }
            let login = Login::new(&self.dial.access, Some(&issued));
            let reply = match login.request() {
                Some(auth) => connection.send(&auth).await,
                None => Ok(Value::Okay),
            };
            let fault = match reply {
                Ok(Value::ServerError(error)) => login.refusal(&error, &connection.address),
                Ok(_) => {
                    (serial, backoff) = (issued.serial, Backoff::LOG_IN);
                    lock(&connection.state).credentials = Some(serial);
                    continue;
                }
                Err(fault) => fault,
            };
            // A refused `AUTH` leaves the connection as it was, so it goes on serving.
            host.sleep(backoff.pause(&**host)).await;
            if fault.kind == FaultKind::LogIn {
                keyring.refused(&**host, issued.serial);
                let _ = keyring.current(host).await;
            }
        }
    }

    /// Writes what callers leave in the outbox. It ends only with an error.
    fn write(&self) -> impl Future<Output = io::Error> {
        let (mut gave_way, mut is_stuck) = (false, false);
        poll_fn(move |cx| {
            let mut state = lock(&self.connection.state);
            // A caller that leaves work takes the waker.
            if state.flusher.is_some() && !is_stuck {
                return Poll::Pending;
            }
            // Tasks that are ready run first, so that their requests share the write. `yield_now`
            // would park this task where no other worker can take it from behind a blocking body.
            let is_worth_it = state.backlog.requests > FEW || !state.is_wanted_soon;
            gave_way = !gave_way && state.unflushed > 0 && is_worth_it;
            if gave_way {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            state.flusher = Some(cx.waker().clone());
            drop(state);
            let flushed = self.connection.poll_flush(cx);
            is_stuck = flushed.is_pending();
            match flushed {
                Poll::Ready(Err(error)) => Poll::Ready(error),
                _ => Poll::Pending,
            }
        })
    }

    /// Ends with the reason why it cannot go on.
    async fn read(&self, mut reader: Reader, has_answered: &AtomicBool) -> String {
        let mut decoder = Default::default();
        loop {
            match redis::parse_redis_value_async(&mut decoder, &mut reader).await {
                Ok(reply) if self.is_subscriber() && self.take_push(&reply) => {}
                Ok(reply) => self.connection.deliver(self.unless_logged_out(reply)),
                Err(error) => return error.to_string(),
            }
            has_answered.store(true, Relaxed);
        }
    }

    /// Some servers keep a connection open after its token has expired, and refuse all on it.
    fn unless_logged_out(&self, reply: Value) -> Result<Value, Fault> {
        let (Value::ServerError(error), Some(keyring)) = (&reply, &self.dial.access.keyring) else {
            return Ok(reply);
        };
        if error.code() != "NOAUTH" {
            return Ok(reply);
        }
        let serial = lock(&self.connection.state).credentials;
        keyring.refused(&*self.dial.host, serial.unwrap_or_default());
        self.connection.retire();
        Err(Fault::not_run(format!(
            "{} wants a fresh password (NOAUTH); check what `credentials` or `password_file` gives",
            self.connection.address
        )))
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
        if let Some(Value::Int(count)) = items.get(2) {
            let is_sharded = matches!(text(0), "ssubscribe" | "sunsubscribe");
            self.connection.note_channels(is_sharded, *count);
        }
        match text(0) {
            "message" | "smessage" => (self.dial.on_message)(text(1), text(2)),
            "unsubscribe" | "sunsubscribe" => self.connection.note_left_channel(text(1)),
            _ => return false,
        }
        true
    }

    async fn watch_silence(&self) {
        // A late reply is told of within two ticks. They are also so frequent that a request's own
        // timer is never the runtime's next, which would cost a system call to set.
        let Timeouts { connect, reply } = self.dial.timeouts;
        let tick = (connect.min(reply) / 8).min(Duration::from_millis(125));
        let limit = || match lock(&self.connection.state).is_open {
            true => reply,
            false => connect,
        };
        let host = &*self.dial.host;
        while limit() > self.connection.silence() {
            let due = host.now() + tick;
            host.sleep(tick).await;
            self.connection.tell_of_lateness();
            // While this runtime got no turn, it was not the server that kept silent.
            let (now, state) = (host.now(), &mut *lock(&self.connection.state));
            state.last_progress = now.min(state.last_progress + (now - due));
        }
    }
}

impl Retire for Connection {
    fn retire(&self) {
        Self::retire(self);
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
