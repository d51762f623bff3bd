//! Subscriptions, and the bytes that wait to be sent.

use std::collections::VecDeque;

use crate::data::Bytes;
use crate::resp::{self, Reply};

/// Chosen by the caller, and never reused.
pub type ConnId = u64;

#[derive(Default)]
pub(crate) struct Outbox(VecDeque<(ConnId, Bytes)>);

impl Outbox {
    pub(crate) fn to(&mut self, conn: ConnId) -> &mut Bytes {
        if self.0.back().is_none_or(|(last, _)| *last != conn) {
            self.0.push_back((conn, Vec::with_capacity(128)));
        }
        &mut self.0.back_mut().expect("just filled").1
    }

    pub(crate) fn pop(&mut self) -> Option<(ConnId, Bytes)> {
        self.0.pop_front()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Plain,
    Sharded,
}

impl Kind {
    fn word(self, plain: &str) -> Reply {
        match self {
            Self::Plain => Reply::bulk(plain),
            Self::Sharded => Reply::bulk(format!("s{plain}")),
        }
    }
}

/// A list, since a server has a few subscribers for each client.
#[derive(Default)]
pub(crate) struct Channels {
    subscriptions: Vec<(ConnId, Kind, Bytes)>,
    pub(crate) outbox: Outbox,
}

impl Channels {
    pub(crate) fn is_subscriber(&self, conn: ConnId) -> bool {
        self.subscriptions.iter().any(|(who, ..)| *who == conn)
    }

    fn of(&self, conn: ConnId, kind: Kind) -> impl Iterator<Item = &Bytes> {
        let all = self.subscriptions.iter();
        all.filter_map(move |(who, how, name)| (*who == conn && *how == kind).then_some(name))
    }

    fn confirm(&mut self, conn: ConnId, kind: Kind, verb: &str, channel: Reply) {
        let count = Reply::count(self.of(conn, kind).count());
        Reply::Array(vec![kind.word(verb), channel, count]).encode(self.outbox.to(conn));
    }

    pub(crate) fn subscribe(&mut self, conn: ConnId, kind: Kind, channel: &[u8]) {
        if !self.of(conn, kind).any(|name| name == channel) {
            self.subscriptions.push((conn, kind, channel.to_vec()));
        }
        self.confirm(conn, kind, "subscribe", Reply::bulk(channel));
    }

    pub(crate) fn unsubscribe(&mut self, conn: ConnId, kind: Kind, channel: &[u8]) {
        self.subscriptions
            .retain(|(who, how, name)| (*who, *how, &name[..]) != (conn, kind, channel));
        self.confirm(conn, kind, "unsubscribe", Reply::bulk(channel));
    }

    pub(crate) fn unsubscribe_all(&mut self, conn: ConnId, kind: Kind) {
        let channels: Vec<Bytes> = self.of(conn, kind).cloned().collect();
        if channels.is_empty() {
            self.confirm(conn, kind, "unsubscribe", Reply::Nil);
        }
        for channel in channels {
            self.unsubscribe(conn, kind, &channel);
        }
    }

    /// Ends the sharded subscriptions whose slot has left, and tells their subscribers.
    pub(crate) fn evict(&mut self, has_left: impl Fn(&[u8]) -> bool) {
        for (conn, kind, channel) in self.subscriptions.clone() {
            if kind == Kind::Sharded && has_left(&channel) {
                self.unsubscribe(conn, kind, &channel);
            }
        }
    }

    pub(crate) fn disconnect(&mut self, conn: ConnId) {
        self.subscriptions.retain(|(who, ..)| *who != conn);
    }

    /// Gives the number of subscribers.
    pub(crate) fn publish(&mut self, kind: Kind, channel: &[u8], message: &[u8]) -> usize {
        let word: &[u8] = match kind {
            Kind::Plain => b"message",
            Kind::Sharded => b"smessage",
        };
        let mut heard = 0;
        for (conn, how, name) in &self.subscriptions {
            if *how == kind && name == channel {
                let out = self.outbox.to(*conn);
                resp::header(b'*', 3, out);
                for part in [word, channel, message] {
                    resp::bulk(part, out);
                }
                heard += 1;
            }
        }
        heard
    }
}

/// What one node of a cluster passes on to the others.
pub struct Message {
    pub(crate) kind: Kind,
    pub(crate) channel: Vec<u8>,
    pub(crate) text: Vec<u8>,
}
