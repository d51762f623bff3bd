//! Acquiring, waiting, renewal and release. It knows no key layout and no socket.
//!
//! Start at [`Engine::acquire`]. It has a [`wait`] get each key, adds them to a [`OwnLease`], and
//! gives that to an [`Owner`]. The [`keeper`] renews it until the owner releases it.

mod acquire;
mod admin;
mod background;
mod batch;
mod denial;
mod fairness;
mod keeper;
mod keys;
mod lease;
mod local;
mod margin;
mod notices;
mod options;
mod outages;
mod owner;
mod retry;
mod shutdown;
mod simulate;
mod wait;

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;

pub(crate) use self::acquire::{Call, Identities};
pub use self::denial::Denial;
pub(crate) use self::denial::FoundMarker;
use self::fairness::Fairness;
use self::keeper::Keeper;
use self::keys::Keys;
pub(crate) use self::lease::{OwnLease, check_fences};
pub(crate) use self::options::Options;
use self::outages::Outage;
pub(crate) use self::owner::Owner;
use self::retry::Retry;
use self::shutdown::Activity;
pub(crate) use self::shutdown::Phase;
use crate::backend::capabilities::Capabilities;
use crate::backend::on_demand::OnDemand;
use crate::backend::open::Blueprint;
use crate::base::Apart;
use crate::base::fault::Fault;
use crate::error::{ConfigKind, LockError};
use crate::host::{Host, Moment};
use crate::protocol::Claim;
use crate::protocol::token::Mint;
use crate::settings::Resolved;

/// One client's locking. It shares nothing with any other, and has its surroundings from `host`.
pub(crate) struct Engine {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) settings: Resolved,
    pub(crate) backend: OnDemand,
    pub(crate) capabilities: Capabilities,
    /// The process that made it.
    pid: u32,
    mint: Apart<Mint>,
    /// Numbers leases, and gives tickets for lines.
    serial: Apart<AtomicU64>,
    keys: Keys,
    /// It has had a call that would go on without Redis.
    has_failed_open: AtomicBool,
    keeper: Keeper,
    /// How many keys have releases in the background.
    background: AtomicUsize,
    activity: Activity,
    recent_options: Apart<Mutex<VecDeque<Arc<Options>>>>,
    /// By server.
    outages: Mutex<BTreeMap<String, Outage>>,
    /// How often a primary has restarted or been replaced.
    failovers: AtomicU64,
    /// Only where the keys are shared with programs that poll.
    fairness: Option<Fairness>,
}

impl Engine {
    /// Sends nothing.
    pub(crate) fn new(settings: Resolved, host: Arc<dyn Host>) -> Result<Arc<Self>, Fault> {
        let random = (host.random())
            .map_err(|error| Fault::config(format!("the system gives no random id: {error}")))?;
        let mint = Mint::new(&host.name(), host.pid(), random);
        let capabilities = Capabilities::of(&settings.endpoint, settings.format);
        Ok(Arc::new_cyclic(|engine: &Weak<Self>| Self {
            backend: OnDemand::new(Blueprint {
                host: host.clone(),
                endpoint: settings.endpoint.clone(),
                format: settings.format,
                stem: settings.stem.clone(),
                client_id: mint.client().to_owned(),
                client_name: settings.client_name.clone(),
                timeouts: settings.timeouts,
                sentinel_access: settings.sentinel_access.clone(),
                replicas: settings.replicas,
                notices: notices::for_engine(engine.clone()),
            }),
            pid: host.pid(),
            mint: Apart(mint),
            serial: Apart::default(),
            keys: Keys::default(),
            has_failed_open: AtomicBool::new(false),
            keeper: Keeper::new(host.clone(), !capabilities.renews_itself),
            background: AtomicUsize::new(0),
            activity: Activity::default(),
            recent_options: Apart::default(),
            outages: Mutex::default(),
            failovers: AtomicU64::new(0),
            fairness: capabilities.has_pollers.then(Fairness::default),
            capabilities,
            settings,
            host,
        }))
    }

    /// Connects now, and not at the first call.
    pub(crate) async fn connect(self: &Arc<Self>) -> Result<(), Fault> {
        self.host.current_runtime()?;
        let open = || self.backend.open_here();
        Retry::new(self, false).run("", open).await
    }

    /// A forked child has this client's tokens and sockets, and not its keeper.
    fn check_process(&self) -> Result<(), LockError> {
        if !self.capabilities.is_remote || self.host.pid() == self.pid {
            return Ok(());
        }
        let cause = "this client was made before the process forked; make one after the fork";
        Err(LockError::config_of(ConfigKind::Client, cause))
    }

    fn now(&self) -> Moment {
        self.host.now()
    }

    /// A number that is higher than all before it.
    fn serial(&self) -> u64 {
        self.serial.fetch_add(1, Ordering::SeqCst)
    }

    fn failovers(&self) -> u64 {
        self.failovers.load(Ordering::SeqCst)
    }

    fn full_key(&self, name: &str) -> String {
        [&self.settings.stem, name].concat()
    }

    /// A full key without its prefix, as the user wrote it.
    fn name<'a>(&self, key: &'a str) -> &'a str {
        &key[self.settings.stem.len()..]
    }

    /// A claim with a new token, for a call that began at `since`.
    fn claim(&self, key: String, call: &Call, since: SystemTime) -> Arc<Claim> {
        let (options, identity) = (&call.options, call.identity(self.name(&key)));
        // A marker that `min_hold` may lengthen would give a wrong time.
        let once = options.once.filter(|once| *once >= options.min_hold);
        let token = self.mint.token(since, once, options.function, identity);
        Arc::new(Claim {
            key,
            token: self.settings.format.value(token, since),
            mode: options.mode,
        })
    }

    /// A subscriber is the user's code, and must not delay the keeper.
    fn log_aside(&self, log: impl FnOnce() + Send + 'static) {
        self.host.spawn_aside(Box::pin(async move { log() }));
    }
}
