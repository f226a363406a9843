//! Runs a plugin's program: JSON in on stdin, JSON out on stdout, under a timeout.

use std::{fs, path::Path, time::Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Plugin;
use crate::{
    config,
    event::{Frontend, human_size, human_time},
    interrupt::TICK,
    permit::seal,
    process::{self, Job, Until, sandbox::Sandbox},
    workspace::{disk, text::plain},
};

const PROTOCOL: u32 = 1;
const MAX_ANSWER_BYTES: u64 = 16_000_000;
const MAX_COMPLAINT_BYTES: usize = 600;

/// Where a program runs.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub project: &'a Path,
    /// For a project's program that the user did not call by name.
    pub sandbox: Option<&'a Sandbox>,
}

impl Plugin {
    /// `line` is the plugin's own text. Everything of the user's is in `input`, so no shell reads it.
    pub fn run<T: DeserializeOwned + Default>(
        &self,
        line: &str,
        mut input: Value,
        setting: Setting,
        front: &mut dyn Frontend,
    ) -> Result<T> {
        input["version"] = PROTOCOL.into();
        input["project"] = setting.project.to_string_lossy().into();
        let mut run = || {
            if self.is_projects
                && let Some(tampering) = seal::review(setting.project, ".hako/", "run its plugins", front)?
            {
                bail!("a command changed {}, which you have not approved", tampering.files);
            }
            let answer = plain(self.exchange(line, &input, setting)?);
            match answer.trim() {
                "" => Ok(T::default()),
                answer => {
                    serde_json::from_str(answer).context("its answer is not the JSON that hako expects")
                }
            }
        };
        run().with_context(|| format!("the plugin {}", self.name))
    }

    fn exchange(&self, line: &str, input: &Value, Setting { project, sandbox }: Setting) -> Result<Vec<u8>> {
        let mut sandbox = sandbox.filter(|_| self.is_projects).cloned();
        sandbox.iter_mut().for_each(|sandbox| sandbox.writable.push(project.to_string_lossy().into()));
        // With files in place of pipes, neither side can block the other. Those of a program that has all the
        // user's rights are out of a sandboxed command's reach.
        let scratch = match sandbox {
            Some(_) => process::sandbox::own_temp_folder().unwrap_or_else(std::env::temp_dir),
            None => config::home()?.join("cache"),
        };
        disk::make_private_folder(&scratch)?;
        let [question, answer] = [(); 2].map(|()| tempfile::NamedTempFile::new_in(&scratch));
        let (question, answer) = (question?, answer?);
        fs::write(&question, format!("{input}\n"))?;
        let mut command = process::command("sh", &self.folder);
        command.args(["-c", &format!("exec <\"$1\" >\"$2\"; set --\n{line}"), &self.name]);
        command.args([question.path(), answer.path()]).env("HAKO_PROJECT", project);

        let (mut job, began) = (Job::start(&command, sandbox.as_ref())?, Instant::now());
        let status = loop {
            job.watch(Until::CommandEnds, TICK, &mut |_| {})?;
            let is_modest = answer.as_file().metadata()?.len() <= MAX_ANSWER_BYTES;
            ensure!(is_modest, "its answer is over the limit of {}", human_size(MAX_ANSWER_BYTES));
            if let Some(status) = job.status {
                break status;
            }
            let timeout = self.manifest.timeout();
            ensure!(began.elapsed() < timeout, "`{line}` timed out after {}", human_time(timeout));
        };
        job.stop();
        ensure!(status.success(), "`{line}` failed ({status}): {}", job.report(MAX_COMPLAINT_BYTES).trim());
        Ok(fs::read(&answer)?)
    }
}
