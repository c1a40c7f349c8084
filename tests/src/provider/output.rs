//! A scripted reply as the answer to one request: with its ids, signatures and counts.

use omni_config::Wire;

use super::dialect;
use super::request::{Request, tokens};
use super::signatures::{Mark, Outline};
use super::step::{Answer, Counts, Cut, EVENT_STREAM, Reply, Step, Thought, Usage};

pub(super) struct Output<'a> {
    pub(super) model: &'a str,
    /// Of the request, among all that the server has had.
    pub(super) number: usize,
    pub(super) items: Vec<Item<'a>>,
    /// Gemini signs a reply without calls on a last, empty part.
    pub(super) closing_signature: Option<String>,
    /// As Chat Completions spells it.
    pub(super) finish: &'a str,
    pub(super) usage: Option<Counts>,
    wire: Wire,
    chunks: usize,
}

pub(super) enum Item<'a> {
    /// Redacted if it has no text at all.
    Thought {
        text: Option<&'a str>,
        signature: String,
    },
    Text(&'a str),
    Call(OutputCall<'a>),
}

pub(super) struct OutputCall<'a> {
    pub(super) id: Option<String>,
    pub(super) index: Option<usize>,
    pub(super) name: &'a str,
    pub(super) arguments: &'a str,
    pub(super) signature: Option<String>,
}

impl<'a> Output<'a> {
    pub(super) fn new(reply: &'a Reply, request: &'a Request, number: usize) -> Self {
        let wire = request.wire();
        // Twelve letters and digits are valid base64, which Gemini's must be.
        let signature = |position: usize| format!("sig{number:06}{position:03}");
        let think = |items: &mut Vec<Item<'a>>, thought: &'a Thought| {
            items.push(Item::Thought { text: thought.as_deref(), signature: signature(items.len()) });
        };

        let mut items = Vec::new();
        reply.thoughts.iter().for_each(|thought| think(&mut items, thought));
        items.extend((!reply.text.is_empty()).then_some(Item::Text(&reply.text)));
        for (position, call) in reply.calls.iter().enumerate() {
            call.thoughts.iter().for_each(|thought| think(&mut items, thought));
            let signed = match wire {
                Wire::Chat => call.signed,
                Wire::Gemini => position == 0,
                Wire::Messages | Wire::Responses => false,
            };
            items.push(Item::Call(OutputCall {
                id: call.id.or(format!("srv_{number}_{position}")),
                index: call.index.or(position),
                name: &call.name,
                arguments: &call.arguments,
                signature: signed.then(|| signature(items.len())),
            }));
        }

        let closes = wire == Wire::Gemini && reply.calls.is_empty() && !reply.thoughts.is_empty();
        let usage = match reply.usage {
            Usage::Absent => None,
            Usage::Given(input, output) => Some((input, output)),
            Usage::Counted => Some((request.input_tokens(), tokens(items.iter().map(Item::size).sum()))),
        };
        Self {
            model: &request.model,
            number,
            closing_signature: closes.then(|| signature(items.len())),
            items,
            finish: reply.finish.as_deref().unwrap_or(if reply.calls.is_empty() {
                "stop"
            } else {
                "tool_calls"
            }),
            usage: usage.map(|(input, output)| Counts { input, output, ..reply.details }),
            wire,
            chunks: reply.chunks,
        }
    }

    /// `text` in the step's number of chunks, of about equal length and none of them empty.
    pub(super) fn pieces(&self, text: &str) -> Vec<String> {
        let chars: Vec<char> = text.chars().collect();
        let count = self.chunks.max(1).min(chars.len());
        (0..count)
            .map(|n| chars[n * chars.len() / count..(n + 1) * chars.len() / count].iter().collect())
            .collect()
    }

    pub(super) fn thinking(&self) -> String {
        let text = |item: &Item<'a>| if let Item::Thought { text, .. } = item { *text } else { None };
        self.items.iter().filter_map(text).collect()
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = &OutputCall<'a>> {
        self.items.iter().filter_map(|item| if let Item::Call(call) = item { Some(call) } else { None })
    }

    /// The outline that this reply must have when it comes back.
    pub(super) fn outline(&self) -> Outline {
        let mut outline = Outline::default();
        for item in &self.items {
            match item {
                Item::Thought { text, signature } => match self.wire {
                    Wire::Messages => outline.push(Mark::thought(signature, *text)),
                    Wire::Responses => outline.push(Mark::thought(signature, Some(text.unwrap_or_default()))),
                    Wire::Chat | Wire::Gemini => {}
                },
                Item::Text(text) => outline.text(text, None),
                Item::Call(call) => outline.push(Mark::Call { signature: call.signature.clone() }),
            }
        }
        outline.text("", self.closing_signature.as_deref());
        outline
    }
}

impl Reply {
    pub(super) fn frames(&self, output: &Output) -> Vec<Vec<u8>> {
        let dialect = dialect::of(output.wire);
        let mut frames = dialect.stream(output);
        if let Some((sent, status, message)) = &self.error_after {
            frames.truncate(*sent);
            frames.extend(dialect.failure(*status, message));
        }
        frames.into_iter().map(Into::into).collect()
    }
}

impl Step {
    /// The bytes of this step as the answer to a server's first `request`, if it is an event stream that ends.
    pub fn stream(&self, request: &Request) -> Option<Vec<u8>> {
        let mut frames = match &self.answer {
            Answer::Reply(reply) if !reply.unstreamed => reply.frames(&Output::new(reply, request, 0)),
            Answer::Raw { content_type: EVENT_STREAM, frames, .. } => frames.clone(),
            _ => return None,
        };
        match self.delivery.cut {
            Some((sent, Cut::End)) => frames.truncate(sent),
            Some((_, Cut::Reset | Cut::KeepAlive)) => return None,
            None => {}
        }
        Some(frames.concat())
    }
}

impl Item<'_> {
    fn size(&self) -> usize {
        match self {
            Self::Thought { text, .. } => text.map_or(0, str::len),
            Self::Text(text) => text.len(),
            Self::Call(call) => call.name.len() + call.arguments.len(),
        }
    }
}
