//! What a conversation is made of.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{CallId, Json, Media, Text, fingerprint};

/// One message of the history that a model is given.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    User(Content),
    Assistant(AssistantMessage),
    /// Results follow their assistant message, one for each call, in the order of the calls.
    Tool(ToolMessage),
}

impl Message {
    pub fn media(&self) -> impl Iterator<Item = &Media> {
        let (content, of_tool) = match self {
            Self::User(content) => (Some(content), None),
            Self::Assistant(_) => (None, None),
            Self::Tool(message) => (None, Some(&message.media)),
        };
        content.into_iter().flat_map(Content::media).chain(of_tool.into_iter().flatten())
    }

    /// Puts a note in the place of each piece of media that `keep` does not pass.
    pub fn retain_media(&mut self, keep: impl Fn(&Media) -> bool) {
        let note = |media: &Media| format!("[The {} that was here is left out.]", media.kind);
        match self {
            Self::User(content) => {
                for block in &mut content.0 {
                    if let Block::Media(media) = block
                        && !keep(media)
                    {
                        *block = Block::Text(note(media).into());
                    }
                }
            }
            Self::Assistant(_) => {}
            Self::Tool(message) => {
                for media in message.media.extract_if(.., |media| !keep(media)) {
                    message.content = format!("{}\n{}", message.content, note(&media)).into();
                }
            }
        }
    }

    /// The bytes that this message adds to a request, give or take the wire's punctuation.
    pub fn size(&self) -> usize {
        const FRAME: usize = 48;
        FRAME
            + match self {
                Self::User(content) => content.size(),
                Self::Assistant(message) => {
                    let calls =
                        message.calls.iter().map(|c| FRAME + c.name.len() + c.arguments.as_str().len());
                    message.text.encoded().len() + message.thinking.encoded().len() + calls.sum::<usize>()
                }
                Self::Tool(message) => {
                    message.content.encoded().len() + message.media.iter().map(Media::size).sum::<usize>()
                }
            }
    }
}

/// What a person, or a parent agent, says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Content(pub Vec<Block>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Text(Text),
    Media(Media),
}

impl Content {
    /// The text blocks, with a blank line between them.
    pub fn text(&self) -> Text {
        match self.0.as_slice() {
            [Block::Text(text)] => text.clone(),
            _ => self.texts().map(Text::decode).collect::<Vec<_>>().join("\n\n").into(),
        }
    }

    pub fn texts(&self) -> impl Iterator<Item = &Text> {
        self.0.iter().filter_map(|block| match block {
            Block::Text(text) => Some(text),
            Block::Media(_) => None,
        })
    }

    pub fn media(&self) -> impl Iterator<Item = &Media> {
        self.0.iter().filter_map(|block| match block {
            Block::Text(_) => None,
            Block::Media(media) => Some(media),
        })
    }

    pub fn size(&self) -> usize {
        self.texts().map(|text| text.encoded().len()).chain(self.media().map(Media::size)).sum()
    }

    pub fn is_blank(&self) -> bool {
        self.media().next().is_none() && self.texts().all(|text| text.decode().trim().is_empty())
    }
}

impl<T: Into<Text>> From<T> for Content {
    fn from(text: T) -> Self {
        Self(vec![Block::Text(text.into())])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AssistantMessage {
    /// The [`crate::ModelInfo::name`] of the model that wrote it.
    pub model: String,
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub text: Text,
    #[serde(default, skip_serializing_if = "Text::is_empty")]
    pub thinking: Text,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// What the provider wants back untouched, such as signed reasoning. Only `model` may be given it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Json>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: CallId,
    /// The provider's id, if it gave one that is unique in its reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_id: Option<Text>,
    /// Legal for every provider, even if the model's own spelling was not.
    pub name: String,
    /// Always an object.
    pub arguments: Json,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Json>,
}

impl ToolCall {
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.name == other.name && self.arguments == other.arguments
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolMessage {
    pub id: CallId,
    pub provider_id: Option<Text>,
    pub name: String,
    pub success: bool,
    pub content: Text,
    pub media: Vec<Media>,
}

/// How a tool is described to a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: Text,
    /// A JSON Schema for the arguments.
    pub parameters: Json,
}

/// The longest tool name that every provider takes.
const MAX_TOOL_NAME_BYTES: usize = 64;

/// `name`, changed as little as every provider needs: `^[A-Za-z_][A-Za-z0-9_-]{0,63}$`.
pub fn legal_tool_name(name: &str) -> String {
    let lead = (!name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')).then_some('_');
    let rest = name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    lead.into_iter().chain(rest).take(MAX_TOOL_NAME_BYTES).collect()
}

/// The fixed start of every request of an agent. The journal holds it once, under its hash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prefix {
    pub hash: String,
    pub system: Text,
    pub tools: Vec<ToolSpec>,
}

impl Prefix {
    pub fn new(system: Text, tools: Vec<ToolSpec>) -> Self {
        let hash = fingerprint(serde_json::to_vec(&(&system, &tools)).unwrap_or_default());
        Self { hash, system, tools }
    }

    pub fn size(&self) -> usize {
        let tool = |t: &ToolSpec| t.name.len() + t.description.encoded().len() + t.parameters.as_str().len();
        self.system.encoded().len() + self.tools.iter().map(tool).sum::<usize>()
    }
}

/// Token counts. `input_tokens` includes the cached ones, and `output_tokens` the reasoning.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: u64,
    pub output_tokens: u64,
    #[serde(skip_serializing_if = "crate::is_default")]
    pub cache_read_tokens: u64,
    #[serde(skip_serializing_if = "crate::is_default")]
    pub cache_write_tokens: u64,
    #[serde(skip_serializing_if = "crate::is_default")]
    pub reasoning_tokens: u64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cache_read_tokens = self.cache_read_tokens.saturating_add(other.cache_read_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.reasoning_tokens = self.reasoning_tokens.saturating_add(other.reasoning_tokens);
    }
}
