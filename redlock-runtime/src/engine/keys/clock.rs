//! Telling on the server's clock when a call arrived, which is its place in the queue.

use crate::host::Moment;

/// How far the server's clock is ahead of ours, in µs, once that is known.
#[derive(Default)]
pub(super) struct ServerClock(Option<i64>);

fn micros(moment: Moment) -> i64 {
    (moment.0 / 1000) as i64
}

impl ServerClock {
    /// The server read `time` between the sending of a request and its answer. The estimate moves
    /// only as far as that requires, so a slow answer does not spoil what a quick one has shown.
    pub(super) fn note(&mut self, (sent, answered): (Moment, Moment), time: u64) {
        let [least, most] = [answered.max(sent), sent].map(|it| time as i64 - micros(it));
        self.0 = Some(self.0.map_or(most, |lead| lead.clamp(least, most)));
    }

    pub(super) fn at(&self, moment: Moment) -> Option<u64> {
        u64::try_from(micros(moment) + self.0?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quickest_request_counts_until_the_servers_clock_steps() {
        let (mut clock, at) = (ServerClock::default(), |micros: u64| Moment(micros * 1000));
        assert_eq!(clock.at(at(0)), None);
        for (sent, answered, time, lead) in [
            (0, 900, 5_800, 5_800),
            (1_000, 1_040, 6_020, 5_020),
            (2_000, 9_000, 13_000, 5_020),
            (10_000, 10_040, 90_020, 79_980),
            (11_000, 11_040, 16_020, 5_020),
        ] {
            clock.note((at(sent), at(answered)), time);
            assert_eq!(clock.at(at(0)), Some(lead));
        }
    }
}
