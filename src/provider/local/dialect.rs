//! Chat formats, one row each: how turns are marked, and how the models call tools.

use anyhow::{Context, Result};
use hako_engine::Info;

use crate::{config::EditForm, provider::CallSyntax};

/// In every piece of markup here, `<...>` becomes a special token if the model has one so spelled.
pub struct Dialect {
    pub name: &'static str,
    /// Before and after a turn's role.
    pub role: [&'static str; 2],
    pub end_of_turn: &'static str,
    /// Before, between and after the tools' schemas, at the end of the system prompt.
    pub tools: [&'static str; 3],
    pub calls: CallSyntax,
    pub results_role: &'static str,
    /// Before, between and after the results of a reply's calls.
    pub results: [&'static str; 3],
    /// A model that retypes whole files is also led through its turn.
    pub edit_form: EditForm,
    /// For the agent, in place of the file's own.
    pub temperature: Option<f32>,
}

const QWEN: Dialect = Dialect {
    name: "qwen3",
    role: ["<|im_start|>", "\n"],
    end_of_turn: "<|im_end|>\n",
    tools: [
        "\n\n# Tools\n\nThese functions are available:\n<tools>\n",
        "\n",
        "\n</tools>\n\nWrite each function call as JSON in these tags:\n<tool_call>\n{\"name\": <function-name>, \"arguments\": <args-json-object>}\n</tool_call>",
    ],
    calls: CallSyntax {
        marks: ["<tool_call>\n", "\n</tool_call>\n<tool_call>\n", "\n</tool_call>"],
        arguments_key: "arguments",
    },
    results_role: "user",
    results: ["<tool_response>\n", "\n</tool_response>\n<tool_response>\n", "\n</tool_response>"],
    edit_form: EditForm::Tools,
    temperature: None,
};

pub const DIALECTS: [Dialect; 4] = [
    QWEN,
    Dialect { name: "qwen2.5", edit_form: EditForm::Both, ..QWEN },
    Dialect {
        name: "smollm2",
        tools: [
            "\n\nYou can use these tools:\n<tools>[",
            ", ",
            "]</tools>\n\nCall them in this format:\n<tool_call>[{\"name\": \"tool\", \"arguments\": {\"key\": \"value\"}}]</tool_call>",
        ],
        calls: CallSyntax { marks: ["<tool_call>[", ", ", "]</tool_call>"], ..QWEN.calls },
        results: ["", "\n\n", ""],
        edit_form: EditForm::WholeFile,
        temperature: Some(0.0),
        ..QWEN
    },
    Dialect {
        name: "llama3",
        role: ["<|start_header_id|>", "<|end_header_id|>\n\n"],
        end_of_turn: "<|eot_id|>",
        tools: [
            "\n\nTo call one of these functions, reply with only {\"name\": function name, \"parameters\": its arguments}.\n\n",
            "\n\n",
            "",
        ],
        calls: CallSyntax { marks: ["", "\n", ""], arguments_key: "parameters" },
        results_role: "ipython",
        results: ["", "\n\n", ""],
        edit_form: EditForm::Tools,
        temperature: None,
    },
];

impl Dialect {
    pub fn of(model: &Info) -> Result<&'static Self> {
        let name = &model.name;
        let format = model.chat_format.as_deref().with_context(|| {
            format!("{name} has no chat format that hako knows; `hako model run --raw` can still run it")
        })?;
        DIALECTS
            .iter()
            .find(|dialect| dialect.name == format)
            .with_context(|| format!("{name} needs the unknown chat format {format}"))
    }
}
