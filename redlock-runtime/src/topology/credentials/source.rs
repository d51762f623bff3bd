//! Where credentials come from: the application's provider, or a file.

use std::error::Error;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::base::secret::Secret;

/// Far more than any token, and little enough to read by mistake.
const LARGEST_FILE: u64 = 64 * 1024;

/// A user and a password, from the provider given to
/// [`ClientBuilder::credentials`](crate::ClientBuilder::credentials). `Debug` hides both.
#[derive(Clone, Debug)]
pub struct Credentials {
    pub(crate) username: Option<Secret>,
    pub(crate) password: Option<Secret>,
    pub(super) lifetime: Option<Duration>,
}

impl Credentials {
    /// An ACL user, and its password or token.
    pub fn new(username: impl Into<String>, password: impl Into<String>) -> Self {
        Self {
            username: Secret::unless_empty(username.into()),
            ..Self::password(password)
        }
    }

    /// A password or token alone. It goes with the URL's or the builder's user, if there is one.
    pub fn password(password: impl Into<String>) -> Self {
        Self {
            username: None,
            password: Secret::unless_empty(password.into()),
            lifetime: None,
        }
    }

    /// How long they stay valid. The provider is asked again after half of that time. Without
    /// this, it is asked again only after a refusal.
    #[must_use]
    pub fn expires_in(mut self, lifetime: Duration) -> Self {
        self.lifetime = Some(lifetime);
        self
    }
}

type Answer = Result<Credentials, Box<dyn Error + Send + Sync>>;

/// The application's function that gives credentials.
#[derive(Clone)]
pub(crate) struct Provider(pub(super) Arc<dyn Fn() -> BoxFuture<'static, Answer> + Send + Sync>);

impl Provider {
    pub(crate) fn new<F>(provide: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Answer> + Send + 'static,
    {
        Self(Arc::new(move || provide().boxed()))
    }
}

impl PartialEq for Provider {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<provider>")
    }
}

/// Editors and `echo` add a line's end, and some a byte-order mark. Spaces may be meant.
pub(super) fn read_password(path: &Path) -> io::Result<Credentials> {
    let mut text = String::new();
    let length = File::open(path)?
        .take(LARGEST_FILE + 1)
        .read_to_string(&mut text)?;
    if length as u64 > LARGEST_FILE {
        return Err(io::Error::other("it is larger than 64 KiB"));
    }
    let password = text.trim_start_matches('\u{feff}');
    Ok(Credentials::password(
        password.trim_end_matches(['\r', '\n']),
    ))
}
