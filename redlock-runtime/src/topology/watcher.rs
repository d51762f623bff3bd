//! Keeps a router up to date, from the background thread.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::router::Router;
use crate::base::background;
use crate::base::fault::Fault;

/// A server that is silent for this long may have been replaced.
pub(super) const STALL: Duration = Duration::from_millis(250);
/// The least time between two refreshes, however many requests fail.
const REST: Duration = Duration::from_millis(25);

pub(super) trait Changing: Router + 'static {
    /// How often to refresh when nothing seems wrong.
    const PERIOD: Duration;

    /// Asks who the primaries are, and says whether one was replaced.
    fn refresh(&self) -> impl Future<Output = Result<bool, Fault>> + Send;
}

/// Fills `router` in, and keeps it fresh until it is dropped.
pub(super) async fn start<R: Changing>(
    router: R,
    doubt: &Arc<Notify>,
    on_move: Arc<dyn Fn() + Send + Sync>,
) -> Result<Arc<R>, Fault> {
    let router = Arc::new(router);
    let background = background::runtime()?;
    // The first refresh runs there too, so that the user's runtime gets no sentinel connections.
    let first = router.clone();
    let first = background.spawn(async move { first.refresh().await });
    first
        .await
        .map_err(|error| Fault::not_run(error.to_string()))??;
    background.spawn(watch(Arc::downgrade(&router), doubt.clone(), on_move));
    Ok(router)
}

async fn watch<R: Changing>(
    router: Weak<R>,
    doubt: Arc<Notify>,
    on_move: Arc<dyn Fn() + Send + Sync>,
) {
    let mut refreshed = Instant::now();
    loop {
        let told = timeout(STALL, doubt.notified()).await.is_ok();
        let Some(router) = router.upgrade() else {
            return;
        };
        let doubted = told || router.primaries().iter().any(|node| node.is_stalled(STALL));
        if !doubted && refreshed.elapsed() < R::PERIOD {
            continue;
        }
        match router.refresh().await {
            Ok(true) => on_move(),
            Ok(false) => {}
            Err(fault) => tracing::debug!(%fault, "cannot find out who the primary is"),
        }
        refreshed = Instant::now();
        sleep(REST).await;
    }
}
