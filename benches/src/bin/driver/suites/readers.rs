//! Breaking a lock that very many readers of the breaker's own client hold.

use anyhow::Result;

use crate::actor::{Actor, DEFAULT_TTL, capped_server};
use crate::options::Options;
use crate::report::{Section, count, number};

pub fn run(options: &Options, section: &mut Section) -> Result<()> {
    section.table(&["Readers", "The client's CPU for each, µs"]);
    let mut fewest_us = None;
    for readers in [1_000, 10_000].map(|readers| options.scaled(readers)) {
        let servers = capped_server();
        let actor = Actor::start(&servers, DEFAULT_TTL, readers)?;
        actor.hold("readers", "shared", readers)?;
        let ([before], [], [after]) = (actor.ask("cpu")?, actor.ask("break")?, actor.ask("cpu")?);
        let each_us = (after - before) * 1e6 / readers as f64;
        section.row(count(readers), [number(each_us)]);
        let growth = each_us / *fewest_us.get_or_insert(each_us);
        section.at_most(
            format!("Breaking {readers} readers: CPU for each over the first row's"),
            growth,
            1.5,
        );
    }
    Ok(())
}
