//! The requests that wait to be written, of which some are merged into one.

use std::ops::Range;

use crate::topology::request::{Merge, Request};

/// A merged script stays well under a millisecond.
const MOST_PARTS: usize = 128;
const MOST_MERGED_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub(super) struct Outbox {
    pub(super) bytes: Vec<u8>,
    /// A bit for each script that the server has been sent on this connection.
    pub(super) loaded_scripts: u64,
    group: Option<Group>,
    /// The keys of the group's requests and their other arguments, each with their number.
    arguments: [(Vec<u8>, usize); 2],
}

/// Requests that will go as one, in the place of the first. So each may only move forward.
struct Group {
    merge: Merge,
    /// Where the first stands, which goes as it is if no other joins it.
    first: Range<usize>,
    /// The number of the reply that it awaits.
    reply: usize,
    parts: usize,
    /// The bit of the script that the first loads, if it does.
    loads: u64,
}

impl Outbox {
    /// Adds `request` to the open group if it belongs there, and gives the number of that one's reply.
    pub(super) fn join(&mut self, request: &Request) -> Option<usize> {
        let gathered: usize = self.arguments.iter().map(|(bytes, _)| bytes.len()).sum();
        let has_room = |group: &Group| group.parts < MOST_PARTS && gathered < MOST_MERGED_BYTES;
        let group = (self.group.as_mut())
            .filter(|group| Some(group.merge) == request.merge && has_room(group))?;
        group.parts += 1;
        let reply = group.reply;
        self.gather(request);
        Some(reply)
    }

    /// Adds `request` at the end, and gives its length.
    pub(super) fn push(&mut self, request: &Request) -> usize {
        let start = self.bytes.len();
        request.write(&mut self.bytes, &mut self.loaded_scripts);
        self.bytes.len() - start
    }

    /// As `push`, and lets others join it. `reply` numbers the reply that it will get.
    pub(super) fn open_group(&mut self, request: &Request, merge: Merge, reply: usize) -> usize {
        self.seal();
        let loaded = self.loaded_scripts;
        let length = self.push(request);
        self.gather(request);
        self.group = Some(Group {
            merge,
            first: self.bytes.len() - length..self.bytes.len(),
            reply,
            parts: 1,
            loads: self.loaded_scripts & !loaded,
        });
        length
    }

    /// Gives all that is to be written in exchange for `buffer`, which is empty.
    pub(super) fn swap(&mut self, buffer: &mut Vec<u8>) {
        self.seal();
        std::mem::swap(&mut self.bytes, buffer);
    }

    fn gather(&mut self, request: &Request) {
        for (all, (bytes, count)) in self.arguments.iter_mut().zip(request.arguments()) {
            all.0.extend_from_slice(bytes);
            all.1 += count;
        }
    }

    /// Lets no further request join the open group.
    pub(super) fn seal(&mut self) {
        if let Some(group) = self.group.take().filter(|group| group.parts > 1) {
            // The first may have carried the source of its script, which is now not sent.
            self.loaded_scripts &= !group.loads;
            let behind = self.bytes.split_off(group.first.end);
            self.bytes.truncate(group.first.start);
            let ([keys, others], script) = (&self.arguments, group.merge.script);
            script.write_head(
                &mut self.bytes,
                &mut self.loaded_scripts,
                keys.1,
                keys.1 + others.1,
            );
            for bytes in [&keys.0, &others.0, &behind] {
                self.bytes.extend_from_slice(bytes);
            }
        }
        for (bytes, count) in &mut self.arguments {
            bytes.clear();
            *count = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use once_cell::sync::Lazy;

    use super::*;
    use crate::topology::request::Script;

    static ONE: Lazy<Script> = Lazy::new(|| Script::new("one"));
    static MANY: Lazy<Script> = Lazy::new(|| Script::new("many"));

    fn written(requests: &[Request]) -> String {
        let (mut outbox, mut bytes) = (Outbox::default(), Vec::new());
        for (reply, request) in requests.iter().enumerate() {
            match (outbox.join(request), request.merge) {
                (Some(_), _) => {}
                (None, Some(merge)) => _ = outbox.open_group(request, merge, reply),
                (None, None) => _ = outbox.push(request),
            }
        }
        outbox.swap(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let words = text.lines().filter(|line| !line.starts_with(['*', '$']));
        words.collect::<Vec<_>>().join(" ")
    }

    fn part(key: &str, group: usize) -> Request {
        let request = ONE.call(1).arg(key).arg(key.to_uppercase());
        request.merging(&MANY, group)
    }

    #[test]
    fn requests_of_a_group_go_as_one_in_the_place_of_the_first() {
        let requests = [part("a", 0), Request::new("PING"), part("b", 0)];
        assert_eq!(written(&requests), "EVAL many 2 a b A B PING");
    }

    #[test]
    fn a_request_that_none_joins_goes_as_it_is() {
        let requests = [part("a", 0), part("b", 1), part("c", 1)];
        assert_eq!(written(&requests), "EVAL one 1 a A EVAL many 2 b c B C");
    }

    #[test]
    fn a_merged_request_is_bounded_in_parts_and_in_bytes() {
        let scripts =
            |key: &str, count| written(&vec![part(key, 0); count]).matches("EVAL").count();
        assert_eq!(
            [MOST_PARTS, MOST_PARTS + 1].map(|count| scripts("a", count)),
            [1, 2]
        );
        assert_eq!(scripts(&"a".repeat(MOST_MERGED_BYTES / 4), 4), 2);
    }
}
