//! The subcommands and their flags. This table drives parsing, `--help` and the shells' completion.

use anyhow::Result;

use super::{
    Arguments, agent, bad_usage, bench, check, completion, eval,
    extensions::{self, TRUST, skill},
    library, model, run, scan, web,
};
use crate::term::Terminal;

pub struct Subcommand {
    /// Its words, and then its operands in capitals.
    pub usage: &'static str,
    pub help: &'static str,
    pub flags: &'static [Flag],
    pub run: fn(&Arguments, &mut Terminal) -> Result<()>,
}

/// The spellings, of which code uses the first; what its value is called, if it has one; and its help.
pub struct Flag(pub &'static str, pub &'static str, pub &'static str);

pub const HELP: Flag = Flag("--help -h", "", "Show this text");
pub const MODEL: Flag = Flag("--model -m", "M", "A model's name or path, or PROVIDER/MODEL");
pub const CONTEXT: Flag = Flag("--ctx", "N", "The context, in tokens");
const QUANT: Flag = Flag("--quant", "Q", "The weights' format, such as q4_k_m or q8_0");

const fn subcommand(
    usage: &'static str,
    help: &'static str,
    flags: &'static [Flag],
    run: fn(&Arguments, &mut Terminal) -> Result<()>,
) -> Subcommand {
    Subcommand { usage, help, flags, run }
}

fn needs_more(family: &str) -> Result<()> {
    Err(bad_usage(format!("`hako {family}` needs one of its subcommands")))
}

pub const SUBCOMMANDS: &[Subcommand] = &[
    subcommand("", "Start the prompt, or with -p run one turn", agent::FLAGS, agent::agent),
    subcommand("setup", "Choose a local model or a provider", &[], agent::setup),
    subcommand("check", "Test the set-up, and say how to fix it", &[MODEL, CONTEXT], check::check),
    subcommand("model", "Manage and run local models", &[], |_, _| needs_more("model")),
    subcommand("model list", "Show what is installed and on offer", &[], model::list),
    subcommand("model pull NAME", "Install from the catalogue, or OWNER/REPOSITORY", &[QUANT], model::pull),
    subcommand("model rm NAME", "Delete a model or a converted copy", &[], model::remove),
    subcommand("model info M", "Describe a model", &[], model::info),
    subcommand("model run M [TEXT]", "Answer TEXT or standard input, with no agent", run::FLAGS, run::run),
    subcommand("model tokenize M", "Print standard input's token ids as JSON", &[], model::tokenize),
    subcommand(
        "model perplexity M FILE",
        "Score a text as llama-perplexity does",
        &[Flag("--ctx", "N", "The tokens in a chunk (512)")],
        model::perplexity,
    ),
    subcommand("model bench M", "Time prefill and decode, in tokens a second", bench::FLAGS, bench::bench),
    subcommand("scan [PATH]", "List a project's API", scan::FLAGS, scan::scan),
    subcommand("import SOURCE", "Put docs in the library", library::IMPORT_FLAGS, library::import),
    subcommand("docs", "List what the library holds", &[], library::list),
    subcommand("docs find WORD...", "Search its sections", library::FIND_FLAGS, library::find),
    subcommand("docs show ID", "Print one of them", &[], library::show),
    subcommand("docs rm SOURCE", "Delete what was imported from there", &[], library::remove),
    subcommand("browse URL", "Print a page as Markdown", &[], web::browse),
    subcommand("hn [top|newest]", "Print Hacker News' stories", web::LIMIT_FLAGS, web::hacker_news),
    subcommand("npm", "Look things up in npm's registry", &[], |_, _| needs_more("npm")),
    subcommand("npm search WORD...", "Print the packages that match", web::LIMIT_FLAGS, web::npm_search),
    subcommand("npm docs PACKAGE", "Print a package's README", &[], web::npm_docs),
    subcommand("skill", "Manage skills", &[], |_, _| needs_more("skill")),
    subcommand("skill list", "List the skills", &[TRUST], |given, out| skill("list", given, out)),
    subcommand("skill search WORD...", "List those that have these words", &[TRUST], |given, out| {
        skill("search", given, out)
    }),
    subcommand("skill doc SKILL", "Print one", &[TRUST], |given, out| skill("doc", given, out)),
    subcommand("skill load SKILL", "The same, for a pipe into hako -p", &[TRUST], |given, out| {
        skill("load", given, out)
    }),
    subcommand("skill install SOURCE", "Install from a path, a URL or OWNER/REPO", &[TRUST], |given, out| {
        skill("install", given, out)
    }),
    subcommand("skill uninstall SKILL", "Delete one of yours", &[TRUST], |given, out| {
        skill("uninstall", given, out)
    }),
    subcommand("skill validate PATH", "Check one against the specification", &[TRUST], |given, out| {
        skill("validate", given, out)
    }),
    subcommand("plugin", "Manage plugins", &[], |_, _| needs_more("plugin")),
    subcommand(
        "plugin list",
        "Show the plugins, and all that they declare",
        &[TRUST],
        extensions::list_plugins,
    ),
    subcommand("plugin new PLUGIN", "Start one of your own", &[], extensions::new_plugin),
    subcommand(
        "plugin install SOURCE",
        "Install from a path, a URL or OWNER/REPO",
        &[],
        extensions::install_plugin,
    ),
    subcommand("plugin update [PLUGIN]", "Pull one, or all", &[], extensions::update_plugins),
    subcommand("plugin remove PLUGIN", "Delete one", &[], extensions::remove_plugin),
    subcommand("eval [TASK...]", "Score a model on small tasks", eval::FLAGS, eval::eval),
    subcommand(
        "gguf2mlf IN OUT.mlf2",
        "Convert GGUF, MLF2 version 2 or safetensors",
        &[QUANT],
        model::convert,
    ),
    subcommand("completions SHELL", "Print the completions for bash, zsh or fish", &[], completion::script),
];

impl Subcommand {
    /// The one that the most of `given` name.
    pub fn find(given: &[impl PartialEq<str>]) -> &'static Self {
        let matches = |subcommand: &&Self| {
            let words = subcommand.words();
            given.len() >= words.len() && given.iter().zip(words).all(|(given, word)| given == word)
        };
        SUBCOMMANDS.iter().rfind(matches).expect("the first has no words")
    }

    pub fn words(&self) -> Vec<&'static str> {
        self.usage.split(' ').take_while(|word| word.starts_with(char::is_lowercase)).collect()
    }

    /// Those whose words begin with its own.
    pub fn family(&self) -> impl Iterator<Item = &'static Self> {
        let words = self.words();
        SUBCOMMANDS.iter().filter(move |other| other.words().starts_with(&words))
    }

    pub fn all_flags(&self) -> impl Iterator<Item = &'static Flag> {
        self.flags.iter().chain([&HELP])
    }

    pub fn manual(&self) -> String {
        let usage = |subcommand: &Self| format!("  hako {:24} {}\n", subcommand.usage, subcommand.help);
        let option = |Flag(spellings, value, help): &Flag| {
            let mut spellings: Vec<_> = spellings.split(' ').collect();
            spellings.sort_by_key(|spelling| spelling.starts_with("--"));
            format!("  {:29} {help}\n", format!("{} {value}", spellings.join(", ")))
        };
        let has_a_model = self.family().any(|subcommand| subcommand.usage.split(' ').any(|word| word == "M"));
        format!(
            "Usage:\n{}\nOptions:\n{}{}",
            self.family().map(usage).collect::<String>(),
            self.all_flags().map(option).collect::<String>(),
            if has_a_model {
                "\nM is an installed model's name, or a path to MLF2, GGUF or safetensors.\n"
            } else {
                ""
            }
        )
    }
}

impl Flag {
    pub fn has_spelling(&self, given: &str) -> bool {
        self.0.split(' ').any(|spelling| spelling == given)
    }

    pub fn name(&self) -> &'static str {
        self.0.split(' ').next().expect("a spelling")
    }
}
