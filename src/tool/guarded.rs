//! Paths that are never touched without asking, even inside the project.

use std::path::Path;

use crate::{config::OWN_PATHS, workspace::Place};

const SECRET_NAMES: [&str; 11] = [
    ".ssh",
    ".aws",
    ".gnupg",
    ".kube",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".git-credentials",
    ".hakorc",
    ".envrc",
];
const KEY_FILES: [&str; 6] =
    ["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "credentials", "credentials.json"];
const SECRET_EXTENSIONS: [&str; 6] = [".env", ".pem", ".key", ".p12", ".pfx", ".keystore"];
const TEMPLATES: [&str; 3] = [".env.example", ".env.sample", ".env.template"];

const CONTROL_FOLDERS: [&str; 2] = [".git", ".hako"];
/// Hook managers' files, which git's hooks obey.
pub const HOOK_FILES: [&str; 4] = [".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml"];
const STARTUP_FILES: [&str; 8] =
    [".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile", ".gitconfig", ".mcp.json"];

pub const RUNS_CODE: &str = "it can make code run later";

/// Why reading a path needs the user's own approval, if it does.
pub fn for_reading(place: &Place) -> Option<&'static str> {
    (has_part(place, &CONTROL_FOLDERS).then_some(RUNS_CODE))
        .or(is_secret(place).then_some("it may hold secrets"))
}

pub fn for_changing(place: &Place) -> Option<&'static str> {
    for_reading(place)
        .or((has_part(place, &HOOK_FILES) || has_part(place, &STARTUP_FILES)).then_some(RUNS_CODE))
}

pub fn is_secret(place: &Place) -> bool {
    OWN_PATHS.iter().any(|own| place.real.starts_with(own)) || paths(place).any(has_a_secret_name)
}

pub fn has_a_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    KEY_FILES.contains(&&*name)
        || SECRET_EXTENSIONS.iter().any(|extension| name.ends_with(extension))
        || (name.starts_with(".env.") && !TEMPLATES.contains(&&*name))
        || has_one_of(path, &SECRET_NAMES)
}

fn has_part(place: &Place, names: &[&str]) -> bool {
    paths(place).any(|path| has_one_of(path, names))
}

fn has_one_of(path: &Path, names: &[&str]) -> bool {
    path.iter().any(|part| names.iter().any(|name| part.eq_ignore_ascii_case(name)))
}

fn paths(place: &Place) -> impl Iterator<Item = &Path> {
    [Path::new(&place.name)].into_iter().chain(place.link.as_deref())
}

/// The file of `--context-expose`, or an editor's copy of it, by its name in the project.
pub fn is_exposed_context(name: &Path) -> bool {
    let file = name.file_name().unwrap_or_default().to_string_lossy();
    name.parent() == Some(".hako".as_ref()) && file.contains("context.") && file.contains(".org")
}
