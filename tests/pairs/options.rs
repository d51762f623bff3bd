//! The options, and which of them the docs allow together.

use Opt::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Opt {
    Plain,
    Shared,
    Permits,
    Once,
    /// With the `once` that it needs.
    Replay,
    MinHold,
    MaxHold,
    Wait,
    Fence,
    Finish,
    FailOpen,
    Background,
    Batch,
    Several,
    Guard,
    Detach,
    Blocking,
    Leader,
}

pub const ALL: [Opt; 18] = [
    Plain, Shared, Permits, Once, Replay, MinHold, MaxHold, Wait, Fence, Finish, FailOpen,
    Background, Batch, Several, Guard, Detach, Blocking, Leader,
];

/// How many `Permits` admits.
pub const PERMITS: usize = 2;

/// One call's options. A call with a single one has it twice.
#[derive(Clone, Copy, Debug)]
pub struct Options(pub Opt, pub Opt);

impl Options {
    pub fn has(self, option: Opt) -> bool {
        self.0 == option || self.1 == option
    }

    pub fn has_any(self, options: &[Opt]) -> bool {
        options.iter().any(|option| self.has(*option))
    }

    /// Whether a loss leaves its body running.
    pub fn finishes(self) -> bool {
        self.has_any(&[Finish, Replay, Blocking, Guard])
    }

    /// Whether a program can say both at all.
    pub fn can_be_written(self) -> bool {
        !(self.has(Guard) && self.has_any(&[Replay, Fence, Detach, Blocking, Leader])
            || self.has(Blocking) && self.has_any(&[Detach, Leader]))
    }

    pub fn is_refused(self) -> bool {
        let conflicts: [(Opt, &[Opt]); 7] = [
            (Shared, &[Permits, Once, Replay, Leader]),
            (Permits, &[Once, Replay]),
            (Several, &[Replay, Fence]),
            (FailOpen, &[Once, MinHold, Leader]),
            (Background, &[Once, Replay]),
            (
                Batch,
                &[Shared, Permits, Once, Replay, MinHold, Several, Leader],
            ),
            (Leader, &[Once, Replay, Wait, Finish]),
        ];
        (conflicts.iter()).any(|(one, others)| self.has(*one) && self.has_any(others))
    }

    /// Whether it is refused on the key of an enclosing call with the options `outer`.
    pub fn cannot_reenter(self, outer: Self) -> bool {
        self.has_any(&[Guard, Detach, Leader, Once, Replay, MinHold, MaxHold])
            || [Shared, Permits]
                .iter()
                .any(|mode| outer.has(*mode) && !self.has(*mode))
            || self.has(Finish) && !outer.finishes()
    }
}
