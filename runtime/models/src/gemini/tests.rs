use omni_config::Wire;
use omni_core::{Effort, Finish, MediaKind, ModelOptions, ModelRequest, Reply, Usage};
use serde_json::{Value, json};

use crate::fault::{Fault, Reason};
use crate::testing::{self, *};

const GEMINI: &str = "gemini/gemini-3-flash";
const PLACEHOLDER: &str = "skip_thought_signature_validator";

fn decode(events: &[Value]) -> Result<Reply, Fault> {
    testing::decode::<super::Decoder>(
        &events.iter().cloned().map(event).collect::<String>().replace('\n', "\r\n"),
    )
}

fn sent(name: &str, request: &ModelRequest) -> Value {
    encode(&endpoint(Wire::Gemini, name), request)
}

fn parts(parts: Value) -> Value {
    json!({"candidates": [{"content": {"role": "model", "parts": parts}}]})
}

fn finish(reason: &str) -> Value {
    let usage = json!({"promptTokenCount": 10, "cachedContentTokenCount": 4, "candidatesTokenCount": 2, "thoughtsTokenCount": 3});
    json!({"candidates": [{"finishReason": reason}], "usageMetadata": usage})
}

#[test]
fn a_signature_returns_on_the_part_it_came_on() {
    let first =
        |signature| json!({"functionCall": {"name": "f", "args": {"n": 1}}, "thoughtSignature": signature});
    let second = json!({"functionCall": {"name": "f", "args": {}, "id": "b"}});
    let (thought, last) = (
        json!({"text": "m", "thought": true, "thoughtSignature": "t"}),
        json!({"text": "", "thoughtSignature": "e"}),
    );
    let events = [
        parts(json!([{"text": "h", "thought": true}, thought, {"text": "你\n"}])),
        parts(json!([{"text": "好"}, first("s")])),
        parts(json!([{"functionCall": {"name": "f", "id": "b"}}, last])),
        finish("STOP"),
    ];
    let reply = decode(&events).unwrap();
    assert_eq!((reply.text.as_str(), reply.thinking.as_str()), ("你\n好", "hm"));
    assert_eq!(calls_of(&reply), [r#" f {"n":1}"#, "b f {}"]);
    let usage = Usage {
        input_tokens: 10,
        output_tokens: 5,
        cache_read_tokens: 4,
        cache_write_tokens: 0,
        reasoning_tokens: 3,
    };
    assert_eq!(reply.usage, usage);

    let replayed = |name, rebased| {
        sent(name, &ModelRequest { rebased, ..after(GEMINI, &reply) })["contents"][1]["parts"].take()
    };
    assert_eq!(replayed(GEMINI, 0), json!([thought, {"text": "你\n好"}, first("s"), second, last]));
    let unsigned = json!([{"text": "你\n好"}, first(PLACEHOLDER), second]);
    assert_eq!(replayed(GEMINI, 2), unsigned);
    assert_eq!(replayed("gemini/gemini-3-pro", 0), unsigned);
}

#[test]
fn endings_are_classified() {
    let text = parts(json!([{"text": "a"}]));
    for (why, expected) in [("MAX_TOKENS", Finish::Length), ("SAFETY", Finish::Refusal)] {
        assert_eq!(decode(&[text.clone(), finish(why)]).unwrap().finish, expected);
    }
    assert_eq!(
        decode(&[json!({"promptFeedback": {"blockReason": "OTHER"}})]).unwrap().finish,
        Finish::Refusal
    );
    assert_eq!(reason(decode(&[finish("MALFORMED_FUNCTION_CALL")])), Reason::Server);
    assert_eq!(reason(decode(&[finish("MISSING_THOUGHT_SIGNATURE")])), Reason::Reasoning);
    assert_eq!(
        reason(decode(&[text.clone(), json!({"error": {"code": 429, "message": "no"}})])),
        Reason::RateLimit
    );
    assert_eq!(testing::decode::<super::Decoder>(&text.to_string()).unwrap().text, "a");
    assert!(matches!(decode(&[text]), Err(Fault::EndedEarly)));
}

#[test]
fn a_conversation_is_written_in_full() {
    let request = with_image_result(data(MediaKind::Image, "image/png"));
    let image = json!({"inlineData": {"mimeType": "image/png", "data": "AAAA"}});
    let expected = json!({
        "tools": [{"functionDeclarations": [{"name": "f", "description": "d", "parametersJsonSchema": {"type": "object"}}]}],
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [
            {"role": "user", "parts": [{"text": "hi"}]},
            {"role": "model", "parts": [
                {"functionCall": {"name": "f", "args": {}, "id": "a"}, "thoughtSignature": PLACEHOLDER},
                {"functionCall": {"name": "f", "args": {}}},
            ]},
            {"role": "user", "parts": [
                {"functionResponse": {"name": "f", "id": "a", "response": {"error": "(empty)"}, "parts": [image]}},
                {"functionResponse": {"name": "f", "response": {"output": "ok"}}},
            ]},
        ],
        "generationConfig": {"thinkingConfig": {"includeThoughts": true}},
    });
    assert_eq!(sent(GEMINI, &request), expected);
    let older = sent("gemini/gemini-2.5-pro", &request);
    assert_eq!(
        older["contents"][3],
        json!({"role": "user", "parts": [{"text": "From the result of f:"}, image]})
    );
}

#[test]
fn a_url_has_a_type_when_its_extension_gives_one() {
    let urls = ["https://example.com/a.MP4?b=c.png", "https://example.com/watch"];
    let body = sent(GEMINI, &request(vec![showing(urls.map(|url| link(MediaKind::Video, url)))]));
    let expected = json!([{"fileData": {"fileUri": urls[0], "mimeType": "video/mp4"}}, {"fileData": {"fileUri": urls[1]}}]);
    assert_eq!(body["contents"][0]["parts"], expected);
}

#[test]
fn effort_suits_the_generation() {
    let cases = [
        (
            "gemini-3-flash-preview",
            Effort::None,
            json!({"includeThoughts": true, "thinkingLevel": "MINIMAL"}),
        ),
        ("gemini-3-pro-preview", Effort::Medium, json!({"includeThoughts": true, "thinkingLevel": "HIGH"})),
        ("gemini-2.5-pro", Effort::None, json!({"includeThoughts": true, "thinkingBudget": 1024})),
        ("gemini-2.5-flash", Effort::None, json!({"thinkingBudget": 0})),
        ("gemini-2.0-flash", Effort::High, json!(null)),
    ];
    for (model, effort, expected) in cases {
        let request = asking(ModelOptions { effort: Some(effort), ..ModelOptions::default() });
        assert_eq!(
            sent(&format!("gemini/{model}"), &request)["generationConfig"]["thinkingConfig"],
            expected,
            "{model}"
        );
    }
}
