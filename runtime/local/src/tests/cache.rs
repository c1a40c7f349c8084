use std::fs;

use omni_core::{Code, Model};
use serde_json::json;

use super::fixture::{Tiny, config, has_quantised, request, tokenizer, user, watched};
use crate::{LocalModel, Stage};

/// Whether a new model had to quantise, and what it then said.
async fn start(tiny: &Tiny) -> (bool, String) {
    let (model, stages) = watched(tiny.model());
    let reply = model.reply(request(vec![], vec![user("Hi")]), &()).await.unwrap();
    assert!(stages.lock().unwrap().ends_with(&[Stage::Loading, Stage::Ready]));
    (has_quantised(&stages), reply.text)
}

async fn assert_refused(model: LocalModel, cause: &str) {
    let error = model.prepare().await.unwrap_err();
    assert_eq!(error.code, Code::InvalidSettings);
    assert!(error.message.contains(cause) && error.message.contains("LLM_MODEL"), "{error}");
}

#[tokio::test]
async fn a_folder_is_quantised_once_and_again_when_it_changes() {
    let mut tiny = Tiny::new();
    let (quantised, text) = start(&tiny).await;
    assert!(quantised);
    assert_eq!(start(&tiny).await, (false, text.clone()));
    tiny.randomise(2);
    let (quantised, changed) = start(&tiny).await;
    assert!(quantised && changed != text);
    assert_eq!(tiny.cached().len(), 1);
}

#[tokio::test]
async fn shards_and_a_byte_order_mark_give_the_same_model() {
    let tiny = Tiny::new();
    let whole = start(&tiny).await;
    tiny.shard();
    tiny.write("config.json", format!("\u{feff}{}", config()));
    assert_eq!(start(&tiny).await, whole);
}

#[tokio::test]
async fn what_a_crash_or_damage_leaves_is_made_again() {
    let tiny = Tiny::new();
    let first = start(&tiny).await;
    let entry = tiny.cached().remove(0);
    let bytes = fs::read(&entry).unwrap();
    fs::write(&entry, &bytes[..bytes.len() - 100]).unwrap();
    fs::create_dir(entry.with_extension("partial")).unwrap();
    fs::write(entry.with_extension("partial").join("draft.gguf"), "half").unwrap();
    assert_eq!(start(&tiny).await, first);
    assert_eq!(tiny.cached(), [entry]);
}

#[tokio::test]
async fn of_two_models_that_start_together_one_quantises() {
    let tiny = Tiny::new();
    let (one, other) = tokio::join!(start(&tiny), start(&tiny));
    assert_ne!(one.0, other.0);
    assert_eq!(one.1, other.1);
}

#[tokio::test]
async fn a_missing_or_damaged_file_is_named() {
    for name in ["config.json", "tokenizer.json", "model.safetensors"] {
        let tiny = Tiny::new();
        let path = tiny.folder.join(name);
        let bytes = fs::read(&path).unwrap();
        fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
        assert_refused(tiny.model(), name).await;
        assert!(tiny.cached().is_empty());
        fs::remove_file(path).unwrap();
        assert_refused(tiny.model(), name).await;
    }
}

#[tokio::test]
async fn a_model_of_another_kind_is_refused_with_the_cause() {
    let tiny = Tiny::new();
    let cases = [
        ("model_type", json!("gpt2"), "gpt2"),
        ("rope_scaling", json!({"factor": 8}), "rope_scaling"),
        ("num_attention_heads", json!(0), "sizes"),
        ("num_key_value_heads", json!(0), "sizes"),
        ("num_hidden_layers", json!(3), "lack model.layers.2"),
        ("intermediate_size", json!(64), "gate_proj"),
    ];
    for (field, value, cause) in cases {
        let mut config = config();
        config[field] = value;
        tiny.write("config.json", config);
        assert_refused(tiny.model(), cause).await;
    }
    tiny.write("config.json", config());
    tiny.write("tokenizer.json", tokenizer().replace("im_start", "other"));
    assert_refused(tiny.model(), "ChatML").await;
}

#[tokio::test]
async fn a_shard_outside_the_folder_is_refused() {
    let tiny = Tiny::new();
    tiny.write("model.safetensors.index.json", json!({"weight_map": {"a": "../model.safetensors"}}));
    assert_refused(tiny.model(), "plain file name").await;
}

#[tokio::test]
async fn a_source_must_be_a_folder_or_a_repo() {
    let tiny = Tiny::new();
    assert!(LocalModel::new(Some(" "), &tiny.cache).is_err());
    for source in ["no-owner", "./absent", "a/b/c", "a/b?c"] {
        assert_refused(LocalModel::new(Some(source), &tiny.cache).unwrap(), source).await;
    }
    assert!(!tiny.cache.exists());
}
