//! Spans, events and metrics for one call. Metrics are labelled by template, never by key.

use tokio::time::Instant;
use tracing::Span;

use super::key;
use crate::error::{ErrorKind, LockError};

pub(super) struct Record {
    template: &'static str,
    /// When the wait began, and then when the hold did.
    since: Instant,
    /// The wait's span until it is handed out, and then the hold's.
    span: Span,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Waiting,
    /// With a guard, being dropped is a normal end.
    Holding {
        guard: bool,
    },
    Over,
}

impl Record {
    pub(super) fn start(template: &'static str, keys: &[String]) -> Self {
        // The keys are neither sorted nor checked yet, and a bad one may be of any size.
        let first = || keys.iter().min().filter(|key| key::check(key).is_ok());
        let span = tracing::info_span!("redis_lock.wait", template, key = first());
        Self {
            template,
            since: Instant::now(),
            span,
            phase: Phase::Waiting,
        }
    }

    pub(super) fn wait_span(&mut self) -> Span {
        std::mem::replace(&mut self.span, Span::none())
    }

    pub(super) fn entered(&mut self, key: &str, guard: bool) {
        let waited = self.lap();
        self.phase = Phase::Holding { guard };
        self.span = tracing::info_span!("redis_lock.hold", template = self.template, key);
        tracing::debug!(parent: &self.span, ?waited, "took the lock");
    }

    /// `skips` picks the errors that this call takes for someone else having the work.
    pub(super) fn refused(&mut self, error: &LockError, skips: impl Fn(ErrorKind) -> bool) {
        let (template, key) = (self.template, error.key());
        let outcome = match error.kind() {
            kind if skips(kind) => {
                tracing::info!(template, key, reason = %error, "skipped, since someone else has the work");
                return self.end("skipped");
            }
            ErrorKind::Busy => "busy",
            ErrorKind::AlreadyDone => "already_done",
            ErrorKind::Unavailable => "unavailable",
            ErrorKind::ShuttingDown => "shutting_down",
            ErrorKind::Lost => "lost",
            ErrorKind::InvalidKey => "invalid_key",
            ErrorKind::Config => "config",
        };
        tracing::debug!(template, key, %error, "did not get the lock");
        self.end(outcome);
    }

    pub(super) fn in_hold_span<T>(&self, work: impl FnOnce() -> T) -> T {
        self.span.in_scope(work)
    }

    pub(super) fn finished(&mut self, kept: bool) {
        self.end(if kept { "completed" } else { "lost" });
    }

    /// The lock was dropped instead of being released.
    pub(super) fn dropped(&mut self, lost: impl FnOnce() -> bool) {
        if self.phase == (Phase::Holding { guard: true }) && !std::thread::panicking() {
            self.finished(!lost());
        }
    }

    fn end(&mut self, outcome: &'static str) {
        if self.phase == Phase::Over {
            return;
        }
        let time = self.lap();
        if self.phase != Phase::Waiting {
            tracing::debug!(parent: &self.span, held = ?time, outcome, "left the lock");
        }
        self.phase = Phase::Over;
        #[cfg(feature = "metrics")]
        metrics::counter!("redlock_calls_total", "template" => self.template, "outcome" => outcome)
            .increment(1);
    }

    /// Ends the current phase's time.
    fn lap(&mut self) -> std::time::Duration {
        let began = std::mem::replace(&mut self.since, Instant::now());
        let time = self.since - began;
        #[cfg(feature = "metrics")]
        {
            let name = if self.phase == Phase::Waiting {
                "redlock_wait_seconds"
            } else {
                "redlock_hold_seconds"
            };
            metrics::histogram!(name, "template" => self.template).record(time);
        }
        time
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        self.end(if std::thread::panicking() {
            "panicked"
        } else {
            "cancelled"
        });
    }
}
