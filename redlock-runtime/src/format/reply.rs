//! Replies as outcomes.

use std::time::Duration;

use redis::Value;

use crate::base::fault::Fault;
use crate::protocol::{Answer, Refusal, Standing, limits_differ, token};
use crate::status::LockStatus;
use crate::topology::request::decode;

/// A bare `SET` gives OK or nil. A script gives OK, or a verdict, a number and a text.
pub(crate) fn answer(reply: Value) -> Result<Answer, Fault> {
    let (verdict, number, text): (String, i64, String) = match reply {
        Value::Okay => return Ok(Answer::Taken),
        Value::Nil => return Ok(Answer::Unsure),
        other => decode(other)?,
    };
    let standing = match verdict.as_str() {
        "done" => return Ok(Answer::Done),
        "limit" => return Err(Fault::config(limits_differ(number))),
        "type" => return Err(wrong_type(&text)),
        "next" => Standing::Next,
        "queued" => Standing::Queued,
        _ => Standing::Outside,
    };
    Ok(Answer::Refused(Refusal {
        holder: token::holder(text),
        time_left: time_left(number),
        standing,
    }))
}

pub(crate) fn flag(reply: Value) -> Result<bool, Fault> {
    decode(reply)
}

/// Whether a forced unlock removed anything. A key of the wrong type is answered as `take` would.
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

/// The time left, the number of waiters and the holders.
pub(crate) fn status(key: &str, reply: Value) -> Result<LockStatus, Fault> {
    let (millis, waiters, values): (i64, usize, Vec<String>) = decode(reply)?;
    let holders: Vec<_> = values.into_iter().map(token::holder).collect();
    let state = token::state(&holders);
    Ok(LockStatus {
        key: key.to_owned(),
        state,
        holders,
        time_left: time_left(millis),
        waiters,
    })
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
