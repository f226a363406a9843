//! A weak model's turn, run as steps.

use crate::support::{
    Sandbox, assert_has,
    puppet::{self, CERTAIN},
};

/// Whatever the model is asked to retype becomes `X = 1`.
fn led(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new().traced();
    puppet::install_saying(
        &sandbox,
        "edit_form = 'whole-file'\ntemperature = 0\nprompt_cache_mb = 0",
        "X = 1\n```",
    );
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox
}

fn last_prompt(sandbox: &Sandbox) -> String {
    sandbox.take_trace().iter().map(|reply| reply["read"].as_str().unwrap()).collect()
}

#[test]
fn what_a_request_is_about_is_found_but_never_in_a_guarded_file() {
    let long =
        format!("{}def far_away(x):\n    return x\n\n{}", "a = 1\n".repeat(3000), "b = 2\n".repeat(3000));
    let files = [
        ("a.py", "def near():\n    pass\n"),
        ("b.py", &long),
        ("doc.md", "The timeout is 5."),
        (".env", "API_TOKEN=PLUM"),
    ];
    for (request, shown, left_out) in [
        ("Where is near defined?", "a.py:1:def near():", "b.py"),
        ("What does far_away do?", "b.py\n```python\ndef far_away(x):\n    return x\n```", "a = 1"),
        ("What is the timeout?", "The timeout is 5.", "near"),
        ("What is a timeout?", "a timeout", "doc.md"),
        ("What is API_TOKEN?", "API_TOKEN", "PLUM"),
        ("Which files are here?", "b.py\ndoc.md", "pass"),
        ("What does this project do?", " def far_away(x)\n", "return x"),
        ("Change near in missing.py", "missing.py", "def near"),
    ] {
        let sandbox = led(&files);
        sandbox.run(&["scan"]).ok();
        sandbox.ask(request).ok();
        let prompt = last_prompt(&sandbox);
        assert!(prompt.contains(shown) && !prompt.contains(left_out), "{prompt}");
    }
}

#[test]
fn an_excerpt_of_a_file_that_was_not_permitted_never_reaches_the_model() {
    let sandbox = led(&[(".env", &format!("{}API_TOKEN = PLUM\n", "# filler\n".repeat(300)))]);
    sandbox.ask("Change API_TOKEN in .env").ends(1, "could not be given");
    assert!(!sandbox.path("../trace").exists());
}

