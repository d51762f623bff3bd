//! Commands and scripts, ready to send.

use std::io;
use std::sync::atomic::{AtomicU32, Ordering};

use redis::{FromRedisValue, RedisWrite, ToRedisArgs, Value};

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
        Request {
            script: Some(self),
            keys,
            ..Request::with_capacity(320)
        }
    }

    /// Appends the start of a call to `out`. A script's first use on a connection carries its source,
    /// so that it runs in its turn and even if nobody is left to answer a `NOSCRIPT`.
    pub(super) fn write_head(
        &self,
        out: &mut Vec<u8>,
        loaded: &mut u64,
        keys: usize,
        words: usize,
    ) {
        let (command, script) = match *loaded & self.bit {
            0 => ("EVAL", self.source),
            _ => ("EVALSHA", &*self.hash),
        };
        *loaded |= self.bit;
        write_header(out, b'*', 3 + words);
        for word in [command, script, itoa::Buffer::new().format(keys)] {
            write_word(out, &[word.as_bytes()]);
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

/// Its words are kept as they will be sent. The `redis` crate's `Cmd` would be encoded again for
/// each write, and twice for a merge, which took a seventh of a call's instructions.
#[derive(Clone)]
pub(crate) struct Request {
    /// For a script, only the keys and arguments.
    bytes: Vec<u8>,
    words: usize,
    script: Option<&'static Script>,
    keys: usize,
    /// Where the keys end in `bytes`.
    end_of_keys: usize,
    /// It carries the source of its script, whether or not the server should have that.
    has_source: bool,
    pub(super) merge: Option<Merge>,
    /// It must run even if nobody awaits it any more, as a release must and an acquire must not.
    pub(crate) is_final: bool,
    /// Its script makes sure that the server is a primary, so the connection need not.
    pub(crate) checks_role: bool,
    /// Nobody is waiting for what it does, so it is written only once all tasks that are ready have run.
    pub(crate) can_wait: bool,
}

/// Encoded words, and how many they are.
pub(super) type Words<'a> = (&'a [u8], usize);

impl Request {
    pub(crate) fn new(name: &str) -> Self {
        Self::with_capacity(160).arg(name)
    }

    fn with_capacity(bytes: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(bytes),
            words: 0,
            script: None,
            keys: 0,
            end_of_keys: 0,
            has_source: false,
            merge: None,
            checks_role: false,
            can_wait: false,
            is_final: false,
        }
    }

    #[inline]
    pub(crate) fn arg(mut self, value: impl ToRedisArgs) -> Self {
        value.write_redis_args(&mut self);
        self
    }

    /// Adds one argument that is made of `pieces`.
    #[inline]
    pub(crate) fn joined(mut self, pieces: &[&[u8]]) -> Self {
        self.push(pieces);
        self
    }

    fn push(&mut self, pieces: &[&[u8]]) {
        write_word(&mut self.bytes, pieces);
        self.words += 1;
        if self.words == self.keys {
            self.end_of_keys = self.bytes.len();
        }
    }

    /// Lets this call of a script become part of one call of `script`, with others of its `group`
    /// that share its write. [`Merge`] says what that script must do.
    pub(crate) fn merging(mut self, script: &'static Script, group: usize) -> Self {
        self.merge = Some(Merge { script, group });
        self
    }

    /// The keys of a script's call, and its other arguments.
    pub(super) fn arguments(&self) -> [Words<'_>; 2] {
        let (keys, others) = self.bytes.split_at(self.end_of_keys);
        [(keys, self.keys), (others, self.words - self.keys)]
    }

    /// Appends the request to `out`. `loaded` has a bit for each script that was sent there before.
    pub(super) fn write(&self, out: &mut Vec<u8>, loaded: &mut u64) {
        match self.script {
            Some(script) if self.has_source => {
                script.write_head(out, &mut 0, self.keys, self.words)
            }
            Some(script) => script.write_head(out, loaded, self.keys, self.words),
            None => write_header(out, b'*', self.words),
        }
        out.extend_from_slice(&self.bytes);
    }

    /// The same call as an `EVAL`, if it is one of a script.
    pub(super) fn with_source(&self) -> Option<Self> {
        self.script.map(|_| Self {
            has_source: true,
            is_final: false,
            ..self.clone()
        })
    }
}

impl RedisWrite for Request {
    fn write_arg(&mut self, word: &[u8]) {
        self.push(&[word]);
    }

    fn writer_for_next_arg(&mut self) -> impl io::Write + '_ {
        Word(self, Vec::new())
    }
}

/// An argument that is being written, and is added when this is dropped.
struct Word<'a>(&'a mut Request, Vec<u8>);

impl io::Write for Word<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Word<'_> {
    fn drop(&mut self) {
        self.0.push(&[&self.1]);
    }
}

fn write_word(out: &mut Vec<u8>, pieces: &[&[u8]]) {
    let length = pieces.iter().map(|piece| piece.len()).sum();
    out.reserve(length + 16);
    write_header(out, b'$', length);
    pieces.iter().for_each(|piece| out.extend_from_slice(piece));
    out.extend_from_slice(b"\r\n");
}

fn write_header(out: &mut Vec<u8>, kind: u8, number: usize) {
    out.push(kind);
    out.extend(itoa::Buffer::new().format(number).bytes());
    out.extend_from_slice(b"\r\n");
}

/// Converts a reply that is not an error.
pub(crate) fn decode<T: FromRedisValue>(reply: Value) -> Result<T, Fault> {
    T::from_redis_value(reply)
        // The parser's own error quotes the reply, which may hold keys or values.
        .map_err(|_| Fault::may_have_run("Redis gave a reply of an unexpected form"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_encoded_as_the_redis_crate_would() {
        let (text, mut ours) = ("é\0\r\n".repeat(300), Vec::new());
        let request = Request::new("SET").arg((&text, "", -1, true, None::<u8>, 1.5));
        request.joined(&[b"a", b"b"]).write(&mut ours, &mut 0);
        let mut theirs = redis::cmd("SET");
        theirs.arg((&text, "", -1, true, None::<u8>, 1.5)).arg("ab");
        assert_eq!(ours, theirs.get_packed_command());
    }
}
