//! One call of an annotated function, on its way to the lock.

use std::fmt::Display;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::api::entered::Entered;
use crate::api::plan::{Plan, Style};
use crate::{Client, Lock, LockError, OnLost};

/// A [`Lock`] that may still lack its client, with the options that only the attribute has.
#[must_use]
pub struct Call(Lock);

macro_rules! as_on_lock {
    ($($option:ident($($value:ident: $type:ty)?)),+) => {$(
        pub fn $option(self $(, $value: $type)?) -> Self {
            Self(self.0.$option($($value)?))
        }
    )+};
}

impl Call {
    pub fn new(template: &'static str) -> Self {
        Self(Lock(Box::new(Plan {
            template,
            keys: Vec::with_capacity(1),
            ..Plan::default()
        })))
    }

    as_on_lock!(
        wait(time: Duration),
        ttl(time: Duration),
        max_hold(time: Duration),
        min_hold(time: Duration),
        once(time: Duration),
        shared(),
        permits(count: usize),
        on_lost(policy: OnLost)
    );

    pub fn key(self, key: String) -> Self {
        self.change(|plan| plan.keys.push(key))
    }

    pub fn keys<I: IntoIterator<Item: Display>>(self, keys: I) -> Self {
        self.change(|plan| plan.add_keys(keys))
    }

    pub fn client(self, client: &Client) -> Self {
        self.change(|plan| plan.client = Some(client.clone()))
    }

    pub fn detached(self) -> Self {
        self.change(|plan| plan.style = Style::Detached)
    }

    pub fn skipping(self) -> Self {
        self.change(|plan| plan.skips = true)
    }

    /// Boxed, to keep every annotated function's future small and quick to compile.
    pub fn enter(self) -> BoxFuture<'static, Result<Entered, LockError>> {
        Box::pin(self.0.0.enter())
    }

    fn change(mut self, change: impl FnOnce(&mut Plan)) -> Self {
        change(&mut self.0.0);
        self
    }
}
