//! Stores a function's value, and gives it back.

#[cfg(not(feature = "serde"))]
mod disabled;
#[cfg(feature = "serde")]
mod enabled;
#[cfg(all(feature = "serde", any(feature = "actix-web", feature = "axum")))]
mod json;

use super::{Completion, Denial};
use crate::LockError;

/// A return type that `replay` can store. `How` only keeps the implementations apart.
#[cfg_attr(
    feature = "serde",
    diagnostic::on_unimplemented(
        message = "`replay` cannot store what `{Self}` holds",
        label = "return `Result<T, E>`, and derive `Serialize` and `Deserialize` for `T`",
        note = "with the feature `axum` or `actix-web`, `T` may also be a `Json`, alone or after a `StatusCode`"
    )
)]
#[cfg_attr(
    not(feature = "serde"),
    diagnostic::on_unimplemented(
        message = "`replay` needs the feature `serde`",
        label = "add `features = [\"serde\"]` to redlock-runtime in Cargo.toml"
    )
)]
pub trait Replayable<How>: Sized {
    fn store(&self) -> Completion;

    /// The stored value, if that is why the call did not get the lock.
    fn load(denial: Denial) -> Result<Self, LockError>;
}

/// As plain pointers, these carry no bound that the compiler would report again at each use.
pub struct Replay<R> {
    pub store: fn(&R) -> Completion,
    pub load: fn(Denial) -> Result<R, LockError>,
}

#[must_use]
pub fn replay<R: Replayable<How>, How>() -> Replay<R> {
    Replay {
        store: R::store,
        load: R::load,
    }
}
