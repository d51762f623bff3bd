//! One replica's part in a job, from tick to tick.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use futures_util::future::{Either, select};

use super::job::Job;
use super::ledger::Ledger;
use super::plan::{Next, Plan, Step};
use super::recording::{Recording, write};
use super::report::Report;
use super::{Millis, millis, system_time};
use crate::api::entered::Entered;
use crate::api::lease::Lease;
use crate::api::lock::Lock;
use crate::api::options::Style;
use crate::api::{key, layers};
use crate::base::is_err;
use crate::engine::{Engine, Phase, Work};
use crate::error::{ConfigKind, ErrorKind, LockError};
use crate::host::Moment;
use crate::host::backoff::Backoff;

/// A timer does not count the time for which its machine is suspended, so a rest looks at the clock this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);

const STYLE: Style =
    Style::Standby("so a schedule would wait for itself; give it a name of its own");

/// Waits for the ticks that are this replica's to run, and records how they end.
pub struct Runner {
    lock: Lock,
    plan: Plan,
    /// The record as this replica last saw it, or wanted it. Redis may lose it, or never get it.
    ledger: Ledger,
    /// One instant on our clock, and on the server's.
    clock: (Moment, Millis),
    backoff: Backoff,
    is_in_trouble: bool,
}

/// How a body has ended.
pub enum Verdict {
    /// It returned anything but an `Err`.
    Succeeded,
    /// With the error's text, if it has one.
    Failed(Option<String>),
    /// The panic has been caught.
    Panicked,
}

impl Verdict {
    pub(crate) fn of<T>(value: &T) -> Self {
        if is_err(value) {
            Self::Failed(None)
        } else {
            Self::Succeeded
        }
    }
}

/// Runs `body`, and catches its panic. `judge` says what its value means.
pub async fn attempt<F: Future>(body: F, judge: fn(&F::Output) -> Verdict) -> Verdict {
    let mut body = pin!(async { judge(&body.await) });
    poll_fn(|cx| {
        catch_unwind(AssertUnwindSafe(|| body.as_mut().poll(cx)))
            .unwrap_or(Poll::Ready(Verdict::Panicked))
    })
    .await
}

impl Runner {
    pub(crate) fn new(job: Job) -> Self {
        let Job { mut lock, plan } = job;
        lock.choices.style = STYLE;
        Self {
            lock,
            plan,
            ledger: Ledger::default(),
            clock: Default::default(),
            backoff: Backoff::ELECTION,
            is_in_trouble: false,
        }
    }

    /// Gives the lock and the tick to run under it, or `None` at a shutdown.
    pub async fn next(&mut self) -> Result<Option<(Entered, SystemTime)>, LockError> {
        loop {
            let error = match self.visit().await {
                Ok(Some((entered, tick))) => return Ok(Some((entered, system_time(tick)))),
                Ok(None) => continue,
                Err(error) => error,
            };
            match error.kind() {
                ErrorKind::ShuttingDown => return Ok(None),
                ErrorKind::Unavailable | ErrorKind::Lost => {}
                // A managed service moves its address to the new primary some time after a failover.
                _ if error.config_kind() == Some(ConfigKind::Replica) => {}
                _ => {
                    // A job's task is seldom awaited, so nobody else may see this.
                    tracing::error!(template = self.lock.label, key = error.key(), %error, "a job cannot run on this replica");
                    return Err(error);
                }
            }
            if !std::mem::replace(&mut self.is_in_trouble, true) {
                tracing::warn!(template = self.lock.label, key = error.key(), %error, "a job waits for Redis");
            }
            if let Ok(engine) = self.lock.engine() {
                let pause = self
                    .backoff
                    .pause(&*engine.host)
                    .min(Duration::from_secs(1));
                rest(&engine, engine.host.now() + pause).await;
            }
        }
    }

    /// Records how the run has ended, and releases. A run that has lost its lease is left to be taken over.
    pub async fn finish(&mut self, entered: Entered, outcome: Result<Verdict, LockError>) {
        let (lease, mut recording) = (entered.lease(), Recording::under(entered));
        let outcome = outcome.and_then(|verdict| lease.check().map(|()| verdict));
        match (&outcome, self.ledger.attempt.as_ref().map(|it| it.tick)) {
            (Ok(verdict), Some(tick)) => {
                let now = self.now(lease.engine());
                let has_succeeded = matches!(verdict, Verdict::Succeeded);
                let retries = self.plan.conclude(&mut self.ledger, now, has_succeeded);
                self.report().ended(tick, now, verdict, retries);
                if let Err(error) = recording.write(&mut self.ledger, now).await {
                    tracing::warn!(key = lease.key(), %error, "a tick's outcome is not recorded yet, so it may run again");
                }
            }
            (Err(error), _) if error.kind() == ErrorKind::ShuttingDown => {
                self.report().count("interrupted");
                // Nothing has gone wrong, so a deploy that stops one replica after another uses up no take-over.
                let (mut ledger, now) = (self.ledger.clone(), self.now(lease.engine()));
                ledger
                    .attempt
                    .iter_mut()
                    .for_each(|attempt| attempt.runner.clear());
                let _ = recording.write(&mut ledger, now).await;
            }
            _ => self.report().count("interrupted"),
        }
        let _ = recording.end().release_after(&outcome.map(drop)).await;
    }

