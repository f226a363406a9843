//! The sandbox on Linux: Landlock for files and signals, and a seccomp filter for sockets.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus,
    Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::Sandbox;
use crate::{
    config::OWN_PATHS,
    workspace::{expand_home, resolve},
};

const KNOWN: ABI = ABI::V9;
/// Neither read nor written, like hako's own files. `/dev` would give a command the user's terminal.
const HIDDEN: &str = "~/.ssh ~/.gnupg ~/.aws ~/.kube ~/.git-credentials /dev";
/// With no terminal behind it, `/dev/tty` gives the usual error.
const DEVICES: &str = "/dev/shm /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty";
const SCRATCH: &str = "/tmp /var/tmp";
/// Not the tools' `bin` folders or settings, which would run code outside the sandbox later.
const CACHES: &str = "~/.cache ~/.npm ~/.ccache ~/go/pkg ~/.m2/repository ~/.gradle/caches \
    ~/.gradle/daemon ~/.gradle/native ~/.local/share/pnpm/store ~/.yarn/berry/cache ~/.bun/install/cache";
const CARGO_CACHES: &str =
    "registry git .package-cache .package-cache-mutate .global-cache .global-cache-journal";
const CACHE_VARIABLES: &str = "TMPDIR XDG_CACHE_HOME CARGO_TARGET_DIR GOCACHE GOMODCACHE";

impl Sandbox {
    /// What this kernel cannot enforce.
    pub fn shortfall(&self) -> Option<&'static str> {
        let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        if strict().handle_access(AccessFs::WriteFile).is_err() {
            Some("this kernel has no Landlock, so there is no sandbox: commands run with all your rights")
        } else if strict().handle_access(AccessFs::Truncate).is_err() {
            Some("before Linux 6.2 the sandbox cannot stop a command from emptying files outside the project")
        } else {
            None
        }
    }

    /// Confines this thread, and all that it starts.
    pub fn enter(&self) -> Result<()> {
        let mut ruleset = Ruleset::default().scope(Scope::Signal)?;
        ruleset = if self.network {
            ruleset.handle_access(AccessFs::from_all(KNOWN) & !AccessFs::ResolveUnix)?
        } else {
            // A local socket, such as Docker's or tmux's, leads to a program that is not confined.
            ruleset.handle_access(AccessFs::from_all(KNOWN))?.scope(Scope::AbstractUnixSocket)?
        };
        let hidden = real_paths(HIDDEN.split(' ').map(expand_home).chain(OWN_PATHS.clone()));
        let changes =
            AccessFs::from_write(KNOWN) & !(AccessFs::ResolveUnix | AccessFs::MakeBlock | AccessFs::MakeChar);
        let status = ruleset
            .create()?
            .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
            .add_rules(path_beneath_rules(around("/".as_ref(), &hidden), AccessFs::from_read(KNOWN)))?
            .add_rules(path_beneath_rules(DEVICES.split(' '), changes | AccessFs::ReadFile))?
            .add_rules(path_beneath_rules(self.writable_paths(&hidden)?, changes))?
            .restrict_self()?;
        if status.ruleset == RulesetStatus::NotEnforced {
            return Ok(());
        } else if !self.network {
            forbid_network()?;
        }
        // With these, root could read hako's keys out of its memory in spite of Landlock.
        let mut sets = capabilities(None)?;
        for set in [&mut sets.effective, &mut sets.permitted, &mut sets.inheritable] {
            set.remove(CapabilitySet::SYS_ADMIN | CapabilitySet::PERFMON | CapabilitySet::SYS_PTRACE);
        }
        Ok(set_capabilities(None, sets)?)
    }

    fn writable_paths(&self, hidden: &[PathBuf]) -> Result<Vec<PathBuf>> {
        // A rule can name only a folder that exists.
        _ = fs::create_dir(expand_home("~/.cache"));
        let project = env::current_dir()?;
        let cargo = env::var_os("CARGO_HOME").map_or_else(|| expand_home("~/.cargo"), PathBuf::from);
        let shared = (SCRATCH.split(' ').chain(CACHES.split(' ')).map(expand_home))
            .chain(CARGO_CACHES.split(' ').map(|name| cargo.join(name)))
            .chain(CACHE_VARIABLES.split(' ').filter_map(env::var_os).map(PathBuf::from));
        let with_home = [hidden, &real_paths(env::home_dir())].concat();
        let chosen = self.writable.iter().map(|path| (project.join(expand_home(path)), hidden));
        let wanted: Vec<_> = shared.map(|path| (project.join(path), &with_home[..])).chain(chosen).collect();
        let opened = |(path, holes): &(PathBuf, &[PathBuf])| {
            resolve(path).map_or(Vec::new(), |real| around(&real, holes))
        };
        let all: Vec<_> = wanted.iter().flat_map(opened).chain(around(&project, hidden)).collect();
        // Inside a writable folder a path needs no rule, and an earlier command may have made it a link.
        let is_inside = |path: &Path| {
            let named = path.ancestors().filter(|step| step.file_name().is_some());
            let folders = real_paths(named.filter_map(Path::parent).map(PathBuf::from));
            folders.iter().any(|folder| all.iter().any(|open| folder.starts_with(open)))
        };
        let outside = wanted.iter().filter(|(path, _)| !is_inside(path));
        Ok(outside.flat_map(opened).chain(around(&project, hidden)).collect())
    }
}

/// Landlock's own rules for TCP let through multipath TCP, and `listen` without `bind`.
fn forbid_network() -> Result<()> {
    let is_not =
        |family: i32| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64);
    let is_remote = SeccompRule::new(vec![is_not(libc::AF_UNIX)?, is_not(libc::AF_NETLINK)?])?;
    // io_uring makes sockets without the system call.
    let calls = BTreeMap::from([(libc::SYS_socket, vec![is_remote]), (libc::SYS_io_uring_setup, Vec::new())]);
    let refuse = SeccompAction::Errno(libc::EACCES as u32);
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, refuse, env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

fn real_paths(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    paths.into_iter().filter_map(|path| resolve(&path).ok()).collect()
}

/// Paths that together cover `path`, less the `holes`. Landlock has no rule that takes rights away.
fn around(path: &Path, holes: &[PathBuf]) -> Vec<PathBuf> {
    if holes.iter().any(|hole| hole == path) || path.is_symlink() {
        Vec::new()
    } else if holes.iter().any(|hole| hole.starts_with(path)) {
        path.read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|entry| around(&entry.path(), holes))
            .collect()
    } else {
        vec![path.to_owned()]
    }
}
