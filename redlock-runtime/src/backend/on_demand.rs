//! A back end that is opened when it is first needed.

use std::future::ready;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use tokio::sync::Notify;

use super::capabilities::Capabilities;
use super::open::Blueprint;
use super::shortcut::{Errand, Sent};
use super::{Backend, Listener, Outcome, Pages};
use crate::base::fault::Fault;
use crate::base::lock;
use crate::host::Moment;
use crate::inspection::Inspection;
use crate::protocol::stub::{Standing, Stub, Taker};
use crate::protocol::{Answer, Attempt, Claim, Marker, Stored};
use crate::status::{Holder, LockStatus};

/// A try that hangs gets company after this long, so that a server's return is soon noticed.
const OVERLAP: Duration = Duration::from_millis(500);
/// A try that failed answers for all callers for this long.
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(crate) struct OnDemand(Arc<Shared>);

struct Shared {
    blueprint: Blueprint,
    backend: OnceLock<Box<dyn Backend>>,
    tries: Mutex<Tries>,
    on_try_end: Notify,
}

#[derive(Default)]
struct Tries {
    /// When the next may start.
    next: Moment,
    /// Why one has failed since the latest began.
    fault: Option<Fault>,
}

impl OnDemand {
    pub(crate) fn new(blueprint: Blueprint) -> Self {
        let is_remote = Capabilities::of(&blueprint.endpoint, blueprint.format).is_remote;
        let opened = (!is_remote).then(|| blueprint.open().now_or_never()?.ok());
        Self(Arc::new(Shared {
            backend: opened.flatten().map(OnceLock::from).unwrap_or_default(),
            blueprint,
            tries: Mutex::default(),
            on_try_end: Notify::new(),
        }))
    }

    pub(crate) fn is_open(&self) -> bool {
        self.get().is_some()
    }

    /// One try, on the caller's runtime.
    pub(crate) async fn open_here(&self) -> Result<(), Fault> {
        self.0.open().await
    }

    fn get(&self) -> Option<&dyn Backend> {
        self.0.backend.get().map(AsRef::as_ref)
    }

    /// Callers share tries. They are made on the keeper, so that none depends on one caller.
    async fn opened(&self) -> Result<&dyn Backend, Fault> {
        let host = &self.0.blueprint.host;
        loop {
            let try_ended = self.0.on_try_end.notified();
            if let Some(backend) = self.get() {
                return Ok(backend);
            }
            if self.0.is_try_due()? {
                host.spawn_on_keeper(Box::pin(self.0.clone().try_for_all()));
            }
            host.timeout(OVERLAP, try_ended).await;
        }
    }

    fn when_open<'a, T: 'a>(
        &'a self,
        operation: impl FnOnce(&'a dyn Backend) -> Outcome<'a, T> + Send + 'a,
    ) -> Outcome<'a, T> {
        match self.get() {
            Some(backend) => operation(backend),
            None => Box::pin(self.opened().and_then(operation)),
        }
    }
}

impl Shared {
    async fn open(&self) -> Result<(), Fault> {
        if self.backend.get().is_none() {
            let backend = self.blueprint.open().await?;
            self.backend.get_or_init(|| backend);
        }
        Ok(())
    }

    /// Fails with the last try's fault while that is recent.
    fn is_try_due(&self) -> Result<bool, Fault> {
        let (mut tries, now) = (lock(&self.tries), self.blueprint.host.now());
        if now < tries.next {
            return tries.fault.clone().map_or(Ok(false), Err);
        }
        (tries.next, tries.fault) = (now + OVERLAP, None);
        Ok(true)
    }

    async fn try_for_all(self: Arc<Self>) {
        if let Err(fault) = self.open().await {
            // Whatever became of the checks, no caller's request was sent.
            let fault = if fault.is_config() {
                fault
            } else {
                Fault::not_run(fault.to_string())
            };
            *lock(&self.tries) = Tries {
                next: self.blueprint.host.now() + PAUSE,
                fault: Some(fault),
            };
        }
        self.on_try_end.notify_waiters();
    }
}

impl Backend for OnDemand {
    fn queues(&self, key: &str) -> bool {
        self.get().is_some_and(|backend| backend.queues(key))
    }

