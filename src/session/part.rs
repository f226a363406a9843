//! What a model is given besides the conversation itself: guides, rules, skills, files and docs.

use serde::{Deserialize, Serialize};

use crate::{
    markup::fence,
    message::{Image, Message},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Guide,
    Mode,
    Rule,
    Skill,
    /// The names and descriptions of the skills that can be read.
    Skills,
    Map,
    File,
    Doc,
    Notes,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub kind: Kind,
    pub name: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    #[serde(flatten)]
    pub key: Key,
    /// For an image, its digest.
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    /// The file whose use called for this part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

/// A part as it stood when it was appended.
#[derive(Clone, Serialize, Deserialize)]
pub struct Given {
    #[serde(flatten)]
    pub part: Part,
    /// Shown in place of the whole text. Empty if the model made the change itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// Something that the user has added. It stays until they drop it, whatever is undone or compacted.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "pin", rename_all = "snake_case")]
pub enum Pin {
    File {
        path: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        lines: Option<Lines>,
    },
    Text(Part),
    /// A mode that is on whatever its trigger says, or another part that was dropped and is wanted again.
    Standing(Key),
}

/// Counted from 1, in the file as it was when they were added.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lines {
    pub first: usize,
    pub last: usize,
    pub version: String,
}

impl Kind {
    /// Given before the first request, such a part is in the system prompt.
    pub fn is_standing(self) -> bool {
        !matches!(self, Self::File | Self::Doc | Self::Notes)
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn key(self, name: impl Into<String>) -> Key {
        Key { kind: self, name: name.into() }
    }
}

impl Pin {
    pub fn key(&self) -> Key {
        match self {
            Self::File { path, lines: None } => Kind::File.key(path),
            Self::File { path, lines: Some(Lines { first, last, .. }) } => {
                Kind::File.key(format!("{path}:{first}-{last}"))
            }
            Self::Text(Part { key, .. }) | Self::Standing(key) => key.clone(),
        }
    }
}

impl Part {
    pub fn new(key: Key, text: impl Into<String>) -> Self {
        Self { key, text: text.into(), image: None, cause: None }
    }

    /// All of it, as a model reads it.
    pub fn whole(&self) -> String {
        let (name, text) = (&self.key.name, self.text.trim());
        match self.key.kind {
            Kind::File if self.image.is_some() => format!("{name}: [the image is attached]"),
            Kind::File => fence::block(name, &self.text),
            Kind::Guide => format!("Instructions from {name}:\n{text}"),
            Kind::Skill => format!("Skill {name}:\n{text}"),
            Kind::Map => format!("Map of the project:\n{text}"),
            Kind::Doc => format!("Documentation:\n{}", fence::block("", text)),
            Kind::Notes => format!("My notes:\n{text}"),
            Kind::Mode | Kind::Rule | Kind::Skills => text.into(),
        }
    }

    pub fn messages(&self) -> impl Iterator<Item = Message> + use<> {
        [Message::User(self.whole())].into_iter().chain(self.image.clone().map(Message::Image))
    }
}

impl Given {
    /// What is appended for it. `is_known` says that the model has an earlier state to apply a diff to.
    pub fn messages(&self, is_known: bool) -> Vec<Message> {
        let name = &self.part.key.name;
        match self.diff.as_deref().filter(|_| is_known) {
            None => self.part.messages().collect(),
            Some("") => Vec::new(),
            Some(diff) => vec![Message::User(format!("{name} has changed:\n{}", fence::block("", diff)))],
        }
    }
}

/// The end of a system prompt.
pub fn head<'a>(parts: impl IntoIterator<Item = &'a Part>) -> String {
    let standing = parts.into_iter().filter(|part| part.key.kind.is_standing());
    standing.map(|part| format!("\n\n{}", part.whole())).collect()
}
