//! Arithmetic on stretches of time.

use crate::history::{Micros, Span};

pub fn meet(one: Span, other: Span) -> bool {
    one.0 <= other.1 && other.0 <= one.1
}

/// The stretches of `window` that lie in none of `spans`.
fn gaps(window: Span, spans: impl Iterator<Item = Span>) -> impl Iterator<Item = Span> {
    let mut parts: Vec<Span> = spans.filter(|span| meet(*span, window)).collect();
    parts.sort_unstable();
    let mut reached = window.0;
    let end = Span(window.1, window.1);
    parts.into_iter().chain([end]).map(move |span| {
        let gap = Span(reached, span.0);
        reached = reached.max(span.1);
        gap
    })
}

/// How much of `window` lies in at least one of `spans`.
pub fn covered(window: Span, spans: impl Iterator<Item = Span>) -> Micros {
    window.length() - gaps(window, spans).map(Span::length).sum::<Micros>()
}

/// The longest stretch of `window` that lies in none of `spans`.
pub fn longest_gap(window: Span, spans: impl Iterator<Item = Span>) -> Span {
    let longest = gaps(window, spans).max_by_key(|gap| gap.length());
    longest.unwrap_or(window)
}

/// The length of the longest stretch of `window` that `spans` cover, but for gaps of up to `gap`.
pub fn longest_stretch(window: Span, spans: impl Iterator<Item = Span>, gap: Micros) -> Micros {
    let calms = gaps(window, spans).filter(|calm| calm.length() > gap);
    let (mut since, mut longest) = (window.0, 0);
    for calm in calms.chain([Span(window.1, window.1)]) {
        longest = longest.max(Span(since, calm.0).length());
        since = calm.1;
    }
    longest
}

/// As [`covered`], but a gap of up to `gap` between two of the `spans` counts too.
pub fn nearly_covered(window: Span, spans: impl Iterator<Item = Span>, gap: Micros) -> Micros {
    let is_calm = |calm: &Span| calm.length() > gap || calm.0 == window.0 || calm.1 == window.1;
    let calms = gaps(window, spans).filter(is_calm);
    window.length() - calms.map(Span::length).sum::<Micros>()
}
