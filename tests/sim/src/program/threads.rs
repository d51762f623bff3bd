//! Bodies that do not run in their caller's future: on a task of their own, or on a thread.

use std::sync::Arc;

use redlock_checker::history::{CallId, Outcome};
use redlock_runtime::{__private, LockError};
use send_wrapper::SendWrapper;
use tokio::sync::oneshot;

use super::Busy;
use super::call::{Abandoned, Caller, body, invocation_for, lock_for, settle};
use super::plan::Plan;
use super::record::Attempt;
use crate::world::blocking::block_on;
use crate::world::executor::spawn;
use crate::world::with;

/// No fault blocks or ends the runtime with this number.
const OWN_THREAD: usize = usize::MAX;

pub(super) async fn detach(
    caller: &Arc<Caller>,
    id: CallId,
    plan: &Plan,
) -> Result<Outcome, LockError> {
    let entered = invocation_for(caller, plan).detached().enter().await;
    let entered = entered.map_err(__private::Denial::into_error)?;
    let (caller, mut plan, busy) = (caller.clone(), plan.clone(), Busy::begin());
    let outcome = entered.detach(
        |start| {
            SendWrapper::new(async move {
                let _busy = busy;
                body(&caller, id, &mut plan, start.lease(), &mut Abandoned::new()).await
            })
        },
        |_| false,
    );
    outcome.await.map_err(__private::Denial::into_error)
}

/// Makes the call from a thread of its own, and says whether it could.
pub(super) async fn block(caller: &Caller, id: CallId, plan: &Plan) -> bool {
    if with(|world| std::mem::replace(&mut world.stage.is_blocking, true)) {
        return false;
    }
    let thread = with(|world| world.executor.add_thread(caller.process));
    let caller = Arc::new(Caller {
        runtime: OWN_THREAD,
        thread,
        ..caller.clone()
    });
    let (mut plan, (running, ended)) = (plan.clone(), oneshot::channel::<()>());
    let keepsakes = (Blocking, Busy::begin(), running);
    let work = async move {
        let _keepsakes = keepsakes;
        plan.terms.label = "blocking".into();
        let attempt = Attempt::begin(&caller, id, None, &plan);
        let result = lock_for(&caller, &plan).blocking_run(|lease| {
            block_on(body(&caller, id, &mut plan, lease, &mut Abandoned::new()))
        });
        attempt.end(settle(result, &plan));
    };
    spawn(thread, Box::pin(work));
    let _ = ended.await;
    true
}

struct Blocking;

impl Drop for Blocking {
    fn drop(&mut self) {
        with(|world| world.stage.is_blocking = false);
    }
}
