//! What each generation of models takes, whoever serves it.

use omni_config::Wire;
use omni_core::Effort::{self, High, Low, Max, Medium, Minimal, None as Off, Xhigh};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Family {
    /// The efforts that it takes, lowest first. With none, it has no such setting.
    pub(crate) efforts: &'static [Effort],
    pub(crate) thinking: Thinking,
    /// Whether its own wire sets effort as a number of tokens.
    pub(crate) budgeted: bool,
    pub(crate) temperature: Temperature,
    pub(crate) is_claude: bool,
    /// Whether a message's first call needs a thought signature. These models also take images in results.
    pub(crate) signs_calls: bool,
    /// Whether its chat template refuses a user's message that does not follow the assistant's.
    pub(crate) alternates: bool,
    /// The output cap to assume on a wire that needs one.
    pub(crate) usual_cap: u64,
}

/// Whether a model thinks when no effort is set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Thinking {
    Unknown,
    OnRequest,
    ByDefault,
}

/// When a model takes a temperature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Temperature {
    Always,
    UnlessThinking,
    Never,
}

/// A model that is not listed is taken to be a new one, which speaks its wire as that is today.
const UNKNOWN: Family = Family {
    efforts: &[Off, Minimal, Low, Medium, High, Xhigh, Max],
    thinking: Thinking::Unknown,
    budgeted: false,
    temperature: Temperature::Always,
    is_claude: false,
    signs_calls: false,
    alternates: false,
    usual_cap: 8192,
};
const PLAIN: Family = Family { efforts: &[], ..UNKNOWN };
const CLAUDE: Family = Family {
    efforts: &[Low, Medium, High, Xhigh, Max],
    thinking: Thinking::ByDefault,
    temperature: Temperature::Never,
    is_claude: true,
    usual_cap: 32_000,
    ..UNKNOWN
};
const CLAUDE_4: Family = Family {
    efforts: UNKNOWN.efforts,
    thinking: Thinking::OnRequest,
    budgeted: true,
    temperature: Temperature::UnlessThinking,
    ..CLAUDE
};
const GPT: Family =
    Family { thinking: Thinking::ByDefault, temperature: Temperature::UnlessThinking, ..UNKNOWN };
const GEMINI: Family = Family { thinking: Thinking::ByDefault, signs_calls: true, ..UNKNOWN };
const GEMINI_2_5: Family = Family { thinking: Thinking::ByDefault, budgeted: true, ..UNKNOWN };

const THREE: &[Effort] = &[Low, Medium, High];
const ALL_BUT_MINIMAL: &[Effort] = &[Off, Low, Medium, High, Xhigh, Max];
const OFF_TO_XHIGH: &[Effort] = &[Off, Low, Medium, High, Xhigh];

