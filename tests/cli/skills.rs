//! Skills, and installing them.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{
    Sandbox, assert_has, assert_lacks,
    chat::{Chat, calls, say},
    http::{response, serve},
    puppet,
};

fn skill(name: &str) -> String {
    format!(
        "---\nname: {name}\ndescription: Use when: {name} is wanted\nmetadata:\n  a: b\n---\n# Steps\nBODY of {name}\n"
    )
}

fn tools(chat: &Chat) -> Vec<Value> {
    let request = chat.requests().pop().unwrap();
    request["tools"].as_array().into_iter().flatten().map(|tool| tool["function"]["name"].clone()).collect()
}

#[test]
fn a_flat_skill_is_given_whole_and_a_folder_only_by_its_description() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    sandbox.ask("hi").ok();
    assert!(!tools(&chat).contains(&json!("read_skill")));
    sandbox.write("~/.hako/skills/flat.md", "---\nodd\n---\nFLAT\n");
    sandbox.write("~/.hako/skills/old/old.md", "# Old\n\nFirst\nparagraph.\n\nBODY");
    sandbox.write("~/.agents/skills/pdf/SKILL.md", "---\ndescription: the user's\n---\n");
    sandbox.write(".claude/skills/pdf/skill.md", skill("pdf"));
    sandbox.write(".agents/skills/empty/SKILL.md", "# Only a title");
    sandbox.ask("hi").ends(0, "empty/SKILL.md has no description");
    let system = &chat.context()[0];
    ["---\nodd\n---\nFLAT", "- old: First paragraph.", "- pdf: Use when: pdf is wanted"]
        .iter()
        .for_each(|text| assert_has(system, text));
    assert!(
        !system.contains("BODY")
            && !system.contains("the user's\n")
            && tools(&chat).contains(&json!("read_skill"))
    );
}

#[test]
fn read_skill_needs_no_trust_for_the_users_own_and_stays_in_the_folder() {
    let paths =
        ["", "ref/a.txt", "../other/SKILL.md", "../../config.toml", "/etc/passwd", "link", "../none", ".env"];
    let reads = paths.map(|path| ("read_skill", json!({ "skill": "pdf", "path": path })));
    let others = [("read_skill", json!({ "skill": "theirs" })), ("read_file", json!({ "path": "f" }))];
    let (chat, sandbox) = Chat::playing([("go", vec![calls(&[&reads[..], &others].concat())])]);
    sandbox.configure("# SECRET");
    sandbox.write("~/.hako/skills/pdf/.env", "SECRET");
    sandbox.write("~/.hako/skills/pdf/SKILL.md", skill("pdf"));
    sandbox.write("~/.hako/skills/pdf/ref/a.txt", "REFERENCE");
    sandbox.write("~/.hako/skills/other/SKILL.md", skill("other"));
    sandbox.write(".agents/skills/theirs/SKILL.md", skill("theirs"));
    symlink(sandbox.path("~/.hako/config.toml"), sandbox.path("~/.hako/skills/pdf/link")).unwrap();
    sandbox.run(&["-p", "go"]).ok();
    let results = chat.results();
    assert_eq!(results[..2], ["# Steps\nBODY of pdf\n\nIts files:\n.env\nlink\nref/a.txt\n", "REFERENCE"]);
    results[2..7].iter().for_each(|result| assert_has(result, "the skill pdf has no file"));
    assert!(results[7].contains("may hold secrets") && results[8].contains("there is no skill"));
    assert_has(&results[9], "not trusted");
    assert_eq!(tools(&chat), ["read_skill"]);
}

#[test]
fn a_loaded_skill_survives_a_summary_and_a_change_to_a_local_model() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    puppet::install_saying(&sandbox, "", "Local");
    sandbox.write("~/.hako/skills/pdf/SKILL.md", skill("pdf"));
    sandbox.type_in("one\ntwo\n:skill load pdf\nthree");
    chat.assert_only_grew();
    assert_has(&chat.told(2), "BODY of pdf");
    let run = sandbox.type_in(":compact\nfour\n:model mithraeum/../home/puppet\nwhat now?\n:context");
    assert_has(&chat.context()[0], "BODY of pdf");
    assert!(run.stdout.contains("Local") && run.stdout.contains("skill  pdf\n"), "{}", run.stdout);
}

#[test]
fn skills_are_installed_from_a_path_a_repository_or_an_address() {
    let (chat, sandbox) = Chat::start([say("Hi.")]);
    let address = serve(|_| response(200, "Content-Type: text/plain\r\n", skill("web")));
    ["~/one/SKILL.md", "~/o/r/skills/two/SKILL.md", "~/o/r/skills/three/SKILL.md"]
        .into_iter()
        .for_each(|path| sandbox.write(path, skill(path.rsplit('/').nth(1).unwrap())));
    sandbox.sh("echo x > ~/one/run.sh; chmod +x ~/one/run.sh; cd ~/o/r; git init -q; git add .
        git -c user.name=a -c user.email=a@b commit -qm a; git config --global url.$HOME/.insteadOf https://github.com/");
    for (source, names) in
        [("~/one", "one"), ("o/r", "three, two"), (&format!("{address}/x/SKILL.md"), "web")]
    {
        assert_eq!(sandbox.run(&["skill", "install", source]).ok().stdout, format!("Installed {names}\n"));
    }
    sandbox.sh("test -x ~/.hako/skills/one/run.sh");
    sandbox.run(&["skill", "install", "~/one"]).ends(1, "one is installed already");
    assert_eq!(sandbox.run(&["skill", "search", "BODY", "two"]).ok().stdout.lines().count(), 2);
    assert_has(&sandbox.run(&["skill", "doc", "web"]).ok().stdout, "BODY of web");

    sandbox.type_in(
        ":skill load two\n:skill uninstall two\n:skill uninstall three\n:skill install o/r/skills/three\nhi",
    );
    assert!(chat.prompt().contains("- three:") && !chat.prompt().contains("two"));
    sandbox.run(&["skill", "uninstall", ".."]).ends(1, "has no skill");
    let run = sandbox.type_in("!cp -r ~/o/r/skills/two ~/.hako/skills\n:skills search two\n:skills reload");
    assert!(run.stdout.starts_with("No skill") && run.stdout.contains("two (~/.hako/skills/two)"));
}

#[test]
fn a_skill_that_reaches_outside_itself_is_not_installed() {
    let sandbox = Sandbox::new();
    sandbox.write("named/SKILL.md", skill("../../escape"));
    sandbox.write("linked/SKILL.md", skill("linked"));
    sandbox.write("~/private", "SECRET");
    symlink(sandbox.path("~/private"), sandbox.path("linked/notes")).unwrap();
    sandbox.run(&["skill", "install", "named"]).ends(1, "is no name");
    sandbox.run(&["skill", "install", "linked"]).ends(1, "notes is not a file of its folder's own");
    assert_eq!(sandbox.sh("ls -A ~/.hako/skills"), "");
}

#[test]
fn validating_names_each_departure_from_the_specification() {
    let sandbox = Sandbox::new();
    sandbox.write("good/SKILL.md", skill("good"));
    sandbox.write("bad/SKILL.md", "---\nname: Not--Good\n---\nText");
    assert_eq!(sandbox.run(&["skill", "validate", "good"]).ok().stdout, "good is valid.\n");
    let run = sandbox.run(&["skill", "validate", "."]).ends(1, "single hyphens");
    assert!(run.stderr.contains("not its folder's") && run.stderr.contains("has no description"));
    assert_lacks(&run.stderr, "good:");
}
