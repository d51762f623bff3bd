//! Defaults and checks: from a draft to what a client is made of.

use std::time::Duration;

use super::draft::{Draft, Meaning};
use super::security::Keyrings;
use super::table::Values;
use super::target::{Group, Target};
use crate::backend::replicas::Replicas;
use crate::base::fault::Fault;
use crate::format::Format;
use crate::protocol::{Delays, FOREVER, Hazards, Release};
use crate::topology::Timeouts;
use crate::topology::endpoint::{Access, Deployment, Endpoint};

const SHORTEST_TTL: Duration = Duration::from_millis(10);
const SHORTEST_RESTART_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(24 * 3600);
const TIMEOUT: Duration = Duration::from_secs(3);
const REPLICA_TIMEOUT: Duration = Duration::from_secs(1);

/// One client's settings, complete and checked.
#[derive(Clone)]
pub(crate) struct Resolved {
    pub(crate) endpoint: Endpoint,
    pub(crate) format: Format,
    /// The prefix and its colon, or nothing.
    pub(crate) stem: String,
    pub(crate) ttl: Duration,
    pub(crate) wait: Duration,
    pub(crate) timeout: Duration,
    pub(crate) timeouts: Timeouts,
    pub(crate) client_name: Option<String>,
    pub(crate) sentinel_access: Access,
    pub(crate) replicas: Option<Replicas>,
    pub(crate) fail_fast: bool,
    pub(crate) delays: Delays,
    pub(crate) allowed: Hazards,
    pub(crate) release: Release,
    /// Zero if there is none.
    pub(crate) batch: Duration,
    pub(crate) meaning: Meaning,
}

impl Resolved {
    /// Whether a key is the same lock under both, as far as the settings can show.
    pub(crate) fn shares_keys_with(&self, other: &Self) -> bool {
        self.stem == other.stem && self.endpoint.is_same_as(&other.endpoint)
    }
}

impl Draft {
    /// Sends nothing. All that is made from one result shares its credentials.
    pub(crate) fn resolve(&self) -> Result<Resolved, Fault> {
        self.check_needs()?;
        let target = self.target.as_ref().map_err(Fault::clone)?;
        let values = self.chosen.clone().over(target.shared()?);
        let (timeout, timeouts) = (values.timeout(), values.timeouts());
        for (name, limit) in [
            ("timeout", timeout),
            ("connect_timeout", timeouts.connect),
            ("reply_timeout", timeouts.reply),
        ] {
            if limit.is_zero() {
                return Err(Fault::config(format!(
                    "a `{name}` of zero leaves Redis no time to answer; raise it"
                )));
            }
        }
        check_ttl(values.ttl()).map_err(Fault::config)?;
        let batch = values.batch.unwrap_or_default();
        check_batch(batch, values.ttl()).map_err(Fault::config)?;

        let mut keyrings = Keyrings::new(timeouts.connect);
        let mut deploy = |group: &Group| -> Result<Deployment, Fault> {
            let values = self.chosen.clone().over(group.values.clone());
            Ok(Deployment {
                access: values.access(group, &mut keyrings)?,
                discovery: group.discovery.clone(),
                addresses: group.addresses.clone(),
            })
        };
        let endpoint = match target {
            Target::Memory(_) => Endpoint::Memory,
            Target::Redis(group) => Endpoint::Redis(deploy(group)?),
            Target::Quorum(members) => {
                Endpoint::Quorum(members.iter().map(deploy).collect::<Result<_, _>>()?)
            }
        };
        Ok(Resolved {
            format: values.format(),
            stem: values.stem()?,
            ttl: values.ttl(),
            wait: values.wait(),
            timeout,
            timeouts,
            sentinel_access: values.sentinel_access(&endpoint),
            replicas: values.replicas(&endpoint)?,
            fail_fast: values.fail_fast.unwrap_or_default(),
            delays: values.delays()?,
            allowed: values.allow_unsafe.unwrap_or_default(),
            release: values.release.unwrap_or_default(),
            batch,
            client_name: values.client_name,
            meaning: self.meaning()?,
            endpoint,
        })
    }
}

