//! Chooses among the wires.

use omni_config::Wire;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::encode::{Body, Measure, Sink};
use crate::plan::Plan;
use crate::{chat, gemini, messages, responses};

const NOT_IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// What follows the base URL.
pub(crate) fn path(wire: Wire, model: &str) -> String {
    match wire {
        Wire::Chat => "/chat/completions".into(),
        Wire::Messages => "/messages".into(),
        Wire::Responses => "/responses".into(),
        Wire::Gemini => {
            let model = utf8_percent_encode(model.strip_prefix("models/").unwrap_or(model), NOT_IN_SEGMENT);
            format!("/models/{model}:streamGenerateContent")
        }
    }
}

pub(crate) fn encode(plan: &Plan) -> Vec<u8> {
    let mut measure = Measure::default();
    write(&mut measure, plan);
    let mut body = Vec::with_capacity(measure.size);
    write(&mut body, plan);
    body
}

/// Each wire puts the fields that vary last, so that the bytes before them stay the same.
fn write(out: &mut impl Sink, plan: &Plan) {
    Body::write(out, &plan.extras, |body| match plan.profile.wire {
        Wire::Chat => chat::encode(body, plan),
        Wire::Messages => messages::encode(body, plan),
        Wire::Responses => responses::encode(body, plan),
        Wire::Gemini => gemini::encode(body, plan),
    });
}
