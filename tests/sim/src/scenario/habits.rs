//! What the calls of a scenario are like.

use fastrand::Rng;

use crate::world::chance::Chance;

/// How many calls in a hundred do each thing.
#[derive(Debug, Default)]
pub struct Habits {
    pub shared: u8,
    pub several_keys: u8,
    pub nests: u8,
    pub joins: u8,
    /// Ends its body while calls that it made are still going.
    pub abandons: u8,
    pub guard: u8,
    pub finishes: u8,
    pub max_hold: u8,
    pub min_hold: u8,
    pub fence: u8,
    pub fails: u8,
    pub tries: u8,
    pub limits_wait: u8,
    /// Stays for about as long as its lease.
    pub lingers: u8,
    pub cancelled: u8,
    pub parked: u8,
    pub blocked: u8,
    /// Has `on_unavailable = "run"`.
    pub runs_locally: u8,
    /// Of the calls with `once`.
    pub replays: u8,
    pub leads: u8,
    /// Has `fence`, and so draws one before its body.
    pub fenced: u8,
    pub detaches: u8,
    pub blocks: u8,
    pub background: u8,
    pub batches: u8,
    /// Starts on a tick that all callers share.
    pub ticks: u8,
    /// Starts in the poll in which the caller's last call ended.
    pub hurries: u8,
    /// Has a `once` or `min_hold` of several seconds, where it has one.
    pub keeps_long: u8,
}

impl Habits {
    pub(super) fn draw(rng: &mut Rng) -> Self {
        let mut rate = |rates: &[u8]| if rng.bool() { rng.one_of(rates) } else { 0 };
        Self {
            shared: rate(&[30, 80]),
            several_keys: rate(&[10, 40]),
            nests: rate(&[15, 50]),
            joins: rate(&[10, 50]),
            abandons: rate(&[20]),
            guard: rate(&[20]),
            finishes: rate(&[20, 100]),
            max_hold: rate(&[3, 15]),
            min_hold: rate(&[2, 10]),
            fence: rate(&[10, 50]),
            fails: rate(&[10, 50]),
            tries: rate(&[10, 60]),
            limits_wait: rate(&[20, 60]),
            lingers: rate(&[1, 4]),
            cancelled: rate(&[5, 25]),
            parked: rate(&[1, 5]),
            blocked: rate(&[1, 3]),
            runs_locally: rate(&[0, 30, 100]),
            replays: rate(&[50, 100]),
            leads: rate(&[0, 10]),
            fenced: rate(&[0, 40]),
            background: rate(&[30, 100]),
            batches: rate(&[50, 100]),
            ticks: rate(&[0, 50]),
            hurries: rate(&[0, 20]),
            detaches: rate(&[0, 20, 60]),
            blocks: rate(&[0, 30]),
            keeps_long: 0,
        }
    }
}
