//! `hako check`, `--help`, the shells' completions, and the original hako's flags and settings.

use serde_json::json;

use crate::support::{
    Sandbox, assert_has,
    chat::{Chat, say},
    fixture,
    pty::Pty,
};

#[test]
fn check_passes_a_sound_set_up_and_names_the_fix_for_each_problem() {
    let sandbox = Sandbox::new();
    assert_has(
        &sandbox.run(&["check"]).ends(1, "needs fixing").stdout,
        "none is installed\n                fix: run `hako model pull ",
    );
    sandbox.copy(fixture("tiny-qwen2.v2.mlf2"), "~/.hako/models/tiny.mlf2");
    sandbox.sh("git config --global user.name A; git config --global user.email a@b.c");
    let report = sandbox.run(&["check"]).ok().stdout;
    for topic in ["settings", "threads", "memory", "model", "keys", "git", "terminal"] {
        assert_has(&report, &format!("ok    {topic}"));
    }

    sandbox.configure("\ncolour = 1\nthreads = 1000");
    let sandbox = sandbox.with("PATH", "/none").with("HAKO_ISA", "portable");
    let report = sandbox.run(&["check"]).ok().stdout;
    for part in ["line 2: unknown setting colour", "warn  cpu", "unset HAKO_THREADS", "fix: install git"] {
        assert_has(&report, part);
    }
    sandbox.configure("theme = 1");
    assert_has(&sandbox.run(&["check"]).ends(1, "").stdout, "config.toml, line 1: theme: there is no theme");
}

#[test]
fn check_tries_the_key() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    assert_has(&sandbox.run(&["check", "-m", "groq/"]).ends(1, "").stdout, "set GROQ_API_KEY");
    let sandbox = sandbox.with("HAKO_API_KEY", "right");
    assert_has(&sandbox.run(&["check"]).ok().stdout, "from HAKO_API_KEY");
    assert_has(&sandbox.with("HAKO_API_KEY", "wrong").run(&["check"]).ends(1, "").stdout, "HTTP 401");
    assert!(chat.requests().is_empty());
}

#[test]
fn every_subcommand_has_its_own_help() {
    let sandbox = Sandbox::new();
    let overview = sandbox.run(&["--help"]).ok().stdout;
    let usages: Vec<_> = overview
        .lines()
        .filter_map(|line| line.strip_prefix("  hako ")?.split("  ").next())
        .skip(1)
        .collect();
    assert!(usages.len() > 12);
    for usage in usages {
        let words: Vec<_> =
            usage.split(' ').take_while(|word| word.starts_with(char::is_lowercase)).chain(["-h"]).collect();
        let help = sandbox.run(&words).ok().stdout;
        assert!(help.starts_with(&format!("Usage:\n  hako {usage}")) && !help.contains("--yes"), "{help}");
    }
    assert_has(&sandbox.run(&["model", "bench", "--help"]).stdout, "-b BATCH");
}

#[test]
#[ignore = "needs zsh and fish"]
fn the_three_shells_complete_subcommands_flags_values_and_files() {
    let folder = std::path::Path::new(env!("CARGO_BIN_EXE_hako")).parent().unwrap();
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    let sandbox = Sandbox::new().with("PATH", &path).with("PS1", "$ ");
    sandbox.write("weights.gguf", "");
    sandbox.write("~/.hako/models/mine.mlf2", "");
    let for_fish = "function fish_prompt; printf '$ '; end; set fish_autosuggestion_enabled 0; hako completions fish | source";
    sandbox.write("~/.bashrc", "PS1='$ '; eval \"$(hako completions bash)\"");
    sandbox.write("~/.zshrc", "PS1='$ '; autoload compinit; compinit -u; eval \"$(hako completions zsh)\"");
    // fish would otherwise start to make completions from the manual pages.
    sandbox.sh("mkdir -p ~/.local/share/fish/generated_completions ~/.cache/fish/generated_completions");
    for (shell, flags) in [("bash", &["-i"][..]), ("zsh", &["-i"]), ("fish", &["-C", for_fish])] {
        let pty = Pty::spawn(sandbox.program(shell, flags));
        pty.await_prompt("$ ");
        for (typed, line) in [
            ("model pe", "model perplexity "),
            ("model info min", "model info mine "),
            ("--an", "--anim "),
            ("--trust --anim gh", "--trust --anim ghost "),
            ("gguf2mlf we", "gguf2mlf weights.gguf "),
        ] {
            pty.press(&format!("\x15hako {typed}\t"));
            pty.await_prompt(&format!("$ hako {line}"));
        }
    }
}

