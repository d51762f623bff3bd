//! The interleaved rounds.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use crate::contender::Contender;
use crate::options::Options;
use crate::round::Round;
use crate::site::Site;
use crate::warm_up;
use crate::work::Work;
use crate::workers::Workers;

pub type Rounds = BTreeMap<(Site, Work, Contender), Vec<Round>>;

/// A lone call's time swings with where the scheduler puts the server, so its rounds are cut finer.
const SLICES: u32 = 4;

pub fn run(
    site: Site,
    workers: &mut Workers,
    options: &Options,
    rounds: &mut Rounds,
) -> Result<()> {
    crate::progress(site.label());
    let servers = site.start();
    let mut contenders = options.contenders();
    contenders.retain(|contender| contender.runs_on(site));
    for &contender in &contenders {
        warm_up::connect(workers, contender, &servers)?;
    }
    if site == Site::Cluster {
        // Routing is code that the JVMs have not run yet.
        warm_up::jvms(workers, &contenders, &servers, options.warm_up / 5)?;
    }
    let works: &[Work] = match site {
        Site::Single => &[Work::One, Work::Keys, Work::Burst, Work::Hot],
        Site::Link => &[Work::One, Work::Hot],
        Site::Cluster => &[Work::Keys, Work::Hot],
        Site::Quorum => &[Work::One, Work::Keys, Work::Hot],
    };
    for &work in works {
        let (count, length) = match work {
            Work::One => (options.rounds * SLICES, options.length / SLICES),
            Work::Keys => (options.rounds, options.length),
            Work::Burst => (options.rounds, Duration::ZERO),
            Work::Hot | Work::Waiters(_) => (options.rounds, options.hot_length),
        };
        // Round 0 is not counted: it fills pools and opens subscriptions.
        for number in 0..=count {
            let length = if number == 0 { length / 2 } else { length };
            // A new order each time, so that nobody always runs in the wake of the same rival.
            fastrand::shuffle(&mut contenders);
            for &contender in &contenders {
                if contender == Contender::Ping && work != Work::One {
                    continue;
                }
                let round = workers.round(contender, &servers, work, length)?;
                if options.verbose {
                    eprintln!("{work:?} {number} {}: {round:.1?}", contender.name());
                }
                if number > 0 {
                    rounds
                        .entry((site, work, contender))
                        .or_default()
                        .push(round);
                }
            }
        }
    }
    workers.close()
}
