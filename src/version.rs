//! As much of packages' names and versions as npm, crates.io and PyPI have in common.

/// `@types/node@22` is `@types/node` and `22`. The version may be empty.
pub fn split_version(package: &str) -> (&str, &str) {
    package.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((package, ""))
}

/// Registries take `Serde_JSON` for `serde-json`.
pub fn is_same_package(a: &str, b: &str) -> bool {
    a.len() == b.len() && usual_spelling(a).eq(usual_spelling(b))
}

pub fn usual_spelling(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().map(|byte| if matches!(byte, b'_' | b'.') { b'-' } else { byte.to_ascii_lowercase() })
}

/// The numbers that it starts with, and what follows them. `^19.1.x` has 19 and 1.
fn numbers(version: &str) -> (Vec<u64>, &str) {
    let version = version.trim_start_matches(['^', '~', '=', '>', 'v', ' ']);
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(version.len());
    (version[..end].split('.').map_while(|number| number.parse().ok()).collect(), &version[end..])
}

/// The numbers that compatible versions share: the major, and for 0.x the minor too.
fn series(version: &str) -> Vec<u64> {
    let (mut numbers, _) = numbers(version);
    numbers.truncate(if numbers.first() == Some(&0) { 2 } else { 1 });
    numbers
}

/// What either leaves unsaid matches anything.
pub fn are_compatible(a: &str, b: &str) -> bool {
    series(a).into_iter().zip(series(b)).all(|(a, b)| a == b)
}

/// `wanted` is empty, a whole version, its start (`19`, `19.x`, `19.^`), or has `^` or `~` before it.
pub fn fits(version: &str, wanted: &str) -> bool {
    let (mut start, rest) = numbers(wanted);
    match wanted.chars().next() {
        Some('^') => start = series(wanted),
        Some('~') => start.truncate(2),
        _ if !["", "x", "x.x", "*", "^", "latest"].contains(&rest) => {
            return numbers(version) == (start, rest);
        }
        _ => {}
    }
    // To Python, 5.0 is 5.0.0.
    numbers(version).0.into_iter().chain([0, 0]).take(start.len()).eq(start)
}

/// Sorts the newest last, and any release after all pre-releases.
pub fn order(version: &str) -> impl Ord + use<> {
    let (numbers, rest) = numbers(version);
    let is_release = rest.is_empty() || rest.starts_with('+') || rest.starts_with("post");
    // A shorter suffix goes first, as rc9 does before rc10.
    let stage: String = rest.chars().take_while(|c| !c.is_ascii_digit()).collect();
    (is_release, numbers, stage, rest.len(), rest.to_owned())
}
