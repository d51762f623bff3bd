//! Drawing a call at random.

use std::sync::atomic::Ordering;
use std::time::Duration;

use fastrand::Rng;

use super::worker;
use crate::history::{CallId, MS, duration};
use crate::terms::{HOT, Kind, SLOW, STUBBORN, TTL, WIDE};

/// The longest wait of a call that holds one key while it waits for another.
const WAIT_WHILE_HOLDING: Duration = Duration::from_secs(2);

const MIX: [Kind; 21] = {
    use Kind::*;
    [
        Exclusive,
        Exclusive,
        Exclusive,
        Finishing,
        Finishing,
        Detached,
        SeveralKeys,
        SeveralKeys,
        Nested,
        Shared,
        Shared,
        Writer,
        Permits,
        Permits,
        Once,
        MinHold,
        FailOpen,
        Replay,
        Leader,
        Background,
        Batched,
    ]
};

/// How one caller behaves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Habit {
    /// Short holds and short waits on many keys, so that work goes on around a dead holder.
    Brisk,
    /// Short holds and long waits on few keys.
    Queueing,
    /// Holds that need renewal.
    Slow,
    /// Bodies that write even after a loss, so that fences have stale writes to refuse.
    Stubborn,
    /// Batched calls on the hot keys, so that a key often has someone to be passed to.
    Batching,
}

#[derive(Clone)]
pub struct Call {
    pub id: CallId,
    pub kind: Kind,
    pub keys: Vec<String>,
    pub wait: Duration,
    /// The body sleeps `naps` times for `nap` between its read and its write.
    pub naps: u32,
    pub nap: Duration,
    /// It updates the store. Most brisk calls do not, since the store would set their pace.
    pub updates: bool,
    pub fenced: bool,
    pub fails: bool,
    /// The caller drops the call after this long.
    pub abandon_after: Option<Duration>,
    /// The call that a `Nested` body makes.
    pub inner: Option<Box<Call>>,
}

pub fn new_id() -> CallId {
    worker().next_call.fetch_add(1, Ordering::Relaxed)
}

impl Call {
    pub fn draw(habit: Habit, rng: &mut Rng) -> Self {
        let kind = match habit {
            Habit::Stubborn => Kind::Finishing,
            Habit::Batching => Kind::Batched,
            _ => MIX[rng.usize(..MIX.len())],
        };
        let kind = match kind {
            // A quorum refuses permits.
            Kind::Permits if worker().is_quorum => Kind::Shared,
            kind => kind,
        };
        Self::draw_kind(kind, habit, rng)
    }

    fn draw_kind(kind: Kind, habit: Habit, rng: &mut Rng) -> Self {
        let numbers = match habit {
            Habit::Brisk => WIDE,
            Habit::Queueing | Habit::Batching => HOT,
            Habit::Slow => SLOW,
            Habit::Stubborn => STUBBORN,
        };
        let count = if kind == Kind::SeveralKeys { 2 } else { 1 };
        let mut chosen: Vec<u8> = rng.choose_multiple(numbers, count);
        rng.shuffle(&mut chosen);
        let wait = match (habit, rng.u8(..4)) {
            _ if kind == Kind::Leader => Duration::MAX,
            (Habit::Brisk, 0) => Duration::ZERO,
            (Habit::Brisk, _) => duration(rng.u64(..10 * MS)),
            (_, 0) => duration(rng.u64(..TTL)),
            _ if matches!(kind, Kind::SeveralKeys | Kind::Inner) => WAIT_WHILE_HOLDING,
            _ => Duration::MAX,
        };
        let length = match habit {
            Habit::Slow => rng.u64(TTL / 10..TTL * 8 / 5),
            Habit::Stubborn => rng.u64(..TTL / 10),
            _ if rng.u8(..4) == 0 => MS,
            _ => 0,
        };
        // One long nap needs the library to wake the body; many show when the lease was last good.
        let naps = if habit == Habit::Slow && rng.bool() {
            20
        } else {
            1
        };
        // Every term draws a fence, so that the order of all of them is checked.
        let leads = kind == Kind::Leader;
        let is_once = matches!(kind, Kind::Once | Kind::Replay);
        Self {
            id: new_id(),
            kind,
            keys: chosen.into_iter().map(|number| kind.key(number)).collect(),
            wait,
            naps,
            nap: duration(length) / naps,
            updates: kind.is_exclusive() && (leads || habit != Habit::Brisk || rng.u8(..8) == 0),
            fenced: leads || rng.bool(),
            fails: rng.u8(..if is_once { 2 } else { 20 }) == 0,
            abandon_after: (rng.u8(..16) == 0).then(|| duration(rng.u64(..length + 3 * MS))),
            inner: (kind == Kind::Nested)
                .then(|| Box::new(Self::draw_kind(Kind::Inner, habit, rng))),
        }
    }

    pub fn key(&self) -> &str {
        &self.keys[0]
    }
}