impl Values {
    /// Afterwards, to state a default and to leave it out look the same.
    pub(super) fn fill_defaults(&mut self) {
        let Timeouts { connect, reply } = self.timeouts();
        self.timeout = Some(self.timeout());
        (self.connect_timeout, self.reply_timeout) = (Some(connect), Some(reply));
        self.prefix = Some(self.prefix().to_owned());
        (self.ttl, self.wait) = (Some(self.ttl()), Some(self.wait()));
        self.format.get_or_insert_default();
        self.fail_fast.get_or_insert_default();
        self.restart_delay.get_or_insert(Delays::RESTART);
        self.allow_unsafe.get_or_insert_default();
        self.release.get_or_insert_default();
        self.batch.get_or_insert_default();
        self.replicas.get_or_insert_default();
        self.replica_timeout.get_or_insert(REPLICA_TIMEOUT);
        self.database.get_or_insert_default();
        self.tls.get_or_insert_default();
        self.tls_insecure.get_or_insert_default();
        self.username.get_or_insert_default();
        self.password.get_or_insert_default();
    }

    fn format(&self) -> Format {
        self.format.unwrap_or_default()
    }

    fn prefix(&self) -> &str {
        (self.prefix.as_deref()).unwrap_or(self.format().default_prefix())
    }

    fn ttl(&self) -> Duration {
        self.ttl.unwrap_or(self.format().default_ttl())
    }

    fn wait(&self) -> Duration {
        self.wait.unwrap_or(FOREVER).min(FOREVER)
    }

    /// By default it leaves room for one connection's own limits.
    fn timeout(&self) -> Duration {
        let longest = self.connect_timeout.max(self.reply_timeout);
        let default = longest.unwrap_or_default().max(TIMEOUT);
        self.timeout.unwrap_or(default).min(FOREVER)
    }

    fn timeouts(&self) -> Timeouts {
        let limit = |own: Option<Duration>| own.or(self.timeout).unwrap_or(TIMEOUT).min(FOREVER);
        Timeouts {
            connect: limit(self.connect_timeout),
            reply: limit(self.reply_timeout),
        }
    }

    fn delays(&self) -> Result<Delays, Fault> {
        let restart = self.restart_delay.unwrap_or(Delays::RESTART);
        if !restart.is_zero() && restart < SHORTEST_RESTART_DELAY {
            return Err(Fault::config(format!(
                "a `restart_delay` of {restart:?} leaves no time to confirm a lock; \
                 give at least {SHORTEST_RESTART_DELAY:?}, or 0s to turn it off"
            )));
        }
        for (name, delay) in [
            ("restart_delay", Some(restart)),
            ("lock_delay", self.lock_delay),
        ] {
            if delay > Some(LONGEST_DELAY) {
                return Err(Fault::config(format!(
                    "the `{name}` is over a day; shorten it"
                )));
            }
        }
        Ok(Delays {
            restart,
            lock: self.lock_delay,
        })
    }

    fn stem(&self) -> Result<String, Fault> {
        match self.prefix() {
            "" if self.format() == Format::Spring => Err(Fault::config(
                "Format::Spring needs the registry key; give it to `prefix`",
            )),
            "" => Ok(String::new()),
            prefix if prefix.contains('\0') => {
                Err(Fault::config("the prefix holds a NUL character; remove it"))
            }
            prefix => Ok(format!("{prefix}:")),
        }
    }

    fn replicas(&self, endpoint: &Endpoint) -> Result<Option<Replicas>, Fault> {
        let Some(wanted) = self.replicas.filter(|wanted| wanted.count > 0) else {
            return Ok(None);
        };
        if !matches!(endpoint, Endpoint::Redis(_)) {
            return Err(Fault::config(
                "a quorum and memory:// have no replicas to wait for; remove `replicas`",
            ));
        }
        let timeout = self.replica_timeout.unwrap_or(REPLICA_TIMEOUT);
        Ok(Some(Replicas {
            count: wanted.count,
            if_any: wanted.if_any,
            timeout: timeout.min(self.timeouts().reply / 2),
        }))
    }
}

pub(crate) fn check_ttl(ttl: Duration) -> Result<(), String> {
    if ttl < SHORTEST_TTL {
        return Err(format!(
            "a `ttl` of {ttl:?} is too short to renew; give at least {SHORTEST_TTL:?}"
        ));
    }
    Ok(())
}

pub(crate) fn check_batch(batch: Duration, ttl: Duration) -> Result<(), String> {
    if batch > ttl.min(FOREVER) / 3 {
        return Err(format!(
            "a `batch` of {batch:?} is over a third of the `ttl` of {ttl:?}; shorten it"
        ));
    }
    Ok(())
}
