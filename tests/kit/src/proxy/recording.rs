//! Splitting a client's bytes into requests.

use std::io::BufRead;

/// Keeps the start of a request until the rest has come.
#[derive(Default)]
pub(super) struct Recorder {
    pending: Vec<u8>,
}

impl Recorder {
    pub(super) fn feed(&mut self, bytes: &[u8], requests: &mut Vec<Vec<String>>) {
        self.pending.extend_from_slice(bytes);
        let mut rest = self.pending.as_slice();
        let mut left = rest.len();
        while let Some(request) = request(&mut rest) {
            requests.push(request);
            left = rest.len();
        }
        self.pending.drain(..self.pending.len() - left);
        // Not the start of a request: TLS, or the tail of one from before the recording.
        if !self.pending.starts_with(b"*") {
            self.pending.clear();
        }
    }
}

fn request(input: &mut &[u8]) -> Option<Vec<String>> {
    (0..length(input, '*')?).map(|_| word(input)).collect()
}

fn word(input: &mut &[u8]) -> Option<String> {
    let length = length(input, '$')?;
    let (word, rest) = input.split_at_checked(length)?;
    *input = rest.strip_prefix(b"\r\n")?;
    Some(String::from_utf8_lossy(word).into_owned())
}

fn length(input: &mut &[u8], mark: char) -> Option<usize> {
    let mut line = String::new();
    input.read_line(&mut line).ok()?;
    line.strip_prefix(mark)?.strip_suffix("\r\n")?.parse().ok()
}