    fn admit(&self) -> Outcome<'_, ()> {
        self.when_open(Backend::admit)
    }

    fn keeper_connected(&self) -> BoxFuture<'_, ()> {
        self.get()
            .map_or_else(|| ready(()).boxed(), Backend::keeper_connected)
    }

    fn acquire<'a>(&'a self, claim: &'a Arc<Claim>, attempt: Attempt) -> Outcome<'a, Answer> {
        self.when_open(move |backend| backend.acquire(claim, attempt))
    }

    fn shortcut(&self, claim: &Claim, errand: Errand<'_>) -> Option<Sent> {
        self.get()?.shortcut(claim, errand)
    }

    fn confirm<'a>(&'a self, claim: &'a Claim, term: Duration) -> Option<Outcome<'a, ()>> {
        self.get()?.confirm(claim, term)
    }

    fn renew<'a>(
        &'a self,
        claim: &'a Claim,
        term: Duration,
        patience: Duration,
    ) -> Outcome<'a, bool> {
        self.when_open(move |backend| backend.renew(claim, term, patience))
    }

    fn renew_many<'a>(
        &'a self,
        terms: &'a [(&'a Claim, Duration)],
        patience: Duration,
    ) -> Outcome<'a, Vec<bool>> {
        self.when_open(move |backend| backend.renew_many(terms, patience))
    }

    fn count_crowd<'a>(&'a self, key: &'a str, name: &'a str, count: usize) -> Outcome<'a, ()> {
        self.when_open(move |backend| backend.count_crowd(key, name, count))
    }

    fn release<'a>(&'a self, claim: &'a Claim, marker: Option<Marker>) -> Outcome<'a, bool> {
        match self.get() {
            Some(backend) => backend.release(claim, marker),
            None => Box::pin(ready(Ok(false))),
        }
    }

    fn release_now(&self, claim: &Claim, marker: Option<&Marker>, is_unanswered: bool) -> bool {
        (self.get()).is_none_or(|backend| backend.release_now(claim, marker, is_unanswered))
    }

    fn end_after(&self, claim: &Claim, time: Duration) {
        if let Some(backend) = self.get() {
            backend.end_after(claim, time);
        }
    }

    fn fence<'a>(&'a self, claim: &'a Claim, floor: u64) -> Outcome<'a, Option<u64>> {
        self.when_open(move |backend| backend.fence(claim, floor))
    }

    fn stored<'a>(&'a self, key: &'a str, token: &'a str) -> Outcome<'a, Option<Stored>> {
        self.when_open(|backend| backend.stored(key, token))
    }

    fn redeem<'a>(
        &'a self,
        key: &'a str,
        stub: &'a Stub,
        taker: Option<Taker<'a>>,
    ) -> Outcome<'a, Standing> {
        self.when_open(move |backend| backend.redeem(key, stub, taker))
    }

    fn listen(&self, key: &str, missed: &Waker) -> Vec<Listener> {
        (self.get()).map_or_else(Vec::new, |backend| backend.listen(key, missed))
    }

    fn status<'a>(&'a self, key: &'a str) -> Outcome<'a, LockStatus> {
        self.when_open(|backend| backend.status(key))
    }

    fn scan<'a>(&'a self, stem: &'a str) -> Pages<'a> {
        let pages = self.opened().map_ok(|backend| backend.scan(stem));
        Box::pin(pages.try_flatten_stream())
    }

    fn force_unlock<'a>(&'a self, key: &'a str, holders: &'a [Holder]) -> Outcome<'a, bool> {
        self.when_open(|backend| backend.force_unlock(key, holders))
    }

    fn set_alarm<'a>(&'a self, client: &'a str, mark: &'a str) -> Outcome<'a, ()> {
        self.when_open(|backend| backend.set_alarm(client, mark))
    }

    fn primaries(&self) -> usize {
        self.get().map_or(0, Backend::primaries)
    }

    fn pulse(&self, patience: Duration) -> Outcome<'_, u64> {
        self.when_open(move |backend| backend.pulse(patience))
    }

    #[cfg(feature = "schedule")]
    fn records(&self) -> Outcome<'_, &dyn super::Records> {
        self.when_open(Backend::records)
    }

    fn inspect(&self) -> Outcome<'_, Inspection> {
        self.when_open(Backend::inspect)
    }

    fn ping<'a>(&'a self, key: &'a str, patience: Duration) -> Outcome<'a, ()> {
        self.when_open(move |backend| backend.ping(key, patience))
    }

    fn server(&self, key: &str) -> String {
        (self.get()).map_or_else(String::new, |backend| backend.server(key))
    }
}
