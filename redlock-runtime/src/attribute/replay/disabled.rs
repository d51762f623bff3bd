//! Nothing is `Replayable` without serde, so no program that calls these compiles. They only keep
//! that to one error.

use crate::attribute::{Invocation, never_made};

impl Invocation {
    pub fn fingerprint<T: ?Sized>(self, _: &T) -> Self {
        never_made()
    }

    pub fn replay(self, _: &'static str) -> Self {
        never_made()
    }
}
