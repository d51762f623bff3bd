//! The steps of a `blocking` call.

use super::{Completion, Denial, Entered, Invocation, Optional};
use crate::LockError;
use crate::api::entered::Running;

impl Invocation {
    pub fn blocking_enter(self) -> Result<Entered, Denial> {
        self.0.blocking_enter()
    }
}

impl Optional<Invocation> {
    pub fn blocking_enter(self) -> Result<Optional<Entered>, Denial> {
        self.0
            .map(Invocation::blocking_enter)
            .transpose()
            .map(Optional)
    }
}

impl Optional<Entered> {
    pub fn begin_call(&self) -> Result<Option<Running<'_>>, LockError> {
        self.0.as_ref().map(Entered::begin_call).transpose()
    }

    pub fn call<T>(&self, body: impl FnOnce() -> T) -> Result<T, LockError> {
        let _running = self.begin_call()?;
        Ok(body())
    }

    pub fn blocking_finish<T, C: Into<Completion>>(
        self,
        outcome: Result<T, LockError>,
        completion: fn(&T) -> C,
    ) -> Result<T, LockError> {
        match self.0 {
            Some(entered) => entered.blocking_finish(outcome, completion),
            None => outcome,
        }
    }
}

/// What `?` does in a function that returns `Returned`, which stable Rust has no trait for.
#[diagnostic::on_unimplemented(
    message = "`?` cannot return `{Self}` from a function that returns `{Returned}`"
)]
pub trait Question<Returned> {
    type Value;

    /// The value to go on with, or else the one to return.
    fn ask(self) -> Result<Self::Value, Returned>;
}

impl<T, E, U, F: From<E>> Question<Result<U, F>> for Result<T, E> {
    type Value = T;

    fn ask(self) -> Result<T, Result<U, F>> {
        self.map_err(|error| Err(error.into()))
    }
}

impl<T, U> Question<Option<U>> for Option<T> {
    type Value = T;

    fn ask(self) -> Result<T, Option<U>> {
        self.ok_or(None)
    }
}
