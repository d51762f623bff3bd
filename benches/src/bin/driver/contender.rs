//! Who races, and what each needs.

use clap::ValueEnum;

use crate::site::Site;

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

    pub fn is_rival(self) -> bool {
        !matches!(self, Self::Redlock | Self::Ping)
    }

    pub fn runs_on(self, site: Site) -> bool {
        match site {
            Site::Single | Site::Link => true,
            Site::Cluster => !matches!(self, Self::AsyncRedisLock | Self::Ping),
            Site::Quorum => matches!(
                self,
                Self::Redlock | Self::Rslock | Self::Rslock1ms | Self::Redsync
            ),
        }
    }
}
