//! All that one client knows of one key.

use super::line::{Awaiting, Line};

#[derive(Default)]
pub(in crate::engine) struct KeyState {
    /// The calls that wait for it.
    pub(super) lines: Vec<Line>,
}

impl KeyState {
    pub(super) fn line(&mut self, awaiting: Awaiting) -> Option<&mut Line> {
        self.lines.iter_mut().find(|line| line.awaiting == awaiting)
    }

    pub(super) fn open_line(&mut self, awaiting: Awaiting, width: usize) -> &mut Line {
        let known = self.lines.iter().position(|line| line.awaiting == awaiting);
        let index = known.unwrap_or_else(|| {
            self.lines.reserve_exact(1);
            self.lines.push(Line::new(awaiting, width));
            self.lines.len() - 1
        });
        &mut self.lines[index]
    }

    /// Forgets the lines that have ended, and says whether anything is left.
    pub(super) fn tidy(&mut self) -> bool {
        self.lines.retain(|line| !line.is_empty() || line.is_tended);
        !self.lines.is_empty()
    }
}