#[test]
fn a_command_runs_only_when_ordered_and_permitted() {
    let files = [("go.sh", "touch ran; echo $((6 * 7))")];
    for (request, runs) in [
        ("Run go.sh. What does it print?", true),
        ("Why is it that `sh go.sh` fails?", true),
        ("What does `sh go.sh` do?", false),
        ("Don't run `sh go.sh`. What is it?", false),
        ("How do I run go.sh?", false),
    ] {
        let sandbox = led(&files);
        sandbox.ask(request).ok();
        assert_eq!(
            (sandbox.path("ran").exists(), last_prompt(&sandbox).contains("42")),
            (runs, runs),
            "{request}"
        );
    }
    let sandbox = led(&files);
    sandbox.run(&["--trust", "-p", "Run go.sh. What does it print?"]).ends(1, "commands need approval");
    sandbox.run(&["--yes", "-p", "Run `sh go.sh`. What does it print?"]).ok();
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn an_order_to_run_a_command_leads_to_no_search_and_no_edit() {
    let sandbox = led(&[("a.py", "def update():\n    pass\n")]);
    let run = sandbox.ask("run `echo update a.py; false`").ends(0, "· run echo");
    assert!(sandbox.take_trace().len() == 1 && !run.stderr.contains("· write"));
    assert!(!sandbox.ask("run `echo update()`").ok().stderr.contains("· search"));
}

#[test]
fn the_model_chooses_a_step_and_fills_in_its_command() {
    let sandbox = Sandbox::new().traced();
    puppet::install(&sandbox, "edit_form = 'whole-file'\ntemperature = 0", |last, next| match (last, next) {
        ("o", "Ġ")
        | ("Ġ", "e")
        | ("e", "x")
        | ("x", "e")
        | ("`", "w")
        | ("w", "d")
        | ("d", "`")
        | ("\n", "<|im_end|>") => CERTAIN,
        _ => 0.0,
    });
    sandbox.ask("hmm").ends(0, "· run wd");
    let written: Vec<_> = sandbox.take_trace().iter().map(|reply| reply["written"].clone()).collect();
    assert_eq!(written, [" execute", "wd`", ""]);
}

#[test]
fn one_definition_in_a_file_too_long_to_read_is_retyped_alone() {
    let long = |line| format!("\u{FEFF}{}{line}\r\n{}", "# one\r\n".repeat(9000), "# two\r\n".repeat(9000));
    let sandbox = led(&[("long.py", &long("MAX_X = 1"))]);
    sandbox.ask("Change MAX_X").ok();
    assert_eq!(sandbox.read("long.py"), long("X = 1"));
}

#[test]
fn a_rename_is_carried_to_the_files_that_the_request_covers() {
    let (user, stranger) = ("from net import OLD\r\nprint(OLD, OLDER)", "print('OLD')\n");
    let files = [("net.py", "OLD = 1\n"), ("user.py", user), ("stranger.py", stranger)];
    for (request, renames, left) in [
        ("Rename OLD to X", true, "stranger.py"),
        ("In net.py, rename OLD to X", false, "stranger.py and 1 more"),
        ("Rename OLD to X in net.py and everywhere else", true, "stranger.py"),
    ] {
        let sandbox = led(&files);
        sandbox.ask(request).ends(0, &format!("OLD was left as it is in {left}\n"));
        let expected = if renames { "from net import X\r\nprint(X, OLDER)" } else { user };
        assert_eq!(files.map(|(name, _)| sandbox.read(name)), ["X = 1\n", expected, stranger]);
        sandbox.type_in(":undo\n");
        assert!(files.iter().all(|(name, text)| sandbox.read(name) == *text));
    }
}

#[test]
fn files_listed_together_are_each_written() {
    let sandbox = led(&[("a.py", "X = 0\n"), ("b.py", "X = 0\n"), ("c.py", "X = 0\n")]);
    assert_eq!(sandbox.ask("Create d.py and e.py from c.py").ok().stdout, "Created d.py\nCreated e.py\n");
    sandbox.ask("Set it to 1 in a.py, and in b.py").ok();
    assert_eq!(sandbox.sh("grep -l 'X = 1' *.py"), "a.py\nb.py\nd.py\ne.py\n");
}

#[test]
fn a_failing_command_points_to_the_file_and_judges_the_edit() {
    for (wanted, code, saying) in
        [("1", 0, "+X = 1"), ("2", 1, "Changed a.py, but `bash test.sh` still fails")]
    {
        let test = format!("grep -q {wanted} a.py || {{ echo 'a.py:1: wrong'; exit 1; }}");
        let sandbox = led(&[("a.py", "X = 0\n"), ("test.sh", &test)]);
        assert_eq!(sandbox.ask("Make test.sh pass").ends(code, saying).stderr.matches("· run ").count(), 2);
        assert_eq!([sandbox.read("a.py"), sandbox.read("test.sh")], ["X = 1\n", &test]);
    }
}

#[test]
fn an_unchanged_copy_is_dropped_and_asked_for_once_more_after_a_plan() {
    let sandbox = led(&[("a.py", "X = 1\n")]);
    sandbox.ask("Fix a.py").ends(1, "the model made no change");
    let trace = sandbox.take_trace();
    assert_has(trace[2]["read"].as_str().unwrap(), "We need to");
    assert_eq!(
        (trace.len(), sandbox.sh(r#"grep -c '"type":"reply"' ~/.hako/projects/*/sessions/*"#)),
        (3, "1\n".into())
    );
}

#[test]
#[ignore = "needs the real model"]
fn the_real_model_writes_the_same_with_drafts_in_far_fewer_passes() {
    let code: String =
        (0..8).map(|at| format!("def get_{at}(items):\n    return items[{at}] + {}\n\n", at * at)).collect();
    let [on, off] = ["", "drafts"].map(|without| {
        let sandbox = Sandbox::with_real_model().with("HAKO_WITHOUT", without);
        sandbox.write("a.py", format!("PORT = 8000\n\n{code}"));
        sandbox.run(&["--trust", "--ctx", "600", "-p", "In a.py, change the port from 8000 to 9090"]);
        sandbox.take_trace().remove(0)
    });
    assert_eq!(on["written_tokens"], off["written_tokens"]);
    assert!(on["passes"].as_u64().unwrap() * 2 < off["passes"].as_u64().unwrap());
}
