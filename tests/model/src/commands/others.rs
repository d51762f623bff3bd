//! Commands that name no key.

use super::wrong_arity;
use crate::channels::{Kind, Message};
use crate::data::Data;
use crate::resp::{Outcome, Reply};
use crate::store::{Role, Store};

pub(super) fn time(store: &mut Store, _: &[&[u8]]) -> Outcome {
    // Scripts take time, so no two that arrive together read the same one. A clock may still step back.
    let is_together = (store.micros..store.micros + 1000).contains(&store.last_reading);
    store.last_reading = if is_together {
        store.last_reading + 1
    } else {
        store.micros
    };
    let parts = [
        store.last_reading / 1_000_000,
        store.last_reading % 1_000_000,
    ];
    let parts = parts.map(|part| Reply::bulk(itoa::Buffer::new().format(part)));
    Ok(Reply::Array(parts.into()))
}

pub(super) fn ping(_: &mut Store, args: &[&[u8]]) -> Outcome {
    match args {
        [_] => Ok(Reply::Status("PONG".into())),
        [_, echo] => Ok(Reply::bulk(echo)),
        _ => Err(wrong_arity(args)),
    }
}

/// The fields that the library reads, whichever section is asked for.
pub(super) fn info(store: &mut Store, _: &[&[u8]]) -> Outcome {
    let cluster = store.cluster.is_some();
    let mode = if cluster { "cluster" } else { "standalone" };
    let role = match &store.role {
        Role::Primary => "master".into(),
        Role::Replica { of, read_only } => format!(
            "slave\r\nmaster_host:{}\r\nmaster_port:{}\r\nslave_read_only:{}",
            of.host,
            of.port,
            u8::from(*read_only)
        ),
    };
    Ok(Reply::bulk(format!(
        "redis_version:7.0.15\r\nredis_mode:{mode}\r\nrun_id:{}\r\n\
         server_time_usec:{}\r\nuptime_in_seconds:{}\r\nmaxmemory_policy:noeviction\r\n\
         role:{role}\r\nmaster_replid2:{:040x}\r\ncluster_enabled:{}\r\n",
        store.run_id,
        store.micros,
        (store.micros / 1_000_000) as i64 - (store.started / 1_000_000) as i64,
        store.promotions,
        u8::from(cluster)
    )))
}

pub(super) fn flushall(store: &mut Store, _: &[&[u8]]) -> Outcome {
    store.data = Data::default();
    Ok(Reply::ok())
}

pub(super) fn publish(store: &mut Store, args: &[&[u8]]) -> Outcome {
    broadcast(store, Kind::Plain, args)
}

pub(super) fn spublish(store: &mut Store, args: &[&[u8]]) -> Outcome {
    broadcast(store, Kind::Sharded, args)
}

fn broadcast(store: &mut Store, kind: Kind, args: &[&[u8]]) -> Outcome {
    if store.cluster.is_some() {
        let (channel, text) = (args[1].to_vec(), args[2].to_vec());
        store.bus.push_back(Message {
            kind,
            channel,
            text,
        });
    }
    Ok(Reply::count(store.channels.publish(kind, args[1], args[2])))
}