    /// Looks at the record once, and then rests or begins a tick.
    async fn visit(&mut self) -> Result<Option<(Entered, Millis)>, LockError> {
        let engine = self.check()?;
        let stored = until_shutdown(&engine, self.read(&engine)).await?;
        let mut ledger = self.ledger.clone();
        let mut next = self.plan.advance(&mut ledger, self.clock.1, "").next;
        if ledger != stored || matches!(next, Next::Run(_)) {
            let mut entered = self.lock.clone().enter_as(STYLE).await?;
            let lease = entered.lease();
            let decided = until_shutdown(lease.engine(), self.decide(&lease)).await;
            if let Ok(Next::Run(tick)) = decided {
                self.begin(&mut entered);
                return Ok(Some((entered, tick)));
            }
            let _ = entered.release_after(&decided).await;
            next = decided?;
        }
        (self.backoff, self.is_in_trouble) = (Backoff::ELECTION, false);
        if let Next::RestUntil(time) = next {
            let left = Duration::from_millis(time.saturating_sub(self.clock.1));
            rest(&engine, self.clock.0 + left).await;
        }
        Ok(None)
    }

    /// Gives the client, unless the job could never run on it.
    fn check(&mut self) -> Result<Arc<Engine>, LockError> {
        key::normalize(&mut self.lock.keys)?;
        let engine = self.lock.engine()?;
        let checked = check_format(&engine)
            .and_then(|()| self.plan.schedule.check())
            .and_then(|()| {
                layers::resolve(&self.lock.choices, &engine, 1).map_err(LockError::config)
            });
        checked.map_err(|error| error.for_key(&self.lock.keys[0]))?;
        engine.check_before(Phase::Draining).map(|()| engine)
    }

    /// Gives the record as it is stored. This replica goes by that, unless it knows of a later tick.
    async fn read(&mut self, engine: &Arc<Engine>) -> Result<Ledger, LockError> {
        let name = &self.lock.keys[0];
        let reading = engine.read_record(name).await?;
        let stored = reading.text.as_deref().map(Ledger::read).transpose();
        let stored = stored
            .map_err(|error| error.for_key(name))?
            .unwrap_or_default();
        self.clock = (engine.host.now(), millis(reading.time));
        self.plan.started.get_or_insert(self.clock.1);
        self.plan.is_announced |= stored.schedule == self.plan.schedule.to_string();
        if stored.settled >= self.ledger.settled {
            self.ledger = stored.clone();
        }
        Ok(stored)
    }

    /// Reads the record under the lock, and writes what follows from it.
    async fn decide(&mut self, lease: &Lease) -> Result<Next, LockError> {
        let stored = self.read(lease.engine()).await?;
        let (mut ledger, now) = (self.ledger.clone(), self.clock.1);
        let step: Step =
            self.plan
                .advance(&mut ledger, now, &lease.own.holder_id().unwrap_or_default());
        if ledger != stored {
            write(lease, &mut ledger, now).await?;
            self.plan.is_announced |= ledger.schedule == self.plan.schedule.to_string();
            self.ledger = ledger;
        }
        self.report().step(&step, self.now(lease.engine()));
        Ok(step.next)
    }

    /// A body that a loss would drop is dropped at the end of a shutdown's grace too, so that another
    /// replica can take over at once.
    fn begin(&self, entered: &mut Entered) {
        if self.lock.choices.cancels_on_loss() {
            let counted = entered.borrow_lease().engine().count(Work::Stoppable);
            entered.stop_at(Phase::GraceOver);
            let record = entered.record().expect("a standby's record is kept");
            record.witness(move |_, _, _| drop(counted));
        }
    }

    fn now(&self, engine: &Engine) -> Millis {
        self.clock.1 + millis(engine.host.now() - self.clock.0)
    }

    fn report(&self) -> Report<'_> {
        Report {
            template: self.lock.label,
            key: &self.lock.keys[0],
        }
    }
}

pub(super) fn check_format(engine: &Engine) -> Result<(), LockError> {
    match engine.settings.format {
        format if format.is_foreign() => Err(LockError::config(format!(
            "the programs that share Format::{format:?} keep no record of ticks; give schedules a client in Format::Native"
        ))),
        _ => Ok(()),
    }
}

async fn until_shutdown<T>(
    engine: &Engine,
    work: impl Future<Output = Result<T, LockError>>,
) -> Result<T, LockError> {
    match select(pin!(work), pin!(engine.reached(Phase::Draining))).await {
        Either::Left((outcome, _)) => outcome,
        Either::Right(_) => Err(engine
            .check_before(Phase::Draining)
            .expect_err("it is draining")),
    }
}

async fn rest(engine: &Engine, until: Moment) {
    let host = &engine.host;
    while host.now() < until && !engine.has_reached(Phase::Draining) {
        let step = LONGEST_SLEEP.min(until - host.now());
        host.timeout(step, engine.reached(Phase::Draining)).await;
    }
}
