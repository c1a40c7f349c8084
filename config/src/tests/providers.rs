use super::*;
use crate::Wire::{self, Chat, Gemini, Messages, Responses};
use crate::model::presets::PRESETS;
use crate::provider_name;

#[track_caller]
fn assert_served(name: &str, variables: Pairs, wire: Wire, base_url: &str) {
    let endpoint = endpoint(name, &[&[KEY], variables].concat()).unwrap();
    assert_eq!((endpoint.wire, &*endpoint.base_url), (wire, base_url), "{name} with {variables:?}");
}

#[test]
fn every_preset_leads_to_a_base_with_its_own_key() {
    for preset in PRESETS {
        let variables = preset.key_variables.iter().chain(preset.place_variables);
        let mut variables: Vec<_> = variables.map(|name| (*name, "own")).collect();
        variables.extend(variables.is_empty().then_some(("LLM_API_KEY", "own")));
        for name in preset.aliases.iter().chain([&preset.name]) {
            assert_eq!(provider_name(name), Some(preset.name));
            let endpoint = endpoint(&format!("{name}/a"), &variables).unwrap();
            let url = url::Url::parse(&endpoint.base_url).unwrap();
            assert_eq!(url.scheme(), if preset.self_hosted { "http" } else { "https" });
            assert!(!endpoint.base_url.ends_with('/') && !endpoint.base_url.contains('{'), "{url}");
            assert_eq!((exposed(&endpoint.api_key), endpoint.custom_base), (Some("own"), false));
        }
    }
}

#[test]
fn makers_speak_their_own_wire() {
    assert_served("gpt-4o", &[], Responses, "https://api.openai.com/v1");
    assert_served("gpt-4o", &[("LLM_WIRE", "chat")], Chat, "https://api.openai.com/v1");
    assert_served("anthropic", &[], Messages, "https://api.anthropic.com/v1");
    assert_served("gemini", &[], Gemini, "https://generativelanguage.googleapis.com/v1beta");
}

#[test]
fn a_custom_base_is_completed_for_its_wire() {
    for (name, base, wire, meant) in [
        ("openai/a", "http://box/v1", Chat, "http://box/v1"),
        ("openai/a", "https://api.openai.com/v1/", Responses, "https://api.openai.com/v1"),
        ("openai/a", "https://api.openai.com", Responses, "https://api.openai.com/v1"),
        ("anthropic/a", "http://box", Messages, "http://box/v1"),
        ("anthropic/a", "http://box/v1/", Messages, "http://box/v1"),
        ("anthropic/a", "http://box/anthropic", Messages, "http://box/anthropic/v1"),
        ("anthropic/a", "http://box/v1/messages", Messages, "http://box/v1"),
        ("gemini/a", "http://box", Gemini, "http://box/v1beta"),
        ("gemini/a", "http://box/v1/models", Gemini, "http://box/v1"),
        ("azure/a", "http://box", Responses, "http://box/openai/v1"),
    ] {
        assert_served(name, &[("LLM_API_BASE", base)], wire, meant);
    }
    let pasted = [("LLM_API_BASE", "http://box/v1/responses"), ("LLM_WIRE", "responses")];
    assert_served("a", &pasted, Responses, "http://box/v1");
}

#[test]
fn azure_and_bedrock_are_found_by_their_usual_variables() {
    let azure = "https://acme.openai.azure.com/openai/v1";
    for place in
        [("AZURE_RESOURCE_NAME", "Acme"), ("AZURE_OPENAI_ENDPOINT", "https://acme.openai.azure.com/")]
    {
        assert_served("azure/mine", &[place], Responses, azure);
        assert_eq!(endpoint("azure/mine", &[KEY, place]).unwrap().key_header.as_deref(), Some("api-key"));
    }
    for (model, wire, path) in [
        ("anthropic.claude-sonnet-5", Messages, "anthropic/v1"),
        ("openai.gpt-6.2-sol", Responses, "openai/v1"),
        ("openai.gpt-oss-120b", Chat, "v1"),
        ("zai.glm-5", Chat, "v1"),
    ] {
        let regions = [("AWS_REGION", "eu-west-1"), ("AWS_DEFAULT_REGION", "us-east-1")];
        let base_url = format!("https://bedrock-mantle.eu-west-1.api.aws/{path}");
        assert_served(&format!("bedrock/{model}"), &regions, wire, &base_url);
    }
}

#[test]
fn a_place_is_checked_before_it_enters_a_url() {
    for place in ["example.com/", "a@b", "a#", "us east"] {
        assert_says(endpoint("bedrock/a", &[KEY, ("AWS_REGION", place)]), &["AWS_REGION must be a name"]);
        assert_says(
            endpoint("azure/a", &[KEY, ("AZURE_RESOURCE_NAME", place)]),
            &["AZURE_RESOURCE_NAME must"],
        );
        assert_served("xai/a", &[("AWS_REGION", place)], Chat, "https://api.x.ai/v1");
    }
    let with_query = ("AZURE_OPENAI_ENDPOINT", "https://example.com/?api-key=SECRET1");
    assert_says(endpoint("azure/a", &[KEY, with_query]), &["AZURE_OPENAI_ENDPOINT must be a URL"]);
    assert_says(endpoint("azure/a", &[KEY]), &["set AZURE_OPENAI_ENDPOINT, AZURE_RESOURCE_NAME"]);
    assert_says(endpoint("bedrock/a", &[KEY]), &["set AWS_REGION"]);
}
