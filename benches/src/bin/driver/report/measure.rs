//! The figures on which contenders are compared.

use clap::ValueEnum;

use super::Results;
use crate::contender::Contender;
use crate::round::{Round, median};
use crate::site::Site;
use crate::work::Work;

#[derive(Clone, Copy)]
pub struct Measure {
    pub title: &'static str,
    pub work: Work,
    pub more_is_better: bool,
    of: fn(&Round) -> f64,
}

const fn less(title: &'static str, work: Work, of: fn(&Round) -> f64) -> Measure {
    Measure {
        title,
        work,
        more_is_better: false,
        of,
    }
}

const fn rate(title: &'static str, work: Work) -> Measure {
    Measure {
        title,
        work,
        more_is_better: true,
        of: |round| round.calls_per_second,
    }
}

pub const ONE_CALL: Measure = less("One call, µs", Work::One, |round| round.median_call_us);
pub const ROUND_TRIPS: Measure = less("One call, round trips", Work::One, |round| {
    round.reads_per_call
});
pub const KEYS: Measure = rate("64 keys, calls/s", Work::Keys);
pub const KEYS_RUN: Measure = less("64 keys, commands run", Work::Keys, |round| {
    round.commands_per_call
});
pub const KEYS_CPU: Measure = less("64 keys, server CPU, µs", Work::Keys, |round| {
    round.server_cpu_us
});
pub const BURST: Measure = less("Burst of 32, ms", Work::Burst, |round| round.total_ms);
pub const HOT: Measure = rate("Hot key, calls/s", Work::Hot);
pub const HOT_RUN: Measure = less("Hot key, commands run", Work::Hot, |round| {
    round.commands_per_call
});
pub const HOT_CPU: Measure = less("Hot key, server CPU, µs", Work::Hot, |round| {
    round.server_cpu_us
});
pub const SLOWEST: Measure = less("Slowest hot call, ms", Work::Hot, |round| {
    round.slowest_call_ms
});
pub const OVERTAKEN: Measure = less("Callers overtaken", Work::Hot, |round| round.overtaken);
pub const GAP: Measure = less("Gap, µs", Work::Hot, |round| round.gap_us);

impl Results {
    /// The median over the rounds.
    pub fn get(&self, site: Site, measure: Measure, contender: Contender) -> Option<f64> {
        median(
            self.rounds
                .get(&(site, measure.work, contender))?
                .iter()
                .map(measure.of),
        )
    }

    /// Every lock's figure, the best first.
    pub fn ranking(&self, site: Site, measure: Measure) -> Vec<(Contender, f64)> {
        let mut ranking: Vec<(Contender, f64)> = locks()
            .filter_map(|lock| Some((lock, self.get(site, measure, lock)?)))
            .collect();
        ranking.sort_by(|(_, a), (_, b)| {
            if measure.more_is_better {
                b.total_cmp(a)
            } else {
                a.total_cmp(b)
            }
        });
        ranking
    }

    /// The median, over the rounds, of a rival's figure divided by ours in the same round.
    pub fn ratio(&self, site: Site, measure: Measure, rival: Contender) -> Option<f64> {
        let figures = |lock: Contender| {
            Some(
                self.rounds
                    .get(&(site, measure.work, lock))?
                    .iter()
                    .map(measure.of),
            )
        };
        median(
            figures(rival)?
                .zip(figures(Contender::Redlock)?)
                .map(|(theirs, ours)| theirs / ours),
        )
    }

    /// How many times better we are than each rival, the strongest rival first.
    pub fn leads(&self, site: Site, measure: Measure) -> Vec<(Contender, f64)> {
        let lead = |rival: Contender| {
            let ratio = self.ratio(site, measure, rival)?;
            Some((
                rival,
                if measure.more_is_better {
                    1.0 / ratio
                } else {
                    ratio
                },
            ))
        };
        let mut leads: Vec<(Contender, f64)> = locks()
            .filter(|lock| lock.is_rival())
            .filter_map(lead)
            .collect();
        leads.sort_by(|(_, a), (_, b)| a.total_cmp(b));
        leads
    }

    pub fn gap_in_round_trips(&self, site: Site, contender: Contender) -> Option<f64> {
        Some(self.get(site, GAP, contender)? / self.get(site, ONE_CALL, Contender::Ping)?)
    }
}

pub fn locks() -> impl Iterator<Item = Contender> {
    Contender::value_variants()
        .iter()
        .copied()
        .filter(|&contender| contender != Contender::Ping)
}
