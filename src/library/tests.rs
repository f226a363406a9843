//! What only the agent asks of the library. `tests/cli/library.rs` has the rest.

use super::*;
use crate::event::Warnings;

/// Each source is a name, what it covers, and its README.
fn library(sources: &[(&str, &str, &str)]) -> (Library, tempfile::TempDir) {
    let home = tempfile::tempdir().unwrap();
    let mut library = Library::open_in(home.path()).unwrap();
    for &(source, covers, text) in sources {
        let document = |name: &str, text: &str| Document { name: name.into(), text: text.into() };
        let fetched = Fetched {
            source: source.into(),
            covers: covers.split_whitespace().map(String::from).collect(),
            documents: vec![document("api.md", "Reference."), document("README.md", text)],
        };
        library.import(&fetched, &[], None, &mut Warnings::default()).unwrap();
    }
    (library, home)
}

#[test]
fn a_scope_prefers_the_projects_versions_and_leaves_out_the_others() {
    let text = "# Hooks\nA hook keeps state.";
    let sources =
        ["notes", "vue@3", "react@18.3.1", "react@19.0.0", "react", "serde_json@1", "axum@0.7.9", "axum@0.8"];
    let mut sources = sources.map(|name| (name, name.trim_prefix("notes"), text)).to_vec();
    sources.push(("upgrade", "react@18 react@19", text));
    let (library, _home) = library(&sources);
    for (packages, only_those, preferred, others) in [
        ("react@19.1.0", true, "react react@19.0.0 upgrade", "notes"),
        ("react@^18.2", true, "react react@18.3.1 upgrade", "notes"),
        ("react", true, "react react@18.3.1 react@19.0.0 upgrade", "notes"),
        ("axum@0.8.1 Serde-JSON@1.0.9", true, "axum@0.8 serde_json@1", "notes"),
        ("react@17.0.0 axum@0.6.0", false, "react", "notes serde_json@1 vue@3"),
    ] {
        let package = |package| {
            let (name, version) = crate::version::split_version(package);
            (name.to_owned(), (!version.is_empty()).then(|| version.to_owned()))
        };
        let scope = Scope { packages: &packages.split(' ').map(package).collect::<Vec<_>>(), only_those };
        let found = library.search("hooks", &scope, None, 20, &mut Warnings::default()).unwrap();
        let mut names: Vec<_> = found.iter().map(|section| &*section.source).collect();
        let (first, rest) = names.split_at_mut(preferred.split(' ').count());
        first.sort_unstable();
        rest.sort_unstable();
        assert_eq!([first.join(" "), rest.join(" ")], [preferred, others], "{packages}");
    }
}

#[test]
fn a_guess_needs_most_of_the_request() {
    let text = "# Retries\nA failed request is retried, with exponential backoff.\n\
        # Timeouts\nA request that takes too long fails.\n# Testing\nRun the tests before a commit.\n\
        # Proxies\nSend a request through a proxy.\n# Streams\nRead a large file in pieces.";
    let (library, _home) = library(&[("client", "", text)]);
    for (request, expected) in [
        ("Please add retries with exponential backoff", "README.md > Retries"),
        ("fix the failing test in parser.rs", ""),
        ("rename the request variable in main.py", ""),
        ("run the linter", ""),
        ("commit", ""),
        ("thanks, that works", ""),
    ] {
        let found = library.guess(request, &Scope::default(), None, 3, &mut Warnings::default()).unwrap();
        assert_eq!(found.iter().map(|section| &*section.title).collect::<String>(), expected, "{request}");
    }
}

