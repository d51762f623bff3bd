//! The current credentials, shared by all of a client's connections.
//!
//! It has no task of its own. A connection that needs credentials, or whose own are ageing, starts
//! a call to the source unless another has, and the call runs aside, where it can delay no renewal.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::source::{Credentials, Provider, read_password};
use crate::base::fault::Fault;
use crate::base::lock;
use crate::host::{Host, Moment};

/// A slow call is joined by another after the client's patience, and only dropped after this.
const LONGEST_CALL: Duration = Duration::from_secs(60);
/// Live connections notice a changed file within this time.
const FILE_PERIOD: Duration = Duration::from_secs(5);
/// Bounds on the pause between calls while they fail, or what they give is of no use.
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq)]
pub(crate) enum Source {
    Provider(Provider),
    File(PathBuf),
}

#[derive(Clone)]
pub(crate) struct Keyring(Arc<Shared>);

struct Shared {
    source: Source,
    patience: Duration,
    state: Mutex<State>,
    changed: Notify,
}

/// Credentials, and the number of the call that gave them.
#[derive(Clone)]
pub(crate) struct Issued {
    pub(crate) credentials: Credentials,
    pub(crate) serial: u64,
}

#[derive(Default)]
struct State {
    current: Option<Current>,
    /// The numbers of the latest call to start, and of the latest of those that have ended.
    started: u64,
    ended: u64,
    started_at: Moment,
    /// Why call `ended` gave nothing.
    failure: Option<String>,
    pause: Duration,
    paused_until: Moment,
    /// A server has taken something from this source, so the set-up is right.
    proven: bool,
}

struct Current {
    issued: Issued,
    renew_at: Moment,
    expires: Moment,
    refused: bool,
}

impl Keyring {
    pub(crate) fn new(source: Source, patience: Duration) -> Self {
        Self(Arc::new(Shared {
            source,
            patience: patience.max(LONGEST_PAUSE),
            state: Mutex::default(),
            changed: Notify::new(),
        }))
    }

    pub(crate) fn source(&self) -> &Source {
        &self.0.source
    }

    /// Credentials for a new connection. It waits for as long as the source does.
    pub(crate) async fn current(&self, host: &Arc<dyn Host>) -> Result<Issued, Fault> {
        let wanted = match self.0.source {
            Source::File(_) => lock(&self.0.state).started + 1,
            Source::Provider(_) => 0,
        };
        let earlier = lock(&self.0.state).ended;
        self.until(host, |state, now| {
            let usable = (state.current.as_ref())
                .filter(|current| !current.refused && now < current.expires);
            // Credentials that came already expired are tried all the same: the server decides.
            let answered = state.ended > earlier && state.failure.is_none();
            let offered = usable.or(state.current.as_ref().filter(|_| answered));
            match (offered, &state.failure) {
                _ if state.ended < wanted => Err(now),
                (Some(current), _) => Ok(Ok(current.issued.clone())),
                (None, Some(cause)) if state.ended > earlier || now < state.paused_until => {
                    Ok(Err(match self.0.source {
                        Source::File(_) if !state.proven => Fault::config(cause.as_str()),
                        _ => Fault::not_run(cause.as_str()),
                    }))
                }
                (None, _) => Err(now),
            }
        })
        .await
    }

    /// The credentials that follow number `serial`, whenever those are due and can be had.
    pub(crate) async fn after(&self, host: &Arc<dyn Host>, serial: u64) -> Issued {
        self.until(host, |state, now| match &state.current {
            Some(current) if current.issued.serial > serial => Ok(current.issued.clone()),
            Some(current) => Err(current.renew_at),
            None => Err(now),
        })
        .await
    }

    pub(crate) fn accepted(&self) {
        lock(&self.0.state).proven = true;
    }

    /// Has the source asked again, and says whether any of its credentials have ever worked.
    pub(crate) fn refused(&self, host: &dyn Host, serial: u64) -> bool {
        let mut state = lock(&self.0.state);
        let proven = state.proven;
        if let Some(current) = &mut state.current
            && current.issued.serial == serial
            && !current.refused
        {
            current.refused = true;
            state.slow_down(host.now());
        }
        proven
    }

