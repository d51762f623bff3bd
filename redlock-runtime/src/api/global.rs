//! Which client an attribute uses: the scoped one, else the global one.

use std::time::Duration;

use futures_util::future::Either;
use once_cell::sync::OnceCell;
use tokio::sync::Mutex;

use super::client::Client;
use crate::base::lock;
use crate::error::{ErrorKind, LockError};
use crate::topology::url;

const URL_VARIABLE: &str = "REDLOCK_URL";

static GLOBAL: OnceCell<Client> = OnceCell::new();
/// Set by [`shutdown`], after which no call may bring a client into being.
static SHUT: std::sync::Mutex<bool> = std::sync::Mutex::new(false);

tokio::task_local! {
    static SCOPED: Client;
}

/// Connects to `url`, and makes that the client of every `#[redis_lock]` in the process.
///
/// Calling it again with the same URL does nothing. Without it, the first call connects to
/// `REDLOCK_URL`. For other settings, see [`Client::builder`] and [`Client::install`].
///
/// # Errors
///
/// As [`ClientBuilder::connect`](crate::ClientBuilder::connect), and `Config` if the global client
/// has another URL.
///
/// # Cancel safety
///
/// Cancel safe: the client is installed whole or not at all.
pub async fn init(url: &str) -> Result<(), LockError> {
    let endpoint = url::parse(url).map_err(LockError::from_fault)?;
    let global = match GLOBAL.get() {
        Some(global) => global,
        None => {
            let client = Client::connect(url).await?;
            GLOBAL.get_or_init(|| client)
        }
    };
    if global.0.endpoint == endpoint {
        Ok(())
    } else {
        Err(taken())
    }
}

/// Drains the global client, if there is one. See [`Client::shutdown`].
///
/// If there is none yet, calls that would connect to `REDLOCK_URL` get `ShuttingDown`.
///
/// # Cancel safety
///
/// If the future is dropped, the client stays shut; only the waiting is lost.
pub async fn shutdown(grace: Duration) -> bool {
    *lock(&SHUT) = true;
    match GLOBAL.get() {
        Some(client) => client.shutdown(grace).await,
        None => true,
    }
}

impl Client {
    /// Makes this the client of every `#[redis_lock]` in the process.
    ///
    /// # Errors
    ///
    /// `Config` if another client is the global one already.
    pub fn install(&self) -> Result<(), LockError> {
        if GLOBAL.get_or_init(|| self.clone()).is(self) {
            Ok(())
        } else {
            Err(taken())
        }
    }

    /// Runs `future` so that attributes inside it use this client. Tasks that it spawns do not.
    ///
    /// # Cancel safety
    ///
    /// As cancel safe as `future`.
    pub fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        SCOPED.scope(self.clone(), future)
    }
}

fn taken() -> LockError {
    LockError::config(
        "another global client is installed already; \
         keep one, and give others to `client = …` or `Client::scope`",
    )
}

pub(super) fn current() -> Option<Client> {
    SCOPED
        .try_with(Client::clone)
        .ok()
        .or_else(|| GLOBAL.get().cloned())
}

/// Carries the scoped client, if there is one, to another task.
pub(super) fn keeping_scope<F: Future>(future: F) -> impl Future<Output = F::Output> {
    match SCOPED.try_with(Client::clone) {
        Ok(client) => Either::Left(SCOPED.scope(client, future)),
        Err(_) => Either::Right(future),
    }
}

/// Connects the global client for a call that would wait for `wait`.
pub(super) async fn from_environment(wait: Duration) -> Result<Client, LockError> {
    static CONNECTING: Mutex<()> = Mutex::const_new(());
    /// Calls that arrive together let one connect, but none depends on it for longer than this.
    const DEFERENCE: Duration = Duration::from_millis(250);

    let url = std::env::var(URL_VARIABLE)
        .ok()
        .filter(|url| !url.trim().is_empty())
        .ok_or_else(|| {
            LockError::config(format!(
                "there is no client; call `redlock_runtime::init(url)` first, or set {URL_VARIABLE}"
            ))
        })?;
    url::parse(&url).map_err(|fault| LockError::config(format!("{URL_VARIABLE}: {fault}")))?;
    let _turn = tokio::time::timeout(DEFERENCE, CONNECTING.lock()).await;
    if let Some(global) = GLOBAL.get() {
        return Ok(global.clone());
    }
    unless_shut(|| ())?;
    let client = Client::builder(&url).connect_for(wait).await?;
    unless_shut(|| GLOBAL.get_or_init(|| client).clone())
}

/// Runs `action` wholly before any [`shutdown`], or not at all.
fn unless_shut<T>(action: impl FnOnce() -> T) -> Result<T, LockError> {
    let shut = lock(&SHUT);
    if *shut {
        let cause = "the process is shutting down; try another replica";
        return Err(LockError::new(ErrorKind::ShuttingDown, cause));
    }
    Ok(action())
}
