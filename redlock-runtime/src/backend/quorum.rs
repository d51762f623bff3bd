//! Redlock: an operation counts when a majority of independent servers agree.

use std::time::Duration;

use super::redis::Redis;
use super::{Backend, Kind, Outcome};
use crate::base::fault::{Fault, FaultKind};
use crate::base::gather::{Replies, answers, faults, gather, gather_round, worst_fault};
use crate::protocol::{Answer, Ask, Claim, FOREVER, Parting, Refusal, token};
use crate::status::{Holder, LockStatus};

pub(super) fn majority(servers: usize) -> usize {
    servers / 2 + 1
}

pub(super) struct Quorum {
    members: Vec<Redis>,
    majority: usize,
    /// How long a vote waits for silent members once others have failed.
    round: Duration,
}

impl Quorum {
    pub(super) fn new(members: Vec<Redis>, timeout: Duration) -> Self {
        Self {
            majority: majority(members.len()),
            members,
            round: timeout / 3,
        }
    }

    /// Whether so many have said no that a majority can no longer say yes.
    fn vetoes(&self, noes: usize) -> bool {
        noes > self.members.len() - self.majority
    }

    /// `Some` once the replies so far settle whether a majority says yes.
    fn verdict<T>(&self, replies: &Replies<T>, yes: impl Fn(&T) -> bool) -> Option<bool> {
        let ayes = answers(replies).filter(|answer| yes(answer)).count();
        let noes = answers(replies).count() - ayes;
        (ayes >= self.majority || self.vetoes(noes)).then_some(ayes >= self.majority)
    }

    /// Asks all at once, until the verdict is clear or `enough` have answered and the rest lag.
    async fn vote<'a, T>(
        &'a self,
        ask: impl Fn(&'a Redis) -> Outcome<'a, T>,
        enough: usize,
        round: Duration,
        yes: impl Fn(&T) -> bool,
    ) -> Replies<T> {
        let requests: Vec<_> = self.members.iter().map(ask).collect();
        gather_round(requests, enough, round, |replies| {
            self.verdict(replies, &yes).is_some() || self.vetoes(faults(replies).count())
        })
        .await
    }

    /// Asks all at once, and fails unless a majority answers.
    async fn survey<'a, T>(
        &'a self,
        ask: impl Fn(&'a Redis) -> Outcome<'a, T>,
    ) -> Result<Replies<T>, Fault> {
        let requests: Vec<_> = self.members.iter().map(ask).collect();
        let replies = gather_round(requests, self.majority, self.round, |_| false).await;
        self.heard_majority(&replies).map(|()| replies)
    }

    fn heard_majority<T>(&self, replies: &Replies<T>) -> Result<(), Fault> {
        if answers(replies).count() >= self.majority {
            Ok(())
        } else {
            Err(self.shortfall(replies))
        }
    }

    fn shortfall<T>(&self, replies: &Replies<T>) -> Fault {
        let fault = worst_fault(replies);
        let cause = format!(
            "{} of {} servers must agree, and {fault}",
            self.majority,
            self.members.len()
        );
        // Some members may have run it, whatever became of it on the others.
        if fault.is_config() {
            Fault::config(cause)
        } else {
            Fault::may_have_run(cause)
        }
    }

    /// Gives back a failed attempt on every server that did not clearly refuse it. Those that
    /// granted it, or whose link broke under it, are awaited, so that the next round does not meet
    /// this token again.
    async fn undo(&self, claim: &Claim, replies: &Replies<Answer>) {
        let mut granted = Vec::new();
        for (member, reply) in self.members.iter().zip(replies) {
            match reply {
                Some(Ok(Answer::Taken)) => granted.push(member.leave(claim, Parting::Nothing)),
                Some(Err(fault)) if may_have_run(fault) => {
                    granted.push(member.leave(claim, Parting::Nothing));
                }
                Some(Ok(_)) => {}
                Some(Err(_)) | None => member.leave_now(claim, Parting::Nothing, true),
            }
        }
        gather(granted, 0, |_| false).await;
    }

    fn refusal(&self, replies: &Replies<Answer>) -> Result<Answer, Fault> {
        if answers(replies).any(|answer| matches!(answer, Answer::Done)) {
            return Ok(Answer::Done);
        }
        if self.verdict(replies, is_taken).is_none() {
            self.heard_majority(replies)?;
        }
        let refusals: Vec<&Refusal> = answers(replies)
            .filter_map(|answer| {
                if let Answer::Refused(refusal) = answer {
                    Some(refusal)
                } else {
                    None
                }
            })
            .collect();
        let votes = |one: &Refusal| {
            refusals
                .iter()
                .filter(|other| other.holder == one.holder)
                .count()
        };
        Ok(
            match refusals
                .iter()
                .max_by_key(|refusal| (votes(refusal), &refusal.holder.id))
            {
                None => Answer::Unsure,
                Some(&most) if votes(most) >= self.majority => Answer::Refused(most.clone()),
                Some(&most) => Answer::Split(most.clone()),
            },
        )
    }

