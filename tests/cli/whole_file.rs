//! Models that change a file by retyping it.

use serde_json::json;

use crate::support::{
    Run, Sandbox,
    chat::{Chat, say, stream},
};

const OLD: &str = "\u{FEFF}import os\r\n\r\nHOST = 'a'\r\nPORT = 8000\r\nDEBUG = True";
const CHANGE: &str = "In config.py, change the port to 9090";

fn reply_to(request: &str, reply: Vec<u8>) -> (Run, Sandbox) {
    let (_chat, sandbox) = Chat::start([reply]);
    sandbox.write("~/.hako/config.toml", "edit_form = 'whole-file'");
    sandbox.write("config.py", OLD);
    (sandbox.ask(request), sandbox)
}

#[test]
fn a_retyped_file_is_written_in_the_files_own_style() {
    for label in ["config.py\n", "### **`config.py`**:\n\n", "Here it is:\n", ""] {
        let reply = format!("{label}```python\nimport os\nHOST = 'a'\nPORT = 9090\nDEBUG = True\n```\nDone.");
        let (run, sandbox) = reply_to(CHANGE, say(&reply));
        assert_eq!(run.ends(0, "+PORT = 9090").stdout, "Changed config.py\n");
        assert_eq!(sandbox.read("config.py"), OLD.replace("8000", "9090"));
    }
}

#[test]
fn a_file_is_found_by_its_name_and_a_follow_up_means_the_same_file() {
    let (_chat, sandbox) = Chat::start([say("```\nPORT = 2\n```"), say("```\nPORT = 3\n```")]);
    sandbox.write("~/.hako/config.toml", "edit_form = 'whole-file'");
    sandbox.write("src/app/config.py", "PORT = 1\n");
    sandbox.feed(&["--trust"], "set the port in config.py to 2\nnow make it 3\n").ok();
    assert_eq!(sandbox.read("src/app/config.py"), "PORT = 3\n");
}

#[test]
fn feedback_never_quotes_a_file_that_was_not_permitted() {
    let (chat, sandbox) = Chat::start([say(".env\n```\nx\n```")]);
    sandbox.write("~/.hako/config.toml", "edit_form = 'both'");
    sandbox.write(".env", "A=PLUM\nB=PLUM\nC=PLUM\n");
    sandbox.ask("go").ends(1, "did not allow");
    assert!(!json!(chat.requests()).to_string().contains("PLUM"));
}

#[test]
fn a_new_file_may_hold_code_blocks_and_tags() {
    let content = "Run:\n```sh\nx\n```\n<think><tool_call>\n";
    let (run, sandbox) = reply_to("create docs/a.md", say(&format!("docs/a.md\n```markdown\n{content}```")));
    run.ok();
    assert_eq!(sandbox.read("docs/a.md"), content);
}

#[test]
fn a_reply_that_would_lose_lines_writes_nothing() {
    let whole = "config.py\n```\nimport os\nHOST = 'a'\nPORT = 9090\nDEBUG = True\n";
    let cases = [
        (CHANGE, say("config.py\n```\nPORT = 9090\n```"), 1, "only part of config.py"),
        ("add a timeout to config.py", say("config.py\n```\nTIMEOUT = 5\n```"), 1, "only part of config.py"),
        (
            CHANGE,
            say("config.py\n```\nimport os\nHOST = 'a'\nPORT = 9090\n# ... rest of the file\n```"),
            1,
            "leaves out",
        ),
        (CHANGE, say(whole), 1, "does not end"),
        ("remove DEBUG from config.py", say("```\n# removed\n```"), 1, "only part of config.py"),
        (CHANGE, say("```\nimport os\n\nHOST = 'a'\nPORT = 8000\nDEBUG = True\n```"), 1, "made no change"),
        (CHANGE, stream([json!({ "content": whole })], "length"), 1, "cut off"),
        ("Which port does config.py use?", say("config.py\n```\nPORT = 8000\n```"), 0, ""),
    ];
    for (request, reply, code, cause) in cases {
        let (run, sandbox) = reply_to(request, reply);
        run.ends(code, cause);
        assert_eq!(sandbox.read("config.py"), OLD);
    }
}

#[test]
fn a_refusal_goes_back_to_the_model() {
    let (chat, sandbox) = Chat::start([say("a.py\n```\nA = 1\n```"), say("Then I will leave it.")]);
    sandbox.configure("edit_form = 'both'\npermissions.level = 'read-only'");
    assert_eq!(sandbox.ask("go").ok().stdout, "Then I will leave it.\n");
    assert!(chat.told(1).contains("read-only") && !sandbox.path("a.py").exists());
}
