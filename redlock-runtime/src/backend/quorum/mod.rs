//! Redlock: an operation counts when a majority of independent servers agree.

#[cfg(feature = "schedule")]
mod records;
mod votes;

use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all, try_join_all};
use futures_util::{FutureExt, StreamExt, TryFutureExt, stream};

use self::votes::Votes;
pub(super) use self::votes::majority;
use super::redis::Redis;
use super::{Backend, Outcome, Pages, inspect};
use crate::base::fault::{Fault, FaultKind};
use crate::base::{hash, lock};
use crate::host::Host;
use crate::host::gather::{Replies, answers, faults, gather, gather_round};
use crate::inspection::Inspection;
use crate::protocol::stub::{Standing, Stub, Taker, parked_by};
use crate::protocol::{Answer, Attempt, Claim, FOREVER, Marker, Stored};
use crate::status::{Holder, LockStatus};

pub(super) struct Quorum {
    host: Arc<dyn Host>,
    members: Vec<Redis>,
    majority: usize,
    /// How long a vote waits for silent members once others have failed.
    round: Duration,
    /// How long votes have lately taken. It falls at once, and at most doubles with each vote.
    usual: Mutex<Duration>,
}

impl Quorum {
    pub(super) fn new(host: Arc<dyn Host>, members: Vec<Redis>, timeout: Duration) -> Self {
        Self {
            host,
            majority: majority(members.len()),
            members,
            round: timeout / 3,
            usual: Mutex::new(timeout),
        }
    }

    /// Asks all at once, until it is `settled`, too many have failed, or `enough` have answered
    /// and the rest lag.
    async fn vote<'a, T>(
        &'a self,
        ask: impl Fn(&'a Redis) -> Outcome<'a, T>,
        enough: usize,
        round: Duration,
        settled: impl Fn(&Replies<T>) -> bool,
    ) -> Replies<T> {
        let requests: Vec<_> = self.members.iter().map(ask).collect();
        let is_over =
            |replies: &Replies<T>| settled(replies) || replies.vetoes(faults(replies).count());
        let (began, usual) = (self.host.now(), *lock(&self.usual));
        let replies = gather_round(&*self.host, requests, enough, (round, usual), is_over).await;
        if replies.heard_majority().is_ok() {
            *lock(&self.usual) =
                (self.host.now() - began).min(usual * 2 + Duration::from_millis(1));
        }
        replies
    }

    /// Asks all at once, and fails unless a majority answers.
    async fn survey<'a, T>(
        &'a self,
        ask: impl Fn(&'a Redis) -> Outcome<'a, T>,
    ) -> Result<Replies<T>, Fault> {
        let replies = self.vote(ask, self.majority, self.round, |_| false).await;
        replies.heard_majority().map(|()| replies)
    }

    /// Gives back a failed attempt on every server that did not clearly refuse it. Those that
    /// granted it, or whose link broke under it, are awaited, so that the next round does not meet
    /// this token again.
    async fn undo(&self, claim: &Claim, replies: &Replies<Answer>) {
        let mut granted = Vec::new();
        for (member, reply) in self.members.iter().zip(replies) {
            match reply {
                Some(Ok(Answer::Acquired)) => granted.push(member.send_release(claim, None, true)),
                Some(Err(fault)) if fault.is_uncertain() => {
                    granted.push(member.send_release(claim, None, true))
                }
                Some(Ok(_)) => {}
                Some(Err(_)) | None => _ = member.release_now(claim, None, true),
            }
        }
        gather(&*self.host, granted, 0, |_| false).await;
    }

    /// A held key is on a majority, so it has been met once any majority has been scanned.
    fn scan_majority<'a>(&'a self, scan: impl Fn(&'a Redis) -> Pages<'a>) -> Pages<'a> {
        let steps = stream::select_all(self.members.iter().enumerate().map(|(index, member)| {
            let steps = scan(member).map(Some).chain(stream::once(ready(None)));
            steps.map(move |step| (index, step))
        }));
        let ends: Replies<()> = vec![None; self.members.len()];
        Box::pin(stream::try_unfold(
            (steps, ends),
            |(mut steps, mut ends)| async {
                while ends.heard_majority().is_err() {
                    match steps.next().await {
                        _ if ends.vetoes(faults(&ends).count()) => return Err(ends.shortfall()),
                        Some((_, Some(Ok(page)))) => return Ok(Some((page, (steps, ends)))),
                        Some((index, Some(Err(fault)))) => ends[index] = Some(Err(fault)),
                        Some((index, None)) => _ = ends[index].get_or_insert(Ok(())),
                        None => return Err(ends.shortfall()),
                    }
                }
                Ok(None)
            },
        ))
    }

    async fn draw_fence(&self, claim: &Claim, floor: u64) -> Result<Option<u64>, Fault> {
        let settled = |replies: &Replies<Option<u64>>| replies.verdict(Option::is_some).is_some();
        let all = self.members.len();
        let replies = self
            .vote(
                |member| member.fence(claim, floor),
                all,
                self.round,
                settled,
            )
            .await;
        let held = (replies.verdict(Option::is_some)).ok_or_else(|| replies.shortfall())?;
        Ok(answers(&replies).flatten().copied().max().filter(|_| held))
    }
}

