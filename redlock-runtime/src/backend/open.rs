//! From an endpoint to a connected back end.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::Backend;
use super::admission::Admission;
use super::memory::Memory;
use super::probe::{Findings, probe};
use super::quorum::{Quorum, majority};
use super::redis::Redis;
use super::replicas::Replicas;
use crate::base::fault::{Fault, FaultKind};
use crate::format::{Format, Layout, Naming};
use crate::host::Host;
use crate::host::gather::{answers, gather_with_grace, worst_fault};
use crate::protocol::{Hazards, Notice, Notices};
use crate::topology::endpoint::{Access, Deployment, Discovery, Endpoint};
use crate::topology::slot::own_tag;
use crate::topology::subscriptions::Subscriptions;
use crate::topology::{Dial, OnMessage, Timeouts, Topology};

/// How long connecting to a quorum waits for the rest once a majority has answered.
const SLOW_MEMBER: Duration = Duration::from_secs(1);

/// Everything needed to reach the servers.
pub(crate) struct Blueprint {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) endpoint: Endpoint,
    pub(crate) format: Format,
    /// The prefix and its colon, or nothing.
    pub(crate) stem: String,
    pub(crate) client_id: String,
    pub(crate) client_name: Option<String>,
    pub(crate) timeouts: Timeouts,
    pub(crate) sentinel_access: Access,
    pub(crate) replicas: Option<Replicas>,
    pub(crate) restart_delay: Duration,
    pub(crate) allowed: Hazards,
    pub(crate) notices: Notices,
}

impl Blueprint {
    /// One try; the caller retries.
    pub(crate) async fn open(&self) -> Result<Box<dyn Backend>, Fault> {
        Ok(match &self.endpoint {
            Endpoint::Memory => Box::new(Memory::new(self.host.clone(), self.notices.clone())),
            Endpoint::Redis(deployment) => Box::new(self.redis(deployment).await?),
            Endpoint::Quorum(members) => Box::new(self.quorum(members).await?),
        })
    }

    async fn redis(&self, deployment: &Deployment) -> Result<Redis, Fault> {
        let topology = self.topology(deployment).await?;
        let naming = self.naming(&topology);
        if naming.cluster && naming.stem.contains('{') && own_tag(&naming.stem).is_none() {
            return Err(Fault::config(
                "on a cluster, a `{` in the prefix must open a whole hash tag, as in `{shop}`",
            ));
        }
        let findings = self.probe(deployment, &topology).await?;
        let subscriptions = Subscriptions::new(topology.clone());
        if !findings.publishes && !findings.publishes_sharded {
            subscriptions.deny("PUBLISH is refused");
        }
        let layout = self.format.layout(Naming {
            sharded: findings.publishes_sharded,
            scripts_see_role: findings.scripts_see_role,
            ..naming
        });
        Ok(Redis {
            subscriptions: Some(subscriptions),
            replicas: self.replicas,
            sees_shared_holders: findings.server.sees_shared_holders(),
            ..self.member(topology, layout)
        })
    }

    /// A deployment as it is in a quorum, where it neither queues nor waits for replicas.
    fn member(&self, topology: Arc<Topology>, layout: Box<dyn Layout>) -> Redis {
        Redis {
            admission: Admission::new(topology.clone(), &*layout, self.restart_delay, self.allowed),
            topology,
            layout,
            subscriptions: None,
            replicas: None,
            alarm_life: self.restart_delay * 2,
            sees_shared_holders: true,
        }
    }

    async fn quorum(&self, deployments: &[Deployment]) -> Result<Quorum, Fault> {
        if !matches!(self.format, Format::Native | Format::Plain) {
            return Err(Fault::config(format!(
                "Format::{:?} shares locks on one deployment, not on a quorum; use Native or Plain",
                self.format
            )));
        }
        refuse_repeats(
            deployments
                .iter()
                .map(|member| member.addresses[0].to_string()),
        )?;
        let mut members: Vec<Redis> = Vec::new();
        for deployment in deployments {
            let topology = self.topology(deployment).await?;
            let layout = self.format.layout(self.naming(&topology));
            members.push(self.member(topology, layout));
        }
        let probes = (deployments.iter().zip(&members))
            .map(|(deployment, member)| self.probe(deployment, &member.topology).boxed());
        // Only a server that answers now is checked for its password and for being listed twice.
        let (probes, grace) = (
            probes.collect::<Vec<_>>(),
            SLOW_MEMBER.min(self.timeouts.reply / 3),
        );
        let replies = gather_with_grace(
            &*self.host,
            probes,
            majority(members.len()),
            grace..=Duration::MAX,
            |_| false,
        )
        .await;
        let fault = worst_fault(&replies);
        if fault.is_config() || answers(&replies).count() < majority(members.len()) {
            return Err(fault);
        }
        refuse_repeats(
            answers(&replies)
                .filter_map(|findings| findings.server.run_id())
                .map(|id| format!("with run id {id}")),
        )?;
        let all_see = answers(&replies).all(|findings| findings.server.sees_shared_holders());
        for member in &mut members {
            member.sees_shared_holders = all_see;
        }
        Ok(Quorum::new(self.host.clone(), members, self.timeouts.reply))
    }

    async fn probe(&self, deployment: &Deployment, topology: &Topology) -> Result<Findings, Fault> {
        let findings = probe(topology, self.format, &self.naming(topology)).await;
        if let Err(fault) = &findings
            && deployment.discovery == Discovery::Single
        {
            topology.check_hang_up(fault).await?;
        }
        // Sentinels soon name another server. An address goes on leading where it does.
        if findings.is_err()
            && deployment.discovery == Discovery::Single
            && topology.primaries().iter().any(|node| node.was_replica())
        {
            return Err(Fault::new(
                FaultKind::Replica,
                format!(
                    "{} is a replica, as behind a reader endpoint; use the primary endpoint",
                    deployment.addresses[0]
                ),
            ));
        }
        findings
    }

    async fn topology(&self, deployment: &Deployment) -> Result<Arc<Topology>, Fault> {
        let (format, notices) = (self.format, self.notices.clone());
        let on_message: OnMessage =
            Arc::new(move |channel, message| format.read_message(channel, message, &*notices));
        let notices = self.notices.clone();
        let dial = Dial {
            host: self.host.clone(),
            access: deployment.access.clone(),
            client_name: self.client_name.clone(),
            timeouts: self.timeouts,
            on_message,
            holds_locks: true,
            on_move: Arc::new(move || notices(Notice::Moved)),
        };
        Topology::discover(deployment, dial, &self.sentinel_access)
            .await
            .map(Arc::new)
    }

    fn naming(&self, topology: &Topology) -> Naming {
        Naming {
            stem: self.stem.clone(),
            client: self.client_id.clone(),
            cluster: topology.is_cluster(),
            sharded: false,
            scripts_see_role: false,
        }
    }
}

fn refuse_repeats(mut servers: impl Iterator<Item = String>) -> Result<(), Fault> {
    let mut seen: HashSet<String> = HashSet::new();
    match servers.find(|server| !seen.insert(server.clone())) {
        Some(server) => Err(Fault::config(format!(
            "the quorum lists the server {server} twice, which would give it two votes; \
             list independent servers"
        ))),
        None => Ok(()),
    }
}
