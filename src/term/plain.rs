//! Streams for pipes and terminals that can only print: the model's words as they are, and output in a gutter.

use std::io::{self, IsTerminal, Write};

use super::{GUTTER, Prose, text::harmless, to_stderr};

#[derive(Default)]
pub struct Plain {
    /// Where the model's words have left the cursor in mid-line.
    mid_line: Option<Prose>,
    /// So has a command's output.
    mid_output: bool,
}

/// Exactly as given to a pipe or file, and made harmless for a terminal.
pub fn to_stdout(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    let text = if stdout.is_terminal() { &harmless(text) } else { text };
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

impl Plain {
    pub fn prose(&mut self, text: &str, place: Prose) {
        self.mid_line = (!text.ends_with('\n')).then_some(place);
        match place {
            // A closed pipe is noticed when the next whole line is printed.
            Prose::Stdout => _ = to_stdout(text),
            Prose::Stderr if io::stderr().is_terminal() => to_stderr(&harmless(text)),
            Prose::Stderr => {}
        }
    }

    pub fn output(&mut self, text: &str) {
        let mut shown = String::new();
        for line in console::strip_ansi_codes(text).split_inclusive('\n') {
            shown.extend([if self.mid_output { "" } else { GUTTER }, line]);
            self.mid_output = !line.ends_with('\n');
        }
        to_stderr(&harmless(&shown));
    }

    /// Leaves the cursor at the start of an empty line.
    pub fn settle(&mut self) {
        if let Some(place) = self.mid_line {
            self.prose("\n", place);
        }
        if self.mid_output {
            self.output("\n");
        }
    }
}
