//! A call's options as they were given, and their checking.

use std::time::Duration;

use super::request::Request;
use crate::engine::{Engine, Options, check_fences};
use crate::protocol::{FOREVER, Mode, Release};
use crate::settings::{check_batch, check_ttl};

/// What happens to a body whose lease ends under it. The caller gets `Lost` either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnLost {
    /// Drop the body at its next await.
    #[default]
    Cancel,
    /// Let it run to its end.
    Finish,
}

/// What happens to a call that cannot reach Redis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnUnavailable {
    /// It gets `Unavailable`.
    #[default]
    Fail,
    /// Its body runs, taking turns only with its own client's callers. This is for locks that only
    /// save work: see [`Lease::is_local`](crate::Lease::is_local).
    Run,
}

/// What happens to a leader's body when its client shuts down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnShutdown {
    /// Drop it at its next await.
    #[default]
    Cancel,
    /// Give it the shutdown's grace to return, and drop it then.
    Finish,
}

/// Something that is refused as a likely mistake, unless [`Lock::allow`](crate::Lock::allow) says
/// that it is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Allow {
    /// This call may re-enter its key from inside a blocking body. That body must not let its thread
    /// take up other jobs that make this call, as rayon does, since they would re-enter too.
    Reentry,
    /// A function with `skip` may be called in this `once` body, although its skip then counts as
    /// part of the body's success.
    Skip,
}

/// What runs under the lock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Style {
    /// A body in the caller's future.
    #[default]
    Body,
    /// The same, and started afresh for each term.
    Leader,
    /// A body on the caller's thread.
    Blocking,
    /// A body on a task of its own.
    Detached,
    Guard,
}

#[derive(Clone, Default)]
pub(crate) struct Choices {
    pub(crate) style: Style,
    pub(crate) wait: Option<Duration>,
    pub(crate) ttl: Option<Duration>,
    pub(crate) max_hold: Option<Duration>,
    pub(crate) min_hold: Duration,
    pub(crate) once: Option<Duration>,
    pub(crate) shared: bool,
    pub(crate) permits: Option<usize>,
    pub(crate) on_lost: Option<OnLost>,
    pub(crate) on_unavailable: OnUnavailable,
    pub(crate) on_shutdown: Option<OnShutdown>,
    pub(crate) release: Option<Release>,
    pub(crate) batch: Option<Duration>,
    pub(crate) function: &'static str,
    /// What tells a `once` call from another on its key, if anything does.
    pub(crate) request: Option<Box<Request>>,
    /// The fence is drawn before the body.
    pub(crate) fences: bool,
    /// Someone else having the work is a skip, not an error.
    pub(crate) skips: bool,
    /// See [`Allow::Reentry`].
    pub(crate) allows_reentry: bool,
    /// See [`Allow::Skip`].
    pub(crate) allows_skip: bool,
    /// The wait blocks the only thread of a runtime.
    pub(crate) stalls_runtime: bool,
}

impl Choices {
    pub(crate) fn request_mut(&mut self) -> &mut Request {
        self.request.get_or_insert_default()
    }

    fn replays(&self) -> bool {
        self.request.as_ref().is_some_and(|it| it.name.is_some())
    }

    pub(super) fn cancels_on_loss(&self) -> bool {
        let finishes_by_default = self.replays() || self.style == Style::Blocking;
        self.on_lost
            .map_or(!finishes_by_default, |policy| policy == OnLost::Cancel)
    }

    pub(super) fn wait(&self, engine: &Engine) -> Duration {
        match self.style {
            Style::Leader => FOREVER,
            _ => self.wait.unwrap_or(engine.settings.wait).min(FOREVER),
        }
    }

    /// Fails with what is wrong, and what to change.
    pub(super) fn check(&self, engine: &Engine, keys: usize) -> Result<Options, String> {
        let mut options = Options {
            mode: self.mode()?,
            ttl: self.ttl.unwrap_or(engine.settings.ttl).min(FOREVER),
            max_hold: self.max_hold.unwrap_or(FOREVER).min(FOREVER),
            min_hold: self.min_hold.min(FOREVER),
            once: self.once.map(|once| once.min(FOREVER)),
            function: self.function,
            runs_locally: self.on_unavailable == OnUnavailable::Run,
            reads_stored: self.replays(),
            leads: self.style == Style::Leader,
            fences: self.fences,
            releases_in_background: self.once.is_none()
                && self.release.unwrap_or(engine.settings.release) == Release::Background,
            batch: self.batch.unwrap_or(engine.settings.batch),
        };
        check_ttl(options.ttl)?;
        if !options.batch.is_zero()
            && let Err(cause) = admits_batch(&options, keys)
        {
            // The client's setting passes by a call that cannot take it.
            self.batch.map_or(Ok(()), |_| Err(cause))?;
            options.batch = Duration::ZERO;
        }
        self.contradiction(&options, keys).map_or(Ok(()), Err)?;
        if self.fences {
            check_fences(engine.settings.format)?;
        }
        let special = match options.mode {
            Mode::Exclusive => options.once.map(|_| "once"),
            Mode::Shared => Some("shared"),
            Mode::Permits(_) => Some("permits"),
        };
        let format = engine.settings.format;
        match special {
            Some(option) if options.mode != Mode::Exclusive && options.once.is_some() => Err(
                format!("`once` needs one runner at a time; remove `{option}`"),
            ),
            Some(option) if format.is_foreign() => Err(format!(
                "the programs that share Format::{format:?} do not know `{option}`; remove it, or use Format::Native"
            )),
            Some("permits") if !engine.capabilities.counts_permits => Err(
                "a quorum cannot count `permits`, since its majorities overlap; use one deployment"
                    .into(),
            ),
            _ => Ok(options),
        }
    }

