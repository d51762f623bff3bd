//! Keeps a router up to date, from the keeper.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::{Notify, oneshot};

use super::incarnation::OnMove;
use super::router::Router;
use crate::base::fault::Fault;
use crate::host::Host;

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
    host: &Arc<dyn Host>,
    router: R,
    doubt: &Arc<Notify>,
    on_move: OnMove,
) -> Result<Arc<R>, Fault> {
    let router = Arc::new(router);
    // The first refresh runs there too, so that the user's runtime gets no sentinel connections.
    let (first, (report, refreshed)) = (router.clone(), oneshot::channel());
    host.spawn_on_keeper(Box::pin(async move {
        let _ = report.send(first.refresh().await);
    }));
    refreshed
        .await
        .map_err(|_| Fault::not_run("the keeper has stopped"))??;
    let watching = watch(
        host.clone(),
        Arc::downgrade(&router),
        doubt.clone(),
        on_move,
    );
    host.spawn_on_keeper(Box::pin(watching));
    Ok(router)
}

async fn watch<R: Changing>(
    host: Arc<dyn Host>,
    router: Weak<R>,
    doubt: Arc<Notify>,
    on_move: OnMove,
) {
    let mut refreshed = host.now();
    loop {
        let told = host.timeout(STALL, doubt.notified()).await.is_some();
        let Some(router) = router.upgrade() else {
            return;
        };
        let doubted = told || router.primaries().iter().any(|node| node.is_stalled(STALL));
        if !doubted && host.now() - refreshed < R::PERIOD {
            continue;
        }
        match router.refresh().await {
            Ok(true) => on_move(),
            Ok(false) => {}
            Err(fault) => tracing::debug!(%fault, "cannot find out who the primary is"),
        }
        refreshed = host.now();
        host.sleep(REST).await;
    }
}