#[test]
fn the_originals_settings_hold_and_what_the_user_wrote_beats_its_state() {
    let (chat, _) = Chat::start([say("Hi.")]);
    let sandbox = Sandbox::new().with("OPENAI_API_KEY", "for-openai");
    let state = "ai_provider=openai\nai_model=old\nai_tools_enabled=0\nai_toolmode=0\ntheme=nord\nsession_id=1\nai_endpoint=";
    sandbox.write("~/.hako/state", format!("{state}{}\n", chat.address));
    let project = sandbox.path("").canonicalize().unwrap().to_str().unwrap().replace('/', "-");
    sandbox.write(&format!("~/.hako/projects/{project}/state"), "ai_model=here\nai_tool_gate=0\n");
    let run = sandbox.type_in("hi\n:theme");
    assert!(!run.stderr.contains('!') && run.stdout.contains("theme is nord"), "{}", run.stderr);

    let written = "\u{FEFF}# a=b\r\n\r\nAI_Model = mine # note\r\nai_api_key=k#1\r\nai_tools_enabled=1\r\nai_max_tokens=99\r\nanim_style=dots\r\nai_stream=0\r\nai_fly=1";
    sandbox.write("~/.hakorc", written);
    assert_eq!(
        sandbox.feed(&["--trust"], "hi").ends(0, ".hakorc, line 9: unknown setting ai_fly").stdout,
        "Hi.\n"
    );
    let sent = |request: &serde_json::Value| {
        json!([
            request["model"],
            request["authorization"],
            request["max_tokens"],
            request["tools"].is_array(),
            request["tool_choice"]
        ])
    };
    let expected = [json!(["here", null, null, false, null]), json!(["mine", "Bearer k#1", 99, true, null])];
    assert_eq!(chat.requests().iter().map(sent).collect::<Vec<_>>(), expected);

    sandbox.write("~/.hakorc", "ai_provider=openai\nai_endpoint=https://api.groq.com/openai\n");
    sandbox.ask("hi").ends(1, "groq needs a key");
    sandbox.write("~/.hakorc", "\nanim_style=wild");
    sandbox.ask("hi").ends(1, ".hakorc, line 2: anim_style: there is no animation");
}

#[test]
fn the_originals_flags_hold() {
    let (_chat, sandbox) = Chat::start([say("<think>hm</think>Hi.")]);
    let run = sandbox.run(&["--no-color", "--compact", "--anim", "blocks", "--debug", "-p", "hi"]);
    assert_eq!(run.ends(0, "raw: <think>hm</think>Hi.").stdout, "Hi.\n");
    sandbox
        .run(&["--anim", "wild"])
        .ends(2, "they are braille, dots, bar, pulse, bounce, ghost, arrows, blocks");
}

#[test]
fn a_key_and_an_address_stay_with_their_provider() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    let sandbox = sandbox.with("HAKO_API_KEY", "own");
    sandbox.feed(&["--trust"], ":model openai/x").ends(1, "openai needs a key");
    let sandbox = sandbox.with("OPENAI_API_KEY", "other");
    sandbox.type_in(":model openai/x\n:model custom/openai/x\nhi");
    assert_eq!(
        json!([chat.requests()[0]["model"], chat.requests()[0]["authorization"]]),
        json!(["openai/x", "Bearer own"])
    );
    // The variables are those of `HAKO_PROVIDER`.
    sandbox.configure("retries = 0");
    sandbox.run(&["-m", "gpt/", "-p", "hi"]).ends(1, "cannot reach api.openai.com");
    assert_eq!(chat.requests().len(), 1);
}

#[test]
fn whoever_names_a_local_model_sends_nothing_to_a_vendor() {
    let (chat, _) = Chat::start([say("Hi.")]);
    let sandbox = Sandbox::new().with("HAKO_ENDPOINT", &chat.address).with("GROQ_API_KEY", "key");
    sandbox.copy(fixture("tiny-qwen2.v2.mlf2"), "~/.hako/models/tiny.mlf2");
    sandbox.write("~/.hako/state", "ai_provider=groq\n");
    assert_eq!(
        sandbox.type_in(":model tiny\n:model groq/tiny").stdout,
        "The model is tiny.\nThe model is groq/tiny.\n"
    );
    sandbox.run(&["-m", "tiny"]).ends(0, "with tiny;");
    sandbox.configure("model = 'tiny'");
    sandbox.run(&[]).ends(0, "with tiny;");
}
