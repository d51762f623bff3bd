//! One Redis deployment: a layout's requests, sent through a topology.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use futures_util::FutureExt;
use redis::Value;

use super::replicas::Replicas;
use super::{Backend, Kind, Listener, Outcome};
use crate::base::fault::{Fault, FaultKind};
use crate::format::{Layout, Reach, reply};
use crate::protocol::{Answer, Ask, Claim, Parting};
use crate::status::{Holder, LockStatus};
use crate::topology::request::{Request, decode};
use crate::topology::subscriptions::Subscriptions;
use crate::topology::{Lane, Node, Topology, current_runtime};

pub(super) struct Redis {
    pub(super) topology: Arc<Topology>,
    pub(super) layout: Box<dyn Layout>,
    /// `None` for a member of a quorum, which neither queues nor listens.
    pub(super) subscriptions: Option<Arc<Subscriptions>>,
    pub(super) replicas: Option<Replicas>,
}

impl Redis {
    fn reach(&self) -> Reach {
        if self.subscriptions.is_some() {
            Reach::WithQueue
        } else {
            Reach::KeyOnly
        }
    }

    /// While a slot migrates, Redis refuses requests that name several of its keys. Locking then
    /// goes on without the queue.
    async fn send(&self, key: &str, request: impl Fn(Reach) -> Request) -> Result<Value, Fault> {
        let mut reach = self.reach();
        loop {
            match self
                .topology
                .send(key, &request(reach), Lane::Commands)
                .await
            {
                Err(fault) if fault.kind == FaultKind::Migrating && reach == Reach::WithQueue => {
                    reach = Reach::KeyOnly;
                }
                reply => return reply,
            }
        }
    }
}

impl Backend for Redis {
    fn kind(&self) -> Kind {
        Kind::Redis
    }

    fn queues(&self) -> bool {
        self.layout.has_queue()
            && self
                .subscriptions
                .as_ref()
                .is_some_and(|all| !all.are_denied())
    }

    fn take<'a>(&'a self, claim: &'a Claim, ask: Ask) -> Outcome<'a, Answer> {
        Box::pin(async move {
            let runtime = current_runtime()?.id();
            let request = |reach: Reach| self.layout.take(claim, ask, reach, runtime);
            reply::answer(self.send(&claim.key, request).await?)
        })
    }

    fn confirm<'a>(&'a self, claim: &'a Claim, term: Duration) -> Option<Outcome<'a, ()>> {
        let replicas = self.replicas.as_ref()?;
        Some(Box::pin(async move {
            // WAIT covers only its own connection's writes, so the key is written again there.
            let renew = self.layout.renew(claim, term);
            let (held, connection) = self
                .topology
                .send_traced(&claim.key, &renew, Lane::Blocking)
                .await?;
            if !reply::flag(held)? {
                return Err(Fault::not_run("the key vanished before replicas had it"));
            }
            replicas.wait(&connection).await
        }))
    }

    fn renew<'a>(
        &'a self,
        claim: &'a Claim,
        term: Duration,
        patience: Duration,
    ) -> Outcome<'a, bool> {
        Box::pin(async move {
            let request = self.layout.renew(claim, term);
            reply::flag(
                self.topology
                    .send(&claim.key, &request, Lane::Urgent(patience))
                    .await?,
            )
        })
    }

    fn leave<'a>(&'a self, claim: &'a Claim, parting: Parting) -> Outcome<'a, bool> {
        let sent = self.send(&claim.key, move |reach| {
            self.layout.leave(claim, parting, reach)
        });
        Box::pin(sent.map(|reply| reply::flag(reply?)))
    }

    fn leave_now(&self, claim: &Claim, parting: Parting, chase: bool) {
        self.topology.chase(
            &claim.key,
            &self.layout.leave(claim, parting, self.reach()),
            chase,
        );
    }

    fn fence<'a>(&'a self, claim: &'a Claim, floor: u64) -> Outcome<'a, Option<u64>> {
        let sent = self.send(&claim.key, move |_| self.layout.fence(claim, floor));
        Box::pin(sent.map(|reply| reply::fence(reply?)))
    }

    fn listen(&self, key: &str, missed: &Waker) -> Vec<Listener> {
        let subscriptions = self.subscriptions.as_ref().filter(|all| !all.are_denied());
        let (Some(subscriptions), Ok(runtime)) = (subscriptions, current_runtime()) else {
            return Vec::new();
        };
        let channels = self.layout.channels(key, runtime.id()).into_iter();
        channels
            .map(|channel| subscriptions.listen(&runtime, channel, missed.clone()))
            .collect()
    }

    fn status<'a>(&'a self, key: &'a str) -> Outcome<'a, LockStatus> {
        let sent = self.send(key, |reach| self.layout.status(key, reach));
        Box::pin(sent.map(|reply| reply::status(key, reply?)))
    }

    fn keys<'a>(&'a self, stem: &'a str) -> Outcome<'a, Vec<String>> {
        Box::pin(async move {
            let mut keys = Vec::new();
            for node in self.topology.primaries() {
                scan(&node, stem, &mut keys).await?;
            }
            Ok(keys)
        })
    }

    fn force_unlock<'a>(&'a self, key: &'a str, holders: &'a [Holder]) -> Outcome<'a, bool> {
        let sent = self.send(key, |reach| self.layout.force_unlock(key, holders, reach));
        Box::pin(sent.map(|reply| reply::removal(reply?)))
    }
}

async fn scan(node: &Node, stem: &str, keys: &mut Vec<String>) -> Result<(), Fault> {
    let pattern: String = stem.chars().flat_map(|c| ['\\', c]).chain(['*']).collect();
    let mut cursor: u64 = 0;
    loop {
        let request = Request::new("SCAN")
            .arg(cursor)
            .arg("MATCH")
            .arg(&pattern)
            .arg("COUNT")
            .arg(1000);
        let (next, page): (u64, Vec<Vec<u8>>) = decode(node.ask(&request).await?)?;
        let names = page
            .into_iter()
            .filter_map(|name| String::from_utf8(name).ok());
        keys.extend(names.filter(|name| !name.contains('\0')));
        if next == 0 {
            return Ok(());
        }
        cursor = next;
    }
}
