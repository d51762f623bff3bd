//! What the attribute's expansion calls. None of it is public interface.

#[expect(missing_docs, reason = "the attribute documents these as its options")]
mod call;
mod outcome;

pub use self::call::Call;
pub use self::outcome::*;
pub use crate::api::entered::Entered;
