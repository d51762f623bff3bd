//! Calls made inside a locked body.
//!
//! Each poll of a body runs inside its [`Frame`]. Frames are task-local, so a spawned task has none.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};
use tokio::time::{Instant, timeout_at};

use super::client::Client;
use super::lease::Lease;
use super::lock::OnLost;
use super::plan::{Plan, Style};
use crate::base::lock;
use crate::engine::Hold;
use crate::engine::terms::Terms;
use crate::error::{ErrorKind, LockError};
use crate::protocol::{FOREVER, Mode};

tokio::task_local! {
    static FRAME: Arc<Frame>;
}

pub(super) struct Frame {
    pub(super) client: Client,
    pub(super) lease: Lease,
    mode: Mode,
    pub(super) on_lost: OnLost,
    outer: Option<Arc<Frame>>,
    /// Calls that re-enter one of this frame's keys side by side take turns here.
    turns: Mutex<HashMap<String, Arc<RwLock<()>>>>,
}

/// One nested call's turn at a key.
#[expect(dead_code, reason = "the guards are held for their destructors")]
pub(super) enum Turn {
    Shared(OwnedRwLockReadGuard<()>),
    Alone(OwnedRwLockWriteGuard<()>),
}

/// How a call's keys divide between enclosing bodies and Redis.
#[derive(Default)]
pub(super) struct Reentry {
    pub(super) holds: Vec<Arc<Hold>>,
    pub(super) turns: Vec<Turn>,
    /// The keys that no enclosing body holds; `None` for all of them.
    pub(super) fresh: Option<Vec<String>>,
}

fn current() -> Option<Arc<Frame>> {
    FRAME.try_with(Arc::clone).ok()
}

/// The nearest enclosing body that `client` locked.
pub(super) fn innermost(client: &Client) -> Option<Arc<Frame>> {
    std::iter::successors(current(), |frame| frame.outer.clone())
        .find(|frame| frame.client.is(client))
}

impl Frame {
    pub(super) fn new(
        client: Client,
        lease: Lease,
        mode: Mode,
        on_lost: OnLost,
        style: Style,
    ) -> Arc<Self> {
        let outer = if style == Style::Body {
            current()
        } else {
            None
        };
        Arc::new(Self {
            client,
            lease,
            mode,
            on_lost,
            outer,
            turns: Mutex::default(),
        })
    }

    pub(super) fn run<T>(self: &Arc<Self>, poll: impl FnOnce() -> T) -> T {
        FRAME.sync_scope(self.clone(), poll)
    }

    /// This frame or the nearest one around it that has `key`, and the hold behind that.
    fn holder_of(&self, key: &str) -> Option<(&Self, &Arc<Hold>)> {
        std::iter::successors(Some(self), |frame| frame.outer.as_deref())
            .filter(|frame| frame.client.is(&self.client))
            .find_map(|frame| Some((frame, frame.lease.hold_of(key)?)))
    }

    /// Takes a turn at each of the plan's keys that is held here already, out of `wait`.
    pub(super) async fn reenter(
        &self,
        plan: &Plan,
        terms: &Terms,
        wait: &mut Duration,
    ) -> Result<Reentry, LockError> {
        let mut reentry = Reentry::default();
        let mut fresh: Vec<String> = Vec::new();
        let deadline = Instant::now() + *wait;
        for key in &plan.keys {
            let Some((frame, hold)) = self.holder_of(key) else {
                fresh.push(key.clone());
                continue;
            };
            if let Some(objection) = frame.objection(plan, terms) {
                let cause = format!("an enclosing body holds this key, {objection}");
                return Err(LockError::config(cause).for_key(key));
            }
            let turn = timeout_at(deadline, frame.turn(key, terms.mode))
                .await
                .map_err(|_| {
                    let cause = "another call in the same enclosing body has it; raise `wait`";
                    LockError::new(ErrorKind::Busy, cause).for_key(key)
                })?;
            reentry.turns.push(turn);
            if !reentry.holds.iter().any(|known| Arc::ptr_eq(known, hold)) {
                reentry.holds.push(hold.clone());
            }
        }
        if *wait < FOREVER && !reentry.turns.is_empty() {
            *wait = deadline.saturating_duration_since(Instant::now());
        }
        Ok(Reentry {
            fresh: Some(fresh),
            ..reentry
        })
    }

    /// Why a call may not re-enter this frame, if it may not.
    fn objection(&self, plan: &Plan, terms: &Terms) -> Option<&'static str> {
        Some(match plan.style {
            Style::Guard => {
                "so `acquire` would wait for itself; use `run` or the attribute, which re-enter"
            }
            Style::Detached => {
                "so a `detach` body would wait for it; remove `detach` from the inner call"
            }
            _ if self.mode == Mode::Shared && terms.mode != Mode::Shared => {
                "as `shared`, so this call would wait for itself; lock it exclusively from the outside"
            }
            _ if self.mode != Mode::Exclusive && terms.mode != self.mode => {
                "with `permits` that this call does not have; give both the same `permits`"
            }
            _ if terms.has_max_hold() || !terms.min_hold.is_zero() || terms.once.is_some() => {
                "so an inner `max_hold`, `min_hold` or `once` cannot apply; move it to the outer call"
            }
            _ if plan.on_lost == OnLost::Finish && self.on_lost == OnLost::Cancel => {
                "and is cancelled if it is lost; give the outer call `on_lost = \"finish\"` too"
            }
            _ => return None,
        })
    }

    async fn turn(&self, key: &str, mode: Mode) -> Turn {
        let turns = lock(&self.turns).entry(key.to_owned()).or_default().clone();
        match mode {
            Mode::Shared => Turn::Shared(turns.read_owned().await),
            Mode::Exclusive | Mode::Permits(_) => Turn::Alone(turns.write_owned().await),
        }
    }
}
