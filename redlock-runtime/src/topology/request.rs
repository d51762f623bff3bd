//! Commands and scripts, ready to send.

use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};

use redis::{Arg, Cmd, FromRedisValue, RedisWrite, Value};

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
            script: Some((self, keys)),
            ..Request::of(command)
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

/// How requests of one kind become one. Starting a script costs Redis more than most do in it.
///
/// The `script` is given all of their keys, and then all of their other arguments. It replies with an
/// item for each. A request whose item is nil has not run, and its caller asks again.
#[derive(Clone, Copy)]
pub(super) struct Merge {
    pub(super) script: &'static Script,
    pub(super) group: usize,
}

impl Merge {
    pub(super) fn is_like(self, other: Self) -> bool {
        self.script.bit == other.script.bit
    }
}

impl PartialEq for Merge {
    fn eq(&self, other: &Self) -> bool {
        self.is_like(*other) && self.group == other.group
    }
}

#[derive(Clone)]
pub(crate) struct Request {
    command: Cmd,
    /// With its number of keys.
    script: Option<(&'static Script, usize)>,
    pub(super) merge: Option<Merge>,
    /// It must run even if nobody awaits it any more, as a release must and an acquire must not.
    pub(crate) is_final: bool,
}

impl Request {
    pub(crate) fn new(name: &str) -> Self {
        let mut command = Cmd::with_capacity(6, 128);
        command.arg(name);
        Self::of(command)
    }

    fn of(command: Cmd) -> Self {
        Self {
            command,
            script: None,
            merge: None,
            is_final: false,
        }
    }

    /// Lets this call of a script become part of one call of `script`, with others of its `group`
    /// that share its write. [`Merge`] says what that script must do.
    pub(crate) fn merging(self, script: &'static Script, group: usize) -> Self {
        let merge = Some(Merge { script, group });
        Self { merge, ..self }
    }

    /// Adds one argument that is made of `pieces`.
    pub(crate) fn joined(mut self, pieces: &[&[u8]]) -> Self {
        let mut argument = self.command.writer_for_next_arg();
        // It writes to memory, which cannot fail.
        pieces
            .iter()
            .for_each(|piece| drop(argument.write_all(piece)));
        drop(argument);
        self
    }

    /// Copies the keys and the other arguments of a script's call.
    pub(super) fn copy_arguments(&self, keys: &mut Cmd, others: &mut Cmd) {
        let mut arguments = arguments(&self.command).skip(3);
        let count = self.script.map_or(0, |(_, keys)| keys);
        (arguments.by_ref().take(count)).for_each(|key| keys.write_arg(key));
        arguments.for_each(|other| others.write_arg(other));
    }

    /// Adds all the arguments of `command`.
    pub(super) fn extend(mut self, command: &Cmd) -> Self {
        arguments(command).for_each(|it| self.command.write_arg(it));
        self
    }

    pub(crate) fn arg(mut self, value: impl redis::ToRedisArgs) -> Self {
        self.command.arg(value);
        self
    }

    /// Appends the request to `out`. A script's first use on a connection carries its source, so
    /// that it runs in its turn and even if nobody is left to answer a `NOSCRIPT`.
    pub(super) fn write(&self, out: &mut Vec<u8>, loaded: &mut u64) {
        match self.script {
            Some((script, _)) if *loaded & script.bit == 0 => {
                *loaded |= script.bit;
                self.eval(script).write_packed_command(out);
            }
            _ => self.command.write_packed_command(out),
        }
    }

    /// The same call as an `EVAL`, if it is one of a script.
    pub(super) fn with_source(&self) -> Option<Self> {
        Some(Self::of(self.eval(self.script?.0)))
    }

    fn eval(&self, script: &Script) -> Cmd {
        let mut eval = redis::cmd("EVAL");
        eval.arg(script.source);
        (arguments(&self.command).skip(2)).for_each(|it| eval.write_arg(it));
        eval
    }
}

fn arguments(command: &Cmd) -> impl Iterator<Item = &[u8]> {
    command.args_iter().filter_map(|argument| match argument {
        Arg::Simple(bytes) => Some(bytes),
        _ => None,
    })
}

/// Converts a reply that is not an error.
pub(crate) fn decode<T: FromRedisValue>(reply: Value) -> Result<T, Fault> {
    T::from_redis_value(reply)
        // The parser's own error quotes the reply, which may hold keys or values.
        .map_err(|_| Fault::may_have_run("Redis gave a reply of an unexpected form"))
}
