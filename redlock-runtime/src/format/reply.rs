//! Replies as outcomes.

use std::time::Duration;

use redis::Value;

use crate::base::fault::Fault;
use crate::protocol::{Answer, Position, Queued, Refusal, Stored, token};
use crate::status::{Holder, LockStatus};
use crate::topology::request::decode;

/// A bare `SET` gives OK or nil. A script gives those, a fence, or a verdict, a number and a text, and then
/// its clock and the queue's length if it has queued the caller.
pub(crate) fn answer(mut reply: Value) -> Result<Answer, Fault> {
    let queued: Option<(u64, usize)> = match &mut reply {
        Value::Array(items) if items.len() > 3 => Some(decode(Value::Array(items.split_off(3)))?),
        _ => None,
    };
    let (verdict, number, text): (String, i64, String) = match reply {
        Value::Okay => return Ok(Answer::Acquired),
        // Kvrocks gives a script's status in this form.
        Value::BulkString(text) if text == b"OK" => return Ok(Answer::Acquired),
        Value::BulkString(_) => return decode(reply).map(Answer::Fenced),
        Value::Nil => return Ok(Answer::Unsure),
        other => decode(other)?,
    };
    let position = match verdict.as_str() {
        "done" => return Ok(Answer::Done(token::without_suffix(&text).to_owned())),
        "type" => return Err(wrong_type(&text)),
        "next" => Position::Next,
        "queued" => Position::Queued,
        _ => Position::Outside,
    };
    Ok(Answer::Refused(Refusal {
        holder: holder(text),
        time_left: time_left(number),
        position,
        queued: queued.map(|(time, length)| Queued { time, length }),
    }))
}

pub(crate) fn flag(reply: Value) -> Result<bool, Fault> {
    decode(reply)
}

/// Whether a forced unlock removed anything. A key of the wrong type is answered as `acquire` would.
pub(crate) fn removal(reply: Value) -> Result<bool, Fault> {
    match reply {
        Value::Array(_) => answer(reply).map(|_| false),
        _ => flag(reply),
    }
}

/// Nil if the key is no longer the claim's.
pub(crate) fn fence(reply: Value) -> Result<Option<u64>, Fault> {
    decode(reply)
}

/// The bytes that are [`tie`](super::tie)d to `token`, if those are what was read.
pub(crate) fn stored(token: &str, reply: Value) -> Option<Stored> {
    let Value::BulkString(bytes) = reply else {
        return None;
    };
    Some(
        bytes
            .strip_prefix(token.as_bytes())?
            .strip_prefix(b"\0")?
            .into(),
    )
}

/// The time left, the number of waiters, the holders and the first waiters.
pub(crate) fn status(key: &str, reply: Value) -> Result<LockStatus, Fault> {
    let (millis, waiters, values, queue): (i64, usize, Vec<String>, Vec<String>) = decode(reply)?;
    let holders: Vec<Holder> = values.into_iter().map(holder).collect();
    Ok(LockStatus {
        key: key.to_owned(),
        state: token::state(&holders),
        holders,
        time_left: time_left(millis),
        waiters,
        queue: queue.into_iter().map(holder).collect(),
        done_at: None,
    })
}

fn holder(value: String) -> Holder {
    let mut holder = token::holder(value);
    // What the native scripts report in place of a value.
    if holder.value == "a hash" {
        holder.description = "another program, in a hash such as `Format::Redisson` shares";
    }
    holder
}

fn time_left(pttl: i64) -> Option<Duration> {
    u64::try_from(pttl).ok().map(Duration::from_millis)
}

fn wrong_type(found: &str) -> Fault {
    let guess = match found {
        "hash" => "as Redisson's locks are; to share it, use `Format::Redisson`",
        "string" => {
            "as the locks of `SET NX` users, Spring and ShedLock are; to share it, use \
             `Format::Plain`, `Format::Spring` or `Format::ShedLock`"
        }
        "zset" => {
            "as this library's `shared` and `permits` locks are; use `Format::Native`, or another key"
        }
        _ => "which is no lock; use another key or prefix",
    };
    Fault::config(format!("the key in Redis is a {found}, {guess}"))
}
