//! `run_shell`, and the jobs that it leaves in the background.

use std::{collections::BTreeMap, os::unix::process::ExitStatusExt, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};

use crate::{
    event::{Event, Frontend},
    process::{
        self, Job, Until,
        sandbox::{self, Sandbox},
    },
    workspace::expand_home,
};

const SUCCESS: &str = "exit 0";
const MAX_JOBS: usize = 16;
/// Long enough for a command in the background to fail at once, if it is going to.
const START_TIME: Duration = Duration::from_millis(300);
/// Programs that would wait for a person fail instead.
const UNATTENDED: [(&str, &str); 7] = [
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PAGER", "cat"),
    ("TERM", "dumb"),
];
/// Words in a failed command's output, and what the model should know about them.
const NO_TERMINAL: (&[&str], &str) =
    (&["/dev/tty", "editor", "terminal"], "commands have no terminal or editor");
const CONFINED: (&[&str], &str) = (
    &["permission denied", "not permitted", "connect", "eacces"],
    "it ran in a sandbox, which limits writing and the network",
);

#[derive(Default)]
pub struct Shell {
    jobs: BTreeMap<usize, (String, Job)>,
    last_number: usize,
}

/// A command line, and how it is to run.
pub struct Invocation<'a> {
    pub line: &'a str,
    pub program: Option<&'a str>,
    pub folder: &'a Path,
    pub sandbox: Option<Sandbox>,
    /// `None` in the background.
    pub timeout: Option<Duration>,
}

impl Invocation<'_> {
    fn start(&self) -> Result<Job> {
        ensure!(!self.line.contains('\0'), "a command cannot hold a NUL character");
        // Models write bash, but not every system has it.
        let program = match self.program {
            Some(program) => {
                which::which(expand_home(program)).with_context(|| format!("the shell {program}"))?
            }
            None => which::which("bash").unwrap_or("/bin/sh".into()),
        };
        let mut command = process::command(program, self.folder);
        // The space keeps a line that starts with a dash from being read as an option.
        command.args(["-c", &format!(" {}", self.line)]).envs(UNATTENDED).env_remove("GPG_TTY");
        command.envs(
            self.sandbox.as_ref().and_then(|_| sandbox::own_temp_folder()).map(|folder| ("TMPDIR", folder)),
        );
        Job::start(&command, self.sandbox.as_ref()).context("cannot start the command")
    }
}

/// Reads `job 2`, `job 2 stop` and `kill %2`, which cost the fixed prompt nothing as commands.
pub fn job_request(command: &str) -> Option<(usize, bool)> {
    let (number, stop) = match command.split_whitespace().collect::<Vec<_>>()[..] {
        ["job", number] => (number, false),
        ["job", number, "stop"] | ["job", "stop", number] => (number, true),
        ["kill", number] => (number.strip_prefix('%')?, true),
        _ => return None,
    };
    Some((number.parse().ok()?, stop))
}

impl Shell {
    pub fn run(
        &mut self,
        invocation: Invocation,
        most_bytes: usize,
        front: &mut dyn Frontend,
    ) -> Result<String> {
        let mut job = invocation.start()?;
        let patience = invocation.timeout.unwrap_or(START_TIME);
        job.watch(Until::CommandEnds, patience, &mut |text| front.show(Event::Output(text)))?;
        let timed_out = invocation.timeout.is_some() && job.status.is_none();
        let crowded = !job.is_over && !timed_out && self.running().count() >= MAX_JOBS;
        if timed_out || crowded {
            job.stop();
        }
        let output = job.report(most_bytes);
        let mut remarks =
            vec![if timed_out { format!("timed out after {} s", patience.as_secs()) } else { ending(&job) }];
        if job.status.is_some_and(|status| !status.success()) {
            let (words, causes) =
                (output.to_lowercase(), [Some(NO_TERMINAL), job.is_confined.then_some(CONFINED)]);
            let causes = causes
                .into_iter()
                .flatten()
                .filter(|(signs, _)| signs.iter().any(|sign| words.contains(sign)));
            remarks.extend(causes.map(|(_, cause)| cause.to_owned()));
        }
        if crowded {
            remarks.push(format!("it was stopped, because {MAX_JOBS} jobs are running already"));
        } else if !job.is_over {
            self.last_number += 1;
            let number = self.last_number;
            remarks.push(format!(
                "background job {number}: run `job {number}` for its output, `job {number} stop` to end it"
            ));
            self.jobs.insert(number, (invocation.line.to_owned(), job));
        }
        Ok(conclude(output, &remarks.join("; "), front))
    }

    pub fn attend(
        &mut self,
        number: usize,
        patience: Duration,
        stop: bool,
        most_bytes: usize,
        front: &mut dyn Frontend,
    ) -> Result<String> {
        let (_, job) = self.jobs.get_mut(&number).with_context(|| format!("there is no job {number}"))?;
        if stop {
            job.stop();
        }
        job.watch(Until::AllEnd, patience, &mut |text| front.show(Event::Output(text)))?;
        let state = match (stop, job.is_over) {
            (true, _) => "stopped".into(),
            (false, true) => ending(job),
            (false, false) => "running".into(),
        };
        let output = job.report(most_bytes);
        if job.is_over {
            self.jobs.remove(&number);
        }
        Ok(conclude(output, &format!("job {number}: {state}"), front))
    }

    pub fn has_confined_job(&mut self) -> bool {
        self.jobs.values_mut().any(|(_, job)| job.is_confined && job.is_running())
    }

    /// Each job's number and command.
    pub fn running(&mut self) -> impl Iterator<Item = (usize, &str)> {
        self.jobs
            .iter_mut()
            .filter_map(|(&number, (line, job))| job.is_running().then_some((number, &**line)))
    }
}

/// Whether a command's report ends in success. Its last line is always hako's own.
pub fn succeeded(report: &str) -> bool {
    report.lines().last().is_some_and(|remarks| remarks.starts_with(&format!("[{SUCCESS}")))
}

/// Whether it ended otherwise. One that is still running has done neither.
pub fn failed(report: &str) -> bool {
    !succeeded(report) && !report.lines().last().is_some_and(|remarks| remarks.starts_with("[started"))
}

fn ending(job: &Job) -> String {
    match job.status.map(|status| (status.code(), status.signal())) {
        Some((Some(code), _)) => format!("exit {code}"),
        Some((None, signal)) => format!("killed by signal {}", signal.unwrap_or_default()),
        None if job.is_over => "killed".into(),
        None => "started".into(),
    }
}

fn conclude(output: String, remark: &str, front: &mut dyn Frontend) -> String {
    if remark != SUCCESS {
        front.show(Event::Notice(remark));
    }
    let line_end = if output.is_empty() || output.ends_with('\n') { "" } else { "\n" };
    format!("{output}{line_end}[{remark}]")
}
