use crate::support::{
    Sandbox, assert_has,
    chat::{Chat, say},
    fixture,
};

const USER_FILE: &str = "~/.hako/config.toml";

#[test]
fn later_layers_win_but_a_project_cannot_redirect_requests() {
    let (chat, _) = Chat::start([say("Hi.")]);
    let sandbox = Sandbox::new();
    let saved_on_windows = format!(
        "\u{FEFF}Model = 'user'\r\n\r\nPROVIDER = 'Custom'\r\nendpoint = '{}'\r\ncolour = 1\r\n",
        chat.address
    );
    sandbox.write(USER_FILE, saved_on_windows);
    sandbox.write(".hako/config.toml", "model = 'project'\nendpoint = 'http://127.0.0.1:1'\n");
    sandbox.run(&["-p", "hi"]).ends(0, "line 5: unknown setting colour");
    sandbox.ask("hi").ends(0, "line 2: a project cannot set endpoint");
    let sandbox = sandbox.with("HAKO_MODEL", "variable");
    sandbox.ask("hi").ok();
    sandbox.feed(&["--trust", "-m", "flag"], "hi\n:model command\nhi\n").ok();
    let models: Vec<_> = chat.requests().iter().map(|request| request["model"].clone()).collect();
    assert_eq!(models, ["user", "project", "variable", "flag", "command"]);
}

#[test]
fn a_bad_setting_is_named_with_its_line() {
    for (text, cause) in [
        ("\napi_key = k-123", "config.toml, line 2"),
        ("threads = 0", "line 1: threads: expected a whole number"),
        ("provider = 'acme'", "no provider \"acme\""),
        ("version = 2", "reads version 1"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(USER_FILE, text);
        assert!(!sandbox.ask("hi").ends(1, cause).stderr.contains("k-123"));
    }
}

#[test]
fn bad_usage_is_exit_code_2() {
    for (line, cause) in [
        ("--fly", "no option --fly"),
        ("-p", "missing argument"),
        ("--ctx many", "--ctx many"),
        ("hello", "unexpected argument hello"),
        ("model", "subcommands"),
        ("gguf2mlf a", "OUT.mlf2 is missing"),
    ] {
        Sandbox::new().run(&line.split(' ').collect::<Vec<_>>()).ends(2, cause);
    }
}

#[test]
fn a_missing_model_gives_way_to_the_best_and_the_setting_is_corrected() {
    let sandbox = Sandbox::new();
    for name in ["smollm2-1.7b", "hako-sho-v2", "hako-koi-mini-stock"] {
        sandbox.copy(fixture("tiny-qwen2.v2.mlf2"), &format!("~/.hako/models/{name}.mlf2"));
    }
    sandbox.write(USER_FILE, "# mine\r\nmodel = \"gone\" # too\r\n");
    let run = sandbox.feed(&["--trust"], ":model sho\n").ends(0, "gone is missing");
    assert_has(&run.stderr, "with hako-koi-mini-stock");
    assert_has(&run.stdout, "hako-sho-v2");
    assert_eq!(sandbox.read(USER_FILE), "# mine\r\nmodel = \"hako-koi-mini-stock\" # too\r\n");
    sandbox.run(&["-m", "gone", "-p", "hi"]).ends(1, "no model or file named gone");
    Sandbox::new().ask("hi").ends(1, "hako model pull");
}
