//! Asking each primary of a deployment whether it still is one, and for this client's alarm.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use once_cell::sync::Lazy;

use super::Backend;
use super::redis::Redis;
use crate::base::fault::Fault;
use crate::base::hash;
use crate::format::millis;
use crate::topology::request::{Script, decode, script};
use crate::topology::{Lane, Node};

static PULSE: Lazy<Script> = script!("pulse.lua");

/// It asks every primary, since a migration may take a key to any of them. No redirect is followed.
pub(super) async fn take(redis: &Redis, patience: Duration) -> Result<u64, Fault> {
    let naming = redis.layout.naming();
    let read = async |(slot, node): (usize, Arc<Node>)| {
        let key = naming.alarm_key(&naming.client, slot);
        let request = PULSE.call(1).arg(&key).arg(millis(redis.alarm_life));
        let alarm = node
            .connection(Lane::Urgent(patience))?
            .ask(&request)
            .await?;
        // A primary that is cut off from its replicas may have been replaced by one of them.
        if redis.replicas.is_some() {
            redis.ping(&key, patience).await?;
        }
        let alarm: Option<Vec<u8>> = decode(alarm)?;
        Ok::<u64, Fault>(hash(&(slot, node.address.to_string(), alarm)))
    };
    let primaries = redis.topology.first_slots();
    if primaries.first().is_none_or(|(slot, _)| *slot != 0) {
        return Err(Fault::not_run("no server has the slot of the alarm"));
    }
    Ok(hash(&try_join_all(primaries.into_iter().map(read)).await?))
}
