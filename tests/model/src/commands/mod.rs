//! The commands that both a client and a script may send.

mod hashes;
mod keys;
mod others;
mod sorted_sets;

use bstr::ByteSlice;

use crate::cluster::Target;
use crate::number;
use crate::resp::{Outcome, Reply};
use crate::store::{Role, Store};

type Run = fn(&mut Store, &[&[u8]]) -> Outcome;

#[derive(Clone, Copy)]
enum Reach {
    Nothing,
    FirstKey,
    EveryKey,
    Channel,
}

pub(crate) struct Command {
    run: Run,
    /// The number of words, the name included. If negative, the least number.
    arity: isize,
    reach: Reach,
    writes: bool,
}

/// A command's name in capitals, without allocating.
pub(crate) struct Name([u8; 24], usize);

impl Name {
    pub(crate) fn new(word: &[u8]) -> Self {
        let mut name = Self([0; 24], word.len().min(24));
        for (to, from) in name.0.iter_mut().zip(word) {
            *to = from.to_ascii_uppercase();
        }
        name
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0[..self.1]
    }
}

impl Command {
    pub(crate) fn named(name: &Name) -> Option<Self> {
        use Reach::{Channel, EveryKey, FirstKey, Nothing};
        let (run, arity, reach, writes): (Run, _, _, _) = match name.bytes() {
            b"GET" => (keys::get, 2, FirstKey, false),
            b"MGET" => (keys::mget, -2, EveryKey, false),
            b"SET" => (keys::set, -3, FirstKey, true),
            b"INCR" => (keys::incr, 2, FirstKey, true),
            b"DEL" => (keys::del, -2, EveryKey, true),
            b"EXISTS" => (keys::exists, -2, EveryKey, false),
            b"TYPE" => (keys::kind, 2, FirstKey, false),
            b"PTTL" => (keys::pttl, 2, FirstKey, false),
            b"PEXPIRE" => (keys::pexpire, -3, FirstKey, true),
            b"PEXPIREAT" => (keys::pexpireat, -3, FirstKey, true),
            b"SCAN" => (keys::scan, -2, Nothing, false),
            b"HSET" => (hashes::hset, -4, FirstKey, true),
            b"HGET" => (hashes::hget, 3, FirstKey, false),
            b"HMGET" => (hashes::hmget, -3, FirstKey, false),
            b"HDEL" => (hashes::hdel, -3, FirstKey, true),
            b"HLEN" => (hashes::hlen, 2, FirstKey, false),
            b"HKEYS" => (hashes::hkeys, 2, FirstKey, false),
            b"HVALS" => (hashes::hvals, 2, FirstKey, false),
            b"ZADD" => (sorted_sets::zadd, -4, FirstKey, true),
            b"ZREM" => (sorted_sets::zrem, -3, FirstKey, true),
            b"ZSCORE" => (sorted_sets::zscore, 3, FirstKey, false),
            b"ZCARD" => (sorted_sets::zcard, 2, FirstKey, false),
            b"ZCOUNT" => (sorted_sets::zcount, 4, FirstKey, false),
            b"ZRANGE" => (sorted_sets::zrange, -4, FirstKey, false),
            b"ZREMRANGEBYSCORE" => (sorted_sets::zremrangebyscore, 4, FirstKey, true),
            b"TIME" => (others::time, 1, Nothing, false),
            b"PING" => (others::ping, -1, Nothing, false),
            b"INFO" => (others::info, -1, Nothing, false),
            b"FLUSHALL" => (others::flushall, -1, Nothing, true),
            b"PUBLISH" => (others::publish, 3, Nothing, false),
            b"SPUBLISH" => (others::spublish, 3, Channel, false),
            _ => return None,
        };
        Some(Self {
            run,
            arity,
            reach,
            writes,
        })
    }

    pub(crate) fn accepts(&self, args: &[&[u8]]) -> bool {
        let count = args.len() as isize;
        count == self.arity || (self.arity < 0 && count >= -self.arity)
    }

    pub(crate) fn target<'a>(&self, args: &'a [&'a [u8]]) -> Target<'a> {
        match self.reach {
            Reach::Nothing => Target::Keys(&[]),
            Reach::FirstKey => Target::Keys(&args[1..2]),
            Reach::EveryKey => Target::Keys(&args[1..]),
            Reach::Channel => Target::Channels(&args[1..2]),
        }
    }

    pub(crate) fn run(&self, store: &mut Store, args: &[&[u8]]) -> Outcome {
        if self.writes {
            if let Role::Replica {
                read_only: true, ..
            } = store.role
            {
                return Err(Reply::error(
                    "READONLY You can't write against a read only replica.",
                ));
            }
            store.writes += 1;
        }
        (self.run)(store, args)
    }
}

pub(crate) fn lacks(args: &[&[u8]]) -> ! {
    let words: Vec<_> = args.iter().map(|word| word.as_bstr()).collect();
    unimplemented!("the model lacks the command or an option of {words:?}")
}

pub(crate) fn wrong_arity(args: &[&[u8]]) -> Reply {
    let name = args[0].to_str_lossy().to_lowercase();
    Reply::Error(format!(
        "ERR wrong number of arguments for '{name}' command"
    ))
}

pub(crate) fn integer(text: &[u8]) -> Result<i64, Reply> {
    number::integer(text).ok_or_else(|| Reply::error("ERR value is not an integer or out of range"))
}

fn wrong_type() -> Reply {
    Reply::error("WRONGTYPE Operation against a key holding the wrong kind of value")
}

fn syntax() -> Reply {
    Reply::error("ERR syntax error")
}
