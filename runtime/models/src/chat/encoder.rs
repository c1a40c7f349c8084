//! Writes a request.

use omni_config::{Endpoint, OutputCapField};
use omni_core::{AssistantMessage, CallId, Content, Message, ModelRequest, Text, ToolCall, ToolSpec};

use super::REASONING;
use crate::encode::Sink;

/// A cap this high is left out: it would seldom be reached, and a model whose own is lower refuses it.
const NEEDLESS_OUTPUT_CAP: u64 = 16_384;

pub(crate) struct Encoder {
    /// The request up to its first field that varies.
    head: String,
    /// `provider/model`, as history names the author of a message.
    author: String,
    cap_field: &'static str,
}

impl Encoder {
    pub(crate) fn new(endpoint: &Endpoint, author: &str) -> Self {
        let model = Text::from(endpoint.model.as_str());
        Self {
            head: format!(
                r#"{{"model":{},"stream":true,"stream_options":{{"include_usage":true}}"#,
                model.encoded()
            ),
            author: author.to_owned(),
            cap_field: match endpoint.output_cap_field {
                OutputCapField::MaxTokens => r#","max_tokens":"#,
                OutputCapField::MaxCompletionTokens => r#","max_completion_tokens":"#,
            },
        }
    }

    pub(crate) fn encode(&self, request: &ModelRequest) -> Vec<u8> {
        let mut size = 0;
        self.request(&mut size, request);
        let mut body = Vec::with_capacity(size);
        self.request(&mut body, request);
        body
    }

    fn request(&self, out: &mut impl Sink, request: &ModelRequest) {
        let prefix = &request.prefix;
        out.raw(&self.head);
        if !prefix.tools.is_empty() {
            out.raw(r#","tools":["#).join(&prefix.tools, ",", tool).raw("]");
        }

        out.raw(r#","messages":["#);
        let mut messages = request.messages.iter().filter(|message| !is_silent(message)).peekable();
        if !prefix.system.is_empty() {
            let end = if messages.peek().is_some() { "}," } else { "}" };
            out.raw(r#"{"role":"system","content":"#).text(&prefix.system).raw(end);
        }
        out.join(messages, ",", |out, message| self.message(out, message)).raw("]");

        // Last, so that the bytes before it do not change as the budget shrinks.
        if let Some(cap) = request.max_output_tokens.filter(|cap| *cap < NEEDLESS_OUTPUT_CAP) {
            out.raw(self.cap_field).raw(&cap.max(1).to_string());
        }
        out.raw("}");
    }

    fn message(&self, out: &mut impl Sink, message: &Message) {
        match message {
            Message::User(content) => user(out, content),
            Message::Assistant(message) => assistant(out, message, message.model == self.author),
            Message::Tool(result) => {
                out.raw(r#"{"role":"tool","tool_call_id":"#);
                call_id(out, result.provider_id.as_ref(), &result.id);
                out.raw(r#","content":"#).text(&result.content).raw("}");
            }
        }
    }
}

/// Servers refuse an assistant message with neither text nor calls.
fn is_silent(message: &Message) -> bool {
    matches!(message, Message::Assistant(message) if message.text.is_empty() && message.calls.is_empty())
}

fn tool(out: &mut impl Sink, tool: &ToolSpec) {
    out.raw(r#"{"type":"function","function":{"name":"#).name(&tool.name);
    out.raw(r#","description":"#).text(&tool.description);
    out.raw(r#","parameters":"#).raw(tool.parameters.as_str()).raw("}}");
}

/// The blocks become one string, which every server takes.
fn user(out: &mut impl Sink, content: &Content) {
    out.raw(r#"{"role":"user","content":""#);
    out.join(content.texts(), r"\n\n", |out, text| {
        let literal = text.encoded();
        out.raw(literal.get(1..literal.len() - 1).unwrap_or_default());
    });
    out.raw(r#""}"#);
}

/// Thinking and opaque data go only to the model whose `own` they are.
fn assistant(out: &mut impl Sink, message: &AssistantMessage, own: bool) {
    out.raw(r#"{"role":"assistant","content":"#);
    out.raw(if message.text.is_empty() { "null" } else { message.text.encoded() });
    if own && !message.thinking.is_empty() {
        let short =
            message.opaque.as_ref().is_some_and(|field| field.as_str().trim_matches('"') == REASONING);
        out.raw(if short { r#","reasoning":"# } else { r#","reasoning_content":"# }).text(&message.thinking);
    }
    if !message.calls.is_empty() {
        out.raw(r#","tool_calls":["#).join(&message.calls, ",", |out, each| call(out, each, own)).raw("]");
    }
    out.raw("}");
}

fn call(out: &mut impl Sink, call: &ToolCall, own: bool) {
    out.raw(r#"{"id":"#);
    call_id(out, call.provider_id.as_ref(), &call.id);
    out.raw(r#","type":"function","function":{"name":"#).name(&call.name);
    out.raw(r#","arguments":"#).text(call.arguments.quoted()).raw("}");
    if own && let Some(opaque) = &call.opaque {
        out.raw(r#","extra_content":"#).raw(opaque.as_str());
    }
    out.raw("}");
}

fn call_id(out: &mut impl Sink, provider_id: Option<&Text>, ours: &CallId) {
    match provider_id {
        Some(id) => out.text(id),
        None => out.name(ours.as_str()),
    };
}
