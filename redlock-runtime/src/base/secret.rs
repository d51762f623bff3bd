//! Passwords and the like.

use std::fmt;

/// Text that `Debug` hides.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Secret(pub(crate) String);

impl Secret {
    /// An empty variable gives an empty password, and means none.
    pub(crate) fn unless_empty(text: String) -> Option<Self> {
        (!text.is_empty()).then_some(Self(text))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}
