//! Who awaits each reply.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use redis::Value;
use tokio::sync::oneshot;

use crate::base::fault::Fault;
use crate::topology::request::{Merge, Request};

pub(super) type Reply = Result<Value, Fault>;
pub(super) struct Sender(oneshot::Sender<Message>);

enum Message {
    Reply(Reply),
    /// The reply is late, and will come by this way instead.
    Late(oneshot::Receiver<Message>),
}

/// A reply on its way.
pub(crate) struct Pending(oneshot::Receiver<Message>);

impl Sender {
    pub(super) fn send(self, reply: Reply) {
        drop(self.0.send(Message::Reply(reply)));
    }

    pub(super) fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    fn tell_of_lateness(&mut self) {
        let (sender, receiver) = oneshot::channel();
        drop(std::mem::replace(&mut self.0, sender).send(Message::Late(receiver)));
    }
}

impl Pending {
    pub(super) fn new() -> (Sender, Self) {
        let (sender, receiver) = oneshot::channel();
        (Sender(sender), Self(receiver))
    }

    /// Gives `None`, once, if the reply is late. A caller then needs no timer until it is.
    pub(crate) fn poll_prompt(&mut self, cx: &mut Context<'_>) -> Poll<Option<Reply>> {
        Poll::Ready(match ready!(Pin::new(&mut self.0).poll(cx)) {
            Ok(Message::Reply(reply)) => Some(reply),
            Ok(Message::Late(receiver)) => {
                self.0 = receiver;
                None
            }
            Err(_) => Some(Err(Fault::silence())),
        })
    }
}

impl Future for Pending {
    type Output = Reply;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Reply> {
        loop {
            if let Some(reply) = ready!(self.poll_prompt(cx)) {
                return Poll::Ready(reply);
            }
        }
    }
}

/// A request that the server has yet to answer.
pub(super) struct Awaited {
    pub(super) sender: Sender,
    /// Those of the requests that were merged into it.
    pub(super) others: Vec<Sender>,
    pub(super) merge: Option<Merge>,
    /// A copy of a final request, in case the server has lost its script.
    pub(super) copy: Option<Box<Request>>,
    /// The length of the first request. The others are of its kind, and count as much.
    pub(super) length: usize,
}

impl Awaited {
    pub(super) fn parts(&self) -> usize {
        1 + self.others.len()
    }

    pub(super) fn tell_of_lateness(&mut self) {
        let senders = std::iter::once(&mut self.sender).chain(&mut self.others);
        senders.for_each(Sender::tell_of_lateness);
    }

    /// The kind of merge that `reply` shows to have failed, in whole or in part.
    pub(super) fn failed_merge(&self, reply: &Reply) -> Option<Merge> {
        let has_run = |items: &[Value]| !items.contains(&Value::Nil);
        let is_sound = || {
            reply
                .as_ref()
                .is_ok_and(|it| it.as_sequence().is_some_and(has_run))
        };
        self.merge.filter(|_| self.parts() > 1 && !is_sound())
    }

    /// Gives each part its item of the `reply`, or else the whole, which is then an error or nil.
    pub(super) fn answer(self, mut reply: Reply) {
        if self.others.is_empty() {
            return self.sender.send(reply);
        }
        let mut items = match &mut reply {
            Ok(Value::Array(items)) => std::mem::take(items).into_iter(),
            _ => Vec::new().into_iter(),
        };
        for sender in std::iter::once(self.sender).chain(self.others) {
            sender.send(items.next().map_or_else(|| reply.clone(), Ok));
        }
    }
}
