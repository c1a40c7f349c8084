use serde_json::{Value, json};

use super::{Flaw, assert_strict, cut, items, post};
use crate::provider::{Call, Step};

const PATH: &str = "/models/m:streamGenerateContent?alt=sse";
const SIGNATURE: &str = "thoughtSignature";

fn valid() -> Value {
    let response = |name| json!({"functionResponse": {"name": name, "response": {"output": "ok"}}});
    json!({
        "generation_config": {"max_output_tokens": 100},
        "tools": [{"functionDeclarations": [{"name": "f", "parametersJsonSchema": {"type": "object"}}]}],
        "contents": [
            {"role": "user", "parts": [{"text": "hi"}]},
            {"role": "model", "parts": [
                {"functionCall": {"name": "f", "args": {}}, SIGNATURE: "sig000000000"},
                {"functionCall": {"name": "g"}},
            ]},
            {"role": "user", "parts": [response("f"), response("g")]},
        ],
    })
}

fn parts(body: &mut Value, content: usize) -> &mut Value {
    &mut body["contents"][content]["parts"]
}

const FLAWS: &[Flaw] = &[
    (|body| body["model"] = json!("m"), "unknown field"),
    (|body| body["contents"][1]["role"] = json!("assistant"), "unknown role"),
    (|body| *parts(body, 0) = json!([]), "must not be empty"),
    (|body| parts(body, 0)[0]["text"] = json!(""), "is empty"),
    (|body| parts(body, 0)[0] = json!({"inlineData": {"data": "AAAA"}}), "mimeType"),
    (|body| parts(body, 1)[0]["text"] = json!("a"), "exactly one kind"),
    (|body| _ = cut(&mut body["contents"], 0), "must follow a user turn"),
    (|body| _ = cut(parts(body, 2), 1), "1 function response parts answer 2"),
    (|body| items(parts(body, 2)).swap(0, 1), "in the place of"),
    (|body| parts(body, 2)[0]["functionResponse"]["id"] = json!("a"), "in the place of"),
    (|body| parts(body, 2)[0]["functionResponse"]["response"] = json!("ok"), "must be an object"),
    (
        |body| parts(body, 1)[1][SIGNATURE] = cut(&mut parts(body, 1)[0], SIGNATURE),
        "missing a thought_signature",
    ),
    (|body| parts(body, 1)[1][SIGNATURE] = json!("sig000000000"), "Corrupted thought signature"),
    (|body| parts(body, 1)[0][SIGNATURE] = json!("forged"), "Corrupted thought signature"),
];

#[tokio::test]
async fn gemini_is_strict_but_takes_unsigned_calls_from_elsewhere() {
    let step = Step::calls([Call::raw("f", "{}").no_id(), Call::raw("g", "").no_id()]);
    let server = assert_strict(PATH, "contents", step, valid(), FLAWS).await;

    let (mut excused, mut earlier) = (valid(), valid());
    parts(&mut excused, 1)[0][SIGNATURE] = json!("skip_thought_signature_validator");
    cut(&mut parts(&mut earlier, 1)[0], SIGNATURE);
    items(&mut earlier["contents"]).extend_from_within(..1);
    for body in [excused, earlier] {
        server.push(Step::text("ok"));
        assert_eq!(post(&server, PATH, &[], &body).await, None);
    }
}
