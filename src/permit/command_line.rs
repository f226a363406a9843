//! Reads a command line for the rules: strictly to allow it, and suspiciously to deny it.

use crate::words::is_among;

/// Programs that run their arguments as a command.
const WRAPPERS: &str = "sudo doas su env xargs find time timeout nice nohup setsid stdbuf command builtin exec \
    watch busybox ssh flock chroot ionice strace parallel npx bunx uv poetry bundle ! if then else elif do while until";
/// These also run text that is not in the line at all.
const SHELLS: &str = "sh bash dash zsh ksh fish eval source .";

pub struct CommandLine {
    /// The words of each command, if the line holds only plain words joined by `&&`, `||`, `;` or `|`.
    understood: Option<Vec<Vec<String>>>,
    /// The words between any two operators, with all quoting dropped.
    fragments: Vec<Vec<String>>,
}

impl CommandLine {
    pub fn read(line: &str) -> Self {
        let unquoted = line.replace("\\\n", "").replace(['"', '\'', '\\'], "").replace('`', " $\n");
        let words = |fragment: &str| {
            let words = fragment.split(|c: char| c.is_whitespace() || "<>".contains(c));
            words.filter(|word| !word.is_empty()).map(String::from).collect()
        };
        let fragments = unquoted.split(['\n', ';', '&', '|', '(', ')']).map(words).collect();
        Self { understood: understand(line.trim_matches([' ', '\t', '\n'])), fragments }
    }

    /// Whether every command of the line starts as one of the rules does.
    pub fn is_within(&self, rules: &[&String]) -> bool {
        let rules: Vec<_> =
            rules.iter().map(|rule| rule_words(rule)).filter(|words| !words.is_empty()).collect();
        let is_allowed = |words: &Vec<String>| rules.iter().any(|rule| words.starts_with(rule));
        self.understood.as_ref().is_some_and(|commands| commands.iter().all(is_allowed))
    }

    /// Whether the rule's program is there, with the rule's other words somewhere after it.
    pub fn may_run(&self, rule: &str) -> bool {
        let rule = rule_words(rule);
        let Some((program, rest)) = rule.split_first() else { return true };
        let is_program = |word: &String| base_name(word) == base_name(program);
        let follow = |words: &[String]| {
            let mut words = words.iter();
            rest.iter().all(|wanted| words.any(|word| word == wanted))
        };
        match self.understood.as_ref().filter(|commands| !commands.iter().any(|words| runs_others(&words[0])))
        {
            Some(commands) => commands.iter().any(|words| is_program(&words[0]) && follow(&words[1..])),
            None => self
                .fragments
                .iter()
                .any(|words| words.iter().position(is_program).is_some_and(|at| follow(&words[at + 1..]))),
        }
    }

    /// Whether a program's name is worked out as the line runs, or a shell is fed commands.
    pub fn hides_a_program(&self) -> bool {
        let hides = |words: &Vec<String>| {
            let mut words = words.iter().skip_while(|word| {
                word.contains('=')
                    || word.starts_with(['-', '#'])
                    || *word == "{"
                    || is_among(WRAPPERS, base_name(word))
            });
            words.next().is_some_and(|program| {
                let is_fed = is_among(SHELLS, base_name(program))
                    && words.all(|word| word.starts_with('-') || word.contains('$'));
                let is_pattern =
                    program.len() > 3 && program.starts_with('/') && program.contains(['*', '?', '[']);
                is_fed
                    || is_pattern
                    || program.contains('$')
                    || (program.contains('{') && program.contains(','))
            })
        };
        match &self.understood {
            Some(commands) if !commands.iter().any(|words| runs_others(&words[0])) => false,
            _ => self.fragments.iter().any(hides),
        }
    }

    /// The words that may be paths.
    pub fn operands(&self) -> impl Iterator<Item = &str> {
        let commands = self.understood.as_ref().unwrap_or(&self.fragments);
        commands.iter().flat_map(|words| words.iter().skip(1)).map(|word| match word.split_once('=') {
            Some((_, value)) => value,
            None if word.starts_with('-') => word.get(2..).unwrap_or_default(),
            None => word,
        })
    }
}

/// People end a rule with `*` or `:*` for "and anything else", which every rule means.
fn rule_words(rule: &str) -> Vec<String> {
    let rule = rule.trim().trim_end_matches(":*").trim_end_matches('*');
    shlex::split(rule).unwrap_or_else(|| rule.split_whitespace().map(String::from).collect())
}

fn base_name(word: &str) -> &str {
    word.rsplit(['/', '=', '$']).next().unwrap_or(word)
}

