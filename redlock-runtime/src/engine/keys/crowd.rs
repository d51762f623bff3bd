//! Looking after the calls that are too far back in their line to ask Redis themselves.
//!
//! One task for each crowd tells Redis its size, tells the crowd of an outage, and calls the roll of
//! the front, so that calls which nobody polls do not keep the crowd from stepping up.

use std::sync::Arc;
use std::time::Duration;

use super::TURN;
use super::line::{Awaiting, Bells};
use super::place::Place;
use crate::backend::Backend;
use crate::engine::{Call, Engine, Retry};
use crate::error::LockError;
use crate::host::Moment;
use crate::protocol::HEARTBEAT;

/// A change of size is told after this long, so a crowd that soon passes costs nothing.
const RECOUNT: Duration = Duration::from_millis(50);

impl Place<'_> {
    /// Fails if a call in the crowd would have given up by now, had it been asking.
    pub(in crate::engine) fn check_outage(
        &self,
        call: &Call,
        began: Moment,
        deadline: Moment,
    ) -> Result<(), LockError> {
        let (engine, now) = (self.engine, self.engine.now());
        let retry = Retry::new(engine, call.options.fails_fast());
        retry
            .check(&engine.full_key(self.name))
            .map_err(LockError::from_fault)?;
        let Some((lasted, fault)) = self.outage() else {
            return Ok(());
        };
        let lasted = lasted.min(now - began);
        match Retry::for_call(engine, call, deadline - now + lasted).bears(lasted) {
            true => Ok(()),
            false => Err(LockError::from_fault(fault)),
        }
    }
}

/// Ends once the crowd has gone, and Redis has been told so or is out of reach.
pub(super) async fn tend(engine: Arc<Engine>, name: String, awaiting: Awaiting) {
    let (keys, key) = (&engine.keys, engine.full_key(&name));
    let label = format!("{}:{}", engine.mint.client(), awaiting.0);
    // Those that wait for a turn wait for this client's holders, and are nothing to Redis.
    let is_in_redis = awaiting != TURN;
    let (mut told, mut lasted) = (0, Duration::ZERO);
    let mut next_roll = engine.now() + HEARTBEAT;
    loop {
        engine.host.sleep(RECOUNT).await;
        if is_in_redis {
            // The key may have cooled, or the release that was to bring the next may be long in coming.
            keys.wake(&name, awaiting, |line| line.fill(engine.now()));
        }
        let count = keys.in_line(&name, awaiting, |line| {
            line.is_tended = line.needs_tending() || told > 0 && lasted.is_zero();
            line.outage.take_if(|_| !line.is_tended);
            line.is_tended
                .then_some(if is_in_redis { line.crowd_size() } else { 0 })
        });
        let Some(count) = count else { return };
        let is_roll = engine.now() >= next_roll;
        if count == told && !is_roll && lasted.is_zero() {
            continue;
        }
        let tell = || engine.backend.count_crowd(&key, &label, count);
        let reply = match is_in_redis {
            true => Retry::new(&engine, false).run(&key, tell).await,
            false => Ok(()),
        };
        // A refusal is no outage, and the front will hear of any that matters.
        let fault = reply.err().filter(|fault| !fault.is_config());
        (told, lasted) = match fault {
            Some(_) => (told, lasted + engine.settings.timeout),
            None => (count, Duration::ZERO),
        };
        keys.wake(&name, awaiting, |line| {
            line.outage = fault.map(|fault| (lasted, fault));
            if line.outage.is_some() {
                line.crowd()
            } else {
                Bells::new()
            }
        });
        if is_roll && lasted.is_zero() {
            keys.wake(&name, awaiting, |line| line.call_roll(engine.now()));
            next_roll = engine.now() + HEARTBEAT;
        }
    }
}
