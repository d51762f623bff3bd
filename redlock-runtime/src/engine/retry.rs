//! Repeating a request through an outage.
//!
//! Only Redis's own silence is an outage. A caller whose thread is blocked, or that nobody polls,
//! wakes long after its timer, so time is counted in short steps and none counts for more than it
//! was meant to last.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use super::{Call, Engine, Options, Patience};
use crate::backend::shortcut::Sent;
use crate::base::fault::{Fault, FaultKind};
use crate::host::Moment;
use crate::host::backoff::Backoff;
use crate::protocol::FOREVER;

/// A call that waits forever gives up after this much outage.
const LONGEST_OUTAGE: Duration = Duration::from_secs(30);
/// A thread may be blocked for all of a step with its request unsent, so none is longer than this.
const STEP: Duration = Duration::from_millis(250);
/// Redis tells its uptime in whole seconds, so it may seem this much younger than it is.
const UPTIME_ROUNDING: Duration = Duration::from_secs(1);
/// However many calls their own client has refused, they try again about this far apart. Their tries
/// would otherwise take up the time that it needs to catch up.
const REFUSED_SPACING: Duration = Duration::from_micros(100);
/// A timer that is later than this was not attended to.
const LATENESS: Duration = Duration::from_millis(50);

pub(super) struct Retry<'a> {
    engine: &'a Arc<Engine>,
    fails_fast: bool,
    /// It needs the very servers that hold a key, and may fail while a majority is well.
    needs_holders: bool,
    /// How much outage is borne.
    allowance: Duration,
    spent: Duration,
    /// The part of that which passed before the server last answered.
    held_up: Duration,
    /// The part of it which the last request took.
    last_try: Duration,
    /// For how long the next request has been unanswered already.
    head_start: Duration,
    /// How long it has waited for a new primary to grant locks, which is no outage.
    pub(super) spared: Duration,
    backoff: Backoff,
    last_fault: Option<Fault>,
    has_restarted: bool,
    /// An earlier sending may have run too.
    pub(super) resent: bool,
}

impl<'a> Retry<'a> {
    /// Bears an outage for the client's timeout. If it `fails_fast`, one that is known ends it.
    pub(super) fn new(engine: &'a Arc<Engine>, fails_fast: bool) -> Self {
        Self {
            engine,
            fails_fast,
            needs_holders: false,
            allowance: engine.settings.timeout,
            spent: Duration::ZERO,
            held_up: Duration::ZERO,
            last_try: Duration::ZERO,
            head_start: Duration::ZERO,
            spared: Duration::ZERO,
            backoff: Backoff::OUTAGE,
            last_fault: None,
            has_restarted: false,
            resent: false,
        }
    }

    pub(super) fn allowing(self, allowance: Duration) -> Self {
        Self { allowance, ..self }
    }

    /// For a request about a key that is held.
    pub(super) fn for_lease(engine: &'a Arc<Engine>, options: &Options) -> Self {
        Self {
            needs_holders: engine.capabilities.splits_votes,
            ..Self::new(engine, options.fails_fast())
        }
    }

    /// For an outage that begins with `wait_left` of the call's wait to go.
    pub(super) fn for_call(engine: &'a Arc<Engine>, call: &Call, wait_left: Duration) -> Self {
        let retry = Self::new(engine, call.options.fails_fast());
        let allowance = match call.wait {
            _ if retry.fails_fast => return retry,
            _ if call.options.patience == Patience::Endless => FOREVER,
            FOREVER => LONGEST_OUTAGE,
            _ => wait_left.min(FOREVER),
        };
        retry.allowing(allowance.max(engine.settings.timeout))
    }

    /// For how long one call waits for new primaries before that counts as an outage.
    pub(super) fn longest_youth(engine: &Engine) -> Duration {
        engine.settings.delays.restart + UPTIME_ROUNDING
    }

    pub(super) fn bears(&self, outage: Duration) -> bool {
        outage < self.allowance
    }

    /// Repeats `request`, which concerns `key`, until it succeeds or is given up.
    pub(super) async fn run<T, F: Future<Output = Result<T, Fault>>>(
        &mut self,
        key: &str,
        mut request: impl FnMut() -> F,
    ) -> Result<T, Fault> {
        loop {
            self.check(key)?;
            match self.await_reply(key, request()).await {
                Ok(value) => return Ok(value),
                Err(fault) => self.pause(key, fault).await?,
            }
        }
    }

    /// The next reply that is awaited is that of a shortcut, which was sent when it `began`.
    pub(super) fn note_shortcut(&mut self, sent: &Sent, began: Moment) {
        if sent.is_late() {
            self.head_start = self.step().min(self.engine.now() - began);
        }
    }

    fn step(&self) -> Duration {
        STEP.min(self.engine.settings.timeout / 4)
    }

