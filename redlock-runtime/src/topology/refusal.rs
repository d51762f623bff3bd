//! What an error from the server means.

use std::fmt::Display;

use redis::{ServerError, Value};

use super::endpoint::Address;
use crate::base::fault::{Fault, FaultKind};

/// Whether `error` is `code`. Redis 6.2 wraps a command's code in its script's error text.
pub(super) fn has_code(error: &ServerError, code: &str) -> bool {
    error.code() == code
        || error
            .details()
            .is_some_and(|text| text.contains(&format!(" -{code} ")))
}

/// Turns an error reply into a fault.
pub(super) fn accepted(reply: Value, from: &Address) -> Result<Value, Fault> {
    match reply {
        Value::ServerError(error) => Err(fault(&error, from)),
        value => Ok(value),
    }
}

/// The fault of an `error` that may have come in the middle of a script.
pub(crate) fn after_start(error: &ServerError) -> Option<Fault> {
    Some(fault(error, &"Redis")).filter(|fault| fault.is_uncertain() && error.code() != "NOSCRIPT")
}

pub(super) fn fault(error: &ServerError, from: &impl Display) -> Fault {
    const NOT_RUN: [&str; 8] = [
        "OOM",
        "READONLY",
        "LOADING",
        "BUSY",
        "MASTERDOWN",
        "CLUSTERDOWN",
        "MISCONF",
        "NOREPLICAS",
    ];
    const DENIED: [&str; 3] = ["ACL failure", "user executing the script", "no permissions"];

    const WIDEN: &str =
        "locking needs scripts and the keys under its prefix, so widen the user's ACL";

    let details = error.details().unwrap_or_default();
    // An unknown command's error goes on to quote its arguments.
    let details = details.split(", with args").next().unwrap_or_default();
    let said = format!("{from} said: {} {details}", error.code());
    let advise = |kind: FaultKind, remedy: &str| Fault::new(kind, format!("{said}; {remedy}"));
    let config = |remedy: &str| advise(FaultKind::Config, remedy);
    match error.code() {
        "TRYAGAIN" => Fault::new(FaultKind::Migrating, said),
        "NOAUTH" => advise(
            FaultKind::LogIn,
            "put the password in the URL, as in redis://:PASSWORD@host",
        ),
        "MOVED" | "ASK" => config("this is a cluster node, so use a redis+cluster:// URL"),
        "CROSSSLOT" => advise(
            FaultKind::CrossSlot,
            "remove the unpaired or empty braces from the key or the prefix",
        ),
        "DENIED" => config("the server is in protected mode"),
        _ if details.contains("cluster support disabled") => {
            Fault::config(format!("{from} is not a cluster node; use redis://"))
        }
        _ if details.contains("Lua scripting support disabled") => {
            config("start Garnet with --lua --lua-transaction-mode")
        }
        _ if details.contains("Could not find scripting engine") => {
            config("start Valkey with its Lua module")
        }
        _ if details.contains("not allowed from script") => {
            config("this service lacks a command that locking needs")
        }
        _ if details.contains("unknown command") => advise(FaultKind::Unknown, WIDEN),
        // Envoy's words, which have no code before them.
        _ if said.contains("unsupported command") => Fault::new(FaultKind::Unknown, said),
        code if code == "NOPERM" || DENIED.iter().any(|text| details.contains(text)) => {
            advise(FaultKind::Denied, WIDEN)
        }
        _ if NOT_RUN.iter().any(|code| has_code(error, code)) => Fault::not_run(said),
        _ => Fault::may_have_run(said),
    }
}
