pub mod chat;
pub mod http;
pub mod hub;
pub mod pty;
pub mod puppet;

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

pub fn fixture(name: &str) -> String {
    format!("{}/engine/tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// SmolLM2-135M-Instruct as the hub serves it.
pub fn real_model() -> PathBuf {
    env::var_os("HAKO_TEST_MODEL").expect("run scripts/test.sh, which fetches the model").into()
}

/// A home and a project, side by side.
pub struct Sandbox {
    folder: tempfile::TempDir,
    variables: Vec<(&'static str, String)>,
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        ["home/.hako/models", "project"]
            .iter()
            .for_each(|name| fs::create_dir_all(folder.path().join(name)).unwrap());
        Self { folder, variables: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.to_owned()));
        self
    }

    /// `name` is relative to the project, or starts with `~/`.
    pub fn path(&self, name: &str) -> PathBuf {
        let (base, name) = name.strip_prefix("~/").map_or(("project", name), |name| ("home", name));
        self.folder.path().join(base).join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn copy(&self, from: impl AsRef<Path>, name: &str) {
        self.write(name, fs::read(from).unwrap());
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.program(env!("CARGO_BIN_EXE_hako"), arguments)
    }

    pub fn program(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.path("")).env_clear();
        // Nothing listens on port 1, so a test cannot reach a real hub or vendor by mistake.
        command
            .env("HOME", self.path("~/"))
            .env("PATH", "/usr/bin:/bin")
            .env("HF_ENDPOINT", "http://127.0.0.1:1")
            .env("https_proxy", "http://127.0.0.1:1");
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.feed(arguments, "")
    }

    pub fn feed(&self, arguments: &[&str], input: &str) -> Run {
        self.feed_in("", arguments, input)
    }

    pub fn feed_in(&self, folder: &str, arguments: &[&str], input: &str) -> Run {
        let mut command = self.command(arguments);
        command.current_dir(self.path(folder));
        Run::of(command, input)
    }

    /// Lines typed at the prompt, in a trusted folder and with commands approved.
    #[track_caller]
    pub fn type_in(&self, lines: &str) -> Run {
        self.feed(&["--trust", "--yes"], lines).ok()
    }

    /// The user's own shell, in the project. Returns what it printed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Run::of(self.program("sh", &["-ec", script]), "").ok().stdout
    }

    pub fn configure(&self, settings: &str) {
        self.write("~/.hako/config.toml", settings);
    }

    /// Starts hako with nothing to read, and nobody listening.
    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.command(arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    }

    /// The files of every session, in order of age.
    pub fn sessions(&self) -> Vec<PathBuf> {
        self.sh("ls -tr ~/.hako/projects/*/sessions/*.jsonl").lines().map(PathBuf::from).collect()
    }

    /// Installs the real model as `small`.
    pub fn with_real_model() -> Self {
        let sandbox = Self::new().traced();
        let output = "../home/.hako/models/small.mlf2";
        sandbox.run(&["gguf2mlf", real_model().to_str().unwrap(), output, "--quant", "q8_0"]).ok();
        sandbox
    }

    pub fn traced(self) -> Self {
        self.with("HAKO_TRACE", "../trace")
    }

    /// What a local model has read and written since this was last called, reply by reply.
    pub fn take_trace(&self) -> Vec<serde_json::Value> {
        let lines = self.sh("cat ../trace && rm ../trace");
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One trusted turn, with commands approved.
    pub fn ask(&self, request: &str) -> Run {
        self.run(&["--trust", "--yes", "-p", request])
    }
}

impl Run {
    pub fn of(mut command: Command, input: &str) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.ends(0, "")
    }

    #[track_caller]
    pub fn ends(self, code: i32, saying: &str) -> Self {
        assert_eq!(self.code, code, "{}", self.stderr);
        assert_has(&self.stderr, saying);
        self
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

/// Text as Notepad saves it.
pub fn from_windows(text: &str) -> String {
    format!("\u{FEFF}{}", text.replace('\n', "\r\n"))
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let met = (0..12_000).any(|_| {
        condition() || {
            thread::sleep(Duration::from_millis(5));
            false
        }
    });
    assert!(met, "it never happened");
}