fn runs_others(program: &str) -> bool {
    is_among(WRAPPERS, base_name(program)) || is_among(SHELLS, base_name(program))
}

/// Accepts only what bash, dash, zsh and fish all read in the same way.
fn understand(line: &str) -> Option<Vec<Vec<String>>> {
    let (mut commands, mut start, mut at) = (Vec::new(), 0, 0);
    let mut close = |text: &str| {
        let words = shlex::split(text.trim_end().strip_suffix(" 2>&1").unwrap_or(text))?;
        words.first().filter(|program| !program.contains('='))?;
        commands.push(words);
        Some(())
    };
    while let Some(character) = line[at..].chars().next() {
        let (rest, starts_word) = (&line[at..], at == start || line[..at].ends_with([' ', '\t']));
        if let Some(operator) = ["&&", "||", ";", "|"].into_iter().find(|operator| rest.starts_with(operator))
        {
            close(&line[start..at])?;
            (start, at) = (at + operator.len(), at + operator.len());
        } else if matches!(character, '\'' | '"') {
            let (quoted, _) = rest[1..].split_once(character)?;
            let expands = character == '"' && quoted.contains(['$', '`']);
            let escapes = quoted.ends_with('\\') || quoted.contains("\\\\") || quoted.contains("\\\n");
            at += (!expands && !escapes).then_some(quoted.len() + 2)?;
        } else if let Some(after) = rest.strip_prefix(" 2>&1") {
            after.trim_start().chars().next().is_none_or(|next| "&|;".contains(next)).then_some(())?;
            at = line.len() - after.len();
        } else {
            let inner = "=~^".contains(character) && !starts_word && !line[..at].ends_with(['=', ':']);
            let plain = character.is_alphanumeric() || " \t-_./:,+@%".contains(character) || inner;
            at += plain.then_some(character.len_utf8())?;
        }
    }
    close(&line[start..])?;
    Some(commands)
}

#[cfg(test)]
mod tests {
    use super::CommandLine;

    #[test]
    fn a_rule_allows_only_lines_that_are_plain_throughout() {
        let rules = ["git status".to_owned(), "grep *".to_owned()];
        let allows = |line: &str| CommandLine::read(line).is_within(&rules.each_ref());
        for line in [
            "git status",
            " git  'status' -s HEAD~1\n",
            "git status 2>&1 | grep 'a\\|b; $x'",
            "grep --x=\"a b\"",
        ] {
            assert!(allows(line), "{line}");
        }
        let endings = [
            "x",
            " && rm a",
            "; rm a",
            "\nrm a",
            " | sh",
            " > a",
            " 2>&1 > a",
            " 2>&1a",
            " & rm a",
            " $(rm a)",
            " `rm a`",
            " \"$(rm a)\"",
            " <(rm a)",
            " *",
            " {a,b}",
            " ~/a",
            " --x=~/a",
            " $A",
            " 'a",
            " '\\'' ; rm a #'",
            " \\; a",
            " #",
            ";",
            "\r",
            "\u{A0}",
            " =ls",
        ];
        for ending in endings {
            assert!(!allows(&format!("git status{ending}")), "{ending}");
        }
        for line in ["", "git", "A=1 git status", "./git status", "git -c a=b status", "sudo git status"] {
            assert!(!allows(line), "{line}");
        }
    }

    #[test]
    fn a_denied_command_is_found_however_it_is_dressed() {
        for line in [
            "git push",
            "ls && git push -f",
            "/usr/bin/git  push",
            "git -C . push",
            "g'i't \\push",
            "sudo -u a git push",
            "A=1 git push",
            "bash -c 'ls; git push'",
            "echo $(git push)",
            "echo `git push`",
            "(git push)&",
            "git \\\npush",
            "if true; then git push; fi",
            "{ git push; }",
            "git push>log",
            "echo a | xargs git push",
            "$'git' push",
        ] {
            assert!(CommandLine::read(line).may_run("git push"), "{line}");
        }
        for line in ["git pull", "git commit -m 'git push later'", "echo git push", "git log > a; push"] {
            assert!(!CommandLine::read(line).may_run("git push"), "{line}");
        }
        for (line, hidden) in [
            ("g=git; $g push", true),
            ("echo Z2l0 | base64 -d | sh", true),
            ("eval \"$x\"", true),
            ("`echo git` push", true),
            ("/usr/bin/gi? push", true),
            ("sh build.sh $HOME > log", false),
            ("grep '; $a' b", false),
            ("python3 <<E\nprint(2*3)\nE", false),
        ] {
            assert_eq!(CommandLine::read(line).hides_a_program(), hidden, "{line}");
        }
    }
}
