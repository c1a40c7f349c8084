//! Replies recorded from llama.cpp and Ollama, with the requests that they accepted.

use std::fs;
use std::path::PathBuf;

use omni_config::Wire;
use omni_core::{Finish, ModelOptions, ModelRequest, Prefix, SessionId, ToolSpec};
use serde_json::Value;

use crate::testing::{calls_of, decode, encode, endpoint, user};
use crate::{chat, messages, responses};

const ANSWER: &str = "The weather in Paris is rainy with a temperature of 17°C.";

/// Each file, the id of its call, and its input, output and cached tokens.
const REPLIES: [(&str, &str, [u64; 3]); 10] = [
    ("llamacpp-chat-after-tool.json", "", [287, 17, 245]),
    ("llamacpp-chat-tool-stream.sse", "bU3L5UsxXDr4V2XMzpR5hFP4M1HRSTrv", [215, 31, 214]),
    ("llamacpp-chat-tool.json", "jbWnjp0V3NZUjzzOsIJPPAjSh0PK74ib", [215, 31, 0]),
    ("llamacpp-messages-tool-stream.sse", "qGf3CCAByaSVRDwPaBtQEDnjvjYt2D8R", [215, 31, 214]),
    ("llamacpp-responses-tool-stream.sse", "fc_eLtILG9k0kJo092MoGIIQ7fEJyC3hpGk", [215, 31, 214]),
    ("ollama-chat-after-tool.json", "", [275, 17, 0]),
    ("ollama-chat-tool-stream.sse", "call_851b1ork", [204, 31, 0]),
    ("ollama-chat-tool.json", "call_t8a2whhc", [204, 31, 0]),
    ("ollama-messages-tool-stream.sse", "call_mauc4kqw", [204, 31, 0]),
    ("ollama-responses-tool-stream.sse", "call_p9y7wax8", [204, 31, 0]),
];

fn folder() -> PathBuf {
    std::env::var_os("OMNI_TEST_CAPTURES").expect("OMNI_TEST_CAPTURES is not set").into()
}

fn wire_of(file: &str) -> Wire {
    match file.split('-').nth(1) {
        Some("messages") => Wire::Messages,
        Some("responses") => Wire::Responses,
        _ => Wire::Chat,
    }
}

#[test]
#[ignore = "needs the folder of recordings in OMNI_TEST_CAPTURES"]
fn recorded_replies_parse() {
    assert_eq!(fs::read_dir(folder()).unwrap().count(), 2 * REPLIES.len(), "a recording is not listed");
    for (file, id, tokens) in REPLIES {
        let body = fs::read_to_string(folder().join(file)).unwrap();
        let reply = match wire_of(file) {
            Wire::Messages => decode::<messages::Decoder>(&body),
            Wire::Responses => decode::<responses::Decoder>(&body),
            _ => decode::<chat::Decoder>(&body),
        };
        let (reply, space) = (reply.unwrap(), if file.starts_with("llamacpp") { " " } else { "" });
        let expected = match id {
            "" => (ANSWER, vec![]),
            _ => ("", vec![format!(r#"{id} get_weather {{"city":{space}"Paris"}}"#)]),
        };
        assert_eq!(
            ((reply.text.as_str(), calls_of(&reply)), reply.finish),
            (expected, Finish::Stop),
            "{file}"
        );
        let usage = reply.usage;
        assert_eq!([usage.input_tokens, usage.output_tokens, usage.cache_read_tokens], tokens, "{file}");
    }
}

#[test]
#[ignore = "needs the folder of recordings in OMNI_TEST_CAPTURES"]
fn tools_and_caps_are_written_as_in_the_recorded_requests() {
    for (file, ..) in REPLIES {
        let recorded = fs::read(folder().join(file).with_extension("request.json")).unwrap();
        let recorded: Value = serde_json::from_slice(&recorded).unwrap();
        let tool = recorded["tools"][0].get("function").unwrap_or(&recorded["tools"][0]);
        let tool = ToolSpec {
            name: "get_weather".into(),
            description: tool["description"].as_str().unwrap().into(),
            parameters: tool.get("parameters").unwrap_or(&tool["input_schema"]).clone().into(),
        };
        let cap = ["max_tokens", "max_output_tokens"].into_iter().find(|it| recorded[it].is_u64()).unwrap();
        let options = ModelOptions { max_output_tokens: recorded[cap].as_u64(), ..ModelOptions::default() };
        let prefix = Prefix::new("s".into(), vec![tool]).into();
        let request = ModelRequest::new(SessionId::from_number(1), prefix, vec![user("hi")]);
        let mut ours = encode(
            &endpoint(wire_of(file), "p/smollm2"),
            &ModelRequest { options: options.into(), ..request },
        );
        ours["tools"][0].as_object_mut().unwrap().remove("strict");
        for field in ["model", "tools", cap] {
            assert_eq!(ours[field], recorded[field], "{file}");
        }
    }
}
