//! Puts text on the clipboard.

use std::path::Path;

use anyhow::{Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Terminal, to_stderr};
use crate::{config::variable, process};

/// Each with a variable that is set where it can work.
const HELPERS: [(&str, &str); 5] = [
    ("WAYLAND_DISPLAY", "wl-copy"),
    ("DISPLAY", "xclip -selection clipboard"),
    ("DISPLAY", "xsel --input --clipboard"),
    ("HOME", "pbcopy"),
    ("TMUX", "tmux load-buffer -w -"),
];

impl Terminal {
    /// Returns what to tell the user.
    pub fn copy(&mut self, text: &str) -> Result<String> {
        for (_, helper) in HELPERS.iter().filter(|(sign, _)| variable(sign).is_some()) {
            let words: Vec<_> = helper.split(' ').collect();
            let mut command = process::command(words[0], Path::new("/"));
            if process::hand_over(command.args(&words[1..]), text.as_bytes())
                .is_ok_and(|status| status.success())
            {
                return Ok(format!("Copied, with {}.", words[0]));
            }
        }
        ensure!(self.live.is_some(), "there is no clipboard here; install wl-copy, xclip or xsel");
        to_stderr(&format!("\x1B]52;c;{}\x07", BASE64_STANDARD.encode(text)));
        Ok("Sent to the terminal's clipboard, which takes it if it allows OSC 52.".into())
    }
}
