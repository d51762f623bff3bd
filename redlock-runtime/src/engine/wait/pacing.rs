//! Keeping a client's waiters from all asking at once.
//!
//! When very many keys come free together, their waiters' tries would stand behind one another until
//! each answer came too late to be trusted. All would then be sent again, and nobody would enter.
//!
//! A semaphore would not do, since a call that nobody polls would keep its permit. Here any waiter can
//! end another's turn once that has lasted too long.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::oneshot;

use super::{Step, Waiter};
use crate::base::fault::Fault;
use crate::base::lock;
use crate::engine::Engine;
use crate::host::Moment;

/// A server answers so many tries in a small part of a second.
const MOST_ASKING: usize = 4096;
/// After this long a try stops counting, because its server is silent or its call is not polled.
const LONGEST_TURN: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(in crate::engine) struct Pacing(Mutex<Turns>);

/// Turns are numbered and begin in order, so the first of each map is its oldest.
#[derive(Default)]
struct Turns {
    next: u64,
    begun: BTreeMap<u64, Moment>,
    waiting: BTreeMap<u64, oneshot::Sender<()>>,
}

/// A turn that has begun or is waited for, until this is dropped.
struct Turn<'a> {
    engine: &'a Engine,
    number: u64,
}

impl Turns {
    /// Gives a new turn's number, and the signal to wait for unless it begins `now`.
    fn join(&mut self, now: Moment) -> (u64, Option<oneshot::Receiver<()>>) {
        let number = self.next;
        self.next += 1;
        if self.waiting.is_empty() && self.has_room(now) {
            self.begun.insert(number, now);
            return (number, None);
        }
        let (sender, signal) = oneshot::channel();
        self.waiting.insert(number, sender);
        (number, Some(signal))
    }

    fn has_room(&mut self, now: Moment) -> bool {
        while let Some(oldest) = self.begun.first_entry()
            && now - *oldest.get() >= LONGEST_TURN
        {
            oldest.remove();
        }
        self.begun.len() < MOST_ASKING
    }

    /// Begins the turns that there is room for. Dropping the result wakes their waiters.
    fn advance(&mut self, now: Moment) -> Vec<oneshot::Sender<()>> {
        let mut senders = Vec::new();
        while self.has_room(now)
            && let Some((number, sender)) = self.waiting.pop_first()
        {
            self.begun.insert(number, now);
            senders.push(sender);
        }
        senders
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut turns = lock(&self.engine.pacing.0);
        turns.begun.remove(&self.number);
        let own = turns.waiting.remove(&self.number);
        let others = turns.advance(self.engine.now());
        drop(turns);
        drop((own, others));
    }
}

impl Waiter<'_> {
    /// Acts once its turn has begun. A lease is timed from its request, so the wait cannot lengthen one.
    pub(super) async fn act_in_turn(&mut self) -> Result<Step, Fault> {
        // A newcomer is bounded by its connection's backlog.
        if self.place.is_none() {
            return self.act().await;
        }
        let engine = &**self.engine;
        let (number, signal) = lock(&engine.pacing.0).join(engine.now());
        let _turn = Turn { engine, number };
        match signal {
            None => self.act().await,
            Some(signal) => Box::pin(self.act_after_others(signal)).await,
        }
    }

    async fn act_after_others(&mut self, mut signal: oneshot::Receiver<()>) -> Result<Step, Fault> {
        let engine = self.engine;
        loop {
            let patience = (self.wait.deadline - engine.now()).min(LONGEST_TURN);
            let has_begun = engine.host.timeout(patience, &mut signal).await.is_some();
            if let Err(denial) = self.check() {
                return Ok(Step::Denied(denial));
            }
            if has_begun || engine.now() >= self.wait.deadline {
                return self.act().await;
            }
            let others = lock(&engine.pacing.0).advance(engine.now());
            drop(others);
        }
    }
}

#[cfg(test)]
mod tests {
    use oneshot::error::TryRecvError;

    use super::*;

    fn full(now: Moment) -> Turns {
        let mut turns = Turns::default();
        assert!((0..MOST_ASKING).all(|_| turns.join(now).1.is_none()));
        turns
    }

    #[test]
    fn turns_past_the_limit_begin_in_order_as_others_end() {
        let now = Moment::default();
        let mut turns = full(now);
        let [mut first, mut second] = [(); 2].map(|()| turns.join(now).1.unwrap());
        assert!(turns.advance(now).is_empty());
        turns.begun.remove(&7);
        assert!(turns.join(now).1.is_some());
        turns.advance(now);
        assert_eq!(first.try_recv(), Err(TryRecvError::Closed));
        assert_eq!(second.try_recv(), Err(TryRecvError::Empty));
    }

    #[test]
    fn turns_that_nobody_ends_make_room_for_as_many_each_second() {
        let start = Moment::default();
        let mut turns = full(start);
        (0..MOST_ASKING + 5).for_each(|_| drop(turns.join(start)));
        let begun =
            [1, 2, 3, 4].map(|halves| turns.advance(start + LONGEST_TURN / 2 * halves).len());
        assert_eq!(begun, [0, MOST_ASKING, 0, 5]);
    }
}
