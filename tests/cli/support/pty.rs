//! hako on a pseudo-terminal.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Command},
    sync::mpsc::{Receiver, channel},
    thread,
    time::Duration,
};

use rustix::{
    process::{Pid, Signal, kill_process},
    pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt},
};

pub struct Pty {
    child: Child,
    keys: File,
    output: Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Pty {
    pub fn spawn(mut command: Command) -> Self {
        let keys =
            File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
        grantpt(&keys).and_then(|()| unlockpt(&keys)).unwrap();
        let name = ptsname(&keys, Vec::new()).unwrap().into_string().unwrap();
        let side = || File::options().read(true).write(true).open(&name).unwrap();
        let child = command
            .env("TERM", "xterm")
            .env("NO_COLOR", "1")
            .stdin(side())
            .stdout(side())
            .stderr(side())
            .spawn();
        let (mut screen, (sender, output)) = (keys.try_clone().unwrap(), channel());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                _ = sender.send(buffer[..length].to_vec());
            }
        });
        Self { child: child.unwrap(), keys, output, unread: Vec::new() }
    }

    /// Waits for `text`, and returns what came before it.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        loop {
            if let Some(at) =
                (0..=self.unread.len()).find(|&at| self.unread[at..].starts_with(text.as_bytes()))
            {
                return String::from_utf8_lossy(&self.unread.drain(..at + text.len()).as_slice()[..at])
                    .into();
            }
            match self.output.recv_timeout(Duration::from_secs(120)) {
                Ok(more) => self.unread.extend(more),
                Err(_) => panic!("{text:?} never came after:\n{}", String::from_utf8_lossy(&self.unread)),
            }
        }
    }

    #[track_caller]
    pub fn answer(&mut self, prompt: &str, line: &str) -> String {
        let before = self.expect(prompt);
        writeln!(self.keys, "{line}").unwrap();
        before
    }

    pub fn interrupt(&self) {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    pub fn exit_code(&mut self) -> i32 {
        self.child.wait().unwrap().code().unwrap()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
