//! Commands and scripts, ready to send.

use std::sync::atomic::{AtomicU32, Ordering};

use redis::{Arg, Cmd, FromRedisValue, Value};

use crate::base::fault::Fault;

/// A Lua script, kept in a static.
pub(crate) struct Script {
    source: &'static str,
    hash: String,
    /// Its bit in a connection's record of the scripts that it has loaded.
    bit: u64,
}

impl Script {
    pub(crate) fn new(source: &'static str) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let hash = redis::Script::new(source).get_hash().to_owned();
        Self {
            source,
            hash,
            bit: 1 << COUNT.fetch_add(1, Ordering::Relaxed),
        }
    }

    pub(crate) fn load(&self) -> Request {
        Request::new("SCRIPT").arg("LOAD").arg(self.source)
    }

    /// Starts a call with `keys` keys, which the caller adds before the arguments.
    pub(crate) fn call(&'static self, keys: usize) -> Request {
        let mut command = Cmd::with_capacity(12, 320);
        command.arg("EVALSHA").arg(&self.hash).arg(keys);
        Request {
            command,
            script: Some(self),
            is_final: false,
        }
    }
}

/// A lazy [`Script`] made of Lua files, in order.
macro_rules! script {
    ($($file:literal),+) => {
        once_cell::sync::Lazy::new(|| Script::new(concat!($(include_str!($file)),+)))
    };
}
pub(crate) use script;

#[derive(Clone)]
pub(crate) struct Request {
    command: Cmd,
    script: Option<&'static Script>,
    /// It must run even if nobody awaits it any more, as a release must and an acquire must not.
    pub(crate) is_final: bool,
}

impl Request {
    pub(crate) fn new(name: &str) -> Self {
        let mut command = Cmd::with_capacity(6, 128);
        command.arg(name);
        Self {
            command,
            script: None,
            is_final: false,
        }
    }

    pub(crate) fn arg(mut self, value: impl redis::ToRedisArgs) -> Self {
        self.command.arg(value);
        self
    }

    /// Appends the request to `out`. A script's first use on a connection carries its source, so
    /// that it runs in its turn and even if nobody is left to answer a `NOSCRIPT`.
    pub(super) fn write(&self, out: &mut Vec<u8>, loaded: &mut u64) {
        match self.script {
            Some(script) if *loaded & script.bit == 0 => {
                *loaded |= script.bit;
                self.eval(script).write_packed_command(out);
            }
            _ => self.command.write_packed_command(out),
        }
    }

    /// The same call as an `EVAL`, if it is one of a script.
    pub(super) fn with_source(&self) -> Option<Self> {
        Some(Self {
            command: self.eval(self.script?),
            script: None,
            is_final: false,
        })
    }

    fn eval(&self, script: &Script) -> Cmd {
        let mut eval = redis::cmd("EVAL");
        eval.arg(script.source);
        for argument in self.command.args_iter().skip(2) {
            if let Arg::Simple(bytes) = argument {
                eval.arg(bytes);
            }
        }
        eval
    }
}

/// Converts a reply that is not an error.
pub(crate) fn decode<T: FromRedisValue>(reply: Value) -> Result<T, Fault> {
    T::from_redis_value(reply)
        // The parser's own error quotes the reply, which may hold keys or values.
        .map_err(|_| Fault::may_have_run("Redis gave a reply of an unexpected form"))
}
