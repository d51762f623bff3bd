//! Tokens, clocks, waiting, retries, renewal and clean-up. It knows no key layout and no socket.

mod acquire;
mod admin;
mod clock;
mod courtesy;
mod held;
mod hold;
mod keeper;
pub(crate) mod retry;
mod seek;
mod shutdown;
pub(crate) mod terms;
mod ticket;
mod waiters;

use std::sync::Arc;
use std::time::Duration;

use self::clock::{Clock, Moment};
use self::courtesy::Courtesy;
pub(crate) use self::held::Held;
pub(crate) use self::hold::{Hold, Loss};
use self::shutdown::Activity;
pub(crate) use self::waiters::Waiters;
use crate::backend::{Backend, Kind};
use crate::error::LockError;
use crate::format::Format;
use crate::protocol::token::Mint;
use crate::protocol::{Claim, Mode};

/// One client's locking.
pub(crate) struct Engine {
    backend: Box<dyn Backend>,
    pub(crate) kind: Kind,
    pub(crate) format: Format,
    /// The prefix and its colon, or nothing.
    pub(crate) stem: String,
    /// How long an outage is retried.
    timeout: Duration,
    clock: Clock,
    mint: Mint,
    waiters: Arc<Waiters>,
    /// Only where the key is shared with programs that poll.
    courtesy: Option<Courtesy>,
    activity: Activity,
}

impl Engine {
    /// `waiters` must be what the back end's notices go to.
    pub(crate) fn new(
        backend: Box<dyn Backend>,
        format: Format,
        stem: String,
        timeout: Duration,
        mint: Mint,
        waiters: Arc<Waiters>,
    ) -> Arc<Self> {
        let kind = backend.kind();
        Arc::new(Self {
            backend,
            kind,
            format,
            stem,
            timeout,
            clock: if kind == Kind::Memory {
                Clock::Tokio(tokio::time::Instant::now())
            } else {
                Clock::System
            },
            mint,
            waiters,
            courtesy: (format != Format::Native && kind == Kind::Redis).then(Courtesy::new),
            activity: Activity::default(),
        })
    }

    fn now(&self) -> Moment {
        self.clock.now()
    }

    fn full_key(&self, name: &str) -> String {
        [&self.stem, name].concat()
    }

    /// A full key without its prefix, as the user wrote it.
    fn name<'a>(&self, key: &'a str) -> &'a str {
        &key[self.stem.len()..]
    }

    fn claim(&self, name: &str, mode: Mode) -> Arc<Claim> {
        Arc::new(Claim {
            key: self.full_key(name),
            token: self.format.dress(self.mint.token()),
            mode,
        })
    }

    fn blame(&self, claim: &Claim, error: LockError) -> LockError {
        error.for_key(self.name(&claim.key))
    }
}
