//! Finding a `once` marker on the key, and sparing the rest of the line that trip.

use super::{Step, Waiter};
use crate::base::fault::Fault;
use crate::base::hash;
use crate::engine::keys::{Done, QUEUE};
use crate::engine::{Denial, FoundMarker, values};
use crate::protocol::token;

impl Waiter<'_> {
    /// Reads what is stored beside the marker of `token` if the call wants that, and tells the line.
    pub(super) async fn read_marker(&mut self, token: String) -> Result<Step, Fault> {
        let (engine, key, reads) = (
            self.engine,
            self.claim.key(),
            self.call.options.reads_stored,
        );
        let mut stored = None;
        if reads {
            stored = values::fetch(engine, &mut self.retry, key, &token).await?;
            // They may have expired together, between the two requests.
            if stored.is_none() && self.bare_marker.replace(hash(&token)) != Some(hash(&token)) {
                return Ok(Step::Ask);
            }
        }
        let marker = FoundMarker {
            key: self.name.to_owned(),
            identity: token::identity(&token).to_owned(),
            stored,
        };
        let done = Done {
            asked: self.wait.last_trip().0,
            marker: marker.clone(),
            has_read_stored: reads,
        };
        engine.keys.wake(self.name, QUEUE, |line| line.share(done));
        Ok(Step::Denied(Denial::Done(marker.into())))
    }

    /// Fails if another in the line has found a marker during this wait, and all that this call wants.
    pub(super) fn check_shared_marker(&mut self) -> Result<(), Denial> {
        let Some(done) = self.place.as_ref().and_then(|place| place.take_done()) else {
            return Ok(());
        };
        if done.asked < self.wait.began || self.call.options.reads_stored && !done.has_read_stored {
            return Ok(());
        }
        self.wait.note_marker(done.asked);
        Err(Denial::done(&done.marker))
    }
}