    /// Fails if nothing should be sent to the server of `key`.
    pub(super) fn check(&self, key: &str) -> Result<(), Fault> {
        let known = self.fails_fast.then(|| self.engine.known_outage(key));
        known.flatten().map_or(Ok(()), Err)
    }

    /// Waits for one reply, for up to the client's timeout.
    pub(super) async fn await_reply<T>(
        &mut self,
        key: &str,
        request: impl Future<Output = Result<T, Fault>>,
    ) -> Result<T, Fault> {
        let engine = self.engine;
        let (host, timeout) = (&engine.host, engine.settings.timeout);
        if self.last_fault.is_none() {
            self.restart();
        }
        let mut limit = self.allowance.min(self.spent + timeout);
        let mut request = pin!(request);
        self.last_try = std::mem::take(&mut self.head_start);
        self.spent += self.last_try;
        loop {
            let step = self.step().min(limit.saturating_sub(self.spent));
            let began = host.now();
            let reply = host.timeout(step, &mut request).await;
            let took = host.now() - began;
            let counted = match reply {
                // A first failure may have lain unread, so an outage is counted from when it is seen.
                Some(_) if self.last_fault.is_none() || took > step + LATENESS => Duration::ZERO,
                _ if took <= step + LATENESS => took,
                _ => step,
            };
            self.spent += counted;
            self.last_try += counted;
            if self.restart_if_stale(took.saturating_sub(step)) {
                limit = self.allowance.min(timeout);
            }
            match reply {
                Some(reply) => {
                    if reply.is_ok() && self.fails_fast {
                        engine.put_off_outage(key);
                    }
                    return reply;
                }
                None if self.spent >= limit || self.check(key).is_err() => {
                    return Err(Fault::silence());
                }
                None => {}
            }
        }
    }

    /// Rests before the next try, or gives up.
    pub(super) async fn pause(&mut self, key: &str, fault: Fault) -> Result<(), Fault> {
        if fault.is_config() {
            return Err(fault);
        }
        self.resent |= fault.is_uncertain();
        if let FaultKind::Young { left, .. } = fault.kind
            && self.spared < Self::longest_youth(self.engine)
        {
            // On a quorum the try has waited for a silent server, which only the youth made it need.
            let tried = std::mem::take(&mut self.last_try).min(self.spent);
            self.spent -= tried;
            // The server has answered, which ends any outage so far. In a crash loop they add up.
            if self.spared.is_zero() {
                self.restart();
            }
            let pause = left.clamp(Duration::from_millis(1), STEP);
            self.engine.host.sleep(pause).await;
            self.spared += tried + pause;
            return Ok(());
        }
        let left = self.allowance.saturating_sub(self.spent);
        // A try that was cut short knows the cause less well than the one before it.
        let fault = self
            .last_fault
            .take()
            .filter(|_| left.is_zero())
            .unwrap_or(fault);
        self.report(key, &fault)?;
        let mut pause = self.backoff.pause(&*self.engine.host);
        let refused =
            (fault.kind == FaultKind::Overloaded).then(|| self.engine.outages.refused.add(1));
        if refused.is_some() {
            let others = self.engine.outages.refused.total() as u64;
            pause += REFUSED_SPACING * self.engine.host.pick(2 * others) as u32;
        }
        pause = pause.min(left);
        let due = self.engine.now() + pause;
        if !pause.is_zero() {
            self.engine.host.sleep(pause).await;
        }
        self.spent += pause;
        if !self.restart_if_stale(self.engine.now() - due) && pause == left {
            self.report(key, &fault)?;
            return Err(fault);
        }
        self.last_fault = Some(fault);
        Ok(())
    }

    /// A caller that wakes this `late` knows nothing of Redis as it is now, so the count starts
    /// again. That happens once, so that a caller that is always late still gives up.
    fn restart_if_stale(&mut self, late: Duration) -> bool {
        let restarts = late > self.engine.settings.timeout && !self.has_restarted;
        if restarts {
            self.has_restarted = true;
            self.restart();
        }
        restarts
    }

    fn restart(&mut self) {
        (self.spent, self.held_up) = (Duration::ZERO, Duration::ZERO);
    }

    fn report(&mut self, key: &str, fault: &Fault) -> Result<(), Fault> {
        // These hold up this request, but its server answers others.
        if fault.kind == FaultKind::Migrating || fault.kind == FaultKind::TooLate {
            self.held_up = self.spent;
        } else if self.fails_fast {
            let lasted = match self.needs_holders {
                // Only the probe can tell whether the quorum is out.
                true => Duration::ZERO,
                false => self.spent.saturating_sub(self.held_up),
            };
            self.engine.report_outage(key, fault, lasted);
        }
        self.check(key)
    }
}