#[test]
fn a_package_is_found_offline_by_part_of_its_version() {
    let names = [
        "npm:react@19.10.0",
        "npm:react@19.2.0",
        "npm:react@1.9.0",
        "pypi:ruamel.yaml@0.18.6",
        "npm:@a/b@2.0.0",
    ];
    let (library, _home) = library(&names.map(|name| (name, "", "# One\n1\n# Two\n2")));
    for (given, expected) in [
        ("npm:react", "npm:react@19.10.0"),
        ("npm:react@19", "npm:react@19.10.0"),
        ("npm:react@19.2", "npm:react@19.2.0"),
        ("npm:react@1", "npm:react@1.9.0"),
        ("pypi:Ruamel_YAML", "pypi:ruamel.yaml@0.18.6"),
        ("npm:@a/b", "npm:@a/b@2.0.0"),
    ] {
        let sections = library.sections_of(given).unwrap();
        let titles: Vec<_> = sections.iter().map(|section| &*section.title).collect();
        assert_eq!(titles, ["README.md > One", "README.md > Two", "api.md"], "{given}");
        assert_eq!(sections[0].source, expected);
    }
    for given in ["npm:react@18", "crate:react", "npm:rea", "react"] {
        assert!(library.sections_of(given).unwrap().is_empty(), "{given}");
    }
}

#[test]
fn output_shows_an_error_by_its_code_or_its_fixed_words() {
    let (library, _home) = library(&[]);
    let rustc = "error[E0382]: borrow of moved value: `v`\n --> src/main.rs:4:20\n  |\n4 |     drop(v);\n  |     ^ here";
    let python = "Traceback (most recent call last):\n  File \"a.py\", line 1\nModuleNotFoundError: No module named 'yaml'";
    for (name, code, message) in [
        ("moved", "E0382", rustc),
        ("used", "E0382", "use of moved value: `v`"),
        ("yaml", "", python),
        ("numpy", "", "ModuleNotFoundError: No module named 'numpy'"),
        ("esm", "ERR_REQUIRE_ESM", ""),
        ("lint", "no-unused-vars", ""),
        ("port", "", "listen EADDRINUSE: address already in use 127.0.0.1:3000"),
        ("node", "1", "Error: Cannot find module '/app/x.js'"),
        ("flag", "", "unknown flag <name> for command {}, see the manual"),
    ] {
        let (code, message) = (code.into(), message.into());
        library.add_error(&KnownError { code, message, ..KnownError::new(name, "Mend it.") }).unwrap();
    }
    for (output, expected) in [
        ("\x1b[31merror[E0382]\x1b[0m: borrow of moved value: `names`\r\n --> lib.rs:90:1", "moved"),
        ("error[E0382]: assign to part of moved value: `t`", "moved used"),
        ("error[E03820]: borrow of a moved thing", ""),
        ("E   ModuleNotFoundError: No module named 'numpy'", "numpy yaml"),
        ("Traceback (most recent call last):\nKeyError: 'yaml'", ""),
        ("code: 'ERR_REQUIRE_ESM'", "esm"),
        ("ERR_REQUIRE_ESM_RACE, @typescript-no-unused-vars", ""),
        ("1:7 error 'a' is never used  no-unused-vars", "lint"),
        ("Error: listen EADDRINUSE: address already\n  in use :::8080", "port"),
        ("the address is already in use, so listen elsewhere", ""),
        ("{\"message\": \"Error: Cannot find module 'left-pad'\"}", "node"),
        ("error: cannot find module providing the package; exit status 1", ""),
        ("unknown flag --dry run for command push, see the manual", "flag"),
        ("for command push, see the manual: unknown flag x", ""),
    ] {
        let found = library.errors_in(output, 5).unwrap();
        assert_eq!(
            found.iter().map(|error| &*error.title).collect::<Vec<_>>().join(" "),
            expected,
            "{output}"
        );
    }
}

#[test]
fn a_page_for_the_model_stays_on_the_approved_server() {
    use std::io::{BufRead, BufReader, Write};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let answer = match &lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>()[0] {
                line if line.contains("/near") => "302 X\r\nLocation: page\r\n\r\n".into(),
                line if line.contains("/far") => {
                    format!("302 X\r\nLocation: //localhost:{port}/page\r\n\r\n")
                }
                _ => "200 X\r\n\r\nhello".into(),
            };
            _ = write!(stream, "HTTP/1.0 {answer}");
        }
    });
    assert_eq!(read_page_at_origin(&format!("http://127.0.0.1:{port}/near")).unwrap(), "hello");
    let error = read_page_at_origin(&format!("http://127.0.0.1:{port}/far")).unwrap_err();
    assert!(
        format!("{error:#}").ends_with(&format!("another server, at http://localhost:{port}/page")),
        "{error:#}"
    );
}
