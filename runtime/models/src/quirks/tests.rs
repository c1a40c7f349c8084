use omni_config::{Endpoint, Wire};
use omni_core::Effort;

use super::*;

#[test]
fn a_family_is_found_under_any_prefix_or_date() {
    let same = [
        ("claude-opus-5", "us.anthropic.claude-opus-5-20260101-v1:0"),
        ("claude-sonnet-4-6", "anthropic/Claude-Sonnet-4.6"),
        ("claude-opus-5-5", "claude-opus-9"),
        ("gpt-5", "gpt-5-2025-08-07"),
        ("gpt-4o", "ft:gpt-4.1:acme"),
        ("unknown", "yolo3-模型/o30"),
    ];
    for (one, other) in same {
        assert_eq!(Family::of(one), Family::of(other), "{other}");
    }
    assert_ne!(Family::of("claude-opus-5"), Family::of("claude-opus-5-5"));
    assert_ne!(Family::of("gpt-5"), Family::of("gpt-5.1"));
}

#[test]
fn an_effort_becomes_one_that_the_model_takes() {
    let cases = [
        ("gpt-5", Effort::None, Some(Effort::Minimal)),
        ("gpt-5.5", Effort::Minimal, Some(Effort::Low)),
        ("gpt-5.5", Effort::Max, Some(Effort::Xhigh)),
        ("claude-opus-4-6", Effort::Xhigh, Some(Effort::High)),
        ("gpt-4o", Effort::High, None),
    ];
    for (model, wanted, expected) in cases {
        assert_eq!(Family::of(model).fit(wanted, Wire::Chat), expected, "{model}");
    }
    let unknown = Family::of("new");
    assert_eq!(unknown.fit(Effort::Minimal, Wire::Messages), Some(Effort::Low));
    assert_eq!(unknown.fit(Effort::Max, Wire::Gemini), Some(Effort::High));
}

#[test]
fn a_host_is_known_by_its_domain_or_else_its_name() {
    let host = |provider, base| Host::of(&Endpoint::new(Wire::Chat, provider, "m", base));
    assert_eq!(host("openai", "https://api.deepseek.com/v1"), host("deepseek", "http://localhost"));
    assert_eq!(host("other", "https://netflix.ai").cache_header, None);
    assert!(host("openai", "https://api.openai.com/v1").cache_key);
}
