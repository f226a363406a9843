use std::fs;

use super::*;
use crate::{
    message::Message,
    provider::local::DIALECTS,
    tool::{self, SPECS},
    workspace::Workspace,
};

const TAGGED: &str = "<tool_call>\n{\"name\": \"";

fn constraint<'a>(
    dialect: usize,
    workspace: &'a Workspace,
    messages: &'a [Message],
    text: &str,
) -> ReplyConstraint<'a> {
    let calls =
        Calls { syntax: &DIALECTS[dialect].calls, tools: SPECS, ground: Ground::new(workspace, messages) };
    let mut constraint = ReplyConstraint::new(Some(calls), false);
    text.bytes().for_each(|byte| constraint.advance(&[byte]));
    constraint
}

#[test]
fn whatever_is_admitted_is_a_call_that_can_be_read() {
    let pieces = [
        "\"",
        "\\",
        "\\u",
        "d83e",
        "dd80",
        "}",
        "}}",
        ", \"",
        "\n",
        "</tool_call>",
        "é",
        "0",
        "{\"name\": \"",
    ];
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let workspace = Workspace::new(folder.path()).unwrap();
    let openings = [
        (0, "Look: <tool_call>"),
        (1, "{ \"name\" : \"search\""),
        (2, "<tool_call>"),
        (3, "{\"name\": \"edit_file\""),
    ];
    for (dialect, opening) in openings.into_iter().cycle().take(200) {
        let (mut constraint, mut reply) = (constraint(dialect, &workspace, &[], opening), Vec::from(opening));
        while !(constraint.may_end() && random.bool()) {
            let bytes = match (random.u8(..8), constraint.forced().text) {
                (0, forced) => forced.into_bytes(),
                (1..4, _) => random.choice(pieces).unwrap().into(),
                _ => vec![random.u8(..)],
            };
            if constraint.admits(&bytes) {
                constraint.advance(&bytes);
                reply.extend(bytes);
            }
        }
        let (reply, mut screen) = (String::from_utf8(reply).unwrap(), Screen::default());
        screen.push(&reply);
        let (_, written) = screen.finish();
        assert!(written.malformed.is_none() && !written.calls.is_empty(), "{reply}");
        for call in written.calls {
            let mistake = tool::parse(&call, &workspace).err();
            // The system may yet refuse a path, such as one that is too long.
            assert!(mistake.is_none_or(|why| why.root_cause().is::<std::io::Error>()), "{reply}");
        }
    }
}

#[test]
fn only_a_call_is_bound() {
    let workspace = Workspace::new(".".as_ref()).unwrap();
    for text in [
        "a < b",
        "Write `<tool_call>",
        "```\n<tool_call>",
        "For example: {\"name\": \"search\"",
        "{\"name\": \"Ada",
    ] {
        assert!(!constraint(0, &workspace, &[], text).binds(), "{text}");
    }
    let example = "```json\n{\"name\": \"list_dir\", \"arguments\": {\"path\": \".\"}}";
    assert!(constraint(0, &workspace, &[], example).admits(b"\n```\nThat is how it looks."));
    let almost = constraint(2, &workspace, &[], "<tool_call");
    assert!(almost.admits(b">[") && almost.admits(b"s>") && !almost.admits(b">{"));
    let named = constraint(0, &workspace, &[], &format!("{TAGGED}e"));
    assert_eq!(named.forced().text, r#"dit_file", "arguments": {"path": ""#);
}

#[test]
fn paths_and_old_text_are_steered_to_what_the_model_may_know() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir_all(folder.path().join("src/.ssh")).unwrap();
    for name in ["src/a.py", "src/unread.py", "src/.ssh/config", ".env"] {
        fs::write(folder.path().join(name), "key = \"one\"\r\nkey2 = two\r\n").unwrap();
    }
    let mut workspace = Workspace::new(folder.path()).unwrap();
    let read = workspace.locate("src/a.py").unwrap();
    workspace.seen.give(&read, &read.stored().unwrap().unwrap(), 0, None);
    let messages = [Message::User("key2 = t".into())];
    let prefers = |start: &str, next: &str| {
        let start = format!(
            "{TAGGED}edit_file\", \"arguments\": {{\"path\": \"{}",
            start.replace('|', "\", \"old\": \"")
        );
        constraint(0, &workspace, &messages, &start).prefers(next.as_bytes())
    };
    let cases = [
        ("s", "rc/a", "rc/b"),
        ("src/a.p", "y\"", "\""),
        ("./src", "/", "\""),
        // A guarded name is not completed, whether or not it is there.
        (".", "/", "e"),
        ("src/a.py|key =", " \\\"one\\\"\\nkey2", " two"),
        ("src/a.py|key2 = t", "w", "e"),
        // Of a file that has not been read, only what has been shown.
        ("src/unread.py|key2", " = t", " = tw"),
    ];
    for (start, good, bad) in cases {
        assert!(prefers(start, good) && !prefers(start, bad), "{start}");
    }
    // No steering where it would choose the place, or tell of what needs permission.
    for start in ["src/a.py|", "src/a.py|key", "src/a.py|nowhere", ".env|key2 = t", "src/.ssh/", "/etc/"] {
        assert!(["w", "c", "pa", "2", "zz"].iter().all(|next| prefers(start, next)), "{start}");
    }
}

#[test]
fn the_file_being_edited_is_offered_for_drafts_once() {
    let folder = tempfile::tempdir().unwrap();
    let mut workspace = Workspace::new(folder.path()).unwrap();
    let file = workspace.locate("a").unwrap();
    fs::write(&file.real, "x\n\"y\"\n").unwrap();
    let call = format!("{TAGGED}edit_file\", \"arguments\": {{\"path\": \"a\",");
    assert_eq!(constraint(0, &workspace, &[], &call).take_source(), None);
    workspace.seen.give(&file, b"x\n\"y\"\n", 0, None);
    let mut constraint = constraint(0, &workspace, &[], &call);
    assert_eq!([constraint.take_source(), constraint.take_source()], [Some(r#""x\n\"y\"\n""#.into()), None]);
}