    fn mode(&self) -> Result<Mode, &'static str> {
        match (self.shared, self.permits) {
            (true, Some(_)) => Err("`shared` and `permits` are different kinds of lock; keep one"),
            (_, Some(0)) => Err("`permits = 0` would let nobody in; give at least 1"),
            // Exact in Lua, and more than can ever hold at once.
            (_, Some(permits)) => Ok(Mode::Permits(permits.min(u32::MAX as usize))),
            (true, None) => Ok(Mode::Shared),
            (false, None) => Ok(Mode::Exclusive),
        }
    }

    /// The macro has these rules too, and its `validate/parity.rs` holds the two to one verdict.
    #[rustfmt::skip]
    fn contradiction(&self, options: &Options, keys: usize) -> Option<&'static str> {
        let Options { max_hold, min_hold, runs_locally, reads_stored: replays, leads, .. } = *options;
        let once = options.once.is_some();
        let has_fingerprint = self.request.as_ref().is_some_and(|it| it.fingerprint.is_some());
        [
            (max_hold.is_zero(), "a `max_hold` of zero leaves no time to work; raise or remove it"),
            (options.once == Some(Duration::ZERO), "a `once` of zero would remember nothing; raise or remove it"),
            (min_hold > max_hold, "`min_hold` is longer than `max_hold`; shorten it"),
            (replays && !once, "`replay` keeps its value for as long as `once`; add that"),
            (replays && keys > 1, "`replay` stores one value under one key; lock one key"),
            (!replays && has_fingerprint, "a `fingerprint` is checked only by `replay`; use that, or remove it"),
            (self.fences && keys > 1, "each of several keys has its own fence; use `fence_for(key)`"),
            (leads && self.on_lost.is_some(), "a `leader` that loses its lease always stops and stands again; remove `on_lost`"),
            (leads && self.wait.is_some(), "a `leader` waits for as long as it takes; remove `wait`"),
            (leads && self.skips, "a `leader` waits to take over; remove `skip`"),
            (replays && self.skips, "`replay` gives later callers the value; remove `skip`"),
            (leads && once, "a `leader` is never done; remove `once`"),
            (leads && self.shared, "with `shared` everyone would be `leader`; use `permits` for several"),
            (!leads && self.on_shutdown.is_some(), "a shutdown stops only a `leader`; remove `on_shutdown`"),
            (runs_locally && leads, "without Redis every replica would be `leader`; remove `on_unavailable`"),
            (runs_locally && !min_hold.is_zero(), "`min_hold` cannot be kept without Redis; remove it or `on_unavailable`"),
            (runs_locally && once && !replays, "`once` cannot be kept without Redis; remove it or `on_unavailable`, or use `replay` for a cache"),
            (once && self.release == Some(Release::Background), "a `once` run must see its marker written; remove `release`"),
            (self.style == Style::Blocking && self.on_lost == Some(OnLost::Cancel), "a blocking body cannot be cancelled; remove `on_lost`"),
        ]
        .into_iter()
        .find_map(|(applies, cause)| applies.then_some(cause))
    }
}

fn admits_batch(options: &Options, keys: usize) -> Result<(), String> {
    let obstacles = [
        (keys > 1, "several keys"),
        (options.mode == Mode::Shared, "`shared`"),
        (matches!(options.mode, Mode::Permits(_)), "`permits`"),
        (options.once.is_some(), "`once`"),
        (!options.min_hold.is_zero(), "`min_hold`"),
        (options.leads, "`leader`"),
    ];
    match obstacles.into_iter().find(|(applies, _)| *applies) {
        Some((_, obstacle)) => Err(format!(
            "`batch` passes one exclusive key straight from call to call, which {obstacle} would not allow; remove `batch`"
        )),
        None => check_batch(options.batch, options.ttl),
    }
}
