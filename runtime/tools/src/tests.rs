use std::path::Path;
use std::sync::Arc;

use omni_core::{CallContext, CallId, Json, RunId, SessionId, Tool, ToolTraits, UserId};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{cap_output, output, schema, tool};

pub(crate) fn context(outputs: Option<&Path>) -> CallContext {
    CallContext {
        call_id: CallId::of(1, 0),
        session: SessionId::from_number(1),
        run: RunId::from_number(1),
        user: UserId::default(),
        context: None,
        workspace: None,
        outputs: outputs.map(Into::into),
        result_limit: omni_core::limits::MAX_RESULT_BYTES,
        progress: Arc::new(()),
    }
}

/// Not for the model.
#[derive(Deserialize, JsonSchema)]
struct Order {
    /// What to call it
    title: String,
    items: Vec<Item>,
    note: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    count: i32,
}

fn order() -> impl Tool {
    let describe = |order: Order, _| async move {
        Ok(format!(
            "{} {} {:?}",
            order.title,
            order.items.iter().map(|item| item.count).sum::<i32>(),
            order.note
        ))
    };
    tool("order", "Orders.", describe).needs_approval().read_only()
}

#[test]
fn a_schema_is_inlined_bare_and_in_the_order_of_declaration() {
    let expected = concat!(
        r#"{"type":"object","properties":{"title":{"description":"What to call it","type":"string"},"#,
        r#""items":{"items":{"properties":{"count":{"type":"integer"}},"required":["count"],"type":"object"},"#,
        r#""type":"array"},"note":{"type":"string"}},"required":["title","items"]}"#
    );
    assert_eq!(order().spec().parameters.as_str(), expected);

    #[derive(JsonSchema)]
    struct Nothing {}
    assert_eq!(schema::of::<Nothing>().as_str(), r#"{"type":"object","properties":{}}"#);
}

#[tokio::test]
async fn a_typed_tool_runs_on_good_arguments_and_names_a_bad_one() {
    let tool = order();
    assert_eq!(tool.traits(), ToolTraits { needs_approval: true, ..ToolTraits::READ_ONLY });
    let good = Json::from(json!({"title": "tea", "items": [{"count": 2}], "note": null}));
    assert_eq!(tool.call(&good, &context(None)).await.unwrap().content, "tea 2 None");
    let bad = [
        (json!({"title": "tea", "items": [{"count": "two"}]}), "items[0].count"),
        (json!({"items": []}), "missing field `title`"),
        (json!(["tea", [], null]), "JSON object"),
    ];
    for (arguments, cause) in bad {
        assert!(tool.validate(&arguments.into()).unwrap_err().0.contains(cause), "{cause}");
    }
}

#[tokio::test]
async fn long_output_is_cut_to_the_limit_and_saved_whole() {
    let folder = tempfile::tempdir().unwrap();
    let outputs = folder.path().join("outputs");
    let call = context(Some(&outputs));
    let whole = format!("start{}end", "字🙂".repeat(1000));
    assert_eq!(cap_output(whole.clone(), whole.len(), &call).await, whole);
    assert!(!outputs.exists());
    for limit in 200..210 {
        let capped = cap_output(whole.clone(), limit, &call).await;
        assert!(capped.len() <= limit && capped.starts_with("start") && capped.ends_with("end"), "{capped}");
    }
    assert_eq!(std::fs::read_to_string(output::file_of(&outputs, "call_1_0")).unwrap(), whole);
    let unsaved = cap_output(whole, 0, &context(None)).await;
    assert!(unsaved.contains("7008 bytes left out. They could not be saved"), "{unsaved}");
}
