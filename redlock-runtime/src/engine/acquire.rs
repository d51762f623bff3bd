//! Getting all of a call's keys, or none.

use std::sync::Arc;

use super::seek::{Errand, Seek};
use super::shutdown::Work;
use super::terms::{Patience, Terms};
use super::{Engine, Held};
use crate::base::fault::Fault;
use crate::error::LockError;
use crate::protocol::FOREVER;

impl Engine {
    /// `names` must be sorted. Every caller takes keys in that order, so none can deadlock.
    pub(crate) async fn acquire(
        self: &Arc<Self>,
        names: &[String],
        terms: &Terms,
        patience: Patience,
    ) -> Result<Held, LockError> {
        let mut now = self.now();
        let errand = Errand {
            engine: self,
            terms,
            patience,
            deadline: now + patience.wait.min(FOREVER),
        };
        let _busy = self.busy(Work::Call);
        loop {
            // Made with the first key, so that a waiter does not carry it.
            let mut held: Option<Held> = None;
            for name in names {
                let sought = Seek::new(&errand, name, now).run().await;
                let (claim, until) = match sought {
                    Ok(taken) => taken,
                    Err(error) => {
                        // Awaited, so that the keys are free by the time the caller hears.
                        if let Some(undoing) = held.map(|held| Box::pin(held.release())) {
                            let _ = undoing.await;
                        }
                        return Err(error.for_key(name));
                    }
                };
                now = self.now();
                let held = held.get_or_insert_with(|| Held::new(self, *terms));
                held.hold().add(claim, until, now);
            }
            // An early key may have been lost during the wait for a later one.
            if let Some(held) = held.filter(|held| held.hold().begin(now)) {
                return Ok(held);
            }
            if now >= errand.deadline + self.timeout {
                let fault =
                    Fault::not_run("the first keys could not be kept while the rest were taken");
                return Err(LockError::from_fault(fault));
            }
        }
    }
}
