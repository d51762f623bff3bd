//! A `blocking` body that runs in its function itself, and not in a closure.
//!
//! Only that lets `#[track_caller]` reach the body. The attribute turns the body's `return` and `?`
//! into jumps to the release. It cannot see a `return` inside another macro, such as `bail!`, so a
//! destructor sees to that.

use tracing::span;

use super::entered::Entered;
use super::nesting::InFrame;
use crate::error::LockError;

/// The body is running for as long as this lives.
pub struct Inline<'a> {
    /// Taken at the body's end.
    entered: Option<&'a Entered>,
    _scope: (InFrame, span::Entered<'a>),
}

impl Entered {
    /// Lets the body start, unless the lease has ended.
    pub fn begin_inline(&self) -> Result<Inline<'_>, LockError> {
        self.check(false)?;
        Ok(Inline {
            entered: Some(self),
            _scope: self.scope(),
        })
    }
}

impl Inline<'_> {
    pub fn end(mut self) {
        if let Some(entered) = self.entered.take() {
            entered.apply_simulated_loss();
        }
    }
}

impl Drop for Inline<'_> {
    /// The value of a hidden `return` cannot be replaced by `Lost`, and must not pass for sound.
    fn drop(&mut self) {
        if let Some(entered) = self.entered.filter(|_| !std::thread::panicking())
            && let Err(error) = entered.borrow_lease().check()
        {
            panic!(
                "{error} (a macro has returned from this `#[track_caller]` function, which leaves no way to return the error)"
            );
        }
    }
}
