//! A conversation as the model in use must be shown it.

use std::borrow::Cow;

use super::{Agent, instructions, react};
use crate::{
    config::{EditForm, ToolMode},
    message::Message,
    provider::Request,
    tool::Spec,
};

pub struct Prompt<'a> {
    system: String,
    tools: &'static [Spec],
    messages: Cow<'a, [Message]>,
    /// Calls are to be looked for in the reply's text.
    pub reacts: bool,
}

impl Prompt<'_> {
    pub fn request(&self) -> Request<'_> {
        Request { system: &self.system, tools: self.tools, messages: &self.messages, ..Request::default() }
    }
}

/// How a prompt is to be laid out.
pub struct Layout {
    fixed: String,
    head: String,
    tools: &'static [Spec],
    mode: ToolMode,
    is_local: bool,
}

impl Layout {
    pub fn without_head(self) -> Self {
        Self { head: String::new(), ..self }
    }

    pub fn of(self, messages: &[Message]) -> Prompt<'_> {
        let (mut system, mut tools) = (self.fixed, self.tools);
        let reacts = self.mode == ToolMode::React && !tools.is_empty();
        if reacts {
            system += &react::describe(std::mem::take(&mut tools));
        }
        // Servers refuse calls to tools that the request does not offer.
        let is_flat = reacts || (tools.is_empty() && !self.is_local);
        let messages = if is_flat { react::flatten(messages).into() } else { messages.into() };
        Prompt { system: system + &self.head, tools, messages, reacts }
    }
}

impl Agent {
    pub fn tool_mode(&self) -> ToolMode {
        self.permissions.policy.tool_mode.unwrap_or(self.provider.traits().tool_mode)
    }

    pub(super) fn layout(&self) -> Layout {
        let form = self.edit_form();
        Layout {
            fixed: instructions::fixed_prompt(form, &self.around.prompts),
            head: self.head(),
            tools: Spec::offered(
                matches!(form, Some(EditForm::Tools | EditForm::Both)),
                self.can_read_skills(),
            ),
            mode: self.tool_mode(),
            is_local: self.provider.traits().can_be_led,
        }
    }

    pub(super) fn measure(&self, messages: &[Message]) -> usize {
        self.provider.measure(&self.layout().of(messages).request())
    }

    /// The conversation's length in tokens.
    pub fn context_used(&self) -> usize {
        let recorded = self.counted.unwrap_or_else(|| self.measure(&self.session.conversation.messages));
        recorded + self.tokens_of(&self.coming_messages())
    }

    /// The tokens of the fixed prompt, of its tools, and of the whole of the next request before the user's words.
    pub fn context_sizes(&self) -> [usize; 3] {
        let fixed = self.layout().without_head().of(&[]);
        let [bare, with_tools] = [Request { tools: &[], ..fixed.request() }, fixed.request()]
            .map(|request| self.provider.measure(&request));
        let material = (!self.material.is_empty()).then(|| Message::User(self.material.clone()));
        let messages =
            [self.session.conversation.messages.clone(), self.coming_messages(), Vec::from_iter(material)];
        [bare, with_tools - bare, self.measure(&messages.concat())]
    }

    /// Has the model read, in the background, the conversation and the start of the user's next message.
    pub fn prepare(&self, draft: &str) {
        if self.provider.traits().reads_ahead {
            let prompt = self.layout().of(&self.session.conversation.messages);
            self.provider.prepare(&prompt.request(), &self.forecast(draft));
        }
    }
}
