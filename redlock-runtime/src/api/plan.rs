//! One call's keys and options, and the way from them into the lock.

use std::fmt::Display;
use std::time::Duration;

use tracing::Instrument;

use super::client::Client;
use super::entered::Entered;
use super::lease::Lease;
use super::lock::OnLost;
use super::nesting::{self, Reentry};
use super::telemetry::Record;
use super::{global, key};
use crate::backend::Kind;
use crate::engine::Held;
use crate::engine::terms::{Patience, SHORTEST_TTL, Terms};
use crate::error::{ErrorKind, LockError};
use crate::format::Format;
use crate::protocol::{FOREVER, Mode};

/// What runs under the lock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Style {
    /// A body in the caller's future. Only this can re-enter.
    #[default]
    Body,
    Detached,
    Guard,
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// For metrics and spans. Never a key.
    pub(crate) template: &'static str,
    pub(crate) keys: Vec<String>,
    pub(crate) client: Option<Client>,
    pub(crate) wait: Option<Duration>,
    pub(crate) ttl: Option<Duration>,
    pub(crate) max_hold: Option<Duration>,
    pub(crate) min_hold: Duration,
    pub(crate) once: Option<Duration>,
    pub(crate) shared: bool,
    pub(crate) permits: Option<usize>,
    pub(crate) on_lost: OnLost,
    pub(crate) style: Style,
    /// Someone else having the work is a skip, not an error.
    pub(crate) skips: bool,
}

impl Plan {
    pub(crate) fn add_keys(&mut self, keys: impl IntoIterator<Item: Display>) {
        key::extend(&mut self.keys, keys);
    }

    pub(crate) async fn enter(mut self: Box<Self>) -> Result<Entered, LockError> {
        let mut record = Record::start(self.template, &self.keys);
        let span = record.wait_span();
        match self.take_keys().instrument(span).await {
            Ok((client, terms, held, reentry)) => {
                let own = held.as_ref().map(|held| held.hold().clone());
                let lease = Lease::new(self.keys, client.engine().format, own, reentry.holds);
                let frame =
                    nesting::Frame::new(client, lease, terms.mode, self.on_lost, self.style);
                record.entered(frame.lease.key(), self.style == Style::Guard);
                Ok(Entered::new(frame, held, reentry.turns, record))
            }
            Err(error) => {
                let error = match self.keys.first() {
                    Some(key) if error.key().is_none() && key::check(key).is_ok() => {
                        error.for_key(key)
                    }
                    _ => error,
                };
                record.refused(&error, |kind| self.is_skip(kind));
                Err(error)
            }
        }
    }

    async fn take_keys(&mut self) -> Result<(Client, Terms, Option<Held>, Reentry), LockError> {
        key::normalize(&mut self.keys)?;
        let client = match self.client.take().or_else(global::current) {
            Some(client) => client,
            None => Box::pin(global::from_environment(self.wait.unwrap_or(FOREVER))).await?,
        };
        let terms = self.terms(&client).map_err(LockError::config)?;
        let mut patience = Patience {
            wait: self.wait.unwrap_or(client.default_wait()).min(FOREVER),
            nested: false,
        };
        client.simulated_refusal(&self.keys)?;

        let mut reentry = Reentry::default();
        if let Some(frame) = nesting::innermost(&client) {
            patience.nested = true;
            reentry = Box::pin(frame.reenter(self, &terms, &mut patience.wait)).await?;
        }
        let fresh = reentry.fresh.as_deref().unwrap_or(&self.keys);
        let held = match fresh {
            [] => None,
            fresh => Some(client.engine().acquire(fresh, &terms, patience).await?),
        };
        Ok((client, terms, held, reentry))
    }

    /// With `once`, a wait that runs out is an error, since the work may still need doing.
    fn is_skip(&self, kind: ErrorKind) -> bool {
        self.skips
            && (kind == ErrorKind::AlreadyDone || kind == ErrorKind::Busy && self.once.is_none())
    }

    fn terms(&self, client: &Client) -> Result<Terms, String> {
        let mode = match (self.shared, self.permits) {
            (true, Some(_)) => {
                return Err("`shared` and `permits` are different kinds of lock; keep one".into());
            }
            (_, Some(0)) => return Err("`permits = 0` would let nobody in; give at least 1".into()),
            // Exact in Lua, and more than can ever hold at once.
            (_, Some(permits)) => Mode::Permits(permits.min(u32::MAX as usize)),
            (true, None) => Mode::Shared,
            (false, None) => Mode::Exclusive,
        };
        let terms = Terms {
            mode,
            ttl: self.ttl.unwrap_or(client.default_ttl()).min(FOREVER),
            max_hold: self.max_hold.unwrap_or(FOREVER).min(FOREVER),
            min_hold: self.min_hold.min(FOREVER),
            once: self.once.map(|once| once.min(FOREVER)),
        };
        check_ttl(terms.ttl)?;
        let engine = client.engine();
        let special = match mode {
            Mode::Exclusive => terms.once.map(|_| "once"),
            Mode::Shared => Some("shared"),
            Mode::Permits(_) => Some("permits"),
        };
        Err(match special {
            _ if terms.max_hold.is_zero() => {
                "a `max_hold` of zero leaves no time to work; raise or remove it".into()
            }
            _ if terms.once.is_some_and(|once| once.is_zero()) => {
                "a `once` of zero would remember nothing; raise or remove it".into()
            }
            _ if terms.min_hold > terms.max_hold => {
                "`min_hold` is longer than `max_hold`; shorten it".into()
            }
            Some(option) if mode != Mode::Exclusive && terms.once.is_some() => {
                format!("`once` needs one runner at a time; remove `{option}`")
            }
            Some(option) if engine.format != Format::Native => format!(
                "the programs that share Format::{:?} do not know `{option}`; remove it, or use Format::Native",
                engine.format
            ),
            Some("permits") if engine.kind == Kind::Quorum => {
                "a quorum cannot count `permits`, since its majorities overlap; use one deployment"
                    .into()
            }
            _ => return Ok(terms),
        })
    }
}

pub(crate) fn check_ttl(ttl: Duration) -> Result<(), String> {
    if ttl < SHORTEST_TTL {
        return Err(format!(
            "a `ttl` of {ttl:?} is too short to renew; give at least {SHORTEST_TTL:?}"
        ));
    }
    Ok(())
}