/// The first match counts. Dots are written as dashes. A name with `*` matches whatever follows it, and one
/// without matches that version alone.
const FAMILIES: &[(&[&str], Family)] = &[
    (&["claude-3-7*"], CLAUDE_4),
    (&["claude-3*"], Family { efforts: &[], usual_cap: 4096, ..CLAUDE_4 }),
    (
        &["claude-opus-4-6", "claude-sonnet-4-6"],
        Family { efforts: &[Off, Low, Medium, High, Max], budgeted: false, ..CLAUDE_4 },
    ),
    (
        &["claude-opus-4-7", "claude-opus-4-8"],
        Family { efforts: ALL_BUT_MINIMAL, thinking: Thinking::OnRequest, ..CLAUDE },
    ),
    (&["claude-opus-4*", "claude-sonnet-4*", "claude-haiku-4*"], CLAUDE_4),
    (
        &["claude-opus-5", "claude-sonnet-5", "claude-haiku-5-5"],
        Family { efforts: ALL_BUT_MINIMAL, ..CLAUDE },
    ),
    (&["claude*"], CLAUDE),
    (&["gpt-3*", "gpt-4*", "chatgpt*", "gpt-5-chat"], PLAIN),
    (&["gpt-5-1-chat", "gpt-5-2-chat", "gpt-5-3-chat"], Family { efforts: &[Medium], ..GPT }),
    (&["gpt-5-pro"], Family { efforts: &[High], ..GPT }),
    (&["gpt-5-2-pro", "gpt-5-4-pro", "gpt-5-5-pro"], Family { efforts: &[Medium, High, Xhigh], ..GPT }),
    (&["o1", "o3", "o4", "gpt-5-codex", "gpt-5-1-codex"], Family { efforts: THREE, ..GPT }),
    (&["gpt-5"], Family { efforts: &[Minimal, Low, Medium, High], ..GPT }),
    (&["gpt-5-1"], Family { efforts: &[Off, Low, Medium, High], thinking: Thinking::OnRequest, ..GPT }),
    (
        &["gpt-5-2", "gpt-5-3", "gpt-5-4"],
        Family { efforts: OFF_TO_XHIGH, thinking: Thinking::OnRequest, ..GPT },
    ),
    (&["gpt-5-5"], Family { efforts: OFF_TO_XHIGH, ..GPT }),
    (&["gpt-5*", "gpt-6-sol", "gpt-6-luna", "gpt-6-1-terra"], Family { efforts: ALL_BUT_MINIMAL, ..GPT }),
    (&["gpt-6*"], Family { efforts: &[Low, Medium, High, Xhigh, Max], ..GPT }),
    (&["gpt-oss*"], Family { efforts: THREE, ..UNKNOWN }),
    (&["gemini-1*", "gemini-2-0*"], PLAIN),
    (&["gemini-2-5-pro"], Family { efforts: &[Minimal, Low, Medium, High, Xhigh, Max], ..GEMINI_2_5 }),
    (&["gemini-2-5*"], Family { efforts: &[Off, Minimal, Low, Medium, High], ..GEMINI_2_5 }),
    (&["gemini-3-pro"], Family { efforts: &[Low, High], ..GEMINI }),
    (
        &["gemini-3-flash", "gemini-3-1-flash", "gemini-3-5-flash", "gemini-3-6-flash"],
        Family { efforts: &[Minimal, Low, Medium, High], ..GEMINI },
    ),
    (&["gemini*"], Family { efforts: THREE, ..GEMINI }),
    (&["gemma-4*"], Family { efforts: &[Minimal, High], ..UNKNOWN }),
    (&["gemma*"], Family { alternates: true, ..PLAIN }),
    (&["deepseek*"], Family { efforts: &[Off, High, Max], ..UNKNOWN }),
    (&["grok-3-mini"], Family { efforts: &[Low, High], ..UNKNOWN }),
    (&["grok-3", "grok-4", "grok-4-1", "grok-code*"], PLAIN),
    (&["grok*"], Family { efforts: THREE, ..UNKNOWN }),
    (
        &["mistral*", "ministral*", "magistral*", "devstral*", "codestral*"],
        Family { efforts: &[Off, High], alternates: true, ..UNKNOWN },
    ),
    (&["sonar*"], Family { alternates: true, ..UNKNOWN }),
];

impl Family {
    /// Looks for a known name at the start of `model` and after each prefix, as in `us.anthropic.claude-…`.
    pub(crate) fn of(model: &str) -> Self {
        let name = model.to_ascii_lowercase().replace('.', "-");
        let starts = || [0].into_iter().chain(model.match_indices(['/', '.', ':']).map(|(at, _)| at + 1));
        let fits = |pattern: &&str| starts().any(|start| matches(pattern, &name[start..]));
        FAMILIES.iter().find(|(patterns, _)| patterns.iter().any(fits)).map_or(UNKNOWN, |(_, family)| *family)
    }

    /// The least effort that it takes on `wire` that is at least `wanted`, or else its greatest.
    pub(crate) fn fit(&self, wanted: Effort, wire: Wire) -> Option<Effort> {
        let is_offered = |effort: &Effort| match (effort, wire) {
            // This costs far more than the one below, so only a request for it gets it.
            (Max, _) if wanted != Max => false,
            (Minimal, Wire::Messages) | (Xhigh | Max, Wire::Gemini) => self.budgeted,
            _ => true,
        };
        let offered = || self.efforts.iter().copied().filter(is_offered);
        offered().find(|effort| *effort >= wanted).or_else(|| offered().next_back())
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    if let Some(start) = pattern.strip_suffix('*') {
        return name.starts_with(start);
    }
    name.strip_prefix(pattern).is_some_and(|rest| {
        // One or two digits after a dash are a minor version. More are a date.
        let digits = rest.bytes().skip(1).take_while(u8::is_ascii_digit).count();
        !rest.starts_with(|c: char| c.is_ascii_alphanumeric()) && !(1..=2).contains(&digits)
    })
}
