//! The start and end of a stream of text, in bounded memory.

#[derive(Default)]
pub struct Clipped {
    head: String,
    left_out: usize,
    tail: String,
}

/// How much of each end is held.
const HELD_BYTES: usize = 32_000;

impl Clipped {
    pub fn push(&mut self, text: &str) {
        let room = if self.tail.is_empty() { HELD_BYTES.saturating_sub(self.head.len()) } else { 0 };
        let (head, rest) = text.split_at(text.floor_char_boundary(room));
        self.head.push_str(head);
        self.tail.push_str(rest);
        if self.tail.len() > 2 * HELD_BYTES {
            let excess = self.tail.floor_char_boundary(self.tail.len() - HELD_BYTES);
            self.tail.drain(..excess);
            self.left_out += excess;
        }
    }

    /// What has come since the last call, less the middle of anything over `most_bytes`.
    pub fn take(&mut self, most_bytes: usize) -> String {
        let Self { head, left_out, tail } = std::mem::take(self);
        let (held, half) = (head + &tail, (most_bytes / 2).min(HELD_BYTES - 4));
        if left_out == 0 && held.len() <= 2 * half {
            return held;
        }
        // Half a line could be misread as a whole one.
        let start = &held[..held.floor_char_boundary(half)];
        let start = start.rsplit_once('\n').map_or(start, |(lines, _)| lines);
        let end = &held[held.ceil_char_boundary(held.len() - half)..];
        let end =
            end.split_once('\n').map(|(_, lines)| lines).filter(|lines| !lines.is_empty()).unwrap_or(end);
        format!("{start}\n[{} bytes left out]\n{end}", left_out + held.len() - start.len() - end.len())
    }
}