    async fn draw_fence(&self, claim: &Claim, floor: u64) -> Result<Option<u64>, Fault> {
        let all = self.members.len();
        let replies = self
            .vote(
                |member| member.fence(claim, floor),
                all,
                self.round,
                Option::is_some,
            )
            .await;
        let held = self
            .verdict(&replies, Option::is_some)
            .ok_or_else(|| self.shortfall(&replies))?;
        Ok(answers(&replies).flatten().copied().max().filter(|_| held))
    }
}

fn is_taken(answer: &Answer) -> bool {
    matches!(answer, Answer::Taken)
}

fn may_have_run(fault: &Fault) -> bool {
    fault.kind == FaultKind::MayHaveRun
}

impl Backend for Quorum {
    fn kind(&self) -> Kind {
        Kind::Quorum
    }

    fn queues(&self) -> bool {
        false
    }

    fn take<'a>(&'a self, claim: &'a Claim, ask: Ask) -> Outcome<'a, Answer> {
        Box::pin(async move {
            let replies = self
                .vote(
                    |member| member.take(claim, ask),
                    self.majority,
                    self.round,
                    is_taken,
                )
                .await;
            if self.verdict(&replies, is_taken) == Some(true) {
                return Ok(Answer::Taken);
            }
            self.undo(claim, &replies).await;
            // A server whose link broke may still be out of reach, so the engine must keep trying.
            let stranded = faults(&replies).any(may_have_run);
            self.refusal(&replies).map_err(|fault| {
                if stranded || fault.is_config() {
                    fault
                } else {
                    Fault::not_run(fault.to_string())
                }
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
            // The keeper sends the next renewal whether or not this one has ended.
            let replies = self
                .vote(renew, self.members.len(), FOREVER, |held| *held)
                .await;
            self.verdict(&replies, |held| *held)
                .ok_or_else(|| self.shortfall(&replies))
        })
    }

    fn leave<'a>(&'a self, claim: &'a Claim, parting: Parting) -> Outcome<'a, bool> {
        Box::pin(async move {
            // A `once` marker on a minority is outvoted, so it is worth a wait and a second sending.
            let is_done = matches!(parting, Parting::Done(_));
            let enough = if is_done {
                self.members.len()
            } else {
                self.majority
            };
            let leave = |member: &'a Redis| member.leave(claim, parting);
            let replies = self.vote(leave, enough, self.round, |held| *held).await;
            match self.verdict(&replies, |held| *held) {
                Some(held) => Ok(held),
                None if is_done => Err(self.shortfall(&replies)),
                // It may have been held by a majority to the end, and nobody says otherwise.
                None => self.heard_majority(&replies).map(|()| true),
            }
        })
    }

    fn leave_now(&self, claim: &Claim, parting: Parting, chase: bool) {
        for member in &self.members {
            member.leave_now(claim, parting, chase);
        }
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

    fn status<'a>(&'a self, key: &'a str) -> Outcome<'a, LockStatus> {
        Box::pin(async move {
            let replies = self.survey(|member| member.status(key)).await?;
            let mut holders: Vec<Holder> = Vec::new();
            for holder in answers(&replies).flat_map(|status| &status.holders) {
                let absent = answers(&replies).filter(|status| !status.holders.contains(holder));
                if !self.vetoes(absent.count()) && !holders.contains(holder) {
                    holders.push(holder.clone());
                }
            }
            let held = answers(&replies)
                .filter(|status| status.holders.iter().any(|one| holders.contains(one)));
            let time_left = held.filter_map(|status| status.time_left).min();
            Ok(LockStatus {
                key: key.to_owned(),
                state: token::state(&holders),
                holders,
                time_left,
                waiters: 0,
            })
        })
    }

    fn keys<'a>(&'a self, stem: &'a str) -> Outcome<'a, Vec<String>> {
        Box::pin(async move {
            let replies = self.survey(|member| member.keys(stem)).await?;
            Ok(replies.into_iter().flatten().flatten().flatten().collect())
        })
    }

    fn force_unlock<'a>(&'a self, key: &'a str, holders: &'a [Holder]) -> Outcome<'a, bool> {
        Box::pin(async move {
            let replies = self
                .survey(|member| member.force_unlock(key, holders))
                .await?;
            Ok(answers(&replies).any(|removed| *removed))
        })
    }
}
