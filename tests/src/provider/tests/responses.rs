use serde_json::{Value, json};

use super::{Flaw, assert_strict, cut, items};
use crate::provider::Step;

fn valid() -> Value {
    json!({
        "model": "m", "stream": true, "store": false,
        "tools": [{"type": "function", "name": "f", "parameters": {"type": "object"}, "strict": false}],
        "input": [
            {"role": "user", "content": "hi"},
            {"type": "reasoning", "id": "rs_sig000000000", "encrypted_content": "sig000000000",
             "summary": [{"type": "summary_text", "text": "hm"}]},
            {"type": "function_call", "id": "fc_0_1_reasoned", "call_id": "srv_0_0", "name": "f", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "srv_0_0", "output": ""},
        ],
    })
}

const FLAWS: &[Flaw] = &[
    (|body| _ = cut(body, "store"), "store must be false"),
    (|body| body["max_tokens"] = json!(100), "unknown field"),
    (|body| body["max_output_tokens"] = json!(15), "at least 16"),
    (|body| _ = cut(&mut body["tools"][0], "strict"), "additionalProperties"),
    (|body| body["input"][0]["content"] = json!([{"type": "text", "text": "hi"}]), "unknown input part"),
    (|body| body["input"][0]["content"] = json!([{"type": "input_image", "image_url": {}}]), "a string"),
    (|body| _ = cut(&mut body["input"][1], "encrypted_content"), "not persisted"),
    (|body| _ = cut(&mut body["input"][1], "summary"), "summary is required"),
    (|body| body["input"][1]["encrypted_content"] = json!("sig"), "could not be verified"),
    (|body| body["model"] = json!("n"), "could not be verified"),
    (|body| _ = cut(&mut body["input"], 1), "required 'reasoning' item"),
    (|body| items(&mut body["input"]).truncate(2), "required following item"),
    (|body| items(&mut body["input"]).extend_from_within(1..), "Duplicate item"),
    (|body| body["input"][2]["id"] = json!("call_1"), "begins with 'fc'"),
    (|body| body["input"][2]["call_id"] = json!("x".repeat(65)), "longer than 64"),
    (|body| body["input"][3]["call_id"] = json!("fc_0_1_reasoned"), "no open call"),
    (|body| _ = cut(&mut body["input"], 3), "no result"),
];

#[tokio::test]
async fn openai_is_strict() {
    assert_strict("/responses", "input", Step::call("f", json!({})).thinking("hm"), valid(), FLAWS).await;
}
