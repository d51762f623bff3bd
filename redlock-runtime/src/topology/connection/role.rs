//! Checking that a connection still leads to a primary.
//!
//! A replica that takes writes grants any lock, and a demoted primary keeps its sockets. So `HELLO`,
//! which needs no ACL right, goes ahead of a request in the same write, at most once a second.

use std::time::Duration;

use redis::Value;

use crate::base::fault::Fault;
use crate::host::{Host, Moment};

const HELLO: &[u8] = b"*2\r\n$5\r\nHELLO\r\n$1\r\n2\r\n";
const PERIOD: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) enum RoleCheck {
    /// The role does not matter, or the server will not tell.
    #[default]
    Off,
    Due(Moment),
    Asked {
        at: Moment,
        replies_ahead: usize,
    },
    Replica,
}

pub(super) enum Verdict {
    /// The reply answers a request.
    OtherReply,
    Fine,
    Replica,
}

impl RoleCheck {
    pub(super) fn start(&mut self, now: Moment) {
        *self = Self::Due(now);
    }

    pub(super) fn found_replica(&self) -> bool {
        matches!(self, Self::Replica)
    }

    pub(super) fn ask_if_due(&mut self, host: &dyn Host, replies_ahead: usize, out: &mut Vec<u8>) {
        if let Self::Due(due) = *self
            && let at = host.now()
            && at >= due
        {
            out.extend_from_slice(HELLO);
            *self = Self::Asked { at, replies_ahead };
        }
    }

    /// Takes every reply on the connection, in order.
    pub(super) fn read(&mut self, reply: &Result<Value, Fault>) -> Verdict {
        let Self::Asked { at, replies_ahead } = self else {
            return Verdict::OtherReply;
        };
        if *replies_ahead > 0 {
            *replies_ahead -= 1;
            return Verdict::OtherReply;
        }
        let verdict;
        (*self, verdict) = match reply {
            // A server that turns a connection away says so once, and the caller must hear it.
            Ok(Value::ServerError(error))
                if error.code() == "DENIED"
                    || (error.details()).is_some_and(|it| it.contains("max number of clients")) =>
            {
                (Self::Off, Verdict::OtherReply)
            }
            Ok(Value::ServerError(_)) => (Self::Off, Verdict::Fine),
            Ok(reply) if names_replica(reply) => (Self::Replica, Verdict::Replica),
            _ => (Self::Due(*at + PERIOD), Verdict::Fine),
        };
        verdict
    }
}

fn names_replica(greeting: &Value) -> bool {
    let is = |value: &Value, text: &str| matches!(value, Value::BulkString(bytes) if bytes == text.as_bytes());
    let mut fields = greeting.as_map_iter().into_iter().flatten();
    fields.any(|(name, role)| is(name, "role") && (is(role, "replica") || is(role, "slave")))
}
