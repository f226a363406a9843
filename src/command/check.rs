//! Looks the set-up over, for `hako check` and `:dump`.

use std::{env::consts, fmt, num::NonZero, path::Path, thread};

use anyhow::{Context as _, Result};
use hako_engine::Cpu;

use super::{Context, Response, on_or_off, say_lines};
use crate::{
    config::{ProviderKind, Settings, Vendor, variable},
    event::{Warnings, human_size},
    git, machine,
    models::{Store, catalogue},
    provider::{Provider, Remote, embedding, local},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grade {
    Good,
    /// hako works, but not as well as it could.
    Poor,
    Broken,
}

pub struct Finding {
    pub topic: &'static str,
    pub grade: Grade,
    pub state: String,
    pub fix: String,
}

impl Finding {
    pub fn good(topic: &'static str, state: impl Into<String>) -> Self {
        Self { topic, grade: Grade::Good, state: state.into(), fix: String::new() }
    }

    pub fn poor(topic: &'static str, state: impl Into<String>, fix: &str) -> Self {
        Self { grade: Grade::Poor, fix: fix.into(), ..Self::good(topic, state) }
    }

    pub fn broken(topic: &'static str, error: &anyhow::Error, fix: &str) -> Self {
        Self { grade: Grade::Broken, ..Self::poor(topic, format!("{error:#}"), fix) }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "{:6}{:10}{}",
            ["ok", "warn", "FAIL"][self.grade as usize],
            self.topic,
            self.state
        )?;
        if self.fix.is_empty() { Ok(()) } else { write!(formatter, "\n{:16}fix: {}", "", self.fix) }
    }
}

/// Only if it `calls` does this ask a remote provider whether the key is good.
pub fn findings(settings: &Settings, folder: &Path, calls: bool) -> Vec<Finding> {
    let mut findings = processor(settings);
    let memory = machine::memory();
    let (model, needed) = match settings.provider {
        ProviderKind::BuiltIn => local_model(settings, *memory.as_ref().unwrap_or(&u64::MAX)),
        ProviderKind::Remote(vendor) => (remote_model(vendor, settings, calls), 0),
    };
    findings.push(match memory {
        Ok(memory) if memory < needed => {
            let state = format!("{}, and the model needs {}", human_size(memory), human_size(needed));
            Finding::poor("memory", state, "use a smaller model or context; see `hako model list`")
        }
        Ok(memory) => Finding::good("memory", human_size(memory)),
        Err(error) => Finding::broken("memory", &error, "give the context with --ctx"),
    });
    findings.push(model);
    findings.extend(settings.cheap().map(|cheap| Finding {
        topic: "cheap",
        ..match cheap.provider {
            ProviderKind::BuiltIn => local_model(&cheap, u64::MAX).0,
            ProviderKind::Remote(vendor) => remote_model(vendor, &cheap, calls),
        }
    }));
    findings.extend(settings.embedding().filter(|_| calls).map(|_| embedding_model(settings)));
    findings.extend([key(settings), git(folder)]);
    findings
}

fn processor(settings: &Settings) -> Vec<Finding> {
    let options = match settings.engine_options() {
        Ok(options) => options,
        Err(error) => return vec![Finding::broken("cpu", &error, "unset HAKO_ISA")],
    };
    let (name, best) = (options.cpu.name(), Cpu::best().name());
    let cpu = match name {
        _ if name != best => {
            Finding::poor("cpu", format!("{name}, though {best} is faster"), "unset HAKO_ISA")
        }
        "portable" => {
            Finding::poor("cpu", "portable code, which is slow", "use a provider; see `hako setup`")
        }
        _ => Finding::good("cpu", name),
    };
    let most = thread::available_parallelism().map_or(1, NonZero::get);
    let state = format!("{}, on {most} CPUs", options.threads);
    let threads = match options.threads > most {
        true => Finding::poor("threads", state, "unset HAKO_THREADS, and the threads setting"),
        false => Finding::good("threads", state),
    };
    vec![cpu, threads]
}

/// Also the memory that it needs.
fn local_model(settings: &Settings, memory: u64) -> (Finding, u64) {
    let examine = || {
        let store = Store::open()?;
        let path = match &settings.model {
            Some(wanted) => store.require(wanted)?,
            None => store.best().context("none is installed")?.files.remove(0),
        };
        let header = Store::describe(&path)?;
        let context = local::context_for(&header, settings)?;
        local::check_dialect(&header)?;
        let name = path.file_name().unwrap_or_default().display();
        let needed = header.weight_bytes() + context * header.config.cache_bytes_per_token();
        Ok((Finding::good("model", format!("{name}, with a context of {context}")), needed as u64))
    };
    let fix = format!("run `hako model pull {}`, or `hako setup`", catalogue::offers(memory)[0].name);
    examine().unwrap_or_else(|error| (Finding::broken("model", &error, &fix), 0))
}

