//! Who races, and what each needs.

use clap::ValueEnum;

use crate::site::Site;

/// The hidden ones are not chosen on the command line: they run only in the suites about them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Contender {
    Redlock,
    ByHand,
    Rslock,
    #[value(name = "rslock-1ms")]
    Rslock1ms,
    AsyncRedisLock,
    Redisson,
    RedissonFair,
    SpringSpin,
    SpringPubsub,
    Redsync,
    /// Not a lock: it times a round trip.
    #[value(hide = true)]
    Ping,
    #[value(hide = true)]
    ByHandUnawaited,
    #[value(hide = true)]
    RedlockBackground,
    #[value(hide = true)]
    RedlockBatch,
    #[value(hide = true)]
    RedlockFence,
    #[value(hide = true)]
    RedlockAll,
    #[value(hide = true)]
    RedlockReplay,
    #[value(hide = true)]
    RedlockFailOpen,
    /// The default call, from a client for each task.
    #[value(hide = true)]
    RedlockClients,
    /// The default call, in the worker that `--earlier` names.
    #[value(hide = true)]
    RedlockEarlier,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Language {
    Rust,
    Java,
    Go,
}

impl Contender {
    /// Its name on the command line and in the protocol.
    pub fn name(self) -> String {
        crate::options::name(&self)
    }

    /// What its worker calls it.
    pub fn known_as(self) -> Self {
        match self {
            Self::RedlockEarlier => Self::Redlock,
            other => other,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Redlock => "#[redis_lock]",
            Self::ByHand => "By hand",
            Self::Rslock => "rslock",
            Self::Rslock1ms => "rslock, 1 ms retry",
            Self::AsyncRedisLock => "async-redis-lock",
            Self::Redisson => "Redisson RLock",
            Self::RedissonFair => "Redisson fair lock",
            Self::SpringSpin => "Spring, spin",
            Self::SpringPubsub => "Spring, pub/sub",
            Self::Redsync => "redsync",
            Self::Ping => "PING",
            Self::ByHandUnawaited => "By hand, release not awaited",
            Self::RedlockBackground => r#"release = "background""#,
            Self::RedlockBatch => r#"batch = "5ms""#,
            Self::RedlockFence => "fence = NAME",
            Self::RedlockAll => "lock_all",
            Self::RedlockReplay => "replay",
            Self::RedlockFailOpen => r#"on_unavailable = "run""#,
            Self::RedlockClients => "#[redis_lock], a client for each caller",
            Self::RedlockEarlier => "An earlier build",
        }
    }

    pub fn language(self) -> Language {
        match self {
            Self::Redisson | Self::RedissonFair | Self::SpringSpin | Self::SpringPubsub => {
                Language::Java
            }
            Self::Redsync => Language::Go,
            _ => Language::Rust,
        }
    }

    /// Whose processes it runs in. A Java library's two locks share theirs, which halves the warm-up.
    pub fn host(self) -> Self {
        match self {
            Self::RedissonFair => Self::Redisson,
            Self::SpringPubsub => Self::SpringSpin,
            other => other,
        }
    }

    /// Ours and its rivals, each as it comes.
    pub fn racers() -> impl Iterator<Item = Self> {
        let listed = |each: &Self| each.to_possible_value().is_some_and(|it| !it.is_hide_set());
        Self::value_variants().iter().copied().filter(listed)
    }

    pub fn runs_on(self, site: Site) -> bool {
        match site {
            Site::Single | Site::Link => true,
            Site::Cluster => self != Self::AsyncRedisLock,
            Site::Quorum => matches!(
                self,
                Self::Redlock | Self::Rslock | Self::Rslock1ms | Self::Redsync
            ),
        }
    }
}
