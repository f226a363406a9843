//! Paths that are never touched without asking, even inside the project.

use std::path::Path;

use crate::workspace::Place;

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

/// Why a path needs the user's own approval, if it does.
pub fn guard(place: &Place) -> Option<&'static str> {
    let path = place.name.to_lowercase();
    let name = Path::new(&path).file_name().and_then(|name| name.to_str()).unwrap_or_default();
    if path.split('/').any(|part| matches!(part, ".git" | ".hako")) {
        return Some("it holds settings that can run code");
    }
    let secret = path.split('/').any(|part| SECRET_NAMES.contains(&part))
        || KEY_FILES.contains(&name)
        || SECRET_EXTENSIONS.iter().any(|extension| name.ends_with(extension))
        || (name.starts_with(".env.") && !TEMPLATES.contains(&name));
    secret.then_some("it may hold secrets")
}