fn remote_model(vendor: &'static Vendor, settings: &Settings, calls: bool) -> Finding {
    let reach = || {
        if !calls {
            let model = settings.model.as_ref().or(vendor.default_model.as_ref());
            return Ok(format!("{}/{}", vendor.name, model.map_or("", String::as_str)));
        }
        let mut remote = Remote::new(vendor, settings)?;
        remote.probe()?;
        let context = remote.traits().context.map(|context| format!(", with a context of {context}"));
        Ok(format!("{}{}", remote.traits().name, context.unwrap_or_default()))
    };
    let fix = "check the address and the key, or run `hako setup`";
    reach().map_or_else(|error| Finding::broken("model", &error, fix), |state| Finding::good("model", state))
}

fn embedding_model(settings: &Settings) -> Finding {
    let reach = || {
        let embedder = embedding::embedder(settings)?.context("it is not set")?;
        let vectors = embedder.embed(&["one", "two"], &mut Warnings::default())?;
        anyhow::Ok(format!("{}, with {} dimensions", embedder.model(), vectors[0].len()))
    };
    let fix = "set embedding_model to PROVIDER/MODEL";
    reach().map_or_else(
        |error| Finding::broken("embedding", &error, fix),
        |state| Finding::good("embedding", state),
    )
}

fn key(settings: &Settings) -> Finding {
    let ProviderKind::Remote(vendor) = settings.provider else {
        return Finding::good("keys", "none is needed");
    };
    let fix =
        vendor.console.as_ref().map_or("run `hako setup`".into(), |console| format!("make one at {console}"));
    match settings.access(vendor).and_then(|access| access.key()) {
        Ok(key) => {
            Finding::good("keys", key.map_or("none is set".into(), |key| format!("from {}", key.origin())))
        }
        Err(error) => Finding::broken("keys", &error, &fix),
    }
}

fn git(folder: &Path) -> Finding {
    match git::describe(folder) {
        Ok((version, true)) => Finding::good("git", version),
        Ok((version, false)) => Finding::poor(
            "git",
            format!("{version}, with no name to commit under"),
            "set user.name and user.email with `git config`",
        ),
        Err(_) => Finding::poor("git", "it is missing, so :commit cannot work", "install git"),
    }
}

/// No key, address, rule, path or message is printed, because any of them may hold a secret.
pub fn dump(Context { agent, settings, .. }: Context, _: &str) -> Result<Response> {
    let (permissions, session, traits) = (&agent.permissions, agent.session(), agent.provider.traits());
    let policy = &permissions.policy;
    let switches = [
        ("trusted", permissions.trusted),
        ("yes", permissions.yes),
        ("sandbox", policy.sandbox),
        ("autowrite", policy.autowrite),
        ("autocommit", policy.autocommit),
        ("tools", policy.tools),
        ("toolgate", policy.tool_gate),
        ("think", policy.think),
    ];
    let terminal = ["TERM", "COLORTERM", "TERM_PROGRAM", "LANG"]
        .map(|name| format!("{name}={}", variable(name).unwrap_or_default()));
    let (turns, messages) = (session.history.turns.len(), session.conversation.messages.len());
    let system = rustix::system::uname();
    let mut rows = vec![
        ("hako", format!("{}, {} {}", env!("CARGO_PKG_VERSION"), consts::ARCH, consts::OS)),
        ("kernel", system.release().to_string_lossy().into()),
        (
            "provider",
            format!("{}, {:?} edits, without {:?}", settings.provider, traits.edit_form, settings.without),
        ),
        ("terminal", format!("{}, theme {}", terminal.join(" "), settings.look.theme.name())),
        (
            "level",
            format!("{}, {} rules in the settings", policy.level, policy.allow.len() + policy.deny.len()),
        ),
        ("switches", switches.map(|(name, state)| format!("{name} {}", on_or_off(state))).join(", ")),
        (
            "session",
            format!("{}, {turns} turns, {messages} messages, {} tokens", session.id, agent.context_used()),
        ),
        ("last turn", agent.last_usage().to_string()),
    ];
    let findings = findings(settings, agent.workspace().root(), false).into_iter();
    let state = |finding: Finding| {
        if finding.grade == Grade::Broken { "see `hako check`".into() } else { finding.state }
    };
    rows.extend(findings.map(|finding| (finding.topic, state(finding))));
    say_lines(rows.iter().map(|(topic, state)| format!("{topic:11}{state}")), "")
}
