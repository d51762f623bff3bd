//! One call's place in a line, until it is dropped.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::crowd;
use super::line::{Arrival, Awaiting, Done, Leaving, Line, Spot};
use super::relay::Deposit;
use super::youth::Youth;
use crate::base::bell::Bell;
use crate::base::fault::Fault;
use crate::engine::Engine;
use crate::host::{Moment, Task};
use crate::protocol::{FOREVER, Queued};

pub(in crate::engine) struct Place<'a> {
    pub(super) engine: &'a Arc<Engine>,
    pub(in crate::engine) name: &'a str,
    awaiting: Awaiting,
    ticket: u64,
    pub(in crate::engine) leaving: Leaving,
    bell: Arc<Bell>,
}

impl<'a> Place<'a> {
    /// Joins the line for `name`, at whose front `width` may stand.
    pub(in crate::engine) fn join(
        engine: &'a Arc<Engine>,
        name: &'a str,
        (awaiting, width): (Awaiting, usize),
        arrival: Arrival,
    ) -> Self {
        let (bell, needs_tending) = engine.keys.change(name, |key| {
            let line = key.open_line(awaiting, width);
            let bell = line.join(arrival, engine.now());
            (
                bell,
                line.needs_tending() && !std::mem::replace(&mut line.is_tended, true),
            )
        });
        if needs_tending {
            let task = crowd::tend(engine.clone(), name.to_owned(), awaiting);
            engine.host.spawn_on_keeper(Box::pin(task));
        }
        Self {
            engine,
            name,
            awaiting,
            ticket: arrival.ticket,
            leaving: Leaving::default(),
            bell,
        }
    }

    /// Shows that its call is being polled, and says where that stands.
    pub(in crate::engine) fn attend(&self) -> Spot {
        self.in_line(|line| line.attend(self.ticket, self.engine.now()))
    }

    /// See [`Line::note_queued`].
    pub(in crate::engine) fn note_queued(&self, between: (Moment, Moment), queued: Queued) {
        let note = |line: &mut Line| line.note_queued(self.ticket, between, queued);
        self.engine.keys.wake(self.name, self.awaiting, note);
    }

    pub(in crate::engine) fn deposit(&self, deposit: Arc<Deposit>) {
        self.in_line(|line| line.deposit(self.ticket, deposit));
    }

    pub(in crate::engine) fn note_heartbeat(&self, between: (Moment, Moment), micros: u64) {
        self.in_line(|line| line.note_heartbeat(self.ticket, between, micros));
    }

    /// The key's primary grants nothing for the time `left`.
    pub(in crate::engine) fn note_youth(&self, left: Duration) {
        self.in_line(|line| line.youth.note(self.engine.now(), left));
    }

    pub(in crate::engine) fn youth(&self) -> Youth {
        self.in_line(|line| line.youth)
    }

    pub(in crate::engine) fn take_done(&self) -> Option<Arc<Done>> {
        self.in_line(|line| line.take_done(self.ticket))
    }

    /// How long Redis has been out of reach, as the crowd is told, and why.
    pub(super) fn outage(&self) -> Option<(Duration, Fault)> {
        self.in_line(|line| line.outage.clone())
    }

    pub(in crate::engine) fn waker(&self) -> Waker {
        Waker::from(self.bell.clone())
    }

    /// Sleeps for `time`, or until there is news, and says whether there is. It is small, since a crowd may be large.
    pub(in crate::engine) fn rest(&self, time: Duration) -> impl Future<Output = bool> {
        let mut timer: Option<Task> = None;
        poll_fn(move |cx| {
            if self.bell.hear(cx.waker()) {
                Poll::Ready(true)
            } else if time > FOREVER / 2 {
                Poll::Pending
            } else {
                (timer
                    .get_or_insert_with(|| self.engine.host.sleep(time))
                    .as_mut())
                .poll(cx)
                .map(|()| false)
            }
        })
    }

    fn in_line<T: Default>(&self, work: impl FnOnce(&mut Line) -> T) -> T {
        self.engine.keys.in_line(self.name, self.awaiting, work)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let leave = |line: &mut Line| line.leave(self.ticket, self.leaving, self.engine.now());
        self.engine.keys.wake(self.name, self.awaiting, leave);
    }
}