    /// Waits until `look` gives a value. Otherwise it says when the source should next be called.
    async fn until<T>(
        &self,
        host: &Arc<dyn Host>,
        look: impl Fn(&State, Moment) -> Result<T, Moment>,
    ) -> T {
        loop {
            let (changed, now) = (self.0.changed.notified(), host.now());
            let (call, due) = {
                let mut state = lock(&self.0.state);
                let mut due = match look(&state, now) {
                    Ok(value) => return value,
                    Err(due) => due.max(state.paused_until),
                };
                if state.ended < state.started {
                    due = due.max(state.started_at + self.0.patience);
                }
                if due <= now {
                    (state.started, state.started_at) = (state.started + 1, now);
                }
                ((due <= now).then_some(state.started), due)
            };
            match call {
                Some(serial) => {
                    let call = Call {
                        keyring: self.0.clone(),
                        host: host.clone(),
                        serial,
                        began: now,
                        outcome: Err("the credentials provider panicked".into()),
                    };
                    host.spawn_aside(Box::pin(call.run()));
                }
                // In steps, since a timer stands still while the machine is suspended.
                None => drop(host.timeout((due - now).min(LONGEST_CALL), changed).await),
            }
        }
    }
}

impl State {
    /// Puts off the next call, for longer while trouble keeps coming.
    fn slow_down(&mut self, now: Moment) {
        if now - self.paused_until > LONGEST_PAUSE * 2 {
            self.pause = Duration::ZERO;
        }
        self.pause = (self.pause * 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.paused_until = now + self.pause;
    }
}

/// One call to the source. Dropping it, as a panic does too, makes its outcome known.
struct Call {
    keyring: Arc<Shared>,
    host: Arc<dyn Host>,
    serial: u64,
    began: Moment,
    outcome: Result<Credentials, String>,
}

impl Call {
    async fn run(mut self) {
        self.outcome = match &self.keyring.source {
            // The path is not shown: it may be the password itself, given to the wrong setting.
            Source::File(path) => read_password(path)
                .map_err(|error| format!("`password_file` cannot be read: {error}")),
            Source::Provider(provider) => {
                match self.host.timeout(LONGEST_CALL, provider.0()).await {
                    Some(answer) => answer.map_err(|error| {
                        let error = error.to_string().replace(char::is_control, " ");
                        format!("the credentials provider failed: {error}")
                    }),
                    None => Err("the credentials provider does not answer".into()),
                }
            }
        };
        let is_news = {
            let state = lock(&self.keyring.state);
            state.failure.is_none() && state.ended < self.serial
        };
        let warning = self.outcome.as_ref().err().filter(|_| is_news).cloned();
        drop(self);
        if let Some(cause) = warning {
            tracing::warn!(
                cause,
                "no fresh credentials for Redis; open connections go on while the server lets them"
            );
        }
    }

    fn keep(&self, state: &mut State, credentials: Credentials, now: Moment) {
        let is_file = matches!(self.keyring.source, Source::File(_));
        let (renew_at, expires) = match credentials.lifetime {
            _ if is_file => (now + FILE_PERIOD, Moment::NEVER),
            Some(lifetime) => (self.began + lifetime / 2, self.began + lifetime),
            None => (Moment::NEVER, Moment::NEVER),
        };
        if renew_at < now + SHORTEST_PAUSE {
            state.slow_down(now);
        }
        // The same again is no news to live connections, unless their time is running out.
        let unchanged = state.current.as_ref().filter(|current| {
            let known = &current.issued.credentials;
            (is_file || now < current.renew_at)
                && (&known.username, &known.password)
                    == (&credentials.username, &credentials.password)
        });
        let (serial, renew_at) = match unchanged {
            Some(current) if is_file => (current.issued.serial, renew_at),
            Some(current) => (current.issued.serial, renew_at.min(current.renew_at)),
            None => (self.serial, renew_at),
        };
        state.current = Some(Current {
            issued: Issued {
                credentials,
                serial,
            },
            renew_at,
            expires,
            refused: false,
        });
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let (mut state, now) = (lock(&self.keyring.state), self.host.now());
        let is_latest = self.serial > state.ended;
        match self.outcome.clone() {
            // A slow answer is still of use if the calls after it have failed.
            Ok(credentials)
                if (state.current.as_ref()).is_none_or(|old| old.issued.serial < self.serial) =>
            {
                state.failure = None;
                self.keep(&mut state, credentials, now);
            }
            Err(cause) if is_latest => {
                state.failure = Some(cause);
                state.slow_down(now);
            }
            Ok(_) | Err(_) => {}
        }
        state.ended = state.ended.max(self.serial);
        drop(state);
        self.keyring.changed.notify_waiters();
    }
}

impl fmt::Debug for Keyring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0.source {
            Source::Provider(_) => "<provider>",
            Source::File(_) => "<file>",
        })
    }
}
