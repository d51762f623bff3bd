//! Asking one sentinel or server who the primary is.

use std::collections::HashMap;

use redis::Value;

use super::endpoint::Address;
use super::link::Lane;
use super::node::Node;
use super::refusal;
use super::request::{Request, decode};
use crate::base::fault::{Fault, FaultKind};

/// One witness's word. Of two, the one with the higher epoch is newer.
pub(super) struct Sighting {
    pub(super) address: Address,
    pub(super) epoch: u64,
    /// The other sentinels that it can reach, or `None` if it may not say.
    pub(super) peers: Option<Vec<Peer>>,
}

/// A sentinel's address and run id.
pub(super) type Peer = (Address, String);

pub(super) async fn ask_sentinel(
    sentinel: &Node,
    service: &str,
    with_peers: bool,
) -> Result<Sighting, Fault> {
    let address = &sentinel.address;
    // The usual remedies are about the data servers' password and rights.
    let explain = |fault: Fault| match fault.kind {
        FaultKind::Unknown => Fault::config(format!(
            "{address} is not a sentinel; list the sentinels, or use redis://"
        )),
        FaultKind::LogIn | FaultKind::Denied => Fault::config(format!(
            "the sentinel {address} refused the user or password; sentinels have their own, \
             so give them to `sentinel_username` and `sentinel_password`"
        )),
        FaultKind::Config => fault,
        _ => Fault::not_run(format!("no sentinel names a primary: {fault}")),
    };
    let sighting = question(sentinel, service, with_peers).await;
    sighting.map_err(explain)
}

/// Asks a sentinel that others have named. Its address may since have gone to a sentinel of
/// another group, with a service of the same name.
pub(super) async fn ask_peer(sentinel: &Node, id: &str, service: &str) -> Result<Sighting, Fault> {
    let own_id = Request::new("SENTINEL").arg("MYID");
    if decode::<String>(sentinel.ask(&own_id).await?)? != id {
        let address = &sentinel.address;
        return Err(Fault::not_run(format!("{address} is another sentinel now")));
    }
    ask_sentinel(sentinel, service, true).await
}

async fn question(sentinel: &Node, service: &str, with_peers: bool) -> Result<Sighting, Fault> {
    // The leader announces the promotion well before the switch. Subscribing again is harmless.
    let messages = sentinel.connection(Lane::Messages)?;
    for channel in ["+promoted-slave", "+switch-master"] {
        drop(messages.send(&Request::new("SUBSCRIBE").arg(channel)));
    }
    // In this order, the address is at least as new as the epoch.
    let commands = sentinel.connection(Lane::Commands)?;
    let ask = |what: &str| commands.send(&Request::new("SENTINEL").arg(what).arg(service));
    let (details, address) = (ask("MASTER"), ask("GET-MASTER-ADDR-BY-NAME"));
    let peers = with_peers.then(|| ask("SENTINELS"));
    let address: Option<(String, u16)> =
        decode(refusal::accepted(address.await?, &sentinel.address)?)?;
    let (host, port) = address.ok_or_else(|| {
        Fault::config(format!(
            "{} knows no service {service:?}; check the URL's path",
            sentinel.address
        ))
    })?;
    let details: HashMap<String, String> = decode(details.await?).unwrap_or_default();
    let epoch = details
        .get("config-epoch")
        .and_then(|epoch| epoch.parse().ok());
    let peers: Option<Vec<HashMap<String, String>>> = match peers {
        Some(peers) => (refusal::accepted(peers.await?, &sentinel.address).and_then(decode)).ok(),
        None => None,
    };
    Ok(Sighting {
        address: Address::Tcp { host, port },
        epoch: epoch.unwrap_or(0),
        peers: peers.map(|peers| peers.into_iter().filter_map(live_peer).collect()),
    })
}

/// Sentinels never forget a dead peer.
fn live_peer(mut fields: HashMap<String, String>) -> Option<Peer> {
    let address = Address::Tcp {
        host: fields.remove("ip")?,
        port: fields.get("port")?.parse().ok()?,
    };
    let id = fields.remove("runid")?;
    (!fields.get("flags")?.contains("s_down")).then_some((address, id))
}

pub(super) async fn ask_role(server: &Node) -> Result<Sighting, Fault> {
    let role: Vec<Value> = decode(server.ask(&Request::new("ROLE")).await?)?;
    match role.first() {
        Some(Value::BulkString(role)) if role == b"master" => Ok(Sighting {
            address: server.address.clone(),
            epoch: 0,
            peers: None,
        }),
        _ => Err(Fault::not_run(format!(
            "{} is not a primary",
            server.address
        ))),
    }
}