/// A member that the resuming call never reached still has the ticket. Its answer must not count, or else
/// it and a member that misses the release could later make a majority for that ticket.
async fn use_up(
    member: &Redis,
    claim: &Claim,
    stub: Stub,
    release: Outcome<'_, bool>,
) -> Result<bool, Fault> {
    let was_held = release.await?;
    if !was_held && member.redeem(claim.key(), &stub, None).await? != Standing::Gone {
        return Err(Fault::may_have_run(
            "a server still has the key for its ticket",
        ));
    }
    Ok(was_held)
}

impl Backend for Quorum {
    fn queues(&self, _: &str) -> bool {
        false
    }

    fn admit(&self) -> Outcome<'_, ()> {
        Box::pin(async {
            let replies = self.survey(Backend::admit).await?;
            // One unsafe member is enough to spoil a bare majority.
            let refusal = faults(&replies).find(|fault| fault.is_config());
            refusal.cloned().map_or(Ok(()), Err)
        })
    }

    fn keeper_connected(&self) -> BoxFuture<'_, ()> {
        let members = self
            .members
            .iter()
            .map(|it| it.keeper_connected().map(Ok).boxed());
        Box::pin(
            gather(
                &*self.host,
                members.collect::<Vec<_>>(),
                self.majority,
                |_| false,
            )
            .map(drop),
        )
    }

    fn acquire<'a>(&'a self, claim: &'a Arc<Claim>, attempt: Attempt) -> Outcome<'a, Answer> {
        Box::pin(async move {
            let ask = |member: &'a Redis| member.acquire(claim, attempt);
            let replies = (self.vote(ask, self.majority, self.round, votes::is_settled)).await;
            let answer = votes::answer(&replies);
            if matches!(answer, Ok(Answer::Acquired)) {
                return answer;
            }
            self.undo(claim, &replies).await;
            // A server whose link broke may still be out of reach, so the engine must keep trying.
            let stranded = faults(&replies).any(Fault::is_uncertain);
            answer.map_err(|fault| match fault.kind {
                FaultKind::Young { left, .. } => Fault::young(left, stranded, fault.to_string()),
                FaultKind::MayHaveRun if !stranded => Fault::not_run(fault.to_string()),
                _ => fault,
            })
        })
    }

    fn renew<'a>(
        &'a self,
        claim: &'a Claim,
        term: Duration,
        patience: Duration,
    ) -> Outcome<'a, bool> {
        Box::pin(async move {
            let renew = |member: &'a Redis| member.renew(claim, term, patience);
            let verdict = |replies: &Replies<bool>| replies.verdict(|held| *held);
            // The keeper sends the next renewal whether or not this one has ended.
            let replies = self
                .vote(renew, self.members.len(), FOREVER, |replies| {
                    verdict(replies).is_some()
                })
                .await;
            verdict(&replies).ok_or_else(|| replies.shortfall())
        })
    }

    fn release<'a>(&'a self, claim: &'a Claim, marker: Option<Marker>) -> Outcome<'a, bool> {
        Box::pin(async move {
            // A `once` marker on a minority is outvoted, so it is worth a wait and a second sending.
            // So is one that parks the key.
            let is_done =
                (marker.as_ref()).is_some_and(|it| it.is_done() || parked_by(&it.suffix).is_some());
            let used = Stub::of_resumer(claim.token()).filter(|stub| {
                marker
                    .as_ref()
                    .is_none_or(|it| !it.suffix.ends_with(&stub.suffix()))
            });
            let enough = if is_done {
                self.members.len()
            } else {
                self.majority
            };
            let release = |member: &'a Redis| {
                let sent = member.send_release(claim, marker.clone(), true);
                match used.clone() {
                    Some(stub) => Box::pin(use_up(member, claim, stub, sent)),
                    None => sent,
                }
            };
            let verdict = |replies: &Replies<bool>| replies.verdict(|held| *held);
            let settled = |replies: &Replies<bool>| {
                verdict(replies).is_some() && replies.heard_majority().is_ok()
            };
            let replies = self.vote(release, enough, self.round, settled).await;
            // Until a majority is free of the token, it keeps everyone out.
            replies.heard_majority()?;
            match verdict(&replies) {
                Some(held) => Ok(held),
                None if is_done => Err(replies.shortfall()),
                // It may have been held by a majority to the end, and nobody says otherwise.
                None => Ok(true),
            }
        })
    }

    fn release_now(&self, claim: &Claim, marker: Option<&Marker>, is_unanswered: bool) -> bool {
        for member in &self.members {
            member.release_now(claim, marker, is_unanswered);
        }
        false
    }

    fn fence<'a>(&'a self, claim: &'a Claim, floor: u64) -> Outcome<'a, Option<u64>> {
        Box::pin(async move {
            let Some(fence) = self.draw_fence(claim, floor).await? else {
                return Ok(None);
            };
            // Written back to a majority, which the next holder's majority must meet.
            Ok(self.draw_fence(claim, fence).await?.map(|_| fence))
        })
    }

    fn stored<'a>(&'a self, key: &'a str, token: &'a str) -> Outcome<'a, Option<Stored>> {
        Box::pin(async move {
            let found =
                |replies: &Replies<Option<Stored>>| answers(replies).flatten().next().cloned();
            let ask = |member: &'a Redis| member.stored(key, token);
            let replies = self
                .vote(ask, self.majority, self.round, |replies| {
                    found(replies).is_some()
                })
                .await;
            match found(&replies) {
                None => replies.heard_majority().map(|()| None),
                stored => Ok(stored),
            }
        })
    }

    fn redeem<'a>(
        &'a self,
        key: &'a str,
        stub: &'a Stub,
        taker: Option<Taker<'a>>,
    ) -> Outcome<'a, Standing> {
        Box::pin(async move {
            let ask = |member: &'a Redis| member.redeem(key, stub, taker);
            // A swap takes two requests, so a member that lags is waited for, or it would never get the second.
            let settled = |replies: &Replies<Standing>| votes::standing(replies).is_some();
            let mut replies = self
                .vote(ask, self.majority, self.round, |it| {
                    taker.is_none() && settled(it)
                })
                .await;
            if !settled(&replies) {
                replies = self
                    .vote(ask, self.members.len(), self.round, settled)
                    .await;
            }
            votes::standing(&replies).ok_or_else(|| replies.shortfall())
        })
    }

    fn status<'a>(&'a self, key: &'a str) -> Outcome<'a, LockStatus> {
        Box::pin(async move {
            let replies = self.survey(|member| member.status(key)).await?;
            Ok(votes::status(key, &replies))
        })
    }

    fn scan<'a>(&'a self, stem: &'a str) -> Pages<'a> {
        self.scan_majority(|member| member.scan(stem))
    }

    fn force_unlock<'a>(&'a self, key: &'a str, holders: &'a [Holder]) -> Outcome<'a, bool> {
        Box::pin(async move {
            let replies = self
                .survey(|member| member.force_unlock(key, holders))
                .await?;
            Ok(answers(&replies).any(|removed| *removed))
        })
    }

    fn set_alarm<'a>(&'a self, client: &'a str, mark: &'a str) -> Outcome<'a, ()> {
        Box::pin(
            self.survey(|member| member.set_alarm(client, mark))
                .map_ok(drop),
        )
    }

    fn primaries(&self) -> usize {
        self.members.len()
    }

    /// It needs every member, since any of them may be in the majority that has a key.
    fn pulse(&self, patience: Duration) -> Outcome<'_, u64> {
        let readings = self.members.iter().map(|member| member.pulse(patience));
        Box::pin(try_join_all(readings).map_ok(|readings| hash(&readings)))
    }

    #[cfg(feature = "schedule")]
    fn records(&self) -> Outcome<'_, &dyn super::Records> {
        Box::pin(ready(Ok(self as _)))
    }

    fn inspect(&self) -> Outcome<'_, Inspection> {
        let members = self.members.iter();
        let servers = join_all(members.map(|member| inspect::servers(&member.topology)));
        Box::pin(async {
            Ok(Inspection {
                servers: servers.await.into_iter().flatten().collect(),
                is_quorum: true,
                is_pub_sub_denied: false,
            })
        })
    }

    fn ping<'a>(&'a self, key: &'a str, patience: Duration) -> Outcome<'a, ()> {
        Box::pin(async move {
            let ping = |member: &'a Redis| member.ping(key, patience);
            self.survey(ping).await.map(drop)
        })
    }
}
