//! Strings, and what applies to any key.

use bstr::ByteSlice;

use super::{Name, integer, lacks, syntax, wrong_type};
use crate::data::Value;
use crate::glob;
use crate::resp::{Outcome, Reply};
use crate::store::Store;

pub(super) fn get(store: &mut Store, args: &[&[u8]]) -> Outcome {
    match store.entry(args[1]).map(|entry| &entry.value) {
        None => Ok(Reply::Nil),
        Some(Value::String(bytes)) => Ok(Reply::bulk(bytes)),
        Some(_) => Err(wrong_type()),
    }
}

/// A key of another type reads as nil.
pub(super) fn mget(store: &mut Store, args: &[&[u8]]) -> Outcome {
    let read = |key: &&[u8]| get(store, &[args[0], key]).unwrap_or(Reply::Nil);
    Ok(Reply::Array(args[1..].iter().map(read).collect()))
}

pub(super) fn set(store: &mut Store, args: &[&[u8]]) -> Outcome {
    let (mut must_exist, mut life, mut keep, mut echo) = (None, None, false, false);
    let mut options = args[3..].iter();
    while let Some(option) = options.next() {
        match Name::new(option).bytes() {
            b"NX" if must_exist != Some(true) => must_exist = Some(false),
            b"XX" if must_exist != Some(false) => must_exist = Some(true),
            b"PX" if !keep => life = Some(options.next().ok_or_else(syntax)?),
            b"KEEPTTL" if life.is_none() => keep = true,
            b"GET" => echo = true,
            b"EX" | b"EXAT" | b"PXAT" => lacks(args),
            _ => return Err(syntax()),
        }
    }
    let mut expires = None;
    if let Some(life) = life {
        let life = integer(life)?;
        let end = life.checked_add(store.millis()).filter(|_| life > 0);
        expires = Some(end.ok_or_else(|| invalid_expiry(args))?);
    }
    let former = echo.then(|| get(store, args)).transpose()?;
    let known = store.entry(args[1]).map(|entry| entry.expires);
    if must_exist.is_some_and(|must| must != known.is_some()) {
        return Ok(former.unwrap_or(Reply::Nil));
    }
    let expires = if keep { known.flatten() } else { expires };
    let value = Value::String(args[2].to_vec());
    store.database().insert(args[1], value, expires);
    Ok(former.unwrap_or_else(Reply::ok))
}

pub(super) fn incr(store: &mut Store, args: &[&[u8]]) -> Outcome {
    let (last, expires) = match store.entry(args[1]) {
        None => (0, None),
        Some(entry) => match &entry.value {
            Value::String(text) => (integer(text)?, entry.expires),
            _ => return Err(wrong_type()),
        },
    };
    let next = last.checked_add(1);
    let next = next.ok_or_else(|| Reply::error("ERR increment or decrement would overflow"))?;
    let value = Value::String(next.to_string().into());
    store.database().insert(args[1], value, expires);
    Ok(Reply::Int(next))
}

pub(super) fn del(store: &mut Store, args: &[&[u8]]) -> Outcome {
    let removed = args[1..].iter().filter_map(|key| store.remove(key));
    Ok(Reply::count(removed.count()))
}

pub(super) fn exists(store: &mut Store, args: &[&[u8]]) -> Outcome {
    let found = args[1..].iter().filter(|key| store.entry(key).is_some());
    Ok(Reply::count(found.count()))
}

pub(super) fn kind(store: &mut Store, args: &[&[u8]]) -> Outcome {
    let kind = match store.entry(args[1]).map(|entry| &entry.value) {
        None => "none",
        Some(Value::String(_)) => "string",
        Some(Value::Hash(_)) => "hash",
        Some(Value::SortedSet(_)) => "zset",
    };
    Ok(Reply::Status(kind.into()))
}

pub(super) fn pttl(store: &mut Store, args: &[&[u8]]) -> Outcome {
    let expires = store.entry(args[1]).map(|entry| entry.expires);
    Ok(Reply::Int(match expires {
        None => -2,
        Some(None) => -1,
        Some(Some(expires)) => expires - store.millis(),
    }))
}

pub(super) fn pexpire(store: &mut Store, args: &[&[u8]]) -> Outcome {
    let end = integer(args[2])?.checked_add(store.millis());
    expire(store, args, end.ok_or_else(|| invalid_expiry(args))?)
}

pub(super) fn pexpireat(store: &mut Store, args: &[&[u8]]) -> Outcome {
    expire(store, args, integer(args[2])?)
}

fn expire(store: &mut Store, args: &[&[u8]], end: i64) -> Outcome {
    // The options came with Redis 7, and the library serves 6.2.
    if args.len() > 3 {
        lacks(args);
    }
    let Some(entry) = store.entry(args[1]) else {
        return Ok(Reply::Int(0));
    };
    entry.expires = Some(end);
    if end <= store.millis() {
        store.remove(args[1]);
    }
    Ok(Reply::Int(1))
}

fn invalid_expiry(args: &[&[u8]]) -> Reply {
    let name = args[0].to_str_lossy().to_lowercase();
    Reply::Error(format!("ERR invalid expire time in '{name}' command"))
}

/// One page holds every key, which `COUNT`, being a hint, allows.
pub(super) fn scan(store: &mut Store, args: &[&[u8]]) -> Outcome {
    let mut keys = store.data.keys(store.selected, store.millis());
    for option in args[2..].chunks(2) {
        match (Name::new(option[0]).bytes(), option.get(1)) {
            (b"MATCH", Some(pattern)) => keys.retain(|key| glob::matches(pattern, key)),
            (b"COUNT", Some(_)) => {}
            _ => lacks(args),
        }
    }
    let keys = Reply::Array(keys.into_iter().map(Reply::Bulk).collect());
    Ok(Reply::Array(vec![Reply::bulk("0"), keys]))
}
