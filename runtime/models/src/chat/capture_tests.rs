//! Replies recorded from llama.cpp and Ollama.

use std::path::PathBuf;

use omni_core::Finish;

use super::decoder_tests::{calls_of, decode};

#[test]
#[ignore = "needs the folder of recordings in OMNI_TEST_CAPTURES"]
fn recorded_replies_parse() {
    let folder =
        PathBuf::from(std::env::var_os("OMNI_TEST_CAPTURES").expect("OMNI_TEST_CAPTURES is not set"));
    let answer = "The weather in Paris is rainy with a temperature of 17°C.";
    let spaced = |id| vec![format!(r#"{id} get_weather {{"city": "Paris"}}"#)];
    let compact = |id| vec![format!(r#"{id} get_weather {{"city":"Paris"}}"#)];
    let cases = [
        ("llamacpp-chat-tool-stream.sse", "", spaced("bU3L5UsxXDr4V2XMzpR5hFP4M1HRSTrv"), [215, 31, 214]),
        ("llamacpp-chat-tool.json", "", spaced("jbWnjp0V3NZUjzzOsIJPPAjSh0PK74ib"), [215, 31, 0]),
        ("llamacpp-chat-after-tool.json", answer, vec![], [287, 17, 245]),
        ("ollama-chat-tool-stream.sse", "", compact("call_851b1ork"), [204, 31, 0]),
        ("ollama-chat-tool.json", "", compact("call_t8a2whhc"), [204, 31, 0]),
        ("ollama-chat-after-tool.json", answer, vec![], [275, 17, 0]),
    ];
    for (file, text, calls, tokens) in cases {
        let reply = decode(&std::fs::read_to_string(folder.join(file)).unwrap()).unwrap();
        let usage = reply.usage;
        assert_eq!(
            (reply.text.as_str(), calls_of(&reply), reply.finish),
            (text, calls, Finish::Stop),
            "{file}"
        );
        assert_eq!([usage.input_tokens, usage.output_tokens, usage.cache_read_tokens], tokens, "{file}");
    }
}
