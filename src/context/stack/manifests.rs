//! What each ecosystem's manifest asks for.

use anyhow::Result;
use serde_json::Value;

/// Versions are as the file has them, such as `^19.1` or `>=3.11`, and may be empty.
#[derive(Default)]
pub struct Needs {
    pub language_version: String,
    pub dependencies: Vec<(String, String)>,
}

pub struct Ecosystem {
    pub manifest: &'static str,
    pub language: &'static str,
    pub read: fn(&str) -> Result<Needs>,
    pub locks: &'static [&'static str],
}

const PYTHON_LOCKS: &[&str] = &["uv.lock", "poetry.lock", "pdm.lock"];
const NODE_LOCKS: &[&str] = &["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"];

pub const ECOSYSTEMS: &[Ecosystem] = &[
    Ecosystem { manifest: "Cargo.toml", language: "rust", read: cargo, locks: &["Cargo.lock"] },
    Ecosystem { manifest: "package.json", language: "node", read: npm, locks: NODE_LOCKS },
    Ecosystem { manifest: "pyproject.toml", language: "python", read: pyproject, locks: PYTHON_LOCKS },
    Ecosystem { manifest: "requirements.txt", language: "python", read: requirements, locks: &[] },
    Ecosystem { manifest: "go.mod", language: "go", read: go, locks: &[] },
    Ecosystem { manifest: "Gemfile", language: "ruby", read: gemfile, locks: &["Gemfile.lock"] },
];

fn toml(text: &str) -> Result<Value> {
    toml_edit::de::from_str(text).map_err(|error| anyhow::anyhow!("{}", error.message()))
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn members(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// A table of names, each with a version or with a table that has one.
fn listed(table: &Value) -> impl Iterator<Item = (String, String)> {
    members(table).map(|(name, need)| {
        let version = need.get("version").unwrap_or(need);
        (need["package"].as_str().unwrap_or(name).into(), text_of(version))
    })
}

fn cargo(text: &str) -> Result<Needs> {
    let file = toml(text)?;
    let owners = [&file["workspace"], &file].into_iter().chain(members(&file["target"]).map(|(_, own)| own));
    let tables = owners.flat_map(|owner| {
        ["dependencies", "dev-dependencies", "build-dependencies"].map(|kind| &owner[kind])
    });
    let versions = [&file["package"], &file["workspace"]["package"]].map(|own| text_of(&own["rust-version"]));
    Ok(Needs {
        language_version: versions.into_iter().find(|version| !version.is_empty()).unwrap_or_default(),
        dependencies: tables.flat_map(listed).collect(),
    })
}

fn npm(text: &str) -> Result<Needs> {
    let file: Value = serde_json::from_str(text)?;
    let kinds = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
    Ok(Needs {
        language_version: text_of(&file["engines"]["node"]),
        dependencies: kinds.into_iter().flat_map(|kind| listed(&file[kind])).collect(),
    })
}

fn pyproject(text: &str) -> Result<Needs> {
    let file = toml(text)?;
    let (project, poetry) = (&file["project"], &file["tool"]["poetry"]);
    let groups = members(&project["optional-dependencies"]).chain(members(&file["dependency-groups"]));
    let lists = [&project["dependencies"]].into_iter().chain(groups.map(|(_, list)| list));
    let lines = lists.filter_map(Value::as_array).flatten().filter_map(Value::as_str);
    let tables = [poetry].into_iter().chain(members(&poetry["group"]).map(|(_, group)| group));
    let poetrys =
        tables.flat_map(|table| listed(&table["dependencies"])).filter(|(name, _)| name != "python");
    Ok(Needs {
        language_version: text_of(
            project.get("requires-python").unwrap_or(&poetry["dependencies"]["python"]),
        ),
        dependencies: lines.filter_map(requirement).chain(poetrys).collect(),
    })
}

fn requirements(text: &str) -> Result<Needs> {
    Ok(Needs { dependencies: text.lines().filter_map(requirement).collect(), ..Needs::default() })
}

/// A line such as `requests[socks]==2.32 ; python_version > "3"`. Options and addresses name no package.
fn requirement(line: &str) -> Option<(String, String)> {
    let line = line.split([';', '#']).next()?.trim();
    let end = line.find(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).unwrap_or(line.len());
    let (name, rest) = line.split_at(end);
    let version = rest.rsplit(']').next()?.trim_matches([' ', '(', ')']);
    (name.starts_with(char::is_alphanumeric) && !rest.starts_with([':', '+', '/']))
        .then(|| (name.into(), version.into()))
}

fn go(text: &str) -> Result<Needs> {
    let (mut needs, mut is_in_list) = (Needs::default(), false);
    for line in text.lines().filter(|line| !line.contains("// indirect")) {
        let words: Vec<_> = line.split("//").next().unwrap_or_default().split_whitespace().collect();
        match (is_in_list, &words[..]) {
            (false, ["go", version]) => needs.language_version = version.to_string(),
            (_, ["require", "("] | [")"]) => is_in_list = words.len() == 2,
            (true, [name, version]) | (false, ["require", name, version]) => {
                needs.dependencies.push((name.to_string(), version.to_string()));
            }
            _ => {}
        }
    }
    Ok(needs)
}

fn gemfile(text: &str) -> Result<Needs> {
    let mut needs = Needs::default();
    for line in text.lines() {
        let mut quoted = line.split(['"', '\'']).skip(1).step_by(2).map(String::from);
        match line.trim_start().split([' ', '(']).next() {
            Some("ruby") => needs.language_version = quoted.next().unwrap_or_default(),
            Some("gem") => {
                needs.dependencies.extend(quoted.next().zip(quoted.next().or(Some(String::new()))))
            }
            _ => {}
        }
    }
    Ok(needs)
}
