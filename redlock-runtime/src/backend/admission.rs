//! Deciding whether a primary may grant locks.
//!
//! Each run of each primary is examined once, before it is first asked for a key. It must be of a
//! kind that grants no lock twice. And it must have been the primary for `restart_delay`, since it
//! may lack keys whose holders pause only by then.
//!
//! `INFO` gives the time since its start. Nothing gives the time since a promotion, so the first
//! client to see one records it in Redis, and all count from that.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Duration;

use futures_util::future::{BoxFuture, join};
use once_cell::sync::Lazy;
use tokio::sync::Notify;

use super::server::Server;
use crate::base::fault::Fault;
use crate::base::lock;
use crate::format::{Layout, millis};
use crate::host::{Moment, RuntimeId};
use crate::protocol::Hazards;
use crate::topology::request::{Request, Script, decode, script};
use crate::topology::slot::tag;
use crate::topology::{Gate, Node, Topology};

/// An examination that hangs gets company after this long.
const OVERLAP: Duration = Duration::from_millis(500);
/// One that has not admitted the server answers for all callers for this long.
const PAUSE: Duration = Duration::from_millis(50);
/// When the record expires, new clients wait once more.
const RECORD_LIFE: Duration = Duration::from_secs(3650 * 24 * 3600);

static PROMOTION: Lazy<Script> = script!("promotion.lua");

pub(super) struct Admission {
    topology: Arc<Topology>,
    stem: String,
    restart_delay: Duration,
    allowed: Hazards,
    /// A dropped guard's release is sent with nobody left to hear that its script was evicted.
    /// Redis evicts only those that came by `EVAL`, so this request loads it.
    load_release: Request,
    /// By epoch, which no two nodes share, though for a while after a failover two may share an address.
    verdicts: Mutex<BTreeMap<u64, Verdict>>,
    on_verdict: Notify,
    refusal: Once,
}

#[derive(Clone)]
struct Verdict {
    node: Weak<Node>,
    expires: Moment,
    finding: Finding,
}

#[derive(Clone)]
enum Finding {
    /// The runtimes that are examining it. None waits for another, whose thread may be blocked.
    Awaited(Vec<Option<RuntimeId>>),
    OpensAt(Moment),
    /// It will refuse or redirect the request by itself.
    Replica,
    Failed(Fault),
}

impl Admission {
    pub(super) fn new(
        topology: Arc<Topology>,
        layout: &dyn Layout,
        restart_delay: Duration,
        allowed: Hazards,
    ) -> Arc<Self> {
        Arc::new(Self {
            topology,
            stem: layout.naming().stem.clone(),
            restart_delay,
            allowed,
            load_release: layout.release_script().load(),
            verdicts: Mutex::default(),
            on_verdict: Notify::new(),
            refusal: Once::new(),
        })
    }

    /// What is known of `node` in this `epoch`. If that is nothing, it has the node examined, on a task
    /// of its own: a quorum does not wait for its slowest member.
    fn finding(self: &Arc<Self>, node: &Arc<Node>, epoch: u64) -> Finding {
        let (mut verdicts, now) = (lock(&self.verdicts), self.topology.host.now());
        let known = verdicts.get(&epoch).filter(|it| now < it.expires);
        let here = self.topology.host.runtime();
        let mut examiners = match known.map(|verdict| &verdict.finding) {
            Some(Finding::Awaited(others)) if !others.contains(&here) => others.clone(),
            Some(finding) => return finding.clone(),
            None => Vec::new(),
        };
        examiners.push(here);
        let finding = Finding::Awaited(examiners);
        let awaited = Verdict {
            node: Arc::downgrade(node),
            expires: now + OVERLAP,
            finding: finding.clone(),
        };
        verdicts.retain(|epoch, it| it.node.upgrade().is_some_and(|node| node.epoch() == *epoch));
        verdicts.insert(epoch, awaited);
        drop(verdicts);
        let examination = self.clone().conclude(node.clone(), epoch);
        self.topology.host.spawn(Box::pin(examination));
        finding
    }

