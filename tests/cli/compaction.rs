//! Making room in the context.

use serde_json::{Value, json};

use crate::support::{
    assert_has,
    chat::{Chat, read, say, stream, texts, write},
    http::response,
};

const CONTEXT: [&str; 3] = ["--trust", "--ctx", "3000"];

fn wants_a_summary(request: &Value) -> bool {
    texts(request).last().unwrap().starts_with("Summarize our conversation")
}

/// Three bytes to a token, as hako reckons for a server.
fn assert_all_fit(chat: &Chat) {
    let requests = chat.requests();
    let system = texts(&requests[0])[0];
    assert!(requests.iter().all(|request| request.to_string().len() < 9100 && texts(request)[0] == system));
}

#[test]
fn old_output_is_cleared_first_and_what_was_cleared_counts_as_unread() {
    let (chat, sandbox) =
        Chat::playing([("go", ["a", "b", "c"].map(read).into_iter().chain([write("a", "")]).collect())]);
    ["a", "b", "c"].iter().for_each(|name| sandbox.write(name, name.repeat(2000)));
    let run = sandbox.feed(&CONTEXT, "go\n").ends(0, "old tool output and attached files were cleared");
    let results = chat.results();
    assert!(
        results[0].contains("cleared") && results[1].contains("cleared") && results[2] == "c".repeat(2000)
    );
    assert_has(&results[3], "have not read");
    assert!(!run.stderr.contains("summarizing"));
    assert_all_fit(&chat);
}

#[test]
fn old_turns_are_summarized_next_and_the_request_survives() {
    let (chat, sandbox) = Chat::answering(|request| {
        let words: String = (0..300).map(|number| format!("{number} ")).collect();
        say(if wants_a_summary(request) { "We counted." } else { &words })
    });
    let requests: String = (1..20).map(|number| format!("count {number}\n")).collect();
    sandbox.feed(&CONTEXT, &format!("the code word is PLUM\n{requests}")).ends(0, "summarizing");
    let context = chat.context();
    assert!(
        context[1].contains("PLUM") && context[2] == "We counted." && context.last().unwrap() == "count 19"
    );

    sandbox.feed(&CONTEXT, ":undo 19\n:compact\n:compact\nwhich word?\n").ok();
    assert_eq!(
        chat.context()[1..],
        [
            "My earlier requests:\n- the code word is PLUM\nWhat has happened so far?",
            "We counted.",
            "which word?"
        ]
    );
    assert_all_fit(&chat);
}

#[test]
fn one_long_turn_is_summarized_around_its_request_and_last_step() {
    let mut step = 0;
    let (chat, sandbox) = Chat::answering(move |request| {
        if wants_a_summary(request) {
            return say("Files were written.");
        }
        step += 1;
        if step > 12 { say("Done.") } else { write(&format!("f{step}"), &"x".repeat(1000)) }
    });
    sandbox.feed(&CONTEXT, "make twelve files\n").ends(0, "summarizing");
    let context = chat.context();
    assert!(
        context[1].contains("Files changed so far: f1, ") && context[3] == "make twelve files",
        "{context:?}"
    );
    assert_all_fit(&chat);
    sandbox.type_in(":undo\n");
    assert_eq!(sandbox.sh("ls"), "");
}

#[test]
fn a_file_that_was_attached_before_a_compaction_is_attached_again() {
    let (chat, sandbox) = Chat::playing([]);
    sandbox.write("a.txt", "PLUM ".repeat(500));
    sandbox.feed(&CONTEXT, &format!("see a.txt\nsee a.txt {}\n", "now ".repeat(800))).ends(0, "cleared");
    let attached: Vec<_> = chat.context().iter().map(|message| message.contains("PLUM")).collect();
    assert_eq!((attached.iter().filter(|&&has| has).count(), attached.last()), (1, Some(&true)));
}

#[test]
fn a_servers_overflow_is_met_by_compacting_once() {
    let (chat, sandbox) = Chat::answering(|request| match request.to_string().len() {
        3000.. => {
            response(400, "", r#"{"error": {"code": "context_length_exceeded", "message": "too long"}}"#)
        }
        _ => say("Fine."),
    });
    let requests: String = (0..30).map(|number| format!("{number} {}\n", "word ".repeat(20))).collect();
    sandbox.feed(&[], &format!("{requests}{requests}last\n")).ends(0, "summarizing");
    assert!(chat.context()[1].contains("so far") && chat.context().pop().unwrap() == "last");
    sandbox.feed(&[], &"word ".repeat(2000)).ends(1, "too long");
}

#[test]
fn a_reply_that_runs_out_of_room_is_asked_for_again_with_more() {
    let words: String = (0..800).map(|number| format!("{number} ")).collect();
    let cut_off = stream([json!({ "content": words })], "length");
    let (chat, sandbox) = Chat::start([say(&words), cut_off, say("We counted."), say("All of it.")]);
    assert!(sandbox.feed(&CONTEXT, "count\nagain\n").ends(0, "summarizing").stdout.ends_with("All of it.\n"));
    assert_eq!(chat.context().pop().unwrap(), "again");
}