    async fn conclude(self: Arc<Self>, node: Arc<Node>, epoch: u64) {
        let finding = self.examine(&node).await.unwrap_or_else(|fault| {
            // Whatever became of the questions, no caller's request was sent.
            Finding::Failed(match fault.is_config() {
                true => fault,
                false => Fault::not_run(fault.to_string()),
            })
        });
        let expires = match finding {
            Finding::OpensAt(_) => Moment::NEVER,
            _ => self.topology.host.now() + PAUSE,
        };
        if let Some(verdict) = lock(&self.verdicts).get_mut(&epoch)
            && verdict.expires != Moment::NEVER
        {
            (verdict.expires, verdict.finding) = (expires, finding);
        }
        self.on_verdict.notify_waiters();
    }

    async fn examine(&self, node: &Node) -> Result<Finding, Fault> {
        let (server, _) = join(Server::ask(node), node.ask(&self.load_release)).await;
        let (server, host) = (server?, &self.topology.host);
        if server.is_replica() == Some(true) {
            return Ok(Finding::Replica);
        }
        if let Err(cause) = server.check(self.allowed) {
            let fault = Fault::config(format!("{} is unsafe for locks: {cause}", node.address));
            // A quorum may go on without it, and then no call would say so.
            (self.refusal).call_once(|| tracing::warn!(%fault, "a server is refused"));
            return Err(fault);
        }
        if self.restart_delay.is_zero() {
            return Ok(Finding::OpensAt(Moment::default()));
        }
        let Some(uptime) = server.least_uptime() else {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                tracing::warn!("INFO does not tell when Redis started, so only a restart that this client sees is waited out; allow +info");
            });
            let seen = node.last_break().max(self.topology.last_move());
            return Ok(Finding::OpensAt(
                seen.map_or_else(Moment::default, |at| at + self.restart_delay),
            ));
        };
        let age = match server.promotion() {
            Some(promotion) => uptime.min(self.recorded_age(node, &promotion).await?),
            None => uptime,
        };
        Ok(Finding::OpensAt(
            host.now() + self.restart_delay.saturating_sub(age),
        ))
    }

    /// For how long the `promotion` has been on record. Where none can be kept, as on a full server,
    /// each client counts from now.
    async fn recorded_age(&self, node: &Node, promotion: &str) -> Result<Duration, Fault> {
        let mut primaries = self.topology.first_slots().into_iter();
        let Some((slot, _)) = primaries.find(|(_, primary)| primary.address == node.address) else {
            return Ok(Duration::ZERO);
        };
        let key = format!("{}\0promoted{{{}}}", self.stem, tag(slot));
        let request = PROMOTION
            .call(1)
            .arg(key)
            .arg(promotion)
            .arg(millis(RECORD_LIFE));
        let left = node.ask_if_allowed(&request).await?;
        let left = left
            .and_then(|left| decode(left).ok())
            .map_or(RECORD_LIFE, Duration::from_millis);
        Ok(RECORD_LIFE.saturating_sub(left))
    }
}

impl Gate for Arc<Admission> {
    fn admit<'a>(&'a self, node: &'a Arc<Node>) -> BoxFuture<'a, Result<(), Fault>> {
        Box::pin(async move {
            let host = &self.topology.host;
            host.current_runtime()?;
            loop {
                let (concluded, epoch) = (self.on_verdict.notified(), node.epoch());
                match self.finding(node, epoch) {
                    Finding::Awaited(_) => drop(host.timeout(OVERLAP, concluded).await),
                    Finding::Replica => return Ok(()),
                    Finding::Failed(fault) => return Err(fault),
                    Finding::OpensAt(at) if at <= host.now() => {
                        node.admit(epoch);
                        return Ok(());
                    }
                    Finding::OpensAt(at) => {
                        let cause = format!(
                            "{} has been the primary for less than the `restart_delay`; look for a crash loop",
                            node.address
                        );
                        return Err(Fault::young(at - host.now(), false, cause));
                    }
                }
            }
        })
    }
}
